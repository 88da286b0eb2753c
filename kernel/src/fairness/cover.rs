//! Which jobs a guarantee covers, so that they yield to no job of their own priority.

use super::Ledger;
use crate::state::{Capacity, JobState, State};
use crate::storage::{Column, Stack, sort_by, tables};
use crate::{Error, Result};

const fn if_evicting(capacity: &Capacity, rows: usize) -> usize {
    if capacity.victims > 0 { rows } else { 0 }
}

tables! {
    pub(super) struct Cover<'a>(capacity: &Capacity) {
        /// By job, for those that hold room.
        is_covered: Column<'a, u8> = if_evicting(capacity, capacity.jobs),
        /// The jobs of leaves that hold more than is assured to them.
        doubtful: Stack<'a, u32> = if_evicting(capacity, capacity.members),
        /// What one job holds, and what the covered jobs before it hold.
        own: Column<'a, u64> = capacity.resources,
        before: Column<'a, u64> = capacity.resources,
        ;
        /// The refresh of the ledger that it goes by.
        refresh: u64,
    }
}

impl Ledger<'_> {
    /// By job, as of the last [`Self::find_covered`]. `None` if no queue has a guarantee.
    #[inline]
    pub fn covered(&self, state: &State<'_>) -> Option<&[u8]> {
        state.queues.has_guarantees().then_some(&self.cover.is_covered)
    }

    /// Call after a refresh.
    #[inline]
    pub fn find_covered(&mut self, state: &State<'_>) -> Result<()> {
        let is_known = self.cover.refresh == self.refreshes || self.cover.is_covered.is_empty();
        if is_known || !state.queues.has_guarantees() { Ok(()) } else { self.cover_jobs(state) }
    }

    fn cover_jobs(&mut self, state: &State<'_>) -> Result<()> {
        self.cover.refresh = self.refreshes;
        self.cover.doubtful.clear();
        self.cover.before.fill(0);
        for job in state.placed_jobs() {
            let row = state.jobs.rows.at(job)?;
            let (mut has_any, mut has_all) = (false, true);
            for (allowance, &held) in
                self.allowances(state, row.queue())?.zip(state.queues.held.line(row.queue())?)
            {
                has_any |= allowance > Some(0);
                has_all &= allowance.is_none_or(|allowance| held as u64 <= allowance);
            }
            has_any &= row.state() != JobState::EXITING;
            *self.cover.is_covered.at_mut(job)? = (has_any && has_all && self.fits(state, job)?).into();
            if has_any && !has_all {
                self.cover.doubtful.push(job).ok_or(Error::Internal)?;
            }
        }
        let place = |job: u32| {
            state.jobs.rows.at(job).ok().map(|row| (row.queue(), row.started, row.spec.key, job))
        };
        sort_by(&mut self.cover.doubtful, |&a, &b| place(a) < place(b));
        let mut queue = None;
        for index in 0..self.cover.doubtful.len() {
            let job = *self.cover.doubtful.at(index)?;
            let own = state.jobs.rows.at(job)?.queue();
            if queue.replace(own) != Some(own) {
                self.cover.before.fill(0);
            }
            if self.fits(state, job)? {
                let Cover { is_covered, own, before, .. } = &mut self.cover;
                *is_covered.at_mut(job)? = 1;
                before.iter_mut().zip(own.iter()).for_each(|(sum, own)| *sum += own);
            }
        }
        Ok(())
    }

    /// Whether a job would be guaranteed beside the covered jobs before it.
    fn fits(&mut self, state: &State<'_>, job: u32) -> Result<bool> {
        self.cover.own.fill(0);
        state.members(job)?.try_for_each(|member| state.add_held(member, &mut self.cover.own))?;
        let amounts = self.cover.before.iter().copied().zip(self.cover.own.iter().copied());
        self.assures(state, state.jobs.rows.at(job)?.queue(), amounts)
    }
}
