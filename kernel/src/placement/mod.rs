//! Which nodes? Search, scores and gangs.

mod allowance;
mod arrange;
mod cache;
mod custom;
mod domains;
mod evict;
mod gang;
mod label_index;
mod learned;
mod menus;
mod never;
mod once;
mod planner;
mod reach;
mod saved;
mod scope;
mod score;
mod search;
mod spare;

pub use arrange::ARRANGEMENT_STEPS_MAX;
pub use custom::{NodeScore, ScoreInput};
pub use domains::{DomainRoom, VICTIM_STEPS_MAX};
pub use planner::{PlanOptions, Refusal, RefusalReason};
pub use score::Score;

pub(crate) use allowance::set_by_node;
pub(crate) use planner::{Placer, Planner, Task};
pub(crate) use scope::{Grouping, Scope};
