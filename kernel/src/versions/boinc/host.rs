//! A host as a scheduler request describes it, and the facts that follow.

use bytemuck::CheckedBitPattern;

use super::facts::{AMD, APPLE, INTEL, NVIDIA, OPENCL_CPU, Probe, Probing, first_feature};
use super::numbers::{self, OsFamily};
use super::{BoincClasses, BoincFact as Fact, BoincGpuFact as GpuFact, gpu_kind, gpu_type_name};
use crate::storage::{Carver, Column, tables};
use crate::versions::{
    DeviceUsage, FACT_UNKNOWN, HOST_DEVICES_MAX, Host, HostDevice, PreparedHost, Result,
    VersionsError, name_key,
};

/// Says whether the pattern at an index of the [`BoincClasses`] matches anywhere in a text.
pub type Matcher<'m> = &'m mut dyn FnMut(u32, &str) -> Result<bool>;

/// What OpenCL reports of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, CheckedBitPattern)]
#[repr(C)]
pub struct BoincOpencl {
    /// Bytes of memory.
    pub ram: u64,
    /// The runtime's revision times 100.
    pub revision: u32,
    /// major*100 + minor, or 0 if it is unknown.
    pub version: u16,
    /// It has double precision.
    pub fp64: bool,
    /// Zero.
    pub reserved: u8,
}

/// One or more identical GPUs. List unequal ones of a vendor apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct BoincGpu<'a> {
    /// `nvidia`, `amd`, `intel`, `apple`, or another type's name.
    pub kind: &'a str,
    /// How many. 0 means 1.
    pub count: u32,
    /// The peak speed of one. If it is not above 0 and at most 1e15, 1e11 is assumed.
    pub peak_flops: f64,
    /// The bytes of memory of one.
    pub ram: u64,
    /// Its OpenCL record.
    pub opencl: Option<BoincOpencl>,
    /// NVIDIA's compute capability: major*100 + minor.
    pub compcap: u32,
    /// NVIDIA's CUDA version: major*1000 + minor*10.
    pub cuda_version: u32,
    /// NVIDIA's driver: major*100 + minor, or 0 if it is unknown.
    pub driver_version: u32,
    /// AMD's CAL version, as a.b.c.
    pub cal_version: &'a str,
    /// AMD's CAL target.
    pub cal_target: u32,
    /// CAL's libraries have ATI's names.
    pub ati_libs: bool,
    /// CAL's libraries have AMD's names.
    pub amd_libs: bool,
    /// Apple's Metal support level.
    pub metal: u32,
    /// On Windows, a WSL distribution offers it through CUDA or OpenCL.
    pub in_wsl: bool,
    /// Facts of your own, by name.
    pub own_facts: &'a [(&'a str, u64)],
}

/// A WSL distribution.
#[derive(Clone, Copy, Debug, Default)]
pub struct BoincWsl<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its version, if it is BOINC's own.
    pub version: u32,
    /// Its libc's version, as a.b.
    pub libc: &'a str,
    /// Its Docker's version, or empty.
    pub docker_version: &'a str,
    /// The user has ruled it out.
    pub disallowed: bool,
}

/// What some tags need beside the host. A condition on something that is absent fails.
#[derive(Clone, Copy, Debug, Default)]
pub struct BoincContext<'a> {
    /// The user's id.
    pub user_id: Option<u64>,
    /// The user's project preferences: each tag with its text.
    pub preferences: &'a [(&'a str, &'a str)],
    /// The job's id.
    pub job_id: Option<u64>,
    /// The job's batch.
    pub batch: Option<u64>,
    /// A random draw from 0 to 1. A class is rejected if it is below its `infeasible_random`.
    pub chance: Option<f64>,
}

/// A host in BOINC's words. Empty text means that something is not installed.
#[derive(Clone, Copy, Debug, Default)]
pub struct BoincHost<'a> {
    /// The platforms that it runs, the primary one first.
    pub platforms: &'a [&'a str],
    /// major*10000 + minor*100 + release.
    pub client_version: u32,
    /// Usable CPUs.
    pub ncpus: u32,
    /// The speed of one CPU.
    pub fpops: f64,
    /// Usable bytes of memory.
    pub ram: u64,
    /// The CPU's vendor.
    pub cpu_vendor: &'a str,
    /// The CPU's model.
    pub cpu_model: &'a str,
    /// The CPU's features: words in any letter case.
    pub cpu_features: &'a str,
    /// The operating system's name.
    pub os_name: &'a str,
    /// The operating system's version.
    pub os_version: &'a str,
    /// VirtualBox's version.
    pub vbox_version: &'a str,
    /// Docker's version.
    pub docker_version: &'a str,
    /// The CPU's virtualisation is switched off.
    pub vm_disabled: bool,
    /// The user has switched WSL off.
    pub wsl_disabled: bool,
    /// The user has switched Docker off.
    pub docker_disabled: bool,
    /// Its WSL distributions.
    pub wsl: &'a [BoincWsl<'a>],
    /// Its GPUs, which take the first positions among the devices, in this order.
    pub gpus: &'a [BoincGpu<'a>],
    /// Its CPU's OpenCL runtimes, which take the positions after the GPUs.
    pub opencl_cpu: &'a [BoincOpencl],
    /// Facts of your own, by name.
    pub own_facts: &'a [(&'a str, u64)],
    /// The user, the job and chance.
    pub context: BoincContext<'a>,
}

#[derive(Clone, Copy)]
struct HostSizes {
    platforms: usize,
    facts: usize,
    devices: usize,
    device_facts: usize,
}

tables! {
    struct HostTables<'a>(sizes: HostSizes) {
        platforms: Column<'a, u64> = sizes.platforms,
        facts: Column<'a, u64> = sizes.facts,
        devices: Column<'a, HostDevice> = sizes.devices,
        device_facts: Column<'a, u64> = sizes.devices.saturating_mul(sizes.device_facts),
    }
}

impl BoincClasses<'_> {
    /// The size of buffer that [`prepare`](Self::prepare) needs for this host, at any alignment.
    pub fn host_bytes(&self, host: &BoincHost) -> usize {
        let sizes = self.host_sizes(host);
        let devices = sizes.devices.min(HOST_DEVICES_MAX);
        HostTables::bytes(HostSizes { devices, ..sizes }).saturating_add(Carver::SLACK)
    }

    fn host_sizes(&self, host: &BoincHost) -> HostSizes {
        let counts = host.gpus.iter().map(|gpu| gpu.count.max(1) as usize);
        HostSizes {
            platforms: host.platforms.len(),
            facts: self.host_facts as usize,
            devices: counts.fold(host.opencl_cpu.len(), usize::saturating_add),
            device_facts: self.gpu_facts as usize,
        }
    }

    /// Works out every fact that the classes test, reading each text and matching each pattern
    /// once. The result lives in `buffer`, and knows nothing that classes added later ask.
    ///
    /// # Errors
    /// `TooManyDevices`, `BufferTooSmall`, `BadContext`, the matcher's, or `BadHost`.
    pub fn prepare<'b>(
        &self,
        host: &BoincHost,
        matcher: Matcher,
        buffer: &'b mut [u8],
    ) -> Result<PreparedHost<'b>> {
        let sizes = self.host_sizes(host);
        if sizes.devices > HOST_DEVICES_MAX {
            return Err(VersionsError::TooManyDevices);
        }
        let HostTables { mut platforms, mut facts, mut devices, mut device_facts } =
            HostTables::carve_from(buffer, sizes)?;
        platforms.iter_mut().zip(host.platforms).for_each(|(key, name)| *key = name_key(name));

        let family = OsFamily::of(host.os_name);
        let virtualises = self.read_features(host.cpu_features, &mut facts);
        host.write_facts(family, virtualises, &mut facts)?;

        device_facts.fill(FACT_UNKNOWN);
        let mut rows = devices.iter_mut().zip(device_facts.chunks_mut(sizes.device_facts.max(1)));
        for gpu in host.gpus {
            let (device, row) = rows.next().ok_or(VersionsError::Internal)?;
            *device = gpu.write_facts(family, row);
            for (twin, twin_row) in rows.by_ref().take(gpu.count.saturating_sub(1) as usize) {
                *twin = *device;
                twin_row.iter_mut().zip(&*row).for_each(|(to, from)| *to = *from);
            }
        }
        for (runtime, (device, row)) in host.opencl_cpu.iter().zip(rows) {
            *device = HostDevice { kind: name_key(OPENCL_CPU), peak_flops: 1.0, memory: 0 };
            write_opencl(Some(runtime), row);
        }

        for probe in self.tables.probes.all() {
            match Probing::from_repr(probe.probing).ok_or(VersionsError::Internal)? {
                Probing::Feature | Probing::KindName => {}
                how @ (Probing::GpuType | Probing::OwnGpuFact) => {
                    self.probe_gpus(how, probe, host, matcher, &mut device_facts)?;
                }
                how => *facts.at_mut(probe.fact)? = self.probe_host(how, probe, host, matcher)?,
            }
        }
        let general = Host {
            cpus: host.ncpus,
            cpu_flops: host.fpops,
            memory: host.ram,
            platforms: platforms.into_rows(),
            facts: facts.into_rows(),
            devices: devices.into_rows(),
            device_facts: device_facts.into_rows(),
        };
        general.prepare()
    }

    /// Sets the fact of each feature that a class tests. True if one is for virtual machines.
    fn read_features(&self, features: &str, facts: &mut [u64]) -> bool {
        const VIRTUAL: [u64; 2] = [first_feature(b"vmx").0, first_feature(b"svm").0];
        let probes = self.tables.probes.all().iter();
        let tested = probes.filter(|probe| probe.probing == Probing::Feature as u32);
        // Most words are of no interest, and one bit of their key says so.
        let bit = |key: u64| 1u64 << (key >> 58);
        let bits = tested.clone().fold(0, |bits, probe| bits | bit(probe.key));
        let (mut virtualises, mut rest) = (false, features.as_bytes());
        while !rest.is_empty() {
            let key;
            (key, rest) = first_feature(rest);
            virtualises |= VIRTUAL.contains(&key);
            if bits & bit(key) != 0
                && let Some(probe) = tested.clone().find(|probe| probe.key == key)
            {
                set(facts, probe.fact, 1);
            }
        }
        virtualises
    }

    fn probe_host(
        &self,
        how: Probing,
        probe: &Probe,
        host: &BoincHost,
        matcher: Matcher,
    ) -> Result<u64> {
        let preference = || {
            Ok::<_, VersionsError>(
                self.named(probe, host.context.preferences)?.map(str::trim_ascii),
            )
        };
        let text = match how {
            Probing::OsVersion => host.os_version,
            Probing::CpuVendor => host.cpu_vendor,
            Probing::CpuModel => host.cpu_model,
            Probing::Preference | Probing::PreferenceOrTrue => match preference()? {
                Some(text) => text,
                None => return Ok((how == Probing::PreferenceOrTrue).into()),
            },
            Probing::Utilization => {
                let Some(text) = preference()? else { return Ok(FACT_UNKNOWN) };
                let factor =
                    numbers::decimal(text.as_bytes()).filter(|it| (1e-6..=1e6).contains(it));
                return Ok((factor.ok_or(VersionsError::BadContext)? * 1e6 + 0.5) as u64);
            }
            _ => return Ok(self.named(probe, host.own_facts)?.unwrap_or(FACT_UNKNOWN)),
        };
        matcher(probe.pattern, text).map(u64::from)
    }

    fn probe_gpus(
        &self,
        how: Probing,
        probe: &Probe,
        host: &BoincHost,
        matcher: Matcher,
        device_facts: &mut [u64],
    ) -> Result<()> {
        let mut rows = device_facts.chunks_mut((self.gpu_facts as usize).max(1));
        let mut matched = None;
        for gpu in host.gpus {
            let name = gpu_type_name(gpu.kind);
            let value = if how == Probing::GpuType {
                if matched.is_none() && matcher(probe.pattern, name)? {
                    matched = Some(name);
                }
                (matched == Some(name)).into()
            } else {
                self.named(probe, gpu.own_facts)?.unwrap_or(FACT_UNKNOWN)
            };
            rows.by_ref()
                .take(gpu.count.max(1) as usize)
                .for_each(|row| set(row, probe.fact, value));
        }
        Ok(())
    }

    /// The value that has the probe's name.
    fn named<T: Copy>(&self, probe: &Probe, pairs: &[(&str, T)]) -> Result<Option<T>> {
        let name = self.text(probe.name)?;
        Ok(pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1))
    }
}

impl<'a> BoincHost<'a> {
    fn write_facts(
        &self,
        family: Option<OsFamily>,
        virtualises: bool,
        facts: &mut [u64],
    ) -> Result<()> {
        let BoincContext { user_id, job_id, batch, chance, .. } = self.context;
        if chance.is_some_and(|chance| !(0.0..=1.0).contains(&chance)) {
            return Err(VersionsError::BadContext);
        }
        let windows = family == Some(OsFamily::Windows);
        let android = self.os_name.eq_ignore_ascii_case("android");
        let vbox = numbers::vbox_number(self.vbox_version);
        let wsl = if self.wsl_disabled { &[] } else { self.wsl };
        let usable = || wsl.iter().filter(|it| !it.disallowed);
        let docker = match family {
            _ if self.docker_disabled => false,
            Some(OsFamily::Windows) => usable().any(|it| !it.docker_version.is_empty()),
            Some(OsFamily::Darwin) if self.client_version < 80_206 => false,
            _ => !self.docker_version.is_empty(),
        };
        let own_distro = wsl.iter().find(|it| it.name == "boinc-buda-runner");
        let is64bit = self.platforms.first().is_some_and(|it| numbers::mentions(it, b"64"));

        let mut flag = |fact: Fact, value: bool| set(facts, fact as u32, value.into());
        flag(Fact::Virtualbox, vbox.is_some());
        flag(Fact::Is64bit, is64bit);
        flag(Fact::VmAcceleration, virtualises && !self.vm_disabled);
        flag(Fact::Wsl, usable().next().is_some());
        flag(Fact::Docker, docker);
        flag(Fact::DockerAllowed, docker || windows && !self.docker_disabled);

        let mut number =
            |fact: Fact, value: Option<u64>| set(facts, fact as u32, value.unwrap_or(FACT_UNKNOWN));
        number(Fact::ClientVersion, Some(self.client_version.into()));
        number(Fact::OsVersion, family.and_then(|family| family.number(self.os_version)));
        number(
            Fact::AndroidVersion,
            android.then(|| numbers::android_number(self.os_version).unwrap_or(0)),
        );
        number(Fact::LibcVersion, numbers::host_libc_number(self.os_version));
        number(Fact::VboxVersion, vbox);
        number(
            Fact::WslLibcVersion,
            usable().filter_map(|it| numbers::libc_number(it.libc.as_bytes())).max(),
        );
        number(
            Fact::BoincWslDistroVersion,
            windows.then(|| own_distro.map_or(0, |it| it.version.into())),
        );
        number(Fact::UserId, user_id);
        number(Fact::JobId, job_id);
        number(Fact::Batch, batch);
        number(Fact::Chance, chance.map(|chance| ((chance * 1e6) as u64).min(999_999)));
        Ok(())
    }

    /// The type name of the GPUs that a job uses, or none if the host has no such GPU.
    pub fn type_name(&self, used: &DeviceUsage) -> Option<&'a str> {
        let vendor = [NVIDIA, AMD, INTEL, APPLE].into_iter().find(|it| name_key(it) == used.kind);
        let mut end = 0u32;
        let holds_first = |gpu: &&BoincGpu| {
            end = end.saturating_add(gpu.count.max(1));
            used.among.trailing_zeros() < end
        };
        vendor.or_else(|| Some(gpu_type_name(self.gpus.iter().find(holds_first)?.kind)))
    }
}

impl BoincGpu<'_> {
    fn write_facts(&self, family: Option<OsFamily>, row: &mut [u64]) -> HostDevice {
        let credible = self.peak_flops > 0.0 && self.peak_flops <= 1e15;
        let peak_flops = if credible { self.peak_flops.max(1.0) } else { 1e11 };
        let kind = gpu_kind(self.kind);
        write_opencl(self.opencl.as_ref(), row);
        let mut write = |fact: GpuFact, value: u64| set(row, fact as u32, value);
        write(GpuFact::PeakFlops, peak_flops as u64);
        write(GpuFact::Ram, self.ram);
        write(GpuFact::InDocker, (self.in_wsl || family != Some(OsFamily::Windows)).into());
        if kind == const { name_key(NVIDIA) } {
            write(GpuFact::Compcap, self.compcap.into());
            write(GpuFact::CudaVersion, self.cuda_version.into());
            write(GpuFact::DriverVersion, known(self.driver_version.into()));
        } else if kind == const { name_key(AMD) } {
            write(GpuFact::CalTarget, self.cal_target.into());
            write(GpuFact::AtiLibs, self.ati_libs.into());
            write(GpuFact::AmdLibs, self.amd_libs.into());
            write(
                GpuFact::DriverVersion,
                known(numbers::cal_number(self.cal_version).unwrap_or(0)),
            );
        } else if kind == const { name_key(APPLE) } {
            write(GpuFact::Metal, self.metal.into());
        }
        HostDevice { kind, peak_flops, memory: self.ram }
    }
}

fn write_opencl(record: Option<&BoincOpencl>, row: &mut [u64]) {
    let mut write = |fact: GpuFact, value: u64| set(row, fact as u32, value);
    write(GpuFact::Opencl, record.is_some().into());
    if let Some(&BoincOpencl { ram, revision, version, fp64, .. }) = record {
        write(GpuFact::OpenclRam, ram);
        write(GpuFact::DoublePrecision, fp64.into());
        if version != 0 {
            write(GpuFact::OpenclVersion, version.into());
            write(GpuFact::OpenclDriverRevision, revision.into());
        }
    }
}

fn known(version: u64) -> u64 {
    if version == 0 { FACT_UNKNOWN } else { version }
}

#[inline(always)]
fn set(facts: &mut [u64], fact: u32, value: u64) {
    if let Some(place) = facts.get_mut(fact as usize) {
        *place = value;
    }
}
