//! Each node's possible victims, kept in the order that holds whoever asks: by priority, and then
//! as within a queue. A lineup is redone only when its node's jobs or the costs change.

use bytemuck::{Pod, Zeroable};

use super::{Candidate, Judge, Verdict};
use crate::fairness::cost_in;
use crate::state::{Capacity, JobId, JobState, MemberRow, SLOT, State, column};
use crate::storage::{Column, Grid, sort_by, tables};
use crate::{Error, Result};

/// Who may be made to yield. Each is tried only when those before it do not suffice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Reach {
    /// Members that malleable gangs can do without.
    pub spare_members: bool,
    pub lone_jobs: bool,
    pub whole_gangs: bool,
}

pub(crate) struct Eligibility<'e, 'h> {
    pub reach: Reach,
    pub now: u64,
    pub run_min_ticks: u64,
    pub judge: Option<&'e mut (dyn Judge + 'h)>,
}

/// Candidates that only shrink go before all others of their queue and priority.
const SHRINKS: i32 = i32::MIN;

impl Candidate {
    pub(super) fn shrinks(&self) -> bool {
        self.order == SHRINKS
    }
}

/// A run of entries.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Lineup {
    pub(super) start: u32,
    pub(super) len: u32,
}

/// What a search reads of every entry, apart from the rest so that it is dense.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Step {
    pub fall: i64,
    pub queue: u32,
    pub priority: i32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Kept {
    lineup: Lineup,
    /// The node's roster, its lift stamp, and [`Lineups::epoch`].
    stamp: [u64; 3],
    /// When the first job that was too young comes of age.
    until: u64,
}

/// The cost of a whole gang, which would be slow to add up again on each of its nodes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct GangCost {
    job: JobId,
    revision: u64,
    epoch: u64,
    /// [`OVERSIZE`] if it is too large to evict.
    cost: u64,
}

const OVERSIZE: u64 = u64::MAX;

tables! {
    pub(super) struct Lineups<'a>(capacity: &Capacity) {
        kept: Column<'a, Kept> = if capacity.victims > 0 { capacity.nodes } else { 0 },
        /// For each node and [`column`], the most that one of its entries frees.
        pub largest: Grid<'a, i64> = (if capacity.victims > 0 { capacity.nodes } else { 0 }, capacity.resources.saturating_add(1)),
        /// A candidate's index is its member.
        pub candidates: Column<'a, Candidate> = capacity.victims,
        pub steps: Column<'a, Step> = capacity.victims,
        /// For each entry and [`column`], what it frees.
        pub frees: Grid<'a, i64> = (capacity.victims, capacity.resources.saturating_add(1)),
        gang_costs: Column<'a, GangCost> = if capacity.victims < 256 { capacity.victims / 4 } else { 64 },
        /// All zero between calls.
        so_far: Column<'a, u64> = capacity.queues.saturating_add(1),
        amounts: Column<'a, u64> = capacity.resources,
        ;
        /// No entry from here on is in use.
        end: u32,
        /// Rises to forget every lineup.
        epoch: u64,
        /// The costs epoch and least run that the lineups were made with.
        made_with: [u64; 2],
        /// The latest time that any was made at.
        made_at: u64,
    }
}

impl Lineups<'_> {
    /// Call before a search.
    pub fn revalidate(&mut self, state: &State<'_>, rule: &Eligibility<'_, '_>) {
        let with = [state.resources.costs_epoch + 1, rule.run_min_ticks];
        if self.made_with != with || (rule.run_min_ticks > 0 && rule.now < self.made_at) {
            self.forget();
        }
        (self.made_with, self.made_at) = (with, rule.now);
    }

    fn forget(&mut self) {
        (self.epoch, self.end) = (self.epoch + 1, 0);
    }

    /// A node's lineup, which lasts until the next one is asked for.
    #[inline(always)]
    pub fn of_node(
        &mut self,
        state: &State<'_>,
        node: u32,
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Lineup> {
        let row = state.nodes.rows.at(node)?;
        let with_gangs =
            row.yielding_gang_members > 0 && (rule.reach.spare_members || rule.reach.whole_gangs);
        if !with_gangs && !rule.reach.lone_jobs {
            return Ok(Lineup::default());
        }
        let reusable = !with_gangs && rule.judge.is_none();
        let stamp = [row.roster, if row.lifted == 0 { 0 } else { row.lift_stamp }, self.epoch];
        let kept = self.kept.get(node as usize).ok_or(Error::VictimsFull)?;
        if reusable && kept.stamp == stamp && rule.now < kept.until {
            return Ok(kept.lineup);
        }
        self.redo(state, node, rule, reusable.then_some(stamp))
    }

    #[inline(never)]
    fn redo(
        &mut self,
        state: &State<'_>,
        node: u32,
        rule: &mut Eligibility<'_, '_>,
        stamp: Option<[u64; 3]>,
    ) -> Result<Lineup> {
        let (lineup, until) = self.make(state, rule, || state.members_on(node))?;
        let largest = self.largest.line_mut(node)?;
        largest.fill(0);
        for entry in lineup.start..lineup.start + lineup.len {
            largest
                .iter_mut()
                .zip(self.frees.line(entry)?)
                .for_each(|(most, &own)| *most = own.max(*most));
        }
        let kept = self.kept.at_mut(node)?;
        kept.stamp = [0; 3];
        if let Some([roster, lifts, _]) = stamp {
            *kept = Kept { lineup, stamp: [roster, lifts, self.epoch], until };
            self.end += lineup.len;
        }
        Ok(lineup)
    }

    /// The lineup of a pool's holders on some nodes, which lasts until the next one is asked for.
    pub fn of_holders(
        &mut self,
        state: &State<'_>,
        pool: u32,
        nodes: core::ops::Range<u32>,
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Lineup> {
        let holds = |&member: &u32| {
            let mut held = state.jobs.members.at(member).map(MemberRow::held);
            core::iter::from_fn(|| held.as_mut().ok()?.next(state).ok()?)
                .any(|grant| grant.resource == pool && grant.amount > 0)
        };
        let holding =
            nodes.filter(|&node| state.nodes.free(pool, node).is_ok_and(|taken| taken > 0));
        let members = || {
            Ok(holding
                .clone()
                .filter_map(|node| state.members_on(node).ok())
                .flatten()
                .filter(&holds))
        };
        Ok(self.make(state, rule, members)?.0)
    }

    /// Writes a lineup after those in use, and says until when it holds.
    fn make<I: Iterator<Item = u32>>(
        &mut self,
        state: &State<'_>,
        rule: &mut Eligibility<'_, '_>,
        members: impl Fn() -> Result<I>,
    ) -> Result<(Lineup, u64)> {
        if members()?.count() > self.candidates.len() - self.end as usize {
            self.forget();
        }
        let (mut lineup, mut until) = (Lineup { start: self.end, len: 0 }, u64::MAX);
        for member in members()? {
            let job = state.jobs.rows.at(state.jobs.members.at(member)?.job)?;
            let of_age = job.started.saturating_add(rule.run_min_ticks);
            if rule.now < of_age {
                until = until.min(of_age);
            } else if let Some(candidate) = self.candidate(state, member, lineup, rule)? {
                let place = (lineup.start + lineup.len) as usize;
                *self.candidates.get_mut(place).ok_or(Error::VictimsFull)? = candidate;
                lineup.len += 1;
            }
        }
        let candidates = self.candidates.span_mut(lineup.start as usize, lineup.len as usize)?;
        sort_by(candidates, |a, b| a.seniority() < b.seniority());
        for (entry, candidate) in (lineup.start..).zip(candidates.iter_mut()) {
            let so_far = self.so_far.at_mut(candidate.queue)?;
            *so_far = candidate.follow(*so_far);
            let Candidate { queue, priority, index, .. } = *candidate;
            *self.steps.at_mut(entry)? =
                Step { fall: candidate.fall(state.queues.rows.at(queue)?.weight), queue, priority };

            let (frees, own) = (self.frees.line_mut(entry)?, state.jobs.members.at(index)?);
            frees.fill(0);
            if own.in_yielding_gang == 0 || candidate.shrinks() {
                add_frees(state, own, frees)?;
            } else {
                for member in members()? {
                    let other = state.jobs.members.at(member)?;
                    if other.job == own.job && other.lifted == 0 {
                        add_frees(state, other, frees)?;
                    }
                }
            }
        }
        candidates
            .iter()
            .try_for_each(|c| self.so_far.at_mut(c.queue).map(|so_far| *so_far = 0))?;
        Ok((lineup, until))
    }

    /// The entry that a member adds to a lineup, if any.
    fn candidate(
        &mut self,
        state: &State<'_>,
        index: u32,
        lineup: Lineup,
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Option<Candidate>> {
        let member = state.jobs.members.at(index)?;
        let job = state.jobs.rows.at(member.job)?;
        if job.state != JobState::RUNNING || member.lifted | member.leaving | member.shielded != 0 {
            return Ok(None);
        }
        let preemptible = job.spec.preemptible.is_set();
        let (cost, shrinks) = if member.in_yielding_gang == 0 {
            if !(preemptible && rule.reach.lone_jobs) {
                return Ok(None);
            }
            (self.cost_of(state, core::iter::once(index))?, false)
        } else {
            let same_job = |other: &&Candidate| {
                state.jobs.members.at(other.index).is_ok_and(|other| other.job == member.job)
            };
            let listed = self.candidates.span(lineup.start as usize, lineup.len as usize)?;
            let listed = listed.iter().filter(same_job).count() as u32;
            let whole = preemptible && rule.reach.whole_gangs;
            let gang_cost = if whole { self.gang_cost(state, member.job)? } else { OVERSIZE };
            let can_shrink = job.spec.members_min > 0 && job.size > job.spec.members_min + listed;
            match gang_cost {
                OVERSIZE if rule.reach.spare_members && can_shrink => {
                    (self.cost_of(state, core::iter::once(index))?, true)
                }
                cost if listed == 0 => (cost, false),
                _ => return Ok(None),
            }
        };
        if cost == OVERSIZE {
            return Ok(None);
        }
        let id = state.jobs.rows.id(member.job)?;
        let order = match rule.judge.as_mut().map(|judge| judge.judge(id, &job.spec)).transpose()? {
            Some(Verdict::Veto) => return Ok(None),
            _ if shrinks => SHRINKS,
            Some(Verdict::Order(order)) => order.max(SHRINKS + 1),
            None => 0,
        };
        let (key, started, queue, priority) =
            (job.spec.key, job.started, job.queue(), job.spec.priority);
        Ok(Some(Candidate {
            key,
            cost,
            started,
            queue,
            priority,
            order,
            index,
            ..Candidate::default()
        }))
    }

    fn gang_cost(&mut self, state: &State<'_>, job: u32) -> Result<u64> {
        let (id, revision) = (state.jobs.rows.id(job)?, state.jobs.rows.at(job)?.revision.into());
        let place = job as usize % self.gang_costs.len().max(1);
        match self.gang_costs.get(place) {
            Some(known)
                if (known.job, known.revision, known.epoch) == (id, revision, self.epoch) =>
            {
                Ok(known.cost)
            }
            _ => {
                let cost = self.cost_of(state, state.members(job)?)?;
                if let Some(known) = self.gang_costs.get_mut(place) {
                    *known = GangCost { job: id, revision, epoch: self.epoch, cost };
                }
                Ok(cost)
            }
        }
    }

    /// The cost of what some members hold, or [`OVERSIZE`].
    fn cost_of(&mut self, state: &State<'_>, members: impl Iterator<Item = u32>) -> Result<u64> {
        self.amounts.fill(0);
        for member in members {
            state.add_held(member, &mut self.amounts)?;
        }
        let mut limits = self.amounts.iter().zip(state.resources.rows.iter());
        let oversize =
            limits.any(|(&amount, row)| row.spec.victim_max > 0 && amount > row.spec.victim_max);
        Ok(if oversize { OVERSIZE } else { cost_in(state, self.amounts.iter().copied()) })
    }
}

fn add_frees(state: &State<'_>, member: &MemberRow, frees: &mut [i64]) -> Result<()> {
    let mut add = |resource, amount| {
        frees.get_mut(column(resource) as usize).map(|sum| *sum += amount).ok_or(Error::Internal)
    };
    let mut held = member.held();
    while let Some(grant) = held.next(state)? {
        // Thousandths of a shared device are rounded down, and this must not be too little.
        add(grant.resource, grant.amount as i64 + i64::from(grant.memory > 0))?;
    }
    add(SLOT, 1)
}
