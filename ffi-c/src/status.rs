//! What every call returns.

use core::ffi::{CStr, c_char};

use schedlet::Error;

/// `SCHEDLET_OK`, or one of the `..._ERROR_...` constants. Numbers never change.
pub type Status = i32;

/// The call succeeded.
pub const OK: Status = 0;

/// Faults in how a C function was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
pub enum CallError {
    /// A pointer that must not be null is null.
    NullPointer = -1,
    /// A pointer is not aligned for its type.
    Misaligned = -2,
    /// A number is not one of its enum's values, or a `bool` is neither 0 nor 1.
    BadEnum = -3,
    /// A callback called back into the object that is calling it.
    Busy = -4,
    /// A struct sets fields that this library does not have, or was not zeroed.
    UnknownOption = -5,
    /// Text is not UTF-8.
    BadText = -6,
    /// An array's length is more than memory can hold.
    BadLength = -7,
    /// The pointer is not to an object that was initialised, or its buffer has moved.
    BadHandle = -8,
    /// The plan is a refusal, so it cannot be committed.
    NotPlaced = -9,
    /// The new cluster's buffer overlaps the cluster or snapshot that it is made from.
    Overlap = -10,
    /// An option struct's `size` is not one that any release has had.
    BadOptionSize = -11,
    /// The call is for a cluster that grows, and this one lives in a buffer that was lent.
    NotGrowing = -12,
}

impl CallError {
    const fn message(self) -> &'static CStr {
        match self {
            Self::NullPointer => c"a required pointer is null",
            Self::Misaligned => c"a pointer is not aligned for its type",
            Self::BadEnum => c"a number is not one of its enum's values",
            Self::Busy => c"a callback called back into the object that is calling it",
            Self::UnknownOption => c"a struct sets fields that this library does not have",
            Self::BadText => c"text is not UTF-8",
            Self::BadLength => c"an array's length is more than memory can hold",
            Self::BadHandle => c"the object was never initialised, or its buffer has moved",
            Self::NotPlaced => c"the plan is a refusal, so it cannot be committed",
            Self::Overlap => c"the new buffer overlaps what is copied or loaded into it",
            Self::BadOptionSize => c"an option struct's size must be 0 or its sizeof",
            Self::NotGrowing => c"the cluster lives in a lent buffer, and has no allocator",
        }
    }
}

/// Any error, on its way to becoming a status.
#[derive(Clone, Copy)]
pub(crate) struct Failure(Status);

impl Failure {
    /// The cluster's error that it is, or else itself.
    pub fn of_kernel(self) -> Result<Error, Self> {
        Error::from_repr(self.0).ok_or(self)
    }
}

/// Lists the error enums that can become a status. Their numbers must not overlap.
macro_rules! statuses {
    ($($error:ty,)*) => {
        $(impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self(error as Status)
            }
        })*

        fn message(status: Status) -> Option<&'static CStr> {
            None$(.or_else(|| <$error>::from_repr(status).map(<$error>::message)))*
        }
    };
}

statuses! {
    CallError,
    schedlet::cycles::CycleError,
    Error,
    schedlet::resize::ResizeError,
    schedlet::versions::VersionsError,
}

/// Runs the body of a C function, so that it can use `?`.
#[inline(always)]
pub(crate) fn call(body: impl FnOnce() -> Result<(), Failure>) -> Status {
    body().map_or_else(|failure| failure.0, |()| OK)
}

/// Says what a status means. The text is static and ends in a NUL.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_status_message(status: Status) -> *const c_char {
    if status == OK { c"ok" } else { message(status).unwrap_or(c"unknown status") }.as_ptr()
}

/// Gives the release of the library that is linked, as `SCHEDLET_LIBRARY_VERSION` gives the header's.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_library_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Gives that release as a number, to compare with `SCHEDLET_LIBRARY_VERSION_NUMBER`.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_library_version_number() -> u32 {
    const fn number(digits: &str) -> u32 {
        match u32::from_str_radix(digits, 10) {
            Ok(number) if number < 1000 => number,
            _ => panic!("each part of a version is below 1,000"),
        }
    }
    const {
        number(env!("CARGO_PKG_VERSION_MAJOR")) * 1_000_000
            + number(env!("CARGO_PKG_VERSION_MINOR")) * 1000
            + number(env!("CARGO_PKG_VERSION_PATCH"))
    }
}
