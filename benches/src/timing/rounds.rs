//! Rounds over a long backlog, and whole replays. A decision is one job's way through.

use schedlet::replay::Policy;
use schedlet::{Order, RoundSettings};

use super::{Case, Contest};
use crate::random::Random;
use crate::rounds::plain;
use crate::rounds::pool::Log;
use crate::rounds::tree::Backlog;

pub(super) fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    let flat = Backlog {
        waiting: 1_000_000,
        users: 100,
        depth: 1,
        order: Order::FairShare,
        limits_overtaken: None,
        preempts: false,
    };
    let case = |feature, backlog: Backlog, seconds| {
        Case::new(feature, backlog.waiting, move || rounds(&backlog, seconds)).alone()
    };
    for (feature, users) in [("round_waiting", 100), ("round_waiting_1000_queues", 1000)] {
        cases.extend(
            [10_000, 100_000, 1_000_000]
                .map(|waiting| case(feature, Backlog { waiting, users, ..flat }, 1)),
        );
    }
    let (tree, order) = (Backlog { users: 10_000, depth: 5, ..flat }, Order::Multifactor);
    cases.extend([
        case("round_tree", tree, 1),
        case("round_tree_at_limits", Backlog { limits_overtaken: Some(false), ..tree }, 1),
        case("round_tree_at_limits_overtaken", Backlog { limits_overtaken: Some(true), ..tree }, 1),
        case("round_tree_with_evictions", Backlog { waiting: 100_000, preempts: true, ..tree }, 1),
        case("round_multifactor", Backlog { order, ..flat }, 1),
        case("round_multifactor_tree", Backlog { order, ..tree }, 1),
        case(
            "round_multifactor_tree_with_pass",
            Backlog { order, ..tree },
            RoundSettings::default().period_ticks,
        ),
    ]);
    for processors in [128, 16_384] {
        let generate = move || Log::generate(&mut Random(1), processors, 30_000, 36_000, 90);
        cases.push(Case::new("replay", processors, move || replay(generate())));
    }
    if std::env::var_os("SCHEDLET_DATA").is_some() {
        let case = |name| Case::new("replay", name, move || replay(Log::reference(name).unwrap()));
        cases.extend(["KTH-SP2", "CEA-curie"].map(case));
    }
    cases
}

/// A call ends the oldest job, and makes a round some seconds after the last.
fn rounds(backlog: &Backlog, seconds: u64) -> Contest {
    let mut site = backlog.build();
    Contest::of(site.bytes, move || site.step(seconds))
}

/// A call replays a log under EASY backfilling.
fn replay(log: Log) -> Contest {
    let (decisions, copy) = (log.jobs.len() as u64, log.clone());
    let contest = Contest::of(0, move || log.replay(Policy::Easy));
    Contest { decisions, ..contest.against(move || plain::start_times(&copy, true)) }
}
