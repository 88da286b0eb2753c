//! Jobs that wait in the cluster, and the rounds that start them.

use super::Cluster;
use crate::placement::PlanOptions;
use crate::round::{Pass, Round, RoundOptions, RoundSettings, Wait};
use crate::state::{Job, JobId, JobState, NodeId, PlanBuffer};
use crate::{Error, Result};

impl<'a> Cluster<'a> {
    #[inline(always)]
    fn pass<'p, 'b, 'h>(
        &'p mut self,
        options: &'p mut PlanOptions<'h>,
        rows: &'p mut PlanBuffer<'b>,
    ) -> Pass<'p, 'a, 'b, 'h> {
        let Self { rounds, state, placer, .. } = self;
        Pass { rounds, state, placer, rows, options }
    }

    /// How rounds decide.
    pub fn round_settings(&self) -> &RoundSettings {
        self.rounds.settings()
    }

    /// Sets how rounds decide. The next round looks at every waiting job.
    pub fn set_round_settings(&mut self, settings: &RoundSettings) -> Result<()> {
        settings.check().map(|()| self.rounds.set_settings(settings))
    }

    #[inline]
    pub(crate) fn check_rounds(&self) -> Result<()> {
        if self.capacity.rounds { Ok(()) } else { Err(Error::NoRounds) }
    }

    /// Adds a job that waits until a round starts it. [`Self::release`] cancels it.
    pub fn submit(&mut self, job: &Job, now: u64) -> Result<JobId> {
        let ((queue, request), now) = (self.state.check_job(job)?, self.state.check_time(now)?);
        self.state.check_demand(queue, request)?;
        if self.state.requests.rows.at(request)?.size as usize > self.capacity.members {
            return Err(Error::MembersFull);
        }
        self.check_rounds()?;
        let index = self.state.add_job(job, JobState::WAITING)?;
        self.state.now = now;
        self.rounds.submit(&mut self.state, index, job)?;
        self.placer.note_job(&self.state, request)?;
        self.state.jobs.rows.id(index)
    }

    pub(super) fn find_job(&self, id: JobId, state: JobState) -> Result<u32> {
        let job = self.state.jobs.rows.find(id)?;
        if self.state.jobs.rows.at(job)?.state() == state {
            Ok(job)
        } else {
            Err(Error::WrongState)
        }
    }

    /// Starts what can start and evicts what must yield. Call it after anything has happened, and
    /// at [`Round::next_call`].
    #[inline]
    pub fn round<'p>(&mut self, now: u64, rows: &'p mut PlanBuffer<'_>) -> Result<Round<'p>> {
        self.round_with(now, RoundOptions::default(), rows)
    }

    /// [`Self::round`], with options. Calls at one time with nothing between them end where a
    /// single call without a budget would.
    pub fn round_with<'p>(
        &mut self,
        now: u64,
        options: RoundOptions<'_>,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<Round<'p>> {
        let now = self.state.check_time(now)?;
        self.check_rounds()?;
        self.rounds.activate(&mut self.state)?;
        self.state.now = now;
        let RoundOptions { budget, score, judge } = options;
        let round = self
            .pass(&mut PlanOptions { score, judge, ..PlanOptions::default() }, rows)
            .run(budget)?;
        let PlanBuffer { placements, grants, victims } = rows;
        Ok(Round { placements, grants, victims, ..round })
    }

    /// Confirms that a victim has exited, which frees its room. It waits again if it is requeued; a
    /// gang that was only shrunk goes on. [`Self::release`] is for a victim that is not to run again.
    pub fn confirm_exit(&mut self, id: JobId) -> Result<()> {
        let job = self.state.jobs.rows.find(id)?;
        match self.state.jobs.rows.at(job)?.state() {
            JobState::EXITING => self.stop(job),
            _ => self.rounds.confirm_shrink(&mut self.state, job),
        }
    }

    /// Hands back a job that could not be started on a node. It waits again in its old place, and
    /// avoids that node for [`RoundSettings::avoid_ticks`].
    pub fn fail_start(&mut self, id: JobId, node: NodeId, now: u64) -> Result<()> {
        let (job, node) =
            (self.find_job(id, JobState::RUNNING)?, self.state.nodes.rows.find(node)?);
        let now = self.state.check_time(now)?;
        self.check_rounds()?;
        self.rounds.fail_start(&mut self.state, job, node, now)
    }

    /// Why a job has not started, as of the latest time given. It uses the rows as scratch space.
    pub fn why_waiting(&mut self, id: JobId, rows: &mut PlanBuffer<'_>) -> Result<Wait> {
        let job = self.state.jobs.rows.find(id)?;
        self.check_rounds()?;
        self.pass(&mut PlanOptions::default(), rows).why(job)
    }
}
