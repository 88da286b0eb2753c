//! What is free during a span of time?
//!
//! The calendar knows when each placed member should leave, and which room bookings and windows
//! keep. It answers questions, and changes what is free only inside a caller's trial.

mod bookings;
mod earliest;
mod housing;
mod outlook;
mod prospects;
mod room;
mod span;
mod stays;
mod timeline;
mod windows;

pub use windows::Window;

pub(crate) use bookings::{Claim, Moment, Terms};
pub(crate) use earliest::Wanted;
pub(crate) use span::{
    FOREVER, NEVER, Span, Stay, duration, end_of, held_duration, planned_duration,
};

use crate::Result;
use crate::state::{Capacity, Changes, Place, State, TIME_MAX, cell_count};
use crate::storage::{SlotSet, tables};

#[inline(always)]
fn add(cells: &mut [i64], cell: u32, amount: i64) {
    if let Some(cell) = cells.get_mut(cell as usize) {
        *cell = cell.wrapping_add(amount);
    }
}

tables! {
    /// Where the host has given room back, for which bookings are looked at again.
    pub(crate) struct Returns<'a>(nodes: usize) {
        pub nodes: SlotSet<'a> = nodes,
        ;
        pub pools: bool,
    }
}

impl Returns<'_> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && !self.pools
    }

    #[inline(always)]
    pub fn clear(&mut self) -> Result<()> {
        self.pools = false;
        self.nodes.clear()
    }
}

tables! {
    pub(crate) struct Calendar<'a>(capacity: &Capacity) {
        timelines: timeline::Timelines<'a> = capacity,
        entries: bookings::Entries<'a> = capacity,
        outlook: outlook::Outlook<'a> = cell_count(capacity),
        prospects: prospects::Cache<'a> = capacity,
        sweep: earliest::Sweep<'a> = capacity,
        /// Scratch space for sets of nodes.
        seen: SlotSet<'a> = capacity.nodes,
        repeated: SlotSet<'a> = capacity.nodes,
        /// The nodes on which anything could begin sooner than it could, if only for one question.
        revisions: Changes<'a> = capacity,
        /// The nodes that have more room than they had, at any time.
        gains: Changes<'a> = capacity,
        pub returns: Returns<'a> = capacity.nodes,
        ;
        pool_gains: u64,
        /// Whether something may have taken room that a booking counts on.
        pub is_disturbed: bool,
        /// Whether the host may have taken room that a window counts on, or made better room for one.
        pub must_rehouse: bool,
    }
}

impl Calendar<'_> {
    /// Completes a copy, whose rows of cells and log of gains may be laid out differently.
    pub fn relayout(&mut self, state: &State<'_>) -> Result<()> {
        self.gains.forget();
        let places = if self.entries.is_empty() { 0 } else { Place::of(state.nodes.rows.end()).0 };
        (0..places).try_for_each(|place| self.timelines.rebuild(state, Place(place)))
    }

    pub fn rows_in_use(&self) -> u32 {
        self.timelines.holds.len()
    }

    /// The stay that a member has, or had when it last left the calendar.
    #[inline(always)]
    pub fn stay_of(&self, member: u32) -> Result<Stay> {
        self.timelines.stays.of(member)
    }

    /// Takes in a member that has been placed.
    #[inline(always)]
    pub fn enter(&mut self, state: &State<'_>, member: u32, stay: Stay) -> Result<()> {
        self.timelines.enter(state, member, stay)
    }

    /// Lets go of a member that is about to give its room back.
    #[inline(always)]
    pub fn leave(&mut self, state: &State<'_>, member: u32) -> Result<()> {
        self.timelines.leave(state, member)?;
        self.note_member_gain(state, member, true)
    }

    /// Gives a member another stay for the length of one question, or its own again.
    pub fn suppose(&mut self, state: &State<'_>, member: u32, stay: Stay) -> Result<()> {
        self.timelines.leave(state, member)?;
        self.timelines.enter(state, member, stay)
    }

    /// Expects a member that was told to exit to do so at once.
    pub fn expect_exit(&mut self, state: &State<'_>, member: u32) -> Result<()> {
        self.suppose(state, member, Stay::of_exit(state.now))?;
        self.note_member_gain(state, member, false)
    }

    #[inline(always)]
    fn note_member_gain(
        &mut self,
        state: &State<'_>,
        member: u32,
        is_returned: bool,
    ) -> Result<()> {
        if self.timelines.stays.is_in_pools(member)? {
            self.note_gain(Place::POOLS, is_returned)?;
        }
        self.note_gain(Place::of(state.jobs.members.at(member)?.node), is_returned)
    }

    #[inline(always)]
    fn note_gain(&mut self, place: Place, is_returned: bool) -> Result<()> {
        let is_returned = is_returned && !self.is_blank();
        let Some(node) = place.node() else {
            (self.pool_gains, self.returns.pools) =
                (self.pool_gains + 1, self.returns.pools | is_returned);
            return Ok(());
        };
        if is_returned {
            self.returns.nodes.insert(node)?;
        }
        self.gains.record(node)?;
        self.revisions.record(node)
    }

    /// How often a node has gained room, and how often the pools have.
    #[inline(always)]
    pub fn gains(&self) -> [u64; 2] {
        [self.gains.position(), self.pool_gains]
    }

    /// Rises with each gain.
    #[inline(always)]
    pub fn gain_count(&self) -> u64 {
        self.gains.position() + self.pool_gains
    }

    /// The nodes that have gained room since the first of [`Self::gains`] had some value; `None` if
    /// that is too long ago.
    #[inline(always)]
    pub fn gained_since(&self, position: u64) -> Option<impl Iterator<Item = u32>> {
        self.gains.since(position)
    }

    /// Takes in that the host has changed a node, or has put a job or window on one.
    #[inline(always)]
    pub fn note_upheaval(&mut self) {
        (self.is_disturbed, self.must_rehouse) = (true, self.entries.first_window().is_some());
    }

    /// Takes in that a node was added, updated or opened again, or that a pool has another size.
    pub fn reshape(&mut self, state: &mut State<'_>, place: Place) -> Result<()> {
        let mut next = self.timelines.hold_after(place, None);
        while let Some(hold) = next.filter(|_| place != Place::POOLS) {
            state.find_held_devices(&self.timelines.holds.at(hold)?.member)?;
            next = self.timelines.hold_after(place, next);
        }
        self.note_upheaval();
        place.node().map_or(Ok(()), |node| self.timelines.stays.note_node(node))?;
        self.timelines.rebuild(state, place)?;
        self.note_gain(place, true)
    }

    #[inline(always)]
    pub fn remove_past_windows(&mut self, state: &mut State<'_>) -> Result<()> {
        while let Some((window, _)) =
            self.entries.first_window().filter(|&(_, end)| end <= state.now)
        {
            self.remove(state, window, false)?;
        }
        Ok(())
    }

    /// Brings the calendar up to the state's time: members overrun, and bookings that are late
    /// begin now. The outcome does not depend on how often this is done.
    #[inline(always)]
    pub fn advance(&mut self, state: &State<'_>) -> Result<()> {
        let block = &mut 0;
        while let Some(member) = self.timelines.stays.overdue(state, block)? {
            let (stay, row) = (self.stay_of(member)?, state.jobs.members.at(member)?);
            self.suppose(
                state,
                member,
                Stay { end: stay.end_after(state.now, row.leaving != 0), ..stay },
            )?;
            self.is_disturbed = true;
        }
        while let Some((booking, _)) =
            self.entries.first_booking().filter(|&(_, start)| start < state.now)
        {
            self.postpone(state, booking, state.now)?;
            self.is_disturbed = true;
        }
        Ok(())
    }

    /// Whether [`Self::advance`] has nothing to do at a time, and nothing falls due by then.
    #[inline(always)]
    pub fn is_still(&self, time: u64) -> bool {
        self.is_blank()
            || (!self.is_disturbed
                && time < self.next_time()
                && time < self.timelines.stays.first_end)
    }

    /// Whether it has neither a booking nor a window.
    #[inline(always)]
    pub fn is_blank(&self) -> bool {
        self.entries.is_empty()
    }

    /// When time alone next changes anything: [`Self::next_time`], or an overrun that a booking may
    /// have to slip behind.
    #[inline(always)]
    pub fn next_change(&mut self, state: &State<'_>) -> Result<u64> {
        match self.entries.first_booking().filter(|&(_, start)| start <= TIME_MAX) {
            Some(_) => self.timelines.stays.next_end(state, self.next_time()),
            None => Ok(self.next_time()),
        }
    }

    /// When a booking next falls due, or a window passes.
    #[inline(always)]
    pub fn next_time(&self) -> u64 {
        let time = |entry: Option<(u32, u64)>| entry.map_or(NEVER, |(_, time)| time);
        time(self.entries.first_booking()).min(time(self.entries.first_window()))
    }
}
