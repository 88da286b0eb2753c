//! What the passing of time and the ends of jobs mean for the orders that go by the past, and for the
//! limits that count time.

use super::{Pass, Record, Rounds};
use crate::backlog::{Order, Phase, Priority};
use crate::calendar::NEVER;
use crate::fairness::{FairTree, lasting_cost_of};
use crate::state::{Job, JobState, State};
use crate::storage::Column;
use crate::{Error, Result};

/// A job's start, or its last resumption.
fn running_since(state: &State<'_>, records: &Column<'_, Record>, job: u32) -> Result<u64> {
    Ok(state.jobs.rows.at(job)?.started.max(records.at(job)?.resumed))
}

impl<'a> Rounds<'a> {
    /// Fair Tree, with its ranks up to date.
    pub fn fair_tree(&mut self, state: &State<'_>) -> Result<&FairTree<'a>> {
        self.backlog.fair_tree.rank(state).map(|()| &self.backlog.fair_tree)
    }

    pub fn priority(&mut self, state: &State<'_>, job: u32) -> Result<Priority> {
        if self.settings.order != Order::Multifactor || !self.is_active {
            return Err(Error::NoPriority);
        }
        self.fair_tree(state)?;
        self.backlog.priority(state, job, &self.settings.filing())
    }

    pub fn set_usage(&mut self, queue: u32, usage: f64) {
        self.backlog.fair_tree.set_usage(queue, usage);
        self.note_news();
    }

    /// Carries out the passes that have come, and charges the runs that have ended.
    #[inline(always)]
    pub(super) fn take_passes(&mut self, state: &mut State<'_>) -> Result<()> {
        if self.settings.order == Order::Multifactor {
            self.charge(state)?;
        }
        if state.limits.timed > 0
            && let pass = self.settings.passes().latest(state.now)
            && pass != state.limits.counted_from
        {
            self.is_at_rest = false;
            self.turns.forget_all();
            state.recount_ticks_left(pass)?;
        }
        self.estimates.close(state.now)
    }

    #[inline(never)]
    pub(super) fn charge(&mut self, state: &State<'_>) -> Result<()> {
        let Self { backlog, records, settings, .. } = self;
        let since = |job| running_since(state, records, job);
        if backlog.fair_tree.advance(state, &settings.passes(), since)? {
            self.is_at_rest = false;
        }
        Ok(())
    }

    /// Call when the host has made a job run, which may end in its turn.
    #[inline(always)]
    pub(super) fn charge_ended(&mut self, state: &State<'_>) -> Result<()> {
        if self.backlog.fair_tree.has_ended() { self.charge(state) } else { Ok(()) }
    }

    /// Call before a job stops running, for whatever reason.
    #[inline(always)]
    pub(super) fn note_stop(&mut self, state: &State<'_>, job: u32) -> Result<()> {
        if self.settings.order != Order::Multifactor {
            return Ok(());
        }
        self.backlog.fair_tree.note_end(state, job, running_since(state, &self.records, job)?)
    }

    /// Call before the host releases a job. A run that is cut short says nothing of how long jobs take.
    #[inline(always)]
    pub fn note_release(&mut self, state: &State<'_>, job: u32) -> Result<()> {
        let row = state.jobs.rows.at(job)?;
        match self.settings.order {
            Order::Smallest if self.is_active && row.state() == JobState::RUNNING => {
                self.estimates.note_end(row.queue(), row.started)
            }
            _ => Ok(()),
        }
    }

    /// The rank that a checked job gets when it is submitted or described anew.
    #[inline(always)]
    pub fn rank_of(&self, state: &State<'_>, job: &Job) -> Result<i32> {
        if self.settings.order != Order::Smallest || job.rank != 0 || self.estimates.is_empty() {
            return Ok(job.rank);
        }
        self.estimates.rank(
            job.queue.slot(),
            job.time_limit,
            lasting_cost_of(state, job.request.slot())?,
        )
    }

    /// The next pass, if that could change anything.
    #[inline(always)]
    pub(super) fn next_pass(&self, state: &State<'_>) -> u64 {
        let counts = self.settings.order == Order::Multifactor || state.limits.timed > 0;
        match counts && state.jobs.members.len() > 0 && self.backlog.lanes.rows.in_use() > 0 {
            true => self.settings.passes().after(state.now),
            false => NEVER,
        }
    }
}

impl Pass<'_, '_, '_, '_> {
    /// Brings the priorities of filed jobs up to the last pass.
    pub(super) fn update_points(&mut self) -> Result<()> {
        let Rounds { backlog, calendar, turns, .. } = &mut *self.rounds;
        if !backlog.update_points(self.state)? {
            return Ok(());
        }
        turns.forget_all();
        calendar
            .bookings()
            .try_for_each(|(_, entry)| backlog.set_phase(self.state, entry.job()?, Phase::FRESH))
    }
}
