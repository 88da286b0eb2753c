//! The cost of one step: submitting it, dispatching it, recording it and learning from it. The
//! simulation's own event heap is included.

use std::time::Instant;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use schedlet::cycles::CycleSettings;
use schedlet_benches::cycles::plain::PlainMaster;
use schedlet_benches::cycles::simulation::{Master, Simulation, capacity, dispatcher_in};
use schedlet_benches::cycles::workload::{Cycle, Machines, cycles};

/// Steps, workers and the deviation of log work. With a narrow spread no one step decides the
/// length of the cycle, so nearly every step needs a plan.
const SHAPES: [(&str, (usize, usize, f64)); 4] = [
    ("100x16", (100, 16, 1.0)),
    ("3000x1000", (3000, 1000, 1.0)),
    ("3000x1000-narrow", (3000, 1000, 0.5)),
    ("100000x1000", (100_000, 1000, 1.0)),
];

/// Runs whole cycles, after four to learn from, and counts a step as an iteration.
fn measure(
    criterion: &mut Criterion,
    id: BenchmarkId,
    master: impl Master,
    shape: (usize, usize, f64),
) {
    let workload: Vec<Cycle> = cycles(1, shape, Machines::Mixed).take(12).collect();
    let mut workload = workload.iter().cycle();
    let mut simulation = Simulation::new(master, shape.1);
    let mut unlearned = 4;
    let mut group = criterion.benchmark_group("cycles");
    group.sample_size(10).sampling_mode(SamplingMode::Flat).bench_function(id, |bencher| {
        for cycle in workload.by_ref().take(std::mem::take(&mut unlearned)) {
            simulation.run(cycle);
        }
        bencher.iter_custom(|steps| {
            let count = (steps as usize).div_ceil(shape.0);
            let start = Instant::now();
            for cycle in workload.by_ref().take(count) {
                simulation.run(cycle);
            }
            start.elapsed().mul_f64(steps as f64 / (count * shape.0) as f64)
        });
    });
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    for (name, shape) in SHAPES {
        let mut buffer = Vec::new();
        let ours = dispatcher_in(&mut buffer, capacity(shape.0, shape.1), CycleSettings::default());
        measure(criterion, BenchmarkId::new("schedlet", name), ours, shape);
        measure(criterion, BenchmarkId::new("plain", name), PlainMaster::default(), shape);
    }
    criterion.final_summary();
}
