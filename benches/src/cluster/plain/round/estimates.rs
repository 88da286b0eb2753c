//! The ranks of the order "smallest", and the run times that they go by.

use schedlet::{Job, JobState, Order};

use super::super::Plain;
use super::super::state::slot;
use super::Rounds;

impl Rounds {
    /// Call before the host releases a job.
    pub(super) fn open_run(&mut self, plain: &Plain, job: usize) {
        let record = plain.job(job);
        if self.is_in_use
            && self.settings.order == Order::Smallest
            && record.state == JobState::RUNNING
        {
            let history = slot(&mut self.histories, record.spec.queue.slot() as usize);
            history.open_runs.push(record.started);
        }
    }

    /// Learns the times of the runs that have ended.
    pub(super) fn close_runs(&mut self) {
        for history in &mut self.histories {
            let times = history.open_runs.drain(..).map(|start| self.now.saturating_sub(start));
            history.run_times.extend(times);
        }
    }

    /// A job as it is once it has been submitted or updated.
    pub(super) fn ranked(&self, plain: &Plain, job: &Job) -> Job {
        if self.settings.order != Order::Smallest || job.rank != 0 {
            return *job;
        }
        let history = self.histories.get(job.queue.slot() as usize);
        let limit = if job.time_limit == 0 { u64::MAX } else { job.time_limit };
        let expected = match *history.map_or(&[][..], |own| &own.run_times) {
            [] => limit,
            [only] => limit.min(only + 1),
            [.., before, last] => limit.min((before + 1).midpoint(last + 1)),
        };
        let shape = plain.shape(job);
        let costs = plain.resources.iter().enumerate().map(|(resource, stock)| {
            let nodes = plain.nodes.iter().filter(|node| node.live);
            let installed: u64 = nodes.map(|node| node.capacity[resource]).sum();
            stock.cost_of(shape.demand(resource), installed.max(stock.spec.total))
        });
        let work = expected as f32 * costs.max().unwrap_or(0) as f32;
        Job { rank: work.to_bits().cast_signed(), ..*job }
    }
}
