//! Times one replay of the busy GPU cluster: `replay NODES JOBS BACKLOG`.

use std::time::Instant;

use schedlet::Cluster;
use schedlet::replay::{Policy, ReplayOptions, ReplaySettings, Trace};
use schedlet_benches::random::Random;
use schedlet_benches::rounds::busy::Busy;
use schedlet_benches::rounds::replay;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let numbers: Vec<usize> =
        std::env::args().skip(1).map(|word| word.parse()).collect::<Result<_, _>>()?;
    let [nodes, jobs, backlog] = numbers[..] else {
        return Err("usage: replay NODES JOBS BACKLOG".into());
    };
    let busy = Busy { nodes, jobs, queues: 100, backlog };
    let mut buffer = vec![0; Cluster::bytes(&busy.capacity())];
    let mut cluster = Cluster::new(&mut buffer, &busy.capacity())?;
    let arrivals = busy.generate(&mut Random(1), &mut cluster);
    let (trace, settings) = (
        Trace { arrivals: &arrivals, node_events: &[] },
        ReplaySettings { policy: Policy::Fair, ..ReplaySettings::default() },
    );
    let began = Instant::now();
    let (_, summary) = replay(&mut cluster, trace, &settings, &mut ReplayOptions::default())?;
    let (seconds, waiting) = (began.elapsed().as_secs_f64(), summary.total_wait / summary.span);
    println!(
        "{seconds:.1} s, {:.1} µs a job; {waiting} jobs waiting on average, {} evictions, {} unfinished",
        seconds * 1e6 / jobs as f64,
        summary.evictions,
        summary.unfinished
    );
    Ok(())
}
