//! Misuse of a dispatcher.

use core::ffi::CStr;

use crate::error::error_from_message;

/// Why a call to a dispatcher failed. A failed call changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
#[non_exhaustive]
pub enum CycleError {
    /// The dispatcher found one of its own invariants broken.
    Internal = 300,
    /// A step's number is not below the capacity for steps.
    StepOutOfRange = 301,
    /// A worker's number is not below the capacity for workers.
    WorkerOutOfRange = 302,
    /// A machine class's number is not below the capacity for classes.
    ClassOutOfRange = 303,
    /// The time is earlier than in a previous call.
    TimeWentBack = 304,
    /// A cycle has begun and not ended.
    CycleOpen = 305,
    /// No cycle has begun.
    NoCycle = 306,
    /// A cycle cannot begin or end while steps wait or run.
    StepsOutstanding = 307,
    /// The step already waits or runs.
    StepOutstanding = 308,
    /// The worker has joined and not left.
    WorkerPresent = 309,
    /// The worker has not joined, or has left.
    WorkerAbsent = 310,
    /// The machine class has as many workers as its ceiling allows.
    ClassFull = 311,
}

impl CycleError {
    /// The cause, as a sentence without its full stop.
    pub const fn message(self) -> &'static CStr {
        match self {
            Self::Internal => c"internal error: an invariant of the dispatcher is broken",
            Self::StepOutOfRange => c"the step's number is not below the capacity for steps",
            Self::WorkerOutOfRange => c"the worker's number is not below the capacity for workers",
            Self::ClassOutOfRange => c"the class's number is not below the capacity for classes",
            Self::TimeWentBack => c"the time is earlier than in a previous call",
            Self::CycleOpen => c"the previous cycle has not ended",
            Self::NoCycle => c"no cycle has begun",
            Self::StepsOutstanding => c"a cycle cannot begin or end while steps wait or run",
            Self::StepOutstanding => c"the step already waits or runs",
            Self::WorkerPresent => c"the worker has already joined",
            Self::WorkerAbsent => c"the worker has not joined, or has left",
            Self::ClassFull => c"the machine class has as many workers as its ceiling allows",
        }
    }
}

error_from_message!(CycleError);

/// Once a dispatcher is built, its storage fails only on an index that it stored itself.
impl From<crate::Error> for CycleError {
    fn from(_: crate::Error) -> Self {
        Self::Internal
    }
}
