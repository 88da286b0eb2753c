//! The clusters on which preemption is timed.

pub mod workload;
