//! Where the queues stand while one job looks for room, and whether the result is fair.

use bytemuck::{Pod, Zeroable};

use super::{FairnessTest, Rules};
use crate::Result;
use crate::fairness::{Ledger, Standing, cost_in, level};
use crate::state::{Capacity, State, Trial, Victim, VictimReason};
use crate::storage::{Column, Grid, tables};

/// How a queue's jobs stand in line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Exposure {
    pub level: i64,
    /// Its jobs of equal priority yield while it has given up less than this cost on their node.
    pub excess: u64,
}

/// Costs are rounded down, so a smaller gain than this could be no gain at all.
const ROUNDING: u64 = 16;

tables! {
    pub(crate) struct Terms<'a>(capacity: &Capacity) {
        /// As the ledger's, with the costs of this plan's victims and members taken into account.
        pub(super) standings: Column<'a, Standing> = capacity.queues.saturating_add(1),
        pub(super) exposures: Column<'a, Exposure> = capacity.queues.saturating_add(1),
        /// For each queue, what it gives up.
        lost: Grid<'a, u64> = (capacity.queues.saturating_add(1), capacity.resources),
        gained: Column<'a, u64> = capacity.resources,
        ;
        pub(super) priority: i32,
        pub(super) queue: u32,
        /// The test that equal priorities yield under; `None` if they do not.
        test: Option<FairnessTest>,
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
            self.adjust(queue, 0)?;
        }
        Ok(())
    }

    /// Whether any queue's jobs of equal priority may be taken.
    pub fn admits_equals(&self) -> bool {
        let mut queues = self.exposures.iter().zip(self.standings.iter());
        queues.any(|(exposure, queue)| exposure.excess > 0 && queue.weight > 0)
    }

    /// Changes a queue's cost.
    pub fn adjust(&mut self, queue: u32, change: i64) -> Result<()> {
        let standing = self.standings.at_mut(queue)?;
        standing.cost = standing.cost.saturating_add_signed(change);
        let excess = match self.test.filter(|_| queue != self.queue) {
            None => 0,
            Some(FairnessTest::Shares) => standing.cost.saturating_sub(standing.share),
            Some(_) => u64::MAX,
        };
        *self.exposures.at_mut(queue)? =
            Exposure { level: level(standing.cost, standing.weight), excess };
        Ok(())
    }

    /// The test of [`FairnessTest::Shares`], on a finished plan and from the accounts themselves.
    pub fn brings_shares_nearer(
        &mut self,
        trial: &Trial<'_, '_, '_>,
        ledger: &Ledger<'_>,
        rules: &Rules,
    ) -> Result<bool> {
        let (state, victims) = (&*trial.state, trial.rows.victims.since(trial.start.victims));
        if victims.iter().all(|victim| victim.reason != VictimReason::FAIR_SHARE) {
            return Ok(true);
        }
        (0..state.queues.rows.end())
            .try_for_each(|queue| self.lost.line_mut(queue).map(|line| line.fill(0)))?;
        victims.iter().try_for_each(|victim| self.count_loss(state, victim))?;
        self.gained.fill(0);
        for grant in trial.rows.grants.since(trial.start.grants) {
            *self.gained.at_mut(grant.resource)? += grant.amount;
        }
        let (mut gain, mut loss) = (0, 0u64);
        for queue in (0..state.queues.rows.end()).filter(|&queue| state.queues.rows.is_live(queue))
        {
            let (own, lost) = (queue == self.queue, self.lost.line(queue)?);
            if !own && lost.iter().all(|&amount| amount == 0) {
                continue;
            }
            let amounts = state.queues.allocation(queue)?.zip(lost).zip(self.gained.iter());
            let after = amounts.map(|((held, &lost), &gained)| {
                held.saturating_sub(lost).saturating_add(if own { gained } else { 0 })
            });
            let (after, Standing { cost, share, .. }) =
                (cost_in(state, after), *ledger.standings.at(queue)?);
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
