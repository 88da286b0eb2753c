//! Adding up a gang's slots one node at a time, for searches in rounds that stop as soon as its hard
//! rules could be met.

use super::tally::Tally;
use super::tree::Tree;
use crate::Result;
use crate::placement::planner::Placer;
use crate::preemption::Offer;
use crate::state::{State, Unpacker};

pub(crate) struct Counter<'c, 'a> {
    tally: &'c mut Tally<'a>,
    tree: &'c Tree<'a>,
    size: u32,
}

impl<'a> Placer<'a> {
    /// A counter with no slots for a gang that has a topology, and what its users need beside it.
    pub fn counter(
        &mut self,
        state: &State<'_>,
        gang: u32,
    ) -> Result<(Counter<'_, 'a>, &mut Unpacker<'a>, &mut Offer<'a>)> {
        let (row, tree) = (state.requests.rows.at(gang)?, &mut self.search.scope.tree);
        tree.refresh(state)?;
        self.packer.tally.reset(row.identity.closeness)?;
        let counter = Counter { tally: &mut self.packer.tally, tree, size: row.size };
        Ok((counter, &mut self.unpacker, &mut self.offer))
    }
}

impl Counter<'_, '_> {
    /// Gives a node at least so many slots, and says whether its required domain now holds the gang.
    #[inline]
    pub fn raise(&mut self, node: u32, slots: u32) -> Result<bool> {
        let (depth, Self { tally, tree, size }) = (self.tally.rules.required, self);
        let Some(leaf) = tree.leaf(node).filter(|&it| tally.of(it).room < slots.into()) else {
            return Ok(false);
        };
        tally.set_slots(tree, leaf, slots)?;
        Ok(tree
            .domain_of(node, depth)
            .is_some_and(|home| tally.reach(tree, home) >= (*size).into()))
    }
}
