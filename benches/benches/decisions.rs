//! Every case of `timing`, in criterion. One iteration is one decision.

use std::cell::LazyCell;
use std::time::Instant;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use schedlet_benches::timing::{Call, cases};

fn main() {
    let criterion = &mut Criterion::default().sample_size(20).configure_from_args();
    for case in cases() {
        let (mut group, mut contest) =
            (criterion.benchmark_group(case.feature), LazyCell::new(case.build));
        group.sampling_mode(SamplingMode::Flat);
        for side in ["schedlet", "plain"].into_iter().take(1 + usize::from(case.has_plain)) {
            group.bench_function(BenchmarkId::new(side, &case.size), |bencher| {
                let contest = &mut *contest;
                let call: &mut Call = match side {
                    "plain" => contest.plain.as_mut().expect("a plain side"),
                    _ => &mut contest.schedlet,
                };
                bencher.iter_custom(|wanted| {
                    let (calls, began) = (wanted.div_ceil(contest.decisions), Instant::now());
                    (0..calls).for_each(|_| call());
                    began.elapsed().mul_f64(wanted as f64 / (calls * contest.decisions) as f64)
                });
            });
        }
    }
    criterion.final_summary();
}
