//! Application planning. Classes and applications are only read once built, so threads can share
//! them.

mod application;
mod boinc_classes;
mod boinc_host;
mod classes;
mod cluster;
mod host;

pub use application::*;
pub use boinc_classes::*;
pub use boinc_host::*;
pub use classes::*;
pub use cluster::*;
pub use host::*;

use bytemuck::CheckedBitPattern;

use crate::pointers::array;
use crate::status::CallError;

/// Rows that hold enums or `bool`s, which C can set to anything.
unsafe fn checked<'a, T: CheckedBitPattern>(
    rows: *const T,
    len: usize,
) -> Result<&'a [T], CallError> {
    // SAFETY: `Bits` has the layout of `T` and any bytes are one; valid ones are a `T`.
    unsafe {
        if !array(rows.cast::<T::Bits>(), len)?.iter().all(T::is_valid_bit_pattern) {
            return Err(CallError::BadEnum);
        }
        array(rows, len)
    }
}

unsafe fn checked_one<'a, T: CheckedBitPattern>(row: *const T) -> Result<&'a T, CallError> {
    // SAFETY: the caller vouches for the pointer.
    unsafe { checked(row, 1) }?.first().ok_or(CallError::NullPointer)
}
