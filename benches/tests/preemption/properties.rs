//! What holds on every cluster, tried on seeded random ones.

use std::collections::VecDeque;

use schedlet::{
    Ask, Candidate, FairnessTest, Gang, Job, Member, Node, Queue, QueueId, Rules, VictimReason,
    cost, order_victims,
};
use schedlet_benches::cluster::Memory;
use schedlet_benches::random::Random;

use crate::site::{CPU, MEMORY, Site};

fn random_queues(site: &mut Site, random: &mut Random) -> Vec<QueueId> {
    let count = 2 + random.below(3);
    let queue = |_| Queue { weight: random.pick(&[500, 1000, 1000, 3000]), ..Queue::default() };
    (0..count).map(queue).map(|queue| site.cluster.add_queue(&queue).unwrap()).collect()
}

/// Up to four nodes, and more jobs than they hold.
fn overloaded(memory: &mut Memory, seed: u64, priorities: u64) -> (Site<'_>, Vec<Job>) {
    let preferred = if seed.is_multiple_of(4) { 6 } else { 0 };
    let (mut site, random) = (Site::new_in(memory), &mut Random(seed));
    let queues = random_queues(&mut site, random);
    for _ in 0..=random.below(4) {
        let amounts = &[random.pick(&[8, 16]), random.pick(&[8, 16])];
        site.add_node(Node { amounts, ..Node::default() });
    }
    let jobs = (0..6 + random.below(14)).map(|_| {
        let asks =
            [CPU, MEMORY].map(|resource| Ask::range(resource, 1 + random.below(7), preferred));
        let mut request = site.request(&asks, &[]);
        if random.one_in(4) {
            let members = &[Member { request, count: 2 + random.below(2) as u32 }];
            request = site.cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap();
        }
        site.job(random.pick(&queues), random.below(priorities) as i32, request)
    });
    let mut jobs: Vec<_> = jobs.collect();
    // A queue that comes first takes more than its share.
    jobs.sort_by_key(|job| job.queue);
    (site, jobs)
}

const TURNS_MAX: usize = 2000;

/// Offers the jobs in turn, victims again at the back, until all are refused. Returns the number
/// of evictions for a share, or `None` if they go on and on.
fn settle_by_plans(site: &mut Site, jobs: &[Job]) -> Option<usize> {
    let (mut waiting, mut refused, mut evictions) = (VecDeque::from(jobs.to_vec()), 0, 0);
    for _ in 0..TURNS_MAX {
        if refused == waiting.len() {
            return Some(evictions);
        }
        let job = waiting.pop_front()?;
        let Ok(outcome) = site.place(&job) else {
            waiting.push_back(job);
            refused += 1;
            continue;
        };
        for victim in outcome.victims {
            waiting.extend(jobs.iter().find(|job| job.key == victim.key));
            evictions += usize::from(victim.reason == VictimReason::FAIR_SHARE);
        }
        refused = 0;
    }
    None
}

/// As [`settle_by_plans`], but the jobs are submitted and so always count as demand.
fn settle_by_rounds(site: &mut Site, jobs: &[Job]) -> Option<usize> {
    let (mut unsubmitted, mut evictions) = (jobs.iter(), 0);
    for _ in 0..TURNS_MAX {
        let arrival = unsubmitted.next().map(|job| site.cluster.submit(job, site.now).unwrap());
        let round = site.cluster.round(site.now, &mut site.rows).unwrap();
        if arrival.is_none() && round.victims.is_empty() && round.next_call.is_none() {
            return Some(evictions);
        }
        for victim in round.victims {
            site.cluster.confirm_exit(victim.job).unwrap();
            evictions += usize::from(victim.reason == VictimReason::FAIR_SHARE);
        }
        site.now = round.next_call.unwrap_or(0).max(site.now + 1);
    }
    None
}

#[test]
fn evictions_among_equals_come_to_an_end_though_no_job_finishes() {
    let memory = &mut Memory::default();
    for settle in [settle_by_plans, settle_by_rounds] {
        let evictions = (0..1000).map(|seed| {
            let (mut site, jobs) = overloaded(memory, seed, 1);
            settle(&mut site, &jobs).unwrap_or_else(|| panic!("seed {seed} loops"))
        });
        assert!(evictions.sum::<usize>() > 300);
    }
}

#[test]
fn without_the_test_of_shares_they_need_not() {
    let memory = &mut Memory::default();
    assert!((0..1000).any(|seed| {
        let (mut site, jobs) = overloaded(memory, seed, 1);
        site.change_rules(|rules| rules.test = FairnessTest::MemberGain);
        settle_by_plans(&mut site, &jobs).is_none()
    }));
}

#[test]
fn no_victim_can_evict_its_displacer_at_once() {
    let memory = &mut Memory::default();
    let mut tried = 0;
    for seed in 0..1000 {
        let (mut site, jobs) = overloaded(memory, seed, 1 + seed % 3);
        for job in &jobs {
            let Ok(outcome) = site.place(job) else { continue };
            for victim in outcome.victims {
                let again = site.plan(jobs.iter().find(|job| job.key == victim.key).unwrap());
                assert!(!again.is_ok_and(|again| again.evicted().contains(&outcome.job)), "{seed}");
                tried += 1;
            }
        }
    }
    assert!(tried > 1000, "{tried}");
}

#[test]
fn ordering_arrays_gives_the_clusters_victims_and_prices() {
    let memory = &mut Memory::default();
    for seed in 0..500 {
        let (mut site, random) = (Site::new_in(memory), &mut Random(seed));
        site.cluster.set_rules(&Rules { test: FairnessTest::Always, ..Rules::armada() });
        let queues = random_queues(&mut site, random);
        let sizes: Vec<_> = (0..=random.below(40)).map(|_| 1 + random.below(4)).collect();
        let total = sizes.iter().sum();
        let (node, mut candidates) = (site.node(total), Vec::new());
        for (index, &cpu) in (0..).zip(&sizes) {
            site.now += random.below(2);
            let job = site.cpu_job(random.pick(&queues), random.below(3) as i32, cpu);
            site.adopt(&job, &[node]);
            let (cost, queue) = (cost([(cpu, total, 1000)]), job.queue.slot());
            let Job { key, priority, .. } = job;
            let started = site.now;
            candidates.push(Candidate {
                key,
                cost,
                started,
                queue,
                priority,
                index,
                ..Candidate::default()
            });
        }
        // With all of the cluster demanded, the job being planned changes no share.
        for &id in &queues {
            let (weight, demand) = (site.cluster.queue(id).unwrap().weight, Some(&[total][..]));
            site.cluster.update_queue(id, &Queue { weight, demand, ..Queue::default() }).unwrap();
        }
        let ids: Vec<_> = site.cluster.queues().collect();
        let standings: Vec<_> = ids.iter().map(|&id| site.cluster.standing(id).unwrap()).collect();
        let (queue, priority) = (random.pick(&queues), 1 + random.below(2) as i32);
        let ordered = order_victims(&mut candidates, &standings, priority, queue.slot()).unwrap();

        let all = ordered.iter().map(|candidate| sizes[candidate.index as usize]).sum();
        let job = site.cpu_job(queue, priority, all);
        let victims = site.plan(&job).unwrap().victims;
        let from_cluster = victims.iter().map(|victim| (victim.key, victim.price, victim.impact));
        let from_arrays =
            ordered.iter().map(|c| (c.key, c.price, c.impact(&standings[c.queue as usize])));
        assert_eq!(Vec::from_iter(from_cluster), Vec::from_iter(from_arrays), "seed {seed}");
    }
}
