//! Snapshots that the fuzzer's bytes change, and that then get a right checksum.

#![no_main]

use std::sync::LazyLock;

use schedlet_benches::cluster::forgery::{originals, try_forgery};
use schedlet_benches::cluster::simulation::Dice;

static ORIGINALS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| originals(12));

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&ORIGINALS); }, |tape: &[u8]| {
    try_forgery(&ORIGINALS, &mut Dice::Tape(tape));
});
