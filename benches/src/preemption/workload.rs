//! A cluster that is exactly full, in which every member of every request needs evictions.
//!
//! [`Variant::Standard`] is the one on which Armada's optimiser was timed. Each other variant
//! changes one thing about it.

use schedlet::{
    Ask, Capacity, Device, Gang, Job, JobId, Member, Need, Node, Queue, QueueId, Request,
    RequestId, Resource, Result, Seat, cost,
};

use crate::cluster::Kernel;
use crate::cluster::plain::Plain;
use crate::random::Random;

/// The time of every decision: the end of the day in which the jobs started.
pub const NOW: u64 = 86_400_000;

const CPU: u32 = 0;
const MEMORY: u32 = 1;
const GPU: u32 = 2;
const CPU_MIN: u64 = 500;
const REQUESTS: u64 = 51;

/// What is different about a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// 20 queues and 16 to 32 jobs a node, a tenth of them below the requests' priority.
    Standard,
    /// Each node has eight shareable GPUs of two models, with a job on each half. The requests
    /// need a whole one of the larger model.
    Gpus,
    /// All priorities are equal, and every victim takes its queue below its share.
    Priced,
    /// Only the smallest jobs are preemptible, and they never suffice.
    NoRoom,
    /// All priorities are equal, and the requests' queue has no share.
    NotFair,
    /// There are 1,000 queues.
    Queues,
    /// Every running job is a gang.
    Gangs,
}

/// A cluster, and the requests to cycle through.
pub struct Workload {
    /// The cluster. A job's key is its number, and so is a node's.
    pub kernel: Kernel<'static>,
    /// Jobs of a queue that runs nothing.
    pub requests: Vec<Job>,
    variant: Variant,
    queues: Vec<QueueId>,
    running: Vec<(JobId, Seat<'static>)>,
    random: Random,
}

/// A running job as it is drawn.
struct Drawn {
    amounts: [u64; 3],
    job: Job,
    started: u64,
}

impl Workload {
    /// A cluster of `nodes`, with requests for gangs of `members`.
    pub fn new(variant: Variant, nodes: usize, members: u32) -> Result<Self> {
        let queues = if variant == Variant::Queues { 1000 } else { 20 };
        let capacity = Capacity { queues, resources: 3, ..Capacity::new(nodes, 26 * nodes) };
        let mut workload = Self {
            kernel: Kernel::new(&capacity),
            requests: Vec::new(),
            variant,
            queues: Vec::new(),
            running: Vec::new(),
            random: Random(1),
        };
        let cluster = &mut workload.kernel.cluster;
        if variant == Variant::Gpus {
            cluster.set_resource(GPU, &Resource::device())?;
        }
        for number in 0..queues as u32 {
            let (weight, demand) = (1000 * (1 + number % 4), Some(&[schedlet::TOTAL_MAX][..]));
            workload.queues.push(cluster.add_queue(&Queue {
                weight,
                demand,
                ..Queue::default()
            })?);
        }
        (0..nodes as u64).try_for_each(|key| workload.add_node(key))?;
        (0..REQUESTS).try_for_each(|_| workload.add_request(members))?;
        workload.supply_shares()?;
        Ok(workload)
    }

    fn draw_queue(&mut self) -> QueueId {
        let others = self.queues.len() as u64 - 1;
        self.queues[1 + self.random.below(others).min(self.random.below(others)) as usize]
    }

    fn draw_job(&mut self, has_gpu: bool) -> Drawn {
        let cpu = CPU_MIN + 250 * self.random.below(31);
        let memory = 1024 * (1 + self.random.below(32));
        let queue = self.draw_queue();
        let priority = match (self.random.below(10), self.variant) {
            (_, Variant::Priced | Variant::NotFair) | (1..9, _) => 1,
            (0, _) => 0,
            _ => 2,
        };
        let preemptible =
            !self.random.one_in(10) && (self.variant != Variant::NoRoom || cpu <= 2 * CPU_MIN);
        Drawn {
            amounts: [cpu, memory, has_gpu.into()],
            job: Job { queue, priority, preemptible, ..Job::default() },
            started: 1000 * self.random.below(86_400),
        }
    }

    fn add_node(&mut self, key: u64) -> Result<()> {
        let has_devices = self.variant == Variant::Gpus;
        let gpu_jobs = if has_devices { 16 } else { 8 * u64::from(key.is_multiple_of(4)) };
        let count = 16 + self.random.below(17);
        let jobs: Vec<_> = (0..count).map(|place| self.draw_job(place < gpu_jobs)).collect();
        let mut amounts = [0, 1, 2].map(|r| jobs.iter().map(|job| job.amounts[r]).sum());
        let mut devices = Vec::new();
        if has_devices {
            devices.extend((0..8).map(|key| Device::new(GPU, key, 40 << (key % 2)).shared()));
            amounts[GPU as usize] = 0;
        }
        let node = Node { key, amounts: &amounts, devices: &devices, ..Node::default() };
        let seat = Seat::on(self.kernel.cluster.add_node(&node)?);
        for Drawn { amounts: [cpu, memory, gpus], job, started } in jobs {
            let asks = [Ask::new(CPU, cpu), Ask::new(MEMORY, memory), Ask::new(GPU, gpus)];
            let mut request = match has_devices {
                _ if gpus == 0 => self.request(&asks[..2], &[])?,
                true => self.request(&asks[..2], &[Need::fraction(GPU, 500)])?,
                false => self.request(&asks, &[])?,
            };
            if self.variant == Variant::Gangs {
                request = self.gang(request, 1)?;
            }
            let job = Job { key: self.running.len() as u64, request, ..job };
            let id = self.kernel.cluster.adopt(&job, started, &[seat], &mut self.kernel.rows)?;
            self.running.push((id, seat));
        }
        Ok(())
    }

    fn request(&mut self, amounts: &[Ask], needs: &[Need]) -> Result<RequestId> {
        self.kernel.cluster.add_request(&Request { amounts, needs, ..Request::default() })
    }

    fn gang(&mut self, request: RequestId, count: u32) -> Result<RequestId> {
        self.kernel
            .cluster
            .add_gang(&Gang { members: &[Member { request, count }], ..Gang::default() })
    }

    fn add_request(&mut self, members: u32) -> Result<()> {
        let cpu = Ask::new(CPU, 12_000 + 1000 * self.random.below(5));
        let memory = Ask::new(MEMORY, 49_152 + 4096 * self.random.below(5));
        let need = (self.variant == Variant::Gpus).then(|| Need::new(GPU, 1).at_least(0, 80));
        let mut request = self.request(&[cpu, memory], need.as_slice())?;
        if members > 1 {
            request = self.gang(request, members)?;
        }
        self.requests.push(Job {
            queue: self.queues[0],
            priority: 1,
            ..Job::new(u64::MAX, request)
        });
        Ok(())
    }

    fn supply_shares(&mut self) -> Result<()> {
        let (cluster, demand) = (&mut self.kernel.cluster, Some(&[schedlet::TOTAL_MAX][..]));
        let smallest_job = cost([(CPU_MIN, cluster.resource(CPU)?.capacity, 1000)]);
        for (number, &id) in self.queues.iter().enumerate() {
            let standing = cluster.standing(id)?;
            let share = match (self.variant, number) {
                (Variant::NotFair, 0) => Some(0),
                (Variant::Priced, 1..) => Some(standing.cost - smallest_job),
                _ => None,
            };
            let queue = Queue { weight: standing.weight, share, demand, ..Queue::default() };
            cluster.update_queue(id, &queue)?;
        }
        Ok(())
    }

    /// Ends a random job, and starts one like it in a random queue.
    pub fn replace_a_job(&mut self) -> Result<()> {
        let (queue, place) = (self.draw_queue(), self.random.below(self.running.len() as u64));
        let (Kernel { cluster, rows }, (id, seat)) =
            (&mut self.kernel, &mut self.running[place as usize]);
        let job = Job { queue, ..cluster.job(*id)?.spec };
        cluster.release(*id)?;
        *id = cluster.adopt(&job, NOW, &[*seat], rows)?;
        Ok(())
    }

    /// The plain reference of the cluster as it is now.
    pub fn plain(&mut self) -> Result<Plain> {
        let Kernel { cluster, rows } = &mut self.kernel;
        let mut plain = Plain::of(cluster, rows)?;
        self.requests.iter().try_for_each(|job| plain.learn(cluster, job.request))?;
        Ok(plain)
    }
}
