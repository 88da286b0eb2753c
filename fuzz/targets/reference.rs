//! The cluster's simulation, with the fuzzer's bytes as its dice.

#![no_main]

use schedlet_benches::cluster::simulation::{Dice, Tally, run};

libfuzzer_sys::fuzz_target!(|tape: &[u8]| {
    run(Dice::Tape(tape), std::env::var_os("TRACE").is_some(), &mut Tally::new());
});
