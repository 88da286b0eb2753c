//! Keeping bookings true: they slip behind a job that is late, are voided if their room is lost,
//! and may move up when room comes back.

use super::turns::{Key, Turn};
use super::{Pass, Rounds};
use crate::backlog::{Precedence, serving_any};
use crate::state::TIME_MAX;
use crate::{Error, Result};

impl Pass<'_, '_, '_, '_> {
    /// Voids the bookings whose nodes or caps the host has changed too much.
    #[inline(always)]
    pub(super) fn void_unsuited(&mut self) -> Result<()> {
        if self.rounds.must_recheck {
            self.void_where(|pass, job, entry| {
                Ok(!pass.still_suits(job, Some(entry))? || pass.is_hopeless(job)?)
            })?;
        }
        self.rounds.must_recheck = false;
        Ok(())
    }

    /// Call before each turn.
    #[inline(always)]
    pub(super) fn settle(&mut self) -> Result<()> {
        let may_slip = core::mem::take(&mut self.rounds.progress.may_slip);
        if core::mem::take(&mut self.rounds.calendar.is_disturbed) {
            self.mend_bookings(may_slip)?;
        }
        self.file_fresh_jobs()?;
        if self.rounds.calendar.returns.is_empty() { Ok(()) } else { self.take_returns() }
    }

    fn mend_bookings(&mut self, may_slip: bool) -> Result<()> {
        self.rounds.calendar.focus(self.state, None)?;
        let mut last = None;
        while let Some(entry) = self.rounds.calendar.next_booking(last) {
            if self.next_relief(entry)?.is_some() {
                if may_slip {
                    self.slip_bookings()?;
                }
                self.void_where(|pass, _, entry| {
                    Ok(pass.rounds.calendar.overdrawn_place(pass.state, entry)?.is_some())
                })?;
                return self
                    .void_where(|pass, _, entry| Ok(pass.relief_from_caps(entry)?.is_some()));
            }
            last = Some(entry);
        }
        Ok(())
    }

    /// If a booking is overdrawn or passes a cap, a later time before which it cannot start.
    #[inline(always)]
    fn next_relief(&mut self, entry: u32) -> Result<Option<u64>> {
        let for_room = self.rounds.calendar.next_relief(self.state, entry)?;
        for_room.map_or_else(|| self.relief_from_caps(entry), |time| Ok(Some(time)))
    }

    /// Lays the bookings down again in their order, each as late as it must be. If it were voided
    /// instead, the first would go behind all the others for the sake of a second's delay.
    #[cold]
    fn slip_bookings(&mut self) -> Result<()> {
        let (Self { rounds, state, .. }, mut last) = (&mut *self, None);
        rounds.turns.forget_all();
        rounds.turns.heap.clear();
        while let Some(entry) = rounds.calendar.next_booking(last) {
            let (terms, job) = rounds.calendar.entry(entry).map(|it| (it.terms, it.job()))?;
            let precedence = Precedence { standing: 0, submitted: terms.claim.since };
            let key = Key { urgency: terms.claim.urgency, level: terms.span.start, precedence };
            rounds
                .turns
                .heap
                .push(Turn { key, job: job?, ..Turn::default() })
                .ok_or(Error::Internal)?;
            rounds.calendar.set_hidden(state, entry, true)?;
            last = Some(entry);
        }
        while let Some(Turn { job, .. }) = self.rounds.turns.heap.least() {
            self.rounds.turns.heap.remove_least();
            self.slip(job)?;
        }
        Ok(())
    }

    fn slip(&mut self, job: u32) -> Result<()> {
        let entry = self.rounds.backlog.ticket(job)?.booking().ok_or(Error::Internal)?;
        self.rounds.calendar.set_hidden(self.state, entry, false)?;
        let (promised, is_stuck) = (
            self.rounds.calendar.entry(entry)?.terms.span.start,
            self.rounds.calendar.meets_a_window(entry)?,
        );
        while let Some(time) = self.next_relief(entry)? {
            if is_stuck || time > TIME_MAX {
                return self.rounds.void(self.state, job);
            }
            self.rounds.calendar.postpone(self.state, entry, time)?;
        }
        if self.rounds.calendar.entry(entry)?.terms.span.start > promised {
            self.rounds.calendar.note_places(entry, true)?;
        }
        Ok(())
    }

    /// Voids bookings that fail a test, from the worst claim to the best.
    fn void_where(&mut self, fails: impl Fn(&mut Self, u32, u32) -> Result<bool>) -> Result<()> {
        self.rounds.calendar.focus(self.state, None)?;
        let mut next = self.rounds.calendar.previous_booking(None);
        while let Some(entry) = next {
            next = self.rounds.calendar.previous_booking(next);
            let job = self.rounds.calendar.entry(entry)?.job()?;
            if fails(self, job, entry)? {
                self.rounds.void(self.state, job)?;
            }
        }
        Ok(())
    }

    /// A booking may move up if room has come back on a node that could serve it, or in the pools.
    fn take_returns(&mut self) -> Result<()> {
        let (step, Self { rounds, state, placer, .. }) = (self.rounds.turns.next_step(), self);
        let Rounds { backlog, calendar, turns, .. } = &mut **rounds;
        let nodes = &calendar.returns.nodes;
        for (index, entry) in calendar.bookings() {
            let (job, request) = (entry.job()?, state.jobs.rows.at(entry.job()?)?.request());
            let lane = backlog.lane_of(job)?.ok_or(Error::Internal)?;
            let class = backlog.lanes.classes.at_mut(backlog.lanes.rows.at(lane)?.class)?;
            if core::mem::replace(&mut class.step, step) != step {
                let own = calendar
                    .seats(index)?
                    .next()
                    .map_or(0, |seat| nodes.mask(seat.node / 64) & crate::storage::bit(seat.node));
                class.note = u32::from(own != 0);
                for &block in nodes.blocks() {
                    if class.note == 0
                        && serving_any(
                            state,
                            &mut placer.unpacker,
                            request,
                            (block, nodes.mask(block)),
                        )? != 0
                    {
                        class.note = 1;
                    }
                }
            }
            if class.note != 0
                || (calendar.returns.pools && backlog.natures.known(request)?.asks_a_pool())
            {
                let is_one_pool =
                    state.nodes.rows.end() == 1 && backlog.natures.known(request)?.is_regular();
                // Under a cap, one that never falls due may be given up instead.
                let may_lapse = entry.terms.span.never_begins() && state.is_bounded(job)?;
                if !(is_one_pool
                    && !may_lapse
                    && state.jobs.yielding.is_empty()
                    && !turns.is_sleepless
                    && calendar.is_pinned(state, index)?)
                {
                    backlog.set_may_move_up(job, true)?;
                    turns.note_moving_up();
                }
            }
        }
        // A class that bears the present step would be passed over for bookings.
        turns.next_step();
        calendar.returns.clear()
    }
}
