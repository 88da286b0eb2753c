//! The values that are saved as they are.

use super::{Decoder, Encoder};
use crate::{Error, Result};

/// One number or one list.
pub(crate) trait Field: Copy {
    fn put(self, out: &mut Encoder<'_>);
    fn take(input: &mut Decoder<'_>) -> Result<Self>;
}

macro_rules! numbers {
    ($($type:ty: $to_number:expr, $from_number:expr;)*) => {$(
        impl Field for $type {
            #[inline]
            fn put(self, out: &mut Encoder<'_>) {
                out.number($to_number(self));
            }

            #[inline]
            fn take(input: &mut Decoder<'_>) -> Result<Self> {
                $from_number(input.number()?).ok_or(Error::SnapshotInconsistent)
            }
        }
    )*};
}

/// The sign is the lowest bit, so that small numbers of either sign are short.
fn unsigned(number: i64) -> u64 {
    (number << 1 ^ number >> 63).cast_unsigned()
}

fn signed(number: u64) -> i64 {
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}

numbers! {
    bool: u64::from, |number| (number <= 1).then_some(number == 1);
    u8: u64::from, |number| Self::try_from(number).ok();
    u16: u64::from, |number| Self::try_from(number).ok();
    u32: u64::from, |number| Self::try_from(number).ok();
    u64: u64::from, Some;
    // A size from a larger machine is more than this one can hold, but is no damage.
    usize: |size| size as u64, |number| Some(Self::try_from(number).unwrap_or(Self::MAX));
    i32: |number| unsigned(i64::from(number)), |number| Self::try_from(signed(number)).ok();
    i64: unsigned, |number| Some(signed(number));
    f32: |real: f32| real.to_bits().into(), |number| u32::try_from(number).ok().map(Self::from_bits);
    f64: f64::to_bits, |number| Some(Self::from_bits(number));
}

impl<T: Field> Field for Option<T> {
    fn put(self, out: &mut Encoder<'_>) {
        out.all(self);
    }

    fn take(input: &mut Decoder<'_>) -> Result<Self> {
        input.list(|input| (!input.is_at_end()).then(|| input.take()).transpose())
    }
}

impl<T: Field + Default + PartialEq, const N: usize> Field for [T; N] {
    fn put(self, out: &mut Encoder<'_>) {
        out.trimmed(self.iter().copied());
    }

    fn take(input: &mut Decoder<'_>) -> Result<Self> {
        let mut cells = [T::default(); N];
        input.fill(&mut cells, Error::SnapshotInconsistent)?;
        Ok(cells)
    }
}

/// Saves a struct as a list of the named fields. The order is the format's, so new fields go last.
macro_rules! record {
    ($type:ty { $($field:ident),* $(, ..$rest:expr)? $(,)? }) => {
        impl $crate::snapshot::Field for $type {
            #[inline]
            fn put(self, out: &mut $crate::snapshot::Encoder<'_>) {
                out.fields(|out| out$(.put(self.$field))*);
            }

            #[inline]
            fn take(input: &mut $crate::snapshot::Decoder<'_>) -> $crate::Result<Self> {
                input.list(|input| Ok(Self { $($field: input.take()?,)* $(..$rest)? }))
            }
        }
    };
}
pub(crate) use record;

/// Saves enums as the numbers that they have in C.
macro_rules! enumerations {
    ($($type:ty),*) => {$(
        impl $crate::snapshot::Field for $type {
            fn put(self, out: &mut $crate::snapshot::Encoder<'_>) {
                out.put(self as u32);
            }

            fn take(input: &mut $crate::snapshot::Decoder<'_>) -> $crate::Result<Self> {
                Self::from_repr(input.take()?).ok_or($crate::Error::SnapshotInconsistent)
            }
        }
    )*};
}
pub(crate) use enumerations;
