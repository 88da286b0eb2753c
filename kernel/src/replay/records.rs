//! What goes into a replay, and what comes out.

use bytemuck::{CheckedBitPattern, Pod, Zeroable};

use crate::cluster::Cluster;
use crate::round::Round;
use crate::state::{Job, NodeId};

/// One job of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arrival {
    /// The job. Its key is replaced by its index in the trace.
    pub job: Job,
    /// When it is submitted.
    pub submit: u64,
    /// How long it really runs, at speed 1 and full size. No policy sees this before it ends.
    pub run_time: u64,
    /// Whose it is, for learning run times. Users are numbered from 0, below the number of jobs.
    pub user: u32,
    /// How long after its submission it may first start.
    pub delay_ticks: u32,
}

/// A node fails, or comes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, CheckedBitPattern)]
#[repr(C)]
pub struct NodeEvent {
    /// When.
    pub time: u64,
    /// The node.
    pub node: NodeId,
    /// Whether it works from then on.
    pub up: bool,
    /// Leave it 0.
    pub reserved: u32,
}

/// What happens to a cluster. Each list is in order of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trace<'t> {
    /// The jobs.
    pub arrivals: &'t [Arrival],
    /// Failures and repairs.
    pub node_events: &'t [NodeEvent],
}

/// What became of a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Outcome(pub u32);

impl Outcome {
    /// It has not finished. After the replay, that means there never was room for it.
    pub const UNFINISHED: Outcome = Outcome(0);
    /// It ran to its end.
    pub const FINISHED: Outcome = Outcome(1);
    /// It was stopped `STOPS_MAX` times, and given up.
    pub const ABANDONED: Outcome = Outcome(2);
}

/// One job's life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct History {
    /// When it first started.
    pub first_start: u64,
    /// When it last started.
    pub start: u64,
    /// When it ended.
    pub end: u64,
    /// The time from its submission to its last start, less the runs that checkpoints saved.
    pub wait: u64,
    /// How much of that it ran in vain, before being stopped.
    pub lost: u64,
    /// The key of the node that its first member last started on.
    pub node_key: u64,
    /// How often it started.
    pub starts: u32,
    /// How often it was evicted.
    pub evictions: u32,
    /// How many members it gave up while it went on running.
    pub shrinks: u32,
    /// What became of it.
    pub outcome: Outcome,
    /// Room for later fields. Do not name it.
    pub(crate) spare: [u32; 8],
}

/// Why a job's stint ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum StintEnd {
    /// It finished.
    Finished,
    /// It was evicted.
    Evicted,
    /// One of its nodes failed.
    NodeLost,
    /// It went on at another size.
    Resized,
    /// It saved its work for the last time before it was stopped. The next stint is what it lost.
    Checkpointed,
}

/// A stretch of time for which a job ran at one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Stint {
    /// The job's index in the trace.
    pub arrival: u64,
    /// When it began.
    pub start: u64,
    /// When it ended.
    pub end: u64,
    /// Its number of members.
    pub members: u32,
    /// Why it ended.
    pub ended_by: StintEnd,
}

/// Sees more of a replay than its histories keep.
pub trait Observer {
    /// A round has decided. Job keys are indexes in the trace.
    fn round(&mut self, _now: u64, _round: &Round<'_>) {}

    /// A gang has started in a cluster with levels, in so many domains of each, from the widest.
    fn domains(&mut self, _arrival: u64, _counts: &[u32]) {}

    /// A stint has ended.
    fn stint(&mut self, _stint: &Stint) {}

    /// The cluster will stay as it is from `now` until `until`. Read it, and do not change it.
    fn settled(&mut self, _now: u64, _until: u64, _cluster: &mut Cluster<'_>) {}
}

/// A replay in figures. Waits and slowdowns are those of the jobs that have finished.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Summary {
    /// The number of jobs that have finished.
    pub finished: u64,
    /// The number that have not.
    pub unfinished: u64,
    /// From the first submission to the last end.
    pub span: u64,
    /// The sum of the waits.
    pub total_wait: u64,
    /// The longest wait.
    pub longest_wait: u64,
    /// The mean wait.
    pub mean_wait: f64,
    /// The mean of max(1, (end − submit) / max(run, 10 seconds)).
    pub bounded_slowdown: f64,
    /// The number of evictions.
    pub evictions: u64,
    /// The number of members that malleable gangs gave up.
    pub shrinks: u64,
    /// The work of runs that were evicted or lost a node, in ticks of the whole cluster.
    pub lost_work: f64,
}
