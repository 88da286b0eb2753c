//! Hopeless jobs, classes, lanes, and the orders of precedence, claim and turn.

use std::cmp::Reverse;
use std::rc::Rc;

use schedlet::{JobState, Order};

use super::super::fairness::level;
use super::booking::FIRST_FIT;
use super::{Moment, Nature, Pass};

/// The most urgent is the least.
type Urgency = (Reverse<i32>, i32);

impl Pass<'_> {
    pub(super) fn is_fair(&self) -> bool {
        self.rounds.settings.order == Order::FairShare
    }

    /// When a job ages, if jobs do.
    pub(super) fn ages_at(&self, job: usize) -> Option<u64> {
        let ticks = self.rounds.settings.ageing_ticks;
        (ticks > 0).then(|| self.ticket(job).submitted.0.saturating_add(ticks))
    }

    pub(super) fn precedence(&self, job: usize) -> (Urgency, Moment) {
        let spec = &self.plain.job(job).spec;
        let has_aged = self.ages_at(job).is_some_and(|time| time <= self.now);
        let rank = if has_aged { i32::MIN } else { spec.rank.max(i32::MIN + 1) };
        ((Reverse(spec.priority), rank), self.ticket(job).submitted)
    }

    pub(super) fn urgency(&self, job: usize) -> Urgency {
        let (priority, rank) = self.precedence(job).0;
        (priority, if self.is_fair() { 0 } else { rank })
    }

    pub(super) fn claim(&self, job: usize) -> (Urgency, Moment) {
        match self.is_fair() {
            true => (self.urgency(job), self.ticket(job).waits_since),
            false => self.precedence(job),
        }
    }

    pub(super) fn is_due(&self, job: usize) -> bool {
        self.rounds.booking(job).is_some_and(|booking| booking.start <= self.now)
    }

    pub(super) fn turn(&self, job: usize) -> impl Ord + use<> {
        let has_room = self.plain.job(job).state == JobState::CLAIMING || self.is_due(job);
        (self.urgency(job), !has_room, self.level(self.queue(job)), self.precedence(job))
    }

    pub(super) fn sees(&self, job: usize, booked: usize) -> bool {
        job != booked && self.urgency(booked) <= self.urgency(job)
    }

    pub(super) fn cost_of_queue(&self, queue: usize) -> u64 {
        self.plain.cost(|resource| self.plain.queues[queue].allocation(resource))
    }

    pub(super) fn level(&self, queue: usize) -> i64 {
        let counts_past = self.rounds.settings.half_life_ticks > 0;
        let past = if counts_past { self.rounds.histories[queue].past_cost as u64 } else { 0 };
        let weight = self.plain.queues[queue].weight;
        if self.is_fair() { level(self.cost_of_queue(queue) + past, weight) } else { 0 }
    }

    pub(super) fn nature(&self, job: usize) -> &Nature {
        self.ticket(job).nature.as_ref().expect("a job that was studied")
    }

    /// Works out the class of each job that has yet to start, and whether it could ever fit.
    pub(super) fn study(&mut self) {
        let jobs: Vec<_> =
            self.jobs(JobState::WAITING).chain(self.jobs(JobState::CLAIMING)).collect();
        for &job in &jobs {
            if self.ticket(job).nature.is_some() {
                continue;
            }
            let request = |job| self.plain.job(job).spec.request;
            let mut twins = jobs.iter().filter(|&&other| request(other) == request(job));
            let known = twins.find_map(|&twin| self.ticket(twin).nature.clone());
            self.rounds.tickets[job].nature = known.or_else(|| {
                let fits = self.plan_in(self.empty_view(), job, FIRST_FIT, &[]).is_some();
                let (plain, shape) = (&*self.plain, &self.plain.job(job).shape);
                let class = (0..plain.nodes.len()).filter(|&node| {
                    let node = &plain.nodes[node];
                    node.live && shape.ways().any(|way| plain.fits_empty(node, way))
                });
                Some(Rc::new(Nature { class: class.collect(), fits }))
            });
        }
    }

    pub(super) fn is_hopeless(&self, job: usize) -> bool {
        !self.nature(job).fits || self.passes_a_cap_alone(job)
    }

    pub(super) fn asks_for_a_pool(&self, job: usize) -> bool {
        let shape = &self.plain.job(job).shape;
        let mut asks = shape.ways().chain(&shape.once).flat_map(|way| &way.amounts);
        asks.any(|ask| self.plain.resources[ask.resource as usize].is_pool())
    }

    pub(super) fn compete(&self, one: usize, other: usize) -> bool {
        let shares = |node| self.nature(other).class.binary_search(node).is_ok();
        !self.rounds.settings.backfill || self.nature(one).class.iter().any(shares)
    }

    pub(super) fn share_a_class(&self, one: usize, other: usize) -> bool {
        self.nature(one).class == self.nature(other).class
    }

    fn first_of_each_lane(&self, jobs: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut firsts = Vec::new();
        for job in jobs {
            let in_lane = |&first: &usize| {
                self.queue(first) == self.queue(job) && self.share_a_class(first, job)
            };
            if !firsts.iter().any(in_lane) {
                firsts.push(job);
            }
        }
        firsts
    }

    /// Lists the waiting jobs, the booked ones, and each lane's first job and front.
    pub(super) fn line_up(&mut self) {
        let mut waiting: Vec<_> = self.contenders().filter(|&job| !self.is_hopeless(job)).collect();
        waiting.sort_by_cached_key(|&job| self.precedence(job));
        let (mut booked, unbooked): (Vec<_>, Vec<_>) =
            waiting.iter().partition(|&&job| self.rounds.booking(job).is_some());
        booked.sort_by_key(|&job| self.claim(job));
        self.firsts = self.first_of_each_lane(waiting.iter().copied());
        self.fronts = self.first_of_each_lane(unbooked.into_iter());
        (self.waiting, self.booked) = (waiting, booked);
    }
}
