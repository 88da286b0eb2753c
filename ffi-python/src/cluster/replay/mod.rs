//! Replaying a log, without the GIL unless Python has a say.
//!
//! A replay's tick is a second, so that all the events of one second share a round.

mod seconds;
mod trace;
mod unplanned;
mod watch;

use std::time::Instant;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use schedlet::replay::{History, Observer, Policy, Replay, ReplayOptions, ReplaySettings, Trace};
use schedlet::{Judge, NodeScore};

use self::seconds::{count_in_seconds, whole_seconds};
use self::trace::NamedTrace;
pub(crate) use self::trace::TraceSpec;
use self::watch::Watch;
pub(crate) use self::watch::WatchSpec;
use super::NamedCluster;
use super::bulk::SLICE;
use super::callbacks::{Callbacks, Raised, Scene};
use super::convert::{exception, variant};
use super::jobs::JobsByKey;
use super::storage::Storage;
use super::waits::Clock;
use crate::errors::StateError;
use crate::memory;

/// The rounds between two looks at the time.
const ROUNDS_AT_ONCE: u32 = 64;

#[derive(FromPyObject)]
pub(crate) struct ReplaySpec<'py> {
    policy: String,
    exit_time: u64,
    checkpoint: u64,
    score: Option<Bound<'py, PyAny>>,
    judge: Option<Bound<'py, PyAny>>,
    /// Where to stop, and the row of a job to ask about there.
    until: Option<u64>,
    asked: Option<u64>,
    /// It gives the log's id for a row.
    id_of: Bound<'py, PyAny>,
    /// It is told how many jobs have finished, and can stop the replay by raising.
    pub progress: Bound<'py, PyAny>,
}

struct Running<'r> {
    replay: Replay<'r>,
    watch: Watch,
    until: Option<u64>,
}

impl Running<'_> {
    /// Goes on for a slice of time, and says whether there is no more to do.
    fn run_slice(
        &mut self,
        storage: &mut Storage,
        score: Option<&mut dyn NodeScore>,
        judge: Option<&mut dyn Judge>,
    ) -> schedlet::Result<bool> {
        let (Self { replay, watch, until }, began) = (self, Instant::now());
        let (score, judge) = (score.map(|it| it as _), judge.map(|it| it as _));
        let (budget, until, observer) = (ROUNDS_AT_ONCE, *until, Some(watch as _));
        let options = &mut ReplayOptions { budget, until, score, judge, observer };
        while began.elapsed() < SLICE {
            if storage.call(|kernel, rows| replay.run(kernel, options, rows))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl NamedCluster {
    pub(super) fn replay<'py>(
        &mut self,
        trace: &TraceSpec<'py>,
        spec: ReplaySpec<'py>,
        watch: &WatchSpec,
    ) -> PyResult<Bound<'py, PyDict>> {
        let policy = variant("the policy", &spec.policy, Policy::from_repr)?;
        let (py, mut origin) = (spec.progress.py(), self.now(None)?);
        if policy == Policy::Multifactor {
            // The pass before the first arrival must not fall before tick 0.
            origin += whole_seconds(self.storage.kernel().round_settings().period_ticks);
        }
        let callbacks = Callbacks { score: spec.score, judge: spec.judge };
        callbacks.check()?;
        let (named, watch) = (self.named_trace(trace, origin)?, self.watch(watch, origin)?);
        let trace = Trace { arrivals: &named.arrivals, node_events: &named.node_events };
        let settings = ReplaySettings {
            policy,
            ticks_per_second: 1,
            exit_ticks: spec.exit_time,
            checkpoint_ticks: spec.checkpoint,
        };

        count_in_seconds(&mut self.storage, origin).map_err(exception)?;
        let mut buffer = memory::zeros(Replay::bytes(self.storage.kernel(), &trace))?;
        let mut histories = memory::filled(History::default(), trace.arrivals.len())?;
        let replay = self
            .storage
            .once(|kernel| Replay::new(&mut buffer, kernel, trace, &mut histories, &settings));
        let until = spec.until.map(|until| origin.saturating_add(until));
        let mut running = Running { replay: replay.map_err(exception)?, watch, until };
        loop {
            running.until = named.unplanned.stop_by(until);
            if self.advance(py, &mut running, &callbacks, &named)?
                && !named.unplanned.announce(self, until)?
            {
                break;
            }
            py.check_signals()?;
            running.watch.check()?;
            spec.progress.call1((running.replay.summary().finished,))?;
        }

        let Running { replay, mut watch, .. } = running;
        self.storage.once(|kernel| watch.settled(replay.now(), u64::MAX, kernel));
        let answer = self.figures(py, &replay, origin)?;
        watch.write(&answer)?;
        if let Some(key) = spec.asked {
            let kernel = self.storage.kernel();
            let id = kernel.jobs().find(|&id| kernel.job(id).is_ok_and(|it| it.spec.key == key));
            let id = id.ok_or_else(|| StateError::new_err("the job was not waiting then"))?;
            let clock = Clock { origin, ticks_per_second: 1 };
            let name_of = |_: &Self, row: u64| spec.id_of.call1((row,))?.extract();
            answer
                .set_item("wait", self.describe_wait(py, (named.job(key), id), clock, name_of)?)?;
        }
        Ok(answer)
    }

    fn advance(
        &mut self,
        py: Python<'_>,
        running: &mut Running<'_>,
        callbacks: &Callbacks<'_>,
        jobs: &NamedTrace<'_>,
    ) -> PyResult<bool> {
        let (Self { storage, resources, nodes, .. }, mut raised) = (self, Raised::default());
        let done = if callbacks.is_empty() {
            py.detach(|| running.run_slice(storage, None, None))
        } else {
            let scene = Scene { resources, nodes, jobs, planned: None, raised: &raised };
            callbacks.lend(scene, |score, judge| running.run_slice(storage, score, judge))
        };
        done.map_err(|error| raised.take().unwrap_or_else(|| exception(error)))
    }

    fn figures<'py>(
        &self,
        py: Python<'py>,
        replay: &Replay<'_>,
        origin: u64,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (answer, summary) = (PyDict::new(py), replay.summary());
        let nodes = self.nodes.in_order()?;
        let histories = replay.histories().iter().flat_map(|it| {
            let [start, end] = [it.start, it.end].map(|tick| tick.saturating_sub(origin));
            let node = nodes.partition_point(|node| node.key < it.node_key) as u64;
            let [starts, evictions, shrinks, outcome] =
                [it.starts, it.evictions, it.shrinks, it.outcome.0].map(u64::from);
            [start, end, it.wait, it.lost, node, starts, evictions, shrinks, outcome]
        });
        let mut cells = Vec::new();
        memory::make_room(&mut cells, histories.size_hint().0)?;
        memory::extend(&mut cells, histories.map(u64::cast_signed))?;
        answer.set_item("histories", PyArray1::from_vec(py, cells))?;
        answer.set_item("span", summary.span)?;
        answer.set_item("bounded_slowdown", summary.bounded_slowdown)?;
        answer.set_item("lost_work", summary.lost_work)?;
        Ok(answer)
    }
}
