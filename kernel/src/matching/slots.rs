//! Sets of one node's device slots. A cluster's have 64 bits, and a single node's one machine word,
//! which halves the work of a 32-bit processor.

use core::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

/// The lowest slot of a set has its least capable device.
pub(crate) trait Slots:
    Copy
    + Eq
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitAndAssign
    + BitOrAssign
{
    const NONE: Self;

    fn from_bits(bits: u64) -> Self;
    fn only(slot: u32) -> Self;
    fn count(self) -> u32;
    fn lowest(self) -> u32;

    /// With its lowest slot exchanged for all that are lower. Of no slots, it makes all.
    fn borrowed(self) -> Self;

    #[inline(always)]
    fn has(self, slot: u32) -> bool {
        self & Self::only(slot) != Self::NONE
    }

    #[inline(always)]
    fn without_lowest(self) -> Self {
        self & self.borrowed()
    }

    /// Those that equal the lowest, given the first slot of each run of equal devices.
    #[inline(always)]
    fn first_run(self, run_starts: Self) -> Self {
        let later_starts = run_starts & !(self & !self.borrowed() | !self & self.borrowed());
        self & !later_starts & later_starts.borrowed()
    }

    /// Its slots, rising.
    #[inline(always)]
    fn each(mut self) -> impl Iterator<Item = u32> {
        core::iter::from_fn(move || {
            let lowest = (self != Self::NONE).then(|| self.lowest());
            self = self.without_lowest();
            lowest
        })
    }
}

macro_rules! slots {
    ($($word:ty),*) => {$(
        impl Slots for $word {
            const NONE: Self = 0;

            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn only(slot: u32) -> Self {
                1 << (slot % Self::BITS)
            }

            #[inline(always)]
            fn count(self) -> u32 {
                self.count_ones()
            }

            #[inline(always)]
            fn lowest(self) -> u32 {
                self.trailing_zeros()
            }

            #[inline(always)]
            fn borrowed(self) -> Self {
                self.wrapping_sub(1)
            }
        }
    )*};
}
slots!(u64, usize);
