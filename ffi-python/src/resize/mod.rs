//! The Python face of [`schedlet::resize`].

use pyo3::prelude::*;

mod builtin;
mod callbacks;
mod convert;
mod resizer;
mod values;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<builtin::Builtin>()?;
    module.add_class::<resizer::Resizer>()?;
    module.add_class::<values::Context>()?;
    module.add_class::<values::Decision>()?;
    module.add_class::<values::Grant>()?;
    module.add_class::<values::Suggestion>()
}
