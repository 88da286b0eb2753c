//! Gangs and lone jobs in free room.

use std::ops::Range;

use schedlet::{Error, Job, PlanOptions, RefusalReason, Score, Topology};
use schedlet_benches::cluster::exhaustive::{CPU, Decided, Objective, Shape, Way};

use crate::lab::{Lab, NOW, for_seeds};

fn add_busy_racks(lab: &mut Lab) {
    lab.add_racks(9);
    for _ in 0..lab.dice.below(7) {
        lab.scatter(&Way::cores(1), 1, |_, job| job);
    }
}

/// Some members, beside those on `held`, keep the hard rules and are as good as any that do.
pub fn check_best(
    lab: &mut Lab,
    shape: &Shape,
    (slots, run): (&[u32], &Range<u64>),
    (held, nodes): (&[usize], &[usize]),
) {
    let site = &lab.site;
    assert!(site.keeps_rules(shape, &[held, nodes].concat()), "{nodes:?}");
    assert!(site.is_in_rank_order(nodes), "{nodes:?}");
    // A job without fields uses nodes that lack a label only if it must.
    let is_labelled = |nodes: &[usize]| nodes.iter().all(|&it| site.domain(it, 0).is_some());
    let mut all = site.placements(shape, slots, (held, nodes.len() as u32));

    // The first value of a uniform label that has room wins, and only its nodes count.
    let colour = |node: usize| shape.uniform_label.and_then(|it| site.machines[node].value(it));
    all.retain(|it| is_labelled(it) && colour(it[0]) == colour(nodes[0]));
    let judge = |nodes: &[usize]| {
        let own = |it: usize| if colour(it) == colour(nodes[0]) { slots[it] } else { 0 };
        let slots: Vec<_> = (0..slots.len()).map(own).collect();
        site.objective(shape, (&slots, run), (held, nodes))
    };
    let mut all: Vec<_> = all.iter().map(|it| judge(it)).collect();
    all.sort();
    let Some(best) = all.first() else { return lab.count_if(true, "on nodes without a label") };
    assert!(is_labelled(nodes), "{nodes:?}");
    assert_eq!(&judge(nodes), best, "{nodes:?} in {slots:?} beside {held:?} for {run:?}");

    let rivals = || all.iter().filter(|it| it.domains == best.domains);
    let is_later = |it: &Objective| it.overhang > best.overhang && it.room < best.room;
    let is_looser = |it: &Objective| it.overhang == best.overhang && it.room > best.room;
    let (by_overhang, by_room) = (rivals().any(is_later), rivals().any(is_looser));
    lab.count_if(all.iter().any(|it| it.domains > best.domains), "decided by domains");
    lab.count_if(by_overhang, "overhang went before room");
    lab.count_if(by_room, "decided by room");
}

/// Of the chosen domains under one parent, only one with the most room may be left with slots.
fn check_filling(lab: &mut Lab, shape: &Shape, slots: &[u32], nodes: &[usize]) {
    let Topology { segment: None, spread: None, .. } = shape.topology else { return };
    let counts = lab.site.counts(nodes, lab.site.counted_depth(shape));
    let room = |domain| lab.site.nodes_in(domain).map(|node| slots[node]).sum::<u32>();
    let mut is_tested = false;
    for (domain, _) in counts.iter().filter(|&(domain, &count)| count < room(domain)) {
        let parent = |it: &[u32]| it.split_last().map(|it| it.1.to_vec());
        for (other, &count) in
            counts.iter().filter(|it| it.0 != domain && parent(it.0) == parent(domain))
        {
            assert!(count == room(other) && count <= room(domain), "{counts:?}");
            is_tested = true;
        }
    }
    lab.count_if(is_tested, "filled from the least room up");
}

#[test]
fn a_gang_gets_the_best_placement_or_a_refusal_with_the_right_numbers() {
    let events = [
        "decided by domains",
        "overhang went before room",
        "decided by room",
        "filled from the least room up",
        "on nodes without a label",
        "packed without fields",
        "never",
        "not now",
        "refused for segments or spread",
    ];
    for_seeds(1200, &events, |lab| {
        add_busy_racks(lab);
        let way = Way::cores(lab.dice.pick(&[1, 1, 1, 2]));
        let shape = &lab.draw_gang(way);
        let (job, slots, size) = (lab.job(shape), &lab.slots(shape, false), shape.size());
        match lab.plan(&job, &mut PlanOptions::default()) {
            Ok(plan) => {
                let nodes = &lab.nodes_of(&job, &plan);
                assert_eq!(nodes.len(), size as usize);
                assert!(lab.site.capacity(shape, slots) >= size, "the two oracles disagree");
                check_best(lab, shape, (slots, &(NOW..NOW + job.time_limit)), (&[], nodes));
                if shape.uniform_label.is_none()
                    && nodes.iter().all(|&it| lab.site.domain(it, 0).is_some())
                {
                    check_filling(lab, shape, slots, nodes);
                }
                lab.count_if(!shape.has_topology(), "packed without fields");
            }
            Err(refusal) => check_refusal(lab, &job, shape, refusal.reason),
        }
    });
}

fn check_refusal(lab: &mut Lab, job: &Job, shape: &Shape, reason: RefusalReason) {
    let (now, idle) = (lab.slots(shape, false), lab.slots(shape, true));
    let fits = |slots: &[u32], size| !lab.site.placements(shape, slots, (&[], size)).is_empty();
    assert!(!fits(&now, shape.size()));
    let is_never = !fits(&idle, shape.size());
    assert_eq!(reason == RefusalReason::NotNow, !is_never, "{reason:?}");
    let slots = if is_never { &idle } else { &now };
    let most = lab.site.capacity(shape, slots);

    let why = lab.cluster.explain(job, NOW, &mut PlanOptions::default()).unwrap().unwrap();
    // A member that no node could hold is explained by what it lacks.
    if shape.has_topology()
        && reason != RefusalReason::NoNodeHasLabel
        && idle.iter().any(|&it| it > 0)
    {
        let room = why.domain.expect("the room of a domain");
        assert_eq!(
            (room.level, room.members, room.needed),
            (shape.topology.required, most, shape.size())
        );
        lab.count_if(room.is_cut, "refused for segments or spread");
    }
    lab.count_if(true, if is_never { "never" } else { "not now" });
}

#[test]
fn a_lone_job_goes_by_its_score_and_then_to_the_cheapest_domain() {
    for_seeds(
        600,
        &["overhang went before room", "decided by room", "the score went first"],
        |lab| {
            let score = lab.dice.pick(&[Score::FirstFit, Score::BestFit, Score::Spread]);
            lab.cluster.set_score(score);
            add_busy_racks(lab);
            let shape = &Shape::like(Way::cores(lab.dice.pick(&[1, 1, 2])), 1);
            let (job, slots) = (lab.job(shape), lab.slots(shape, false));
            let Ok(plan) = lab.plan(&job, &mut PlanOptions::default()) else {
                return assert!(slots.iter().all(|&it| it == 0));
            };
            let (rooms, run) = (lab.site.rooms(|_, _| true), NOW..NOW + job.time_limit);
            let judge = |node: usize| {
                let score = match score {
                    Score::BestFit => rooms[node].amount(CPU),
                    Score::Spread => -rooms[node].amount(CPU),
                    _ => 0,
                };
                let cost = lab.site.objective(shape, (&slots, &run), (&[], &[node]));
                (score, lab.site.domain(node, 0).is_none(), cost)
            };
            let all: Vec<_> = (0..slots.len()).filter(|&it| slots[it] > 0).map(judge).collect();
            let own = judge(lab.nodes_of(&job, &plan)[0]);
            assert_eq!(Some(&own), all.iter().min());
            let others = || all.iter().filter(|it| !it.1);
            let ties = || others().filter(|it| it.0 == own.0).map(|it| &it.2);
            lab.count_if(others().any(|it| it.2 < own.2), "the score went first");
            let is_later = |it: &Objective| it.overhang > own.2.overhang && it.room < own.2.room;
            lab.count_if(ties().any(is_later), "overhang went before room");
            lab.count_if(
                ties().any(|it| it.overhang == own.2.overhang && it > &own.2),
                "decided by room",
            );
        },
    );
}

#[test]
fn resizing_keeps_the_hard_rules_and_grows_as_cheaply_as_it_can() {
    let events = [
        "grown",
        "grown by segments",
        "could not grow",
        "shrunk by segments",
        "decided by domains",
    ];
    for_seeds(400, &events, |lab| {
        add_busy_racks(lab);
        let shape = &lab.draw_gang(Way::cores(1));
        let job = lab.job(shape);
        let Some(id) = lab.place(&job) else { return };
        for _ in 0..4 {
            let nodes_now = |lab: &Lab| -> Vec<_> {
                let own = lab.site.tenants.iter().find(|it| it.id == id).unwrap();
                own.members.iter().map(|it| it.node).collect()
            };
            let (held, size) = (nodes_now(lab), 1 + lab.dice.small(8));
            let mut slots = lab.slots(shape, false);
            held.iter().filter(|_| shape.one_per_node).for_each(|&node| slots[node] = 0);
            let (options, more) =
                (&mut PlanOptions::default(), size.saturating_sub(held.len() as u32));
            let answer = lab.cluster.plan_resize(id, size, NOW, options, &mut lab.rows);
            if !size.is_multiple_of(shape.step()) {
                assert_eq!(answer.err(), Some(Error::PartOfSegment));
                continue;
            }
            let Ok(plan) = answer.unwrap() else {
                assert_eq!(lab.site.placements(shape, &slots, (&held, more)).first(), None);
                lab.count_if(true, "could not grow");
                continue;
            };
            let rows = Decided::of(plan);
            lab.cluster.commit(&plan).unwrap();
            if more > 0 {
                let nodes = &lab.nodes_of(&job, &rows);
                check_best(lab, shape, (&slots, &(NOW..NOW + job.time_limit)), (&held, nodes));
            }
            lab.site.read_jobs(&mut lab.cluster);
            let after = nodes_now(lab);
            assert!(
                after.len() == size as usize && lab.site.keeps_rules(shape, &after),
                "{after:?}"
            );
            lab.count_if(more > 0, "grown");
            lab.count_if(more > 0 && shape.step() > 1, "grown by segments");
            lab.count_if(after.len() < held.len() && shape.step() > 1, "shrunk by segments");
        }
    });
}
