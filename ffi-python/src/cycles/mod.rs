//! The Python face of [`schedlet::cycles`].

mod clock;
mod dispatcher;
mod numbering;
mod records;

use pyo3::prelude::*;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<dispatcher::Dispatcher>()?;
    module.add_class::<records::Assignment>()?;
    module.add_class::<records::Event>()?;
    module.add_class::<records::Headcount>()?;
    module.add_class::<records::LostStep>()?;
    module.add_class::<records::Message>()?;
    module.add_class::<records::Progress>()
}
