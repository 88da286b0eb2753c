//! Choosing the nodes on which a window keeps its amounts, and others when it loses them.

use super::timeline::{Hold, Kind};
use super::{Calendar, Span, Window, add};
use crate::state::{Grant, Place, PlanBuffer, ResourceKind, State, WHOLE, check_amount, column};
use crate::storage::{bit, ones};
use crate::{Error, Result};

/// The room that a window's amounts are taken from. Each is tried when those before it run out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Free,
    /// What jobs hold or have booked.
    Unwindowed,
    /// The same, wherever each resource is to be had.
    UnwindowedApart,
    /// What other windows keep.
    Any,
}

const SOURCES: [Source; 4] =
    [Source::Free, Source::Unwindowed, Source::UnwindowedApart, Source::Any];

impl Calendar<'_> {
    /// Keeps a new window's amounts. Its nodes, if it names any, must be in `repeated`.
    pub(super) fn house(
        &mut self,
        state: &mut State<'_>,
        entry: u32,
        window: &Window<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<()> {
        let wanted = (0..).zip(window.amounts).filter(|(_, amount)| **amount > 0);
        let wanted = wanted.map(|(resource, &amount)| Grant::of(resource, amount));
        let is_pool = |state: &State<'_>, grant: &Grant| {
            state.resources.kind(grant.resource).is_ok_and(ResourceKind::is_pool)
        };
        rows.clear();
        for pool in wanted.clone().filter(|grant| is_pool(state, grant)) {
            if check_amount(pool.amount)? > state.empty_room(Place::POOLS, column(pool.resource)) {
                return Err(Error::BadWindow);
            }
            rows.push_grant(pool)?;
        }
        if !rows.grants.is_empty() {
            self.keep(state, entry, Place::POOLS, Some(&rows.grants))?;
        }
        rows.clear();
        wanted
            .filter(|grant| !is_pool(state, grant))
            .try_for_each(|grant| rows.push_grant(grant))?;
        self.keep_missing(state, entry, &SOURCES, rows)?.then_some(()).ok_or(Error::BadWindow)
    }

    /// Moves the parts of floating windows whose room has been lost or taken, where there is other
    /// room. It begins again after each move, so a call that a full table ends can be repeated.
    #[cold]
    pub fn rehouse(&mut self, state: &mut State<'_>, rows: &mut PlanBuffer<'_>) -> Result<()> {
        let mut last = None;
        while let Some(entry) = self.entries.next_window(last) {
            let moved = self.move_a_part(state, entry, rows);
            rows.clear();
            last = if moved? { None } else { Some(entry) };
        }
        self.must_rehouse = false;
        Ok(())
    }

    fn move_a_part(
        &mut self,
        state: &mut State<'_>,
        entry: u32,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<bool> {
        let row = *self.entry(entry)?;
        let mut next = row.holds.first.get().filter(|_| row.floats.is_set());
        // A search that fails would do so again for the next part.
        let mut failed = 0;
        while let Some(index) = next {
            let hold = *self.timelines.holds.at(index)?;
            next = self.entries.hold_after(index);
            let sources = self.sources_for(state, &hold)?;
            if sources.len() <= failed {
                continue;
            }
            rows.clear();
            let mut held = hold.member.held();
            while let Some(Grant { resource, amount, .. }) = held.next(state)? {
                match rows.grants.iter_mut().find(|missing| missing.resource == resource) {
                    Some(missing) => missing.amount += amount,
                    None => rows.push_grant(Grant::of(resource, amount))?,
                }
            }
            let is_housed = self.keep_missing(state, entry, sources, rows);
            if is_housed == Ok(true) {
                self.is_disturbed = true;
                return self.remove_hold(state, index, false).map(|()| true);
            }
            while let Some(added) = self.entry(entry)?.holds.last.get()
                && Some(added) != row.holds.last.get()
            {
                self.remove_hold(state, added, false)?;
            }
            failed = is_housed.map(|_| sources.len())?;
        }
        Ok(false)
    }

    /// The room that would be better for a part of a window than what it has.
    fn sources_for(&mut self, state: &State<'_>, hold: &Hold) -> Result<&'static [Source]> {
        let (mut held, mut is_lost) = (hold.member.held(), hold.kind == Kind::HOMELESS);
        let Some(node) = hold.place.node() else { return Ok(&[]) };
        while let Some(grant) = held.next(state)?.filter(|_| !is_lost) {
            is_lost = grant.is_device() && grant.slot == Grant::DEVICE_GONE;
        }
        if is_lost || state.nodes.is_drained(node)? {
            return Ok(&SOURCES[..3]);
        }
        let span = self.rest_of(state, hold.entry)?;
        if !self.is_short_of(state, hold, span, Source::Free)? {
            return Ok(&[]);
        }
        // Windows count only where they are at the same time, or parts could move for ever.
        let mut next = Some(span.start);
        while let Some(start) = next {
            if self.is_short_of(state, hold, Span { start, end: start + 1 }, Source::Unwindowed)? {
                return Ok(&SOURCES[..3]);
            }
            let windows = self.timelines.holds_during(hold.place, span)?;
            let starts = windows.filter(|it| it.kind != Kind::SEAT).map(|it| it.span.start);
            next = starts.filter(|&time| time > start).min();
        }
        Ok(&SOURCES[..1])
    }

    fn is_short_of(
        &mut self,
        state: &State<'_>,
        hold: &Hold,
        span: Span,
        source: Source,
    ) -> Result<bool> {
        let (room, mut is_short) =
            (self.room_of(state, hold.entry, (hold.place, span), source)?, false);
        state.for_each_cell(&hold.member, hold.place, |cell, _| {
            is_short |= room.get(cell as usize).is_some_and(|&left| left < 0)
        })?;
        Ok(is_short)
    }

    /// What is left of a window's span.
    fn rest_of(&self, state: &State<'_>, entry: u32) -> Result<Span> {
        let whole = self.entry(entry)?.terms.span;
        Ok(Span { start: whole.start.max(state.now), ..whole })
    }

    /// Keeps the amounts in `rows`, and says whether there was enough. Its rows count what is still
    /// missing, and those after them are the grants of one node.
    fn keep_missing(
        &mut self,
        state: &mut State<'_>,
        entry: u32,
        sources: &[Source],
        rows: &mut PlanBuffer<'_>,
    ) -> Result<bool> {
        let (missing, floats) = (rows.grants.len(), self.entry(entry)?.floats.is_set());
        let is_done = |rows: &PlanBuffer<'_>| rows.grants.iter().all(|grant| grant.amount == 0);
        for &source in sources {
            for node in 0..state.nodes.rows.end() {
                let is_open = state.nodes.rows.is_live(node)
                    && (source == Source::Any || !state.nodes.is_drained(node)?);
                if is_done(rows) {
                    return Ok(true);
                } else if is_open && (floats || self.repeated.mask(node / 64) & bit(node) != 0) {
                    self.take_from(state, entry, (node, source), rows)?;
                    if rows.grants.len() > missing {
                        self.keep(state, entry, Place::of(node), Some(rows.grants.since(missing)))?;
                    }
                    rows.grants.truncate(missing);
                }
            }
        }
        Ok(is_done(rows))
    }

    /// What a source has for a window on a node, throughout a span.
    fn room_of(
        &mut self,
        state: &State<'_>,
        entry: u32,
        (place, span): (Place, Span),
        source: Source,
    ) -> Result<&[i64]> {
        self.room_during(state, (place, 0), span, false)?;
        let room = self.outlook.last_room();
        if source != Source::Free {
            (0..)
                .zip(room.iter_mut())
                .for_each(|(cell, room)| *room = state.empty_room(place, cell));
            for hold in
                self.timelines.holds_during(place, span)?.filter(|hold| hold.kind != Kind::SEAT)
            {
                if source != Source::Any || hold.entry == entry {
                    hold.for_each_cell(state, room.len(), |cell, size| add(room, cell, -size))?;
                }
            }
        }
        Ok(room)
    }

    /// Appends what one node gives towards the missing amounts. They are taken in proportion while
    /// that can be done, so that cores are kept beside the memory and devices that go with them.
    fn take_from(
        &mut self,
        state: &State<'_>,
        entry: u32,
        (node, source): (u32, Source),
        rows: &mut PlanBuffer<'_>,
    ) -> Result<()> {
        let span = self.rest_of(state, entry)?;
        let room = self.room_of(state, entry, (Place::of(node), span), source)?;
        let room_of = |cell| room.get(cell as usize).map_or(0, |&room| room.max(0));
        let whole_devices = |resource| {
            let slots = ones(state.devices.of_type.at(resource, node).map_or(0, |&slots| slots));
            slots.filter(|&slot| room_of(state.device_cell(slot)) >= state.devices.size(node, slot))
        };
        let available = |resource| match state.resources.kind(resource) {
            Ok(ResourceKind::DEVICE) => whole_devices(resource).count() as u64 * u64::from(WHOLE),
            _ => room_of(column(resource)) as u64,
        };
        // The fraction of all that is missing which the scarcest resource allows.
        let mut part = (1, 1);
        for missing in
            rows.grants.iter().filter(|_| matches!(source, Source::Free | Source::Unwindowed))
        {
            let own = (u128::from(available(missing.resource)), u128::from(missing.amount));
            part = if own.0 * part.1 < part.0 * own.1 { own } else { part };
        }
        for index in 0..rows.grants.len() {
            let Grant { resource, amount, .. } = *rows.grants.at(index)?;
            let mut taken = ((u128::from(amount) * part.0).div_ceil(part.1.max(1)) as u64)
                .min(available(resource));
            if state.resources.kind(resource)? == ResourceKind::DEVICE {
                taken = taken.next_multiple_of(WHOLE.into());
                for slot in whole_devices(resource).take((taken / u64::from(WHOLE)) as usize) {
                    rows.push_grant(state.device_grant(node, slot)?)?;
                }
            } else if taken > 0 {
                rows.push_grant(Grant::of(resource, taken))?;
            }
            rows.grants.at_mut(index)?.amount = amount.saturating_sub(taken);
        }
        Ok(())
    }
}
