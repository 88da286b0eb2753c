//! A priority queue that gives its least row first.

use bytemuck::Pod;

use super::sort::sift_down;
use super::{Carver, Spent, Stack};
use crate::Result;

pub(crate) struct Heap<'a, T>(Stack<'a, T>);

impl<'a, T: Pod + Ord> Heap<'a, T> {
    pub const fn bytes(len: usize) -> usize {
        Stack::<T>::bytes(len)
    }

    pub fn carve(carver: &mut Carver<'a>, len: usize) -> Self {
        Self(Stack::carve(carver, len))
    }

    pub fn copy_from(&mut self, source: &Heap<'_, T>) -> Result<()> {
        self.0.copy_from(&source.0)
    }

    pub fn move_from(&mut self, source: &mut Heap<'_, T>, spent: Spent<'_>) -> Result<()> {
        self.0.move_from(&mut source.0, spent)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn least(&self) -> Option<T> {
        self.0.first().copied()
    }

    /// `None` if the heap is full.
    #[inline]
    #[must_use]
    pub fn push(&mut self, row: T) -> Option<()> {
        let mut place = self.0.len();
        self.0.push(row)?;
        while let Ok([above, below]) = self.0.get_disjoint_mut([place.saturating_sub(1) / 2, place])
            && *below < *above
        {
            core::mem::swap(above, below);
            place = (place - 1) / 2;
        }
        Some(())
    }

    #[inline]
    pub fn remove_least(&mut self) {
        if let Some(last) = self.0.pop() {
            self.replace_least(last);
        }
    }

    #[inline]
    pub fn replace_least(&mut self, row: T) {
        if let Some(least) = self.0.first_mut() {
            *least = row;
        }
        sift_down(&mut self.0, 0, &mut |a, b| b < a);
    }
}
