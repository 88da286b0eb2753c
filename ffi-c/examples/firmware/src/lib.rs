//! A node agent for microcontrollers, and the scenario whose digest is the same everywhere. Both
//! also run on a desktop.

#![cfg_attr(target_os = "none", no_std)]

pub mod agent;
pub mod board;
pub mod builds;
pub mod clock;
pub mod console;
pub mod hardware;
pub mod protocol;
pub mod scenario;
