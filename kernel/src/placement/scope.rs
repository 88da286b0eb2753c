//! The nodes that a search may use: all, those that the caller listed, or one label's group.

use super::label_index::LabelIndex;
use crate::Result;
use crate::state::{BLOCK, Capacity, NodeId, State};
use crate::storage::{SlotSet, bit, tables};

tables! {
    pub(crate) struct Scope<'a>(capacity: &Capacity) {
        listed: SlotSet<'a> = capacity.nodes,
        group: SlotSet<'a> = capacity.nodes,
        by_value: LabelIndex<'a> = capacity,
        ;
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
        self.by_value.sort_by(state, label)
    }

    /// The lowest value above `value` that any node has.
    pub fn value_after(&self, value: u32) -> Option<u32> {
        self.by_value.value_after(value)
    }

    /// Narrows the scope to the nodes with one value, or with `None` widens it again.
    pub fn enter_group(&mut self, value: Option<u32>) -> Result<()> {
        (self.is_grouped, self.changes) = (false, self.changes + 1);
        let Some(value) = value else { return Ok(()) };
        self.group.clear()?;
        for node in self.by_value.nodes_with(value) {
            if self.allowed(node / BLOCK) & bit(node) != 0 {
                self.group.insert(node)?;
            }
        }
        self.is_grouped = true;
        Ok(())
    }
}
