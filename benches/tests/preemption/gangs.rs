//! Gangs as displacers and as victims, and gangs that change size.

use std::collections::BTreeSet;

use schedlet::{Capacity, Gang, Job, JobId, Member, NodeId, QueueId, RefusalReason, VictimReason};
use schedlet_benches::cluster::Kernel;

use crate::site::{Site, ZONE};

#[test]
fn a_gang_is_evicted_only_when_lone_jobs_do_not_suffice() {
    let mut site = Site::new();
    let (batch, nodes, pair) = (site.queue(), [site.node(4), site.node(4)], site.gang(2, 2));
    let gang = site.job(batch, 0, pair);
    let gang = site.adopt(&gang, &nodes);
    let lone = site.fill(nodes[0], batch, 1, &[1, 1]);
    site.fill(nodes[1], batch, 9, &[2]);
    let [small, large] = [2, 3].map(|cpu| site.cpu_job(batch, 2, cpu));
    assert_eq!(site.plan(&small).unwrap().evicted(), lone);
    assert_eq!(site.place(&large).unwrap().evicted(), [gang, lone[0]]);
    assert_eq!(site.cluster.node_free(nodes[1], 0), Ok(2));
}

#[test]
fn a_gang_that_fits_only_largest_first_is_placed() {
    let mut site = Site::new();
    let (batch, nodes) = (site.queue(), [site.node(4), site.node(2)]);
    site.fill(nodes[0], batch, 0, &[2, 2]);
    site.fill(nodes[1], batch, 0, &[1, 1]);
    let members = &[2, 4].map(|cpu| Member { request: site.cpu(cpu), count: 1 });
    let gang = site.cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap();
    let job = site.job(batch, 1, gang);
    assert_eq!(site.plan(&job).unwrap().nodes(), [nodes[1], nodes[0]]);
    site.change_rules(|rules| rules.retry = false);
    assert_eq!(site.refusal(&job), RefusalReason::NotNow);
}

#[test]
fn one_member_a_node_evicts_beside_free_room() {
    let mut site = Site::new();
    let (batch, nodes) = (site.queue(), [site.node(8), site.node(1)]);
    let victim = site.fill(nodes[1], batch, 0, &[1]);
    let [two, three] = [2, 3]
        .map(|count| site.gang_with(count, 1, Gang { one_per_node: true, ..Gang::default() }));
    let (fits, too_many) = (site.job(batch, 1, two), site.job(batch, 1, three));
    assert_eq!(site.refusal(&too_many), RefusalReason::Never);
    let outcome = site.place(&fits).unwrap();
    assert_eq!((outcome.nodes(), outcome.evicted()), (nodes.to_vec(), victim));
}

#[test]
fn among_zones_that_are_free_to_clear_the_fewest_victims_win() {
    let mut site = Site::new();
    let (batch, nodes) = (site.queue(), [1, 2, 3].map(|zone| site.zoned_node(4, zone)));
    site.fill(nodes[0], batch, 0, &[1, 1, 1, 1]);
    let fewest = site.fill(nodes[1], batch, 0, &[4]);
    site.fill(nodes[2], batch, 0, &[4]);
    let gang = site.gang_with(2, 2, Gang { uniform_label: Some(ZONE), ..Gang::default() });
    let job = site.job(batch, 1, gang);
    assert_eq!(site.place(&job).unwrap().evicted(), fewest);
}

#[test]
fn gangs_of_4096_start_in_free_room_and_on_lone_jobs_and_on_each_other() {
    let mut site = Site::of(Kernel::new(&Capacity::new(4096, 32_768)));
    let queues = [site.queue(), site.queue(), site.queue()];
    let nodes: Vec<_> = (0..4096).map(|_| site.node(8)).collect();
    nodes.iter().for_each(|&node| _ = site.fill(node, queues[0], 0, &[1; 4]));
    let gang = site.gang_with(4096, 4, Gang { one_per_node: true, ..Gang::default() });
    let jobs = [(queues[0], 0), (queues[1], 0), (queues[2], 1)]
        .map(|(queue, priority)| site.job(queue, priority, gang));
    for (job, victims) in jobs.iter().zip([0, 4 * 4096, 1]) {
        let outcome = site.place(job).unwrap();
        assert_eq!(outcome.victims.len(), victims);
        assert_eq!(BTreeSet::from_iter(outcome.nodes()).len(), 4096);
    }
    assert_eq!(site.refusal(&jobs[0]), RefusalReason::NotFair);
}

/// A gang with one core on each node, which may be shrunk to `members_min` but not evicted.
fn malleable(site: &mut Site, queue: QueueId, nodes: &[NodeId], members_min: u32) -> JobId {
    let request = site.gang(nodes.len() as u32, 1);
    site.adopt(&Job { queue, members_min, ..Job::new(99, request) }, nodes)
}

#[test]
fn a_malleable_gang_is_shrunk_to_its_least_before_anyone_is_evicted() {
    let mut site = Site::new();
    let (batch, nodes) = (site.queue(), [(); 4].map(|()| site.node(1)));
    let lone = site.fill(nodes[0], batch, -1, &[1]);
    let gang = malleable(&mut site, batch, &nodes[1..], 1);
    let job = site.cpu_job(batch, 1, 1);
    for size in [2, 1] {
        let victims = site.place(&job).unwrap().victims;
        assert!(victims.len() == 1 && victims[0].job == gang && victims[0].shrinks.is_set());
        assert_eq!(site.size(gang), size);
    }
    assert_eq!(site.place(&job).unwrap().evicted(), lone);
    assert_eq!(site.refusal(&job), RefusalReason::NotNow);
}

#[test]
fn one_plan_never_shrinks_a_gang_below_its_least() {
    let mut site = Site::new();
    let (batch, nodes) = (site.queue(), [site.node(2), site.node(2)]);
    let gang = malleable(&mut site, batch, &[nodes[0], nodes[0], nodes[1], nodes[1]], 2);
    let [three, two] = [3, 2].map(|count| site.gang(count, 1));
    let (too_many, job) = (site.job(batch, 1, three), site.job(batch, 1, two));
    assert_eq!(site.refusal(&too_many), RefusalReason::NotNow);
    assert_eq!(site.place(&job).unwrap().evicted(), [gang; 2]);
    assert_eq!(site.size(gang), 2);
}

#[test]
fn a_malleable_gang_gives_up_only_what_is_above_its_share() {
    let mut site = Site::new();
    let (first, second, nodes) = (site.queue(), site.queue(), [(); 4].map(|()| site.node(1)));
    let gang = malleable(&mut site, first, &nodes, 1);
    let job = site.cpu_job(second, 0, 1);
    while site.place(&job).is_ok() {}
    assert_eq!((site.size(gang), site.held(second)), (2, 2));
}

#[test]
fn a_gang_grows_by_evicting_up_to_its_share_and_shrinks_from_its_newest() {
    let mut site = Site::new();
    let (first, second, nodes) = (site.queue(), site.queue(), [(); 6].map(|()| site.node(1)));
    let gang = malleable(&mut site, first, &nodes[..1], 0);
    nodes[2..].iter().for_each(|&node| _ = site.fill(node, second, 0, &[1]));
    assert_eq!(site.resize(gang, 4).unwrap_err().reason, RefusalReason::NotFair);

    let grown = site.resize(gang, 3).unwrap();
    assert_eq!((grown.job, grown.nodes(), site.size(gang)), (gang, nodes[1..3].to_vec(), 3));
    let victims: Vec<_> = grown.victims.iter().map(|v| (v.reason, v.for_member)).collect();
    assert_eq!(victims, [(VictimReason::FAIR_SHARE, 2)]);

    let shrunk = site.resize(gang, 1).unwrap();
    let victims: Vec<_> = shrunk.victims.iter().map(|v| (v.reason, v.member)).collect();
    assert_eq!(victims, [(VictimReason::RESIZE, 1), (VictimReason::RESIZE, 2)]);
    assert_eq!((site.size(gang), site.held(first)), (1, 1));
}

#[test]
fn a_gang_grows_in_its_own_zone_and_on_nodes_of_its_own() {
    let mut site = Site::new();
    let (batch, nodes) = (site.queue(), [1, 2, 2].map(|zone| site.zoned_node(2, zone)));
    let terms = Gang { uniform_label: Some(ZONE), one_per_node: true, ..Gang::default() };
    let request = site.gang_with(1, 1, terms);
    let gang = site.run(nodes[1], batch, 1, request);
    let victim = site.fill(nodes[2], batch, 0, &[2]);
    let grown = site.resize(gang, 2).unwrap();
    assert_eq!((grown.nodes(), grown.evicted()), (vec![nodes[2]], victim));
    assert!(site.resize(gang, 3).is_err());
}
