//! The Python face of [`schedlet::versions`]. Python's own classes hold what users see, and these
//! read their fields and answer in tuples.

mod application;
mod classes;
mod cluster;
mod fields;
mod host;
mod patterns;
mod usage;

use pyo3::prelude::*;
use schedlet::versions::{JobProgress, VersionsError};

use crate::arguments::given;
use crate::errors::InputError;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<application::NativeApplication>()?;
    module.add_class::<classes::NativeClasses>()?;
    module.add_class::<host::NativeHost>()?;
    module.add_function(wrap_pyfunction!(cluster::alternatives, module)?)?;
    module.add_function(wrap_pyfunction!(cluster::job_remaining, module)?)?;
    module.add_function(wrap_pyfunction!(cluster::type_name, module)?)?;
    module.add_function(wrap_pyfunction!(remaining, module)?)
}

fn input_error(error: VersionsError) -> PyErr {
    InputError::new_err(error.to_string())
}

/// The seconds until a job ends. The estimate moves from what its FLOPS promise to what its
/// reports show, as it advances; with `exact`, the reports alone decide.
#[pyfunction]
#[pyo3(signature = (
    operations, flops, *, elapsed = 0.0, done = 0.0, elapsed_at_report = None, exact = false,
    correction = 1.0
))]
fn remaining(
    #[pyo3(from_py_with = given)] operations: f64,
    #[pyo3(from_py_with = given)] flops: f64,
    #[pyo3(from_py_with = given)] elapsed: f64,
    #[pyo3(from_py_with = given)] done: f64,
    #[pyo3(from_py_with = given)] elapsed_at_report: Option<f64>,
    exact: bool,
    #[pyo3(from_py_with = given)] correction: f64,
) -> PyResult<f64> {
    let (elapsed_at_report, reserved) = (elapsed_at_report.unwrap_or(elapsed), [0; 7]);
    JobProgress { operations, flops, correction, elapsed, done, elapsed_at_report, exact, reserved }
        .remaining()
        .map_err(input_error)
}
