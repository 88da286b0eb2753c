//! Which jobs a guarantee covers, so that they yield to no job of their own priority.

use super::Ledger;
use crate::state::{Capacity, JobState, State, Trait};
use crate::storage::{Column, Stack, sort_by, tables};
use crate::{Error, Result};

tables! {
    pub(super) struct Cover<'a>(capacity: &Capacity) {

        /// The jobs of leaves that hold more than is assured to them.
        doubtful: Stack<'a, u32> = if capacity.victims > 0 { capacity.members } else { 0 },
        /// What one job holds, and what the covered jobs before it hold.
        own: Column<'a, u64> = capacity.resources,
        before: Column<'a, u64> = capacity.resources,
        ;
        /// The refresh of the ledger that it goes by.
        refresh: u64,
    }
}

impl Ledger<'_> {
    /// Sets [`Trait::Covered`] for each placed job that could yield. Call it after a refresh.
    #[inline]
    pub fn find_covered(&mut self, state: &mut State<'_>) -> Result<()> {
        let is_known = self.cover.refresh == self.refreshes || self.cover.doubtful.capacity() == 0;
        if is_known || !state.queues.has_guarantees() { Ok(()) } else { self.cover_jobs(state) }
    }

    fn cover_jobs(&mut self, state: &mut State<'_>) -> Result<()> {
        self.cover.refresh = self.refreshes;
        self.cover.doubtful.clear();
        state
            .placed_jobs()
            .try_for_each(|job| self.cover.doubtful.push(job))
            .ok_or(Error::Internal)?;
        self.cover.before.fill(0);
        let mut count = 0;
        for index in 0..self.cover.doubtful.len() {
            let job = *self.cover.doubtful.at(index)?;
            let row = state.jobs.rows.at(job)?;
            let (mut has_any, mut has_all) = (false, true);
            for (allowance, &held) in
                self.allowances(state, row.queue())?.zip(state.queues.held.line(row.queue())?)
            {
                has_any |= allowance > Some(0);
                has_all &= allowance.is_none_or(|allowance| held as u64 <= allowance);
            }
            has_any &= row.state() != JobState::EXITING;
            let is_covered = has_any && has_all && row.yields() && self.fits(state, job)?;
            state.jobs.rows.at_mut(job)?.set(Trait::Covered, is_covered);
            *self.cover.doubtful.at_mut(count)? = job;
            count += usize::from(has_any && !has_all);
        }
        self.cover.doubtful.truncate(count);
        let place = |job: u32| {
            state.jobs.rows.at(job).ok().map(|row| (row.queue(), row.started, row.spec.key, job))
        };
        sort_by(&mut self.cover.doubtful, |&a, &b| place(a) < place(b));
        let mut queue = None;
        for index in 0..count {
            let job = *self.cover.doubtful.at(index)?;
            let own = state.jobs.rows.at(job)?.queue();
            if queue.replace(own) != Some(own) {
                self.cover.before.fill(0);
            }
            if self.fits(state, job)? {
                state.jobs.rows.at_mut(job)?.set(Trait::Covered, true);
                let Cover { own, before, .. } = &mut self.cover;
                before.iter_mut().zip(own.iter()).for_each(|(sum, own)| *sum += own);
            }
        }
        Ok(())
    }

    /// Whether a job would be guaranteed beside the covered jobs before it.
    fn fits(&mut self, state: &State<'_>, job: u32) -> Result<bool> {
        self.cover.own.fill(0);
        for member in state.members(job)? {
            if state.jobs.members.at(member)?.leaving == 0 {
                state.add_held(member, &mut self.cover.own)?;
            }
        }
        let amounts = self.cover.before.iter().copied().zip(self.cover.own.iter().copied());
        self.assures(state, state.jobs.rows.at(job)?.queue(), amounts)
    }
}

impl State<'_> {
    /// As of the last [`Ledger::find_covered`].
    #[inline]
    pub(crate) fn is_covered(&self, job: u32) -> bool {
        self.queues.has_guarantees()
            && self.jobs.rows.at(job).is_ok_and(|row| row.is(Trait::Covered))
    }
}
