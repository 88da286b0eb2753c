//! A call plans and commits one job with the default score, and releases those that leave.

use schedlet::{Cluster, Gang, Job, Member, Score};

use super::{Case, Contest, in_turn};
use crate::cluster::Kernel;
use crate::placement::{Farm, Mix, Placer, Shape, Traffic, Workload};
use crate::random::Random;

const LOAD: f64 = 0.85;

pub(super) fn cases() -> Vec<Case> {
    let traffic_on = |feature, nodes, workload: fn(usize) -> Workload| {
        Case::new(feature, nodes, move || traffic(&workload(nodes)))
    };
    let mut cases = Vec::from([16, 1000, 10_000, 100_000].map(|it| traffic_on("place", it, usual)));
    cases.extend([1000, 10_000].map(|it| traffic_on("place_unlike_requests", it, unlike_requests)));
    cases.extend([1000, 10_000].map(|it| traffic_on("place_unlike_nodes", it, unlike_nodes)));
    cases.extend([1000, 10_000].map(|it| traffic_on("place_64_devices", it, wide_nodes)));
    cases.extend([1000, 10_000].map(|it| Case::new("place_full", it, move || full(it))));
    cases.extend([410, 4096].map(|it| Case::new("place_gang", it, move || gang(it))));
    cases
}

fn usual(nodes: usize) -> Workload {
    Workload::generate(1, nodes, &[Mix::Mixed], 1 << 20)
}

/// No request comes again before the cache has forgotten it.
fn unlike_requests(nodes: usize) -> Workload {
    let random = &mut Random(2);
    let shapes = (0..1 << 15).map(|_| Shape::generate(random, Mix::Mixed)).collect();
    Workload { shapes, arrivals: (0..1 << 15).collect(), ..usual(nodes) }
}

fn unlike_nodes(nodes: usize) -> Workload {
    let (mut workload, random) = (usual(nodes), &mut Random(3));
    for machine in &mut workload.machines {
        machine.cpu += random.below(machine.cpu / 2);
        machine.memory += random.below(machine.memory / 2);
    }
    workload
}

/// Up to 64 GPUs on a node.
fn wide_nodes(nodes: usize) -> Workload {
    let mut workload = usual(nodes);
    for machine in &mut workload.machines {
        (machine.cpu, machine.memory) = (machine.cpu * 8, machine.memory * 8);
        machine.gpus *= 8;
    }
    workload
}

/// An empty cluster, and its bytes.
fn empty(workload: &Workload) -> (Farm<'static>, usize) {
    let farm = Farm::new(Box::leak(Box::default()), workload, Score::default()).unwrap();
    let bytes = Cluster::bytes(farm.kernel.cluster.capacity());
    (farm, bytes)
}

/// The cluster has filled up, and about as many jobs again have come and gone.
fn traffic(workload: &Workload) -> Contest {
    let ((mut farm, bytes), mut traffic) = (empty(workload), Traffic::new(workload, LOAD));
    let gpus: usize = workload.machines.iter().map(|machine| machine.gpus as usize).sum();
    for &shape in workload.arrivals.iter().cycle().take(2 * gpus) {
        traffic.step(&mut farm, shape);
    }
    assert!(traffic.allocated() > LOAD - 0.05 || gpus < 1000);
    let (mut plain, mut its_traffic) =
        (farm.plain().unwrap(), traffic.with_ids(|id| id.slot() as usize));
    let [mut shape, mut its_shape] = [(); 2].map(|()| in_turn(workload.arrivals.clone()));
    Contest::of(bytes, move || traffic.step(&mut farm, shape()))
        .against(move || its_traffic.step(&mut plain, its_shape()))
}

/// Every job is refused.
fn full(nodes: usize) -> Contest {
    let mut workload = usual(nodes);
    workload.shapes.iter_mut().for_each(|shape| shape.cpu = shape.cpu.max(4000));
    let (mut farm, bytes) = empty(&workload);
    workload.arrivals.iter().for_each(|&shape| _ = farm.place(shape));
    assert!((0..100).all(|shape| farm.place(shape).is_none()));
    let (mut plain, [mut shape, mut its_shape]) =
        (farm.plain().unwrap(), [(); 2].map(|()| in_turn(0..100)));
    Contest::of(bytes, move || farm.place(shape())).against(move || plain.place(its_shape()))
}

/// A call plans a gang whose members take a GPU each, on 2,000 empty nodes.
fn gang(count: u32) -> Contest {
    let member = Shape { cpu: 4000, memory: 16_384, gpus: 1, share: 1000, models: 0 };
    let (mut farm, bytes) = empty(&Workload { shapes: vec![member], ..usual(2000) });
    let members = &[Member { request: farm.requests[0], count }];
    let gang = farm.kernel.cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap();
    farm.requests.push(gang);
    let (mut plain, job) = (farm.plain().unwrap().plain, Job::new(1, gang));
    let Kernel { mut cluster, mut rows } = farm.kernel;
    Contest::of(bytes, move || cluster.plan(&job, 0, &mut rows).unwrap().unwrap().placements.len())
        .against(move || plain.plan(&job, 0).unwrap().placements.len())
}
