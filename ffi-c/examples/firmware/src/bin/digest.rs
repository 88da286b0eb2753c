//! Prints the scenario's digests with SIMD allowed, and again without.

#![cfg_attr(target_os = "none", no_std, no_main)]

use schedlet_firmware::agent::Status;
use schedlet_firmware::scenario::{self, BUFFER_BYTES};

schedlet_firmware::program!(run);

fn run() -> Result<(), Status> {
    static mut BUFFER: [u8; BUFFER_BYTES] = [0; _];
    let buffer = &raw mut BUFFER;
    // SAFETY: this runs once, and nothing else can name the static.
    let buffer = unsafe { &mut *buffer };
    scenario::run(buffer, true)?;
    scenario::run(buffer, false)
}
