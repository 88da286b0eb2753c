//! Jobs under caps whose take depends on their alternatives or their nodes.

use schedlet::{
    Alternative, Ask, Capacity, Gang, Job, JobId, Member, Node, NodeId, Order, Queue, QueueId,
    Request, RequestId, RoundSettings, Score, WaitReason,
};
use schedlet_benches::cluster::Kernel;

const CPU: u32 = 0;
const MEMORY: u32 = 1;

struct Site {
    kernel: Kernel<'static>,
    capped: QueueId,
}

impl Site {
    /// With a node for each number of cores, by rising key, and caps on cores and memory.
    fn new<const N: usize>(cores: [u64; N], caps: [u64; 2]) -> (Self, [NodeId; N]) {
        let mut kernel = Kernel::new(&Capacity::new(4, 16));
        kernel.cluster.set_score(Score::FirstFit);
        let nodes = std::array::from_fn(|key| {
            let node = Node { key: key as u64, amounts: &[cores[key], 64], ..Node::default() };
            kernel.cluster.add_node(&node).unwrap()
        });
        let capped = kernel.cluster.add_queue(&Queue { caps: &caps, ..Queue::default() }).unwrap();
        (Self { kernel, capped }, nodes)
    }

    fn request(&mut self, [cores, memory]: [u64; 2], exclusive: bool) -> RequestId {
        let amounts = &[Ask::new(CPU, cores), Ask::new(MEMORY, memory)];
        let request = Request { amounts, exclusive, ..Request::default() };
        self.kernel.cluster.add_request(&request).unwrap()
    }

    /// Alternatives of one speed, so that the first that fits is taken.
    fn any_of<const N: usize>(&mut self, ways: [[u64; 2]; N]) -> RequestId {
        let ways = ways.map(|way| Alternative { request: self.request(way, false), speed: 1.0 });
        self.kernel.cluster.add_alternatives(&ways).unwrap()
    }

    fn gang<const N: usize>(&mut self, members: [(RequestId, u32); N]) -> RequestId {
        let members = &members.map(|(request, count)| Member { request, count });
        self.kernel.cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap()
    }

    fn submit(&mut self, request: RequestId) -> JobId {
        let job = Job { request, queue: self.capped, time_limit: 60, ..Job::default() };
        self.kernel.cluster.submit(&job, 0).unwrap()
    }

    /// The job, node and alternative of each member that a round starts.
    fn round(&mut self) -> Vec<(JobId, NodeId, u32)> {
        let round = self.kernel.cluster.round(0, &mut self.kernel.rows).unwrap();
        round.placements.iter().map(|it| (it.job, it.node, it.alternative)).collect()
    }

    fn turn_backfill_off(&mut self) {
        let settings =
            RoundSettings { order: Order::Submission, backfill: false, ..RoundSettings::default() };
        self.kernel.cluster.set_round_settings(&settings).unwrap();
    }

    /// The resource of the cap that a job waits for, and what it asks of it.
    fn cap_that_holds(&mut self, job: JobId) -> (u32, u64) {
        let wait = self.kernel.cluster.why_waiting(job, &mut self.kernel.rows).unwrap();
        assert_eq!(wait.reason, WaitReason::QueueCap);
        wait.shortage.map(|it| (it.resource, it.asked)).unwrap()
    }
}

#[test]
fn a_job_whose_alternatives_each_pass_a_cap_blocks_nobody_until_one_is_raised() {
    let (mut site, [node]) = Site::new([32], [8, 8]);
    site.turn_backfill_off();
    let (either, small) = (site.any_of([[1, 16], [16, 1]]), site.request([1, 1], false));
    let (stuck, next) = (site.submit(either), site.submit(small));
    assert_eq!(site.round(), [(next, node, 0)]);
    assert_eq!(site.cap_that_holds(stuck), (MEMORY, 16));

    let raised = Queue { caps: &[17, 8], ..Queue::default() };
    site.kernel.cluster.update_queue(site.capped, &raised).unwrap();
    assert_eq!(site.round(), [(stuck, node, 1)]);
}

#[test]
fn a_gang_that_needs_its_like_members_on_different_alternatives_blocks_nobody() {
    let (mut site, [node]) = Site::new([32], [5, 5]);
    site.turn_backfill_off();
    let (either, small) = (site.any_of([[1, 4], [4, 1]]), site.request([1, 1], false));
    let gang = site.gang([(either, 2)]);
    let (stuck, next) = (site.submit(gang), site.submit(small));
    assert_eq!(site.round(), [(next, node, 0)]);
    assert_eq!(site.cap_that_holds(stuck), (MEMORY, 8));
}

#[test]
fn an_exclusive_job_passes_over_a_node_that_is_larger_than_its_cap() {
    let (mut site, [_, small]) = Site::new([64, 8], [16, 0]);
    let whole = site.request([1, 1], true);
    let job = site.submit(whole);
    assert_eq!(site.round(), [(job, small, 0)]);
}

#[test]
fn an_exclusive_job_books_the_node_that_its_cap_allows() {
    let (mut site, [_, small]) = Site::new([64, 8], [16, 0]);
    let whole = site.request([1, 1], true);
    let (first, second) = (site.submit(whole), site.submit(whole));
    assert_eq!(site.round(), [(first, small, 0)]);
    let booking = site.kernel.cluster.booking(second, &mut site.kernel.rows).unwrap().unwrap();
    assert_eq!(booking.start, Some(60));
}

#[test]
fn a_job_takes_the_alternative_that_suits_all_its_caps() {
    let (mut site, [node]) = Site::new([32], [8, 8]);
    let any = site.any_of([[1, 16], [16, 1], [2, 2]]);
    let job = site.submit(any);
    assert_eq!(site.round(), [(job, node, 2)]);
}

#[test]
fn members_without_a_choice_leave_the_allowance_to_those_with_one() {
    let (mut site, [node]) = Site::new([32], [13, 8]);
    let (leader, worker) = (site.any_of([[1, 16], [10, 1]]), site.request([1, 1], false));
    let gang = site.gang([(leader, 1), (worker, 3)]);
    let job = site.submit(gang);
    assert_eq!(site.round(), [1, 0, 0, 0].map(|alternative| (job, node, alternative)));
}
