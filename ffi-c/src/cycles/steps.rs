//! Cycles, their steps and the log.

use schedlet::cycles::{Assignment, CycleEvent, CycleProgress};

use super::{Dispatcher, write_found};
use crate::pointers::{object, object_mut, output};
use crate::status::{Status, call};

/// Begins a cycle. Fails if one is open, or if steps wait or run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_begin_cycle(
    dispatcher: *mut Dispatcher,
    now_ticks: u64,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    call(|| Ok(unsafe { object_mut(dispatcher)? }.0.begin_cycle(now_ticks).map(drop)?))
}

/// Ends the cycle and learns from it. Fails if none is open, or if steps wait or run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_end_cycle(
    dispatcher: *mut Dispatcher,
    now_ticks: u64,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    call(|| Ok(unsafe { object_mut(dispatcher)? }.0.end_cycle(now_ticks)?))
}

/// Makes a step wait for a worker, inside a cycle or outside any. Its number ties it to its
/// history. Fails if it already waits or runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_submit(
    dispatcher: *mut Dispatcher,
    step: u32,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    call(|| Ok(unsafe { object_mut(dispatcher)? }.0.submit(step)?))
}

/// Starts a step on an idle worker. Call it until `*found` is false, after every change and at the
/// time of `schedlet_dispatcher_review_at`. A slow worker may be left idle, but never all workers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_next_assignment(
    dispatcher: *mut Dispatcher,
    now_ticks: u64,
    assignment: *mut Assignment,
    found: *mut bool,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, assignment, found) =
            unsafe { (object_mut(dispatcher)?, output(assignment)?, output(found)?) };
        write_found(dispatcher.0.next_assignment(now_ticks)?, assignment, found);
        Ok(())
    })
}

/// When to ask for assignments again even if nothing has happened, or `UINT64_MAX` for never.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_review_at(
    dispatcher: *const Dispatcher,
    time_ticks: *mut u64,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, time_ticks) = unsafe { (object(dispatcher)?, output(time_ticks)?) };
        time_ticks.write(dispatcher.0.review_at().unwrap_or(u64::MAX));
        Ok(())
    })
}

/// Records a result. A duration of 0 means the time since the assignment. `*counts` is false for a
/// result to ignore: a repeat, or one whose worker has left.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_finish(
    dispatcher: *mut Dispatcher,
    assignment: Assignment,
    duration_ticks: u64,
    now_ticks: u64,
    counts: *mut bool,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, counts) = unsafe { (object_mut(dispatcher)?, output(counts)?) };
        let duration_ticks = Some(duration_ticks).filter(|&ticks| ticks > 0);
        counts.write(dispatcher.0.finish(assignment, duration_ticks, now_ticks)?);
        Ok(())
    })
}

/// Records that a step ended without a result. Nothing is learned from it, and it is not given out
/// again unless submitted again. `*counts` is as for `schedlet_dispatcher_finish`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_fail(
    dispatcher: *mut Dispatcher,
    assignment: Assignment,
    now_ticks: u64,
    counts: *mut bool,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, counts) = unsafe { (object_mut(dispatcher)?, output(counts)?) };
        counts.write(dispatcher.0.fail(assignment, now_ticks)?);
        Ok(())
    })
}

/// Drops every step that waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_cancel_waiting(dispatcher: *mut Dispatcher) -> Status {
    // SAFETY: the caller vouches for the pointer.
    call(|| Ok(unsafe { object_mut(dispatcher)? }.0.cancel_waiting()?))
}

/// Drops a step's history, so that its number can serve another. Fails if it waits or runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_forget(
    dispatcher: *mut Dispatcher,
    step: u32,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    call(|| Ok(unsafe { object_mut(dispatcher)? }.0.forget(step)?))
}

/// The ticks that a step would take at speed 1, or 0 if it has no history.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_work(
    dispatcher: *const Dispatcher,
    step: u32,
    work: *mut f32,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, work) = unsafe { (object(dispatcher)?, output(work)?) };
        work.write(dispatcher.0.work(step).unwrap_or(0.0));
        Ok(())
    })
}

/// Where the steps and the workers stand.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_progress(
    dispatcher: *const Dispatcher,
    progress: *mut CycleProgress,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, progress) = unsafe { (object(dispatcher)?, output(progress)?) };
        progress.write(dispatcher.0.progress());
        Ok(())
    })
}

/// The oldest event not yet read, if `*found`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_next_event(
    dispatcher: *mut Dispatcher,
    event: *mut CycleEvent,
    found: *mut bool,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, event, found) =
            unsafe { (object_mut(dispatcher)?, output(event)?, output(found)?) };
        write_found(dispatcher.0.next_event(), event, found);
        Ok(())
    })
}
