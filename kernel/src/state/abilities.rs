//! The attributes of devices besides their memory. A node that has any has a chain with a link for
//! each run of equal devices, which it shares with a nearby node whose chain is equal.

mod saved;

use super::devices::deal_slots;
use super::{ATTRIBUTES_MAX, Device, MEMORY_ATTRIBUTE, State};
use crate::Result;
use crate::storage::{Chains, Link, Writer, bit};

/// How many of the nodes before one are looked at for an equal chain.
const NEIGHBOURS: u32 = 16;

const _: () = assert!(MEMORY_ATTRIBUTE == 0 && Chains::whole_links(1) == ATTRIBUTES_MAX - 1);

/// No fewer links than some devices take.
pub(super) fn links_for(devices: &[Device]) -> usize {
    let has_any = devices.iter().any(|device| device.attributes[1..].iter().any(|&it| it != 0));
    if has_any { devices.len() } else { 0 }
}

impl State<'_> {
    /// An attribute that a device lacks is 0.
    #[inline(always)]
    pub fn device_attribute(&self, node: u32, slot: u32, attribute: usize) -> u64 {
        match attribute.checked_sub(1) {
            None => self.devices.memory(node, slot),
            Some(word) => self.ability(node, slot, word).unwrap_or(0),
        }
    }

    #[inline]
    fn ability(&self, node: u32, slot: u32, word: usize) -> Option<u64> {
        let starts = self.devices.sets.get(node as usize)?.run_starts;
        let run = (starts & (bit(slot) | (bit(slot) - 1))).count_ones().checked_sub(1)?;
        let chain = *self.devices.abilities.get(node as usize)?;
        self.chains.links(chain).nth(run as usize)?.get(word).copied()
    }

    pub fn describe_device(&self, node: u32, slot: u32) -> Result<Device> {
        let row = self.devices.rows.at(node, slot)?;
        Ok(Device {
            key: row.key,
            tags: row.tags,
            resource: row.resource(),
            shareable: self.devices.sets.at(node)?.shareable & bit(slot) != 0,
            attributes: core::array::from_fn(|it| self.device_attribute(node, slot, it)),
        })
    }

    /// Replaces the chain of a node that has just been given these devices. There must be room.
    pub(super) fn store_abilities(&mut self, node: u32, devices: &[Device]) -> Result<()> {
        let Self { devices: all, chains, .. } = self;
        chains.unshare(core::mem::take(all.abilities.at_mut(node)?))?;
        if links_for(devices) == 0 {
            return Ok(());
        }
        let (starts, mut writer) = (all.sets.at(node)?.run_starts, Writer::default());
        deal_slots(devices, |slot, _, device| match starts & bit(slot) {
            0 => Ok(()),
            _ => chains.write(&mut writer, &device.attributes[1..]),
        })?;
        let mut nearby = (node.saturating_sub(NEIGHBOURS)..node)
            .rev()
            .filter_map(|other| all.abilities.get(other as usize));
        let equal: Option<Link> =
            nearby.find(|&&other| chains.links(other).eq(chains.links(writer.first))).copied();
        if let Some(equal) = equal {
            chains.free(writer.first)?;
            chains.share(equal)?;
        }
        all.abilities.at_mut(node).map(|own| *own = equal.unwrap_or(writer.first))
    }
}
