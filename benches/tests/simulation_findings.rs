//! Faults that the simulation and the fuzzers have found, each as the smallest case that shows it.

use schedlet::{
    Alternative, Ask, Capacity, Case, Device, Error, Gang, Job, JobId, JobState, Member, Need,
    Node, NodeId, Plan, Queue, Request, RequestId, Resource, RoundOptions, RoundSettings, Rules,
    Score, Seat, Taint, Verdict, Window,
};
use schedlet_benches::cluster::{Kernel, Memory};

const CPU: u32 = 0;
const MEMORY: u32 = 1;
const GPU: u32 = 2;
const LICENCE: u32 = 3;

struct Site(Kernel<'static>);

impl Site {
    /// With a node for each number of cores, by rising key.
    fn new<const N: usize>(cores: [u64; N]) -> (Self, [NodeId; N]) {
        let mut site = Self(Kernel::new(&Capacity::new(4, 16)));
        site.0.cluster.set_resource(GPU, &Resource::device()).unwrap();
        site.0.cluster.set_resource(LICENCE, &Resource::machine_pool(1)).unwrap();
        let nodes = std::array::from_fn(|key| {
            let node = Node { key: key as u64, amounts: &[cores[key], 8], ..Node::default() };
            site.0.cluster.add_node(&node).unwrap()
        });
        (site, nodes)
    }

    fn settings(&mut self, settings: RoundSettings) {
        self.0.cluster.set_round_settings(&settings).unwrap();
    }

    fn request(&mut self, amounts: &[Ask], needs: &[Need]) -> RequestId {
        self.0.cluster.add_request(&Request { amounts, needs, ..Request::default() }).unwrap()
    }

    fn cpu(&mut self, cores: u64) -> RequestId {
        self.request(&[Ask::new(CPU, cores)], &[])
    }

    fn gang(&mut self, members: &[(RequestId, u32)]) -> RequestId {
        let members: Vec<_> =
            members.iter().map(|&(request, count)| Member { request, count }).collect();
        self.0.cluster.add_gang(&Gang { members: &members, ..Gang::default() }).unwrap()
    }

    fn set_gpu(&mut self, node: NodeId, gpu: Device) {
        let described = Node { amounts: &[8], devices: &[gpu], ..Node::default() };
        self.0.cluster.update_node(node, &described).unwrap();
    }

    fn run(&mut self, job: Job, nodes: &[NodeId]) -> JobId {
        let seats: Vec<_> = nodes.iter().copied().map(Seat::on).collect();
        self.0.cluster.adopt(&job, 0, &seats, &mut self.0.rows).unwrap()
    }

    fn submit(&mut self, job: Job) -> JobId {
        self.0.cluster.submit(&job, 0).unwrap()
    }

    /// The job and node of each member that a round starts.
    fn round(&mut self, now: u64) -> Vec<(JobId, NodeId)> {
        let round = self.0.cluster.round(now, &mut self.0.rows).unwrap();
        round.placements.iter().map(|placement| (placement.job, placement.node)).collect()
    }

    /// The start that a job is promised, if it has a booking.
    fn promise(&mut self, job: JobId) -> Option<Option<u64>> {
        self.0.cluster.booking(job, &mut self.0.rows).unwrap().map(|booking| booking.start)
    }

    fn queue(&mut self, caps: &[u64]) -> schedlet::QueueId {
        self.0.cluster.add_queue(&Queue { caps, ..Queue::default() }).unwrap()
    }

    fn state(&self, job: JobId) -> JobState {
        self.0.cluster.job(job).unwrap().state
    }
}

fn job(request: RequestId, priority: i32) -> Job {
    Job { priority, preemptible: true, time_limit: 100, ..Job::new(1, request) }
}

#[test]
fn no_job_joins_a_machine_pool_that_an_exiting_victim_still_holds() {
    let (mut site, [small, _]) = Site::new([1, 8]);
    let [modest, hungry] =
        [1, 4].map(|cores| site.request(&[Ask::new(CPU, cores), Ask::new(LICENCE, 1)], &[]));
    site.run(job(modest, 0), &[small]);
    let claimant = site.submit(job(hungry, 2));
    site.submit(job(modest, 1));
    assert_eq!(site.round(0), []);
    assert_eq!(site.state(claimant), JobState::CLAIMING);
}

#[test]
fn a_claim_ends_when_its_node_no_longer_suits() {
    let (mut site, [node]) = Site::new([1]);
    let request = site.cpu(1);
    let (victim, claimant) = (site.run(job(request, 0), &[node]), site.submit(job(request, 1)));
    site.round(0);
    let taints = &[Taint { key: 1, value: 1 }];
    site.0.cluster.update_node(node, &Node { amounts: &[1], taints, ..Node::default() }).unwrap();
    site.0.cluster.confirm_exit(victim).unwrap();
    assert_eq!(site.round(1), []);
    assert_eq!(site.state(claimant), JobState::WAITING);
}

#[test]
fn a_node_is_still_avoided_after_the_time_for_that_is_shortened() {
    let (mut site, [first, second]) = Site::new([1, 1]);
    let request = site.cpu(1);
    let id = site.submit(job(request, 0));
    assert_eq!(site.round(0), [(id, first)]);
    site.0.cluster.fail_start(id, first, 0).unwrap();
    site.settings(RoundSettings { avoid_ticks: 0, ..RoundSettings::default() });
    assert_eq!(site.round(1), [(id, second)]);
    site.0.cluster.fail_start(id, second, 1).unwrap();
    assert_ne!(site.round(2), [(id, first)]);
}

#[test]
fn a_job_that_never_fits_does_not_fill_the_look_back() {
    let (mut site, [node]) = Site::new([4]);
    site.settings(RoundSettings { look_back: 1, ..RoundSettings::default() });
    let [_, modest] = [5, 1].map(|cores| {
        let request = site.cpu(cores);
        site.submit(job(request, 0))
    });
    assert_eq!(site.round(0), [(modest, node)]);
}

#[test]
fn a_job_whose_plan_passes_its_cap_keeps_no_room() {
    let (mut site, [node]) = Site::new([8]);
    let capped = site.0.cluster.add_queue(&Queue { caps: &[6], ..Queue::default() }).unwrap();
    let [large, medium, small] = [8, 6, 2].map(|cores| site.cpu(cores));
    let ways = [(large, 2.0), (medium, 1.0)].map(|(request, speed)| Alternative { request, speed });
    let either = site.0.cluster.add_alternatives(&ways).unwrap();
    site.run(Job::new(1, medium), &[node]);
    site.submit(Job { queue: capped, ..job(either, 0) });
    let endless = site.submit(Job::new(3, small));
    assert_eq!(site.round(0), [(endless, node)]);
}

#[test]
fn a_gang_that_fits_only_with_its_preferred_amounts_is_not_set_aside() {
    let (mut site, nodes) = Site::new([8, 8, 4]);
    site.0.cluster.set_rules(&schedlet::Rules::armada());
    site.0.cluster.set_score(Score::FirstFit);
    let elastic = site.request(&[Ask::new(CPU, 2), Ask::range(MEMORY, 2, 6)], &[]);
    let (large, small) = (site.cpu(6), site.cpu(1));
    let gang = site.gang(&[(elastic, 3), (large, 2)]);
    let running = site.run(Job::new(1, large), &nodes[..1]);
    let (gang, passer) = (site.submit(job(gang, 0)), site.submit(job(small, 0)));
    site.round(0);
    [running, passer].into_iter().for_each(|id| site.0.cluster.release(id).unwrap());
    site.round(1);
    assert_eq!(site.state(gang), JobState::RUNNING);
}

#[test]
fn a_share_of_memory_is_freed_from_a_device_that_has_since_shrunk() {
    let (mut site, [node]) = Site::new([8]);
    site.set_gpu(node, Device::new(GPU, 1, 16).shared());
    let half = site.request(&[], &[Need { memory: 8, ..Need::new(GPU, 1) }]);
    let victim = site.run(job(half, 0), &[node]);
    site.set_gpu(node, Device::new(GPU, 1, 8).shared());
    let whole = site.request(&[], &[Need::new(GPU, 1)]);
    let plan = site.0.cluster.plan(&job(whole, 1), 0, &mut site.0.rows).unwrap().unwrap();
    assert_eq!(plan.victims[0].job, victim);
}

#[test]
fn a_gang_gives_up_the_same_member_wherever_its_rows_are_kept() {
    for reused in [false, true] {
        let (mut site, [node]) = Site::new([3]);
        let one = site.cpu(1);
        let gang = Job { members_min: 1, ..job(site.gang(&[(one, 3)]), 0) };
        if reused {
            let earlier = site.run(gang, &[node; 3]);
            site.0.cluster.release(earlier).unwrap();
        }
        site.run(gang, &[node; 3]);
        let plan = site.0.cluster.plan(&job(one, 1), 0, &mut site.0.rows).unwrap().unwrap();
        assert_eq!(plan.victims[0].member, 1);
    }
}

#[test]
fn rows_that_the_host_has_changed_are_refused() {
    let (mut site, [node]) = Site::new([8]);
    site.set_gpu(node, Device::new(GPU, 1, 16));
    let (request, other) = (site.request(&[], &[Need::new(GPU, 1)]), site.cpu(1));
    let plan = site.0.cluster.plan(&job(request, 0), 0, &mut site.0.rows).unwrap().unwrap();
    for change in 0..6 {
        let (mut placement, mut grant) = (plan.placements[0], plan.grants[0]);
        match change {
            0 => grant.key = 2,
            1 => grant.amount = 500,
            2 => grant.memory = 1,
            3 => placement.member = 1,
            4 => placement.alternative = 1,
            _ => placement.request = other,
        }
        let forged = Plan { placements: &[placement], grants: &[grant], ..plan };
        assert_eq!(site.0.cluster.commit(&forged), Err(Error::StalePlan), "change {change}");
    }
    site.0.cluster.commit(&plan).unwrap();
}

#[test]
fn a_failed_call_does_not_fix_the_order_of_running_jobs() {
    let order = |fails_first: bool| {
        let (mut site, [node]) = Site::new([2]);
        let request = site.cpu(1);
        let gone = site.run(job(request, 0), &[node]);
        if fails_first {
            assert_eq!(site.0.cluster.confirm_exit(gone), Err(Error::WrongState));
        }
        let older = site.run(job(request, 0), &[node]);
        site.0.cluster.release(gone).unwrap();
        let newer = site.run(job(request, 0), &[node]);
        site.settings(RoundSettings { avoid_ticks: 0, ..RoundSettings::default() });
        [older, newer].into_iter().for_each(|id| site.0.cluster.fail_start(id, node, 0).unwrap());
        site.round(1)
    };
    assert_eq!(order(true), order(false));
}

#[test]
fn a_benched_job_that_a_new_cap_rules_out_asks_for_no_more_rounds() {
    let (mut site, [node]) = Site::new([2]);
    let (request, queue) = (site.cpu(2), site.0.cluster.add_queue(&Queue::default()).unwrap());
    let id = site.submit(Job { queue, ..job(request, 0) });
    site.round(0);
    site.0.cluster.fail_start(id, node, 0).unwrap();
    site.round(1);
    site.0.cluster.update_queue(queue, &Queue { caps: &[1], ..Queue::default() }).unwrap();
    assert_eq!(site.0.cluster.round(100, &mut site.0.rows).unwrap().next_call, None);
}

#[test]
fn a_gang_that_first_fit_cannot_place_still_gets_a_reservation() {
    let (mut site, [large, small]) = Site::new([3, 2]);
    site.0.cluster.set_score(Score::BestFit);
    site.0.cluster.set_rules(&Rules { retry: false, ..Rules::default() });
    let [one, two, three] = [1, 2, 3].map(|cores| site.cpu(cores));
    let (gang, holder) = (site.gang(&[(two, 1), (three, 1)]), site.run(job(one, 0), &[small]));
    let waiting = site.submit(job(gang, 0));
    site.submit(Job { time_limit: 1000, ..job(one, 0) });
    assert_eq!(site.round(0), []);
    site.0.cluster.release(holder).unwrap();
    assert_eq!(site.round(1), [(waiting, small), (waiting, large)]);
}

#[test]
fn evicting_for_a_pool_with_no_table_of_victims_says_so() {
    let mut site = Site(Kernel::new(&Capacity { victims: 0, ..Capacity::new(2, 4) }));
    site.0.cluster.set_resource(LICENCE, &Resource::pool(1)).unwrap();
    site.0.cluster.set_rules(&Rules { run_min_ticks: 50, ..Rules::default() });
    let node = site.0.cluster.add_node(&Node::default()).unwrap();
    let request = site.request(&[Ask::new(LICENCE, 1)], &[]);
    site.run(job(request, 0), &[node]);
    let answer = site.0.cluster.plan(&job(request, 1), 0, &mut site.0.rows);
    assert_eq!(answer.err(), Some(Error::VictimsFull));
}

#[test]
fn a_gang_is_not_spared_on_the_strength_of_a_member_that_has_yet_to_exit() {
    let (mut site, [node]) = Site::new([4]);
    let [one, two] = [1, 2].map(|cores| site.cpu(cores));
    let pair = site.gang(&[(two, 2)]);
    let shrunk = site.run(Job { members_min: 1, ..job(pair, 0) }, &[node, node]);
    let displacer = site.submit(job(one, 1));
    site.round(0);
    site.0.cluster.release(displacer).unwrap();
    let plan = site.0.cluster.plan(&job(two, 1), 0, &mut site.0.rows).unwrap().unwrap();
    assert_eq!(plan.victims.iter().map(|victim| victim.job).collect::<Vec<_>>(), [shrunk]);
    site.0.cluster.commit(&plan).unwrap();
}

#[test]
fn a_victim_that_exits_within_a_tick_breaks_no_promise() {
    let (mut site, [node]) = Site::new([1]);
    let request = site.cpu(1);
    let victim = site.run(job(request, 0), &[node]);
    let [displacer, next] = [0; 2].map(|_| site.submit(job(request, 1)));
    site.round(0);
    assert_eq!(site.promise(next), Some(Some(101)));
    site.0.cluster.confirm_exit(victim).unwrap();
    assert_eq!(site.round(1), [(displacer, node)]);
    assert_eq!(site.promise(next), Some(Some(101)));
}

#[test]
fn asking_why_a_new_job_waits_does_not_keep_it_waiting() {
    let (mut site, [node]) = Site::new([1]);
    let request = site.cpu(1);
    site.round(0);
    let id = site.submit(job(request, 0));
    site.0.cluster.why_waiting(id, &mut site.0.rows).unwrap();
    assert_eq!(site.round(1), [(id, node)]);
}

#[test]
fn a_copy_with_more_nodes_starts_a_job_that_was_asleep() {
    for turnover in 0..8 {
        let mut site = Site(Kernel::new(&Capacity { cache_bytes: 1000, ..Capacity::new(4, 16) }));
        site.settings(RoundSettings { preempt: false, ..RoundSettings::default() });
        let [small, large] = [1, 4].map(|cores| {
            site.0.cluster.add_node(&Node { amounts: &[cores], ..Node::default() }).unwrap()
        });
        let [one, two, four] = [1, 2, 4].map(|cores| site.cpu(cores));
        let [first, _] = [0; 2].map(|_| site.run(job(two, 0), &[large]));
        site.submit(job(four, 0));
        let sleeper = site.submit(Job { time_limit: 10, ..job(two, 0) });
        for _ in 0..turnover {
            let passing = site.run(job(one, 0), &[small]);
            site.0.cluster.release(passing).unwrap();
        }
        assert_eq!(site.round(0), []);
        site.0.cluster.release(first).unwrap();
        let (memory, capacity) = (&mut Memory::default(), site.0.cluster.capacity());
        let mut copy = site.0.copy_into(memory, &Capacity { nodes: 64, ..*capacity }).unwrap();
        let round = copy.cluster.round(1, &mut copy.rows).unwrap();
        assert_eq!(round.placements.iter().map(|own| own.job).collect::<Vec<_>>(), [sleeper]);
    }
}

#[test]
fn a_gang_whose_unlike_members_pass_a_cap_together_hides_nobody() {
    let (mut site, [node]) = Site::new([8]);
    let ([one, four, all], queue) = ([1, 4, 8].map(|cores| site.cpu(cores)), site.queue(&[4]));
    let gang = site.gang(&[(one, 1), (four, 1)]);
    site.run(job(all, 1), &[node]);
    site.submit(Job { queue, ..job(gang, 0) });
    let behind = site.submit(Job { queue, ..job(four, 0) });
    site.round(0);
    assert_eq!(site.promise(behind), Some(Some(100)));
}

#[test]
fn a_booking_behind_an_endless_job_is_not_stranded_by_a_cap() {
    let (mut site, [node]) = Site::new([2]);
    let (request, queue) = (site.cpu(2), site.queue(&[2]));
    let endless = site.run(Job::new(1, request), &[node]);
    let id = site.submit(Job { queue, ..job(request, 0) });
    site.round(0);
    assert_eq!(site.promise(id), Some(None));
    site.0.cluster.set_allocation(queue, Some(&[1])).unwrap();
    site.0.cluster.release(endless).unwrap();
    assert_eq!(site.round(1), []);
    site.0.cluster.set_allocation(queue, None).unwrap();
    assert_eq!(site.round(2), [(id, node)]);
}

#[test]
fn a_window_that_is_refused_uses_up_no_id() {
    let id = |fails_first: bool| {
        let (Site(Kernel { mut cluster, mut rows }), _) = Site::new([1]);
        let window = |amounts| Window { end: 10, amounts, ..Window::default() };
        if fails_first {
            assert_eq!(cluster.add_window(&window(&[2]), &mut rows), Err(Error::BadWindow));
        }
        cluster.add_window(&window(&[1]), &mut rows).unwrap()
    };
    assert_eq!(id(true), id(false));
}

#[test]
fn no_job_starts_on_part_of_a_device_that_is_no_longer_shared() {
    let (mut site, [node]) = Site::new([8]);
    site.set_gpu(node, Device::new(GPU, 1, 16).shared());
    let [whole, half] = [1000, 500].map(|share| site.request(&[], &[Need::fraction(GPU, share)]));
    let (running, _) = (site.run(job(whole, 0), &[node]), site.submit(job(half, 0)));
    site.round(0);
    site.set_gpu(node, Device::new(GPU, 1, 16));
    site.0.cluster.release(running).unwrap();
    assert_eq!(site.0.cluster.round(100, &mut site.0.rows).unwrap().grants[0].amount, 1000);
}

#[test]
fn the_oldest_job_with_no_limit_is_expected_to_end_first() {
    let (mut site, nodes) = Site::new([1, 1]);
    let request = site.cpu(1);
    for (node, started) in nodes.into_iter().zip([5, 2]) {
        let seats = [Seat::on(node)];
        site.0.cluster.adopt(&Job::new(1, request), started, &seats, &mut site.0.rows).unwrap();
    }
    let id = site.submit(job(request, 0));
    site.round(5);
    let booking = site.0.cluster.booking(id, &mut site.0.rows).unwrap().unwrap();
    assert_eq!(booking.placements[0].node, nodes[1]);
}

#[test]
fn a_gang_is_shrunk_before_a_job_of_the_lowest_order_is_ended() {
    let (mut site, [node]) = Site::new([3]);
    let one = site.cpu(1);
    let pair = site.gang(&[(one, 2)]);
    site.run(job(one, 0), &[node]);
    let gang = site.run(Job { key: 2, members_min: 1, ..job(pair, 0) }, &[node, node]);
    site.submit(job(one, 1));
    let judge = &mut |_: &Case| Ok(Verdict::Order(i32::MIN));
    let options = RoundOptions { judge: Some(judge), ..RoundOptions::default() };
    assert_eq!(
        site.0.cluster.round_with(0, options, &mut site.0.rows).unwrap().victims[0].job,
        gang
    );
}

#[test]
fn a_job_whose_lower_priorities_are_too_many_still_evicts_for_its_share() {
    let (mut site, [first, second, third]) = Site::new([2, 2, 2]);
    site.settings(RoundSettings { evictions_max: 1, owed_ticks: 0, ..RoundSettings::default() });
    let ([one, two], queue) = ([1, 2].map(|cores| site.cpu(cores)), site.queue(&[]));
    let rival = site.run(job(two, 1), &[first]);
    site.run(Job { preemptible: false, ..job(two, 1) }, &[second]);
    for _ in 0..2 {
        site.run(Job { key: 2, ..job(one, 0) }, &[third]);
    }
    site.submit(Job { queue, ..job(two, 1) });
    site.round(0);
    assert_eq!(site.state(rival), JobState::EXITING);
}

#[test]
fn a_job_whose_search_was_obstructed_is_called_again_after_a_later_start() {
    let (mut site, [free, busy]) = Site::new([1, 1]);
    let request = site.cpu(1);
    for (node, access) in [(free, 2), (busy, 1)] {
        let window = Window { start: 50, end: 500, access, nodes: &[node], ..Window::default() };
        site.0.cluster.add_window(&window, &mut site.0.rows).unwrap();
    }
    let victim = site.run(Job { access: 1, ..job(request, 0) }, &[busy]);
    site.submit(Job { access: 1, ..job(request, 1) });
    site.submit(Job { time_limit: 10, ..Job::new(2, request) });
    assert_eq!(site.0.cluster.round(0, &mut site.0.rows).unwrap().next_call, Some(1));
    site.round(1);
    assert_eq!(site.state(victim), JobState::EXITING);
}

#[test]
fn an_urgent_job_is_called_for_once_a_lower_claim_has_started() {
    let (mut site, [node]) = Site::new([1]);
    let request = site.cpu(1);
    let (victim, claimant) = (site.run(job(request, 0), &[node]), site.submit(job(request, 1)));
    site.round(0);
    site.submit(job(request, 2));
    site.0.cluster.confirm_exit(victim).unwrap();
    assert_eq!(site.0.cluster.round(1, &mut site.0.rows).unwrap().next_call, Some(2));
    site.round(2);
    assert_eq!(site.state(claimant), JobState::EXITING);
}

#[test]
fn a_cluster_for_one_node_refuses_a_job_before_it_has_that_node() {
    let Kernel { mut cluster, mut rows } = Kernel::new(&Capacity::new(1, 4));
    let request = cluster.add_request(&Request::default()).unwrap();
    assert!(cluster.plan(&job(request, 0), 0, &mut rows).unwrap().is_err());
}

#[test]
fn a_booking_that_never_falls_due_lapses_under_a_cap_on_a_single_node_too() {
    let (mut site, [node]) = Site::new([8]);
    let (queue, [one, two, four, six]) = (site.queue(&[4]), [1, 2, 4, 6].map(|it| site.cpu(it)));
    let firm = |request, priority| Job { preemptible: false, ..job(request, priority) };
    site.run(Job::new(1, six), &[node]);
    let brief = site.run(firm(two, 0), &[node]);
    let booked = site.submit(Job { queue, ..firm(four, 0) });
    site.round(0);
    assert_eq!(site.promise(booked), Some(None));
    site.0.cluster.release(brief).unwrap();
    let urgent = site.submit(Job { queue, ..firm(one, 1) });
    assert_eq!(site.round(1), [(urgent, node)]);
    assert_eq!(site.promise(booked), None);
}

#[test]
fn a_snapshot_loads_while_the_only_job_of_a_low_priority_exits() {
    let (mut site, [first, second]) = Site::new([4, 4]);
    let four = site.cpu(4);
    site.run(job(four, 0), &[first]);
    let fixed = site.run(Job { preemptible: false, ..job(four, 0) }, &[second]);
    site.submit(job(four, 1));
    site.round(0);
    site.0.cluster.release(fixed).unwrap();
    assert_eq!(site.round(1).len(), 1);
    let bytes = site.0.saved();
    let snapshot = schedlet::Snapshot::new(&bytes).unwrap();
    let memory = &mut Memory::default();
    assert_eq!(Kernel::load(memory, snapshot.capacity(), &snapshot).unwrap().saved(), bytes);
}

#[test]
fn a_job_that_starts_elsewhere_leaves_no_hole_before_other_bookings() {
    let (mut site, [large, small]) = Site::new([8, 4]);
    site.settings(RoundSettings { depth: 0, preempt: false, ..RoundSettings::default() });
    let [four, eight] = [4, 8].map(|it| site.cpu(it));
    let timed = |request, time_limit| Job { time_limit, ..job(request, 0) };
    site.run(timed(eight, 10), &[large]);
    let early = site.run(timed(four, 500), &[small]);
    let (mover, wide) = (site.submit(timed(four, 100)), site.submit(timed(eight, 100)));
    site.round(0);
    assert_eq!(site.promise(wide), Some(Some(110)));
    site.0.cluster.reorder(wide, 0, -1).unwrap();
    site.round(1);
    site.0.cluster.release(early).unwrap();
    assert_eq!(site.round(2), [(mover, small)]);
    assert_eq!(site.promise(wide), Some(Some(10)));
}

#[test]
fn a_booking_that_never_falls_due_moves_up_even_beyond_its_share() {
    let (mut site, [large, small]) = Site::new([8, 1]);
    let [one, eight] = [1, 8].map(|it| site.cpu(it));
    let [poor, rich] = [1, schedlet::ONE].map(|share| {
        site.0.cluster.add_queue(&Queue { share: Some(share), ..Queue::default() }).unwrap()
    });
    site.run(job(one, 5), &[small]);
    let firm = |queue| Job { queue, preemptible: false, ..job(eight, 0) };
    let brief = site.submit(Job { time_limit: 10, ..firm(poor) });
    site.round(0);
    site.0.cluster.fail_start(brief, large, 0).unwrap();
    let endless = site.run(Job { time_limit: 0, ..firm(rich) }, &[large]);
    site.round(1);
    assert_eq!(site.promise(brief), Some(None));
    site.0.cluster.fail_node(large, &mut site.0.rows).unwrap();
    site.0.cluster.set_drained(large, false).unwrap();
    site.round(2);
    assert_eq!(site.state(endless), JobState::WAITING);
    assert_eq!(site.round(60), [(brief, large)]);
}

#[test]
fn an_altered_plan_cannot_give_a_second_member_what_a_gang_takes_once() {
    let (mut site, _) = Site::new([8]);
    site.0.cluster.set_resource(LICENCE, &Resource::pool(2)).unwrap();
    let members = &[Member { request: site.cpu(1), count: 2 }];
    let once = Some(site.request(&[Ask::new(LICENCE, 1)], &[]));
    let Site(Kernel { mut cluster, mut rows }) = site;
    let gang = cluster.add_gang(&Gang { members, once, ..Gang::default() }).unwrap();
    let plan = cluster.plan(&job(gang, 0), 0, &mut rows).unwrap().unwrap();
    let [cpu, licence] = *plan.placements[0].grants(plan.grants).unwrap() else { panic!() };
    let mut placements = plan.placements.to_vec();
    (placements[1].first_grant, placements[1].grant_count) = (2, 2);
    let altered = Plan { placements: &placements, grants: &[cpu, licence, licence, cpu], ..plan };
    assert_eq!(cluster.commit(&altered), Err(Error::StalePlan));
    assert!(cluster.commit(&plan).is_ok());
}
