//! Faults that were found in trees, limits and orders, each as the smallest case that shows it.

use schedlet::{
    Ask, Capacity, Error, Gang, Job, JobId, Limit, LimitId, LimitUse, Measure, Member, Node,
    NodeId, ONE, Order, Plan, Queue, QueueId, Request, Resource, RoundOptions, RoundSettings, Seat,
    TOTAL_MAX,
};
use schedlet_benches::cluster::Kernel;

struct Site {
    kernel: Kernel<'static>,
    nodes: Vec<NodeId>,
    keys: u64,
}

impl Site {
    /// With a node for each number of cores.
    fn new(cores: &[u64], settings: RoundSettings) -> Self {
        let mut kernel = Kernel::new(&Capacity { queues: 8, limits: 8, ..Capacity::new(4, 16) });
        kernel.cluster.set_round_settings(&settings).unwrap();
        let add = |(key, &cores)| {
            kernel.cluster.add_node(&Node { key, amounts: &[cores], ..Node::default() }).unwrap()
        };
        let nodes = (0..).zip(cores).map(add).collect();
        Self { kernel, nodes, keys: 0 }
    }

    fn queue(&mut self, queue: Queue) -> QueueId {
        self.kernel.cluster.add_queue(&queue).unwrap()
    }

    fn child(&mut self, parent: QueueId) -> QueueId {
        self.queue(Queue { parent, ..Queue::default() })
    }

    fn job(&mut self, queue: QueueId, cores: u64) -> Job {
        let request = Request { amounts: &[Ask::new(0, cores)], ..Request::default() };
        let request = self.kernel.cluster.add_request(&request).unwrap();
        self.keys += 1;
        Job { queue, time_limit: 100, ..Job::new(self.keys, request) }
    }

    fn run(&mut self, job: Job, node: usize) -> JobId {
        let Kernel { cluster, rows } = &mut self.kernel;
        cluster.adopt(&job, 0, &[Seat::on(self.nodes[node])], rows).unwrap()
    }

    fn submit(&mut self, job: Job) -> JobId {
        self.kernel.cluster.submit(&job, 0).unwrap()
    }

    /// The jobs that a round starts, and its number of victims.
    fn round(&mut self, now: u64) -> (Vec<JobId>, usize) {
        let round = self.kernel.cluster.round(now, &mut self.kernel.rows).unwrap();
        (round.starts().map(|members| members[0].job).collect(), round.victims.len())
    }

    fn promise(&mut self, job: JobId) -> Option<u64> {
        self.kernel.cluster.booking(job, &mut self.kernel.rows).unwrap()?.start
    }
}

#[test]
fn room_that_comes_back_elsewhere_keeps_no_job_of_a_tree_from_booking() {
    let mut site = Site::new(&[8, 1], RoundSettings { depth: 2, ..RoundSettings::default() });
    let parent = site.queue(Queue::default());
    let leaf = site.child(parent);
    let [running, first, second, small] = [8, 8, 8, 1].map(|cores| site.job(leaf, cores));
    site.run(running, 0);
    let small = site.run(small, 1);
    site.submit(first);
    site.round(0);
    site.kernel.cluster.release(small).unwrap();
    let second = site.submit(second);
    site.round(1);
    assert_eq!(site.promise(second), Some(200));
}

#[test]
fn a_job_that_overtakes_its_front_books_no_sooner_than_that_could() {
    let settings = RoundSettings { overtake_limited: true, ..RoundSettings::default() };
    let mut site = Site::new(&[8], settings);
    let capped = site.queue(Queue { caps: &[6], ..Queue::default() });
    let [running, oldest, front] = [2, 4, 6].map(|cores| site.job(capped, cores));
    let [filler, rival] = [6, 8].map(|cores| site.job(QueueId::default(), cores));
    site.run(running, 0);
    site.run(filler, 0);
    let [oldest, rival, front] =
        [oldest, rival, Job { rank: -1, ..front }].map(|it| site.submit(it));
    site.kernel.cluster.set_held(oldest, true).unwrap();
    site.round(0);
    assert_eq!(site.promise(rival), Some(100));
    site.kernel.cluster.set_held(oldest, false).unwrap();
    site.round(1);
    assert_eq!(site.promise(oldest), None);
    site.kernel.cluster.release(front).unwrap();
    site.round(2);
    assert_eq!(site.promise(oldest), Some(200));
}

#[test]
fn jobs_that_are_exempt_from_a_limit_are_not_evicted_for_it_in_turn() {
    let mut site = Site::new(&[8], RoundSettings::default());
    let cluster = &mut site.kernel.cluster;
    let one_job = Limit { measure: Measure::Jobs, max: 1, ..Limit::default() };
    let limits = [(); 2].map(|()| cluster.add_limit(&one_job).unwrap());
    let mut group = |limits: &[LimitId], is_exempt| {
        let uses: Vec<_> = limits.iter().map(|&limit| LimitUse { limit, is_exempt }).collect();
        cluster.add_limit_group(&uses).unwrap()
    };
    let (exemptions, both) = (limits.map(|limit| group(&[limit], true)), group(&limits, false));
    let exempt = exemptions.map(|limits| {
        let job = site.job(QueueId::default(), 1);
        Job { limits, preemptible: true, ..job }
    });
    site.run(exempt[0], 0);
    let (second, urgent) = (site.submit(exempt[1]), site.job(QueueId::default(), 1));
    site.submit(Job { limits: both, priority: 1, ..urgent });
    assert_eq!(site.round(0), (vec![second], 0));
}

#[test]
fn a_booking_is_void_once_an_exempt_job_has_booked_its_part_of_a_limit() {
    let mut site = Site::new(&[8], RoundSettings { depth: 0, ..RoundSettings::default() });
    let cluster = &mut site.kernel.cluster;
    let limit = cluster.add_limit(&Limit { max: 4, ..Limit::default() }).unwrap();
    let exemption = cluster.add_limit_group(&[LimitUse { limit, is_exempt: true }]).unwrap();
    let [running, limited, exempt] = [8, 4, 4].map(|cores| site.job(QueueId::default(), cores));
    site.run(running, 0);
    let limited = site.submit(Job { limits: limit, ..limited });
    site.round(0);
    assert_eq!(site.promise(limited), Some(100));
    let exempt = site.submit(Job { limits: exemption, ..exempt });
    site.round(1);
    assert_eq!([site.promise(exempt), site.promise(limited)], [Some(100), None]);
}

#[test]
fn vast_allocations_do_not_wrap_round_under_their_parents_cap() {
    let mut site = Site::new(&[8], RoundSettings::default());
    let parent = site.queue(Queue { caps: &[4], ..Queue::default() });
    let [first, second, third] = [(); 3].map(|()| site.child(parent));
    for leaf in [first, second] {
        site.kernel.cluster.set_allocation(leaf, Some(&[TOTAL_MAX])).unwrap();
    }
    let job = site.job(third, 1);
    let job = site.submit(job);
    assert_eq!(site.round(0).0, []);
    for leaf in [first, second] {
        site.kernel.cluster.set_allocation(leaf, None).unwrap();
    }
    assert_eq!(site.round(1).0, [job]);
}

#[test]
fn the_past_use_of_an_empty_account_does_not_count_against_its_parent() {
    let mut site = Site::new(&[1], RoundSettings { half_life_ticks: 100, ..Default::default() });
    let parents = [(); 2].map(|()| site.queue(Queue::default()));
    let leaves = parents.map(|parent| site.child(parent));
    let empty = site.queue(Queue { parent: parents[0], is_account: true, ..Queue::default() });
    for queue in leaves.into_iter().chain([empty]) {
        site.kernel.cluster.set_past_use(queue, ONE, 0).unwrap();
    }
    let [first, _] = leaves.map(|leaf| {
        let job = site.job(leaf, 1);
        site.submit(job)
    });
    assert_eq!(site.round(0).0, [first]);
}

#[test]
fn usage_does_not_hang_on_where_a_leafs_jobs_run() {
    let usages = [[0, 1, 2], [2, 1, 0]].map(|nodes| {
        let settings = RoundSettings { period_ticks: 1, ..RoundSettings::default() };
        let mut site = Site::new(&[1; 3], RoundSettings { order: Order::Multifactor, ..settings });
        for (rate, node) in [2f32.powi(53), 1.0, 1.0].into_iter().zip(nodes) {
            let job = site.job(QueueId::default(), 1);
            site.run(Job { billing: Some(rate), ..job }, node);
        }
        site.round(0);
        site.round(1);
        site.kernel.cluster.tree_standing(QueueId::default()).unwrap().usage
    });
    assert_eq!(usages, [2f64.powi(53) + 2.0; 2]);
}

#[test]
fn a_run_that_an_eviction_cuts_short_teaches_no_run_time() {
    let mut site = Site::new(&[1], RoundSettings { order: Order::Smallest, ..Default::default() });
    let [victim, urgent, before, after] = [(); 4].map(|()| site.job(QueueId::default(), 1));
    let before = site.submit(before);
    let Kernel { cluster, rows } = &mut site.kernel;
    cluster.place(&Job { preemptible: true, ..victim }, 0, rows).unwrap().unwrap();
    cluster.place(&Job { priority: 1, ..urgent }, 5, rows).unwrap().unwrap();
    let after = site.submit(after);
    let rank = |job| site.kernel.cluster.job(job).unwrap().spec.rank;
    assert_eq!(rank(after), rank(before));
}

#[test]
fn an_altered_plan_cannot_grant_an_unknown_resource_to_a_gang_that_takes_a_pool_once() {
    let mut site = Site::new(&[8], RoundSettings::default());
    let members = &[Member { request: site.job(QueueId::default(), 1).request, count: 1 }];
    let Kernel { cluster, rows } = &mut site.kernel;
    cluster.set_resource(1, &Resource::pool(1)).unwrap();
    let once = cluster.add_request(&Request { amounts: &[Ask::new(1, 1)], ..Request::default() });
    let gang = cluster.add_gang(&Gang { members, once: once.ok(), ..Gang::default() }).unwrap();
    let plan = cluster.plan(&Job::new(1, gang), 0, rows).unwrap().unwrap();
    let mut grants = plan.grants.to_vec();
    grants[0].resource = u32::MAX;
    assert_eq!(cluster.commit(&Plan { grants: &grants, ..plan }), Err(Error::StalePlan));
}

#[test]
fn a_borrowers_booking_does_not_defeat_a_guarantee() {
    for backfill in [true, false] {
        let mut site = Site::new(&[8], RoundSettings { backfill, ..RoundSettings::default() });
        let owner = site.queue(Queue { guarantee: Some(&[4]), ..Queue::default() });
        let borrower = site.queue(Queue::default());
        for _ in 0..8 {
            let job = site.job(borrower, 1);
            site.run(Job { preemptible: true, ..job }, 0);
        }
        let [wide, own] = [(borrower, 8), (owner, 1)].map(|(queue, cores)| site.job(queue, cores));
        let wide = site.submit(wide);
        site.round(0);
        assert_eq!(site.promise(wide), Some(100));
        site.submit(Job { time_limit: 1000, ..own });
        assert_eq!(site.round(1).1, 1, "backfill: {backfill}");
    }
}

#[test]
fn a_sibling_that_waits_for_a_parents_cap_does_not_bar_a_guaranteed_job() {
    let mut site = Site::new(&[16], RoundSettings::default());
    let parent = site.queue(Queue { caps: &[8], ..Queue::default() });
    let owner = site.queue(Queue { parent, guarantee: Some(&[8]), ..Queue::default() });
    let [borrower, third] = [(); 2].map(|()| site.child(parent));
    for _ in 0..8 {
        let job = site.job(borrower, 1);
        site.run(Job { preemptible: true, ..job }, 0);
    }
    for (queue, cores) in [(third, 1), (owner, 8)] {
        let job = site.job(queue, cores);
        site.submit(job);
    }
    assert_eq!(site.round(1).1, 8);
}

#[test]
fn small_jobs_of_poorer_queues_do_not_keep_a_large_one_from_a_shared_cap() {
    let mut site = Site::new(&[64], RoundSettings::default());
    let parent = site.queue(Queue { caps: &[8], ..Queue::default() });
    let [own, others @ ..] = [(); 6].map(|()| site.child(parent));
    let [first, large] = [1, 7].map(|cores| site.job(own, cores));
    site.run(first, 0);
    let mut running = others.map(|queue| site.job(queue, 1)).map(|job| site.run(job, 0)).to_vec();
    let large = site.submit(large);
    for (now, queue) in (1..).zip(others) {
        let small = site.job(queue, 1);
        site.kernel.cluster.release(running.remove(0)).unwrap();
        site.submit(small);
        assert_eq!(site.round(now).0, if running.is_empty() { vec![large] } else { vec![] });
    }
}

#[test]
fn a_new_queue_inherits_no_use_from_a_removed_one() {
    let mut site =
        Site::new(&[8], RoundSettings { half_life_ticks: 10, ..RoundSettings::default() });
    let old = site.queue(Queue::default());
    site.kernel.cluster.set_allocation(old, Some(&[8])).unwrap();
    site.kernel.cluster.remove_queue(old).unwrap();
    site.round(0);
    site.round(100);
    let new = site.queue(Queue::default());
    assert_eq!(site.kernel.cluster.past_use(new), Ok(0));
}

#[test]
fn a_guaranteed_claim_starts_although_an_endless_booking_lies_ahead() {
    let mut site = Site::new(&[8], RoundSettings::default());
    let owner = site.queue(Queue { guarantee: Some(&[4]), ..Queue::default() });
    let borrower = site.queue(Queue::default());
    let [early, late, wide] = [2, 1, 8].map(|cores| Job {
        time_limit: 0,
        preemptible: true,
        ..site.job(borrower, cores)
    });
    site.run(early, 0);
    let Kernel { cluster, rows } = &mut site.kernel;
    cluster.adopt(&late, 50, &[Seat::on(site.nodes[0])], rows).unwrap();
    site.submit(wide);
    site.round(0);
    let own = Job { time_limit: 0, ..site.job(owner, 1) };
    let own = site.submit(own);
    let Kernel { cluster, rows } = &mut site.kernel;
    let round = cluster
        .round_with(10, RoundOptions { budget: 100, ..RoundOptions::default() }, rows)
        .unwrap();
    assert!(round.finished);
    assert_eq!(round.placements[0].job, own);
}

#[test]
fn a_job_that_evicts_for_its_minimum_starts_with_no_more() {
    let mut site = Site::new(&[8], RoundSettings { owed_ticks: 0, ..RoundSettings::default() });
    let ranged = Request { amounts: &[Ask::range(0, 1, 8)], ..Request::default() };
    let request = site.kernel.cluster.add_request(&ranged).unwrap();
    let [first, second] = [(); 2].map(|()| {
        let queue = site.queue(Queue { guarantee: Some(&[2]), ..Queue::default() });
        Job { request, preemptible: true, ..site.job(queue, 1) }
    });
    let first = site.submit(first);
    site.round(0);
    site.submit(second);
    assert_eq!(site.round(1), (vec![], 1));
    let Kernel { cluster, rows } = &mut site.kernel;
    cluster.confirm_exit(first).unwrap();
    let round = cluster.round(2, rows).unwrap();
    assert_eq!(round.grants.iter().map(|it| it.amount).collect::<Vec<_>>(), [1, 7]);
    assert_eq!(site.round(1000), (vec![], 0));
}
