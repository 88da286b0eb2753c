//! Prints how well each score packs: the figures of docs/figures.md.

use schedlet::Score;
use schedlet_benches::cluster::Memory;
use schedlet_benches::placement::{Farm, Mix, Workload, alibaba, churn, fill};

const SCORES: [Score; 3] = [Score::Learned, Score::FirstFit, Score::BestFit];

/// A row with each score's means over some workloads.
fn row(name: &str, workloads: &[Workload], measure: impl Fn(&mut Farm, &Workload) -> [f64; 2]) {
    print!("| {name} |");
    for score in SCORES {
        let mut means = [0.0; 2];
        for workload in workloads {
            let memory = &mut Memory::default();
            let figures = measure(&mut Farm::new(memory, workload, score).unwrap(), workload);
            means = [0, 1].map(|index| means[index] + figures[index] / workloads.len() as f64);
        }
        print!(" {:.2} / {:.2} |", means[0], means[1]);
    }
    println!();
}

fn main() {
    println!("Fills, % allocated at 100% / 130% arrived: {SCORES:?}");
    for (list, _) in alibaba::LISTS {
        let Some(workloads) = alibaba::read(list) else { break };
        row(list, &workloads, |farm, workload| fill(farm, workload));
    }
    let mixes: [&[Mix]; 6] = [
        &[Mix::Mixed],
        &[Mix::Inference],
        &[Mix::Training],
        &[Mix::NoDevices],
        &[Mix::Inference, Mix::Training],
        &[Mix::Training, Mix::Inference],
    ];
    for load in [1.0, 0.9] {
        println!("Jobs that leave, at a load of {load}, % allocated / % of jobs refused");
        for mixes in mixes {
            // The score's constants were chosen on the seeds below 10.
            let generate = |seed| Workload::generate(seed, 300, mixes, 20_000 / mixes.len());
            row(
                &format!("{mixes:?}"),
                &(100..110).map(generate).collect::<Vec<_>>(),
                |farm, jobs| {
                    let outcome = churn(farm, jobs, load);
                    [outcome.allocated, outcome.refused]
                },
            );
        }
    }
}
