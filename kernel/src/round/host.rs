//! What the host's calls mean for the backlog and the calendar.

use bytemuck::Zeroable;

use super::{Record, RoundSettings, Rounds};
use crate::backlog::{Order, Phase};
use crate::calendar::{NEVER, Stay, Window, end_of, held_duration};
use crate::state::{Job, JobState, Place, PlanBuffer, State, TIME_MAX, Trait, WindowId};
use crate::{Error, Result};

/// What the host did.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// A job is new, and has been given its members.
    Placed(u32),
    /// A job's members are about to change.
    Resizing(u32),
    /// They have changed.
    Resized(u32),
    /// A job is to lose its members and wait again.
    SentBack(u32),
    /// A job is about to end.
    Ending(u32),
    /// A node was added, updated or opened again, or the pools have changed.
    Reshaped(Place),
    /// A node was drained.
    Drained,
    /// A drained node is about to be removed.
    Removing(u32),
}

impl<'a> Rounds<'a> {
    pub fn settings(&self) -> &RoundSettings {
        &self.settings
    }

    pub fn set_settings(&mut self, settings: &RoundSettings) {
        self.settings = *settings;
        if settings.order != Order::Multifactor {
            self.backlog.fair_tree.stop();
        }
        self.note_reshaped();
    }

    #[inline]
    pub fn note_reshaped(&mut self) {
        self.note_news_of_caps();
        self.branches.forget();
        (self.must_refile, self.must_recheck) = (true, true);
    }

    /// Call when a queue may have less room under its caps.
    #[inline]
    pub fn note_news_of_caps(&mut self) {
        self.note_news();
        self.calendar.is_disturbed = true;
    }

    #[inline(always)]
    pub fn note_news(&mut self) {
        (self.has_news, self.is_at_rest) = (true, false);
    }

    /// Forgets its past, which the next queue in its slot must not inherit.
    pub fn note_queue_removed(&mut self, queue: u32) {
        self.note_news();
        self.backlog.fair_tree.forget(queue);
        self.estimates.forget(queue);
        self.usage.forget(queue);
        self.patience.forget(queue);
    }

    /// Whether sleeping jobs may be passed over. No answer depends on this.
    pub fn set_sleep(&mut self, allowed: bool) {
        self.turns.is_sleepless = !allowed;
        self.note_reshaped();
    }

    #[inline(always)]
    pub fn tell(&mut self, state: &mut State<'a>, event: Event) -> Result<()> {
        if self.is_active { self.observe(state, event) } else { Ok(()) }
    }

    /// Starts to follow the cluster's jobs. It ranks those that run, so no failed call may do it.
    #[inline(always)]
    pub fn activate(&mut self, state: &mut State<'a>) -> Result<()> {
        if self.is_active { Ok(()) } else { self.follow_all(state) }
    }

    #[cold]
    fn follow_all(&mut self, state: &mut State<'a>) -> Result<()> {
        self.is_active = true;
        for job in 0..state.jobs.rows.end() {
            if state.jobs.rows.is_live(job) && state.first_member(job)?.is_some() {
                self.observe(state, Event::Placed(job))?;
            }
        }
        Ok(())
    }

    /// Undoes [`Self::follow_all`] for a first call that has failed.
    #[cold]
    fn follow_none(&mut self, state: &mut State<'a>) -> Result<()> {
        (self.is_active, self.stakes.latest_start) = (false, 0);
        for job in 0..state.jobs.rows.end() {
            if state.jobs.rows.is_live(job) {
                self.end_stay(state, job)?;
                self.backlog.set_phase(state, job, Phase::RUNNING)?;
                state.set_trait(job, Trait::Submitted, false)?;
            }
        }
        Ok(())
    }

    /// Completes a copy.
    pub fn relayout(&mut self, state: &State<'a>) -> Result<()> {
        self.branches.forget();
        if self.is_active { self.calendar.relayout(state) } else { Ok(()) }
    }

    fn observe(&mut self, state: &mut State<'a>, event: Event) -> Result<()> {
        self.note_news();
        match event {
            Event::Placed(job) => {
                let row = *state.jobs.rows.at(job)?;
                if row.is(Trait::Adopted) {
                    state.set_trait(job, Trait::Submitted, true)?;
                }
                self.issue(job, row.started)?;
                self.charge_ended(state)?;
                self.calendar.note_upheaval();
                self.begin_stay(state, job, 0)?;
                if row.state() == JobState::EXITING {
                    self.backlog.set_phase(state, job, Phase::EXITING)?;
                    state.members(job)?.try_for_each(|it| self.calendar.expect_exit(state, it))?;
                }
                Ok(())
            }
            Event::Resizing(job) => self.end_stay(state, job),
            Event::Resized(job) => {
                self.calendar.note_upheaval();
                if self.backlog.ticket(job)?.phase() == Phase::EXITING
                    && state.member_rows(job)?.all(|member| member.leaving == 0)
                {
                    self.backlog.set_phase(state, job, Phase::RUNNING)?;
                }
                self.enter(state, job)
            }
            Event::SentBack(job) => self.requeue(state, job),
            Event::Ending(job) => {
                self.note_stop(state, job)?;
                self.cancel_booking(state, job, true)?;
                self.end_stay(state, job)?;
                self.backlog.set_phase(state, job, Phase::RUNNING)?;
                self.avoidance.forget(state, job)
            }
            Event::Reshaped(place) => {
                self.note_reshaped();
                self.calendar.reshape(state, place)
            }
            Event::Drained => {
                self.calendar.note_upheaval();
                self.note_reshaped();
                Ok(())
            }
            Event::Removing(node) => {
                self.calendar.note_upheaval();
                self.note_reshaped();
                while let Some(entry) = self.calendar.first_booking_on(node)? {
                    self.void(state, self.calendar.entry(entry)?.job()?)?;
                }
                self.calendar.forget_node(state, node)
            }
        }
    }

    #[inline(always)]
    fn issue(&mut self, job: u32, submitted: u64) -> Result<()> {
        *self.records.at_mut(job)? = Record { waits_since: submitted, ..Record::zeroed() };
        self.backlog.issue(job, submitted)
    }

    /// Lets a job that has just been added wait.
    #[inline]
    pub fn submit(&mut self, state: &mut State<'a>, job: u32, given: &Job) -> Result<()> {
        self.activate(state)?;
        self.has_news = true;
        self.estimates.close(state.now)?;
        state.jobs.rows.at_mut(job)?.spec.rank = self.rank_of(state, given)?;
        self.issue(job, state.now)?;
        self.backlog.set_phase(state, job, Phase::FRESH)
    }

    /// Tells one of a job's members to exit, or with `None` the whole job.
    pub fn expect_exits(
        &mut self,
        state: &mut State<'a>,
        job: u32,
        only: Option<u32>,
    ) -> Result<()> {
        let mut next = only.or(state.first_member(job)?);
        while let Some(member) = next {
            if state.jobs.members.at(member)?.leaving == 0 {
                state.mark_leaving(member)?;
                if self.is_active {
                    self.calendar.expect_exit(state, member)?;
                }
            }
            next = state.jobs.of_job.after(member).filter(|_| only.is_none());
        }
        if self.is_active {
            self.backlog.set_phase(state, job, Phase::EXITING)?;
            self.stakes.remove(job)?;
        }
        match only {
            Some(_) => self.stakes.add(job, state.jobs.rows.at(job)?.started),
            None => state.set_job_state(job, JobState::EXITING),
        }
    }

    /// Takes away the members of a running gang that were told to exit.
    pub fn confirm_shrink(&mut self, state: &mut State<'a>, job: u32) -> Result<()> {
        if !self.is_active || self.backlog.ticket(job)?.phase() != Phase::EXITING {
            return Err(Error::WrongState);
        }
        self.note_news();
        self.backlog.set_phase(state, job, Phase::RUNNING)?;
        let mut next = state.first_member(job)?;
        while let Some(member) = next {
            next = state.jobs.of_job.after(member);
            if state.jobs.members.at(member)?.leaving != 0 {
                self.calendar.leave(state, member)?;
                state.detach(member)?;
            }
        }
        Ok(())
    }

    pub fn fail_start(
        &mut self,
        state: &mut State<'a>,
        job: u32,
        node: u32,
        now: u64,
    ) -> Result<()> {
        let is_on_node = |member| state.jobs.members.at(member).is_ok_and(|it| it.node == node);
        if !state.members(job)?.any(is_on_node) {
            return Err(Error::NotOnNode);
        }
        self.avoidance.add(state, job, node, (now, self.settings.avoid_ticks))?;
        self.activate(state)?;
        state.now = now;
        self.note_news();
        self.requeue(state, job)
    }

    pub fn add_window(
        &mut self,
        state: &mut State<'a>,
        window: &Window<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<WindowId> {
        let was_idle = !self.is_active;
        self.activate(state)?;
        self.calendar.advance(state)?;
        let id = self.calendar.add_window(state, window, rows);
        if id.is_ok() {
            self.note_news();
        } else if was_idle {
            self.follow_none(state)?;
        }
        id
    }

    /// The entry of a job's booking, if it has one.
    pub fn booking_of(&self, job: u32) -> Result<Option<u32>> {
        Ok(if self.is_active { self.backlog.ticket(job)?.booking() } else { None })
    }

    /// Takes a job's room away, and makes it wait in its old place.
    pub(super) fn requeue(&mut self, state: &mut State<'a>, job: u32) -> Result<()> {
        self.note_stop(state, job)?;
        self.end_stay(state, job)?;
        state.send_back(job)?;
        self.records.at_mut(job)?.searches = Zeroable::zeroed();
        self.wait(state, job)
    }

    /// Takes away a job's booking, if it has one, and leaves its phase to the caller.
    #[inline(always)]
    pub(super) fn cancel_booking(
        &mut self,
        state: &mut State<'a>,
        job: u32,
        is_returned: bool,
    ) -> Result<()> {
        let Some(entry) = self.backlog.ticket(job)?.booking() else { return Ok(()) };
        self.backlog.set_may_move_up(job, false)?;
        self.backlog.set_booking(job, None)?;
        // Those behind a booking that would never fall due cannot wait for their own time.
        let is_returned = is_returned || self.calendar.entry(entry)?.terms.span.never_begins();
        self.calendar.remove(state, entry, is_returned)
    }

    /// Takes away a booking that cannot be kept. Under the multifactor order that happens all the time,
    /// so other bookings may move up into its room.
    pub(super) fn void(&mut self, state: &mut State<'a>, job: u32) -> Result<()> {
        self.cancel_booking(state, job, self.settings.order == Order::Multifactor)?;
        self.backlog.set_phase(state, job, Phase::FRESH)
    }

    /// Enters a job that has just been given its room in the calendar, until its time limit or for
    /// the ticks that it is shortened to.
    #[inline(always)]
    pub(super) fn begin_stay(
        &mut self,
        state: &State<'a>,
        job: u32,
        shortened_to: u64,
    ) -> Result<()> {
        let ticks = if shortened_to > 0 { shortened_to } else { full_duration(state, job)? };
        let record = self.records.at_mut(job)?;
        (record.ticks, record.paused) = (ticks, 0);
        self.enter(state, job)
    }

    /// How long a job that holds room is expected to stay, unless it overruns.
    #[inline(always)]
    pub(super) fn stay_of(&self, state: &State<'_>, job: u32) -> Result<Stay> {
        let (row, record) = (state.jobs.rows.at(job)?, self.records.at(job)?);
        if row.is(Trait::Suspended) {
            return Ok(Stay { since: row.started, end: end_of(row.started, NEVER) });
        }
        let since = row.started.saturating_add(record.paused).min(TIME_MAX);
        // A claim is expected to start once its victims have exited, a tick later.
        let start = since + u64::from(row.state() == JobState::CLAIMING);
        Ok(Stay { since, end: end_of(start, record.ticks) })
    }

    #[inline(always)]
    fn enter(&mut self, state: &State<'a>, job: u32) -> Result<()> {
        let (row, stay) = (state.jobs.rows.at(job)?, self.stay_of(state, job)?);
        for member in state.members(job)? {
            let is_leaving = state.jobs.members.at(member)?.leaving != 0;
            self.calendar.enter(
                state,
                member,
                if is_leaving { self.calendar.stay_of(member)? } else { stay },
            )?;
        }
        if row.yields() && row.state() == JobState::RUNNING {
            self.stakes.add(job, row.started)
        } else {
            Ok(())
        }
    }

    /// Takes a job out of the calendar before its members go.
    #[inline(always)]
    pub(super) fn end_stay(&mut self, state: &State<'a>, job: u32) -> Result<()> {
        state.members(job)?.try_for_each(|member| self.calendar.leave(state, member))?;
        if state.jobs.rows.at(job)?.yields() { self.stakes.remove(job) } else { Ok(()) }
    }
}

/// How long a job's time limit lets it run on the members that it has.
#[inline(always)]
pub(super) fn full_duration(state: &State<'_>, job: u32) -> Result<u64> {
    held_duration(state, state.jobs.rows.at(job)?.spec.time_limit, state.member_rows(job)?)
}
