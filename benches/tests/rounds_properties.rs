//! What holds of every round, on seeded clusters with devices, pools, alternatives and gangs.

use std::collections::{BTreeMap, BTreeSet};

use schedlet::{
    Alternative, Ask, Capacity, Cluster, Device, Gang, Job, JobId, Member, Need, Node, ONE, Order,
    Placement, Queue, QueueId, Request, RequestId, Resource, RoundOptions, RoundSettings, Victim,
    WaitReason,
};
use schedlet_benches::cluster::{Kernel, Memory};
use schedlet_benches::random::Random;

const CPU: u32 = 0;
const GPU: u32 = 1;
const LICENCE: u32 = 2;
const DONGLE: u32 = 3;
const CAPACITY: Capacity = Capacity::new(8, 1200);

struct Site {
    queues: Vec<QueueId>,
    requests: Vec<RequestId>,
}

impl Site {
    fn generate(random: &mut Random, cluster: &mut Cluster<'_>) -> Self {
        for (resource, spec) in [
            (GPU, Resource::device()),
            (LICENCE, Resource::pool(4)),
            (DONGLE, Resource::machine_pool(2)),
        ] {
            cluster.set_resource(resource, &spec).unwrap();
        }
        for key in 0..2 + random.below(6) {
            let devices: Vec<_> = (0..random.below(4))
                .map(|key| Device::new(GPU, key, random.pick(&[8, 24])).shared())
                .collect();
            let (amounts, jobs_max) = ([random.pick(&[4, 8, 16])], random.pick(&[0, 0, 3]));
            cluster
                .add_node(&Node {
                    key,
                    amounts: &amounts,
                    devices: &devices,
                    jobs_max,
                    ..Node::default()
                })
                .unwrap();
        }
        let queues = (1..=3)
            .map(|weight| cluster.add_queue(&Queue { weight, ..Queue::default() }).unwrap())
            .collect();
        let mut requests: Vec<_> = (0..8).map(|_| plain_request(random, cluster)).collect();
        let ways = [1.0, 2.5].map(|speed| Alternative { request: random.pick(&requests), speed });
        requests.push(cluster.add_alternatives(&ways).unwrap());
        for request in [random.pick(&requests), random.pick(&requests)] {
            let members = [Member { request, count: 2 + random.below(3) as u32 }];
            requests.push(
                cluster
                    .add_gang(&Gang {
                        once: None,
                        members: &members,
                        one_per_node: random.one_in(2),
                        uniform_label: None,
                        topology: Default::default(),
                    })
                    .unwrap(),
            );
        }
        Self { queues, requests }
    }

    fn lone(&self) -> &[RequestId] {
        &self.requests[..self.requests.len() - 2]
    }

    fn job(&self, random: &mut Random, key: u64) -> Job {
        Job {
            queue: random.pick(&self.queues),
            time_limit: 1 + random.below(40),
            ..Job::new(key, random.pick(&self.requests))
        }
    }
}

fn plain_request(random: &mut Random, cluster: &mut Cluster<'_>) -> RequestId {
    let pool = random.pick(&[
        Ask::new(LICENCE, 0),
        Ask::new(LICENCE, 0),
        Ask::new(LICENCE, 1),
        Ask::new(LICENCE, 3),
        Ask::new(DONGLE, 1),
    ]);
    let amounts = [Ask::range(CPU, random.pick(&[1, 1, 2, 4, 8]), random.pick(&[0, 0, 6])), pool];
    let needs = [
        Need::new(GPU, 0),
        Need::new(GPU, 0),
        Need::new(GPU, 2),
        Need::fraction(GPU, 300),
        Need { memory: 7, ..Need::new(GPU, 1) },
    ];
    cluster
        .add_request(&Request {
            amounts: &amounts,
            needs: &[random.pick(&needs)],
            ..Request::default()
        })
        .unwrap()
}

/// All that a round decides, in however many calls its budget takes.
fn whole_round(
    kernel: &mut Kernel<'_>,
    now: u64,
    budget: u32,
) -> (Vec<Placement>, Vec<Victim>, Option<u64>) {
    let (mut placements, mut victims) = (Vec::new(), Vec::new());
    loop {
        let round = kernel
            .cluster
            .round_with(now, RoundOptions { budget, ..RoundOptions::default() }, &mut kernel.rows)
            .unwrap();
        assert!(budget == 0 || round.considered <= budget);
        for mut placement in round.placements.iter().copied() {
            placement.first_grant = 0;
            placements.push(placement);
        }
        victims.extend(round.victims);
        if round.finished {
            return (placements, victims, round.next_call);
        }
    }
}

/// The running jobs, and when each ends: at its limit or before.
#[derive(Default)]
struct Ends(BTreeMap<JobId, u64>);

impl Ends {
    fn note(
        &mut self,
        random: &mut Random,
        cluster: &Cluster<'_>,
        placements: &[Placement],
        now: u64,
    ) {
        for members in placements.chunk_by(|a, b| a.job == b.job) {
            let speed = members.iter().map(|member| member.speed).fold(f64::INFINITY, f64::min);
            let longest =
                (cluster.job(members[0].job).unwrap().spec.time_limit as f64 / speed).ceil() as u64;
            self.0.insert(
                members[0].job,
                now + if random.one_in(2) { longest } else { 1 + random.below(longest) },
            );
        }
    }

    fn due(&mut self, now: u64) -> Vec<JobId> {
        self.0.extract_if(.., |_, end| *end <= now).map(|(job, _)| job).collect()
    }
}

#[test]
fn backfill_never_delays_the_job_that_is_first_in_line() {
    let (mut promises, mut passed) = (0, 0);
    for seed in 0..150 {
        let (random, mut memory) = (&mut Random(seed), Memory::default());
        let mut kernel = Kernel::new_in(&mut memory, &CAPACITY).unwrap();
        let site = Site::generate(random, &mut kernel.cluster);
        let order = random.pick(&[Order::FairShare, Order::Submission]);
        kernel
            .cluster
            .set_round_settings(&RoundSettings { order, ..RoundSettings::default() })
            .unwrap();
        let (mut ends, mut waiting, mut promised) =
            (Ends::default(), BTreeSet::new(), BTreeMap::new());
        for now in 0..150 {
            ends.due(now).into_iter().for_each(|job| kernel.cluster.release(job).unwrap());
            if waiting.len() < 12 {
                waiting.insert(kernel.cluster.submit(&site.job(random, now), now).unwrap());
            }
            let (placements, ..) = whole_round(&mut kernel, now, 0);
            ends.note(random, &kernel.cluster, &placements, now);
            waiting.retain(|job| !ends.0.contains_key(job));
            promised.retain(|job, _| waiting.contains(job));
            passed += placements.len() * promised.len();
            assert!(
                promised.values().all(|&time| time > now),
                "seed {seed}, time {now}: {promised:?}"
            );
            for job in waiting.clone() {
                let wait = kernel.cluster.why_waiting(job, &mut kernel.rows).unwrap();
                match (wait.reason, wait.expected_start) {
                    // A gang's search is greedy, and can succeed in less room than it failed in.
                    (WaitReason::NextRound, _)
                        if site.lone().contains(&kernel.cluster.job(job).unwrap().spec.request) =>
                    {
                        panic!("seed {seed}, time {now}: {job:?} could have started")
                    }
                    (WaitReason::FirstInLine, Some(time)) => {
                        promised.entry(job).or_insert_with(|| {
                            promises += 1;
                            time
                        });
                    }
                    (WaitReason::Never, _) | (_, None) => {
                        kernel.cluster.release(job).unwrap();
                        waiting.remove(&job);
                    }
                    _ => {}
                }
            }
        }
    }
    assert!(promises > 1000 && passed > 1000, "{promises} promises, passed {passed} times");
}

#[test]
fn a_budgeted_round_ends_where_an_unbudgeted_one_does() {
    let mut evictions = 0;
    for seed in 0..100 {
        let (random, mut memories) = (&mut Random(seed), <[Memory; 2]>::default());
        let [first, second] = &mut memories;
        let mut whole = Kernel::new_in(first, &CAPACITY).unwrap();
        let site = Site::generate(random, &mut whole.cluster);
        let mut limit = || random.pick(&[0, 0, 2, 5]);
        let (look_back, starts_max, evictions_max, half_life_ticks) =
            (limit(), limit(), limit(), limit().into());
        let settings = RoundSettings {
            look_back,
            starts_max,
            evictions_max,
            half_life_ticks,
            ..RoundSettings::default()
        };
        whole.cluster.set_round_settings(&settings).unwrap();
        let mut kernels = [whole.copy_into(second, &CAPACITY).unwrap(), whole];
        let (mut ends, mut exiting) = (Ends::default(), Vec::new());
        for now in 0..60 {
            let jobs = (0..random.below(5)).map(|key| Job {
                priority: random.below(3) as i32,
                preemptible: random.one_in(2),
                ..site.job(random, now * 5 + key)
            });
            let (jobs, due) = (jobs.collect::<Vec<_>>(), ends.due(now));
            let exited: Vec<_> = exiting.extract_if(.., |_| random.one_in(2)).collect();
            for Kernel { cluster, .. } in &mut kernels {
                due.iter().for_each(|&job| cluster.release(job).unwrap());
                exited.iter().for_each(|&job| cluster.confirm_exit(job).unwrap());
                jobs.iter().try_for_each(|job| cluster.submit(job, now).map(drop)).unwrap();
            }
            let decided = whole_round(&mut kernels[0], now, 0);
            assert_eq!(
                whole_round(&mut kernels[1], now, 1 + random.below(3) as u32),
                decided,
                "seed {seed}, time {now}"
            );
            ends.note(random, &kernels[0].cluster, &decided.0, now);
            exiting.extend(decided.1.iter().map(|victim| victim.job));
            ends.0.retain(|job, _| !exiting.contains(job));
            evictions += decided.1.len();
        }
    }
    assert!(evictions > 200, "{evictions}");
}

/// Queues arrive one after another, each wanting more than the cluster, and no job ever ends.
#[test]
fn with_steady_demand_the_shares_converge_and_evictions_stop() {
    for seed in 0..60 {
        let (random, mut memory) = (&mut Random(seed), Memory::default());
        let mut kernel = Kernel::new_in(&mut memory, &CAPACITY).unwrap();
        for key in 0..8 {
            kernel.cluster.add_node(&Node { key, amounts: &[16], ..Node::default() }).unwrap();
        }
        let (mut queues, mut now, mut evictions) = (Vec::new(), 0, 0);
        for _ in 0..2 + random.below(4) {
            let queue = kernel
                .cluster
                .add_queue(&Queue { weight: 1 + random.below(4) as u32, ..Queue::default() })
                .unwrap();
            queues.push(queue);
            for key in 0..128 {
                let amounts = [Ask::new(CPU, random.pick(&[1, 2, 4]))];
                let request = kernel
                    .cluster
                    .add_request(&Request { amounts: &amounts, ..Request::default() })
                    .unwrap();
                kernel
                    .cluster
                    .submit(&Job { queue, preemptible: true, ..Job::new(key, request) }, now)
                    .unwrap();
            }
            loop {
                let (_, victims, next_call) = whole_round(&mut kernel, now, 0);
                victims.iter().for_each(|victim| kernel.cluster.confirm_exit(victim.job).unwrap());
                evictions += victims.len();
                assert!(evictions < 400, "seed {seed}: evictions go on and on");
                match next_call {
                    _ if !victims.is_empty() => now += 1,
                    Some(time) => now = time,
                    None => break,
                }
            }
        }
        // A queue stops short by less than one job, and what all of them leave goes to others.
        let largest_job = ONE * 4 / 128;
        for &queue in &queues {
            let standing = kernel.cluster.standing(queue).unwrap();
            assert!(standing.cost + 2 * largest_job > standing.share, "seed {seed}: {standing:?}");
        }
    }
}
