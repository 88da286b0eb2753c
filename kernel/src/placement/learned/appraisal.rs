//! What a node is worth to the mix, and how much of that a request would take away.
//!
//! All is in the unit of the scales: a part of the largest node. No product is rounded, so that
//! nodes which would lose the same tie exactly and are filled in order.

use bytemuck::{Pod, Zeroable};

use super::snapshot::{Snapshot, worth_of, worth_taken};
use super::{PLAIN, kinds, learns};
use crate::Result;
use crate::matching::{Assignment, Extent, granted, share_taken};
use crate::placement::score::{LARGEST, free_part};
use crate::state::{Capacity, MEMORY_ATTRIBUTE, Request, ResourceKind, State, WHOLE, column};
use crate::storage::{Column, Grid, Stack, ones, tables};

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

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Appraisal {
    /// Sums of counters that only rise: those that all of it depends on, and those that tolls do.
    stamp: u64,
    tolls_stamp: u64,
    /// The part of the cost that is the same for every request.
    base: i64,
}

/// What one node holds for one kind of job.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stock {
    /// The worth of what is left of its devices.
    worth: i64,
    /// As much of that as its free amounts can feed.
    usable: i64,
    /// The cost of each thousandth of a device that niches compete for.
    toll: i64,
}

/// A kind of job that some node has had room for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Kind {
    line: u32,
    resource: u32,
    scale: i64,
}

const fn nodes(capacity: &Capacity) -> usize {
    if learns(capacity) { capacity.nodes } else { 0 }
}

tables! {
    /// All of this follows from the snapshot and the nodes, and is worked out when it is needed.
    pub(crate) struct Appraiser<'a>(capacity: &Capacity) {
        types: Stack<'a, Kind> = kinds(capacity),
        /// For each kind, the worth that one unit of each amount can feed; 0 if it needs none.
        rates: Grid<'a, i64> = (kinds(capacity), capacity.resources),
        appraisals: Column<'a, Appraisal> = nodes(capacity),
        stocks: Grid<'a, Stock> = (kinds(capacity), nodes(capacity)),
        ;
        epoch: u64,
    }
}

impl Appraiser<'_> {
    /// Takes in another snapshot or other scales.
    pub fn reset(&mut self, state: &State<'_>, mix: &Snapshot<'_>, scales: &[i64]) -> Result<()> {
        self.epoch += 1;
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
            self.types.push(Kind { line, resource, scale }).ok_or(crate::Error::Internal)?;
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

    /// The score of a request that fits a node with these devices.
    #[inline(always)]
    pub fn cost(
        &mut self,
        state: &State<'_>,
        (mix, scales): (&Snapshot<'_>, &[i64]),
        node: u32,
        request: &Request<'_>,
        (devices, extent): (&Assignment, Extent),
    ) -> Result<i64> {
        let stamp = state.changes.latest(node)? + self.epoch;
        if self.appraisals.at(node)?.stamp != stamp {
            self.appraise(state, (mix, scales), node, stamp)?;
        }
        let mut cost = self.appraisals.at(node)?.base;
        if state.devices.sets.at(node)?.all == 0 {
            let usable = self.stocks.at(PLAIN, node)?.usable;
            return Ok(cost + usable - self.fed_after(state, node, PLAIN, request, extent, usable)?);
        }
        for kind in self.types.iter() {
            let Stock { mut worth, usable, toll } = *self.stocks.at(kind.line, node)?;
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

    /// How much of `worth` a node's free amounts can feed. An amount that it never had is for
    /// other nodes' jobs, and is no limit.
    #[inline(always)]
    fn fed(&self, state: &State<'_>, node: u32, kind: u32, mut worth: i64) -> Result<i64> {
        for (resource, &rate) in (0..).zip(self.rates.line(kind)?).filter(|(_, rate)| **rate > 0) {
            let free = state.nodes.free(resource, node)?;
            if free > 0 || state.nodes.capacity(resource, node)? > 0 {
                worth = worth.min(free.max(0).saturating_mul(rate));
            }
        }
        Ok(worth)
    }

    #[inline(never)]
    fn appraise(
        &mut self,
        state: &State<'_>,
        (mix, scales): (&Snapshot<'_>, &[i64]),
        node: u32,
        stamp: u64,
    ) -> Result<()> {
        let (sets, mut free) = (state.devices.sets.at(node)?, free_part(state, scales, node)?);
        let [packing, plain_packing] =
            if mix.turns_over { [PACKING, PLAIN_PACKING] } else { [0, 1] };
        if sets.all == 0 {
            self.stocks.at_mut(PLAIN, node)?.usable = self.fed(state, node, PLAIN, PLAIN_WORTH)?;
            let base = (free >> PACKING_BITS) * plain_packing - PLAIN_HEAD_START;
            *self.appraisals.at_mut(node)? = Appraisal { stamp, tolls_stamp: 0, base };
            return Ok(());
        }
        let tolls_stamp = state.nodes.shape_epoch + self.epoch;
        let knows_tolls = self.appraisals.at(node)?.tolls_stamp == tolls_stamp;
        let mut has_room = 0u64;
        for kind in self.types.iter() {
            let (slots, table) =
                (*state.devices.of_type.at(kind.resource, node)?, mix.worth.at(kind.line)?);
            let idle = i64::from((slots & sets.idle).count_ones() * WHOLE) * kind.scale;
            let mut worth = idle;
            for slot in ones(slots & !sets.idle) {
                let left = u32::from(*state.devices.left.at(node, slot)?);
                worth += worth_of(table, left) * kind.scale;
                has_room |= u64::from(left > 0) << (slot % 64);
            }
            free += IDLE_WEIGHT * idle;
            let usable = self.fed(state, node, kind.line, worth)?;
            let stock = self.stocks.at_mut(kind.line, node)?;
            let toll = if knows_tolls { stock.toll } else { toll(state, mix, node, kind)? };
            *stock = Stock { worth, usable, toll };
        }
        // Too small to outweigh anything: among equals, the weaker devices are used first.
        let weakest = ones(has_room | sets.idle).next();
        let memory =
            weakest.map_or(0, |slot| state.devices.attribute(node, slot, MEMORY_ATTRIBUTE));
        let base = (free >> PACKING_BITS) * packing + memory.isqrt() as i64;
        *self.appraisals.at_mut(node)? = Appraisal { stamp, tolls_stamp, base };
        Ok(())
    }
}

fn toll(state: &State<'_>, mix: &Snapshot<'_>, node: u32, kind: &Kind) -> Result<i64> {
    let mut level = if mix.turns_over { 0.0 } else { -PRESSURE_BORNE };
    for pressure in mix.pressures.iter().filter(|pressure| pressure.level > 0.0) {
        let niche = &pressure.niche;
        if niche.need.resource == kind.resource && niche.supply_on(state, node)? > 0 {
            level += pressure.level;
        }
    }
    Ok(((level.min(PRESSURE_MAX) * kind.scale as f64) as i64).max(0))
}
