//! The plain reference and workloads of [`schedlet::cycles`].

pub mod plain;
pub mod simulation;
pub mod workload;
