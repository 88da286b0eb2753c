//! Replays one busy cluster twice: sized well at the start, and grown from the smallest tables as
//! they fill. `regrown NODES JOBS`.

use std::time::Instant;

use schedlet::replay::{History, Replay, ReplayOptions, ReplaySettings, Trace};
use schedlet::{Capacity, Error, OwnedCluster, Result};
use schedlet_benches::random::Random;
use schedlet_benches::rounds::busy::Busy;

fn time(name: &str, busy: &Busy, capacity: &Capacity) -> Result<Vec<History>> {
    let mut cluster = OwnedCluster::with_capacity(capacity)?;
    let arrivals = cluster.with(|cluster| busy.generate(&mut Random(1), cluster));
    let trace = Trace { arrivals: &arrivals, node_events: &[] };
    let mut buffer = vec![0; Replay::bytes(cluster.view(), &trace)];
    let mut histories = vec![History::default(); busy.jobs];
    let settings = ReplaySettings::default();
    let mut replay = cluster
        .with(|cluster| Replay::new(&mut buffer, cluster, trace, &mut histories, &settings))?;
    let began = Instant::now();
    cluster.call(|cluster, rows| replay.run(cluster, &mut ReplayOptions::default(), rows))?;
    let (elapsed, evictions) = (began.elapsed(), replay.summary().evictions);
    println!("{name}: {elapsed:.2?}, with {evictions} evictions");
    Ok(histories)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let numbers = std::env::args().skip(1).map(|word| word.parse());
    let [nodes, jobs] = numbers.collect::<Result<Vec<usize>, _>>()?[..] else {
        return Err("usage: regrown NODES JOBS".into());
    };
    let busy = Busy { nodes, jobs, queues: 16, backlog: nodes };
    let mut small = Capacity { resources: 3, labels: 0, ..Capacity::new(1, 1) };
    while small.nodes < nodes || small.requests < 200 {
        let full = if small.nodes < nodes { Error::NodesFull } else { Error::RequestsFull };
        small = small.grown(full).ok_or(full)?;
    }
    let sized = time("sized well", &busy, &busy.capacity())?;
    assert!(time("grown", &busy, &small)? == sized);
    Ok(())
}
