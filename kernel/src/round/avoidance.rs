//! The nodes that a job keeps away from, because it failed to start there.

use super::Pass;
use crate::Result;
use crate::state::{Capacity, NodeId, State};
use crate::storage::{Column, Link, tables};

tables! {
    pub(super) struct Avoidance<'a>(capacity: &Capacity) {
        /// For each job, a chain with a link for each node and until when, the latest first.
        chains: Column<'a, Link> = capacity.jobs,
        ;
        /// When a benched job next stops avoiding a node.
        pub benched_until: u64,
    }
}

impl Avoidance<'_> {
    pub fn add(
        &mut self,
        state: &mut State<'_>,
        job: u32,
        node: u32,
        (now, ticks): (u64, u64),
    ) -> Result<()> {
        let chain = self.chains.at_mut(job)?;
        // The chain stays in order even if the host has since shortened the time.
        let latest = state.chains.read_pair(&mut { *chain })?.map_or(0, |[_, until]| until);
        let until = now.saturating_add(ticks).max(latest);
        let entry = [bytemuck::cast(state.nodes.rows.id(node)?), until];
        state.chains.push_front(chain, entry)?;
        state.chains.cut_where(chain, |[_, until]| until <= now)
    }

    #[inline]
    pub fn forget(&mut self, state: &mut State<'_>, job: u32) -> Result<()> {
        state.chains.free(core::mem::take(self.chains.at_mut(job)?))
    }

    /// When a job next stops avoiding a node; `None` if it avoids none.
    #[inline]
    pub fn next_expiry(&self, state: &State<'_>, job: u32) -> Result<Option<u64>> {
        let (mut next, mut earliest) = (*self.chains.at(job)?, None);
        while let Some([_, until]) =
            state.chains.read_pair(&mut next)?.filter(|entry| entry[1] > state.now)
        {
            earliest = Some(until);
        }
        Ok(earliest)
    }

    #[inline]
    fn exclude(&self, state: &mut State<'_>, job: u32, excluded: bool) -> Result<()> {
        let mut next = *self.chains.at(job)?;
        while let Some([node, _]) =
            state.chains.read_pair(&mut next)?.filter(|entry| entry[1] > state.now)
        {
            if let Ok(node) = state.nodes.rows.find(bytemuck::cast::<u64, NodeId>(node)) {
                state.set_excluded(node, excluded)?;
            }
        }
        Ok(())
    }
}

impl Pass<'_, '_, '_, '_> {
    /// Runs `work` with the nodes that a job avoids ruled out.
    #[inline(always)]
    pub(super) fn avoiding<T>(
        &mut self,
        job: u32,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.rounds.avoidance.exclude(self.state, job, true)?;
        let outcome = work(self);
        self.rounds.avoidance.exclude(self.state, job, false)?;
        outcome
    }
}
