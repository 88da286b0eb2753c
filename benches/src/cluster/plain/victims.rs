//! Who yields, in what order and at what price.

use std::cmp::Reverse;

use schedlet::{COST_MAX, FairnessTest, JobState, ONE, Ranking, Standing, Verdict, VictimReason};

use super::fairness::level;
use super::planner::{Attempt, Planner};
use super::{Member, Plain, Victim};

/// Who may be made to yield.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reach {
    pub spare_members: bool,
    pub lone_jobs: bool,
    pub whole_gangs: bool,
}

/// A job that could yield, with what it is sorted by.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub victim: Victim,
    /// Its member's place on its node, if that is all that it gives up.
    only_place: Option<u32>,
    pub queue: usize,
    priority: i32,
    order: i32,
    started: u64,
    key: u64,
    cost_so_far: u64,
}

/// What making room takes: the price, the number of victims if that counts, and the impact.
pub(super) type Toll = (u64, usize, u64);

impl Candidate {
    /// Prices it, given the cost that its leaf will have lost with it.
    pub fn charge(&mut self, leaf: &Standing, lost: u64) {
        let is_free = self.victim.reason == VictimReason::PRIORITY || leaf.cost > leaf.share + lost;
        (self.cost_so_far, self.victim.price) = (lost, if is_free { 0 } else { self.victim.cost });
    }

    /// The first three keys of its seniority, which settle most comparisons, as one number.
    fn rough_seniority(&self) -> i128 {
        i128::from(self.priority) << 96
            | i128::from(self.order.cast_unsigned() ^ 1 << 31) << 64
            | i128::from(self.victim.cost)
    }

    fn seniority(&self) -> impl Ord + use<> {
        let Victim { cost, member, .. } = self.victim;
        (self.priority, self.order, cost, Reverse(self.started), self.key, Reverse(member))
    }
}

impl Member {
    /// What it holds of a resource on its queue's account.
    pub fn held(&self, resource: usize) -> u64 {
        let grants = self.grants.iter().filter(|grant| grant.resource == resource && !self.leaving);
        grants.map(|grant| grant.amount).sum()
    }
}

impl Plain {
    /// The cost of what a victim holds, unless it is too large to evict.
    pub(super) fn victim_cost(&self, held: impl Fn(usize) -> u64) -> Option<u64> {
        let mut limits = self.resources.iter().map(|stock| stock.spec.victim_max).enumerate();
        let is_oversize = limits.any(|(resource, most)| most > 0 && held(resource) > most);
        (!is_oversize).then(|| self.cost(held))
    }

    /// A job's members that are neither leaving nor lifted.
    pub fn size(&self, job: usize) -> u32 {
        self.members(job).filter(|member| !member.leaving && !member.lifted).count() as u32
    }

    pub(super) fn set_lifted(&mut self, (node, place): (usize, usize), lifted: bool) {
        let node = &mut self.nodes[node];
        let member = &mut node.members[place];
        if !member.gone && std::mem::replace(&mut member.lifted, lifted) != lifted {
            node.room.apply(&mut self.resources, member.takes(), if lifted { -1 } else { 1 });
        }
    }

    /// The node and place of each member that a victim gives up.
    pub(super) fn given_up(&self, victim: &Victim) -> impl Iterator<Item = (usize, usize)> {
        let seats = self.job(victim.job).seats.iter();
        let seats = seats.filter(|(_, number)| !victim.shrinks || *number == victim.member);
        seats.map(|&(node, number)| (node, self.nodes[node].place_of(victim.job, number)))
    }
}

impl Planner<'_> {
    fn lift(&mut self, Candidate { victim, only_place, .. }: Candidate) {
        let (plain, mark) = (&*self.plain, self.lifted.len());
        let is_down = |&(node, place): &(usize, usize)| !plain.nodes[node].members[place].lifted;
        match only_place {
            Some(place) => self.lifted.push((victim.node, place as usize)),
            None => self.lifted.extend(plain.given_up(&victim).filter(is_down)),
        }
        self.lifted[mark..].iter().for_each(|&member| self.plain.set_lifted(member, true));
    }

    pub fn lower_to(&mut self, mark: usize) {
        self.lifted.drain(mark..).for_each(|member| self.plain.set_lifted(member, false));
    }

    fn candidate(&self, node: usize, place: usize, reach: Reach) -> Option<Candidate> {
        let (plain, member) = (&*self.plain, &self.plain.nodes[node].members[place]);
        let job = member.job;
        let record = plain.job(job);
        let (spec, started) = (&record.spec, record.started);
        if record.state != JobState::RUNNING
            || member.lifted
            || member.leaving
            || spec.priority > self.job.priority
            || (spec.priority == self.job.priority && self.covered[job])
            || self.now.saturating_sub(started) < plain.rules.run_min_ticks
        {
            return None;
        }
        let may_end = match self.task.offers {
            Some(offers) => offers.iter().filter(|o| o.job == job).map(|o| !o.shrinks).max()?,
            None => true,
        };
        let preemptible = spec.preemptible && may_end;
        let own_cost = || plain.victim_cost(|resource| member.held(resource));
        let (cost, shrinks) = if record.shape.is_gang {
            let listed = self.candidates.iter().filter(|c| c.victim.job == job).count() as u32;
            let whole = (preemptible && reach.whole_gangs)
                .then(|| plain.victim_cost(|r| plain.members(job).map(|m| m.held(r)).sum()));
            let is_malleable = reach.spare_members
                && spec.members_min > 0
                && !record.shape.is_carried_by(&member.grants);
            match whole.flatten() {
                Some(cost) if listed == 0 => (cost, false),
                None if is_malleable && plain.size(job) > spec.members_min + listed => {
                    (own_cost()?, true)
                }
                _ => return None,
            }
        } else if preemptible && reach.lone_jobs {
            (own_cost()?, false)
        } else {
            return None;
        };
        let order = match self.options.verdict(record, self.job, self.now) {
            Verdict::Veto => return None,
            Verdict::Order(_) if shrinks => i32::MIN,
            Verdict::Order(order) => order.max(i32::MIN + 1),
        };
        let is_lower = spec.priority < self.job.priority;
        let reason = if is_lower { VictimReason::PRIORITY } else { VictimReason::FAIR_SHARE };
        let (member, price, impact) = (member.number, 0, 0);
        Some(Candidate {
            victim: Victim {
                job,
                node,
                member,
                shrinks,
                reason,
                for_member: 0,
                cost,
                price,
                impact,
            },
            only_place: (shrinks || record.seats.len() == 1).then_some(place as u32),
            queue: spec.queue.slot() as usize,
            priority: spec.priority,
            order,
            started,
            key: spec.key,
            cost_so_far: 0,
        })
    }

    /// Lists the members of some nodes that pass a test and may yield, in the order that they do.
    pub fn line_up(
        &mut self,
        nodes: std::ops::Range<usize>,
        is_wanted: impl Fn(&Member) -> bool,
        attempt: Attempt,
    ) {
        let reach = attempt.reach.expect("an attempt that evicts");
        self.candidates.clear();
        for node in nodes {
            for (place, member) in self.plain.nodes[node].members.iter().enumerate() {
                if is_wanted(member)
                    && let Some(candidate) = self.candidate(node, place, reach)
                {
                    self.candidates.push(candidate);
                }
            }
        }
        let (own, is_branching) = (self.queue(), self.is_branching);
        let Self { candidates, turns, so_far, moved, .. } = self;
        turns.clear();
        turns.extend(candidates.iter().enumerate().map(|(index, c)| (c.rough_seniority(), index)));
        turns.sort_unstable_by_key(|&(key, _)| key);
        for tied in turns.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by_key(|&(_, index)| candidates[index].seniority());
        }
        if is_branching {
            return self.hold_contest(attempt);
        }
        so_far.resize(moved.len(), 0);
        candidates.iter().for_each(|candidate| so_far[candidate.queue] = 0);
        turns.retain_mut(|(key, index)| {
            let candidate = &mut candidates[*index];
            let (queue, so_far) = (&moved[candidate.queue], &mut so_far[candidate.queue]);
            let was_above = queue.cost > queue.share + *so_far;
            *so_far = (*so_far + candidate.victim.cost).min(COST_MAX);
            candidate.charge(queue, *so_far);
            let is_equal = candidate.victim.reason != VictimReason::PRIORITY;
            let level = level(queue.cost, queue.weight) - level(*so_far, queue.weight);
            *key = (i128::from(is_equal) << 64) - i128::from(level);
            let is_fair =
                attempt.test.is_some_and(|test| test != FairnessTest::Shares || was_above);
            !is_equal || (candidate.queue != own && is_fair)
        });
        turns.sort_by_key(|&(key, _)| key);
    }

    /// Tries the candidates in turn until `is_enough`, and leaves only those that it took.
    pub fn walk(&mut self, attempt: Attempt, is_enough: impl Fn(&Plain) -> bool) -> Option<Toll> {
        let mark = self.lifted.len();
        let last = (0..self.turns.len()).find(|&turn| {
            self.lift(self.candidates[self.turns[turn].1]);
            is_enough(self.plain)
        });
        self.lower_to(mark);
        self.turns.truncate(last? + 1);
        let (mut price, mut impact) = (0u64, 0);
        for &(_, index) in &self.turns {
            let Candidate { victim, queue, cost_so_far, .. } = &mut self.candidates[index];
            let part = (u128::from(*cost_so_far) * u128::from(ONE))
                .checked_div(self.moved[*queue].cost.into());
            victim.impact = part.unwrap_or(0).min(COST_MAX.into()) as u64;
            (price, impact) = (price.saturating_add(victim.price), impact.max(victim.impact));
        }
        let counts = attempt.ranking == Ranking::FewestVictims;
        Some((price, if counts { self.turns.len() } else { 0 }, impact))
    }

    /// Makes victims of what the last walk took.
    pub fn evict_taken(&mut self, for_member: u32) {
        for turn in 0..self.turns.len() {
            let candidate = self.candidates[self.turns[turn].1];
            self.lift(candidate);
            self.plan.victims.push(Victim { for_member, ..candidate.victim });
        }
    }
}
