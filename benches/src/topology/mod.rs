//! Workloads for clusters with levels and nodes with zones.

pub mod churn;
pub mod fabric;
pub mod zoned;
