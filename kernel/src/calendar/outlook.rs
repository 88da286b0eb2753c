//! Reading one place's timeline: what is free throughout a span, and when there is first enough.

use super::timeline::{AT, BEFORE, Timelines, read_room};
use super::{NEVER, Span, add};
use crate::Result;
use crate::state::{Place, State};
use crate::storage::{Column, tables};

/// A place as one job sees it.
#[derive(Clone, Copy)]
pub(super) struct View<'v, 'a> {
    pub state: &'v State<'a>,
    pub timelines: &'v Timelines<'a>,
    pub place: Place,
    /// The advance reservation that the job may use.
    pub access: u32,
}

/// The first stretch of time that is long enough, and what was passed over before it.
#[derive(Clone, Copy)]
pub(super) struct Opening {
    /// Where the search stopped, if it found none.
    pub start: u64,
    /// Any start from `start` to this one does as well.
    pub start_max: u64,
    /// When there first was room, and the longest that it lasted before `start`.
    pub first: u64,
    pub longest: u64,
}

/// A test of what is free of each cell.
pub(super) trait Enough {
    fn holds(&self, room: impl Fn(u32) -> i64) -> bool;
}

tables! {
    /// Rows of cells in which advance reservations are taken into account.
    struct Reserver<'a>(cells: usize) {
        left: Column<'a, i64> = cells,
        unused: Column<'a, i64> = cells,
        own: Column<'a, i64> = cells,
    }
}

tables! {
    /// Rows of cells to work in. The place's stays must be sorted before it looks past the present.
    pub(super) struct Outlook<'a>(cells: usize) {
        walk: Column<'a, i64> = cells,
        least: Column<'a, i64> = cells,
        reserver: Reserver<'a> = cells,
    }
}

#[inline(always)]
fn cell_of(cells: &[i64]) -> impl Fn(u32) -> i64 {
    |cell| cells.get(cell as usize).copied().unwrap_or(0)
}

impl Reserver<'_> {
    /// The room that advance reservations leave to a job at a time. Each keeps what its own jobs
    /// do not use, and lends them that only while the place is not over-committed.
    #[inline(never)]
    fn leave(
        &mut self,
        view: View<'_, '_>,
        time: u64,
        room: &dyn Fn(u32) -> i64,
    ) -> Result<&[i64]> {
        let (View { state, timelines, place, access }, mut id) = (view, 0);
        let holds = || timelines.holds_during(place, Span::lasting(time, 1));
        (0..).zip(self.left.iter_mut()).for_each(|(cell, left)| *left = room(cell));
        self.own.fill(0);
        while let Some(next) = holds()?
            .filter(|hold| hold.is_reservation() && hold.access > id)
            .map(|hold| hold.access)
            .min()
        {
            id = next;
            self.unused.fill(0);
            for hold in holds()?.filter(|hold| hold.access == id) {
                let sign = if hold.is_reservation() { 1 } else { -1 };
                hold.for_each_cell(state, self.left.len(), |cell, size| {
                    add(&mut self.unused, cell, sign * size)
                })?;
            }
            for (member, _) in timelines.stays.after(place, time)? {
                let row = state.jobs.members.at(member)?;
                if state.jobs.rows.at(row.job)?.spec.access == id {
                    state.for_each_cell_and_slot(row, place, |cell, size| {
                        add(&mut self.unused, cell, -size)
                    })?;
                }
            }
            for ((left, own), &unused) in
                self.left.iter_mut().zip(self.own.iter_mut()).zip(self.unused.iter())
            {
                *left = left.wrapping_sub(unused.max(0));
                *own = if id == access { unused.max(0) } else { *own };
            }
        }
        for (left, &own) in
            self.left.iter_mut().zip(self.own.iter()).filter(|(left, _)| **left >= 0)
        {
            *left = left.wrapping_add(own);
        }
        Ok(&self.left)
    }

    #[inline(always)]
    fn is_enough(
        &mut self,
        view: View<'_, '_>,
        time: u64,
        enough: &impl Enough,
        room: impl Fn(u32) -> i64,
    ) -> Result<bool> {
        Ok(match view.timelines.has_reservations(view.place)? {
            true => enough.holds(cell_of(self.leave(view, time, &room)?)),
            false => enough.holds(room),
        })
    }
}

impl Outlook<'_> {
    /// Leaves in `walk` what is free at a time, given the last mark by then.
    #[inline(always)]
    fn walk_to(&mut self, view: View<'_, '_>, last: Option<u32>, time: u64) -> Result<()> {
        let View { state, timelines, place, .. } = view;
        read_room(
            state,
            place,
            last.map(|mark| timelines.rooms_of(mark)).transpose()?,
            &mut self.walk,
        );
        let after = last.map_or(Ok(0), |_| timelines.time_of(last))?;
        match time > after.max(state.now) {
            true => timelines.stays.give_back(state, place, (after, time), &mut self.walk),
            false => Ok(()),
        }
    }

    /// The least that is free of each cell during a span. With `marks_only`, the room before the
    /// first mark counts as endless.
    #[inline]
    pub fn room_during(
        &mut self,
        view: View<'_, '_>,
        span: Span,
        marks_only: bool,
    ) -> Result<&mut [i64]> {
        let (timelines, mut time) = (view.timelines, span.start);
        let (mut last, mut next) = timelines.marks_around(view.place, time)?;
        self.least.fill(i64::MAX);
        while time < span.end {
            if last.is_some() || !marks_only {
                self.walk_to(view, last, time)?;
                let room = match timelines.has_reservations(view.place)? {
                    true => self.reserver.leave(view, time, &cell_of(&self.walk))?,
                    false => &self.walk,
                };
                self.least.iter_mut().zip(room).for_each(|(least, room)| *least = *room.min(least));
            }
            (last, time, next) =
                (next, timelines.time_of(next)?, next.and_then(|mark| timelines.mark_after(mark)));
        }
        Ok(&mut self.least)
    }

    /// What [`Self::room_during`] last returned.
    pub fn last_room(&mut self) -> &mut [i64] {
        &mut self.least
    }

    /// Whether there is enough at each mark that counts for a span from now.
    #[inline(always)]
    pub fn lasts(&mut self, view: View<'_, '_>, end: u64, enough: &impl Enough) -> Result<bool> {
        let (timelines, now) = (view.timelines, view.state.now);
        let (last, next) = timelines.marks_around(view.place, now)?;
        let mut next = last.or(next);
        while let Some(mark) = next
            && let time = timelines.time_of(next)?.max(now)
            && time < end
        {
            let rooms = timelines.rooms_of(mark)?;
            if !self.reserver.is_enough(view, time, enough, side_of(rooms, AT))? {
                return Ok(false);
            }
            next = timelines.mark_after(mark);
        }
        Ok(true)
    }

    /// The first start in `starts` from which there is enough for `ticks`.
    #[inline(always)]
    pub fn opening(
        &mut self,
        view: View<'_, '_>,
        starts: Span,
        ticks: u64,
        enough: &impl Enough,
    ) -> Result<Opening> {
        let (timelines, mut time) = (view.timelines, starts.start);
        let (mut last, mut next) = timelines.marks_around(view.place, time)?;
        self.walk_to(view, last, time)?;
        let mut since =
            self.reserver.is_enough(view, time, enough, cell_of(&self.walk))?.then_some(time);
        let (mut first, mut longest, mut is_walked) = (NEVER, 0, true);
        loop {
            let (until, rooms) =
                (timelines.time_of(next)?, next.map(|mark| timelines.rooms_of(mark)).transpose()?);
            if since.is_none()
                && rooms.map_or(Ok(true), |rooms| {
                    self.reserver.is_enough(view, until - 1, enough, side_of(rooms, BEFORE))
                })?
            {
                if !is_walked {
                    self.walk_to(view, last, time)?;
                }
                since = self.first_end_with_enough(
                    view,
                    Span { start: time, end: until.min(starts.end) },
                    enough,
                )?;
            }
            first = first.min(since.unwrap_or(NEVER));
            let found = match since {
                Some(start) if start.saturating_add(ticks) <= until => Some(start),
                None if until >= starts.end => Some(starts.end),
                _ => None,
            };
            let (None, Some(mark), Some(rooms)) = (found, next, rooms) else {
                let (start, start_max) = (
                    found.unwrap_or(NEVER),
                    if next.is_none() { NEVER } else { until.saturating_sub(ticks) },
                );
                return Ok(Opening { start, start_max, first: first.min(start), longest });
            };
            if self.reserver.is_enough(view, until, enough, side_of(rooms, AT))? {
                since = since.or(Some(until));
            } else if let Some(start) = since.take() {
                longest = longest.max(until - start);
            }
            (time, last, next, is_walked) = (until, next, timelines.mark_after(mark), false);
        }
    }

    /// Walks on past the members that leave within a span, until there is enough.
    #[inline(always)]
    fn first_end_with_enough(
        &mut self,
        view: View<'_, '_>,
        span: Span,
        enough: &impl Enough,
    ) -> Result<Option<u64>> {
        let View { state, timelines, place, .. } = view;
        for (member, end) in
            timelines.stays.after(place, span.start)?.take_while(|&(_, end)| end < span.end)
        {
            let row = state.jobs.members.at(member)?;
            state
                .for_each_cell_and_slot(row, place, |cell, size| add(&mut self.walk, cell, size))?;
            if self.reserver.is_enough(view, end, enough, cell_of(&self.walk))? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }
}

#[inline(always)]
fn side_of(rooms: &[[i64; 2]], side: usize) -> impl Fn(u32) -> i64 {
    move |cell| rooms.get(cell as usize).map_or(0, |room| room[side % 2])
}
