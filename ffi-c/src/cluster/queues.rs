//! Queues and their accounts.

use core::ptr;

use schedlet::{Error, Flag, Queue, QueueId, Standing};

use super::handle::{ClusterForC, change, change_for, inspect, inspect_for};
use crate::pointers::{array, array_mut, object, optional_array, write_list};
use crate::spare::check_spare;
use crate::status::{CallError, Failure, Status};

/// Jobs that share one claim on the cluster.
#[repr(C)]
pub struct QueueForC {
    /// The host's name for it.
    pub key: u64,
    /// Its claim against other queues, in thousandths. Default: 1,000.
    pub weight: u32,
    /// Whether the host works shares out itself, and gives this queue's in `share`.
    pub has_share: Flag,
    /// That share, out of `SCHEDLET_ONE`.
    pub share: u64,
    /// The most of each resource that a round lets it hold; 0, or none listed, for no cap. Devices
    /// are counted in thousandths, so a cap of 4 GPUs is `4 * SCHEDLET_WHOLE`.
    pub caps: *const u64,
    /// Their number.
    pub caps_len: usize,
    /// All that it wants of each resource, running or not, from a host that keeps its own
    /// accounts; otherwise null. Devices are counted in thousandths.
    pub demand: *const u64,
    /// Their number.
    pub demand_len: usize,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 24],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 12],
}

impl QueueForC {
    unsafe fn read<'a>(queue: *const Self) -> Result<Queue<'a>, CallError> {
        unsafe {
            let queue = object(queue)?;
            check_spare(&queue.spare, &queue.spare_lists)?;
            Ok(Queue {
                key: queue.key,
                weight: if queue.weight == 0 { Queue::default().weight } else { queue.weight },
                caps: array(queue.caps, queue.caps_len)?,
                share: (queue.has_share.is_set() || queue.share != 0).then_some(queue.share),
                demand: optional_array(queue.demand, queue.demand_len)?,
            })
        }
    }
}

/// Adds a queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_queue(
    cluster: *mut ClusterForC,
    queue: *const QueueForC,
    id: *mut QueueId,
) -> Status {
    unsafe { change_for(cluster, id, |cluster| Ok(cluster.add_queue(&QueueForC::read(queue)?)?)) }
}

/// Replaces a queue's description.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_update_queue(
    cluster: *mut ClusterForC,
    id: QueueId,
    queue: *const QueueForC,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.update_queue(id, &QueueForC::read(queue)?)?)) }
}

/// For a host that keeps its own accounts: all that a queue holds of each resource now, here and
/// elsewhere, with devices in thousandths. Later starts and ends change it as usual. Null goes back
/// to what is here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_allocation(
    cluster: *mut ClusterForC,
    id: QueueId,
    amounts: *const u64,
    amounts_len: usize,
) -> Status {
    unsafe {
        change(cluster, |cluster| {
            Ok(cluster.set_allocation(id, optional_array(amounts, amounts_len)?)?)
        })
    }
}

/// Removes a queue that has no jobs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_remove_queue(
    cluster: *mut ClusterForC,
    id: QueueId,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.remove_queue(id)?)) }
}

/// Lists every queue, the default one first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_queues(
    cluster: *const ClusterForC,
    ids: *mut QueueId,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(ids, capacity, len, cluster.queues())) }
}

/// Reads a queue. Its caps and demand point into `amounts`, for which twice the cluster's number
/// of resources is enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_queue(
    cluster: *const ClusterForC,
    id: QueueId,
    amounts: *mut u64,
    amounts_len: usize,
    queue: *mut QueueForC,
) -> Status {
    unsafe {
        inspect_for(cluster, queue, |cluster| {
            copy_queue(&cluster.queue(id)?, array_mut(amounts, amounts_len)?)
        })
    }
}

fn copy_queue(queue: &Queue<'_>, amounts: &mut [u64]) -> Result<QueueForC, Failure> {
    let (caps, demand) = (queue.caps, queue.demand.unwrap_or_default());
    let amounts = amounts.get_mut(..caps.len() + demand.len()).ok_or(Error::BufferTooSmall)?;
    amounts.iter_mut().zip(caps.iter().chain(demand)).for_each(|(to, from)| *to = *from);
    Ok(QueueForC {
        key: queue.key,
        weight: queue.weight,
        has_share: queue.share.is_some().into(),
        share: queue.share.unwrap_or(0),
        caps: amounts.as_ptr(),
        caps_len: caps.len(),
        demand: queue.demand.map_or(ptr::null(), |_| amounts.as_ptr().wrapping_add(caps.len())),
        demand_len: demand.len(),
        spare: [0; _],
        spare_lists: [0; _],
    })
}

/// Lists what a queue holds of each resource in turn. Devices are counted in thousandths.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_allocation(
    cluster: *const ClusterForC,
    id: QueueId,
    amounts: *mut u64,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe {
        inspect(cluster, |cluster| write_list(amounts, capacity, len, cluster.allocation(id)?))
    }
}

/// Works out a queue's cost, demand and share.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_standing(
    cluster: *mut ClusterForC,
    id: QueueId,
    standing: *mut Standing,
) -> Status {
    unsafe { change_for(cluster, standing, |cluster| Ok(cluster.standing(id)?)) }
}
