//! The victims that a plan takes to get under its job's caps.

use schedlet::VictimReason;

use super::super::planner::Offer;
use super::super::{Plan, Victim};
use super::Pass;

impl Pass<'_> {
    /// A whole job as a victim, unless the rules of preemption protect it.
    fn whole_victim(&self, job: usize, reason: VictimReason) -> Option<Victim> {
        let cost = self.plain.victim_cost(|resource| self.plain.held_by(job, resource))?;
        let record = self.plain.job(job);
        (self.plain.rules.gangs_yield || !record.shape.is_gang).then_some(())?;
        let mut seats = record.seats.iter().zip(self.plain.members(job));
        let &(node, member) = seats.find(|(_, member)| !member.leaving)?.0;
        Some(Victim {
            job,
            node,
            member,
            shrinks: false,
            reason,
            for_member: 0,
            cost,
            price: 0,
            impact: 0,
        })
    }

    /// Whether a job of equal priority may yield beside some other victims.
    fn is_still_exposed(&self, job: usize, other: usize, victims: &[Victim]) -> bool {
        let lost = |queue| {
            let beneath =
                victims.iter().filter(|it| self.plain.is_within(self.queue(it.job), queue));
            beneath.map(|victim| victim.cost).sum()
        };
        let leaves = (self.queue(other), self.queue(job));
        self.is_guaranteed(job) || self.plain.is_exposed(&self.shares.standings, leaves, lost)
    }

    /// Adds victims until a plan passes no cap. It also says whether any has the job's own priority.
    pub(super) fn get_under_caps(
        &mut self,
        job: usize,
        Plan { placements, mut victims }: Plan,
        offers: &[Offer],
    ) -> Option<(Plan, bool)> {
        let end = self.span_of(job, &placements).after_exits().end;
        let excesses = |pass: &Self| pass.excesses(job, &placements, end);
        let (planned, mut offers) = (victims.len(), offers.iter().filter(|offer| !offer.shrinks));
        while let passed = self.without(&victims, excesses)
            && !passed.is_empty()
        {
            let next = offers.find_map(|&Offer { job: other, .. }| {
                let is_lower =
                    self.plain.job(other).spec.priority < self.plain.job(job).spec.priority;
                let reason =
                    if is_lower { VictimReason::PRIORITY } else { VictimReason::FAIR_SHARE };
                let helps = victims.iter().all(|victim| victim.job != other)
                    && passed.iter().any(|excess| self.counts_in(other, &excess.cap))
                    && (is_lower || self.is_still_exposed(job, other, &victims));
                helps.then(|| self.whole_victim(other, reason))?
            });
            victims.push(next?);
        }
        for index in (planned..victims.len()).rev() {
            let spared = victims.remove(index);
            if !self.without(&victims, excesses).is_empty() {
                victims.insert(index, spared);
            }
        }
        let takes_equals =
            victims[planned..].iter().any(|it| it.reason == VictimReason::FAIR_SHARE);
        Some((Plan { placements, victims }, takes_equals))
    }
}
