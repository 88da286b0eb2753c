//! The Python face of [`schedlet::Cluster`].
//!
//! [`NamedCluster`] does the translating, and is what other modules build on. The Python class in
//! `class` only locks it and calls it.

mod bulk;
mod calendar;
mod callbacks;
mod class;
pub(crate) mod convert;
mod fairness;
pub(crate) mod jobs;
mod levels;
mod life;
mod limit_groups;
pub(crate) mod limits;
mod message;
mod named;
pub(crate) mod nodes;
mod placing;
mod plan;
mod queues;
mod refusal;
mod replay;
pub(crate) mod requests;
pub(crate) mod resources;
mod roll;
mod rounds;
pub(crate) mod settings;
mod snapshot;
mod status;
pub(crate) mod storage;
mod tree;
mod waits;
mod words;
mod zones;

use pyo3::prelude::*;

pub(crate) use class::Cluster;
pub(crate) use named::NamedCluster;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Cluster>()?;
    module.add_class::<jobs::Job>()?;
    module.add_class::<plan::Plan>()?;
    module.add_class::<refusal::Refusal>()?;
    module.add_class::<replay::Steps>()?;
    module.add_class::<requests::Prepared>()?;
    module.add_function(wrap_pyfunction!(fairness::cost, module)?)?;
    module.add_function(wrap_pyfunction!(fairness::fair_shares, module)?)?;
    module.add_function(wrap_pyfunction!(fairness::order_victims, module)?)?;
    module.add_function(wrap_pyfunction!(settings::armada_rules, module)?)?;
    module.add_function(wrap_pyfunction!(settings::policies, module)?)?;
    module.add_function(wrap_pyfunction!(settings::scores, module)?)
}
