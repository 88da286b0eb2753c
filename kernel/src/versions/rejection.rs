//! Why a version does not run on a host.

use core::fmt::{self, Write};

use bytemuck::CheckedBitPattern;

use super::{FACT_UNKNOWN, FactRelation};

/// What became of a version on a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum VersionVerdict {
    /// The host can run it.
    Accepted,
    /// The host cannot.
    Rejected(Rejection),
}

/// The kind of condition that a version failed. Of several, the first listed here is reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, CheckedBitPattern, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
pub enum RejectionCause {
    /// A planning function declined, for a reason of its own.
    #[default]
    Planner = 0,
    /// Its number is `actual`, and its platform and class have a version numbered `needed`.
    Superseded = 1,
    /// The host does not run its platform, whose key is `needed`.
    OtherPlatform = 2,
    /// No class has its class's key, which is `needed`.
    UnknownClass = 3,
    /// The host's `fact` is `actual`, which does not stand in `relation` to `needed`.
    HostFact = 4,
    /// The host has too few CPUs.
    Cpus = 5,
    /// The host has too few bytes of memory.
    Memory = 6,
    /// As for a host's fact, on `device`: of those of its kind, the one that came nearest.
    DeviceFact = 7,
    /// The host has too few suitable devices of `kind`.
    DeviceCount = 8,
    /// The version runs on the host, but has no use for the `device` that was asked about.
    OtherDevices = 9,
}

/// The condition that a version failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, CheckedBitPattern)]
#[repr(C)]
pub struct Rejection {
    /// Which of the other fields apply.
    pub cause: RejectionCause,
    /// How `actual` should have compared with `needed`.
    pub relation: FactRelation,
    /// A device's position in the host.
    pub device: u16,
    /// A fact's number.
    pub fact: u32,
    /// A kind of device.
    pub kind: u64,
    /// What the version needs.
    pub needed: u64,
    /// What the host has.
    pub actual: u64,
}

/// Supplies the names in a rejection's message. By default they are numbers.
pub trait FactNames {
    /// Names a fact of hosts.
    fn host_fact(&self, fact: u32, out: &mut dyn Write) -> fmt::Result {
        write!(out, "fact {fact}")
    }

    /// Names a fact of devices.
    fn device_fact(&self, fact: u32, out: &mut dyn Write) -> fmt::Result {
        write!(out, "fact {fact}")
    }

    /// Names a kind of device.
    fn kind(&self, kind: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "kind {kind}")
    }
}

/// Calls facts and kinds by their numbers.
#[derive(Clone, Copy, Debug)]
pub struct Unnamed;

impl FactNames for Unnamed {}

impl Rejection {
    /// A rejection that is about no fact or device.
    pub const fn new(cause: RejectionCause, needed: u64, actual: u64) -> Self {
        Self { cause, relation: FactRelation::AtLeast, device: 0, fact: 0, kind: 0, needed, actual }
    }

    pub(super) fn too_few(kind: u64, needed: u32, suitable: u64) -> Self {
        let actual = suitable.count_ones().into();
        Self { kind, ..Self::new(RejectionCause::DeviceCount, needed.into(), actual) }
    }

    /// Writes the condition's name, such as `compcap`.
    pub fn write_condition(&self, names: &dyn FactNames, out: &mut dyn Write) -> fmt::Result {
        match self.cause {
            RejectionCause::HostFact => names.host_fact(self.fact, out),
            RejectionCause::DeviceFact => names.device_fact(self.fact, out),
            RejectionCause::DeviceCount => {
                out.write_str("suitable ")?;
                names.kind(self.kind, out)?;
                out.write_str(" devices")
            }
            cause => out.write_str(cause.into()),
        }
    }

    /// Writes a line such as `device 1: compcap: needs at least 705, has 305`.
    pub fn write_message(&self, names: &dyn FactNames, out: &mut dyn Write) -> fmt::Result {
        let Self { needed, actual, device, .. } = *self;
        match self.cause {
            RejectionCause::Planner => return out.write_str("the planning function declined"),
            RejectionCause::Superseded => {
                return write!(out, "version {actual} is superseded by {needed}");
            }
            RejectionCause::OtherPlatform => {
                return out.write_str("the host does not run its platform");
            }
            RejectionCause::UnknownClass => return out.write_str("its plan class is not declared"),
            RejectionCause::OtherDevices => return write!(out, "has no use for device {device}"),
            RejectionCause::DeviceFact => write!(out, "device {device}: ")?,
            _ => {}
        }
        self.write_condition(names, out)?;
        let relation = match self.relation {
            FactRelation::AtLeast => "at least ",
            FactRelation::AtMost => "at most ",
            FactRelation::Equal => "",
            FactRelation::NotEqual => "other than ",
        };
        write!(out, ": needs {relation}{needed}, ")?;
        match actual {
            FACT_UNKNOWN => out.write_str("but it is unknown"),
            _ => write!(out, "has {actual}"),
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_message(&Unnamed, f)
    }
}

impl core::error::Error for Rejection {}
