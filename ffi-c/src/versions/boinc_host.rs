//! A host in BOINC's words, and the reply to it.

use core::ffi::{c_char, c_void};

use schedlet::versions::boinc::{
    BoincClasses, BoincContext, BoincGpu, BoincHost, BoincOpencl, BoincReply, BoincWsl,
};
use schedlet::versions::{Usage, VersionsError};

use super::{BoincTagForC, HostForC};
use crate::pointers::{array, array_mut, checked, checked_one, object, output, string};
use crate::status::{Failure, Status, call};
use crate::text::write_text;

/// Rust's form of one of a host's lists, which is made on the stack.
type HostList<T> = heapless::Vec<T, 64>;

/// A fact of your own.
#[repr(C)]
pub struct BoincOwnFact {
    /// The name by which classes ask for it.
    pub name: *const c_char,
    /// Its value.
    pub value: u64,
}

/// One or more identical GPUs. List unequal ones of a vendor apart.
#[repr(C)]
pub struct BoincGpuForC {
    /// The peak speed of one. If it is not above 0 and at most 1e15, 1e11 is assumed.
    pub peak_flops: f64,
    /// The bytes of memory of one.
    pub ram: u64,
    /// `nvidia`, `amd`, `intel`, `apple`, or another type's name.
    pub kind: *const c_char,
    /// Its OpenCL record, or null.
    pub opencl: *const BoincOpencl,
    /// AMD's CAL version, as a.b.c.
    pub cal_version: *const c_char,
    /// Facts of your own.
    pub own_facts: *const BoincOwnFact,
    /// Their number.
    pub own_facts_len: usize,
    /// How many GPUs. 0 means 1.
    pub count: u32,
    /// NVIDIA's compute capability: major*100 + minor.
    pub compcap: u32,
    /// NVIDIA's CUDA version: major*1000 + minor*10.
    pub cuda_version: u32,
    /// NVIDIA's driver: major*100 + minor, or 0 if it is unknown.
    pub driver_version: u32,
    /// AMD's CAL target.
    pub cal_target: u32,
    /// Apple's Metal support level.
    pub metal: u32,
    /// CAL's libraries have ATI's names.
    pub ati_libs: bool,
    /// CAL's libraries have AMD's names.
    pub amd_libs: bool,
    /// On Windows, a WSL distribution offers it through CUDA or OpenCL.
    pub in_wsl: bool,
}

/// A WSL distribution.
#[repr(C)]
pub struct BoincWslForC {
    /// Its name.
    pub name: *const c_char,
    /// Its libc's version, as a.b.
    pub libc: *const c_char,
    /// Its Docker's version, or null.
    pub docker_version: *const c_char,
    /// Its version, if it is BOINC's own.
    pub version: u32,
    /// The user has ruled it out.
    pub disallowed: bool,
}

/// What some tags need beside the host. Null means absent, and a condition on that fails.
#[repr(C)]
pub struct BoincContextForC {
    /// The user's id.
    pub user_id: *const u64,
    /// The user's project preferences.
    pub preferences: *const BoincTagForC,
    /// Their number.
    pub preferences_len: usize,
    /// The job's id.
    pub job_id: *const u64,
    /// The job's batch.
    pub batch: *const u64,
    /// A random draw from 0 to 1. A class is rejected if it is below its `infeasible_random`.
    pub chance: *const f64,
}

/// A host in BOINC's words. Null or empty text means that something is not installed. A list has
/// at most 64 entries.
#[repr(C)]
pub struct BoincHostForC {
    /// The speed of one CPU.
    pub fpops: f64,
    /// Usable bytes of memory.
    pub ram: u64,
    /// Usable CPUs.
    pub ncpus: u32,
    /// major*10000 + minor*100 + release.
    pub client_version: u32,
    /// The platforms that it runs, the primary one first.
    pub platforms: *const *const c_char,
    /// Their number.
    pub platforms_len: usize,
    /// The CPU's vendor.
    pub cpu_vendor: *const c_char,
    /// The CPU's model.
    pub cpu_model: *const c_char,
    /// The CPU's features: words in any letter case.
    pub cpu_features: *const c_char,
    /// The operating system's name.
    pub os_name: *const c_char,
    /// The operating system's version.
    pub os_version: *const c_char,
    /// VirtualBox's version.
    pub vbox_version: *const c_char,
    /// Docker's version.
    pub docker_version: *const c_char,
    /// Its WSL distributions.
    pub wsl: *const BoincWslForC,
    /// Their number.
    pub wsl_len: usize,
    /// Its GPUs, which take the first positions among the devices, in this order.
    pub gpus: *const BoincGpuForC,
    /// Their number.
    pub gpus_len: usize,
    /// Its CPU's OpenCL runtimes, which take the positions after the GPUs.
    pub opencl_cpu: *const BoincOpencl,
    /// Their number.
    pub opencl_cpu_len: usize,
    /// Facts of your own.
    pub own_facts: *const BoincOwnFact,
    /// Their number.
    pub own_facts_len: usize,
    /// The user, the job and chance.
    pub context: BoincContextForC,
    /// The CPU's virtualisation is switched off.
    pub vm_disabled: bool,
    /// The user has switched WSL off.
    pub wsl_disabled: bool,
    /// The user has switched Docker off.
    pub docker_disabled: bool,
}

/// Matches the regular expressions of BOINC classes.
#[repr(C)]
pub struct BoincMatcher {
    /// Returns 1 if the pattern at this index matches anywhere in `text`, 0 if not, and anything
    /// else to make the call fail. `text` need not end in a NUL.
    pub matches: Option<
        unsafe extern "C" fn(
            user: *mut c_void,
            pattern: u32,
            text: *const c_char,
            len: usize,
        ) -> i32,
    >,
    /// Passed to `matches`.
    pub user: *mut c_void,
}

/// Writes the size of buffer that `schedlet_boinc_prepare` needs for this host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_boinc_host_bytes(
    classes: *const BoincClasses,
    host: *const BoincHostForC,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (classes, bytes) = (object(classes)?, output(bytes)?);
        with_host(host, &mut |host| Ok(_ = bytes.write(classes.host_bytes(host))))
    })
}

/// Works out every fact that the classes test, and writes the general form of the host, whose
/// arrays lie in `buffer`. `matcher` may be null if the classes have no regular expressions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_boinc_prepare(
    classes: *const BoincClasses,
    host: *const BoincHostForC,
    matcher: *const BoincMatcher,
    buffer: *mut c_void,
    len: usize,
    general: *mut HostForC,
) -> Status {
    // SAFETY: the caller vouches for the pointers and the function.
    call(|| unsafe {
        let (classes, buffer, general) =
            (object(classes)?, array_mut(buffer.cast(), len)?, output(general)?);
        let matcher = if classes.patterns_len() == 0 { None } else { Some(object(matcher)?) };
        let mut matches = |pattern, text: &str| {
            let ask = |it: &BoincMatcher| {
                Some(it.matches?(it.user, pattern, text.as_ptr().cast(), text.len()))
            };
            match matcher.and_then(ask) {
                Some(answer @ (0 | 1)) => Ok(answer == 1),
                _ => Err(VersionsError::CallbackFailed),
            }
        };
        with_host(host, &mut |host| {
            general.write(HostForC::view(&*classes.prepare(host, &mut matches, buffer)?));
            Ok(())
        })
    })
}

/// Writes the children that a chosen version adds to its `<app_version>` in the reply. `flops` is
/// the speed that you have measured for the version, or 0 for BOINC's cautious guess.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_boinc_reply(
    host: *const BoincHostForC,
    platform: *const c_char,
    plan_class: *const c_char,
    usage: *const Usage,
    flops: f64,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (platform, plan_class, usage) =
            (string(platform)?, string(plan_class)?, object(usage)?);
        with_host(host, &mut |host| {
            let flops = (flops != 0.0).then_some(flops);
            let reply = BoincReply::new(host, platform, plan_class, usage, flops)?;
            write_text(buffer, capacity, len, |out| write!(out, "{reply}"))
        })
    })
}

unsafe fn with_host(
    host: *const BoincHostForC,
    work: &mut dyn FnMut(&BoincHost) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (mut own_facts, mut gpu_facts) = (HostList::new(), HostList::new());
    let (mut platforms, mut wsl, mut gpus) = (HostList::new(), HostList::new(), HostList::new());
    let mut preferences = HostList::new();
    // SAFETY: the caller vouches for the pointers.
    unsafe {
        let host = object(host)?;
        let (context, given_gpus) = (&host.context, array(host.gpus, host.gpus_len)?);
        let own_fact = |fact: &BoincOwnFact| Ok((string(fact.name)?, fact.value));
        read(&mut platforms, host.platforms, host.platforms_len, |name| Ok(string(*name)?))?;
        read(&mut wsl, host.wsl, host.wsl_len, |it| it.read())?;
        read(&mut own_facts, host.own_facts, host.own_facts_len, own_fact)?;
        read(&mut preferences, context.preferences, context.preferences_len, |it| Ok(it.read()?))?;
        for gpu in given_gpus {
            read(&mut gpu_facts, gpu.own_facts, gpu.own_facts_len, own_fact)?;
        }
        let mut unclaimed = gpu_facts.as_slice();
        read(&mut gpus, host.gpus, host.gpus_len, |gpu| {
            gpu.read(unclaimed.split_off(..gpu.own_facts_len).ok_or(VersionsError::Internal)?)
        })?;
        work(&BoincHost {
            platforms: &platforms,
            client_version: host.client_version,
            ncpus: host.ncpus,
            fpops: host.fpops,
            ram: host.ram,
            cpu_vendor: string(host.cpu_vendor)?,
            cpu_model: string(host.cpu_model)?,
            cpu_features: string(host.cpu_features)?,
            os_name: string(host.os_name)?,
            os_version: string(host.os_version)?,
            vbox_version: string(host.vbox_version)?,
            docker_version: string(host.docker_version)?,
            vm_disabled: host.vm_disabled,
            wsl_disabled: host.wsl_disabled,
            docker_disabled: host.docker_disabled,
            wsl: &wsl,
            gpus: &gpus,
            opencl_cpu: checked(host.opencl_cpu, host.opencl_cpu_len)?,
            own_facts: &own_facts,
            context: BoincContext {
                user_id: optional(context.user_id)?,
                preferences: &preferences,
                job_id: optional(context.job_id)?,
                batch: optional(context.batch)?,
                chance: optional(context.chance)?,
            },
        })
    }
}

unsafe fn read<Given, T>(
    list: &mut HostList<T>,
    given: *const Given,
    len: usize,
    mut convert: impl FnMut(&Given) -> Result<T, Failure>,
) -> Result<(), Failure> {
    // SAFETY: the caller vouches for the pointer.
    for entry in unsafe { array(given, len) }? {
        list.push(convert(entry)?).map_err(|_| VersionsError::ListTooLong)?;
    }
    Ok(())
}

unsafe fn optional<T: bytemuck::CheckedBitPattern>(value: *const T) -> Result<Option<T>, Failure> {
    // SAFETY: the caller vouches for the pointer.
    Ok(if value.is_null() { None } else { Some(*unsafe { checked_one(value) }?) })
}

impl BoincWslForC {
    unsafe fn read<'a>(&self) -> Result<BoincWsl<'a>, Failure> {
        let Self { version, disallowed, .. } = *self;
        // SAFETY: the caller vouches for the strings.
        let (name, libc, docker_version) =
            unsafe { (string(self.name)?, string(self.libc)?, string(self.docker_version)?) };
        Ok(BoincWsl { name, version, libc, docker_version, disallowed })
    }
}

impl BoincGpuForC {
    unsafe fn read<'a>(&self, own_facts: &'a [(&'a str, u64)]) -> Result<BoincGpu<'a>, Failure> {
        // SAFETY: the caller vouches for the pointers.
        let (kind, opencl, cal_version) =
            unsafe { (string(self.kind)?, optional(self.opencl)?, string(self.cal_version)?) };
        Ok(BoincGpu {
            kind,
            count: self.count,
            peak_flops: self.peak_flops,
            ram: self.ram,
            opencl,
            compcap: self.compcap,
            cuda_version: self.cuda_version,
            driver_version: self.driver_version,
            cal_version,
            cal_target: self.cal_target,
            ati_libs: self.ati_libs,
            amd_libs: self.amd_libs,
            metal: self.metal,
            in_wsl: self.in_wsl,
            own_facts,
        })
    }
}
