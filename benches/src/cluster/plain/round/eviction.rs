//! One search for victims.

use schedlet::{JobState, Verdict, VictimReason};

use super::super::planner::{Offer, Task};
use super::super::{Cap, Owner, Plan, Victim};
use super::booking::FIRST_FIT;
use super::time::Span;
use super::{Miss, Pass};

/// The fewest offers that a search for a share takes in a branching cluster.
const BRANCHING_OFFERS_MIN: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grounds {
    Priority,
    Share { credit: f64 },
}

impl Grounds {
    fn credit(self) -> f64 {
        match self {
            Self::Priority => f64::INFINITY,
            Self::Share { credit } => credit,
        }
    }
}

impl Pass<'_> {
    fn stake(&self, job: usize) -> f64 {
        let ran = self.now.saturating_sub(self.plain.job(job).started);
        self.plain.cost(|resource| self.plain.held_by(job, resource)) as f64 * ran as f64
    }

    fn holding_limits(&self, job: usize) -> Vec<Cap> {
        let caps = self.holding_caps(job).into_iter().map(|excess| excess.cap);
        caps.filter(|cap| matches!(cap.owner, Owner::Limit(_))).collect()
    }

    /// The offers in order, and whether the judge has kept a job from them.
    fn offers(&self, job: usize, grounds: Grounds) -> (Vec<Offer>, bool) {
        let (own, holding) = (&self.plain.job(job).spec, self.holding_caps(job));
        let (limits, covered) = (self.holding_limits(job), self.plain.covered(&self.shares));
        let is_claim = grounds != Grounds::Priority && self.is_guaranteed(job);
        let (mut offers, mut has_veto) = (Vec::new(), false);
        for other in self.jobs(JobState::RUNNING) {
            let (record, queue) = (self.plain.job(other), self.queue(other));
            let (spec, is_lower) = (&record.spec, record.spec.priority < own.priority);
            let is_exposed =
                self.plain.is_exposed(&self.shares.standings, (queue, self.queue(job)), |_| 0);
            let is_rival = grounds != Grounds::Priority
                && spec.priority == own.priority
                && spec.queue != own.queue
                && (is_exposed || is_claim)
                && !covered[other];
            if !(is_lower || is_rival)
                || !self.is_old_enough(other)
                || self.has_started(other)
                || !limits.iter().all(|limit| self.has_cap(other, limit))
            {
                continue;
            }
            let Verdict::Order(order) = self.options.verdict(record, own, self.now) else {
                has_veto |=
                    spec.preemptible || (1..self.plain.size(other)).contains(&spec.members_min);
                continue;
            };
            let mut offer = |shrinks: bool, order: i32, stake: f64| {
                let frees_a_cap = holding.iter().any(|excess| self.counts_in(other, &excess.cap));
                let comes_later = (!frees_a_cap, is_claim && !is_exposed);
                let submitted = self.ticket(other).submitted.0;
                let key =
                    (comes_later, order, stake.to_bits(), submitted, spec.key, other, !shrinks);
                offers.push((key, Offer { job: other, shrinks }));
            };
            if spec.members_min > 0 && self.plain.size(other) > spec.members_min {
                offer(true, i32::MIN, 0.0);
            }
            if spec.preemptible && (is_lower || self.stake(other) <= grounds.credit()) {
                offer(false, order.max(i32::MIN + 1), self.stake(other));
            }
        }
        offers.sort_by_key(|&(key, _)| key);
        (offers.into_iter().map(|(_, offer)| offer).collect(), has_veto)
    }

    /// Takes the exiting members off their nodes, or puts them back.
    fn set_gone(&mut self, gone: bool) {
        for node in &mut self.plain.nodes {
            for member in node.members.iter_mut().filter(|member| member.leaving) {
                node.room.apply(
                    &mut self.plain.resources,
                    member.takes(),
                    if gone { -1 } else { 1 },
                );
                member.gone = gone;
            }
        }
    }

    /// Answers a question with some victims off their nodes.
    pub(super) fn without<T>(&mut self, victims: &[Victim], question: impl Fn(&Self) -> T) -> T {
        let members: Vec<_> =
            victims.iter().flat_map(|victim| self.plain.given_up(victim)).collect();
        members.iter().for_each(|&member| self.plain.set_lifted(member, true));
        let answer = question(self);
        members.iter().for_each(|&member| self.plain.set_lifted(member, false));
        answer
    }

    pub(super) fn search(&mut self, job: usize, grounds: Grounds) -> Option<Plan> {
        self.overlooks_equals = grounds != Grounds::Priority && self.is_guaranteed(job);
        let ((offers, has_veto), mut had_room) = (self.offers(job, grounds), false);
        let plan = self.search_among(job, grounds, &offers, &mut had_room);
        self.overlooks_equals = false;
        if grounds == Grounds::Priority {
            let again = has_veto.then(|| self.next_retry(self.now));
            let miss = Miss { changes: had_room.then_some(self.rounds.changes), again };
            self.rounds.tickets[job].miss = plan.is_none().then_some(miss);
        }
        plan
    }

    fn search_among(
        &mut self,
        job: usize,
        grounds: Grounds,
        offers: &[Offer],
        had_room: &mut bool,
    ) -> Option<Plan> {
        let mut closed = self.avoided_at(job, self.now);
        if (self.tests_shares() || grounds == Grounds::Priority) && offers.is_empty() {
            return None;
        }
        if grounds.credit().is_finite()
            && !self.is_held_by_a_cap(job)
            && self.plan(job, FIRST_FIT, &closed, false).is_some()
        {
            return None;
        }
        let is_limited = !self.holding_limits(job).is_empty();
        for _ in 0..2 {
            self.set_gone(true);
            let plan = self.plan_with_offers(job, grounds, (offers, is_limited), &closed);
            *had_room |= plan.is_some()
                || (self.tests_shares() && self.offers_needed(job, offers, &closed).is_some());
            let is_obstructed = plan.as_ref().is_some_and(|plan| {
                let span = self.span_of(job, &plan.placements).after_exits();
                self.without(&plan.victims, |pass| {
                    pass.is_obstructed(job, &plan.placements, span, |_| true)
                })
            });
            self.set_gone(false);
            if !is_obstructed {
                let most = self.rounds.settings.evictions_max as usize;
                return plan.filter(|plan| most == 0 || plan.victims.len() <= most);
            }
            let span = Span::new(self.now, self.plain.job(job).shortest_duration()).after_exits();
            let holds = self.holds(|other| self.sees(job, other));
            closed.extend(
                holds.iter().filter(|hold| hold.span.overlaps(span)).filter_map(|hold| hold.node),
            );
        }
        None
    }

    fn fits_without(&mut self, job: usize, offers: &[Offer], closed: &[usize]) -> bool {
        offers.iter().for_each(|offer| self.lift_job(offer.job, true));
        let fits = self.plan(job, FIRST_FIT, closed, false).is_some();
        offers.iter().for_each(|offer| self.lift_job(offer.job, false));
        fits
    }

    fn offers_needed(&mut self, job: usize, offers: &[Offer], closed: &[usize]) -> Option<usize> {
        let (mut too_few, mut enough) = (0, 1);
        while !self.fits_without(job, &offers[..enough], closed) {
            (enough < offers.len()).then_some(())?;
            (too_few, enough) = (enough, (2 * enough).min(offers.len()));
        }
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            match self.fits_without(job, &offers[..middle], closed) {
                true => enough = middle,
                false => too_few = middle,
            }
        }
        Some(enough)
    }

    fn plan_with_offers(
        &mut self,
        job: usize,
        grounds: Grounds,
        (offers, is_limited): (&[Offer], bool),
        closed: &[usize],
    ) -> Option<Plan> {
        let task =
            Task { minimums: true, spares_equals: grounds == Grounds::Priority, ..Task::default() };
        if !self.tests_shares() {
            let only = is_limited.then_some(offers);
            let plan = self.plan(job, Task { offers: only, ..task }, closed, true)?;
            let is_fresh = plan.victims.iter().any(|victim| self.has_started(victim.job));
            let (plan, takes_equals) = self.get_under_caps(job, plan, offers)?;
            return (!is_fresh && (!takes_equals || self.is_fair_to_all(job, &plan)))
                .then_some(plan);
        }
        let mut count = self.offers_needed(job, offers, closed)?;
        if grounds != Grounds::Priority && self.plain.is_branching() {
            count = count.max(BRANCHING_OFFERS_MIN).min(offers.len());
        }
        loop {
            let plan =
                self.plan(job, Task { offers: Some(&offers[..count]), ..task }, closed, true);
            if plan.as_ref().is_some_and(|plan| self.is_past_credit(plan, grounds)) {
                return None;
            }
            let plan = match plan.and_then(|plan| self.get_under_caps(job, plan, offers)) {
                Some((plan, true)) if !self.is_fair_to_all(job, &plan) => None,
                Some((plan, true)) if self.is_past_credit(&plan, grounds) => return None,
                found => found.map(|(plan, _)| plan),
            };
            if plan.is_some() || count == offers.len() {
                return plan;
            }
            count = (2 * count).min(offers.len());
        }
    }

    fn is_past_credit(&self, plan: &Plan, grounds: Grounds) -> bool {
        let staked =
            plan.victims.iter().filter(|v| v.reason == VictimReason::FAIR_SHARE && !v.shrinks);
        staked.map(|victim| self.stake(victim.job)).sum::<f64>() > grounds.credit()
    }

    /// Whether a plan that takes jobs of its own priority for a cap's sake may stand.
    fn is_fair_to_all(&self, job: usize, plan: &Plan) -> bool {
        (self.is_guaranteed(job)
            && self
                .plain
                .guarantees(&self.shares, self.queue(job), |resource| plan.granted(resource)))
            || self.plain.brings_shares_nearer(&self.shares, self.queue(job), plan)
    }
}
