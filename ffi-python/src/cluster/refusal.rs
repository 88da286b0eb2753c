//! A no. Explaining one looks at every node, so that waits until someone asks, or until the
//! cluster is about to change while the refusal is still held.

use std::sync::{Arc, OnceLock, Weak};

use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use schedlet::{Condition, Explanation, JobId, NodeId, PlanOptions};

use super::NamedCluster;
use super::callbacks::{Callbacks, Raised, Scene};
use super::convert::{Name, call, exception, record, word};
use super::jobs::Job;
use super::levels::{NamedRoom, room_record};
use super::message::RequestNames;
use super::named::Shared;
use crate::errors::SchedletError;
use crate::memory::{self, Exhausted};

/// What was asked.
pub(super) struct Question {
    pub job: Job,
    pub row: schedlet::Job,
    /// A running gang, and the size that it is to have.
    pub resize: Option<(JobId, u32)>,
    pub now: u64,
    pub only: Option<Vec<NodeId>>,
}

/// A condition, the resource that it is about, and the number of nodes that fail it.
type Cause = (String, Option<String>, u64);

pub(super) struct Explained {
    pub message: String,
    causes: Vec<Cause>,
    nearest: Option<Name>,
    domain: Option<NamedRoom>,
}

struct Refused {
    question: Question,
    refusal: schedlet::Refusal,
    explained: OnceLock<Explained>,
}

/// The refusals that have been given since the cluster last changed.
#[derive(Default)]
pub(super) struct Unexplained(Vec<Weak<Refused>>);

impl Unexplained {
    fn add(&mut self, refused: &Arc<Refused>) -> Result<(), Exhausted> {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|refused| refused.strong_count() > 0);
            let more = self.0.len();
            memory::make_room(&mut self.0, more)?;
        }
        self.0.push(Arc::downgrade(refused));
        Ok(())
    }

    #[inline]
    fn last_held(&mut self) -> Option<Arc<Refused>> {
        loop {
            match self.0.last()?.upgrade() {
                None => self.0.pop(),
                held => return held,
            };
        }
    }

    #[inline]
    pub fn is_empty(&mut self) -> bool {
        self.last_held().is_none()
    }
}

impl NamedCluster {
    /// Call it before any change.
    #[inline]
    pub fn explain_refusals(&mut self, py: Python<'_>) -> PyResult<()> {
        while let Some(refused) = self.unexplained.last_held() {
            self.settle(py, &refused, &Callbacks::default())?;
            self.unexplained.0.pop();
        }
        Ok(())
    }

    fn settle<'r>(
        &mut self,
        py: Python<'_>,
        refused: &'r Refused,
        callbacks: &Callbacks<'_>,
    ) -> PyResult<&'r Explained> {
        if let Some(explained) = refused.explained.get() {
            return Ok(explained);
        }
        memory::check_reserve()?;
        let explained = self.explain(py, &refused.question, Some(refused.refusal), callbacks)?;
        let reason = word(refused.refusal.reason).replace('_', " ");
        let bare =
            || Explained { message: reason, causes: Vec::new(), nearest: None, domain: None };
        Ok(refused.explained.get_or_init(|| explained.unwrap_or_else(bare)))
    }

    /// What keeps a job out of free room, if anything does. `refusal` is the answer that was given,
    /// so that evictions need not be tried again.
    pub(super) fn explain(
        &mut self,
        py: Python<'_>,
        Question { job, row, resize, now, only }: &Question,
        refusal: Option<schedlet::Refusal>,
        callbacks: &Callbacks<'_>,
    ) -> PyResult<Option<Explained>> {
        let (Self { storage, resources, nodes, jobs, vocabulary, .. }, mut raised) =
            (&mut *self, Raised::default());
        let scene = Scene { resources, nodes, jobs, planned: Some(job), raised: &raised };
        let found = storage.call(|kernel, rows| {
            callbacks.lend(scene, |score, _| {
                let (only, score) = (only.as_deref(), score.map(|it| it as _));
                let options = &mut PlanOptions { only, never_evict: true, score, judge: None };
                match *resize {
                    None => kernel.explain(row, *now, options, rows),
                    Some((id, size)) => kernel.explain_resize(id, size, *now, options, rows),
                }
            })
        });
        let found = found.map_err(|error| raised.take().unwrap_or_else(|| exception(error)))?;
        let Some(found) = found else { return Ok(None) };
        let found = Explanation { refusal: refusal.unwrap_or(found.refusal), ..found };

        let nearest = found.causes.nearest.map(|miss| &nodes[miss.node].name);
        let names = RequestNames {
            py,
            resources,
            vocabulary,
            nearest,
            other_job: None,
            window: None,
            bounded_by: None,
            raised: &raised,
        };
        let mut message = String::new();
        let written =
            storage.call(|kernel, _| Ok(kernel.write_explanation(&found, &names, &mut message)));
        written.map_err(exception)?.map_err(|error| {
            raised.take().unwrap_or_else(|| SchedletError::new_err(error.to_string()))
        })?;
        let causes = found.causes.list.iter().map(|cause| {
            let has_resource =
                matches!(cause.condition, Condition::Amount | Condition::Pool | Condition::Need);
            let resource = has_resource.then(|| resources.get(cause.resource).name.clone());
            (word(cause.condition), resource, cause.nodes)
        });
        let (causes, nearest) = (causes.collect(), nearest.cloned());
        let domain = found.domain.map(|room| self.named_room(room));
        Ok(Some(Explained { message, causes, nearest, domain }))
    }

    pub(super) fn refuse(
        &mut self,
        py: Python<'_>,
        shared: &Shared,
        (question, refusal): (Question, schedlet::Refusal),
        callbacks: &Callbacks<'_>,
    ) -> PyResult<Refusal> {
        let refused = Arc::new(Refused { question, refusal, explained: OnceLock::new() });
        if callbacks.score.is_some() {
            // Where a gang's first members go depends on the score, which may not last.
            self.settle(py, &refused, callbacks)?;
        } else {
            self.unexplained.add(&refused)?;
        }
        Ok(Refusal(Source::Cluster(refused, shared.clone())))
    }
}

/// Why a job cannot be placed. It is false, and its text gives the numbers as they were when it
/// was refused.
#[pyclass(frozen, module = "schedlet")]
pub(super) struct Refusal(Source);

enum Source {
    Cluster(Arc<Refused>, Shared),
    Pickle(Box<Unpickled>),
}

struct Unpickled {
    job: Job,
    reason: String,
    never: bool,
    explained: Explained,
}

impl Refusal {
    fn explained(&self, py: Python<'_>) -> PyResult<&Explained> {
        match &self.0 {
            Source::Cluster(refused, cluster) => match refused.explained.get() {
                Some(explained) => Ok(explained),
                None => cluster.lock()?.settle(py, refused, &Callbacks::default()),
            },
            Source::Pickle(own) => Ok(&own.explained),
        }
    }
}

#[pymethods]
impl Refusal {
    /// The job.
    #[getter]
    fn job(&self) -> Job {
        match &self.0 {
            Source::Cluster(refused, _) => refused.question.job.clone(),
            Source::Pickle(own) => own.job.clone(),
        }
    }

    /// "not_now", "not_fair", "never" or "no_node_has_label".
    #[getter]
    fn reason(&self) -> String {
        match &self.0 {
            Source::Cluster(refused, _) => word(refused.refusal.reason),
            Source::Pickle(own) => own.reason.clone(),
        }
    }

    /// Whether waiting cannot help unless the cluster itself changes.
    #[getter]
    fn never(&self) -> bool {
        match &self.0 {
            Source::Cluster(refused, _) => refused.refusal.is_never(),
            Source::Pickle(own) => own.never,
        }
    }

    /// The conditions that rule nodes out, from the most nodes to the fewest.
    #[getter]
    fn causes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let causes = self.explained(py)?.causes.iter();
        let causes = causes.map(|(it, name, nodes)| record(py, "Cause", (it, name, nodes)));
        PyTuple::new(py, causes.collect::<PyResult<Vec<_>>>()?)
    }

    /// The node that comes nearest to fitting.
    #[getter]
    fn nearest(&self, py: Python<'_>) -> PyResult<Option<&Name>> {
        Ok(self.explained(py)?.nearest.as_ref())
    }

    /// What a gang's topology leaves room for, if that is too little.
    #[getter]
    fn domain<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.explained(py)?.domain.clone().map(|room| room_record(py, room)).transpose()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let Explained { message, causes, nearest, domain } = self.explained(py)?;
        let parts = (self.reason(), self.never(), message, causes.clone(), nearest.as_ref());
        let arguments = (self.job(), parts, domain.clone());
        (py.get_type::<Self>().getattr("_unpickle")?, arguments).into_pyobject(py)
    }

    #[classmethod]
    #[pyo3(signature = (job, parts, domain=None))]
    fn _unpickle(
        _class: &Bound<'_, PyType>,
        job: Job,
        parts: (String, bool, String, Vec<Cause>, Option<Name>),
        domain: Option<NamedRoom>,
    ) -> Self {
        let (reason, never, message, causes, nearest) = parts;
        let explained = Explained { message, causes, nearest, domain };
        Self(Source::Pickle(Unpickled { job, reason, never, explained }.into()))
    }

    fn __bool__(&self) -> bool {
        false
    }

    fn __str__(&self, py: Python<'_>) -> PyResult<&str> {
        Ok(&self.explained(py)?.message)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("<Refusal {}: {}>", self.job().name, self.__str__(py)?))
    }

    fn _repr_html_<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call(this.py(), "schedlet.cluster.display", "refusal_html", (this,))
    }
}
