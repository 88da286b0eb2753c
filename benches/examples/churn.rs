//! Prints how close gangs lie under churn, as the mean over seeds 1 to 20 or to the argument.

use std::time::Instant;

use schedlet_benches::topology::churn::{JOBS, Quality, run};

fn main() {
    let seeds = std::env::args().nth(1).map_or(20, |count| count.parse().expect("a number"));
    let began = Instant::now();
    let runs: Vec<_> = (1..=seeds).map(|seed| run(seed, JOBS)).collect();
    let mean = |figure: fn(&Quality) -> f64| runs.iter().map(figure).sum::<f64>() / seeds as f64;
    println!("| Racks | Blocks | Wait | Time for each job |\n|---|---|---|---|");
    println!(
        "| {:.3} | {:.3} | {:.1} min | {:.0} µs |",
        mean(|it| it.racks),
        mean(|it| it.blocks),
        mean(|it| it.wait),
        began.elapsed().as_secs_f64() * 1e6 / (seeds as f64 * JOBS as f64),
    );
}
