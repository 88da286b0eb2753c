//! Choosing between an application's versions.

use core::ffi::{c_char, c_void};

use schedlet::versions::boinc::BoincClasses;
use schedlet::versions::{
    AppVersion, Application, FactNames, JobProgress, MixBatch, PlanClasses, Rejection, Unnamed,
    Usage, VersionVerdict,
};

use super::{HostForC, Planner};
use crate::pointers::{
    array, array_mut, checked_one, handle_and_storage, handle_bytes, object, output,
};
use crate::status::{Status, call};
use crate::text::write_text;

/// The index that says that a host can run no version.
pub const NO_VERSION: u32 = 0xFFFF_FFFF;

/// The position that asks about the host as a whole.
pub const WHOLE_HOST: u32 = 0xFFFF_FFFF;

/// What a host should run at once. Its arrays lie in the buffer that the call was lent.
#[repr(C)]
pub struct MixForC {
    /// The speed of all its jobs together.
    pub flops: f64,
    /// The most that filling the host with one version gives, fastest devices first.
    pub single_flops: f64,
    /// The steps that the search took.
    pub steps: u64,
    /// The jobs.
    pub batches: *const MixBatch,
    /// Their number.
    pub batches_len: usize,
    /// What the batches refer to.
    pub usages: *const Usage,
    /// Their number.
    pub usages_len: usize,
    /// Whether no mix is faster by more than a billionth.
    pub proved: bool,
    /// Zeros.
    pub reserved: [u8; 7],
}

/// The size of buffer that an application of this many versions needs.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_application_bytes(versions_len: usize) -> usize {
    Application::bytes(versions_len).saturating_add(handle_bytes::<Application>())
}

/// Builds an application in `buffer`. It copies the versions and refers to the classes, which must
/// last as long and not change. Any number of threads can then use it at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_application_init(
    buffer: *mut c_void,
    len: usize,
    classes: *const PlanClasses<'static>,
    versions: *const AppVersion,
    versions_len: usize,
    application: *mut *const Application<'static>,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (classes, versions) = (object(classes)?, array(versions, versions_len)?);
        let (application, (handle, storage)) =
            (output(application)?, handle_and_storage(buffer, len)?);
        application.write(handle.write(Application::new(storage, classes, versions)?));
        Ok(())
    })
}

/// Writes the index of the version with the most FLOPS on the host, and its usage; or only
/// `SCHEDLET_NO_VERSION`. Of equals, the host's earlier platform wins, then the earlier version.
/// `planner` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_application_select(
    application: *const Application,
    host: *const HostForC,
    planner: *const Planner,
    version: *mut u32,
    usage: *mut Usage,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (application, host) = (object(application)?, HostForC::prepare(host)?);
        let (mut planner, version, usage) =
            (Planner::read(planner)?, output(version)?, output(usage)?);
        let mut best = Usage::EMPTY;
        let winner = match planner.plan {
            None => application.select(&host, &mut best),
            Some(_) => application.select_with(&host, &mut planner, &mut best),
        }?;
        version.write(winner.map_or(NO_VERSION, |index| index as u32));
        if winner.is_some() {
            usage.write(best);
        }
        Ok(())
    })
}

/// Writes whether the host can run the version at this index, and either its best usage or the
/// condition that it failed. Unless `device` is `SCHEDLET_WHOLE_HOST`, the job must use the device
/// at that position. `planner` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_application_judge(
    application: *const Application,
    version: u32,
    host: *const HostForC,
    device: u32,
    planner: *const Planner,
    accepted: *mut bool,
    usage: *mut Usage,
    rejection: *mut Rejection,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (application, host) = (object(application)?, HostForC::prepare(host)?);
        let (accepted, usage, rejection) = (output(accepted)?, output(usage)?, output(rejection)?);
        let (device, mut best) = ((device != WHOLE_HOST).then_some(device), Usage::EMPTY);
        let planner = &mut Planner::read(planner)?;
        let verdict = application.judge(version as usize, &host, device, planner, &mut best)?;
        accepted.write(verdict == VersionVerdict::Accepted);
        match verdict {
            VersionVerdict::Accepted => _ = usage.write(best),
            VersionVerdict::Rejected(reason) => _ = rejection.write(reason),
        }
        Ok(())
    })
}

/// Writes the size of buffer that `schedlet_application_mix` needs for this host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_application_mix_bytes(
    application: *const Application,
    host: *const HostForC,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        output(bytes)?.write(object(application)?.mix_bytes(&HostForC::prepare(host)?));
        Ok(())
    })
}

/// Finds the jobs that together give the host the most FLOPS within its CPUs, its memory, and each
/// device's capacity and memory. The search stops after `steps_max` steps, where 0 means the
/// default. However early that is, the mix is at least as fast as the host filled with any one
/// version. `planner` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_application_mix(
    application: *const Application,
    host: *const HostForC,
    planner: *const Planner,
    steps_max: u64,
    buffer: *mut c_void,
    len: usize,
    mix: *mut MixForC,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (application, host, mix) =
            (object(application)?, HostForC::prepare(host)?, output(mix)?);
        let (planner, buffer) = (&mut Planner::read(planner)?, array_mut(buffer.cast(), len)?);
        let found = application.mix(&host, planner, steps_max, buffer)?;
        mix.write(MixForC {
            flops: found.flops,
            single_flops: found.single_flops,
            steps: found.steps,
            batches: found.batches.as_ptr(),
            batches_len: found.batches.len(),
            usages: found.usages.as_ptr(),
            usages_len: found.usages.len(),
            proved: found.proved,
            reserved: [0; 7],
        });
        Ok(())
    })
}

/// Writes a line such as `device 1: compcap: needs at least 705, has 305`. If `names` is null,
/// facts and kinds are called by their numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_rejection_message(
    rejection: *const Rejection,
    names: *const BoincClasses,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let rejection = checked_one(rejection)?;
        let names: &dyn FactNames = if names.is_null() { &Unnamed } else { object(names)? };
        write_text(buffer, capacity, len, |out| rejection.write_message(names, out))
    })
}

/// Writes the time until a job ends, never below 0. The estimate moves from what its FLOPS
/// promise to what its reports show, as it advances.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_job_progress_remaining(
    progress: *const JobProgress,
    time: *mut f64,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        output(time)?.write(checked_one(progress)?.remaining()?);
        Ok(())
    })
}
