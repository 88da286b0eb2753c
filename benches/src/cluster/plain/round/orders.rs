//! Hopeless jobs, classes, lanes, and the orders of precedence, claim and turn.

use std::cmp::Reverse;
use std::rc::Rc;

use schedlet::{COST_MAX, JobState, Order};

use super::super::fairness::level_above;
use super::booking::FIRST_FIT;
use super::{Moment, Nature, Pass};

/// The most urgent is the least.
type Urgency = (Reverse<i32>, i64);

/// When jobs age under the order "smallest", unless the settings say.
const AGEING_TICKS: u64 = 172_800;

impl Pass<'_> {
    pub(super) fn is_fair(&self) -> bool {
        self.rounds.settings.order == Order::FairShare
    }

    /// When a job ages, if jobs do.
    pub(super) fn ages_at(&self, job: usize) -> Option<u64> {
        let ticks = match (self.rounds.settings.order, self.rounds.settings.ageing_ticks) {
            (Order::Multifactor, _) => 0,
            (Order::Smallest, 0) => AGEING_TICKS,
            (_, given) => given,
        };
        (ticks > 0).then(|| self.ticket(job).submitted.0.saturating_add(ticks))
    }

    pub(super) fn precedence(&self, job: usize) -> (Urgency, Moment) {
        let spec = &self.plain.job(job).spec;
        let has_aged = self.ages_at(job).is_some_and(|time| time <= self.now);
        let rank = match self.rounds.settings.order {
            Order::Multifactor => -self.rounds.priority(self.plain, &self.ranks, job).total,
            _ if has_aged => i32::MIN.into(),
            _ => spec.rank.max(i32::MIN + 1).into(),
        };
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
        let (goes_first, levels) = (
            !has_room && self.is_fair() && self.is_guaranteed(job),
            self.levels[self.queue(job)].clone(),
        );
        (self.urgency(job), !has_room, !goes_first, levels, self.precedence(job))
    }

    pub(super) fn is_guaranteed(&self, job: usize) -> bool {
        let shape = &self.plain.job(job).shape;
        self.plain.guarantees(&self.shares, self.queue(job), |resource| shape.demand(resource))
    }

    pub(super) fn sees(&self, job: usize, booked: usize) -> bool {
        let overlooks = self.overlooks_equals && self.plain.job(job).spec.priority < i32::MAX;
        let order = self.urgency(booked).cmp(&self.urgency(job));
        job != booked && if overlooks { order.is_lt() } else { order.is_le() }
    }

    pub(super) fn cost_of_queue(&self, queue: usize) -> u64 {
        self.shares.standings[queue].cost
    }

    /// Each leaf's levels, without the zeros at their end so that they compare as lists do.
    fn find_levels(&self) -> Vec<Vec<u64>> {
        let (standings, count) = (&self.shares.standings, self.plain.queues.len());
        let counts_past = self.rounds.past_use_ticks() > 0;
        let use_of = |leaf: usize| {
            let past = if counts_past { self.rounds.histories[leaf].past_cost as u64 } else { 0 };
            standings[leaf].cost + past
        };
        let leaves = (0..count).filter(|&it| self.is_fair() && self.plain.queues[it].is_leaf());
        let [mut whole, mut within_shares] = [vec![0; count], vec![0; count]];
        for leaf in leaves.clone() {
            for queue in self.plain.path(leaf) {
                whole[queue] += use_of(leaf);
                within_shares[queue] += use_of(leaf).min(standings[leaf].share);
            }
        }
        let mut levels = vec![Vec::new(); count];
        for leaf in leaves {
            let uses = if use_of(leaf) < standings[leaf].share { &within_shares } else { &whole };
            let level = |it: usize| {
                level_above(uses[it].min(COST_MAX), self.shares.floors[it], standings[it].weight)
            };
            levels[leaf].extend(self.plain.path(leaf).map(level).skip_while(|&level| level == 0));
            levels[leaf].reverse();
        }
        levels
    }

    pub(super) fn nature(&self, job: usize) -> &Nature {
        self.ticket(job).nature.as_ref().expect("a job that was studied")
    }

    /// Works out the class of each job that has yet to start, and whether it could ever fit.
    pub(super) fn study(&mut self) {
        let jobs: Vec<_> =
            self.jobs(JobState::WAITING).chain(self.jobs(JobState::CLAIMING)).collect();
        for &job in &jobs {
            self.rounds.tickets[job].excess_of_choices = self.find_excess_of_choices(job);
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
        !self.nature(job).fits || self.excess_alone(job).is_some()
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

    pub(super) fn share_a_lane(&self, one: usize, other: usize) -> bool {
        let name = |job| (self.queue(job), self.plain.job(job).spec.limits);
        name(one) == name(other) && self.share_a_class(one, other)
    }

    /// In each lane, the first of some jobs that passes a test.
    fn first_of_each_lane(&self, jobs: &[usize], test: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut firsts = Vec::new();
        for &job in jobs {
            if !firsts.iter().any(|&first| self.share_a_lane(first, job)) && test(job) {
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
        (self.waiting, self.booked) = (waiting, booked);
        self.shares = self.plain.shares(|_, _| 0);
        self.levels = self.find_levels();
        self.firsts = self.first_of_each_lane(&self.waiting, |_| true);
        self.fronts = self.first_of_each_lane(&unbooked, |_| true);
        self.held_fronts = self.find_held_fronts();
        self.kept_fronts = self.find_kept_fronts();
        let overtakes = self.rounds.settings.overtake_limited;
        self.open_fronts =
            self.first_of_each_lane(&unbooked, |job| !overtakes || !self.is_held_by_a_cap(job));
    }

    /// A job that overtakes its lane's front has no better claim than that.
    pub(super) fn claim_to_book(&self, job: usize) -> (Urgency, Moment) {
        let front = self.fronts.iter().find(|&&front| self.share_a_lane(front, job));
        self.claim(job).max(self.claim(*front.unwrap_or(&job)))
    }
}
