//! The native base of the built-in policies, which `resize.py` gives their names.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use schedlet::resize::{BuiltinPolicy, ResizeError, ResizePolicy, ResizePolicySettings};

use super::convert::{Whole, milli, named, raise, variable, whole};
use super::values::{Context, Suggestion};
use crate::arguments::given;

type Borrowing<'a> = BuiltinPolicy<'a>;

self_cell::self_cell!(
    /// A policy together with the list of sizes that it borrows.
    struct Owned {
        owner: Option<Vec<i32>>,
        #[covariant]
        dependent: Borrowing,
    }
);

/// A policy that the kernel evaluates. It is set up by `__init__`, so that subclasses are ordinary.
#[pyclass(module = "schedlet._resize", subclass)]
pub(super) struct Builtin(Option<Owned>);

impl Builtin {
    #[inline]
    pub fn policy(&self) -> Result<&BuiltinPolicy<'_>, ResizeError> {
        self.0.as_ref().map(Owned::borrow_dependent).ok_or(ResizeError::Uninitialised)
    }

    fn update(
        &mut self,
        change: impl FnOnce(&mut BuiltinPolicy<'_>) -> Result<(), ResizeError>,
    ) -> PyResult<()> {
        let owned = self.0.as_mut().ok_or(ResizeError::Uninitialised);
        owned.and_then(|owned| owned.with_dependent_mut(|_, policy| change(policy))).map_err(raise)
    }
}

#[pymethods]
impl Builtin {
    #[new]
    #[pyo3(signature = (*_args, **_options))]
    fn new(_args: &Bound<'_, PyTuple>, _options: Option<&Bound<'_, PyDict>>) -> Self {
        Self(None)
    }

    #[pyo3(signature = (kind, *, min_nodes = None, max_nodes = None, stride = None, target = None,
        sensitivity = None, tolerance = None, cooldown = None, sizes = None))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn _build(
        &mut self,
        kind: &str,
        min_nodes: Option<Whole>,
        max_nodes: Option<Whole>,
        stride: Option<Whole>,
        target: Option<f64>,
        sensitivity: Option<Whole>,
        tolerance: Option<f64>,
        cooldown: Option<Whole>,
        sizes: Option<Vec<Whole>>,
    ) -> PyResult<()> {
        let kind = named(kind, "the built-in policies")?;
        let settings = ResizePolicySettings {
            min_nodes: whole(min_nodes),
            max_nodes: whole(max_nodes),
            stride: whole(stride),
            target_milli: target.map(milli),
            sensitivity: whole(sensitivity),
            tolerance_milli: tolerance.map(milli),
            cooldown: whole(cooldown),
            sizes: None,
        };
        let settings = settings.or_environment(kind, variable).map_err(raise)?;
        let sizes = sizes.map(|sizes| sizes.iter().map(|size| size.0).collect());
        let owned = Owned::try_new(sizes, |sizes| {
            BuiltinPolicy::new(kind, &ResizePolicySettings { sizes: sizes.as_deref(), ..settings })
        });
        self.0 = Some(owned.map_err(raise)?);
        Ok(())
    }

    /// The arguments of `_build` that give these settings.
    fn _settings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let settings = self.policy().map_err(raise)?.settings();
        let fraction = |milli: Option<i32>| milli.map(|milli| f64::from(milli) / 1000.0);
        let named = PyDict::new(py);
        named.set_item("min_nodes", settings.min_nodes)?;
        named.set_item("max_nodes", settings.max_nodes)?;
        named.set_item("stride", settings.stride)?;
        named.set_item("target", fraction(settings.target_milli))?;
        named.set_item("sensitivity", settings.sensitivity)?;
        named.set_item("tolerance", fraction(settings.tolerance_milli))?;
        named.set_item("cooldown", settings.cooldown)?;
        named.set_item("sizes", settings.sizes)?;
        Ok(named)
    }

    /// Records the share of its time, from 0 to 1, that the job on `nodes` nodes spent computing
    /// since the last reading. It is rounded to thousandths. `None` says that there is no reading.
    fn _observe_efficiency(
        &mut self,
        nodes: Whole,
        #[pyo3(from_py_with = given)] efficiency: Option<f64>,
    ) -> PyResult<()> {
        self.update(|policy| policy.observe_efficiency(nodes.0, efficiency.map(milli)))
    }

    /// Records the nodes that waiting jobs need and those that are idle, while the job has `nodes`.
    #[pyo3(signature = (nodes, *, waiting, idle))]
    fn _observe_queue(&mut self, nodes: Whole, waiting: Whole, idle: Whole) -> PyResult<()> {
        self.update(|policy| policy.observe_queue(nodes.0, waiting.0, idle.0))
    }

    /// Does nothing. A subclass can gather a reading here, and `observe` it.
    fn populate(&self, context: &Context) {
        let _ = context;
    }

    /// What the policy suggests.
    fn run(&self, context: &Context) -> PyResult<Suggestion> {
        self.policy().and_then(|policy| policy.run(&context.into())).map(Suggestion).map_err(raise)
    }

    /// What the policy has been told and has learned, without its settings. C reads the same bytes.
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.policy().map_err(raise)?.save()))
    }

    /// Takes over the state that `save` returned.
    fn restore(&mut self, state: &[u8]) -> PyResult<()> {
        self.update(|policy| policy.restore(state))
    }
}
