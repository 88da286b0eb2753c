//! The learned score, with each node appraised afresh for each request.

use schedlet::{Need, ResourceKind, Selector, WHOLE};

use super::fractions;
use super::request::share;
use super::{DeviceState, Grant, Machine, Plain, Shape, Stock, Way};

/// Some devices that a request singles out.
#[derive(Clone, Debug, Default, PartialEq)]
struct Niche {
    need: Need,
    selectors: Vec<Selector>,
}

#[derive(Clone, Debug, Default)]
struct NicheTally {
    niche: Niche,
    demand: f64,
    claim: f64,
    /// The niche and its pressure that scores use.
    known: (Niche, f64),
}

/// The jobs of one device type, or those with no device.
#[derive(Clone, Debug)]
struct Kind {
    demand: f64,
    amounts: Vec<f64>,
    fractions: [f64; 101],
    prices: [f64; 101],
    mean_memory: u64,
    /// These two are what scores use.
    appetites: Vec<f64>,
    worth: [i64; 100],
}

/// What one partition has learned.
#[derive(Clone, Debug)]
pub struct Mix {
    /// By resource, with jobs that take no device last.
    kinds: Vec<Kind>,
    niches: [NicheTally; 16],
    pub(super) jobs: i64,
    next_review: i64,
    unpriced: usize,
    /// The members that have come and that have left, faded.
    flow: [f64; 2],
    /// Those that have left since the last review.
    pub(super) departures: f64,
    /// For each resource, the most that any of its nodes has had.
    pub(super) largest: Vec<u64>,
    turns_over: bool,
}

impl Kind {
    fn worth_of(&self, left: i64) -> i64 {
        *self.worth.get(left.max(0) as usize / 10).unwrap_or(&1000)
    }
}

impl Niche {
    fn supply_on(&self, node: &Machine) -> usize {
        let devices = node.room.devices.iter().filter(|device| device.serves(&self.need));
        if node.is_selected_by(&self.selectors) { devices.count() } else { 0 }
    }
}

impl Mix {
    pub(super) fn new(resources: usize) -> Self {
        let kind = Kind {
            demand: 0.0,
            amounts: vec![0.0; resources],
            fractions: [0.0; 101],
            prices: [0.0; 101],
            mean_memory: 0,
            appetites: vec![0.0; resources],
            worth: [0; 100],
        };
        Self {
            kinds: vec![kind; resources + 1],
            niches: Default::default(),
            jobs: 0,
            next_review: 0,
            unpriced: 0,
            flow: [0.0; 2],
            departures: 0.0,
            largest: vec![0; resources],
            turns_over: false,
        }
    }

    /// The worth that a device of a type loses when `share` of its `left` is taken.
    pub(super) fn worth_taken(&self, resource: usize, left: i64, share: u64) -> i64 {
        self.kinds[resource].worth_of(left) - self.kinds[resource].worth_of(left - share as i64)
    }

    fn count_need(&mut self, need: &Need, selectors: &[Selector], members: f64) {
        let kind = &mut self.kinds[need.resource as usize];
        let share = match (need.memory * 1000).checked_div(kind.mean_memory) {
            _ if need.memory == 0 => share(need),
            share => share.map_or(WHOLE, |share| share.clamp(1, 1000) as u32),
        };
        let devices = f64::from(need.min) * members;
        let demand = devices * f64::from(share);
        kind.fractions[(share as usize / 10).max(1)] += devices;
        kind.demand += demand;

        let mut floors = need.floors;
        floors[0] = floors[0].max(need.memory);
        if selectors.len() <= 8 && (!selectors.is_empty() || floors != [0; 8]) {
            let need = Need { floors, ..Need::new(need.resource, 1) };
            let niche = Niche { need, selectors: selectors.to_vec() };
            if !self.niches.iter().any(|tally| tally.niche == niche) {
                let weakest = self.niches.iter_mut().min_by(|a, b| a.claim.total_cmp(&b.claim));
                let weakest = weakest.expect("a niche");
                (weakest.niche, weakest.demand) = (niche.clone(), 0.0);
            }
            let tally = self.niches.iter_mut().find(|tally| tally.niche == niche).expect("its own");
            tally.demand += demand;
            tally.claim += demand;
        }
    }

    fn fade(&mut self, factor: f64) {
        let kinds = self.kinds.iter_mut().filter(|kind| kind.demand > 0.0);
        let sums = kinds.flat_map(|kind| {
            kind.amounts.iter_mut().chain(&mut kind.fractions).chain([&mut kind.demand])
        });
        let niches = self.niches.iter_mut().flat_map(|tally| [&mut tally.demand, &mut tally.claim]);
        for sum in sums.chain(niches).chain(&mut self.flow) {
            *sum = if sum.abs() < 1e-6 { 0.0 } else { *sum * factor };
        }
    }
}

fn sample<'m>(nodes: &[&'m Machine], count: usize) -> impl Iterator<Item = &'m Machine> + Clone {
    (0..count.min(nodes.len())).map(|index| nodes[index * 2_654_435_761 % nodes.len()])
}

fn of_type(node: &Machine, resource: usize) -> impl Iterator<Item = &DeviceState> {
    node.room.devices.iter().filter(move |device| device.spec.resource as usize == resource)
}

impl Mix {
    /// Learns from a job that has just come to a partition's nodes.
    pub(super) fn learn<'m>(
        &mut self,
        shape: &Shape,
        nodes: impl Iterator<Item = &'m Machine>,
        resources: &[Stock],
    ) {
        for group in &shape.groups {
            self.count_way(group.fastest(), group.count.into(), resources);
        }
        self.jobs += 1;
        if self.jobs >= self.next_review {
            self.review(&nodes.collect::<Vec<_>>());
        }
        let has_fractions = |kind: &Kind| kind.fractions[..100].iter().any(|&count| count > 0.0);
        let next = self.kinds[..self.unpriced].iter().rposition(has_fractions);
        self.unpriced = next.unwrap_or(0);
        if let Some(kind) = next.map(|resource| &mut self.kinds[resource]) {
            let worth = fractions::worth(&kind.fractions, &mut kind.prices);
            if worth.iter().zip(kind.worth).map(|(a, b)| (a - b).abs()).sum::<i64>() > 800 {
                kind.worth = worth;
            }
        }
    }

    fn count_way(&mut self, way: &Way, members: f64, resources: &[Stock]) {
        self.flow[0] += members;
        let mut kinds = Vec::new();
        for need in way.needs.iter().filter(|need| need.min > 0) {
            self.count_need(need, &way.selectors, members);
            kinds.push(need.resource as usize);
        }
        kinds.sort();
        kinds.dedup();
        if kinds.is_empty() {
            kinds.push(resources.len());
            self.kinds[resources.len()].demand += members;
        }
        for ask in &way.amounts {
            if resources[ask.resource as usize].spec.kind == ResourceKind::AMOUNT {
                for &kind in &kinds {
                    self.kinds[kind].amounts[ask.resource as usize] += ask.min as f64 * members;
                }
            }
        }
    }

    fn review(&mut self, nodes: &[&Machine]) {
        self.flow[1] += std::mem::take(&mut self.departures);
        self.turns_over = 4.0 * self.flow[1] > self.flow[0];

        for (resource, kind) in self.kinds.iter_mut().enumerate() {
            let devices = sample(nodes, 256).flat_map(|node| of_type(node, resource));
            let shared: Vec<_> = devices.filter(|device| device.is_shareable()).collect();
            let memory: u64 = shared.iter().map(|device| device.spec.memory()).sum();
            kind.mean_memory = memory / shared.len().max(1) as u64;
            let fresh: Vec<_> = kind.amounts.iter().map(|amount| amount / kind.demand).collect();
            let has_moved =
                kind.appetites.iter().zip(&fresh).any(|(a, b)| (a - b).abs() > a / 32.0);
            if kind.demand > 0.0 && has_moved {
                kind.appetites = fresh;
            }
        }

        let pressure = |NicheTally { niche, demand, .. }: &NicheTally| {
            let (resource, nodes) = (niche.need.resource as usize, sample(nodes, 512));
            let all = nodes.clone().flat_map(|node| of_type(node, resource)).count();
            let own: usize = nodes.map(|node| niche.supply_on(node)).sum();
            demand / self.kinds[resource].demand.max(*demand) * (all as f64 / own.max(1) as f64)
        };
        let levels = self.niches.each_ref().map(|n| if n.demand > 0.0 { pressure(n) } else { 0.0 });
        let has_moved = self.niches.iter().zip(levels).any(|(tally, level)| {
            let (niche, known) = &tally.known;
            (if *niche == tally.niche { known - level } else { known + level }).abs() > 1.0 / 16.0
        });
        for (tally, level) in self.niches.iter_mut().zip(levels).filter(|_| has_moved) {
            tally.known = (tally.niche.clone(), level);
        }

        let period = nodes.len().max(512) as i64;
        let gap = self.jobs.min(period);
        (self.next_review, self.unpriced) = (self.jobs + gap, self.largest.len());
        self.fade(1.0 - gap as f64 / (4 * period) as f64);
    }

    fn toll(&self, node: &Machine, resource: usize, scale: i64) -> i64 {
        let mut level = if self.turns_over { 0.0 } else { -0.35 };
        for (niche, pressure) in self.niches.iter().map(|tally| &tally.known) {
            let is_own = *pressure > 0.0 && niche.need.resource as usize == resource;
            level += if is_own && niche.supply_on(node) > 0 { *pressure } else { 0.0 };
        }
        (level.clamp(0.0, 2.0) * scale as f64) as i64
    }
}

impl Plain {
    /// The usable worth that a node loses by some grants, and the small terms that order equals.
    pub(super) fn learned_cost(
        &self,
        node: &Machine,
        grants: impl Iterator<Item = Grant> + Clone,
    ) -> i64 {
        let mix = self.partitions.in_focus();
        let scale_of = |resource| self.partitions.scale(resource, &self.resources);
        let mut free: i64 =
            (0..).zip(&node.room.free).map(|(r, &free)| free.max(0) * scale_of(r)).sum();
        let [packing, plain_packing] =
            if mix.turns_over { [(1 << 20) / 12, (1 << 20) / 4] } else { [0, 1] };
        if node.room.devices.is_empty() {
            let appetites = &mix.kinds[self.resources.len()].appetites;
            let parts = (0..).zip(appetites).map(|(r, appetite)| appetite * scale_of(r) as f64);
            let size = parts.fold(0.0, f64::max);
            let rate = |r: usize| if appetites[r] > 0.0 { (size / appetites[r]) as i64 } else { 0 };
            return loss(node, [1 << 54; 2], rate, grants) + (free >> 20) * plain_packing
                - (1 << 61);
        }
        let mut cost = 0;
        for devices in node.room.devices.chunk_by(|a, b| a.spec.resource == b.spec.resource) {
            let resource = devices[0].spec.resource as usize;
            let (kind, scale) = (&mix.kinds[resource], scale_of(resource));
            let before: i64 = devices.iter().map(|device| kind.worth_of(device.left())).sum();
            let (mut after, toll) = (before, mix.toll(node, resource, scale));
            for grant in grants.clone().filter(|grant| grant.resource == resource) {
                let device =
                    devices.iter().find(|d| Some(d.spec.key) == grant.device.map(|h| h.key));
                after -= mix.worth_taken(resource, device.expect("its own").left(), grant.amount);
                cost += grant.amount as i64 * toll;
            }
            let is_known = kind.appetites.iter().any(|&appetite| appetite > 0.0);
            let rate = |other: usize| match (kind.appetites[other], &self.resources[other]) {
                (appetite, _) if appetite > 0.0 => (scale as f64 / appetite) as i64,
                (_, stock) if !is_known && stock.spec.kind == ResourceKind::AMOUNT => {
                    2 * scale_of(other)
                }
                _ => 0,
            };
            cost += loss(node, [before * scale, after * scale], rate, grants.clone());
            free += 3000 * scale * devices.iter().filter(|device| device.used == 0).count() as i64;
        }
        let weakest = node.room.devices.iter().find(|device| device.left() > 0);
        cost + (free >> 20) * packing
            + weakest.map_or(0, |device| device.spec.memory().isqrt() as i64)
    }
}

/// How far a worth falls, if each amount that a node has can feed no more than its rate.
fn loss(
    node: &Machine,
    [mut before, mut after]: [i64; 2],
    rate: impl Fn(usize) -> i64,
    grants: impl Iterator<Item = Grant> + Clone,
) -> i64 {
    for (resource, &free) in node.room.free.iter().enumerate() {
        let rate = rate(resource);
        if rate > 0 && node.capacity[resource] > 0 {
            let taken = grants.clone().find(|grant| grant.resource == resource);
            let left = free - taken.map_or(0, |grant| grant.amount as i64);
            before = before.min(free.max(0).saturating_mul(rate));
            after = after.min(left.max(0).saturating_mul(rate));
        }
    }
    before - after
}
