//! The devices of each node, in slots ordered by type and then from least to most capable. Sets of
//! slots are bit masks, so the lowest bit of a set is its least capable device.

use core::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::{
    Capacity, DEVICE_MEMORY_MAX, DEVICES_MAX, Device, Direction, Grant, RESOURCES_MAX, State, WHOLE,
};
use crate::storage::{Column, Grid, Link, bit, insertion_sort, ones, tables};
use crate::{Error, Result};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct DeviceRow {
    pub key: u64,
    pub tags: u64,
    /// In thousandths of a unit of its memory, in which both shares and memory are exact.
    pub used: u64,
    /// From the highest bit down: its memory, its resource and its position.
    facts: u64,
}

const POSITION_BITS: u32 = DEVICES_MAX.ilog2();
const MEMORY_SHIFT: u32 = POSITION_BITS + RESOURCES_MAX.ilog2();
const _: () = assert!(DEVICE_MEMORY_MAX.leading_zeros() >= MEMORY_SHIFT);

impl DeviceRow {
    fn new(device: &Device, position: u8) -> Self {
        let facts = device.memory() << MEMORY_SHIFT
            | u64::from(device.resource) << POSITION_BITS
            | u64::from(position);
        Self { key: device.key, tags: device.tags, used: 0, facts }
    }

    #[inline(always)]
    pub fn memory(&self) -> u64 {
        self.facts >> MEMORY_SHIFT
    }

    #[inline(always)]
    pub fn resource(&self) -> u32 {
        (self.facts >> POSITION_BITS) as u32 % RESOURCES_MAX as u32
    }

    /// Its index in the host's list.
    #[inline(always)]
    pub fn position(&self) -> u32 {
        self.facts as u32 % DEVICES_MAX as u32
    }
}

/// Sets of one node's slots.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct DeviceSets {
    pub all: u64,
    pub idle: u64,
    pub shareable: u64,
    /// The first slot of each run of equal devices.
    pub run_starts: u64,
}

impl Device {
    /// The order of slots: by type, and then from least to most capable.
    #[inline(never)]
    fn compare_models(&self, other: &Self) -> Ordering {
        let attributes = self.attributes.iter().cmp(&other.attributes);
        let sharing = self.shareable.cmp(&other.shareable);
        self.resource.cmp(&other.resource).then(attributes).then(sharing)
    }
}

/// Gives `place` each device with its slot and position, and returns their sets while all are idle.
#[inline]
pub(crate) fn deal_slots(
    devices: &[Device],
    mut place: impl FnMut(u32, u8, &Device) -> Result<()>,
) -> Result<DeviceSets> {
    let mut positions = [0u8; DEVICES_MAX];
    let positions = positions.get_mut(..devices.len()).ok_or(Error::Internal)?;
    (0..).zip(positions.iter_mut()).for_each(|(position, place)| *place = position);
    let compare = |a: u8, b: u8| match (devices.get(usize::from(a)), devices.get(usize::from(b))) {
        (Some(a), Some(b)) => a.compare_models(b),
        _ => Ordering::Equal,
    };
    insertion_sort(positions, |&a, &b| compare(a, b).is_lt());

    let (mut sets, mut previous) = (DeviceSets::default(), None);
    for (slot, &position) in (0..).zip(positions.iter()) {
        let device = devices.get(usize::from(position)).ok_or(Error::Internal)?;
        place(slot, position, device)?;
        sets.all |= bit(slot);
        sets.shareable |= if device.shareable { bit(slot) } else { 0 };
        let is_like_previous =
            previous.replace(position).is_some_and(|it| compare(it, position).is_eq());
        sets.run_starts |= if is_like_previous { 0 } else { bit(slot) };
    }
    Ok(DeviceSets { idle: sets.all, ..sets })
}

/// The thousandths that some memory is of a device with `size` of it, rounded down and at most all.
#[inline(always)]
pub(crate) fn share_of_memory(memory: u64, size: u64) -> u32 {
    (memory * u64::from(WHOLE) / size.max(1)).min(WHOLE.into()) as u32
}

tables! {
    pub(crate) struct Devices<'a>(capacity: &Capacity) {
        pub sets: Column<'a, DeviceSets> = capacity.nodes,
        pub rows: Grid<'a, DeviceRow> = (capacity.nodes, capacity.devices_per_node),
        /// The thousandths left on each device, rounded down.
        pub left: Grid<'a, u16> = (capacity.nodes, capacity.devices_per_node),
        /// Each node's chain of further attributes.
        pub(super) abilities: Column<'a, Link> = capacity.nodes,
        /// It has no lines, and is as wide as a device may have attributes.
        pub(super) attributes: Grid<'a, u64> = (0, capacity.attributes),
        /// For each type and node, its slots.
        pub of_type: Grid<'a, u64> = (capacity.resources, capacity.nodes),
        /// For each type and node, the idle devices in thousandths plus the most that is left on
        /// one shared device. One comparison with it rules out most nodes for any need.
        pub room: Grid<'a, i64> = (capacity.resources, capacity.nodes),
    }
}

impl Devices<'_> {
    /// 0 for a device that is gone.
    #[inline(always)]
    pub fn memory(&self, node: u32, slot: u32) -> u64 {
        let line = self.rows.line(node).unwrap_or_default();
        line.get(slot as usize).map_or(0, DeviceRow::memory)
    }

    /// What one thousandth of a device is, in the units of [`DeviceRow::used`].
    #[inline(always)]
    pub fn thousandth(&self, node: u32, slot: u32) -> u64 {
        self.memory(node, slot).max(1)
    }

    /// The thousandths that some of a device's memory is, rounded down and at most all.
    #[inline(always)]
    pub fn share_of_memory(&self, node: u32, slot: u32, memory: u64) -> u32 {
        share_of_memory(memory, self.thousandth(node, slot))
    }

    /// What a grant takes, in the units of [`DeviceRow::used`].
    #[inline(always)]
    pub fn units(&self, node: u32, grant: &Grant) -> u64 {
        match grant.memory {
            0 => grant.amount * self.thousandth(node, grant.slot.into()),
            memory => memory * u64::from(WHOLE),
        }
    }

    /// What is free, in the units of [`DeviceRow::used`]; negative if over-committed.
    #[inline(always)]
    pub fn free_units(&self, node: u32, slot: u32) -> Result<i64> {
        Ok(self.size(node, slot).wrapping_sub(self.rows.at(node, slot)?.used as i64))
    }

    /// All of a device, in the units of [`DeviceRow::used`].
    #[inline(always)]
    pub fn size(&self, node: u32, slot: u32) -> i64 {
        (self.thousandth(node, slot) * u64::from(WHOLE)) as i64
    }

    /// The slots of a node whose rows pass a test.
    #[inline]
    pub fn slots_where(&self, node: u32, test: impl Fn(&DeviceRow) -> bool) -> Result<u64> {
        let rows = (0..).zip(self.rows.line(node)?);
        let passing =
            rows.fold(0, |set, (slot, row)| if test(row) { set | bit(slot) } else { set });
        Ok(passing & self.sets.at(node)?.all)
    }

    /// The slots of a node that would hold another device, or none, if it had these.
    pub(super) fn slots_changed_by(&self, node: u32, devices: &[Device]) -> Result<u64> {
        let mut changed = self.sets.at(node)?.all;
        deal_slots(devices, |slot, _, device| {
            let row = self.rows.at(node, slot)?;
            if (row.key, row.resource()) == (device.key, device.resource) {
                changed &= !bit(slot);
            }
            Ok(())
        })?;
        Ok(changed)
    }

    /// Replaces a node's devices by checked, idle ones.
    pub(super) fn install(&mut self, node: u32, devices: &[Device]) -> Result<()> {
        for resource in 0..self.of_type.line_count() as u32 {
            *self.of_type.at_mut(resource, node)? = 0;
            *self.room.at_mut(resource, node)? = 0;
        }
        let sets = deal_slots(devices, |slot, position, device| {
            let resource = device.resource;
            *self.rows.at_mut(node, slot)? = DeviceRow::new(device, position);
            *self.left.at_mut(node, slot)? = WHOLE as u16;
            *self.of_type.at_mut(resource, node)? |= bit(slot);
            *self.room.at_mut(resource, node)? += i64::from(WHOLE);
            Ok(())
        })?;
        *self.sets.at_mut(node)? = sets;
        Ok(())
    }

    /// Takes or gives back part of a device, and returns the change in the thousandths left.
    #[inline]
    pub(super) fn apply(&mut self, node: u32, grant: &Grant, direction: Direction) -> Result<i64> {
        self.take(node, grant.slot.into(), direction.signed(self.units(node, grant) as i64))
    }

    /// [`Self::apply`], in the units of [`DeviceRow::used`].
    #[inline(always)]
    pub(super) fn take(&mut self, node: u32, slot: u32, units: i64) -> Result<i64> {
        let row = self.rows.at_mut(node, slot)?;
        let thousandth = row.memory().max(1);
        row.used = row.used.wrapping_add_signed(units);
        let (used, resource) = (row.used, row.resource());
        let left = match (thousandth * u64::from(WHOLE)).saturating_sub(used) {
            0 => 0,
            _ if used == 0 => WHOLE as u16,
            free => (free / thousandth.max(1)) as u16,
        };
        let before = core::mem::replace(self.left.at_mut(node, slot)?, left);

        let sets = self.sets.at_mut(node)?;
        sets.idle = if used == 0 { sets.idle | bit(slot) } else { sets.idle & !bit(slot) };
        let (of_type, lefts) = (*self.of_type.at(resource, node)?, self.left.line(node)?);
        let shared = ones(of_type & sets.shareable & !sets.idle);
        let most_left = shared.filter_map(|slot| lefts.get(slot as usize)).max().copied();
        let idle = (of_type & sets.idle).count_ones() * WHOLE;
        *self.room.at_mut(resource, node)? = i64::from(idle) + most_left.map_or(0, i64::from);
        Ok(i64::from(left) - i64::from(before))
    }
}

impl State<'_> {
    /// A grant of all of a device.
    #[inline(always)]
    pub fn device_grant(&self, node: u32, slot: u32) -> Result<Grant> {
        let row @ DeviceRow { key, tags, .. } = *self.devices.rows.at(node, slot)?;
        let (resource, position, slot) = (row.resource(), row.position() as u8, slot as u8);
        Ok(Grant { device: 1, position, slot, key, tags, ..Grant::of(resource, WHOLE.into()) })
    }
}
