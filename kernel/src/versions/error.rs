//! Misuse of application planning. A version that a host cannot run is not an error.

use core::ffi::CStr;

use crate::Error;
use crate::error::error_from_message;

/// Why a call about versions failed. A failed call changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
#[non_exhaustive]
pub enum VersionsError {
    /// The kernel found one of its own invariants broken.
    Internal = 100,
    /// A buffer is shorter than its contents need.
    BufferTooSmall = 101,
    /// A planning function or a matcher reported a failure.
    CallbackFailed = 102,
    /// The classes' capacity is used up.
    Full = 103,
    /// There are more than 4,096 classes or versions.
    TooMany = 104,
    /// A class has no name, or the key 0.
    NoName = 105,
    /// Two classes have the same name or key.
    RepeatedClass = 106,
    /// A CPU count, a scale or a fraction is out of range.
    BadRecipe = 107,
    /// A device share is neither a fraction of one device nor a whole number of them.
    BadShare = 108,
    /// A job has more than four kinds of device, or two that could be the same device.
    BadKinds = 109,
    /// A requirement's subject is not one of its class's device recipes.
    BadSubject = 110,
    /// A job's text can exceed 256 bytes.
    TextTooLong = 111,
    /// A host's CPU count or one of its speeds is out of range.
    BadHost = 112,
    /// A host has more than 64 devices.
    TooManyDevices = 113,
    /// The device facts are not one row of equal length for each device.
    BadDeviceFacts = 114,
    /// An index is past the last version, device or pattern.
    BadIndex = 115,
    /// A usage has CPUs or FLOPS out of range.
    BadUsage = 116,
    /// A job's progress has a negative or infinite number, or no speed.
    BadProgress = 117,
    /// A tag is not in BOINC's vocabulary.
    UnknownTag = 118,
    /// A tag that cannot repeat does.
    RepeatedTag = 119,
    /// A tag's value is not a decimal number in its range.
    BadNumber = 120,
    /// A tag's value has a fraction, and must not.
    NotWhole = 121,
    /// A flag's value is not empty, 1 or 0.
    BadFlag = 122,
    /// A tag that needs text has none.
    EmptyValue = 123,
    /// A `cpu_feature` has several words.
    NotOneWord = 124,
    /// A tag about GPUs is in a class that names none.
    NoGpu = 125,
    /// A `gpu_type_regex` stands beside a `gpu_type` that overrides it.
    IdleRegex = 126,
    /// A tag about a preference lacks its partner.
    LonePreference = 127,
    /// A share is to follow from device memory, and the job uses none.
    NoDeviceMemory = 128,
    /// A class has more than 128 conditions.
    TooManyTags = 129,
    /// Text for the reply has bytes that XML cannot carry.
    NotXmlText = 130,
    /// A chance is not from 0 to 1, or a GPU utilisation is not a positive number.
    BadContext = 131,
    /// A host that crosses from C has a list of more than 64 entries.
    ListTooLong = 132,
    /// None of a cluster's hosts can run any version.
    NoVersion = 133,
    /// A version uses a kind of device that the layout of a cluster's hosts does not list.
    UnknownKind = 134,
}

impl VersionsError {
    /// The cause, as a sentence without its full stop.
    pub const fn message(self) -> &'static CStr {
        match self {
            Self::Internal => Error::Internal.message(),
            Self::BufferTooSmall => Error::BufferTooSmall.message(),
            Self::CallbackFailed => Error::CallbackFailed.message(),
            Self::Full => c"the capacity for plan classes is used up",
            Self::TooMany => c"there are more than 4096 plan classes or versions",
            Self::NoName => c"a plan class needs a name, or a key other than 0",
            Self::RepeatedClass => c"another plan class has this name",
            Self::BadRecipe => {
                c"CPUs must be from 0 to 2^20, scales from 1e-9 to 1e9 and fractions from 0 to 1"
            }
            Self::BadShare => c"a job uses a fraction of one device, or a whole number up to 64",
            Self::BadKinds => c"a job uses at most 4 kinds of device, all different",
            Self::BadSubject => c"a requirement is about a device that its class does not have",
            Self::TextTooLong => c"a job's text can exceed 256 bytes",
            Self::BadHost => c"a host needs 1 to 2^20 CPUs, and speeds from 1 to 1e24 FLOPS",
            Self::TooManyDevices => c"a host has more than 64 devices",
            Self::BadDeviceFacts => c"device facts must be one row of equal length for each device",
            Self::BadIndex => c"there is no version, device or pattern at this index",
            Self::BadUsage => c"a usage needs positive, finite FLOPS, and CPUs or a device",
            Self::BadProgress => {
                c"progress needs positive FLOPS and no negative or infinite number"
            }
            Self::UnknownTag => c"this is not a tag of plan classes",
            Self::RepeatedTag => c"the class already has this tag",
            Self::BadNumber => c"the value is not a decimal number in this tag's range",
            Self::NotWhole => c"the value must be a whole number",
            Self::BadFlag => c"a flag is empty, 1 or 0",
            Self::EmptyValue => c"the value is empty",
            Self::NotOneWord => c"a feature is one word: repeat the tag for several",
            Self::NoGpu => c"this tag is about a GPU, and the class has no gpu_type",
            Self::IdleRegex => c"gpu_type_regex has no effect beside this gpu_type",
            Self::LonePreference => c"project_prefs_tag and project_prefs_regex need each other",
            Self::NoDeviceMemory => c"a share that follows from device memory needs the job's use",
            Self::TooManyTags => c"a class has more than 128 conditions",
            Self::NotXmlText => c"the text is not UTF-8, or has a character that XML cannot carry",
            Self::ListTooLong => c"a host's lists, and its GPUs' own facts, are at most 64 each",
            Self::NoVersion => c"no host can run any version",
            Self::UnknownKind => c"a version uses a kind of device that the layout does not list",
            Self::BadContext => c"a chance is from 0 to 1, and a GPU utilisation is above 0",
        }
    }
}

error_from_message!(VersionsError);

impl From<Error> for VersionsError {
    fn from(error: Error) -> Self {
        if error == Error::BufferTooSmall { Self::BufferTooSmall } else { Self::Internal }
    }
}
