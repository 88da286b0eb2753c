//! The C interface. It translates and never decides; `preamble.h` states the conventions.

#![no_std]
#![allow(clippy::missing_safety_doc, reason = "the header's preamble states the one contract")]

#[cfg(not(all(feature = "runtime", panic = "abort")))]
extern crate std;

mod guarded;
mod pointers;
#[cfg(all(feature = "runtime", panic = "abort"))]
mod runtime;
mod spare;
mod text;

pub mod status;

pub mod cluster;

pub mod cycles;

pub mod replay;
pub mod replay_records;

pub mod resize;

pub mod single_node;

pub mod slurm;

pub mod versions;
