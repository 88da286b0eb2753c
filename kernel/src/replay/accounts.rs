//! The work that each queue has done, and has lost.

use crate::state::{Capacity, Grant};
use crate::storage::{Grid, tables};
use crate::{Error, Result};

/// What became of some work.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    Useful,
    Lost,
}

tables! {
    /// Its size is the cluster's capacity, and the number of jobs.
    pub(super) struct Accounts<'a>(size: (&Capacity, usize)) {
        /// What each job held of each resource when it last started.
        held: Grid<'a, f64> = (size.1, size.0.resources),
        /// For each queue, amounts multiplied by ticks, by their fate.
        work: Grid<'a, [f64; 2]> = (size.0.queues.saturating_add(1), size.0.resources),
    }
}

impl Accounts<'_> {
    #[inline]
    pub fn start<'g>(&mut self, job: u32, grants: impl Iterator<Item = &'g Grant>) -> Result<()> {
        let held = self.held.line_mut(job)?;
        held.fill(0.0);
        for grant in grants {
            *held.get_mut(grant.resource as usize).ok_or(Error::Internal)? += grant.amount as f64;
        }
        Ok(())
    }

    /// Counts a run that has done some ticks' work at its full size.
    #[inline]
    pub fn end(&mut self, job: u32, queue: u32, ticks: u64, fate: Fate) -> Result<()> {
        for (work, held) in self.work.line_mut(queue)?.iter_mut().zip(self.held.line(job)?) {
            work[fate as usize] += held * ticks as f64;
        }
        Ok(())
    }

    /// One queue's work on a resource, or with `None` that of all.
    pub fn work(&self, queue: Option<u32>, resource: u32, fate: Fate) -> f64 {
        let lines = (0..)
            .zip(self.work.lines())
            .filter(|(slot, _)| queue.is_none_or(|queue| queue == *slot));
        lines.filter_map(|(_, line)| Some(line.get(resource as usize)?[fate as usize])).sum()
    }
}
