//! The things that jobs ask for. Amounts, device types and pools share one numbering, so that
//! accounts, costs and caps treat them alike.

use bytemuck::{Pod, Zeroable};

use super::{Capacity, Flag, TOTAL_MAX};
use crate::storage::{Column, tables};
use crate::{Error, Result};

/// Where a resource lives and how it is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct ResourceKind(pub u32);

impl ResourceKind {
    /// A number on each node, such as cores or memory.
    pub const AMOUNT: ResourceKind = ResourceKind(0);
    /// A type of device. Totals and accounts count it in thousandths of a device.
    pub const DEVICE: ResourceKind = ResourceKind(1);
    /// A number for the whole cluster, such as licences, that each job takes from.
    pub const POOL: ResourceKind = ResourceKind(2);
    /// A pool from which a node takes one, however many of its jobs ask.
    pub const MACHINE_POOL: ResourceKind = ResourceKind(3);

    #[inline(always)]
    pub(crate) fn is_pool(self) -> bool {
        self == Self::POOL || self == Self::MACHINE_POOL
    }
}

/// What a resource is. Each starts as the default: an amount that counts fully in costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Resource {
    /// Its kind, which is fixed once a node or request names it.
    pub kind: ResourceKind,
    /// Its weight in a cost, in thousandths. At 0 it counts for fitting only.
    pub multiplier: u32,
    /// A pool's size. For other kinds, a total that costs use in place of the sum over the nodes,
    /// for a host that keeps its own accounts; 0 for that sum.
    pub total: u64,
    /// A job that holds more than this is never evicted; 0 for no limit.
    pub victim_max: u64,
}

impl Default for Resource {
    fn default() -> Self {
        Self::amount()
    }
}

impl Resource {
    /// A number on each node.
    pub const fn amount() -> Self {
        Self { kind: ResourceKind::AMOUNT, multiplier: 1000, total: 0, victim_max: 0 }
    }

    /// A type of device.
    pub const fn device() -> Self {
        Self { kind: ResourceKind::DEVICE, ..Self::amount() }
    }

    /// A pool counted per job.
    pub const fn pool(total: u64) -> Self {
        Self { kind: ResourceKind::POOL, total, ..Self::amount() }
    }

    /// A pool counted per machine.
    pub const fn machine_pool(total: u64) -> Self {
        Self { kind: ResourceKind::MACHINE_POOL, total, ..Self::amount() }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ResourceRow {
    pub spec: Resource,
    /// The sum over all nodes.
    pub installed: i64,
    /// The sum over the nodes that are not drained.
    pub offered: i64,
    /// What is left of a pool; otherwise the sum over the nodes that have some left.
    pub free: i64,
    /// What the members of all jobs hold.
    pub held: i64,
    /// The most that any node has ever had.
    pub largest: i64,
    pub named: Flag,
    padding: u32,
}

impl ResourceRow {
    /// What a cost of 1 is measured against.
    #[inline]
    pub fn total(&self) -> u64 {
        if self.spec.total > 0 { self.spec.total } else { self.offered as u64 }
    }
}

tables! {
    pub(crate) struct Resources<'a>(capacity: &Capacity) {
        pub rows: Column<'a, ResourceRow> = capacity.resources,
        ;
        /// Rises whenever a cost or level could change without any job changing.
        pub costs_epoch: u64,
        /// Rises whenever a resource's `largest` does.
        pub scales_epoch: u64,
        pub has_pools: bool,
    }
}

impl Resources<'_> {
    pub fn machine_pools(&self) -> impl Iterator<Item = u32> {
        let rows = (0..).zip(self.rows.iter());
        rows.filter(|(_, row)| row.spec.kind == ResourceKind::MACHINE_POOL).map(|(pool, _)| pool)
    }

    pub fn reset(&mut self) {
        self.rows.iter_mut().for_each(|row| row.spec = Resource::default());
    }

    /// The row of a resource that the host named.
    #[inline]
    pub fn find(&self, resource: u32) -> Result<&ResourceRow> {
        self.rows.get(resource as usize).ok_or(Error::UnknownResource)
    }

    /// The kind of a resource that the host named.
    #[inline]
    pub fn find_kind(&self, resource: u32) -> Result<ResourceKind> {
        Ok(self.find(resource)?.spec.kind)
    }

    #[inline(always)]
    pub fn kind(&self, resource: u32) -> Result<ResourceKind> {
        Ok(self.rows.at(resource)?.spec.kind)
    }

    pub fn set(&mut self, resource: u32, spec: &Resource) -> Result<()> {
        let old = *self.find(resource)?;
        spec.check()?;
        if spec.kind != old.spec.kind && old.named.is_set() {
            return Err(Error::ResourceInUse);
        }
        let size = |spec: &Resource| if spec.kind.is_pool() { spec.total as i64 } else { 0 };
        let free = old.free + size(spec) - size(&old.spec);
        *self.rows.at_mut(resource)? = ResourceRow { spec: *spec, free, ..old };
        self.costs_epoch += 1;
        self.has_pools |= spec.kind.is_pool();
        Ok(())
    }

    /// Whether a job that holds so much of each resource is never evicted.
    #[inline]
    pub fn is_too_large_to_evict(&self, amounts: &[u64]) -> bool {
        amounts
            .iter()
            .zip(self.rows.iter())
            .any(|(&amount, row)| row.spec.victim_max > 0 && amount > row.spec.victim_max)
    }

    /// Checks a vector with one amount for each of the first resources.
    pub fn check_vector(&self, amounts: &[u64]) -> Result<()> {
        if amounts.len() > self.rows.len() {
            Err(Error::UnknownResource)
        } else if amounts.iter().any(|&amount| amount > TOTAL_MAX) {
            Err(Error::AmountTooLarge)
        } else {
            Ok(())
        }
    }
}
