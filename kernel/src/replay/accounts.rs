//! What each queue has held over time.

use crate::Result;
use crate::cluster::Cluster;
use crate::state::{Capacity, QueueId};
use crate::storage::{Column, Grid, tables};

tables! {
    pub(super) struct Accounts<'a>(capacity: &Capacity) {
        held: Grid<'a, u64> = (capacity.queues.saturating_add(1), capacity.resources),
        since: Column<'a, u64> = capacity.queues.saturating_add(1),
        /// Amounts multiplied by the ticks that they were held for, up to `since`.
        used: Grid<'a, f64> = (capacity.queues.saturating_add(1), capacity.resources),
    }
}

impl Accounts<'_> {
    /// Call after what a queue holds has changed.
    #[inline]
    pub fn update(&mut self, cluster: &Cluster<'_>, id: QueueId, now: u64) -> Result<()> {
        let ticks = (now - core::mem::replace(self.since.at_mut(id.slot())?, now)) as f64;
        let amounts = self.used.line_mut(id.slot())?.iter_mut().zip(self.held.line_mut(id.slot())?);
        for ((used, held), allocation) in amounts.zip(cluster.allocation(id)?) {
            *used += core::mem::replace(held, allocation) as f64 * ticks;
        }
        Ok(())
    }

    /// What one queue has used of a resource, or with `None` all of them.
    pub fn used(&self, queue: Option<u32>, resource: u32) -> f64 {
        let lines = (0..)
            .zip(self.used.lines())
            .filter(|(slot, _)| queue.is_none_or(|queue| queue == *slot));
        lines.filter_map(|(_, line)| line.get(resource as usize)).sum()
    }
}
