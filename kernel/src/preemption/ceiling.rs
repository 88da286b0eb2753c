//! The most that a lineup's first few victims could free, whatever the queues' standings. It is
//! kept in columns, so that a search rules most nodes out 64 at a time without reading a job.

use super::entry::Rough;
use super::estimate::Want;
use super::shelf::{Run, Shelf};
use crate::Result;
use crate::matching::{block_range, lanes, lanes_of_pairs};
use crate::state::{State, column};
use crate::storage::{Column, Grid, runs_by, tables};

/// The best of many nodes seldom needs more victims than this.
pub(super) const FIRST_MAX: usize = 4;

/// A resource's lines: one for each number of first victims, and then these.
const LARGEST: u32 = FIRST_MAX as u32;
const ALL: u32 = LARGEST + 1;
const ALL_LONE: u32 = ALL + 1;
const LINES: u32 = ALL_LONE + 1;

/// What a node must free to be worth a closer look.
pub(super) struct Reckoning<'r> {
    pub wants: &'r [Want],
    /// The job's.
    pub priority: i32,
    /// The most victims that it may take.
    pub victims_max: u32,
}

const fn cells((nodes, resources): (usize, usize)) -> (usize, usize) {
    (resources.saturating_mul(LINES as usize), nodes.saturating_add((nodes > 0) as usize))
}

tables! {
    /// Its size is the number of nodes, and of resources. It has one more place.
    pub(super) struct Ceilings<'a>(size: (usize, usize)) {
        freed: Grid<'a, Rough> = cells(size),
        /// The second lowest priority in each lineup. The lines of first victims hold for jobs up
        /// to that, for which all of the lowest priority go before any other.
        second_priority: Column<'a, i32> = cells(size).1,
    }
}

/// Keeps the largest amounts so far, falling.
#[inline(always)]
fn rank_among(largest: &mut [Rough; FIRST_MAX], mut amount: Rough) {
    for kept in largest {
        let (more, less) = (amount.0.max(kept.0), amount.0.min(kept.0));
        (*kept, amount) = (Rough(more), Rough(less));
    }
}

impl Ceilings<'_> {
    pub fn set(&mut self, place: u32, shelf: &Shelf<'_>, run: Run) -> Result<()> {
        let (entries, frees, width) =
            (shelf.entries_of(run)?, shelf.frees_of(run)?, shelf.frees.width());
        let mut priorities = runs_by(entries, |entry| entry.priority);
        let (lowest, second) = (priorities.next().unwrap_or(&[]), priorities.next().unwrap_or(&[]));
        *self.second_priority.at_mut(place)? =
            second.first().map_or(i32::MAX, |entry| entry.priority);
        let rest = entries.get(lowest.len() + second.len()..).unwrap_or_default();
        for resource in 0..width {
            let (mut tiers, mut largest) = ([[Rough::default(); FIRST_MAX]; 2], Rough::default());
            let (mut all, mut lone, mut cell) = (0, 0, resource);
            for (tier, entries) in [lowest, second, rest].into_iter().enumerate() {
                let mut tops = [Rough::default(); FIRST_MAX];
                for entry in entries {
                    let amount = frees.get(cell).copied().unwrap_or_default();
                    rank_among(&mut tops, amount);
                    (all, cell) = (all + amount.get(), cell + width);
                    lone += if entry.is_whole_gang() { 0 } else { amount.get() };
                }
                largest = largest.max(tops[0]);
                if let Some(own) = tiers.get_mut(tier) {
                    *own = tops;
                }
            }
            let (mut lines, mut sum) = ([largest; LINES as usize], 0);
            for (count, line) in lines.iter_mut().take(FIRST_MAX).enumerate() {
                let (tier, top) =
                    count.checked_sub(lowest.len()).map_or((0, count), |top| (1, top));
                sum += tiers[tier][top % FIRST_MAX].get();
                *line = Rough::above(sum);
            }
            (lines[ALL as usize], lines[ALL_LONE as usize]) =
                (Rough::above(all), Rough::above(lone));
            for (line, amount) in (resource as u32 * LINES..).zip(lines) {
                *self.freed.at_mut(line, place)? = amount;
            }
        }
        Ok(())
    }

    /// No less than any one of a lineup's entries frees of a resource.
    #[inline(always)]
    pub fn largest(&self, place: u32, resource: u32) -> Option<i64> {
        Some(self.freed.at(resource * LINES + LARGEST, place).ok()?.get())
    }

    /// Those of some nodes in a block that might free enough. On those of `skipping`, gangs are out of reach.
    #[inline(always)]
    pub fn passing(
        &self,
        state: &State<'_>,
        (block, mut passing): (u32, u64),
        skipping: u64,
        &Reckoning { wants, priority, victims_max }: &Reckoning<'_>,
    ) -> Result<u64> {
        let (first, len) = block_range(state, block);
        let is_few = (1..=LARGEST).contains(&victims_max);
        let priorities = self.second_priority.span(first as usize, len)?;
        let mixed = if is_few && passing != 0 {
            skipping | lanes(priorities, |second| second < priority)
        } else {
            0
        };
        for &Want { resource, amount, .. } in wants {
            if passing == 0 {
                break;
            }
            let free = state.nodes.free.span(column(resource), first, len)?;
            let freed = |line| self.freed.span(resource * LINES + line, first, len);
            let suffices = |free: i64, freed: Rough| freed.get() >= amount - free;
            let mut enough =
                lanes_of_pairs(free, freed(if is_few { victims_max - 1 } else { ALL })?, suffices);
            if mixed != 0 {
                let each = |free: i64, each: Rough| {
                    each.get().saturating_mul(victims_max.into()) >= amount - free
                };
                enough |= mixed & lanes_of_pairs(free, freed(LARGEST)?, each);
            }
            if skipping != 0 {
                enough &= !skipping | lanes_of_pairs(free, freed(ALL_LONE)?, suffices);
            }
            passing &= enough;
        }
        Ok(passing)
    }
}
