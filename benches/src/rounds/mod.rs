//! Rounds and replay: logs on one pool of processors, and a generated GPU cluster.

pub mod busy;
pub mod calendar;
pub mod growth;
pub mod plain;
pub mod pool;
pub mod tree;

use schedlet::replay::{History, Replay, ReplayOptions, ReplaySettings, Summary, Trace};
use schedlet::{Capacity, Cluster, Error, PlanRows, Result};

/// Replays a whole trace, in a larger copy of the cluster if the backlog outgrows it.
pub fn replay(
    cluster: &mut Cluster<'_>,
    trace: Trace<'_>,
    settings: &ReplaySettings,
    options: &mut ReplayOptions<'_>,
) -> Result<(Vec<History>, Summary)> {
    let mut buffer = vec![0; Replay::bytes(cluster, &trace)];
    let mut histories = vec![History::default(); trace.arrivals.len()];
    let mut replay = Replay::new(&mut buffer, cluster, trace, &mut histories, settings)?;
    let mut rows = Box::new(PlanRows::<256, 2048, 512>::new());
    match replay.run(cluster, options, &mut rows.buffer()) {
        Err(Error::JobsFull) => {
            let larger = Capacity { jobs: trace.arrivals.len(), ..*cluster.capacity() };
            let mut buffer = vec![0; Cluster::bytes(&larger)];
            replay.run(
                &mut cluster.copy_into(&mut buffer, &larger)?,
                options,
                &mut rows.buffer(),
            )?
        }
        outcome => outcome?,
    };
    let summary = replay.summary();
    Ok((histories, summary))
}
