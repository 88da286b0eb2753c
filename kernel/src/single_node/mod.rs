//! One node that admits its own jobs, for firmware. It matches devices and orders victims with a
//! cluster's code, and has none of its queues, stored requests, search or rounds.

mod evict;

use bytemuck::{Pod, Zeroable};

use crate::cluster::Decision;
use crate::matching::{Basis, Extent, Matches, fit_tightest, for_each_grant};
use crate::placement::{Refusal, RefusalReason};
use crate::preemption::Candidate;
use crate::state::{
    Capacity, Direction, Flag, Grant, JobId, Node, Request, Resource, ResourceKind, SLOT, State,
};
use crate::storage::{Carver, Column, Grid, Stack, Table, copy, tables};
use crate::{Error, Result};

/// The node's slot in a state that has no other.
const NODE: u32 = 0;

/// The size of each table of a [`SingleNode`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct SingleNodeCapacity {
    /// Running jobs.
    pub jobs: usize,
    /// Resources, counting device types. They are numbered from 0.
    pub resources: usize,
    /// Devices.
    pub devices: usize,
    /// The most attributes of a device.
    pub attributes: usize,
}

impl SingleNodeCapacity {
    #[inline]
    const fn of_state(&self) -> Capacity {
        Capacity {
            nodes: 1,
            resources: self.resources,
            devices_per_node: self.devices,
            attributes: self.attributes,
            data_bytes: if self.attributes > 1 { self.devices.saturating_mul(128) } else { 0 },
            ..Capacity::NONE
        }
    }
}

/// A job that asks a [`SingleNode`] for room.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoneJob<'j> {
    /// The host's name for it, which comes back if it is evicted.
    pub key: u64,
    /// Larger is more urgent. A job can evict jobs of lower priority.
    pub priority: i32,
    /// Whether it may be evicted.
    pub preemptible: bool,
    /// The ways in which it can run, the fastest first.
    pub alternatives: &'j [Request<'j>],
}

/// A job that has been given its room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Admission<'n> {
    /// Names it until it is released or evicted.
    pub job: JobId,
    /// The index of the alternative that was chosen.
    pub alternative: usize,
    /// What it receives.
    pub grants: &'n [Grant],
    /// The jobs that the host must stop first, in order. Their ids have ended.
    pub victims: &'n [Candidate],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct JobRow {
    key: u64,
    started: u64,
    priority: i32,
    preemptible: Flag,
    device_count: u64,
}

tables! {
    struct Tables<'a>(capacity: &SingleNodeCapacity) {
        state: State<'a> = &capacity.of_state(),
        jobs: Table<'a, JobRow, JobId> = capacity.jobs,
        /// What each job holds of each resource, with devices in thousandths.
        amounts: Grid<'a, u64> = (capacity.jobs, capacity.resources),
        /// Each job's devices, from the start of its line.
        devices: Grid<'a, Grant> = (capacity.jobs, capacity.devices),
        /// Those of the latest admission.
        grants: Stack<'a, Grant> = capacity.resources.saturating_add(capacity.devices),
        /// The jobs that are off the node while an admission is decided; then its victims.
        victims: Stack<'a, Candidate> = capacity.jobs,
        matches: Column<'a, Matches> = 1,
    }
}

/// One node and its running jobs, in a few KiB of flash and of a buffer that the caller lends. It
/// decides as a [`Cluster`](crate::Cluster) of that node alone would, with first fit and one queue.
/// A call that fails changes nothing.
pub struct SingleNode<'a>(Tables<'a>);

impl<'a> SingleNode<'a> {
    /// The length of the buffer that it needs, whatever its alignment.
    pub const fn bytes(capacity: &SingleNodeCapacity) -> usize {
        Tables::bytes(capacity).saturating_add(Carver::SLACK)
    }

    /// An idle node, which has no labels or taints. `resources` describes the first resources, and
    /// the rest are plain amounts. It runs no more jobs than its capacity has room for.
    #[inline]
    pub fn new(
        buffer: &'a mut [u8],
        capacity: &SingleNodeCapacity,
        resources: &[Resource],
        node: &Node<'_>,
    ) -> Result<Self> {
        Capacity { jobs: capacity.jobs, ..capacity.of_state() }.check()?;
        if capacity.jobs == 0 {
            return Err(Error::BadCapacity);
        }
        let mut tables = Tables::carve_from(buffer, capacity)?;
        tables.state.resources.reset();
        for (resource, spec) in (0..).zip(resources) {
            tables.state.resources.set(resource, spec)?;
        }
        let workers = if node.jobs_max == 0 { u32::MAX } else { node.jobs_max };
        tables.state.add_node(&Node { jobs_max: workers.min(capacity.jobs as u32), ..*node })?;
        Ok(Self(tables))
    }

    /// Starts a job as the first of its alternatives that fits in free room. If none does, it takes
    /// the one for which the fewest jobs of lower priority must yield, and evicts them.
    ///
    /// It tries each alternative once, and once more for each job that could be evicted.
    #[inline(never)]
    pub fn admit(&mut self, job: &LoneJob<'_>, now: u64) -> Result<Decision<Admission<'_>>> {
        let tables = &mut self.0;
        let started = tables.state.check_time(now)?;
        if job.alternatives.is_empty() {
            return Err(Error::BadSize);
        }
        job.alternatives.iter().try_for_each(|request| tables.state.check_request(request))?;
        tables.victims.clear();
        let mut alternative = tables.write_first_that_fits(job.alternatives)?;
        if alternative.is_none() {
            alternative = tables.make_room(job)?;
        }
        let Some(alternative) = alternative else {
            return tables.refusal(job.alternatives).map(Err);
        };
        let job = tables.start(job, started)?;
        Ok(Ok(Admission { job, alternative, grants: &tables.grants, victims: &tables.victims }))
    }

    /// Ends a job.
    pub fn release(&mut self, id: JobId) -> Result<()> {
        let job = self.0.jobs.find(id)?;
        self.0.apply(job, Direction::Give)?;
        self.0.jobs.remove(job)
    }

    /// The id and key of each running job, by slot.
    pub fn jobs(&self) -> impl Iterator<Item = (JobId, u64)> {
        self.0.jobs.ids().filter_map(|id| Some((id, self.0.jobs.at(id.slot()).ok()?.key)))
    }

    /// How much of a resource is free. Devices are counted in thousandths.
    pub fn free(&self, resource: u32) -> Result<u64> {
        Ok(self.0.state.resources.find(resource)?.free as u64)
    }
}

impl Tables<'_> {
    /// Whether a request fits, leaving its devices in `matches`.
    fn fits(&mut self, request: &Request<'_>, basis: Basis) -> Result<bool> {
        fit_tightest(&self.state, NODE, request, basis, self.matches.at_mut(0)?)
    }

    /// Writes the grants of the first request that fits now, and returns its index.
    fn write_first_that_fits(&mut self, requests: &[Request<'_>]) -> Result<Option<usize>> {
        for (index, request) in requests.iter().enumerate() {
            if self.fits(request, Basis::Free)? {
                let devices = &self.matches.at(0)?.taken;
                self.grants.clear();
                for_each_grant(
                    self.state.view(NODE),
                    request,
                    (devices, Extent::Preferred),
                    |grant| self.grants.push(grant).ok_or(Error::Internal),
                )?;
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn refusal(&mut self, requests: &[Request<'_>]) -> Result<Refusal> {
        let mut reason = RefusalReason::Never;
        for request in requests {
            if reason == RefusalReason::Never && self.fits(request, Basis::Empty)? {
                reason = RefusalReason::NotNow;
            }
        }
        Ok(Refusal { reason, members_placed: 0 })
    }

    fn start(&mut self, job: &LoneJob<'_>, started: u64) -> Result<JobId> {
        self.victims.iter().try_for_each(|victim| self.jobs.remove(victim.index))?;
        self.state.now = started;
        let (key, priority, preemptible) = (job.key, job.priority, job.preemptible.into());
        let job =
            self.jobs.insert(JobRow { key, started, priority, preemptible, device_count: 0 })?;
        self.amounts.line_mut(job)?.fill(0);
        for grant in self.grants.iter() {
            *self.amounts.at_mut(job, grant.resource)? += grant.amount;
            if grant.is_device() {
                let count = &mut self.jobs.at_mut(job)?.device_count;
                copy(grant, self.devices.at_mut(job, *count as u32)?);
                *count += 1;
            }
        }
        self.apply(job, Direction::Take)?;
        self.jobs.id(job)
    }

    /// Puts a job on the node, or takes it off.
    fn apply(&mut self, job: u32, direction: Direction) -> Result<()> {
        let mut grant = Grant::of(SLOT, 1);
        apply(&mut self.state, &grant, direction)?;
        for (resource, &amount) in (0..).zip(self.amounts.line(job)?) {
            if self.state.resources.kind(resource)? != ResourceKind::DEVICE {
                (grant.resource, grant.amount) = (resource, amount);
                apply(&mut self.state, &grant, direction)?;
            }
        }
        let mut devices =
            self.devices.line(job)?.iter().take(self.jobs.at(job)?.device_count as usize);
        devices.try_for_each(|grant| apply(&mut self.state, grant, direction))
    }
}

/// One copy, for the sake of flash.
#[inline(never)]
fn apply(state: &mut State<'_>, grant: &Grant, direction: Direction) -> Result<()> {
    state.apply(NODE, grant, direction)
}
