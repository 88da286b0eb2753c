//! The most that a lineup's first few victims could free, whatever the queues' standings. It is
//! kept in columns, so that a search rules most nodes out 64 at a time without reading a job.

use super::Lineup;
use super::lineup::Step;
use super::walk::Want;
use crate::Result;
use crate::matching::{block_range, lanes, lanes_of_pairs};
use crate::state::{State, column};
use crate::storage::{Column, Grid, runs_by, tables};

/// The best of many nodes seldom needs more victims than this.
const FIRST_MAX: usize = 4;

/// A resource's lines: one for each number of first victims, and then these.
const LARGEST: u32 = FIRST_MAX as u32;
const ALL: u32 = LARGEST + 1;
const LINES: u32 = ALL + 1;

/// What a node must free to be worth a closer look.
pub(super) struct Reckoning<'r> {
    pub wants: &'r [Want],
    /// The job's.
    pub priority: i32,
    /// The most victims that it may take.
    pub victims_max: u32,
}

const fn cells((places, resources): (usize, usize)) -> (usize, usize) {
    (resources.saturating_add(1).saturating_mul(LINES as usize), places + (places > 0) as usize)
}

tables! {
    /// Its size is the number of kept lineups, and of resources. It has one more place.
    pub(super) struct Ceilings<'a>(size: (usize, usize)) {
        freed: Grid<'a, i64> = cells(size),
        /// The second lowest priority in each lineup. The lines of first victims hold for jobs up
        /// to that, for which all of the lowest priority go before any other.
        second_priority: Column<'a, i32> = cells(size).1,
    }
}

/// The largest of some amounts, falling.
fn largest_of(amounts: impl Iterator<Item = Result<i64>>) -> Result<[i64; FIRST_MAX]> {
    let mut largest = [0; FIRST_MAX];
    for amount in amounts {
        let mut amount = amount?;
        for kept in &mut largest {
            (*kept, amount) = (amount.max(*kept), amount.min(*kept));
        }
    }
    Ok(largest)
}

impl Ceilings<'_> {
    pub fn set(&mut self, lineup: Lineup, steps: &[Step], frees: &Grid<'_, i64>) -> Result<()> {
        let Lineup { start, len, place } = lineup;
        let mut priorities = runs_by(steps, |step| step.priority);
        let (lowest, second) = (priorities.next().unwrap_or(&[]), priorities.next().unwrap_or(&[]));
        *self.second_priority.at_mut(place)? =
            second.first().map_or(i32::MAX, |step| step.priority);
        let (middle, rest) = (start + lowest.len() as u32, second.len() as u32);
        for column in 0..frees.width() as u32 {
            let amounts = |entries: core::ops::Range<u32>| {
                entries.map(move |entry| frees.at(entry, column).copied())
            };
            let (early, late) =
                (largest_of(amounts(start..middle))?, largest_of(amounts(middle..middle + rest))?);
            let mut sum = 0;
            for (line, amount) in (0..LARGEST).zip(early.into_iter().take(lowest.len()).chain(late))
            {
                sum += amount;
                *self.freed.at_mut(column * LINES + line, place)? = sum;
            }
            let (mut largest, mut all) = (0, 0);
            for amount in amounts(start..start + len) {
                (largest, all) = (largest.max(amount?), all + amount?);
            }
            *self.freed.at_mut(column * LINES + LARGEST, place)? = largest;
            *self.freed.at_mut(column * LINES + ALL, place)? = all;
        }
        Ok(())
    }

    /// The most of a resource that one of a lineup's entries frees.
    #[inline(always)]
    pub fn largest(&self, lineup: Lineup, resource: u32) -> Result<i64> {
        self.freed.at(column(resource) * LINES + LARGEST, lineup.place).copied()
    }

    /// A block's nodes that might free enough. Their lineups' places start at `place`.
    #[inline(always)]
    pub fn passing(
        &self,
        state: &State<'_>,
        block: u32,
        place: u32,
        &Reckoning { wants, priority, victims_max }: &Reckoning<'_>,
    ) -> Result<u64> {
        let ((first, len), mut passing) = (block_range(state, block), u64::MAX);
        let is_few = (1..=LARGEST).contains(&victims_max);
        let priorities = self.second_priority.span(place as usize, len)?;
        let mixed = if is_few { lanes(priorities, |second| second < priority) } else { 0 };
        for want in wants {
            let (column, amount) = (column(want.resource), want.amount);
            let free = state.nodes.free.span(column, first, len)?;
            let freed = |line| self.freed.span(column * LINES + line, place, len);
            let line = if is_few { victims_max - 1 } else { ALL };
            let mut enough =
                lanes_of_pairs(free, freed(line)?, |free, freed| freed >= amount - free);
            if mixed != 0 {
                enough |= mixed
                    & lanes_of_pairs(free, freed(LARGEST)?, |free, each| {
                        each.saturating_mul(victims_max.into()) >= amount - free
                    });
            }
            passing &= enough;
        }
        Ok(passing)
    }
}
