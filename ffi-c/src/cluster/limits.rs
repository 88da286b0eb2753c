//! Limits, and the groups of them that jobs name.

use schedlet::{Flag, LIMIT_GROUP_MAX, Limit, LimitId, LimitStatus, LimitUse, Measure};

use super::handle::{ClusterForC, change, change_for, inspect, inspect_for};
use crate::pointers::{array, converted, object, write_list};
use crate::spare::check_spare;
use crate::status::{CallError, Status};

/// One bound on the jobs that name it, whatever their queues.
#[repr(C)]
pub struct LimitForC {
    /// The host's name for it.
    pub key: u64,
    /// What it counts: a `schedlet_measure`.
    pub measure: u32,
    /// The resource, if the measure has one.
    pub resource: u32,
    /// The most that a round lets it reach. At 0, no job that counts in it starts. Devices are counted
    /// in thousandths, so a limit of 4 GPUs is `4 * SCHEDLET_WHOLE`.
    pub max: u64,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 10],
}

impl LimitForC {
    unsafe fn read(limit: *const Self) -> Result<Limit, CallError> {
        let &Self { key, measure, resource, max, ref spare } = unsafe { object(limit) }?;
        check_spare(spare, &[])?;
        let measure = Measure::from_repr(measure).ok_or(CallError::BadEnum)?;
        Ok(Limit { key, measure, resource, max })
    }
}

/// A limit, and how much of it is taken.
#[repr(C)]
pub struct LimitStatusForC {
    /// What it is.
    pub spec: LimitForC,
    /// What the jobs that count in it hold, apart from members that were told to exit.
    pub used: u64,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 6],
}

impl From<LimitStatus> for LimitStatusForC {
    fn from(LimitStatus { spec, used }: LimitStatus) -> Self {
        let Limit { key, measure, resource, max } = spec;
        let spec = LimitForC { key, measure: measure as u32, resource, max, spare: [0; _] };
        Self { spec, used, spare: [0; _] }
    }
}

/// One of the limits of a group.
#[repr(C)]
pub struct LimitUseForC {
    /// A limit, and not a group.
    pub limit: LimitId,
    /// Whether the job only counts in it, and may pass it.
    pub is_exempt: Flag,
}

impl From<&LimitUseForC> for LimitUse {
    fn from(&LimitUseForC { limit, is_exempt }: &LimitUseForC) -> Self {
        Self { limit, is_exempt: is_exempt.is_set() }
    }
}

impl From<LimitUse> for LimitUseForC {
    fn from(LimitUse { limit, is_exempt }: LimitUse) -> Self {
        Self { limit, is_exempt: is_exempt.into() }
    }
}

/// Adds a limit. Rounds keep to it; a job that you place yourself only counts in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_limit(
    cluster: *mut ClusterForC,
    limit: *const LimitForC,
    id: *mut LimitId,
) -> Status {
    unsafe { change_for(cluster, id, |cluster| Ok(cluster.add_limit(&LimitForC::read(limit)?)?)) }
}

/// Adds a group of up to `SCHEDLET_LIMIT_GROUP_MAX` limits, for jobs that count in them all. Make one
/// group for all such jobs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_limit_group(
    cluster: *mut ClusterForC,
    limits: *const LimitUseForC,
    limits_len: usize,
    id: *mut LimitId,
) -> Status {
    unsafe {
        change_for(cluster, id, |cluster| {
            let limits = array(limits, limits_len)?;
            let limits = converted::<_, _, LIMIT_GROUP_MAX>(limits, |own| Ok(own.into()))?;
            Ok(cluster.add_limit_group(&limits)?)
        })
    }
}

/// Changes the most that a limit allows. Jobs that run go on, even if they now pass it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_limit_max(
    cluster: *mut ClusterForC,
    id: LimitId,
    max: u64,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.set_limit_max(id, max)?)) }
}

/// Removes a limit or a group that no job or group names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_remove_limit(
    cluster: *mut ClusterForC,
    id: LimitId,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.remove_limit(id)?)) }
}

/// Lists every limit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_limits(
    cluster: *const ClusterForC,
    ids: *mut LimitId,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(ids, capacity, len, cluster.limits())) }
}

/// Lists every group of limits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_limit_groups(
    cluster: *const ClusterForC,
    ids: *mut LimitId,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(ids, capacity, len, cluster.limit_groups())) }
}

/// Reads a limit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_limit(
    cluster: *const ClusterForC,
    id: LimitId,
    status: *mut LimitStatusForC,
) -> Status {
    unsafe { inspect_for(cluster, status, |cluster| Ok(cluster.limit(id)?.into())) }
}

/// Lists the limits of a group. A limit is the group of itself alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_limit_group(
    cluster: *const ClusterForC,
    id: LimitId,
    limits: *mut LimitUseForC,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe {
        inspect(cluster, |cluster| {
            write_list(limits, capacity, len, cluster.limit_group(id)?.map(Into::into))
        })
    }
}
