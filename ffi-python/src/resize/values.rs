//! The immutable values that policies, hooks and checks exchange.

use pyo3::prelude::*;
use schedlet::resize::{ResizeContext, ResizeDecision, ResizeSuggestion};

use super::convert::{Whole, named, whole};

/// What a policy is told about the job.
#[pyclass(module = "schedlet.resize", frozen, eq, get_all)]
#[derive(PartialEq)]
pub(super) struct Context {
    /// The job's nodes.
    nodes: i32,
    /// The job's processes.
    processes: i32,
    /// The nodes that an expand by hand would add.
    nodes_in_expand: i32,
    /// The processes that it would add.
    processes_in_expand: i32,
    /// The nodes that a shrink by hand would remove.
    nodes_in_shrink: i32,
    /// The processes that it would remove.
    processes_in_shrink: i32,
    /// The changes completed so far.
    reconfig_count: u32,
}

/// Copies the fields that the two contexts share.
macro_rules! context_from {
    ($from:ty => $to:ty) => {
        impl From<&$from> for $to {
            fn from(from: &$from) -> Self {
                Self {
                    nodes: from.nodes,
                    processes: from.processes,
                    nodes_in_expand: from.nodes_in_expand,
                    processes_in_expand: from.processes_in_expand,
                    nodes_in_shrink: from.nodes_in_shrink,
                    processes_in_shrink: from.processes_in_shrink,
                    reconfig_count: from.reconfig_count,
                }
            }
        }
    };
}
context_from!(ResizeContext => Context);
context_from!(Context => ResizeContext);

#[pymethods]
impl Context {
    fn __repr__(&self) -> String {
        let Self { nodes, processes, reconfig_count, .. } = self;
        format!("Context(nodes={nodes}, processes={processes}, reconfig_count={reconfig_count})")
    }
}

/// A policy's answer, which the check validates. With 0 `processes`, the check works them out.
#[pyclass(module = "schedlet.resize", frozen, eq)]
#[derive(PartialEq)]
pub(super) struct Suggestion(pub ResizeSuggestion);

#[pymethods]
impl Suggestion {
    #[new]
    #[pyo3(signature = (operation, nodes = Whole(0), *, processes = Whole(0)))]
    #[pyo3(text_signature = "(operation, nodes=0, *, processes=0)")]
    fn new(operation: &str, nodes: Whole, processes: Whole) -> PyResult<Self> {
        let operation = named(operation, "stay, expand, shrink")?;
        let (nodes, processes) = (nodes.0, processes.0);
        Ok(Self(ResizeSuggestion { operation, nodes, processes, ..ResizeSuggestion::stay() }))
    }

    /// Keeps the size.
    #[staticmethod]
    fn stay() -> Self {
        Self(ResizeSuggestion::stay())
    }

    /// Adds `nodes`, or stays if that is below 1.
    #[staticmethod]
    #[pyo3(signature = (nodes, *, processes = Whole(0)), text_signature = "(nodes, *, processes=0)")]
    fn expand_by(nodes: Whole, processes: Whole) -> Self {
        Self(ResizeSuggestion::expand_by(nodes.0, processes.0))
    }

    /// Removes `nodes`, or stays if that is below 1.
    #[staticmethod]
    #[pyo3(signature = (nodes, *, processes = Whole(0)), text_signature = "(nodes, *, processes=0)")]
    fn shrink_by(nodes: Whole, processes: Whole) -> Self {
        Self(ResizeSuggestion::shrink_by(nodes.0, processes.0))
    }

    /// Grows to `nodes`, or stays if the job has as many.
    #[staticmethod]
    #[pyo3(signature = (context, nodes, *, processes = Whole(0)))]
    #[pyo3(text_signature = "(context, nodes, *, processes=0)")]
    fn expand_to(context: &Context, nodes: Whole, processes: Whole) -> Self {
        Self(ResizeSuggestion::expand_to(&context.into(), nodes.0, processes.0))
    }

    /// Shrinks to `nodes`, or stays if the job has as few.
    #[staticmethod]
    #[pyo3(signature = (context, nodes, *, processes = Whole(0)))]
    #[pyo3(text_signature = "(context, nodes, *, processes=0)")]
    fn shrink_to(context: &Context, nodes: Whole, processes: Whole) -> Self {
        Self(ResizeSuggestion::shrink_to(&context.into(), nodes.0, processes.0))
    }

    /// Goes to `nodes`, whichever way that is.
    #[staticmethod]
    fn to(context: &Context, nodes: Whole) -> Self {
        Self(ResizeSuggestion::to(&context.into(), nodes.0))
    }

    /// "stay", "expand" or "shrink".
    #[getter]
    fn operation(&self) -> &'static str {
        self.0.operation.into()
    }

    /// The nodes to add or remove.
    #[getter]
    fn nodes(&self) -> i32 {
        self.0.nodes
    }

    /// The processes to add or remove, or 0.
    #[getter]
    fn processes(&self) -> i32 {
        self.0.processes
    }

    fn __repr__(&self) -> String {
        let ResizeSuggestion { nodes, processes, .. } = self.0;
        format!("Suggestion('{}', {nodes}, processes={processes})", self.operation())
    }
}

/// The answer to one check. It is true if the check started a change.
#[pyclass(module = "schedlet.resize", frozen, eq)]
#[derive(PartialEq)]
pub(super) struct Decision(pub ResizeDecision);

#[pymethods]
impl Decision {
    /// "stay", "expand", "shrink", "inhibited", "rejected" or "pending".
    #[getter]
    fn outcome(&self) -> &'static str {
        self.0.outcome.into()
    }

    /// Why, as a name such as "no_reading".
    #[getter]
    fn reason(&self) -> &'static str {
        self.0.reason.into()
    }

    /// The nodes to add or remove, also of a change that was rejected or is pending; else 0.
    #[getter]
    fn nodes(&self) -> i32 {
        self.0.nodes
    }

    /// The processes to add or remove, likewise.
    #[getter]
    fn processes(&self) -> i32 {
        self.0.processes
    }

    /// The job's nodes once the change is complete, or now if there is none.
    #[getter]
    fn nodes_after(&self) -> i32 {
        self.0.nodes_after
    }

    /// The job's processes, likewise.
    #[getter]
    fn processes_after(&self) -> i32 {
        self.0.processes_after
    }

    /// If inhibited, the checks or ticks still to wait.
    #[getter]
    fn wait(&self) -> u64 {
        self.0.wait
    }

    /// Whether the policy's `populate` raised an exception, which was logged.
    #[getter]
    fn populate_failed(&self) -> bool {
        self.0.populate_failed
    }

    fn __bool__(&self) -> bool {
        self.0.is_change()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<Decision: {}>", self.0)
    }
}

/// What a restart hook returns if it got less than was asked, or to tell when it ended.
#[pyclass(module = "schedlet.resize", frozen, get_all)]
pub(super) struct Grant {
    /// The nodes that came or went; by default, all that were asked.
    pub nodes: Option<i32>,
    /// The processes that came or went; by default, those nodes' share.
    pub processes: Option<i32>,
    /// The time when the restart ended; by default, that of the check.
    pub now: Option<u64>,
}

#[pymethods]
impl Grant {
    #[new]
    #[pyo3(signature = (nodes = None, *, processes = None, now = None))]
    fn new(nodes: Option<Whole>, processes: Option<Whole>, now: Option<Whole<u64>>) -> Self {
        Self { nodes: whole(nodes), processes: whole(processes), now: whole(now) }
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let [nodes, processes, now] = ["nodes", "processes", "now"].map(|name| this.getattr(name));
        Ok(format!("Grant({}, processes={}, now={})", nodes?, processes?, now?))
    }
}
