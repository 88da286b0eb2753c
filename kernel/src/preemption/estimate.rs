//! A walk on rough amounts, which leaves a node as soon as it cannot win.

use bytemuck::{Pod, Zeroable};

use super::contest::Contest;
use super::entry::Rough;
use super::lineup::{Lineup, Lineups};
use super::shelf::Shelf;
use super::turns::{Front, Turns};
use super::{Terms, Toll};
use crate::Result;
use crate::fairness::COST_MAX;
use crate::state::{BLOCK, State};
use crate::storage::{bit, ones};

/// An amount that must be free.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Want {
    pub amount: i64,
    /// How much of it is missing before a walk.
    short: i64,
    /// How much is still missing, at least.
    lack: i64,
    /// No less than any one of the lineup's entries frees.
    largest: i64,
    pub resource: u32,
    padding: u32,
}

impl Want {
    pub fn new(resource: u32, amount: i64) -> Self {
        Self { amount, resource, ..Self::zeroed() }
    }

    #[inline(always)]
    fn is_surely_met(&self) -> bool {
        self.short <= 0 || self.lack + Rough::error_of(self.short - self.lack) <= 0
    }
}

/// The fewest victims that could make room.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub victims: u32,
    /// Whether they are certain to.
    pub is_sure: bool,
}

/// What the victims so far come to.
#[derive(Clone, Copy, Default)]
struct Spent {
    price: u64,
    victims: u32,
    /// Whether their impact would lose at the bound's price and number of victims.
    is_worse: bool,
}

/// What a node must beat.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub bound: Toll,
    pub counts_victims: bool,
    /// No node can do with fewer victims at the bound's price.
    pub victims_min: u32,
}

pub(super) struct Estimator<'e, 'a> {
    pub terms: &'e Terms<'a>,
    pub lineups: &'e Lineups<'a>,
    pub fronts: &'e mut [Front],
    pub goal: Goal,
}

impl Estimator<'_, '_> {
    /// Takes entries until their rough amounts suffice; `None` once the bound is out of reach.
    #[inline(always)]
    pub fn estimate(
        self,
        (lineup, node_key): (Lineup, u64),
        wants: &mut [Want],
        free: impl Fn(u32) -> Option<i64>,
    ) -> Option<Estimate> {
        let Self { terms, lineups: Lineups { shelf, ceilings, .. }, fronts, goal } = self;
        let bound = goal.bound;
        let (entries, mut spent) = (shelf.entries_of(lineup.run).ok()?, Spent::default());
        let losing_impact = bound.impact.saturating_add((node_key < bound.node_key).into());
        for want in wants.iter_mut() {
            want.short = want.amount - free(want.resource)?;
            (want.lack, want.largest) =
                (want.short, ceilings.largest(lineup.place, want.resource)?);
        }

        // If the lower priorities are few and do not suffice, all of them go, in whatever order.
        let last_allowed = entries.get(bound.victims.saturating_sub(1) as usize);
        let mut skips_lower =
            last_allowed.is_none_or(|last| last.priority >= terms.priority) && !lineup.skips_gangs;
        if skips_lower {
            // A run of one queue is added up. That is no more than the cost so far, and often all of it.
            let (mut previous, mut run) = (0, 0);
            while let Some(entry) = entries.get(spent.victims as usize)
                && entry.priority < terms.priority
            {
                let queue = terms.standings.get(entry.queue as usize)?;
                run = (entry.cost() + if entry.queue == previous { run } else { 0 }).min(COST_MAX);
                previous = entry.queue;
                spent.is_worse |= entry.victim(0, run).impact_reaches(queue, losing_impact);
                take(wants, shelf.frees.line(lineup.run.start + spent.victims).ok()?)?;
                spent.victims += 1;
            }
            if !is_lacking(wants) {
                (skips_lower, spent) = (false, Spent::default());
                wants.iter_mut().for_each(|want| want.lack = want.short);
            } else if spent.loses(wants, goal) {
                return None;
            }
        }

        let mut turns = Turns::new(fronts, (lineup, entries), terms, skips_lower);
        loop {
            let victim = turns.next()?;
            let queue = terms.standings.get(victim.queue as usize)?;
            spent.price = spent.price.saturating_add(victim.price_for(terms.priority, queue));
            spent.victims += 1;
            spent.is_worse |= victim.impact_reaches(queue, losing_impact);
            take(wants, shelf.frees.line(lineup.run.start + victim.index).ok()?)?;
            if spent.loses(wants, goal) {
                return None;
            } else if !is_lacking(wants) {
                let is_sure = wants.iter().all(Want::is_surely_met);
                return Some(Estimate { victims: spent.victims, is_sure });
            }
        }
    }
}

/// The fewest victims that could make room in a cluster that branches.
#[inline(never)]
pub(super) fn estimate_by_contest(
    (state, mut contest): (&State<'_>, Contest<'_, '_>),
    (shelf, lineup): (&Shelf<'_>, Lineup),
    wants: &mut [Want],
    free: &dyn Fn(u32) -> Option<i64>,
) -> Option<Estimate> {
    for want in wants.iter_mut() {
        want.short = want.amount - free(want.resource)?;
        want.lack = want.short;
    }
    let mut victims = 0;
    while victims == 0 || is_lacking(wants) {
        take(wants, shelf.frees.line(lineup.run.start + contest.next(state)?.index).ok()?)?;
        victims += 1;
    }
    Some(Estimate { victims, is_sure: wants.iter().all(Want::is_surely_met) })
}

/// Those of some nodes in a block on which any walk as long as the bound's takes a lower priority
/// with more impact than the bound's.
#[inline(always)]
pub(super) fn sift(
    shelf: &Shelf<'_>,
    terms: &Terms<'_>,
    (block, nodes): (u32, u64),
    bound: Toll,
) -> Result<u64> {
    let (standings, mut ruled_out) = (&*terms.standings, 0);
    for lane in ones(nodes) {
        let (mut mild, mut harsh) = (0, 0);
        for entry in shelf.entries_of(shelf.run(block * BLOCK + lane)?)? {
            let Some(queue) = standings.get(entry.queue as usize) else { break };
            if entry.priority >= terms.priority || mild >= bound.victims {
                break;
            }
            let is_harsh = entry.victim(0, entry.cost()).impact_reaches(queue, bound.impact + 1);
            (mild, harsh) = (mild + u32::from(!is_harsh), harsh + u32::from(is_harsh));
        }
        ruled_out |= if (harsh > 0) & (mild < bound.victims) { bit(lane) } else { 0 };
    }
    Ok(ruled_out)
}

#[inline(always)]
fn take(wants: &mut [Want], frees: &[Rough]) -> Option<()> {
    for want in wants {
        want.lack -= frees.get(want.resource as usize)?.get();
    }
    Some(())
}

#[inline(always)]
fn is_lacking(wants: &[Want]) -> bool {
    let mut any = false;
    for want in wants {
        any |= want.lack > 0;
    }
    any
}

impl Spent {
    /// Whether they lose to the bound, with the fewest more that could meet the wants.
    #[inline(always)]
    fn loses(&self, wants: &[Want], Goal { bound, counts_victims, victims_min }: Goal) -> bool {
        if self.price != bound.price || !counts_victims {
            return self.price > bound.price || (self.price == bound.price && self.is_worse);
        }
        let more = i64::from(bound.victims) - i64::from(self.victims) - i64::from(self.is_worse);
        let mut loses = (more < 0) | (self.is_worse & (bound.victims <= victims_min));
        for want in wants {
            loses |= i128::from(want.lack) > i128::from(want.largest) * i128::from(more);
        }
        loses
    }
}
