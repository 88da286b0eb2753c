//! Who yields, in what order and at what price.

use std::cmp::Reverse;

use schedlet::{COST_MAX, FairnessTest, JobState, ONE, Ranking, Verdict, VictimReason};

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
    queue: usize,
    priority: i32,
    order: i32,
    started: u64,
    key: u64,
    /// The level at which it leaves its queue.
    level: i64,
    cost_so_far: u64,
}

/// What making room takes: the price, the number of victims if that counts, and the impact.
pub(super) type Toll = (u64, usize, u64);

impl Candidate {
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
    fn victim_cost(&self, held: impl Fn(usize) -> u64) -> Option<u64> {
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
        if std::mem::replace(&mut member.lifted, lifted) != lifted {
            node.room.apply(&mut self.resources, &member.grants, if lifted { -1 } else { 1 });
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
    pub fn lift(&mut self, victim: &Victim) {
        let (plain, mark) = (&*self.plain, self.lifted.len());
        let is_down = |&(node, place): &(usize, usize)| !plain.nodes[node].members[place].lifted;
        self.lifted.extend(plain.given_up(victim).filter(is_down));
        self.lifted[mark..].iter().for_each(|&member| self.plain.set_lifted(member, true));
    }

    pub fn lower_to(&mut self, mark: usize) {
        self.lifted.drain(mark..).for_each(|member| self.plain.set_lifted(member, false));
    }

    fn candidate(&self, node: usize, member: &Member, reach: Reach) -> Option<Candidate> {
        let (plain, job) = (&*self.plain, member.job);
        let record = plain.job(job);
        let (spec, started) = (&record.spec, record.started);
        if record.state != JobState::RUNNING
            || member.lifted
            || member.leaving
            || member.shielded
            || spec.priority > self.job.priority
            || self.now < started.saturating_add(plain.rules.run_min_ticks)
        {
            return None;
        }
        let own_cost = || plain.victim_cost(|resource| member.held(resource));
        let (cost, shrinks) = if record.shape.is_gang {
            let listed = self.candidates.iter().filter(|c| c.victim.job == job).count() as u32;
            let whole = (spec.preemptible.is_set() && reach.whole_gangs)
                .then(|| plain.victim_cost(|r| plain.members(job).map(|m| m.held(r)).sum()));
            let is_malleable = reach.spare_members && spec.members_min > 0;
            match whole.flatten() {
                Some(cost) if listed == 0 => (cost, false),
                None if is_malleable && plain.size(job) > spec.members_min + listed => {
                    (own_cost()?, true)
                }
                _ => return None,
            }
        } else if spec.preemptible.is_set() && reach.lone_jobs {
            (own_cost()?, false)
        } else {
            return None;
        };
        let order = match self.options.judge.map_or(Verdict::Order(0), |judge| judge(spec)) {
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
            queue: spec.queue.slot() as usize,
            priority: spec.priority,
            order,
            started,
            key: spec.key,
            level: 0,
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
            for member in self.plain.nodes[node].members.iter().filter(|member| is_wanted(member)) {
                let candidate = self.candidate(node, member, reach);
                self.candidates.extend(candidate);
            }
        }
        self.candidates.sort_unstable_by_key(Candidate::seniority);
        self.so_far.resize(self.moved.len(), 0);
        self.candidates.iter().for_each(|candidate| self.so_far[candidate.queue] = 0);
        let own = self.queue();
        self.candidates.retain_mut(|candidate| {
            let (queue, victim) = (&self.moved[candidate.queue], &mut candidate.victim);
            let so_far = (self.so_far[candidate.queue] + victim.cost).min(COST_MAX);
            (self.so_far[candidate.queue], candidate.cost_so_far) = (so_far, so_far);
            candidate.level = level(queue.cost, queue.weight) - level(so_far, queue.weight);
            if victim.reason == VictimReason::PRIORITY {
                return true;
            }
            victim.price = if queue.cost > queue.share + so_far { 0 } else { victim.cost };
            let was_above = queue.cost > queue.share + (so_far - victim.cost);
            candidate.queue != own
                && attempt.test.is_some_and(|test| test != FairnessTest::Shares || was_above)
        });
        self.candidates.sort_by_key(|c| (c.priority == self.job.priority, Reverse(c.level)));
    }

    /// Tries the candidates in turn until `is_enough`, and leaves only those that it took.
    pub fn walk(&mut self, attempt: Attempt, is_enough: impl Fn(&Plain) -> bool) -> Option<Toll> {
        let mark = self.lifted.len();
        let last = (0..self.candidates.len()).find(|&turn| {
            let victim = self.candidates[turn].victim;
            self.lift(&victim);
            is_enough(self.plain)
        });
        self.lower_to(mark);
        self.candidates.truncate(last? + 1);
        let (mut price, mut impact) = (0u64, 0);
        for Candidate { victim, queue, cost_so_far, .. } in &mut self.candidates {
            let part = (u128::from(*cost_so_far) * u128::from(ONE))
                .checked_div(self.moved[*queue].cost.into());
            victim.impact = part.unwrap_or(0).min(COST_MAX.into()) as u64;
            (price, impact) = (price.saturating_add(victim.price), impact.max(victim.impact));
        }
        let counts = attempt.ranking == Ranking::FewestVictims;
        Some((price, if counts { self.candidates.len() } else { 0 }, impact))
    }

    /// Makes victims of what the last walk took.
    pub fn evict_taken(&mut self, for_member: u32) {
        for turn in 0..self.candidates.len() {
            let victim = Victim { for_member, ..self.candidates[turn].victim };
            self.lift(&victim);
            self.plan.victims.push(victim);
        }
    }
}
