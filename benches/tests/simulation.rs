//! The first seeds of the cluster's simulation. `examples/simulate.rs` runs any number.

use schedlet_benches::cluster::simulation::{Tally, run_seed};

#[test]
fn the_kernel_agrees_with_the_plain_reference_and_keeps_its_invariants() {
    let mut tally = Tally::new();
    // The later ones each found a fault.
    for seed in (0..50).chain([1033, 1097, 1174, 1280, 1305, 1407, 1819, 1855, 2401, 2413]) {
        run_seed(seed, false, &mut tally);
    }
    // A simulation that reached none of these would pass for the wrong reason.
    for event in [
        "plans in free room",
        "plans that evict",
        "plans of gangs that evict",
        "plans that shrink",
        "refusals for now",
        "refusals for ever",
        "stale plans",
        "failed calls",
        "copy",
        "starts by rounds",
        "evictions by rounds",
    ] {
        assert!(tally.get(event).is_some_and(|&count| count >= 10), "{event}: {tally:?}");
    }
}
