//! Sets of up to 64 things.

/// The set of `index` alone, counted modulo 64.
#[inline(always)]
pub(crate) const fn bit(index: u32) -> u64 {
    1 << (index % 64)
}

/// The members of a set, rising.
#[inline(always)]
pub(crate) fn ones(mut set: u64) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros());
        set &= set.wrapping_sub(1);
        lowest
    })
}
