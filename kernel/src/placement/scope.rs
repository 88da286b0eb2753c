//! The nodes that a search may use: all, or those that the caller listed; of those, one group; and of
//! that, one domain.

use super::domains::{Tree, with_levels};
use super::label_index::LabelIndex;
use crate::state::{BLOCK, Capacity, NodeId, State};
use crate::storage::{SlotSet, bit, tables};
use crate::{Error, Result};

/// What all of a gang's nodes must agree on. Each group has a value, from 1 up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grouping {
    Label(u32),
    /// The domains of a depth.
    Depth(u8),
}

impl Grouping {
    #[inline(always)]
    pub fn of(state: &State<'_>, request: u32) -> Result<Option<Self>> {
        let identity = &state.requests.rows.at(request)?.identity;
        let depth = identity.closeness.is_set().then_some(Self::Depth(identity.closeness.required));
        Ok(identity.uniform_label.get().map(Self::Label).or(depth))
    }
}

tables! {
    pub(crate) struct Scope<'a>(capacity: &Capacity) {
        listed: SlotSet<'a> = capacity.nodes,
        group: SlotSet<'a> = capacity.nodes,
        by_value: LabelIndex<'a> = capacity,
pub(super) tree: Tree<'a> = &with_levels(capacity),
domain: SlotSet<'a> = with_levels(capacity).nodes,
        ;
        is_listed: bool,
        is_grouped: bool,
is_in_domain: bool,
grouping: Option<Grouping>,
        /// Rises whenever the nodes of a narrow scope change.
        changes: u64,
    }
}

impl Scope<'_> {
    #[inline]
    pub fn limit_to(&mut self, state: &State<'_>, only: Option<&[NodeId]>) -> Result<()> {
        (self.is_listed, self.is_grouped, self.is_in_domain) = (only.is_some(), false, false);
        let Some(only) = only else { return Ok(()) };
        self.changes += 1;
        self.listed.clear()?;
        only.iter().try_for_each(|&id| self.listed.insert(state.nodes.rows.find(id)?).map(drop))
    }

    #[inline(always)]
    fn set(&self) -> Option<&SlotSet<'_>> {
        match (self.is_in_domain, self.is_grouped) {
            (true, _) => Some(&self.domain),
            (_, true) => Some(&self.group),
            _ => self.is_listed.then_some(&self.listed),
        }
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

    /// Prepares the groups, and says whether there are any.
    pub fn group_by(&mut self, state: &State<'_>, grouping: Grouping) -> Result<bool> {
        self.grouping = Some(grouping);
        match grouping {
            Grouping::Label(label) => self.by_value.sort_by(state, label),
            Grouping::Depth(_) => self.tree.refresh(state).map(|()| true),
        }
    }

    /// The lowest value above `value` that any group has.
    pub fn value_after(&self, value: u32) -> Option<u32> {
        match self.grouping? {
            Grouping::Label(_) => self.by_value.value_after(value),
            Grouping::Depth(depth) => {
                let domains = self.tree.at_depth(depth);
                Some(value.max(domains.start) + 1).filter(|&value| value <= domains.end)
            }
        }
    }

    /// The value of a node's group; 0 if it is in none. The tree must be up to date.
    #[inline]
    pub fn value_of(&self, state: &State<'_>, grouping: Grouping, node: u32) -> u32 {
        match grouping {
            Grouping::Label(label) => state.nodes.labels.value(label, node).unwrap_or(0),
            Grouping::Depth(depth) => self.tree.domain_of(node, depth).map_or(0, |it| it + 1),
        }
    }

    /// Narrows the scope to the nodes with one value, or with `None` widens it again.
    pub fn enter_group(&mut self, value: Option<u32>) -> Result<()> {
        (self.is_grouped, self.is_in_domain, self.changes) = (false, false, self.changes + 1);
        let Some(value) = value else { return Ok(()) };
        let Self { group, listed, by_value, tree, is_listed, .. } = self;
        let within = is_listed.then_some(&*listed);
        match self.grouping {
            Some(Grouping::Label(_)) => refill(group, by_value.nodes_with(value), within),
            _ => refill(group, tree.nodes(value.wrapping_sub(1)), within),
        }?;
        self.is_grouped = true;
        Ok(())
    }

    /// Narrows it further, until [`Self::leave_domain`].
    pub(super) fn enter_domain(&mut self, domain: u32) -> Result<()> {
        let within = if self.is_grouped {
            Some(&self.group)
        } else {
            self.is_listed.then_some(&self.listed)
        };
        (self.is_in_domain, self.changes) = (true, self.changes + 1);
        refill(&mut self.domain, self.tree.nodes(domain), within)
    }

    /// The same for one node of the tree.
    pub(super) fn enter_node(&mut self, node: u32) -> Result<()> {
        self.enter_domain(self.tree.leaf(node).ok_or(Error::Internal)?)
    }

    pub(super) fn leave_domain(&mut self) {
        (self.is_in_domain, self.changes) = (false, self.changes + 1);
    }
}

fn refill(
    set: &mut SlotSet<'_>,
    nodes: impl Iterator<Item = u32>,
    within: Option<&SlotSet<'_>>,
) -> Result<()> {
    set.clear()?;
    let mut nodes =
        nodes.filter(|&node| within.is_none_or(|it| it.mask(node / BLOCK) & bit(node) != 0));
    nodes.try_for_each(|node| set.insert(node).map(drop))
}
