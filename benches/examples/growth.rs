//! Prints what a job costs to replay at one size, and at ten times that size.

use std::time::Instant;

use schedlet_benches::rounds::growth::Growth;

const CASES: [(Growth, &str, usize); 4] = [
    (Growth::Array, "Jobs, each with its own memory figure", 4000),
    (Growth::Gangs, "Gangs, each with its own memory figure", 1000),
    (Growth::Users, "Users", 50),
    (Growth::Cores, "Cores and jobs on one node", 1000),
];
const REPEATS: usize = 3;

fn microseconds_for_a_job(growth: Growth, size: usize) -> f64 {
    let seconds = [(); REPEATS].map(|()| {
        let began = Instant::now();
        assert_eq!(growth.replay(size).unfinished, 0);
        began.elapsed().as_secs_f64()
    });
    seconds.into_iter().fold(f64::MAX, f64::min) * 1e6 / growth.jobs(size) as f64
}

fn main() {
    println!("| What grows | From | A job | At ten times | Ratio |\n{}|", "|---".repeat(5));
    for (growth, name, size) in CASES {
        let [small, large] = [size, 10 * size].map(|size| microseconds_for_a_job(growth, size));
        println!("| {name} | {size} | {small:.1} µs | {large:.1} µs | {:.1} |", large / small);
    }
}
