//! An exact search for an arrangement of a gang's members in free room.
//!
//! It fills nodes in order of key, each with as many as fit of the most constrained group, then of
//! the next, and takes the latest member back at a dead end. What it skips never holds the first
//! arrangement in that order, so pruning changes only the number of steps.

mod bound;
mod dead_ends;
mod spots;

use bytemuck::{Pod, Zeroable};

use super::gang::{Attempt, Choice, Group};
use super::planner::{Planner, gang_len};
use super::score::Score;
use crate::matching::{Extent, Tightest, fit};
use crate::state::{Capacity, Mark, Part, State};
use crate::storage::{Stack, tables};
use crate::{Error, Result};
use bound::Bound;
use dead_ends::{DeadEnds, remainder};
use spots::Spots;

/// The most steps of the exact search for one gang. A step tries one member on one node. The bounds
/// that prune the search may take as many again.
pub const ARRANGEMENT_STEPS_MAX: u32 = 1 << 21;

/// A group, by its place in the search's order, and one of its alternatives, the fastest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
struct Way {
    group: u32,
    rank: u32,
}

impl Way {
    const PAST_ALL: Self = Self { group: u32::MAX, rank: 0 };

    fn next_rank(self) -> Self {
        Self { rank: self.rank.wrapping_add(1), ..self }
    }

    fn next_group(self) -> Self {
        Self { group: self.group.wrapping_add(1), rank: 0 }
    }
}

/// A member that is seated.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Move {
    way: Way,
    spot: u32,
    /// Whether its node's members, up to this one, are the same as its twin's.
    mirrors_twin: u32,
}

tables! {
    pub(super) struct Arranger<'a>(capacity: &Capacity) {
        spots: Spots<'a> = capacity.nodes,
        dead_ends: DeadEnds<'a> = capacity.nodes,
        /// One for each of the trial's placements.
        moves: Stack<'a, Move> = gang_len(capacity),
    }
}

/// The steps that are left for trying members, and for bounds.
#[derive(Clone, Copy)]
struct Budget {
    moves: u32,
    bounds: u32,
}

/// Adds a word to a hash, which is wide enough to stand for what went into it.
fn mix(hash: u64, word: u64) -> u64 {
    let mut mixed = (hash ^ word).wrapping_add(0x9E37_79B9_7F4A_7C15);
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ (mixed >> 31)
}

/// A member's alternative of some rank, and its index.
fn ranked(state: &State<'_>, member: u32, rank: u32) -> Result<Option<(Part, u32)>> {
    let mut chosen = None::<(Part, u32)>;
    let before = |a: (Part, u32), b: (Part, u32)| (b.0.speed, a.1) < (a.0.speed, b.1);
    for _ in 0..=rank {
        let (last, mut parts, mut index) = (chosen.take(), state.alternatives_of(member)?, 0);
        while let Some(part) = parts.next(state)? {
            if last.is_none_or(|last| before(last, (part, index)))
                && chosen.is_none_or(|chosen| before((part, index), chosen))
            {
                chosen = Some((part, index));
            }
            index += 1;
        }
        if chosen.is_none() {
            break;
        }
    }
    Ok(chosen)
}

/// Whether an alternative takes of pools only what its member would take in any way, on any node.
fn takes_least_of_pools(state: &State<'_>, member: u32, alternative: u32) -> Result<bool> {
    let (demand, least) =
        (state.requests.demand.line(alternative)?, state.requests.least.line(member)?);
    let mut asks = state.resources.rows.iter().zip(demand.iter().zip(least));
    Ok(asks.all(|(row, (demand, least))| !row.spec.kind.is_pool() || demand == least))
}

impl Planner<'_, '_, '_, '_> {
    /// Leaves an arrangement in the trial, if the gang has one that is found within the budget.
    #[inline(never)]
    pub(super) fn arrange(&mut self) -> Result<bool> {
        self.trial.reset()?;
        self.load_groups(false)?;
        let (state, groups) = (&*self.trial.state, &self.placer.groups);
        // One after another is already the best for like members that have no choice.
        if let [Group { request, .. }] = **groups
            && state.alternative(request, 1)?.is_none()
            && takes_least_of_pools(state, request, request)?
        {
            return Ok(false);
        }
        let mut left = Budget { moves: ARRANGEMENT_STEPS_MAX, bounds: ARRANGEMENT_STEPS_MAX };
        let mut next = self.value_after(None, false)?;
        while let Some(value) = next {
            next = self.value_after(next, false)?;
            self.placer.search.scope.enter_group(value)?;
            // A hard value of the uniform label must leave steps for the later ones.
            let keep = |steps: u32| if value.is_some() { steps / 2 } else { 0 };
            let kept = Budget { moves: keep(left.moves), bounds: keep(left.bounds) };
            let mut lent =
                Budget { moves: left.moves - kept.moves, bounds: left.bounds - kept.bounds };
            if self.list_spots()? && self.fill_spots(&mut lent)? {
                return self.finish_arrangement().map(|()| true);
            }
            self.trial.reset()?;
            left = Budget { moves: kept.moves + lent.moves, bounds: kept.bounds + lent.bounds };
        }
        Ok(false)
    }

    fn fill_spots(&mut self, budget: &mut Budget) -> Result<bool> {
        self.placer.arranger.moves.clear();
        self.placer.arranger.dead_ends.clear();
        let mut bound = self.bound()?;
        let (mut from, mut may_fit) = (Way::default(), self.may_fit(&mut bound, budget)?);
        while budget.moves > 0 {
            if may_fit {
                let floor = self.floor()?;
                if let Some((way, choice)) =
                    self.next_that_fits(from.max(floor.unwrap_or(from)), budget)?
                {
                    self.seat(way, choice, floor == Some(way))?;
                    if self.placer.arranger.moves.len() == self.size as usize {
                        return Ok(true);
                    }
                    from = way;
                    continue;
                }
                let is_used = self.last_move_here().is_some();
                let has_tried_all = from == Way::default() && floor.is_none() && !is_used;
                if (has_tried_all || !self.wastes_room(budget)?) && self.go_to_next_spot()? {
                    from = Way::default();
                    may_fit = !is_used || self.may_fit(&mut bound, budget)?;
                    continue;
                }
            }
            let Some(way) = self.take_back()? else { break };
            (from, may_fit) = (way.next_rank(), true);
        }
        Ok(false)
    }

    fn may_fit(&self, bound: &mut Bound, budget: &mut Budget) -> Result<bool> {
        let (state, groups) = (&*self.trial.state, &self.placer.groups);
        let Arranger { spots, dead_ends, .. } = &self.placer.arranger;
        Ok(!dead_ends.has(remainder(state, groups), spots.place())
            && bound.may_fit(state, spots, groups, &mut budget.bounds)?)
    }

    fn go_to_next_spot(&mut self) -> Result<bool> {
        let Arranger { spots, moves, .. } = &mut self.placer.arranger;
        spots.advance(moves.len() as u32)
    }

    fn last_move_here(&self) -> Option<&Move> {
        let Arranger { spots, moves, .. } = &self.placer.arranger;
        moves.last().filter(|last| last.spot == spots.place())
    }

    /// The way that this node's twin took next, while the two have had the same. An earlier way
    /// would give an arrangement that has failed already with the two nodes swapped.
    fn floor(&self) -> Result<Option<Way>> {
        let Arranger { spots, moves, .. } = &self.placer.arranger;
        let mirrors = self.last_move_here().is_none_or(|last| last.mirrors_twin != 0);
        let Some((twin, first_move)) = spots.twin()?.filter(|_| mirrors) else { return Ok(None) };
        let seated_here = moves.len().wrapping_sub(spots.current()?.first_move as usize);
        let next = moves.get(seated_here.wrapping_add(first_move as usize));
        Ok(Some(next.filter(|next| next.spot == twin).map_or(Way::PAST_ALL, |next| next.way)))
    }

    /// The first way from `way` on in which one more member fits this node.
    fn next_that_fits(
        &mut self,
        mut way: Way,
        budget: &mut Budget,
    ) -> Result<Option<(Way, Choice)>> {
        budget.moves = budget.moves.saturating_sub(1);
        if self.is_one_per_node()? && self.last_move_here().is_some() {
            return Ok(None);
        }
        let (state, placer) = (&*self.trial.state, &mut *self.placer);
        let node = placer.arranger.spots.current()?.node;
        while let Some(group) = placer.groups.get(way.group as usize) {
            budget.moves = budget.moves.saturating_sub(1);
            let wanted =
                (group.seated < group.count).then(|| ranked(state, group.request, way.rank));
            let Some((part, alternative)) = wanted.transpose()?.flatten() else {
                way = way.next_group();
                continue;
            };
            let request = placer.unpacker.open(state, part.request)?;
            if fit(state, node, &request, (Extent::Minimum, u64::MAX), &Tightest)?.is_some() {
                return Ok(Some((way, Choice { part, alternative, node })));
            }
            way = way.next_rank();
        }
        Ok(None)
    }

    /// Whether this node could take one more member at no cost to any other node. That has been
    /// tried, and to go on without it can do no better.
    fn wastes_room(&mut self, budget: &mut Budget) -> Result<bool> {
        let mut from = Way::default();
        while let Some((way, choice)) = self.next_that_fits(from, budget)? {
            let member = self.placer.groups.at(way.group as usize)?.request;
            if takes_least_of_pools(self.trial.state, member, choice.part.request)? {
                return Ok(true);
            }
            from = way.next_rank();
        }
        Ok(false)
    }

    fn seat(&mut self, way: Way, choice: Choice, mirrors_twin: bool) -> Result<()> {
        let group = self.placer.groups.at_mut(way.group as usize)?;
        let number = group.first_number.wrapping_add(group.seated);
        group.seated += 1;
        let unscored =
            Attempt { score: Score::FirstFit, extent: Extent::Minimum, ..self.first_attempt() };
        self.write_member(choice, number, &unscored)?;
        self.trial.set_seated(self.trial.placements().end.wrapping_sub(1), true)?;
        let Arranger { spots, moves, .. } = &mut self.placer.arranger;
        moves
            .push(Move { way, spot: spots.place(), mirrors_twin: mirrors_twin.into() })
            .ok_or(Error::Internal)
    }

    /// Unseats the latest member and goes back to its node.
    fn take_back(&mut self) -> Result<Option<Way>> {
        let Arranger { spots, dead_ends, moves } = &mut self.placer.arranger;
        let Some(Move { way, spot, .. }) = moves.pop() else { return Ok(None) };
        if spot < spots.place() {
            dead_ends.add(remainder(self.trial.state, &self.placer.groups), spot + 1);
        }
        spots.go_back_to(spot)?;
        self.placer.groups.at_mut(way.group as usize)?.seated -= 1;
        let placements = self.trial.placements().end.wrapping_sub(1);
        self.trial.set_seated(placements, false)?;
        let grants = self.trial.rows.placements.at(placements)?.first_grant as usize;
        self.trial.rows.truncate(Mark { placements, grants, ..self.trial.start });
        Ok(Some(way))
    }

    fn finish_arrangement(&mut self) -> Result<()> {
        self.sort_by_member()?;
        self.order_by_domains()?;
        match self.is_elastic && self.task.extent == Extent::Preferred {
            true => self.top_up(Score::FirstFit),
            false => Ok(()),
        }
    }
}
