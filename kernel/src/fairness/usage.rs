//! Each queue's use of the cluster, past and present, by which the fair order goes.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::{COST_MAX, Ledger, level_above};
use crate::Result;
use crate::state::State;
use crate::storage::{Column, tables};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Use {
    /// Its cost, averaged over the past.
    past: f64,
    /// Its cost when the last round ended.
    recent: f64,
    level: u64,
    /// The sum of the counters that `level` depends on, which only rise.
    stamp: u64,
}

impl Use {
    #[inline(always)]
    fn faded(&self, kept: f64) -> f64 {
        self.recent + (self.past - self.recent) * kept
    }
}

/// The part of past use that is left after some ticks; `None` if none fades.
#[inline(always)]
fn kept_after(ticks: u64, half_life_ticks: u64) -> Option<f64> {
    (ticks > 0 && half_life_ticks > 0).then(|| libm::exp2(-(ticks as f64) / half_life_ticks as f64))
}

tables! {
    pub(crate) struct Usage<'a>(queues: usize) {
        rows: Column<'a, Use> = queues,
        ;
        time: u64,
        counts_past: bool,
        /// Rises whenever what counts of the past changes.
        pub epoch: u64,
    }
}

impl Usage<'_> {
    pub fn forget(&mut self, queue: u32) {
        if let Some(row) = self.rows.get_mut(queue as usize) {
            *row = Use::zeroed();
        }
    }

    /// Brings past use up to now. Without a half-life it does not count.
    #[inline(always)]
    pub fn decay(&mut self, state: &State<'_>, half_life_ticks: u64) {
        let ticks = state.now - core::mem::replace(&mut self.time, state.now);
        let counted = core::mem::replace(&mut self.counts_past, half_life_ticks > 0);
        self.epoch += u64::from(counted || self.counts_past);
        if let Some(kept) = kept_after(if counted { ticks } else { 0 }, half_life_ticks) {
            for row in self.rows.iter_mut().take(state.queues.rows.end() as usize) {
                row.past = row.faded(kept);
            }
        }
    }

    /// A queue's past use as of now.
    pub fn past(&self, state: &State<'_>, queue: u32, half_life_ticks: u64) -> Result<u64> {
        let (row, ticks) =
            (self.rows.at(queue)?, if self.counts_past { state.now - self.time } else { 0 });
        Ok((kept_after(ticks, half_life_ticks).map_or(row.past, |kept| row.faded(kept)) as u64)
            .min(COST_MAX))
    }

    /// Sets a queue's past use from what it was some ticks ago. It has held nothing since.
    pub fn set_past(
        &mut self,
        (state, ledger): (&State<'_>, &mut Ledger<'_>),
        queue: u32,
        (past, ticks): (u64, u64),
        half_life_ticks: u64,
    ) -> Result<()> {
        let begins_to_count = !self.counts_past && half_life_ticks > 0;
        self.decay(state, half_life_ticks);
        if begins_to_count {
            self.note(state, ledger)?;
        }
        self.rows.at_mut(queue)?.past =
            past as f64 * kept_after(ticks, half_life_ticks).unwrap_or(1.0);
        Ok(())
    }

    /// Notes what each queue holds, which counts as its use until the next round.
    pub fn note(&mut self, state: &State<'_>, ledger: &mut Ledger<'_>) -> Result<()> {
        for (queue, row) in (0..state.queues.rows.end()).zip(self.rows.iter_mut()) {
            row.recent = if state.queues.rows.is_live(queue) && state.queues.is_leaf(queue) {
                ledger.cost(state, queue)? as f64
            } else {
                0.0
            };
        }
        Ok(())
    }

    /// A leaf's cost, with its past use if that counts.
    #[inline(always)]
    pub fn of(&self, state: &State<'_>, ledger: &mut Ledger<'_>, queue: u32) -> Result<u64> {
        let past = if self.counts_past { self.rows.at(queue)?.past as u64 } else { 0 };
        Ok(ledger.cost(state, queue)?.saturating_add(past))
    }

    /// That use for its weight.
    #[inline(always)]
    pub fn level(&mut self, state: &State<'_>, ledger: &mut Ledger<'_>, queue: u32) -> Result<u64> {
        let account = state.queues.rows.at(queue)?;
        let stamp = account.revision + state.resources.costs_epoch + self.epoch;
        if self.rows.at(queue)?.stamp != stamp {
            let level = level_above(self.of(state, ledger, queue)?, 0, account.weight);
            self.rows.at_mut(queue).map(|row| (row.level, row.stamp) = (level, stamp))?;
        }
        Ok(self.rows.at(queue)?.level)
    }
}
