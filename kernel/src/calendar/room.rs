//! What a span leaves free: whether a plan fits in it, and the state as a plan should see it.

use super::bookings::Terms;
use super::earliest::{Copies, Wanted, pool_demand};
use super::outlook::{Enough, View};
use super::timeline::{BEFORE, Hold, Kind};
use super::{Calendar, NEVER, Span, add};
use crate::matching::Gauge;
use crate::state::{
    Grant, MemberRow, Place, Placement, Plan, ResourceKind, SLOT, State, Trial, column,
};
use crate::{Error, Result};

fn takes(state: &State<'_>, member: &MemberRow, pool: u32) -> Result<bool> {
    let mut any = false;
    state.for_each_cell(member, Place::POOLS, |cell, _| any |= cell == column(pool))?;
    Ok(any)
}

/// Whether a cell is a machine pool's, which counts nodes and not amounts.
#[inline(always)]
fn counts_nodes(state: &State<'_>, place: Place, cell: u32) -> bool {
    place == Place::POOLS
        && state.resources.kind(cell.wrapping_sub(1)) == Ok(ResourceKind::MACHINE_POOL)
}

/// The grants of one member on its node, which draw on different cells, and its job slots.
struct Granted<'g, 'a>(&'g State<'a>, u32, &'g [Grant], i64);

impl Enough for Granted<'_, '_> {
    #[inline(always)]
    fn holds(&self, room: impl Fn(u32) -> i64) -> bool {
        let mut cells = self.2.iter().filter_map(|grant| self.0.cell_of(self.1, grant));
        room(column(SLOT)) >= self.3
            && cells.all(|(place, cell, size)| place == Place::POOLS || room(cell) >= size)
    }
}

impl Calendar<'_> {
    /// See [`Outlook::room_during`](super::outlook::Outlook::room_during).
    #[inline(always)]
    pub(super) fn room_during(
        &mut self,
        state: &State<'_>,
        (place, access): (Place, u32),
        span: Span,
        marks_only: bool,
    ) -> Result<&mut [i64]> {
        if span.start > state.now || self.timelines.has_reservations(place)? {
            self.timelines.stays.sort(place)?;
        }
        self.outlook.room_during(
            View { state, timelines: &self.timelines, place, access },
            span,
            marks_only,
        )
    }

    /// The nodes of a block on which a booking or window keeps anything, at any time.
    #[inline(always)]
    pub fn marked(&self, block: u32) -> Result<u64> {
        self.timelines.marked.at(block).copied()
    }

    #[inline(always)]
    pub fn is_marked_before(&self, node: u32, time: u64) -> Result<bool> {
        self.timelines.is_marked_before(Place::of(node), time)
    }

    /// Of the windows and bookings that keep some of a place during a span, the last to begin.
    pub fn keeper(&self, place: Place, span: Span) -> Result<Option<&Terms>> {
        let hold = self
            .timelines
            .holds_during(place, span)?
            .min_by_key(|hold| (core::cmp::Reverse(hold.span.start), hold.kind == Kind::SEAT));
        hold.map(|hold| Ok(&self.entry(hold.entry)?.terms)).transpose()
    }

    /// The most members that could start on a node now, up to `most`.
    #[inline(always)]
    pub fn copies_now(
        &mut self,
        state: &State<'_>,
        node: u32,
        wanted: &Wanted<'_>,
        most: u32,
    ) -> Result<u32> {
        let (place, access, end) =
            (Place::of(node), wanted.access, state.now.saturating_add(wanted.ticks));
        let gauge = &Gauge::new(state, node, wanted.request, wanted.figures)?;
        let count = gauge.copies(most, |cell| state.room(place, cell));
        if count == 0 || !self.timelines.is_marked_before(place, end)? {
            return Ok(count);
        } else if count > 1 {
            return self.copies_during(state, node, wanted, (state.now, count));
        } else if self.timelines.has_reservations(place)? {
            self.timelines.stays.sort(place)?;
        }
        let view = View { state, timelines: &self.timelines, place, access };
        let lasts = self.outlook.lasts(view, end, &Copies { gauge, count })?;
        // A job keeps its devices, so it is not enough that some are free at every time.
        match lasts && !wanted.request.needs.is_empty() {
            true => self.copies_during(state, node, wanted, (state.now, count)),
            false => Ok(lasts.into()),
        }
    }

    /// The most members that could start on a node at a time, up to `most`.
    pub fn copies_during(
        &mut self,
        state: &State<'_>,
        node: u32,
        wanted: &Wanted<'_>,
        (start, most): (u64, u32),
    ) -> Result<u32> {
        let room = self.room_during(
            state,
            (Place::of(node), wanted.access),
            Span::lasting(start, wanted.ticks),
            false,
        )?;
        let gauge = Gauge::new(state, node, wanted.request, wanted.figures)?;
        Ok(gauge.copies(most, |cell| room.get(cell as usize).copied().unwrap_or(0)))
    }

    /// Whether the pools that are counted per job have enough for all the members from now on.
    #[inline(always)]
    pub fn pools_last(&mut self, state: &State<'_>, wanted: &Wanted<'_>) -> Result<bool> {
        let end = state.now.saturating_add(wanted.ticks);
        let Some(demand) = pool_demand(state, wanted) else { return Ok(true) };
        let view =
            View { state, timelines: &self.timelines, place: Place::POOLS, access: wanted.access };
        Ok(demand.holds(|cell| state.room(Place::POOLS, cell))
            && self.outlook.lasts(view, end, &demand)?)
    }

    /// A place where a plan that fits now would take kept room during a span.
    #[inline(always)]
    pub fn obstacle(
        &mut self,
        state: &State<'_>,
        plan: &Plan<'_>,
        span: Span,
        access: u32,
    ) -> Result<Option<Place>> {
        if self.is_blank() { Ok(None) } else { self.find_obstacle(state, plan, span, access) }
    }

    fn find_obstacle(
        &mut self,
        state: &State<'_>,
        plan: &Plan<'_>,
        span: Span,
        access: u32,
    ) -> Result<Option<Place>> {
        if plan.placements.len() > 1 {
            self.repeated.clear()?;
            self.seen.clear()?;
            for node in plan.placements.iter().map(|placement| placement.node.slot()) {
                if self.is_marked_before(node, span.end)? && !self.seen.insert(node)? {
                    self.repeated.insert(node)?;
                }
            }
            while let Some(node) = self.repeated.pop()? {
                if !self.has_room(state, (Place::of(node), access), span, plan)? {
                    return Ok(Some(Place::of(node)));
                }
            }
        }
        for placement in plan.placements {
            let (place, placements) =
                (Place::of(placement.node.slot()), core::slice::from_ref(placement));
            if !self.has_room(state, (place, access), span, &Plan { placements, ..*plan })? {
                return Ok(Some(place));
            }
        }
        if !self.timelines.is_marked_before(Place::POOLS, span.end)? {
            return Ok(None);
        }
        let mut fits = self.has_room(state, (Place::POOLS, access), span, plan)?;
        for pool in state.resources.machine_pools() {
            let takes = |grant: &Grant| grant.resource == pool && grant.amount > 0;
            let takers = plan
                .placements
                .iter()
                .filter(|row| row.grants(plan.grants).is_some_and(|own| own.iter().any(takes)));
            fits = fits
                && (takers.clone().next().is_none()
                    || self.machine_pool_lasts(state, pool, span, takers)?);
        }
        Ok((!fits).then_some(Place::POOLS))
    }

    /// Whether the marks of a place leave room for what a plan takes there.
    #[inline(always)]
    fn has_room(
        &mut self,
        state: &State<'_>,
        asker: (Place, u32),
        span: Span,
        plan: &Plan<'_>,
    ) -> Result<bool> {
        let (place, mut fits) = (asker.0, true);
        if !self.timelines.is_marked_before(place, span.end)? {
            return Ok(true);
        }
        // A zone's cores may come in several grants, which must be added up.
        if let (Some(node), [only]) = (place.node(), plan.placements)
            && !plan.grants.iter().any(Grant::has_cores)
            && !self.timelines.has_reservations(place)?
        {
            let view = View { state, timelines: &self.timelines, place, access: 0 };
            return self.outlook.lasts(
                view,
                span.end,
                &Granted(
                    state,
                    node,
                    only.grants(plan.grants).ok_or(Error::Internal)?,
                    state.slots_of(only)?,
                ),
            );
        }
        let room = self.room_during(state, asker, span, true)?;
        for placement in plan
            .placements
            .iter()
            .filter(|row| place.node().is_none_or(|node| node == row.node.slot()))
        {
            let grants = placement.grants(plan.grants).ok_or(Error::Internal)?.iter();
            let slot = place.node().and(Some((place, column(SLOT), state.slots_of(placement)?)));
            for (own, cell, size) in
                grants.filter_map(|grant| state.cell_of(placement.node.slot(), grant)).chain(slot)
            {
                if own == place && !counts_nodes(state, place, cell) {
                    add(room, cell, -size);
                    fits &= room.get(cell as usize).is_some_and(|&left| left >= 0);
                }
            }
        }
        Ok(fits)
    }

    /// A place where some of the room that a booking counts on will not be there.
    pub fn overdrawn_place(&mut self, state: &State<'_>, entry: u32) -> Result<Option<Place>> {
        let (mut next, mut is_overdrawn) = (self.entries.holds_of(entry)?.next(), false);
        while let Some(index) = next {
            let Hold { member, place, span, .. } = *self.timelines.holds.at(index)?;
            let room = self.room_during(state, (place, 0), span, true)?;
            state.for_each_cell_and_slot(&member, place, |cell, _| {
                is_overdrawn |= !counts_nodes(state, place, cell)
                    && room.get(cell as usize).is_some_and(|&left| left < 0);
            })?;
            for pool in state.resources.machine_pools().filter(|_| place == Place::POOLS) {
                is_overdrawn |= takes(state, &member, pool)?
                    && !self.machine_pool_lasts(state, pool, span, [].iter())?;
            }
            if is_overdrawn {
                return Ok(Some(place));
            }
            next = self.entries.hold_after(index);
        }
        Ok(None)
    }

    /// Lists in `seen` the nodes that hold a machine pool at any time in a span.
    fn list_holders(&mut self, state: &State<'_>, pool: u32, span: Span) -> Result<()> {
        self.seen.clear()?;
        let running = self.timelines.stays.after(Place::POOLS, span.start)?;
        let running = running.filter_map(|(member, _)| state.jobs.members.at(member).ok());
        for member in
            running.chain(self.timelines.holds_during(Place::POOLS, span)?.map(|hold| &hold.member))
        {
            if takes(state, member, pool)? {
                self.seen.insert(member.node)?;
            }
        }
        Ok(())
    }

    /// Whether a machine pool is large enough at each mark of a span, with some more holders.
    fn machine_pool_lasts<'p>(
        &mut self,
        state: &State<'_>,
        pool: u32,
        span: Span,
        more: impl Iterator<Item = &'p Placement> + Clone,
    ) -> Result<bool> {
        let (last, mut next) = self.timelines.marks_around(Place::POOLS, span.start)?;
        next = last.or(next);
        while let Some(mark) = next
            && let time = self.timelines.time_of(next)?.max(span.start)
            && time < span.end
        {
            self.list_holders(state, pool, Span::lasting(time, 1))?;
            more.clone()
                .try_for_each(|placement| self.seen.insert(placement.node.slot()).map(drop))?;
            if self.seen.iter().count() as u64 > state.resources.rows.at(pool)?.spec.total {
                return Ok(false);
            }
            next = self.timelines.mark_after(mark);
        }
        Ok(true)
    }

    /// Makes a node look, for the length of a trial, as if only what is free throughout a span were
    /// free. `None` empties it.
    pub fn project(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        node: u32,
        span: Option<Span>,
        access: u32,
    ) -> Result<()> {
        let place = Place::of(node);
        let room = self.room_or_all(trial.state, (place, access), span)?;
        if room.first().is_some_and(|&slots| slots <= 0) {
            return trial.exclude(node);
        }
        trial.set_room(place, room)
    }

    fn room_or_all(
        &mut self,
        state: &State<'_>,
        asker: (Place, u32),
        span: Option<Span>,
    ) -> Result<&mut [i64]> {
        let room = self.room_during(state, asker, span.unwrap_or_default(), false)?;
        if span.is_none() {
            (0..)
                .zip(room.iter_mut())
                .for_each(|(cell, room)| *room = state.empty_room(asker.0, cell));
        }
        Ok(room)
    }

    /// [`Self::project`] for the pools. A node that holds a machine pool at any time in the span
    /// counts as holding it throughout.
    #[inline]
    pub fn project_pools(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        span: Option<Span>,
        access: u32,
    ) -> Result<()> {
        if !trial.state.resources.has_pools {
            return Ok(());
        }
        let room = self.room_or_all(trial.state, (Place::POOLS, access), span)?;
        trial.set_room(Place::POOLS, room)?;
        for pool in 0..trial.state.resources.rows.len() as u32 {
            if trial.state.resources.kind(pool)? == ResourceKind::MACHINE_POOL {
                self.list_holders(trial.state, pool, span.unwrap_or(Span::lasting(NEVER, 0)))?;
                trial.set_holders(pool, &self.seen)?;
            }
        }
        Ok(())
    }

    /// Whether a stay ends, or a hold begins or ends, on a node at exactly a time.
    pub fn has_event_at(&mut self, node: u32, time: u64) -> Result<bool> {
        let place = Place::of(node);
        if self.timelines.time_of(self.timelines.marks_around(place, time)?.0)? == time {
            return Ok(true);
        }
        self.timelines.stays.sort(place)?;
        Ok(self
            .timelines
            .stays
            .after(place, time.saturating_sub(1))?
            .next()
            .is_some_and(|(_, end)| end == time))
    }

    /// True only if a regular job's booking on a cluster of one node cannot begin sooner: its mark is
    /// the first, and an amount is short just before it.
    #[inline]
    pub fn is_pinned(&self, state: &State<'_>, entry: u32) -> Result<bool> {
        let (place, terms) = (Place::of(0), &self.entry(entry)?.terms);
        let (None, Some(mark)) =
            self.timelines.marks_around(place, terms.span.start.saturating_sub(1))?
        else {
            return Ok(false);
        };
        let (rooms, mut is_pinned) = (self.timelines.rooms_of(mark)?, false);
        if let Some(seat) = self.seats(entry)?.next() {
            state.for_each_cell(seat, place, |cell, size| {
                is_pinned |= cell < state.device_cell(0)
                    && rooms.get(cell as usize).is_some_and(|room| room[BEFORE] < size);
            })?;
        }
        Ok(is_pinned)
    }

    /// The first time after another at which anything ends or begins, anywhere.
    pub fn next_event(&mut self, state: &State<'_>, time: u64) -> Result<u64> {
        let mut first = NEVER;
        for place in (0..=state.nodes.rows.end()).map(Place) {
            if place.node().map_or(Ok(&0), |node| self.timelines.stays.first_ends.at(node))?
                < &first
            {
                self.timelines.stays.sort(place)?;
                first = self
                    .timelines
                    .stays
                    .after(place, time)?
                    .next()
                    .map_or(first, |(_, end)| end.min(first));
            }
            first = first.min(self.timelines.time_of(self.timelines.marks_around(place, time)?.1)?);
        }
        Ok(first)
    }
}
