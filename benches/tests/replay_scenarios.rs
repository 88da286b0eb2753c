//! Replays with evictions, node failures and malleable gangs, on nodes of one slot each.

use schedlet::replay::{
    Arrival, History, NodeEvent, Observer, Outcome, Policy, Replay, ReplayOptions, ReplaySettings,
    STOPS_MAX, Stint, StintEnd, Summary, Trace,
};
use schedlet::{
    Ask, Capacity, Cluster, Error, FairnessTest, Gang, Job, Label, Member, Node, NodeId, PlanRows,
    Queue, Request, Rules,
};
use schedlet_benches::cluster::{Kernel, Memory};
use schedlet_benches::random::Random;
use schedlet_benches::rounds::busy::{Busy, GPU};
use schedlet_benches::rounds::replay;

fn slots(count: u64) -> (Cluster<'static>, Vec<NodeId>) {
    let mut cluster = Kernel::new(&Capacity::new(count as usize, 512)).cluster;
    let nodes = (0..count)
        .map(|key| cluster.add_node(&Node { key, amounts: &[1], ..Node::default() }).unwrap())
        .collect();
    (cluster, nodes)
}

fn gang(cluster: &mut Cluster<'_>, count: u32) -> Job {
    let request =
        cluster.add_request(&Request { amounts: &[Ask::new(0, 1)], ..Request::default() }).unwrap();
    let request = cluster
        .add_gang(&Gang { members: &[Member { request, count }], ..Gang::default() })
        .unwrap();
    Job { preemptible: true, ..Job::new(0, request) }
}

fn at(submit: u64, run_time: u64, job: Job) -> Arrival {
    Arrival { job, submit, run_time, ..Arrival::default() }
}

#[derive(Default)]
struct Stints(Vec<(u64, u64, u64, u32, StintEnd)>);

impl Observer for Stints {
    fn stint(&mut self, stint: &Stint) {
        self.0.push((stint.arrival, stint.start, stint.end, stint.members, stint.ended_by));
    }
}

fn watch(
    cluster: &mut Cluster<'_>,
    trace: Trace<'_>,
    settings: ReplaySettings,
) -> (Vec<History>, Summary, Stints) {
    let mut stints = Stints::default();
    let (histories, summary) = replay(
        cluster,
        trace,
        &settings,
        &mut ReplayOptions { observer: Some(&mut stints), ..ReplayOptions::default() },
    )
    .unwrap();
    (histories, summary, stints)
}

#[test]
fn a_victim_takes_time_to_exit_and_starts_again_from_the_beginning() {
    let (mut cluster, _) = slots(2);
    let (pair, single) = (gang(&mut cluster, 2), gang(&mut cluster, 1));
    let arrivals = [at(0, 100, pair), at(40, 10, Job { priority: 1, ..single })];
    let settings = ReplaySettings { exit_ticks: 5, ..ReplaySettings::default() };
    let (histories, summary, stints) =
        watch(&mut cluster, Trace { arrivals: &arrivals, node_events: &[] }, settings);
    assert_eq!(
        stints.0,
        [
            (0, 0, 40, 2, StintEnd::Evicted),
            (1, 45, 55, 1, StintEnd::Finished),
            (0, 55, 155, 2, StintEnd::Finished)
        ]
    );
    let History { first_start, start, wait, lost, evictions, .. } = histories[0];
    assert_eq!((first_start, start, wait, lost, evictions), (0, 55, 55, 40, 1));
    assert_eq!((summary.lost_work, summary.total_wait, summary.span), (40.0, 60, 155));
}

#[test]
fn each_further_rack_slows_a_gang_even_of_unlike_members() {
    let mut cluster = Kernel::new(&Capacity { levels: 1, ..Capacity::new(3, 16) }).cluster;
    cluster.set_levels(&[0]).unwrap();
    for (key, value) in [(1, 1), (2, 2), (3, 1)] {
        let labels = &[Label { label: 0, value }];
        cluster.add_node(&Node { key, amounts: &[key], labels, ..Node::default() }).unwrap();
    }
    // These go to racks 1, 2 and 1.
    let members = &[3, 2, 1].map(|amount| {
        let request = Request { amounts: &[Ask::new(0, amount)], ..Request::default() };
        Member { request: cluster.add_request(&request).unwrap(), count: 1 }
    });
    let unlike = Job::new(0, cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap());
    let arrivals = [at(0, 100, unlike), at(200, 100, gang(&mut cluster, 4))];
    let settings = ReplaySettings { slowdown: 1.1, ..ReplaySettings::default() };
    let (histories, ..) =
        watch(&mut cluster, Trace { arrivals: &arrivals, node_events: &[] }, settings);
    assert_eq!([histories[0].end, histories[1].end], [110, 300]);
}

#[test]
fn a_victim_goes_on_from_its_last_checkpoint() {
    let (mut cluster, _) = slots(1);
    let job = gang(&mut cluster, 1);
    let urgent = Job { priority: 1, preemptible: false, ..job };
    let arrivals = [at(0, 100, job), at(70, 10, urgent), at(90, 10, urgent)];
    let settings = ReplaySettings { checkpoint_ticks: 30, ..ReplaySettings::default() };
    let (histories, summary, stints) =
        watch(&mut cluster, Trace { arrivals: &arrivals, node_events: &[] }, settings);
    assert_eq!(
        Vec::from_iter(stints.0.into_iter().filter(|stint| stint.0 == 0)),
        [
            (0, 0, 60, 1, StintEnd::Checkpointed),
            (0, 60, 70, 1, StintEnd::Evicted),
            (0, 80, 90, 1, StintEnd::Evicted),
            (0, 100, 140, 1, StintEnd::Finished)
        ]
    );
    let History { start, wait, lost, evictions, .. } = histories[0];
    assert_eq!((start, wait, lost, evictions), (100, 40, 20, 2));
    assert_eq!((summary.lost_work, summary.span), (20.0, 140));
}

#[test]
fn a_delayed_job_waits_from_its_submission_and_holds_nobody_up() {
    let (mut cluster, _) = slots(1);
    let job = gang(&mut cluster, 1);
    let arrivals = [Arrival { delay_ticks: 30, ..at(0, 10, job) }, at(5, 10, job)];
    let trace = Trace { arrivals: &arrivals, node_events: &[] };
    let (histories, ..) = watch(&mut cluster, trace, ReplaySettings::default());
    assert_eq!(Vec::from_iter(histories.iter().map(|it| (it.start, it.wait))), [(30, 30), (5, 0)]);
}

#[test]
fn a_gang_that_loses_a_node_waits_for_it_and_one_that_never_fits_is_counted() {
    let (mut cluster, nodes) = slots(2);
    let arrivals = [at(0, 100, gang(&mut cluster, 2)), at(0, 1, gang(&mut cluster, 3))];
    let node_events = [(30, false), (70, true)].map(|(time, up)| NodeEvent {
        time,
        node: nodes[1],
        up,
        reserved: 0,
    });
    let (histories, summary, stints) = watch(
        &mut cluster,
        Trace { arrivals: &arrivals, node_events: &node_events },
        ReplaySettings::default(),
    );
    assert_eq!(stints.0, [(0, 0, 30, 2, StintEnd::NodeLost), (0, 70, 170, 2, StintEnd::Finished)]);
    assert_eq!(
        (histories[1].outcome, summary.unfinished, summary.lost_work),
        (Outcome::UNFINISHED, 1, 30.0)
    );
}

#[test]
fn a_malleable_gang_slows_down_for_an_urgent_job_and_grows_back() {
    let (mut cluster, _) = slots(4);
    let (wide, pair) = (gang(&mut cluster, 4), gang(&mut cluster, 2));
    let arrivals =
        [at(0, 100, Job { members_min: 2, ..wide }), at(20, 40, Job { priority: 1, ..pair })];
    let (_, summary, stints) = watch(
        &mut cluster,
        Trace { arrivals: &arrivals, node_events: &[] },
        ReplaySettings::default(),
    );
    let (resized, finished) = (StintEnd::Resized, StintEnd::Finished);
    assert_eq!(
        stints.0,
        [
            (0, 0, 20, 4, resized),
            (1, 20, 60, 2, finished),
            (0, 20, 60, 2, resized),
            (0, 60, 120, 4, finished)
        ]
    );
    assert_eq!((summary.shrinks, summary.evictions, summary.lost_work), (2, 0, 0.0));
}

#[test]
fn rules_that_evict_in_a_loop_still_come_to_an_end() {
    let (mut cluster, _) = slots(1);
    cluster.set_rules(&Rules { test: FairnessTest::Always, ..Rules::default() });
    let (job, queue) = (gang(&mut cluster, 1), cluster.add_queue(&Queue::default()).unwrap());
    let arrivals = [at(0, 100, job), at(1, 100, Job { queue, ..job })];
    let settings = ReplaySettings { policy: Policy::Fair, ..ReplaySettings::default() };
    let (histories, ..) =
        watch(&mut cluster, Trace { arrivals: &arrivals, node_events: &[] }, settings);
    assert_eq!(
        (histories[0].outcome, histories[0].starts, histories[1].outcome),
        (Outcome::ABANDONED, STOPS_MAX, Outcome::FINISHED)
    );
}

#[test]
fn a_trace_is_checked_before_anything_runs() {
    let (mut cluster, _) = slots(1);
    let job = gang(&mut cluster, 1);
    for (arrivals, error) in [
        ([at(5, 1, job), at(4, 1, job)], Error::BadTime),
        ([at(0, 1, job), at(1, u64::MAX, job)], Error::BadTime),
        ([at(0, 1, job), Arrival { user: 2, ..at(1, 1, job) }], Error::BadTrace),
        ([at(0, 1, job), at(1, 1, Job::default())], Error::StaleRequest),
    ] {
        let outcome = replay(
            &mut cluster,
            Trace { arrivals: &arrivals, node_events: &[] },
            &ReplaySettings::default(),
            &mut ReplayOptions::default(),
        );
        assert_eq!((outcome.err(), cluster.now()), (Some(error), 0));
    }
}

#[test]
fn a_busy_cluster_finishes_every_job_whatever_the_budget_and_its_accounts_add_up() {
    let busy = Busy { nodes: 12, jobs: 600, queues: 5, backlog: 40 };
    let [whole, stepwise] = [0, 3].map(|budget| {
        let mut memory = Memory::default();
        let Kernel { mut cluster, mut rows } =
            Kernel::new_in(&mut memory, &busy.capacity()).unwrap();
        let arrivals = busy.generate(&mut Random(7), &mut cluster);
        let trace = Trace { arrivals: &arrivals, node_events: &[] };
        let (mut buffer, mut histories) =
            (vec![0; Replay::bytes(&cluster, &trace)], vec![History::default(); busy.jobs]);
        let settings = ReplaySettings { policy: Policy::Fair, ..ReplaySettings::default() };
        let mut replay =
            Replay::new(&mut buffer, &mut cluster, trace, &mut histories, &settings).unwrap();
        while !replay
            .run(&mut cluster, &mut ReplayOptions { budget, ..ReplayOptions::default() }, &mut rows)
            .unwrap()
        {}
        let used = |queue| replay.utilisation(&cluster, GPU, queue).unwrap();
        assert!(
            (cluster.queues().map(|queue| used(Some(queue))).sum::<f64>() - used(None)).abs()
                < 1e-9
        );
        assert!((0.5..1.0).contains(&used(None)), "{}", used(None));
        assert!(replay.summary().evictions > 0 && cluster.rows_in_use().members == 0);
        // Only gangs of more whole nodes than there are can be left.
        assert!(
            replay
                .histories()
                .iter()
                .all(|history| history.outcome == Outcome::FINISHED || history.starts == 0)
        );
        histories
    });
    assert_eq!(whole, stepwise);
}

#[test]
fn arriving_and_settling_in_turn_is_running() {
    let busy = Busy { nodes: 12, jobs: 600, queues: 5, backlog: 40 };
    let [whole, stepped] = [false, true].map(|is_stepped| {
        let Kernel { mut cluster, mut rows } = Kernel::new(&busy.capacity());
        let arrivals = busy.generate(&mut Random(7), &mut cluster);
        let trace = Trace { arrivals: &arrivals, node_events: &[] };
        let (mut buffer, mut histories) =
            (vec![0; Replay::bytes(&cluster, &trace)], vec![History::default(); busy.jobs]);
        let settings = ReplaySettings { policy: Policy::Fair, ..ReplaySettings::default() };
        let mut replay =
            Replay::new(&mut buffer, &mut cluster, trace, &mut histories, &settings).unwrap();
        let (cluster, options) = (&mut cluster, &mut ReplayOptions::default());
        while is_stepped && replay.arrive(cluster, options, &mut rows).unwrap() {
            assert_eq!(replay.idle_until(replay.now() + 1, cluster, options), Err(Error::BadTime));
            assert!(replay.settle(cluster, options, &mut rows).unwrap());
            let Some(next) = replay.next_time() else { continue };
            assert_eq!(replay.idle_until(next + 1, cluster, options), Err(Error::BadTime));
            replay.idle_until(next.midpoint(replay.now()), cluster, options).unwrap();
        }
        assert_eq!(replay.summary().finished > 0, is_stepped);
        replay.run(cluster, options, &mut rows).unwrap();
        histories
    });
    assert_eq!(whole, stepped);
}

#[test]
fn a_caller_starts_and_evicts_jobs_between_steps() {
    let (mut cluster, nodes) = slots(2);
    let (pair, single) = (gang(&mut cluster, 2), gang(&mut cluster, 1));
    let arrivals = [at(0, 100, pair), at(0, 50, single), at(500, 1, single)];
    let (trace, mut histories) =
        (Trace { arrivals: &arrivals, node_events: &[] }, [History::default(); 3]);
    let (mut buffer, settings) = (vec![0; Replay::bytes(&cluster, &trace)], Default::default());
    let mut replay =
        Replay::new(&mut buffer, &mut cluster, trace, &mut histories, &settings).unwrap();
    let (cluster, options) = (&mut cluster, &mut ReplayOptions::default());
    let mut rows = PlanRows::<8, 8, 8>::new();
    let rows = &mut rows.buffer();

    assert_eq!(replay.arrive(cluster, options, rows), Ok(true));
    assert_eq!(replay.start_now((1, Some(&nodes[1..])), cluster, options, rows), Ok(Ok(())));
    assert!(replay.start_now((0, None), cluster, options, rows).unwrap().is_err());
    assert_eq!(replay.start_now((1, None), cluster, options, rows), Err(Error::WrongState));
    assert_eq!(replay.evict(0, cluster, options), Err(Error::WrongState));
    assert_eq!(replay.evict(2, cluster, options), Err(Error::StaleJob));
    replay.settle(cluster, options, rows).unwrap();
    assert_eq!(replay.histories()[1].node_key, 1);
    replay.idle_until(20, cluster, options).unwrap();
    replay.evict(1, cluster, options).unwrap();
    replay.run(cluster, options, rows).unwrap();
    assert_eq!(histories.map(|it| (it.start, it.lost)), [(20, 0), (120, 20), (500, 0)]);
}

/// Gangs of 4 to 16 fill 64 nodes to about 70%, and short urgent gangs of 1 to 8 add 15%.
#[test]
fn malleable_gangs_wait_less_and_lose_less_work_than_rigid_ones() {
    let [rigid, malleable] = [false, true].map(|is_malleable| {
        let (mut wait, mut lost, mut evictions, mut slowdown) = (0.0, 0.0, 0, 0.0);
        for seed in 0..5 {
            let (random, (mut cluster, _), mut submit) = (&mut Random(seed), slots(64), 0);
            let mut arrival = || {
                submit += random.below(1000);
                let (is_urgent, short, long) = (!random.one_in(3), 1 + random.below(3200), 1 + random.below(13_400));
                let size = if is_urgent { 1 + random.below(8) } else { 4 + random.below(13) } as u32;
                let (run_time, job) = (if is_urgent { short } else { long }, gang(&mut cluster, size));
                let members_min = if is_malleable && !is_urgent { size / 2 } else { 0 };
                at(submit, run_time, Job { priority: is_urgent.into(), members_min, time_limit: 2 * run_time, ..job })
            };
            let arrivals: Vec<_> = (0..1000).map(|_| arrival()).collect();
            let (_, summary, _) = watch(&mut cluster, Trace { arrivals: &arrivals, node_events: &[] }, ReplaySettings::default());
            assert_eq!(summary.unfinished, 0);
            (wait, slowdown) = (wait + summary.mean_wait / 5.0, slowdown + summary.bounded_slowdown / 5.0);
            (lost, evictions) = (lost + summary.lost_work / summary.span as f64 * 20.0, evictions + summary.evictions);
        }
        println!("malleable {is_malleable}: mean wait {wait:.0} s, slowdown {slowdown:.2}, {evictions} evictions, {lost:.2}% of the cluster lost");
        (wait, lost)
    });
    assert!(malleable.0 < rigid.0 && malleable.1 < rigid.1 / 2.0);
}
