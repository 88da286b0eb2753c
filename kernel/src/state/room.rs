//! What is free in one place, as a row of cells: job slots, then each resource, then each device,
//! then the parts of each zone.

use bytemuck::{Pod, Zeroable};

use super::{Capacity, Grant, MemberRow, PARTS, ResourceKind, SLOT, State, column};
use crate::Result;
use crate::storage::bit;

/// A node, or the pools of the whole cluster.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Place(pub u32);

impl Place {
    pub const POOLS: Self = Self(0);

    pub const fn count(capacity: &Capacity) -> usize {
        if capacity.rounds { capacity.nodes.saturating_add(1) } else { 0 }
    }

    #[inline(always)]
    pub const fn of(node: u32) -> Self {
        Self(node.wrapping_add(1))
    }

    #[inline(always)]
    pub const fn node(self) -> Option<u32> {
        self.0.checked_sub(1)
    }
}

pub(crate) const fn cell_count(capacity: &Capacity) -> usize {
    let zones = capacity.zones_per_node.saturating_mul(PARTS);
    capacity
        .resources
        .saturating_add(capacity.devices_per_node)
        .saturating_add(zones)
        .saturating_add(1)
}

impl State<'_> {
    #[inline(always)]
    pub fn device_cell(&self, slot: u32) -> u32 {
        column(self.resources.rows.len() as u32).wrapping_add(slot)
    }

    #[inline(always)]
    fn first_zone_cell(&self) -> u32 {
        self.device_cell(self.devices.rows.width() as u32)
    }

    /// A cell's place among those of its node's zones, if it is one.
    #[inline(always)]
    fn zone_at(&self, cell: u32) -> Option<usize> {
        cell.checked_sub(self.first_zone_cell()).map(|own| own as usize)
    }

    /// The device slot of a cell, if the node has a device there.
    #[inline(always)]
    fn device_at(&self, node: u32, cell: u32) -> Option<u32> {
        let all = self.devices.sets.get(node as usize)?.all;
        cell.checked_sub(self.device_cell(0)).filter(|&slot| all & bit(slot) != 0)
    }

    /// What is free of a cell now. Devices are in the units of [`State::size_of`].
    #[inline(always)]
    pub fn room(&self, place: Place, cell: u32) -> i64 {
        let room = match place.node() {
            None => self.resources.rows.at(cell.wrapping_sub(1)).map(|pool| pool.free),
            Some(node) if cell < self.device_cell(0) => self.nodes.free.at(cell, node).copied(),
            Some(node) if let Some(own) = self.zone_at(cell) => {
                Ok(self.zones.free_cells(node).get(own).copied().unwrap_or(0))
            }
            Some(node) => {
                self.device_at(node, cell).map_or(Ok(0), |slot| self.devices.free_units(node, slot))
            }
        };
        room.unwrap_or(0)
    }

    /// [`Self::room`] for every cell.
    #[inline(always)]
    pub fn read_room(&self, place: Place, cells: &mut [i64]) {
        let slots = place
            .node()
            .and_then(|node| self.devices.sets.get(node as usize))
            .map_or(0, |sets| sets.all);
        let len = self.device_cell(slots.count_ones()) as usize;
        let (used, unused) = cells.split_at_mut_checked(len).unwrap_or_default();
        (0..).zip(used).for_each(|(cell, room)| *room = self.room(place, cell));
        unused.fill(0);
        if let Some(node) = place.node().filter(|_| self.zones.cell_count() > 0) {
            let own = cells.iter_mut().skip(self.first_zone_cell() as usize);
            own.zip(self.zones.free_cells(node)).for_each(|(room, free)| *room = *free);
        }
    }

    /// What would be free of a cell if nothing ran.
    #[inline]
    pub fn empty_room(&self, place: Place, cell: u32) -> i64 {
        let room = match place.node() {
            None => self.resources.rows.at(cell.wrapping_sub(1)).map(|pool| pool.spec.total as i64),
            Some(node) if cell < self.device_cell(0) => self.nodes.capacity.at(cell, node).copied(),
            Some(node) if let Some(own) = self.zone_at(cell) => {
                Ok(self.zones.all_cells(node).get(own).copied().unwrap_or(0))
            }
            Some(node) => {
                Ok(self.device_at(node, cell).map_or(0, |slot| self.devices.size(node, slot)))
            }
        };
        room.unwrap_or(0)
    }

    /// Cells that follow from others, such as the sum over a node's devices, are left alone. A
    /// node's cell of a pool is what its members have taken, and is set apart from the pool's own.
    pub(super) fn set_room(&mut self, place: Place, cell: u32, room: i64) -> Result<()> {
        let (resource, taken) = (cell.wrapping_sub(1), self.room(place, cell).wrapping_sub(room));
        let kind = self.resources.kind(resource).unwrap_or_default();
        let (node, resource, taken) = match place.node() {
            _ if taken == 0 => return Ok(()),
            None if kind.is_pool() => {
                return self.resources.rows.at_mut(resource).map(|pool| pool.free = room);
            }
            Some(node) if kind.is_pool() => {
                return self.nodes.free.at_mut(cell, node).map(|own| *own = room);
            }
            Some(node) if cell < self.device_cell(0) && kind == ResourceKind::AMOUNT => {
                (node, resource, taken)
            }
            Some(node) if let Some(own) = self.zone_at(cell) => {
                self.zones
                    .free_cell_mut(node, own as u32)
                    .into_iter()
                    .for_each(|free| *free = room);
                return Ok(());
            }
            Some(node) if let Some(slot) = self.device_at(node, cell) => (
                node,
                self.devices.rows.at(node, slot)?.resource(),
                -self.devices.take(node, slot, taken)?,
            ),
            _ => return Ok(()),
        };
        let free = self.nodes.free.at_mut(column(resource), node)?;
        let before = core::mem::replace(free, free.wrapping_sub(taken));
        if let Some(total) = self.resources.rows.get_mut(resource as usize) {
            total.free += (*free).max(0) - before.max(0);
        }
        Ok(())
    }

    /// The place, cell and size of what a grant on a node takes; `None` if that is nothing.
    #[inline(always)]
    pub fn cell_of(&self, node: u32, grant: &Grant) -> Option<(Place, u32, i64)> {
        if grant.is_device() {
            let (cell, is_there) =
                (self.device_cell(grant.slot.into()), grant.slot != Grant::DEVICE_GONE);
            return is_there
                .then(|| (Place::of(node), cell, self.devices.units(node, grant) as i64));
        } else if grant.is_of_zone() {
            let cell = self.first_zone_cell() + self.zones.cell_of(node, grant)?;
            return Some((Place::of(node), cell, grant.memory as i64));
        }
        let is_pool = self.resources.has_pools
            && self.resources.kind(grant.resource).is_ok_and(ResourceKind::is_pool);
        let place = if is_pool { Place::POOLS } else { Place::of(node) };
        (grant.amount > 0).then_some((place, column(grant.resource), grant.amount as i64))
    }

    /// Visits each cell of a place that a member's grants take from, and how much.
    #[inline(always)]
    pub fn for_each_cell(
        &self,
        member: &MemberRow,
        place: Place,
        mut visit: impl FnMut(u32, i64),
    ) -> Result<()> {
        let mut held = member.held();
        while let Some(grant) = held.next(self)? {
            if let Some((_, cell, size)) =
                self.cell_of(member.node, &grant).filter(|own| own.0 == place)
            {
                visit(cell, size);
            }
        }
        Ok(())
    }

    /// As [`Self::for_each_cell`], with the member's job slots.
    #[inline(always)]
    pub fn for_each_cell_and_slot(
        &self,
        member: &MemberRow,
        place: Place,
        mut visit: impl FnMut(u32, i64),
    ) -> Result<()> {
        if place != Place::POOLS {
            visit(column(SLOT), self.slots_taken(member.node, member.is_exclusive())?);
        }
        self.for_each_cell(member, place, visit)
    }

    #[inline(always)]
    pub fn takes_from_pools(&self, member: &MemberRow) -> Result<bool> {
        let mut any = false;
        if self.resources.has_pools {
            self.for_each_cell(member, Place::POOLS, |_, _| any = true)?;
        }
        Ok(any)
    }
}
