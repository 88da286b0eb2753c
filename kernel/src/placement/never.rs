//! Telling "never" from "not now". The answer "never" is given only when it is certain.

use bytemuck::{Pod, Zeroable};

use super::gang::Group;
use super::planner::{Planner, RefusalReason};
use crate::Result;
use crate::matching::{Basis, block_passing, is_met_within};
use crate::state::{BLOCK, Capacity, Request, RequestId, ResourceKind, SLOT, State, WHOLE};
use crate::storage::{Column, ones, tables};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Verdict {
    request: RequestId,
    /// The sum of the epochs that it depends on, which only rise.
    epoch: u64,
    could_fit: u64,
}

tables! {
    /// For each request, whether it could fit the whole cluster.
    pub(crate) struct Verdicts<'a>(capacity: &Capacity) {
        rows: Column<'a, Verdict> = if capacity.nodes > 1 { capacity.requests } else { 0 },
    }
}

/// No more copies than this of a request could share a node that it fits when empty.
fn copies_max(state: &State<'_>, node: u32, slot: u32, request: &Request<'_>) -> Result<u64> {
    if !is_met_within(state, node, request, Basis::Empty)? {
        return Ok(0);
    }
    let mut copies = if request.exclusive { 1 } else { state.nodes.capacity(SLOT, node)? };
    for (resource, &least) in
        (0..).zip(state.requests.least.line(slot)?).filter(|(_, least)| **least > 0)
    {
        if !state.resources.kind(resource)?.is_pool() {
            copies = copies.min(state.nodes.capacity(resource, node)? / least.max(1));
        }
    }
    for need in request.needs.iter().filter(|need| need.min > 0) {
        if state.devices.of_type.at(need.resource, node)? & state.devices.sets.at(node)?.shareable
            == 0
        {
            copies = copies.min(
                state.nodes.capacity(need.resource, node)?
                    / i64::from(WHOLE)
                    / i64::from(need.min.max(1)),
            );
        }
    }
    Ok(copies as u64)
}

impl Planner<'_, '_, '_, '_> {
    /// Why the job could not be placed even on an empty cluster, if that is so.
    pub fn never(&mut self) -> Result<Option<RefusalReason>> {
        let (state, request) = (&*self.trial.state, self.task.job.request);
        if let Some(grouping) = self.grouping
            && !self.placer.search.scope.group_by(state, grouping)?
        {
            return Ok(Some(RefusalReason::NoNodeHasLabel));
        }
        let epoch = state.nodes.shape_epoch + state.resources.costs_epoch;
        let is_usual = self.options.only.is_none() && self.task.growth.is_none();
        let could_fit = match self.placer.verdicts.rows.get(request.slot() as usize) {
            Some(known) if is_usual && (known.request, known.epoch) == (request, epoch) => {
                known.could_fit != 0
            }
            _ => self.could_fit()?,
        };
        if let Some(known) =
            self.placer.verdicts.rows.get_mut(request.slot() as usize).filter(|_| is_usual)
        {
            *known = Verdict { request, epoch, could_fit: could_fit.into() };
        }
        Ok((!could_fit).then_some(RefusalReason::Never))
    }

    fn could_fit(&mut self) -> Result<bool> {
        self.load_groups(false)?;
        if self.once_is_too_large()? {
            return Ok(false);
        }
        let state = &*self.trial.state;
        for (resource, row) in (0..).zip(state.resources.rows.iter()) {
            if self.least_of(resource)?
                > if row.spec.kind == ResourceKind::POOL {
                    row.spec.total as i64
                } else {
                    row.installed
                }
            {
                return Ok(false);
            }
        }
        let by_domains = self.is_bound_to_domains();
        let mut next = self.value_after(None, by_domains)?;
        while let Some(value) = next {
            self.placer.search.scope.enter_group(value)?;
            let mut all_could = !by_domains || self.idle_reach()? == self.size;
            for index in 0..self.placer.groups.len() {
                let Group { request, count, .. } = *self.placer.groups.at(index)?;
                all_could = all_could && self.could_hold(request, count)?;
            }
            if all_could {
                return Ok(true);
            }
            next = self.value_after(next, by_domains)?;
        }
        Ok(false)
    }

    /// Whether the scope's nodes, if empty, might hold this many of one member.
    fn could_hold(&mut self, member: u32, count: u32) -> Result<bool> {
        let one_per_node = self.is_one_per_node()?;
        let (state, placer) = (&*self.trial.state, &mut *self.placer);
        let (scope, mut parts, mut copies) =
            (&placer.search.scope, state.alternatives_of(member)?, 0);
        while let Some(part) = parts.next(state)? {
            let request = placer.unpacker.open(state, part.request)?;
            for block in (0..scope.block_count(state)).map(|place| scope.block(place)) {
                let among = state.nodes.blocks.at(block)?.live & scope.allowed(block);
                for lane in ones(block_passing(state, &request, block, Basis::Empty, among)?) {
                    let here = copies_max(state, block * BLOCK + lane, part.request, &request)?;
                    copies += if one_per_node { here.min(1) } else { here };
                    if copies >= count.into() {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    /// The request of a member that no empty node could hold.
    pub(super) fn member_that_fits_nowhere(&mut self) -> Result<Option<u32>> {
        self.placer.search.scope.enter_group(None)?;
        for index in 0..self.placer.groups.len() {
            let request = self.placer.groups.at(index)?.request;
            if !self.could_hold(request, 1)? {
                return Ok(Some(request));
            }
        }
        Ok(None)
    }
}
