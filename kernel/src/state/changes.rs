//! The log of changed nodes, from which caches catch up.

use super::Capacity;
use crate::Result;
use crate::storage::{Column, tables};

/// A reader that is further behind than this does better to look at every node.
const fn log_len(nodes: usize) -> usize {
    let len = if nodes < 1 << 16 { nodes } else { 1 << 16 };
    len.next_power_of_two()
}

tables! {
    pub(crate) struct Changes<'a>(capacity: &Capacity) {
        ring: Column<'a, u32> = log_len(capacity.nodes),
        /// Where each node's latest entry is.
        latest: Column<'a, u64> = capacity.nodes,
        ;
        position: u64,
        /// Set for the length of a trial that is undone before any cache is read again, so that no
        /// cache has to catch up with it. Searches meanwhile read none.
        pub(super) is_muted: bool,
    }
}

impl Changes<'_> {
    #[inline(always)]
    pub fn is_muted(&self) -> bool {
        self.is_muted
    }

    /// The number of changes so far.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.position
    }

    #[inline(always)]
    fn place(&self, position: u64) -> u32 {
        (position as usize & self.ring.len().wrapping_sub(1)) as u32
    }

    #[inline(always)]
    pub fn record(&mut self, node: u32) -> Result<()> {
        if self.is_muted {
            return Ok(());
        }
        *self.ring.at_mut(self.place(self.position))? = node;
        *self.latest.at_mut(node)? = self.position;
        self.position += 1;
        Ok(())
    }

    /// Puts all that has been recorded out of reach.
    pub fn forget(&mut self) {
        self.position += self.ring.len() as u64 + 1;
    }

    /// Each node that changed since `position`, once; `None` if the log no longer reaches back.
    #[inline(always)]
    pub fn since(&self, position: u64) -> Option<impl Iterator<Item = u32>> {
        let (ring, latest) = (&*self.ring, &*self.latest);
        (self.position - position <= ring.len() as u64).then(|| {
            (position..self.position).filter_map(move |position| {
                let node = *ring.get(position as usize & ring.len().wrapping_sub(1))?;
                (*latest.get(node as usize)? == position).then_some(node)
            })
        })
    }
}
