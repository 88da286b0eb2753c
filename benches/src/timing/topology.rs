//! A call plans a job among domains, or replaces a job on nodes with zones.

use schedlet::{Align, Cluster, Job, Level, PerDomain, Seat, Topology};

use super::{Case, Contest};
use crate::cluster::Kernel;
use crate::random::Random;
use crate::topology::fabric::{RACK, fabric, whole_nodes};
use crate::topology::zoned::Zoned;

const HALL: Level = Level(0);
const NEAR: Topology =
    Topology { required: None, preferred: Some(RACK), segment: None, spread: None };

/// What runs in the cluster.
#[derive(Clone, Copy)]
enum Load {
    /// Lone jobs, on this percentage of the nodes, at random.
    Scattered(u64),
    /// Preemptible gangs of 1 to 64 members on all nodes, but for a tenth that have ended.
    Gangs,
}

pub(super) fn cases() -> Vec<Case> {
    let segments = Topology { segment: Some(PerDomain { level: RACK, members: 4 }), ..NEAR };
    let in_a_hall = Topology { required: Some(HALL), ..NEAR };
    let mut cases = Vec::new();
    let (half_free, both) = (Load::Scattered(50), &[(1024, 256), (16_384, 256)][..]);
    let sizes =
        [(1024, 16), (1024, 256), (16_384, 16), (16_384, 256), (16_384, 1024), (16_384, 4096)];
    for (feature, load, topology, sizes) in [
        ("topology", half_free, NEAR, &sizes[..]),
        ("topology_busy", Load::Scattered(80), NEAR, &both[1..]),
        ("topology_segments", half_free, segments, both),
        ("topology_lone", half_free, Topology::default(), &[(1024, 1), (16_384, 1)]),
        ("topology_evict", Load::Scattered(90), in_a_hall, both),
        ("topology_evict_gangs", Load::Gangs, in_a_hall, both),
    ] {
        for &(nodes, members) in sizes {
            let build = move || gang(nodes, load, members, topology);
            cases.push(Case::new(feature, format!("{nodes}x{members}"), build).alone());
        }
    }
    for nodes in [100, 10_000] {
        for (feature, zones, align) in [
            ("zones_none", 0, Align::Float),
            ("zones_2", 2, Align::Prefer),
            ("zones_2_strict", 2, Align::Strict),
            ("zones_8", 8, Align::Prefer),
        ] {
            let build = move || {
                let mut site = Zoned::new(nodes, zones, align);
                Contest::of(Cluster::bytes(site.kernel.cluster.capacity()), move || {
                    site.replace_a_job()
                })
            };
            cases.push(Case::new(feature, nodes, build).alone());
        }
    }
    cases
}

fn gang(nodes: u64, load: Load, members: u32, topology: Topology) -> Contest {
    let random = &mut Random(nodes);
    let mut kernel = fabric(nodes, nodes as usize, random);
    fill(&mut kernel, load, random);
    let request = whole_nodes(&mut kernel, members, topology);
    let job = Job { priority: 1, time_limit: 7200, ..Job::new(u64::MAX, request) };
    Contest::of(Cluster::bytes(kernel.cluster.capacity()), move || {
        let plan = kernel.cluster.plan(&job, 0, &mut kernel.rows).unwrap().unwrap();
        assert_eq!(plan.victims.is_empty(), topology.required.is_none());
    })
}

fn fill(kernel: &mut Kernel<'_>, load: Load, random: &mut Random) {
    let job = |request, random: &mut Random| Job {
        preemptible: true,
        time_limit: 600 + random.below(14_400),
        ..Job::new(random.bits(), request)
    };
    let Load::Scattered(percent) = load else {
        let mut placed = Vec::new();
        while kernel.cluster.resource(0).unwrap().free > 0 {
            let request = whole_nodes(kernel, 1 << random.below(7), Topology::default());
            let decision = kernel.cluster.place(&job(request, random), 0, &mut kernel.rows);
            placed.extend(decision.unwrap().map(|(id, _)| id));
        }
        return placed.into_iter().step_by(10).for_each(|id| kernel.cluster.release(id).unwrap());
    };
    let request = whole_nodes(kernel, 1, Topology::default());
    for node in Vec::from_iter(kernel.cluster.nodes()) {
        if random.below(100) < percent {
            kernel
                .cluster
                .adopt(&job(request, random), 0, &[Seat::on(node)], &mut kernel.rows)
                .unwrap();
        }
    }
}
