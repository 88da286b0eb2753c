//! A job's cost by multiplication alone. The 128-bit division of [`cost`](crate::cost) takes a
//! microcontroller about 2,000 instructions for each resource.

use crate::fairness::COST_MAX;
use crate::state::{AMOUNT_MAX, ONE};

/// The cost of one unit of a resource is `mantissa << shift`, with [`Rate::FRACTION_BITS`]. It is rounded up, so that equal parts
/// of different resources cost the same.
#[derive(Clone, Copy, Default)]
pub(super) struct Rate {
    pub mantissa: u64,
    pub shift: u8,
}

impl Rate {
    /// So many that a shifted amount overflows only where its cost is above [`COST_MAX`].
    const FRACTION_BITS: u32 = 74;

    /// The multiplier is in thousandths.
    #[inline]
    pub fn new(total: u64, multiplier: u32) -> Self {
        if total == 0 || multiplier == 0 {
            return Self::default();
        }
        // Without so many of its low bits, a thousand times the total leaves the top bit free.
        let excess = (AMOUNT_MAX - 1).leading_zeros().saturating_sub(total.leading_zeros());
        let (above, divisor) = (u64::from(multiplier) << 31, ((total >> excess) * 1000).max(1));
        // Long division, until the mantissa is full or the last fractional bit is reached.
        let (mut mantissa, mut rest) = (above / divisor, above % divisor);
        let mut shift = Self::FRACTION_BITS + ONE.ilog2() - 31 - excess;
        while mantissa < 1 << 62 && shift > 0 {
            (mantissa, rest, shift) = (mantissa << 1, rest << 1, shift - 1);
            if rest >= divisor {
                (mantissa, rest) = (mantissa | 1, rest - divisor);
            }
        }
        Self { mantissa: mantissa + u64::from(rest > 0), shift: shift as u8 }
    }

    #[inline(always)]
    pub fn cost_of(self, amount: u64) -> FineCost {
        let shifted = amount << (self.shift % 64);
        if amount.leading_zeros() < self.shift.into() && amount != 0 {
            return FineCost(u64::MAX);
        }
        FineCost(((u128::from(shifted) * u128::from(self.mantissa)) >> 64) as u64)
    }
}

/// A cost before it is rounded and capped.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FineCost(u64);

impl FineCost {
    #[inline(always)]
    pub fn rounded(self) -> u64 {
        (self.0 >> (Rate::FRACTION_BITS - 64)).min(COST_MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::Rate;
    use crate::{AMOUNT_MAX, ONE, TOTAL_MAX, cost};

    #[test]
    fn is_a_clusters_cost_for_small_totals_and_at_most_one_more_for_any() {
        let totals = [0, 1, 3, 16_000, 999_983, 1 << 30, AMOUNT_MAX - 1, AMOUNT_MAX, TOTAL_MAX - 1];
        for (total, multiplier) in totals.into_iter().flat_map(|total| {
            [0, 1, 700, 1000, 12_345, u32::MAX].map(|multiplier| (total, multiplier))
        }) {
            let parts = (1..200).map(|part| (total / 199 * part + part).min(AMOUNT_MAX));
            for amount in parts.chain([0, 1, AMOUNT_MAX]) {
                let exact = cost([(amount, total, multiplier)]);
                let error = u64::from(multiplier != 1000 || total.max(amount) >= 1 << 21);
                let cost = Rate::new(total, multiplier).cost_of(amount).rounded();
                assert!((exact..=exact + error).contains(&cost), "{amount} {total} {multiplier}");
            }
        }
    }

    #[test]
    fn halves_of_different_resources_cost_the_same() {
        for half in [1, 3, 8000, 6_250_000, (1 << 52) - 1] {
            assert_eq!(Rate::new(2 * half, 1000).cost_of(half).rounded(), ONE / 2);
        }
    }
}
