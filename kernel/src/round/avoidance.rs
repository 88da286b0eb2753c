//! The nodes that a job keeps away from for a while, because it failed to start there.

mod saved;

use crate::Result;
use crate::calendar::NEVER;
use crate::state::{Capacity, NodeId, State, Trial};
use crate::storage::{Column, Link, List, Lists, tables};

tables! {
    pub(super) struct Avoidance<'a>(capacity: &Capacity) {
        /// For each job, a chain with a link for each node and until when, the latest first.
        chains: Column<'a, Link> = capacity.jobs,
        on_list: Lists<'a> = capacity.jobs,
        ;
        /// The jobs that have a chain.
        jobs: List,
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
        let latest = state.chains.read_pair(&mut { *chain })?.map(|[_, until]| until);
        let until = now.saturating_add(ticks).max(latest.unwrap_or(0));
        if until > now {
            state.chains.push_front(chain, [bytemuck::cast(state.nodes.rows.id(node)?), until])?;
            state.chains.cut_where(chain, |[_, until]| until <= now)?;
            latest.map_or_else(|| self.on_list.push(&mut self.jobs, job), |_| Ok(()))?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn forget(&mut self, state: &mut State<'_>, job: u32) -> Result<()> {
        if self.has_any(job)? {
            self.on_list.remove(&mut self.jobs, job)?;
            state.chains.free(core::mem::take(self.chains.at_mut(job)?))?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn has_any(&self, job: u32) -> Result<bool> {
        Ok(!self.jobs.first.is_none() && !self.chains.at(job)?.is_none())
    }

    /// The node that a job avoids in the link at a place, and until when, if that is after a time.
    fn next(state: &State<'_>, place: &mut Link, time: u64) -> Result<Option<(NodeId, u64)>> {
        let link = state.chains.read_pair(place)?.filter(|&[_, until]| until > time);
        Ok(link.map(|[node, until]| (bytemuck::cast(node), until)))
    }

    /// When a job first stops avoiding a node, after a time.
    pub fn expiry_after(&self, state: &State<'_>, job: u32, time: u64) -> Result<Option<u64>> {
        let (place, mut first) = (&mut { *self.chains.at(job)? }, None);
        while let Some((_, until)) = Self::next(state, place, time)? {
            first = Some(until);
        }
        Ok(first)
    }

    /// When any job that waits next stops avoiding a node. Jobs that avoid none are forgotten.
    #[inline(always)]
    pub fn next_expiry_of_any(&mut self, state: &mut State<'_>) -> Result<u64> {
        let (mut next, mut first) = (self.jobs.first.get(), NEVER);
        while let Some(job) = next {
            next = self.on_list.after(job);
            match self.expiry_after(state, job, state.now)? {
                None => self.forget(state, job)?,
                Some(time)
                    if state.jobs.rows.at(job)?.state() != crate::state::JobState::RUNNING =>
                {
                    first = first.min(time)
                }
                Some(_) => {}
            }
        }
        Ok(first)
    }

    #[inline(always)]
    pub fn avoids(&self, state: &State<'_>, job: u32, node: u32, time: u64) -> Result<bool> {
        let place = &mut { *self.chains.at(job)? };
        while let Some((id, _)) = Self::next(state, place, time)? {
            if state.nodes.rows.find(id) == Ok(node) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Rules out the nodes that a job still avoids at a time.
    pub fn exclude(&self, trial: &mut Trial<'_, '_, '_>, job: u32, time: u64) -> Result<()> {
        let place = &mut { *self.chains.at(job)? };
        while let Some((id, _)) = Self::next(trial.state, place, time)? {
            trial.state.nodes.rows.find(id).map_or(Ok(()), |node| trial.exclude(node))?;
        }
        Ok(())
    }
}
