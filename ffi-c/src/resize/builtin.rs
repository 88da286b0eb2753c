//! The built-in policies.

use schedlet::resize::{
    BuiltinPolicy, RESIZE_POLICY_STATE_BYTES, ResizeContext, ResizePolicy, ResizePolicyKind,
    ResizePolicySettings, ResizeSuggestion,
};

use super::settings::{BuiltinPolicyOptions, policy_settings};
use super::slot::{Holds, write_state};
use crate::pointers::{array, object, output};
use crate::status::{CallError, Status, call};

/// An efficiency that says there is no reading.
pub const RESIZE_NO_READING: i32 = -1;

/// A built-in policy: its settings, and what it has been told. Declare one anywhere, and copy it
/// freely. Without a reading taken at the job's present size, a policy that needs one stays.
#[repr(C)]
pub struct BuiltinPolicyHandle {
    opaque: [u64; 13],
}

impl Holds for BuiltinPolicyHandle {
    type Value = BuiltinPolicy<'static>;
}

/// Builds a policy of a `schedlet_resize_policy_kind`. Options that are 0, and all if `options` is
/// null, are read from DMR's environment variables now; one that does not parse is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_builtin_policy_init(
    policy: *mut BuiltinPolicyHandle,
    kind: u32,
    options: *const BuiltinPolicyOptions,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let kind = ResizePolicyKind::from_repr(kind).ok_or(CallError::BadEnum)?;
        Holds::init(policy, BuiltinPolicy::new(kind, &policy_settings(kind, options)?)?)
    })
}

/// Builds a list policy with your own sizes, which must last as long as the policy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_builtin_policy_init_list(
    policy: *mut BuiltinPolicyHandle,
    sizes: *const i32,
    len: usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers, and for the life of the sizes.
    call(|| unsafe {
        let settings =
            ResizePolicySettings { sizes: Some(array(sizes, len)?), ..Default::default() };
        Holds::init(policy, BuiltinPolicy::new(ResizePolicyKind::List, &settings)?)
    })
}

/// Records the thousandths of its time that the job, on `nodes` nodes, spent computing since the
/// last reading; or `SCHEDLET_RESIZE_NO_READING`. It may be called from `populate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_builtin_policy_observe_efficiency(
    policy: *mut BuiltinPolicyHandle,
    nodes: i32,
    efficiency_milli: i32,
) -> Status {
    let reading = (efficiency_milli != RESIZE_NO_READING).then_some(efficiency_milli);
    // SAFETY: the caller vouches for the pointer.
    call(|| Ok(unsafe { Holds::get_mut(policy) }?.observe_efficiency(nodes, reading)?))
}

/// Records the nodes that waiting jobs need and those that are idle, while the job has `nodes`.
/// It may be called from `populate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_builtin_policy_observe_queue(
    policy: *mut BuiltinPolicyHandle,
    nodes: i32,
    waiting_nodes: i32,
    idle_nodes: i32,
) -> Status {
    call(|| {
        // SAFETY: the caller vouches for the pointer.
        Ok(unsafe { Holds::get_mut(policy) }?.observe_queue(nodes, waiting_nodes, idle_nodes)?)
    })
}

/// What the policy suggests, for a `run` of your own that builds on it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_builtin_policy_run(
    policy: *const BuiltinPolicyHandle,
    context: *const ResizeContext,
    suggestion: *mut ResizeSuggestion,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        output(suggestion)?.write(Holds::get(policy)?.run(object(context)?)?);
        Ok(())
    })
}

/// Writes what the policy has learned, without its settings, as the first
/// `SCHEDLET_RESIZE_POLICY_STATE_BYTES` of `bytes`. Any machine can restore them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_builtin_policy_save(
    policy: *const BuiltinPolicyHandle,
    bytes: *mut u8,
    len: usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe { write_state(Holds::get(policy)?.save(), bytes, len) })
}

/// Gives a policy that has been built the state at the start of `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_builtin_policy_restore(
    policy: *mut BuiltinPolicyHandle,
    bytes: *const u8,
    len: usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        Ok(Holds::get_mut(policy)?.restore(array(bytes, len.min(RESIZE_POLICY_STATE_BYTES))?)?)
    })
}
