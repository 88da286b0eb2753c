//! Which nodes share their chain of attributes. A snapshot says so, because a cluster that shared
//! fewer when it was loaded might not fit the capacity that it had.

use super::NEIGHBOURS;
use crate::snapshot::ensure;
use crate::state::State;
use crate::storage::{Chains, Cursor, Writer};
use crate::{Error, Result};

impl State<'_> {
    /// A node in a lower slot that has the same chain.
    pub(in crate::state) fn earlier_sharer(&self, node: u32) -> Result<Option<u32>> {
        let (all, chain) = (&self.devices.abilities, *self.devices.abilities.at(node)?);
        let (sharers, shares) = (self.chains.sharers(chain), |&it: &u32| all.at(it) == Ok(&chain));
        let near = (node.saturating_sub(NEIGHBOURS)..node).rev().find(shares);
        if sharers == 0 || near.is_some() {
            return Ok(near.filter(|_| sharers > 0));
        }
        // Only if an update has left a gap among the sharers must all the nodes be looked at.
        let next = |&last: &u32| (last + 1..=last + NEIGHBOURS).find(shares);
        let later = core::iter::successors(next(&node), next).count();
        Ok(if later == sharers as usize { None } else { (0..node).rev().find(shares) })
    }

    /// Makes a node that has just been added share another's chain, or with `None` no chain.
    pub(in crate::state) fn share_abilities(&mut self, node: u32, with: Option<u32>) -> Result<()> {
        let (chains, own) = (&mut self.chains, *self.devices.abilities.at(node)?);
        let chain = match with {
            Some(other) => {
                let chain = *self.devices.abilities.at(other)?;
                ensure(chains.links(chain).eq(chains.links(own)))?;
                chains.share(chain).map(|()| chain)?
            }
            None if chains.sharers(own) == 0 => return Ok(()),
            None => {
                let (mut cursor, mut copy) = (Cursor::start(own), Writer::default());
                for _ in 0..chains.links(own).count() {
                    let words = chains.read::<{ Chains::whole_links(1) }>(&mut cursor)?;
                    chains.write(&mut copy, &words).or(Err(Error::DataFull))?;
                }
                copy.first
            }
        };
        *self.devices.abilities.at_mut(node)? = chain;
        chains.unshare(own)
    }
}
