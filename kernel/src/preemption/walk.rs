//! Taking victims from a lineup, in turn, until there is room.

use bytemuck::{Pod, Zeroable};

use super::ceiling::Reckoning;
use super::lineup::Lineups;
use super::turns::{Turn, Turns};
use super::{Candidate, Eligibility, Lineup, Ranking, Terms};
use crate::fairness::Ledger;
use crate::matching::{Extent, Tightest, fit};
use crate::state::{
    ASKS_MAX, Capacity, NEEDS_MAX, Request, ResourceKind, SLOT, State, Trial, Victim, VictimReason,
    column,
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

/// An amount that must be free.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Want {
    pub amount: i64,
    /// How much of it is still missing.
    lack: i64,
    pub resource: u32,
    padding: u32,
}

tables! {
    pub(crate) struct Evictor<'a>(capacity: &Capacity) {
        pub terms: Terms<'a> = capacity,
        lineups: Lineups<'a> = capacity,
        wants: Stack<'a, Want> = 1 + if capacity.resources < ASKS_MAX + NEEDS_MAX { capacity.resources } else { ASKS_MAX + NEEDS_MAX },
        turns: Column<'a, Turn> = capacity.victims,
        /// The entries that the last walk took.
        taken: Stack<'a, u32> = capacity.victims,
        ;
        /// Whether amounts alone cannot tell that the request fits.
        needs_matching: bool,
        counts_victims: bool,
    }
}

impl Evictor<'_> {
    fn begin(&mut self, state: &State<'_>, rule: &Eligibility<'_, '_>, ranking: Ranking) {
        self.lineups.revalidate(state, rule);
        self.wants.clear();
        (self.needs_matching, self.counts_victims) = (false, ranking == Ranking::FewestVictims);
    }

    fn want(&mut self, resource: u32, amount: i64) -> Result<()> {
        self.wants.push(Want { amount, lack: amount, resource, padding: 0 }).ok_or(Error::Internal)
    }

    /// Prepares for calls of [`Self::clear_node`] with one plain request.
    pub fn aim(
        &mut self,
        state: &State<'_>,
        request: u32,
        rule: &Eligibility<'_, '_>,
        ranking: Ranking,
    ) -> Result<()> {
        self.begin(state, rule, ranking);
        let amounts =
            state.requests.least.line(request)?.iter().zip(state.requests.demand.line(request)?);
        for (resource, (&least, _)) in (0..).zip(amounts).filter(|(_, (_, demand))| **demand > 0) {
            let kind = state.resources.kind(resource)?;
            self.needs_matching |= kind != ResourceKind::AMOUNT;
            if least > 0 && !kind.is_pool() {
                self.want(resource, least)?;
            }
        }
        if state.nodes.blocks.iter().any(|block| block.capped != 0) {
            self.want(SLOT, 1)
        } else {
            Ok(())
        }
    }

    /// Those of `among` in a block where making room might take less than `bound`.
    #[inline(always)]
    pub fn screen(
        &mut self,
        state: &mut State<'_>,
        nodes: (u32, u64),
        rule: &Eligibility<'_, '_>,
        bound: Toll,
    ) -> Result<u64> {
        let victims_max =
            if self.counts_victims && bound.price == 0 { bound.victims } else { u32::MAX };
        let reckoning =
            Reckoning { wants: &self.wants, priority: self.terms.priority, victims_max };
        self.lineups.screen(state, nodes, rule, &reckoning)
    }

    /// What it takes for the request to fit a node on which it does not fit now, if that is less
    /// than `bound`.
    #[inline(always)]
    pub fn clear_node(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        (node, request): (u32, &Request<'_>),
        rule: &mut Eligibility<'_, '_>,
        bound: Toll,
    ) -> Result<Option<Toll>> {
        let lineup = self.lineups.of_node(trial.state, node, rule)?;
        for want in self.wants.iter_mut() {
            want.lack = want.amount - trial.state.nodes.free(want.resource, node)?;
        }
        let node_key = *trial.state.nodes.keys.at(node)?;
        if !self.needs_matching {
            return self.walk(lineup, node_key, bound, |_, _| Ok(true));
        }
        let (trial, mut lifted) = (&mut Trial::new(trial.state, trial.rows, false), 0);
        trial.mute();
        self.walk(lineup, node_key, bound, |taken, candidates| {
            for &entry in taken.since(core::mem::replace(&mut lifted, taken.len())) {
                lift(trial, candidates.at(entry)?)?;
            }
            Ok(fit(trial.state, node, request, (Extent::Minimum, u64::MAX), &Tightest)?.is_some())
        })
    }

    /// [`Self::clear_node`] with no bound, out of line.
    #[inline(never)]
    pub fn clear_node_again(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        target: (u32, &Request<'_>),
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Option<Toll>> {
        self.clear_node(trial, target, rule, Toll::NO_ROOM)
    }

    /// What it takes to free `lack` of a pool from its holders on some nodes, if that is less
    /// than `bound`.
    pub fn clear_pool(
        &mut self,
        state: &State<'_>,
        (pool, lack, nodes): (u32, i64, core::ops::Range<u32>),
        (rule, ranking): (&mut Eligibility<'_, '_>, Ranking),
        bound: Toll,
    ) -> Result<Option<Toll>> {
        self.begin(state, rule, ranking);
        self.want(pool, lack)?;
        let node_key = state.nodes.keys.get(nodes.start as usize).copied().unwrap_or_default();
        let lineup = self.lineups.of_holders(state, pool, nodes, rule)?;
        self.walk(lineup, node_key, bound, |_, _| Ok(true))
    }

    /// Whether a walk could beat a bound of price 0, given that the `lower` entries of lower
    /// priority go first and that none after them is larger than the largest.
    #[inline(always)]
    fn could_win(&self, lineup: Lineup, lower: u32, bound: Toll) -> Result<bool> {
        let (Lineups { candidates, frees, ceilings, .. }, mut is_worse) = (&self.lineups, false);
        for candidate in candidates.span(lineup.start as usize, lower as usize)? {
            let queue = self.terms.standings.at(candidate.queue)?;
            is_worse |= candidate.impact_exceeds(queue, bound.impact);
        }
        let others = bound.victims.saturating_sub(lower + u32::from(is_worse));
        let mut suffices = true;
        for want in self.wants.iter() {
            let mut freed = ceilings.largest(lineup, want.resource)?.saturating_mul(others.into());
            for entry in lineup.start..lineup.start + lower {
                freed = freed.saturating_add(*frees.at(entry, column(want.resource))?);
            }
            suffices &= freed >= want.lack;
        }
        Ok(suffices)
    }

    /// Takes entries until nothing is lacking and `fits` agrees, or `bound` is out of reach.
    #[inline(always)]
    fn walk(
        &mut self,
        lineup: Lineup,
        node_key: u64,
        bound: Toll,
        mut fits: impl FnMut(&Stack<'_, u32>, &Column<'_, Candidate>) -> Result<bool>,
    ) -> Result<Option<Toll>> {
        let (priority, counts_victims) = (self.terms.priority, self.counts_victims);
        let steps = self.lineups.steps.span(lineup.start as usize, lineup.len as usize)?;
        let lower = steps.iter().take_while(|step| step.priority < priority).count();
        if self.counts_victims
            && bound.price == 0
            && lower < bound.victims as usize
            && !self.could_win(lineup, lower as u32, bound)?
        {
            return Ok(None);
        }
        let Self { terms, lineups, wants, turns, taken, .. } = self;
        let (Lineups { candidates, frees, ceilings, .. }, wants) = (&*lineups, &mut **wants);
        let steps = lineups.steps.span(lineup.start as usize, lineup.len as usize)?;
        let (lower, equal) = steps.split_at_checked(lower).ok_or(Error::Internal)?;
        let (mut toll, mut is_worse) = (Toll { node_key, ..Toll::default() }, false);
        taken.clear();
        for tier in [(lineup.start, lower), (lineup.start + lower.len() as u32, equal)] {
            for entry in Turns::new(turns, tier, terms)? {
                let candidate = candidates.at(entry)?;
                let queue = terms.standings.at(candidate.queue)?;
                toll.price = toll.price.saturating_add(candidate.price_for(priority, queue));
                toll.victims += u32::from(counts_victims);
                is_worse |= candidate.impact_exceeds(queue, bound.impact);
                let spent = toll.victims + u32::from(is_worse);
                if (toll.price, spent) > (bound.price, bound.victims) {
                    return Ok(None);
                }
                taken.push(entry).ok_or(Error::Internal)?;
                let (more, mut lacking, mut hopeless) =
                    (bound.victims.wrapping_sub(spent), false, false);
                for want in wants.iter_mut() {
                    want.lack -= frees.at(entry, column(want.resource))?;
                    lacking |= want.lack > 0;
                    hopeless |= want.lack
                        > ceilings.largest(lineup, want.resource)?.saturating_mul(more.into());
                }
                if hopeless & counts_victims & (toll.price == bound.price) {
                    return Ok(None);
                } else if !lacking {
                    toll.impact = largest_impact(taken, candidates, terms)?;
                    if toll >= bound {
                        return Ok(None);
                    } else if fits(taken, candidates)? {
                        return Ok(Some(toll));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Makes victims of what the last walk took. `cause` names the displacer.
    pub fn evict_taken(
        &self,
        trial: &mut Trial<'_, '_, '_>,
        ledger: &Ledger<'_>,
        cause: &Victim,
    ) -> Result<()> {
        let own = ledger.standings.at(self.terms.queue)?;
        for &entry in self.taken.iter() {
            let candidate = self.lineups.candidates.at(entry)?;
            let (now, before) =
                (self.terms.standings.at(candidate.queue)?, ledger.standings.at(candidate.queue)?);
            let named = trial.state.victim_for(candidate.index)?;
            let victim = Victim {
                displacer_key: cause.displacer_key,
                for_member: cause.for_member,
                cost: candidate.cost,
                price: candidate.price_for(self.terms.priority, now),
                impact: candidate.impact(now),
                queue_cost: before.cost,
                queue_share: before.share,
                displacer_cost: own.cost,
                displacer_share: own.share,
                reason: if candidate.priority < self.terms.priority {
                    VictimReason::PRIORITY
                } else {
                    VictimReason::FAIR_SHARE
                },
                shrinks: candidate.shrinks().into(),
                requeued: (named.requeued.is_set() && !candidate.shrinks()).into(),
                ..named
            };
            trial.rows.victims.push(victim).ok_or(Error::PlanFull)?;
            lift(trial, candidate)?;
        }
        Ok(())
    }
}

fn largest_impact(
    taken: &[u32],
    candidates: &Column<'_, Candidate>,
    terms: &Terms<'_>,
) -> Result<u64> {
    taken.iter().try_fold(0, |largest: u64, &entry| {
        let candidate = candidates.at(entry)?;
        Ok(largest.max(candidate.impact(terms.standings.at(candidate.queue)?)))
    })
}

fn lift(trial: &mut Trial<'_, '_, '_>, candidate: &Candidate) -> Result<()> {
    match candidate.shrinks() {
        true => trial.lift(candidate.index),
        false => trial.lift_job(trial.state.jobs.members.at(candidate.index)?.job),
    }
}
