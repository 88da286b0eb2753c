//! One iteration plans and commits one job with the default score, and releases those that leave.

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use schedlet::{Gang, Job, JobId, Member, Score};
use schedlet_benches::cluster::Kernel;
use schedlet_benches::placement::{Farm, Mix, Placer, Shape, Traffic, Workload};
use schedlet_benches::random::Random;

const LOAD: f64 = 0.85;

fn usual(nodes: usize) -> Workload {
    Workload::generate(1, nodes, &[Mix::Mixed], 1 << 20)
}

fn empty(workload: &Workload) -> Farm<'static> {
    Farm::new(Box::leak(Box::default()), workload, Score::default()).unwrap()
}

/// A cluster that has filled up, and in which about as many jobs again have come and gone.
fn busy(workload: &Workload) -> (Farm<'static>, Traffic<JobId>) {
    let (mut farm, mut traffic) = (empty(workload), Traffic::new(workload, LOAD));
    let gpus: usize = workload.machines.iter().map(|machine| machine.gpus as usize).sum();
    for &shape in workload.arrivals.iter().cycle().take(2 * gpus) {
        traffic.step(&mut farm, shape);
    }
    assert!(traffic.allocated() > LOAD - 0.05);
    (farm, traffic)
}

fn traffic(
    criterion: &mut Criterion,
    name: &str,
    nodes: usize,
    workload: impl Fn(usize) -> Workload,
) {
    let mut group = criterion.benchmark_group(name);
    let workload = LazyCell::new(|| workload(nodes));
    let mut shapes = LazyCell::new(|| workload.arrivals.iter().copied().cycle());
    let (mut tuned, mut plain) = (LazyCell::new(|| busy(&workload)), None);
    group.bench_function(BenchmarkId::new("schedlet", nodes), |bencher| {
        let ((farm, traffic), shapes) = (&mut *tuned, &mut *shapes);
        bencher.iter(|| traffic.step(farm, shapes.next().unwrap()));
    });
    group.bench_function(BenchmarkId::new("plain", nodes), |bencher| {
        let ((farm, traffic), shapes) = (&mut *tuned, &mut *shapes);
        let (farm, traffic) = plain.get_or_insert_with(|| {
            (farm.plain().unwrap(), traffic.with_ids(|id| id.slot() as usize))
        });
        bencher.iter(|| traffic.step(farm, shapes.next().unwrap()));
    });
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

/// Every job is refused.
fn full(criterion: &mut Criterion, nodes: usize) {
    let mut group = criterion.benchmark_group("place_full");
    let mut farms = LazyCell::new(|| {
        let mut workload = usual(nodes);
        workload.shapes.iter_mut().for_each(|shape| shape.cpu = shape.cpu.max(4000));
        let (mut farm, mut refusals) = (empty(&workload), 0);
        for &shape in &workload.arrivals {
            refusals += usize::from(farm.place(shape).is_none());
        }
        assert!(refusals > 0 && (0..100).all(|shape| farm.place(shape).is_none()));
        (farm.plain().unwrap(), farm)
    });
    let mut shapes = (0..100).cycle();
    group.bench_function(BenchmarkId::new("schedlet", nodes), |bencher| {
        let (_, farm) = &mut *farms;
        bencher.iter(|| farm.place(shapes.next().unwrap()));
    });
    group.bench_function(BenchmarkId::new("plain", nodes), |bencher| {
        let (farm, _) = &mut *farms;
        bencher.iter(|| farm.place(shapes.next().unwrap()));
    });
}

/// One iteration plans a gang whose members take a GPU each, on 2,000 empty nodes.
fn gang(criterion: &mut Criterion, count: u32) {
    let mut group = criterion.benchmark_group("place_gang");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    let member = Shape { cpu: 4000, memory: 16_384, gpus: 1, share: 1000, models: 0 };
    let mut farm = empty(&Workload { shapes: vec![member], ..usual(2000) });
    let members = &[Member { request: farm.requests[0], count }];
    let gang = farm.kernel.cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap();
    farm.requests.push(gang);
    let (mut plain, job) = (farm.plain().unwrap().plain, Job::new(1, gang));
    let Kernel { cluster, rows } = &mut farm.kernel;
    group.bench_function(BenchmarkId::new("schedlet", count), |bencher| {
        bencher.iter(|| cluster.plan(black_box(&job), 0, rows).unwrap().unwrap().placements.len());
    });
    group.bench_function(BenchmarkId::new("plain", count), |bencher| {
        bencher.iter(|| plain.plan(black_box(&job), 0).unwrap().placements.len());
    });
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    for nodes in [1000, 10_000, 100_000] {
        traffic(criterion, "place", nodes, usual);
    }
    traffic(criterion, "place_unlike_requests", 1000, unlike_requests);
    traffic(criterion, "place_unlike_nodes", 1000, unlike_nodes);
    traffic(criterion, "place_wide_nodes", 1000, wide_nodes);
    traffic(criterion, "place_few_nodes", 16, usual);
    full(criterion, 1000);
    gang(criterion, 4096);
    criterion.final_summary();
}
