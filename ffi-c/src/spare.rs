//! The room that structs keep for later fields, so that their sizes never change.
//!
//! A new number takes its bytes from the front of `spare`, and a new pointer or length from the
//! front of `spare_lists`. No field goes into padding, which C need not clear. `tests/growth.c` has
//! the sizes.

use core::ops::BitOr;

use crate::status::CallError;

/// Refuses a struct in which a newer header's field is set.
#[inline(always)]
pub(crate) fn check_spare(numbers: &[u32], lists: &[usize]) -> Result<(), CallError> {
    // With no branch for each word, these are a few wide loads.
    let (numbers, lists) = (numbers.iter().fold(0, u32::bitor), lists.iter().fold(0, usize::bitor));
    if numbers == 0 && lists == 0 { Ok(()) } else { Err(CallError::UnknownOption) }
}
