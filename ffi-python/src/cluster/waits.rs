//! Why a job waits, as Python's record.

use pyo3::prelude::*;
use schedlet::{JobId, Shortage, Wait, WaitReason};

use super::NamedCluster;
use super::callbacks::{Callbacks, Raised};
use super::convert::{Name, TICKS_PER_SECOND, record};
use super::jobs::Job;
use super::levels::room_record;
use super::limits::{counted, counts_ticks, figure, measure_word};
use super::message::RequestNames;
use super::refusal::Question;
use crate::errors::SchedletError;

/// The tick at which Python's time is 0, and the length of a second.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub origin: u64,
    pub ticks_per_second: u64,
}

impl Clock {
    fn seconds(self, tick: u64) -> f64 {
        tick.saturating_sub(self.origin) as f64 / self.ticks_per_second as f64
    }

    /// For a message, which has whole numbers. The job still asks for more than is left.
    fn in_seconds(self, shortage: Shortage) -> Shortage {
        let unit = if counts_ticks(shortage.measure) { self.ticks_per_second } else { 1 };
        let [used, asked] = [shortage.used, shortage.asked].map(|it| it.div_ceil(unit));
        Shortage { limit: shortage.limit / unit, used, asked, ..shortage }
    }
}

impl NamedCluster {
    pub(super) fn why_waiting<'py>(
        &mut self,
        py: Python<'py>,
        name: &Name,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (key, id) = self.jobs.find(name)?;
        let clock = Clock { origin: 0, ticks_per_second: TICKS_PER_SECOND };
        self.describe_wait(py, (self.jobs[key].clone(), id), clock, |it, key| {
            Ok(it.jobs[key].name.clone())
        })
    }

    /// Python's `Wait` for a job. `name_of` gives a key's job.
    pub(super) fn describe_wait<'py>(
        &mut self,
        py: Python<'py>,
        (job, id): (Job, JobId),
        clock: Clock,
        name_of: impl Fn(&Self, u64) -> PyResult<Name>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let asked = self.storage.call(|it, rows| Ok((it.why_waiting(id, rows)?, it.job(id)?.spec)));
        let (wait, row) = asked.map_err(|error| self.job_exception(&job.name, id, error))?;
        let mut explained = None;
        if matches!(wait.reason, WaitReason::Never | WaitReason::NoRoom | WaitReason::FirstInLine) {
            let question = Question { job, row, resize: None, now: self.now(None)?, only: None };
            explained = self.explain(py, &question, None, &Callbacks::default())?;
        }
        let (other_job, mut raised) =
            (wait.other_job.map(|key| name_of(self, key)).transpose()?, Raised::default());
        let (other_job, window) =
            (other_job.as_ref(), wait.window.and_then(|key| self.windows.name(key)));
        let limit = wait.limit.and_then(|key| self.limits.name(key));
        let queue = wait.queue.and_then(|key| self.queues.by_key.get(&key));
        let is_endless = wait.shortage.is_some_and(|it| counts_ticks(it.measure))
            && (row.time_limit, other_job) == (0, None);

        let Self { resources, vocabulary, .. } = &*self;
        let names = RequestNames {
            py,
            resources,
            vocabulary,
            nearest: None,
            other_job,
            window,
            bounded_by: limit.or(queue),
            raised: &raised,
        };
        let shortage = wait.shortage.filter(|_| !is_endless).map(|it| clock.in_seconds(it));
        let (told, mut message) = (Wait { shortage, ..wait }, String::new());
        self.storage.kernel().write_wait(&told, &names, &mut message).map_err(|error| {
            raised.take().unwrap_or_else(|| SchedletError::new_err(error.to_string()))
        })?;
        if let Some(limit) = limit.filter(|_| is_endless) {
            message += &format!(": it needs a time limit to run under limit {limit}");
        }
        let shortage = wait.shortage.map(|Shortage { measure, resource, limit, used, asked }| {
            let (name, unit) = counted(resources, (measure, resource), clock.ticks_per_second);
            let asked = if is_endless { u64::MAX } else { asked };
            let [limit, used, asked] = [limit, used, asked].map(|it| figure(py, it, unit));
            record(py, "Shortage", (name, limit, used, asked, measure_word(measure)))
        });
        let (reason, shortage) = (<&str>::from(wait.reason), shortage.transpose()?);
        let start = wait.expected_start.map(|tick| clock.seconds(tick));
        let detail = explained.map(|explained| explained.message);
        let domain = wait.domain.map(|room| room_record(py, self.named_room(room))).transpose()?;
        record(
            py,
            "Wait",
            (reason, start, message, detail, shortage, other_job, window, limit, queue, domain),
        )
    }
}
