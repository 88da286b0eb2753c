//! A quick count of the room for a job's members, which rules out most jobs that cannot start now.

use super::{Pass, Rounds};
use crate::backlog::FIGURES;
use crate::calendar::{Calendar, Wanted};
use crate::matching::{Basis, block_passing, block_range, lanes, node_passes, vectorised};
use crate::placement::{Grouping, Scope};
use crate::state::{BLOCK, Capacity, Request, ResourceKind, State, column};
use crate::storage::{Column, Stack, bit, ones, runs_by, sort_by, tables};
use crate::{Error, Result};

/// A job that might start now. With 0 ticks, bookings and windows do not count.
pub(super) struct Probe<'p> {
    pub request: u32,
    /// Minimums that stand in for those of a regular request's first amounts.
    pub figures: &'p [u64],
    pub ticks: u64,
    pub access: u32,
}

tables! {
    /// The nodes that might have room for one member, found as they are needed and kept for the
    /// probes of one shape.
    pub(super) struct Survey<'a>(capacity: &Capacity) {
        nodes: Stack<'a, u32> = capacity.nodes,
        /// For each request, the block in which it last had room. Its next scan goes round from there.
        first_blocks: Column<'a, u32> = capacity.requests,
        ;
        /// No probe has lower figures.
        floor: [u64; FIGURES],
        /// If only the nodes that have gained room count, since when.
        gained_since: Option<u64>,
        /// The plain request that the nodes are for, and how many blocks have been looked at.
        listed: Option<u32>,
        blocks: u32,
        first_block: u32,
    }
}

fn open_nodes(state: &State<'_>, block: u32) -> Result<u64> {
    state.nodes.blocks.at(block).map(|sets| sets.live & !sets.drained & !sets.excluded)
}

impl Survey<'_> {
    /// Call before the first probe, and whenever the state has changed.
    #[inline(always)]
    pub fn begin(&mut self, floor: [u64; FIGURES], gained_since: Option<u64>) {
        (self.floor, self.gained_since, self.listed) = (floor, gained_since, None);
    }

    #[inline(always)]
    fn restart(
        &mut self,
        state: &State<'_>,
        calendar: &Calendar<'_>,
        wanted: &Wanted<'_>,
    ) -> Result<()> {
        self.nodes.clear();
        (self.listed, self.blocks) = (Some(wanted.slot), 0);
        self.first_block = *self.first_blocks.at(wanted.slot)?;
        let request = &Request { amounts: &[], ..*wanted.request };
        let mut add = |node: u32| {
            if open_nodes(state, node / BLOCK)? & bit(node) != 0
                && node_passes(state, request, node, Basis::Free)?
            {
                self.nodes.push(node).ok_or(Error::Internal)?;
            }
            Ok(())
        };
        match self.gained_since.and_then(|position| calendar.gained_since(position)) {
            Some(mut nodes) => nodes.try_for_each(add)?,
            None if state.nodes.rows.end() == 1 => add(0)?,
            None => return Ok(()),
        }
        self.blocks = state.nodes.block_count();
        Ok(())
    }

    /// Lists more nodes, and says whether there were any.
    #[inline(never)]
    fn extend(&mut self, state: &State<'_>, wanted: &Wanted<'_>) -> Result<bool> {
        let (request, before) = (&Request { amounts: &[], ..*wanted.request }, self.nodes.len());
        let floor = self.floor.get(..wanted.figures.len()).unwrap_or_default();
        vectorised(
            true,
            #[inline(always)]
            || {
                while self.blocks < state.nodes.block_count() && self.nodes.len() == before {
                    let block = (self.first_block + self.blocks) % state.nodes.block_count().max(1);
                    let (first, len) = block_range(state, block);
                    let mut nodes = block_passing(
                        state,
                        request,
                        block,
                        Basis::Free,
                        open_nodes(state, block)?,
                    )?;
                    for (index, ask) in wanted.request.amounts.iter().enumerate() {
                        let min = floor.get(index).copied().unwrap_or(ask.min) as i64;
                        if nodes != 0
                            && min > 0
                            && state.resources.kind(ask.resource)? == ResourceKind::AMOUNT
                        {
                            nodes &= lanes(
                                state.nodes.free.span(column(ask.resource), first, len)?,
                                |free| free >= min,
                            );
                        }
                    }
                    ones(nodes)
                        .try_for_each(|lane| self.nodes.push(first + lane))
                        .ok_or(Error::Internal)?;
                    self.blocks += 1;
                }
                Ok(self.nodes.len() > before)
            },
        )
    }

    /// How many of some members might start, in one group if there are groups.
    #[inline(always)]
    fn count(
        &mut self,
        state: &State<'_>,
        calendar: &mut Calendar<'_>,
        wanted: &Wanted<'_>,
        groups: Option<(Grouping, &Scope<'_>)>,
    ) -> Result<u32> {
        if self.listed != Some(wanted.slot) {
            self.restart(state, calendar, wanted)?;
        }
        if let Some(groups) = groups {
            return self.count_by_group(state, calendar, wanted, groups);
        }
        let (mut count, mut index) = (0, 0);
        while count < wanted.count
            && (index < self.nodes.len()
                || (self.blocks < state.nodes.block_count() && self.extend(state, wanted)?))
        {
            let node = *self.nodes.at(index)?;
            let copies = calendar.copies_now(
                state,
                node,
                wanted,
                wanted.per_node.min(wanted.count - count),
            )?;
            if count == 0 && copies > 0 {
                *self.first_blocks.at_mut(wanted.slot)? = node / BLOCK;
            }
            count += copies;
            index += 1;
        }
        Ok(count)
    }

    #[inline(never)]
    fn count_by_group(
        &mut self,
        state: &State<'_>,
        calendar: &mut Calendar<'_>,
        wanted: &Wanted<'_>,
        (grouping, scope): (Grouping, &Scope<'_>),
    ) -> Result<u32> {
        while self.extend(state, wanted)? {}
        let value = |node: &u32| scope.value_of(state, grouping, *node);
        sort_by(&mut self.nodes, |a, b| value(a) < value(b));
        let mut most = 0;
        for nodes in runs_by(&self.nodes, value)
            .filter(|nodes| nodes.first().is_some_and(|node| value(node) != 0))
        {
            let mut count = 0;
            for &node in nodes {
                if count < wanted.count {
                    count += calendar.copies_now(
                        state,
                        node,
                        wanted,
                        wanted.per_node.min(wanted.count - count),
                    )?;
                }
            }
            most = most.max(count);
        }
        Ok(most)
    }
}

impl Pass<'_, '_, '_, '_> {
    /// How many members find no room now, in the first group of a gang in which any does. A job
    /// can start only if there are none, and a countable one then can.
    pub(super) fn members_left_out(&mut self, probe: &Probe<'_>, with_pools: bool) -> Result<u32> {
        let (state, Rounds { survey, calendar, .. }) = (&*self.state, &mut *self.rounds);
        let (&Probe { figures, ticks, access, .. }, identity) =
            (probe, state.requests.rows.at(probe.request)?.identity);
        let per_node = identity.per_node(u32::MAX);
        if let Some(once) = identity.once.get().filter(|_| with_pools) {
            let request = &self.placer.unpacker.open(state, once)?;
            if !calendar.pools_last(state, &Wanted::one(once, request, ticks, access))? {
                return Ok(1);
            }
        }
        let (grouping, scope) =
            (Grouping::of(state, probe.request)?, &mut self.placer.search.scope);
        if let Some(depth @ Grouping::Depth(_)) = grouping {
            scope.group_by(state, depth)?;
        }
        let mut groups = state.members_of(probe.request)?;
        while let Some(group) = groups.next(state)? {
            let (mut ways, mut missing) = (state.alternatives_of(group.request)?, group.count);
            while let Some(way) = ways.next(state)?.filter(|_| missing > 0) {
                let request = &self.placer.unpacker.open(state, way.request)?;
                let wanted = Wanted {
                    slot: way.request,
                    request,
                    figures,
                    count: missing,
                    per_node,
                    ticks,
                    access,
                };
                let count = if way.request == group.request { missing } else { 1 };
                if !with_pools || calendar.pools_last(state, &Wanted { count, ..wanted })? {
                    missing -=
                        survey.count(state, calendar, &wanted, grouping.map(|it| (it, &*scope)))?;
                }
            }
            if missing > 0 {
                return Ok(missing);
            }
        }
        let is_whole_count = survey.gained_since.is_none() && identity.uniform_label.is_none();
        match identity.closeness.has_quotas() && is_whole_count {
            true => self.keeps_quotas(probe).map(|keeps| (!keeps).into()),
            false => Ok(0),
        }
    }

    /// False only if the nodes that have just been listed are too few under a gang's segments or spread.
    /// One more slot could make up for any lack.
    #[inline(never)]
    fn keeps_quotas(
        &mut self,
        &Probe { request: gang, figures, ticks, access }: &Probe<'_>,
    ) -> Result<bool> {
        let (state, Rounds { survey, calendar, .. }) = (&*self.state, &mut *self.rounds);
        let (slot, row) = (state.like_members(gang)?, state.requests.rows.at(gang)?);
        if survey.listed != Some(slot) {
            return Ok(true);
        }
        let ((mut counter, unpacker, _), per_node) =
            (self.placer.counter(state, gang)?, row.identity.per_node(row.size));
        let request = &unpacker.open(state, slot)?;
        let wanted = &Wanted { figures, ..Wanted::one(slot, request, ticks, access) };
        for &node in survey.nodes.iter() {
            if counter.raise(node, calendar.copies_now(state, node, wanted, per_node)?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(always)]
    fn probe_of(&mut self, job: u32, ticks: u64) -> Result<Probe<'static>> {
        let row = self.state.jobs.rows.at(job)?;
        self.rounds.survey.begin([0; _], None);
        Ok(Probe { request: row.request(), figures: &[], ticks, access: row.spec.access })
    }

    /// False only if a job that runs for some ticks cannot start now.
    #[inline]
    pub(super) fn job_might_start(&mut self, job: u32, ticks: u64) -> Result<bool> {
        let probe = self.probe_of(job, ticks)?;
        Ok(self.members_left_out(&probe, true)? == 0)
    }

    /// How many of a countable job's members have no room on the nodes now, kept or not.
    pub(super) fn members_without_room(&mut self, job: u32) -> Result<u32> {
        let probe = self.probe_of(job, 0)?;
        self.members_left_out(&probe, false)
    }
}
