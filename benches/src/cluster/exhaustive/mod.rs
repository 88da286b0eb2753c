//! Topology by exhaustive search, for tiny clusters. It says which answers are right, and leaves
//! ties to the kernel.

mod domains;
mod machine;
mod room;
mod shape;
mod site;

use schedlet::{OwnedCluster, Resource};

pub use self::domains::Objective;
pub use self::machine::Machine;
pub use self::room::{Choice, Room, Slots};
pub use self::shape::{Shape, Way};
pub use self::site::{Decided, Holder, Site, Tenant};

/// The amount that cores count as.
pub const CPU: u32 = 0;
/// The other amount that zones divide.
pub const MEMORY: u32 = 1;
/// A device type with link groups, two sizes of memory, and some devices that can be shared.
pub const GPU: u32 = 2;
/// A plain device type.
pub const NIC: u32 = 3;
/// A pool that members take.
pub const LICENCE: u32 = 4;
/// A machine pool.
pub const DONGLE: u32 = 5;
/// A pool that gangs take once.
pub const TICKET: u32 = 6;

/// The labels that can be levels, from the widest: a hall, a block and a rack.
pub const LEVELS: [u32; 3] = [0, 1, 2];
/// A label that cuts across the levels.
pub const COLOUR: u32 = 3;

/// Gives a cluster the resources above.
///
/// # Panics
/// If it has others already.
pub fn set_resources(cluster: &mut OwnedCluster) {
    for (resource, spec) in [
        (GPU, Resource::device()),
        (NIC, Resource::device()),
        (LICENCE, Resource::pool(8)),
        (DONGLE, Resource::machine_pool(3)),
        (TICKET, Resource::pool(2)),
    ] {
        cluster.set_resource(resource, &spec).expect("a resource");
    }
}
