//! The cluster's plain reference, exhaustive searches and simulation, forged snapshots, and a kernel
//! that comes with its own memory.

pub mod exhaustive;
pub mod forgery;
pub mod plain;
pub mod simulation;

mod owned;

pub use owned::{Kernel, Memory};
