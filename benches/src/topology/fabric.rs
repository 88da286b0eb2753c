//! Halls of 512 nodes, pods of 256, blocks of 64 and racks of 16.

use schedlet::{Ask, Capacity, Gang, Label, Level, Member, Node, Request, RequestId, Topology};

use crate::cluster::Kernel;
use crate::random::Random;

/// The nodes of a domain at each level, from the widest. A level's label is its place here.
pub const DOMAIN_NODES: [u64; 4] = [512, 256, 64, 16];
/// The level of blocks.
pub const BLOCK: Level = Level(2);
/// The level of racks.
pub const RACK: Level = Level(3);
/// The cores of a node.
pub const CORES: u64 = 8;

/// Idle nodes, whose keys are their numbers, added in a random order.
pub fn fabric(nodes: u64, jobs: usize, random: &mut Random) -> Kernel<'static> {
    let usual = Capacity::new(nodes as usize, jobs);
    let mut kernel = Kernel::new(&Capacity { levels: DOMAIN_NODES.len(), ..usual });
    let mut keys: Vec<_> = (0..nodes).collect();
    keys.sort_by_cached_key(|_| random.bits());
    for key in keys {
        let labels = (0..).zip(DOMAIN_NODES);
        let labels = labels.map(|(label, size)| Label { label, value: (key / size) as u32 + 1 });
        let node =
            Node { key, amounts: &[CORES], labels: &Vec::from_iter(labels), ..Node::default() };
        kernel.cluster.add_node(&node).unwrap();
    }
    kernel.cluster.set_levels(&[0, 1, 2, 3]).unwrap();
    kernel
}

/// So many members that each take a whole node. One alone is no gang, unless it has a topology.
pub fn whole_nodes(kernel: &mut Kernel<'_>, count: u32, topology: Topology) -> RequestId {
    let whole = Request { amounts: &[Ask::new(0, CORES)], ..Request::default() };
    let request = kernel.cluster.add_request(&whole).unwrap();
    if count == 1 && topology == Topology::default() {
        return request;
    }
    let gang = Gang { members: &[Member { request, count }], topology, ..Gang::default() };
    kernel.cluster.add_gang(&gang).unwrap()
}
