//! Should this job grow, shrink or stay? The plain reference, and simulated jobs.

pub mod plain;
pub mod scaling;
