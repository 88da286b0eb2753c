//! One iteration is one check that has its turn, with any change that it accepts completed.

use std::hint::black_box;

use criterion::Criterion;
use schedlet::resize::{
    BuiltinPolicy, ResizePolicyKind, ResizePolicySettings, ResizeRequest, Resizer, ResizerSettings,
};
use schedlet_benches::random::Random;
use schedlet_benches::resize::plain;

/// Readings around the target, so that stays, expands and shrinks come in no order.
fn readings() -> impl FnMut() -> i32 {
    let mut random = Random(1);
    let readings: Vec<_> = (0..4096).map(|_| 650 + random.below(301) as i32).collect();
    let mut turn = 0;
    move || {
        turn = (turn + 1) % 4096;
        readings[turn]
    }
}

fn resize(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("resize");
    for (name, kind, max_nodes) in [
        ("check", ResizePolicyKind::Efficiency, 64),
        ("round", ResizePolicyKind::Round, 64),
        ("damped", ResizePolicyKind::Damped, 4096),
    ] {
        let settings = ResizePolicySettings { max_nodes: Some(max_nodes), ..Default::default() };
        let mut policy = BuiltinPolicy::new(kind, &settings).unwrap();
        let mut job = Resizer::new(8, &ResizerSettings::default()).unwrap();
        let mut reading = readings();
        group.bench_function(format!("schedlet/{name}"), |bencher| {
            bencher.iter(|| {
                let (job, policy) = black_box((&mut job, &mut policy));
                policy.observe_efficiency(job.nodes(), Some(reading())).unwrap();
                let decision = job.check(black_box(ResizeRequest::UsePolicy), policy, 0).unwrap();
                if decision.is_change() {
                    job.complete(decision.nodes, 0, 0).unwrap();
                }
                decision.outcome
            });
        });

        let (min, max) = (1, max_nodes.into());
        let mut policy = match kind {
            ResizePolicyKind::Round => plain::Policy::Round { min, max, stride: 2 },
            ResizePolicyKind::Efficiency => {
                plain::Policy::Efficiency { min, max, target: 800, sensitivity: 15, reading: None }
            }
            _ => continue,
        };
        let (mut job, mut next_reading) = (plain::Resizer::new(8), readings());
        group.bench_function(format!("plain/{name}"), |bencher| {
            bencher.iter(|| {
                let (job, policy) = black_box((&mut job, &mut policy));
                if let plain::Policy::Efficiency { reading, .. } = policy {
                    *reading = Some(next_reading().into());
                }
                let (outcome, nodes, _) = job.check(black_box(ResizeRequest::UsePolicy), policy, 0);
                job.complete(nodes, 0);
                outcome
            });
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    resize(&mut criterion);
    criterion.final_summary();
}
