//! A job as Python describes it.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::convert::{
    Name, NameList, call, integer, limit, optional_seconds, optional_ticks, seconds,
};
use super::limit_groups::LimitNames;
use super::requests::Prepared;
use super::roll::Jobs;
use crate::arguments::given;
use crate::errors::InputError;
use crate::memory::{self, NAME_BYTES, RECORD_BYTES};

const REQUESTS: &str = "schedlet.cluster.requests";

type NameAndRequest<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);

/// All of a job but its name, which many jobs can share.
#[derive(Clone)]
pub(crate) struct Terms {
    pub(super) request: Arc<Py<PyAny>>,
    pub prepared: Prepared,
    pub queue: Option<Name>,
    pub access: Option<Name>,
    pub(super) limits: LimitNames,
    /// Without its key, request, queue, access and limits, which are a cluster's to give.
    pub row: schedlet::Job,
}

impl Terms {
    pub(super) fn new(
        request: Bound<'_, PyAny>,
        queue: Option<Name>,
        access: Option<Name>,
        limits: LimitNames,
        row: schedlet::Job,
    ) -> PyResult<Self> {
        let prepared = request.getattr(intern!(request.py(), "_prepared"))?.extract()?;
        Ok(Self { request: request.unbind().into(), prepared, queue, access, limits, row })
    }

    /// Equal for terms that are the same.
    pub(super) fn digest(&self) -> u64 {
        let of_name = |name: &Name| match name {
            Name::Text(text) => {
                text.bytes().fold(0u64, |sum, byte| sum.rotate_left(5) ^ u64::from(byte))
            }
            Name::Number(number) => *number as u64,
        };
        let names = self.queue.iter().chain(self.limits.iter().map(|it| &it.0));
        let names = names.fold(0u64, |sum, name| sum.rotate_left(17) ^ of_name(name));
        let parts = [names, self.row.time_limit, self.row.priority as u64, self.row.rank as u64];
        parts
            .iter()
            .fold(self.request.as_ptr().addr() as u64, |sum, part| sum.rotate_left(11) ^ part)
    }

    /// Whether Python could not tell them apart.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.request.is(&*other.request)
            && (&self.queue, &self.access, self.row) == (&other.queue, &other.access, other.row)
            && self.limits == other.limits
    }
}

fn limit_names(given: Option<Bound<'_, PyAny>>) -> PyResult<Vec<Name>> {
    match given {
        Some(amounts) if amounts.is_instance_of::<PyDict>() => Err(InputError::new_err(
            "a job lists the names of its limits; give their amounts to add_limit",
        )),
        Some(names) => names.extract().map(|NameList(names)| names),
        None => Ok(Vec::new()),
    }
}

fn billing_rate(rate: f64) -> PyResult<f32> {
    match (0.0..=f32::MAX.into()).contains(&rate) {
        // The sum turns -0 into 0.
        true => Ok(rate as f32 + 0.0),
        false => {
            Err(InputError::new_err(format!("billing must be finite and 0 or more, not {rate}")))
        }
    }
}

/// Work to be placed. It never changes, and can be used with any cluster.
///
/// Give a `Request`, `Alternatives` or `Gang`, or else the keywords of `Request`. `members` makes
/// a gang of so many, which may be shrunk for others as far as `members_min`. A larger `priority`
/// is more urgent; among waiting jobs of one priority and queue, the lowest `rank` goes first.
/// It may use the room of the windows that have its `access`. If it cannot start with its
/// `time_limit`, a round may shorten that as far as `time_limit_min`.
///
/// Beside `members` go `required`, `preferred`, `segment` and `spread`, as `Gang` has them.
///
/// Rounds hold it to its `limits`, and it only counts in those of `counts_in`. Under the multifactor
/// order, each second of its run adds `billing` to its queue's usage.
#[pyclass(frozen, from_py_object, module = "schedlet")]
#[derive(Clone)]
pub(crate) struct Job {
    pub name: Name,
    pub terms: Arc<Terms>,
}

#[pymethods]
impl Job {
    #[new]
    #[pyo3(signature = (
        name, request=None, *, queue=None, priority=0, preemptible=false, time_limit=None, rank=0,
        members=None, members_min=None, access=None, time_limit_min=None, limits=None,
        counts_in=None, billing=None, **asks
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        py: Python<'_>,
        name: Name,
        request: Option<Bound<'_, PyAny>>,
        queue: Option<Name>,
        #[pyo3(from_py_with = given)] priority: i64,
        preemptible: bool,
        #[pyo3(from_py_with = given)] time_limit: Option<f64>,
        #[pyo3(from_py_with = given)] rank: i64,
        members: Option<Bound<'_, PyAny>>,
        #[pyo3(from_py_with = given)] members_min: Option<i64>,
        access: Option<Name>,
        #[pyo3(from_py_with = given)] time_limit_min: Option<f64>,
        limits: Option<Bound<'_, PyAny>>,
        counts_in: Option<Bound<'_, PyAny>>,
        #[pyo3(from_py_with = given)] billing: Option<f64>,
        asks: Option<Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        memory::afford(1, RECORD_BYTES)?;
        let prepared = intern!(py, "_prepared");
        let request = match (request, members, asks) {
            (Some(request), None, None) if request.hasattr(prepared)? => request,
            parts => call(py, REQUESTS, "request_of_job", parts)?,
        };
        let row = schedlet::Job {
            priority: integer("priority", priority)?,
            preemptible,
            time_limit: optional_ticks("time_limit", time_limit)?,
            time_limit_min: optional_ticks("time_limit_min", time_limit_min)?,
            rank: integer("rank", rank)?,
            members_min: limit("members_min", members_min)?,
            billing: billing.map(billing_rate).transpose()?,
            ..Default::default()
        };
        let limits = LimitNames::new(limit_names(limits)?, limit_names(counts_in)?)?;
        Ok(Self { name, terms: Terms::new(request, queue, access, limits, row)?.into() })
    }

    /// The same job under another name. It is the quickest way to make many alike.
    pub fn named(&self, name: Name) -> PyResult<Self> {
        memory::afford(1, NAME_BYTES)?;
        Ok(Self { name, terms: self.terms.clone() })
    }

    #[getter]
    fn name(&self) -> &Name {
        &self.name
    }

    #[getter]
    fn request(&self) -> &Py<PyAny> {
        &self.terms.request
    }

    #[getter]
    fn queue(&self) -> Option<&Name> {
        self.terms.queue.as_ref()
    }

    #[getter]
    fn priority(&self) -> i32 {
        self.terms.row.priority
    }

    #[getter]
    fn preemptible(&self) -> bool {
        self.terms.row.preemptible
    }

    #[getter]
    fn time_limit(&self) -> Option<f64> {
        optional_seconds(self.terms.row.time_limit)
    }

    #[getter]
    fn time_limit_min(&self) -> Option<f64> {
        optional_seconds(self.terms.row.time_limit_min)
    }

    #[getter]
    fn rank(&self) -> i32 {
        self.terms.row.rank
    }

    #[getter]
    fn members_min(&self) -> Option<u32> {
        Some(self.terms.row.members_min).filter(|&count| count > 0)
    }

    #[getter]
    fn access(&self) -> Option<&Name> {
        self.terms.access.as_ref()
    }

    #[getter]
    fn limits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.terms.limits.those(false))
    }

    #[getter]
    fn counts_in<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.terms.limits.those(true))
    }

    /// The kernel keeps seven digits, and these are the fewest that stand for the same.
    #[getter]
    fn billing(&self) -> Option<f64> {
        self.terms.row.billing.and_then(|rate| rate.to_string().parse().ok())
    }

    /// The arguments that make it, without those at their defaults.
    fn __getnewargs_ex__<'py>(
        this: &Bound<'py, Self>,
    ) -> PyResult<(NameAndRequest<'py>, Bound<'py, PyDict>)> {
        let keywords = PyDict::new(this.py());
        for name in [
            "queue",
            "priority",
            "preemptible",
            "time_limit",
            "time_limit_min",
            "rank",
            "members_min",
            "access",
            "limits",
            "counts_in",
            "billing",
        ] {
            let value = this.getattr(name)?;
            if value.is_truthy()?
                || (matches!(name, "queue" | "access" | "billing") && !value.is_none())
            {
                keywords.set_item(name, value)?;
            }
        }
        Ok(((this.getattr("name")?, this.getattr("request")?), keywords))
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let ((name, request), keywords) = Self::__getnewargs_ex__(this)?;
        let rest: String = keywords.iter().map(|(key, it)| format!(", {key}={it:?}")).collect();
        Ok(format!("Job({name:?}, {request:?}{rest})"))
    }

    fn __eq__(&self, py: Python<'_>, other: &Self) -> PyResult<bool> {
        let (own, theirs) = (&self.terms, &other.terms);
        Ok((&self.name, &own.queue, own.row) == (&other.name, &theirs.queue, theirs.row)
            && (&own.access, &own.limits) == (&theirs.access, &theirs.limits)
            && own.request.bind(py).eq(&*theirs.request)?)
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        (&self.name).into_pyobject(py)?.hash()
    }
}

/// What tells a callback which job the kernel means, and how long it has run.
pub(super) trait JobsByKey {
    fn job(&self, key: u64) -> Job;

    fn seconds(&self, ticks: u64) -> f64;
}

impl JobsByKey for Jobs {
    fn job(&self, key: u64) -> Job {
        self[key].clone()
    }

    fn seconds(&self, ticks: u64) -> f64 {
        seconds(ticks)
    }
}
