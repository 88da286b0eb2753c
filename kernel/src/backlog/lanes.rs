//! The waiting jobs by where they could run. A *class* is a set of nodes, and a *lane* has one
//! queue's jobs of one class. Only a lane's *front*, its first job without a booking, may book.

use bytemuck::{Pod, Zeroable};

use super::lines::line_count;
use crate::Result;
use crate::state::{Capacity, least};
use crate::storage::{Column, Directory, Forest, Link, List, Lists, tables};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Class {
    /// Its lanes that have a front, by that job's claim.
    pub(super) fronts: Link,
    /// Scratch space for a caller that goes through the classes.
    pub note: u32,
    pub step: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Lane {
    pub(super) lines: List,
    pub(super) booked: List,
    pub front: Link,
    pub queue: u32,
    pub class: u32,
    padding: u32,
    /// Scratch space, as a class's.
    pub step: u64,
}

impl Lane {
    #[inline(always)]
    pub(super) fn new(queue: u32, class: u32) -> Self {
        Self { queue, class, ..Self::zeroed() }
    }
}

const fn lane_count(capacity: &Capacity) -> usize {
    least(capacity.jobs, capacity.requests.saturating_mul(capacity.queues))
}

tables! {
    pub(crate) struct Lanes<'a>(capacity: &Capacity) {
        pub classes: Directory<'a, Class> = least(capacity.jobs, capacity.requests),
        pub rows: Directory<'a, Lane> = lane_count(capacity),
        pub(super) by_claim: Forest<'a> = lane_count(capacity),
        pub(super) lines: Lists<'a> = line_count(capacity),
        of_queue: Lists<'a> = lane_count(capacity),
        queues: Column<'a, List> = capacity.queues,
    }
}

impl Lanes<'_> {
    /// Adds a line or a booked job to a lane's users.
    #[inline(always)]
    pub(super) fn enter(&mut self, lane: u32, queue: u32, class: u32) -> Result<()> {
        if self.rows.enter(lane)? {
            *self.rows.at_mut(lane)? = Lane::new(queue, class);
            self.of_queue.push(self.queues.at_mut(queue)?, lane)?;
            self.classes.enter(class)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, lane: u32) -> Result<()> {
        if self.rows.leave(lane)? {
            let Lane { queue, class, .. } = *self.rows.at(lane)?;
            self.of_queue.remove(self.queues.at_mut(queue)?, lane)?;
            self.classes.leave(class)?;
        }
        Ok(())
    }

    /// A class's lane whose front has the best claim, or the one after another.
    #[inline(always)]
    pub fn next_of(&self, class: u32, after: Option<u32>) -> Result<Option<u32>> {
        Ok(match after {
            Some(lane) => self.by_claim.after(lane),
            None => self.by_claim.first(self.classes.at(class)?.fronts),
        })
    }

    /// A lane's first line, or the one after another.
    #[inline(always)]
    pub fn next_line(&self, lane: u32, after: Option<u32>) -> Result<Option<u32>> {
        Ok(after.map_or(self.rows.at(lane)?.lines.first.get(), |line| self.lines.after(line)))
    }

    pub fn fronts_of(&self, queue: u32) -> Result<impl Iterator<Item = u32>> {
        Ok(self
            .of_queue
            .iter(*self.queues.at(queue)?)
            .filter_map(|lane| self.rows.at(lane).ok()?.front.get()))
    }
}
