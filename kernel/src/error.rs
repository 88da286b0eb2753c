//! Misuse of the kernel. A job that does not fit is not an error: it is a refusal.

use core::ffi::CStr;

/// The result of a call that can be misused.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a call failed. A failed call changes nothing.
///
/// The numbers are C's statuses and never change. Those from 100 up belong to the modules that
/// need no cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
#[non_exhaustive]
pub enum Error {
    /// The kernel found one of its own invariants broken.
    Internal = 1,
    /// A buffer is shorter than its capacities need.
    BufferTooSmall = 2,
    /// A callback reported a failure.
    CallbackFailed = 3,
}

impl Error {
    /// The cause, as a sentence without its full stop.
    pub const fn message(self) -> &'static CStr {
        match self {
            Self::Internal => c"internal error: an invariant of the kernel is broken",
            Self::BufferTooSmall => c"the buffer is too small",
            Self::CallbackFailed => c"a callback failed",
        }
    }
}

/// Implements `Display` and `Error` for an error enum from its `message`.
macro_rules! error_from_message {
    ($error:ty) => {
        impl core::fmt::Display for $error {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(self.message().to_str().map_err(|_| core::fmt::Error)?)
            }
        }
        impl core::error::Error for $error {}
    };
}
pub(crate) use error_from_message;

error_from_message!(Error);
