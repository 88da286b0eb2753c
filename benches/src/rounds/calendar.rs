//! Filling a cluster, and then booking the earliest start for every further job while the clock
//! stands still. Each node has 32 cores and 4 GPUs.

use schedlet::{
    Ask, Capacity, Cluster, Device, Gang, Job, Member, Need, Node, PlanBuffer, Request, Resource,
    RoundSettings, Score,
};

use crate::random::Random;

const CORES: u32 = 0;
const GPU: u32 = 1;

/// The size of a workload.
#[derive(Clone, Copy, Debug)]
pub struct Bookings {
    /// The number of nodes.
    pub nodes: usize,
    /// How many jobs are booked.
    pub bookings: usize,
    /// Whether every job takes its nodes whole, and the nodes then have only one resource.
    pub is_whole: bool,
}

/// A job's nodes, its cores and GPUs on each, and its time limit in seconds.
pub fn draw(random: &mut Random) -> (u32, u64, u32, u64) {
    let (nodes, cores, gpus) = match random.below(10) {
        0..5 => (1, 1 << random.below(5), 0),
        5..8 => {
            let gpus = 1 << random.below(3);
            (1, 4 * u64::from(gpus), gpus)
        }
        _ => (2 << random.below(5), 32, 4),
    };
    (nodes, cores, gpus, 600 * (1 + random.below(72)))
}

/// A cluster that takes one job after another.
pub struct Booker {
    random: Random,
    is_whole: bool,
}

impl Bookings {
    /// Tables that hold it.
    pub fn capacity(&self) -> Capacity {
        let usual = Capacity::new(self.nodes, 3 * (self.nodes + self.bookings));
        let data_bytes = Capacity::data_bytes_for(usual.members + 10 * self.bookings, 64);
        let devices_per_node = if self.is_whole { 0 } else { 4 };
        let bookings = 6 * self.bookings;
        Capacity {
            resources: 2,
            labels: 0,
            requests: 64,
            victims: 0,
            devices_per_node,
            bookings,
            data_bytes,
            ..usual
        }
    }

    /// Adds the nodes to an empty cluster.
    pub fn begin(&self, cluster: &mut Cluster<'_>) -> Booker {
        cluster.set_resource(GPU, &Resource::device()).unwrap();
        cluster.set_score(Score::FirstFit);
        cluster
            .set_round_settings(&RoundSettings { depth: 0, ..RoundSettings::default() })
            .unwrap();
        let devices: Vec<_> =
            (0..if self.is_whole { 0 } else { 4 }).map(|key| Device::new(GPU, key, 80)).collect();
        for key in 0..self.nodes as u64 {
            cluster
                .add_node(&Node { key, amounts: &[32], devices: &devices, ..Node::default() })
                .unwrap();
        }
        Booker { random: Random(1), is_whole: self.is_whole }
    }
}

impl Booker {
    /// The next job.
    pub fn job(&mut self, cluster: &mut Cluster<'_>) -> Job {
        let (count, cores, gpus, time_limit) = draw(&mut self.random);
        let (cores, gpus) = if self.is_whole { (32, 0) } else { (cores, gpus) };
        let needs = &[Need::new(GPU, gpus)][..usize::from(gpus > 0)];
        let mut request = cluster
            .add_request(&Request {
                amounts: &[Ask::new(CORES, cores)],
                needs,
                ..Request::default()
            })
            .unwrap();
        if count > 1 {
            request = cluster
                .add_gang(&Gang { members: &[Member { request, count }], ..Gang::default() })
                .unwrap();
        }
        Job { time_limit, ..Job::new(0, request) }
    }
}

/// Submits a job and makes a round. Returns its promise, or `None` if it has started.
pub fn start_or_book(
    cluster: &mut Cluster<'_>,
    job: &Job,
    rows: &mut PlanBuffer<'_>,
) -> Option<u64> {
    let id = cluster.submit(job, 0).unwrap();
    assert!(cluster.round(0, rows).unwrap().finished);
    cluster.booking(id, rows).unwrap().map(|booking| booking.start.expect("every job has a limit"))
}
