//! Whole replays under EASY backfilling. One iteration is one log; the throughput is its jobs.

use criterion::{BenchmarkId, Criterion, Throughput};
use schedlet::replay::Policy;
use schedlet_benches::random::Random;
use schedlet_benches::rounds::plain;
use schedlet_benches::rounds::pool::Log;

fn replay(criterion: &mut Criterion) {
    let generated = [128, 16_384].map(|processors| {
        (processors.to_string(), Log::generate(&mut Random(1), processors, 30_000, 36_000, 90))
    });
    let real = ["KTH-SP2", "CEA-curie"].map(|name| Some((name.to_string(), Log::reference(name)?)));
    let mut group = criterion.benchmark_group("replay");
    group.sample_size(10);
    for (name, log) in generated.into_iter().chain(real.into_iter().flatten()) {
        group.throughput(Throughput::Elements(log.jobs.len() as u64));
        group.bench_function(BenchmarkId::new("schedlet", &name), |timer| {
            timer.iter(|| log.replay(Policy::Easy))
        });
        group.bench_function(BenchmarkId::new("plain", &name), |timer| {
            timer.iter(|| plain::start_times(&log, true))
        });
    }
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    replay(criterion);
    criterion.final_summary();
}
