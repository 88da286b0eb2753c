//! Workers, their classes and their messages.

use schedlet::cycles::{Headcount, LostStep, WorkerMessage};

use super::{Dispatcher, write_found};
use crate::pointers::{object, object_mut, output};
use crate::status::{Status, call};

/// Limits a machine class, which otherwise has no ceiling. If `is_fixed`, the class wants as many
/// workers as the ceiling and the number of steps allow; if not, as many as would shorten the cycle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_set_ceiling(
    dispatcher: *mut Dispatcher,
    machine_class: u32,
    ceiling: u32,
    is_fixed: bool,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointer.
        Ok(unsafe { object_mut(dispatcher)? }.0.set_ceiling(machine_class, ceiling, is_fixed)?)
    })
}

/// Adds an idle worker. One that returns under its number and class keeps its learned speed.
/// Fails if it is present or the class is full.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_join(
    dispatcher: *mut Dispatcher,
    worker: u32,
    machine_class: u32,
    now_ticks: u64,
) -> Status {
    // SAFETY: the caller vouches for the pointer.
    call(|| Ok(unsafe { object_mut(dispatcher)? }.0.join(worker, machine_class, now_ticks)?))
}

/// Removes a worker, whether it retired or died. `*found` says whether it was running a step, which
/// waits again unless it has been lost too often. Fails if the worker is not present.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_leave(
    dispatcher: *mut Dispatcher,
    worker: u32,
    now_ticks: u64,
    lost: *mut LostStep,
    found: *mut bool,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, lost, found) =
            unsafe { (object_mut(dispatcher)?, output(lost)?, output(found)?) };
        write_found(dispatcher.0.leave(worker, now_ticks)?, lost, found);
        Ok(())
    })
}

/// A message that a worker lacks, if `*found`, which counts as sent from now on. Send them all
/// before any assignment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_next_message(
    dispatcher: *mut Dispatcher,
    message: *mut WorkerMessage,
    found: *mut bool,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, message, found) =
            unsafe { (object_mut(dispatcher)?, output(message)?, output(found)?) };
        write_found(dispatcher.0.next_message(), message, found);
        Ok(())
    })
}

/// How many workers a class has, and should have for the steps submitted most recently.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_headcount(
    dispatcher: *mut Dispatcher,
    machine_class: u32,
    headcount: *mut Headcount,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, headcount) = unsafe { (object_mut(dispatcher)?, output(headcount)?) };
        headcount.write(dispatcher.0.headcount(machine_class)?);
        Ok(())
    })
}

/// An idle worker to retire, if `*found`: one of the slowest in a class that is over its ceiling,
/// or over its estimate if it is not fixed. It stays in use until it leaves.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_surplus_worker(
    dispatcher: *mut Dispatcher,
    worker: *mut u32,
    found: *mut bool,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, worker, found) =
            unsafe { (object_mut(dispatcher)?, output(worker)?, output(found)?) };
        write_found(dispatcher.0.surplus_worker()?, worker, found);
        Ok(())
    })
}

/// A worker's speed, or 0 if it has never joined. Only ratios of speeds mean anything.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_speed(
    dispatcher: *const Dispatcher,
    worker: u32,
    speed: *mut f32,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers.
        let (dispatcher, speed) = unsafe { (object(dispatcher)?, output(speed)?) };
        speed.write(dispatcher.0.speed(worker).unwrap_or(0.0));
        Ok(())
    })
}
