//! Trying something out on the state, and undoing it.

use super::{
    BLOCK, Capacity, Direction, Mark, Place, Placement, PlanBuffer, ResourceKind, State, Victim,
    cell_count, column,
};
use crate::storage::{Grid, SlotSet, Stack, bit, tables};
use crate::{Error, Result};

tables! {
    /// What trials have changed, besides their placements and lifts.
    pub(crate) struct Journal<'a>(capacity: &Capacity) {
        /// The places whose room was set, and what it was. Only one trial at a time sets any.
        places: SlotSet<'a> = Place::count(capacity),
        rooms: Grid<'a, i64> = (Place::count(capacity), cell_count(capacity)),
        excluded: Stack<'a, u32> = capacity.nodes,
    }
}

/// Applies placements, lifts members, sets room and rules nodes out, and undoes it all when it is dropped. The rows that it
/// adds to the buffer are its journal, and stay there as its result. Trials nest.
pub(crate) struct Trial<'t, 'a, 'b> {
    pub state: &'t mut State<'a>,
    pub rows: &'t mut PlanBuffer<'b>,
    /// Where its own rows start.
    pub start: Mark,
    lifted_start: usize,
    /// Whether a seated placement rules its node out for the others.
    exclusive: bool,
    /// Once it has used the journal: how many nodes were excluded before, and whether it set room.
    journal: Option<(usize, bool)>,
    mutes: bool,
}

impl<'t, 'a, 'b> Trial<'t, 'a, 'b> {
    #[inline]
    pub fn new(state: &'t mut State<'a>, rows: &'t mut PlanBuffer<'b>, exclusive: bool) -> Self {
        let (start, lifted_start) = (rows.mark(), state.lifted.len());
        Self { start, lifted_start, state, rows, exclusive, journal: None, mutes: false }
    }

    /// Keeps its changes out of the log that caches catch up from. Call it before any change, and
    /// search only by first fit, which reads no cache of its own.
    #[inline]
    pub fn mute(&mut self) {
        self.mutes |= !core::mem::replace(&mut self.state.changes.is_muted, true);
    }

    /// Rules a node out.
    pub fn exclude(&mut self, node: u32) -> Result<()> {
        if self.state.nodes.blocks.at(node / BLOCK)?.excluded & bit(node) != 0 {
            return Ok(());
        }
        self.journal.get_or_insert((self.state.journal.excluded.len(), false));
        self.state.journal.excluded.push(node).ok_or(Error::Internal)?;
        self.state.set_excluded(node, true)
    }

    fn save_room(&mut self, place: Place) -> Result<()> {
        let state = &mut *self.state;
        self.journal.get_or_insert((state.journal.excluded.len(), true)).1 = true;
        if state.journal.places.insert(place.0)? {
            for cell in 0..state.journal.rooms.width() as u32 {
                *state.journal.rooms.at_mut(place.0, cell)? = state.room(place, cell);
            }
        }
        place.node().map_or(Ok(()), |node| state.changes.record(node))
    }

    /// Sets what is free of each of a place's cells.
    pub fn set_room(&mut self, place: Place, room: &[i64]) -> Result<()> {
        self.save_room(place)?;
        for (cell, &room) in (0u32..).zip(room) {
            let is_pool =
                self.state.resources.kind(cell.wrapping_sub(1)).is_ok_and(ResourceKind::is_pool);
            if is_pool == (place == Place::POOLS) {
                self.state.set_room(place, cell, room)?;
            }
        }
        Ok(())
    }

    /// Makes these nodes, and no others, hold a machine pool.
    pub fn set_holders(&mut self, pool: u32, holders: &SlotSet<'_>) -> Result<()> {
        let mut left = self.state.resources.rows.at(pool)?.spec.total as i64;
        for node in 0..self.state.nodes.rows.end() {
            let holds = holders.mask(node / BLOCK) & bit(node) != 0;
            if holds != (self.state.nodes.free(pool, node)? > 0) {
                self.save_room(Place::of(node))?;
                self.state.set_room(Place::of(node), column(pool), holds.into())?;
            }
            left -= i64::from(holds);
        }
        self.save_room(Place::POOLS)?;
        self.state.set_room(Place::POOLS, column(pool), left)
    }

    #[inline(never)]
    fn undo_journal(&mut self, (excluded, has_rooms): (usize, bool)) -> Result<()> {
        let state = &mut *self.state;
        while state.journal.excluded.len() > excluded
            && let Some(node) = state.journal.excluded.pop()
        {
            state.set_excluded(node, false)?;
        }
        while has_rooms && let Some(place) = state.journal.places.pop()?.map(Place) {
            for cell in 0..state.journal.rooms.width() as u32 {
                state.set_room(place, cell, *state.journal.rooms.at(place.0, cell)?)?;
            }
            place.node().map_or(Ok(()), |node| state.changes.record(node))?;
        }
        Ok(())
    }

    /// The indexes of its own placements.
    pub fn placements(&self) -> core::ops::Range<usize> {
        self.start.placements..self.rows.placements.len()
    }

    /// Applies one of its placements, or takes it off again.
    #[inline]
    pub fn set_seated(&mut self, index: usize, seated: bool) -> Result<()> {
        let placement = self.rows.placements.at_mut(index)?;
        if core::mem::replace(&mut placement.seated, seated.into()).is_set() == seated {
            return Ok(());
        }
        let placement: Placement = *placement;
        let (node, direction) =
            (placement.node.slot(), if seated { Direction::Take } else { Direction::Give });
        self.state.apply_all(&placement, self.rows.grants_of(&placement)?, direction)?;
        if self.exclusive { self.state.set_excluded(node, seated) } else { Ok(()) }
    }

    /// Takes a member off its node, unless it is off already.
    #[inline]
    pub fn lift(&mut self, member: u32) -> Result<()> {
        if self.state.jobs.members.at(member)?.lifted != 0 {
            return Ok(());
        }
        self.state.lifted.push(member).ok_or(Error::Internal)?;
        self.state.set_lifted(member, true)
    }

    #[inline]
    pub fn lift_job(&mut self, job: u32) -> Result<()> {
        let mut next = self.state.first_member(job)?;
        while let Some(member) = next {
            self.lift(member)?;
            next = self.state.jobs.of_job.after(member);
        }
        Ok(())
    }

    /// Lifts those of a job's members that were told to exit.
    pub fn lift_leaving(&mut self, job: u32) -> Result<()> {
        let mut next = self.state.first_member(job)?;
        while let Some(member) = next {
            if self.state.jobs.members.at(member)?.leaving != 0 {
                self.lift(member)?;
            }
            next = self.state.jobs.of_job.after(member);
        }
        Ok(())
    }

    /// Lifts what a victim gives up.
    pub fn lift_victim(&mut self, victim: &Victim) -> Result<()> {
        match victim.shrinks.is_set() {
            true => self.lift(self.state.member_of(victim)?),
            false => self.lift_job(victim.job.slot()),
        }
    }

    /// Puts a lifted victim back for now, or lifts it again. With `counts_on_exits`, members that
    /// were already leaving stay off their nodes.
    pub fn set_victim_lifted(
        &mut self,
        victim: &Victim,
        lifted: bool,
        counts_on_exits: bool,
    ) -> Result<()> {
        if victim.shrinks.is_set() {
            return self.state.set_lifted(self.state.member_of(victim)?, lifted);
        }
        let mut next = self.state.first_member(victim.job.slot())?;
        while let Some(member) = next {
            if !counts_on_exits || self.state.jobs.members.at(member)?.leaving == 0 {
                self.state.set_lifted(member, lifted)?;
            }
            next = self.state.jobs.of_job.after(member);
        }
        Ok(())
    }

    /// Puts a lifted member back for now, or lifts it again.
    #[inline]
    pub fn set_member_lifted(&mut self, member: u32, lifted: bool) -> Result<()> {
        self.state.set_lifted(member, lifted)
    }

    /// The number of members that it has lifted, for [`Self::lower_to`].
    pub fn lift_mark(&self) -> usize {
        self.state.lifted.len()
    }

    /// Puts back every member that was lifted since the mark.
    #[inline]
    pub fn lower_to(&mut self, mark: usize) -> Result<()> {
        while self.state.lifted.len() > mark
            && let Some(member) = self.state.lifted.pop()
        {
            self.state.set_lifted(member, false)?;
        }
        Ok(())
    }

    #[inline]
    fn undo(&mut self) -> Result<()> {
        self.placements().try_for_each(|index| self.set_seated(index, false))?;
        self.journal.take().map_or(Ok(()), |journal| self.undo_journal(journal))?;
        self.lower_to(self.lifted_start)
    }

    /// Undoes everything and forgets its rows.
    #[inline]
    pub fn reset(&mut self) -> Result<()> {
        self.undo()?;
        self.rows.truncate(self.start);
        Ok(())
    }
}

impl Drop for Trial<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        // Undoing touches only rows that doing has touched, so it cannot fail.
        let undone = self.undo();
        debug_assert_eq!(undone, Ok(()));
        self.state.changes.is_muted &= !self.mutes;
    }
}

impl State<'_> {
    #[inline]
    fn set_lifted(&mut self, member: u32, lifted: bool) -> Result<()> {
        let row = self.jobs.members.at_mut(member)?;
        if core::mem::replace(&mut row.lifted, lifted.into()) == u8::from(lifted) {
            return Ok(());
        }
        let (step, direction) = if lifted { (1, Direction::Give) } else { (-1, Direction::Take) };
        if row.leaving == 0 {
            let job = self.jobs.rows.at_mut(row.job)?;
            job.size = job.size.wrapping_add_signed(-step);
        }
        self.nodes.mark(row.node, |block| &mut block.reshuffled, true)?;
        self.apply_member(member, direction)
    }
}
