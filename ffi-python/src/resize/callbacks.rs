//! Python's policies and hooks, as the kernel's traits.

use std::cell::OnceCell;

use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use schedlet::resize::{
    self, NoPolicy, ResizeContext, ResizeDecision, ResizeError, ResizeGrant, ResizeHooks,
    ResizePolicy, ResizeSuggestion,
};

use super::builtin::Builtin;
use super::convert::raise;
use super::resizer::Resizer;
use super::values::{Context, Decision, Grant, Suggestion};
use crate::errors::InputError;

/// A resizer's policy, sorted by how it is evaluated.
pub(super) enum HeldPolicy {
    None,
    /// A built-in policy that nothing overrides, so that no Python code need run.
    Native(Py<Builtin>),
    Python(Py<PyAny>),
}

impl HeldPolicy {
    pub fn new(policy: Option<Bound<'_, PyAny>>) -> PyResult<Self> {
        let Some(policy) = policy else { return Ok(Self::None) };
        if policy.is_instance_of::<PyType>() || !policy.hasattr("run")? {
            return Err(InputError::new_err(format!("{policy:?} is not an instance of a policy")));
        }
        let (class, base) = (policy.get_type(), policy.py().get_type::<Builtin>());
        let inherits = |name| PyResult::Ok(class.getattr(name)?.is(base.getattr(name)?));
        match policy.cast::<Builtin>() {
            Ok(builtin)
                if !policy.hasattr("__dict__")? && inherits("run")? && inherits("populate")? =>
            {
                Ok(Self::Native(builtin.clone().unbind()))
            }
            _ => Ok(Self::Python(policy.unbind())),
        }
    }

    pub fn object(&self) -> Option<&Py<PyAny>> {
        match self {
            Self::None => None,
            Self::Native(policy) => Some(policy.as_any()),
            Self::Python(policy) => Some(policy),
        }
    }

    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        match self {
            Self::None => Self::None,
            Self::Native(policy) => Self::Native(policy.clone_ref(py)),
            Self::Python(policy) => Self::Python(policy.clone_ref(py)),
        }
    }
}

/// Keeps the first exception of a callback while its stand-in travels through the kernel.
#[derive(Default)]
pub(super) struct Raised(OnceCell<PyErr>);

impl Raised {
    fn keep<T>(&self, result: PyResult<T>, stand_in: ResizeError) -> Result<T, ResizeError> {
        result.map_err(|error| {
            self.0.get_or_init(|| error);
            stand_in
        })
    }

    pub fn or(self, error: ResizeError) -> PyErr {
        self.0.into_inner().unwrap_or_else(|| raise(error))
    }
}

pub(super) struct PolicyCall<'a, 'py> {
    pub py: Python<'py>,
    pub policy: &'a HeldPolicy,
    pub raised: &'a Raised,
}

impl ResizePolicy for PolicyCall<'_, '_> {
    #[inline]
    fn populate(&mut self, context: &ResizeContext) -> Result<(), ResizeError> {
        let HeldPolicy::Python(policy) = self.policy else { return Ok(()) };
        let Err(error) = populate(policy.bind(self.py), context) else { return Ok(()) };
        // An interrupt or an exit is no failure to gather facts: `run` passes it on.
        let is_failure = error.is_instance_of::<PyException>(self.py);
        let logged = if is_failure { log(self.py, error) } else { Err(error) };
        self.raised.keep(logged, ResizeError::PolicyFailed).and(Err(ResizeError::PolicyFailed))
    }

    #[inline]
    fn run(&self, context: &ResizeContext) -> Result<ResizeSuggestion, ResizeError> {
        match self.policy {
            HeldPolicy::None => NoPolicy.run(context),
            HeldPolicy::Native(policy) => {
                let policy = policy.try_borrow(self.py).map_err(|_| ResizeError::PolicyFailed)?;
                policy.policy()?.run(context)
            }
            HeldPolicy::Python(_) if self.raised.0.get().is_some() => {
                Err(ResizeError::PolicyFailed)
            }
            HeldPolicy::Python(policy) => {
                self.raised.keep(run(policy.bind(self.py), context), ResizeError::PolicyFailed)
            }
        }
    }
}

fn populate(policy: &Bound<'_, PyAny>, context: &ResizeContext) -> PyResult<()> {
    if let Some(populate) = policy.getattr_opt(intern!(policy.py(), "populate"))? {
        populate.call1((Context::from(context),))?;
    }
    Ok(())
}

fn run(policy: &Bound<'_, PyAny>, context: &ResizeContext) -> PyResult<ResizeSuggestion> {
    let answer = policy.call_method1(intern!(policy.py(), "run"), (Context::from(context),))?;
    let wrong = |_| InputError::new_err(format!("run returned {answer:?}, not a Suggestion"));
    Ok(answer.cast::<Suggestion>().map_err(wrong)?.get().0)
}

fn log(py: Python<'_>, error: PyErr) -> PyResult<()> {
    let logger = py.import("logging")?.call_method1("getLogger", ("schedlet.resize",))?;
    let options = PyDict::new(py);
    options.set_item("exc_info", error.into_value(py))?;
    let message = "populate failed; the policy runs on the facts that it has";
    logger.call_method("warning", (message,), Some(&options)).map(drop)
}

type Hook<'py> = Option<Bound<'py, PyAny>>;

pub(super) struct HookCalls<'a, 'py> {
    pub owner: &'a Bound<'py, Resizer>,
    pub save: Hook<'py>,
    pub restart: Hook<'py>,
    pub clean_up: Hook<'py>,
    pub raised: &'a Raised,
}

impl<'py> HookCalls<'_, 'py> {
    /// Calls a hook, which may look at the resizer or save it, and returns its answer.
    fn call(
        &self,
        hook: &Hook<'py>,
        resizer: &resize::Resizer,
        change: &ResizeDecision,
    ) -> Result<Hook<'py>, ResizeError> {
        let answer = hook.as_ref().map(|hook| {
            self.owner.try_borrow_mut()?.state = *resizer;
            hook.call1((Decision(*change),))
        });
        self.raised.keep(answer.transpose(), ResizeError::HookFailed)
    }
}

impl ResizeHooks for HookCalls<'_, '_> {
    fn save(
        &mut self,
        resizer: &resize::Resizer,
        change: &ResizeDecision,
    ) -> Result<(), ResizeError> {
        self.call(&self.save, resizer, change).map(drop)
    }

    fn restart(
        &mut self,
        resizer: &resize::Resizer,
        change: &ResizeDecision,
        grant: &mut ResizeGrant,
    ) -> Result<(), ResizeError> {
        let answer = self.call(&self.restart, resizer, change)?;
        let Some(answer) = answer.filter(|answer| !answer.is_none()) else { return Ok(()) };
        let wrong =
            |_| InputError::new_err(format!("restart returned {answer:?}, not a Grant or None"));
        let given =
            self.raised.keep(answer.cast::<Grant>().map_err(wrong), ResizeError::HookFailed)?.get();
        grant.nodes = given.nodes.unwrap_or(grant.nodes);
        grant.processes = given.processes.unwrap_or(grant.processes);
        grant.now_ticks = given.now.unwrap_or(grant.now_ticks);
        Ok(())
    }

    fn clean_up(
        &mut self,
        resizer: &resize::Resizer,
        change: &ResizeDecision,
    ) -> Result<(), ResizeError> {
        self.call(&self.clean_up, resizer, change).map(drop)
    }
}
