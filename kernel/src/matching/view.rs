//! One node as matching sees it, whoever keeps it and in whatever tables.

use super::Slots;
use crate::Result;
use crate::state::{Ask, Grant, MEMORY_ATTRIBUTE, Need, State, WHOLE, share_of_memory};
use crate::storage::bit;

/// What one node has, and what is free of it. Devices are named by their slots.
pub(crate) trait NodeView: Copy {
    type Slots: Slots;

    fn idle(self) -> Result<Self::Slots>;

    fn shareable(self) -> Result<Self::Slots>;

    /// The first slot of each run of equal devices.
    fn run_starts(self) -> Result<Self::Slots>;

    /// The slots of a device type.
    fn of_type(self, resource: u32) -> Result<Self::Slots>;

    /// The slots of the devices at some positions of the host's list.
    fn at_positions(self, positions: u64) -> Result<Self::Slots>;

    /// An attribute that a device lacks is 0.
    fn attribute(self, slot: u32, attribute: usize) -> u64;

    /// The thousandths left on a device, rounded down.
    fn left(self, slot: u32) -> Result<u32>;

    /// Whether what is left on a shared device covers a need for a part of it.
    fn covers(self, slot: u32, need: &Need) -> Result<bool>;

    /// False only if no shared device in use [covers](Self::covers) the need.
    #[inline(always)]
    fn might_cover(self, _: &Need) -> Result<bool> {
        Ok(true)
    }

    /// As much of an ask's preferred amount as is free.
    fn free_up_to_preferred(self, ask: &Ask) -> Result<u64>;

    /// A grant of all of a device.
    fn device_grant(self, slot: u32) -> Result<Grant>;

    /// The thousandths that a need takes of a shareable device, rounded down.
    #[inline(always)]
    fn share_of(self, slot: u32, need: &Need) -> u32 {
        match need.memory {
            0 => need.least_share(),
            memory => share_of_memory(memory, self.attribute(slot, MEMORY_ATTRIBUTE)),
        }
    }
}

/// A node of a cluster.
#[derive(Clone, Copy)]
pub(crate) struct InCluster<'v, 'a> {
    state: &'v State<'a>,
    node: u32,
}

impl<'a> State<'a> {
    #[inline(always)]
    pub fn view(&self, node: u32) -> InCluster<'_, 'a> {
        InCluster { state: self, node }
    }
}

impl NodeView for InCluster<'_, '_> {
    type Slots = u64;

    #[inline(always)]
    fn idle(self) -> Result<u64> {
        Ok(self.state.devices.sets.at(self.node)?.idle)
    }

    #[inline(always)]
    fn shareable(self) -> Result<u64> {
        Ok(self.state.devices.sets.at(self.node)?.shareable)
    }

    #[inline(always)]
    fn run_starts(self) -> Result<u64> {
        Ok(self.state.devices.sets.at(self.node)?.run_starts)
    }

    #[inline(always)]
    fn of_type(self, resource: u32) -> Result<u64> {
        self.state.devices.of_type.at(resource, self.node).copied()
    }

    #[inline(always)]
    fn at_positions(self, positions: u64) -> Result<u64> {
        self.state.devices.slots_where(self.node, |row| positions & bit(row.position()) != 0)
    }

    #[inline(always)]
    fn attribute(self, slot: u32, attribute: usize) -> u64 {
        self.state.device_attribute(self.node, slot, attribute)
    }

    #[inline(always)]
    fn left(self, slot: u32) -> Result<u32> {
        self.state.devices.left.at(self.node, slot).map(|&left| left.into())
    }

    #[inline(always)]
    fn covers(self, slot: u32, need: &Need) -> Result<bool> {
        Ok(match need.memory {
            0 => self.left(slot)? >= need.share,
            memory => {
                self.state.devices.free_units(self.node, slot)?
                    >= (memory * u64::from(WHOLE)) as i64
            }
        })
    }

    #[inline(always)]
    fn might_cover(self, need: &Need) -> Result<bool> {
        Ok(*self.state.devices.room.at(need.resource, self.node)? as u32 % WHOLE >= need.share)
    }

    #[inline(always)]
    fn free_up_to_preferred(self, ask: &Ask) -> Result<u64> {
        let all = Grant::of(ask.resource, ask.preferred);
        let free = self.state.free_for(self.node, &all)?;
        let has_all = self.state.size_of(self.node, &all)? <= free;
        Ok(if has_all { ask.preferred } else { free.max(0) as u64 })
    }

    #[inline(always)]
    fn device_grant(self, slot: u32) -> Result<Grant> {
        self.state.device_grant(self.node, slot)
    }
}
