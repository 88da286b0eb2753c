//! Workload generators and the plain reference: the short, obvious version of each decision,
//! which is the oracle for tests and the baseline for benchmarks.

pub mod cluster;
pub mod cycles;
pub mod placement;
pub mod preemption;
pub mod random;
pub mod resize;
pub mod rounds;
pub mod timing;
pub mod topology;
pub mod versions;

#[cfg(doctest)]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}
