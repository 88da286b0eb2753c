//! Policies and hooks as structs of C functions.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use schedlet::resize::{
    self, NoPolicy, ResizeContext, ResizeDecision, ResizeError, ResizeGrant, ResizeOperation,
    ResizeReason, ResizeSuggestion, Resizer,
};

use super::builtin::BuiltinPolicyHandle;
use super::resizer::ResizerHandle;
use super::slot::Holds;
use crate::pointers::object;
use crate::status::Failure;

/// A policy: a built-in one, your own, or a built-in one fed by your `populate`. Every field may
/// be null; with neither `run` nor `builtin`, the job stays. A callback returns 0 for success.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ResizePolicyCallbacks {
    /// Answers when `run` is null.
    pub builtin: *const BuiltinPolicyHandle,
    /// Passed to the callbacks.
    pub user: *mut c_void,
    /// Gathers outside facts, just before `run`. It may be a collective: ranks that make the same
    /// calls reach it together. If it fails, the decision says so, and the check goes on.
    pub populate:
        Option<unsafe extern "C" fn(user: *mut c_void, context: *const ResizeContext) -> i32>,
    /// Answers from `user` and `context` alone, so that all ranks agree. The suggestion arrives
    /// zeroed, which means stay. If it fails, so does the check.
    pub run: Option<
        unsafe extern "C" fn(
            user: *const c_void,
            context: *const ResizeContext,
            suggestion: *mut ResizeSuggestion,
        ) -> i32,
    >,
}

/// The application's part in a change. Every field may be null. A hook returns 0 for success. It
/// may read and save the resizer, but not init or restore it; any other change is refused as busy.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ResizeHookCallbacks {
    /// Passed to the hooks.
    pub user: *mut c_void,
    /// Writes a checkpoint, or sends data away. If the processes are to end, this saves the
    /// resizer too. A failure fails the change, and `restart` is not called.
    pub save: Option<unsafe extern "C" fn(user: *mut c_void, change: *const ResizeDecision) -> i32>,
    /// Brings the application up at its new size, and corrects `grant`. A failure fails the change.
    pub restart: Option<
        unsafe extern "C" fn(
            user: *mut c_void,
            change: *const ResizeDecision,
            grant: *mut ResizeGrant,
        ) -> i32,
    >,
    /// Frees what is no longer needed, once the change has ended well or badly. `change` has the
    /// sizes that were granted. A failure is passed on, and the change stands.
    pub clean_up:
        Option<unsafe extern "C" fn(user: *mut c_void, change: *const ResizeDecision) -> i32>,
}

impl ResizePolicyCallbacks {
    /// Copies the caller's struct, having checked its built-in policy. Null is no policy.
    #[inline(always)]
    pub(super) unsafe fn read(pointer: *const Self) -> Result<Self, Failure> {
        // SAFETY: the caller vouches for the pointer and for those in the struct.
        unsafe {
            let policy = if pointer.is_null() { Self::default() } else { *object(pointer)? };
            if !policy.builtin.is_null() {
                Holds::get(policy.builtin)?;
            }
            Ok(policy)
        }
    }
}

impl resize::ResizePolicy for ResizePolicyCallbacks {
    #[inline(always)]
    fn populate(&mut self, context: &ResizeContext) -> Result<(), ResizeError> {
        // SAFETY: the caller vouches for its callbacks.
        let status = self.populate.map(|populate| unsafe { populate(self.user, context) });
        succeeded(status, ResizeError::PolicyFailed)
    }

    #[inline(always)]
    fn run(&self, context: &ResizeContext) -> Result<ResizeSuggestion, ResizeError> {
        let Some(run) = self.run else {
            // SAFETY: the caller vouches for the pointer. `populate` has returned, so nothing
            // changes the policy while it is borrowed.
            let builtin = unsafe { Holds::get(self.builtin) };
            return builtin.map_or_else(|_| NoPolicy.run(context), |builtin| builtin.run(context));
        };
        let mut answer = MaybeUninit::<ResizeSuggestion>::zeroed();
        let answer = answer.as_mut_ptr();
        // SAFETY: the caller vouches for its callbacks. The enums are read as integers before the
        // whole is read.
        unsafe {
            succeeded(Some(run(self.user, context, answer)), ResizeError::PolicyFailed)?;
            ResizeOperation::from_repr(*(&raw const (*answer).operation).cast())
                .and(ResizeReason::from_repr(*(&raw const (*answer).reason).cast()))
                .ok_or(ResizeError::PolicyFailed)?;
            Ok(*answer)
        }
    }
}

/// Hooks, and the lent resizer that they may look at.
pub(super) struct LentHooks {
    pub hooks: ResizeHookCallbacks,
    pub handle: *mut ResizerHandle,
}

impl LentHooks {
    fn call(
        &self,
        resizer: &Resizer,
        hook: impl FnOnce() -> Option<i32>,
    ) -> Result<(), ResizeError> {
        // SAFETY: the kernel calls hooks only while the handle is lent.
        unsafe { Holds::show(self.handle, resizer) };
        succeeded(hook(), ResizeError::HookFailed)
    }
}

impl resize::ResizeHooks for LentHooks {
    fn save(&mut self, resizer: &Resizer, change: &ResizeDecision) -> Result<(), ResizeError> {
        // SAFETY: the caller vouches for its hooks.
        self.call(resizer, || Some(unsafe { self.hooks.save?(self.hooks.user, change) }))
    }

    fn restart(
        &mut self,
        resizer: &Resizer,
        change: &ResizeDecision,
        grant: &mut ResizeGrant,
    ) -> Result<(), ResizeError> {
        // SAFETY: the caller vouches for its hooks.
        self.call(resizer, || Some(unsafe { self.hooks.restart?(self.hooks.user, change, grant) }))
    }

    fn clean_up(&mut self, resizer: &Resizer, change: &ResizeDecision) -> Result<(), ResizeError> {
        // SAFETY: the caller vouches for its hooks.
        self.call(resizer, || Some(unsafe { self.hooks.clean_up?(self.hooks.user, change) }))
    }
}

/// A callback that is null has nothing to fail at.
#[inline(always)]
fn succeeded(status: Option<i32>, error: ResizeError) -> Result<(), ResizeError> {
    if matches!(status, None | Some(0)) { Ok(()) } else { Err(error) }
}
