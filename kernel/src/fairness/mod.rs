//! What is each queue's share?

mod ledger;
mod shares;
mod usage;

pub use shares::{COST_MAX, Standing, cost, fair_shares};

pub(crate) use ledger::{Ledger, cost_in};
pub(crate) use shares::{LEVEL_BITS, level};
pub(crate) use usage::Usage;
