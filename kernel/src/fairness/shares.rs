//! Dominant-resource costs and demand-capped shares. Neither needs a cluster.

use bytemuck::{Pod, Zeroable};

use crate::state::ONE;

/// Costs stop rising here, at 1,024 whole clusters.
pub const COST_MAX: u64 = 1 << 50;

/// A queue's place in the cluster. Costs and shares are out of [`ONE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Standing {
    /// Its claim against other queues, in thousandths.
    pub weight: u32,
    /// Leave it 0.
    pub reserved: u32,
    /// The cost of what it holds.
    pub cost: u64,
    /// The cost of all that it wants, running or not.
    pub demand: u64,
    /// What it is entitled to.
    pub share: u64,
}

/// The cost, out of [`ONE`] and rounded down, of `(amount, total, multiplier)` for each resource:
/// the largest `multiplier × amount / total`. Multipliers are thousandths. A resource whose total
/// is 0 adds nothing.
#[inline]
pub fn cost(resources: impl IntoIterator<Item = (u64, u64, u32)>) -> u64 {
    let mut largest = 0;
    for (amount, total, multiplier) in resources.into_iter().filter(|resource| resource.0 > 0) {
        // A product that saturates is far above the limit whatever the total.
        let scaled = (u128::from(amount) * u128::from(multiplier)).saturating_mul(ONE.into());
        largest = largest.max(scaled.checked_div(u128::from(total) * 1000).unwrap_or(0));
    }
    largest.min(COST_MAX.into()) as u64
}

/// The further fractional bits of a level, with which large weights keep their precision.
pub(crate) const LEVEL_BITS: u32 = 12;

/// A cost for each unit of weight. It is at most 2^62.
#[inline(always)]
pub(crate) fn level(cost: u64, weight: u32) -> i64 {
    ((cost.min(COST_MAX) << LEVEL_BITS) / u64::from(weight.max(1))) as i64
}

/// The level of a queue of which a part is assured. At weight 0 it is above all others.
/// It fits in 62 bits.
#[inline(always)]
pub(crate) fn level_above(cost: u64, floor: u64, weight: u32) -> u64 {
    let level = level(cost.saturating_sub(floor), weight) as u64;
    if weight == 0 { (1 << 62) - 1 } else { level.min((1 << 62) - 2) }
}

/// One of the siblings among which something is divided.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Portion {
    floor: u64,
    /// What it wants beyond its floor.
    more: u64,
    pub part: u64,
    weight: u32,
    pub queue: u32,
}

impl Portion {
    #[inline(always)]
    pub fn new(queue: u32, floor: u64, want: u64, weight: u32) -> Self {
        Self { floor, more: want.saturating_sub(floor), part: 0, weight, queue }
    }
}

/// Gives each its floor, or if that is too much a part in proportion to it. The rest goes by weight,
/// and nobody gets more than it wants.
pub(super) fn divide(whole: u64, portions: &mut [Portion]) {
    let floors: u128 = portions.iter().map(|own| u128::from(own.floor)).sum();
    if floors > 0 && floors >= whole.into() {
        for own in portions {
            own.part = (u128::from(whole) * u128::from(own.floor) / floors) as u64;
        }
        return;
    }
    let mut water =
        Water::over(whole - floors as u64, portions.iter().map(|it| (it.more, it.weight)));
    for own in portions {
        own.part = own.floor + water.part(own.more, own.weight);
    }
}

/// What is left once the satisfied have had what they want, and the weights of the others.
struct Water {
    left: u64,
    weights: u64,
    /// The last weight asked about, and its part. Most are like the one before, which spares a division.
    last: (u32, u64),
}

impl Water {
    /// Each pass satisfies those that want no more than their part of what is left. That is Newton's
    /// method on the water level, and takes a few passes even for thousands.
    #[inline(always)]
    fn over(whole: u64, wants: impl Iterator<Item = (u64, u32)> + Clone) -> Self {
        let weights = wants.clone().map(|(_, weight)| u64::from(weight)).sum();
        let mut water = Self { left: whole, weights, last: (0, 0) };
        while water.weights > 0 {
            let mut next = Self { left: whole, weights: 0, ..water };
            for (want, weight) in wants.clone() {
                match water.satisfies(want, weight) {
                    true => next.left = next.left.saturating_sub(want),
                    false => next.weights += u64::from(weight),
                }
            }
            if core::mem::replace(&mut water, next).weights <= water.weights {
                break;
            }
        }
        water
    }

    #[inline(always)]
    fn satisfies(&self, want: u64, weight: u32) -> bool {
        u128::from(want) * u128::from(self.weights) <= u128::from(self.left) * u128::from(weight)
    }

    #[inline(always)]
    fn part(&mut self, want: u64, weight: u32) -> u64 {
        if weight > 0 && self.satisfies(want, weight) {
            return want;
        } else if weight != self.last.0 {
            let part = u128::from(self.left) * u128::from(weight) / u128::from(self.weights.max(1));
            self.last = (weight, part as u64);
        }
        self.last.1
    }
}

/// Sets each share from the weights and demands: the whole cluster is divided by weight, no queue
/// gets more than its demand, and what it leaves is divided among the others.
pub fn fair_shares(queues: &mut [Standing]) {
    let mut water = Water::over(ONE, queues.iter().map(|queue| (queue.demand, queue.weight)));
    for queue in queues {
        queue.share = water.part(queue.demand, queue.weight);
    }
}
