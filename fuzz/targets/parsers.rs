//! All that the kernel parses: BOINC's tags and hosts, DMR's variables, and saved states.

#![no_main]

use schedlet::resize::{
    BuiltinPolicy, ResizePolicyKind, ResizePolicySettings, Resizer, ResizerSettings,
};
use schedlet_c as _;

#[link(name = "callers", kind = "static")]
unsafe extern "C" {
    fn parse_boinc(tape: *const u8, len: usize);
    fn parse_saved(tape: *const u8, len: usize);
}

fn parse_environment(text: &[u8]) {
    let values: Vec<_> = text.split(|&byte| byte == 0).collect();
    let lookup = |name: &std::ffi::CStr| values.get(name.count_bytes() % values.len());
    if let Ok(settings) = ResizerSettings::default().or_environment(lookup) {
        let _ = Resizer::new(1, &settings);
    }
    for kind in (0..).map_while(ResizePolicyKind::from_repr) {
        if let Ok(settings) = ResizePolicySettings::default().or_environment(kind, lookup) {
            let _ = BuiltinPolicy::new(kind, &settings);
        }
    }
}

libfuzzer_sys::fuzz_target!(|tape: &[u8]| {
    let Some((&choice, tape)) = tape.split_first() else { return };
    let parse = match choice % 8 {
        0 => return parse_environment(tape),
        1 => parse_saved,
        _ => parse_boinc,
    };
    // SAFETY: the tape lasts for the call.
    unsafe { parse(tape.as_ptr(), tape.len()) }
});
