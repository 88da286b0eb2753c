//! Names, numbers, times and errors, between Python's forms and the kernel's.

use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};
use pyo3::{Borrowed, IntoPyObjectExt};
use schedlet::{Error, ONE, TIME_MAX};

use crate::arguments::given;
use crate::errors::{InputError, SchedletError, StalePlanError, StateError};
use crate::memory::{self, Exhausted};

/// Python's times are seconds, and a tick is a millisecond.
pub(crate) const TICKS_PER_SECOND: u64 = 1000;

/// The name of a node, job or queue.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    Text(Arc<str>),
    Number(i64),
}

impl FromPyObject<'_, '_> for Name {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.cast::<PyString>() {
            Ok(text) => given(&text).map(|text: &str| Self::Text(text.into())),
            Err(_) => value.extract().map(Self::Number).map_err(|_| {
                InputError::new_err(format!("a name is a text or a 64-bit integer, not {value:?}"))
            }),
        }
    }
}

/// A name, or several. They are read before the cluster is locked, since a generator may use it.
#[derive(Default)]
pub(crate) struct NameList(pub Vec<Name>);

impl FromPyObject<'_, '_> for NameList {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let names = match value.try_iter() {
            Ok(names) if !value.is_instance_of::<PyString>() => {
                memory::collect(names.map(|name| name?.extract()))
            }
            _ => value.extract().map(|name| vec![name]),
        };
        names.map(Self)
    }
}

impl<'py> IntoPyObject<'py> for &Name {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self {
            Name::Text(text) => (&**text).into_bound_py_any(py),
            Name::Number(number) => number.into_bound_py_any(py),
        }
    }
}

impl<'py> IntoPyObject<'py> for Name {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        (&self).into_pyobject(py)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}

/// As a message quotes it.
impl Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "'{text}'"),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}

/// Calls a function or class of the Python half of the package.
pub(crate) fn call<'py>(
    py: Python<'py>,
    module: &str,
    function: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    py.import(module)?.call_method1(function, arguments)
}

/// Makes one of the records of `results.py`.
pub(crate) fn record<'py>(
    py: Python<'py>,
    class: &str,
    fields: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    call(py, "schedlet.cluster.results", class, fields)
}

pub(crate) fn exception(error: Error) -> PyErr {
    exception_with(error, error.to_string())
}

pub(crate) fn exception_about(noun: &str, name: &Name, error: Error) -> PyErr {
    exception_with(error, format!("{noun} {name:?}: {error}"))
}

fn exception_with(error: Error, message: String) -> PyErr {
    match error {
        Error::OutOfMemory => Exhausted.into(),
        Error::Internal => SchedletError::new_err(message),
        Error::StalePlan => StalePlanError::new_err(message),
        Error::WrongState
        | Error::QueueInUse
        | Error::ResourceInUse
        | Error::LimitInUse
        | Error::LevelInUse
        | Error::CoreInUse
        | Error::NoPriority => StateError::new_err(message),
        _ => InputError::new_err(message),
    }
}

/// The error for a name that is none of those known, with the nearest as a suggestion.
#[cold]
pub(crate) fn unknown(message: String, name: &str, known: impl Iterator<Item: Display>) -> PyErr {
    // Comparing is slow, and a cluster can have a million names.
    let known: Vec<String> = known.take(2000).map(|name| name.to_string()).collect();
    Python::attach(|py| match call(py, "schedlet.errors", "did_you_mean", (name, known)) {
        Ok(hint) => InputError::new_err(format!("{message}.{hint}")),
        Err(error) => error,
    })
}

/// A time or a duration, rounded to a tick.
pub(crate) fn ticks(what: &str, seconds: f64) -> PyResult<u64> {
    match (seconds * TICKS_PER_SECOND as f64).round() {
        ticks if seconds >= 0.0 && ticks <= TIME_MAX as f64 => Ok(ticks as u64),
        _ => Err(InputError::new_err(format!(
            "{what} must be from 0 to {} seconds, not {seconds}",
            TIME_MAX / TICKS_PER_SECOND
        ))),
    }
}

/// A duration for which the kernel reads 0 as none.
pub(crate) fn optional_ticks(what: &str, seconds: Option<f64>) -> PyResult<u64> {
    match seconds {
        None => Ok(0),
        Some(0.0) => Err(InputError::new_err(format!("{what} must be above 0, or None"))),
        Some(seconds) => Ok(ticks(what, seconds)?.max(1)),
    }
}

pub(crate) fn seconds(ticks: u64) -> f64 {
    ticks as f64 / TICKS_PER_SECOND as f64
}

pub(crate) fn optional_seconds(ticks: u64) -> Option<f64> {
    (ticks > 0).then(|| seconds(ticks))
}

pub(crate) fn integer<T: TryFrom<i64>>(what: &str, value: i64) -> PyResult<T> {
    value.try_into().map_err(|_| InputError::new_err(format!("{what} = {value} is out of range")))
}

/// A count for which the kernel reads 0 as no limit.
pub(crate) fn limit(what: &str, count: Option<i64>) -> PyResult<u32> {
    match count {
        Some(..=0) => Err(InputError::new_err(format!("{what} must be above 0, or None"))),
        _ => integer(what, count.unwrap_or(0)),
    }
}

/// An amount in Python's unit: an `int` if it is whole, and otherwise a `float`.
pub(crate) fn number(py: Python<'_>, amount: i64, unit: i64) -> Bound<'_, PyAny> {
    match amount % unit {
        0 => PyInt::new(py, amount / unit).into_any(),
        _ => pyo3::types::PyFloat::new(py, amount as f64 / unit as f64).into_any(),
    }
}

/// A cost or share as a part of the cluster.
pub(crate) fn fraction(fixed: u64) -> f64 {
    fixed as f64 / ONE as f64
}

pub(crate) fn fixed(what: &str, fraction: f64) -> PyResult<u64> {
    match fraction >= 0.0 && fraction.is_finite() {
        true => Ok(((fraction * ONE as f64).round() as u64).min(schedlet::COST_MAX)),
        false => Err(InputError::new_err(format!("{what} must be 0 or more, not {fraction}"))),
    }
}

/// Python's word for a variant of one of the kernel's enums: `FirstFit` is "first_fit".
pub(crate) fn word(variant: impl Debug) -> String {
    let mut word = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(letter.to_ascii_lowercase());
    }
    word
}

/// The variant with this word, in any case and with "-" or "_".
pub(crate) fn variant<T: Debug>(
    what: &str,
    text: &str,
    from_repr: fn(u32) -> Option<T>,
) -> PyResult<T> {
    let (variants, wanted) = ((0..).map_while(from_repr), text.to_lowercase().replace('-', "_"));
    variants.clone().find(|variant| word(variant) == wanted).ok_or_else(|| {
        let words: Vec<_> = variants.map(word).collect();
        InputError::new_err(format!("{what} must be one of {}, not '{text}'", words.join(", ")))
    })
}
