//! The members that a round offers as victims, by node, so that a search looks at no others.

use crate::Result;
use crate::state::{Capacity, State};
use crate::storage::{Column, List, Lists, SlotSet, tables};

const NOT_OFFERED: u8 = 0;
const TO_SHRINK: u8 = 1;
const TO_END: u8 = 2;

tables! {
    pub(crate) struct Offer<'a>(capacity: &Capacity) {
        nodes: SlotSet<'a> = capacity.nodes,
        of_node: Column<'a, List> = capacity.nodes,
        on_node: Lists<'a> = capacity.members,
        terms: Column<'a, u8> = capacity.members,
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

    /// Offers a job to be shrunk, or with `may_end` also to be evicted.
    pub fn add(&mut self, state: &State<'_>, job: u32, may_end: bool) -> Result<()> {
        for member in state.members(job)? {
            let (node, terms) = (state.jobs.members.at(member)?.node, self.terms.at_mut(member)?);
            if *terms == NOT_OFFERED {
                self.nodes.insert(node)?;
                self.on_node.push(self.of_node.at_mut(node)?, member)?;
            }
            *terms = (*terms).max(if may_end { TO_END } else { TO_SHRINK });
        }
        Ok(())
    }

    pub(super) fn nodes(&self) -> &SlotSet<'a> {
        &self.nodes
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
