//! A random site, and a host that watches its rounds one decision at a time.

use schedlet::{
    Ask, Capacity, Device, Gang, Job, JobId, JobState, Limit, LimitId, LimitUse, Measure, Member,
    Need, Node, Queue, QueueId, Request, Resource, RoundOptions, RoundSettings, Victim,
};
use schedlet_benches::cluster::{Kernel, Memory};
use schedlet_benches::random::Random;

/// Cores, and thousandths of a GPU.
pub type Amounts = [u64; 2];

const GPU: u32 = 1;
const NODE: Amounts = [8, 4000];

/// A queue. Its parent comes before it.
pub struct Branch {
    pub parent: Option<usize>,
    pub weight: u32,
    pub guarantee: Option<Amounts>,
    pub caps: [Option<u64>; 2],
    pub jobs_max: Option<u32>,
}

/// A job, whose members are alike.
#[derive(Clone)]
pub struct Work {
    pub id: JobId,
    pub spec: Job,
    pub leaf: usize,
    pub each: Amounts,
    pub size: u64,
    /// The limits that it counts in, and whether it is exempt from each.
    pub limits: Vec<(usize, bool)>,
    pub state: JobState,
    pub started: u64,
    /// Its members that hold room, and those of them that were not told to exit.
    pub seated: u64,
    pub staying: u64,
}

/// What one call for a round did.
pub struct Step {
    pub before: Vec<Work>,
    pub started: Vec<JobId>,
    pub victims: Vec<Victim>,
}

/// What the host keeps from the kernel, to show that a check can fail.
#[derive(Clone, Copy, PartialEq)]
pub enum Withheld {
    Nothing,
    Guarantees,
    Bounds,
}

pub struct Site<'m> {
    pub kernel: Kernel<'m>,
    pub random: Random,
    pub total: Amounts,
    pub tree: Vec<Branch>,
    pub limits: Vec<Limit>,
    pub jobs: Vec<Work>,
    pub now: u64,
    queues: Vec<QueueId>,
    groups: Vec<(LimitId, Vec<(usize, bool)>)>,
    keys: u64,
    /// Whether a job may take more cores than its `each`.
    pub has_ranges: bool,
}

impl<'m> Site<'m> {
    pub fn new(memory: &'m mut Memory, seed: u64, withheld: Withheld) -> Self {
        let capacity = Capacity {
            queues: 12,
            limits: 24,
            requests: 256,
            members: 512,
            victims: 512,
            bookings: 512,
            data_bytes: 1 << 17,
            ..Capacity::new(6, 128)
        };
        let (mut kernel, mut random) = (Kernel::new_in(memory, &capacity).unwrap(), Random(seed));
        kernel.cluster.set_resource(GPU, &Resource::device()).unwrap();
        let devices = [0, 1, 2, 3].map(|key| Device::new(GPU, key, 16).shared());
        let nodes = 2 + random.below(4);
        for key in 0..nodes {
            let node = Node { key, amounts: &NODE[..1], devices: &devices, ..Node::default() };
            kernel.cluster.add_node(&node).unwrap();
        }
        let mut site = Self {
            kernel,
            random,
            total: NODE.map(|each| each * nodes),
            tree: Vec::new(),
            limits: Vec::new(),
            jobs: Vec::new(),
            now: 0,
            queues: Vec::new(),
            groups: vec![(LimitId::default(), Vec::new())],
            keys: 0,
            has_ranges: false,
        };
        (0..4 + site.random.below(8)).for_each(|_| site.add_queue(withheld));
        site.add_limits(withheld);
        site
    }

    /// Whole cores or GPUs, up to two thirds of the cluster.
    fn part(&mut self, resource: usize) -> u64 {
        let unit = [1, 1000][resource];
        unit * self.random.below(self.total[resource] / unit * 2 / 3 + 1)
    }

    fn add_queue(&mut self, withheld: Withheld) {
        let place = self.random.below(self.tree.len() as u64 / 2 + 2) as usize;
        let (guarantee, caps) = ([0, 1].map(|it| self.part(it)), [0, 1].map(|it| self.part(it)));
        let random = &mut self.random;
        let own = Branch {
            parent: place.checked_sub(1).filter(|&parent| parent < self.tree.len()),
            weight: random.pick(&[1000, 1000, 1000, 2000, 3000, 500, 0]),
            guarantee: random.one_in(2).then_some(guarantee),
            caps: caps.map(|cap| random.one_in(6).then_some(cap)),
            jobs_max: random.one_in(8).then(|| 1 + random.below(6) as u32),
        };
        let has_bounds = withheld != Withheld::Bounds;
        let caps = own.caps.map(|cap| match cap.filter(|_| has_bounds) {
            Some(0) => Queue::CAP_OF_ZERO,
            cap => cap.unwrap_or(0),
        });
        let guarantee = own.guarantee.filter(|_| withheld != Withheld::Guarantees);
        let queue = Queue {
            weight: own.weight,
            parent: own.parent.map_or(QueueId::default(), |parent| self.queues[parent]),
            guarantee: guarantee.as_ref().map(|amounts| &amounts[..]),
            caps: &caps,
            jobs_max: own.jobs_max.filter(|_| has_bounds),
            ..Queue::default()
        };
        self.queues.push(self.kernel.cluster.add_queue(&queue).unwrap());
        self.tree.push(own);
    }

    /// One of each measure, and a few groups of them.
    fn add_limits(&mut self, withheld: Withheld) {
        let mut ids = Vec::new();
        for measure in (0..).map_while(Measure::from_repr) {
            let resource = self.random.below(2) as u32;
            let max = match measure {
                Measure::Jobs => self.random.below(6),
                Measure::JobTicks => 20 + self.random.below(40),
                Measure::AmountTicks => 30 * self.part(resource as usize),
                _ => self.part(resource as usize),
            };
            self.limits.push(Limit { key: 0, measure, resource, max });
            let max = if withheld == Withheld::Bounds { u64::MAX } else { max };
            let limit = Limit { key: 0, measure, resource, max };
            ids.push(self.kernel.cluster.add_limit(&limit).unwrap());
        }
        for _ in 0..3 {
            let first = self.random.below(5) as usize;
            let group = [first, (first + 1 + self.random.below(4) as usize) % 5];
            let group = group.map(|limit| (limit, self.random.one_in(6)));
            let uses = group.map(|(limit, is_exempt)| LimitUse { limit: ids[limit], is_exempt });
            self.groups.push((self.kernel.cluster.add_limit_group(&uses).unwrap(), group.into()));
        }
    }

    pub fn path(&self, queue: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(queue), |&queue| self.tree[queue].parent)
    }

    pub fn children(&self, parent: Option<usize>) -> Vec<usize> {
        (0..self.tree.len()).filter(|&queue| self.tree[queue].parent == parent).collect()
    }

    pub fn set_settings(&mut self, settings: RoundSettings) {
        self.kernel.cluster.set_round_settings(&settings).unwrap();
    }

    /// Submits some jobs to one leaf.
    pub fn submit(&mut self, count: u64, priorities: u64) {
        let leaves = (0..self.tree.len()).filter(|&queue| self.children(Some(queue)).is_empty());
        let leaves: Vec<_> = leaves.collect();
        let leaf = self.random.pick(&leaves);
        for _ in 0..count {
            let (cluster, random) = (&mut self.kernel.cluster, &mut self.random);
            let each = [1 + random.below(4), random.pick(&[0, 0, 500, 1000, 2000])];
            let size = random.pick(&[1, 1, 1, 2, 3]);
            let share = each[1].min(1000) as u32;
            let need = Need { share, ..Need::new(GPU, each[1].div_ceil(1000) as u32) };
            let most = if self.has_ranges { random.pick(&[0, 6, 8]) } else { 0 };
            let (amounts, needs) =
                (&[Ask::range(0, each[0], most)], &[need][..usize::from(share > 0)]);
            let mut request =
                cluster.add_request(&Request { amounts, needs, ..Request::default() }).unwrap();
            if size > 1 {
                let members = &[Member { request, count: size }];
                request = cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap();
            }
            let group = if random.one_in(2) { 0 } else { random.below(4) as usize };
            let (limits, uses) = self.groups[group].clone();
            self.keys += 1;
            let spec = Job {
                queue: self.queues[leaf],
                priority: random.below(priorities) as i32,
                preemptible: !random.one_in(10),
                time_limit: 5 + random.below(50),
                members_min: u32::from(size > 1 && random.one_in(3)),
                limits,
                ..Job::new(self.keys, request)
            };
            self.jobs.push(Work {
                id: cluster.submit(&spec, self.now).unwrap(),
                spec,
                leaf,
                each,
                size: size.into(),
                limits: uses,
                state: JobState::WAITING,
                started: 0,
                seated: 0,
                staying: 0,
            });
        }
    }

    fn read_jobs(&mut self) {
        let Kernel { cluster, rows } = &mut self.kernel;
        for job in &mut self.jobs {
            let status = cluster.job(job.id).unwrap();
            (job.state, job.started) = (status.state, status.started);
            job.staying = status.members.into();
            job.seated = cluster.holdings(job.id, rows).unwrap().placements.len() as u64;
        }
    }

    /// Runs a round, and shows each start or eviction to `watch` before the next is made.
    pub fn round(&mut self, mut watch: impl FnMut(&Self, &Step)) {
        self.read_jobs();
        loop {
            let Kernel { cluster, rows } = &mut self.kernel;
            let options = RoundOptions { budget: 1, ..RoundOptions::default() };
            let round = cluster.round_with(self.now, options, rows).unwrap();
            let started: Vec<_> = round.starts().map(|members| members[0].job).collect();
            let (victims, is_finished) = (round.victims.to_vec(), round.finished);
            let before = self.jobs.clone();
            self.read_jobs();
            if !started.is_empty() || !victims.is_empty() {
                watch(self, &Step { before, started, victims });
            }
            if is_finished {
                return;
            }
        }
    }

    /// Lets a tick pass, in which the victims exit.
    pub fn tick(&mut self) {
        self.now += 1;
        for job in self.jobs.iter().filter(|job| job.staying < job.seated) {
            self.kernel.cluster.confirm_exit(job.id).unwrap();
        }
    }

    /// Ends the jobs that have reached their time limits, and cancels those that have waited long.
    pub fn end_jobs(&mut self) {
        self.read_jobs();
        self.jobs.retain(|job| {
            let is_over = match job.state {
                JobState::RUNNING => job.started + job.spec.time_limit <= self.now,
                _ => job.spec.key + 60 < self.keys,
            };
            !is_over || self.kernel.cluster.release(job.id).is_err()
        });
    }
}
