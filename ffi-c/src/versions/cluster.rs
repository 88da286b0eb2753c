//! Jobs that carry versions into a cluster.

use schedlet::versions::{Application, JobProgress};
use schedlet::{
    AddVersionsError, Device, HostLayout, JobId, KindResource, Label, Request, RequestId,
    VersionAlternative,
};

use super::{HostForC, Planner};
use crate::cluster::handle::{ClusterForC, change_for, inspect_for};
use crate::cluster::requests::RequestForC;
use crate::pointers::{answer, array, array_mut, object, output};
use crate::status::{CallError, Failure, Status, call};

/// How hosts appear as nodes. Any number of equal nodes can stand for one host.
#[repr(C)]
pub struct HostLayoutForC {
    /// The resource that counts CPUs.
    pub cpu: u32,
    /// The resource that counts bytes of memory.
    pub memory: u32,
    /// The label that says which host a node stands for.
    pub label: u32,
    /// The amount that one CPU is; 0 for 1,000.
    pub cpu_unit: u32,
    /// The FLOPS of speed 1, for which time limits are given; 0 for 1.
    pub reference_flops: f64,
    /// The devices that nodes have. Those of other kinds are left out.
    pub kinds: *const KindResource,
    /// Their number.
    pub kinds_len: usize,
}

impl HostLayoutForC {
    unsafe fn read<'a>(layout: *const Self) -> Result<HostLayout<'a>, CallError> {
        // SAFETY: the caller vouches for the pointers.
        unsafe {
            let &Self { cpu, memory, label, cpu_unit, reference_flops, kinds, kinds_len } =
                object(layout)?;
            let kinds = array(kinds, kinds_len)?;
            Ok(HostLayout { cpu, memory, label, cpu_unit, reference_flops, kinds })
        }
    }
}

impl From<AddVersionsError> for Failure {
    fn from(error: AddVersionsError) -> Self {
        match error {
            AddVersionsError::Cluster(error) => error.into(),
            AddVersionsError::Versions(error) => error.into(),
        }
    }
}

/// Writes the parts of a node that stands for the host at an index: its CPUs and memory among
/// `amounts`, its devices and their number, and its label. The devices can be shared, and each
/// one's key is its position in the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_host_layout_describe(
    layout: *const HostLayoutForC,
    host: *const HostForC,
    index: u32,
    amounts: *mut u64,
    amounts_len: usize,
    devices: *mut Device,
    devices_capacity: usize,
    devices_len: *mut usize,
    label: *mut Label,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (layout, host) = (HostLayoutForC::read(layout)?, HostForC::prepare(host)?);
        let (devices_len, label) = (output(devices_len)?, output(label)?);
        let (amounts, devices) =
            (array_mut(amounts, amounts_len)?, array_mut(devices, devices_capacity)?);
        devices_len.write(layout.describe(&host, amounts, devices)?.len());
        label.write(layout.label_of(index));
        Ok(())
    })
}

/// Writes a number of rows that is enough for `schedlet_cluster_add_versions` on these hosts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_application_alternatives_max(
    application: *const Application,
    hosts: *const HostForC,
    hosts_len: usize,
    rows: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        answer(rows, || {
            let application = object(application)?;
            array(hosts, hosts_len)?.iter().try_fold(0, |sum: usize, host| {
                Ok(sum.saturating_add(application.alternatives_max(&HostForC::prepare(host)?)))
            })
        })
    })
}

/// Adds a request that any of an application's versions can meet, on a node that stands for any of
/// `hosts`. A job takes the fastest node and version that fit now. Ties go to the earlier host, and
/// then as in `schedlet_application_select`.
///
/// Every alternative also asks for `common`, such as a licence or more memory, and its text follows
/// that of `common`. A placement's `alternative` is an index into `rows`. `planner`, `common` and
/// `rows_len` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_versions(
    cluster: *mut ClusterForC,
    layout: *const HostLayoutForC,
    application: *const Application,
    hosts: *const HostForC,
    hosts_len: usize,
    planner: *const Planner,
    common: *const RequestForC,
    rows: *mut VersionAlternative,
    rows_capacity: usize,
    rows_len: *mut usize,
    id: *mut RequestId,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    unsafe {
        change_for(cluster, id, |cluster| {
            let (layout, application) = (HostLayoutForC::read(layout)?, object(application)?);
            let common =
                if common.is_null() { Request::default() } else { RequestForC::read(common)? };
            let rows_len = (!rows_len.is_null()).then(|| output(rows_len)).transpose()?;
            let (planner, rows) = (&mut Planner::read(planner)?, array_mut(rows, rows_capacity)?);
            // There is no room to keep prepared hosts, so they are checked first and made again.
            let hosts = array(hosts, hosts_len)?.iter().map(|host| HostForC::prepare(host));
            hosts.clone().try_for_each(|host| host.map(drop))?;
            let hosts = hosts.map_while(Result::ok);
            let (id, rows) =
                cluster.add_versions(&layout, application, hosts, planner, &common, rows)?;
            if let Some(len) = rows_len {
                len.write(rows.len());
            }
            Ok(id)
        })
    }
}

/// Writes what a running job's time limit and its slowest member's speed promise, and how long it
/// has run, in ticks. Add what the job reports, and `schedlet_job_progress_remaining` says when it
/// will end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_progress(
    cluster: *const ClusterForC,
    id: JobId,
    now: u64,
    progress: *mut JobProgress,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    unsafe { inspect_for(cluster, progress, |cluster| Ok(cluster.progress(id, now)?)) }
}
