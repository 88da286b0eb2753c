//! Reading a cluster's state back.

use super::Cluster;
use crate::fairness::{cost_in, lasting_cost_of};
use crate::round::Times;
use crate::state::{
    Alternative, CoreUnit, Device, Flag, Form, Job, JobId, JobState, Label, Member, NodeId, Plan,
    PlanBuffer, Queue, QueueId, Request, RequestId, Resource, Taint, Topology, Trait, WHOLE, Zone,
};
use crate::storage::ones;
use crate::{Error, Result};

/// How much of each [`Capacity`](crate::Capacity) is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct RowsInUse {
    /// Nodes.
    pub nodes: u64,
    /// Jobs, running or waiting.
    pub jobs: u64,
    /// Placed members.
    pub members: u64,
    /// Distinct requests.
    pub requests: u64,
    /// Queues, besides the default one.
    pub queues: u64,
    /// Space for requests and grants.
    pub data_bytes: u64,
    /// Rows of the calendar.
    pub bookings: u64,
    /// The sum over the nodes of their rare labels.
    pub rare_labels: u64,
    /// Rows of limits and their groups.
    pub limits: u64,
    /// Room for later fields. Do not name it.
    pub(crate) spare: [u32; 14],
}

/// One resource over the whole cluster. Devices are counted in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ResourceStatus {
    /// What it is.
    pub spec: Resource,
    /// A pool's size, or the sum over all nodes.
    pub capacity: u64,
    /// What is left of a pool, or the sum over the nodes that have some left.
    pub free: i64,
    /// The sum of all jobs' grants, apart from those of members that were told to exit.
    pub held: u64,
}

/// A node, apart from its amounts, devices, labels and taints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct NodeStatus {
    /// The host's name for it.
    pub key: u64,
    /// Its number of workers; 0 for no limit.
    pub jobs_max: u32,
    /// The number of members on it.
    pub members: u32,
    /// Its number of devices.
    pub devices: u32,
    /// Whether it is drained.
    pub drained: Flag,
    /// Room for later fields. Do not name it.
    pub(crate) spare: [u32; 10],
}

/// A device, and what is left of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct DeviceStatus {
    /// What it is.
    pub spec: Device,
    /// The thousandths left, rounded down.
    pub free_share: u64,
    /// The memory left, rounded down.
    pub free_memory: u64,
}

/// A job that is in the cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JobStatus {
    /// What it is.
    pub spec: Job,
    /// When it last started.
    pub started: u64,
    /// Where it is in its life.
    pub state: JobState,
    /// Its placed members, apart from those that were told to exit.
    pub members: u32,
    /// Whether the host holds it.
    pub held: bool,
    /// When it was submitted; for a job that the host placed or adopted, when it started.
    pub submitted: u64,
    /// The time before which no round starts it.
    pub begin: u64,
    /// While it runs with a time limit, when that is reached. Time spent suspended does not count.
    pub deadline: Option<u64>,
}

/// A request of any form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestShape<'r> {
    /// One member's needs.
    Plain(Request<'r>),
    /// See [`Cluster::alternatives`].
    Alternatives,
    /// See [`Cluster::members`].
    Gang {
        /// A label whose value must be the same on all of its nodes.
        uniform_label: Option<u32>,
        /// Whether each member needs a node without another member.
        one_per_node: bool,
        /// The plain request that it takes once.
        once: Option<RequestId>,
        /// How near to each other its members must be.
        topology: Topology,
    },
}

impl Cluster<'_> {
    /// The latest time that the host has given.
    pub fn now(&self) -> u64 {
        self.state.now
    }

    /// How full the tables are.
    pub fn rows_in_use(&self) -> RowsInUse {
        let state = &self.state;
        RowsInUse {
            nodes: state.nodes.rows.len().into(),
            jobs: state.jobs.rows.len().into(),
            members: state.jobs.members.len().into(),
            requests: state.requests.rows.len().into(),
            queues: state.queues.rows.len().saturating_sub(1).into(),
            data_bytes: state.chains.used_bytes() as u64,
            bookings: self.rounds.calendar.rows_in_use().into(),
            rare_labels: state.nodes.labels.rare_count() as u64,
            limits: state.limits.rows.len().into(),
            spare: [0; _],
        }
    }

    /// One resource over the whole cluster.
    pub fn resource(&self, resource: u32) -> Result<ResourceStatus> {
        let row = self.state.resources.find(resource)?;
        let capacity = if row.spec.kind.is_pool() { row.spec.total } else { row.installed as u64 };
        Ok(ResourceStatus { spec: row.spec, capacity, free: row.free, held: row.held as u64 })
    }

    /// Every node, by slot.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.state.nodes.rows.ids()
    }

    /// One node.
    pub fn node(&self, id: NodeId) -> Result<NodeStatus> {
        let (nodes, node) = (&self.state.nodes, self.state.nodes.rows.find(id)?);
        Ok(NodeStatus {
            key: *nodes.keys.at(node)?,
            jobs_max: nodes.rows.at(node)?.jobs_max,
            members: self.state.members_on(node)?.count() as u32,
            devices: self.state.devices.sets.at(node)?.all.count_ones(),
            drained: nodes.is_drained(node)?.into(),
            spare: [0; _],
        })
    }

    /// How much a node has of a resource. Devices are counted in thousandths; a pool is 0.
    pub fn node_capacity(&self, id: NodeId, resource: u32) -> Result<u64> {
        self.state.resources.find(resource)?;
        Ok(self.state.nodes.capacity(resource, self.state.nodes.rows.find(id)?)? as u64)
    }

    /// How much of that is free; negative if the node is over-committed.
    pub fn node_free(&self, id: NodeId, resource: u32) -> Result<i64> {
        let is_pool = self.state.resources.find(resource)?.spec.kind.is_pool();
        let node = self.state.nodes.rows.find(id)?;
        if is_pool { Ok(0) } else { self.state.nodes.free(resource, node) }
    }

    /// The device at a position on a node; `None` past the last.
    pub fn node_device(&self, id: NodeId, position: u32) -> Result<Option<DeviceStatus>> {
        let (devices, node) = (&self.state.devices, self.state.nodes.rows.find(id)?);
        let Some(slot) = ones(devices.slots_where(node, |row| row.position() == position)?).next()
        else {
            return Ok(None);
        };
        let (spec, free_share) =
            (self.state.describe_device(node, slot)?, (*devices.left.at(node, slot)?).into());
        let free_memory = devices.free_units(node, slot)?.max(0) as u64 / u64::from(WHOLE);
        Ok(Some(DeviceStatus { spec, free_share, free_memory: free_memory.min(spec.memory()) }))
    }

    /// A node's labels, by number.
    pub fn node_labels(&self, id: NodeId) -> Result<impl Iterator<Item = Label>> {
        Ok(self.state.nodes.labels.of(self.state.nodes.rows.find(id)?))
    }

    /// A node's zones.
    pub fn node_zones(&self, id: NodeId) -> Result<impl Iterator<Item = Zone>> {
        Ok(self.state.describe_zones(self.state.nodes.rows.find(id)?))
    }

    /// What the cores of a node's zones count as.
    pub fn node_core(&self, id: NodeId) -> Result<CoreUnit> {
        Ok(self.state.describe_core(self.state.nodes.rows.find(id)?))
    }

    /// A node's link groups of two or more devices.
    pub fn node_links(&self, id: NodeId) -> Result<impl Iterator<Item = u64>> {
        Ok(self.state.describe_links(self.state.nodes.rows.find(id)?))
    }

    /// The labels that are levels, from the widest.
    pub fn levels(&self) -> &[u32] {
        &self.state.levels.labels
    }

    /// The value of each level's label for the node in a slot. One that it lacks is like no other node's.
    pub(crate) fn path_of(&self, node: u32) -> impl Iterator<Item = (u32, u32)> {
        self.levels().iter().map(move |&label| match self.state.nodes.labels.value(label, node) {
            Ok(value @ 1..) => (value, 0),
            _ => (0, node),
        })
    }

    /// A node's taints.
    pub fn node_taints(&self, id: NodeId) -> Result<impl Iterator<Item = Taint>> {
        let node = self.state.nodes.rows.find(id)? as usize;
        let words =
            self.state.nodes.taints.lines().filter_map(move |words| words.get(node).copied());
        Ok(words.filter(|&word| word != 0).map(Taint::unpack))
    }

    /// The job of each member on a node, oldest first.
    pub fn node_jobs(&self, id: NodeId) -> Result<impl Iterator<Item = JobId>> {
        let (jobs, members) =
            (&self.state.jobs, self.state.members_on(self.state.nodes.rows.find(id)?)?);
        Ok(members.filter_map(|member| jobs.rows.id(jobs.members.at(member).ok()?.job).ok()))
    }

    /// Every queue, the default one first.
    pub fn queues(&self) -> impl Iterator<Item = QueueId> {
        core::iter::once(QueueId::default()).chain(self.state.queues.rows.ids().skip(1))
    }

    /// One queue.
    pub fn queue(&self, id: QueueId) -> Result<Queue<'_>> {
        let (queues, queue) = (&self.state.queues, self.state.queues.find(id)?);
        let row = queues.rows.at(queue)?;
        Ok(Queue {
            key: row.key,
            weight: row.weight,
            caps: queues.caps.line(queue)?,
            share: row.has_share.is_set().then_some(row.share),
            demand: row.has_demand.is_set().then_some(queues.supplied_demand.line(queue)?),
            parent: queues.id(row.parent.get().unwrap_or(0))?,
            guarantee: row.has_guarantee.is_set().then_some(queues.guarantees.line(queue)?),
            jobs_max: row.jobs_max.checked_sub(1).map(|most| most as u32),
            is_account: row.is_account.is_set(),
            shares_parent: row.shares_parent.is_set(),
        })
    }

    /// What a queue, with those beneath it, holds of each resource in turn.
    pub fn allocation(&self, id: QueueId) -> Result<impl Iterator<Item = u64>> {
        self.state.queues.allocation(self.state.queues.find(id)?)
    }

    /// One request.
    pub fn request(&mut self, id: RequestId) -> Result<RequestShape<'_>> {
        let request = self.state.requests.rows.find(id)?;
        let identity = self.state.requests.rows.at(request)?.identity;
        Ok(match identity.form {
            Form::PLAIN => RequestShape::Plain(self.placer.unpacker.open(&self.state, request)?),
            Form::CHOICE => RequestShape::Alternatives,
            _ => RequestShape::Gang {
                uniform_label: identity.uniform_label.get(),
                topology: self.state.levels.describe(&identity.closeness),
                one_per_node: identity.one_per_node.is_set(),
                once: identity
                    .once
                    .get()
                    .map(|once| self.state.requests.rows.id(once))
                    .transpose()?,
            },
        })
    }

    /// The cost, out of [`ONE`](crate::ONE), of a request's minimums in its fastest form.
    pub fn cost(&self, id: RequestId) -> Result<u64> {
        let demand = self.state.requests.demand.line(self.state.requests.rows.find(id)?)?;
        Ok(cost_in(&self.state, demand.iter().map(|&amount| amount as u64)))
    }

    /// As [`Self::cost`], against all the nodes, drained or not.
    pub(crate) fn lasting_cost(&self, id: RequestId) -> Result<u64> {
        lasting_cost_of(&self.state, self.state.requests.rows.find(id)?)
    }

    pub(crate) fn check_job(&self, job: &Job) -> Result<()> {
        self.state.check_job(job).map(drop)
    }

    /// A member's alternatives. A plain request is its own, at speed 1.
    pub fn alternatives(&self, id: RequestId) -> Result<impl Iterator<Item = Alternative>> {
        let (state, request) = (&self.state, self.state.requests.rows.find(id)?);
        if state.requests.rows.at(request)?.identity.form == Form::GANG {
            return Err(Error::NotLone);
        }
        let mut parts = state.alternatives_of(request)?;
        Ok(core::iter::from_fn(move || {
            let part = parts.next(state).ok()??;
            Some(Alternative {
                request: state.requests.rows.id(part.request).ok()?,
                speed: part.speed,
            })
        }))
    }

    /// A gang's groups of like members. Any other request is its own one member.
    pub fn members(&self, id: RequestId) -> Result<impl Iterator<Item = Member>> {
        let state = &self.state;
        let mut parts = state.members_of(state.requests.rows.find(id)?)?;
        Ok(core::iter::from_fn(move || {
            let part = parts.next(state).ok()??;
            Some(Member { request: state.requests.rows.id(part.request).ok()?, count: part.count })
        }))
    }

    /// Every job, by slot.
    pub fn jobs(&self) -> impl Iterator<Item = JobId> {
        self.state.jobs.rows.ids()
    }

    /// One job.
    pub fn job(&self, id: JobId) -> Result<JobStatus> {
        let job = self.state.jobs.rows.find(id)?;
        let (spec, row) = (self.state.job(job)?, self.state.jobs.rows.at(job)?);
        let Times { submitted, begin, deadline } = self.rounds.times_of(&self.state, job)?;
        let state = match row.state() {
            JobState::RUNNING if row.is(Trait::Suspended) => JobState::SUSPENDED,
            state => state,
        };
        let (started, members, held) = (row.started, row.size, row.is(Trait::Held));
        Ok(JobStatus { spec, started, state, members, held, submitted, begin, deadline })
    }

    /// What a job holds, as the plan that would give it that.
    pub fn holdings<'p>(&self, id: JobId, rows: &'p mut PlanBuffer<'_>) -> Result<Plan<'p>> {
        let job = self.state.jobs.rows.find(id)?;
        rows.clear();
        self.state.write_placements(job, rows)?;
        let row = self.state.jobs.rows.at(job)?;
        Ok(rows.as_plan(&self.state.job(job)?, JobId::default(), row.started))
    }
}
