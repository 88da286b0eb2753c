//! Finding a job, node or queue by its key.

use schedlet::{JobId, NodeId, QueueId};

use super::handle::{ClusterForC, change_for};
use crate::status::Status;

/// Finds the job with a key. It fails with `SCHEDLET_ERROR_STALE_JOB` if there is none, and with
/// `SCHEDLET_ERROR_AMBIGUOUS_KEY` if there are several.
///
/// The first call builds an index, and later ones take constant time on average. From then on,
/// releasing a job takes time in proportion to the number that share its key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_job_by_key(
    cluster: *mut ClusterForC,
    key: u64,
    id: *mut JobId,
) -> Status {
    unsafe { change_for(cluster, id, |cluster| Ok(cluster.job_by_key(key)?)) }
}

/// The same for a node, with `SCHEDLET_ERROR_STALE_NODE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_by_key(
    cluster: *mut ClusterForC,
    key: u64,
    id: *mut NodeId,
) -> Status {
    unsafe { change_for(cluster, id, |cluster| Ok(cluster.node_by_key(key)?)) }
}

/// The same for a queue, with `SCHEDLET_ERROR_STALE_QUEUE`. The default queue, whose key is 0 at
/// first, is found only if no other has that key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_queue_by_key(
    cluster: *mut ClusterForC,
    key: u64,
    id: *mut QueueId,
) -> Status {
    unsafe { change_for(cluster, id, |cluster| Ok(cluster.queue_by_key(key)?)) }
}
