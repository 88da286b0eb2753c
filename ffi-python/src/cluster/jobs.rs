//! A job as Python describes it.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::{Name, call, integer, limit, optional_seconds, optional_ticks, seconds};
use super::requests::Prepared;
use super::roll::Jobs;
use crate::arguments::given;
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
    /// Without its key, request, queue and access, which are a cluster's to give.
    pub row: schedlet::Job,
}

impl Terms {
    pub(super) fn new(
        request: Bound<'_, PyAny>,
        queue: Option<Name>,
        access: Option<Name>,
        row: schedlet::Job,
    ) -> PyResult<Self> {
        let prepared = request.getattr(intern!(request.py(), "_prepared"))?.extract()?;
        Ok(Self { request: request.unbind().into(), prepared, queue, access, row })
    }

    /// Equal for terms that are the same.
    pub(super) fn digest(&self) -> u64 {
        let queue = self.queue.as_ref().map_or(0, |queue| match queue {
            Name::Text(text) => {
                text.bytes().fold(0u64, |sum, byte| sum.rotate_left(5) ^ u64::from(byte))
            }
            Name::Number(number) => *number as u64,
        });
        let parts = [queue, self.row.time_limit, self.row.priority as u64, self.row.rank as u64];
        parts
            .iter()
            .fold(self.request.as_ptr().addr() as u64, |sum, part| sum.rotate_left(11) ^ part)
    }

    /// Whether Python could not tell them apart.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.request.is(&*other.request)
            && (&self.queue, &self.access, self.row) == (&other.queue, &other.access, other.row)
    }
}

/// Work to be placed. It never changes, and can be used with any cluster.
///
/// Give a `Request`, `Alternatives` or `Gang`, or else the keywords of `Request`. `members` makes
/// a gang of so many, which may be shrunk for others as far as `members_min`. A larger `priority`
/// is more urgent; among waiting jobs of one priority and queue, the lowest `rank` goes first.
/// It may use the room of the windows that have its `access`. If it cannot start with its
/// `time_limit`, a round may shorten that as far as `time_limit_min`.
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
        members=None, members_min=None, access=None, time_limit_min=None, **asks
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
            ..Default::default()
        };
        Ok(Self { name, terms: Terms::new(request, queue, access, row)?.into() })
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
        ] {
            let value = this.getattr(name)?;
            if value.is_truthy()? || (matches!(name, "queue" | "access") && !value.is_none()) {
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
            && own.access == theirs.access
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
