//! Adding, changing and reading nodes.

use schedlet::{
    CoreUnit, Device, DeviceStatus, JobId, Label, Node, NodeId, NodeStatus, Taint, Zone,
};

use super::handle::{ClusterForC, change, change_for, change_in_for, inspect, inspect_for};
use super::plan::PlanBufferForC;
use crate::pointers::{array, checked, object, write_list};
use crate::spare::check_spare;
use crate::status::{CallError, Status};

/// One machine. All of its workers draw on the same amounts and devices.
#[repr(C)]
pub struct NodeForC {
    /// The host's name for it. Ties go to the lowest key.
    pub key: u64,
    /// How much it has of each resource, by number; 0 for device types and pools.
    pub amounts: *const u64,
    /// Their number.
    pub amounts_len: usize,
    /// Its devices. A device's position is its index here.
    pub devices: *const Device,
    /// Their number.
    pub devices_len: usize,
    /// Its labels. A group is a label that a request tests for existence.
    pub labels: *const Label,
    /// Their number.
    pub labels_len: usize,
    /// Only a request that tolerates every one of these is placed here.
    pub taints: *const Taint,
    /// Their number.
    pub taints_len: usize,
    /// Its number of workers, each of which runs one job; 0 for no limit.
    pub jobs_max: u32,
    /// What the cores of its zones count as. Default: one unit of resource 0 each.
    pub core: CoreUnit,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 13],
    /// Its zones, from which an aligned request takes its cores. Without any it counts as one zone, and
    /// grants no cores by number.
    pub zones: *const Zone,
    /// Their number.
    pub zones_len: usize,
    /// Its link groups, such as GPUs that NVLink joins: a bit for the position of each device.
    pub links: *const u64,
    /// Their number.
    pub links_len: usize,
    /// Room for later pointers and lengths. Do not name it.
    pub spare_lists: [usize; 8],
}

impl NodeForC {
    pub(crate) unsafe fn read<'a>(node: *const Self) -> Result<Node<'a>, CallError> {
        unsafe {
            let node = object(node)?;
            check_spare(&node.spare, &node.spare_lists)?;
            Ok(Node {
                key: node.key,
                amounts: array(node.amounts, node.amounts_len)?,
                devices: checked(node.devices, node.devices_len)?,
                labels: array(node.labels, node.labels_len)?,
                taints: array(node.taints, node.taints_len)?,
                jobs_max: node.jobs_max,
                zones: array(node.zones, node.zones_len)?,
                core: node.core,
                links: array(node.links, node.links_len)?,
            })
        }
    }
}

/// Adds a node.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_node(
    cluster: *mut ClusterForC,
    node: *const NodeForC,
    id: *mut NodeId,
) -> Status {
    unsafe { change_for(cluster, id, |cluster| Ok(cluster.add_node(&NodeForC::read(node)?)?)) }
}

/// Replaces a node's description. Its jobs keep what they hold, even if that is now more than it
/// has. Moving or removing a device that a job holds takes room in `data_bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_update_node(
    cluster: *mut ClusterForC,
    id: NodeId,
    node: *const NodeForC,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.update_node(id, &NodeForC::read(node)?)?)) }
}

/// A drained node keeps its jobs, takes no more, and does not count in the totals that costs are
/// measured against.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_drained(
    cluster: *mut ClusterForC,
    id: NodeId,
    drained: bool,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.set_drained(id, drained)?)) }
}

/// As `schedlet_cluster_fail_node`, for a node that will not come back. Its id ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_remove_node(
    cluster: *mut ClusterForC,
    id: NodeId,
    rows: *const PlanBufferForC,
    lost: *mut usize,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, lost, |cluster, rows| Ok(cluster.remove_node(id, rows)?.len()))
    }
}

/// For a node that has gone down and may come back: drains it, and lists the jobs that were on it as
/// the first `lost` victims in `rows`. A malleable gang that keeps its least size goes on, and is
/// listed for each member that it lost. Any other gang's remaining members hold their room until
/// `schedlet_cluster_confirm_exit`. Jobs that were submitted or adopted then wait again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_fail_node(
    cluster: *mut ClusterForC,
    id: NodeId,
    rows: *const PlanBufferForC,
    lost: *mut usize,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, lost, |cluster, rows| Ok(cluster.fail_node(id, rows)?.len()))
    }
}

/// Lists every node.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_nodes(
    cluster: *const ClusterForC,
    ids: *mut NodeId,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(ids, capacity, len, cluster.nodes())) }
}

/// Reads a node.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node(
    cluster: *const ClusterForC,
    id: NodeId,
    status: *mut NodeStatus,
) -> Status {
    unsafe { inspect_for(cluster, status, |cluster| Ok(cluster.node(id)?)) }
}

/// Reads how much a node has of a resource. Devices are counted in thousandths; a pool is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_capacity(
    cluster: *const ClusterForC,
    id: NodeId,
    resource: u32,
    amount: *mut u64,
) -> Status {
    unsafe { inspect_for(cluster, amount, |cluster| Ok(cluster.node_capacity(id, resource)?)) }
}

/// Reads how much of that is free: a negative amount if the node is over-committed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_free(
    cluster: *const ClusterForC,
    id: NodeId,
    resource: u32,
    amount: *mut i64,
) -> Status {
    unsafe { inspect_for(cluster, amount, |cluster| Ok(cluster.node_free(id, resource)?)) }
}

/// Lists a node's devices, by position.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_devices(
    cluster: *const ClusterForC,
    id: NodeId,
    devices: *mut DeviceStatus,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe {
        inspect(cluster, |cluster| {
            let positions = 0..cluster.node(id)?.devices;
            let found = positions.filter_map(|position| cluster.node_device(id, position).ok()?);
            write_list(devices, capacity, len, found)
        })
    }
}

/// Lists a node's labels, by number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_labels(
    cluster: *const ClusterForC,
    id: NodeId,
    labels: *mut Label,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe {
        inspect(cluster, |cluster| write_list(labels, capacity, len, cluster.node_labels(id)?))
    }
}

/// Lists a node's taints.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_taints(
    cluster: *const ClusterForC,
    id: NodeId,
    taints: *mut Taint,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe {
        inspect(cluster, |cluster| write_list(taints, capacity, len, cluster.node_taints(id)?))
    }
}

/// Lists the job of each member on a node, oldest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_jobs(
    cluster: *const ClusterForC,
    id: NodeId,
    jobs: *mut JobId,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(jobs, capacity, len, cluster.node_jobs(id)?)) }
}
