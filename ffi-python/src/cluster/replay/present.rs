//! Reading the jobs and the cluster where a replay has stopped.

use std::ops::Range;

use schedlet::replay::{Outcome, StintEnd};
use schedlet::{Cluster, JobState, Result};

use super::Running;
use crate::cluster::NamedCluster;
use crate::cluster::convert::fraction;
use crate::memory;

/// Follows who waits, so that listing them does not pass over all who run.
#[derive(Default)]
pub(super) struct Roster {
    /// The jobs that have arrived or been stopped, and were not since seen to run or to have ended.
    idle: Vec<u32>,
    arrivals_seen: u32,
    stints_seen: usize,
}

impl Roster {
    /// The jobs that wait, in order of arrival.
    pub fn waiting(&mut self, running: &Running, kernel: &Cluster<'_>) -> Result<Vec<u32>> {
        let (arrived, stints) = (
            running.replay().arrived_and_waiting().0,
            running.watch.stints_after(self.stints_seen),
        );
        let stints_seen = self.stints_seen + stints.len();
        let stopped = stints.filter(|&(_, cause)| cause != StintEnd::Finished as i64);
        let news = stopped.map(|(job, _)| job).chain(self.arrivals_seen..arrived);
        memory::extend(&mut self.idle, news)?;
        (self.arrivals_seen, self.stints_seen) = (arrived, stints_seen);
        self.idle.sort();
        self.idle.dedup();
        let mut waiting = Vec::new();
        memory::make_room(&mut waiting, self.idle.len())?;
        self.idle.retain(|&job| match running.state_of(job, kernel) {
            Some(JobState::WAITING | JobState::CLAIMING) => {
                waiting.push(job);
                true
            }
            state => state == Some(JobState::EXITING),
        });
        Ok(waiting)
    }
}

impl Running {
    /// `None` for a job that has not arrived or has ended.
    fn state_of(&self, job: u32, kernel: &Cluster<'_>) -> Option<JobState> {
        Some(kernel.job(self.replay().job_id(job, kernel).ok()?).ok()?.state)
    }

    /// The jobs that run, in order of arrival.
    pub(super) fn running_jobs(kernel: &Cluster<'_>) -> Result<Vec<u32>> {
        let (all, mut jobs) = (kernel.jobs().filter_map(|id| kernel.job(id).ok()), Vec::new());
        let running = all.filter(|it| it.state == JobState::RUNNING);
        memory::extend(&mut jobs, running.map(|it| it.spec.key as u32))?;
        jobs.sort_unstable();
        Ok(jobs)
    }

    /// The jobs that finished with any of a range of stints.
    pub(super) fn finished_in(&self, stints: Range<usize>) -> Result<Vec<u32>> {
        let (stints, mut jobs) =
            (self.watch.stints_after(stints.start).take(stints.len()), Vec::new());
        let finished = stints.filter(|&(_, cause)| cause == StintEnd::Finished as i64);
        memory::extend(&mut jobs, finished.map(|(job, _)| job))?;
        Ok(jobs)
    }

    /// A row for each job, whose columns `schedlet.replays.present` names. The state is -1 before
    /// it arrives and -2 once it has ended.
    pub(super) fn describe(&self, jobs: &[u32], kernel: &Cluster<'_>) -> Result<Vec<i64>> {
        let (replay, mut cells) = (self.replay(), Vec::new());
        for &job in jobs {
            let history = replay.histories().get(job as usize).ok_or(schedlet::Error::StaleJob)?;
            let status = replay.job_id(job, kernel).and_then(|id| kernel.job(id)).ok();
            let absent = if history.outcome == Outcome::UNFINISHED { -1 } else { -2 };
            let state = status.map_or(absent, |it| it.state.0.into());
            let it = status.unwrap_or_default();
            let [start, end] =
                [history.start, history.end].map(|it| it.saturating_sub(self.origin) as i64);
            let (priority, rank) = (it.spec.priority.into(), it.spec.rank.into());
            let (held, members, starts) =
                (it.held.into(), it.members.into(), history.starts.into());
            let row = [job.into(), state, held, priority, rank, members, starts, start, end];
            memory::extend(&mut cells, row)?;
        }
        Ok(cells)
    }
}

impl NamedCluster {
    /// For each node, whether it is drained, its members, and what it has free of each resource.
    pub(super) fn node_rows(&self) -> Result<Vec<f64>> {
        let (kernel, mut cells) = (self.storage.kernel(), Vec::new());
        for node in self.nodes.in_order()? {
            let status = kernel.node(node.id)?;
            memory::extend(&mut cells, [status.drained.is_set().into(), status.members.into()])?;
            for (number, resource) in (0..).zip(&self.resources.list) {
                let free = kernel.node_free(node.id, number)? as f64 / resource.unit() as f64;
                memory::extend(&mut cells, [free])?;
            }
        }
        Ok(cells)
    }

    /// What is free of each resource, apart from that on drained nodes.
    pub(super) fn free_amounts(&self) -> Result<Vec<f64>> {
        let (kernel, mut amounts) = (self.storage.kernel(), Vec::new());
        let is_drained = |&node: &_| kernel.node(node).is_ok_and(|it| it.drained.is_set());
        let drained = Vec::from_iter(kernel.nodes().filter(is_drained));
        for (number, resource) in (0..).zip(&self.resources.list) {
            let mut free = kernel.resource(number)?.free;
            for &node in &drained {
                free -= kernel.node_free(node, number)?.max(0);
            }
            amounts.push(free as f64 / resource.unit() as f64);
        }
        Ok(amounts)
    }

    /// Each queue's cost, share and demand.
    pub(super) fn queue_rows(&mut self, queues: &[schedlet::QueueId]) -> Result<Vec<f64>> {
        let mut cells = Vec::new();
        for &queue in queues {
            let it = self.storage.once(|kernel| kernel.standing(queue))?;
            memory::extend(&mut cells, [it.cost, it.share, it.demand].map(fraction))?;
        }
        Ok(cells)
    }
}
