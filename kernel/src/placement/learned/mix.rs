//! What one partition has learned.
//!
//! Each job is added to a [`Tally`]. At fixed counts the tally is reviewed, and what has moved is
//! written to the [`Snapshot`], which is all that scores read.

mod saved;

use super::fractions::{self, CELLS, Prices};
use super::snapshot::Snapshot;
use super::tally::Tally;
use super::{kinds, learns};
use crate::matching::vectorised;
use crate::state::{Capacity, State, Unpacker, column};
use crate::storage::{Column, tables};
use crate::{Error, Result};

/// Reviews come at the 1st, 2nd, 4th... job until they are this many jobs apart, or one for each
/// node if that is more: a new snapshot makes every request look at every node again.
const PERIOD_MIN: u64 = 512;

/// The periods over which a job fades from the tally.
const MEMORY_PERIODS: u64 = 4;

tables! {
    pub(crate) struct Mix<'a>(capacity: &Capacity) {
        tally: Tally<'a> = capacity,
        pub snapshot: Snapshot<'a> = capacity,
        /// For each kind, where the last pricing of its fractions ended.
        prices: Column<'a, Prices> = kinds(capacity),
        /// For each resource, the most that any of its nodes has had.
        pub largest: Column<'a, i64> = if learns(capacity) { capacity.resources } else { 0 },
        ;
        pub(super) nodes: u32,
        pub(super) jobs: u64,
        /// Lower for a partition that is older.
        pub(super) serial: u64,
        /// The sum of its nodes' departures that has been counted, wrapping.
        pub(super) departures: u32,
        next_review: u64,
        /// The device types below this one still have to be priced for the last review.
        unpriced: u32,
    }
}

impl Mix<'_> {
    pub(super) fn add_node(&mut self, state: &State<'_>, node: u32) -> Result<()> {
        self.nodes += 1;
        self.departures = self.departures.wrapping_add(state.nodes.rows.at(node)?.departures);
        self.measure(state, node)
    }

    pub(super) fn remove_node(&mut self, state: &State<'_>, node: u32) -> Result<()> {
        self.nodes -= 1;
        self.departures = self.departures.wrapping_sub(state.nodes.rows.at(node)?.departures);
        Ok(())
    }

    /// Takes in the size of one of its nodes.
    pub(super) fn measure(&mut self, state: &State<'_>, node: u32) -> Result<()> {
        for (resource, largest) in (0..).zip(self.largest.iter_mut()) {
            let own = state.nodes.capacity(resource, node)?;
            if own > *largest {
                (*largest, self.snapshot.revision) = (own, self.snapshot.revision + 1);
            }
        }
        Ok(())
    }

    /// Counts a job that has just come, and says whether a review is due.
    #[inline]
    pub(super) fn count(
        &mut self,
        state: &State<'_>,
        unpacker: &mut Unpacker<'_>,
        request: u32,
    ) -> Result<bool> {
        let mut groups = state.members_of(request)?;
        while let Some(group) = groups.next(state)? {
            let request = unpacker.open(state, fastest(state, group.request)?)?;
            self.tally.add(state, &request, group.count.into())?;
        }
        self.jobs += 1;
        Ok(self.jobs >= self.next_review)
    }

    /// `nodes` are the partition's, rising.
    #[cold]
    pub(super) fn review(&mut self, state: &State<'_>, nodes: &[u32]) -> Result<()> {
        let counted = core::mem::take(&mut self.departures);
        for &node in nodes {
            self.departures = self.departures.wrapping_add(state.nodes.rows.at(node)?.departures);
        }
        self.tally.survey(state, nodes, self.departures.wrapping_sub(counted))?;
        self.snapshot.revise(state, nodes, &self.tally)?;
        self.unpriced = state.resources.rows.len() as u32;
        let period = PERIOD_MIN.max(self.nodes.into());
        let gap = self.jobs.min(period);
        self.next_review = self.jobs + gap;
        self.tally.fade(1.0 - gap as f64 / (MEMORY_PERIODS * period) as f64)
    }

    /// Prices at most one device type for the last review, so that no call stalls.
    #[inline]
    pub(super) fn price_next(&mut self, simd: bool) -> Result<()> {
        while let Some(resource) = self.unpriced.checked_sub(1) {
            self.unpriced = resource;
            let counts = self.tally.fractions.at(column(resource))?;
            if counts.iter().take(CELLS).any(|&count| count > 0.0) {
                return self.price(column(resource), simd);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn price(&mut self, kind: u32, simd: bool) -> Result<()> {
        let (counts, prices) = (self.tally.fractions.at(kind)?, self.prices.at_mut(kind)?);
        let worth = vectorised(
            simd,
            #[inline(always)]
            || fractions::worth(counts, prices),
        );
        self.snapshot.revise_worth(kind, &worth)
    }
}

/// A member's fastest alternative, the first among equals.
#[inline]
fn fastest(state: &State<'_>, member: u32) -> Result<u32> {
    let (mut parts, top) =
        (state.alternatives_of(member)?, state.requests.rows.at(member)?.top_speed);
    while let Some(part) = parts.next(state)? {
        if part.speed >= top {
            return Ok(part.request);
        }
    }
    Err(Error::Internal)
}
