//! The jobs that hold room, in the order in which they should end.

use crate::Result;
use crate::state::{Capacity, TIME_MAX};
use crate::storage::{Column, Forest, Link, tables};

/// The duration of a job with no time limit.
pub(super) const UNLIMITED: u64 = u64::MAX;

/// Jobs with no time limit end from here on, after all others and in the order that they started.
pub(super) const FOREVER: u64 = 2 * TIME_MAX + 1;

/// The longest that a job runs at a speed.
#[inline(always)]
pub(super) fn duration(time_limit: u64, speed: f64) -> u64 {
    match time_limit {
        0 => UNLIMITED,
        _ if speed == 1.0 => time_limit.min(TIME_MAX),
        _ => (libm::ceil(time_limit as f64 / speed) as u64).clamp(1, TIME_MAX),
    }
}

tables! {
    pub(super) struct Timeline<'a>(capacity: &Capacity) {
        ends: Column<'a, u64> = capacity.jobs,
        tree: Forest<'a> = (capacity.jobs, false),
        ;
        root: Link,
        /// No job ends before this.
        earliest_end: u64,
        unlimited: u64,
    }
}

impl Timeline<'_> {
    #[inline(always)]
    pub fn end(&self, job: u32) -> Result<u64> {
        self.ends.at(job).copied()
    }

    #[inline]
    pub fn end_after(&mut self, start: u64, duration: u64) -> u64 {
        self.unlimited += u64::from(duration == UNLIMITED);
        if duration == UNLIMITED { FOREVER + self.unlimited } else { start + duration }
    }

    #[inline]
    pub fn insert(&mut self, job: u32, end: u64) -> Result<()> {
        *self.ends.at_mut(job)? = end;
        self.earliest_end = self.earliest_end.min(end);
        self.tree.insert(&mut self.root, job, 0, |other| Ok(end < *self.ends.at(other)?))
    }

    #[inline]
    pub fn remove(&mut self, job: u32) -> Result<()> {
        self.tree.remove(&mut self.root, job)
    }

    #[inline]
    pub fn first(&self) -> Option<u32> {
        self.tree.first(self.root)
    }

    /// A job that should have ended by now.
    #[inline]
    pub fn overrunner(&mut self, now: u64) -> Result<Option<u32>> {
        if self.earliest_end > now {
            return Ok(None);
        }
        let first = self.first();
        self.earliest_end = first.map_or(Ok(u64::MAX), |job| self.end(job))?;
        Ok(first.filter(|_| self.earliest_end <= now))
    }

    #[inline]
    pub fn after(&self, job: u32) -> Option<u32> {
        self.tree.after(job)
    }

    #[inline]
    pub fn before(&self, job: u32) -> Option<u32> {
        self.tree.before(job)
    }

    /// The last job to end by a time.
    pub fn last_by(&self, time: u64) -> Result<Option<u32>> {
        let later = self.tree.first_where(self.root, |job| Ok(self.end(job)? > time))?;
        Ok(later.map_or_else(|| self.tree.last(self.root), |job| self.before(job)))
    }
}
