//! Every decision of a cluster, the obvious way: look at each node, sort each node's jobs. It gives
//! the kernel's exact answers, and trusts its input.
//!
//! Nodes, queues, requests and jobs are numbered by the slots of the kernel's ids. For a benchmark,
//! build a cluster, take [`Plain::of`] it, and time [`Plain::plan`], [`Plain::commit`] and
//! [`Plain::release`].

mod arrange;
mod contest;
mod cover;
mod evict;
mod fairness;
mod finish;
mod fractions;
mod gang;
mod jobs;
mod learned;
mod limits;
mod matching;
mod never;
mod outcome;
mod partitions;
mod planner;
mod request;
pub mod round;
mod score;
mod state;
mod tree;
mod victims;

pub use fairness::Shares;
pub use limits::{Cap, Limits, Owner, ticks_asked};
pub use outcome::{Grant, HeldDevice, Placement, Plan, Victim};
pub use planner::{Case, Options};
pub use request::{Group, Shape, Way};
pub use state::{DeviceState, JobRecord, Machine, Member, Plain, Room, Stock};
pub use tree::Account;
