//! Planning with evictions under the default rules. Each iteration plans the next request.

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::Criterion;
use schedlet_benches::cluster::Kernel;
use schedlet_benches::preemption::workload::{NOW, Variant, Workload};

/// How many jobs end, and how many start, between two decisions in a changing cluster.
const CHANGES: usize = 8;

fn time_kernel(c: &mut Criterion, id: &str, build: impl Fn() -> Workload, changes: usize) {
    let (mut workload, mut turn) = (LazyCell::new(build), 0);
    c.bench_function(id, |bencher| {
        let workload = &mut *workload;
        bencher.iter(|| {
            (0..changes).try_for_each(|_| workload.replace_a_job()).unwrap();
            let Workload { kernel: Kernel { cluster, rows }, requests, .. } = workload;
            turn = (turn + 1) % requests.len();
            cluster
                .plan(black_box(&requests[turn]), NOW, rows)
                .unwrap()
                .map(|plan| plan.victims.len())
        })
    });
}

fn time_plain(c: &mut Criterion, id: &str, build: impl Fn() -> Workload) {
    let mut twin = LazyCell::new(|| {
        let mut workload = build();
        (workload.plain().unwrap(), workload.requests.into_iter().cycle())
    });
    c.bench_function(id, |bencher| {
        let (plain, requests) = &mut *twin;
        bencher.iter(|| plain.plan(black_box(&requests.next().unwrap()), NOW))
    });
}

fn compare(c: &mut Criterion, feature: &str, variant: Variant, nodes: usize, members: u32) {
    let build = || Workload::new(variant, nodes, members).unwrap();
    time_kernel(c, &format!("{feature}/schedlet/{nodes}x{members}"), build, 0);
    time_plain(c, &format!("{feature}/plain/{nodes}x{members}"), build);
}

/// Gangs of 4,096 are past their queue's share, so they need a higher priority to start.
fn urgent_large_gangs() -> Workload {
    let mut workload = Workload::new(Variant::Standard, 10_000, 4096).unwrap();
    workload.requests.iter_mut().for_each(|job| job.priority += 1);
    workload
}

fn main() {
    let c = &mut Criterion::default().sample_size(20).configure_from_args();
    for nodes in [100, 1000, 10_000] {
        compare(c, "preempt", Variant::Standard, nodes, 1);
        compare(c, "preempt", Variant::Standard, nodes, 8);
    }
    for (feature, variant) in [
        ("preempt_gpus", Variant::Gpus),
        ("preempt_priced", Variant::Priced),
        ("preempt_no_room", Variant::NoRoom),
        ("preempt_not_fair", Variant::NotFair),
        ("preempt_queues", Variant::Queues),
        ("preempt_gangs", Variant::Gangs),
    ] {
        compare(c, feature, variant, 1000, 1);
    }
    let standard = || Workload::new(Variant::Standard, 1000, 1).unwrap();
    time_kernel(c, "preempt_changing/schedlet/1000x1", standard, CHANGES);
    time_kernel(c, "preempt_urgent/schedlet/10000x4096", urgent_large_gangs, 0);
    c.final_summary();
}
