//! What will be free in each place as time goes on.
//!
//! A place has a *mark* wherever a hold on it begins or ends, with what is free there. Between two
//! marks members only leave, so the least room of a span is at its start or at one of its marks.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::stays::Stays;
use super::{NEVER, Span, Stay, add};
use crate::state::{Capacity, Direction, Flag, MemberRow, Place, State, cell_count};
use crate::storage::{Column, Grid, List, Lists, Stack, Table, Unnamed, bit, tables};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Kind(u32);

impl Kind {
    /// A member of a booked job.
    pub const SEAT: Self = Self(0);
    /// A window's grants.
    pub const AMOUNTS: Self = Self(1);
    /// All of a node, for a window.
    pub const NODE: Self = Self(2);
    /// A window's grants whose node has gone. They are on no timeline.
    pub const HOMELESS: Self = Self(3);
}

/// Room in one place that is kept for a span.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Hold {
    pub member: MemberRow,
    pub span: Span,
    pub place: Place,
    pub kind: Kind,
    /// The booking or window.
    pub entry: u32,
    pub access: u32,
    pub is_hidden: Flag,
    pub padding: u32,
}

impl Hold {
    /// What an advance reservation keeps depends on who asks, so marks leave it out.
    #[inline(always)]
    pub fn is_reservation(&self) -> bool {
        self.kind != Kind::SEAT && self.access != 0
    }

    #[inline(always)]
    pub fn for_each_cell(
        &self,
        state: &State<'_>,
        cells: usize,
        mut visit: impl FnMut(u32, i64),
    ) -> Result<()> {
        match self.kind {
            Kind::SEAT => state.for_each_cell_and_slot(&self.member, self.place, visit)?,
            Kind::AMOUNTS => state.for_each_cell(&self.member, self.place, visit)?,
            _ => (0..cells as u32).for_each(|cell| visit(cell, state.empty_room(self.place, cell))),
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Mark {
    time: u64,
    /// The holds that begin or end here.
    uses: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strand {
    marks: List,
    holds: List,
    reservations: u32,
}

tables! {
    pub(super) struct Timelines<'a>(capacity: &Capacity) {
        pub stays: Stays<'a> = capacity,
        pub holds: Table<'a, Hold, Unnamed> = capacity.bookings,
        on_place: Lists<'a> = capacity.bookings,
        strands: Column<'a, Strand> = Place::count(capacity),
        marks: Table<'a, Mark, Unnamed> = capacity.bookings.saturating_mul(2),
        in_order: Lists<'a> = capacity.bookings.saturating_mul(2),
        /// For each mark, what is free at its time and just before.
        rooms: Grid<'a, [i64; 2]> = (capacity.bookings.saturating_mul(2), cell_count(capacity)),
        /// The nodes that have marks, as masks.
        pub marked: Column<'a, u64> = capacity.nodes.div_ceil(64),
        /// The cells and sizes of what is being counted in or out.
        parts: Stack<'a, [i64; 2]> = cell_count(capacity),
        walk: Column<'a, i64> = cell_count(capacity),
    }
}

pub(super) const AT: usize = 0;
pub(super) const BEFORE: usize = 1;

impl Timelines<'_> {
    #[inline(always)]
    fn first_mark(&self, place: Place) -> Option<u32> {
        self.strands.get(place.0 as usize)?.marks.first.get()
    }

    #[inline(always)]
    pub fn time_of(&self, mark: Option<u32>) -> Result<u64> {
        mark.map_or(Ok(NEVER), |mark| Ok(self.marks.at(mark)?.time))
    }

    #[inline(always)]
    pub fn mark_after(&self, mark: u32) -> Option<u32> {
        self.in_order.after(mark)
    }

    /// For each cell, what is free at a mark and just before.
    #[inline(always)]
    pub fn rooms_of(&self, mark: u32) -> Result<&[[i64; 2]]> {
        self.rooms.line(mark)
    }

    #[inline(always)]
    pub fn has_reservations(&self, place: Place) -> Result<bool> {
        Ok(self.strands.at(place.0)?.reservations > 0)
    }

    /// Whether any hold on a place begins before a time.
    #[inline(always)]
    pub fn is_marked_before(&self, place: Place, time: u64) -> Result<bool> {
        Ok(self.time_of(self.first_mark(place))? < time)
    }

    /// A place's first hold, or the one after another.
    pub fn hold_after(&self, place: Place, hold: Option<u32>) -> Option<u32> {
        hold.map_or_else(
            || self.strands.get(place.0 as usize)?.holds.first.get(),
            |hold| self.on_place.after(hold),
        )
    }

    /// The holds on a place, hidden or not.
    pub fn holds_on(&self, place: Place) -> Result<impl Iterator<Item = (u32, &Hold)>> {
        let holds = self.on_place.iter(self.strands.at(place.0)?.holds);
        Ok(holds.filter_map(|index| Some((index, self.holds.at(index).ok()?))))
    }

    /// The holds that keep any of a place during a span.
    pub fn holds_during(&self, place: Place, span: Span) -> Result<impl Iterator<Item = &Hold>> {
        let holds = self.holds_on(place)?.map(|(_, hold)| hold);
        Ok(holds.filter(move |hold| !hold.is_hidden.is_set() && hold.span.overlaps(span)))
    }

    /// The last mark at or before a time, and the next.
    #[inline(always)]
    pub fn marks_around(&self, place: Place, time: u64) -> Result<(Option<u32>, Option<u32>)> {
        let (mut last, mut next) = (None, self.first_mark(place));
        while let Some(mark) = next
            && self.marks.at(mark)?.time <= time
        {
            (last, next) = (next, self.in_order.after(mark));
        }
        Ok((last, next))
    }

    /// Takes the listed parts from the marks of a span, or gives them back.
    #[inline(always)]
    fn shift(&mut self, place: Place, span: Span, direction: Direction) -> Result<()> {
        let mut next = self.first_mark(place);
        while let Some(mark) = next
            && let time = self.marks.at(mark)?.time
            && time <= span.end
        {
            if time >= span.start {
                let (line, signs) =
                    (self.rooms.line_mut(mark)?, [time < span.end, time > span.start]);
                let [at, before] = signs.map(|applies| direction.signed(applies.into()));
                for &[cell, size] in self.parts.iter() {
                    let room = line.get_mut(cell as usize).ok_or(Error::Internal)?;
                    *room = [
                        room[AT].wrapping_sub(at * size),
                        room[BEFORE].wrapping_sub(before * size),
                    ];
                }
            }
            next = self.in_order.after(mark);
        }
        Ok(())
    }

    #[inline(always)]
    fn shift_member(&mut self, state: &State<'_>, member: u32, direction: Direction) -> Result<()> {
        let (row, end) = (state.jobs.members.at(member)?, self.stays.of(member)?.end);
        let pools = self.stays.is_in_pools(member)?.then_some(Place::POOLS);
        for place in [Place::of(row.node)].into_iter().chain(pools) {
            if self.time_of(self.first_mark(place))? <= end && end > 0 {
                self.parts.clear();
                state.for_each_cell_and_slot(row, place, |cell, size| {
                    _ = self.parts.push([cell.into(), size])
                })?;
                self.shift(place, Span { start: 0, end }, direction)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn enter(&mut self, state: &State<'_>, member: u32, stay: Stay) -> Result<()> {
        let row = state.jobs.members.at(member)?;
        self.stays.insert(member, row.node, stay, state.takes_from_pools(row)?)?;
        self.shift_member(state, member, Direction::Take)
    }

    #[inline]
    pub fn leave(&mut self, state: &State<'_>, member: u32) -> Result<()> {
        self.shift_member(state, member, Direction::Give)?;
        self.stays.remove(member, state.jobs.members.at(member)?.node)
    }

    #[inline]
    fn shift_hold(&mut self, state: &State<'_>, index: u32, direction: Direction) -> Result<()> {
        let hold = self.holds.at(index)?;
        if hold.is_hidden.is_set() || hold.is_reservation() {
            return Ok(());
        }
        self.parts.clear();
        hold.for_each_cell(state, self.rooms.width(), |cell, size| {
            _ = self.parts.push([cell.into(), size])
        })?;
        self.shift(hold.place, hold.span, direction)
    }

    /// There must be a row for it.
    pub fn add_hold(&mut self, state: &State<'_>, hold: &Hold) -> Result<u32> {
        let index = self.holds.insert(*hold)?;
        let strand = self.strands.at_mut(hold.place.0)?;
        strand.reservations += u32::from(hold.is_reservation());
        self.on_place.push(&mut strand.holds, index)?;
        self.pin(state, index).map(|()| index)
    }

    pub fn remove_hold(&mut self, state: &State<'_>, index: u32) -> Result<()> {
        if self.holds.at(index)?.kind != Kind::HOMELESS {
            self.evict_hold(state, index)?;
        }
        self.holds.remove(index)
    }

    /// Takes a hold off its place, and keeps its row.
    #[inline]
    pub fn evict_hold(&mut self, state: &State<'_>, index: u32) -> Result<()> {
        self.unpin(state, index)?;
        let hold = self.holds.at_mut(index)?;
        let strand = self.strands.at_mut(hold.place.0)?;
        strand.reservations -= u32::from(hold.is_reservation());
        hold.kind = Kind::HOMELESS;
        self.on_place.remove(&mut strand.holds, index)
    }

    pub fn move_hold(&mut self, state: &State<'_>, index: u32, span: Span) -> Result<()> {
        self.unpin(state, index)?;
        self.holds.at_mut(index)?.span = span;
        self.pin(state, index)
    }

    /// A hidden hold keeps its marks, but no room.
    #[inline]
    pub fn set_hidden(&mut self, state: &State<'_>, index: u32, is_hidden: bool) -> Result<()> {
        if is_hidden {
            self.shift_hold(state, index, Direction::Give)?;
        }
        self.holds.at_mut(index)?.is_hidden = is_hidden.into();
        if is_hidden { Ok(()) } else { self.shift_hold(state, index, Direction::Take) }
    }

    fn pin(&mut self, state: &State<'_>, index: u32) -> Result<()> {
        let Hold { place, span, .. } = *self.holds.at(index)?;
        self.stays.sort(place)?;
        for time in [span.start, span.end].into_iter().filter(|&time| time < NEVER) {
            let (last, _) = self.marks_around(place, time)?;
            match last {
                Some(mark) if self.marks.at(mark)?.time == time => {
                    self.marks.at_mut(mark)?.uses += 1
                }
                _ => {
                    let mark = self.marks.insert(Mark { time, uses: 1 })?;
                    self.in_order.insert_after(
                        &mut self.strands.at_mut(place.0)?.marks,
                        last,
                        mark,
                    )?;
                    let from = last.map_or(Ok(state.now), |_| self.time_of(last))?;
                    match time.saturating_sub(from)
                        > self.stays.last_end(place)?.saturating_sub(time)
                    {
                        true => self.fill_backwards(state, place, mark, index)?,
                        false => self.fill(state, place, last, mark)?,
                    }
                }
            }
        }
        self.note_marks(place)?;
        self.shift_hold(state, index, Direction::Take)
    }

    fn unpin(&mut self, state: &State<'_>, index: u32) -> Result<()> {
        self.shift_hold(state, index, Direction::Give)?;
        let Hold { place, span, .. } = *self.holds.at(index)?;
        for time in [span.start, span.end].into_iter().filter(|&time| time < NEVER) {
            let mark = self.marks_around(place, time)?.0.ok_or(Error::Internal)?;
            let uses = &mut self.marks.at_mut(mark)?.uses;
            *uses -= 1;
            if *uses == 0 {
                self.in_order.remove(&mut self.strands.at_mut(place.0)?.marks, mark)?;
                self.marks.remove(mark)?;
            }
        }
        self.note_marks(place)
    }

    fn note_marks(&mut self, place: Place) -> Result<()> {
        let Some(node) = place.node() else { return Ok(()) };
        let own = if self.first_mark(place).is_some() { bit(node) } else { 0 };
        let marked = self.marked.at_mut(node / 64)?;
        *marked = *marked & !bit(node) | own;
        Ok(())
    }

    /// Works a mark out from the one before it, as if no hold began or ended there.
    fn fill(
        &mut self,
        state: &State<'_>,
        place: Place,
        last: Option<u32>,
        mark: u32,
    ) -> Result<()> {
        let mut after = last.map_or(Ok(0), |_| self.time_of(last))?;
        read_room(
            state,
            place,
            last.map(|last| self.rooms.line(last)).transpose()?,
            &mut self.walk,
        );
        let time = self.marks.at(mark)?.time;
        for (side, by) in [(BEFORE, time.saturating_sub(1)), (AT, time)] {
            self.stays.give_back(
                state,
                place,
                (core::mem::replace(&mut after, by), by),
                &mut self.walk,
            )?;
            let line = self.rooms.line_mut(mark)?.iter_mut();
            line.zip(self.walk.iter()).for_each(|(room, own)| room[side % 2] = *own);
        }
        Ok(())
    }

    /// The same from the empty place, for a mark that few members outlast. One hold is left out.
    fn fill_backwards(
        &mut self,
        state: &State<'_>,
        place: Place,
        mark: u32,
        own: u32,
    ) -> Result<()> {
        let (time, taken) = (self.marks.at(mark)?.time, &mut self.walk);
        taken.fill(0);
        for index in
            self.on_place.iter(self.strands.at(place.0)?.holds).filter(|&index| index != own)
        {
            let hold = self.holds.at(index)?;
            if !hold.is_hidden.is_set()
                && !hold.is_reservation()
                && hold.span.overlaps(Span::lasting(time, 1))
            {
                hold.for_each_cell(state, taken.len(), |cell, size| add(taken, cell, size))?;
            }
        }
        for (side, ends) in [(AT, (time, NEVER)), (BEFORE, (time.saturating_sub(1), time))] {
            self.stays.give_back(state, place, ends, taken)?;
            for ((cell, room), taken) in (0..).zip(self.rooms.line_mut(mark)?).zip(taken.iter()) {
                room[side % 2] = state.empty_room(place, cell).wrapping_sub(*taken);
            }
        }
        Ok(())
    }

    /// Works a place's marks out again, after a change to what it has.
    pub fn rebuild(&mut self, state: &State<'_>, place: Place) -> Result<()> {
        let (mut last, mut next) = (None, self.first_mark(place));
        while let Some(mark) = next {
            self.stays.sort(place)?;
            self.fill(state, place, last, mark)?;
            (last, next) = (next, self.in_order.after(mark));
        }
        let mut next = self.strands.at(place.0)?.holds.first.get();
        while let Some(hold) = next {
            self.shift_hold(state, hold, Direction::Take)?;
            next = self.on_place.after(hold);
        }
        Ok(())
    }
}

/// Copies what is free at a mark, or without one at present.
#[inline(always)]
pub(super) fn read_room(
    state: &State<'_>,
    place: Place,
    mark: Option<&[[i64; 2]]>,
    cells: &mut [i64],
) {
    match mark {
        Some(rooms) => cells.iter_mut().zip(rooms).for_each(|(own, room)| *own = room[AT]),
        None => state.read_room(place, cells),
    }
}
