//! Arguments and errors on their way between Python and the kernel.

use std::ffi::CStr;
use std::str::FromStr;

use pyo3::prelude::*;
use schedlet::resize::ResizeError;

use crate::errors::{InputError, StateError};

pub(super) fn raise(error: ResizeError) -> PyErr {
    use ResizeError::*;
    match error {
        ChangePending | NothingPending | Uninitialised => StateError::new_err(error.to_string()),
        _ => InputError::new_err(error.to_string()),
    }
}

/// An integer argument that raises `InputError` if it is anything else, or does not fit.
#[derive(Clone, Copy)]
pub(super) struct Whole<T = i32>(pub T);

impl<'a, 'py, T: FromPyObject<'a, 'py>> FromPyObject<'a, 'py> for Whole<T> {
    type Error = PyErr;

    fn extract(value: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let wrong = |_| {
            let range = std::any::type_name::<T>();
            InputError::new_err(format!("{value:?} is not an integer in the range of {range}"))
        };
        T::extract(value).map(Self).map_err(wrong)
    }
}

pub(super) fn whole<T>(value: Option<Whole<T>>) -> Option<T> {
    value.map(|value| value.0)
}

/// A fraction in thousandths, with halves rounded up. NaN comes out of range, to be refused.
pub(super) fn milli(fraction: f64) -> i32 {
    if fraction.is_nan() { -1 } else { (fraction * 1000.0).round() as i32 }
}

pub(super) fn named<T: FromStr>(name: &str, choices: &str) -> PyResult<T> {
    name.parse().map_err(|_| InputError::new_err(format!("'{name}' is not one of {choices}")))
}

pub(super) fn variable(name: &CStr) -> Option<Vec<u8>> {
    Some(std::env::var_os(name.to_str().ok()?)?.into_encoded_bytes())
}
