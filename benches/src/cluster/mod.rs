//! The cluster's plain reference and simulation, forged snapshots, and a kernel that comes with its own memory.

pub mod forgery;
pub mod plain;
pub mod simulation;

mod owned;

pub use owned::{Kernel, Memory};
