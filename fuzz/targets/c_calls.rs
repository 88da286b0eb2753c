//! Sequences of calls from C, with stale ids, hostile numbers and callbacks that misbehave.

#![no_main]

use schedlet_c as _;

#[link(name = "callers", kind = "static")]
unsafe extern "C" {
    fn call_cluster(tape: *const u8, len: usize);
    fn call_alone(tape: *const u8, len: usize);
}

libfuzzer_sys::fuzz_target!(|tape: &[u8]| {
    let Some((&choice, tape)) = tape.split_first() else { return };
    let call = if choice % 4 == 0 { call_alone } else { call_cluster };
    // SAFETY: the tape lasts for the call.
    unsafe { call(tape.as_ptr(), tape.len()) }
});
