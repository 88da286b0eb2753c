//! Queues and their accounts.

use core::ptr;

use schedlet::{Error, Flag, Queue, QueueId, Standing};

use super::capacity::NONE;
use super::handle::{ClusterForC, change, change_for, inspect, inspect_for};
use crate::pointers::{array, array_mut, object, optional_array, write_list};
use crate::spare::check_spare;
use crate::status::{CallError, Failure, Status};

/// Among a queue's `caps`, the one that allows none of a resource.
pub const CAP_OF_ZERO: u64 = 0xFFFF_FFFF_FFFF_FFFF;

const _: () = assert!(CAP_OF_ZERO == Queue::CAP_OF_ZERO);

/// Jobs that share one claim on the cluster.
#[repr(C)]
pub struct QueueForC {
    /// The host's name for it.
    pub key: u64,
    /// Its claim against its siblings, in thousandths. Default: 1,000.
    pub weight: u32,
    /// Whether the host works shares out itself, and gives this queue's in `share`.
    pub has_share: Flag,
    /// That share, out of `SCHEDLET_ONE`.
    pub share: u64,
    /// The most of each resource that a round lets it and the queues beneath it hold; 0, or none
    /// listed, for no cap, and `SCHEDLET_CAP_OF_ZERO` for none of the resource. Devices are counted in
    /// thousandths, so a cap of 4 GPUs is `4 * SCHEDLET_WHOLE`.
    pub caps: *const u64,
    /// Their number.
    pub caps_len: usize,
    /// All that it wants of each resource, running or not, from a host that keeps its own
    /// accounts; otherwise null. Devices are counted in thousandths.
    pub demand: *const u64,
    /// Their number.
    pub demand_len: usize,
    /// The queue above it; all zeros for the top of the tree.
    pub parent: QueueId,
    /// The most jobs that a round lets it and the queues beneath it run; 0 for no cap, and
    /// `SCHEDLET_NONE` for no jobs.
    pub jobs_max: u32,
    /// Makes `weight` 0, so that its share is only what is assured to it.
    pub no_weight: Flag,
    /// Whether it is no leaf even while it has no children, as a Slurm account without users.
    pub is_account: Flag,
    /// Whether Fair Tree treats its shares as Slurm's `parent`.
    pub shares_parent: Flag,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 18],
    /// What it is guaranteed of each resource; null for the sum of its children's guarantees. Devices
    /// are counted in thousandths.
    pub guarantee: *const u64,
    /// Their number.
    pub guarantee_len: usize,
    /// Room for later pointers and lengths. Do not name it.
    pub spare_lists: [usize; 10],
}

impl QueueForC {
    unsafe fn read<'a>(queue: *const Self) -> Result<Queue<'a>, CallError> {
        unsafe {
            let queue = object(queue)?;
            check_spare(&queue.spare, &queue.spare_lists)?;
            Ok(Queue {
                key: queue.key,
                weight: match queue.weight {
                    _ if queue.no_weight.is_set() => 0,
                    0 => Queue::default().weight,
                    weight => weight,
                },
                caps: array(queue.caps, queue.caps_len)?,
                share: (queue.has_share.is_set() || queue.share != 0).then_some(queue.share),
                demand: optional_array(queue.demand, queue.demand_len)?,
                parent: queue.parent,
                guarantee: optional_array(queue.guarantee, queue.guarantee_len)?,
                jobs_max: match queue.jobs_max {
                    0 => None,
                    NONE => Some(0),
                    most => Some(most),
                },
                is_account: queue.is_account.is_set(),
                shares_parent: queue.shares_parent.is_set(),
            })
        }
    }
}

/// Adds a queue. Its parent must hold no jobs of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_queue(
    cluster: *mut ClusterForC,
    queue: *const QueueForC,
    id: *mut QueueId,
) -> Status {
    unsafe { change_for(cluster, id, |cluster| Ok(cluster.add_queue(&QueueForC::read(queue)?)?)) }
}

/// Replaces a queue's description. With another parent, it moves there with its branch and its jobs.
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

/// Removes a queue that has no jobs and no children.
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

/// Reads a queue. Its caps, demand and guarantee point into `amounts`. That needs the cluster's number
/// of resources for the caps, and as many again for each of the other two that the queue has.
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
    let guarantee = queue.guarantee.unwrap_or_default();
    let len = caps.len() + demand.len() + guarantee.len();
    let amounts = amounts.get_mut(..len).ok_or(Error::BufferTooSmall)?;
    let all = caps.iter().chain(demand).chain(guarantee);
    amounts.iter_mut().zip(all).for_each(|(to, from)| *to = *from);
    let after = |len| amounts.as_ptr().wrapping_add(len);
    Ok(QueueForC {
        key: queue.key,
        weight: queue.weight,
        has_share: queue.share.is_some().into(),
        share: queue.share.unwrap_or(0),
        caps: amounts.as_ptr(),
        caps_len: caps.len(),
        demand: queue.demand.map_or(ptr::null(), |_| after(caps.len())),
        demand_len: demand.len(),
        parent: queue.parent,
        jobs_max: queue
            .jobs_max
            .map_or(0, |most| if most == 0 { NONE } else { most.min(NONE - 1) }),
        no_weight: (queue.weight == 0).into(),
        is_account: queue.is_account.into(),
        shares_parent: queue.shares_parent.into(),
        spare: [0; _],
        guarantee: queue.guarantee.map_or(ptr::null(), |_| after(caps.len() + demand.len())),
        guarantee_len: guarantee.len(),
        spare_lists: [0; _],
    })
}

/// Lists what a queue, with those beneath it, holds of each resource in turn. Devices are counted in
/// thousandths.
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

/// Works out a queue's cost, demand and share. The cost and demand of a parent are the sums of its
/// leaves'.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_standing(
    cluster: *mut ClusterForC,
    id: QueueId,
    standing: *mut Standing,
) -> Status {
    unsafe { change_for(cluster, standing, |cluster| Ok(cluster.standing(id)?)) }
}
