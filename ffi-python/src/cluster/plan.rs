//! A yes. It keeps the kernel's rows, and makes Python's records only when they are asked for.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use schedlet::{Grant, JobId, Placement, Victim, VictimReason, WHOLE, write_victim};

use super::NamedCluster;
use super::convert::{Name, call, fraction, number, optional_seconds, record};
use super::jobs::Job;
use super::message::VictimNames;
use super::nodes::Node;
use super::resources::Resources;
use super::zones;
use crate::errors::{SchedletError, StateError};
use crate::memory::{self, RECORD_BYTES};

/// A kernel's plan that owns its rows.
#[derive(Clone, Default)]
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
    /// The serial of the cluster that can commit it.
    pub cluster: Option<u64>,
    details: Details,
}

#[derive(Clone)]
enum Details {
    /// What names the rows.
    Names(Names),
    /// An unpickled plan has no rows, whose ids would mean nothing.
    Records(Arc<Records>),
}

#[derive(Clone)]
struct Names {
    /// That of each placement.
    nodes: Vec<Arc<Node>>,
    victims: Vec<Evicted>,
    resources: Arc<Resources>,
}

struct Records {
    nodes: Vec<Name>,
    placements: Py<PyTuple>,
    victims: Py<PyTuple>,
    shortened_to: Option<f64>,
}

impl NamedCluster {
    /// Call it before the victims' names are forgotten.
    pub(super) fn named_plan(&self, job: &Job, rows: Rows) -> Plan {
        let names = Names {
            nodes: rows.placements.iter().map(|row| self.nodes[row.node].clone()).collect(),
            victims: self.evicted(&rows.victims, Some(job)),
            resources: self.resources.clone(),
        };
        Plan { job: job.clone(), cluster: Some(self.serial), details: Details::Names(names), rows }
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

impl Names {
    fn placement<'py>(
        &self,
        py: Python<'py>,
        (job, rows): (&Job, &Rows),
        index: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (row, node) = (&rows.placements[index], &self.nodes[index]);
        let grants = row.grants(&rows.grants).expect("the kernel wrote these rows");
        let amounts = grants.iter().filter(|grant| !grant.is_device() && !grant.is_of_zone());
        let amounts = self.resources.dict(py, amounts.map(|it| (it.resource, it.amount as i64)))?;
        // Until the next round, a booking can name a device that its node has lost.
        let devices = grants.iter().filter(|grant| grant.is_device()).filter_map(|grant| {
            let device = &node.device(grant.key)?.source;
            let share = number(py, grant.amount as i64, WHOLE.into());
            let memory = Some(grant.memory).filter(|&memory| memory > 0);
            Some(record(py, "DeviceGrant", (device, grant.position, grant.need, share, memory)))
        });
        let devices = PyTuple::new(py, devices.collect::<PyResult<Vec<_>>>()?)?;
        let is_aligned = || job.terms.prepared.is_aligned(row.member, row.alternative);
        let (cores, zones) = zones::taken(py, (node, &self.resources), grants, is_aligned)?;
        let Placement { member, alternative, speed, .. } = *row;
        let fields = (&node.name, amounts, devices, member, alternative, speed, cores, zones);
        record(py, "Placement", fields)
    }
}

impl Plan {
    fn node_names(&self) -> impl ExactSizeIterator<Item = &Name> {
        let count = match &self.details {
            Details::Names(names) => names.nodes.len(),
            Details::Records(records) => records.nodes.len(),
        };
        (0..count).map(|index| match &self.details {
            Details::Names(names) => &names.nodes[index].name,
            Details::Records(records) => &records.nodes[index],
        })
    }
}

#[pymethods]
impl Plan {
    /// One for each member, by number.
    #[getter]
    pub fn placements<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let names = match &self.details {
            Details::Names(names) => names,
            Details::Records(records) => return Ok(records.placements.bind(py).clone()),
        };
        memory::afford_briefly(names.nodes.len() + self.rows.grants.len() / 8, RECORD_BYTES)?;
        let placements =
            (0..names.nodes.len()).map(|index| names.placement(py, (&self.job, &self.rows), index));
        PyTuple::new(py, placements.collect::<PyResult<Vec<_>>>()?)
    }

    /// Who must yield first, in order.
    #[getter]
    fn victims<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let names = match &self.details {
            Details::Names(names) => names,
            Details::Records(records) => return Ok(records.victims.bind(py).clone()),
        };
        memory::afford_briefly(names.victims.len(), RECORD_BYTES)?;
        PyTuple::new(py, &names.victims)
    }

    /// The node of a job with one member.
    #[getter]
    fn node(&self) -> PyResult<&Name> {
        let mut nodes = self.node_names();
        match (nodes.len(), nodes.next()) {
            (1, Some(only)) => Ok(only),
            (count, _) => {
                Err(StateError::new_err(format!("the plan has {count} members: use .nodes")))
            }
        }
    }

    /// The node of each member.
    #[getter]
    fn nodes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        memory::afford_briefly(self.node_names().len(), memory::NAME_BYTES)?;
        PyTuple::new(py, self.node_names())
    }

    /// If a round starts the job with less than its time limit, the seconds that it may run for.
    #[getter]
    fn shortened_to(&self) -> Option<f64> {
        match &self.details {
            Details::Names(_) => optional_seconds(self.rows.placements.first()?.shortened_to),
            Details::Records(records) => records.shortened_to,
        }
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let parts = (self.nodes(py)?, self.placements(py)?, self.victims(py)?, self.shortened_to());
        (py.get_type::<Self>().getattr("_unpickle")?, (self.job.clone(), parts)).into_pyobject(py)
    }

    #[classmethod]
    fn _unpickle(
        _class: &Bound<'_, PyType>,
        job: Job,
        parts: (Vec<Name>, Py<PyTuple>, Py<PyTuple>, Option<f64>),
    ) -> Self {
        let (nodes, placements, victims, shortened_to) = parts;
        let details = Details::Records(Records { nodes, placements, victims, shortened_to }.into());
        Self { job, rows: Rows::default(), cluster: None, details }
    }

    /// Unlike a pickle, a copy can still be committed.
    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: &Bound<'_, PyAny>) -> Py<Self> {
        this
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
