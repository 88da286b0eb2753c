//! How gangs were divided among their nodes, of which accounting gives only the sum.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::events::{Events, highest};

/// The search ends after this many moves that leave hardly fewer gangs in each other's way. A
/// round counts as some moves at least.
const PATIENCE: usize = 5000;
const ROUND_MIN: usize = 100;

/// One resource.
pub(super) struct Division<'a> {
    pub events: &'a Events,
    /// What each seat is taken to hold, and what it surely held.
    pub shares: Vec<i64>,
    pub least: &'a [i64],
    pub sure_levels: Vec<i64>,
    /// The jobs whose division is open.
    pub gangs: Vec<usize>,
    /// For each of their seats, the most that others surely held on its node meanwhile.
    pub beside: Vec<i64>,
}

impl<'a> Division<'a> {
    pub fn new(events: &'a Events, least: &'a [i64], shares: &[i64]) -> Self {
        let is_open = |&job: &usize| least[events.seats(job)] != shares[events.seats(job)];
        let gangs: Vec<_> = (0..events.jobs()).filter(is_open).collect();
        let (sure_levels, mut beside) = (events.levels(least), vec![0; least.len()]);
        for seat in gangs.iter().flat_map(|&gang| events.seats(gang)) {
            beside[seat] = highest(&sure_levels[events.stays[seat].clone()]) - least[seat];
        }
        Self { events, shares: shares.to_vec(), least, sure_levels, gangs, beside }
    }

    /// Moves shares off the nodes that they overfill.
    pub fn settle(mut self, sizes: &[i64]) -> Vec<i64> {
        let (events, mut is_movable) = (self.events, vec![false; self.events.jobs()]);
        let mut crowded = std::mem::take(&mut self.gangs);
        // A gang that no division fits ran on other hardware than this, and stays as it is.
        crowded.retain(|&gang| sum(&self.ceilings(gang, sizes)) >= self.total(gang));
        crowded.iter().for_each(|&gang| is_movable[gang] = true);
        let mut levels = events.levels(&self.shares);
        let (mut fewest, mut wasted, mut round) = (usize::MAX, 0, 0u64);
        while !crowded.is_empty() && wasted < PATIENCE {
            let mut next = Vec::new();
            for &gang in &crowded {
                for seat in self.make_way(gang, &mut levels, sizes, dice((round, gang))) {
                    let stay = events.stays[seat].clone();
                    let size = sizes[events.node[seat]];
                    let is_over =
                        |&event: &usize| levels[event] > size.max(self.sure_levels[event]);
                    let is_crest =
                        |&event: &usize| event + 1 == stay.end || levels[event + 1] < levels[event];
                    let crests = stay.clone().filter(is_over).filter(is_crest);
                    let held = crests.flat_map(|event| events.held_at(event));
                    next.extend(held.map(|seat| events.job[seat]).filter(|&job| is_movable[job]));
                }
            }
            round += 1;
            next.sort_unstable();
            next.dedup();
            next.sort_by_cached_key(|&gang| dice((round, gang)));
            if next.len() < fewest - fewest / 8 {
                (fewest, wasted) = (next.len(), 0);
            } else {
                wasted += crowded.len().max(ROUND_MIN);
            }
            crowded = next;
        }
        // What the search left of these is chance, so they get the most even parts that could be.
        for gang in crowded {
            let (seats, total, ceilings) =
                (events.seats(gang), self.total(gang), self.ceilings(gang, sizes));
            let (shares, least) = (&mut self.shares[seats.clone()], &self.least[seats]);
            shares.copy_from_slice(least);
            spread(shares, total - sum(least), &ceilings);
        }
        self.shares
    }

    pub fn total(&self, gang: usize) -> i128 {
        sum(&self.shares[self.events.seats(gang)])
    }

    /// The most that each of a gang's seats can have held.
    fn ceilings(&self, gang: usize, sizes: &[i64]) -> Vec<i64> {
        let room = |seat: usize| sizes[self.events.node[seat]] - self.beside[seat];
        self.events.seats(gang).map(|seat| room(seat).max(self.least[seat])).collect()
    }

    /// Fits a gang into what the others leave, and returns the seats where they must move instead.
    fn make_way(
        &mut self,
        gang: usize,
        levels: &mut [i64],
        sizes: &[i64],
        dice: u64,
    ) -> Vec<usize> {
        let (events, seats) = (self.events, self.events.seats(gang));
        let room = |seat: usize| {
            let others = highest(&levels[events.stays[seat].clone()]) - self.shares[seat];
            (sizes[events.node[seat]] - others).max(self.least[seat])
        };
        if seats.clone().all(|seat| self.shares[seat] <= room(seat)) {
            return Vec::new();
        }
        let room: Vec<_> = seats.clone().map(room).collect();
        let old = self.shares[seats.clone()].iter();
        let mut new: Vec<_> = old.zip(&room).map(|(share, room)| *share.min(room)).collect();
        let (total, kept) = (self.total(gang), sum(&new));
        let mut rest = spread(&mut new, total - kept, &room);
        let (ceilings, mut pushed) = (self.ceilings(gang, sizes), Vec::new());
        for index in (0..new.len()).cycle().skip(dice as usize % new.len()).take(new.len()) {
            let more = rest.min((ceilings[index] - new[index]).into());
            if more > 0 {
                (new[index], rest) = (new[index] + more as i64, rest - more);
                pushed.push(seats.start + index);
            }
        }
        for (seat, share) in seats.zip(new) {
            let change = share - std::mem::replace(&mut self.shares[seat], share);
            levels[events.stays[seat].clone()].iter_mut().for_each(|level| *level += change);
        }
        pushed
    }
}

/// Adds `extra` to the smallest values, as water fills hollows, and returns what did not fit.
pub(super) fn spread(values: &mut [i64], extra: i128, ceilings: &[i64]) -> i128 {
    let filled = |level: i64, value: i64, ceiling: i64| level.min(ceiling).max(value);
    let taken = |level: i64| -> i128 {
        let each = values.iter().zip(ceilings);
        each.map(|(&value, &ceiling)| i128::from(filled(level, value, ceiling) - value)).sum()
    };
    let reach = i64::try_from(i128::from(highest(values)) + extra).unwrap_or(i64::MAX);
    let (mut level, mut top) = (0, reach.min(highest(ceilings)));
    while level < top {
        let middle = top - (top - level) / 2;
        (level, top) = if taken(middle) <= extra { (middle, top) } else { (level, middle - 1) };
    }
    let mut rest = extra - taken(level);
    for (value, &ceiling) in values.iter_mut().zip(ceilings) {
        *value = filled(level, *value, ceiling);
        if rest > 0 && *value == level && level < ceiling {
            (*value, rest) = (level + 1, rest - 1);
        }
    }
    rest
}

pub(super) fn sum(amounts: &[i64]) -> i128 {
    amounts.iter().map(|&amount| i128::from(amount)).sum()
}

/// The same on every run, so that a log always reads alike.
fn dice(seed: (u64, usize)) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(seed)
}
