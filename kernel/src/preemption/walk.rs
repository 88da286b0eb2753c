//! Taking victims from a lineup, in turn, until there is room.

use bytemuck::{Pod, Zeroable};

use super::lineup::{Lineups, Step};
use super::terms::BARRED;
use super::{Candidate, Eligibility, FairnessTest, Lineup, Ranking, Terms};
use crate::fairness::Ledger;
use crate::matching::{Extent, Tightest, fit};
use crate::state::{
    ASKS_MAX, Capacity, NEEDS_MAX, Request, ResourceKind, SLOT, State, Trial, Victim, VictimReason,
    column,
};
use crate::storage::{Stack, sort_by, tables};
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
struct Want {
    amount: i64,
    /// How much of it is still missing.
    lack: i64,
    resource: u32,
    padding: u32,
}

/// An entry that has not had its turn.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Turn {
    level: i64,
    entry: u64,
}

/// Most walks end within a few victims, for which a scan each is cheaper than one sort.
const SCANS_MAX: usize = 12;

tables! {
    pub(crate) struct Evictor<'a>(capacity: &Capacity) {
        pub terms: Terms<'a> = capacity,
        lineups: Lineups<'a> = capacity,
        wants: Stack<'a, Want> = 1 + if capacity.resources < ASKS_MAX + NEEDS_MAX { capacity.resources } else { ASKS_MAX + NEEDS_MAX },
        turns: Stack<'a, Turn> = capacity.victims,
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
        if lineup.len == 0 {
            return Ok(None);
        }
        for want in self.wants.iter_mut() {
            want.lack = want.amount - trial.state.nodes.free(want.resource, node)?;
        }
        let tiers = self.tiers(lineup)?;
        if bound.price == 0
            && self.counts_victims
            && !self.could_suffice(node, tiers[0], bound.victims)?
        {
            return Ok(None);
        }
        let node_key = *trial.state.nodes.keys.at(node)?;
        if !self.needs_matching {
            return self.walk(tiers, node_key, bound, |_| Ok(true));
        }
        let (mark, mut lifted) = (trial.lift_mark(), 0);
        let toll = self.walk(tiers, node_key, bound, |evictor| {
            for &entry in evictor.taken.since(core::mem::replace(&mut lifted, evictor.taken.len()))
            {
                lift(trial, evictor.lineups.candidates.at(entry)?)?;
            }
            Ok(fit(trial.state, node, request, (Extent::Minimum, u64::MAX), &Tightest)?.is_some())
        });
        trial.lower_to(mark)?;
        toll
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
        self.walk(self.tiers(lineup)?, node_key, bound, |_| Ok(true))
    }

    /// The entries of lower priority than the job's, and the rest.
    #[inline(always)]
    fn tiers(&self, lineup: Lineup) -> Result<[Lineup; 2]> {
        let lower = self
            .steps(lineup)?
            .iter()
            .take_while(|step| step.priority < self.terms.priority)
            .count() as u32;
        Ok([
            Lineup { len: lower, ..lineup },
            Lineup { start: lineup.start + lower, len: lineup.len - lower },
        ])
    }

    #[inline(always)]
    fn steps(&self, lineup: Lineup) -> Result<&[Step]> {
        self.lineups.steps.span(lineup.start as usize, lineup.len as usize)
    }

    /// Whether the first `count` victims might free enough: those of lower priority, and after
    /// them none larger than the node's largest.
    #[inline(always)]
    fn could_suffice(&self, node: u32, lower: Lineup, count: u32) -> Result<bool> {
        let (others, mut suffices) = (i64::from(count.saturating_sub(lower.len)), true);
        for want in self.wants.iter() {
            let mut freed =
                self.lineups.largest.at(node, column(want.resource))?.saturating_mul(others);
            for entry in lower.start..lower.start + lower.len {
                freed = freed.saturating_add(*self.lineups.frees.at(entry, column(want.resource))?);
            }
            suffices &= freed >= want.lack;
        }
        Ok(suffices)
    }

    /// Takes entries until nothing is lacking and `fits` agrees, or the toll reaches `bound`.
    #[inline(always)]
    fn walk(
        &mut self,
        tiers: [Lineup; 2],
        node_key: u64,
        bound: Toll,
        mut fits: impl FnMut(&Self) -> Result<bool>,
    ) -> Result<Option<Toll>> {
        let mut toll = Toll { node_key, ..Toll::default() };
        self.taken.clear();
        for (is_equal, tier) in [false, true].into_iter().zip(tiers) {
            self.line_up(tier, is_equal)?;
            let mut scans = 0;
            while let Some(entry) = self.next_turn(&mut scans) {
                let candidate = self.lineups.candidates.at(entry)?;
                let queue = self.terms.standings.at(candidate.queue)?;
                let was_above = queue.cost > queue.share + (candidate.cost_so_far - candidate.cost);
                if is_equal && !was_above && self.terms.test == Some(FairnessTest::Shares) {
                    continue;
                }
                toll.price =
                    toll.price.saturating_add(candidate.price_for(self.terms.priority, queue));
                toll.victims += u32::from(self.counts_victims);
                if (toll.price, toll.victims) > (bound.price, bound.victims) {
                    return Ok(None);
                }
                self.taken.push(entry).ok_or(Error::Internal)?;
                let mut lacking = false;
                for want in self.wants.iter_mut() {
                    want.lack -= self.lineups.frees.at(entry, column(want.resource))?;
                    lacking |= want.lack > 0;
                }
                if !lacking {
                    toll.impact = self.impact()?;
                    if toll >= bound {
                        return Ok(None);
                    } else if fits(self)? {
                        return Ok(Some(toll));
                    }
                }
                if self.counts_victims && (toll.price, toll.victims) == (bound.price, bound.victims)
                {
                    return Ok(None);
                }
            }
        }
        Ok(None)
    }

    /// Notes the level at which each entry of a tier would leave its queue.
    #[inline(always)]
    fn line_up(&mut self, tier: Lineup, is_equal: bool) -> Result<()> {
        self.turns.clear();
        let steps = self.lineups.steps.span(tier.start as usize, tier.len as usize)?;
        for (entry, step) in (u64::from(tier.start)..)
            .zip(steps)
            .take_while(|(_, step)| step.priority <= self.terms.priority)
        {
            let level = self.terms.levels.at(step.queue)?[usize::from(is_equal)];
            self.turns
                .push(Turn { level: level.saturating_sub(step.fall), entry })
                .ok_or(Error::Internal)?;
        }
        Ok(())
    }

    /// The highest level goes next, and among equals the earliest entry.
    #[inline(always)]
    fn next_turn(&mut self, scans: &mut usize) -> Option<u32> {
        *scans += 1;
        if *scans > SCANS_MAX {
            if *scans == SCANS_MAX + 1 {
                sort_by(&mut self.turns, |a, b| (a.level, b.entry) < (b.level, a.entry));
            }
            return self
                .turns
                .pop()
                .filter(|turn| turn.level != BARRED)
                .map(|turn| turn.entry as u32);
        }
        let (mut highest, mut place) = (BARRED, usize::MAX);
        for (index, turn) in self.turns.iter().enumerate() {
            place = core::hint::select_unpredictable(turn.level > highest, index, place);
            highest = highest.max(turn.level);
        }
        let turn = self.turns.get_mut(place)?;
        turn.level = BARRED;
        Some(turn.entry as u32)
    }

    #[inline]
    fn impact(&self) -> Result<u64> {
        self.taken.iter().try_fold(0, |largest: u64, &entry| {
            let candidate = self.lineups.candidates.at(entry)?;
            Ok(largest.max(candidate.impact(self.terms.standings.at(candidate.queue)?)))
        })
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

fn lift(trial: &mut Trial<'_, '_, '_>, candidate: &Candidate) -> Result<()> {
    match candidate.shrinks() {
        true => trial.lift(candidate.index),
        false => trial.lift_job(trial.state.jobs.members.at(candidate.index)?.job),
    }
}
