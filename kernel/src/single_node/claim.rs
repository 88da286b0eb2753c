//! Waiting for victims to exit. Until they have, both they and the job that waits hold their room.

use super::{LoneJob, LonePlan, SingleNode, Tenant};
use crate::Result;
use crate::cluster::Decision;
use crate::state::{Direction, JobId};

impl SingleNode<'_> {
    /// [`Self::admit`] for victims that take time to stop. They keep their ids and their room until
    /// each is [released](Self::release), and nobody else gets the room that the job waits for. Start
    /// it when [`Self::next_ready`] names it, which is at once if it needs no victim.
    ///
    /// A job that can do with the room of earlier victims waits for those, and evicts nobody else.
    /// It fails with [`JobsFull`](crate::Error::JobsFull) if there is no row for the job beside its
    /// victims, so keep the node's `jobs_max` below the capacity.
    pub fn claim(
        &mut self,
        job: &LoneJob<'_>,
        now: u64,
    ) -> Result<Decision<(JobId, LonePlan<'_>)>> {
        let started = self.check(job, now)?;
        let choice = match self.first_that_fits(job.alternatives, 0)? {
            Some(choice) => choice,
            None => {
                self.apply_to_all(Tenant::EXITING, Direction::Give)?;
                let decision = self.decide(job, Tenant::EXITING)?;
                self.apply_to_all(Tenant::EXITING, Direction::Take)?;
                match decision {
                    Ok(choice) => self.give_back(&choice).map(|()| choice)?,
                    Err(refusal) => return Ok(Err(refusal)),
                }
            }
        };
        let id = self.seat(job, (started, Tenant::WAITING), choice.grants, 0)?;
        self.now = started;
        for victim in self.tenants.live_mut().iter_mut().filter(|tenant| tenant.is(choice.mark)) {
            victim.flags =
                victim.flags & !(Tenant::PREEMPTIBLE | Tenant::WAITING) | Tenant::EXITING;
        }
        Ok(Ok((id, self.plan_of(&choice)?)))
    }

    /// The id and key of a job whose claimed room has fallen free, the most urgent first. It is named
    /// once, and counts as running from then on. Ask until there is none after each claim or release.
    pub fn next_ready(&mut self) -> Result<Option<(JobId, u64)>> {
        self.apply_to_all(Tenant::WAITING, Direction::Give)?;
        let Self { holdings, tenants, free, .. } = self;
        let ready = tenants.live().iter().rposition(|tenant| {
            tenant.is(Tenant::WAITING) && holdings.fits(free, tenant, tenants.live())
        });
        self.apply_to_all(Tenant::WAITING, Direction::Take)?;
        let Some(tenant) = ready.and_then(|place| self.tenants.live_mut().get_mut(place)) else {
            return Ok(None);
        };
        tenant.flags &= !Tenant::WAITING;
        let tenant = *tenant;
        Ok(Some((self.tenants.id(&tenant), tenant.key)))
    }
}
