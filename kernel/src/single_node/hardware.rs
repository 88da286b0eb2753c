//! What a single node has. None of it changes.

use bytemuck::{Pod, Zeroable};

use super::cost::{FineCost, Rate};
use super::layout::{Layout, NARROW_AMOUNT_MAX};
use crate::matching::Slots;
use crate::state::{
    AMOUNT_MAX, Ask, DeviceSets, Grant, MEMORY_ATTRIBUTE, Need, Node, NodeLimits, Resource,
    ResourceKind, WHOLE, deal_slots,
};
use crate::storage::{Column, tables};
use crate::{Error, Result};

/// The size of a machine pool's cell. The node takes one of the pool for all of its jobs, so they
/// never run out. No other cell is so large.
const SHARED_BY_ALL: i64 = 1 << 60;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ResourceRow {
    rate_mantissa: u64,
    /// A job that holds more is never evicted.
    victim_max: u64,
    pub kind: ResourceKind,
    /// Its cell, or the slot of a device type's first device.
    pub cell: u16,
    pub devices: u8,
    rate_shift: u8,
}

impl ResourceRow {
    #[inline(always)]
    fn cost_of(&self, amount: u64) -> FineCost {
        Rate { mantissa: self.rate_mantissa, shift: self.rate_shift }.cost_of(amount)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DeviceRow {
    pub key: u64,
    pub tags: u64,
    pub resource: u32,
    pub position: u32,
}

tables! {
    pub(super) struct Hardware<'a>(layout: &Layout) {
        pub resources: Column<'a, ResourceRow> = layout.capacity.resources,
        /// By slot, and no longer than the node has devices.
        pub devices: Column<'a, DeviceRow> = layout.capacity.devices,
        /// Every slot's first attribute, then every slot's second, and so on.
        attributes: Column<'a, u64> =
            layout.capacity.devices.saturating_mul(layout.capacity.attributes),
        /// All of each cell. A device is counted in thousandths of a unit of its memory, in which
        /// both shares and memory are exact.
        pub sizes: Column<'a, i64> = layout.cells,
        ;
        /// Which of the first resources are plain amounts.
        plain: usize,
        pub shareable: usize,
        /// The first slot of each run of equal devices.
        pub run_starts: usize,
    }
}

impl Hardware<'_> {
    #[inline(always)]
    pub fn describe(&mut self, specs: &[Resource], node: &Node<'_>, layout: &Layout) -> Result<()> {
        let attributes = layout.capacity.attributes;
        if specs.len() > self.resources.len() {
            return Err(Error::UnknownResource);
        } else if layout.zones == 0 && !(node.zones.is_empty() && node.links.is_empty()) {
            return Err(Error::NotZoned);
        }
        for (row, spec) in self.resources.iter_mut().zip(specs) {
            spec.check()?;
            row.kind = spec.kind;
        }
        let limits = NodeLimits { devices: self.devices.len(), attributes, labels: 0, taints: 0 };
        node.check(|resource| self.kind_of(resource), &limits)?;
        self.devices.truncate(node.devices.len());
        let sets = self.describe_devices(node, attributes)?;
        (self.shareable, self.run_starts) = (sets.shareable as usize, sets.run_starts as usize);
        let mut cell = node.devices.len() as u32;
        for (resource, row) in self.resources.iter_mut().enumerate() {
            let spec = specs.get(resource).copied().unwrap_or_default();
            let amount = node.amounts.get(resource).copied().unwrap_or(0);
            let installed = amount + u64::from(row.devices) * u64::from(WHOLE);
            let total = if spec.total > 0 { spec.total } else { installed };
            Rate { mantissa: row.rate_mantissa, shift: row.rate_shift } =
                Rate::new(total, spec.multiplier);
            row.victim_max = if spec.victim_max > 0 { spec.victim_max } else { u64::MAX };
            let size = match spec.kind {
                ResourceKind::DEVICE => continue,
                ResourceKind::AMOUNT => {
                    self.plain |= 1usize.unbounded_shl(resource as u32);
                    amount as i64
                }
                ResourceKind::MACHINE_POOL if total > 0 => SHARED_BY_ALL + total as i64,
                _ => total as i64,
            };
            *self.sizes.at_mut(cell)? = size;
            (row.cell, cell) = (cell as u16, cell + 1);
        }
        let is_too_large =
            |&size: &i64| (NARROW_AMOUNT_MAX as i64 + 1..SHARED_BY_ALL).contains(&size);
        match layout.is_narrow && self.sizes.iter().any(is_too_large) {
            true => Err(Error::AmountTooLarge),
            false => Ok(()),
        }
    }

    #[inline]
    fn describe_devices(&mut self, node: &Node<'_>, attributes: usize) -> Result<DeviceSets> {
        deal_slots(node.devices, |slot, position, device| {
            let (key, tags, resource) = (device.key, device.tags, device.resource);
            *self.devices.at_mut(slot)? =
                DeviceRow { key, tags, resource, position: position.into() };
            for (index, &value) in device.attributes.iter().enumerate().take(attributes) {
                *self.attributes.at_mut((index * self.devices.len()) as u32 + slot)? = value;
            }
            *self.sizes.at_mut(slot)? = (self.thousandth(slot) * u64::from(WHOLE)) as i64;
            let row = self.resources.at_mut(resource)?;
            (row.cell, row.devices) = (slot as u16 - u16::from(row.devices), row.devices + 1);
            Ok(())
        })
    }

    /// A quick test that spares the usual amounts their full check: they are plain, distinct and
    /// far from their limit.
    #[inline(always)]
    pub fn are_usual(&self, asks: &[Ask]) -> bool {
        let mut unseen = self.plain;
        asks.iter().all(|ask| {
            let own = unseen & 1usize.unbounded_shl(ask.resource);
            unseen ^= own;
            own != 0 && ask.min | ask.preferred < AMOUNT_MAX
        })
    }

    /// The cell that a grant takes from, and how much.
    #[inline(always)]
    pub fn cell_of(&self, grant: &Grant) -> Result<(usize, u64)> {
        Ok(match grant.is_device() {
            true => {
                (grant.slot.into(), self.part(grant.slot.into(), grant.amount as u32, grant.memory))
            }
            false => (self.resources.at(grant.resource)?.cell.into(), grant.amount),
        })
    }

    /// The cost of a job's grants, and whether they are small enough for it to be evicted.
    #[inline(never)]
    pub fn appraise(&self, grants: &[Grant]) -> (u64, bool) {
        let (mut cost, mut may_yield) = (FineCost::default(), true);
        let mut later = grants.iter();
        while let Some(grant) = later.next() {
            let mut sum = grant.amount;
            if grant.is_device() {
                let of_type = later.clone().filter(|other| other.resource == grant.resource);
                sum += u64::from(of_type.map(|other| other.amount as u32).sum::<u32>());
            }
            if let Some(row) = self.resources.get(grant.resource as usize) {
                cost = cost.max(row.cost_of(sum));
                may_yield &= sum <= row.victim_max;
            }
        }
        (cost.rounded(), may_yield)
    }

    /// The row of a resource that the host named.
    #[inline(always)]
    pub fn find(&self, resource: u32) -> Result<&ResourceRow> {
        self.resources.get(resource as usize).ok_or(Error::UnknownResource)
    }

    #[inline(always)]
    pub fn kind_of(&self, resource: u32) -> Result<ResourceKind> {
        Ok(self.find(resource)?.kind)
    }

    #[inline(always)]
    pub fn attribute(&self, slot: u32, attribute: usize) -> u64 {
        self.attributes.get(attribute * self.devices.len() + slot as usize).copied().unwrap_or(0)
    }

    /// What one thousandth of a device is, in the units of its cell.
    #[inline(always)]
    pub fn thousandth(&self, slot: u32) -> u64 {
        self.attribute(slot, MEMORY_ATTRIBUTE).max(1)
    }

    /// Some memory of a device, or if that is 0 a share of it, in the units of its cell.
    #[inline(always)]
    pub fn part(&self, slot: u32, share: u32, memory: u64) -> u64 {
        if memory > 0 {
            memory * u64::from(WHOLE)
        } else {
            u64::from(share) * self.thousandth(slot)
        }
    }

    /// What a need takes of a device, in the units of its cell.
    #[inline(always)]
    pub fn taken_by(&self, slot: u32, need: &Need) -> u64 {
        let (share, memory) =
            if self.shareable.has(slot) { (need.least_share(), need.memory) } else { (WHOLE, 0) };
        self.part(slot, share, memory)
    }

    /// What is left of a resource that is no device type, given what is free of its cell.
    pub fn amount_left(&self, row: &ResourceRow, free: i64) -> Result<u64> {
        let size = *self.sizes.at(row.cell.into())?;
        let left = match row.kind {
            ResourceKind::MACHINE_POOL => size - SHARED_BY_ALL - i64::from(free < size),
            _ => free,
        };
        Ok(left.max(0) as u64)
    }
}
