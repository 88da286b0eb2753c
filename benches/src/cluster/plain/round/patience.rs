//! When a job looks for victims, and with what credit.

use schedlet::{FairnessTest, JobState};

use super::super::Plan;
use super::eviction::Grounds;
use super::{Look, Miss, Pass};

impl Pass<'_> {
    pub(super) fn tests_shares(&self) -> bool {
        self.plain.rules.test == FairnessTest::Shares
    }

    fn may_look_for_a_share(&self) -> bool {
        self.may_look() && self.is_fair() && self.plain.queue_count() > 1
    }

    fn may_look(&self) -> bool {
        self.rounds.settings.preempt && self.plain.yielding.iter().any(|&members| members > 0)
    }

    fn share(&self, queue: usize) -> u64 {
        self.shares.standings[queue].share
    }

    fn is_owed(&self, job: usize) -> bool {
        let (queue, shape) = (self.queue(job), &self.plain.job(job).shape);
        let with_it = |r| self.plain.queues[queue].allocation(r).saturating_add(shape.demand(r));
        !self.tests_shares()
            || self.is_guaranteed(job)
            || self.plain.cost(with_it) <= self.share(queue)
    }

    pub(super) fn holds_under_half(&self, queue: usize) -> bool {
        2 * self.cost_of_queue(queue) < self.share(queue)
    }

    pub(super) fn would_overreach(&self, job: usize) -> bool {
        let priority = |job| self.plain.job(job).spec.priority;
        let is_wronged = |&front: &usize| {
            let (queue, shape) = (self.queue(front), &self.plain.job(front).shape);
            let cost = self.plain.cost(|resource| shape.demand(resource));
            queue != self.queue(job)
                && self.share_a_class(front, job)
                && priority(front) >= priority(job)
                && self.cost_of_queue(queue).max(cost) <= self.share(queue)
        };
        self.may_look_for_a_share() && !self.is_owed(job) && self.fronts.iter().any(is_wronged)
    }

    /// When a job's queue will have been owed, and starved, for long enough.
    fn deadlines(&self, job: usize) -> [Option<u64>; 2] {
        let (history, settings) = (&self.rounds.histories[self.queue(job)], &self.rounds.settings);
        let owed_since = history.owed_since.map(|since| since.max(self.ticket(job).credit_since));
        [(owed_since, settings.owed_ticks), (history.starved_since, settings.starved_ticks)]
            .map(|(since, ticks)| Some(since?.saturating_add(ticks)).filter(|_| ticks > 0))
    }

    fn credit(&self, job: usize) -> f64 {
        let (queue, settings) = (self.queue(job), &self.rounds.settings);
        let [owed, starved] =
            self.deadlines(job).map(|time| time.is_some_and(|time| time <= self.now));
        let is_starved = (starved || settings.starved_ticks == 0) && self.holds_under_half(queue);
        let is_due = owed || settings.owed_ticks == 0 || is_starved;
        if !self.tests_shares() || self.is_guaranteed(job) || is_due {
            return f64::INFINITY;
        }
        let cost = self.plain.cost(|resource| self.plain.job(job).shape.demand(resource));
        cost as f64 * self.now.saturating_sub(self.ticket(job).credit_since) as f64
    }

    pub(super) fn next_retry(&self, last: u64) -> u64 {
        (last + 1)
            .checked_next_multiple_of(self.rounds.settings.retry_ticks.max(1))
            .unwrap_or(u64::MAX)
    }

    /// When a job is to look for a share again.
    fn next_look(&self, job: usize, last: Look) -> u64 {
        let retry = self.next_retry(last.time);
        let deadlines = self.deadlines(job).into_iter().flatten();
        deadlines.filter(|&time| time > last.time).fold(retry, u64::min)
    }

    pub(super) fn look_for_victims(&mut self, job: usize) -> Option<Plan> {
        if !self.may_look() || !self.firsts.contains(&job) {
            return None;
        }
        let for_a_share = self.may_look_for_a_share()
            && self.ticket(job).look.is_none_or(|last| {
                self.next_look(job, last) <= self.now
                    && !(last.settled_at == Some(self.rounds.changes) && self.is_early())
            })
            && self.is_owed(job);
        let (by_priority, mut plan) = (self.is_due_to_look_by_priority(job), None);
        if by_priority && (self.tests_shares() || !for_a_share) {
            plan = self.search(job, Grounds::Priority);
        }
        if plan.is_none() && for_a_share {
            let credit = self.credit(job);
            plan = self.search(job, Grounds::Share { credit });
            if plan.is_none() && !self.tests_shares() && by_priority {
                plan = self.search(job, Grounds::Priority);
            }
            if plan.is_none() {
                let all_are_old = self.now.saturating_sub(self.rounds.latest_start)
                    >= self.plain.rules.run_min_ticks;
                let is_settled = credit.is_infinite()
                    && all_are_old
                    && self.outcome.starts.is_empty()
                    && self.options.judge.is_none();
                let settled_at = is_settled.then_some(self.rounds.changes);
                self.rounds.tickets[job].look = Some(Look { time: self.now, settled_at });
            }
        }
        let most = self.rounds.settings.evictions_max as usize;
        if most > 0
            && plan
                .as_ref()
                .is_some_and(|plan| self.outcome.victims.len() + plan.victims.len() > most)
        {
            (self.held_back, plan) = (true, None);
            self.looked_by_priority.push(job);
        } else if plan.is_none() && by_priority {
            self.looked_by_priority.push(job);
        }
        plan
    }

    fn is_early(&self) -> bool {
        self.rounds.next_call.is_none_or(|time| self.now < time)
    }

    fn is_due_to_look_by_priority(&self, job: usize) -> bool {
        let pauses = |miss: Miss| miss.changes == Some(self.rounds.changes);
        !(self.looked_by_priority.contains(&job)
            || (self.is_early() && self.ticket(job).miss.is_some_and(pauses)))
    }

    pub(super) fn is_old_enough(&self, job: usize) -> bool {
        self.now.saturating_sub(self.plain.job(job).started) >= self.plain.rules.run_min_ticks
    }

    /// Starts, keeps or resets each queue's clocks.
    pub(super) fn note_debts(&mut self) {
        for queue in 0..self.plain.queues.len() {
            let is_owed = self.may_look_for_a_share()
                && self.firsts.iter().any(|&job| self.queue(job) == queue && self.is_owed(job));
            let is_starved = is_owed && self.holds_under_half(queue);
            let history = &mut self.rounds.histories[queue];
            history.owed_since = history.owed_since.or(Some(self.now)).filter(|_| is_owed);
            history.starved_since = history.starved_since.or(Some(self.now)).filter(|_| is_starved);
        }
    }

    /// The times at which a search that has failed might succeed.
    pub(super) fn times_to_look(&self) -> Vec<u64> {
        let mut times = Vec::new();
        if !self.may_look() {
            return times;
        }
        for &job in &self.firsts {
            let Some(Miss { changes, again }) = self.ticket(job).miss else { continue };
            let has_looked = self.looked_by_priority.contains(&job);
            let is_stale = changes.is_some_and(|changes| changes < self.rounds.changes);
            times.extend((has_looked && is_stale).then_some(self.now));
            let counts = has_looked || changes == Some(self.rounds.changes);
            times.extend(again.filter(|&time| counts && time > self.now));
        }
        let highest = self.firsts.iter().map(|&job| self.plain.job(job).spec.priority).max();
        let has_fresh_victims = !self.tests_shares() && !self.outcome.starts.is_empty();
        times.extend((has_fresh_victims && highest.is_some()).then_some(self.now));
        let is_lower = |&job: &usize| Some(self.plain.job(job).spec.priority) < highest;
        times.extend(self.new_offers.iter().any(is_lower).then_some(self.now));
        for job in self.jobs(JobState::RUNNING) {
            let record = self.plain.job(job);
            if record.could_yield()
                && Some(record.spec.priority) < highest
                && !self.is_old_enough(job)
            {
                times.push(record.started.saturating_add(self.plain.rules.run_min_ticks));
            }
        }
        let mut queues = self.plain.queues.iter().zip(&self.shares.standings);
        let might_any_yield = self.plain.has_guarantees()
            || queues.any(|(queue, own)| queue.is_leaf() && own.cost > own.share);
        if self.may_look_for_a_share() && (!self.tests_shares() || might_any_yield) {
            for &job in self.firsts.iter().filter(|&&job| self.is_owed(job)) {
                let look = self
                    .ticket(job)
                    .look
                    .filter(|last| last.settled_at != Some(self.rounds.changes));
                times.extend(
                    look.map(|last| self.next_look(job, last)).filter(|&time| time > self.now),
                );
            }
        }
        times
    }
}
