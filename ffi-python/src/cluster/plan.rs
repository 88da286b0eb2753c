//! A yes. It keeps the kernel's rows, and makes Python's records only when they are asked for.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use schedlet::{Grant, JobId, Placement, Victim, VictimReason, WHOLE, write_victim};

use super::NamedCluster;
use super::convert::{Name, call, fraction, number, optional_seconds, record};
use super::jobs::Job;
use super::message::VictimNames;
use super::nodes::Node;
use super::resources::Resources;
use crate::errors::{SchedletError, StateError};
use crate::memory::{self, RECORD_BYTES};

/// A kernel's plan that owns its rows.
#[derive(Clone)]
pub(super) struct Rows {
    pub job: schedlet::Job,
    pub resizes: JobId,
    pub now: u64,
    pub placements: Vec<Placement>,
    pub grants: Vec<Grant>,
    pub victims: Vec<Victim>,
}

impl Rows {
    pub fn of(plan: &schedlet::Plan<'_>) -> Self {
        let schedlet::Plan { job, resizes, now, placements, grants, victims } = *plan;
        let (placements, grants, victims) = (placements.into(), grants.into(), victims.into());
        Self { job, resizes, now, placements, grants, victims }
    }

    pub fn lend(&self) -> schedlet::Plan<'_> {
        let &Self { job, resizes, now, ref placements, ref grants, ref victims } = self;
        schedlet::Plan { job, resizes, now, placements, grants, victims }
    }
}

/// A victim with its names, which outlast its place in the cluster.
#[derive(Clone)]
pub(super) struct Evicted {
    pub row: Victim,
    job: Job,
    node: Name,
    displacer: Option<Name>,
}

impl<'py> IntoPyObject<'py> for &Evicted {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let Evicted { row, job, node, displacer } = self;
        let (displacer, mut message) = (displacer.as_ref(), String::new());
        let names = VictimNames { key: row.key, victim: &job.name, displacer, node };
        write_victim(row, &names, &mut message)
            .map_err(|error| SchedletError::new_err(error.to_string()))?;
        let reason = match row.reason {
            VictimReason::PRIORITY => "priority",
            VictimReason::FAIR_SHARE => "fair_share",
            VictimReason::NODE_LOST => "node_lost",
            _ => "resize",
        };
        let fields = (
            (job.clone(), node, reason, displacer, row.for_member),
            (row.member, row.shrinks.is_set(), row.requeued.is_set(), message),
            [row.cost, row.price, row.impact].map(fraction),
            [row.queue_cost, row.queue_share, row.displacer_cost, row.displacer_share]
                .map(fraction),
            (row.exits.is_set(),),
        );
        record(py, "victim_from_parts", fields)
    }
}

/// Where a job goes, what it receives and who must yield first. It is true, as a `Refusal` is
/// false, and holds nothing until it is committed.
#[pyclass(frozen, module = "schedlet")]
#[derive(Clone)]
pub(super) struct Plan {
    /// The job.
    #[pyo3(get)]
    pub job: Job,
    pub rows: Rows,
    pub cluster: u64,
    /// That of each placement.
    nodes: Vec<Arc<Node>>,
    victims: Vec<Evicted>,
    resources: Arc<Resources>,
}

impl NamedCluster {
    /// Call it before the victims' names are forgotten.
    pub(super) fn named_plan(&self, job: &Job, rows: Rows) -> Plan {
        Plan {
            job: job.clone(),
            cluster: self.serial,
            nodes: rows.placements.iter().map(|row| self.nodes[row.node].clone()).collect(),
            victims: self.evicted(&rows.victims, Some(job)),
            resources: self.resources.clone(),
            rows,
        }
    }

    /// `planned` is the displacer, if that may not be in the cluster.
    pub(super) fn evicted(&self, victims: &[Victim], planned: Option<&Job>) -> Vec<Evicted> {
        let named = |&row: &Victim| {
            let is_displaced =
                matches!(row.reason, VictimReason::PRIORITY | VictimReason::FAIR_SHARE);
            let displacer = planned.or(self.jobs.get(row.displacer_key)).filter(|_| is_displaced);
            Evicted {
                row,
                job: self.jobs[row.key].clone(),
                node: self.nodes[row.node].name.clone(),
                displacer: displacer.map(|job| job.name.clone()),
            }
        };
        victims.iter().map(named).collect()
    }
}

impl Plan {
    fn placement<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Bound<'py, PyAny>> {
        let (row, node) = (&self.rows.placements[index], &self.nodes[index]);
        let grants = row.grants(&self.rows.grants).expect("the kernel wrote these rows").iter();
        let amounts = grants.clone().filter(|grant| !grant.is_device());
        let amounts = self.resources.dict(py, amounts.map(|it| (it.resource, it.amount as i64)))?;
        let devices = grants.filter(|grant| grant.is_device()).map(|grant| {
            let device = node.devices.iter().find(|device| device.key == grant.key);
            let device = &device.expect("a node keeps the devices that are held").source;
            let share = number(py, grant.amount as i64, WHOLE.into());
            let memory = Some(grant.memory).filter(|&memory| memory > 0);
            record(py, "DeviceGrant", (device, grant.position, grant.need, share, memory))
        });
        let devices = PyTuple::new(py, devices.collect::<PyResult<Vec<_>>>()?)?;
        let fields = (&node.name, amounts, devices, row.member, row.alternative, row.speed);
        record(py, "Placement", fields)
    }
}

#[pymethods]
impl Plan {
    /// One for each member, by number.
    #[getter]
    pub fn placements<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        memory::afford_briefly(self.nodes.len() + self.rows.grants.len() / 8, RECORD_BYTES)?;
        let placements = (0..self.nodes.len()).map(|index| self.placement(py, index));
        PyTuple::new(py, placements.collect::<PyResult<Vec<_>>>()?)
    }

    /// Who must yield first, in order.
    #[getter]
    fn victims<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        memory::afford_briefly(self.victims.len(), RECORD_BYTES)?;
        PyTuple::new(py, &self.victims)
    }

    /// The node of a job with one member.
    #[getter]
    fn node(&self) -> PyResult<&Name> {
        match &self.nodes[..] {
            [only] => Ok(&only.name),
            nodes => {
                let count = nodes.len();
                Err(StateError::new_err(format!("the plan has {count} members: use .nodes")))
            }
        }
    }

    /// The node of each member.
    #[getter]
    fn nodes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        memory::afford_briefly(self.nodes.len(), memory::NAME_BYTES)?;
        PyTuple::new(py, self.nodes.iter().map(|node| &node.name))
    }

    /// If a round starts the job with less than its time limit, the seconds that it may run for.
    #[getter]
    fn shortened_to(&self) -> Option<f64> {
        optional_seconds(self.rows.placements.first()?.shortened_to)
    }

    fn __bool__(&self) -> bool {
        true
    }

    fn __str__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call(this.py(), "schedlet.cluster.display", "plan_text", (this,))
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        Ok(format!("<Plan {}>", Self::__str__(this)?))
    }

    fn _repr_html_<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call(this.py(), "schedlet.cluster.display", "plan_html", (this,))
    }
}
