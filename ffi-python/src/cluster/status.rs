//! Reading a cluster's state back, as Python's records.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use schedlet::{JobState, ResourceKind, WHOLE};

use super::NamedCluster;
use super::convert::{Name, exception, fraction, number, optional_seconds, record, seconds};
use super::plan::Rows;
use crate::memory::{self, NAME_BYTES, RECORD_BYTES};

type Record<'py> = PyResult<Bound<'py, PyAny>>;

impl NamedCluster {
    pub(super) fn resource_statuses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let statuses = PyDict::new(py);
        for (index, resource) in (0..).zip(&self.resources.list) {
            let status = self.storage.kernel().resource(index).map_err(exception)?;
            let kind = match resource.kind {
                ResourceKind::AMOUNT => "amount",
                ResourceKind::DEVICE => "device",
                ResourceKind::POOL => "pool",
                _ => "machine_pool",
            };
            let amount = |amount: u64| resource.number(py, amount as i64);
            let optional = |limit: u64| (limit > 0).then(|| amount(limit));
            let attributes: Vec<_> =
                resource.attributes.iter().filter(|it| !it.is_empty()).collect();
            let fields = (
                kind,
                amount(status.capacity),
                resource.number(py, status.free),
                amount(status.held),
                PyTuple::new(py, attributes)?,
                number(py, status.spec.multiplier.into(), 1000),
                optional(status.spec.total),
                optional(status.spec.victim_max),
            );
            statuses.set_item(&resource.name, record(py, "ResourceStatus", fields)?)?;
        }
        Ok(statuses)
    }

    pub(super) fn node_status<'py>(&self, py: Python<'py>, name: &Name) -> Record<'py> {
        let (node, kernel) = (self.nodes.find(name)?, self.storage.kernel());
        self.afford_members_on(node.id, NAME_BYTES)?;
        let read = || {
            let (mut capacity, mut free) = (Vec::new(), Vec::new());
            for (index, _) in (0..).zip(&self.resources.list).filter(|(_, it)| !it.is_pool()) {
                let amounts =
                    (kernel.node_capacity(node.id, index)?, kernel.node_free(node.id, index)?);
                if amounts != (0, 0) {
                    capacity.push((index, amounts.0 as i64));
                    free.push((index, amounts.1));
                }
            }
            let mut devices = Vec::new();
            while let Some(it) = kernel.node_device(node.id, devices.len() as u32)? {
                devices.push((number(py, it.free_share as i64, WHOLE.into()), it.free_memory));
            }
            let jobs =
                kernel.node_jobs(node.id)?.map(|id| Ok(&self.jobs[kernel.job(id)?.spec.key].name));
            let jobs = jobs.collect::<schedlet::Result<Vec<_>>>()?;
            Ok((capacity, free, devices, jobs, kernel.node(node.id)?.drained.is_set()))
        };
        let (capacity, free, devices, jobs, drained) = read().map_err(exception)?;
        let (capacity, free) = (self.resources.dict(py, capacity)?, self.resources.dict(py, free)?);
        record(py, "node_from_parts", (&node.source, capacity, free, devices, jobs, drained))
    }

    pub(super) fn queue_status<'py>(&mut self, py: Python<'py>, name: &Name) -> Record<'py> {
        let id = self.queues.find(name)?;
        let read = self.storage.call(|kernel, _| {
            let allocation: Vec<_> = kernel.allocation(id)?.collect();
            Ok((kernel.standing(id)?, allocation))
        });
        let (standing, allocation) = read.map_err(exception)?;
        let caps = self.caps(py, &self.storage.kernel().queue(id).map_err(exception)?)?;
        let allocation = self.resources.positive(py, &allocation)?;
        let [cost, share, demand] = [standing.cost, standing.share, standing.demand].map(fraction);
        let weight = number(py, standing.weight.into(), 1000);
        record(py, "Standing", (weight, cost, share, demand, allocation, caps))
    }

    pub(super) fn job_status<'py>(&mut self, py: Python<'py>, name: &Name) -> Record<'py> {
        let (status, rows) = self.with_job(name, |kernel, id, rows| {
            let holdings = kernel.holdings(id, rows)?;
            memory::afford_briefly(holdings.placements.len(), RECORD_BYTES)?;
            Ok((kernel.job(id)?, Rows::of(&holdings)))
        })?;
        let has_started = !matches!(status.state, JobState::WAITING | JobState::CLAIMING);
        let job = &self.jobs[status.spec.key];
        let exiting = rows.placements.iter().filter(|it| it.exits.is_set()).map(|it| it.member);
        let exiting = PyTuple::new(py, Vec::from_iter(exiting))?;
        let placements = self.named_plan(job, rows).placements(py)?;
        let started = has_started.then(|| seconds(status.started));
        let (state, submitted) = (state_word(status.state), seconds(status.submitted));
        let (begin, deadline) = (optional_seconds(status.begin), status.deadline.map(seconds));
        let fields = (
            job.clone(),
            state,
            started,
            placements,
            submitted,
            status.held,
            begin,
            deadline,
            exiting,
        );
        record(py, "JobStatus", fields)
    }
}

pub(super) fn state_word(state: JobState) -> &'static str {
    match state {
        JobState::WAITING => "waiting",
        JobState::CLAIMING => "claiming",
        JobState::RUNNING => "running",
        JobState::SUSPENDED => "suspended",
        _ => "exiting",
    }
}
