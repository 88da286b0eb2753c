//! Making suggestions, and reading decisions.

use core::ffi::c_char;
use core::mem::MaybeUninit;

use schedlet::resize::{
    ResizeContext, ResizeDecision, ResizeOutcome, ResizeReason, ResizeSuggestion,
};

use crate::pointers::object;
use crate::status::{CallError, Status, call};
use crate::text::write_text;

/// Suggests adding `nodes`, or staying if that is below 1. With 0 `processes`, the check works
/// them out; so too in the other suggestions.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_resize_expand_by(nodes: i32, processes: i32) -> ResizeSuggestion {
    ResizeSuggestion::expand_by(nodes, processes)
}

/// Suggests removing `nodes`, or staying if that is below 1.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_resize_shrink_by(nodes: i32, processes: i32) -> ResizeSuggestion {
    ResizeSuggestion::shrink_by(nodes, processes)
}

/// Suggests growing to `nodes`, or staying if the job has as many.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_resize_expand_to(
    context: ResizeContext,
    nodes: i32,
    processes: i32,
) -> ResizeSuggestion {
    ResizeSuggestion::expand_to(&context, nodes, processes)
}

/// Suggests shrinking to `nodes`, or staying if the job has as few.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_resize_shrink_to(
    context: ResizeContext,
    nodes: i32,
    processes: i32,
) -> ResizeSuggestion {
    ResizeSuggestion::shrink_to(&context, nodes, processes)
}

/// Suggests going to `nodes`, whichever way that is.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_resize_to(context: ResizeContext, nodes: i32) -> ResizeSuggestion {
    ResizeSuggestion::to(&context, nodes)
}

/// Writes a decision and its reason as one line of text. `len` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resize_decision_text(
    decision: *const ResizeDecision,
    text: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers. The fields that not every bit pattern suits are
    // read as integers before the whole is read.
    call(|| unsafe {
        object(decision.cast::<MaybeUninit<ResizeDecision>>())?;
        ResizeOutcome::from_repr(*(&raw const (*decision).outcome).cast())
            .and(ResizeReason::from_repr(*(&raw const (*decision).reason).cast()))
            .filter(|_| *(&raw const (*decision).populate_failed).cast::<u8>() <= 1)
            .ok_or(CallError::BadEnum)?;
        write_text(text, capacity, len, |text| write!(text, "{}", *decision))
    })
}
