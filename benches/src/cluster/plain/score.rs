//! How good a node is for a request. A score is an arm of [`Plain::score_of`], and of
//! [`Plain::device_cost`] if it has a view on shared devices.

use schedlet::{Need, ResourceKind, Score};

use super::matching::Assignment;
use super::{Grant, Machine, Plain, Way};

/// The part of a preferred amount that is missing, with 32 fractional bits, rounded up.
fn missing(received: u64, preferred: u64) -> u64 {
    match preferred.saturating_sub(received) {
        0 => 0,
        missing => (u128::from(missing) << 32).div_ceil(preferred.into()) as u64,
    }
}

impl Plain {
    /// The score of giving out some grants on a node. The lowest wins.
    pub(super) fn score_of(
        &self,
        score: Score,
        node: &Machine,
        grants: impl Iterator<Item = Grant> + Clone,
    ) -> i64 {
        match score {
            Score::Learned => self.learned_cost(node, grants),
            Score::FirstFit => 0,
            Score::BestFit => self.left_after(node, grants),
            Score::Spread => -self.left_after(node, grants),
        }
    }

    /// The cost of taking `share` thousandths of a device that has `left`. Among equal devices the
    /// lowest wins, and then the tightest fit.
    pub(super) fn device_cost(&self, score: Score, need: &Need, left: i64, share: u64) -> i64 {
        if score == Score::Learned {
            self.partitions.in_focus().worth_taken(need.resource as usize, left, share)
        } else {
            0
        }
    }

    /// The sum over resources of what would be left, each as a part of the largest node's.
    pub(super) fn left_after(&self, node: &Machine, grants: impl Iterator<Item = Grant>) -> i64 {
        let free = node.room.free.iter().zip(&self.resources);
        let free: i64 = free.map(|(&free, stock)| free.max(0) * stock.scale).sum();
        free - grants.map(|g| g.amount as i64 * self.resources[g.resource].scale).sum::<i64>()
    }

    /// How far a fit is from the preferred amounts, and how many machine pools it opens.
    pub(super) fn shortfall(
        &self,
        node: &Machine,
        way: &Way,
        assignment: &Assignment,
        preferred: bool,
    ) -> (u64, u32) {
        let (mut short, mut opened) = (0, 0);
        for ask in &way.amounts {
            match self.resources[ask.resource as usize].spec.kind {
                ResourceKind::AMOUNT if preferred => {
                    short += missing(self.granted(node, ask, preferred), ask.preferred);
                }
                ResourceKind::MACHINE_POOL if ask.min.max(ask.preferred) > 0 => {
                    opened += u32::from(node.room.free[ask.resource as usize] == 0);
                }
                _ => {}
            }
        }
        for (need, devices) in way.needs.iter().zip(assignment).filter(|_| preferred) {
            short += missing(devices.count_ones().into(), need.preferred.into());
        }
        (short, opened)
    }
}
