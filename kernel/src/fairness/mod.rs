//! What is each queue's share, and how much has it used?

mod cover;
mod estimates;
mod fair_tree;
mod ledger;
mod shares;
mod usage;

pub use shares::{COST_MAX, Standing, cost, fair_shares};

pub(crate) use estimates::Estimates;
pub(crate) use fair_tree::{FairTree, Passes, USAGE_MAX};
pub(crate) use ledger::{Ledger, cost_in, lasting_cost_of};
pub(crate) use shares::{LEVEL_BITS, level, level_above};
pub(crate) use usage::Usage;
