//! Rows that come and go, and the two ways to point at one.

use bytemuck::{Pod, Zeroable};

use super::{Carver, Column};
use crate::{Error, Result};

/// An optional index whose zero is "none", so that zeroed rows are unlinked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Link(u32);

impl Link {
    pub(crate) const NONE: Self = Self(0);

    #[inline(always)]
    pub const fn to(index: u32) -> Self {
        Self(index.wrapping_add(1))
    }

    #[inline(always)]
    pub const fn get(self) -> Option<u32> {
        self.0.checked_sub(1)
    }

    /// For looking a row up with one check: no table is long enough to have a row for none.
    #[inline(always)]
    pub(super) const fn place(self) -> usize {
        self.0.wrapping_sub(1) as usize
    }

    #[inline(always)]
    pub const fn is_none(self) -> bool {
        self.0 == 0
    }
}

impl From<Option<u32>> for Link {
    #[inline(always)]
    fn from(index: Option<u32>) -> Self {
        index.map_or(Self::NONE, Self::to)
    }
}

/// A slot and the generation that its row had. A live generation is odd, so zero is no id.
pub(crate) trait Id: Copy {
    const STALE: Error;
    const FULL: Error;

    fn new(slot: u32, generation: u32) -> Self;
    fn parts(self) -> (u32, u32);
}

/// The id of rows that the host never names. Their table is full only where a capacity counts them.
#[derive(Clone, Copy)]
pub(crate) struct Unnamed;

impl Id for Unnamed {
    const STALE: Error = Error::Internal;
    const FULL: Error = Error::MembersFull;

    fn new(_: u32, _: u32) -> Self {
        Self
    }

    fn parts(self) -> (u32, u32) {
        (0, 0)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    generation: u32,
    next_free: Link,
}

/// Rows whose slots are reused. The kernel points at them by slot, and the host by id.
pub(crate) struct Table<'a, T, I> {
    rows: Column<'a, T>,
    slots: Column<'a, Slot>,
    first_free: Link,
    /// No slot from here on has been used.
    end: u32,
    len: u32,
    id: core::marker::PhantomData<I>,
}

impl<'a, T: Pod, I: Id> Table<'a, T, I> {
    pub const fn bytes(len: usize) -> usize {
        Column::<T>::bytes(len).saturating_add(Column::<Slot>::bytes(len))
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, len: usize) -> Self {
        let (rows, slots) = (Column::carve(carver, len), Column::carve(carver, len));
        Self { rows, slots, first_free: Link::NONE, end: 0, len: 0, id: Default::default() }
    }

    pub fn copy_from(&mut self, source: &Table<'_, T, I>) -> Result<()> {
        (self.first_free, self.end, self.len) = (source.first_free, source.end, source.len);
        self.rows.copy_from(&source.rows)?;
        self.slots.copy_from(&source.slots)
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn end(&self) -> u32 {
        self.end
    }

    #[inline]
    pub fn check_room(&self, rows: usize) -> Result<()> {
        if self.rows.len() - self.len as usize >= rows { Ok(()) } else { Err(I::FULL) }
    }

    #[inline]
    pub fn insert(&mut self, row: T) -> Result<u32> {
        self.check_room(1)?;
        let index = self.first_free.get().unwrap_or(self.end);
        let slot = self.slots.at_mut(index)?;
        slot.generation = slot.generation.wrapping_add(1);
        self.first_free = core::mem::take(&mut slot.next_free);
        self.end = self.end.max(index + 1);
        self.len += 1;
        *self.rows.at_mut(index)? = row;
        Ok(index)
    }

    /// Lets a row that was removed before anyone saw its id give that id to the next.
    pub fn reuse_id(&mut self, index: u32) -> Result<()> {
        self.slots.at_mut(index).map(|slot| slot.generation = slot.generation.wrapping_sub(2))
    }

    #[inline]
    pub fn remove(&mut self, index: u32) -> Result<()> {
        let slot = self.slots.at_mut(index)?;
        *slot = Slot { generation: slot.generation.wrapping_add(1), next_free: self.first_free };
        self.first_free = Link::to(index);
        self.len -= 1;
        Ok(())
    }

    /// The slot of an id that came from the host.
    #[inline(always)]
    pub fn find(&self, id: I) -> Result<u32> {
        let (index, generation) = id.parts();
        match self.slots.get(index as usize) {
            Some(slot) if slot.generation == generation && generation % 2 == 1 => Ok(index),
            _ => Err(I::STALE),
        }
    }

    #[inline(always)]
    pub fn id(&self, index: u32) -> Result<I> {
        Ok(I::new(index, self.slots.at(index)?.generation))
    }

    #[inline(always)]
    pub fn at(&self, index: u32) -> Result<&T> {
        self.rows.at(index)
    }

    #[inline(always)]
    pub fn at_mut(&mut self, index: u32) -> Result<&mut T> {
        self.rows.at_mut(index)
    }

    #[inline]
    pub fn is_live(&self, index: u32) -> bool {
        self.slots.get(index as usize).is_some_and(|slot| slot.generation % 2 == 1)
    }

    /// The ids of live rows, in slot order.
    pub fn ids(&self) -> impl Iterator<Item = I> {
        let slots = (0..self.end).zip(self.slots.iter());
        slots
            .filter(|(_, slot)| slot.generation % 2 == 1)
            .map(|(i, slot)| I::new(i, slot.generation))
    }
}
