//! Who yields on this node, in what order, at what price?

mod lineup;
mod order;
mod rules;
mod terms;
mod walk;

pub use order::{Candidate, order_victims};
pub use rules::{FairnessTest, Judge, Ranking, Rules, Verdict};

pub(crate) use lineup::{Eligibility, Lineup, Reach};
pub(crate) use terms::Terms;
pub(crate) use walk::{Evictor, Toll};
