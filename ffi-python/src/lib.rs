//! The native half of the Python package. It translates and never decides.

use pyo3::prelude::*;

mod arguments;
mod cluster;
mod cycles;
mod errors;
mod memory;
mod resize;
mod slurm;
mod spreadsheets;
mod timeline;
mod versions;

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

/// Each part is a module of its own, with its own stub, so that their names cannot clash.
const PARTS: &[(&str, Register)] = &[
    ("schedlet._cluster", cluster::register),
    ("schedlet._cycles", cycles::register),
    ("schedlet._resize", resize::register),
    ("schedlet._slurm", slurm::register),
    ("schedlet._spreadsheets", spreadsheets::register),
    ("schedlet._timeline", timeline::register),
    ("schedlet._versions", versions::register),
];

#[pymodule]
fn _native(native: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = native.py();
    let modules = py.import("sys")?.getattr("modules")?;
    for (name, register) in PARTS {
        let part = PyModule::new(py, name)?;
        register(&part)?;
        modules.set_item(name, part)?;
    }
    native.add("__version__", env!("CARGO_PKG_VERSION"))
}
