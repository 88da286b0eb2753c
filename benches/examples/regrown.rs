//! Replays one busy cluster twice: sized well at the start, and grown from the smallest tables as
//! they fill. `regrown NODES JOBS`.

use std::time::Instant;

use schedlet::replay::{History, Replay, ReplayOptions, ReplaySettings, Trace};
use schedlet::{Capacity, Cluster, Error, PlanRows, Result};
use schedlet_benches::random::Random;
use schedlet_benches::rounds::busy::Busy;

/// Goes on in ever larger copies, and returns their number.
fn finish(replay: &mut Replay<'_>, cluster: &mut Cluster<'_>) -> Result<u32> {
    let mut rows = Box::new(PlanRows::<256, 2048, 512>::new());
    let Err(error) = replay.run(cluster, &mut ReplayOptions::default(), &mut rows.buffer()) else {
        return Ok(0);
    };
    let capacity = cluster.capacity().grown(error).ok_or(error)?;
    let mut buffer = vec![0; Cluster::bytes(&capacity)];
    Ok(1 + finish(replay, &mut cluster.copy_into_zeros(&mut buffer, &capacity)?)?)
}

fn time(name: &str, busy: &Busy, capacity: &Capacity) -> Result<Vec<History>> {
    let mut buffer = vec![0; Cluster::bytes(capacity)];
    let cluster = &mut Cluster::new_in_zeros(&mut buffer, capacity)?;
    let trace = Trace { arrivals: &busy.generate(&mut Random(1), cluster), node_events: &[] };
    let mut buffer = vec![0; Replay::bytes(cluster, &trace)];
    let mut histories = vec![History::default(); busy.jobs];
    let settings = ReplaySettings::default();
    let mut replay = Replay::new(&mut buffer, cluster, trace, &mut histories, &settings)?;
    let (began, copies) = (Instant::now(), finish(&mut replay, cluster)?);
    let (elapsed, evictions) = (began.elapsed(), replay.summary().evictions);
    println!("{name}: {elapsed:.2?}, with {copies} copies and {evictions} evictions");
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
