//! Rows that come and go, and the two ways to point at one.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::{Carver, Column, Spent};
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
    /// Whether rows have generations. Without them, none is found by id or known to be live.
    const IS_NAMED: bool = true;

    fn new(slot: u32, generation: u32) -> Self;
    fn parts(self) -> (u32, u32);
}

/// The id of rows that the host never names. Their table is full only where a capacity counts them.
#[derive(Clone, Copy)]
pub(crate) struct Unnamed;

impl Id for Unnamed {
    const STALE: Error = Error::Internal;
    const FULL: Error = Error::MembersFull;
    const IS_NAMED: bool = false;

    fn new(_: u32, _: u32) -> Self {
        Self
    }

    fn parts(self) -> (u32, u32) {
        (0, 0)
    }
}

/// Rows whose slots are reused. The kernel points at them by slot, and the host by id.
/// The first four bytes of a removed row link it to the next free one.
pub(crate) struct Table<'a, T, I> {
    rows: Column<'a, T>,
    generations: Column<'a, u32>,
    first_free: Link,
    /// No slot from here on has been used.
    end: u32,
    len: u32,
    id: core::marker::PhantomData<I>,
}

impl<'a, T: Pod, I: Id> Table<'a, T, I> {
    pub const fn bytes(len: usize) -> usize {
        Column::<T>::bytes(len).saturating_add(Column::<u32>::bytes(if I::IS_NAMED {
            len
        } else {
            0
        }))
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, len: usize) -> Self {
        let rows = Column::carve(carver, len);
        let generations = Column::carve(carver, if I::IS_NAMED { len } else { 0 });
        Self { rows, generations, first_free: Link::NONE, end: 0, len: 0, id: Default::default() }
    }

    pub fn copy_from(&mut self, source: &Table<'_, T, I>) -> Result<()> {
        (self.first_free, self.end, self.len) = (source.first_free, source.end, source.len);
        self.rows.copy_from(&source.rows)?;
        self.generations.copy_from(&source.generations)
    }

    pub fn move_from(&mut self, source: &mut Table<'_, T, I>, spent: Spent<'_>) -> Result<()> {
        (self.first_free, self.end, self.len) = (source.first_free, source.end, source.len);
        self.rows.move_from(&mut source.rows, spent)?;
        self.generations.move_from(&mut source.generations, spent)
    }

    pub fn capacity(&self) -> usize {
        self.rows.len()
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
        if !self.first_free.is_none() {
            self.first_free = bytemuck::cast(*self.next_free(index)?);
        }
        self.age(index, 1);
        self.end = self.end.max(index + 1);
        self.len += 1;
        *self.rows.at_mut(index)? = row;
        Ok(index)
    }

    #[inline(always)]
    fn next_free(&mut self, index: u32) -> Result<&mut [u8; 4]> {
        bytemuck::bytes_of_mut(self.rows.at_mut(index)?).first_chunk_mut().ok_or(Error::Internal)
    }

    #[inline(always)]
    fn age(&mut self, index: u32, steps: i32) {
        if let Some(generation) = self.generations.get_mut(index as usize).filter(|_| I::IS_NAMED) {
            *generation = generation.wrapping_add_signed(steps);
        }
    }

    /// Lets a row that was removed before anyone saw its id give that id to the next.
    pub fn reuse_id(&mut self, index: u32) {
        self.age(index, -2);
    }

    #[inline]
    pub fn remove(&mut self, index: u32) -> Result<()> {
        *self.next_free(index)? = bytemuck::cast(self.first_free);
        self.age(index, 1);
        self.first_free = Link::to(index);
        self.len -= 1;
        Ok(())
    }

    /// The slot of an id that came from the host.
    #[inline(always)]
    pub fn find(&self, id: I) -> Result<u32> {
        let (index, generation) = id.parts();
        match self.generations.get(index as usize) {
            Some(&own) if own == generation && generation % 2 == 1 => Ok(index),
            _ => Err(I::STALE),
        }
    }

    #[inline(always)]
    pub fn id(&self, index: u32) -> Result<I> {
        Ok(I::new(index, *self.generations.at(index)?))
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
        const { assert!(I::IS_NAMED) };
        self.generations.get(index as usize).is_some_and(|generation| generation % 2 == 1)
    }

    /// The ids of live rows, in slot order.
    pub fn ids(&self) -> impl Iterator<Item = I> {
        let slots = (0..self.end).zip(self.generations.iter().copied());
        slots.filter(|(_, generation)| generation % 2 == 1).map(|(slot, own)| I::new(slot, own))
    }
}
