//! The C face of [`schedlet::Cluster`], and of the fairness that needs none.

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "a block without a comment only hands on pointers that the C caller vouches for"
)]

pub mod calendar;
pub mod callbacks;
pub mod capacity;
pub mod explain;
pub mod fairness;
pub mod growing;
pub mod handle;
pub mod heap;
pub mod job_records;
pub mod jobs;
pub mod keys;
pub mod levels;
pub mod life;
pub mod limits;
pub mod nodes;
pub mod plan;
pub mod queues;
pub mod requests;
pub mod resources;
pub mod rounds;
pub mod rules;
pub mod snapshot;
pub mod tree;
pub mod zones;
