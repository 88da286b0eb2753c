//! Runs the cluster's simulation for a number of operations, or traces one seed:
//!
//!     cargo run --release --example simulate -- 100000000 [FIRST_SEED]
//!     cargo run --example simulate -- trace SEED
//!
//! With `topology` as the first argument, it is the simulation of levels and zones.

use std::process::ExitCode;

use schedlet_benches::cluster::simulation::{Tally, run_seed, run_topology_seed};

/// A run stops once this many seeds have failed.
const FAILURES_MAX: u32 = 10;

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1).peekable();
    let has_topology = arguments.next_if_eq("topology").is_some();
    let run_seed = if has_topology { run_topology_seed } else { run_seed };
    let arguments: Vec<_> = arguments.collect();
    let number = |index: usize| arguments.get(index).map(|text| text.parse::<u64>());
    let mut tally = Tally::new();
    let (wanted, first) = match (number(0), number(1).unwrap_or(Ok(0))) {
        (Some(Ok(wanted)), Ok(first)) => (wanted, first),
        (_, Ok(seed)) if arguments.first().is_some_and(|word| word == "trace") => {
            run_seed(seed, true, &mut tally);
            return ExitCode::SUCCESS;
        }
        _ => {
            eprintln!("usage: simulate [topology] (OPERATIONS [FIRST_SEED] | trace SEED)");
            return ExitCode::FAILURE;
        }
    };
    let (mut done, mut seed, mut failures) = (0, first, 0);
    while done < wanted && failures < FAILURES_MAX {
        let run = std::panic::AssertUnwindSafe(|| run_seed(seed, false, &mut tally));
        match std::panic::catch_unwind(run) {
            Ok(operations) => done += operations,
            Err(_) => failures += 1,
        }
        seed += 1;
    }
    tally.iter().for_each(|(event, count)| println!("{count:>12}  {event}"));
    println!("{done} operations in the seeds from {first} below {seed}; {failures} seeds failed");
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
