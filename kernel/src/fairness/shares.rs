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

/// Sets each share from the weights and demands: the whole cluster is divided by weight, no queue
/// gets more than its demand, and what it leaves is divided among the others.
pub fn fair_shares(queues: &mut [Standing]) {
    // Each pass satisfies the queues that want no more than their portion of what is left. That
    // is Newton's method on the water level, and takes a few passes even for thousands of queues.
    let is_satisfied = |queue: &Standing, (left, weights): (u64, u64)| {
        u128::from(queue.demand) * u128::from(weights)
            <= u128::from(left) * u128::from(queue.weight)
    };
    let mut water = (ONE, queues.iter().map(|queue| u64::from(queue.weight)).sum());
    while water.1 > 0 {
        let mut next = (ONE, 0);
        for queue in queues.iter() {
            match is_satisfied(queue, water) {
                true => next.0 = next.0.saturating_sub(queue.demand),
                false => next.1 += u64::from(queue.weight),
            }
        }
        if core::mem::replace(&mut water, next).1 <= next.1 {
            break;
        }
    }
    // Most queues have the weight of the one before, which spares the division.
    let (mut weight, mut portion) = (0, 0);
    for queue in queues {
        if queue.weight != weight {
            weight = queue.weight;
            portion =
                (u128::from(water.0) * u128::from(weight) / u128::from(water.1.max(1))) as u64;
        }
        queue.share = if weight > 0 && is_satisfied(queue, water) { queue.demand } else { portion };
    }
}
