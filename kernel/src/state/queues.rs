//! Queues and their accounts.

use bytemuck::{Pod, Zeroable};

use super::{Capacity, Flag, ONE, QueueId, State, TOTAL_MAX};
use crate::storage::{Grid, KeyIndex, Table, tables};
use crate::{Error, Result};

/// Jobs that share one claim on the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue<'q> {
    /// The host's name for it.
    pub key: u64,
    /// Its claim against other queues, in thousandths.
    pub weight: u32,
    /// The most of each resource that a round lets it hold; 0, or none listed, for no cap. Devices
    /// are counted in thousandths, so a cap of 4 GPUs is `4 * WHOLE`.
    pub caps: &'q [u64],
    /// A share, out of [`ONE`], from a host that works shares out itself.
    pub share: Option<u64>,
    /// All that it wants of each resource, running or not, from a host that keeps its own
    /// accounts. Devices are counted in thousandths.
    pub demand: Option<&'q [u64]>,
}

impl Default for Queue<'_> {
    fn default() -> Self {
        Self { key: 0, weight: 1000, caps: &[], share: None, demand: None }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct QueueRow {
    pub key: u64,
    pub share: u64,
    /// Changes whenever its accounts do.
    pub revision: u64,
    pub weight: u32,
    pub jobs: u32,
    pub has_share: Flag,
    pub has_demand: Flag,
    pub has_caps: Flag,
    padding: u32,
}

tables! {
    /// Slot 0 is the default queue.
    pub(crate) struct Queues<'a>(capacity: &Capacity) {
        pub rows: Table<'a, QueueRow, QueueId> = capacity.queues.saturating_add(1),
        /// It leaves out the default queue.
        pub by_key: KeyIndex<'a> = capacity.queues.saturating_add(1),
        /// What its running jobs hold.
        pub held: Grid<'a, i64> = (capacity.queues.saturating_add(1), capacity.resources),
        /// How far the allocation that the host supplied was from `held`.
        pub outside: Grid<'a, i64> = (capacity.queues.saturating_add(1), capacity.resources),
        /// The demand of its waiting jobs.
        pub waiting: Grid<'a, i64> = (capacity.queues.saturating_add(1), capacity.resources),
        pub supplied_demand: Grid<'a, u64> = (capacity.queues.saturating_add(1), capacity.resources),
        pub caps: Grid<'a, u64> = (capacity.queues.saturating_add(1), capacity.resources),
        ;
        /// Rises whenever any queue's accounts change.
        pub revision: u64,
    }
}

impl Queues<'_> {
    #[inline]
    pub fn find(&self, id: QueueId) -> Result<u32> {
        if id == QueueId::default() { Ok(0) } else { self.rows.find(id) }
    }

    #[inline]
    pub fn id(&self, index: u32) -> Result<QueueId> {
        if index == 0 { Ok(QueueId::default()) } else { self.rows.id(index) }
    }

    #[inline]
    pub fn touch(&mut self, index: u32) -> Result<&mut QueueRow> {
        self.revision += 1;
        let row = self.rows.at_mut(index)?;
        row.revision = self.revision;
        Ok(row)
    }

    /// What it holds of each resource, here and outside.
    #[inline]
    pub fn allocation(&self, index: u32) -> Result<impl Iterator<Item = u64>> {
        let parts = self.held.line(index)?.iter().zip(self.outside.line(index)?);
        Ok(parts.map(|(held, outside)| held.saturating_add(*outside).max(0) as u64))
    }
}

fn fill_from(line: &mut [u64], amounts: &[u64]) {
    line.fill(0);
    line.iter_mut().zip(amounts).for_each(|(cell, amount)| *cell = *amount);
}

impl State<'_> {
    pub fn add_queue(&mut self, queue: &Queue<'_>) -> Result<u32> {
        self.check_queue(queue)?;
        let index = self.queues.rows.insert(QueueRow::zeroed())?;
        self.queues.outside.line_mut(index)?.fill(0);
        self.update_queue(index, queue)?;
        Ok(index)
    }

    fn check_queue(&self, queue: &Queue<'_>) -> Result<()> {
        if queue.weight == 0 || queue.share > Some(ONE) {
            return Err(Error::BadWeight);
        }
        self.resources.check_vector(queue.caps)?;
        self.resources.check_vector(queue.demand.unwrap_or_default())
    }

    pub fn update_queue(&mut self, index: u32, queue: &Queue<'_>) -> Result<()> {
        self.check_queue(queue)?;
        fill_from(self.queues.caps.line_mut(index)?, queue.caps);
        fill_from(self.queues.supplied_demand.line_mut(index)?, queue.demand.unwrap_or_default());
        if index > 0 {
            self.queues.by_key.remove(index, self.queues.rows.at(index)?.key)?;
            self.queues.by_key.add(index, queue.key)?;
        }
        let row = self.queues.touch(index)?;
        self.resources.costs_epoch += u64::from(row.weight != queue.weight && row.jobs > 0);
        (row.key, row.weight) = (queue.key, queue.weight);
        (row.share, row.has_share) = (queue.share.unwrap_or(0), queue.share.is_some().into());
        row.has_demand = queue.demand.is_some().into();
        row.has_caps = queue.caps.iter().any(|&cap| cap > 0).into();
        Ok(())
    }

    pub fn set_allocation(&mut self, index: u32, allocation: Option<&[u64]>) -> Result<()> {
        self.resources.check_vector(allocation.unwrap_or_default())?;
        let held = self.queues.held.line(index)?;
        for (resource, (outside, held)) in
            self.queues.outside.line_mut(index)?.iter_mut().zip(held).enumerate()
        {
            *outside =
                allocation.map_or(0, |given| *given.get(resource).unwrap_or(&0) as i64 - held);
        }
        self.queues.touch(index).map(drop)
    }

    pub fn remove_queue(&mut self, index: u32) -> Result<()> {
        if index == 0 || self.queues.rows.at(index)?.jobs > 0 {
            return Err(Error::QueueInUse);
        }
        let key = self.queues.touch(index)?.key;
        self.queues.by_key.remove(index, key)?;
        self.queues.rows.remove(index)
    }

    /// Checks that a queue's demand stays within bounds when one more job waits in it.
    #[inline]
    pub fn check_demand(&self, queue: u32, request: u32) -> Result<()> {
        let mut sums =
            self.queues.waiting.line(queue)?.iter().zip(self.requests.demand.line(request)?);
        let within = sums.all(|(waiting, more)| waiting.saturating_add(*more) <= TOTAL_MAX as i64);
        if within { Ok(()) } else { Err(Error::Overflow) }
    }
}
