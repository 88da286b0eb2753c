//! Where a queue stands in the tree, and what a job's priority is made of.

use schedlet::{JobId, Priority, QueueId, TreeStanding};

use super::handle::{ClusterForC, change, change_for, inspect};
use crate::pointers::write_list;
use crate::status::Status;

/// Lists every queue, each before the queues beneath it. Siblings are in the order in which they came
/// to their parent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_tree(
    cluster: *const ClusterForC,
    ids: *mut QueueId,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(ids, capacity, len, cluster.tree())) }
}

/// Lists what the guarantees assure a queue of each resource in turn, given what all the queues want
/// now. Devices are counted in thousandths.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_assured(
    cluster: *mut ClusterForC,
    id: QueueId,
    amounts: *mut f64,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { change(cluster, |cluster| write_list(amounts, capacity, len, cluster.assured(id)?)) }
}

/// Works out a queue's place in the tree.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_tree_standing(
    cluster: *mut ClusterForC,
    id: QueueId,
    standing: *mut TreeStanding,
) -> Status {
    unsafe { change_for(cluster, standing, |cluster| Ok(cluster.tree_standing(id)?)) }
}

/// Gives a leaf its billed usage as of the last pass, such as `RawUsage` from Slurm's `sshare`. It
/// counts at once, and may be up to 1e100.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_usage(
    cluster: *mut ClusterForC,
    id: QueueId,
    usage: f64,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.set_usage(id, usage)?)) }
}

/// Works out a job's priority under the multifactor order, as of the last pass.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_priority(
    cluster: *mut ClusterForC,
    id: JobId,
    priority: *mut Priority,
) -> Status {
    unsafe { change_for(cluster, priority, |cluster| Ok(cluster.priority(id)?)) }
}
