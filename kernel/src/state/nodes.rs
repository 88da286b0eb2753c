//! The nodes, kept as one column for each thing that a request can test.

use bytemuck::{Pod, Zeroable};

use super::abilities;
use super::grants::column;
use super::zones::Division;
use super::{Capacity, Direction, Labels, Node, NodeId, NodeLimits, SLOT, State, TOTAL_MAX, WHOLE};
use crate::storage::{Column, Grid, KeyIndex, List, Table, bit, tables};
use crate::{Error, Result};

/// The number of nodes that one bit mask covers.
pub(crate) const BLOCK: u32 = 64;

/// The job slots of a node with no limit: more than any table has rows, and yet few enough for
/// each row to take them all.
const SLOTS_UNLIMITED: i64 = 1 << 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct NodeRow {
    pub jobs_max: u32,
    /// Counts updates, which make plans stale.
    pub revision: u32,
    pub members: List,
    /// How many of its members belong to gangs that can be evicted or shrunk.
    pub yielding_gang_members: u32,
    /// How many of those belong to gangs that can be shrunk.
    pub malleable_members: u32,
    /// How many members have left it, wrapping.
    pub departures: u32,
}

/// Which of 64 nodes are in each state.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Block {
    pub live: u64,
    pub drained: u64,
    /// Ruled out for the plan being made.
    pub excluded: u64,
    pub tainted: u64,
    /// Those that may lack a job slot: they have a limit, or have had an exclusive member.
    pub capped: u64,
    /// Those with members of gangs that can be evicted or shrunk.
    pub with_gangs: u64,
    /// Those with members of gangs that can be shrunk.
    pub with_malleable: u64,
    /// Those whose members have changed, or been lifted or lowered, since preemption last cleared this.
    pub reshuffled: u64,
    /// Those whose members or their time limits have changed since placement last cleared this.
    pub retimed: u64,
}

tables! {
    pub(crate) struct Nodes<'a>(capacity: &Capacity) {
        pub rows: Table<'a, NodeRow, NodeId> = capacity.nodes,
        pub keys: Column<'a, u64> = capacity.nodes,
        pub by_key: KeyIndex<'a> = capacity.nodes,
        pub blocks: Column<'a, Block> = capacity.nodes.div_ceil(BLOCK as usize),
        /// A line for job slots and then one for each resource; see [`column`].
        pub capacity: Grid<'a, i64> = (capacity.resources.saturating_add(1), capacity.nodes),
        /// As `capacity`, and negative where over-committed. A pool's line holds what the node's
        /// members have taken.
        pub free: Grid<'a, i64> = (capacity.resources.saturating_add(1), capacity.nodes),
        pub labels: Labels<'a> = capacity,
        pub taints: Grid<'a, u64> = (capacity.taints_per_node, capacity.nodes),
        ;
        /// Rises whenever what an empty cluster could hold changes.
        pub shape_epoch: u64,
    }
}

impl Nodes<'_> {
    /// The number of blocks that have ever had a node.
    #[inline]
    pub fn block_count(&self) -> u32 {
        self.rows.end().div_ceil(BLOCK)
    }

    #[inline(always)]
    pub fn free(&self, resource: u32, node: u32) -> Result<i64> {
        self.free.at(column(resource), node).copied()
    }

    #[inline(always)]
    pub fn capacity(&self, resource: u32, node: u32) -> Result<i64> {
        self.capacity.at(column(resource), node).copied()
    }

    #[inline]
    pub fn is_drained(&self, node: u32) -> Result<bool> {
        Ok(self.blocks.at(node / BLOCK)?.drained & bit(node) != 0)
    }

    #[inline(always)]
    pub(super) fn mark(
        &mut self,
        node: u32,
        set: impl Fn(&mut Block) -> &mut u64,
        on: bool,
    ) -> Result<()> {
        let set = set(self.blocks.at_mut(node / BLOCK)?);
        *set = if on { *set | bit(node) } else { *set & !bit(node) };
        Ok(())
    }
}

/// How much of a resource a description has.
fn installed(node: &Node<'_>, resource: u32) -> i64 {
    let devices = node.devices.iter().filter(|device| device.resource == resource).count();
    let amount = node.amounts.get(resource as usize).map_or(0, |&amount| amount as i64);
    amount + devices as i64 * i64::from(WHOLE)
}

impl State<'_> {
    pub fn add_node(&mut self, node: &Node<'_>) -> Result<u32> {
        self.nodes.rows.check_room(1)?;
        self.check_node(node, None)?;
        self.chains.check_room(abilities::links_for(node.devices))?;
        let index = self.nodes.rows.insert(NodeRow::zeroed())?;
        self.nodes.mark(index, |block| &mut block.live, true)?;
        self.describe(index, node)?;
        Ok(index)
    }

    /// Replaces a node's description. Its jobs keep what they hold, even if that is now too much.
    pub fn update_node(&mut self, index: u32, node: &Node<'_>) -> Result<()> {
        self.check_node(node, Some(index))?;
        self.check_cores_stay(index, node.zones)?;
        let changed = self.devices.slots_changed_by(index, node.devices)?;
        self.spell_holders(index, changed, abilities::links_for(node.devices))?;
        self.apply_members_of(index, Direction::Give)?;
        self.nodes.labels.clear(index)?;
        self.describe(index, node)?;
        let mut next = self.nodes.rows.at(index)?.members.first.get();
        while let Some(member) = next {
            self.find_held_devices(&{ *self.jobs.members.at(member)? })?;
            next = self.jobs.on_node.after(member);
        }
        self.forget_lineup(index)?;
        self.apply_members_of(index, Direction::Take)
    }

    /// The node must have no members.
    pub fn remove_node(&mut self, index: u32) -> Result<()> {
        self.nodes.labels.clear(index)?;
        self.describe(index, &Node::default())?;
        self.nodes.by_key.remove(index, Node::default().key)?;
        self.nodes.mark(index, |block| &mut block.live, false)?;
        self.nodes.mark(index, |block| &mut block.drained, false)?;
        self.nodes.rows.remove(index)
    }

    /// The node must be in the other state.
    pub fn set_drained(&mut self, index: u32, drained: bool) -> Result<()> {
        for (resource, row) in (0..).zip(self.resources.rows.iter_mut()) {
            let capacity = self.nodes.capacity(resource, index)?;
            row.offered += if drained { -capacity } else { capacity };
        }
        self.resources.costs_epoch += 1;
        self.nodes.mark(index, |block| &mut block.drained, drained)?;
        self.changes.record(index)
    }

    /// Rules a node out of the plan being made, or back in.
    pub fn set_excluded(&mut self, index: u32, excluded: bool) -> Result<()> {
        self.nodes.mark(index, |block| &mut block.excluded, excluded)?;
        self.changes.record(index)
    }

    pub(super) fn check_node(&self, node: &Node<'_>, replaces: Option<u32>) -> Result<()> {
        let limits = NodeLimits {
            devices: self.devices.rows.width(),
            attributes: self.devices.attributes.width(),
            labels: self.nodes.labels.end(),
            taints: self.nodes.taints.line_count(),
        };
        node.check(|resource| self.resources.find_kind(resource), &limits)?;
        self.zones.check_room(node)?;
        Division::of(node, |resource| self.resources.find_kind(resource))?;
        self.nodes.labels.check_room(node.labels, replaces)?;
        for (resource, row) in (0..).zip(self.resources.rows.iter()) {
            let old = replaces.map_or(Ok(0), |index| self.nodes.capacity(resource, index))?;
            if row.installed - old + installed(node, resource) > TOTAL_MAX as i64 {
                return Err(Error::Overflow);
            }
        }
        Ok(())
    }

    /// The node must have its devices, and room for its zones.
    pub(super) fn install_zones(&mut self, index: u32, node: &Node<'_>) -> Result<()> {
        let division = Division::of(node, |resource| self.resources.find_kind(resource))?;
        let slots = |positions: u64| {
            self.devices.slots_where(index, |row| positions & bit(row.position()) != 0)
        };
        self.zones.install(index, (node, division), slots)
    }

    /// Writes a checked description over a node with no labels, on which nothing is applied.
    fn describe(&mut self, index: u32, node: &Node<'_>) -> Result<()> {
        let Self { nodes, resources, .. } = self;
        let drained = nodes.is_drained(index)?;
        for (resource, row) in (0..).zip(resources.rows.iter_mut()) {
            let amount = installed(node, resource);
            let growth = amount - nodes.capacity(resource, index)?;
            *nodes.capacity.at_mut(column(resource), index)? = amount;
            *nodes.free.at_mut(column(resource), index)? = amount;
            row.installed += growth;
            row.free += growth;
            row.offered += if drained { 0 } else { growth };
            resources.costs_epoch += u64::from(growth != 0);
            if amount > row.largest {
                (row.largest, row.named) = (amount, true.into());
                resources.scales_epoch += 1;
            }
        }
        let slots = if node.jobs_max == 0 { SLOTS_UNLIMITED } else { node.jobs_max.into() };
        *nodes.capacity.at_mut(column(SLOT), index)? = slots;
        *nodes.free.at_mut(column(SLOT), index)? = slots;
        node.labels.iter().try_for_each(|&label| nodes.labels.add(index, label))?;
        for place in 0..nodes.taints.line_count() {
            let taint = node.taints.get(place).map_or(0, |taint| taint.pack());
            *nodes.taints.at_mut(place as u32, index)? = taint;
        }
        nodes.by_key.remove(index, core::mem::replace(nodes.keys.at_mut(index)?, node.key))?;
        nodes.by_key.add(index, node.key)?;
        nodes.mark(index, |block| &mut block.tainted, !node.taints.is_empty())?;
        nodes.mark(index, |block| &mut block.capped, node.jobs_max > 0)?;
        nodes.shape_epoch += 1;
        self.devices.install(index, node.devices)?;
        self.store_abilities(index, node.devices)?;
        self.install_zones(index, node)?;
        self.changes.record(index)?;
        let row = self.nodes.rows.at_mut(index)?;
        (row.jobs_max, row.revision) = (node.jobs_max, row.revision.wrapping_add(1));
        self.touch_roster(index)
    }
}
