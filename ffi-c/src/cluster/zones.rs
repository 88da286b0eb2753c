//! A node's zones and link groups, and what an aligned member receives of them.

use schedlet::{CoreUnit, Error, Grant, NodeId, Zone};

use super::handle::{ClusterForC, inspect, inspect_for};
use crate::pointers::{array, object_mut, write_list};
use crate::status::{Status, call};

/// What a member takes of one resource in one zone.
#[repr(C)]
pub struct ZonePart {
    /// The zone's index in its node's list.
    pub zone: u32,
    /// The resource.
    pub resource: u32,
    /// How much. Cores are counted whole, whatever one counts as.
    pub amount: u64,
}

/// Adds a core to a zone's description. It fails if the core is not below `SCHEDLET_CORES_MAX`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_zone_add_core(zone: *mut Zone, core: u32) -> Status {
    call(|| {
        let word = unsafe { object_mut(zone) }?.cores.get_mut(core as usize / 64);
        *word.ok_or(Error::TooManyCores)? |= 1 << (core % 64);
        Ok(())
    })
}

/// Lists a node's zones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_zones(
    cluster: *const ClusterForC,
    id: NodeId,
    zones: *mut Zone,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(zones, capacity, len, cluster.node_zones(id)?)) }
}

/// Reads what the cores of a node's zones count as.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_core(
    cluster: *const ClusterForC,
    id: NodeId,
    core: *mut CoreUnit,
) -> Status {
    unsafe { inspect_for(cluster, core, |cluster| Ok(cluster.node_core(id)?)) }
}

/// Lists a node's link groups of two or more devices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_node_links(
    cluster: *const ClusterForC,
    id: NodeId,
    links: *mut u64,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(links, capacity, len, cluster.node_links(id)?)) }
}

/// Lists the numbers of the cores in one member's grants, rising. A placement's grants are the
/// `grant_count` from `first_grant` on. There are no cores unless its request is aligned and its node
/// has zones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_granted_cores(
    grants: *const Grant,
    grants_len: usize,
    cores: *mut u32,
    capacity: usize,
    len: *mut usize,
) -> Status {
    call(|| unsafe {
        let all = Zone::new(array(grants, grants_len)?.iter().flat_map(Grant::cores))?;
        write_list(cores, capacity, len, all.core_numbers())
    })
}

/// Lists what one member's grants take of each zone, such as for binding its memory. There is one part
/// for each resource and zone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_granted_zone_parts(
    grants: *const Grant,
    grants_len: usize,
    parts: *mut ZonePart,
    capacity: usize,
    len: *mut usize,
) -> Status {
    call(|| unsafe {
        let own = array(grants, grants_len)?.iter().filter_map(|grant| {
            grant.zone_part().map(|(zone, amount)| ZonePart {
                zone,
                resource: grant.resource,
                amount,
            })
        });
        // A zone's cores take a grant for each word of them.
        let mut own = own.peekable();
        let joined = core::iter::from_fn(|| {
            let mut part = own.next()?;
            let place = (part.zone, part.resource);
            while let Some(more) = own.next_if(|next| (next.zone, next.resource) == place) {
                part.amount = part.amount.saturating_add(more.amount);
            }
            Some(part)
        });
        write_list(parts, capacity, len, joined)
    })
}
