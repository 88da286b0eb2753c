//! Making room for one member: which pool holders and which node's jobs yield.

use super::gang::{Attempt, Choice, Failure};
use super::planner::{Placer, Planner};
use crate::fairness::cost_in;
use crate::matching::{Basis, block_passing, short_pools, vectorised};
use crate::preemption::{FairnessTest, Reach, Toll};
use crate::state::{BLOCK, Job, ResourceKind, Victim, VictimReason};
use crate::storage::ones;
use crate::{Error, Result};

/// A gang makes about this many searches of the whole cluster, however large it is.
const SEARCHES_MAX: u32 = 64;
/// A search that need not look at every block compares at least this many.
const WINDOW_BLOCKS_MIN: u32 = 4;

/// Room for one plain request, whose victims are in the trial.
#[derive(Clone, Copy)]
struct Room {
    node: u32,
    price: u64,
    victims: usize,
}

impl Planner<'_, '_, '_, '_> {
    /// Writes a member's rows and victims. Of its alternatives, it takes the one with the lowest
    /// price, then the fewest victims that cannot be spared, then the highest speed.
    pub(super) fn write_with_victims(
        &mut self,
        request: u32,
        number: u32,
        attempt: &Attempt,
    ) -> Result<Result<(), Failure>> {
        let Some(reach) = attempt.reach else { return Ok(Err(Failure::NoRoom)) };
        let cause =
            Victim { displacer_key: self.task.job.key, for_member: number, ..Victim::default() };
        let before = (self.trial.lift_mark(), self.trial.rows.victims.len());
        let (mut best, mut failure) = (None::<(Room, Choice)>, Failure::NoRoom);
        let (mut parts, mut alternative) = (self.trial.state.alternatives_of(request)?, 0);
        let mut next = parts.next(self.trial.state)?;
        while let Some(part) = next {
            next = parts.next(self.trial.state)?;
            if let Some(mut room) = self.make_room(part.request, attempt, reach, &cause)? {
                if self.placer.rules.spare && room.victims > 1 && (best.is_some() || next.is_some())
                {
                    room.victims -= self.count_needless((part.request, room.node), before.1)?;
                }
                let is_best = best.is_none_or(|(best, choice)| {
                    (room.price, room.victims, choice.part.speed)
                        < (best.price, best.victims, part.speed)
                });
                let choice = Choice { part, alternative, node: room.node };
                if !self.is_worth(part.request, room.price, attempt)? {
                    failure = Failure::Unfair;
                } else if is_best && next.is_none() {
                    return self.write_member(choice, number, attempt).map(Ok);
                } else if is_best {
                    best = Some((room, choice));
                }
            }
            self.put_back(before)?;
            alternative += 1;
        }
        let Some((_, choice)) = best else { return Ok(Err(failure)) };
        match self.make_room(choice.part.request, attempt, reach, &cause)? {
            Some(Room { node, .. }) => {
                self.write_member(Choice { node, ..choice }, number, attempt).map(Ok)
            }
            None => Ok(Err(failure)),
        }
    }

    fn put_back(&mut self, (lift_mark, victims): (usize, usize)) -> Result<()> {
        self.trial.rows.victims.truncate(victims);
        self.trial.lower_to(lift_mark)
    }

    pub(super) fn is_worth(&self, request: u32, price: u64, attempt: &Attempt) -> Result<bool> {
        let is_tested = price > 0 && attempt.test == Some(FairnessTest::MemberGain);
        Ok(!is_tested || self.placer.rules.is_improvement(self.cost_of(request)?, price))
    }

    fn cost_of(&self, request: u32) -> Result<u64> {
        let state = &*self.trial.state;
        Ok(cost_in(state, state.requests.demand.line(request)?.iter().map(|&amount| amount as u64)))
    }

    /// Pools go first, since their holders' room may be all that is needed. A machine pool is
    /// taken from another node only if no node that has it will do.
    fn make_room(
        &mut self,
        request: u32,
        attempt: &Attempt,
        reach: Reach,
        cause: &Victim,
    ) -> Result<Option<Room>> {
        let before = self.trial.rows.victims.len();
        for kind in [ResourceKind::POOL, ResourceKind::MACHINE_POOL] {
            let unchanged = self.trial.rows.victims.len();
            if !self.free_pools(request, kind, attempt, reach, cause)? {
                break;
            }
            let freed_any = self.trial.rows.victims.len() > unchanged;
            let mut node = if freed_any { self.search(request, attempt)? } else { None };
            if node.is_none() && (freed_any || kind == ResourceKind::POOL) {
                node = self.clear_best_node(request, attempt, reach, cause)?;
            }
            if let Some(node) = node {
                let victims = self.trial.rows.victims.since(before);
                let price =
                    victims.iter().fold(0, |sum: u64, victim| sum.saturating_add(victim.price));
                return Ok(Some(Room { node, price, victims: victims.len() }));
            }
        }
        Ok(None)
    }

    /// Evicts holders until no pool of one kind is short, and says whether that worked.
    pub(super) fn free_pools(
        &mut self,
        request: u32,
        kind: ResourceKind,
        attempt: &Attempt,
        reach: Reach,
        cause: &Victim,
    ) -> Result<bool> {
        let Self { trial, placer, options, task, .. } = self;
        let Placer { unpacker, evictor, ledger, rules, offer, .. } = &mut **placer;
        let rule = &mut task.eligibility(reach, offer, rules, options);
        let request = unpacker.open(trial.state, request)?;
        while let Some(index) = ones(short_pools(trial.state, &request, kind)?).next() {
            let (state, ask) =
                (&*trial.state, request.amounts.get(index as usize).ok_or(Error::Internal)?);
            let mut target = (
                ask.resource,
                ask.min as i64 - state.resources.rows.at(ask.resource)?.free,
                0..state.nodes.rows.end(),
            );
            if kind == ResourceKind::MACHINE_POOL {
                let mut best = Toll::NO_ROOM;
                for node in target.2.clone() {
                    let users = trial.state.nodes.free(ask.resource, node)?;
                    let whole_node = (ask.resource, users, node..node + 1);
                    if users > 0
                        && let Some(toll) = evictor.clear_pool(
                            trial,
                            whole_node.clone(),
                            (rule, attempt.ranking),
                            best,
                        )?
                    {
                        (best, target) = (toll, whole_node);
                    }
                }
                if best == Toll::NO_ROOM {
                    return Ok(false);
                }
            }
            if evictor.clear_pool(trial, target, (rule, attempt.ranking), Toll::NO_ROOM)?.is_none()
            {
                return Ok(false);
            }
            evictor.evict_taken(trial, ledger, cause)?;
        }
        Ok(true)
    }

    /// Evicts from the node where that takes the least.
    fn clear_best_node(
        &mut self,
        slot: u32,
        attempt: &Attempt,
        reach: Reach,
        cause: &Victim,
    ) -> Result<Option<u32>> {
        let Self { trial, placer, options, task, size, window_start, .. } = self;
        let Placer { unpacker, evictor, ledger, rules, offer, search, .. } = &mut **placer;
        let rule = &mut task.eligibility(reach, offer, rules, options);
        let (request, scope) = (&unpacker.open(trial.state, slot)?, &search.scope);
        evictor.aim(trial.state, slot, rule, attempt.ranking)?;
        let blocks = scope.block_count(trial.state);
        let window = if attempt.is_probe && *size == 1 {
            1
        } else if rules.retry && *size > SEARCHES_MAX {
            (blocks * SEARCHES_MAX / (*size).max(1)).max(WINDOW_BLOCKS_MIN)
        } else {
            blocks
        };

        let (mut bound, mut best, mut seen) = (Toll::NO_ROOM, None, 0);
        // Once the best takes few victims, the search looks only for fewer, which ceilings rule out
        // on most nodes. It then goes back to where it found the best, for as many with less impact.
        let (mut found_at, mut end) = (0, None);
        vectorised(
            !search.scalar_only,
            #[inline(always)]
            || loop {
                if seen >= end.unwrap_or(if best.is_some() { window.min(blocks) } else { blocks }) {
                    if end.is_some() || evictor.fewer_than(bound, rule).is_none() {
                        return Ok(());
                    }
                    evictor.note_fewest(bound.victims);
                    (end, seen) = (Some(seen), found_at);
                }
                let block = scope.block((*window_start + seen) % blocks.max(1));
                let mut open = scope.open(trial.state, block)?;
                while open != 0 {
                    let mut limit = evictor.fewer_than(bound, rule).unwrap_or(bound);
                    let screened = evictor.screen(trial.state, (block, open), rule, limit)?;
                    open =
                        block_passing(trial.state, request, block, Basis::Empty, screened.hopeful)?;
                    while let Some(node) = ones(open).next().map(|lane| block * BLOCK + lane) {
                        open &= open - 1;
                        if let Some(toll) =
                            evictor.clear_node(trial, (node, &screened, request), rule, limit)?
                        {
                            (bound, best, found_at) = (toll, Some((node, screened)), seen);
                            let old = core::mem::replace(
                                &mut limit,
                                evictor.fewer_than(bound, rule).unwrap_or(bound),
                            );
                            if limit.price == 0 && (old.price, old.victims) != (0, limit.victims) {
                                // The ceilings may now rule out more of the rest.
                                break;
                            }
                        }
                    }
                }
                seen += 1;
            },
        )?;
        *window_start = (*window_start + seen) % blocks.max(1);
        let Some((node, screened)) = best else { return Ok(None) };
        // Walking the winner again is cheaper than keeping the victims of each that led.
        if evictor.clear_node_again(trial, (node, &screened, request), rule)?.is_none() {
            return Ok(None);
        }
        evictor.evict_taken(trial, ledger, cause).map(|()| Some(node))
    }

    /// Counts a plain request, and the victims from `first_victim` on, in their queues' costs.
    pub(super) fn move_standings(&mut self, request: u32, first_victim: usize) -> Result<()> {
        let Job { queue, .. } = self.task.job;
        let cost = self.cost_of(request)?;
        let terms = &mut self.placer.evictor.terms;
        terms.adjust(queue.slot(), cost as i64)?;
        let mut victims = self.trial.rows.victims.since(first_victim).iter();
        victims.try_for_each(|victim| terms.adjust(victim.queue.slot(), -(victim.cost as i64)))
    }

    pub(super) fn evicts_for_a_share(&self) -> bool {
        let mut victims = self.trial.rows.victims.since(self.trial.start.victims).iter();
        victims.any(|victim| victim.reason == VictimReason::FAIR_SHARE)
    }
}
