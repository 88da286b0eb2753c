//! Victims one at a time, for a search that chooses a whole set of them itself.

use bytemuck::{Pod, Zeroable};

use super::{Candidate, Eligibility, Evictor, FairnessTest, Terms};
use crate::fairness::Ledger;
use crate::state::{Flag, State, Trial, Victim};
use crate::{Error, Result};

/// A job that could be evicted, or a member that its gang could give up.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Suspect {
    pub cost: u64,
    pub queue: u32,
    pub priority: i32,
    /// The judge's.
    pub order: i32,
    pub member: u32,
    pub shrinks: Flag,
    padding: u32,
}

impl Suspect {
    fn candidate(&self) -> Candidate {
        let &Self { cost, queue, priority, member: index, .. } = self;
        Candidate { cost, queue, priority, index, cost_so_far: cost, ..Candidate::default() }
    }
}

impl Terms<'_> {
    /// Its price as the queues now stand; `None` if it may not yield.
    pub fn price_of(&self, suspect: &Suspect) -> Result<Option<u64>> {
        let is_above = |queue| self.standings.at(queue).is_ok_and(|it| it.cost > it.share);
        let is_exposed = || match self.test.filter(|_| suspect.queue != self.queue) {
            Some(FairnessTest::Shares) if self.is_branching => {
                let apart = self.path(suspect.queue).take_while(|(_, fork)| fork.is_own == 0);
                apart.map(|(queue, _)| queue).all(is_above)
            }
            Some(FairnessTest::Shares) => is_above(suspect.queue),
            test => test.is_some(),
        };
        let price = suspect.candidate().price_for(self.priority, self.standings.at(suspect.queue)?);
        let is_equal = suspect.priority == self.priority;
        Ok((suspect.priority < self.priority || (is_equal && is_exposed())).then_some(price))
    }
}

impl Evictor<'_> {
    /// What would yield with a member, if that may by itself.
    pub fn suspect(
        &mut self,
        state: &State<'_>,
        member: u32,
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Option<Suspect>> {
        let job = state.jobs.members.at(member)?.job;
        let row = state.jobs.rows.at(job)?;
        let (queue, priority) = (row.queue(), row.spec.priority);
        let own = Suspect { queue, priority, member, ..Suspect::zeroed() };
        if !row.is_ripe(rule.now, rule.run_min_ticks)
            || (priority == self.terms.priority && self.terms.is_branching && state.is_covered(job))
            || self.terms.price_of(&own)?.is_none()
        {
            return Ok(None);
        }
        let entry = self.lineups.appraiser.entry(state, member, &[], rule)?;
        Ok(entry.map(|it| {
            let (cost, order, shrinks) = (it.cost(), it.leader.cast_signed(), it.shrinks().into());
            Suspect { cost, order, shrinks, ..own }
        }))
    }

    /// Makes a victim of a suspect, and takes its cost off its queue. `cause` names the displacer.
    pub fn evict_suspect(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        ledger: &Ledger<'_>,
        suspect: &Suspect,
        cause: &Victim,
    ) -> Result<()> {
        let terms = (suspect.member, suspect.shrinks.is_set());
        let victim =
            self.terms.victim((trial.state, ledger), &suspect.candidate(), terms, cause)?;
        trial.rows.victims.push(victim).ok_or(Error::PlanFull)?;
        trial.lift_victim(&victim)?;
        self.terms.adjust(suspect.queue, -(suspect.cost as i64))
    }
}
