//! Replaying a log, without the GIL unless Python has a say.
//!
//! A replay's tick is a second, so that all the events of one second share a round.

mod late_windows;
mod present;
mod seconds;
mod steps;
mod trace;

mod watch;

use std::time::Instant;

use memmap2::MmapMut;
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use schedlet::replay::{History, Observer, Policy, Replay, ReplayOptions, ReplaySettings};
use schedlet::{Judge, NodeScore};
use self_cell::{MutBorrow, self_cell};

use self::seconds::{count_in_seconds, whole_seconds};
pub(crate) use self::steps::Steps;
use self::trace::NamedTrace;
pub(crate) use self::trace::TraceSpec;
use self::watch::Watch;
pub(crate) use self::watch::WatchSpec;
use super::NamedCluster;
use super::bulk::SLICE;
use super::calendar::WindowSpec;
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
    slowdown: f64,
    score: Option<Py<PyAny>>,
    judge: Option<Py<PyAny>>,
    /// Where to stop.
    until: Option<u64>,
    /// It gives the log's id for a row.
    id_of: Py<PyAny>,
    /// It is told how many jobs have finished, and can stop the replay by raising.
    pub progress: Bound<'py, PyAny>,
}

/// What the kernel's replay borrows.
struct Lent {
    trace: NamedTrace,
    tables: MutBorrow<(MmapMut, Vec<History>)>,
}

self_cell! {
    struct Owned {
        owner: Lent,
        #[covariant]
        dependent: Replay,
    }
}

/// A replay that has begun.
struct Running {
    replay: Owned,
    watch: Watch,
    late_windows: std::vec::IntoIter<(u64, WindowSpec)>,
    /// The tick of the first arrival.
    origin: u64,
    score: Option<Py<PyAny>>,
    judge: Option<Py<PyAny>>,
    id_of: Py<PyAny>,
}

impl Running {
    fn replay(&self) -> &Replay<'_> {
        self.replay.borrow_dependent()
    }

    fn callbacks<'py>(&self, py: Python<'py>) -> Callbacks<'py> {
        let [score, judge] =
            [&self.score, &self.judge].map(|it| Some(it.as_ref()?.bind(py).clone()));
        Callbacks { score, judge }
    }

    /// Makes a call with the callbacks and the watch. One that `may_last` lets other threads run.
    fn call<T: Send>(
        &mut self,
        (py, may_last): (Python<'_>, bool),
        cluster: &mut NamedCluster,
        call: impl FnOnce(&mut Replay<'_>, &mut Storage, &mut ReplayOptions<'_>) -> schedlet::Result<T>
        + Send,
    ) -> PyResult<T> {
        let (NamedCluster { storage, resources, nodes, .. }, mut raised) =
            (cluster, Raised::default());
        let (callbacks, watch) = (self.callbacks(py), &mut self.watch);
        let answer = self.replay.with_dependent_mut(|Lent { trace: jobs, .. }, replay| {
            let call = |score: Option<&mut dyn NodeScore>, judge: Option<&mut dyn Judge>| {
                let (score, judge) = (score.map(|it| it as _), judge.map(|it| it as _));
                let observer = Some(watch as _);
                let options = &mut ReplayOptions { score, judge, observer, ..Default::default() };
                call(replay, storage, options)
            };
            if may_last && callbacks.is_empty() {
                py.detach(|| call(None, None))
            } else {
                let scene = Scene { resources, nodes, jobs, planned: None, raised: &raised };
                callbacks.lend(scene, |score, judge| call(score, judge))
            }
        });
        let answer = answer.map_err(|error| raised.take().unwrap_or_else(|| exception(error)))?;
        self.watch.check().map(|()| answer)
    }
}

/// Goes on for a slice of time, and says whether there is no more to do.
fn run_slice(
    replay: &mut Replay<'_>,
    storage: &mut Storage,
    options: &mut ReplayOptions<'_>,
) -> schedlet::Result<bool> {
    let began = Instant::now();
    while began.elapsed() < SLICE {
        if storage.call(|kernel, rows| replay.run(kernel, options, rows))? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl NamedCluster {
    pub(super) fn replay<'py>(
        &mut self,
        trace: TraceSpec<'py>,
        spec: ReplaySpec<'py>,
        watch: &WatchSpec,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, until, progress) = (spec.progress.py(), spec.until, spec.progress.clone());
        let mut running = self.begin_replay(trace, spec, watch)?;
        let until = until.map(|until| running.origin.saturating_add(until));
        loop {
            let before = running.next_late_window().map(|known| known.saturating_sub(1));
            let has_stopped = running.call((py, true), self, |replay, storage, options| {
                options.budget = ROUNDS_AT_ONCE;
                options.until = until.into_iter().chain(before).min();
                run_slice(replay, storage, options)
            })?;
            if has_stopped && !running.announce(self, until)? {
                break;
            }
            py.check_signals()?;
            progress.call1((running.replay().summary().finished,))?;
        }
        self.end_replay(py, running)
    }

    fn begin_replay(
        &mut self,
        mut trace: TraceSpec<'_>,
        spec: ReplaySpec<'_>,
        watch: &WatchSpec,
    ) -> PyResult<Running> {
        let policy = variant("the policy", &spec.policy, Policy::from_repr)?;
        let (py, mut origin) = (spec.progress.py(), self.now(None)?);
        if policy == Policy::Multifactor {
            // The pass before the first arrival must not fall before tick 0.
            origin += whole_seconds(self.storage.kernel().round_settings().period_ticks);
        }
        let late_windows = std::mem::take(&mut trace.late_windows.0).into_iter();
        let (trace, watch) = (self.named_trace(trace, origin)?, self.watch(watch, origin)?);
        let settings = ReplaySettings {
            policy,
            ticks_per_second: 1,
            exit_ticks: spec.exit_time,
            checkpoint_ticks: spec.checkpoint,
            slowdown: spec.slowdown,
        };

        count_in_seconds(&mut self.storage, origin).map_err(exception)?;
        let buffer = memory::zeros(Replay::bytes(self.storage.kernel(), &trace.lend()))?;
        let histories = memory::filled(History::default(), trace.arrivals.len())?;
        let lent = Lent { trace, tables: MutBorrow::new((buffer, histories)) };
        let replay = Owned::try_new(lent, |Lent { trace, tables }| {
            let (buffer, histories) = tables.borrow_mut();
            self.storage.once(|it| Replay::new(buffer, it, trace.lend(), histories, &settings))
        });
        let (replay, ReplaySpec { score, judge, id_of, .. }) = (replay.map_err(exception)?, spec);
        let running = Running { replay, watch, late_windows, origin, score, judge, id_of };
        running.callbacks(py).check().map(|()| running)
    }

    fn end_replay<'py>(
        &mut self,
        py: Python<'py>,
        running: Running,
    ) -> PyResult<Bound<'py, PyDict>> {
        let Running { replay, mut watch, origin, .. } = running;
        let replay = replay.borrow_dependent();
        self.storage.once(|kernel| watch.settled(replay.now(), u64::MAX, kernel));
        let answer = self.figures(py, replay, origin)?;
        watch.write(&answer)?;
        Ok(answer)
    }

    fn why_replayed_job_waits<'py>(
        &mut self,
        py: Python<'py>,
        running: &Running,
        job: u32,
    ) -> PyResult<Bound<'py, PyAny>> {
        let id = running.replay().job_id(job, self.storage.kernel());
        let id = id.map_err(|_| StateError::new_err("the job was not waiting then"))?;
        let clock = Clock { origin: running.origin, ticks_per_second: 1 };
        let name_of = |_: &Self, row: u64| running.id_of.bind(py).call1((row,))?.extract();
        let named = running.replay.borrow_owner().trace.job(job.into());
        self.describe_wait(py, (named, id), clock, name_of)
    }

    fn figures<'py>(
        &self,
        py: Python<'py>,
        replay: &Replay<'_>,
        origin: u64,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (answer, summary) = (PyDict::new(py), replay.summary());
        let nodes = self.nodes.in_order()?;
        let histories = replay.histories().iter().map(|it| {
            let [start, end] = [it.start, it.end].map(|tick| tick.saturating_sub(origin));
            let node = nodes.partition_point(|node| node.key < it.node_key) as u64;
            let [starts, evictions, shrinks, outcome] =
                [it.starts, it.evictions, it.shrinks, it.outcome.0].map(u64::from);
            [start, end, it.wait, it.lost, node, starts, evictions, shrinks, outcome]
        });
        let mut cells = Vec::new();
        memory::make_room(&mut cells, histories.len())?;
        cells.extend(histories.map(|row| row.map(u64::cast_signed)));
        answer.set_item("histories", PyArray1::from_vec(py, cells.into_flattened()))?;
        answer.set_item("span", summary.span)?;
        answer.set_item("bounded_slowdown", summary.bounded_slowdown)?;
        answer.set_item("lost_work", summary.lost_work)?;
        Ok(answer)
    }
}
