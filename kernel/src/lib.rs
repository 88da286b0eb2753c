//! An embeddable scheduling kernel.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(test)]
extern crate std;

mod error;
mod storage;

pub mod cycles;
pub mod resize;
pub mod versions;

pub use error::{Error, Result};
