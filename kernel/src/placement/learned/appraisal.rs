//! What a node is worth to the mix, and how much of that a request would take away.
//!
//! All is in the unit of the scales: a part of the largest node. No product is rounded, so that
//! nodes which would lose the same tie exactly and are filled in order.

use core::mem::replace;

use bytemuck::{Pod, Zeroable};

use super::floor::{Bite, FEEDS, Outline, Remainders, Stock, lowest};
use super::snapshot::{Pressure, Snapshot, worth_of, worth_taken};
use super::{LENSES, Lens, PLAIN, kinds, learns};
use crate::matching::{Assignment, Extent, block_range, granted, lanes, pack, share_taken};
use crate::placement::score::{LARGEST, free_part};
use crate::state::{BLOCK, Capacity, Request, ResourceKind, State, WHOLE, column};
use crate::storage::{Column, Grid, Stack, bit, ones, tables};
use crate::{Error, Result};

/// Where jobs leave, the fuller node is preferred, so that others can drain for large jobs. This is
/// the weight of what is free, out of 2^[`PACKING_BITS`].
const PACKING: i64 = (1 << PACKING_BITS) / 12;
/// The same on a node with no devices, which has no fractions to spoil.
const PLAIN_PACKING: i64 = (1 << PACKING_BITS) / 4;
const PACKING_BITS: u32 = 20;
/// How many more times a device that is wholly idle counts as free.
const IDLE_WEIGHT: i64 = 3;
/// Where no job leaves, a niche under less pressure than this gets its room unaided.
const PRESSURE_BORNE: f64 = 0.35;
const PRESSURE_MAX: f64 = 2.0;
/// The worth of a node with no devices, which only its amounts limit.
const PLAIN_WORTH: i64 = LARGEST << 4;
/// Puts a node with no devices before any that has some.
const PLAIN_HEAD_START: i64 = 1 << 61;

/// A kind of job that some node has had room for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Kind {
    line: u32,
    resource: u32,
    scale: i64,
    /// A bit for each niche of its type that is under pressure.
    niches: u64,
}

const fn nodes(capacity: &Capacity) -> usize {
    if learns(capacity) { capacity.nodes } else { 0 }
}

tables! {
    /// All of this follows from a lens and the nodes, and is worked out when it is needed.
    pub(crate) struct Appraiser<'a>(capacity: &Capacity) {
        types: Stack<'a, Kind> = kinds(capacity),
        /// For each kind, the worth that one unit of each amount can feed; 0 if it needs none.
        rates: Grid<'a, i64> = (kinds(capacity), capacity.resources),
        /// For each kind, what the request that is being searched for takes.
        bites: Column<'a, Bite> = kinds(capacity),
        /// For each device type and node.
        stocks: Grid<'a, Stock> = (capacity.resources, nodes(capacity)),
        /// For each node, its outline for the first kind that it serves, and that kind.
        outlines: Column<'a, Outline> = nodes(capacity),
        outlined_for: Column<'a, u16> = nodes(capacity),
        /// For each node, the epochs of its tolls, and the lens that last appraised it.
        toll_epochs: Column<'a, [u64; 2]> = nodes(capacity),
        appraised_by: Column<'a, u8> = nodes(capacity),
        /// For each lens and block, the nodes whose appraisals hold.
        fresh: Grid<'a, u64> = (LENSES, nodes(capacity).div_ceil(BLOCK as usize)),
        ;
        /// The lens in use, its epoch, and how much of the log of changes has been taken in.
        lens: u32,
        epoch: u64,
        position: u64,
    }
}

impl Appraiser<'_> {
    /// Drops what was seen through a lens that has changed.
    pub fn forget(&mut self, lens: u32) -> Result<()> {
        self.fresh.line_mut(lens).map(|blocks| blocks.fill(0))
    }

    /// Turns to a lens, which has a number and an epoch.
    pub fn turn_to(
        &mut self,
        state: &State<'_>,
        (mix, scales): Lens<'_>,
        id: (u32, u64),
    ) -> Result<()> {
        (self.lens, self.epoch) = id;
        self.types.clear();
        let resources = || state.resources.rows.iter().zip(scales);
        let appetites = mix.appetites.line(PLAIN)?;
        let parts = appetites.iter().zip(scales).map(|(appetite, &scale)| appetite * scale as f64);
        let job_size = parts.fold(0.0, f64::max);
        for (rate, &appetite) in self.rates.line_mut(PLAIN)?.iter_mut().zip(appetites) {
            *rate = if appetite > 0.0 { (job_size / appetite) as i64 } else { 0 };
        }
        for (resource, (row, &scale)) in (0..).zip(resources()) {
            if row.spec.kind != ResourceKind::DEVICE || scale == 0 {
                continue;
            }
            let line = column(resource);
            let is_own = |it: &Pressure| it.level > 0.0 && it.niche.need.resource == resource;
            let niches = pack(mix.pressures.iter().map(is_own));
            self.types.push(Kind { line, resource, scale, niches }).ok_or(Error::Internal)?;
            let appetites = mix.appetites.line(line)?;
            let is_known = appetites.iter().any(|&appetite| appetite > 0.0);
            let rates = self.rates.line_mut(line)?.iter_mut();
            for ((rate, &appetite), (other, other_scale)) in rates.zip(appetites).zip(resources()) {
                *rate = match other.spec.kind {
                    _ if appetite > 0.0 => (scale as f64 / appetite) as i64,
                    // Until their jobs are seen, devices are taken to need half of a node.
                    ResourceKind::AMOUNT if !is_known => 2 * other_scale,
                    _ => 0,
                };
            }
        }
        Ok(())
    }

    /// Call before any cost or floor of a plain request.
    #[inline]
    pub fn aim(
        &mut self,
        state: &State<'_>,
        mix: &Snapshot<'_>,
        slot: u32,
        request: &Request<'_>,
    ) -> Result<()> {
        match state.changes.since(replace(&mut self.position, state.changes.position())) {
            Some(mut changed) => changed.try_for_each(|node| self.outdate(node))?,
            None => (0..LENSES as u32).try_for_each(|lens| self.forget(lens))?,
        }
        let least = state.requests.least.line(slot)?;
        let plain = Kind { line: PLAIN, resource: u32::MAX, scale: 0, niches: 0 };
        for kind in self.types.iter().chain([&plain]) {
            let needs = request.needs.iter().filter(|need| need.resource == kind.resource);
            let rates = self.rates.line(kind.line)?.iter().copied();
            let amounts = least.iter().copied().zip(rates).filter(|&(_, rate)| rate > 0);
            let worth = (mix.worth.at(kind.line)?, kind.scale);
            *self.bites.at_mut(kind.line)? = Bite::new(needs, amounts, worth);
        }
        Ok(())
    }

    #[inline(always)]
    fn outdate(&mut self, node: u32) -> Result<()> {
        let lens = (*self.appraised_by.at(node)?).into();
        self.fresh.at_mut(lens, node / BLOCK).map(|fresh| *fresh &= !bit(node))
    }

    /// Appraises those of a block's nodes that need it.
    #[inline(always)]
    fn update(
        &mut self,
        state: &State<'_>,
        lens: Lens<'_>,
        (block, nodes): (u32, u64),
    ) -> Result<()> {
        for lane in ones(nodes & !self.fresh.at(self.lens, block)?) {
            self.appraise(state, lens, block * BLOCK + lane)?;
        }
        Ok(())
    }

    /// A floor under the cost of a node, with its key; `None` if the request cannot fit. One above
    /// `bar` is rough.
    #[inline(always)]
    pub fn floor(
        &mut self,
        state: &State<'_>,
        lens: Lens<'_>,
        node: u32,
        bar: i64,
    ) -> Result<Option<(i64, u64)>> {
        self.update(state, lens, (node / BLOCK, bit(node)))?;
        let (outline, kind) = (self.outlines.at(node)?, (*self.outlined_for.at(node)?).into());
        let bite = self.bites.at(kind)?;
        if !outline.might_hold(bite) {
            return Ok(None);
        }
        let worth = lens.0.worth.get(kind as usize).filter(|_| bite.fraction > 0);
        Ok(Some((outline.floor(bite, worth, bar), outline.key)))
    }

    /// The lowest floor among some nodes of a block, with the lowest key that has it.
    #[inline(always)]
    pub fn lowest_floor(
        &mut self,
        state: &State<'_>,
        lens: Lens<'_>,
        (block, mut nodes): (u32, u64),
        bar: i64,
    ) -> Result<(i64, u64)> {
        self.update(state, lens, (block, nodes))?;
        let ((first, len), mut floor) = (block_range(state, block), i128::MAX);
        let outlines = self.outlines.span(first as usize, len)?;
        let kinds = self.outlined_for.span(first as usize, len)?;
        while let Some(&kind) = kinds.get(nodes.trailing_zeros() as usize) {
            let alike = (outlines, nodes & lanes(kinds, |other| other == kind));
            let (bite, worth) = (self.bites.at(kind.into())?, lens.0.worth.at(kind.into())?);
            floor = floor.min(match bite.fraction {
                0 => lowest::<false>(alike, bite, worth, bar),
                _ => lowest::<true>(alike, bite, worth, bar),
            });
            nodes &= !alike.1;
        }
        Ok(((floor >> 64) as i64, floor as u64))
    }

    /// The score of a request that fits a node with these devices.
    #[inline(always)]
    pub fn cost(
        &mut self,
        state: &State<'_>,
        (mix, scales): Lens<'_>,
        node: u32,
        request: &Request<'_>,
        (devices, extent): (&Assignment, Extent),
    ) -> Result<i64> {
        self.update(state, (mix, scales), (node / BLOCK, bit(node)))?;
        let Outline { base: mut cost, ceiling, .. } = *self.outlines.at(node)?;
        if state.devices.sets.at(node)?.all == 0 {
            let usable = ceiling - cost;
            return Ok(cost + usable - self.fed_after(state, node, PLAIN, request, extent, usable)?);
        }
        for kind in self.types.iter() {
            let Stock { mut worth, usable, toll } = *self.stocks.at(kind.resource, node)?;
            for (need, &slots) in request.needs.iter().zip(devices) {
                let slots = if need.resource == kind.resource { slots } else { 0 };
                if need.is_whole() {
                    let share = i64::from(slots.count_ones() * WHOLE);
                    (worth, cost) = (worth - share * kind.scale, cost + share * toll);
                    continue;
                }
                for slot in ones(slots) {
                    let share = share_taken(state.view(node), need, slot)?;
                    let left = u32::from(*state.devices.left.at(node, slot)?);
                    worth -= worth_taken(mix.worth.at(kind.line)?, left, share) * kind.scale;
                    cost += i64::from(share) * toll;
                }
            }
            let at_most = usable.min(worth);
            cost += usable - self.fed_after(state, node, kind.line, request, extent, at_most)?;
        }
        Ok(cost)
    }

    /// How much of `worth` the amounts that a request takes from could still feed.
    #[inline(always)]
    fn fed_after(
        &self,
        state: &State<'_>,
        node: u32,
        kind: u32,
        request: &Request<'_>,
        extent: Extent,
        mut worth: i64,
    ) -> Result<i64> {
        for ask in request.amounts {
            let (rate, taken) =
                (*self.rates.at(kind, ask.resource)?, granted(state.view(node), ask, extent)?);
            if rate > 0 && taken > 0 {
                let left = state.nodes.free(ask.resource, node)? - taken as i64;
                worth = worth.min(left.saturating_mul(rate));
            }
        }
        Ok(worth)
    }

    /// How much of `worth` a node's free amounts can feed, and how much each of the first could. An
    /// amount that it never had is for other nodes' jobs, and is no limit.
    #[inline(always)]
    fn fed(
        &self,
        state: &State<'_>,
        node: u32,
        kind: u32,
        mut worth: i64,
    ) -> Result<(i64, [i64; FEEDS])> {
        let mut feeds = [i64::MAX; FEEDS];
        let rates = (0..).zip(self.rates.line(kind)?).filter(|(_, rate)| **rate > 0);
        for (place, (resource, &rate)) in rates.enumerate() {
            let free = state.nodes.free(resource, node)?;
            if free > 0 || state.nodes.capacity(resource, node)? > 0 {
                let feed = free.max(0).saturating_mul(rate);
                worth = worth.min(feed);
                feeds.get_mut(place).into_iter().for_each(|known| *known = feed);
            }
        }
        Ok((worth, feeds))
    }

    #[inline(never)]
    fn appraise(&mut self, state: &State<'_>, lens: Lens<'_>, node: u32) -> Result<()> {
        let (kind, outline) = match state.devices.sets.at(node)?.all {
            0 => (PLAIN, self.appraise_plain(state, lens, node)?),
            _ => self.appraise_devices(state, lens, node)?,
        };
        self.outdate(node)?;
        (*self.outlines.at_mut(node)?, *self.outlined_for.at_mut(node)?) = (outline, kind as u16);
        *self.appraised_by.at_mut(node)? = self.lens as u8;
        self.fresh.at_mut(self.lens, node / BLOCK).map(|fresh| *fresh |= bit(node))
    }

    #[inline(always)]
    fn appraise_plain(
        &self,
        state: &State<'_>,
        (mix, scales): Lens<'_>,
        node: u32,
    ) -> Result<Outline> {
        let packing = if mix.turns_over { PLAIN_PACKING } else { 1 };
        let base = (free_part(state, scales, node)? >> PACKING_BITS) * packing - PLAIN_HEAD_START;
        let (usable, feeds) = self.fed(state, node, PLAIN, PLAIN_WORTH)?;
        let stock = (Stock { worth: PLAIN_WORTH, usable, toll: 0 }, feeds);
        Ok(Outline::new((*state.nodes.keys.at(node)?, base), stock, Remainders::default()))
    }

    #[inline(always)]
    fn appraise_devices(
        &mut self,
        state: &State<'_>,
        (mix, scales): Lens<'_>,
        node: u32,
    ) -> Result<(u32, Outline)> {
        let (sets, epochs) = (state.devices.sets.at(node)?, [state.nodes.shape_epoch, self.epoch]);
        let knows_tolls = replace(self.toll_epochs.at_mut(node)?, epochs) == epochs;
        let (mut has_room, mut all_idle, mut first) = (sets.idle, 0, None);
        for kind in self.types.iter() {
            let (slots, table) =
                (*state.devices.of_type.at(kind.resource, node)?, mix.worth.at(kind.line)?);
            let idle = i64::from((slots & sets.idle).count_ones() * WHOLE) * kind.scale;
            let (mut worth, mut remainders) = (idle, Remainders::default());
            remainders.add(if idle > 0 { WHOLE } else { 0 });
            for slot in ones(slots & !sets.idle) {
                let left = u32::from(*state.devices.left.at(node, slot)?);
                if left > 0 {
                    worth += worth_of(table, left) * kind.scale;
                    has_room |= bit(slot);
                    remainders.add(left);
                }
            }
            all_idle += idle;
            let (usable, feeds) = self.fed(state, node, kind.line, worth)?;
            let stock = self.stocks.at_mut(kind.resource, node)?;
            let toll = if knows_tolls { stock.toll } else { toll(state, mix, node, kind)? };
            *stock = Stock { worth, usable, toll };
            if slots != 0 && first.is_none() {
                first = Some((kind.line, (*stock, feeds), remainders));
            }
        }
        // Too small to outweigh anything: among equals, the weaker devices are used first.
        let weakest = ones(has_room).next();
        let memory = weakest.map_or(0, |slot| state.devices.memory(node, slot));
        let mut base = memory.isqrt() as i64;
        if mix.turns_over {
            let free = free_part(state, scales, node)? + IDLE_WEIGHT * all_idle;
            base += (free >> PACKING_BITS) * PACKING;
        }
        let (kind, stock, remainders) = first.ok_or(Error::Internal)?;
        Ok((kind, Outline::new((*state.nodes.keys.at(node)?, base), stock, remainders)))
    }
}

#[inline(always)]
fn toll(state: &State<'_>, mix: &Snapshot<'_>, node: u32, kind: &Kind) -> Result<i64> {
    let mut level = if mix.turns_over { 0.0 } else { -PRESSURE_BORNE };
    for niche in ones(kind.niches) {
        let pressure = mix.pressures.at(niche)?;
        if pressure.niche.supply_on(state, node)? > 0 {
            level += pressure.level;
        }
    }
    Ok(((level.min(PRESSURE_MAX) * kind.scale as f64) as i64).max(0))
}
