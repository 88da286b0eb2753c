//! What users of other schedulers reported, under the default rules.

use schedlet::{
    Ask, Device, Gang, Job, JobId, Need, Numbers, ONE, QueueId, RefusalReason, Resource,
    VictimReason, write_victim,
};

use crate::site::{CPU, GPU, LICENCE, Site, ZONE};

#[test]
fn p1_a_gang_goes_to_the_idle_zone() {
    for idle_zone in [1, 2] {
        let mut site = Site::new();
        let (batch, urgent) = (site.queue(), site.queue());
        let nodes = [1, 1, 2, 2].map(|zone| (site.zoned_node(4, zone), zone));
        for (node, _) in nodes.into_iter().filter(|&(_, zone)| zone != idle_zone) {
            site.fill(node, batch, 0, &[4]);
        }
        let gang = site.gang_with(2, 4, Gang { uniform_label: Some(ZONE), ..Gang::default() });
        let job = site.job(urgent, 1, gang);
        let outcome = site.place(&job).unwrap();
        assert_eq!(outcome.victims, []);
        assert!(outcome.nodes().iter().all(|&node| nodes.contains(&(node, idle_zone))));
    }
}

#[test]
fn p2_a_job_that_lacks_only_a_gpu_evicts_one_job() {
    let mut site = Site::new();
    let (batch, node) = (site.queue(), site.gpu_node(12, &[Device::new(GPU, 0, 16)]));
    site.fill(node, batch, 0, &[1; 11]);
    let request = site.request(&[Ask::new(CPU, 1)], &[Need::new(GPU, 1)]);
    let holder = site.run(node, batch, 0, request);
    let job = site.job(batch, 1, request);
    assert_eq!(site.place(&job).unwrap().evicted(), [holder]);
}

#[test]
fn p3_evictions_that_lead_nowhere_never_happen() {
    let mut site = Site::new();
    let (batch, too_small, enough) = (site.queue(), site.node(4), site.node(4));
    site.fill(too_small, batch, 0, &[1, 1]);
    site.fill(too_small, batch, 5, &[2]);
    let needed = site.fill(enough, batch, 0, &[1, 1, 1, 1]);
    let gang = site.gang(2, 4);
    let gang = site.job(batch, 1, gang);
    let refusal = site.place(&gang).unwrap_err();
    assert_eq!((refusal.reason, refusal.members_placed), (RefusalReason::NotNow, 1));
    assert_eq!((site.cluster.jobs().count(), site.held(batch)), (7, 8));

    let job = site.cpu_job(batch, 1, 4);
    assert_eq!(site.place(&job).unwrap().evicted(), needed);
    assert_eq!(site.cluster.node_jobs(too_small).unwrap().count(), 3);
}

/// Eight slots that one queue has filled with four gangs of two, and an equal queue with nothing.
fn four_gangs_of_two() -> (Site<'static>, Vec<(JobId, Job)>, QueueId) {
    let mut site = Site::new();
    let (first, second, pair) = (site.queue(), site.queue(), site.gang(2, 1));
    let gangs = (0..4).map(|_| {
        let (nodes, job) = ([site.node(1), site.node(1)], site.job(first, 0, pair));
        (site.adopt(&job, &nodes), job)
    });
    let gangs = gangs.collect();
    (site, gangs, second)
}

#[test]
fn p4_a_gang_takes_its_share_from_other_gangs_once() {
    for size in [4, 3] {
        let (mut site, gangs, second) = four_gangs_of_two();
        let gang = site.gang(size, 1);
        let job = site.job(second, 0, gang);
        let evicted = site.place(&job).unwrap().evicted();
        assert_eq!((evicted.len(), site.held(second)), (2, size.into()));
        let victims = || gangs.iter().filter(|(id, _)| evicted.contains(id));
        for (_, victim) in victims() {
            assert_eq!(site.refusal(victim), RefusalReason::NotFair);
        }
        for (_, victim) in victims() {
            site.cluster.submit(victim, 0).unwrap();
        }
        let round = site.cluster.round(1, &mut site.rows).unwrap();
        assert_eq!((round.placements.len(), round.victims.len()), (0, 0));
    }
}

#[test]
fn p5_no_victim_can_evict_the_job_that_displaced_it() {
    let mut site = Site::new();
    let (first, second, node) = (site.queue(), site.queue(), site.node(12));
    let large = site.fill(node, first, 0, &[1, 1, 5, 5])[2];
    let victim = site.cluster.job(large).unwrap().spec;
    let job = site.cpu_job(second, 0, 5);
    // The two small jobs are first in line, and are spared.
    assert_eq!(site.place(&job).unwrap().evicted(), [large]);
    assert_eq!(site.refusal(&victim), RefusalReason::NotFair);
}

#[test]
fn p6_a_queue_over_its_share_takes_nothing_from_one_under() {
    let mut site = Site::new();
    let (over, under, node) = (site.queue(), site.queue(), site.node(10));
    site.fill(node, over, 0, &[3, 3, 3]);
    let small = site.fill(node, under, 0, &[1]);
    let job = site.cpu_job(over, 0, 1);
    assert_eq!(site.refusal(&job), RefusalReason::NotFair);
    assert_eq!(site.place(&Job { priority: 1, ..job }).unwrap().victims.len(), 1);
    assert!(site.cluster.job(small[0]).is_ok(), "the queue at the highest level yields first");
}

#[test]
fn p8_a_victim_names_its_displacer_the_rule_and_the_shares() {
    let mut site = Site::new();
    let (first, second, node) = (site.queue(), site.queue(), site.node(8));
    site.fill(node, first, 0, &[1]);
    site.fill(node, first, 1, &[1, 6]);
    let job = site.cpu_job(second, 1, 2);
    let victims = site.place(&job).unwrap().victims;
    let reasons: Vec<_> = victims.iter().map(|victim| victim.reason).collect();
    assert_eq!(reasons, [VictimReason::PRIORITY, VictimReason::FAIR_SHARE]);
    for victim in &victims {
        assert_eq!((victim.displacer_key, victim.queue, victim.node), (job.key, first, node));
        assert_eq!((victim.queue_cost, victim.queue_share), (ONE, ONE / 4 * 3));
        assert_eq!((victim.displacer_cost, victim.displacer_share), (0, ONE / 4));
    }
    let mut text = String::new();
    write_victim(&victims[1], &Numbers, &mut text).unwrap();
    assert!(text.starts_with("job 5 is evicted from node 3 for job 7 by fair share"), "{text}");
}

#[test]
fn p9_a_licence_is_taken_from_a_holder_on_another_node() {
    let mut site = Site::new();
    site.cluster.set_resource(LICENCE, &Resource::pool(1)).unwrap();
    let (batch, small, large) = (site.queue(), site.node(2), site.node(8));
    let [modest, hungry] =
        [1, 8].map(|cpu| site.request(&[Ask::new(CPU, cpu), Ask::new(LICENCE, 1)], &[]));
    site.fill(small, batch, -1, &[1]);
    let holder = site.run(small, batch, 0, modest);
    let job = site.job(batch, 0, hungry);
    assert_eq!(site.refusal(&job), RefusalReason::NotNow);
    let outcome = site.place(&Job { priority: 1, ..job }).unwrap();
    assert_eq!((outcome.nodes(), outcome.evicted()), (vec![large], vec![holder]));
}

#[test]
fn an_idle_node_beats_victims_that_cost_nothing_and_such_a_job_can_evict() {
    let mut site = Site::new();
    site.cluster.set_resource(CPU, &Resource { multiplier: 0, ..Resource::default() }).unwrap();
    let (batch, busy, idle) = (site.queue(), site.node(1), site.node(1));
    let costless = site.fill(busy, batch, 0, &[1]);
    let job = site.cpu_job(batch, 1, 1);
    assert_eq!(site.place(&job).unwrap().nodes(), [idle]);
    assert_eq!(site.place(&job).unwrap().evicted(), costless);
}

#[test]
fn a_job_never_evicts_its_equals_in_its_own_queue() {
    let mut site = Site::new();
    let (only, node) = (site.queue(), site.node(4));
    site.fill(node, only, 0, &[1, 1, 1, 1]);
    let job = site.cpu_job(only, 0, 2);
    assert_eq!(site.refusal(&job), RefusalReason::NotNow);
    site.cluster.set_rules(&schedlet::Rules::armada());
    assert_eq!(site.refusal(&job), RefusalReason::NotNow);
}

#[test]
fn an_eviction_that_only_swaps_who_is_short_is_not_fair() {
    let mut site = Site::new();
    let (first, second, node) = (site.queue(), site.queue(), site.node(8));
    site.fill(node, first, 0, &[8]);
    let job = site.cpu_job(second, 0, 4);
    assert_eq!(site.refusal(&job), RefusalReason::NotFair);
}

#[test]
fn the_gain_must_exceed_the_loss_by_the_least_improvement() {
    // The gang gains three slots, and leaves the other queue one short of its share.
    for (percent, starts) in [(199, true), (200, false)] {
        let (mut site, _, second) = four_gangs_of_two();
        site.change_rules(|rules| rules.improvement_min_percent = percent);
        let gang = site.gang(3, 1);
        let job = site.job(second, 0, gang);
        assert_eq!(site.place(&job).is_ok(), starts, "{percent}%");
    }
}

#[test]
fn a_queues_own_victims_keep_it_within_its_share() {
    for (own_priority, is_placed) in [(0, true), (1, false)] {
        let mut site = Site::new();
        let (ours, theirs, node) = (site.queue(), site.queue(), site.node(12));
        let own = site.fill(node, ours, own_priority, &[3]);
        let others = site.fill(node, theirs, 1, &[3, 3, 3]);
        let [whole_share, too_much] = [6, 7].map(|cpu| site.cpu_job(ours, 1, cpu));
        assert_eq!(site.refusal(&too_much), RefusalReason::NotFair);
        let evicted = site.place(&whole_share).ok().map(|outcome| outcome.evicted());
        assert_eq!(evicted, is_placed.then(|| vec![own[0], others[0]]));
    }
}
