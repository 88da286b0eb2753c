//! Options as C writes them, and the environment that fills their gaps.

use core::ffi::CStr;

use bytemuck::{Pod, Zeroable};
use schedlet::resize::{ResizeError, ResizePolicyKind, ResizePolicySettings, ResizerSettings};

use crate::pointers::options;
use crate::status::Failure;

/// In the options of a resizer or a built-in policy, 0 means "the environment variable, or else
/// the default". Write this for a value that really is 0.
pub const RESIZE_ZERO: i32 = -2147483647;

/// How a resizer starts.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ResizerOptions {
    /// The `sizeof` this struct.
    pub size: u32,
    /// The job's processes now. By default, `processes_per_node` on each node.
    pub processes: i32,
    /// The changes completed so far.
    pub reconfig_count: u32,
    /// The checks skipped before each one that acts. `DMR_DEFAULT_INHIBITOR`, default 0.
    pub inhibitor: i32,
    /// The nodes that an expand by hand adds. `DMR_NODES_IN_EXPAND`, default 1.
    pub nodes_in_expand: i32,
    /// The nodes that a shrink by hand removes. `DMR_NODES_IN_SHRINK`, default 1.
    pub nodes_in_shrink: i32,
    /// The processes on each new node. `DMR_PROCS_PER_NODE`, default 1.
    pub processes_per_node: i32,
    /// After a change, checks are inhibited for this many times as long as the change took.
    pub cost_factor: u32,
    /// The least time from a check that acts, or the end of a change, to the next check that acts.
    pub interval_ticks: u64,
}

/// The settings of a built-in policy.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BuiltinPolicyOptions {
    /// The `sizeof` this struct.
    pub size: u32,
    /// The smallest size. `DMR_DEFAULT_POLICY_MIN`, default 1.
    pub min_nodes: i32,
    /// The largest size. `DMR_DEFAULT_POLICY_MAX`; every policy but the list needs it.
    pub max_nodes: i32,
    /// Round: the factor of each step. `DMR_DEFAULT_POLICY_STRIDE`, default 2.
    pub stride: i32,
    /// Efficiency and damped: the efficiency to aim for. `DMR_TALP_TARGET_CE`, default 800.
    pub target_milli: i32,
    /// Efficiency: the nodes per unit of efficiency off target. `DMR_TALP_SENSITIVITY`, default 15.
    pub sensitivity: i32,
    /// Damped: how far from the target is near enough. Default 25.
    pub tolerance_milli: i32,
    /// Damped: the readings in a row that must agree before a change. Default 5.
    pub cooldown: i32,
}

pub(super) unsafe fn resizer_settings(
    pointer: *const ResizerOptions,
) -> Result<ResizerSettings, Failure> {
    // SAFETY: the caller vouches for the pointer.
    let options = unsafe { options(pointer, 40) }?;
    let settings = ResizerSettings {
        processes: given(options.processes),
        reconfig_count: options.reconfig_count,
        inhibitor: given(options.inhibitor),
        nodes_in_expand: given(options.nodes_in_expand),
        nodes_in_shrink: given(options.nodes_in_shrink),
        processes_per_node: given(options.processes_per_node),
        interval_ticks: options.interval_ticks,
        cost_factor: options.cost_factor.try_into().map_err(|_| ResizeError::BadCostFactor)?,
    };
    Ok(settings.or_environment(variable)?)
}

pub(super) unsafe fn policy_settings(
    kind: ResizePolicyKind,
    pointer: *const BuiltinPolicyOptions,
) -> Result<ResizePolicySettings<'static>, Failure> {
    // SAFETY: the caller vouches for the pointer.
    let options = unsafe { options(pointer, 32) }?;
    let settings = ResizePolicySettings {
        min_nodes: given(options.min_nodes),
        max_nodes: given(options.max_nodes),
        stride: given(options.stride),
        target_milli: given(options.target_milli),
        sensitivity: given(options.sensitivity),
        tolerance_milli: given(options.tolerance_milli),
        cooldown: given(options.cooldown),
        sizes: None,
    };
    Ok(settings.or_environment(kind, variable)?)
}

fn given(value: i32) -> Option<i32> {
    match value {
        0 => None,
        RESIZE_ZERO => Some(0),
        value => Some(value),
    }
}

#[cfg(not(target_os = "none"))]
fn variable(name: &CStr) -> Option<&'static [u8]> {
    unsafe extern "C" {
        fn getenv(name: *const core::ffi::c_char) -> *const core::ffi::c_char;
    }
    // SAFETY: both strings end in a NUL, and the value is parsed before the host runs again.
    unsafe {
        let value = getenv(name.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value).to_bytes())
    }
}

/// Firmware has no environment.
#[cfg(target_os = "none")]
fn variable(_name: &CStr) -> Option<&'static [u8]> {
    None
}
