//! Arguments that raise the package's own exception when they cannot be converted.

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::errors::InputError;

/// For `#[pyo3(from_py_with)]`: an integer that is too large, say, is the caller's mistake.
#[inline]
pub(crate) fn given<'a, 'py, T: FromPyObject<'a, 'py>>(
    value: &'a Bound<'py, PyAny>,
) -> PyResult<T> {
    value.extract::<T>().map_err(|error| refused(value, error.into()))
}

#[cold]
fn refused(value: &Bound<'_, PyAny>, mut error: PyErr) -> PyErr {
    while let Some(cause) = error.cause(value.py()) {
        error = cause;
    }
    if error.is_instance_of::<PyMemoryError>(value.py()) {
        return error;
    }
    let shown = format!("{value:?}");
    InputError::new_err(format!("{shown:.100} cannot be used: {}", error.value(value.py())))
}
