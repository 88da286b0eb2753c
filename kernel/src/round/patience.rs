//! When a job may look for victims, and how much lost work its queue's share is worth.
//!
//! A queue is *owed* while one of its first jobs would leave it within its share, and *starved*
//! while it is owed and holds less than half of that.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::{Pass, Rounds};
use crate::calendar::NEVER;
use crate::fairness::cost_in;
use crate::preemption::FairnessTest;
use crate::state::{Capacity, RequestId};
use crate::storage::{Column, tables};
use crate::{Error, Result};

/// A job's searches for victims since it began to wait.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Searches {
    /// The visit in which it last looked among lower priorities.
    pub visit: u64,
    /// If other victims might have done, the count of changes at that time, plus one.
    pub missed: u64,
    /// If a judge vetoed a victim, when it looks again.
    pub again: u64,
    /// When it last looked on behalf of its queue's share, plus one.
    pub time: u64,
    /// The count of changes at that time, if only a change could make another search succeed.
    pub changes: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Debt {
    /// The review after the last at which the queue was owed.
    next_review: u64,
    owed_since: u64,
    /// [`NEVER`] if it was not starved.
    starved_since: u64,
    /// Its cost with one more job of a request, and the sum of the counters that this depends on.
    request: RequestId,
    stamp: u64,
    cost_with_job: u64,
}

tables! {
    pub(super) struct Patience<'a>(capacity: &Capacity) {
        debts: Column<'a, Debt> = capacity.queues,
        ;
        /// The number of rounds that have ended.
        reviews: u64,
    }
}

impl Patience<'_> {
    pub fn forget(&mut self, queue: u32) {
        if let Some(debt) = self.debts.get_mut(queue as usize) {
            *debt = Debt::zeroed();
        }
    }
}

impl Pass<'_, '_, '_, '_> {
    #[inline(always)]
    pub(super) fn may_evict(&self) -> bool {
        self.rounds.settings.preempt && !self.state.jobs.yielding.is_empty()
    }

    /// Whether a lane's first job is due to look for victims of either sort.
    #[inline(always)]
    pub(super) fn may_search(&mut self, job: u32) -> Result<bool> {
        Ok(self.may_search_by_priority(job)? || self.may_search_for_a_share(job)?)
    }

    #[inline(always)]
    pub(super) fn may_search_by_priority(&self, job: u32) -> Result<bool> {
        let (searches, progress) = (&self.rounds.records.at(job)?.searches, &self.rounds.progress);
        let pauses = searches.missed == progress.changes + 1 && self.is_early();
        Ok(self.state.jobs.yielding.any_below(self.state.jobs.rows.at(job)?.spec.priority)
            && searches.visit != progress.visit
            && !pauses)
    }

    #[inline(always)]
    pub(super) fn may_search_for_a_share(&mut self, job: u32) -> Result<bool> {
        let changes = self.rounds.records.at(job)?.searches.changes;
        Ok(self.has_rival_queues()
            && self.next_search_for_a_share(job)? <= self.state.now
            && !(changes == self.rounds.progress.changes && self.is_early())
            && self.is_owed(job)?)
    }

    /// Stakes grow at different rates, so a search that failed could succeed at any time. It waits
    /// for a change or for the next call, so that no answer depends on when the host calls.
    #[inline(always)]
    fn is_early(&self) -> bool {
        self.state.now < self.rounds.progress.next_call
    }

    /// When a job's patience ends for its queue's being starved, and for its being owed. A queue
    /// whose jobs keep starting can be owed for days at little harm, so the job must have waited too.
    #[inline(always)]
    fn deadlines(&self, job: u32) -> Result<[u64; 2]> {
        let Rounds { patience, settings, records, .. } = &*self.rounds;
        let debt = patience.debts.at(self.state.jobs.rows.at(job)?.queue())?;
        if debt.next_review <= patience.reviews {
            return Ok([NEVER; 2]);
        }
        let owed_since = debt.owed_since.max(records.at(job)?.waits_since);
        Ok([(debt.starved_since, settings.starved_ticks), (owed_since, settings.owed_ticks)]
            .map(|(since, ticks)| if ticks == 0 { NEVER } else { since.saturating_add(ticks) }))
    }

    /// Whether a job would take its queue past its share with room that a queue within its share
    /// waits for, only for that queue to evict for it.
    pub(super) fn would_overreach(&mut self, job: u32) -> Result<bool> {
        if !self.may_evict() || !self.has_rival_queues() || self.is_owed(job)? {
            return Ok(false);
        }
        let (backlog, mut last) = (&self.rounds.backlog, None);
        let own = *backlog.lanes.rows.at(backlog.lane_of(job)?.ok_or(Error::Internal)?)?;
        let urgency = backlog.claim(job)?.urgency;
        while let Some(lane) = self.rounds.backlog.lanes.next_of(own.class, last)? {
            let other = *self.rounds.backlog.lanes.rows.at(lane)?;
            let front = other.front.get().ok_or(Error::Internal)?;
            if self.rounds.backlog.claim(front)?.urgency > urgency {
                break;
            } else if other.queue != own.queue
                && !self.placer.ledger.is_above_its_share(self.state, other.queue)?
                && self.cost_of(front)? <= self.placer.ledger.share(self.state, other.queue)?
            {
                return Ok(true);
            }
            last = Some(lane);
        }
        Ok(false)
    }

    /// At once, and then after each pause and at each of its queue's deadlines.
    #[inline(always)]
    fn next_search_for_a_share(&self, job: u32) -> Result<u64> {
        let Some(last) = self.rounds.records.at(job)?.searches.time.checked_sub(1) else {
            return Ok(0);
        };
        let deadlines = self.deadlines(job)?.into_iter().filter(|&time| time > last);
        Ok(deadlines.fold(self.rounds.settings.retry_after(last), u64::min))
    }

    /// Whether a job would leave its queue within its share or guarantee. Other tests than shares ask nothing.
    #[inline]
    fn is_owed(&mut self, job: u32) -> Result<bool> {
        if self.placer.rules.test != FairnessTest::Shares || self.is_guaranteed(job)? {
            return Ok(true);
        }
        let (state, row) = (&*self.state, self.state.jobs.rows.at(job)?);

        let debt = self.rounds.patience.debts.at_mut(row.queue())?;
        let stamp = state.queues.rows.at(row.queue())?.revision + state.resources.costs_epoch;
        let request = state.requests.rows.id(row.request())?;
        if (debt.request, debt.stamp) != (request, stamp) {
            let amounts = state
                .queues
                .allocation(row.queue())?
                .zip(state.requests.demand.line(row.request())?);
            debt.cost_with_job =
                cost_in(state, amounts.map(|(held, &more)| held.saturating_add(more as u64)));
            (debt.request, debt.stamp) = (request, stamp);
        }
        Ok(debt.cost_with_job <= self.placer.ledger.share(state, row.queue())?)
    }

    pub(super) fn is_below_half(&mut self, queue: u32) -> Result<bool> {
        let ledger = &mut self.placer.ledger;
        Ok(2 * ledger.cost(self.state, queue)? < ledger.share(self.state, queue)?)
    }

    /// The most work that an owed job's victims may lose: its own cost for as long as it has
    /// waited. `None` once its queue's patience has ended.
    pub(super) fn credit(&mut self, job: u32) -> Result<Option<f64>> {
        let (row, settings, now) =
            (*self.state.jobs.rows.at(job)?, self.rounds.settings, self.state.now);
        let [starved, owed] = self.deadlines(job)?;
        if settings.owed_ticks == 0
            || self.is_guaranteed(job)?
            || owed <= now
            || ((settings.starved_ticks == 0 || starved <= now)
                && self.is_below_half(row.queue())?)
        {
            return Ok(None);
        }
        let waited = now.saturating_sub(self.rounds.records.at(job)?.waits_since);
        Ok(Some(self.cost_of(job)? as f64 * waited as f64))
    }

    fn cost_of(&self, job: u32) -> Result<u64> {
        let demand = self.state.requests.demand.line(self.state.jobs.rows.at(job)?.request())?;
        Ok(cost_in(self.state, demand.iter().map(|&amount| amount as u64)))
    }

    /// At the end of a round, starts and stops the queues' clocks. Returns when a search for
    /// victims could next succeed if nothing changes.
    #[inline(always)]
    pub(super) fn review_owed_queues(&mut self) -> Result<u64> {
        self.rounds.patience.reviews += 1;
        if self.may_evict() { self.review_first_jobs() } else { Ok(NEVER) }
    }

    fn review_first_jobs(&mut self) -> Result<u64> {
        let (review, now, mut last) = (self.rounds.patience.reviews, self.state.now, None);
        let (mut next_for_a_share, mut next_by_priority, mut priority_max) =
            (NEVER, NEVER, i32::MIN);
        while let Some(lane) = self.rounds.backlog.lanes.rows.next(last) {
            let job = self.rounds.backlog.first_of(lane)?;
            let (queue, priority) =
                self.state.jobs.rows.at(job).map(|row| (row.queue(), row.spec.priority))?;
            (priority_max, last) = (priority.max(priority_max), Some(lane));
            // Any change may lead a search that missed to other victims.
            let (searches, progress) =
                (&self.rounds.records.at(job)?.searches, &self.rounds.progress);
            if searches.visit == progress.visit && (1..=progress.changes).contains(&searches.missed)
            {
                next_by_priority = now;
            } else if searches.again > now
                && (searches.visit == progress.visit || searches.missed == progress.changes + 1)
            {
                next_by_priority = next_by_priority.min(searches.again);
            }
            if !self.has_rival_queues() || !self.is_owed(job)? {
                continue;
            }
            let (is_starved, debt) =
                (self.is_below_half(queue)?, self.rounds.patience.debts.at_mut(queue)?);
            if core::mem::replace(&mut debt.next_review, review + 1) < review {
                (debt.owed_since, debt.starved_since) = (now, NEVER);
            }
            debt.starved_since = if is_starved { debt.starved_since.min(now) } else { NEVER };
            let time = self.next_search_for_a_share(job)?;
            if time > now
                && self.rounds.records.at(job)?.searches.changes != self.rounds.progress.changes
            {
                next_for_a_share = next_for_a_share.min(time);
            }
        }
        let (progress, by_shares) =
            (&self.rounds.progress, self.placer.rules.test == FairnessTest::Shares);
        // Other tests drop a plan that names a job which has just started, and try no other.
        if progress.new_offer_priority_min.is_some_and(|least| least < priority_max)
            || (!by_shares && progress.starts > 0 && last.is_some())
        {
            next_by_priority = now;
        }
        if next_for_a_share < NEVER
            && by_shares
            && !self.placer.ledger.might_any_yield(self.state)?
        {
            next_for_a_share = NEVER;
        }
        let run_min = self.placer.rules.run_min_ticks;
        let ripe = if run_min > 0 {
            self.rounds.stakes.next_to_ripen(self.state, priority_max, run_min)?
        } else {
            NEVER
        };
        Ok(next_for_a_share.min(next_by_priority).min(ripe))
    }
}
