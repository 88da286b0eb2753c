//! A job as the host describes it.

use bytemuck::{Pod, Zeroable};

use super::{LimitId, QueueId, RequestId};

/// Work to be placed. Only `request` is required.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Job {
    /// The host's name for it, which comes back in every result.
    pub key: u64,
    /// What it asks for: a plain request, alternatives or a gang.
    pub request: RequestId,
    /// Whose share it counts against. It must be a leaf.
    pub queue: QueueId,
    /// Larger is more urgent. A job can evict jobs of lower priority.
    pub priority: i32,
    /// Whether it may be evicted.
    pub preemptible: bool,
    /// The longest that it should run, in ticks at speed 1; 0 if that is unknown.
    pub time_limit: u64,
    /// The least time limit with which a round may start it, if it cannot start with its own; 0 for
    /// none.
    pub time_limit_min: u64,
    /// Among the waiting jobs of its queue and priority, the lowest rank goes first.
    pub rank: i32,
    /// For a malleable gang, the size down to which it may be shrunk for others; otherwise 0.
    pub members_min: u32,
    /// The advance reservation whose room it may use; 0 for none.
    pub access: u32,
    /// The limit, or the group of limits, that it counts in; the default id for none.
    pub limits: LimitId,
    /// The usage that each tick of its run adds to its queue under the multifactor order. Without a
    /// rate, it adds its cost in thousandths of the cluster.
    pub billing: Option<f32>,
}

/// No cluster takes a rate that is not a number.
impl Eq for Job {}

impl Job {
    /// A job of the default queue that is never evicted.
    pub fn new(key: u64, request: RequestId) -> Self {
        Self { key, request, ..Self::default() }
    }
}

/// Where a job is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct JobState(pub u32);

impl JobState {
    /// Submitted, and holding nothing.
    pub const WAITING: JobState = JobState(0);
    /// Given its room by a round, which will tell it to start once the victims there have exited.
    pub const CLAIMING: JobState = JobState(1);
    /// Started.
    pub const RUNNING: JobState = JobState(2);
    /// Evicted by a round, or a gang that has lost a node. It holds its room until the host confirms
    /// that it has exited.
    pub const EXITING: JobState = JobState(3);
    /// Started, and then suspended by the host. It holds only part of its room.
    pub const SUSPENDED: JobState = JobState(4);
}
