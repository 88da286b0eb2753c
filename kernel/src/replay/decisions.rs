//! What a caller decides between two steps. Jobs are named by their indexes in the trace.

use super::{Replay, ReplayOptions};
use crate::cluster::{Cluster, Decision};
use crate::placement::{NodeScore, PlanOptions};
use crate::state::{JobId, NodeId, PlanBuffer};
use crate::{Error, Result};

impl Replay<'_> {
    /// Whether a round is still to be made at the time on the clock.
    pub fn is_round_due(&self) -> bool {
        !self.is_settled
    }

    /// The number of jobs that have arrived, and of those among them that wait.
    pub fn arrived_and_waiting(&self) -> (u32, u32) {
        ((self.trace.arrivals.len() - self.rest.arrivals.len()) as u32, self.waiting)
    }

    /// The cluster's id for a job that has arrived and not ended, with which to read, hold or reorder
    /// it. Start and stop it only through the replay.
    pub fn job_id(&self, job: u32, cluster: &Cluster<'_>) -> Result<JobId> {
        let is_here = job < self.arrived_and_waiting().0;
        let id = if is_here { self.tables.runs.at(job)?.id } else { return Err(Error::StaleJob) };
        cluster.job(id).map(|_| id)
    }

    /// Makes a round due. Call it after you have changed the cluster.
    pub fn call_for_round(&mut self) {
        // The first round belongs to the first arrival.
        self.is_settled &= self.arrived_and_waiting().0 == 0;
    }

    /// Starts a waiting job in free room, on any nodes or `only` on some. Like [`Cluster::place`], it
    /// heeds no hold, limit, booking or window.
    pub fn start_now(
        &mut self,
        (job, only): (u32, Option<&[NodeId]>),
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<Decision<()>> {
        let score = options.score.as_deref_mut().map(|score| score as &mut dyn NodeScore);
        let terms = &mut PlanOptions { only, never_evict: true, score, judge: None };
        let (id, plan) =
            match cluster.place_submitted(self.job_id(job, cluster)?, self.now, terms, rows)? {
                Ok(placed) => placed,
                Err(refusal) => return Ok(Err(refusal)),
            };
        self.tables.runs.at_mut(job)?.id = id;
        self.call_for_round();
        self.start(cluster, options, (plan.placements, plan.grants)).map(Ok)
    }

    /// Evicts a running job, preemptible or not. It exits and waits again as a round's victim does.
    pub fn evict(
        &mut self,
        job: u32,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
    ) -> Result<()> {
        cluster.tell_to_exit(self.job_id(job, cluster)?, self.now)?;
        self.call_for_round();
        self.note_eviction(cluster, options, job)?;
        // If it takes no time to exit, its room is there for the next decision.
        if self.settings.exit_ticks == 0 { self.exit(cluster, job) } else { Ok(()) }
    }

    /// Fails a node as an event of the trace would. [`Cluster::set_drained`] brings it back.
    pub fn fail_node(
        &mut self,
        node: NodeId,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<()> {
        let lost = cluster.fail_node(node, rows)?;
        self.call_for_round();
        lost.iter().try_for_each(|victim| self.lose_node(cluster, options, victim))
    }
}
