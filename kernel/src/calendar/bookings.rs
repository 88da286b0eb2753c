//! The entries of the calendar: bookings, in order of their claims, and windows.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::timeline::{Hold, Kind};
use super::{Calendar, NEVER, Span};
use crate::state::{
    Capacity, Flag, Grant, MemberRow, Place, Plan, State, WindowId, links_to_spell,
};
use crate::storage::{Forest, Link, List, Lists, Table, tables};
use crate::{Error, Result};

/// When something happened: the time, and among equal times the order of the calls.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Moment {
    pub time: u64,
    pub sequence: u64,
}

/// A job's right to a booking. The least goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Claim {
    /// A job may take the room of bookings whose number is greater.
    pub urgency: u64,
    pub since: Moment,
}

/// Who keeps room, and when.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Terms {
    pub span: Span,
    pub claim: Claim,
    /// The host's name for the job or window.
    pub key: u64,
    /// When a booking was made, in the order of the caller's events.
    pub sequence: u64,
    /// None for a window.
    pub job: Link,
    pub access: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub terms: Terms,
    pub(super) holds: List,
    pub is_hidden: Flag,
    /// Whether it is a window that names no nodes.
    pub(super) floats: Flag,
}

impl Entry {
    #[inline(always)]
    pub fn job(&self) -> Result<u32> {
        self.terms.job.get().ok_or(Error::Internal)
    }
}

tables! {
    pub(super) struct Entries<'a>(capacity: &Capacity) {
        pub rows: Table<'a, Entry, WindowId> = capacity.bookings,
        of_entry: Lists<'a> = capacity.bookings,
        by_claim: Forest<'a> = capacity.bookings,
        /// Bookings by their starts, and windows by their ends.
        by_time: Forest<'a> = capacity.bookings,
        ;
        claims: Link,
        starts: Link,
        ends: Link,
        /// Bookings that are less urgent than this are hidden.
        focus: Option<u64>,
        /// The urgency of the last booking.
        urgency_max: u64,
    }
}

impl Entries<'_> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.rows.len() == 0
    }

    #[inline(always)]
    fn time_of(&self, entry: u32) -> Result<u64> {
        let Terms { span, job, .. } = self.rows.at(entry)?.terms;
        Ok(if job.is_none() { span.end } else { span.start })
    }

    #[inline(always)]
    fn first_in(&self, root: Link) -> Option<(u32, u64)> {
        let entry = self.by_time.first(root)?;
        Some((entry, self.time_of(entry).ok()?))
    }

    #[inline(always)]
    pub fn first_booking(&self) -> Option<(u32, u64)> {
        self.first_in(self.starts)
    }

    #[inline(always)]
    pub fn first_window(&self) -> Option<(u32, u64)> {
        self.first_in(self.ends)
    }

    /// The window that is over first, or the one after another.
    pub fn next_window(&self, after: Option<u32>) -> Option<u32> {
        after.map_or_else(|| self.by_time.first(self.ends), |entry| self.by_time.after(entry))
    }

    pub fn holds_of(&self, entry: u32) -> Result<impl Iterator<Item = u32>> {
        Ok(self.of_entry.iter(self.rows.at(entry)?.holds))
    }

    pub fn hold_after(&self, hold: u32) -> Option<u32> {
        self.of_entry.after(hold)
    }

    fn link(&mut self, entry: u32) -> Result<()> {
        let (Terms { claim, job, .. }, time) = (self.rows.at(entry)?.terms, self.time_of(entry)?);
        let (rows, by_claim, by_time, is_window) =
            (&self.rows, &mut self.by_claim, &mut self.by_time, job.is_none());
        let goes_before = |other| {
            rows.at(other).map(|other| {
                time < if is_window { other.terms.span.end } else { other.terms.span.start }
            })
        };
        if is_window {
            return by_time.insert(&mut self.ends, entry, [], goes_before);
        }
        by_time.insert(&mut self.starts, entry, [], goes_before)?;
        self.urgency_max = self.urgency_max.max(claim.urgency);
        by_claim.insert(
            &mut self.claims,
            entry,
            [],
            |other| Ok(claim < rows.at(other)?.terms.claim),
        )
    }

    fn unlink(&mut self, entry: u32) -> Result<()> {
        if self.rows.at(entry)?.terms.job.is_none() {
            return self.by_time.remove(&mut self.ends, entry);
        }
        self.by_time.remove(&mut self.starts, entry)?;
        self.by_claim.remove(&mut self.claims, entry)?;
        let last = self.by_claim.last(self.claims);
        self.urgency_max =
            last.map_or(Ok(0), |last| self.rows.at(last).map(|last| last.terms.claim.urgency))?;
        Ok(())
    }
}

fn takes_from_pools(state: &State<'_>, grants: &[Grant]) -> bool {
    grants
        .iter()
        .any(|grant| state.cell_of(0, grant).is_some_and(|(place, ..)| place == Place::POOLS))
}

impl Calendar<'_> {
    #[inline(always)]
    pub fn entry(&self, entry: u32) -> Result<&Entry> {
        self.entries.rows.at(entry)
    }

    /// The booking with the best claim, or the one after another.
    #[inline(always)]
    pub fn next_booking(&self, after: Option<u32>) -> Option<u32> {
        after.map_or_else(
            || self.entries.by_claim.first(self.entries.claims),
            |entry| self.entries.by_claim.after(entry),
        )
    }

    /// The booking with the worst claim, or the one before another.
    pub fn previous_booking(&self, before: Option<u32>) -> Option<u32> {
        before.map_or_else(
            || self.entries.by_claim.last(self.entries.claims),
            |entry| self.entries.by_claim.before(entry),
        )
    }

    /// The bookings, from the best claim on.
    #[inline(always)]
    pub fn bookings(&self) -> impl Iterator<Item = (u32, &Entry)> {
        let entries = core::iter::successors(self.next_booking(None), |&entry| {
            self.next_booking(Some(entry))
        });
        entries.filter_map(|entry| Some((entry, self.entry(entry).ok()?)))
    }

    /// The bookings that have fallen due.
    #[inline(always)]
    pub fn due(&self, now: u64) -> impl Iterator<Item = &Entry> {
        let by_time = &self.entries.by_time;
        let entries = core::iter::successors(by_time.first(self.entries.starts), |&entry| {
            by_time.after(entry)
        });
        entries
            .filter_map(|entry| self.entry(entry).ok())
            .take_while(move |entry| entry.terms.span.start <= now)
    }

    /// What an entry keeps on each node.
    pub fn seats(&self, entry: u32) -> Result<impl Iterator<Item = &MemberRow> + Clone> {
        let (lists, holds) = (&self.entries.of_entry, &self.timelines.holds);
        let indexes =
            core::iter::successors(self.entry(entry)?.holds.first.get(), |&hold| lists.after(hold));
        let holds = indexes.filter_map(|hold| holds.at(hold).ok());
        Ok(holds
            .filter(|hold| hold.place != Place::POOLS || hold.kind != Kind::SEAT)
            .map(|hold| &hold.member))
    }

    /// Any booking with a member on a node.
    pub fn first_booking_on(&self, node: u32) -> Result<Option<u32>> {
        let mut holds = self.timelines.holds_on(Place::of(node))?;
        Ok(holds.find(|(_, hold)| hold.kind == Kind::SEAT).map(|(_, hold)| hold.entry))
    }

    /// Checks that there are rows for a plan to be booked.
    pub fn check_room_for(&self, state: &State<'_>, plan: &Plan<'_>) -> Result<()> {
        let (mut holds, mut links) = (0, 0);
        for placement in plan.placements {
            let grants = placement.grants(plan.grants).ok_or(Error::Internal)?;
            holds += 1 + usize::from(takes_from_pools(state, grants));
            links += links_to_spell(grants);
        }
        self.timelines.holds.check_room(holds).or(Err(Error::BookingsFull))?;
        self.entries.rows.check_room(1)?;
        state.chains.check_room(links)
    }

    /// Keeps the room of a checked plan.
    pub fn book(&mut self, state: &mut State<'_>, terms: &Terms, plan: &Plan<'_>) -> Result<u32> {
        let entry = self.open_entry(terms)?;
        for placement in plan.placements {
            let grants = placement.grants(plan.grants).ok_or(Error::Internal)?;
            let member = state.store_member(self.entry(entry)?.job()?, placement, grants)?;
            self.add_hold(state, entry, (Place::of(member.node), Kind::SEAT), &member)?;
            if takes_from_pools(state, grants) {
                self.add_hold(state, entry, (Place::POOLS, Kind::SEAT), &member)?;
            }
        }
        Ok(entry)
    }

    pub(super) fn open_entry(&mut self, terms: &Terms) -> Result<u32> {
        let entry = self.entries.rows.insert(Entry { terms: *terms, ..Entry::zeroed() })?;
        self.entries.link(entry).map(|()| entry)
    }

    pub(super) fn add_hold(
        &mut self,
        state: &State<'_>,
        entry: u32,
        (place, kind): (Place, Kind),
        member: &MemberRow,
    ) -> Result<()> {
        let Entry { terms: Terms { span, access, .. }, holds, .. } =
            self.entries.rows.at_mut(entry)?;
        let hold = Hold {
            member: *member,
            span: *span,
            place,
            kind,
            entry,
            access: *access,
            ..Hold::zeroed()
        };
        self.entries.of_entry.push(holds, self.timelines.add_hold(state, &hold)?)
    }

    pub(super) fn remove_hold(
        &mut self,
        state: &mut State<'_>,
        index: u32,
        is_returned: bool,
    ) -> Result<()> {
        let Hold { member, place, kind, entry, .. } = *self.timelines.holds.at(index)?;
        self.entries.of_entry.remove(&mut self.entries.rows.at_mut(entry)?.holds, index)?;
        self.timelines.remove_hold(state, index)?;
        // A seat's hold on the pools shares the grants of its hold on the node.
        if place != Place::POOLS || kind != Kind::SEAT {
            state.chains.free(member.chain())?;
        }
        self.note_gain(place, is_returned && kind != Kind::HOMELESS)
    }

    /// Ends a booking or window. `is_returned` says whether other bookings may move up for it.
    pub fn remove(&mut self, state: &mut State<'_>, entry: u32, is_returned: bool) -> Result<()> {
        while let Some(hold) = self.entry(entry)?.holds.last.get() {
            self.remove_hold(state, hold, is_returned)?;
        }
        self.entries.unlink(entry)?;
        self.entries.rows.remove(entry)
    }

    /// Moves a booking to a later start, on the same nodes.
    pub fn postpone(&mut self, state: &State<'_>, entry: u32, start: u64) -> Result<()> {
        let old = self.entry(entry)?.terms.span;
        self.set_span(state, entry, Span { start, end: old.end.saturating_add(start - old.start) })
    }

    /// Keeps a booking's room for another span.
    pub fn set_span(&mut self, state: &State<'_>, entry: u32, span: Span) -> Result<()> {
        self.entries.unlink(entry)?;
        self.entries.rows.at_mut(entry)?.terms.span = span;
        let mut next = self.entry(entry)?.holds.first.get();
        while let Some(hold) = next {
            self.timelines.move_hold(state, hold, span)?;
            next = self.entries.hold_after(hold);
        }
        self.note_places(entry, false)?;
        self.entries.link(entry)
    }

    /// Notes a gain in each of an entry's places.
    pub fn note_places(&mut self, entry: u32, is_returned: bool) -> Result<()> {
        let mut next = self.entry(entry)?.holds.first.get();
        while let Some(hold) = next {
            self.note_gain(self.timelines.holds.at(hold)?.place, is_returned)?;
            next = self.entries.hold_after(hold);
        }
        Ok(())
    }

    /// If a booking is overdrawn, the first later time at which room comes back where it lacks some.
    pub fn next_relief(&mut self, state: &State<'_>, entry: u32) -> Result<Option<u64>> {
        let Some(place) = self.overdrawn_place(state, entry)? else { return Ok(None) };
        let (start, timelines) = (self.entry(entry)?.terms.span.start, &mut self.timelines);
        timelines.stays.sort(place)?;
        let others = timelines.holds_on(place)?.filter(|(_, hold)| hold.entry != entry);
        let ends = others.map(|(_, hold)| hold.span.end).filter(|&end| end > start);
        let stay = timelines.stays.after(place, start)?.next();
        Ok(Some(ends.fold(stay.map_or(NEVER, |(_, end)| end), u64::min)))
    }

    /// Whether a window keeps anything in one of a booking's places during its span.
    pub fn meets_a_window(&self, entry: u32) -> Result<bool> {
        self.entries.holds_of(entry)?.try_fold(false, |meets, index| {
            let Hold { place, span, .. } = *self.timelines.holds.at(index)?;
            Ok(meets || self.timelines.holds_during(place, span)?.any(|it| it.kind != Kind::SEAT))
        })
    }

    /// Gives a booking another place among the claims. No booking may be hidden.
    pub fn set_claim(&mut self, entry: u32, claim: Claim) -> Result<()> {
        // Its room is a gain for the jobs that are now more urgent.
        self.note_places(entry, false)?;
        self.entries.unlink(entry)?;
        (self.entries.rows.at_mut(entry)?.terms.claim, self.is_disturbed) = (claim, true);
        self.entries.link(entry)
    }

    /// Leaves a booking out of the answers that follow, or takes it in again.
    pub fn set_hidden(&mut self, state: &State<'_>, entry: u32, is_hidden: bool) -> Result<()> {
        let row = self.entries.rows.at_mut(entry)?;
        if core::mem::replace(&mut row.is_hidden, is_hidden.into()).is_set() == is_hidden {
            return Ok(());
        }
        for hold in self.entries.holds_of(entry)? {
            self.timelines.set_hidden(state, hold, is_hidden)?;
            if let Some(node) = self.timelines.holds.at(hold)?.place.node().filter(|_| is_hidden) {
                self.revisions.record(node)?;
            }
        }
        Ok(())
    }

    /// Hides the bookings of at least an urgency that were made after an event, or shows them again.
    pub fn hide_since(
        &mut self,
        state: &State<'_>,
        (sequence, urgency): (u64, u64),
        is_hidden: bool,
    ) -> Result<()> {
        let mut last = None;
        while let Some(entry) = self.next_booking(last)
            && let terms = self.entry(entry)?.terms
            && terms.claim.urgency <= urgency
        {
            if terms.sequence > sequence {
                self.set_hidden(state, entry, is_hidden)?;
            }
            last = Some(entry);
        }
        Ok(())
    }

    /// Hides the bookings that are less urgent than a job, and no others. `None` hides none.
    #[inline(always)]
    pub fn focus(&mut self, state: &State<'_>, urgency: Option<u64>) -> Result<()> {
        let focus = urgency.filter(|&urgency| urgency < self.entries.urgency_max);
        if focus == self.entries.focus { Ok(()) } else { self.refocus(state, focus) }
    }

    /// The urgency of the least urgent booking; 0 if there is none.
    #[inline(always)]
    pub fn urgency_max(&self) -> u64 {
        self.entries.urgency_max
    }

    #[inline(always)]
    pub fn hides_any(&self) -> bool {
        self.entries.focus.is_some()
    }

    fn refocus(&mut self, state: &State<'_>, focus: Option<u64>) -> Result<()> {
        let [old, new] = [core::mem::replace(&mut self.entries.focus, focus), focus]
            .map(|it| it.unwrap_or(u64::MAX));
        let urgency_of =
            |calendar: &Self, entry| calendar.entry(entry).map(|entry| entry.terms.claim.urgency);
        let mut next = self.entries.by_claim.first_where(self.entries.claims, |entry| {
            Ok(urgency_of(self, entry)? > old.min(new))
        })?;
        while let Some(entry) = next
            && urgency_of(self, entry)? <= old.max(new)
        {
            self.set_hidden(state, entry, new < old)?;
            next = self.next_booking(next);
        }
        Ok(())
    }
}
