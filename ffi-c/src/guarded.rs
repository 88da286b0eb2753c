//! A kernel object that lives in a caller's buffer and calls the caller back.

use core::cell::{Cell, UnsafeCell};
use core::ptr;

use crate::status::{CallError, Failure};

/// Refuses a call from a callback, and notices a buffer that has moved.
pub(crate) struct Guarded<T> {
    /// Its own address; inverted while it is busy.
    mark: Cell<usize>,
    value: UnsafeCell<T>,
}

impl<T> Guarded<T> {
    /// It refuses every call until it is opened.
    #[inline(always)]
    pub fn new(value: T) -> Self {
        Self { mark: 0.into(), value: value.into() }
    }

    /// Takes calls from now on, while it stays where it is.
    #[inline(always)]
    pub fn open(&mut self) {
        self.mark.set(self.address());
    }

    /// Takes no more calls.
    pub fn close(&self) {
        self.mark.set(0);
    }

    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }

    #[inline(always)]
    fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    #[inline(always)]
    fn check_idle(&self) -> Result<(), CallError> {
        match self.mark.get() {
            mark if mark == self.address() => Ok(()),
            mark if mark == !self.address() => Err(CallError::Busy),
            _ => Err(CallError::BadHandle),
        }
    }

    /// Writes nothing, so several threads can do this at once. `body` must not call the caller.
    #[inline(always)]
    pub fn inspect<R>(&self, body: impl FnOnce(&T) -> Result<R, Failure>) -> Result<R, Failure> {
        self.check_idle()?;
        // SAFETY: nothing changes an idle object.
        body(unsafe { &*self.value.get() })
    }

    #[inline(always)]
    pub fn change<R>(&self, body: impl FnOnce(&mut T) -> Result<R, Failure>) -> Result<R, Failure> {
        self.check_idle()?;
        self.mark.set(!self.address());
        // SAFETY: the mark keeps every other call out.
        let outcome = body(unsafe { &mut *self.value.get() });
        self.mark.set(self.address());
        outcome
    }
}
