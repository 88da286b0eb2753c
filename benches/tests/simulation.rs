//! The first seeds of the cluster's simulation. `examples/simulate.rs` runs any number.

use schedlet_benches::cluster::simulation::{Tally, run_seed, run_topology_seed};

#[test]
fn the_kernel_agrees_with_the_plain_reference_and_keeps_its_invariants() {
    let mut tally = Tally::new();
    for seed in 0..60 {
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
        "restarts",
        "loads that needed more room",
        "set_past_use",
        "starts by rounds",
        "evictions by rounds",
        "claims compared",
        "shortened starts",
        "resume",
        "resume that is refused",
        "release_member",
        "gangs that survive a node",
        "gangs that exit for a node",
        "exclusive starts",
        "starts that take a pool once",
        "promises kept",
        "promises that gave way to urgency",
        "starts beside a window",
        "starts with access to a window",
        "starts under a cap",
        "starts under a cap on jobs",
        "starts under a parent's cap",
        "starts under a cap that may be overtaken",
        "starts under a limit on amounts",
        "starts under a limit on jobs",
        "starts under a limit on amount × ticks",
        "starts under a limit on a job's amount",
        "starts under a limit on a job's ticks",
        "starts in the fair order",
        "starts by submission",
        "starts by multifactor priority",
        "starts by expected work",
        "starts while over 16 queues wait for one request",
        "evictions for a share in a tree",
        "busy branches that moved",
        "queues that were refused",
        "misuse of a policy",
        "usages compared",
        "ages compared",
        "waits for a cap",
        "waits for a limit",
        "waits behind a held front",
        "waiting jobs found not to fit",
        "early calls that found nothing",
        "calls that spent their budget",
        "calls that filled their rows",
        "rounds left unfinished",
    ] {
        assert!(tally.get(event).is_some_and(|&count| count >= 5), "{event}: {tally:?}");
    }
}

#[test]
fn levels_and_zones_pass_the_audit() {
    let mut tally = Tally::new();
    for seed in 0..150 {
        run_topology_seed(seed, false, &mut tally);
    }
    for event in [
        "gangs in a required domain",
        "gangs in segments",
        "gangs that are spread",
        "unlike members in a domain",
        "gangs in domains with a pool",
        "aligned gangs in domains",
        "growth in a topology",
        "plans that clear a domain",
        "plans that evict for an aligned job",
        "refusals confirmed",
        "older plans with a topology",
        "stale topology plans",
        "altered plans that were refused",
        "aligned bookings that started",
        "aligned claims that started",
        "bookings in domains that started",
        "claims in domains that started",
        "promises kept in a topology",
        "waiting jobs found not to fit a topology",
        "waits for a domain",
        "windows in a topology",
        "updates of nodes in a topology",
        "updates that would move a held core",
        "levels that were in use",
        "members adopted on their cores",
        "resumptions on the same cores",
        "resumptions that found their room taken",
        "restarts with a topology",
        "loads that needed levels or zones",
    ] {
        assert!(tally.get(event).is_some_and(|&count| count >= 5), "{event}: {tally:?}");
    }
}

/// In this world, the victims that a gang's search keeps leave it too little of a pool.
#[test]
fn a_set_of_victims_that_does_not_suffice_is_no_internal_error() {
    assert!(run_topology_seed(510, false, &mut Tally::new()) > 352);
}

/// In this world, a guaranteed job that asks for a machine pool finds a booking in its claim's way.
#[test]
fn no_claim_is_made_and_given_up_for_ever() {
    assert!(run_seed(701_995, false, &mut Tally::new()) > 1000);
}
