//! The package's exceptions, which `errors.py` defines.

pyo3::import_exception!(schedlet.errors, SchedletError);
pyo3::import_exception!(schedlet.errors, InputError);
pyo3::import_exception!(schedlet.errors, StateError);
pyo3::import_exception!(schedlet.errors, StalePlanError);
