//! The nodes that a search may use: all, those that the caller listed, or one label's group.

use core::ops::Range;

use crate::state::{BLOCK, Capacity, NodeId, State};
use crate::storage::{SlotSet, Stack, bit, sort_by, tables};
use crate::{Error, Result};

tables! {
    pub(crate) struct Scope<'a>(capacity: &Capacity) {
        listed: SlotSet<'a> = capacity.nodes,
        group: SlotSet<'a> = capacity.nodes,
        /// The nodes that have one label, each as its value and then its slot, rising.
        by_value: Stack<'a, u64> = if capacity.labels > 0 || capacity.rare_labels > 0 { capacity.nodes } else { 0 },
        ;
        /// The label and shape epoch of `by_value`.
        sorted_for: Option<(u32, u64)>,
        is_listed: bool,
        is_grouped: bool,
        /// Rises whenever the nodes of a narrow scope change.
        changes: u64,
    }
}

impl Scope<'_> {
    #[inline]
    pub fn limit_to(&mut self, state: &State<'_>, only: Option<&[NodeId]>) -> Result<()> {
        (self.is_listed, self.is_grouped) = (only.is_some(), false);
        let Some(only) = only else { return Ok(()) };
        self.changes += 1;
        self.listed.clear()?;
        only.iter().try_for_each(|&id| self.listed.insert(state.nodes.rows.find(id)?).map(drop))
    }

    #[inline(always)]
    fn set(&self) -> Option<&SlotSet<'_>> {
        if self.is_grouped { Some(&self.group) } else { self.is_listed.then_some(&self.listed) }
    }

    /// 0 for all nodes; otherwise a number that no other set of nodes has had.
    #[inline(always)]
    pub fn serial(&self) -> u64 {
        self.set().map_or(0, |_| self.changes)
    }

    #[inline(always)]
    pub fn block_count(&self, state: &State<'_>) -> u32 {
        self.set().map_or(state.nodes.block_count(), |set| set.blocks().len() as u32)
    }

    /// The block at a place below [`Self::block_count`].
    #[inline(always)]
    pub fn block(&self, place: u32) -> u32 {
        self.set().and_then(|set| set.blocks().get(place as usize).copied()).unwrap_or(place)
    }

    #[inline(always)]
    pub fn allowed(&self, block: u32) -> u64 {
        self.set().map_or(u64::MAX, |set| set.mask(block))
    }

    /// A block's nodes that can be given work.
    #[inline(always)]
    pub fn open(&self, state: &State<'_>, block: u32) -> Result<u64> {
        let sets = state.nodes.blocks.at(block)?;
        Ok(sets.live & !sets.drained & !sets.excluded & self.allowed(block))
    }

    /// Prepares the groups of a label, and says whether any node has it.
    pub fn group_by(&mut self, state: &State<'_>, label: u32) -> Result<bool> {
        let wanted = Some((label, state.nodes.shape_epoch));
        if self.sorted_for != wanted {
            self.by_value.clear();
            for (node, value) in state.nodes.labels.holders(label) {
                self.by_value
                    .push(u64::from(value) << 32 | u64::from(node))
                    .ok_or(Error::Internal)?;
            }
            sort_by(&mut self.by_value, |a, b| a < b);
            self.sorted_for = wanted;
        }
        Ok(!self.by_value.is_empty())
    }

    /// The lowest value above `value` that any node has.
    pub fn value_after(&self, value: u32) -> Option<u32> {
        self.by_value.get(self.places_of(value).end).map(|&entry| (entry >> 32) as u32)
    }

    fn places_of(&self, value: u32) -> Range<usize> {
        let start = self.by_value.partition_point(|&entry| entry >> 32 < value.into());
        start..self.by_value.partition_point(|&entry| entry >> 32 <= value.into())
    }

    /// Narrows the scope to the nodes with one value, or with `None` widens it again.
    pub fn enter_group(&mut self, value: Option<u32>) -> Result<()> {
        (self.is_grouped, self.changes) = (false, self.changes + 1);
        let Some(value) = value else { return Ok(()) };
        self.group.clear()?;
        for place in self.places_of(value) {
            let node = *self.by_value.at(place)? as u32;
            if self.allowed(node / BLOCK) & bit(node) != 0 {
                self.group.insert(node)?;
            }
        }
        self.is_grouped = true;
        Ok(())
    }
}
