//! Placing like members in the fewest domains.
//!
//! `slots` counts what each node of the `tree` could hold, and `tally` adds that up under the hard
//! rules. If it is too little, `victims` makes room. `cheapest` chooses the domains, by their `cost`,
//! and `seating` fills them. A lone job takes the short way of `lone`.

mod cheapest;
mod cost;
mod counter;
mod lone;
mod seating;
mod slots;
mod tally;
mod tree;
mod victims;

pub use seating::DomainRoom;
pub use victims::VICTIM_STEPS_MAX;

pub(super) use tree::Tree;

use crate::state::Capacity;
use crate::storage::tables;

/// The sizes that these tables go by: all 0 without levels.
pub(super) const fn with_levels(capacity: &Capacity) -> Capacity {
    if capacity.levels > 0 { *capacity } else { Capacity::NONE }
}

/// The whole cluster is one, and at each level there may be as many as nodes.
const fn domain_count(capacity: &Capacity) -> usize {
    let below = capacity.nodes.saturating_mul(capacity.levels.saturating_add(1));
    if capacity.levels > 0 { below.saturating_add(1) } else { 0 }
}

tables! {
    /// Its size is [`with_levels`].
    pub(super) struct Packer<'a>(capacity: &Capacity) {
        tally: tally::Tally<'a> = domain_count(capacity),
        memo: slots::Memo<'a> = capacity,
        lists: cheapest::Lists<'a> = capacity,
        quotas: seating::Quotas<'a> = capacity,
        suspects: victims::Suspects<'a> = capacity,
    }
}
