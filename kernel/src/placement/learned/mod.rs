//! The learned score: how much of a node that jobs like the recent ones could have used is lost.
//!
//! Each job that comes is added to a [`Tally`]. At fixed counts the tally is reviewed, and what has
//! moved is written to the [`Snapshot`], which is all that scores read. Tables have a line for each
//! *kind* of job: line 0 for those with no device, and a resource's [`column`] for a device type.

mod appraisal;
mod floor;
mod fractions;
mod niches;
mod snapshot;
mod tally;

pub(super) use appraisal::Appraiser;
pub(super) use snapshot::LeastLoss;

use self::fractions::{CELLS, Prices};
use self::snapshot::Snapshot;
use self::tally::Tally;
use crate::Result;
use crate::state::{Capacity, Part, State, Unpacker, column};
use crate::storage::{Column, tables};

/// The line of jobs that take no device, and of nodes that have none.
const PLAIN: u32 = 0;

/// Reviews come at the 1st, 2nd, 4th... job until they are this many jobs apart, or one for each
/// node if that is more: a new snapshot makes every request look at every node again.
const PERIOD_MIN: u64 = 512;

/// The periods over which a job fades from the tally.
const MEMORY_PERIODS: u64 = 4;

/// Whether a cluster has the tables. On one node there is no choice of nodes to learn for.
pub(crate) const fn learns(capacity: &Capacity) -> bool {
    capacity.nodes > 1
}

const fn kinds(capacity: &Capacity) -> usize {
    if learns(capacity) { capacity.resources.saturating_add(1) } else { 0 }
}

/// Up to `count` different nodes, spread over the slots in no regular pattern.
fn sample(state: &State<'_>, count: u32) -> impl Iterator<Item = u32> {
    /// A prime above any number of rows, so that no slot comes twice.
    const STRIDE: u64 = 2_654_435_761;
    let end = state.nodes.rows.end();
    (0..count.min(end))
        .filter_map(move |index| (u64::from(index) * STRIDE).checked_rem(end.into()))
        .map(|node| node as u32)
}

tables! {
    pub(crate) struct Learner<'a>(capacity: &Capacity) {
        tally: Tally<'a> = capacity,
        pub snapshot: Snapshot<'a> = capacity,
        /// For each kind, where the last pricing of its fractions ended.
        prices: Column<'a, Prices> = kinds(capacity),
        ;
        jobs: u64,
        next_review: u64,
        /// The device types below this one still have to be priced for the last review.
        unpriced: u32,
    }
}

impl Learner<'_> {
    /// Learns from a job that has just come. It prices at most one device type, so that no call
    /// stalls.
    pub fn learn(
        &mut self,
        state: &State<'_>,
        unpacker: &mut Unpacker<'_>,
        request: u32,
    ) -> Result<()> {
        if state.nodes.rows.len() < 2 {
            return Ok(());
        }
        let mut groups = state.members_of(request)?;
        while let Some(group) = groups.next(state)? {
            let request = unpacker.open(state, fastest(state, group.request)?)?;
            self.tally.add(state, &request, group.count.into())?;
        }
        self.jobs += 1;
        if self.jobs >= self.next_review {
            self.review(state)?;
        }
        while let Some(resource) = self.unpriced.checked_sub(1) {
            self.unpriced = resource;
            let counts = self.tally.fractions.at(column(resource))?;
            if counts.iter().take(CELLS).any(|&count| count > 0.0) {
                let worth = fractions::worth(counts, self.prices.at_mut(column(resource))?);
                return self.snapshot.revise_worth(column(resource), &worth);
            }
        }
        Ok(())
    }

    #[cold]
    fn review(&mut self, state: &State<'_>) -> Result<()> {
        self.tally.survey(state, self.jobs)?;
        self.snapshot.revise(state, &self.tally)?;
        self.unpriced = state.resources.rows.len() as u32;
        let period = PERIOD_MIN.max(state.nodes.rows.len().into());
        let gap = self.jobs.min(period);
        self.next_review = self.jobs + gap;
        self.tally.fade(1.0 - gap as f64 / (MEMORY_PERIODS * period) as f64)
    }
}

/// A member's fastest alternative, the first among equals.
#[inline]
fn fastest(state: &State<'_>, member: u32) -> Result<u32> {
    let (mut parts, mut best) =
        (state.alternatives_of(member)?, Part { request: member, count: 1, speed: 0.0 });
    while let Some(part) = parts.next(state)? {
        best = if part.speed > best.speed { part } else { best };
    }
    Ok(best.request)
}
