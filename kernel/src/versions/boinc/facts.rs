//! The facts that BOINC's tags test: a fixed list, and those that a project's own words and
//! patterns add.

use core::fmt::{self, Write};

use bytemuck::{Pod, Zeroable};
use strum::EnumCount;

use crate::storage::{Carver, tables};
use crate::versions::classes::{ClassTables, Extent, Pile};
use crate::versions::{ClassCapacity, FactNames, PlanClasses, Result, VersionsError, name_key};

/// The numbers of the facts that every BOINC host has. One that says yes or no is 1 or 0.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::EnumCount,
    strum::EnumString,
    strum::FromRepr,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum BoincFact {
    /// major*10000 + minor*100 + release.
    ClientVersion = 0,
    /// The OS's or kernel's version, as `min_os_version` spells it.
    OsVersion,
    /// major*10000 + minor*100 + patch. Unknown on other systems.
    AndroidVersion,
    /// major*100 + minor.
    LibcVersion,
    /// A usable VirtualBox is installed.
    Virtualbox,
    /// major*10000 + minor*100 + patch.
    VboxVersion,
    /// The primary platform's name has `64` in it.
    Is64bit,
    /// The CPU can run virtual machines, and is allowed to.
    VmAcceleration,
    /// A WSL distribution may be used.
    Wsl,
    /// The newest libc of those that may.
    WslLibcVersion,
    /// Docker may be used.
    Docker,
    /// Docker may be used, or on Windows is not switched off.
    DockerAllowed,
    /// The version of BOINC's own WSL distribution: 0 if it is absent, unknown off Windows.
    BoincWslDistroVersion,
    /// The user's id.
    UserId,
    /// The job's id.
    JobId,
    /// The job's batch.
    Batch,
    /// The caller's random draw, in millionths.
    Chance,
}

/// The numbers of the facts that every device of a BOINC host has.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::EnumCount,
    strum::EnumString,
    strum::FromRepr,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum BoincGpuFact {
    /// Its peak speed.
    PeakFlops = 0,
    /// Its memory in bytes.
    Ram,
    /// It has an OpenCL record.
    Opencl,
    /// major*100 + minor.
    OpenclVersion,
    /// The runtime's revision times 100.
    OpenclDriverRevision,
    /// Its memory in bytes, as OpenCL reports it.
    OpenclRam,
    /// OpenCL offers double precision.
    DoublePrecision,
    /// NVIDIA's major*100 + minor, or CAL's a*10^7 + b*10^4 + c.
    DriverVersion,
    /// NVIDIA's compute capability: major*100 + minor.
    Compcap,
    /// major*1000 + minor*10.
    CudaVersion,
    /// CAL's target.
    CalTarget,
    /// CAL's libraries have ATI's names.
    AtiLibs,
    /// CAL's libraries have AMD's names.
    AmdLibs,
    /// Metal's support level.
    Metal,
    /// A container can reach it: on Windows, a WSL distribution offers it.
    InDocker,
}

pub(super) const NVIDIA: &str = "NVIDIA";
pub(super) const AMD: &str = "ATI";
pub(super) const INTEL: &str = "intel_gpu";
pub(super) const APPLE: &str = "apple_gpu";
/// The kind of a CPU's OpenCL runtime, which a class can require but no job occupies.
pub(super) const OPENCL_CPU: &str = "opencl_cpu";
/// The kind of a GPU that a class names only by a pattern.
pub(super) const MATCHING: &str = "GPU";

/// BOINC's name for a type of GPU: `NVIDIA`, `ATI`, `intel_gpu` or `apple_gpu` for a vendor's
/// spellings, and any other name as it is.
pub fn gpu_type_name(name: &str) -> &str {
    let is = |spelling: &str| name.eq_ignore_ascii_case(spelling);
    if is("nvidia") {
        NVIDIA
    } else if is("amd") || is("ati") {
        AMD
    } else if is("intel") || is(INTEL) || name.starts_with("intel") {
        INTEL
    } else if is("apple") || is(APPLE) {
        APPLE
    } else {
        name
    }
}

/// The kind of device that a `gpu_type` stands for.
pub fn gpu_kind(name: &str) -> u64 {
    name_key(gpu_type_name(name))
}

/// The key of the CPU feature that the text starts with, in any letter case, and the text after
/// the white space that ends it. It reads eight bytes at once, as real lists run to a kilobyte.
#[inline(always)]
pub(super) const fn first_feature(mut text: &[u8]) -> (u64, &[u8]) {
    const EACH_BYTE: u64 = u64::MAX / 0xFF;
    let mut key = 0u64;
    loop {
        let bytes = match text.first_chunk() {
            Some(chunk) => u64::from_le_bytes(*chunk),
            None => {
                let (mut bytes, mut rest) = (0, text);
                while let [earlier @ .., last] = rest {
                    (bytes, rest) = (bytes << 8 | *last as u64, earlier);
                }
                bytes
            }
        };
        // The lowest bit left is the top one of the first byte that is a space or less.
        let ends = bytes.wrapping_sub(0x21 * EACH_BYTE) & !bytes & (0x80 * EACH_BYTE);
        let len = ends.trailing_zeros() as usize / 8;
        let word = ((ends & ends.wrapping_neg()) >> 7).wrapping_sub(1);
        let folded = (bytes | (0x20 * EACH_BYTE)) & word;
        key = (key.rotate_left(29) ^ folded).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        match text.split_at_checked(len + (ends != 0) as usize) {
            Some((_, rest)) if ends == 0 => text = rest,
            Some((_, rest)) => return (key, rest),
            None => return (key, &[]),
        }
    }
}

/// How a host gives a probe its value.
#[derive(Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub(super) enum Probing {
    Feature,
    OsVersion,
    CpuVendor,
    CpuModel,
    Preference,
    PreferenceOrTrue,
    Utilization,
    OwnHostFact,
    OwnGpuFact,
    GpuType,
    /// No fact: only the name of a kind, for messages.
    KindName,
}

/// A fact that a project's classes add.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Probe {
    /// The key of a feature or a kind.
    pub key: u64,
    pub name: Extent,
    pub probing: u32,
    pub fact: u32,
    pub pattern: u32,
    on_device: u32,
}

const NO_PATTERN: u32 = u32::MAX;

tables! {
    pub(super) struct ProbeTables<'a>(capacity: ClassCapacity) {
        pub probes: Pile<'a, Probe> =
            (capacity.requirements as usize).saturating_add(capacity.device_recipes as usize),
        patterns: Pile<'a, Extent> = capacity.requirements as usize,
        text: Pile<'a, u8> = capacity.text_bytes as usize,
    }
}

/// How much a [`BoincClasses`] has interned, which is all that a failed call must undo.
#[derive(Clone, Copy)]
pub(super) struct ProbeMark([u32; 5]);

/// Plan classes in BOINC's vocabulary, in a buffer that the caller lends.
pub struct BoincClasses<'a> {
    classes: PlanClasses<'a>,
    pub(super) tables: ProbeTables<'a>,
    pub(super) host_facts: u32,
    pub(super) gpu_facts: u32,
    /// Whether a GPU that does not report its driver or OpenCL version passes bounds on them, as
    /// in BOINC. It applies to the classes read after it is set, and starts false.
    pub unknown_versions_pass: bool,
}

impl<'a> BoincClasses<'a> {
    /// The size of buffer that a capacity needs, at any alignment.
    pub const fn bytes(capacity: ClassCapacity) -> usize {
        let both = ClassTables::bytes(capacity).saturating_add(ProbeTables::bytes(capacity));
        both.saturating_add(Carver::SLACK)
    }

    /// An empty set.
    ///
    /// # Errors
    /// `TooMany` or `BufferTooSmall`.
    pub fn new(buffer: &'a mut [u8], capacity: ClassCapacity) -> Result<Self> {
        capacity.check()?;
        let mut carver = Carver::new(buffer, Self::bytes(capacity))?;
        Ok(Self {
            classes: PlanClasses::carve(&mut carver, capacity)?,
            tables: ProbeTables::carve(&mut carver, capacity),
            host_facts: BoincFact::COUNT as u32,
            gpu_facts: BoincGpuFact::COUNT as u32,
            unknown_versions_pass: false,
        })
    }

    /// The classes, for an application. Each has the [`name_key`] of its name.
    pub fn classes(&self) -> &PlanClasses<'a> {
        &self.classes
    }

    /// The classes, to add general ones that test the same facts.
    pub fn classes_mut(&mut self) -> &mut PlanClasses<'a> {
        &mut self.classes
    }

    /// The number of the host's fact with this name: a [`BoincFact`] in snake case, or else one
    /// of your own, which hosts list in `own_facts`.
    ///
    /// # Errors
    /// `Full`. A new name counts as a requirement and as text.
    pub fn host_fact(&mut self, name: &str) -> Result<u32> {
        let known = name.parse().map(|fact: BoincFact| fact as u32);
        known.or_else(|_| self.probe(Probing::OwnHostFact, name, None))
    }

    /// As [`host_fact`](Self::host_fact), for a [`BoincGpuFact`] or a GPU's own fact.
    pub fn gpu_fact(&mut self, name: &str) -> Result<u32> {
        let known = name.parse().map(|fact: BoincGpuFact| fact as u32);
        known.or_else(|_| self.probe(Probing::OwnGpuFact, name, None))
    }

    /// The number of the host's fact that is 1 if its CPU has this feature.
    ///
    /// # Errors
    /// `NotOneWord` or `Full`.
    pub fn feature_fact(&mut self, word: &str) -> Result<u32> {
        if word.is_empty() || word.bytes().any(|byte| byte <= b' ' || byte == b',') {
            return Err(VersionsError::NotOneWord);
        }
        self.probe(Probing::Feature, word, None)
    }

    /// As [`gpu_kind`], and keeps the name for messages.
    ///
    /// # Errors
    /// `Full`.
    pub fn kind(&mut self, name: &str) -> Result<u64> {
        let name = gpu_type_name(name);
        self.probe(Probing::KindName, name, None).map(|_| name_key(name))
    }

    /// The number of different regular expressions in the classes. Their indexes never change.
    pub fn patterns_len(&self) -> u32 {
        self.tables.patterns.len
    }

    /// A regular expression: POSIX extended, case-sensitive and unanchored.
    ///
    /// # Errors
    /// `BadIndex`.
    pub fn pattern(&self, index: u32) -> Result<&str> {
        self.text(*self.tables.patterns.all().get(index as usize).ok_or(VersionsError::BadIndex)?)
    }

    pub(super) fn text(&self, extent: Extent) -> Result<&str> {
        str::from_utf8(self.tables.text.part(extent)?).map_err(|_| VersionsError::Internal)
    }

    /// The fact of this probe, which is added if it is new.
    pub(super) fn probe(&mut self, how: Probing, name: &str, pattern: Option<&str>) -> Result<u32> {
        let mark = self.mark();
        self.intern(how, name, pattern).inspect_err(|_| self.rewind(mark))
    }

    fn intern(&mut self, how: Probing, name: &str, pattern: Option<&str>) -> Result<u32> {
        let pattern = pattern.map_or(Ok(NO_PATTERN), |text| self.intern_pattern(text))?;
        let key =
            if how == Probing::Feature { first_feature(name.as_bytes()).0 } else { name_key(name) };
        let same = |it: &&Probe| (it.probing, it.key, it.pattern) == (how as u32, key, pattern);
        if let Some(probe) = self.tables.probes.all().iter().find(same) {
            return Ok(probe.fact);
        }
        let on_device = matches!(how, Probing::OwnGpuFact | Probing::GpuType);
        let mut fact = u32::MAX;
        if how != Probing::KindName {
            let facts = if on_device { &mut self.gpu_facts } else { &mut self.host_facts };
            fact = core::mem::replace(facts, facts.saturating_add(1));
        }
        let name = self.tables.text.extend(name.bytes())?;
        let (probing, on_device) = (how as u32, on_device.into());
        self.tables.probes.push(Probe { key, name, probing, fact, pattern, on_device })?;
        Ok(fact)
    }

    fn intern_pattern(&mut self, pattern: &str) -> Result<u32> {
        let ProbeTables { patterns, text, .. } = &mut self.tables;
        let same = |it: &Extent| text.part(*it) == Ok(pattern.as_bytes());
        if let Some(index) = patterns.all().iter().position(same) {
            return Ok(index as u32);
        }
        patterns.push(text.extend(pattern.bytes())?)?;
        Ok(patterns.len - 1)
    }

    pub(super) fn mark(&self) -> ProbeMark {
        let ProbeTables { probes, patterns, text } = &self.tables;
        ProbeMark([probes.len, patterns.len, text.len, self.host_facts, self.gpu_facts])
    }

    pub(super) fn rewind(&mut self, mark: ProbeMark) {
        let ProbeTables { probes, patterns, text } = &mut self.tables;
        [probes.len, patterns.len, text.len, self.host_facts, self.gpu_facts] = mark.0;
    }

    fn write_probe(&self, on_device: bool, fact: u32, out: &mut dyn Write) -> fmt::Result {
        let mut probes = self.tables.probes.all().iter();
        let Some(probe) = probes.find(|it| it.fact == fact && (it.on_device != 0) == on_device)
        else {
            return write!(out, "fact {fact}");
        };
        out.write_str(match Probing::from_repr(probe.probing) {
            Some(Probing::Feature) => "cpu_feature ",
            Some(Probing::OsVersion) => "os_version",
            Some(Probing::CpuVendor) => "cpu_vendor",
            Some(Probing::CpuModel) => "cpu_model",
            Some(Probing::GpuType) => "first GPU type",
            Some(Probing::Preference | Probing::PreferenceOrTrue) => "preference ",
            _ => "",
        })?;
        out.write_str(self.text(probe.name).map_err(|_| fmt::Error)?)?;
        match self.pattern(probe.pattern) {
            Ok(pattern) => {
                [" matching /", pattern, "/"].iter().try_for_each(|it| out.write_str(it))
            }
            Err(_) => Ok(()),
        }
    }
}

impl FactNames for BoincClasses<'_> {
    fn host_fact(&self, fact: u32, out: &mut dyn Write) -> fmt::Result {
        match BoincFact::from_repr(fact) {
            Some(known) => out.write_str(known.into()),
            None => self.write_probe(false, fact, out),
        }
    }

    fn device_fact(&self, fact: u32, out: &mut dyn Write) -> fmt::Result {
        match BoincGpuFact::from_repr(fact) {
            Some(known) => out.write_str(known.into()),
            None => self.write_probe(true, fact, out),
        }
    }

    fn kind(&self, kind: u64, out: &mut dyn Write) -> fmt::Result {
        let is_it = |it: &&Probe| it.probing == Probing::KindName as u32 && it.key == kind;
        let kept =
            self.tables.probes.all().iter().find(is_it).and_then(|it| self.text(it.name).ok());
        let mut fixed = [NVIDIA, AMD, INTEL, APPLE, OPENCL_CPU, MATCHING].into_iter();
        match kept.or_else(|| fixed.find(|name| name_key(name) == kind)) {
            Some(name) => out.write_str(name),
            None => write!(out, "kind {kind}"),
        }
    }
}
