//! Where the queues stand while one job looks for room, and whether the result is fair.

use bytemuck::{Pod, Zeroable};

use super::{Candidate, FairnessTest, Rules};
use crate::fairness::{COST_MAX, LEVEL_BITS, Ledger, Standing, cost_in};
use crate::state::{Capacity, Grant, State, Victim, VictimReason, least};
use crate::storage::{Column, Grid, Link, Stack, bit, sort_by, tables};
use crate::{Error, Result};

/// How a queue's jobs stand in line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Exposure {
    /// Its level plus 2^62, so that no loss makes it negative.
    height: u64,
    /// Its jobs of equal priority yield while it has given up less than this cost on their node.
    pub excess: u64,
    /// 2^(63 + `shift`) over the weight, rounded up.
    reciprocal: u64,
    shift: u32,
    weight: u32,
}

impl Exposure {
    #[inline(always)]
    fn set_weight(&mut self, weight: u32) {
        if core::mem::replace(&mut self.weight, weight.max(1)) != weight.max(1) {
            self.shift = u32::BITS - (self.weight - 1).leading_zeros();
            self.reciprocal = (1u128 << (63 + self.shift)).div_ceil(weight.max(1).into()) as u64;
        }
    }

    /// The [`level`](crate::fairness::level) of a cost up to [`COST_MAX`], by a multiplication that is
    /// exact for all of them.
    #[inline(always)]
    fn level_of(&self, cost: u64) -> u64 {
        let doubled = u128::from(cost << (LEVEL_BITS + 1));
        ((doubled * u128::from(self.reciprocal)) >> 64) as u64 >> (self.shift % 64)
    }

    /// The height that giving up a cost leaves it at, in 63 bits. Only the highest of all would not
    /// fit, and none is next below that.
    #[inline(always)]
    pub fn rank_after(&self, cost: u64) -> u64 {
        (self.height - self.level_of(cost)).min(u64::MAX >> 1)
    }
}

/// The first queues are kept in order of level, so that a walk finds a node's highest at once.
const RUNGS: usize = 64;

/// One of the first queues, whose jobs of equal priority may yield.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rung {
    pub rank: u64,
    /// The bit of its slot.
    pub queue: u64,
}

/// A queue's place in a cluster that branches.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Fork {
    pub floor: u64,
    pub parent: Link,
    pub depth: u16,
    /// Whether it is the job's queue, or above that.
    pub is_own: u16,
}

/// Costs are rounded down, so a smaller gain than this could be no gain at all.
const ROUNDING: u64 = 16;

tables! {
    pub(crate) struct Terms<'a>(capacity: &Capacity) {
        /// As the ledger's, with the costs of this plan's victims and members taken into account.
        pub(super) standings: Column<'a, Standing> = capacity.queues.saturating_add(1),
        pub(super) exposures: Column<'a, Exposure> = capacity.queues.saturating_add(1),
        pub(super) forks: Column<'a, Fork> = capacity.queues.saturating_add(1),
        /// From the highest down, as of [`Terms::rank_queues`].
        pub(super) rungs: Stack<'a, Rung> = least(capacity.queues.saturating_add(1), RUNGS),
        /// For each queue, what it gives up. All 0 between calls.
        lost: Grid<'a, u64> = (capacity.queues.saturating_add(1), capacity.resources),
        gained: Column<'a, u64> = capacity.resources,
        ;
        pub(super) priority: i32,
        pub(super) queue: u32,
        /// The test that equal priorities yield under; `None` if they do not.
        pub(super) test: Option<FairnessTest>,
        pub(super) is_branching: bool,
    }
}

impl Terms<'_> {
    /// Starts an attempt from the ledger's standings.
    pub fn open(
        &mut self,
        state: &State<'_>,
        ledger: &Ledger<'_>,
        (queue, priority): (u32, i32),
        test: Option<FairnessTest>,
    ) -> Result<()> {
        (self.queue, self.priority, self.test) = (queue, priority, test);
        for queue in 0..state.queues.rows.end() {
            *self.standings.at_mut(queue)? = *ledger.standings.at(queue)?;
            self.adjust_one(queue, 0)?;
        }
        self.is_branching = state.queues.is_branching();
        if self.is_branching { self.note_forks(state, ledger) } else { Ok(()) }
    }

    fn note_forks(&mut self, state: &State<'_>, ledger: &Ledger<'_>) -> Result<()> {
        for queue in state.queues.rows.slots() {
            let (row, floor) = (state.queues.rows.at(queue)?, ledger.floor(queue)?);
            *self.forks.at_mut(queue)? =
                Fork { floor, parent: row.parent, depth: row.depth as u16, is_own: 0 };
        }
        state
            .queues
            .path(self.queue)
            .try_for_each(|queue| self.forks.at_mut(queue).map(|fork| fork.is_own = 1))
    }

    /// A leaf of a cluster that branches, and then each queue above it.
    pub(super) fn path(&self, leaf: u32) -> impl Iterator<Item = (u32, &Fork)> {
        let with_fork = |queue| Some((queue, self.forks.at(queue).ok()?));
        core::iter::successors(with_fork(leaf), move |(_, fork)| with_fork(fork.parent.get()?))
    }

    /// Call before a search.
    pub(super) fn rank_queues(&mut self, state: &State<'_>) -> Result<()> {
        self.rungs.clear();
        for (slot, queue) in (0..state.queues.rows.end()).zip(self.exposures.iter().take(RUNGS)) {
            if queue.excess > 0 {
                let rung = Rung { rank: queue.rank_after(0), queue: bit(slot) };
                self.rungs.push(rung).ok_or(Error::Internal)?;
            }
        }
        sort_by(&mut self.rungs, |a, b| a.rank > b.rank);
        Ok(())
    }

    /// Changes a leaf's cost.
    #[inline(always)]
    pub fn adjust(&mut self, leaf: u32, change: i64) -> Result<()> {
        let mut next = Some(leaf);
        while let Some(queue) = next {
            self.adjust_one(queue, change)?;
            next = if self.is_branching { self.forks.at(queue)?.parent.get() } else { None };
        }
        Ok(())
    }

    #[inline(always)]
    fn adjust_one(&mut self, queue: u32, change: i64) -> Result<()> {
        let standing = self.standings.at_mut(queue)?;
        standing.cost = standing.cost.saturating_add_signed(change);
        let excess = match self.test.filter(|_| queue != self.queue) {
            None => 0,
            Some(FairnessTest::Shares) => standing.cost.saturating_sub(standing.share),
            Some(_) => u64::MAX,
        };
        let exposure = self.exposures.at_mut(queue)?;
        exposure.set_weight(standing.weight);
        exposure.height = (1 << 62) + exposure.level_of(standing.cost.min(COST_MAX));
        exposure.excess = excess;
        Ok(())
    }

    /// The row of a member's job, or with `shrinks` of the member alone. `cause` names the displacer.
    pub(super) fn victim(
        &self,
        (state, ledger): (&State<'_>, &Ledger<'_>),
        candidate: &Candidate,
        (member, shrinks): (u32, bool),
        cause: &Victim,
    ) -> Result<Victim> {
        let (now, before) =
            (self.standings.at(candidate.queue)?, ledger.standings.at(candidate.queue)?);
        let (own, named) = (ledger.standings.at(self.queue)?, state.victim_for(member)?);
        let is_lower = candidate.priority < self.priority;
        Ok(Victim {
            displacer_key: cause.displacer_key,
            for_member: cause.for_member,
            cost: candidate.cost,
            price: candidate.price_for(self.priority, now),
            impact: candidate.impact(now),
            queue_cost: before.cost,
            queue_share: before.share,
            displacer_cost: own.cost,
            displacer_share: own.share,
            reason: if is_lower { VictimReason::PRIORITY } else { VictimReason::FAIR_SHARE },
            shrinks: shrinks.into(),
            requeued: (named.requeued.is_set() && !shrinks).into(),
            ..named
        })
    }

    /// The test of [`FairnessTest::Shares`], on a finished plan and from the accounts themselves.
    pub fn brings_shares_nearer(
        &mut self,
        (state, ledger): (&State<'_>, &Ledger<'_>),
        (displacer, grants, victims): (u32, &[Grant], &[Victim]),
        rules: &Rules,
    ) -> Result<bool> {
        if victims.iter().all(|victim| victim.reason != VictimReason::FAIR_SHARE) {
            return Ok(true);
        }
        victims.iter().try_for_each(|victim| self.count_loss(state, victim))?;
        self.gained.fill(0);
        for grant in grants {
            *self.gained.at_mut(grant.resource)? += grant.amount;
        }
        let (mut gain, mut loss) = (0, 0u64);
        let others = victims.iter().map(|victim| victim.queue.slot()).filter(|&it| it != displacer);
        for queue in others.chain([displacer]) {
            let (own, lost) = (queue == displacer, self.lost.line_mut(queue)?);
            if !own && lost.iter().all(|&amount| amount == 0) {
                continue;
            }
            let amounts = state.queues.allocation(queue)?.zip(lost.iter()).zip(self.gained.iter());
            let after = amounts.map(|((held, &lost), &gained)| {
                held.saturating_sub(lost).saturating_add(if own { gained } else { 0 })
            });
            let (after, Standing { cost, share, .. }) =
                (cost_in(state, after), *ledger.standings.at(queue)?);
            lost.fill(0);
            let (short_before, short_after) =
                (share.saturating_sub(cost), share.saturating_sub(after));
            if !own {
                loss = loss.saturating_add(short_after.saturating_sub(short_before));
            } else if after <= share {
                gain = short_before.saturating_sub(short_after);
            }
        }
        Ok(rules.is_improvement(gain.saturating_sub(ROUNDING), loss))
    }

    fn count_loss(&mut self, state: &State<'_>, victim: &Victim) -> Result<()> {
        let lost = self.lost.line_mut(victim.queue.slot())?;
        match victim.shrinks.is_set() {
            true => state.add_held(state.member_of(victim)?, lost),
            false => state
                .members(victim.job.slot())?
                .try_for_each(|member| state.add_held(member, lost)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fairness::level;

    #[test]
    fn multiplying_gives_the_levels_that_dividing_does() {
        let mut exposure = Exposure::zeroed();
        for weight in (0..1100).chain((11..32).map(|power| (1 << power) + 1)).chain([u32::MAX]) {
            exposure.set_weight(weight);
            let multiple = COST_MAX - COST_MAX % u64::from(weight.max(1));
            for cost in [0, 1, weight.into(), multiple - 1, multiple, COST_MAX - 1, COST_MAX] {
                assert_eq!(
                    exposure.level_of(cost) as i64,
                    level(cost, weight),
                    "{cost} / {weight}"
                );
            }
        }
    }
}
