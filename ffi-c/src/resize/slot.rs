//! A kernel value inside a struct that C sees as opaque words.

use core::mem::MaybeUninit;

use schedlet::resize::ResizeError;

use crate::pointers::{array_mut, object, object_mut, output};
use crate::status::{CallError, Failure};

/// Unlikely numbers, so that a struct which was never initialised is noticed.
const READY: u32 = 0x5C4E_D1E7;
const BUSY: u32 = !READY;

#[repr(C)]
pub(super) struct ResizeSlot<T> {
    state: u32,
    value: MaybeUninit<T>,
}

/// Names the value that an opaque struct holds. Each method trusts its pointer as `object` does.
pub(super) trait Holds: Sized {
    type Value: Copy;

    fn slot(this: *const Self) -> *mut ResizeSlot<Self::Value> {
        const {
            assert!(size_of::<ResizeSlot<Self::Value>>() <= size_of::<Self>());
            assert!(align_of::<ResizeSlot<Self::Value>>() <= align_of::<Self>());
        }
        this.cast_mut().cast()
    }

    unsafe fn init(this: *mut Self, value: Self::Value) -> Result<(), Failure> {
        // SAFETY: the slot fits in the caller's struct.
        unsafe { output(Self::slot(this)) }?
            .write(ResizeSlot { state: READY, value: MaybeUninit::new(value) });
        Ok(())
    }

    #[inline(always)]
    unsafe fn get<'a>(this: *const Self) -> Result<&'a Self::Value, Failure> {
        // SAFETY: the slot fits in the caller's struct.
        match unsafe { object(Self::slot(this)) }? {
            // SAFETY: the value was written together with the state.
            ResizeSlot { state: READY | BUSY, value } => Ok(unsafe { value.assume_init_ref() }),
            _ => Err(ResizeError::Uninitialised.into()),
        }
    }

    #[inline(always)]
    unsafe fn get_mut<'a>(this: *mut Self) -> Result<&'a mut Self::Value, Failure> {
        // SAFETY: the slot fits in the caller's struct.
        match unsafe { object_mut(Self::slot(this)) }? {
            // SAFETY: the value was written together with the state.
            ResizeSlot { state: READY, value } => Ok(unsafe { value.assume_init_mut() }),
            ResizeSlot { state: BUSY, .. } => Err(CallError::Busy.into()),
            _ => Err(ResizeError::Uninitialised.into()),
        }
    }

    /// Runs `body` on a copy, so that its callbacks may read the original, though not change it.
    #[inline(always)]
    unsafe fn lend<R>(
        this: *mut Self,
        body: impl FnOnce(&mut Self::Value) -> R,
    ) -> Result<R, Failure> {
        // SAFETY: `get_mut` has checked the pointer, and no reference to the slot outlives a line.
        unsafe {
            let mut value = *Self::get_mut(this)?;
            Self::show(this, &value);
            let result = body(&mut value);
            Self::init(this, value).map(|()| result)
        }
    }

    /// Inside `lend`, brings the original up to date.
    #[inline(always)]
    unsafe fn show(this: *mut Self, value: &Self::Value) {
        let slot = ResizeSlot { state: BUSY, value: MaybeUninit::new(*value) };
        // SAFETY: `lend` has checked the pointer.
        unsafe { Self::slot(this).write(slot) }
    }
}

/// Copies a saved state to the start of a caller's buffer.
pub(super) unsafe fn write_state<const LEN: usize>(
    state: [u8; LEN],
    bytes: *mut u8,
    len: usize,
) -> Result<(), Failure> {
    // SAFETY: the caller vouches for the buffer.
    let bytes = unsafe { array_mut(bytes, len) }?;
    *bytes.first_chunk_mut().ok_or(schedlet::Error::BufferTooSmall)? = state;
    Ok(())
}
