//! Taking victims from a lineup, in turn, until there is room. A walk on rough amounts rules most
//! nodes out, and only one that could win is walked again exactly.

use super::ceiling::{FIRST_MAX, Reckoning};
use super::contest::{Arena, Contest};
use super::entry::Entry;
use super::estimate::{Estimate, Estimator, Goal, Want, estimate_by_contest, sift};
use super::lineup::{Lineup, Lineups, Screened};
use super::turns::{Front, Turns};
use super::{Candidate, Eligibility, Ranking, Terms};
use crate::fairness::Ledger;
use crate::matching::{Extent, Tightest, fit};
use crate::state::{
    ASKS_MAX, Align, BLOCK, Capacity, NEEDS_MAX, Request, ResourceKind, SLOT, State, Trial, Victim,
    least,
};
use crate::storage::{Column, Stack, tables};
use crate::{Error, Result};

/// What making room takes. Lower is better, field by field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Toll {
    pub price: u64,
    /// 0 when the ranking does not count them.
    pub victims: u32,
    pub impact: u64,
    pub node_key: u64,
}

impl Toll {
    pub(crate) const NO_ROOM: Self =
        Self { price: u64::MAX, victims: u32::MAX, impact: u64::MAX, node_key: u64::MAX };
}

tables! {
    pub(crate) struct Evictor<'a>(capacity: &Capacity) {
        pub terms: Terms<'a> = capacity,
        pub(super) lineups: Lineups<'a> = capacity,
        wants: Stack<'a, Want> = least(capacity.resources, ASKS_MAX + NEEDS_MAX),
        fronts: Column<'a, Front> = capacity.queues.saturating_add(2),
        arena: Arena<'a> = capacity.queues.saturating_add(1),
        ;
        /// The lineup of the last walk that made room, and how many it took.
        taken: (Lineup, u32),
        /// Whether amounts alone cannot tell that the request fits.
        needs_matching: bool,
        counts_victims: bool,
        /// No node can do with fewer victims at a price of 0.
        victims_min: u32,
    }
}

/// A lineup's entries, in the order in which they yield.
enum Victims<'t, 'a> {
    Flat(Turns<'t>),
    Branching(Contest<'t, 'a>),
}

impl<'t, 'a> Victims<'t, 'a> {
    #[inline(always)]
    fn new(
        (fronts, arena): (&'t mut [Front], &'t mut Arena<'a>),
        (lineup, entries): (Lineup, &'t [Entry]),
        terms: &'t Terms<'a>,
    ) -> Self {
        match terms.is_branching {
            true => Self::Branching(Contest::new(arena, (entries, lineup.skips_gangs), terms)),
            false => Self::Flat(Turns::new(fronts, (lineup, entries), terms, false)),
        }
    }

    #[inline(always)]
    fn next(&mut self, state: &State<'_>) -> Option<Candidate> {
        match self {
            Self::Flat(turns) => turns.next(),
            Self::Branching(contest) => contest.next(state),
        }
    }
}

impl Evictor<'_> {
    fn begin(
        &mut self,
        state: &State<'_>,
        rule: &Eligibility<'_, '_>,
        ranking: Ranking,
    ) -> Result<()> {
        self.wants.clear();
        self.victims_min = 1;
        self.terms.rank_queues(state)?;
        (self.needs_matching, self.counts_victims) = (false, ranking == Ranking::FewestVictims);
        self.lineups.revalidate(state, rule)
    }

    fn want(&mut self, resource: u32, amount: i64) -> Result<()> {
        self.wants.push(Want::new(resource, amount)).ok_or(Error::Internal)
    }

    /// Prepares for calls of [`Self::clear_node`] with one plain request.
    pub fn aim(
        &mut self,
        state: &State<'_>,
        request: u32,
        rule: &Eligibility<'_, '_>,
        ranking: Ranking,
    ) -> Result<()> {
        self.begin(state, rule, ranking)?;
        self.needs_matching =
            state.is_exclusive(request)? || state.align_of(request)? != Align::Float;
        let amounts =
            state.requests.least.line(request)?.iter().zip(state.requests.demand.line(request)?);
        for (resource, (&least, _)) in (0..).zip(amounts).filter(|(_, (_, demand))| **demand > 0) {
            let kind = state.resources.kind(resource)?;
            self.needs_matching |= kind != ResourceKind::AMOUNT;
            if least > 0 && !kind.is_pool() {
                self.want(resource, least)?;
            }
        }
        Ok(())
    }

    /// What only fewer victims can beat, if that is worth a search of its own.
    #[inline(always)]
    pub fn fewer_than(&self, bound: Toll, rule: &Eligibility<'_, '_>) -> Option<Toll> {
        let is_few = bound.price == 0
            && (self.victims_min + 1..=FIRST_MAX as u32 + 1).contains(&bound.victims);
        let are_kept = rule.judge.is_none() && rule.offer.is_none() && !rule.reach.spare_members;
        let victims = bound.victims.wrapping_sub(1);
        (is_few && are_kept).then_some(Toll { price: 0, victims, ..Toll::NO_ROOM })
    }

    /// Call once no node has done with fewer victims.
    pub fn note_fewest(&mut self, victims: u32) {
        self.victims_min = victims;
    }

    /// Those of `among` in a block where making room might take less than `bound`.
    #[inline(always)]
    pub fn screen(
        &mut self,
        state: &mut State<'_>,
        nodes: (u32, u64),
        rule: &Eligibility<'_, '_>,
        bound: Toll,
    ) -> Result<Screened> {
        let victims_max =
            if self.counts_victims && bound.price == 0 { bound.victims } else { u32::MAX };
        let reckoning =
            Reckoning { wants: &self.wants, priority: self.terms.priority, victims_max };
        let mut screened = self.lineups.screen(state, nodes, rule, &reckoning)?;
        if victims_max == self.victims_min && bound.impact < u64::MAX {
            let ruled_out =
                sift(&self.lineups.shelf, &self.terms, (nodes.0, screened.plain), bound)?;
            screened.hopeful &= !ruled_out;
        }
        Ok(screened)
    }

    /// What it takes for the request to fit a screened node on which it does not fit now, if that
    /// is less than `bound`.
    #[inline(always)]
    pub fn clear_node(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        (node, screened, request): (u32, &Screened, &Request<'_>),
        rule: &mut Eligibility<'_, '_>,
        bound: Toll,
    ) -> Result<Option<Toll>> {
        let lineup = self.lineups.of_node(trial.state, (node, screened), rule)?;
        let (nodes, node_key) = (&trial.state.nodes, *trial.state.nodes.keys.at(node)?);
        let estimate = self.estimate(
            trial.state,
            (lineup, node_key),
            bound,
            #[inline(always)]
            |resource| nodes.free(resource, node).ok(),
        );
        let Some(mut estimate) = estimate else { return Ok(None) };
        estimate.is_sure &= !self.needs_matching && trial.state.nodes.free(SLOT, node)? >= 0;
        let fits = |state: &State<'_>| {
            Ok(fit(state, node, request, (Extent::Minimum, u64::MAX), &Tightest)?.is_some())
        };
        // All that the walk lifts is put back, which is no change to catch up with.
        let reshuffled = trial.state.nodes.blocks.at(node / BLOCK)?.reshuffled;
        let toll = self.confirm(trial, (lineup, node_key), (estimate, bound), &fits)?;
        trial.state.nodes.blocks.at_mut(node / BLOCK)?.reshuffled = reshuffled;
        Ok(toll)
    }

    /// [`Self::clear_node`] with no bound, out of line.
    #[inline(never)]
    pub fn clear_node_again(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        target: (u32, &Screened, &Request<'_>),
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Option<Toll>> {
        self.clear_node(trial, target, rule, Toll::NO_ROOM)
    }

    /// What it takes to free `lack` of a pool from its holders on some nodes, if that is less
    /// than `bound`. Those of a machine pool are one node, which must give it up.
    pub fn clear_pool(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        (pool, lack, nodes): (u32, i64, core::ops::Range<u32>),
        (rule, ranking): (&mut Eligibility<'_, '_>, Ranking),
        bound: Toll,
    ) -> Result<Option<Toll>> {
        let (state, node) = (&*trial.state, nodes.start);
        self.begin(state, rule, ranking)?;
        self.want(pool, lack)?;
        let node_key = state.nodes.keys.get(node as usize).copied().unwrap_or_default();
        let lineup = self.lineups.of_holders(state, pool, nodes, rule)?;
        let Some(estimate) = self.estimate(trial.state, (lineup, node_key), bound, |_| Some(0))
        else {
            return Ok(None);
        };
        let enough = state.resources.rows.at(pool)?.free + lack;
        let is_freed = |state: &State<'_>| match state.resources.kind(pool)? {
            ResourceKind::POOL => Ok(state.resources.rows.at(pool)?.free >= enough),
            _ => Ok(state.nodes.free(pool, node)? == 0),
        };
        self.confirm(trial, (lineup, node_key), (estimate, bound), &is_freed)
    }

    #[inline(always)]
    fn estimate(
        &mut self,
        state: &State<'_>,
        target: (Lineup, u64),
        bound: Toll,
        free: impl Fn(u32) -> Option<i64>,
    ) -> Option<Estimate> {
        let Self { terms, lineups, wants, fronts, arena, counts_victims, victims_min, .. } = self;
        if terms.is_branching {
            let (shelf, (lineup, _)) = (&lineups.shelf, target);
            let contest = Contest::new(
                arena,
                (shelf.entries_of(lineup.run).ok()?, lineup.skips_gangs),
                terms,
            );
            return estimate_by_contest((state, contest), (shelf, lineup), wants, &free);
        }
        let goal = Goal { bound, counts_victims: *counts_victims, victims_min: *victims_min };
        let estimator = Estimator { terms, lineups, fronts, goal };
        // The same walk, with its sums in registers when their number is known.
        match **wants {
            [a, b] => estimator.estimate(target, &mut [a, b], free),
            [a, b, c] => estimator.estimate(target, &mut [a, b, c], free),
            _ => estimator.estimate(target, wants, free),
        }
    }

    /// The exact toll of a node whose estimate beats `bound`, if that does too.
    #[inline(never)]
    fn confirm(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        target: (Lineup, u64),
        (estimate, bound): (Estimate, Toll),
        is_enough: &dyn Fn(&State<'_>) -> Result<bool>,
    ) -> Result<Option<Toll>> {
        // Lifting is slow, so it waits until the fewest victims are known to beat the bound.
        let hoped = Estimate { is_sure: true, ..estimate };
        match self.walk(trial, target, (hoped, bound), is_enough)? {
            Some(_) if !estimate.is_sure => self.walk(trial, target, (estimate, bound), is_enough),
            toll => Ok(toll),
        }
    }

    /// Takes entries until `is_enough`, or `bound` is out of reach.
    #[inline(never)]
    fn walk(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        (lineup, node_key): (Lineup, u64),
        (estimate, bound): (Estimate, Toll),
        is_enough: &dyn Fn(&State<'_>) -> Result<bool>,
    ) -> Result<Option<Toll>> {
        let trial = &mut Trial::new(trial.state, trial.rows, false);
        trial.mute();
        let (terms, entries) = (&self.terms, self.lineups.shelf.entries_of(lineup.run)?);
        let mut turns = Victims::new((&mut self.fronts, &mut self.arena), (lineup, entries), terms);
        let (mut toll, mut victims) = (Toll { node_key, ..Toll::default() }, 0);
        while let Some(victim) = turns.next(trial.state) {
            let queue = terms.standings.at(victim.queue)?;
            victims += 1;
            toll.price = toll.price.saturating_add(victim.price_for(terms.priority, queue));
            toll.victims += u32::from(self.counts_victims);
            toll.impact = toll.impact.max(victim.impact(queue));
            if toll >= bound {
                break;
            } else if !estimate.is_sure {
                lift(trial, entries.get(victim.index as usize).ok_or(Error::Internal)?)?;
            }
            if victims >= estimate.victims && (estimate.is_sure || is_enough(trial.state)?) {
                self.taken = (lineup, victims);
                return Ok(Some(toll));
            }
        }
        Ok(None)
    }

    /// Makes victims of what the last walk took. `cause` names the displacer.
    pub fn evict_taken(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        ledger: &Ledger<'_>,
        cause: &Victim,
    ) -> Result<()> {
        let (terms, (lineup, count)) = (&self.terms, self.taken);
        let entries = self.lineups.shelf.entries_of(lineup.run)?;
        let mut turns = Victims::new((&mut self.fronts, &mut self.arena), (lineup, entries), terms);
        for _ in 0..count {
            let candidate = turns.next(trial.state).ok_or(Error::Internal)?;
            let entry = entries.get(candidate.index as usize).ok_or(Error::Internal)?;
            let victim = terms.victim(
                (trial.state, ledger),
                &candidate,
                (entry.member, entry.shrinks()),
                cause,
            )?;
            trial.rows.victims.push(victim).ok_or(Error::PlanFull)?;
            lift(trial, entry)?;
        }
        Ok(())
    }
}

fn lift(trial: &mut Trial<'_, '_, '_>, entry: &Entry) -> Result<()> {
    match entry.is_whole_gang() {
        true => trial.lift_job(trial.state.jobs.members.at(entry.member)?.job),
        false => trial.lift(entry.member),
    }
}
