//! Rounds over a long backlog, and whole replays. A decision is one job's way through.

use std::collections::VecDeque;

use schedlet::replay::Policy;
use schedlet::{Capacity, Cluster, Job, JobId};

use super::{Case, Contest, in_turn};
use crate::cluster::Kernel;
use crate::random::Random;
use crate::rounds::busy::Busy;
use crate::rounds::plain;
use crate::rounds::pool::Log;

pub(super) fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (feature, queues) in [("round_waiting", 100), ("round_waiting_1000_queues", 1000)] {
        let case = |waiting| Case::new(feature, waiting, move || backlog(waiting, queues)).alone();
        cases.extend([10_000, 100_000, 1_000_000].map(case));
    }
    for processors in [128, 16_384] {
        let generate = move || Log::generate(&mut Random(1), processors, 30_000, 36_000, 90);
        cases.push(Case::new("replay", processors, move || replay(generate())));
    }
    if std::env::var_os("SCHEDLET_DATA").is_some() {
        let case = |name| Case::new("replay", name, move || replay(Log::reference(name).unwrap()));
        cases.extend(["KTH-SP2", "CEA-curie"].map(case));
    }
    cases
}

/// On 1,000 full nodes, a call ends the oldest job and makes a round. Jobs arrive as they start.
fn backlog(waiting: usize, queues: usize) -> Contest {
    let busy = Busy { nodes: 1000, jobs: 1 << 16, queues, backlog: 0 };
    let capacity = Capacity { jobs: waiting + 30_000, ..busy.capacity() };
    let Kernel { mut cluster, mut rows } = Kernel::new(&capacity);
    let arrivals = busy.generate(&mut Random(1), &mut cluster);
    let fixed = |job| Job { preemptible: false, priority: 0, ..job };
    let mut job = in_turn(arrivals.iter().map(|arrival| fixed(arrival.job)));
    let (mut running, mut missing, mut now) = (VecDeque::<JobId>::new(), waiting, 0);
    let mut step = move || {
        (0..missing).for_each(|_| _ = cluster.submit(&job(), now).unwrap());
        running.pop_front().into_iter().for_each(|id| cluster.release(id).unwrap());
        now += 1;
        let (round, before) = (cluster.round(now, &mut rows).unwrap(), running.len());
        running.extend(round.starts().map(|placements| placements[0].job));
        missing = running.len() - before;
    };
    (0..1000).for_each(|_| step());
    Contest::of(Cluster::bytes(&capacity), step)
}

/// A call replays a log under EASY backfilling.
fn replay(log: Log) -> Contest {
    let (decisions, copy) = (log.jobs.len() as u64, log.clone());
    let contest = Contest::of(0, move || log.replay(Policy::Easy));
    Contest { decisions, ..contest.against(move || plain::start_times(&copy, true)) }
}
