//! The C face of [`schedlet::slurm`].

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "a block without a comment only hands on pointers that the C caller vouches for"
)]

pub mod limits;
pub mod priority;
