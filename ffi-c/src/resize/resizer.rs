//! The check, and the life of a change.

use schedlet::resize::{
    RESIZER_STATE_BYTES, ResizeContext, ResizeDecision, ResizeError, ResizeNext, ResizeRequest,
    Resizer,
};

use super::callbacks::{LentHooks, ResizeHookCallbacks, ResizePolicyCallbacks};
use super::settings::{ResizerOptions, resizer_settings};
use super::slot::{Holds, write_state};
use crate::pointers::{array, object, output};
use crate::status::{CallError, Failure, Status, call};

/// Decides when and by how much one job changes size; it needs no cluster. Declare one anywhere,
/// and copy it freely between calls. Ranks that make the same calls reach the same decisions.
/// Time is in your own ticks, and matters only with an interval or a cost factor.
#[repr(C)]
pub struct ResizerHandle {
    opaque: [u64; 11],
}

impl Holds for ResizerHandle {
    type Value = Resizer;
}

unsafe fn change(
    resizer: *mut ResizerHandle,
    body: impl FnOnce(&mut Resizer) -> Result<(), ResizeError>,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    call(|| Ok(body(unsafe { Holds::get_mut(resizer) }?)?))
}

/// Starts with a job on `nodes` nodes. Options that are 0, and all if `options` is null, are read
/// from DMR's environment variables now; one that does not parse is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_init(
    resizer: *mut ResizerHandle,
    nodes: i32,
    options: *const ResizerOptions,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe { Holds::init(resizer, Resizer::new(nodes, &resizer_settings(options)?)?) })
}

/// Decides whether the job changes size now. Call it once per iteration, on every rank, with a
/// `schedlet_resize_request`. `policy` may be null. A change that it accepts is pending until you
/// complete, fail or cancel it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_check(
    resizer: *mut ResizerHandle,
    request: u32,
    policy: *const ResizePolicyCallbacks,
    now_ticks: u64,
    decision: *mut ResizeDecision,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let request = ResizeRequest::from_repr(request).ok_or(CallError::BadEnum)?;
        let policy = ResizePolicyCallbacks::read(policy)?;
        output(decision)?;
        if policy.builtin.is_null() || policy.populate.is_some() || policy.run.is_some() {
            return check_calling_back(resizer, request, policy, now_ticks, decision);
        }
        // With nothing to call back, the check needs neither a copy nor the whole context.
        let mut builtin = Holds::get(policy.builtin)?;
        decision.write(Holds::get_mut(resizer)?.check(request, &mut builtin, now_ticks)?);
        Ok(())
    })
}

#[inline(never)]
unsafe fn check_calling_back(
    resizer: *mut ResizerHandle,
    request: ResizeRequest,
    mut policy: ResizePolicyCallbacks,
    now_ticks: u64,
    decision: *mut ResizeDecision,
) -> Result<(), Failure> {
    // SAFETY: the caller vouches for the resizer, and has checked `decision`.
    unsafe {
        decision.write(Holds::lend(resizer, |job| job.check(request, &mut policy, now_ticks))??);
    }
    Ok(())
}

/// Checks and, if a change is accepted, calls `save` and `restart`, ends the change, and calls
/// `clean_up`. Any other outcome calls no hook. The decision has the sizes that were granted.
///
/// A resizer restored from a state saved inside `save` skips the check and that hook, and
/// goes on with `restart`. If a hook fails, the change is ended all the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_reconfigure(
    resizer: *mut ResizerHandle,
    request: u32,
    policy: *const ResizePolicyCallbacks,
    hooks: *const ResizeHookCallbacks,
    now_ticks: u64,
    decision: *mut ResizeDecision,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let request = ResizeRequest::from_repr(request).ok_or(CallError::BadEnum)?;
        let mut policy = ResizePolicyCallbacks::read(policy)?;
        let mut hooks = LentHooks { hooks: *object(hooks)?, handle: resizer };
        output(decision)?;
        decision.write(Holds::lend(resizer, |resizer| {
            resizer.reconfigure(request, &mut policy, &mut hooks, now_ticks)
        })??);
        Ok(())
    })
}

/// Ends the pending change with the `nodes` that really came or went, which may be fewer than
/// asked. With 0 `processes`, their share of those asked is assumed. A grant of nothing is a
/// failure; any other counts as a reconfiguration, and unsets the sizes set by hand.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_complete(
    resizer: *mut ResizerHandle,
    nodes: i32,
    processes: i32,
    now_ticks: u64,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    unsafe { change(resizer, |resizer| resizer.complete(nodes, processes, now_ticks)) }
}

/// Ends the pending change, which was tried and did not happen. Its time counts as its cost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_fail(
    resizer: *mut ResizerHandle,
    now_ticks: u64,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    unsafe { change(resizer, |resizer| resizer.fail(now_ticks)) }
}

/// Withdraws the pending change at no cost, as if its check had said stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_cancel(resizer: *mut ResizerHandle) -> Status {
    // SAFETY: the caller vouches for the pointer.
    unsafe { change(resizer, Resizer::cancel) }
}

/// Sets a `schedlet_resize_next` size. One that is too large is kept, and each check that would use
/// it is rejected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_set_next(
    resizer: *mut ResizerHandle,
    which: u32,
    value: i32,
) -> Status {
    call(|| {
        let which = ResizeNext::from_repr(which).ok_or(CallError::BadEnum)?;
        // SAFETY: the caller vouches for the pointer.
        Ok(unsafe { Holds::get_mut(resizer) }?.set_next(which, value)?)
    })
}

/// Skips `checks` checks before each one that acts. Those skipped so far still count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_set_inhibitor(
    resizer: *mut ResizerHandle,
    checks: i32,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    unsafe { change(resizer, |resizer| resizer.set_inhibitor(checks)) }
}

/// Takes your word for the job's size, after a change that no check asked for. With 0 `processes`,
/// each node has the default number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_set_size(
    resizer: *mut ResizerHandle,
    nodes: i32,
    processes: i32,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    unsafe { change(resizer, |resizer| resizer.set_size(nodes, processes)) }
}

/// Reads the job's size, and the sizes of the next changes by hand.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_context(
    resizer: *const ResizerHandle,
    context: *mut ResizeContext,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        output(context)?.write(Holds::get(resizer)?.context());
        Ok(())
    })
}

/// Reads the change under way, or returns `SCHEDLET_RESIZE_ERROR_NOTHING_PENDING`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_pending(
    resizer: *const ResizerHandle,
    change: *mut ResizeDecision,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        output(change)?.write(Holds::get(resizer)?.pending().ok_or(ResizeError::NothingPending)?);
        Ok(())
    })
}

/// Writes all that the resizer holds as the first `SCHEDLET_RESIZER_STATE_BYTES` of `bytes`. Any
/// machine can restore them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_save(
    resizer: *const ResizerHandle,
    bytes: *mut u8,
    len: usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe { write_state(Holds::get(resizer)?.save(), bytes, len) })
}

/// Initialises a resizer from the state at the start of `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_resizer_restore(
    resizer: *mut ResizerHandle,
    bytes: *const u8,
    len: usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        Holds::init(resizer, Resizer::restore(array(bytes, len.min(RESIZER_STATE_BYTES))?)?)
    })
}
