//! The benchmarks time what they claim to, and both sides of each give the same answers.

use schedlet::{RefusalReason, Rules};
use schedlet_benches::cluster::Kernel;
use schedlet_benches::cluster::plain::Plan;
use schedlet_benches::preemption::workload::{NOW, Variant, Workload};

#[test]
fn the_standard_cluster_is_the_one_that_armada_was_timed_on() {
    for (nodes, jobs, total, node, victims) in [
        (100, 2455, [10_226_500, 41_187_328, 200], 57, &[1399, 1411, 1408, 1403][..]),
        (1000, 24_231, [102_783_000, 411_125_760, 2000], 97, &[2385, 2386, 2377, 2370, 2383, 2389]),
    ] {
        let Workload { kernel: Kernel { mut cluster, mut rows }, requests, .. } =
            Workload::new(Variant::Standard, nodes, 1).unwrap();
        assert_eq!(cluster.jobs().count(), jobs);
        assert_eq!([0, 1, 2].map(|resource| cluster.resource(resource).unwrap().capacity), total);
        cluster.set_rules(&Rules::armada());
        let plan = cluster.plan(&requests[0], NOW, &mut rows).unwrap().unwrap();
        assert_eq!(plan.placements[0].node_key, node);
        assert_eq!(Vec::from_iter(plan.victims.iter().map(|victim| victim.key)), victims);
    }
}

#[test]
fn every_variant_is_what_it_says_and_agrees_with_the_plain_reference() {
    use Variant::{Gangs, Gpus, NoRoom, NotFair, Priced, Queues, Standard};
    for variant in [Standard, Gpus, Priced, NoRoom, NotFair, Queues, Gangs] {
        for members in [1, 3] {
            let (mut workload, mut placed) = (Workload::new(variant, 150, members).unwrap(), 0);
            for job in &workload.requests.clone()[..8] {
                if variant == Standard {
                    (0..500).try_for_each(|_| workload.replace_a_job()).unwrap();
                }
                let expected = workload.plain().unwrap().plan(job, NOW);
                let Kernel { cluster, rows } = &mut workload.kernel;
                let decision = cluster.plan(job, NOW, rows).unwrap().map(Plan::from);
                assert_eq!(decision, expected, "{variant:?}");
                match (variant, decision) {
                    (NoRoom, no) => assert_eq!(no.unwrap_err().reason, RefusalReason::NotNow),
                    (NotFair, no) => assert_eq!(no.unwrap_err().reason, RefusalReason::NotFair),
                    (Priced, Ok(plan)) if plan.victims.iter().any(|v| v.price == 0) => {
                        panic!("free")
                    }
                    (_, decision) => placed += usize::from(decision.is_ok()),
                }
            }
            assert!(placed >= 4 || matches!(variant, NoRoom | NotFair), "{variant:?}");
        }
    }
}
