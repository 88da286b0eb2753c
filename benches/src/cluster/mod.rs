//! The cluster's plain reference, and a kernel that comes with its own memory.

pub mod plain;

mod owned;

pub use owned::{Kernel, Memory};
