//! Sequences: doubly linked lists of slots, and a bounded stack of rows.

use core::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

use super::{Carver, Column, Link, Spent, tables};
use crate::{Error, Result};

/// The two ends of one list, which its owner keeps.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct List {
    pub first: Link,
    pub last: Link,
}

tables! {
    /// Threads another table's slots on lists. A slot is on at most one of them.
    pub(crate) struct Lists<'a>(slots: usize) {
        neighbours: Column<'a, [Link; 2]> = slots,
    }
}

impl Lists<'_> {
    #[inline(always)]
    pub fn push(&mut self, list: &mut List, index: u32) -> Result<()> {
        *self.neighbours.at_mut(index)? = [list.last, Link::NONE];
        *self.neighbours.get_mut(list.last.place()).map_or(&mut list.first, |last| &mut last[1]) =
            Link::to(index);
        list.last = Link::to(index);
        Ok(())
    }

    /// Puts a slot behind another, or with `None` first.
    #[inline]
    pub fn insert_after(&mut self, list: &mut List, before: Option<u32>, index: u32) -> Result<()> {
        let hook = before
            .map_or(Ok(&mut list.first), |before| Ok(&mut self.neighbours.at_mut(before)?[1]))?;
        let after = core::mem::replace(hook, Link::to(index));
        *self.neighbours.at_mut(index)? = [Link::from(before), after];
        *self.neighbours.get_mut(after.place()).map_or(&mut list.last, |after| &mut after[0]) =
            Link::to(index);
        Ok(())
    }

    #[inline(always)]
    pub fn remove(&mut self, list: &mut List, index: u32) -> Result<()> {
        let [before, after] = *self.neighbours.at(index)?;
        *self.neighbours.get_mut(before.place()).map_or(&mut list.first, |before| &mut before[1]) =
            after;
        *self.neighbours.get_mut(after.place()).map_or(&mut list.last, |after| &mut after[0]) =
            before;
        Ok(())
    }

    /// [`Self::push`] for a *ring*: a list whose owner keeps only the first slot, which points back
    /// at the last.
    #[inline(always)]
    pub fn push_on_ring(&mut self, first: &mut Link, index: u32) -> Result<()> {
        let mut list = self.open_ring(*first);
        self.push(&mut list, index).map(|()| *first = self.close_ring(list))
    }

    #[inline(always)]
    pub fn remove_from_ring(&mut self, first: &mut Link, index: u32) -> Result<()> {
        let mut list = self.open_ring(*first);
        self.remove(&mut list, index).map(|()| *first = self.close_ring(list))
    }

    #[inline(always)]
    pub fn last_of_ring(&self, first: Link) -> Option<u32> {
        self.neighbours.get(first.place())?[0].get()
    }

    #[inline(always)]
    fn open_ring(&mut self, first: Link) -> List {
        let own = self.neighbours.get_mut(first.place());
        List { first, last: own.map_or(Link::NONE, |own| core::mem::take(&mut own[0])) }
    }

    #[inline(always)]
    fn close_ring(&mut self, list: List) -> Link {
        if let Some(first) = self.neighbours.get_mut(list.first.place()) {
            first[0] = list.last;
        }
        list.first
    }

    #[inline(always)]
    pub fn after(&self, index: u32) -> Option<u32> {
        self.neighbours.get(index as usize)?[1].get()
    }

    #[inline(always)]
    pub fn iter(&self, list: List) -> impl Iterator<Item = u32> {
        core::iter::successors(list.first.get(), |&index| self.after(index))
    }
}

/// The first rows of a column, as a slice.
pub(crate) struct Stack<'a, T> {
    rows: &'a mut [T],
    len: usize,
}

impl<'a, T: Pod> Stack<'a, T> {
    pub const fn bytes(len: usize) -> usize {
        Column::<T>::bytes(len)
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, len: usize) -> Self {
        Self::over(carver.take(len))
    }

    pub fn over(rows: &'a mut [T]) -> Self {
        Self { rows, len: 0 }
    }

    /// Gives up all its room, in use or not, in two parts.
    pub fn split_room(self, at: usize) -> Result<(&'a mut [T], &'a mut [T])> {
        self.rows.split_at_mut_checked(at).ok_or(Error::BufferTooSmall)
    }

    pub fn copy_from(&mut self, source: &Stack<'_, T>) -> Result<()> {
        self.clear();
        source.iter().try_for_each(|&row| self.push(row).ok_or(Error::BufferTooSmall))
    }

    pub fn move_from(&mut self, source: &mut Stack<'_, T>, _: Spent<'_>) -> Result<()> {
        self.copy_from(source)
    }

    pub fn capacity(&self) -> usize {
        self.rows.len()
    }

    /// `None` if the stack is full.
    #[inline(always)]
    #[must_use]
    pub fn push(&mut self, row: T) -> Option<()> {
        *self.rows.get_mut(self.len)? = row;
        self.len += 1;
        Some(())
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        self.rows.get(self.len).copied()
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Drops the rows from `start` on that fail `keep`.
    pub fn retain_from(&mut self, start: usize, mut keep: impl FnMut(&T) -> bool) {
        let end = self.len;
        self.truncate(start);
        for index in start..end {
            if self.rows.get(index).is_some_and(&mut keep) {
                if let Ok([from, to]) = self.rows.get_disjoint_mut([index, self.len]) {
                    *to = *from;
                }
                self.len += 1;
            }
        }
    }

    #[inline(always)]
    pub fn at(&self, index: usize) -> Result<&T> {
        self.get(index).ok_or(Error::Internal)
    }

    #[inline(always)]
    pub fn at_mut(&mut self, index: usize) -> Result<&mut T> {
        self.get_mut(index).ok_or(Error::Internal)
    }

    /// The rows from `start` on.
    #[inline(always)]
    pub fn since(&self, start: usize) -> &[T] {
        self.rows.get(start..self.len).unwrap_or_default()
    }
}

/// With no room.
impl<T> Default for Stack<'_, T> {
    fn default() -> Self {
        Self { rows: Default::default(), len: 0 }
    }
}

impl<T> Deref for Stack<'_, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.rows.get(..self.len).unwrap_or_default()
    }
}

impl<T> DerefMut for Stack<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        self.rows.get_mut(..self.len).unwrap_or_default()
    }
}
