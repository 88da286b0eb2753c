//! Starting and evicting a submitted job in a round's stead, for a replay that its caller steers.

use super::{Cluster, Decision};
use crate::Result;
use crate::placement::PlanOptions;
use crate::state::{JobId, JobState, Plan, PlanBuffer};

impl Cluster<'_> {
    /// [`Self::place_with`] for a job that waits. It gets a new id, and waits again if it is stopped.
    pub(crate) fn place_submitted<'p>(
        &mut self,
        id: JobId,
        now: u64,
        options: &mut PlanOptions<'_>,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<Decision<(JobId, Plan<'p>)>> {
        self.find_job(id, JobState::WAITING)?;
        let waiting = self.job(id)?;
        let task = self.task_for(&waiting.spec, now)?;
        if let Err(refusal) = self.decide(task, options, rows)? {
            return Ok(Err(refusal));
        }
        let plan = rows.as_plan(&waiting.spec, JobId::default(), task.now);
        self.check_fit(&plan, false)?;
        self.state.now = task.now;
        let started = self.carry_out(&plan, true)?;
        self.release(id)?;
        self.set_submitted(started, waiting.submitted)?;
        Ok(Ok((started, plan)))
    }

    /// Tells a running job to exit. It holds its room until [`Self::confirm_exit`].
    pub(crate) fn tell_to_exit(&mut self, id: JobId, now: u64) -> Result<()> {
        let job = self.find_job(id, JobState::RUNNING)?;
        self.state.now = self.state.check_time(now)?;
        // As when a gang loses a node, rounds must hear that its stay has changed.
        self.resize(job, |state| state.count_eviction(job))?;
        self.rounds.expect_exits(&mut self.state, job, None)
    }
}
