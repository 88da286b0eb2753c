//! A node's *slots*: how many more of a gang's members fit there.

use bytemuck::{Pod, Zeroable};

use crate::matching::{
    Basis, Extent, Gauge, block_passing, candidates, is_met_within, serving, vectorised,
};
use crate::placement::gang::Attempt;
use crate::placement::planner::{Placer, PlanOptions, Planner};
use crate::placement::score::Score;
use crate::state::{
    BLOCK, Capacity, GANG_MAX, Grant, Place, Request, State, Trial, cell_count, least,
};
use crate::storage::{Column, Fingerprint, ones, tables};
use crate::{Error, Result};

/// The like members that are being placed.
#[derive(Clone, Copy)]
pub(super) struct Like {
    pub request: u32,
    /// Their only alternative, if they have one.
    pub way: Option<u32>,
    /// Whether a [`Gauge`] says exactly how many fit. Otherwise they are tried one by one.
    pub is_counted: bool,
    /// Whether only those count that get all that they prefer.
    pub is_generous: bool,
    /// The most on one node.
    pub most: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Known {
    likeness: Fingerprint,
    slots: u64,
}

tables! {
    /// The slots of nodes on which members were tried, for others with the same room.
    pub(super) struct Memo<'a>(capacity: &Capacity) {
        known: Column<'a, Known> = least(capacity.nodes, 512),
        cells: Column<'a, i64> = if capacity.levels > 0 { cell_count(capacity) } else { 0 },
        ;
        /// Rises with each count, since it holds for one request only.
        serial: u64,
    }
}

impl Memo<'_> {
    /// Stands for all that decides how many of a plain request fit a node that could serve it.
    fn likeness(&mut self, state: &State<'_>, node: u32, way: &Request<'_>) -> Result<Fingerprint> {
        let (zones, sets) = (state.zones.view(node), state.devices.sets.at(node)?);
        state.read_room(Place::of(node), &mut self.cells);
        let mut print = Fingerprint::zeroed().with(self.serial).with(sets.shareable);
        for need in way.needs {
            print = print.with(candidates(state.view(node), need, Basis::Empty)?);
        }
        let memories = ones(sets.all).map(|slot| state.devices.memory(node, slot));
        let words = self.cells.iter().map(|&cell| cell as u64).chain(zones.words()).chain(memories);
        Ok(words.fold(print.with(sets.run_starts), Fingerprint::with))
    }
}

/// No fewer than the copies of a plain request that fit a node that could serve it, now or when idle.
#[inline(always)]
fn gauge(state: &State<'_>, node: u32, way: &Request<'_>, terms: (Basis, u32)) -> Result<u32> {
    let (gauge, place) = (Gauge::new(state, node, way, &[])?, Place::of(node));
    Ok(match terms {
        (Basis::Free, most) => gauge.copies(
            most,
            #[inline(always)]
            |cell| state.room(place, cell),
        ),
        (Basis::Empty, most) => gauge.copies(most, |cell| state.empty_room(place, cell)),
    })
}

/// Whether a member's grants are all that its request could use.
fn are_generous(grants: &[Grant], way: &Request<'_>) -> bool {
    let devices =
        |need| grants.iter().filter(|it| it.is_device() && it.need == need).count() as u32;
    way.amounts.iter().all(|ask| Grant::sum_of(grants, ask.resource) >= ask.preferred)
        && (0..).zip(way.needs).all(|(index, need)| devices(index) >= need.preferred)
}

impl Planner<'_, '_, '_, '_> {
    pub(super) fn like(&mut self, extent: Extent) -> Result<Like> {
        let state = &*self.trial.state;
        let request = state.like_members(self.task.job.request.slot())?;
        let way = match state.alternative(request, 1)? {
            None => state.alternative(request, 0)?.map(|only| only.request),
            Some(_) => None,
        };
        let is_generous = self.is_elastic && extent == Extent::Preferred;
        let is_counted = match way.filter(|_| !is_generous && !self.task.has_allowance) {
            Some(way) => Gauge::is_exact_for(&self.placer.unpacker.open(state, way)?),
            None => false,
        };
        let most = if self.is_one_per_node()? { 1 } else { GANG_MAX as u32 };
        Ok(Like { request, way, is_counted, is_generous, most })
    }

    /// Starts the tally with no slots, and with the members that a growing gang has.
    pub(super) fn begin_tally(&mut self) -> Result<()> {
        let (state, Placer { packer, search, .. }) = (&*self.trial.state, &mut *self.placer);
        packer.tally.reset(self.rules)?;
        packer.memo.serial += 1;
        let Some((job, _)) = self.task.growth else { return Ok(()) };
        let staying = state.member_rows(job)?.filter(|member| member.leaving == 0);
        let tree = &search.scope.tree;
        staying.filter_map(|it| tree.leaf(it.node)).try_for_each(|it| packer.tally.hold(tree, it))
    }

    /// Gives each open node of the scope the slots that a [`Gauge`] finds for a plain request. With
    /// `heeds_pools`, a pool that is short leaves none.
    pub(super) fn gauge_slots(&mut self, way: u32, most: u32, heeds_pools: bool) -> Result<()> {
        let (state, Placer { packer, search, unpacker, .. }) =
            (&*self.trial.state, &mut *self.placer);
        let (scope, way) = (&search.scope, &unpacker.open(state, way)?);
        let basis =
            if heeds_pools || !state.resources.has_pools { Basis::Free } else { Basis::Empty };
        vectorised(
            !search.scalar_only,
            #[inline(always)]
            || {
                for block in (0..scope.block_count(state)).map(|place| scope.block(place)) {
                    let nodes = block_passing(state, way, block, basis, scope.open(state, block)?)?;
                    for node in ones(nodes).map(|lane| block * BLOCK + lane) {
                        if let Some(leaf) = scope.tree.leaf(node) {
                            let slots = gauge(state, node, way, (Basis::Free, most))?;
                            packer.tally.put_slots(&scope.tree, leaf, slots)?;
                        }
                    }
                }
                packer.tally.add_up(&scope.tree, state.levels.node_depth())
            },
        )
    }

    /// Tallies the slots of the scope's open nodes.
    pub(super) fn count_slots(&mut self, like: &Like, heeds_pools: bool) -> Result<()> {
        self.begin_tally()?;
        if let Some(way) = like.way.filter(|_| like.is_counted) {
            return self.gauge_slots(way, like.most, heeds_pools);
        }
        for place in 0..self.placer.search.scope.block_count(self.trial.state) {
            let (state, Placer { search, unpacker, .. }) = (&*self.trial.state, &mut *self.placer);
            let (block, mut ways) =
                (search.scope.block(place), state.alternatives_of(like.request)?);
            let (open, mut nodes) = (search.scope.open(state, block)?, 0);
            while let Some(way) = ways.next(state)? {
                let way = &unpacker.open(state, way.request)?;
                nodes |= block_passing(state, way, block, Basis::Free, open & !nodes)?;
            }
            ones(nodes).try_for_each(|lane| self.recount(like, block * BLOCK + lane))?;
        }
        Ok(())
    }

    /// Notes in each leaf's `idle` a bound on its slots with nothing running. With `is_any`, nodes that
    /// are closed count too.
    pub(super) fn count_idle_slots(&mut self, like: &Like, is_any: bool) -> Result<()> {
        let (state, Placer { packer, search, unpacker, .. }) =
            (&*self.trial.state, &mut *self.placer);
        let (scope, mut ways) = (&search.scope, state.alternatives_of(like.request)?);
        while let Some(way) = ways.next(state)? {
            let way = &unpacker.open(state, way.request)?;
            for block in (0..scope.block_count(state)).map(|place| scope.block(place)) {
                let among = if is_any { scope.allowed(block) } else { scope.open(state, block)? };
                for node in ones(serving(state, way, block, among)?).map(|it| block * BLOCK + it) {
                    if let Some(leaf) = scope.tree.leaf(node) {
                        let idle = &mut packer.tally.touch(leaf)?.idle;
                        *idle += gauge(state, node, way, (Basis::Empty, like.most - *idle))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Tallies the slots of an open node that could serve a member.
    #[inline]
    pub(super) fn recount(&mut self, like: &Like, node: u32) -> Result<()> {
        let Some(leaf) = self.placer.search.scope.tree.leaf(node) else { return Ok(()) };
        let slots = self.slots_on(like, node)?;
        self.placer.packer.tally.set_slots(&self.placer.search.scope.tree, leaf, slots)
    }

    #[inline(always)]
    fn slots_on(&mut self, like: &Like, node: u32) -> Result<u32> {
        let Some(way) = like.way.filter(|_| !self.task.has_allowance) else {
            return self.try_members(like, node, like.most);
        };
        let (state, Placer { packer, unpacker, .. }) = (&*self.trial.state, &mut *self.placer);
        let way = &unpacker.open(state, way)?;
        let most = gauge(state, node, way, (Basis::Free, like.most))?;
        if like.is_counted || most == 0 {
            return Ok(most);
        } else if most == 1 && !like.is_generous {
            return is_met_within(state, node, way, Basis::Free).map(u32::from);
        }
        let likeness = packer.memo.likeness(state, node, way)?;
        let place = likeness.low_bits() as u32 % (packer.memo.known.len() as u32).max(1);
        let is_pooled = |resource| state.resources.kind(resource).is_ok_and(|it| it.is_pool());
        if packer.memo.known.at(place)?.likeness != likeness
            || way.amounts.iter().any(|ask| is_pooled(ask.resource))
        {
            let slots = self.try_members(like, node, most)?.into();
            *self.placer.packer.memo.known.at_mut(place)? = Known { likeness, slots };
        }
        Ok(self.placer.packer.memo.known.at(place)?.slots as u32)
    }

    /// Seats members on a node until none fits, or `most` do, or the whole gang does.
    #[inline(never)]
    fn try_members(&mut self, like: &Like, node: u32, most: u32) -> Result<u32> {
        let extent = if like.is_generous { Extent::Preferred } else { Extent::Minimum };
        let attempt = &Attempt { score: Score::FirstFit, extent, ..self.first_attempt() };
        let (mut trial, options) =
            (Trial::new(self.trial.state, self.trial.rows, false), &mut PlanOptions::default());
        trial.mute();
        let mut alone = Planner { trial, placer: self.placer, options, ..*self };
        alone.placer.search.scope.enter_node(node)?;
        let mut count = 0;
        // Only the member with the number 0 takes what the gang takes once.
        while count < most.min(alone.size) && alone.write_in_free_room(like.request, 1, attempt)? {
            let (state, rows) = (&*alone.trial.state, &*alone.trial.rows);
            let newest = rows.placements.last().ok_or(Error::Internal)?;
            let way = &alone.placer.unpacker.open(state, newest.request.slot())?;
            if like.is_generous && !are_generous(rows.grants_of(newest)?, way) {
                break;
            }
            alone.trial.set_seated(alone.trial.placements().end.wrapping_sub(1), true)?;
            count += 1;
        }
        alone.placer.search.scope.leave_domain();
        alone.trial.reset().map(|()| count)
    }
}
