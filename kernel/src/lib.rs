//! An embeddable scheduling kernel. The host owns clocks, threads and processes; the kernel only
//! decides. It needs no allocator, never panics, and gives the same answers on every processor.
//!
//! A [`Cluster`] places jobs, evicts fairly and runs rounds. A [`SingleNode`] admits jobs in
//! firmware. [`versions`], [`resize`] and [`cycles`] make decisions that need no cluster, and
//! [`slurm`] translates a Slurm site's policy.
//!
//! # Rounds
//!
//! Submit jobs, and call for a round whenever something has happened. Start what it places, and stop
//! its victims. The feature `alloc` adds `OwnedCluster`, which grows as it needs, so that there is
//! nothing to size.
//!
//! ```
//! # #[cfg(feature = "alloc")] {
//! use schedlet::{Ask, Job, Node, Numbers, OwnedCluster, OwnedRows, Request};
//!
//! const CPU: u32 = 0;
//!
//! let (mut cluster, mut rows) = (OwnedCluster::new()?, OwnedRows::new());
//! cluster.add_node(&Node { key: 7, amounts: &[8], ..Node::default() })?;
//! let six_cpus = cluster.add_request(&Request { amounts: &[Ask::new(CPU, 6)], ..Request::default() })?;
//!
//! let batch = cluster.submit(&Job { preemptible: true, ..Job::new(1, six_cpus) }, 0)?;
//! assert_eq!(cluster.round(0, &mut rows)?.placements[0].job_key, 1);
//!
//! // An urgent job evicts it, and starts once the host has seen it exit.
//! let urgent = cluster.submit(&Job { priority: 5, ..Job::new(2, six_cpus) }, 10)?;
//! for victim in cluster.round(10, &mut rows)?.victims {
//!     cluster.confirm_exit(victim.job)?;
//! }
//! assert_eq!(cluster.round(11, &mut rows)?.placements[0].job_key, 2);
//! let why = cluster.why_waiting_text(batch, &Numbers)?;
//! assert!(why.ends_with("it needs 6 resource 0, with 6 of 8 taken"));
//!
//! // Release each job that ends, and its room goes to the next.
//! cluster.release(urgent)?;
//! assert_eq!(cluster.round(60, &mut rows)?.placements[0].job_key, 1);
//! # }
//! # Ok::<(), schedlet::Error>(())
//! ```
//!
//! # Without an allocator
//!
//! A [`Cluster`] lives in a buffer that the host lends. It runs rounds too, or plans one job at a
//! time for a host that keeps its own queue. A job that does not fit gets a [`Refusal`].
//!
//! ```
//! use schedlet::{Ask, Capacity, Cluster, Job, Node, PlanRows, Request};
//!
//! const CPU: u32 = 0;
//! const CAPACITY: Capacity = Capacity::new(4, 16);
//!
//! let mut buffer = [0; Cluster::bytes(&CAPACITY)];
//! let mut cluster = Cluster::new(&mut buffer, &CAPACITY)?;
//! cluster.add_node(&Node { key: 7, amounts: &[16], ..Node::default() })?;
//!
//! let amounts = [Ask::range(CPU, 2, 64)];
//! let request = cluster.add_request(&Request { amounts: &amounts, ..Request::default() })?;
//! let mut rows = PlanRows::<1, 4, 4>::new();
//! let mut rows = rows.buffer();
//! let plan = cluster.plan(&Job::new(1, request), 0, &mut rows)??;
//! assert_eq!((plan.placements[0].node_key, plan.grants[0].amount), (7, 16));
//! cluster.commit(&plan)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_debug_implementations)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(test)]
extern crate std;

mod error;
mod snapshot;
mod storage;

pub mod cycles;
pub mod resize;
pub mod slurm;
pub mod versions;

mod state;

mod fairness;
mod matching;

mod calendar;
mod preemption;

mod backlog;
mod placement;

mod round;

mod cluster;
mod single_node;

pub mod replay;

mod debug;
#[cfg(feature = "alloc")]
mod owned;

pub use backlog::{Order, Priority};
pub use calendar::Window;
pub use cluster::{AddVersionsError, HostLayout, KindResource, VersionAlternative};
pub use cluster::{Booking, LimitStatus, LongRound, Snapshot, TreeStanding, WindowStatus};
pub use cluster::{
    Cluster, Decision, DeviceStatus, Explanation, JobStatus, Names, NodeStatus, Numbers,
    RequestShape, ResourceStatus, RowsInUse, Seat, write_victim,
};
pub use error::{Error, Result};
pub use fairness::{COST_MAX, Standing, cost, fair_shares};
pub use matching::{CAUSES_MAX, Cause, Causes, Condition, Miss};
#[cfg(feature = "alloc")]
pub use owned::{OwnedCluster, OwnedRows};
pub use placement::{
    ARRANGEMENT_STEPS_MAX, DomainRoom, NodeScore, PlanOptions, Refusal, RefusalReason, Score,
    ScoreInput, VICTIM_STEPS_MAX,
};
pub use preemption::{
    Candidate, Case, FairnessTest, Judge, Ranking, Rules, Verdict, order_victims,
};
pub use round::{Round, RoundOptions, RoundSettings, Shortage, Wait, WaitReason};
pub use single_node::{
    Admission, AdoptedJob, LONE_JOBS_MAX, LoneExplanation, LoneJob, LonePlan, SingleNode,
    SingleNodeCapacity, Tenant,
};
pub use snapshot::SNAPSHOT_VERSION;
pub use state::{
    AMOUNT_MAX, ASKS_MAX, ATTRIBUTES_MAX, Align, Alternative, Ask, CORE_WORDS, CORES_MAX, Capacity,
    CoreUnit, DEPTH_MAX, DEVICE_MEMORY_MAX, DEVICES_MAX, Device, Flag, GANG_MAX, Gang, Grant, Job,
    JobId, JobState, LEVELS_MAX, LIMIT_GROUP_MAX, Label, Level, Limit, LimitId, LimitUse,
    MEMORY_ATTRIBUTE, Measure, Member, NEEDS_MAX, Need, Node, NodeId, ONE, PerDomain, Placement,
    Plan, PlanBuffer, PlanCapacity, PlanRows, Queue, QueueId, RESOURCES_MAX, ROWS_MAX, Request,
    RequestId, Resource, ResourceKind, Selector, SelectorTest, TIME_MAX, TOTAL_MAX, Taint,
    Topology, Victim, VictimReason, WHOLE, WindowId, ZONE_AMOUNTS_MAX, ZONES_MAX, Zone, ZoneAmount,
};
