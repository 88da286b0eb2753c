//! Does this request fit this node, and with which devices?

mod align;
mod copies;
mod devices;
mod exclusive;
mod explain;
mod filter;
mod fit;
mod slots;
mod view;

pub use explain::{CAUSES_MAX, Cause, Causes, Miss};
pub use filter::Condition;

pub(crate) use align::{SCATTER_BITS, align};
pub(crate) use copies::{Gauge, might_fit, might_hold, serving};
pub(crate) use devices::{
    Assignment, DeviceChoice, Tightest, assign, assign_free, assign_one, candidates, share_taken,
};
pub(crate) use filter::{
    Basis, block_passing, block_range, first_test, lacks_a_pool, lanes, lanes_of_pairs,
    node_passes, pack, selects, short_pools, vectorised,
};
pub(crate) use fit::{
    Extent, Fit, fit, fit_within, for_each_grant, for_each_grant_on, grant_aligned, granted,
    granted_on, is_met_within, serves, write_to_start,
};
pub(crate) use slots::Slots;
pub(crate) use view::NodeView;
