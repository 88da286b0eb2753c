//! Planning, committing, adopting and releasing.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use schedlet::{Decision, GANG_MAX, JobId, PlanBuffer, PlanOptions, Seat};

use super::NamedCluster;
use super::callbacks::{Callbacks, Raised, Scene};
use super::convert::{Name, NameList, exception, exception_about, unknown};
use super::jobs::Job;
use super::named::Shared;
use super::plan::{Plan, Rows};
use super::refusal::Question;
use super::roll::adopted_key;
use crate::errors::{InputError, StateError};
use crate::memory::{self, RECORD_BYTES};

/// The keywords of one call.
pub(super) struct Options<'py> {
    pub now: Option<f64>,
    pub only: Option<NameList>,
    pub evict: bool,
    pub callbacks: Callbacks<'py>,
}

#[derive(FromPyObject)]
pub(super) struct SeatSpec {
    node: Name,
    devices: Vec<String>,
    alternative: u32,
    amounts: Vec<(String, u64)>,
    cores: Vec<u32>,
}

/// A `Plan` or a `Refusal`.
pub(super) type Answer<'py> = PyResult<Bound<'py, PyAny>>;

impl NamedCluster {
    #[inline]
    fn question(&self, job: &Job, row: schedlet::Job, options: &Options<'_>) -> PyResult<Question> {
        options.callbacks.check()?;
        let ids = |only: &NameList| -> PyResult<_> {
            memory::collect(only.0.iter().map(|name| Ok(self.nodes.find(name)?.id)))
        };
        let (now, only) = (self.now(options.now)?, options.only.as_ref().map(ids).transpose()?);
        Ok(Question { job: job.clone(), row, resize: None, now, only })
    }

    /// Makes a call of the kernel with Python's options.
    #[inline]
    fn ask<T>(
        &mut self,
        question: &Question,
        options: &Options<'_>,
        mut call: impl FnMut(
            &mut schedlet::Cluster<'_>,
            &mut PlanOptions<'_>,
            &mut PlanBuffer<'_>,
        ) -> schedlet::Result<T>,
    ) -> PyResult<T> {
        let (Self { storage, resources, nodes, jobs, .. }, mut raised) = (self, Raised::default());
        let scene = Scene { resources, nodes, jobs, planned: Some(&question.job), raised: &raised };
        let answer = storage.call(|kernel, rows| {
            options.callbacks.lend(scene, |score, judge| {
                let (score, judge) = (score.map(|it| it as _), judge.map(|it| it as _));
                let (only, never_evict) = (question.only.as_deref(), !options.evict);
                call(kernel, &mut PlanOptions { only, never_evict, score, judge }, rows)
            })
        });
        answer.map_err(|error| {
            raised.take().unwrap_or_else(|| exception_about("job", &question.job.name, error))
        })
    }

    fn answer<'py>(
        &mut self,
        py: Python<'py>,
        shared: &Shared,
        (question, decision): (Question, Decision<Rows>),
        (options, commit): (&Options<'_>, bool),
    ) -> Answer<'py> {
        match decision {
            Ok(rows) => {
                let plan = self.named_plan(&question.job, rows);
                if commit {
                    self.commit(py, &plan)?;
                }
                plan.into_bound_py_any(py)
            }
            Err(refusal) => self
                .refuse(py, shared, (question, refusal), &options.callbacks)?
                .into_bound_py_any(py),
        }
    }

    pub(super) fn plan<'py>(
        &mut self,
        py: Python<'py>,
        shared: &Shared,
        job: &Job,
        (options, commit): (&Options<'_>, bool),
    ) -> Answer<'py> {
        let row = self.job_row(job)?;
        let question = self.question(job, row, options)?;
        let decision = self.ask(&question, options, |kernel, options, rows| {
            Ok(kernel.plan_with(&row, question.now, options, rows)?.map(|plan| Rows::of(&plan)))
        })?;
        self.answer(py, shared, (question, decision), (options, commit))
    }

    pub(super) fn place<'py>(
        &mut self,
        py: Python<'py>,
        shared: &Shared,
        job: &Job,
        options: &Options<'_>,
    ) -> Answer<'py> {
        self.jobs.check_absent(&job.name)?;
        if !self.unexplained.is_empty() {
            // Those need explaining only if this job turns out to fit.
            return self.plan(py, shared, job, (options, true));
        }
        let row = self.job_row(job)?;
        let question = self.question(job, row, options)?;
        let decision = self.ask(&question, options, |kernel, options, rows| {
            let decision = kernel.place_with(&row, question.now, options, rows)?;
            Ok(decision.map(|(id, plan)| (id, Rows::of(&plan))))
        })?;
        match decision {
            Ok((id, rows)) => {
                let plan = self.named_plan(job, rows);
                self.note_committed(&plan, id);
                plan.into_bound_py_any(py)
            }
            Err(refusal) => self.answer(py, shared, (question, Err(refusal)), (options, false)),
        }
    }

    pub(super) fn plan_resize<'py>(
        &mut self,
        py: Python<'py>,
        shared: &Shared,
        (name, size): (&Name, u32),
        (options, commit): (&Options<'_>, bool),
    ) -> Answer<'py> {
        let (key, id) = self.jobs.find(name)?;
        let status = self.storage.kernel().job(id).map_err(exception)?;
        memory::afford(status.members.abs_diff(size).min(GANG_MAX as u32) as usize, RECORD_BYTES)?;
        let question = self.question(&self.jobs[key], status.spec, options)?;
        let question = Question { resize: Some((id, size)), ..question };
        let decision = self.ask(&question, options, |kernel, options, rows| {
            Ok(kernel.plan_resize(id, size, question.now, options, rows)?.map(|it| Rows::of(&it)))
        })?;
        self.answer(py, shared, (question, decision), (options, commit))
    }

    pub(super) fn commit(&mut self, py: Python<'_>, plan: &Plan) -> PyResult<()> {
        if plan.cluster != Some(self.serial) {
            return Err(StateError::new_err(
                "the plan was made by another cluster, or pickled: plan again",
            ));
        } else if plan.rows.resizes == JobId::default() {
            self.jobs.check_absent(&plan.job.name)?;
            self.jobs.make_room()?;
        }
        self.explain_refusals(py)?;
        let id = self.storage.call(|kernel, _| kernel.commit(&plan.rows.lend()));
        let id = id.map_err(|error| match error {
            schedlet::Error::StaleQueue
            | schedlet::Error::StaleLimit
            | schedlet::Error::StaleRequest => schedlet::Error::StalePlan,
            error => error,
        });
        self.note_committed(plan, id.map_err(|it| exception_about("job", &plan.job.name, it))?);
        Ok(())
    }

    fn note_committed(&mut self, plan: &Plan, id: JobId) {
        self.forget_ended(&plan.rows.victims);
        self.jobs.insert(&plan.job, plan.rows.job.key, id);
    }

    pub(super) fn adopt(
        &mut self,
        py: Python<'_>,
        job: &Job,
        started: u64,
        seats: &[SeatSpec],
    ) -> PyResult<()> {
        self.jobs.check_absent(&job.name)?;
        (0..).zip(seats).try_for_each(|(member, seat)| self.check_cores(job, member, seat))?;
        let row = self.job_row(job)?;
        let row = schedlet::Job { key: adopted_key(&job.name, row.key), ..row };
        let amounts = |seat: &SeatSpec| match &seat.amounts[..] {
            [] => Ok(Vec::new()),
            given => self.resources.vector(given),
        };
        let amounts = memory::collect(seats.iter().map(amounts))?;
        let seats = memory::collect(
            seats.iter().zip(&amounts).map(|(seat, own)| self.seat(py, seat, own)),
        )?;
        if !self.storage.kernel().capacity().rounds {
            // It must be able to wait again if its node is lost.
            self.storage.grow(schedlet::Error::NoRounds).map_err(exception)?;
        }
        let id = self.storage.call(|kernel, rows| kernel.adopt(&row, started, &seats, rows));
        self.jobs.insert(job, row.key, id.map_err(|it| exception_about("job", &job.name, it))?);
        Ok(())
    }

    /// The kernel has one error for all that can be wrong with a seat.
    fn check_cores(&self, job: &Job, member: u32, seat: &SeatSpec) -> PyResult<()> {
        if seat.cores.is_empty() {
            return Ok(());
        }
        let zones = self.storage.kernel().node_zones(self.nodes.find(&seat.node)?.id);
        let mut known = Vec::new();
        zones.map_err(exception)?.for_each(|zone| known.extend(zone.core_numbers()));
        Err(InputError::new_err(match seat.cores.iter().find(|core| !known.contains(core)) {
            Some(core) => format!("node {:?} has no core {core} in any zone", seat.node),
            None if job.terms.prepared.is_aligned(member, seat.alternative) => return Ok(()),
            None => format!("job {:?} can hold cores by number only with align", job.name),
        }))
    }

    fn seat<'s>(
        &self,
        py: Python<'_>,
        spec: &'s SeatSpec,
        amounts: &'s [u64],
    ) -> PyResult<Seat<'s>> {
        let node = self.nodes.find(&spec.node)?;
        let count = self.storage.kernel().node(node.id).map_err(exception)?.devices;
        let listed =
            node.devices.iter().take(if spec.devices.is_empty() { 0 } else { count as usize });
        let names = listed.map(|device| device.name(py)).collect::<PyResult<Vec<_>>>()?;
        let mut seat = Seat {
            alternative: spec.alternative,
            amounts,
            cores: &spec.cores,
            ..Seat::on(node.id)
        };
        for name in &spec.devices {
            let mut positions = names.iter().enumerate().filter(|(_, known)| *known == name);
            match (positions.next(), positions.next()) {
                (Some((position, _)), None) => seat.devices |= 1 << position,
                // It cannot be a misspelling, so the node has lost it.
                (None, _) if names.iter().all(|known| spec.devices.contains(known)) => {}
                (None, _) => {
                    let message = format!(
                        "node {:?} has no device '{name}'; leave out one that it has lost",
                        node.name
                    );
                    return Err(unknown(message, name, names.iter()));
                }
                _ => {
                    let message = format!("node {:?} has several devices '{name}'", node.name);
                    return Err(InputError::new_err(message));
                }
            }
        }
        Ok(seat)
    }

    #[inline]
    pub fn release(&mut self, name: &Name) -> PyResult<()> {
        let (key, id) = self.jobs.find(name)?;
        self.storage.call(|kernel, _| kernel.release(id)).map_err(exception)?;
        self.jobs.remove(key);
        Ok(())
    }
}
