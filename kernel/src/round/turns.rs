//! Whose turn it is: the first job, in the round's order, that might do anything.
//!
//! The order is by urgency; then jobs that have their room already; then by the level of the queue,
//! by rank and by submission. The rule is that every job has a turn after every change. All that is
//! here only skips turns that would come to nothing.

use bytemuck::{Pod, Zeroable};

use super::patience::Searches;
use super::{Pass, Rounds};
use crate::Result;
use crate::backlog::{Order, Phase, Precedence};
use crate::state::{Capacity, least};
use crate::storage::{Heap, Link, tables};

/// The least goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Key {
    pub urgency: u64,
    /// The level of its queue, and above that whether it has yet to get room.
    pub level: u64,
    pub precedence: Precedence,
}

impl Key {
    pub const LAST: Self =
        Self { urgency: u64::MAX, level: u64::MAX, precedence: Precedence::LAST };
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Turn {
    pub key: Key,
    pub job: u32,
    /// The shape whose first job it is; none for a booked job's.
    pub shape: Link,
    /// The step in which it was worked out. Since then it can only have got worse.
    pub step: u64,
}

tables! {
    pub(super) struct Turns<'a>(capacity: &Capacity) {
        /// With room for each shape to be listed a few times before its old turns have gone.
        pub heap: Heap<'a, Turn> = least(capacity.jobs, capacity.requests).saturating_mul(3).saturating_add(capacity.bookings),
        ;
        /// Rises whenever a turn may have changed.
        pub step: u64,
        /// The step of the last change. Turns that came to nothing before it come again.
        pub changed_in: u64,
        /// The turns of shapes from before this step no longer count.
        listed_in: u64,
        /// The count of gains at that time, while every shape that has a turn is listed.
        listed_gains: Option<u64>,
        has_bookings: bool,
        has_moving_up: bool,
        /// Whether a job that might fit has been passed over since the last change.
        pub has_doubts: bool,
        pub is_sleepless: bool,
    }
}

impl Turns<'_> {
    #[inline(always)]
    pub fn next_step(&mut self) -> u64 {
        self.step += 1;
        self.step
    }

    /// Call after a change that brings no turn forward.
    #[inline(always)]
    pub fn note_change(&mut self) {
        self.changed_in = self.next_step();
        if core::mem::take(&mut self.has_doubts) {
            self.listed_gains = None;
        }
    }

    /// Call after any other change.
    #[inline(always)]
    pub fn forget_all(&mut self) {
        self.note_change();
        (self.listed_gains, self.has_bookings) = (None, false);
    }

    #[inline(always)]
    pub fn note_moving_up(&mut self) {
        (self.has_moving_up, self.has_bookings, self.listed_gains) = (true, false, None);
    }

    /// Lists a booked job, whose turn is yet to be worked out.
    #[inline(always)]
    pub fn add_booked(&mut self, job: u32) {
        self.add(Turn { job, ..Turn::default() });
    }

    #[inline(always)]
    fn add(&mut self, turn: Turn) {
        self.has_bookings &= self.heap.push(turn).is_some();
    }
}

impl Pass<'_, '_, '_, '_> {
    /// A queue's place in the fair order.
    #[inline(always)]
    pub(super) fn level(&mut self, queue: u32) -> Result<u64> {
        match self.rounds.settings.order {
            Order::FairShare if self.state.queues.rows.len() > 1 => {
                self.rounds.usage.level(self.state, &mut self.placer.ledger, queue)
            }
            _ => Ok(0),
        }
    }

    #[inline(always)]
    pub(super) fn key_with(&self, precedence: Precedence, level: u64, has_room: bool) -> Key {
        let urgency = precedence.urgency(self.rounds.settings.order);
        Key { urgency, level: u64::from(!has_room) << 63 | level, precedence }
    }

    #[inline(always)]
    pub(super) fn turn_with(&self, job: u32, level: u64, has_room: bool) -> Result<Turn> {
        let key = self.key_with(self.rounds.backlog.ticket(job)?.precedence(), level, has_room);
        Ok(Turn { key, job, shape: Link::NONE, step: self.rounds.turns.step })
    }

    #[inline(always)]
    pub(super) fn turn_of(&mut self, job: u32) -> Result<Turn> {
        let has_room =
            self.is_due(job)? || self.rounds.backlog.ticket(job)?.phase() == Phase::CLAIMING;
        let level = self.level(self.state.jobs.rows.at(job)?.queue())?;
        self.turn_with(job, level, has_room)
    }

    /// Whether a job's booking has fallen due.
    #[inline(always)]
    pub(super) fn is_due(&self, job: u32) -> Result<bool> {
        let Some(entry) = self.rounds.backlog.ticket(job)?.booking() else { return Ok(false) };
        Ok(self.rounds.calendar.entry(entry)?.terms.span.start <= self.state.now)
    }

    /// Notes that a job's turn came to nothing.
    #[inline(always)]
    pub(super) fn sleep(&mut self, job: u32, searches: Searches) -> Result<()> {
        let Rounds { records, turns, backlog, .. } = &mut *self.rounds;
        let record = records.at_mut(job)?;
        (record.slept_in, record.searches) = (turns.changed_in, searches);
        backlog.set_may_move_up(job, false)?;
        turns.next_step();
        // A job's turn to evict may come before that of jobs ahead of it in its line.
        if let Some(line) =
            backlog.line_of(job)?.filter(|_| turns.heap.least().is_some_and(|turn| turn.job == job))
        {
            let line = backlog.lines.rows.at_mut(line)?;
            (line.step, line.tried, turns.has_doubts) = (turns.changed_in, Link::to(job), true);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn next_turn(&mut self) -> Result<Option<Turn>> {
        let (mut best, mut last) = (self.first_listed()?, None);
        while let Some(job) = self.rounds.backlog.next_in(Phase::CLAIMING, last) {
            self.rounds.backlog.rank(self.state, job)?;
            self.take_if_earlier(&mut best, job)?;
            last = Some(job);
        }
        let (backfill, may_evict) = (self.rounds.settings.backfill, self.may_evict());
        last = None;
        while let Some(lane) =
            self.rounds.backlog.lanes.rows.next(last).filter(|_| may_evict || !backfill)
        {
            if let Some(front) =
                self.rounds.backlog.lanes.rows.at(lane)?.front.get().filter(|_| !backfill)
            {
                self.take_if_earlier(&mut best, front)?;
            }
            if may_evict
                && let job = self.rounds.backlog.first_of(lane)?
                && self.may_search(job)?
            {
                self.take_if_earlier(&mut best, job)?;
            }
            last = Some(lane);
        }
        Ok(best)
    }

    #[inline(always)]
    fn take_if_earlier(&mut self, best: &mut Option<Turn>, job: u32) -> Result<()> {
        if self.rounds.records.at(job)?.slept_in != self.rounds.turns.changed_in {
            let turn = self.turn_of(job)?;
            *best = Some(best.filter(|best| best.key <= turn.key).unwrap_or(turn));
        }
        Ok(())
    }

    /// The first turn among the shapes and the bookings.
    #[inline(always)]
    fn first_listed(&mut self) -> Result<Option<Turn>> {
        if self.rounds.turns.listed_gains != Some(self.rounds.calendar.gain_count()) {
            self.list_turns()?;
        }
        while !self.rounds.turns.has_bookings {
            self.list_turns()?;
        }
        while let Some(turn) = self.rounds.turns.heap.least() {
            let turns = &self.rounds.turns;
            let own = match turn.shape.get() {
                _ if turn.step == turns.step => return Ok(Some(turn)),
                Some(_) if turn.step < turns.listed_in => None,
                Some(shape) if self.rounds.backlog.lines.shapes.is_used(shape)? => {
                    self.first_of_shape(shape)?
                }
                Some(_) => None,
                None if self.rounds.backlog.ticket(turn.job)?.may_move_up()
                    || self.is_due(turn.job)? =>
                {
                    Some(self.turn_of(turn.job)?)
                }
                None => None,
            };
            match own {
                Some(own) => self.rounds.turns.heap.replace_least(own),
                None => self.rounds.turns.heap.remove_least(),
            }
        }
        Ok(None)
    }

    /// If the heap fills up with old turns, the caller lists again from nothing.
    fn list_turns(&mut self) -> Result<()> {
        let Rounds { turns, calendar, backlog, .. } = &mut *self.rounds;
        (turns.listed_in, turns.listed_gains) = (turns.next_step(), None);
        if !core::mem::replace(&mut turns.has_bookings, true) {
            turns.heap.clear();
            calendar
                .due(self.state.now)
                .try_for_each(|entry| entry.job().map(|job| turns.add_booked(job)))?;
            for (_, entry) in calendar
                .bookings()
                .take(if core::mem::take(&mut turns.has_moving_up) { usize::MAX } else { 0 })
            {
                if backlog.ticket(entry.job()?)?.may_move_up()
                    && entry.terms.span.start > self.state.now
                {
                    turns.has_moving_up = true;
                    turns.add_booked(entry.job()?);
                }
            }
        }
        if let Some(turn) = self.first_of_poorest_lanes()? {
            self.rounds.turns.add(turn);
            return Ok(());
        }
        self.rounds.turns.listed_gains = Some(self.rounds.calendar.gain_count());
        let mut last = None;
        while let Some(shape) =
            self.rounds.backlog.lines.shapes.next(last).filter(|_| self.rounds.settings.backfill)
        {
            if let Some(turn) = self.first_of_shape(shape)? {
                self.rounds.turns.add(turn);
            }
            last = Some(shape);
        }
        Ok(())
    }
}
