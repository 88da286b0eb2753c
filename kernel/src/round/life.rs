//! What it means for rounds when the host holds, changes or suspends a job.

use super::host::full_duration;
use super::{Event, Record, Rounds};
use crate::Result;
use crate::backlog::{Order, Phase};
use crate::calendar::{FOREVER, Span, end_of, held_duration};
use crate::state::{Job, JobState, Spec, State, Trait};

/// The times in a job's life.
pub(crate) struct Times {
    pub submitted: u64,
    pub begin: u64,
    pub deadline: Option<u64>,
}

impl<'a> Rounds<'a> {
    pub fn times_of(&self, state: &State<'_>, job: u32) -> Result<Times> {
        let row = state.jobs.rows.at(job)?;
        let end = match row.state() {
            JobState::RUNNING if self.is_active => self.stay_of(state, job)?.end,
            JobState::RUNNING => end_of(row.started, full_duration(state, job)?),
            _ => FOREVER,
        };
        let ticket = self.is_active.then(|| self.backlog.ticket(job)).transpose()?;
        let (submitted, begin) = ticket.map_or((row.started, 0), |it| (it.submitted(), it.begin()));
        Ok(Times { submitted, begin, deadline: (end < FOREVER).then_some(end) })
    }

    /// Lets a job that holds no room wait: for the host, for its begin time or for its turn.
    pub(super) fn wait(&mut self, state: &mut State<'a>, job: u32) -> Result<()> {
        let ticket = self.backlog.ticket(job)?;
        let is_early = ticket.begin() > state.now || ticket.is_released();
        let phase = match state.jobs.rows.at(job)?.is(Trait::Held) {
            true => Phase::HELD,
            false if is_early => Phase::DEFERRED,
            false => Phase::FRESH,
        };
        if phase != Phase::FRESH {
            self.cancel_booking(state, job, true)?;
        }
        state.set_trait(job, Trait::Deferred, phase == Phase::DEFERRED)?;
        self.backlog.set_phase(state, job, phase)
    }

    /// Changes what says when a job may start. It is in no order meanwhile.
    fn refile(
        &mut self,
        state: &mut State<'a>,
        job: u32,
        change: impl FnOnce(&mut Self, &mut State<'a>) -> Result<()>,
    ) -> Result<()> {
        self.activate(state)?;
        self.note_news();
        let is_waiting = state.jobs.rows.at(job)?.state() == JobState::WAITING;
        if is_waiting {
            self.backlog.set_phase(state, job, Phase::FRESH)?;
        }
        change(self, state)?;
        let row = state.jobs.rows.at(job)?;
        let is_barred = row.is(Trait::Held) || self.backlog.ticket(job)?.begin() > state.now;
        match row.state() {
            JobState::WAITING => self.wait(state, job),
            JobState::CLAIMING if is_barred => self.requeue(state, job),
            _ => Ok(()),
        }
    }

    pub fn set_held(&mut self, state: &mut State<'a>, job: u32, is_held: bool) -> Result<()> {
        self.refile(state, job, |rounds, state| {
            let row = state.jobs.rows.at(job)?;
            let is_released = !is_held && row.is(Trait::Held) && row.state() == JobState::WAITING;
            if is_released && rounds.settings.order == Order::Multifactor {
                // The clock may be far behind, and a job must not gain the time since.
                let is_early = rounds.backlog.ticket(job)?.begin() > state.now;
                rounds.backlog.set_released(job, is_early.then_some(state.now))?;
            }
            state.set_trait(job, Trait::Held, is_held)
        })
    }

    pub fn set_begin(&mut self, state: &mut State<'a>, job: u32, time: u64) -> Result<()> {
        self.refile(state, job, |rounds, _| rounds.backlog.set_begin(job, time))
    }

    pub fn set_submitted(&mut self, state: &mut State<'a>, job: u32, time: u64) -> Result<()> {
        self.refile(state, job, |rounds, _| {
            rounds.records.at_mut(job)?.waits_since = time;
            rounds.backlog.set_submitted(job, time)
        })
    }

    /// Gives a job a checked description.
    pub fn update_job(&mut self, state: &mut State<'a>, job: u32, new: &Job) -> Result<()> {
        let row = state.jobs.rows.at(job)?;
        let (old, new) = (row.spec, &Job { rank: self.rank_of(state, new)?, ..*new });
        if row.state() == JobState::WAITING {
            return self.refile(state, job, |rounds, state| {
                state.describe_job(job, new)?;
                rounds.adapt_booking(state, job, &old)
            });
        }
        self.tell(state, Event::Resizing(job))?;
        state.describe_job(job, new)?;
        if self.is_active && new.time_limit != old.time_limit {
            self.records.at_mut(job)?.ticks = full_duration(state, job)?;
        }
        self.tell(state, Event::Resized(job))
    }

    /// A booking lasts unless it would have to grow, which could break the promises behind it.
    fn adapt_booking(&mut self, state: &mut State<'a>, job: u32, old: &Spec) -> Result<()> {
        let Some(entry) = self.backlog.ticket(job)?.booking() else { return Ok(()) };
        let new = state.jobs.rows.at(job)?.spec;
        // No limit is the longest.
        if new.time_limit.wrapping_sub(1) > old.time_limit.wrapping_sub(1)
            || new.access != old.access
        {
            return self.cancel_booking(state, job, true);
        }
        self.must_recheck |= (new.queue, new.limits) != (old.queue, old.limits);
        // Under a limit on ticks, the time limit decides which plan is judged for hopelessness.
        self.must_recheck |= new.time_limit != old.time_limit && !new.limits.is_none();
        self.calendar.is_disturbed |= self.must_recheck;
        let terms = |spec: &Spec| (spec.time_limit, spec.time_limit_min, spec.priority, spec.rank);
        if terms(&new) != terms(old) {
            let ticks = held_duration(state, new.time_limit, self.calendar.seats(entry)?)?;
            let start = self.calendar.entry(entry)?.terms.span.start;
            self.calendar.set_span(state, entry, Span::lasting(start, ticks))?;
            self.calendar.note_places(entry, true)?;
        }
        Ok(())
    }

    /// Frees some of a running job's resources and stops its clock, or with `None` undoes that.
    pub fn set_suspended(
        &mut self,
        state: &mut State<'a>,
        job: u32,
        freed: Option<&[u32]>,
    ) -> Result<()> {
        self.activate(state)?;
        match freed {
            Some(_) => self.note_stop(state, job)?,
            None => self.charge_ended(state)?,
        }
        self.tell(state, Event::Resizing(job))?;
        state.set_suspended(job, freed)?;
        let Record { paused, resumed, .. } = self.records.at_mut(job)?;
        *resumed = state.now;
        *paused = match freed {
            Some(_) => paused.wrapping_sub(state.now),
            None => paused.wrapping_add(state.now),
        };
        self.tell(state, Event::Resized(job))
    }
}
