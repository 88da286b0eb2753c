//! A call plans the next request with evictions, under the default rules.

use schedlet::Cluster;

use super::{Case, Contest, in_turn};
use crate::cluster::Kernel;
use crate::preemption::workload::{NOW, Variant, Workload};

/// How many jobs end, and how many start, between two decisions in a changing cluster.
const CHANGES: usize = 8;

pub(super) fn cases() -> Vec<Case> {
    let case = |feature, variant, nodes, members| {
        Case::new(feature, format!("{nodes}x{members}"), move || {
            let mut workload = Workload::new(variant, nodes, members).unwrap();
            let (mut plain, mut job) =
                (workload.plain().unwrap(), in_turn(workload.requests.clone()));
            kernel(workload, 0).against(move || plain.plan(&job(), NOW))
        })
    };
    let mut cases = Vec::new();
    for nodes in [100, 1000, 10_000] {
        cases.extend([1, 8].map(|members| case("preempt", Variant::Standard, nodes, members)));
    }
    for (feature, variant) in [
        ("preempt_gpus", Variant::Gpus),
        ("preempt_priced", Variant::Priced),
        ("preempt_no_room", Variant::NoRoom),
        ("preempt_not_fair", Variant::NotFair),
        ("preempt_1000_queues", Variant::Queues),
        ("preempt_gangs", Variant::Gangs),
    ] {
        cases.extend([1000, 10_000].map(|nodes| case(feature, variant, nodes, 1)));
    }
    let changing = || kernel(Workload::new(Variant::Standard, 1000, 1).unwrap(), CHANGES);
    cases.push(Case::new("preempt_changing", "1000x1", changing).alone());
    cases.push(Case::new("preempt_urgent", "10000x4096", urgent_large_gangs).alone());
    cases
}

fn kernel(mut workload: Workload, changes: usize) -> Contest {
    let mut job = in_turn(workload.requests.clone());
    Contest::of(Cluster::bytes(workload.kernel.cluster.capacity()), move || {
        (0..changes).try_for_each(|_| workload.replace_a_job()).unwrap();
        let Kernel { cluster, rows } = &mut workload.kernel;
        cluster.plan(&job(), NOW, rows).unwrap().map(|plan| plan.victims.len())
    })
}

/// Gangs of 4,096 are past their queue's share, so they need a higher priority to start.
fn urgent_large_gangs() -> Contest {
    let mut workload = Workload::new(Variant::Standard, 10_000, 4096).unwrap();
    workload.requests.iter_mut().for_each(|job| job.priority += 1);
    kernel(workload, 0)
}
