//! Evicting to stay within a cap or limit, which is freed like a pool that is short.

use super::Pass;
use super::caps::{Asked, Counted};
use super::eviction::Hunt;
use super::stakes::Offered;
use crate::calendar::NEVER;
use crate::state::{Bound, LIMIT_GROUP_MAX, Mark, Owner, State, Victim, VictimReason};
use crate::storage::bit;
use crate::{Error, Result};

/// The caps and limits that a job's minimums would pass.
#[derive(Clone, Copy, Default)]
pub(super) struct Holders {
    /// A bit for each of its limits, in their order.
    limits: [u64; LIMIT_GROUP_MAX / 64],
    /// The highest such queue, beneath which the others lie.
    queue: Option<u32>,
}

impl Holders {
    pub fn has_limits(&self) -> bool {
        self.limits.iter().any(|&bits| bits != 0)
    }

    pub fn any(&self) -> bool {
        self.queue.is_some() || self.has_limits()
    }

    /// `None` if another job is not held to one of the limits. Otherwise whether it comes first.
    #[inline]
    pub fn admit(&self, state: &State<'_>, job: u32, other: u32) -> Result<Option<bool>> {
        if !self.has_limits() {
            return self
                .queue
                .map_or(Ok(true), |queue| state.counts_in(other, Owner::Queue(queue)))
                .map(Some);
        }
        for (place, Bound { owner, .. }) in (0..).zip(state.each_bound_of(job)?) {
            let holds =
                self.limits.get(place as usize / 64).is_some_and(|bits| bits & bit(place) != 0);
            if holds && !state.is_held_to(other, owner)? {
                return Ok(None);
            }
        }
        Ok(Some(true))
    }
}

impl Pass<'_, '_, '_, '_> {
    pub(super) fn holders_of(&mut self, job: u32) -> Result<Holders> {
        let (mut bounds, mut holders, mut place) =
            (self.state.bounds_of(job)?, Holders::default(), 0);
        let terms = (Asked::Least, self.counted_for(job, NEVER)?);
        while let Some(bound) = bounds.next(self.state)? {
            match bound.owner {
                _ if self.excess_over(bound, job, terms)?.is_none() => {}
                Owner::Queue(queue) => holders.queue = Some(queue),
                Owner::Limit(_) => {
                    *holders.limits.get_mut(place as usize / 64).ok_or(Error::Internal)? |=
                        bit(place)
                }
            }
            place += 1;
        }
        Ok(holders)
    }

    /// Adds the victims that must go for a job to stay within its caps and limits, and says whether
    /// that is enough and fair.
    pub(super) fn evict_for_caps(
        &mut self,
        hunt: &Hunt,
        planned: Mark,
        until: u64,
    ) -> Result<bool> {
        if !self.state.is_bounded(hunt.job)? {
            return Ok(true);
        }
        let counted = Counted { without: Some(planned), ..self.counted_for(hunt.job, until)? };
        let (terms, first, mut seen) =
            ((Asked::Planned(planned), counted), self.rows.victims.len(), 0);
        let is_over =
            |pass: &mut Self| Ok(pass.excess_where(hunt.job, terms, &|_, _| Ok(true))?.is_some());
        let mut must_go_on = is_over(self)?;
        while must_go_on {
            if self.offer(hunt, seen + 1)? == seen {
                return Ok(false);
            }
            let Offered { job, ends } = *self.rounds.stakes.offers.at(seen)?;
            seen += 1;
            let helps = |pass: &Self, bound: &Bound| pass.state.is_held_to(job, bound.owner);
            if ends != 0
                && self.rows.since(planned).victims.iter().all(|victim| victim.job.slot() != job)
                && self.excess_where(hunt.job, terms, &helps)?.is_some()
                && let Some(victim) = self.victim_for_caps(hunt, job, planned)?
            {
                self.rows.victims.push(victim).ok_or(Error::PlanFull)?;
                must_go_on = is_over(self)?;
            }
        }
        for index in (first..self.rows.victims.len()).rev() {
            let victim = core::mem::take(self.rows.victims.at_mut(index)?);
            if is_over(self)? {
                *self.rows.victims.at_mut(index)? = victim;
            }
        }
        self.rows.victims.retain_from(first, |victim| *victim != Victim::default());
        if self
            .rows
            .victims
            .since(first)
            .iter()
            .all(|victim| victim.reason != VictimReason::FAIR_SHARE)
        {
            return Ok(true);
        }
        let (queue, grants) =
            (self.state.jobs.rows.at(hunt.job)?.queue(), self.rows.grants.since(planned.grants));
        Ok((hunt.reach.is_guaranteed
            && self.placer.ledger.guarantees_grants(self.state, queue, grants)?)
            || self.placer.brings_shares_nearer(self.state, queue, self.rows, planned)?)
    }

    /// `None` if the rules of preemption protect the job.
    fn victim_for_caps(&mut self, hunt: &Hunt, job: u32, planned: Mark) -> Result<Option<Victim>> {
        let (state, ledger) = (&*self.state, &mut self.placer.ledger);
        let (own, displacer) =
            (&state.jobs.rows.at(job)?.spec, &state.jobs.rows.at(hunt.job)?.spec);
        let stays = |&member: &u32| state.jobs.members.at(member).is_ok_and(|row| row.leaving == 0);
        let first = state.members(job)?.find(stays).ok_or(Error::Internal)?;
        let lost = |queue| {
            let victims = self.rows.victims.since(planned.victims).iter();
            let beneath = victims
                .filter(|it| state.counts_in(it.job.slot(), Owner::Queue(queue)) == Ok(true));
            beneath.fold(0, |sum: u64, victim| sum.saturating_add(victim.cost))
        };
        let is_equal = own.priority == displacer.priority;
        ledger.refresh(state, None)?;
        if (state.jobs.members.at(first)?.in_yielding_gang != 0 && !self.placer.rules.gangs_yield)
            || self.rounds.stakes.is_oversize(state, job)?
            || (is_equal
                && !hunt.reach.is_guaranteed
                && !ledger.is_exposed(state, (own.queue, displacer.queue), lost))
        {
            return Ok(None);
        }
        let (queue, other) =
            (ledger.standings.at(own.queue)?, ledger.standings.at(displacer.queue)?);
        Ok(Some(Victim {
            displacer_key: displacer.key,
            cost: self.rounds.stakes.cost(job)?,
            queue_cost: queue.cost,
            queue_share: queue.share,
            displacer_cost: other.cost,
            displacer_share: other.share,
            reason: if is_equal { VictimReason::FAIR_SHARE } else { VictimReason::PRIORITY },
            ..state.victim_for(first)?
        }))
    }
}
