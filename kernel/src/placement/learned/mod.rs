//! The learned score: how much of a node that jobs like the recent ones could have used is lost.
//!
//! Each job that comes joins the nodes that it may use into one partition, and teaches that
//! partition's [`Mix`](mix::Mix). Tables have a line for each *kind* of job: line 0 for those with no device,
//! and a resource's [`column`](crate::state::column) for a device type.

mod appraisal;
mod floor;
mod fractions;
mod mix;
mod niches;
mod partitions;
mod snapshot;
mod tally;

pub(super) use appraisal::Appraiser;
pub(super) use partitions::{LENSES, Learner};
pub(super) use snapshot::LeastLoss;

use self::snapshot::Snapshot;
use crate::state::Capacity;

/// The line of jobs that take no device, and of nodes that have none.
const PLAIN: u32 = 0;

/// The mix and the scales that nodes are appraised by.
pub(super) type Lens<'l> = (&'l Snapshot<'l>, &'l [i64]);

/// Whether a cluster has the tables. On one node there is no choice of nodes to learn for.
const fn learns(capacity: &Capacity) -> bool {
    capacity.nodes > 1
}

const fn kinds(capacity: &Capacity) -> usize {
    if learns(capacity) { capacity.resources.saturating_add(1) } else { 0 }
}

/// Up to `count` of some nodes, spread over them in no regular pattern.
fn sample(nodes: &[u32], count: usize) -> impl Iterator<Item = u32> {
    /// A prime above any number of rows, so that none comes twice.
    const STRIDE: u64 = 2_654_435_761;
    let places = 0..count.min(nodes.len()) as u64;
    places
        .filter_map(|place| (place * STRIDE).checked_rem(nodes.len() as u64))
        .filter_map(|place| nodes.get(place as usize).copied())
}
