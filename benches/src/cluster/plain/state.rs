//! What exists, and who holds what.

use std::rc::Rc;

use schedlet::{
    Cluster, Device, Job, JobState, Label, Node, PlanBuffer, Queue, RequestId, Resource,
    ResourceKind, Result, Rules, Score, Taint, WHOLE,
};

use super::partitions::Partitions;
use super::{Account, Grant, Limits, Plan, Shape};

/// A resource over the whole cluster.
#[derive(Clone, Debug, Default)]
pub struct Stock {
    /// What it is.
    pub spec: Resource,
    /// The sum over the nodes that are not drained.
    pub offered: u64,
    /// The most that any node has had.
    pub largest: u64,
    /// 2^50 over `largest`.
    pub scale: i64,
    /// How much of a pool is taken.
    pub taken: i64,
}

/// A device, and how much of it is taken.
#[derive(Clone, Debug)]
pub struct DeviceState {
    /// What it is.
    pub spec: Device,
    /// Its index in the host's list.
    pub position: usize,
    /// In thousandths of a unit of its memory.
    pub used: i64,
}

/// What is left of a node.
#[derive(Clone, Debug, Default)]
pub struct Room {
    /// For each resource, what is free; for a pool, minus what the node's members take.
    pub free: Vec<i64>,
    /// From the least capable to the most.
    pub devices: Vec<DeviceState>,
    /// The job slots in use.
    pub jobs: u32,
    /// How many of those jobs want the node to themselves.
    pub exclusive_jobs: u32,
}

/// One member of a job, on its node.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its job.
    pub job: usize,
    /// Its number in that job.
    pub number: u32,
    /// What it holds.
    pub grants: Vec<Grant>,
    /// The speed of its alternative.
    pub speed: f64,
    /// What it held before its job was suspended.
    pub(super) full_grants: Vec<Grant>,
    /// Whether it has its node to itself.
    pub exclusive: bool,
    /// Told to exit: it holds its grants, but not on its queue's account.
    pub leaving: bool,
    /// Leaving, and taken off its node while a round looks for victims.
    pub(super) gone: bool,
    pub(super) lifted: bool,
}

/// A node. An unused slot has one that is not live.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// Whether it exists.
    pub live: bool,
    /// The host's name for it.
    pub key: u64,
    /// Whether it is drained.
    pub drained: bool,
    /// For each resource, what it has.
    pub capacity: Vec<u64>,
    /// Its labels.
    pub labels: Vec<Label>,
    /// Its taints.
    pub taints: Vec<Taint>,
    /// Its number of workers; 0 for no limit.
    pub jobs_max: u32,
    /// What is left of it.
    pub room: Room,
    /// Oldest first.
    pub members: Vec<Member>,
    /// Ruled out for the plan being made.
    pub(super) excluded: bool,
    pub(super) partition: Option<u64>,
}

/// A job that is in the cluster.
#[derive(Clone, Debug)]
pub struct JobRecord {
    /// What it is.
    pub spec: Job,
    /// What it asks for.
    pub shape: Rc<Shape>,
    /// When it last started.
    pub started: u64,
    /// How often it has been evicted whole.
    pub evictions: u32,
    /// Where it is in its life.
    pub state: JobState,
    /// Whether it waits again when it loses its room.
    pub submitted: bool,
    /// Whether the host adopted it.
    pub adopted: bool,
    /// Whether the host holds it.
    pub held: bool,
    /// Whether it waits for its begin time.
    pub deferred: bool,
    /// Whether a round is trying it with its least time limit.
    pub(super) is_hurried: bool,
    /// When it was suspended, while it is.
    pub suspended_at: Option<u64>,
    /// The node and number of each member, by number.
    pub seats: Vec<(usize, u32)>,
}

/// A cluster.
#[derive(Clone, Debug)]
pub struct Plain {
    /// How a node is chosen.
    pub score: Score,
    /// The stages of preemption.
    pub rules: Rules,
    /// By number.
    pub resources: Vec<Stock>,
    /// By slot.
    pub nodes: Vec<Machine>,
    /// By slot.
    pub queues: Vec<Account>,
    /// The queues without a parent, in the order in which they came to the top.
    pub(super) tops: Vec<usize>,
    /// The limits and their groups.
    pub limits: Limits,
    /// By slot.
    pub requests: Vec<Option<Rc<Shape>>>,
    /// By slot.
    pub jobs: Vec<Option<JobRecord>>,
    /// Slots that [`Self::commit`] may use again.
    pub(super) vacant: Vec<usize>,
    /// The numbers of members of preemptible lone jobs, preemptible gangs and malleable gangs.
    pub(super) yielding: [i64; 3],
    pub(super) partitions: Partitions,
}

pub(super) fn slot<T: Default>(rows: &mut Vec<T>, index: usize) -> &mut T {
    if rows.len() <= index {
        rows.resize_with(index + 1, T::default);
    }
    &mut rows[index]
}

impl Stock {
    /// Whether it is a pool of either kind.
    pub fn is_pool(&self) -> bool {
        matches!(self.spec.kind, ResourceKind::POOL | ResourceKind::MACHINE_POOL)
    }

    /// What is left of a pool.
    pub fn left(&self) -> i64 {
        self.spec.total as i64 - self.taken
    }
}

impl DeviceState {
    fn thousandth(&self) -> i64 {
        self.spec.memory().max(1) as i64
    }

    /// All of it, in the units of `used`.
    pub fn whole(&self) -> i64 {
        self.thousandth() * i64::from(WHOLE)
    }

    /// What a grant takes of it, in the units of `used`.
    pub fn taken_by(&self, grant: &Grant) -> i64 {
        let name = (self.spec.key, self.spec.resource as usize);
        match grant.device.filter(|held| (held.key, grant.resource) == name) {
            None => 0,
            Some(held) if held.memory == 0 => grant.amount as i64 * self.thousandth(),
            Some(held) => held.memory as i64 * i64::from(WHOLE),
        }
    }

    /// What is free, in the units of `used`.
    pub fn free(&self) -> i64 {
        self.whole() - self.used
    }

    /// The thousandths left, rounded down.
    pub fn left(&self) -> i64 {
        self.free().max(0) / self.thousandth()
    }
}

impl Room {
    /// Takes one member's grants with `sign` 1, or gives them back with -1.
    pub(super) fn apply(
        &mut self,
        resources: &mut [Stock],
        (grants, exclusive): (&[Grant], bool),
        sign: i64,
    ) {
        self.exclusive_jobs =
            self.exclusive_jobs.wrapping_add_signed(sign as i32 * i32::from(exclusive));
        self.jobs = self.jobs.wrapping_add_signed(sign as i32);
        for grant in grants {
            let (free, stock) = (&mut self.free[grant.resource], &mut resources[grant.resource]);
            let Some(held) = grant.device else {
                let before = *free;
                *free -= sign * grant.amount as i64;
                match stock.spec.kind {
                    ResourceKind::POOL => stock.taken += before - *free,
                    ResourceKind::MACHINE_POOL => stock.taken += before.signum() - free.signum(),
                    _ => {}
                }
                continue;
            };
            let name = (held.key, grant.resource as u32);
            let mut devices = self.devices.iter_mut();
            if let Some(device) = devices.find(|d| (d.spec.key, d.spec.resource) == name) {
                let before = device.left();
                device.used += sign * device.taken_by(grant);
                *free += device.left() - before;
            }
        }
    }
}

impl Member {
    /// What it takes of its node, for [`Room::apply`].
    pub(super) fn takes(&self) -> (&[Grant], bool) {
        (&self.grants, self.exclusive)
    }
}

impl Machine {
    /// Its value of a label.
    pub fn label(&self, label: u32) -> Option<u32> {
        self.labels.iter().find(|own| own.label == label).map(|own| own.value)
    }

    pub(super) fn place_of(&self, job: usize, number: u32) -> usize {
        self.members.iter().position(|m| (m.job, m.number) == (job, number)).expect("a member")
    }
}

impl JobRecord {
    /// Its state as the host sees it.
    pub fn shown_state(&self) -> JobState {
        let is_suspended = self.state == JobState::RUNNING && self.suspended_at.is_some();
        if is_suspended { JobState::SUSPENDED } else { self.state }
    }

    /// Whether rounds leave it alone.
    pub fn is_dormant(&self) -> bool {
        self.held || self.deferred
    }

    /// Whether it may be evicted or shrunk.
    pub fn could_yield(&self) -> bool {
        self.spec.preemptible || self.spec.members_min > 0
    }
}

impl Plain {
    /// An empty cluster with the default queue, score and rules.
    pub fn new(resources: usize) -> Self {
        let mut plain = Self {
            score: Score::default(),
            rules: Rules::default(),
            resources: vec![Stock::default(); resources],
            nodes: Vec::new(),
            queues: Vec::new(),
            tops: Vec::new(),
            limits: Limits::default(),
            requests: Vec::new(),
            jobs: Vec::new(),
            vacant: Vec::new(),
            yielding: [0; 3],
            partitions: Partitions::new(resources),
        };
        plain.set_queue(0, &Queue::default());
        plain
    }

    /// The twin of a cluster in which no node has shrunk or gone, and no victim is exiting. It
    /// knows the requests of the cluster's jobs; [`Self::learn`] tells it of others. It learns the
    /// mix from those jobs, so under the learned score it is exact only if no job has ended.
    pub fn of(cluster: &mut Cluster<'_>, rows: &mut PlanBuffer<'_>) -> Result<Self> {
        let mut plain = Self::new(cluster.capacity().resources);
        (plain.score, plain.rules) = (cluster.score(), *cluster.rules());
        for (resource, stock) in (0..).zip(&mut plain.resources) {
            stock.spec = cluster.resource(resource)?.spec;
        }
        for id in cluster.nodes() {
            let (status, mut amounts, mut devices) = (cluster.node(id)?, Vec::new(), Vec::new());
            for (resource, stock) in (0..).zip(&plain.resources) {
                let is_amount = stock.spec.kind == ResourceKind::AMOUNT;
                amounts.push(if is_amount { cluster.node_capacity(id, resource)? } else { 0 });
            }
            while let Some(device) = cluster.node_device(id, devices.len() as u32)? {
                devices.push(device.spec);
            }
            let node = Node {
                key: status.key,
                amounts: &amounts,
                devices: &devices,
                labels: &cluster.node_labels(id)?.collect::<Vec<_>>(),
                taints: &cluster.node_taints(id)?.collect::<Vec<_>>(),
                jobs_max: status.jobs_max,
                core: Default::default(),
                links: &[],
                zones: &[],
            };
            plain.set_node(id.slot() as usize, &node);
            plain.set_drained(id.slot() as usize, status.drained.is_set());
        }
        for id in cluster.tree() {
            plain.set_queue(id.slot() as usize, &cluster.queue(id)?);
        }
        for id in cluster.limits().chain(cluster.limit_groups()) {
            plain.limits.learn(cluster, id)?;
        }
        for id in cluster.jobs().collect::<Vec<_>>() {
            let (status, job) = (cluster.job(id)?, id.slot() as usize);
            if slot(&mut plain.requests, status.spec.request.slot() as usize).is_none() {
                plain.learn(cluster, status.spec.request)?;
            }
            plain.add_job(job, &status.spec, status.state, status.started);
            plain.seat(job, Plan::from(cluster.holdings(id, rows)?).placements);
        }
        for id in cluster.queues() {
            let allocation: Vec<_> = cluster.allocation(id)?.collect();
            if plain.queues[id.slot() as usize].is_leaf() {
                plain.set_allocation(id.slot() as usize, Some(&allocation));
            }
        }
        Ok(plain)
    }

    /// Copies one of a cluster's requests.
    pub fn learn(&mut self, cluster: &mut Cluster<'_>, id: RequestId) -> Result<()> {
        *slot(&mut self.requests, id.slot() as usize) = Some(Rc::new(Shape::read(cluster, id)?));
        Ok(())
    }

    /// What a job asks for.
    pub fn shape(&self, job: &Job) -> Rc<Shape> {
        self.requests[job.request.slot() as usize].clone().expect("a request that was learned")
    }

    /// Adds a node or replaces its description.
    pub fn set_node(&mut self, index: usize, node: &Node<'_>) {
        let (machine, resources) = (slot(&mut self.nodes, index), &mut self.resources);
        machine.members.iter().for_each(|m| machine.room.apply(resources, m.takes(), -1));
        machine.capacity.resize(resources.len(), 0);
        for (resource, stock) in resources.iter_mut().enumerate() {
            let devices = node.devices.iter().filter(|d| d.resource as usize == resource).count();
            let amount = node.amounts.get(resource).unwrap_or(&0) + devices as u64 * 1000;
            let before = std::mem::replace(&mut machine.capacity[resource], amount);
            stock.largest = stock.largest.max(amount);
            stock.scale = (1u64 << 50).checked_div(stock.largest).unwrap_or(0) as i64;
            if !machine.drained {
                stock.offered = stock.offered - before + amount;
            }
        }
        let devices = node.devices.iter().enumerate();
        let mut devices: Vec<_> =
            devices.map(|(position, &spec)| DeviceState { spec, position, used: 0 }).collect();
        devices.sort_by_key(DeviceState::model);
        let free = machine.capacity.iter().map(|&amount| amount as i64).collect();
        machine.room = Room { free, devices, ..Room::default() };
        (machine.live, machine.key, machine.jobs_max) = (true, node.key, node.jobs_max);
        (machine.labels, machine.taints) = (node.labels.to_vec(), node.taints.to_vec());
        machine.members.iter().for_each(|m| machine.room.apply(resources, m.takes(), 1));
        self.partitions.measure(machine);
        self.partitions.is_whole &= machine.partition.is_some();
    }

    /// Drains a node, or opens it again.
    pub fn set_drained(&mut self, index: usize, drained: bool) {
        let machine = &mut self.nodes[index];
        if std::mem::replace(&mut machine.drained, drained) != drained {
            for (stock, own) in self.resources.iter_mut().zip(&machine.capacity) {
                stock.offered = if drained { stock.offered - own } else { stock.offered + own };
            }
        }
    }

    /// Removes a node, and stops its jobs.
    pub fn remove_node(&mut self, index: usize) {
        while let Some(member) = self.nodes[index].members.first() {
            self.stop(member.job);
        }
        self.set_drained(index, true);
        if let Some(partition) = std::mem::take(&mut self.nodes[index]).partition {
            self.note_removal(partition);
        }
    }
}
