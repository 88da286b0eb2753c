//! Making room for one member.

use schedlet::{Ask, FairnessTest, ResourceKind, Rules};

use super::matching::Terms;
use super::outcome::price;
use super::planner::{Attempt, Failure, Planner};
use super::victims::Toll;
use super::{Group, Member, Way};

/// A member of a gang larger than this compares only a window of the nodes, in blocks of as many.
const BLOCK: usize = 64;
const WINDOW_BLOCKS_MIN: usize = 4;

pub(super) fn is_improvement(rules: &Rules, gain: u64, loss: u64) -> bool {
    u128::from(gain) * 100 > u128::from(loss) * (100 + u128::from(rules.improvement_min_percent))
}

impl Planner<'_> {
    /// Evicts for the alternative with the lowest price, then the fewest victims, then the highest
    /// speed. Returns it and its node.
    pub fn cheapest_with_victims(
        &mut self,
        group: &Group,
        member: u32,
        attempt: Attempt,
    ) -> Result<(usize, usize), Failure> {
        attempt.reach.ok_or(Failure::NoRoom)?;
        let (lifted, victims) = (self.lifted.len(), self.plan.victims.len());
        let (mut best, mut failure) = (None, Failure::NoRoom);
        for (alternative, way) in group.ways.iter().enumerate() {
            if let Some(node) = self.make_room(way, member, attempt) {
                let price = price(&self.plan.victims[victims..]);
                let toll = (price, self.victims_needed(way, node, victims), -way.speed);
                if !self.is_worth(way, price, attempt) {
                    failure = Failure::Unfair;
                } else if best.is_none_or(|(best, _)| toll < best) {
                    if alternative + 1 == group.ways.len() {
                        return Ok((alternative, node));
                    }
                    best = Some((toll, alternative));
                }
            }
            self.plan.victims.truncate(victims);
            self.lower_to(lifted);
        }
        let (_, alternative) = best.ok_or(failure)?;
        let node = self.make_room(&group.ways[alternative], member, attempt).ok_or(failure)?;
        Ok((alternative, node))
    }

    /// How many of the victims from `first` on would be left after sparing.
    fn victims_needed(&mut self, way: &Way, node: usize, first: usize) -> usize {
        let victims = self.plan.victims[first..].iter();
        let seats: Vec<Vec<_>> = victims.map(|it| self.plain.given_up(it).collect()).collect();
        let plain = &mut *self.plain;
        let is_needed = |seats: &&Vec<_>| {
            seats.iter().for_each(|&seat| plain.set_lifted(seat, false));
            let fits =
                plain.rules.spare && plain.fit(&plain.nodes[node], way, Terms::MINIMUM).is_some();
            seats.iter().for_each(|&seat| plain.set_lifted(seat, !fits));
            !fits
        };
        let needed = seats.iter().rev().filter(is_needed).count();
        seats.into_iter().flatten().for_each(|seat| self.plain.set_lifted(seat, true));
        needed
    }

    /// Pools go first. A machine pool is taken from another node only if no node that has it will do.
    fn make_room(&mut self, way: &Way, member: u32, attempt: Attempt) -> Option<usize> {
        for kind in [ResourceKind::POOL, ResourceKind::MACHINE_POOL] {
            let before = self.plan.victims.len();
            self.free_pools(way, kind, member, attempt)?;
            let freed_any = self.plan.victims.len() > before;
            if freed_any && let Some(node) = self.search(way, attempt) {
                return Some(node);
            }
            if (freed_any || kind == ResourceKind::POOL)
                && let Some(node) = self.cheapest_node(way, attempt)
            {
                self.clear_node(node, way, attempt);
                self.evict_taken(member);
                return Some(node);
            }
        }
        None
    }

    /// Evicts holders until no pool of one kind is short.
    fn free_pools(
        &mut self,
        way: &Way,
        kind: ResourceKind,
        member: u32,
        attempt: Attempt,
    ) -> Option<()> {
        for ask in way.amounts.iter().filter(|ask| ask.min > 0) {
            while let pool = &self.plain.resources[ask.resource as usize]
                && pool.spec.kind == kind
                && pool.left() < ask.min as i64
            {
                attempt.reach?;
                self.clear_pool(ask, kind, attempt)?;
                self.evict_taken(member);
            }
        }
        Some(())
    }

    /// Makes sure of what a gang takes once, before any member is placed.
    pub fn free_once(&mut self, once: &Way, attempt: Attempt) -> Result<(), Failure> {
        self.free_pools(once, ResourceKind::POOL, 0, attempt).ok_or(Failure::NoRoom)?;
        self.is_worth(once, price(&self.plan.victims), attempt).then_some(()).ok_or(Failure::Unfair)
    }

    fn is_worth(&self, way: &Way, price: u64, attempt: Attempt) -> bool {
        let is_tested = price > 0 && attempt.test == Some(FairnessTest::MemberGain);
        let gain = self.plain.cost(|resource| way.demand[resource]);
        !is_tested || is_improvement(&self.plain.rules, gain, price)
    }

    /// Walks a pool's holders: for a machine pool, those of the node where that takes the least.
    fn clear_pool(&mut self, ask: &Ask, kind: ResourceKind, attempt: Attempt) -> Option<Toll> {
        let (pool, nodes) = (ask.resource as usize, 0..self.plain.nodes.len());
        let holds = |member: &Member| member.held(pool) > 0;
        if kind == ResourceKind::POOL {
            self.line_up(nodes, holds, attempt);
            return self.walk(attempt, |plain| plain.resources[pool].left() >= ask.min as i64);
        }
        let mut clear = |node: usize| {
            self.line_up(node..node + 1, holds, attempt);
            let toll = self.walk(attempt, |plain| plain.nodes[node].room.free[pool] == 0)?;
            Some((toll, self.plain.nodes[node].key, node))
        };
        let (.., node) = nodes.filter_map(&mut clear).min()?;
        clear(node).map(|(toll, ..)| toll)
    }

    fn clear_node(&mut self, index: usize, way: &Way, attempt: Attempt) -> Option<(Toll, u64)> {
        let node = &self.plain.nodes[index];
        if !node.is_open() || !self.plain.fits_empty(node, way) {
            return None;
        }
        self.line_up(index..index + 1, |_| true, attempt);
        let fits = |plain: &super::Plain| plain.fit(&plain.nodes[index], way, Terms::MINIMUM);
        let toll = self.walk(attempt, |plain| fits(plain).is_some())?;
        Some((toll, self.plain.nodes[index].key))
    }

    /// The node where making room takes the least.
    fn cheapest_node(&mut self, way: &Way, attempt: Attempt) -> Option<usize> {
        let mut best = None;
        let mut consider = |planner: &mut Self, node| {
            if let Some(toll) = planner.clear_node(node, way, attempt)
                && best.is_none_or(|(best, _)| toll < best)
            {
                best = Some((toll, node));
            }
            best
        };
        let places = 0..self.scope_len();
        if !self.plain.rules.retry || self.size() <= BLOCK {
            let best = places.fold(None, |_, place| consider(self, self.in_scope(place)));
            return best.map(|(_, node)| node);
        }
        let nodes: Vec<_> = places.map(|place| self.in_scope(place)).collect();
        let blocks: Vec<_> = nodes.chunk_by(|a, b| a / BLOCK == b / BLOCK).collect();
        let window = (blocks.len() * BLOCK / self.size()).max(WINDOW_BLOCKS_MIN);
        let mut best = None;
        for seen in 0..blocks.len() {
            if seen >= window && best.is_some() {
                break;
            }
            blocks[self.window_start].iter().for_each(|&node| best = consider(self, node));
            self.window_start = (self.window_start + 1) % blocks.len();
        }
        best.map(|(_, node)| node)
    }
}
