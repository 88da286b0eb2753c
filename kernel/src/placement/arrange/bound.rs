//! Proving that the nodes ahead cannot hold the members that are left.
//!
//! Put any price on a member of each group. If the members left are worth more than the most that
//! the nodes could hold, they do not fit. A small linear programme looks for such prices. Its
//! floating point only proposes them: the proof is in integers.

use super::spots::{Class, Spots, copies_now};
use crate::placement::gang::Group;
use crate::placement::planner::Planner;
use crate::state::{SLOT, State};
use crate::{Error, Result};

/// The bound covers the leading groups that have no more alternatives than this between them.
pub(super) const WAYS_MAX: usize = 16;
/// It counts job slots, and the first resources that those groups take.
const RESOURCES_MAX: usize = 6;
const PROOFS_KEPT: usize = 4;
const PIVOTS_MAX: usize = 8 * WAYS_MAX;
/// The most steps for valuing one node. Where members are so small, sums are a good enough bound.
const NODE_STEPS_MAX: u32 = 1 << 14;
const PRICE_SCALE: f64 = (1u64 << 32) as f64;
const TOLERANCE: f64 = 1e-9;

/// A number for each group, or for each way.
type Counts = [u64; WAYS_MAX];
type Amounts = [u64; RESOURCES_MAX];

fn worth(prices: &Counts, members: &Counts) -> u64 {
    let terms = prices.iter().zip(members);
    terms.fold(0, |sum, (price, count)| price.saturating_mul(*count).saturating_add(sum))
}

fn dot(left: &[f64; WAYS_MAX], right: &[f64; WAYS_MAX]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

/// One alternative of a group, and the least that it takes.
#[derive(Clone, Copy, Default)]
struct Item {
    group: usize,
    takes: Amounts,
}

/// At these prices, the spots from `place` on hold no more than `room`.
#[derive(Clone, Copy, Default)]
struct Proof {
    prices: Counts,
    place: u32,
    room: u64,
}

#[derive(Default)]
pub(super) struct Bound {
    items: heapless::Vec<Item, WAYS_MAX>,
    resources: heapless::Vec<u32, RESOURCES_MAX>,
    groups: usize,
    is_one_per_node: bool,
    proofs: [Proof; PROOFS_KEPT],
    proof_count: usize,
}

impl Planner<'_, '_, '_, '_> {
    /// The bound for the spots that were just listed.
    pub(super) fn bound(&mut self) -> Result<Bound> {
        let mut bound = Bound { is_one_per_node: self.is_one_per_node()?, ..Bound::default() };
        let _ = bound.resources.push(SLOT);
        for index in 0..self.placer.groups.len() {
            let group = *self.placer.groups.at(index)?;
            let most = self.copies_allowed(&group)?;
            let (state, placer) = (&*self.trial.state, &mut *self.placer);
            let one_too_many = WAYS_MAX.saturating_sub(bound.items.len()) as u32;
            if most > u16::MAX.into() || state.alternative(group.request, one_too_many)?.is_some() {
                break;
            }
            let mut parts = state.alternatives_of(group.request)?;
            while let Some(part) = parts.next(state)? {
                let request = placer.unpacker.open(state, part.request)?;
                for class in placer.arranger.spots.classes.iter_mut() {
                    class.copies[bound.items.len() % WAYS_MAX] =
                        copies_now(state, class.node, &request, most)? as u16;
                }
                bound.add_item(state, part.request)?;
            }
            bound.groups += 1;
        }
        Ok(bound)
    }
}

impl Bound {
    fn add_item(&mut self, state: &State<'_>, request: u32) -> Result<()> {
        for (resource, &least) in (0..).zip(state.requests.least.line(request)?) {
            if least > 0
                && !state.resources.kind(resource)?.is_pool()
                && !self.resources.contains(&resource)
            {
                // To leave a resource out only makes the bound looser.
                let _ = self.resources.push(resource);
            }
        }
        let mut item = Item { group: self.groups, ..Item::default() };
        for (takes, &resource) in item.takes.iter_mut().zip(&self.resources) {
            *takes = if resource == SLOT {
                1
            } else {
                *state.requests.least.at(request, resource)? as u64
            };
        }
        self.items.push(item).or(Err(Error::Internal))
    }

    /// False only if the members that are not seated cannot fit from the current spot on.
    pub fn may_fit(
        &mut self,
        state: &State<'_>,
        spots: &Spots<'_>,
        groups: &[Group],
        steps: &mut u32,
    ) -> Result<bool> {
        let mut left = Counts::default();
        for (left, group) in left.iter_mut().zip(groups).take(self.groups) {
            *left = (group.count - group.seated).into();
        }
        let refutes = |proof: &Proof| {
            proof.place <= spots.place() && worth(&proof.prices, &left) > proof.room
        };
        if self.proofs.iter().any(refutes) {
            return Ok(false);
        }
        let Some(alone) = self.room_for_each_alone(spots, &left, steps) else { return Ok(true) };
        if alone.iter().zip(&left).any(|(&room, &left)| room == 0 && left > 0)
            || !self.sums_suffice(state, spots, &left)?
        {
            return Ok(false);
        }
        let Some(proof) = self.find_proof(state, spots, (&left, &alone), steps)? else {
            return Ok(true);
        };
        self.proofs[self.proof_count % PROOFS_KEPT] = proof;
        self.proof_count += 1;
        Ok(false)
    }

    /// How many of each group the spots could hold, with one alternative on each. `None` if the
    /// steps run out, or if each group could have an equal part of the spots to itself.
    fn room_for_each_alone(
        &self,
        spots: &Spots<'_>,
        left: &Counts,
        steps: &mut u32,
    ) -> Option<Counts> {
        let mut alone = Counts::default();
        for class in spots.classes.iter() {
            *steps = steps.checked_sub(1)?;
            let before = alone;
            for (item, &copies) in self.items.iter().zip(&class.copies) {
                let (group, here) =
                    (item.group % WAYS_MAX, u64::from(copies) * u64::from(class.ahead));
                alone[group] = alone[group].max(before[group] + here);
            }
            if alone.iter().zip(left).all(|(&room, left)| room >= left * self.groups as u64) {
                return None;
            }
        }
        Some(alone)
    }

    fn free(&self, state: &State<'_>, class: &Class) -> Result<Amounts> {
        let mut amounts = Amounts::default();
        for (amount, &resource) in amounts.iter_mut().zip(&self.resources) {
            let free = state.nodes.free(resource, class.node)?.max(0) as u64;
            *amount = if resource == SLOT && self.is_one_per_node { 1 } else { free };
        }
        Ok(amounts)
    }

    fn sums_suffice(&self, state: &State<'_>, spots: &Spots<'_>, left: &Counts) -> Result<bool> {
        let mut sums = Amounts::default();
        for class in spots.classes.iter().filter(|class| class.ahead > 0) {
            for (sum, free) in sums.iter_mut().zip(self.free(state, class)?) {
                *sum = free.saturating_mul(class.ahead.into()).saturating_add(*sum);
            }
        }
        Ok(sums.iter().enumerate().all(|(resource, &sum)| {
            let mut least = [u64::MAX; WAYS_MAX];
            for item in &self.items {
                let least = &mut least[item.group % WAYS_MAX];
                *least = item.takes[resource % RESOURCES_MAX].min(*least);
            }
            worth(&least, left) <= sum
        }))
    }

    /// Runs the simplex method on "how many times over must the spots be used to hold the members?"
    /// Each column is one way to fill all of them. The dual values are the prices.
    fn find_proof(
        &self,
        state: &State<'_>,
        spots: &Spots<'_>,
        (left, alone): (&Counts, &Counts),
        steps: &mut u32,
    ) -> Result<Option<Proof>> {
        let mut basis = Basis::of_lone_groups(left, alone);
        for _ in 0..PIVOTS_MAX {
            let duals = basis.duals();
            if dot(&duals, &left.map(|count| count as f64)) <= 1.0 {
                break;
            }
            let mut column = [0.0; WAYS_MAX];
            let surplus = duals.iter().zip(&mut column).find(|(dual, _)| **dual < -TOLERANCE);
            let cost = if let Some((_, cell)) = surplus {
                *cell = -1.0;
                0.0
            } else {
                let prices = duals.map(|dual| (dual * PRICE_SCALE) as u64);
                let Some(held) = self.best_filling(state, spots, &prices, steps)? else { break };
                let room = worth(&prices, &held);
                if worth(&prices, left) > room {
                    return Ok(Some(Proof { prices, place: spots.place(), room }));
                }
                column = held.map(|count| count as f64);
                if dot(&duals, &column) <= 1.0 + TOLERANCE {
                    break;
                }
                1.0
            };
            if !basis.enter(&column, cost) {
                break;
            }
        }
        Ok(None)
    }

    /// The members of each group when every spot ahead holds the most that it can at some prices.
    fn best_filling(
        &self,
        state: &State<'_>,
        spots: &Spots<'_>,
        prices: &Counts,
        steps: &mut u32,
    ) -> Result<Option<Counts>> {
        let mut held = Counts::default();
        for class in spots.classes.iter().filter(|class| class.ahead > 0) {
            let mut allowed = NODE_STEPS_MAX.min(*steps);
            *steps -= allowed;
            let best = self.best_on_one(class, self.free(state, class)?, prices, &mut allowed);
            *steps += allowed;
            let Some(best) = best else { return Ok(None) };
            for (item, count) in self.items.iter().zip(best) {
                held[item.group % WAYS_MAX] += count * u64::from(class.ahead);
            }
        }
        Ok(Some(held))
    }

    /// Solves one node's knapsack by counting down through its fillings.
    fn best_on_one(
        &self,
        class: &Class,
        mut free: Amounts,
        prices: &Counts,
        steps: &mut u32,
    ) -> Option<Counts> {
        let (mut values, mut useful) = (Counts::default(), 0);
        for (index, (item, &copies)) in self.items.iter().zip(&class.copies).enumerate() {
            let price = if copies > 0 { prices[item.group % WAYS_MAX] } else { 0 };
            values[index % WAYS_MAX] = price;
            useful = if price > 0 { index + 1 } else { useful };
        }
        let (mut counts, mut best, mut from) = (Counts::default(), (0, Counts::default()), 0);
        loop {
            *steps = steps.checked_sub(1)?;
            let ways = self.items.iter().zip(&class.copies).zip(counts.iter_mut().zip(&values));
            for ((item, &copies), (count, _)) in
                ways.skip(from).filter(|(_, (_, value))| **value > 0)
            {
                let fits = free
                    .iter()
                    .zip(&item.takes)
                    .filter_map(|(free, &takes)| free.checked_div(takes));
                *count = fits.fold(copies.into(), u64::min);
                free.iter_mut().zip(&item.takes).for_each(|(free, takes)| *free -= takes * *count);
            }
            let value = worth(&values, &counts);
            if value > best.0 {
                best = (value, counts);
            }
            // Fewer of the last way is never better, so it is emptied and an earlier one gives way.
            let mut ways = self.items.iter().zip(&mut counts).enumerate().rev();
            loop {
                let Some((index, (item, count))) = ways.find(|(_, (_, count))| **count > 0) else {
                    return Some(best.1);
                };
                let given_up = if index + 1 == useful { *count } else { 1 };
                *count -= given_up;
                free.iter_mut()
                    .zip(&item.takes)
                    .for_each(|(free, takes)| *free += takes * given_up);
                from = index + 1;
                if from < useful {
                    break;
                }
            }
        }
    }
}

/// A row of the simplex tableau.
#[derive(Clone, Copy, Default)]
struct Row {
    inverse: [f64; WAYS_MAX],
    /// How much of its column is used, and what that costs for each unit.
    amount: f64,
    cost: f64,
}

struct Basis([Row; WAYS_MAX]);

impl Basis {
    fn of_lone_groups(left: &Counts, alone: &Counts) -> Self {
        Self(core::array::from_fn(|group| {
            let (left, alone) = (left[group % WAYS_MAX], alone[group % WAYS_MAX]);
            // A group with no members left starts as a surplus, which has no price.
            let (scale, cost) = if left == 0 { (-1.0, 0.0) } else { (1.0 / alone as f64, 1.0) };
            let mut row = Row { amount: left as f64 * scale, cost, ..Row::default() };
            row.inverse[group % WAYS_MAX] = scale;
            row
        }))
    }

    fn duals(&self) -> [f64; WAYS_MAX] {
        let mut duals = [0.0; WAYS_MAX];
        for row in self.0.iter().filter(|row| row.cost > 0.0) {
            duals.iter_mut().zip(&row.inverse).for_each(|(dual, cell)| *dual += cell);
        }
        duals
    }

    /// Pivots a column in. False if no row can leave.
    fn enter(&mut self, column: &[f64; WAYS_MAX], cost: f64) -> bool {
        let rates = self.0.each_ref().map(|row| dot(&row.inverse, column));
        let rows = self.0.iter().zip(rates).enumerate().filter(|(_, (_, rate))| *rate > TOLERANCE);
        let ratios = rows.map(|(index, (row, rate))| (row.amount / rate, index, row, rate));
        let Some((amount, leaving, row, rate)) =
            ratios.reduce(|a, b| if b.0 < a.0 { b } else { a })
        else {
            return false;
        };
        let pivot = Row { inverse: row.inverse.map(|cell| cell / rate), amount, cost };
        for (row, rate) in self.0.iter_mut().zip(rates) {
            row.inverse.iter_mut().zip(&pivot.inverse).for_each(|(cell, by)| *cell -= rate * by);
            row.amount -= rate * amount;
        }
        self.0[leaving % WAYS_MAX] = pivot;
        true
    }
}
