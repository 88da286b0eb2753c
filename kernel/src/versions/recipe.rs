//! A plan class, as its author declares it.

use bytemuck::CheckedBitPattern;

use super::usage::{is_cpus, is_share};
use super::{Requirement, Result, USAGE_KINDS_MAX, USAGE_TEXT_MAX, VersionsError};

pub(super) const MEMORY_OPTION: &[u8] = b" --memory_size_mb ";
pub(super) const THREADS_OPTION: &[u8] = b" --nthreads ";

/// Conditions on a host, and a recipe for what a job uses there.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlanClass<'a> {
    /// What versions call it: your own number other than 0, or the key of a name.
    pub key: u64,
    /// All must hold. A rejection names the first that does not.
    pub requirements: &'a [Requirement],
    /// CPUs, memory and speed.
    pub recipe: Recipe,
    /// An entry for each kind of device, at most four.
    pub devices: &'a [DeviceRecipe],
    /// Bytes that reach the usage as they are.
    pub text: &'a [u8],
}

/// What a job uses of a host's CPUs and memory, and how fast it runs. Zeros mean one thread at
/// the speed of one CPU.
///
/// Without devices, a job on n CPUs of speed c runs at `c * n * flops_scale`. With devices that
/// together give it g, it alternates between them and one CPU, and runs at
/// `flops_scale / (cpu_fraction / c + (1 - cpu_fraction) / g)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, CheckedBitPattern)]
#[repr(C)]
pub struct Recipe {
    /// CPUs that a job uses on any host. 0 means a CPU for each thread, or with devices the
    /// share of its time that the job spends on a CPU.
    pub cpus: f64,
    /// The fewest CPUs that a host must have, and have memory for.
    pub cpus_min: f64,
    /// With devices, the share of a job's operations that a CPU does.
    pub cpu_fraction: f64,
    /// Multiplies the speed. 0 means 1.
    pub flops_scale: f64,
    /// Bytes that a job uses whatever its threads.
    pub memory: u64,
    /// Further bytes for each thread. A host that is short of them gets fewer threads.
    pub memory_per_thread: u64,
    /// The most threads of a job without devices. 0 means `cpus_min`, or 1.
    pub threads_max: u32,
    /// The host's fact that `serial_without_fact` reads.
    pub threads_fact: u32,
    /// Where `threads_fact` is 0 or unknown, a job gets one thread and no memory is counted.
    pub serial_without_fact: bool,
    /// Appends ` --memory_size_mb N` to the text of a job that uses memory.
    pub tell_memory: bool,
    /// Appends ` --nthreads N` to the text, where N is the job's CPUs rounded down.
    pub tell_threads: bool,
    /// Zeros.
    pub reserved: [u8; 5],
}

/// What a job uses of one kind of device. On several devices it keeps the pace of the slowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, CheckedBitPattern)]
#[repr(C)]
pub struct DeviceRecipe {
    /// The kind.
    pub kind: u64,
    /// A fraction of one device, or a whole number of devices. 0 means 1.
    pub share: f64,
    /// The part of a device's peak speed that the job reaches. 0 means 1.
    pub efficiency: f64,
    /// Bytes that the job uses on each device. It limits sharing, and is not a condition.
    pub memory: u64,
    /// The host's fact that `share_by_fact` reads.
    pub share_fact: u32,
    /// Multiplies the share by `share_fact`, in millionths, where that is known and not 0.
    pub share_by_fact: bool,
    /// In place of `share`: one part in as many jobs as a device's memory holds.
    pub share_by_memory: bool,
    /// A device of any kind will do, and `kind` only labels the usage. The class can have no
    /// other device recipe.
    pub any_kind: bool,
    /// The host must have a suitable device, but the job does not occupy it.
    pub presence_only: bool,
}

impl PlanClass<'_> {
    pub(super) fn check(&self) -> Result<()> {
        let Self { recipe, devices, .. } = self;
        let is_scale = |scale: f64| scale == 0.0 || (1e-9..=1e9).contains(&scale);
        // The most digits are those of 2^44 megabytes and of 2^20 threads.
        let told = usize::from(recipe.tell_memory) * (MEMORY_OPTION.len() + 14)
            + usize::from(recipe.tell_threads) * (THREADS_OPTION.len() + 7);
        if self.key == 0 {
            return Err(VersionsError::NoName);
        } else if self.text.len() + told > USAGE_TEXT_MAX {
            return Err(VersionsError::TextTooLong);
        } else if devices.len() > USAGE_KINDS_MAX {
            return Err(VersionsError::BadKinds);
        } else if self.requirements.iter().any(|it| usize::from(it.subject) > devices.len()) {
            return Err(VersionsError::BadSubject);
        } else if !(is_cpus(recipe.cpus)
            && is_cpus(recipe.cpus_min)
            && is_scale(recipe.flops_scale)
            && (0.0..=1.0).contains(&recipe.cpu_fraction))
        {
            return Err(VersionsError::BadRecipe);
        }
        for device in *devices {
            let overlaps = |other: &&DeviceRecipe| device.any_kind || other.kind == device.kind;
            if devices.iter().filter(overlaps).nth(1).is_some() {
                return Err(VersionsError::BadKinds);
            } else if device.share != 0.0 && !is_share(device.share) {
                return Err(VersionsError::BadShare);
            } else if !is_scale(device.efficiency) {
                return Err(VersionsError::BadRecipe);
            } else if device.share_by_memory && device.memory == 0 {
                return Err(VersionsError::NoDeviceMemory);
            }
        }
        Ok(())
    }
}
