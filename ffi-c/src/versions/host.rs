//! A host, and the planning function that is shown it.

use core::ffi::c_void;

use schedlet::versions::{
    Host, HostDevice, NoPlanner, PreparedHost, Rejection, RejectionCause, Usage, VersionPlanner,
    VersionVerdict, VersionsError,
};

use crate::pointers::{array, checked_one, object};
use crate::status::Failure;

/// A machine. What each fact's number means is between you and your classes.
#[repr(C)]
pub struct HostForC {
    /// The speed of one CPU.
    pub cpu_flops: f64,
    /// Usable memory in bytes.
    pub memory: u64,
    /// The platforms that it runs, the preferred one first. None means platform 0.
    pub platforms: *const u64,
    /// Their number.
    pub platforms_len: usize,
    /// The value of each fact. Those past the end are unknown.
    pub facts: *const u64,
    /// Their number.
    pub facts_len: usize,
    /// Its devices, which results name by position. Keep identical ones together, for speed.
    pub devices: *const HostDevice,
    /// Their number, at most 64.
    pub devices_len: usize,
    /// A row of facts for each device, all of one length.
    pub device_facts: *const u64,
    /// The number of facts in all the rows.
    pub device_facts_len: usize,
    /// Usable CPUs.
    pub cpus: u32,
    /// Zero.
    pub reserved: u32,
}

impl HostForC {
    pub(crate) unsafe fn prepare<'a>(host: *const Self) -> Result<PreparedHost<'a>, Failure> {
        // SAFETY: the caller vouches for the pointers.
        let host = unsafe {
            let host = object(host)?;
            Host {
                cpus: host.cpus,
                cpu_flops: host.cpu_flops,
                memory: host.memory,
                platforms: array(host.platforms, host.platforms_len)?,
                facts: array(host.facts, host.facts_len)?,
                devices: array(host.devices, host.devices_len)?,
                device_facts: array(host.device_facts, host.device_facts_len)?,
            }
        };
        Ok(host.prepare()?)
    }

    pub(super) fn view(host: &Host) -> Self {
        Self {
            cpu_flops: host.cpu_flops,
            memory: host.memory,
            platforms: host.platforms.as_ptr(),
            platforms_len: host.platforms.len(),
            facts: host.facts.as_ptr(),
            facts_len: host.facts.len(),
            devices: host.devices.as_ptr(),
            devices_len: host.devices.len(),
            device_facts: host.device_facts.as_ptr(),
            device_facts_len: host.device_facts.len(),
            cpus: host.cpus,
            reserved: 0,
        }
    }
}

/// A project's own planning function, which judges the versions whose class is not declared.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Planner {
    /// Fills in `usage` if the host can run a version of the class with this key. To decline, it
    /// leaves the usage's `flops` 0, and may say why in `rejection`. Both start zeroed. It
    /// returns 0, or anything else to make the call fail.
    pub plan: Option<
        unsafe extern "C" fn(
            user: *mut c_void,
            plan_class: u64,
            host: *const HostForC,
            usage: *mut Usage,
            rejection: *mut Rejection,
        ) -> i32,
    >,
    /// Passed to `plan`.
    pub user: *mut c_void,
}

impl Planner {
    /// Null means no planning function.
    pub(crate) unsafe fn read(planner: *const Self) -> Result<Self, Failure> {
        // SAFETY: the caller vouches for the pointer.
        Ok(if planner.is_null() { Self::default() } else { *unsafe { object(planner) }? })
    }
}

impl VersionPlanner for Planner {
    fn plan(
        &mut self,
        class: u64,
        host: &PreparedHost,
        usage: &mut Usage,
    ) -> Result<VersionVerdict, VersionsError> {
        let Some(plan) = self.plan else { return NoPlanner.plan(class, host, usage) };
        let mut rejection =
            core::mem::MaybeUninit::new(Rejection::new(RejectionCause::Planner, 0, 0));
        // SAFETY: whoever supplied the function vouches for it, and the pointers outlast the call.
        unsafe {
            if plan(self.user, class, &HostForC::view(host), usage, rejection.as_mut_ptr()) != 0 {
                Err(VersionsError::CallbackFailed)
            } else if usage.flops == 0.0 {
                let rejection = checked_one(rejection.as_ptr());
                Ok(VersionVerdict::Rejected(*rejection.map_err(|_| VersionsError::CallbackFailed)?))
            } else {
                Ok(VersionVerdict::Accepted)
            }
        }
    }
}
