//! Who yields on this node, in what order, at what price?

mod ceiling;
mod contest;
mod eligibility;
mod entry;
mod estimate;
mod lineup;
mod offer;
mod order;
mod rules;
mod shelf;
mod suspect;
mod terms;
mod turns;
mod walk;

pub use order::{Candidate, order_victims};
pub use rules::{Case, FairnessTest, Judge, Ranking, Rules, Verdict};

pub(crate) use eligibility::{Eligibility, Reach};
pub(crate) use offer::Offer;
pub(crate) use suspect::Suspect;
pub(crate) use terms::Terms;
pub(crate) use walk::{Evictor, Toll};
