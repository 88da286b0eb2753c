//! The order in which a lineup yields in a cluster that branches. Each leaf puts its next entry
//! forward, and each queue above passes on that of the child which would be left the highest.

use bytemuck::{Pod, Zeroable};

use super::entry::Entry;
use super::{Candidate, FairnessTest, Terms};
use crate::fairness::{COST_MAX, level_above};
use crate::state::State;
use crate::storage::{Column, Link, Stack, tables};

/// A leaf's next entry.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entrant {
    /// The level at which it leaves the last queue that it has come through.
    level: u64,
    place: u32,
    /// The queue that it has got to; none once it has lost.
    at: Link,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tally {
    /// The cost of the entries that have been taken from it or beneath it.
    lost: u64,
    /// The best of its children's entrants so far.
    leader: Link,
    padding: u32,
}

tables! {
    pub(super) struct Arena<'a>(queues: usize) {
        entrants: Stack<'a, Entrant> = queues,
        tallies: Column<'a, Tally> = queues,
    }
}

pub(super) struct Contest<'t, 'a> {
    arena: &'t mut Arena<'a>,
    entries: &'t [Entry],
    terms: &'t Terms<'a>,
    skips_gangs: bool,
}

impl<'t, 'a> Contest<'t, 'a> {
    pub fn new(
        arena: &'t mut Arena<'a>,
        (entries, skips_gangs): (&'t [Entry], bool),
        terms: &'t Terms<'a>,
    ) -> Self {
        arena.entrants.clear();
        for (place, entry) in (0..).zip(entries).filter(|(_, entry)| entry.leads()) {
            // There is a row for every queue.
            _ = arena.entrants.push(Entrant { place, ..Entrant::zeroed() });
            for (queue, _) in terms.path(entry.queue) {
                arena.tallies.get_mut(queue as usize).into_iter().for_each(|own| own.lost = 0);
            }
        }
        Self { arena, entries, terms, skips_gangs }
    }

    /// The cost that a queue has left.
    fn cost(&self, queue: u32) -> Option<u64> {
        let lost = self.arena.tallies.at(queue).ok()?.lost;
        Some(self.terms.standings.at(queue).ok()?.cost.saturating_sub(lost))
    }

    /// Whether a leaf's jobs may still yield to their own priority.
    fn is_exposed(&self, leaf: u32) -> bool {
        let is_above =
            |queue| self.cost(queue) > self.terms.standings.at(queue).ok().map(|it| it.share);
        let mut apart = self.terms.path(leaf).take_while(|(_, fork)| fork.is_own == 0);
        leaf != self.terms.queue
            && self.terms.test.is_some_and(|test| {
                test != FairnessTest::Shares || apart.all(|(queue, _)| is_above(queue))
            })
    }

    /// The first entry of a leaf, from a place on, that may yield.
    fn yielding_from(&self, state: &State<'_>, mut place: usize) -> Option<(usize, &'t Entry)> {
        loop {
            let (entry, priority) = (self.entries.get(place)?, self.terms.priority);
            let is_equal = entry.priority == priority;
            if entry.priority > priority || (is_equal && !self.is_exposed(entry.queue)) {
                return None;
            }
            let is_covered =
                is_equal && state.is_covered(state.jobs.members.at(entry.member).ok()?.job);
            if !(is_covered || (self.skips_gangs && entry.is_whole_gang())) {
                return Some((place, entry));
            }
            place = entry.next(place, self.entries)?;
        }
    }

    /// Drops the leaves that have nothing more to yield. Returns the depth of the deepest, and whether
    /// any has a lower priority.
    fn line_up(&mut self, state: &State<'_>) -> Option<(u16, bool)> {
        let (mut count, mut depth, mut has_lower) = (0, 0, false);
        for index in 0..self.arena.entrants.len() {
            let place = self.arena.entrants.get(index)?.place;
            let Some((place, entry)) = self.yielding_from(state, place as usize) else { continue };
            *self.arena.entrants.get_mut(count)? =
                Entrant { level: 0, place: place as u32, at: Link::to(entry.queue) };
            for (queue, fork) in self.terms.path(entry.queue) {
                self.arena.tallies.at_mut(queue).ok()?.leader = Link::NONE;
                depth = depth.max(fork.depth);
            }
            (count, has_lower) = (count + 1, has_lower || entry.priority < self.terms.priority);
        }
        self.arena.entrants.truncate(count);
        Some((depth, has_lower))
    }

    /// The entrant that gets to the top.
    fn winner(&mut self, state: &State<'_>) -> Option<usize> {
        let ((deepest, has_lower), mut top) = (self.line_up(state)?, Link::NONE);
        for depth in (0..=deepest).rev() {
            for index in 0..self.arena.entrants.len() {
                let Entrant { place, at, .. } = *self.arena.entrants.get(index)?;
                let (Some(queue), entry) = (at.get(), self.entries.get(place as usize)?) else {
                    continue;
                };
                let fork = self.terms.forks.at(queue).ok()?;
                if fork.depth != depth || (has_lower && entry.priority >= self.terms.priority) {
                    continue;
                }
                let weight = self.terms.standings.at(queue).ok()?.weight;
                let level =
                    level_above(self.cost(queue)?.saturating_sub(entry.cost()), fork.floor, weight);
                let Arena { entrants, tallies } = &mut *self.arena;
                *entrants.get_mut(index)? = Entrant { level, place, at: fork.parent };
                let leader = tallies
                    .get_mut(fork.parent.get().map_or(usize::MAX, |it| it as usize))
                    .map_or(&mut top, |own| &mut own.leader);
                let wins = |other: &Entrant| (level, other.place) > (other.level, place);
                let loser = match leader
                    .get()
                    .is_none_or(|other| entrants.get(other as usize).is_some_and(wins))
                {
                    true => core::mem::replace(leader, Link::to(index as u32))
                        .get()
                        .map(|it| it as usize),
                    false => Some(index),
                };
                loser
                    .and_then(|loser| entrants.get_mut(loser))
                    .into_iter()
                    .for_each(|it| it.at = Link::NONE);
            }
        }
        top.get().map(|index| index as usize)
    }

    /// The next victim, with its place in the lineup as its index.
    #[inline(never)]
    pub fn next(&mut self, state: &State<'_>) -> Option<Candidate> {
        let winner = self.winner(state)?;
        let place = &mut self.arena.entrants.get_mut(winner)?.place;
        let (own, entry) = (*place as usize, self.entries.get(*place as usize)?);
        *place = entry.next(own, self.entries).map_or(u32::MAX, |next| next as u32);
        for (queue, _) in self.terms.path(entry.queue) {
            let lost = &mut self.arena.tallies.at_mut(queue).ok()?.lost;
            *lost = (*lost + entry.cost()).min(COST_MAX);
        }
        Some(entry.victim(own, self.arena.tallies.at(entry.queue).ok()?.lost))
    }
}
