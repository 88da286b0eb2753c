//! For each of many requests, the best node of every block, in a tournament tree.

use bytemuck::{Pod, Zeroable};

use super::score::Rank;
use crate::state::{BLOCK, Capacity, RequestId};
use crate::storage::{Column, Grid, tables};
use crate::{Error, Result};

/// All that a tree's ranks depend on, apart from the nodes' own state.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Subject {
    pub request: RequestId,
    pub scope: u64,
    pub short_pools: u64,
    pub scorer_epoch: u64,
    pub score: u32,
    pub extent: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    pub subject: Subject,
    /// How much of the log of changes it has taken in.
    pub position: u64,
}

const fn blocks(capacity: &Capacity) -> usize {
    capacity.nodes.div_ceil(BLOCK as usize)
}

const fn entries(capacity: &Capacity) -> usize {
    let tree = blocks(capacity).saturating_mul(2 * size_of::<Rank>() + 1);
    let affordable = capacity.cache_bytes / tree.saturating_add(size_of::<Entry>());
    if affordable > capacity.requests { capacity.requests + 1 } else { affordable }
}

tables! {
    /// Entry 0 serves searches with unusual terms, so that they displace no other.
    pub(crate) struct Cache<'a>(capacity: &Capacity) {
        entries: Column<'a, Entry> = entries(capacity),
        ranks: Grid<'a, Rank> = (entries(capacity), 2 * blocks(capacity)),
        loose: Grid<'a, u8> = (entries(capacity), blocks(capacity)),
    }
}

impl Cache<'_> {
    /// The entry for a request, which may hold another's; `None` if there is no room for any.
    #[inline(always)]
    pub(super) fn open(
        &mut self,
        request: u32,
        usual: bool,
    ) -> Result<Option<(&mut Entry, Tree<'_>)>> {
        let Some(others) = (self.entries.len() as u32).checked_sub(1) else { return Ok(None) };
        let place = request.checked_rem(others).filter(|_| usual).map_or(0, |place| place + 1);
        let tree = Tree { ranks: self.ranks.line_mut(place)?, loose: self.loose.line_mut(place)? };
        Ok(Some((self.entries.at_mut(place)?, tree)))
    }
}

/// Place 1 is the root, the children of `i` are `2i` and `2i + 1`, and the blocks are the leaves.
pub(super) struct Tree<'t> {
    ranks: &'t mut [Rank],
    /// The blocks whose leaves are only floors. They are looked at again only if they reach the root.
    loose: &'t mut [u8],
}

impl Tree<'_> {
    #[inline(always)]
    fn leaf(&mut self, block: u32) -> Result<(&mut Rank, &mut u8)> {
        let rank = self.ranks.get_mut(self.loose.len() + block as usize);
        rank.zip(self.loose.get_mut(block as usize)).ok_or(Error::Internal)
    }

    #[inline(always)]
    fn replay(&mut self, place: usize) -> Result<bool> {
        let Some([left, right]) = self.ranks.get(2 * place..2 * place + 2) else {
            return Err(Error::Internal);
        };
        let winner = *left.min(right);
        let above = self.ranks.get_mut(place).ok_or(Error::Internal)?;
        Ok(core::mem::replace(above, winner) != winner)
    }

    /// Starts again from each block's best, or from floors under them.
    #[inline(always)]
    pub fn rebuild(
        &mut self,
        are_floors: bool,
        blocks: impl Iterator<Item = u32>,
        mut leaf_of: impl FnMut(u32) -> Result<Rank>,
    ) -> Result<()> {
        self.ranks.fill(Rank::NONE);
        self.loose.fill(are_floors.into());
        for block in blocks {
            *self.leaf(block)?.0 = leaf_of(block)?;
        }
        (1..self.loose.len()).rev().try_for_each(|place| self.replay(place).map(drop))
    }

    /// Sets a block's true best.
    #[inline(always)]
    pub fn settle(&mut self, block: u32, rank: Rank) -> Result<()> {
        let (leaf, loose) = self.leaf(block)?;
        (*leaf, *loose) = (rank, 0);
        let mut place = (self.loose.len() + block as usize) / 2;
        while place > 0 && self.replay(place)? {
            place /= 2;
        }
        Ok(())
    }

    /// What a node must match to be the best of its block.
    #[inline(always)]
    pub fn rival_of(&mut self, node: u32) -> Result<&Rank> {
        Ok(self.leaf(node / BLOCK)?.0)
    }

    /// Takes in the new rank of a node that changed. [`Rank::NONE`] serves for any that is worse
    /// than its rival.
    #[inline(always)]
    pub fn update(&mut self, node: u32, rank: Rank) -> Result<()> {
        let (leaf, loose) = self.leaf(node / BLOCK)?;
        if rank.node().is_some() && rank <= *leaf {
            return self.settle(node / BLOCK, rank);
        }
        *loose |= u8::from(leaf.node == node.into());
        Ok(())
    }

    /// The best node, or as an error the block that must be settled first.
    #[inline(always)]
    pub fn best(&mut self) -> Result<Result<Option<u32>, u32>> {
        let Some(node) = self.ranks.get(1).and_then(Rank::node) else { return Ok(Ok(None)) };
        Ok(if *self.leaf(node / BLOCK)?.1 == 0 { Ok(Some(node)) } else { Err(node / BLOCK) })
    }
}
