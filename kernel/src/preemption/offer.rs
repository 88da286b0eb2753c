//! The members that a round offers as victims, by node, so that a search looks at no others.

use super::entry::add_frees;
use crate::Result;
use crate::state::{Capacity, State};
use crate::storage::{Column, Grid, List, Lists, SlotSet, tables};

const NOT_OFFERED: u8 = 0;
const TO_SHRINK: u8 = 1;
const TO_END: u8 = 2;

tables! {
    pub(crate) struct Offer<'a>(capacity: &Capacity) {
        nodes: SlotSet<'a> = capacity.nodes,
        of_node: Column<'a, List> = capacity.nodes,
        on_node: Lists<'a> = capacity.members,
        terms: Column<'a, u8> = capacity.members,
        /// For each node and resource, what its offered members free.
        frees: Grid<'a, i64> = (capacity.nodes, capacity.resources),
        /// The nodes on which that may be enough.
        hopeful: SlotSet<'a> = capacity.nodes,
    }
}

impl<'a> Offer<'a> {
    pub fn clear(&mut self) -> Result<()> {
        while let Some(node) = self.nodes.pop()? {
            for member in self.on_node.iter(core::mem::take(self.of_node.at_mut(node)?)) {
                *self.terms.at_mut(member)? = NOT_OFFERED;
            }
        }
        Ok(())
    }

    /// Offers a member to be given up by itself, or with `may_end` also with its whole job.
    #[inline]
    pub fn add(&mut self, state: &State<'_>, member: u32, may_end: bool) -> Result<()> {
        let (row, terms) = (state.jobs.members.at(member)?, self.terms.at_mut(member)?);
        if *terms == NOT_OFFERED {
            let frees = self.frees.line_mut(row.node)?;
            if self.nodes.insert(row.node)? {
                frees.fill(0);
            }
            self.on_node.push(self.of_node.at_mut(row.node)?, member)?;
            add_frees(state, row, frees)?;
        }
        *terms = (*terms).max(if may_end { TO_END } else { TO_SHRINK });
        Ok(())
    }

    /// How often, up to `most`, some least amounts would fit a node once its offers had gone.
    #[inline]
    pub fn copies(&self, state: &State<'_>, node: u32, least: &[i64], most: u32) -> Result<u32> {
        if self.nodes.mask(node / 64) & crate::storage::bit(node) == 0 {
            return Ok(0);
        }
        let mut copies = i64::from(most);
        for (resource, &each) in (0..).zip(least).filter(|(_, each)| **each > 0) {
            let room =
                state.nodes.free(resource, node)?.saturating_add(*self.frees.at(node, resource)?);
            if room < each.saturating_mul(copies) && !state.resources.kind(resource)?.is_pool() {
                copies = if room < each { return Ok(0) } else { room / each.max(1) };
            }
        }
        Ok(copies as u32)
    }

    /// Call before a search for members that take some least amounts.
    pub fn aim(&mut self, state: &State<'_>, least: &[i64]) -> Result<()> {
        self.hopeful.clear()?;
        for node in self.nodes.iter() {
            if self.copies(state, node, least, 1)? > 0 {
                self.hopeful.insert(node)?;
            }
        }
        Ok(())
    }

    pub(super) fn hopeful(&self) -> &SlotSet<'a> {
        &self.hopeful
    }

    pub(super) fn members_on(&self, node: u32) -> Result<impl Iterator<Item = u32>> {
        Ok(self.on_node.iter(*self.of_node.at(node)?))
    }

    /// `None` if the member is not offered.
    pub(super) fn may_end(&self, member: u32) -> Result<Option<bool>> {
        let terms = *self.terms.at(member)?;
        Ok((terms != NOT_OFFERED).then_some(terms == TO_END))
    }
}
