//! The C face of [`schedlet::cycles`]: making a dispatcher.

pub mod steps;
pub mod workers;

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::num::NonZeroU32;

use bytemuck::{Pod, Zeroable};
use schedlet::cycles::{self, CycleSettings, DispatcherCapacity};

use crate::pointers::{self, handle_and_storage, handle_bytes, object, output};
use crate::status::{Status, call};

/// Decides which worker runs which step, and learns from how long each one took.
///
/// Times are in your own ticks, which should be much shorter than a step, and never go back.
pub struct Dispatcher(cycles::Dispatcher<'static>);

/// How a dispatcher decides.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct DispatcherOptions {
    /// `sizeof` this struct.
    pub size: u32,
    /// If not 0, history does not order the steps: they go to the lowest-numbered idle worker in
    /// the order of their submission.
    pub first_come: u32,
    /// A result counts half once its step has this many newer ones. 0 means 8.
    pub half_life: u32,
    /// A step is abandoned once this many workers have left while running it. 0 means never.
    pub losses_max: u32,
}

const OPTIONS_FIRST_SIZE: usize = 16;

/// The length of a buffer that holds a dispatcher of this capacity.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_dispatcher_bytes(capacity: DispatcherCapacity) -> usize {
    cycles::Dispatcher::buffer_bytes(capacity).saturating_add(handle_bytes::<Dispatcher>())
}

/// Makes a dispatcher with no workers and no history in `buffer`. `options` may be null.
/// One thread at a time may use it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_init(
    buffer: *mut c_void,
    buffer_len: usize,
    capacity: DispatcherCapacity,
    options: *const DispatcherOptions,
    dispatcher: *mut *mut Dispatcher,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers, and lends the buffer for the object's life.
        let ((handle, storage), options, dispatcher) = unsafe {
            let options = pointers::options(options, OPTIONS_FIRST_SIZE)?;
            (handle_and_storage(buffer, buffer_len)?, options, output(dispatcher)?)
        };
        let settings = CycleSettings {
            ordering: options.first_come == 0,
            half_life: NonZeroU32::new(options.half_life)
                .unwrap_or(CycleSettings::default().half_life),
            losses_max: NonZeroU32::new(options.losses_max),
        };
        dispatcher
            .write(handle.write(Dispatcher(cycles::Dispatcher::new(storage, capacity, settings)?)));
        Ok(())
    })
}

/// Makes a copy in another buffer, which goes on exactly as the original would. Its capacity for
/// steps, workers and classes must be no less. The buffers must not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_dispatcher_copy(
    dispatcher: *const Dispatcher,
    buffer: *mut c_void,
    buffer_len: usize,
    capacity: DispatcherCapacity,
    copy: *mut *mut Dispatcher,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointers, and lends the buffer for the copy's life.
        let (dispatcher, (handle, storage), copy) = unsafe {
            (object(dispatcher)?, handle_and_storage(buffer, buffer_len)?, output(copy)?)
        };
        copy.write(handle.write(Dispatcher(dispatcher.0.copy_into(storage, capacity)?)));
        Ok(())
    })
}

/// Writes an answer that may be missing, and whether it is there.
fn write_found<T>(answer: Option<T>, place: &mut MaybeUninit<T>, found: &mut MaybeUninit<bool>) {
    found.write(answer.map(|answer| place.write(answer)).is_some());
}
