//! Loads forged snapshots, one for each seed, and names the seeds that fail:
//!
//!     cargo run --release --example forge -- 1000000 [FIRST_SEED]

use std::process::ExitCode;

use schedlet_benches::cluster::forgery::{originals, try_forgery};
use schedlet_benches::cluster::simulation::Dice;
use schedlet_benches::random::Random;

fn main() -> ExitCode {
    let number = |index| std::env::args().nth(index).map(|text| text.parse::<u64>());
    let (Some(Ok(count)), Ok(first)) = (number(1), number(2).unwrap_or(Ok(0))) else {
        eprintln!("usage: forge COUNT [FIRST_SEED]");
        return ExitCode::FAILURE;
    };
    let (originals, mut loaded, mut failed) = (originals(60), 0, 0);
    for seed in first..first + count {
        match std::panic::catch_unwind(|| try_forgery(&originals, &mut Dice::Seeded(Random(seed))))
        {
            Ok(was_loaded) => loaded += u64::from(was_loaded),
            Err(_) => {
                eprintln!("seed {seed} failed");
                failed += 1;
            }
        }
    }
    println!(
        "{count} forgeries of {} snapshots: {loaded} loaded, {failed} failed",
        originals.len()
    );
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
