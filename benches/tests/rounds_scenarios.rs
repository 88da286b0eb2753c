//! Rounds, one situation at a time, on nodes that have only slots of one resource.

use schedlet::{
    Alternative, Ask, Capacity, Error, Gang, Job, JobId, JobState, Member, Node, NodeId, Order,
    Queue, QueueId, Request, RequestId, Resource, RoundSettings, Rules, Wait, WaitReason,
};
use schedlet_benches::cluster::Kernel;

const SLOTS: u32 = 0;
const LICENCE: u32 = 1;
const NONE: [u64; 0] = [];

/// A host that keeps the time, and knows jobs by their keys, which count from 0.
struct Host {
    kernel: Kernel<'static>,
    nodes: Vec<NodeId>,
    jobs: Vec<JobId>,
    now: u64,
    next_call: Option<u64>,
}

impl Host {
    fn new(nodes: &[u64]) -> Self {
        let mut kernel = Kernel::new(&Capacity::new(nodes.len() + 1, 400));
        let add = |(key, slots)| {
            kernel.cluster.add_node(&Node { key, amounts: &[slots], ..Node::default() }).unwrap()
        };
        let nodes = (0..).zip(nodes.iter().copied()).map(add).collect();
        Self { kernel, nodes, jobs: Vec::new(), now: 0, next_call: None }
    }

    fn with(mut self, settings: RoundSettings) -> Self {
        self.kernel.cluster.set_round_settings(&settings).unwrap();
        self
    }

    fn queue(&mut self, weight: u32, caps: &[u64]) -> QueueId {
        self.kernel.cluster.add_queue(&Queue { weight, caps, ..Queue::default() }).unwrap()
    }

    fn asks(&mut self, amounts: &[Ask]) -> RequestId {
        self.kernel.cluster.add_request(&Request { amounts, ..Request::default() }).unwrap()
    }

    fn job(&mut self, slots: u64, time_limit: u64) -> Job {
        Job { time_limit, ..Job::new(0, self.asks(&[Ask::new(SLOTS, slots)])) }
    }

    fn gang(&mut self, count: u32, queue: QueueId) -> Job {
        let members = [Member { request: self.job(1, 0).request, count }];
        let request =
            self.kernel.cluster.add_gang(&Gang { members: &members, ..Gang::default() }).unwrap();
        Job { queue, preemptible: true, ..Job::new(0, request) }
    }

    fn submit(&mut self, job: Job) -> u64 {
        let key = self.jobs.len() as u64;
        self.jobs.push(self.kernel.cluster.submit(&Job { key, ..job }, self.now).unwrap());
        key
    }

    fn submit_many(&mut self, count: usize, job: Job) {
        for _ in 0..count {
            self.submit(job);
        }
    }

    fn submit_new(&mut self, slots: u64, time_limit: u64) -> u64 {
        let job = self.job(slots, time_limit);
        self.submit(job)
    }

    /// The jobs started and the jobs evicted.
    fn round(&mut self, now: u64) -> (Vec<u64>, Vec<u64>) {
        let round = self.kernel.cluster.round(now, &mut self.kernel.rows).unwrap();
        assert!(round.finished);
        (self.now, self.next_call) = (now, round.next_call);
        (
            round.starts().map(|members| members[0].job_key).collect(),
            round.victims.iter().map(|victim| victim.key).collect(),
        )
    }

    fn starts(&mut self, now: u64) -> Vec<u64> {
        let (started, evicted) = self.round(now);
        assert_eq!(evicted, NONE);
        started
    }

    /// Rounds and exits until nobody more is evicted.
    fn settle(&mut self, now: u64) -> (Vec<u64>, Vec<u64>) {
        let mut all = (Vec::new(), Vec::new());
        loop {
            let (started, evicted) = self.round(now);
            all.0.extend(started);
            if evicted.is_empty() {
                return all;
            }
            evicted.iter().for_each(|&key| self.exit(key));
            all.1.extend(evicted);
            assert!(all.1.len() < 100, "evictions go on and on");
        }
    }

    fn exit(&mut self, key: u64) {
        self.kernel.cluster.confirm_exit(self.jobs[key as usize]).unwrap();
    }

    fn finish(&mut self, key: u64) {
        self.kernel.cluster.release(self.jobs[key as usize]).unwrap();
    }

    fn why(&mut self, key: u64) -> (WaitReason, Option<u64>) {
        let Wait { reason, expected_start, .. } = self
            .kernel
            .cluster
            .why_waiting(self.jobs[key as usize], &mut self.kernel.rows)
            .unwrap();
        (reason, expected_start)
    }

    fn held(&self, queue: QueueId) -> u64 {
        self.kernel.cluster.allocation(queue).unwrap().next().unwrap()
    }
}

#[test]
fn jobs_go_by_priority_then_fair_share_then_rank_then_submission() {
    let mut host = Host::new(&[6]);
    let (light, heavy) = (host.queue(1000, &[]), host.queue(2000, &[]));
    let unit = host.job(1, 0);
    for (queue, priority, rank) in [
        (light, 0, 0),
        (light, 0, 0),
        (light, 0, -1),
        (heavy, 0, 0),
        (heavy, 0, 0),
        (heavy, 0, 0),
        (heavy, 1, 9),
    ] {
        host.submit(Job { queue, priority, rank, ..unit });
    }
    assert_eq!(host.starts(0), [6, 2, 3, 0, 4, 5]);
}

#[test]
fn a_full_cluster_gives_freed_slots_to_the_poorer_queue_however_long_others_have_waited() {
    let mut host = Host::new(&[4]);
    let (first, second, unit) = (host.queue(1000, &[]), host.queue(1000, &[]), host.job(1, 100));
    host.submit_many(20, Job { queue: first, ..unit });
    assert_eq!(host.starts(0), [0, 1, 2, 3]);
    host.submit_many(20, Job { queue: second, ..unit });
    for key in 0..4 {
        assert_eq!(host.starts(key), NONE);
        host.finish(key);
        host.starts(key);
    }
    assert_eq!((host.held(first), host.held(second)), (2, 2));
}

#[test]
fn past_use_counts_against_a_queue_until_it_has_decayed() {
    for (half_life_ticks, pause, winner) in [(0, 0, 1), (100, 0, 2), (100, 100_000, 1)] {
        let mut host =
            Host::new(&[1]).with(RoundSettings { half_life_ticks, ..RoundSettings::default() });
        let (busy, idle, unit) = (host.queue(1000, &[]), host.queue(1000, &[]), host.job(1, 0));
        host.submit(Job { queue: busy, ..unit });
        host.starts(0);
        host.finish(0);
        host.starts(1000);
        host.submit(Job { queue: busy, ..unit });
        host.submit(Job { queue: idle, ..unit });
        assert_eq!(host.starts(1000 + pause), [winner]);
    }
}

#[test]
fn a_job_passes_a_blocked_one_only_if_it_ends_in_time_or_keeps_off_the_reserved_node() {
    let mut host = Host::new(&[5, 3]);
    host.submit_new(4, 100);
    host.submit_new(2, 500);
    assert_eq!(host.starts(0), [0, 1]);
    let (wide, long, longer, short) = (
        host.submit_new(5, 50),
        host.submit_new(1, 900),
        host.submit_new(1, 901),
        host.submit_new(1, 90),
    );
    assert_eq!(host.starts(10), [long, short]);
    assert_eq!(host.why(wide), (WaitReason::FirstInLine, Some(100)));
    host.finish(short);
    assert_eq!(host.starts(20), NONE);
    assert_eq!(
        (host.why(longer), host.next_call),
        ((WaitReason::Reservation, Some(100)), Some(100))
    );
    host.finish(0);
    assert_eq!(host.starts(30), [wide]);
}

#[test]
fn a_reservation_covers_a_pool_on_every_node() {
    let mut host = Host::new(&[4, 4, 4]);
    host.kernel.cluster.set_resource(LICENCE, &Resource::pool(2)).unwrap();
    let [one, two] =
        [1, 2].map(|count| Job::new(0, host.asks(&[Ask::new(SLOTS, 4), Ask::new(LICENCE, count)])));
    let [_, both, long, short] = [(one, 100), (two, 10), (one, 200), (one, 100)]
        .map(|(job, time_limit)| host.submit(Job { time_limit, ..job }));
    assert_eq!(host.starts(0), [0, short]);
    assert_eq!((host.why(both).1, host.why(long).0), (Some(100), WaitReason::NoRoom));
}

#[test]
fn a_faster_alternative_shortens_the_time_that_backfill_counts_on() {
    for (speed, started) in [(1.0, vec![0]), (2.0, vec![0, 2])] {
        let mut host = Host::new(&[4]);
        host.submit_new(3, 100);
        host.submit_new(4, 100);
        let (unit, unfit) = (host.job(1, 0).request, host.job(9, 0).request);
        let ways =
            [Alternative { request: unit, speed }, Alternative { request: unfit, speed: 50.0 }];
        let request = host.kernel.cluster.add_alternatives(&ways).unwrap();
        host.submit(Job { time_limit: 200, ..Job::new(0, request) });
        assert_eq!(host.starts(0), started);
    }
}

#[test]
fn an_overrun_moves_the_reservation_on_and_no_limit_leaves_it_open() {
    let mut host = Host::new(&[4]);
    host.submit_new(3, 100);
    let (wide, unlimited) = (host.submit_new(4, 100), host.submit_new(1, 0));
    assert_eq!(host.starts(0), [0]);
    assert_eq!(host.starts(160), NONE);
    assert_eq!(
        (host.why(wide), host.why(unlimited).0),
        ((WaitReason::FirstInLine, Some(177)), WaitReason::Reservation)
    );

    let mut host = Host::new(&[4]);
    let [_, wide, _, limited] =
        [(3, 0), (4, 100), (1, 0), (1, 1000)].map(|(slots, limit)| host.submit_new(slots, limit));
    assert_eq!(host.starts(0), [0, limited]);
    assert_eq!((host.why(wide), host.next_call), ((WaitReason::FirstInLine, None), None));
}

#[test]
fn a_job_that_can_never_run_blocks_nobody_and_starts_once_it_can() {
    let mut host =
        Host::new(&[2]).with(RoundSettings { backfill: false, ..RoundSettings::default() });
    let (huge, small) = (host.submit_new(3, 10), host.submit_new(1, 0));
    assert_eq!(host.starts(0), [small]);
    assert_eq!(host.why(huge), (WaitReason::Never, None));
    host.kernel.cluster.add_node(&Node { amounts: &[3], ..Node::default() }).unwrap();
    assert_eq!(host.starts(1), [huge]);
}

#[test]
fn a_capped_queue_waits_in_order_and_holds_no_reservation() {
    let mut host = Host::new(&[10]);
    let queue = host.queue(1000, &[4]);
    let [_, second, third, above] = [3, 2, 1, 5].map(|slots| {
        let job = host.job(slots, 0);
        host.submit(Job { queue, ..job })
    });
    let other = host.submit_new(6, 0);
    assert_eq!(host.starts(0), [0, other]);
    assert!([second, third, above].iter().all(|&key| host.why(key).0 == WaitReason::QueueCap));
    host.finish(0);
    assert_eq!(host.starts(1), [second, third]);
}

#[test]
fn a_preferred_amount_does_not_take_a_queue_past_its_cap() {
    let mut host = Host::new(&[10]);
    let (queue, request) = (host.queue(1000, &[4]), host.asks(&[Ask::range(SLOTS, 2, 8)]));
    host.submit(Job { queue, ..Job::new(0, request) });
    assert_eq!((host.starts(0), host.held(queue)), (vec![0], 2));
}

#[test]
fn rounds_look_only_so_far_back_and_start_only_so_many() {
    let mut host = Host::new(&[4]).with(RoundSettings { look_back: 2, ..RoundSettings::default() });
    let [_, first, _, hidden] =
        [(3, 100), (2, 10), (2, 10), (1, 10)].map(|(slots, limit)| host.submit_new(slots, limit));
    assert_eq!((host.starts(0), host.why(hidden).0), (vec![0], WaitReason::LookBack));
    host.finish(first);
    assert_eq!(host.starts(1), [hidden]);

    let mut host =
        Host::new(&[4]).with(RoundSettings { starts_max: 2, ..RoundSettings::default() });
    let unit = host.job(1, 0);
    host.submit_many(3, unit);
    assert_eq!((host.starts(0), host.next_call), (vec![0, 1], Some(1)));
    assert_eq!((host.starts(1), host.next_call), (vec![2], None));
}

#[test]
fn a_job_that_has_aged_goes_before_better_ranks() {
    let settings =
        RoundSettings { order: Order::Submission, ageing_ticks: 50, ..RoundSettings::default() };
    for (end, next) in [(49, 2), (50, 1)] {
        let mut host = Host::new(&[1]).with(settings);
        let unit = host.job(1, 0);
        host.submit(unit);
        host.submit(Job { rank: 5, ..unit });
        host.starts(10);
        host.submit(unit);
        host.finish(0);
        assert_eq!(host.starts(end), [next]);
    }
}

#[test]
fn nobody_starts_on_a_victims_room_until_it_exits_and_then_only_its_displacer() {
    let mut host = Host::new(&[4]);
    let (whole, half) = (host.job(4, 0), host.job(2, 0));
    let victim = host.submit(Job { preemptible: true, ..whole });
    host.starts(0);
    let urgent = host.submit(Job { priority: 1, ..half });
    assert_eq!(host.round(1), (vec![], vec![victim]));
    let [second, third] = [5, 4].map(|priority| host.submit(Job { priority, ..half }));
    assert_eq!(host.round(2), (vec![], vec![]));
    assert_eq!(
        [victim, urgent].map(|key| host.why(key).0),
        [WaitReason::Exiting, WaitReason::VictimsExiting]
    );
    assert_eq!(
        host.kernel.cluster.confirm_exit(host.jobs[urgent as usize]),
        Err(Error::WrongState)
    );
    host.exit(victim);
    assert_eq!(host.starts(3), [second, urgent]);
    [urgent, second, third].into_iter().for_each(|key| host.finish(key));
    assert_eq!(host.starts(4), [victim]);
}

#[test]
fn evictions_wait_for_the_least_run_and_keep_to_the_rounds_limit() {
    let mut host =
        Host::new(&[1, 1]).with(RoundSettings { evictions_max: 1, ..RoundSettings::default() });
    host.kernel.cluster.set_rules(&Rules { run_min_ticks: 80, ..Rules::default() });
    let unit = Job { preemptible: true, ..host.job(1, 0) };
    host.submit_many(2, unit);
    host.starts(0);
    host.submit_many(2, Job { priority: 1, ..unit });
    let mut evictions = Vec::new();
    host.next_call = Some(1);
    while let Some(now) = host.next_call {
        evictions.extend(host.round(now).1.iter().map(|_| now));
    }
    assert!(
        matches!(evictions[..], [first @ 80..=90, second] if second == first + 1),
        "{evictions:?}"
    );
}

#[test]
fn a_failed_start_avoids_every_node_that_failed_for_a_while() {
    let mut host = Host::new(&[1, 1]);
    let key = host.submit_new(1, 0);
    for (now, node) in [(0, 0), (5, 1)] {
        assert_eq!(host.starts(now), [key]);
        assert_eq!(host.kernel.cluster.node(host.nodes[node]).unwrap().members, 1);
        let elsewhere = host.kernel.cluster.fail_start(host.jobs[0], host.nodes[1 - node], now);
        assert_eq!(elsewhere, Err(Error::NotOnNode));
        host.kernel.cluster.fail_start(host.jobs[0], host.nodes[node], now).unwrap();
    }
    let other = host.submit_new(1, 0);
    assert_eq!(host.starts(6), [other]);
    host.finish(other);
    assert_eq!(
        (host.starts(7), host.why(key), host.next_call),
        (vec![], (WaitReason::FailedStart, Some(60)), Some(60))
    );
    assert_eq!(host.starts(60), [key]);
}

#[test]
fn a_malleable_gang_is_shrunk_to_its_minimum_before_anyone_is_evicted() {
    let mut host = Host::new(&[1; 6]);
    let (gang, unit) = (host.gang(4, QueueId::default()), host.job(1, 0));
    let malleable = host.submit(Job { members_min: 2, ..gang });
    host.submit_many(2, Job { preemptible: true, ..unit });
    host.starts(0);
    let victims: Vec<_> = (1..=3)
        .flat_map(|now| {
            let urgent = host.submit(Job { priority: 1, ..unit });
            let (started, evicted) = host.settle(now);
            assert_eq!(started, [urgent]);
            evicted
        })
        .collect();
    assert!(matches!(victims[..], [0, 0, 1 | 2]), "{victims:?}");
    let status = host.kernel.cluster.job(host.jobs[malleable as usize]).unwrap();
    assert_eq!((status.state, status.members), (JobState::RUNNING, 2));
}

/// Scenarios P4 and P5.
#[test]
fn a_gang_gets_its_share_from_other_gangs_and_its_victims_do_not_strike_back() {
    for size in [4, 3] {
        let mut host = Host::new(&[1; 8]);
        let (hog, owed) = (host.queue(1000, &[]), host.queue(1000, &[]));
        let (pair, gang) = (host.gang(2, hog), host.gang(size, owed));
        host.submit_many(4, pair);
        host.starts(0);
        let key = host.submit(gang);
        // A gang of three never makes up for the work of four, and waits until it is starved.
        let due = if size == 4 { 1 } else { 1 + 3600 };
        let (mut now, mut outcome) = (1, host.settle(1));
        while outcome.0.is_empty() {
            now = host.next_call.unwrap();
            outcome = host.settle(now);
        }
        assert_eq!((now, outcome.0, outcome.1.len()), (due, vec![key], 2));
        (1..200).for_each(|step| assert_eq!(host.starts(due + 200 * step), NONE));
    }
}

/// Scenario P6.
#[test]
fn a_queue_over_its_share_evicts_nothing_from_one_under_it() {
    let mut host = Host::new(&[1; 8]);
    let (hog, modest) = (host.queue(1000, &[]), host.queue(1000, &[]));
    let (large, small) = (host.gang(1, hog), host.gang(1, modest));
    host.submit(small);
    host.submit_many(30, large);
    assert_eq!(host.starts(0).len(), 8);
    (1..50).for_each(|now| assert_eq!(host.starts(now), NONE));
}

/// Scenario P7.
#[test]
fn a_job_for_the_whole_cluster_starts_under_an_endless_stream_of_small_ones() {
    for (time_limit, shares_a_queue, preemptible) in
        (0..8).map(|case| (case % 2 * 7, case & 2 > 0, case & 4 > 0))
    {
        let mut host = Host::new(&[2; 4]);
        let streams = [host.queue(1000, &[]), host.queue(3000, &[])];
        let queue = if shares_a_queue { streams[0] } else { host.queue(1000, &[]) };
        let (unit, gang) = (host.job(1, time_limit), host.gang(8, queue));
        let (mut ends, mut whole) = (Vec::new(), None);
        let start = (0..100).find(|&now| {
            ends.extract_if(.., |&mut (_, end)| end == now).for_each(|(key, _)| host.finish(key));
            whole = whole.or_else(|| (now == 10).then(|| host.submit(gang)));
            streams
                .iter()
                .for_each(|&queue| host.submit_many(1, Job { queue, preemptible, ..unit }));
            let (started, evicted) = host.settle(now);
            ends.extend(started.iter().map(|&key| (key, now + 3 + key % 5)));
            ends.retain(|(key, _)| !evicted.contains(key));
            whole.is_some_and(|whole| started.contains(&whole))
        });
        assert!(
            start.is_some_and(|start| start < 40),
            "{start:?}: {time_limit} {shares_a_queue} {preemptible}"
        );
    }
}

#[test]
fn a_job_takes_the_fastest_alternative_that_its_cap_allows() {
    for is_blocked in [false, true] {
        let mut host = Host::new(&[8]);
        let queue = host.queue(1000, &[5]);
        let ways = [(8, 4.0), (4, 2.0), (1, 1.0)]
            .map(|(slots, speed)| Alternative { request: host.job(slots, 0).request, speed });
        let request = host.kernel.cluster.add_alternatives(&ways).unwrap();
        let ahead = is_blocked.then(|| host.submit_new(8, 100));
        let key = host.submit(Job { queue, time_limit: 60, ..Job::new(0, request) });
        host.starts(0);
        if let Some(ahead) = ahead {
            assert_eq!(host.why(key), (WaitReason::FirstInLine, Some(100)));
            host.finish(ahead);
            host.starts(100);
        }
        assert_eq!(host.held(queue), 4);
    }
}

#[test]
fn a_round_needs_rows_for_only_one_gang_at_a_time() {
    let mut host = Host::new(&[7]);
    let (rich, poor) = (host.queue(1000, &[]), host.queue(1000, &[]));
    let held = Job { queue: rich, ..host.job(3, 100) };
    host.submit(held);
    host.starts(0);
    let (blocked, passing) = (host.gang(5, rich), host.gang(4, poor));
    let blocked = host.submit(Job { time_limit: 10, preemptible: false, ..blocked });
    let passing = host.submit(Job { time_limit: 10, preemptible: false, ..passing });
    let mut rows = schedlet::PlanRows::<5, 5, 0>::new();
    let mut rows = rows.buffer();
    let round = host.kernel.cluster.round(1, &mut rows).unwrap();
    assert!(round.starts().map(|members| members[0].job_key).eq([passing]));
    assert_eq!(host.why(blocked), (WaitReason::FirstInLine, Some(100)));
}
