//! Whose turn it is: the first job, in the round's order, that might do anything.
//!
//! The order is by urgency; then jobs that have their room already; then by the level of the queue,
//! by rank and by submission. The rule is that every job has a turn after every change. All that is
//! here only skips turns that would come to nothing.

use bytemuck::{Pod, Zeroable};

use super::patience::Searches;
use super::survey::Probe;
use super::{Pass, Rounds};
use crate::backlog::{FIGURES, Line, Order, Phase, Precedence, Weights};
use crate::matching::{might_fit, might_hold};
use crate::state::{Capacity, least};
use crate::storage::{Heap, Link, tables};
use crate::{Error, Result};

/// The least goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Turn {
    key: [u64; 4],
    pub job: u32,
    /// The shape whose first job it is; none for a booked job's.
    shape: Link,
    /// The step in which it was worked out. Since then it can only have got worse.
    step: u64,
}

tables! {
    pub(super) struct Turns<'a>(capacity: &Capacity) {
        /// With room for each shape to be listed a few times before its old turns have gone.
        heap: Heap<'a, Turn> = least(capacity.jobs, capacity.requests).saturating_mul(3).saturating_add(capacity.bookings),
        ;
        /// Rises whenever a turn may have changed.
        step: u64,
        /// The step of the last change. Turns that came to nothing before it come again.
        changed_in: u64,
        /// The step in which shapes were last listed, and the count of gains at that time.
        listed_in: Option<(u64, u64)>,
        has_bookings: bool,
        has_moving_up: bool,
        /// Whether a job that might fit has been passed over since the last change.
        has_doubts: bool,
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
            self.listed_in = None;
        }
    }

    /// Call after any other change.
    #[inline(always)]
    pub fn forget_all(&mut self) {
        self.note_change();
        (self.listed_in, self.has_bookings) = (None, false);
    }

    #[inline(always)]
    pub fn note_moving_up(&mut self) {
        (self.has_moving_up, self.has_bookings, self.listed_in) = (true, false, None);
    }

    /// Lists a booked job, whose turn is yet to be worked out.
    #[inline(always)]
    pub fn add_booked(&mut self, job: u32) {
        self.has_bookings &= self.heap.push(Turn { job, ..Turn::default() }).is_some();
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
    fn turn_with(&self, job: u32, level: u64, has_room: bool) -> Result<Turn> {
        let own = self.rounds.backlog.ticket(job)?.precedence();
        let key = [
            own.urgency(self.rounds.settings.order),
            u64::from(!has_room) << 63 | level,
            own.standing,
            own.sequence,
        ];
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
        (record.slept_in, record.searches, record.may_move_up) = (turns.changed_in, searches, 0);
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
        while !self.rounds.turns.has_bookings
            || self
                .rounds
                .turns
                .listed_in
                .is_none_or(|(_, gains)| gains != self.rounds.calendar.gains.count)
        {
            self.list_turns()?;
        }
        while let Some(turn) = self.rounds.turns.heap.least() {
            let turns = &self.rounds.turns;
            let own = match turn.shape.get() {
                _ if turn.step == turns.step => return Ok(Some(turn)),
                Some(_) if turns.listed_in.is_some_and(|(step, _)| turn.step < step) => None,
                Some(shape) => self.first_of_shape(shape)?,
                None if self.rounds.records.at(turn.job)?.may_move_up != 0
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
        let Rounds { turns, calendar, records, .. } = &mut *self.rounds;
        turns.listed_in = Some((turns.next_step(), calendar.gains.count));
        if !core::mem::replace(&mut turns.has_bookings, true) {
            turns.heap.clear();
            calendar
                .due(self.state.now)
                .try_for_each(|entry| entry.job().map(|job| turns.add_booked(job)))?;
            for (_, entry) in calendar
                .bookings()
                .take(if core::mem::take(&mut turns.has_moving_up) { usize::MAX } else { 0 })
            {
                if records.at(entry.job()?)?.may_move_up != 0
                    && entry.terms.span.start > self.state.now
                {
                    turns.has_moving_up = true;
                    turns.add_booked(entry.job()?);
                }
            }
        }
        let mut last = None;
        while let Some(shape) =
            self.rounds.backlog.lines.shapes.next(last).filter(|_| self.rounds.settings.backfill)
        {
            if let Some(turn) = self.first_of_shape(shape)? {
                let turns = &mut self.rounds.turns;
                turns.has_bookings &= turns.heap.push(turn).is_some();
            }
            last = Some(shape);
        }
        Ok(())
    }

    /// The turn of a shape's first job that might start. If there is none, the shape falls asleep.
    #[inline(always)]
    fn first_of_shape(&mut self, shape: u32) -> Result<Option<Turn>> {
        let Rounds { backlog, calendar, turns, .. } = &mut *self.rounds;
        if !backlog.lines.shapes.is_used(shape)? {
            return Ok(None);
        }
        let (floor, row) = (backlog.lines.floors.line(shape)?, backlog.lines.shapes.at_mut(shape)?);
        let is_asleep = row.is_asleep != 0 && !calendar.gains.pools;
        if !turns.is_sleepless {
            let mut might_start = might_fit(self.state, floor, row.size);
            if might_start && is_asleep {
                might_start = calendar
                    .gains
                    .nodes
                    .iter()
                    .any(|node| might_hold(self.state, node, floor).unwrap_or(true));
            }
            if !might_start {
                row.is_asleep = 1;
                return Ok(None);
            }
        }
        self.search_shape(shape, is_asleep)
    }

    #[inline(never)]
    fn search_shape(&mut self, shape: u32, is_asleep: bool) -> Result<Option<Turn>> {
        let row = self.rounds.backlog.lines.shapes.at(shape)?;
        self.rounds.survey.begin(row.floor, is_asleep && row.size == 1);
        let (mut best, mut last, mut search) = (None::<Turn>, None, Search::default());
        while let Some(index) = self.rounds.backlog.lines.next_of(shape, last)? {
            let line = *self.rounds.backlog.lines.rows.at(index)?;
            let level = self.level(line.queue)?;
            if best.is_none_or(|best| {
                self.turn_with(line.first, level, false).is_ok_and(|first| first.key < best.key)
            }) && let Some(job) = self.first_in_line(&line, &mut search)?
            {
                let turn = Turn { shape: Link::to(shape), ..self.turn_with(job, level, false)? };
                best = Some(best.map_or(turn, |best| best.min(turn)));
            }
            last = Some(index);
        }
        // What holds a job back for any reason but room may end without a gain of room.
        let may_sleep = best.is_none() && !search.skipped_any;
        let row = self.rounds.backlog.lines.shapes.at_mut(shape)?;
        row.is_asleep = (may_sleep || (is_asleep && best.is_some() && !search.skipped_any)).into();
        Ok(best)
    }

    #[inline(always)]
    fn first_in_line(&mut self, line: &Line, search: &mut Search) -> Result<Option<u32>> {
        let tried = line.tried.get().filter(|_| line.step == self.rounds.turns.changed_in);
        let (horizon, _) = self.horizon_of(line.first)?;
        search.skipped_any |= tried.is_some();
        let mut urgency = self.rounds.backlog.claim(line.first)?.urgency;
        // The jobs are lent to the search, which needs all the rest of the pass.
        let jobs = core::mem::take(&mut self.rounds.backlog.lines.jobs);
        let mut passes = |weights: &Weights, job: Option<u32>| {
            urgency = job.map_or(Ok(urgency), |job| {
                self.rounds.backlog.claim(job).map(|claim| claim.urgency)
            })?;
            self.might_start_in(line, (weights, urgency), search)
        };
        let found = match jobs
            .weights(line.first)
            .and_then(|own| Ok(tried.is_none() && passes(own, Some(line.first))?))
        {
            Ok(true) => Ok(Some(line.first)),
            Ok(false) => jobs.first_passing(line.root(), tried, passes),
            Err(error) => Err(error),
        };
        self.rounds.backlog.lines.jobs = jobs;
        let Some(job) = found? else { return Ok(None) };
        let is_in_view =
            horizon == Precedence::LAST || self.rounds.backlog.ticket(job)?.precedence() <= horizon;
        search.skipped_any |= !is_in_view;
        self.rounds.turns.has_doubts |= !is_in_view;
        Ok(is_in_view.then_some(job))
    }

    /// Whether a job of a line with these weights and urgency might start.
    #[inline(always)]
    fn might_start_in(
        &mut self,
        line: &Line,
        (weights, urgency): (&Weights, u64),
        search: &mut Search,
    ) -> Result<bool> {
        let is_no_better = |(failed, access, most_urgent): (Weights, u32, u64)| {
            access == line.access
                && urgency >= most_urgent
                && weights.iter().zip(failed).all(|(own, failed)| *own >= failed)
        };
        if self.rounds.turns.is_sleepless {
            return Ok(true);
        } else if search.failed.is_some_and(is_no_better) {
            return Ok(false);
        } else if !self.might_stay_within_caps(line, weights, urgency)? {
            search.skipped_any = true;
            return Ok(false);
        }
        let (&[ticks, ref figures @ ..], access) = (weights, line.access);
        let request = *search.request.get_or_insert(self.state.jobs.rows.at(line.first)?.request());
        let figures: &[u64; FIGURES] = figures;
        let figures = if self.rounds.backlog.natures.known(request)?.is_regular() {
            &figures[..]
        } else {
            &[]
        };
        self.rounds.calendar.focus(self.state, Some(urgency))?;
        let might_start = self.might_start(&Probe { request, figures, ticks, access })?;
        search.failed = if might_start { search.failed } else { Some((*weights, access, urgency)) };
        Ok(might_start)
    }

    /// The front of a lane that may book and has the best claim, unless that is no better than the
    /// claim of a job whose turn it is.
    #[inline(always)]
    pub(super) fn next_to_book(&mut self, turn: Option<Turn>) -> Result<Option<u32>> {
        loop {
            let (mut best, mut last) = (None, None);
            let mut bound = turn.map(|turn| self.rounds.backlog.claim(turn.job)).transpose()?;
            while let Some(class) = self.rounds.backlog.lanes.classes.next(last) {
                if let Some(job) = self.first_to_book_in(class, bound)? {
                    (best, bound) = (Some(job), Some(self.rounds.backlog.claim(job)?));
                }
                last = Some(class);
            }
            let (Some(job), Some(turn)) = (best, turn) else { return Ok(best) };
            // A job whose turn has not yet come may not be blocked at all.
            if self.turn_of(job)?.key < turn.key || !self.fits_now(job)? {
                return Ok(best);
            }
            self.hold_back_rivals_of(job)?;
        }
    }

    #[inline(always)]
    fn first_to_book_in(
        &mut self,
        class: u32,
        bound: Option<crate::calendar::Claim>,
    ) -> Result<Option<u32>> {
        let (step, mut last) = (self.rounds.turns.step, None);
        while let Some(index) = self.rounds.backlog.lanes.next_of(class, last)? {
            let Rounds { backlog, .. } = &*self.rounds;
            let lane = backlog.lanes.rows.at(index)?;
            let (job, is_passed_over) =
                (lane.front.get().ok_or(Error::Internal)?, lane.step == step);
            if backlog.lanes.classes.at(class)?.step == step
                || bound.is_some_and(|bound| backlog.claim(job).is_ok_and(|own| own >= bound))
            {
                break;
            } else if self.is_beyond_depth(job)? {
                break;
            } else if !is_passed_over && self.may_book(job)? {
                return Ok(Some(job));
            }
            last = Some(index);
        }
        Ok(None)
    }

    /// Until the next turn, no job that competes with one which fits may book.
    fn hold_back_rivals_of(&mut self, job: u32) -> Result<()> {
        let (step, mut last) = (self.rounds.turns.step, None);
        while let Some(class) = self.rounds.backlog.lanes.classes.next(last) {
            let lanes = &self.rounds.backlog.lanes;
            let front =
                lanes.next_of(class, None)?.and_then(|lane| lanes.rows.at(lane).ok()?.front.get());
            if front.map_or(Ok(false), |front| self.compete(job, front))? {
                self.rounds.backlog.lanes.classes.at_mut(class)?.step = step;
            }
            last = Some(class);
        }
        Ok(())
    }

    /// Notes, until the next turn, that no time can be found for a job.
    pub(super) fn pass_over_for_booking(&mut self, job: u32) -> Result<()> {
        let lane = self.rounds.backlog.lane_of(job)?.ok_or(Error::Internal)?;
        self.rounds.backlog.lanes.rows.at_mut(lane).map(|lane| lane.step = self.rounds.turns.step)
    }
}

/// What a search of one shape has found so far.
#[derive(Default)]
struct Search {
    /// Any of the shape's requests stands for all.
    request: Option<u32>,
    /// The last weights, access and urgency for which there was no room.
    failed: Option<(Weights, u32, u64)>,
    skipped_any: bool,
}
