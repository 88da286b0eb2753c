//! Whose turn it is: the first job, in the round's order, that might do anything.
//!
//! The order is by urgency; then jobs that have their room already; then guaranteed ones; then by the
//! levels of the queue,
//! by rank and by submission. The rule is that every job has a turn after every change. All that is
//! here only skips turns that would come to nothing.

use bytemuck::{Pod, Zeroable};

use super::barring::Held;
use super::patience::Searches;
use super::{Pass, Rounds};
use crate::Result;
use crate::backlog::{Phase, Precedence};
use crate::state::{Capacity, least};
use crate::storage::{Column, Heap, Link, Stack, sort_by, tables};

/// The least goes first. In a cluster that branches, only [`Pass::is_before`] can tell which that is.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Key {
    pub urgency: u64,
    /// The level of its queue, and in the top two bits its stage.
    pub level: u64,
    pub precedence: Precedence,
}

impl Key {
    pub const LAST: Self =
        Self { urgency: u64::MAX, level: u64::MAX, precedence: Precedence::LAST };
    /// The stages.
    pub const HAS_ROOM: u64 = 0;
    pub const GUARANTEED: u64 = 1;
    pub const USUAL: u64 = 2;

    #[inline(always)]
    pub fn stage(&self) -> u64 {
        self.level >> 62
    }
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
        /// The turns that lanes have of their own, while none of them changes anything.
        of_lanes: Stack<'a, Turn> = least(capacity.jobs, capacity.queues.saturating_mul(4)),
        pub held: Column<'a, Held> = least(capacity.queues.saturating_add(capacity.limits), 64),
        ;
        /// Rises whenever a turn may have changed.
        pub step: u64,
        /// The step of the last change. Turns that came to nothing before it come again.
        pub changed_in: u64,
        /// The turns of shapes from before this step no longer count.
        listed_in: u64,
        /// The count of gains at that time, while every shape that has a turn is listed.
        listed_gains: Option<u64>,
        /// The change that `of_lanes` holds for, and whether it has been put in order, with the first last.
        lanes_listed_in: Option<(u64, bool)>,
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
    #[inline(always)]
    pub(super) fn key_with(&self, precedence: Precedence, level: u64, stage: u64) -> Key {
        let urgency = precedence.urgency(self.rounds.settings.order);
        Key { urgency, level: stage << 62 | level, precedence }
    }

    /// Whether jobs can be guaranteed, and so go first.
    #[inline(always)]
    pub(super) fn has_guarantees(&self) -> bool {
        self.state.queues.has_guarantees() && self.is_branching()
    }

    #[inline(always)]
    pub(super) fn is_guaranteed(&mut self, job: u32) -> Result<bool> {
        if !self.has_guarantees() {
            return Ok(false);
        }
        let (state, ledger, row) =
            (&*self.state, &mut self.placer.ledger, self.state.jobs.rows.at(job)?);
        ledger.refresh(state, None)?;
        ledger.guarantees(
            state,
            row.queue(),
            state.requests.demand.line(row.request())?.iter().map(|&it| it as u64),
        )
    }

    #[inline(always)]
    pub(super) fn turn_with(&mut self, job: u32, level: u64, has_room: bool) -> Result<Turn> {
        let stage = match has_room {
            true => Key::HAS_ROOM,
            false if self.is_guaranteed(job)? => Key::GUARANTEED,
            false => Key::USUAL,
        };
        let key = self.key_with(self.rounds.backlog.precedence(job)?, level, stage);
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
    pub(super) fn sleep(
        &mut self,
        Turn { job, key, shape, .. }: Turn,
        searches: Searches,
    ) -> Result<()> {
        let Rounds { records, turns, backlog, .. } = &mut *self.rounds;
        let record = records.at_mut(job)?;
        (record.slept_in, record.searches) = (turns.changed_in, searches);
        backlog.set_may_move_up(job, false)?;
        turns.next_step();
        // A guaranteed job's turn, or one to evict, may come before that of jobs ahead of it in its line.
        turns.has_doubts |= !shape.is_none();
        if let Some(line) =
            backlog.line_of(job)?.filter(|_| !shape.is_none() && key.stage() == Key::USUAL)
        {
            let line = backlog.lines.rows.at_mut(line)?;
            (line.step, line.tried) = (turns.changed_in, Link::to(job));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn next_turn(&mut self) -> Result<Option<Turn>> {
        let (mut best, mut last) =
            (if self.is_branching() { self.first_in_tree()? } else { self.first_listed()? }, None);
        while let Some(job) = self.rounds.backlog.next_in(Phase::CLAIMING, last) {
            self.rounds.backlog.rank(self.state, job)?;
            self.take_if_earlier(&mut best, job)?;
            last = Some(job);
        }
        if self.may_evict() || !self.rounds.settings.backfill {
            let own = self.first_of_lanes()?;
            best = self.earlier(best, own);
        }
        Ok(best)
    }

    #[inline(always)]
    fn earlier(&self, best: Option<Turn>, other: Option<Turn>) -> Option<Turn> {
        other.filter(|other| best.is_none_or(|best| self.is_before(&other.key, &best.key))).or(best)
    }

    /// The first turn of a lane's front without backfill, or of its first job to look for victims.
    #[inline(never)]
    fn first_of_lanes(&mut self) -> Result<Option<Turn>> {
        let changed_in = self.rounds.turns.changed_in;
        let Some((_, is_sorted)) =
            self.rounds.turns.lanes_listed_in.filter(|it| it.0 == changed_in)
        else {
            return self.list_turns_of_lanes();
        };
        if !is_sorted {
            let mut turns = core::mem::take(&mut self.rounds.turns.of_lanes);
            sort_by(&mut turns, |a, b| self.is_before(&b.key, &a.key));
            (self.rounds.turns.of_lanes, self.rounds.turns.lanes_listed_in) =
                (turns, Some((changed_in, true)));
        }
        while let Some(&turn) = self.rounds.turns.of_lanes.last() {
            if self.rounds.records.at(turn.job)?.slept_in != changed_in {
                return Ok(Some(turn));
            }
            self.rounds.turns.of_lanes.pop();
        }
        Ok(None)
    }

    /// Returns the first, which mostly changes something, so that the rest need not be sorted.
    fn list_turns_of_lanes(&mut self) -> Result<Option<Turn>> {
        let (backfill, may_evict, turns) =
            (self.rounds.settings.backfill, self.may_evict(), &mut self.rounds.turns);
        let (changed_in, mut best, mut last, mut has_all) = (turns.changed_in, None, None, true);
        turns.lanes_listed_in = None;
        turns.of_lanes.clear();
        while let Some(lane) = self.rounds.backlog.lanes.rows.next(last) {
            let front = if backfill { None } else { self.front_of(lane)? };
            let first = if may_evict { Some(self.rounds.backlog.first_of(lane)?) } else { None };
            let first = match first {
                Some(job) if first != front && self.may_search(job)? => first,
                _ => None,
            };
            for job in [front, first].into_iter().flatten() {
                if self.rounds.records.at(job)?.slept_in != changed_in {
                    let turn = self.turn_of(job)?;
                    has_all &= self.rounds.turns.of_lanes.push(turn).is_some();
                    best = self.earlier(best, Some(turn));
                }
            }
            last = Some(lane);
        }
        self.rounds.turns.lanes_listed_in = has_all.then_some((changed_in, false));
        Ok(best)
    }

    #[inline(always)]
    fn take_if_earlier(&mut self, best: &mut Option<Turn>, job: u32) -> Result<()> {
        if self.rounds.records.at(job)?.slept_in != self.rounds.turns.changed_in {
            let turn = self.turn_of(job)?;
            *best = self.earlier(*best, Some(turn));
        }
        Ok(())
    }

    /// As [`Self::first_listed`], for keys that a heap cannot keep in order.
    #[inline(never)]
    fn first_in_tree(&mut self) -> Result<Option<Turn>> {
        let (mut best, mut last) = (None, None);
        self.rounds.turns.has_bookings = false;
        if let Some(first) = self.first_by_leaves()? {
            best = first;
        } else if self.rounds.settings.backfill {
            while let Some(shape) = self.rounds.backlog.lines.shapes.next(last) {
                let own = self.first_of_shape(shape)?;
                (best, last) = (self.earlier(best, own), Some(shape));
            }
        }
        last = None;
        while let Some(entry) = self.rounds.calendar.next_booking(last) {
            let job = self.rounds.calendar.entry(entry)?.job()?;
            if self.rounds.backlog.ticket(job)?.may_move_up() || self.is_due(job)? {
                let turn = self.turn_of(job)?;
                best = self.earlier(best, Some(turn));
            }
            last = Some(entry);
        }
        Ok(best)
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
        if let Some(first) = self.first_by_leaves()? {
            first.into_iter().for_each(|turn| self.rounds.turns.add(turn));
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
