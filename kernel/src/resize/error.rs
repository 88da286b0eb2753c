//! Misuse of a resizer or a policy. A change that is refused is not an error: it is a decision.

use core::ffi::CStr;

use crate::error::error_from_message;

/// Why a call about resizing failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
#[non_exhaustive]
pub enum ResizeError {
    /// A job's size is not at least one node, with a process on each.
    BadJobSize = 200,
    /// A size for the next change is below 1.
    BadNextSize = 201,
    /// A grant is not a part of the pending change.
    BadGrant = 202,
    /// An efficiency is outside 0 to 1,000 thousandths, or a count of nodes is out of range.
    BadReading = 203,
    /// The bytes are not a saved state of this type.
    BadSavedState = 204,
    /// The call must wait until the pending change has ended.
    ChangePending = 205,
    /// There is no change to complete, fail or cancel.
    NothingPending = 206,
    /// The policy's callback failed.
    PolicyFailed = 207,
    /// A save, restart or clean-up hook failed.
    HookFailed = 208,
    /// The object is zeroed: it was never initialised.
    Uninitialised = 209,
    /// The policy has no `max_nodes`, for which there is no default.
    NoMaxNodes = 220,
    /// `min_nodes` is above `max_nodes`.
    MinAboveMax = 221,
    /// `min_nodes` is not a whole number from 1.
    BadMinNodes = 222,
    /// `max_nodes` is not a whole number from 1.
    BadMaxNodes = 223,
    /// `stride` is not a whole number from 1.
    BadStride = 224,
    /// The target efficiency is not from 0 to 1.
    BadTarget = 225,
    /// `sensitivity` is not a whole number from 0 to 1,000,000.
    BadSensitivity = 226,
    /// The tolerance is not from 0 to 1.
    BadTolerance = 227,
    /// `cooldown` is not a whole number from 1.
    BadCooldown = 228,
    /// A list of sizes is empty, or has an entry below 1.
    BadList = 229,
    /// `inhibitor` is not a whole number from 0.
    BadInhibitor = 230,
    /// `nodes_in_expand` is not a whole number from 1.
    BadNodesInExpand = 231,
    /// `nodes_in_shrink` is not a whole number from 1.
    BadNodesInShrink = 232,
    /// `processes_per_node` is not a whole number from 1.
    BadProcessesPerNode = 233,
    /// `cost_factor` is above 65,535.
    BadCostFactor = 234,
}

impl ResizeError {
    /// The cause, as a sentence without its full stop.
    pub const fn message(self) -> &'static CStr {
        match self {
            Self::BadJobSize => c"a job needs 1 or more nodes, a process on each, and under 2^31",
            Self::BadNextSize => c"a size for the next change must be 1 or more",
            Self::BadGrant => c"the grant exceeds the pending change, or leaves a node empty",
            Self::BadReading => c"a reading needs an efficiency from 0 to 1 and valid node counts",
            Self::BadSavedState => c"the bytes are not a saved state of this type",
            Self::ChangePending => c"a change is pending: complete, fail or cancel it first",
            Self::NothingPending => c"no change is pending",
            Self::PolicyFailed => c"the policy failed",
            Self::HookFailed => c"a save, restart or clean-up hook failed",
            Self::Uninitialised => c"the resizer or policy was never initialised",
            Self::NoMaxNodes => c"the policy needs max_nodes or DMR_DEFAULT_POLICY_MAX",
            Self::MinAboveMax => c"min_nodes (DMR_DEFAULT_POLICY_MIN) is above max_nodes (_MAX)",
            Self::BadMinNodes => c"min_nodes (DMR_DEFAULT_POLICY_MIN) must be an integer from 1",
            Self::BadMaxNodes => c"max_nodes (DMR_DEFAULT_POLICY_MAX) must be an integer from 1",
            Self::BadStride => c"stride (DMR_DEFAULT_POLICY_STRIDE) must be an integer from 1",
            Self::BadTarget => c"target (DMR_TALP_TARGET_CE) must be from 0 to 1, such as 0.8",
            Self::BadSensitivity => {
                c"sensitivity (DMR_TALP_SENSITIVITY) must be an integer from 0 to 1000000"
            }
            Self::BadTolerance => c"tolerance must be from 0 to 1",
            Self::BadCooldown => c"cooldown must be an integer from 1",
            Self::BadList => c"a list needs one or more sizes, each 1 or more",
            Self::BadInhibitor => c"inhibitor (DMR_DEFAULT_INHIBITOR) must be an integer from 0",
            Self::BadNodesInExpand => {
                c"nodes_in_expand (DMR_NODES_IN_EXPAND) must be an integer from 1"
            }
            Self::BadNodesInShrink => {
                c"nodes_in_shrink (DMR_NODES_IN_SHRINK) must be an integer from 1"
            }
            Self::BadProcessesPerNode => {
                c"processes_per_node (DMR_PROCS_PER_NODE) must be an integer from 1"
            }
            Self::BadCostFactor => c"cost_factor must be an integer from 0 to 65535",
        }
    }
}

error_from_message!(ResizeError);
