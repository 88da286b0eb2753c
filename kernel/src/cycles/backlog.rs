//! The steps that wait, in the order in which they are considered.

use bytemuck::{Pod, Zeroable};

use super::NO_NUMBER;
use crate::Result;
use crate::storage::{Column, tables};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct WaitingStep {
    /// The lowest turn goes first, and of equal turns the lowest step.
    pub turn: u64,
    pub step: u32,
    pub work: f32,
}

impl WaitingStep {
    #[inline(always)]
    fn is_before(&self, other: &Self) -> bool {
        let key = |waiting: &Self| u128::from(waiting.turn) << 32 | u128::from(waiting.step);
        key(self) < key(other)
    }
}

tables! {
    /// A heap, from which steps are drawn into a sorted row only when a plan looks that far. They
    /// stay there, so the next plan reads them at no cost.
    pub(super) struct Backlog<'a>(steps: u32) {
        heap: Column<'a, WaitingStep> = steps as usize,
        drawn: Column<'a, WaitingStep> = steps as usize,
        ;
        heap_len: u32,
        drawn_start: u32,
        drawn_end: u32,
        /// A step taken from the row leaves a gap. All gaps lie before this position.
        gaps_end: u32,
        len: u32,
        work: f64,
    }
}

impl Backlog<'_> {
    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn work(&self) -> f64 {
        self.work
    }

    /// Adds a step, which voids every position.
    pub fn push(&mut self, waiting: WaitingStep) -> Result<()> {
        for position in self.rewind()?..self.drawn_end {
            self.heap_push(*self.drawn.at(position)?)?;
        }
        (self.drawn_start, self.drawn_end, self.gaps_end) = (0, 0, 0);
        self.len += 1;
        self.work += f64::from(waiting.work);
        self.heap_push(waiting)
    }

    /// Closes the gaps, which voids every position, and returns that of the first step.
    #[inline]
    pub fn rewind(&mut self) -> Result<u32> {
        let mut start = self.gaps_end;
        for position in (self.drawn_start..self.gaps_end).rev() {
            let waiting = *self.drawn.at(position)?;
            if waiting.step != NO_NUMBER {
                start -= 1;
                *self.drawn.at_mut(start)? = waiting;
            }
        }
        (self.drawn_start, self.gaps_end) = (start, start);
        Ok(start)
    }

    /// The work of the step at a position, which is at most one past those looked at so far.
    #[inline]
    pub fn work_at(&mut self, position: u32) -> Result<Option<f32>> {
        if position == self.drawn_end {
            if self.heap_len == 0 {
                return Ok(None);
            }
            *self.drawn.at_mut(position)? = self.heap_pop()?;
            self.drawn_end += 1;
        }
        Ok(Some(self.drawn.at(position)?.work))
    }

    /// Removes a step that has been looked at. Other positions stay valid.
    #[inline]
    pub fn take(&mut self, position: u32) -> Result<WaitingStep> {
        let place = self.drawn.at_mut(position)?;
        let waiting = *place;
        place.step = NO_NUMBER;
        self.gaps_end = self.gaps_end.max(position + 1);
        self.len -= 1;
        // Starting afresh keeps rounding errors from adding up over the cycles.
        self.work = if self.len == 0 { 0.0 } else { self.work - f64::from(waiting.work) };
        Ok(waiting)
    }

    /// Removes the first step, which voids every position.
    pub fn pop(&mut self) -> Result<Option<WaitingStep>> {
        let first = self.rewind()?;
        self.work_at(first)?.map(|_| self.take(first)).transpose()
    }

    #[inline]
    fn heap_push(&mut self, waiting: WaitingStep) -> Result<()> {
        self.heap_len += 1;
        self.sift_up(self.heap_len - 1, waiting)
    }

    /// Sinks the hole to the bottom first, which takes no branch that is hard to predict.
    fn heap_pop(&mut self) -> Result<WaitingStep> {
        self.heap_len -= 1;
        let (first, last) = (*self.heap.at(0)?, *self.heap.at(self.heap_len)?);
        let mut hole = 0;
        while hole < self.heap_len / 2 {
            let left = 2 * hole + 1;
            let child = left + u32::from(self.heap.at(left + 1)?.is_before(self.heap.at(left)?));
            *self.heap.at_mut(hole)? = *self.heap.at(child)?;
            hole = child;
        }
        self.sift_up(hole, last)?;
        Ok(first)
    }

    #[inline]
    fn sift_up(&mut self, mut hole: u32, waiting: WaitingStep) -> Result<()> {
        while hole > 0 {
            let parent = *self.heap.at((hole - 1) / 2)?;
            if !waiting.is_before(&parent) {
                break;
            }
            *self.heap.at_mut(hole)? = parent;
            hole = (hole - 1) / 2;
        }
        *self.heap.at_mut(hole)? = waiting;
        Ok(())
    }
}
