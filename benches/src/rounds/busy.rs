//! A generated GPU cluster that is kept busy by many queues, with gangs and urgent jobs.

use schedlet::replay::Arrival;
use schedlet::{
    Ask, Capacity, Cluster, Device, Gang, Job, Member, Need, Node, Queue, Request, RequestId,
    Resource, WHOLE,
};

use crate::random::Random;

const CPU: u32 = 0;
const MEMORY: u32 = 1;
/// The resource that runs out first.
pub const GPU: u32 = 2;
const GPUS_PER_NODE: u64 = 8;
const SHAPES: usize = 100;
const RUN_SECONDS_MAX: u64 = 4 * 3600;

/// The size of a workload. A tenth of its jobs are gangs, and a hundredth are urgent.
#[derive(Clone, Copy, Debug)]
pub struct Busy {
    /// The number of nodes, each with 8 GPUs.
    pub nodes: usize,
    /// The number of jobs.
    pub jobs: usize,
    /// The number of queues.
    pub queues: usize,
    /// How many jobs arrive at once on top of those that fill the cluster. Later ones arrive as
    /// fast as a cluster that is 95% used gets through them.
    pub backlog: usize,
}

/// A request, and the thousandths of a GPU that it takes.
type Shape = (RequestId, u64);

impl Busy {
    /// Tables that hold it.
    pub fn capacity(&self) -> Capacity {
        let running = Capacity::new(self.nodes, (self.nodes * 20).max(2000));
        let jobs = (running.jobs + 2 * self.backlog).min(self.jobs);
        Capacity { jobs, queues: self.queues, resources: 3, labels: 0, requests: 1024, ..running }
    }

    /// Adds the nodes, queues and requests to an empty cluster, and returns the jobs.
    pub fn generate(&self, random: &mut Random, cluster: &mut Cluster<'_>) -> Vec<Arrival> {
        cluster.set_resource(GPU, &Resource::device()).unwrap();
        let devices: Vec<_> =
            (0..GPUS_PER_NODE).map(|key| Device::new(GPU, key, 80).shared()).collect();
        for key in 0..self.nodes as u64 {
            let amounts = random.pick(&[[96, 768], [128, 1024]]);
            cluster
                .add_node(&Node { key, amounts: &amounts, devices: &devices, ..Node::default() })
                .unwrap();
        }
        let queue = |key| Queue { key, weight: 1000 * (1 + key as u32 % 4), ..Queue::default() };
        let queues: Vec<_> =
            (0..self.queues as u64).map(|key| cluster.add_queue(&queue(key)).unwrap()).collect();
        let lone: Vec<_> = (0..SHAPES).map(|_| lone_shape(random, cluster)).collect();
        let gangs: Vec<_> = (0..SHAPES).map(|_| gang_shape(random, cluster, &lone)).collect();

        let gpus = self.nodes as u64 * GPUS_PER_NODE * u64::from(WHOLE);
        let (mut asked, mut backlog, mut work) = (0, 0, 0);
        let arrival = |_| {
            let shapes = if random.one_in(10) { &gangs } else { &lone };
            let (request, size) = random.pick(shapes);
            let longest = 1 + random.below(RUN_SECONDS_MAX);
            let (run_time, user) = (
                60 + random.below(longest),
                random.below(queues.len() as u64).min(random.below(queues.len() as u64)),
            );
            if asked < gpus {
                asked += size;
            } else if backlog < self.backlog {
                backlog += 1;
            } else {
                work += size * run_time;
            }
            let is_urgent = random.one_in(100);
            let job = Job {
                queue: queues[user as usize],
                priority: is_urgent.into(),
                preemptible: !is_urgent && random.one_in(2),
                time_limit: run_time * (1 + random.below(4)),
                ..Job::new(0, request)
            };
            Arrival {
                job,
                submit: work / (gpus * 95 / 100),
                run_time,
                user: user as u32,
                delay_ticks: 0,
            }
        };
        (0..self.jobs).map(arrival).collect()
    }
}

fn lone_shape(random: &mut Random, cluster: &mut Cluster<'_>) -> Shape {
    let size: u32 = random.pick(&[250, 500, 500, 1000, 1000, 1000, 1000, 2000, 2000, 4000, 8000]);
    let need = if size < WHOLE { Need::fraction(GPU, size) } else { Need::new(GPU, size / WHOLE) };
    let mut in_proportion = |least: u64, spread| {
        (u64::from(size) * (least + random.below(spread))).div_ceil(WHOLE.into())
    };
    let amounts = [Ask::new(CPU, in_proportion(4, 9)), Ask::new(MEMORY, in_proportion(16, 81))];
    (
        cluster
            .add_request(&Request { amounts: &amounts, needs: &[need], ..Request::default() })
            .unwrap(),
        size.into(),
    )
}

fn gang_shape(random: &mut Random, cluster: &mut Cluster<'_>, lone: &[Shape]) -> Shape {
    let ((request, size), count) = (random.pick(lone), random.pick(&[2, 2, 2, 4, 4, 8, 16]));
    let gang = Gang { members: &[Member { request, count }], ..Gang::default() };
    (cluster.add_gang(&gang).unwrap(), size * u64::from(count))
}
