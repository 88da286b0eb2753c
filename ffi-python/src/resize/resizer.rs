//! The check, and the life of a change.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};
use schedlet::resize::{self, ResizeDecision, ResizeError, ResizeNext, ResizerSettings};

use super::callbacks::{HeldPolicy, HookCalls, PolicyCall, Raised};
use super::convert::{Whole, named, raise, variable, whole};
use super::values::{Context, Decision};
use crate::arguments::given;
use crate::errors::{InputError, StateError};

const REQUESTS: &str = "use_policy, expand, shrink, stay";

/// Decides when and by how much one job changes size.
///
/// Options left out come from DMR's environment variables, or else are the defaults. Time is in
/// whole ticks of your own clock, and is needed only with an `interval` or a `cost_factor`.
#[pyclass(module = "schedlet.resize")]
pub(super) struct Resizer {
    pub state: resize::Resizer,
    policy: HeldPolicy,
    /// A policy or a hook is running, which may read the resizer but not change it.
    busy: bool,
}

impl Resizer {
    fn require_free(&self) -> PyResult<()> {
        if self.busy {
            return Err(StateError::new_err("a policy or a hook cannot change its own resizer"));
        }
        Ok(())
    }

    /// Applies all of `change` or none.
    fn update(
        &mut self,
        change: impl FnOnce(&mut resize::Resizer) -> Result<(), ResizeError>,
    ) -> PyResult<()> {
        self.require_free()?;
        let mut state = self.state;
        change(&mut state).map_err(raise)?;
        self.state = state;
        Ok(())
    }

    fn set_next(&mut self, sizes: &[(ResizeNext, Option<Whole>)]) -> PyResult<()> {
        let mut given = sizes.iter().filter_map(|&(which, size)| Some((which, size?.0)));
        self.update(|state| given.try_for_each(|(which, size)| state.set_next(which, size)))
    }

    /// Without a time, a timed resizer would wait for ever.
    #[inline]
    fn ticks(&self, now: Option<Whole<u64>>) -> PyResult<u64> {
        whole(now).or((!self.state.is_timed()).then_some(0)).ok_or_else(|| {
            InputError::new_err("a resizer with an interval or a cost_factor needs now=")
        })
    }

    /// Runs `body` on a copy of the state, so that Python code can run meanwhile.
    fn lend<'py>(
        this: &Bound<'py, Self>,
        now: Option<Whole<u64>>,
        body: impl FnOnce(
            &mut resize::Resizer,
            PolicyCall<'_, 'py>,
            u64,
        ) -> Result<ResizeDecision, ResizeError>,
    ) -> PyResult<Decision> {
        let py = this.py();
        let (mut state, policy, now) = {
            let mut this = this.try_borrow_mut()?;
            this.require_free()?;
            let now = this.ticks(now)?;
            this.busy = true;
            (this.state, this.policy.clone_ref(py), now)
        };
        let raised = Raised::default();
        let decision = body(&mut state, PolicyCall { py, policy: &policy, raised: &raised }, now);
        let mut this = this.try_borrow_mut()?;
        (this.state, this.busy) = (state, false);
        decision.map(Decision).map_err(|error| raised.or(error))
    }
}

#[pymethods]
impl Resizer {
    #[new]
    #[pyo3(signature = (nodes, policy = None, *, processes = None, reconfig_count = None,
        inhibitor = None, nodes_in_expand = None, nodes_in_shrink = None,
        processes_per_node = None, interval = None, cost_factor = None))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        nodes: Whole,
        policy: Option<Bound<'_, PyAny>>,
        processes: Option<Whole>,
        reconfig_count: Option<Whole<u32>>,
        inhibitor: Option<Whole>,
        nodes_in_expand: Option<Whole>,
        nodes_in_shrink: Option<Whole>,
        processes_per_node: Option<Whole>,
        interval: Option<Whole<u64>>,
        cost_factor: Option<Whole<u16>>,
    ) -> PyResult<Self> {
        let settings = ResizerSettings {
            processes: whole(processes),
            reconfig_count: whole(reconfig_count).unwrap_or(0),
            inhibitor: whole(inhibitor),
            nodes_in_expand: whole(nodes_in_expand),
            nodes_in_shrink: whole(nodes_in_shrink),
            processes_per_node: whole(processes_per_node),
            interval_ticks: whole(interval).unwrap_or(0),
            cost_factor: whole(cost_factor).unwrap_or(0),
        };
        let settings = settings.or_environment(variable).map_err(raise)?;
        let state = resize::Resizer::new(nodes.0, &settings).map_err(raise)?;
        Ok(Self { state, policy: HeldPolicy::new(policy)?, busy: false })
    }

    /// Decides whether the job changes size now. Call it once per iteration, on every rank.
    ///
    /// A change that it accepts is pending until you `complete`, `fail` or `cancel` it.
    #[pyo3(signature = (request = "use_policy", *, now = None))]
    fn check(
        this: &Bound<'_, Self>,
        #[pyo3(from_py_with = given)] request: &str,
        now: Option<Whole<u64>>,
    ) -> PyResult<Decision> {
        let request = named(request, REQUESTS)?;
        let mut resizer = this.try_borrow_mut()?;
        if resizer.busy || matches!(resizer.policy, HeldPolicy::Python(_)) {
            drop(resizer);
            return Self::lend(this, now, |state, mut policy, now| {
                state.check(request, &mut policy, now)
            });
        }
        let now = resizer.ticks(now)?;
        let Self { state, policy, .. } = &mut *resizer;
        let mut policy = PolicyCall { py: this.py(), policy, raised: &Raised::default() };
        state.check(request, &mut policy, now).map(Decision).map_err(raise)
    }

    /// Checks and, if a change is accepted, calls `save` and `restart`, ends the change, and calls
    /// `clean_up`. Each hook gets the decision; `restart` may return a `Grant`.
    ///
    /// If `save` or `restart` raises, the change fails, `clean_up` runs, and the exception goes on.
    /// A resizer that was saved or pickled inside `save` goes on from `restart` when restored.
    #[pyo3(signature = (request = "use_policy", *, now = None, save = None, restart = None,
        clean_up = None))]
    fn reconfigure<'py>(
        this: &Bound<'py, Self>,
        #[pyo3(from_py_with = given)] request: &str,
        now: Option<Whole<u64>>,
        save: Option<Bound<'py, PyAny>>,
        restart: Option<Bound<'py, PyAny>>,
        clean_up: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Decision> {
        let request = named(request, REQUESTS)?;
        Self::lend(this, now, |state, mut policy, now| {
            let mut hooks =
                HookCalls { owner: this, save, restart, clean_up, raised: policy.raised };
            state.reconfigure(request, &mut policy, &mut hooks, now)
        })
    }

    /// Ends the pending change with what really came or went: by default, all that was asked.
    #[pyo3(signature = (nodes = None, *, processes = None, now = None))]
    fn complete(
        &mut self,
        nodes: Option<Whole>,
        processes: Option<Whole>,
        now: Option<Whole<u64>>,
    ) -> PyResult<()> {
        let now = self.ticks(now)?;
        self.update(|state| {
            let asked = state.pending().ok_or(ResizeError::NothingPending)?;
            state.complete(whole(nodes).unwrap_or(asked.nodes), whole(processes).unwrap_or(0), now)
        })
    }

    /// Ends the pending change, which was tried and did not happen. Its time counts as its cost.
    #[pyo3(signature = (*, now = None))]
    fn fail(&mut self, now: Option<Whole<u64>>) -> PyResult<()> {
        let now = self.ticks(now)?;
        self.update(|state| state.fail(now))
    }

    /// Withdraws the pending change at no cost, as if its check had said stay.
    fn cancel(&mut self) -> PyResult<()> {
        self.update(resize::Resizer::cancel)
    }

    /// Sizes the next expand, until a change is completed. Of the two counts of processes, the one
    /// set later replaces the other.
    #[pyo3(signature = (nodes = None, *, processes = None, processes_per_node = None))]
    fn next_expand(
        &mut self,
        nodes: Option<Whole>,
        processes: Option<Whole>,
        processes_per_node: Option<Whole>,
    ) -> PyResult<()> {
        if processes.is_some() && processes_per_node.is_some() {
            return Err(InputError::new_err("give processes or processes_per_node, not both"));
        }
        self.set_next(&[
            (ResizeNext::ExpandNodes, nodes),
            (ResizeNext::ExpandProcesses, processes),
            (ResizeNext::ExpandProcessesPerNode, processes_per_node),
        ])
    }

    /// Sizes the next shrink, until a change is completed. Processes alone take with them the nodes
    /// that they leave empty.
    #[pyo3(signature = (nodes = None, *, processes = None))]
    fn next_shrink(&mut self, nodes: Option<Whole>, processes: Option<Whole>) -> PyResult<()> {
        self.set_next(&[(ResizeNext::ShrinkNodes, nodes), (ResizeNext::ShrinkProcesses, processes)])
    }

    /// Takes your word for the job's size, after a change that no check asked for.
    #[pyo3(signature = (nodes, *, processes = None))]
    fn set_size(&mut self, nodes: Whole, processes: Option<Whole>) -> PyResult<()> {
        self.update(|state| state.set_size(nodes.0, whole(processes).unwrap_or(0)))
    }

    /// The job's nodes.
    #[getter]
    fn nodes(&self) -> i32 {
        self.state.nodes()
    }

    /// The job's processes.
    #[getter]
    fn processes(&self) -> i32 {
        self.state.context().processes
    }

    /// What a policy would be told now.
    #[getter]
    fn context(&self) -> Context {
        (&self.state.context()).into()
    }

    /// The change under way, if there is one.
    #[getter]
    fn pending(&self) -> Option<Decision> {
        self.state.pending().map(Decision)
    }

    /// The checks skipped before each one that acts. When set, those skipped so far still count.
    #[getter]
    fn inhibitor(&self) -> i32 {
        self.state.inhibitor()
    }

    #[setter]
    fn set_inhibitor(&mut self, checks: Whole) -> PyResult<()> {
        self.update(|state| state.set_inhibitor(checks.0))
    }

    /// The policy. With `None`, the job stays.
    #[getter]
    fn policy(&self) -> Option<&Py<PyAny>> {
        self.policy.object()
    }

    #[setter]
    fn set_policy(&mut self, policy: Option<Bound<'_, PyAny>>) -> PyResult<()> {
        self.require_free()?;
        self.policy = HeldPolicy::new(policy)?;
        Ok(())
    }

    /// All that the resizer holds but its policy. C reads the same bytes. A pickle has both.
    fn save<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.state.save())
    }

    /// The resizer whose `save` returned `state`.
    #[classmethod]
    #[pyo3(signature = (state, policy = None))]
    fn restore(
        _class: &Bound<'_, PyType>,
        state: &[u8],
        policy: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let state = resize::Resizer::restore(state).map_err(raise)?;
        Ok(Self { state, policy: HeldPolicy::new(policy)?, busy: false })
    }

    /// The policy is set afterwards, as an attribute, since it may refer back to its resizer.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let attributes = PyDict::new(py);
        attributes.set_item("policy", self.policy.object())?;
        let restore = py.get_type::<Self>().getattr("restore")?;
        (restore, (self.save(py),), (py.None(), attributes)).into_pyobject(py)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let policy = self.policy.object().into_pyobject(py)?.repr()?;
        Ok(format!("Resizer({}, {policy})", self.state.nodes()))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(self.policy.object())
    }

    fn __clear__(&mut self) {
        self.policy = HeldPolicy::None;
    }
}
