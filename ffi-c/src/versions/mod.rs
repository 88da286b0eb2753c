//! Application planning. Classes and applications are only read once built, so threads can share
//! them.

mod application;
mod boinc_classes;
mod boinc_host;
mod classes;
mod cluster;
mod host;

pub use application::*;
pub use boinc_classes::*;
pub use boinc_host::*;
pub use classes::*;
pub use cluster::*;
pub use host::*;
