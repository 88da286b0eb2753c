//! Python's scores and judges, as the kernel's traits.

use std::cell::OnceCell;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBool;
use schedlet::{Case, Error, Judge, NodeScore, ScoreInput, Verdict};

use super::convert::{call, record};
use super::jobs::{Job, JobsByKey};
use super::nodes::Nodes;
use super::resources::Resources;
use crate::errors::InputError;

/// Keeps the first exception of a callback while its stand-in travels through the kernel.
#[derive(Default)]
pub(super) struct Raised(OnceCell<PyErr>);

impl Raised {
    pub fn keep<T, E>(&self, result: PyResult<T>, stand_in: E) -> Result<T, E> {
        result.map_err(|error| {
            self.0.get_or_init(|| error);
            stand_in
        })
    }

    pub fn take(&mut self) -> Option<PyErr> {
        self.0.take()
    }
}

/// The functions that one call was given.
#[derive(Default)]
pub(super) struct Callbacks<'py> {
    pub score: Option<Bound<'py, PyAny>>,
    pub judge: Option<Bound<'py, PyAny>>,
}

/// What callbacks are told about.
#[derive(Clone, Copy)]
pub(super) struct Scene<'s> {
    pub resources: &'s Resources,
    pub nodes: &'s Nodes,
    pub jobs: &'s dyn JobsByKey,
    /// The job being planned, if it is not yet in the cluster.
    pub planned: Option<&'s Job>,
    pub raised: &'s Raised,
}

impl Callbacks<'_> {
    pub fn is_empty(&self) -> bool {
        self.score.is_none() && self.judge.is_none()
    }

    pub fn check(&self) -> PyResult<()> {
        match [&self.score, &self.judge].into_iter().flatten().find(|it| !it.is_callable()) {
            Some(it) => Err(InputError::new_err(format!(
                "a call's score or judge is a function, not {it:?}; see also Cluster.score"
            ))),
            None => Ok(()),
        }
    }

    /// Lends them to a call of the kernel.
    #[inline]
    pub fn lend<T>(
        &self,
        scene: Scene<'_>,
        call: impl for<'h> FnOnce(Option<&'h mut dyn NodeScore>, Option<&'h mut dyn Judge>) -> T,
    ) -> T {
        let callback = |function| Callback { function, scene, takes_case: None };
        let mut score = self.score.as_ref().map(callback);
        let mut judge = self.judge.as_ref().map(callback);
        call(score.as_mut().map(|it| it as _), judge.as_mut().map(|it| it as _))
    }
}

struct Callback<'c, 'py> {
    function: &'c Bound<'py, PyAny>,
    scene: Scene<'c>,
    /// Whether a judge has a parameter for the case, once it has been asked.
    takes_case: Option<bool>,
}

impl Callback<'_, '_> {
    fn scores(&self, input: &ScoreInput<'_>, scores: &mut [i64]) -> PyResult<()> {
        let (py, Scene { resources, nodes, jobs, planned, .. }) = (self.function.py(), self.scene);
        let job = planned.cloned().unwrap_or_else(|| jobs.job(input.job_key));
        let names: Vec<_> = input.nodes.iter().map(|&id| &nodes[id].name).collect();
        let units: Vec<_> = resources.list.iter().map(|it| (&it.name, it.unit())).collect();
        let asks = input.request.amounts.iter().map(|ask| (ask.resource, ask.min as i64));
        let [free, capacity] = [input.free, input.capacity].map(|it| PyArray1::from_slice(py, it));
        let arguments =
            (self.function, job, resources.dict(py, asks)?, names, units, free, capacity);
        let given: PyReadonlyArray1<'_, f64> =
            call(py, "schedlet.cluster.scores", "run_score", arguments)?.extract()?;
        for (score, given) in scores.iter_mut().zip(given.as_array()) {
            // An integer that is ordered as the floats are. Adding 0 turns -0 into 0.
            let bits = (given + 0.0).to_bits() as i64;
            *score = if bits < 0 { bits ^ i64::MAX } else { bits };
        }
        Ok(())
    }

    fn verdict(&mut self, case: &Case<'_>) -> PyResult<Verdict> {
        let (py, Scene { jobs, planned, .. }) = (self.function.py(), self.scene);
        if self.takes_case.is_none() {
            let answer = call(py, "schedlet.cluster.judges", "takes_case", (self.function,))?;
            self.takes_case = answer.extract()?;
        }
        let job = jobs.job(case.job.key);
        let answer = if self.takes_case == Some(true) {
            let displacer = planned.cloned().unwrap_or_else(|| jobs.job(case.displacer.key));
            let fields = (job.clone(), jobs.seconds(case.ran_ticks), case.evictions, displacer);
            self.function.call1((job, record(py, "Case", fields)?))?
        } else {
            self.function.call1((job,))?
        };
        let is_truth = answer.is_instance_of::<PyBool>() || !answer.hasattr("__index__")?;
        let verdict = match is_truth {
            true => answer.extract().map(|yes| if yes { Verdict::Order(0) } else { Verdict::Veto }),
            false => answer.extract().map(Verdict::Order),
        };
        verdict.map_err(|_| {
            let expected = "a judge returns True, False or a 32-bit integer";
            InputError::new_err(format!("{expected}, not {answer:?}"))
        })
    }
}

impl NodeScore for Callback<'_, '_> {
    fn score(&mut self, input: &ScoreInput<'_>, scores: &mut [i64]) -> schedlet::Result<()> {
        self.scene.raised.keep(self.scores(input, scores), Error::CallbackFailed)
    }
}

impl Judge for Callback<'_, '_> {
    fn judge(&mut self, case: &Case<'_>) -> schedlet::Result<Verdict> {
        self.scene.raised.keep(self.verdict(case), Error::CallbackFailed)
    }
}
