//! The waiting jobs by what they ask for, so that those which might fit are found without a look at
//! the others. A *line* has the jobs of one shape, queue, access and group of limits, in order of
//! precedence. Jobs that gain points with age have lines of their own, in which they keep their order.

use bytemuck::{Pod, Zeroable};

use super::Precedence;
use super::nature::FIGURES;
use crate::state::{Capacity, Flag, least};
use crate::storage::{Directory, Forest, Grid, Link, tables};
use crate::{Error, Result};

/// The shortest time that a job could run for, and then its figures.
pub(crate) type Weights = [u64; 1 + FIGURES];

/// Lines whose jobs stand still, and those whose jobs gain points with age.
pub(crate) const LINE_KINDS: usize = 2;

/// What a shape's jobs lacked when they were last looked at.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sleep {
    /// The calendar's counts of gains at that time: on nodes, and in the pools.
    pub position: u64,
    pub pool_gains: u64,
    /// None of them starts until nodes have gained room for this many members, or a pool any.
    pub missing: u64,
}

impl Sleep {
    pub const AWAKE: Self = Self { position: 0, pool_gains: 0, missing: 0 };
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Shape {
    /// None of its jobs is more urgent.
    pub urgency: u64,
    pub lines: Link,
    pub(super) padding: u32,
    pub sleep: Sleep,
    /// The number of members.
    pub size: u32,
    /// Whether any has had the use of an advance reservation.
    pub has_access: Flag,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Line {
    /// The step of a round in which its jobs up to `tried` have had their turns.
    pub step: u64,
    /// That of its first job's ticket. [`Backlog::line`](super::Backlog::line) takes the points off.
    pub precedence: Precedence,
    pub tried: Link,
    pub(super) root: Link,
    pub first: u32,
    pub queue: u32,
    pub access: u32,
    pub shape: u32,
    pub lane: u32,
    /// 1 if its jobs gain points with age, and otherwise 0.
    pub(super) kind: u32,
}

/// A little more than a line for each request, queue and group of limits, since few jobs have an access.
pub(super) const fn line_count(capacity: &Capacity) -> usize {
    least(capacity.jobs, super::lanes::lane_count(capacity).saturating_add(1024))
}

tables! {
    pub(crate) struct Lines<'a>(capacity: &Capacity) {
        pub shapes: Directory<'a, Shape> = least(capacity.jobs, capacity.requests),
        /// For each shape, what a member takes of each resource at the least.
        pub floors: Grid<'a, i64> = (least(capacity.jobs, capacity.requests), capacity.resources),
        pub rows: Directory<'a, Line> = line_count(capacity),
        /// Each shape's lines, with the least weights of their jobs.
        pub of_shape: Forest<'a, { 1 + FIGURES }> = line_count(capacity),
        pub jobs: Forest<'a, { 1 + FIGURES }> = capacity.jobs,
    }
}

impl Line {
    #[inline(always)]
    pub(super) fn new(first: u32, (queue, access): (u32, u32), (shape, lane): (u32, u32)) -> Self {
        Self { first, queue, access, shape, lane, ..Self::zeroed() }
    }

    #[inline(always)]
    pub fn root(&self) -> Link {
        self.root
    }
}

impl Lines<'_> {
    /// A shape's first line, or the one after another.
    #[inline(always)]
    pub fn next_of(&self, shape: u32, after: Option<u32>) -> Result<Option<u32>> {
        Ok(match after {
            Some(line) => self.of_shape.after(line),
            None => self.of_shape.first(self.shapes.at(shape)?.lines),
        })
    }

    /// None of a shape's jobs has lower weights.
    #[inline(always)]
    pub fn floor(&self, shape: u32) -> Result<Weights> {
        self.of_shape.least(self.shapes.at(shape)?.lines).copied().ok_or(Error::Internal)
    }

    /// Call when a line has gained or lost a job. `is_listed` says that it had any before.
    #[inline(always)]
    pub(super) fn weigh(&mut self, index: u32, is_listed: bool) -> Result<()> {
        let line = self.rows.at(index)?;
        let (least, root) =
            (self.jobs.least(line.root), &mut self.shapes.at_mut(line.shape)?.lines);
        if is_listed && least == Some(self.of_shape.weights(index)?) {
            return Ok(());
        } else if is_listed {
            self.of_shape.remove(root, index)?;
        }
        let Some(&least) = least else { return Ok(()) };
        // The way to the end is the one that stays in the cache.
        self.of_shape.insert(root, index, least, |_| Ok(false))
    }

    /// Takes a new job into its shape's floors, and wakes the shape.
    #[inline(always)]
    pub(super) fn lower_floors(&mut self, shape: u32, urgency: u64, least: &[i64]) -> Result<()> {
        let row = self.shapes.at_mut(shape)?;
        (row.sleep, row.urgency) = (Sleep::AWAKE, urgency.min(row.urgency));

        self.floors
            .line_mut(shape)?
            .iter_mut()
            .zip(least)
            .for_each(|(floor, own)| *floor = *own.min(floor));
        Ok(())
    }
}
