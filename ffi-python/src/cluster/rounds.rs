//! Jobs that wait in the cluster, and the rounds that start them.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use schedlet::{Error, JobState, Round, RoundOptions};

use super::NamedCluster;
use super::callbacks::{Callbacks, Raised, Scene};
use super::convert::{Name, exception, exception_about, record, seconds};
use super::jobs::Job;
use super::plan::{Evicted, Plan, Rows};
use super::status::state_word;
use crate::memory::{self, RECORD_BYTES};

/// A round that has filled this many rows goes on in the same ones.
const ROWS_AT_ONCE: usize = 256;

/// What has happened in the cluster, and the host has yet to be told.
#[derive(Clone, Default)]
pub(super) struct Decided {
    starts: Vec<Plan>,
    victims: Vec<Evicted>,
}

impl Decided {
    /// At least what a clone takes, with Python's records of it.
    pub fn bytes(&self) -> usize {
        let members: usize = self.starts.iter().map(|start| start.rows.placements.len()).sum();
        (members + self.victims.len()) * RECORD_BYTES
    }

    /// Makes sure that what is decided in so many rows can be kept.
    fn make_room(&mut self, rows: usize) -> PyResult<()> {
        if !self.starts.is_empty() || !self.victims.is_empty() {
            memory::make_room(&mut self.starts, rows)?;
            memory::make_room(&mut self.victims, rows)?;
        }
        Ok(memory::afford(rows, RECORD_BYTES)?)
    }
}

/// The rows of each start, with its own grants.
fn starts(kernel: &schedlet::Cluster<'_>, round: &Round<'_>) -> schedlet::Result<Vec<Rows>> {
    let own_rows = |placements: &[schedlet::Placement]| {
        let job = kernel.job(placements[0].job)?.spec;
        let mut rows =
            Rows::of(&schedlet::Plan { job, now: kernel.now(), placements, ..Default::default() });
        for placement in &mut rows.placements {
            let grants = placement.grants(round.grants).ok_or(schedlet::Error::Internal)?;
            placement.first_grant = rows.grants.len() as u32;
            rows.grants.extend(grants);
        }
        Ok(rows)
    };
    round.starts().map(own_rows).collect()
}

impl NamedCluster {
    pub(super) fn submit(&mut self, job: &Job, now: u64) -> PyResult<()> {
        self.jobs.check_absent(&job.name)?;
        let row = self.job_row(job)?;
        let id = self.storage.call(|kernel, _| kernel.submit(&row, now));
        self.jobs.insert(job, row.key, id.map_err(|it| exception_about("job", &job.name, it))?);
        Ok(())
    }

    /// Makes a call of the kernel about one job.
    pub(super) fn with_job<T>(
        &mut self,
        name: &Name,
        mut call: impl FnMut(
            &mut schedlet::Cluster<'_>,
            schedlet::JobId,
            &mut schedlet::PlanBuffer<'_>,
        ) -> schedlet::Result<T>,
    ) -> PyResult<T> {
        let (_, id) = self.jobs.find(name)?;
        let done = self.storage.call(|kernel, rows| call(kernel, id, rows));
        done.map_err(|error| self.job_exception(name, id, error))
    }

    #[cold]
    pub(super) fn job_exception(
        &mut self,
        name: &Name,
        id: schedlet::JobId,
        error: Error,
    ) -> PyErr {
        match (error, self.storage.call(|kernel, _| Ok(kernel.job(id)?.state))) {
            (Error::WrongState, Ok(state)) => {
                exception_about(&format!("the {} job", state_word(state)), name, error)
            }
            _ => exception_about("job", name, error),
        }
    }

    pub(super) fn round<'py>(
        &mut self,
        py: Python<'py>,
        (now, budget): (u64, u32),
        callbacks: &Callbacks<'_>,
    ) -> PyResult<Bound<'py, PyAny>> {
        callbacks.check()?;
        self.drop_overtaken();
        let mut considered = 0;
        let (finished, next_call) = loop {
            self.undelivered.make_room(self.storage.row_count())?;
            let (Self { storage, resources, nodes, jobs, .. }, mut raised) =
                (&mut *self, Raised::default());
            let scene = Scene { resources, nodes, jobs, planned: None, raised: &raised };
            let budget = if budget == 0 { 0 } else { budget.saturating_sub(considered).max(1) };
            let done = storage.try_call(|kernel, rows| {
                callbacks.lend(scene, |score, judge| {
                    let options = RoundOptions { budget, score, judge };
                    let round = kernel.round_with(now, options, rows)?;
                    let rest = Round { placements: &[], grants: &[], victims: &[], ..round };
                    Ok((starts(kernel, &round)?, round.victims.to_vec(), rest))
                })
            });
            let mut failure = |error| raised.take().unwrap_or_else(|| exception(error));
            let (starts, victims, round) = match done {
                Ok(decided) => decided,
                Err(error) => {
                    self.storage.grow(error).map_err(&mut failure)?;
                    continue;
                }
            };
            for rows in starts {
                let start = self.named_plan(&self.jobs[rows.job.key], rows);
                self.undelivered.starts.push(start);
            }
            let victims = self.evicted(&victims, None);
            self.undelivered.victims.extend(victims);
            considered += round.considered;
            match round.interrupted {
                Some(Error::PlanFull) if self.storage.row_count() >= ROWS_AT_ONCE => {}
                Some(error) => self.storage.grow(error).map_err(failure)?,
                None => break (round.finished, round.next_call),
            }
        };
        memory::afford(1, self.undelivered.bytes())?;
        let Decided { starts, victims } = &self.undelivered;
        let (starts, victims) = (PyTuple::new(py, starts.clone())?, PyTuple::new(py, victims)?);
        let fields = (starts, victims, next_call.map(seconds), finished, considered);
        let round = record(py, "Round", fields)?;
        self.undelivered = Decided::default();
        Ok(round)
    }

    /// Whether a round has made decisions that the host has yet to be told.
    pub(super) fn has_undelivered(&mut self) -> bool {
        self.drop_overtaken();
        !self.undelivered.starts.is_empty() || !self.undelivered.victims.is_empty()
    }

    /// Leaves out the undelivered decisions about jobs that have since ended or been sent back.
    fn drop_overtaken(&mut self) {
        let kernel = self.storage.kernel();
        let has_room = |id| kernel.job(id).is_ok_and(|job| job.state != JobState::WAITING);
        self.undelivered.starts.retain(|start| has_room(start.rows.placements[0].job));
        self.undelivered.victims.retain(|victim| has_room(victim.row.job));
    }
}
