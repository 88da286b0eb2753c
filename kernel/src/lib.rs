//! An embeddable scheduling kernel. The host owns clocks, threads and processes; the kernel only
//! decides. It never allocates or panics, and gives the same answers on every processor.
//!
//! A [`Cluster`] places jobs, evicts fairly and runs rounds. [`versions`], [`resize`] and
//! [`cycles`] make decisions that need no cluster.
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
//! match cluster.plan(&Job::new(1, request), 0, &mut rows.buffer())? {
//!     Ok(plan) => {
//!         assert_eq!((plan.placements[0].node_key, plan.grants[0].amount), (7, 16));
//!         cluster.commit(&plan)?;
//!     }
//!     Err(refusal) => panic!("{refusal:?}"),
//! }
//! # Ok::<(), schedlet::Error>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_debug_implementations)]

#[cfg(test)]
extern crate std;

mod error;
mod storage;

pub mod cycles;
pub mod resize;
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

pub use backlog::Order;
pub use calendar::Window;
pub use cluster::{AddVersionsError, HostLayout, KindResource, VersionAlternative};
pub use cluster::{Booking, WindowStatus};
pub use cluster::{
    Cluster, Decision, DeviceStatus, Explanation, JobStatus, Names, NodeStatus, Numbers,
    RequestShape, ResourceStatus, RowsInUse, Seat, write_victim,
};
pub use error::{Error, Result};
pub use fairness::{COST_MAX, Standing, cost, fair_shares};
pub use matching::{CAUSES_MAX, Cause, Causes, Condition, Miss};
pub use placement::{
    ARRANGEMENT_STEPS_MAX, NodeScore, PlanOptions, Refusal, RefusalReason, Score, ScoreInput,
};
pub use preemption::{
    Candidate, Case, FairnessTest, Judge, Ranking, Rules, Verdict, order_victims,
};
pub use round::{Round, RoundOptions, RoundSettings, Shortage, Wait, WaitReason};
pub use single_node::{
    Admission, AdoptedJob, LONE_JOBS_MAX, LoneExplanation, LoneJob, LonePlan, SingleNode,
    SingleNodeCapacity, Tenant,
};
pub use state::{
    AMOUNT_MAX, ASKS_MAX, ATTRIBUTES_MAX, Alternative, Ask, Capacity, DEVICE_MEMORY_MAX,
    DEVICES_MAX, Device, Flag, GANG_MAX, Gang, Grant, Job, JobId, JobState, Label,
    MEMORY_ATTRIBUTE, Member, NEEDS_MAX, Need, Node, NodeId, ONE, Placement, Plan, PlanBuffer,
    PlanRows, Queue, QueueId, RESOURCES_MAX, ROWS_MAX, Request, RequestId, Resource, ResourceKind,
    Selector, SelectorTest, TIME_MAX, TOTAL_MAX, Taint, Victim, VictimReason, WHOLE, WindowId,
};
