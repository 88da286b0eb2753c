//! A cluster with shorthand for setting cases up.

use schedlet::{
    Ask, Capacity, Cluster, Decision, Device, Gang, Grant, Job, JobId, Label, Member, Need, Node,
    NodeId, Placement, Plan, PlanBuffer, PlanOptions, Queue, QueueId, RefusalReason, Request,
    RequestId, Resource, Rules, Seat, Victim,
};
use schedlet_benches::cluster::{Kernel, Memory};

pub const CPU: u32 = 0;
pub const MEMORY: u32 = 1;
pub const GPU: u32 = 2;
pub const LICENCE: u32 = 3;
pub const ZONE: u32 = 0;

pub struct Site<'m> {
    pub cluster: Cluster<'m>,
    pub now: u64,
    pub rows: PlanBuffer<'m>,
    last_key: u64,
}

/// A plan that owns its rows.
#[derive(Debug)]
pub struct Outcome {
    pub job: JobId,
    pub placements: Vec<Placement>,
    pub grants: Vec<Grant>,
    pub victims: Vec<Victim>,
}

impl Outcome {
    fn new(job: JobId, plan: &Plan<'_>) -> Self {
        let Plan { placements, grants, victims, .. } = *plan;
        Self { job, placements: placements.into(), grants: grants.into(), victims: victims.into() }
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        self.placements.iter().map(|placement| placement.node).collect()
    }

    pub fn evicted(&self) -> Vec<JobId> {
        self.victims.iter().map(|victim| victim.job).collect()
    }
}

const SMALL: Capacity = Capacity::new(8, 64);

impl Site<'static> {
    pub fn new() -> Self {
        Self::of(Kernel::new(&SMALL))
    }
}

impl<'m> Site<'m> {
    pub fn new_in(memory: &'m mut Memory) -> Self {
        Self::of(Kernel::new_in(memory, &SMALL).unwrap())
    }

    pub fn of(Kernel { mut cluster, rows }: Kernel<'m>) -> Self {
        cluster.set_resource(GPU, &Resource::device()).unwrap();
        Self { cluster, now: 0, rows, last_key: 0 }
    }

    fn next_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    pub fn change_rules(&mut self, change: impl FnOnce(&mut Rules)) {
        let mut rules = *self.cluster.rules();
        change(&mut rules);
        self.cluster.set_rules(&rules);
    }

    pub fn queue(&mut self) -> QueueId {
        let key = self.next_key();
        self.cluster.add_queue(&Queue { key, ..Queue::default() }).unwrap()
    }

    pub fn add_node(&mut self, node: Node<'_>) -> NodeId {
        let key = self.next_key();
        self.cluster.add_node(&Node { key, ..node }).unwrap()
    }

    pub fn node(&mut self, cpu: u64) -> NodeId {
        self.gpu_node(cpu, &[])
    }

    pub fn gpu_node(&mut self, cpu: u64, devices: &[Device]) -> NodeId {
        self.add_node(Node { amounts: &[cpu], devices, ..Node::default() })
    }

    pub fn zoned_node(&mut self, cpu: u64, value: u32) -> NodeId {
        let labels = &[Label { label: ZONE, value }];
        self.add_node(Node { amounts: &[cpu], labels, ..Node::default() })
    }

    pub fn request(&mut self, amounts: &[Ask], needs: &[Need]) -> RequestId {
        self.cluster.add_request(&Request { amounts, needs, ..Request::default() }).unwrap()
    }

    pub fn cpu(&mut self, cpu: u64) -> RequestId {
        self.request(&[Ask::new(CPU, cpu)], &[])
    }

    /// A gang of `count` members with `cpu` each.
    pub fn gang(&mut self, count: u32, cpu: u64) -> RequestId {
        self.gang_with(count, cpu, Gang::default())
    }

    pub fn gang_with(&mut self, count: u32, cpu: u64, terms: Gang<'_>) -> RequestId {
        let members = &[Member { request: self.cpu(cpu), count }];
        self.cluster.add_gang(&Gang { members, ..terms }).unwrap()
    }

    /// A preemptible job with a key of its own.
    pub fn job(&mut self, queue: QueueId, priority: i32, request: RequestId) -> Job {
        Job { queue, priority, preemptible: true, ..Job::new(self.next_key(), request) }
    }

    pub fn cpu_job(&mut self, queue: QueueId, priority: i32, cpu: u64) -> Job {
        let request = self.cpu(cpu);
        self.job(queue, priority, request)
    }

    /// Starts a job now, with a member on each node.
    pub fn adopt(&mut self, job: &Job, nodes: &[NodeId]) -> JobId {
        let seats: Vec<_> = nodes.iter().copied().map(Seat::on).collect();
        self.cluster.adopt(job, self.now, &seats, &mut self.rows).unwrap()
    }

    pub fn run(
        &mut self,
        node: NodeId,
        queue: QueueId,
        priority: i32,
        request: RequestId,
    ) -> JobId {
        let job = self.job(queue, priority, request);
        self.adopt(&job, &[node])
    }

    /// Starts a job for each number of cores.
    pub fn fill(
        &mut self,
        node: NodeId,
        queue: QueueId,
        priority: i32,
        cpus: &[u64],
    ) -> Vec<JobId> {
        let start = |&cpu: &u64| {
            let request = self.cpu(cpu);
            self.run(node, queue, priority, request)
        };
        cpus.iter().map(start).collect()
    }

    pub fn plan(&mut self, job: &Job) -> Decision<Outcome> {
        self.plan_with(job, PlanOptions::default())
    }

    pub fn plan_with(&mut self, job: &Job, mut options: PlanOptions<'_>) -> Decision<Outcome> {
        let plan = self.cluster.plan_with(job, self.now, &mut options, &mut self.rows).unwrap()?;
        Ok(Outcome::new(JobId::default(), &plan))
    }

    pub fn refusal(&mut self, job: &Job) -> RefusalReason {
        self.plan(job).unwrap_err().reason
    }

    /// Plans and commits.
    pub fn place(&mut self, job: &Job) -> Decision<Outcome> {
        let plan = self.cluster.plan(job, self.now, &mut self.rows).unwrap()?;
        Ok(Outcome::new(self.cluster.commit(&plan).unwrap(), &plan))
    }

    pub fn resize(&mut self, job: JobId, size: u32) -> Decision<Outcome> {
        let options = &mut PlanOptions::default();
        let plan =
            self.cluster.plan_resize(job, size, self.now, options, &mut self.rows).unwrap()?;
        Ok(Outcome::new(self.cluster.commit(&plan).unwrap(), &plan))
    }

    pub fn size(&self, job: JobId) -> u32 {
        self.cluster.job(job).unwrap().members
    }

    pub fn held(&self, queue: QueueId) -> u64 {
        self.cluster.allocation(queue).unwrap().next().unwrap()
    }
}
