//! Application planning on `workloads/versions`. Each iteration takes the next of its hosts.

use std::hint::black_box;

use criterion::Criterion;
use schedlet::versions::boinc::BoincHost;
use schedlet::versions::{NoPlanner, Usage};
use schedlet_benches::versions::workload::{Workload, hosts, large_hosts, no_patterns};

fn time<Host, T>(
    c: &mut Criterion,
    id: String,
    hosts: &[Host],
    mut decide: impl FnMut(&Host) -> T,
) {
    let mut next = hosts.iter().cycle();
    c.bench_function(&id, |bencher| bencher.iter(|| decide(black_box(next.next().unwrap()))));
}

fn select(c: &mut Criterion) {
    let (raw, mut usage, mut buffer) = (hosts(), Usage::EMPTY, vec![0; 1 << 14]);
    for size in [8, 32, 128] {
        let workload = Workload::load(size);
        let Workload { classes, application, plain, .. } = &workload;
        let prepared: Vec<_> = raw.iter().map(|host| workload.prepare(host)).collect();
        time(c, format!("select/schedlet/{size}"), &prepared, |host| {
            application.select(host, black_box(&mut usage))
        });
        time(c, format!("select/plain/{size}"), &prepared, |host| plain.select(host));
        time(c, format!("select_from_text/schedlet/{size}"), &raw, |host| {
            let host = classes.prepare(host, &mut no_patterns, &mut buffer)?;
            application.select(&host, black_box(&mut usage))
        });
    }
}

/// 32 and 128 versions meet 64 CPUs and 4 GPUs. Exhaustive search can only face 8, on 4 CPUs.
fn mix(c: &mut Criterion) {
    let small: Vec<_> = hosts().into_iter().map(|host| BoincHost { ncpus: 4, ..host }).collect();
    let mut buffer = vec![0; 1 << 20];
    for (size, raw) in [(8, small), (32, large_hosts()), (128, large_hosts())] {
        let workload = Workload::load(size);
        let prepared: Vec<_> = raw.iter().map(|host| workload.prepare(host)).collect();
        time(c, format!("mix/schedlet/{size}"), &prepared, |host| {
            workload.application.mix(host, &mut NoPlanner, 0, &mut buffer).map(|mix| mix.flops)
        });
        if size == 8 {
            time(c, format!("mix/plain/{size}"), &prepared, |host| workload.plain.mix(host));
        }
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    select(&mut criterion);
    mix(&mut criterion);
    criterion.final_summary();
}
