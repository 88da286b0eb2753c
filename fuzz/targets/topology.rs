//! The simulation of levels and zones, with the fuzzer's bytes as its dice.

#![no_main]

use schedlet_benches::cluster::simulation::{Dice, Tally, topology};

libfuzzer_sys::fuzz_target!(|tape: &[u8]| {
    topology::run(Dice::Tape(tape), std::env::var_os("TRACE").is_some(), &mut Tally::new());
});
