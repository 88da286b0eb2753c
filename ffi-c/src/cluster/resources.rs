//! Amounts, device types and pools.

use schedlet::{Resource, ResourceKind};

use super::capacity::NONE;
use super::handle::{ClusterForC, change, inspect_for};
use crate::pointers::object;
use crate::status::Status;

/// What a resource is. Each starts as the default: an amount that counts fully in costs.
#[repr(C)]
pub struct ResourceForC {
    /// Its kind, which is fixed once a node or request names it.
    pub kind: ResourceKind,
    /// Its weight in a cost, in thousandths. Default: 1,000. At `SCHEDLET_NONE` it counts for
    /// fitting only.
    pub multiplier: u32,
    /// A pool's size. For other kinds, a total that costs use in place of the sum over the nodes,
    /// for a host that keeps its own accounts; 0 for that sum.
    pub total: u64,
    /// A job that holds more than this is never evicted; 0 for no limit.
    pub victim_max: u64,
}

impl From<&ResourceForC> for Resource {
    fn from(&ResourceForC { kind, multiplier, total, victim_max }: &ResourceForC) -> Self {
        let multiplier = match multiplier {
            0 => Self::default().multiplier,
            NONE => 0,
            given => given,
        };
        Self { kind, multiplier, total, victim_max }
    }
}

/// One resource over the whole cluster. Devices are counted in thousandths.
#[repr(C)]
pub struct ResourceStatusForC {
    /// What it is.
    pub spec: ResourceForC,
    /// A pool's size, or the sum over all nodes.
    pub capacity: u64,
    /// What is left of a pool, or the sum over the nodes that have some left.
    pub free: i64,
    /// The sum of all jobs' grants, apart from those of members that were told to exit.
    pub held: u64,
}

/// Says what a resource is. A pool may be made smaller than what its jobs hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_resource(
    cluster: *mut ClusterForC,
    resource: u32,
    spec: *const ResourceForC,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.set_resource(resource, &object(spec)?.into())?)) }
}

/// Reads one resource over the whole cluster.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_resource(
    cluster: *const ClusterForC,
    resource: u32,
    status: *mut ResourceStatusForC,
) -> Status {
    unsafe {
        inspect_for(cluster, status, |cluster| {
            let schedlet::ResourceStatus { spec, capacity, free, held } =
                cluster.resource(resource)?;
            let Resource { kind, multiplier, total, victim_max } = spec;
            let multiplier = if multiplier == 0 { NONE } else { multiplier };
            let spec = ResourceForC { kind, multiplier, total, victim_max };
            Ok(ResourceStatusForC { spec, capacity, free, held })
        })
    }
}
