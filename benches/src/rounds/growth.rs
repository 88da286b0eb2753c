//! Workloads that have one dimension to scale, to show what a job costs as that grows.

use schedlet::replay::{Arrival, Policy, ReplayOptions, ReplaySettings, Summary, Trace};
use schedlet::{Ask, Capacity, Cluster, Gang, Job, Member, Node, Queue, Request};

use crate::random::Random;

const CPU: u32 = 0;
const MEMORY: u32 = 1;

/// What grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// Jobs that arrive at once, each with its own memory figure.
    Array,
    /// The same, with gangs of up to 32 members that arrive a second apart.
    Gangs,
    /// The users among whom 10,000 preemptible jobs are divided.
    Users,
    /// The cores of a single node, with four preemptible jobs for each.
    Cores,
}

impl Growth {
    /// The number of jobs at a size.
    pub fn jobs(self, size: usize) -> usize {
        match self {
            Self::Array | Self::Gangs => size,
            Self::Users => 10_000,
            Self::Cores => 4 * size,
        }
    }

    /// Generates the workload at a size, and replays it.
    pub fn replay(self, size: usize) -> Summary {
        let (jobs, random) = (self.jobs(size), &mut Random(1));
        let (nodes, amounts, queues, policy) = match self {
            Self::Array => (10, [32, 128 << 20], 1, Policy::Easy),
            Self::Gangs => (200, [32, 128 << 20], 1, Policy::Easy),
            Self::Users => (40, [32, 0], size, Policy::Fair),
            Self::Cores => (1, [size as u64, 0], 8, Policy::Fair),
        };
        let requests = if policy == Policy::Easy { 2 * jobs } else { 8 };
        let running = Capacity::new(nodes, jobs.max(nodes * 32));
        let running = running.with_rows(running.members, requests);
        let capacity = Capacity { queues, resources: 2, labels: 0, ..running };
        let mut buffer = vec![0; Cluster::bytes(&capacity)];
        let cluster = &mut Cluster::new(&mut buffer, &capacity).unwrap();
        for key in 0..nodes as u64 {
            cluster.add_node(&Node { key, amounts: &amounts, ..Node::default() }).unwrap();
        }
        let queues: Vec<_> = (0..queues as u64)
            .map(|key| cluster.add_queue(&Queue { key, ..Queue::default() }).unwrap())
            .collect();
        let arrival = |index: usize| {
            let (cores, memory, count) = self.demand(random);
            let amounts = [Ask::new(CPU, cores), Ask::new(MEMORY, memory)];
            let amounts = &amounts[..if memory == 0 { 1 } else { 2 }];
            let mut request = cluster.add_request(&Request { amounts, ..Request::default() });
            if count > 1 {
                let members = &[Member { request: request.unwrap(), count }];
                request = cluster.add_gang(&Gang { members, ..Gang::default() });
            }
            let (submit, user) = match self {
                Self::Array => (0, 0),
                Self::Gangs => (index, 0),
                Self::Users => (6 * index, random.below(size as u64) as usize),
                Self::Cores => (index * 6000 / jobs, index * queues.len() / jobs),
            };
            let job = Job {
                queue: queues[user],
                preemptible: policy == Policy::Fair,
                time_limit: 3600 + if self == Self::Gangs { random.below(32_400) } else { 0 },
                ..Job::new(0, request.unwrap())
            };
            let run_time = 600 + random.below(3000);
            Arrival { job, submit: submit as u64, run_time, user: user as u32, delay_ticks: 0 }
        };
        let arrivals: Vec<_> = (0..jobs).map(arrival).collect();
        let trace = Trace { arrivals: &arrivals, node_events: &[] };
        let settings = ReplaySettings { policy, ..ReplaySettings::default() };
        super::replay(cluster, trace, &settings, &mut ReplayOptions::default()).unwrap().1
    }

    /// A job's cores and KiB of memory for each member, and its number of members.
    fn demand(self, random: &mut Random) -> (u64, u64, u32) {
        match self {
            Self::Array => (1, 1_000_000 + random.below(8_000_000), 1),
            Self::Gangs => (
                random.pick(&[8, 16, 32]),
                1_000_000 + random.below(120_000_000),
                random.pick(&[1, 1, 1, 2, 4, 8, 16, 32]),
            ),
            Self::Users => (random.pick(&[1, 2, 4, 8]), 0, 1),
            Self::Cores => (1, 0, 1),
        }
    }
}
