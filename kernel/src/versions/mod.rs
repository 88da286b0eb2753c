//! Which version runs fastest on this host, and which mix of versions gives it the most FLOPS?
//!
//! A [`PlanClass`] is requirements on a host's numbered facts and a recipe for what a job uses.
//! An [`Application`] is a list of versions that name such classes. Both are only read once
//! built, so any number of threads can share them. [`boinc`] supplies BOINC's vocabulary.

mod application;
mod classes;
mod error;
mod host;
mod mix;
mod progress;
mod rating;
mod recipe;
mod rejection;
mod requirement;
mod usage;

pub mod boinc;

pub use application::{AppVersion, Application, NoPlanner, VERSIONS_MAX, VersionPlanner};
pub use classes::{ClassCapacity, PLAN_CLASSES_MAX, PlanClasses};
pub use error::VersionsError;
pub use host::{HOST_DEVICES_MAX, Host, HostDevice, PreparedHost, name_key};
pub use mix::{MIX_STEPS_DEFAULT, Mix, MixBatch};
pub use progress::JobProgress;
pub use recipe::{DeviceRecipe, PlanClass, Recipe};
pub use rejection::{FactNames, Rejection, RejectionCause, Unnamed, VersionVerdict};
pub use requirement::{FACT_UNKNOWN, FactRelation, Requirement};
pub use usage::{DeviceUsage, USAGE_KINDS_MAX, USAGE_TEXT_MAX, Usage};

type Result<T, E = VersionsError> = core::result::Result<T, E>;
