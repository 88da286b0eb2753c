//! A full cluster with a long backlog, whose users are flat queues or the leaves of a tree.

use std::collections::VecDeque;

use schedlet::replay::Arrival;
use schedlet::{
    Capacity, Job, JobId, Limit, LimitId, LimitUse, Measure, Order, Queue, QueueId, RoundSettings,
    WHOLE,
};

use super::busy::{Busy, GPU};
use crate::cluster::Kernel;
use crate::random::Random;

/// The size of a backlog, and how it is ordered.
#[derive(Clone, Copy, Debug)]
pub struct Backlog {
    /// The number of jobs that wait.
    pub waiting: usize,
    /// The number of queues that they wait in.
    pub users: usize,
    /// The number of queues on a path down the tree; 1 for flat queues.
    pub depth: u32,
    /// The order of rounds.
    pub order: Order,
    /// If each user has limits, whether later jobs overtake one that they hold.
    pub limits_overtaken: Option<bool>,
    /// Whether half of the jobs can be evicted.
    pub preempts: bool,
}

/// 1,000 nodes and their backlog.
pub struct Site {
    kernel: Kernel<'static>,
    jobs: Vec<Job>,
    running: VecDeque<JobId>,
    submitted: usize,
    missing: usize,
    /// The size of the cluster's buffer.
    pub bytes: usize,
}

impl Backlog {
    /// Fills the cluster and the backlog, and lets both settle.
    pub fn build(&self) -> Site {
        let jobs = (self.users * 100).max(1 << 16);
        let busy = Busy { nodes: 1000, jobs, queues: self.users, backlog: 0 };
        let queues = if self.depth > 1 { 2 * self.users } else { self.users };
        let limits = self.limits_overtaken.map_or(0, |_| 5 * self.users + 1);
        let capacity = Capacity { jobs: self.waiting + 30_000, queues, limits, ..busy.capacity() };
        let (mut kernel, random) = (Kernel::new(&capacity), &mut Random(1));
        let arrivals = busy.generate(random, &mut kernel.cluster);
        self.grow_tree(random, &mut kernel);
        let half_life_ticks = if self.order == Order::Multifactor { 7 * 24 * 3600 } else { 0 };
        let settings = RoundSettings {
            order: self.order,
            half_life_ticks,
            overtake_limited: self.limits_overtaken == Some(true),
            ..RoundSettings::default()
        };
        kernel.cluster.set_round_settings(&settings).unwrap();
        let groups = self.limits_overtaken.map(|_| self.limit_users(&mut kernel));
        let job = |&Arrival { job, user, .. }| {
            let limits = groups.as_ref().map(|groups| groups[user as usize]).unwrap_or_default();
            Job { preemptible: self.preempts && job.preemptible, priority: 0, limits, ..job }
        };
        let jobs = arrivals.iter().map(job).collect();
        let bytes = schedlet::Cluster::bytes(&capacity);
        let mut site = Site {
            kernel,
            jobs,
            running: VecDeque::new(),
            submitted: 0,
            missing: self.waiting,
            bytes,
        };
        (0..1000).for_each(|_| site.step(1));
        site
    }

    /// Each user may hold 128 GPUs and run 50 jobs, and all of them together 7,900 GPUs.
    fn limit_users(&self, Kernel { cluster, .. }: &mut Kernel<'_>) -> Vec<LimitId> {
        let gpus =
            |count: u64| Limit { resource: GPU, max: count * u64::from(WHOLE), ..Limit::default() };
        let shared = cluster.add_limit(&gpus(7900)).unwrap();
        let own = [gpus(128), Limit { measure: Measure::Jobs, max: 50, ..Limit::default() }];
        let group = |_| {
            let [gpus, jobs] = own.map(|limit| cluster.add_limit(&limit).unwrap());
            cluster
                .add_limit_group(
                    &[gpus, jobs, shared].map(|limit| LimitUse { limit, is_exempt: false }),
                )
                .unwrap()
        };
        (0..self.users).map(group).collect()
    }

    /// Gives each queue a random parent, level by level.
    fn grow_tree(&self, random: &mut Random, Kernel { cluster, .. }: &mut Kernel<'_>) {
        let mut level: Vec<QueueId> = cluster.queues().skip(1).collect();
        for depth in (1..self.depth).rev() {
            let count = (self.users as f64).powf(f64::from(depth) / f64::from(self.depth)) as u32;
            let account = |number| Queue {
                weight: 1000 * (1 + number % 4),
                is_account: true,
                ..Queue::default()
            };
            let parents: Vec<_> =
                (0..count).map(|it| cluster.add_queue(&account(it)).unwrap()).collect();
            for child in std::mem::replace(&mut level, parents.clone()) {
                let Queue { key, weight, is_account, .. } = cluster.queue(child).unwrap();
                let queue = Queue {
                    key,
                    weight,
                    is_account,
                    parent: random.pick(&parents),
                    ..Queue::default()
                };
                cluster.update_queue(child, &queue).unwrap();
            }
        }
    }
}

impl Site {
    /// Ends the oldest job, and makes a round some seconds later. Jobs arrive as they start.
    pub fn step(&mut self, seconds: u64) {
        let Kernel { cluster, rows } = &mut self.kernel;
        for _ in 0..self.missing {
            cluster.submit(&self.jobs[self.submitted % self.jobs.len()], cluster.now()).unwrap();
            self.submitted += 1;
        }
        self.running.pop_front().into_iter().for_each(|id| cluster.release(id).unwrap());
        let (round, before) =
            (cluster.round(cluster.now() + seconds, rows).unwrap(), self.running.len());
        self.running.extend(round.starts().map(|placements| placements[0].job));
        self.missing = self.running.len() - before;
        let victims: Vec<_> = round.victims.iter().map(|victim| victim.job).collect();
        for victim in victims {
            self.running.retain(|&id| id != victim);
            cluster.confirm_exit(victim).unwrap();
        }
    }
}
