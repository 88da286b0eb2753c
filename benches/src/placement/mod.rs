//! Workloads for placement, generated or from Alibaba's trace, and the experiments run on them.

pub mod alibaba;

mod experiments;
mod farm;
mod workload;

pub use experiments::{Outcome, Traffic, churn, fill};
pub use farm::{CPU, Farm, GPU, MEMORY, MODEL, Placer, PlainFarm};
pub use workload::{Machine, Mix, Shape, Workload};
