//! The order in which a lineup yields, found only as far as it is needed. Each queue's entries are in
//! order already, so only the next of each is compared. A queue is not looked at while another's next
//! entry stands above its level.

use core::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use super::entry::Entry;
use super::lineup::{Leaders, Lineup};
use super::terms::{Exposure, Rung};
use super::{Candidate, Terms};
use crate::fairness::COST_MAX;

/// Set in the rank of an entry of lower priority than the job's.
const OUTRANKED: u64 = 1 << 63;

/// The cost so far of a queue's first entry, whose rank is only the most that it could be.
const UNSEEN: u64 = u64::MAX;

/// A queue's next entry.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Front {
    /// The highest goes first, and among equals the earliest place.
    rank: u64,
    place: u64,
    cost_so_far: u64,
}

impl Front {
    /// Goes after all others.
    const NONE: Self = Self { rank: 0, place: u32::MAX as u64, cost_so_far: 0 };

    #[inline(always)]
    fn is_some(&self) -> bool {
        self.place != Self::NONE.place
    }

    #[inline(always)]
    fn goes_before(&self, other: &Self) -> bool {
        let wide = |rank, place| u128::from(rank) << 64 | u128::from(place);
        wide(self.rank, other.place) > wide(other.rank, self.place)
    }
}

pub(super) struct Turns<'t> {
    entries: &'t [Entry],
    exposures: &'t [Exposure],
    priority: i32,
    skips_gangs: bool,
    /// Whether the entries of lower priority count as taken.
    skips_lower: bool,
    leaders: Leaders,
    /// The rungs whose queues have not been looked for.
    rungs: &'t [Rung],
    /// The front that was given last, or that leads so far.
    first: Front,
    others: &'t mut [Front],
    len: usize,
}

impl<'t> Turns<'t> {
    /// There must be room in `others` for a front of each queue, and one more.
    #[inline(always)]
    pub fn new(
        others: &'t mut [Front],
        (lineup, entries): (Lineup, &'t [Entry]),
        terms: &'t Terms<'_>,
        skips_lower: bool,
    ) -> Self {
        let (Lineup { leaders, skips_gangs, .. }, priority) = (lineup, terms.priority);
        let (exposures, rungs, first) = (&*terms.exposures, &*terms.rungs, Front::NONE);
        let mut turns = Self {
            entries,
            exposures,
            priority,
            skips_gangs,
            skips_lower,
            leaders,
            rungs,
            first,
            others,
            len: 0,
        };
        let mut place = 0;
        while !skips_lower
            && place < leaders.end as usize
            && let Some(entry) = entries.get(place).filter(|entry| entry.priority < priority)
        {
            if entry.leads() {
                turns.keep(turns.front_from(place, 0).unwrap_or(Front::NONE));
            }
            place += 1;
        }
        turns
    }

    #[inline(always)]
    fn keep(&mut self, front: Front) {
        if let Some(free) = self.others.get_mut(self.len) {
            *free = front;
            self.len += usize::from(front.is_some());
        }
    }

    /// The front of a queue whose next entry is at a place, unless no more of it may yield.
    #[inline(always)]
    fn front_from(&self, mut place: usize, mut cost_before: u64) -> Option<Front> {
        loop {
            let entry = self.entries.get(place)?;
            let (is_lower, cost_so_far) =
                (entry.priority < self.priority, (cost_before + entry.cost()).min(COST_MAX));
            if self.skips_gangs && entry.is_whole_gang() {
                // It stays, and so costs its queue nothing.
            } else if self.skips_lower && is_lower {
                cost_before = cost_so_far;
            } else {
                let queue = self.exposures.get(entry.queue as usize)?;
                if !is_lower && (entry.priority > self.priority || cost_before >= queue.excess) {
                    return None;
                }
                let rank = queue.rank_after(cost_so_far) | if is_lower { OUTRANKED } else { 0 };
                return Some(Front { rank, place: place as u64, cost_so_far });
            }
            place = entry.next(place, self.entries)?;
        }
    }

    /// The front of a queue that starts at a place, unless it has one by its lower priorities.
    #[inline(always)]
    fn front_of_unseen(&self, place: usize) -> Option<Front> {
        let is_unseen = self.skips_lower || self.entries.get(place)?.priority >= self.priority;
        if is_unseen { self.front_from(place, 0) } else { None }
    }

    /// The front that follows the first in its queue.
    #[inline(always)]
    fn successor(&self) -> Option<Front> {
        let place = self.first.place as usize;
        self.front_from(self.entries.get(place)?.next(place, self.entries)?, self.first.cost_so_far)
    }

    /// Makes the first of the other fronts the first of all, if it is.
    #[inline(always)]
    fn promote(&mut self) -> Option<()> {
        let (others, mut best, mut index) =
            (self.others.get_mut(..self.len)?, self.first, usize::MAX);
        for (other, front) in others.iter().enumerate() {
            let wins = front.goes_before(&best);
            best.rank = select_unpredictable(wins, front.rank, best.rank);
            best.place = select_unpredictable(wins, front.place, best.place);
            index = select_unpredictable(wins, other, index);
        }
        let last = *others.last()?;
        let (winner, is_some) = (others.get_mut(index)?, self.first.is_some());
        self.first = core::mem::replace(winner, if is_some { self.first } else { last });
        self.len -= usize::from(!is_some);
        Some(())
    }

    /// Adds the queues that cannot have rungs, by their levels alone.
    #[inline(always)]
    fn add_unseen(&mut self) -> Option<()> {
        let rest = self.leaders.queues.count_ones() as usize..self.leaders.count as usize;
        self.leaders.count = 0;
        for place in self.entries.get(rest)?.iter().map(|entry| entry.leader) {
            let queue = self.exposures.get(self.entries.get(place as usize)?.queue as usize)?;
            *self.others.get_mut(self.len)? =
                Front { rank: queue.rank_after(0), place: place.into(), cost_so_far: UNSEEN };
            self.len += usize::from(queue.excess > 0);
        }
        Some(())
    }

    /// The next victim, with its place in the lineup as its index.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Candidate> {
        self.first = self.successor().unwrap_or(Front::NONE);
        loop {
            if self.len > 0 {
                self.promote();
            }
            if self.first.cost_so_far == UNSEEN {
                self.first = self.front_of_unseen(self.first.place as usize).unwrap_or(Front::NONE);
            } else if self.leaders.count > self.leaders.queues.count_ones()
                && self.first.rank < OUTRANKED
            {
                self.add_unseen()?;
            } else {
                break;
            }
        }
        while let Some((rung, lower)) = self.rungs.split_first()
            && rung.rank >= self.first.rank
        {
            self.rungs = lower;
            if self.leaders.queues & rung.queue != 0 {
                let index = (self.leaders.queues & (rung.queue - 1)).count_ones();
                let place = self.entries.get(index as usize)?.leader as usize;
                let mut front = self.front_of_unseen(place).unwrap_or(Front::NONE);
                if front.goes_before(&self.first) {
                    (front, self.first) = (self.first, front);
                }
                self.keep(front);
            }
        }
        let Front { place, cost_so_far, .. } = self.first;
        Some(self.entries.get(place as usize)?.victim(place as usize, cost_so_far))
    }
}
