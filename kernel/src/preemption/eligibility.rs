//! Which members may be made to yield, and at what cost.

use bytemuck::{Pod, Zeroable};

use super::entry::{Entry, Yields};
use super::{Candidate, Case, Judge, Offer, Verdict};
use crate::Result;
use crate::fairness::cost_in;
use crate::state::{Capacity, Job, JobId, JobState, State, least};
use crate::storage::{Column, tables};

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
    pub displacer: &'e Job,
    /// The only members that may yield, if not all.
    pub offer: Option<&'e Offer<'e>>,
    pub now: u64,
    pub run_min_ticks: u64,
    pub judge: Option<&'e mut (dyn Judge + 'h)>,
}

/// Candidates that only shrink go before all others of their queue and priority.
const SHRINKS: i32 = i32::MIN;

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
    pub(super) struct Appraiser<'a>(capacity: &Capacity) {
        gang_costs: Column<'a, GangCost> = if capacity.victims > 0 { least(capacity.members / 4, 64) } else { 0 },
        amounts: Column<'a, u64> = capacity.resources,
    }
}

impl Appraiser<'_> {
    /// The entry that a member adds to those `listed` for its node, if any.
    #[inline]
    pub fn entry(
        &mut self,
        state: &State<'_>,
        index: u32,
        listed: &[Entry],
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Option<Entry>> {
        let member = state.jobs.members.at(index)?;
        let job = state.jobs.rows.at(member.job)?;
        if job.state() != JobState::RUNNING || member.lifted | member.leaving != 0 {
            return Ok(None);
        }
        let Some(may_end) = rule.offer.map_or(Ok(Some(true)), |offer| offer.may_end(index))? else {
            return Ok(None);
        };
        let preemptible = job.is_preemptible() && may_end;
        let (cost, yields) = if member.in_yielding_gang == 0 {
            if !(preemptible && rule.reach.lone_jobs) {
                return Ok(None);
            }
            (self.cost_of(state, core::iter::once(index))?, Yields::LoneJob)
        } else {
            let same_job = |other: &&Entry| {
                state.jobs.members.at(other.member).is_ok_and(|other| other.job == member.job)
            };
            let listed = listed.iter().filter(same_job).count() as u32;
            let whole = preemptible && rule.reach.whole_gangs;
            let gang_cost = if whole { self.gang_cost(state, member.job)? } else { OVERSIZE };
            let can_shrink = job.spec.members_min > 0
                && job.size > job.spec.members_min + listed
                && !member.carries();
            match gang_cost {
                OVERSIZE if rule.reach.spare_members && can_shrink => {
                    (self.cost_of(state, core::iter::once(index))?, Yields::SpareMember)
                }
                cost if listed == 0 => (cost, Yields::WholeGang),
                _ => return Ok(None),
            }
        };
        if cost == OVERSIZE {
            return Ok(None);
        }
        let bid = (rule.displacer, rule.now);
        let order = match rule
            .judge
            .as_mut()
            .map(|judge| Case::put(*judge, state, member.job, bid))
            .transpose()?
        {
            Some(Verdict::Veto) => return Ok(None),
            _ if yields == Yields::SpareMember => SHRINKS,
            Some(Verdict::Order(order)) => order.max(SHRINKS + 1),
            None => 0,
        };
        let (queue, priority) = (job.queue(), job.spec.priority);
        let candidate = Candidate { cost, queue, priority, order, index, ..Candidate::default() };
        Ok(Some(Entry::new(&candidate, yields)))
    }

    fn gang_cost(&mut self, state: &State<'_>, job: u32) -> Result<u64> {
        let (id, revision) = (state.jobs.rows.id(job)?, state.jobs.rows.at(job)?.revision.into());
        let epoch = state.resources.costs_epoch;
        let place = job as usize % self.gang_costs.len().max(1);
        match self.gang_costs.get(place) {
            Some(known) if (known.job, known.revision, known.epoch) == (id, revision, epoch) => {
                Ok(known.cost)
            }
            _ => {
                let cost = self.cost_of(state, state.members(job)?)?;
                if let Some(known) = self.gang_costs.get_mut(place) {
                    *known = GangCost { job: id, revision, epoch, cost };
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
        let oversize = state.resources.is_too_large_to_evict(&self.amounts);
        Ok(if oversize { OVERSIZE } else { cost_in(state, self.amounts.iter().copied()) })
    }
}
