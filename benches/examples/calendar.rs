//! Prints the time of a booking and the mean promised start, beside Fluxion's recorded ones.

use std::time::{Duration, Instant};

use schedlet_benches::cluster::{Kernel, Memory};
use schedlet_benches::rounds::calendar::{Bookings, start_or_book};

/// Whether jobs are whole, the nodes and bookings, and Fluxion's best microseconds and mean start.
const CASES: [(bool, usize, usize, f64, Option<f64>); 7] = [
    (false, 1000, 1000, 4200.0, Some(31_217.0)),
    (false, 1000, 10_000, 21_300.0, None),
    (false, 10_000, 1000, 12_900.0, Some(5158.0)),
    (true, 1000, 1000, 46.0, Some(42_610.0)),
    (true, 1000, 10_000, 152.0, None),
    (true, 10_000, 1000, 128.0, Some(7621.0)),
    (true, 10_000, 10_000, 169.0, None),
];
const REPEATS: usize = 5;

/// The mean microseconds of a booking, and its mean start.
fn run(workload: Bookings) -> (f64, f64) {
    let mut memory = Memory::default();
    let Kernel { mut cluster, mut rows } =
        Kernel::new_in(&mut memory, &workload.capacity()).unwrap();
    let (mut booker, mut time, mut starts) =
        (workload.begin(&mut cluster), Duration::ZERO, Vec::new());
    while starts.len() < workload.bookings {
        let (job, began) = (booker.job(&mut cluster), Instant::now());
        if let Some(start) = start_or_book(&mut cluster, &job, &mut rows) {
            time += began.elapsed();
            starts.push(start);
        }
    }
    let count = starts.len() as f64;
    (time.as_secs_f64() * 1e6 / count, starts.iter().sum::<u64>() as f64 / count)
}

fn main() {
    println!(
        "| Jobs | Nodes | Bookings | A booking | Fluxion | Ratio | Mean start | Fluxion's |\n{}|",
        "|---".repeat(8)
    );
    for (is_whole, nodes, bookings, peer_time, peer_start) in CASES {
        let mut runs = [(); REPEATS].map(|()| run(Bookings { nodes, bookings, is_whole }));
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ((time, start), kind) = (runs[REPEATS / 2], if is_whole { "Whole" } else { "Mixed" });
        let peer_start = peer_start.map(|start| format!("{start} s")).unwrap_or_default();
        println!(
            "| {kind} | {nodes} | {bookings} | {time:.1} µs | {peer_time} µs | {:.1} | {start:.0} s | {peer_start} |",
            peer_time / time
        );
    }
}
