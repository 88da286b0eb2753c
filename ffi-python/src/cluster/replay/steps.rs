//! A replay that stops between its events and their round, so that Python can decide.
//!
//! Jobs are named by their indexes among the arrivals, and times count from the first of those.

use std::sync::Mutex;
use std::time::Instant;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use schedlet::JobId;
use schedlet::replay::{Replay, ReplayOptions};

use super::present::Roster;
use super::{ROUNDS_AT_ONCE, ReplaySpec, Running, TraceSpec, WatchSpec, late_windows};
use crate::arguments::given;
use crate::cluster::bulk::SLICE;
use crate::cluster::convert::{Name, NameList, exception};
use crate::cluster::named::Shared;
use crate::cluster::storage::Storage;
use crate::cluster::{Cluster, NamedCluster};
use crate::errors::StateError;
use crate::memory::{self, Many};

type Cells<'py, T> = PyResult<Bound<'py, PyArray1<T>>>;
type Integers<'py> = PyReadonlyArray1<'py, i64>;

struct Stepping {
    running: Running,
    roster: Roster,
    /// It counts each arrival at events and each round, and so names a place in the replay.
    beats: u64,
}

/// Where an advance stops: before a round at `until` or with so many jobs waiting, or at a beat.
#[derive(Clone, Copy)]
struct Stops {
    until: Option<u64>,
    waiting: Option<u32>,
    beat: Option<u64>,
    /// When the next window becomes known.
    late_window: Option<u64>,
}

impl Stops {
    /// Says whether it came to a stop or ran out of events, or `None` if it must be called again.
    fn go(
        self,
        (replay, beats): (&mut Replay<'_>, &mut u64),
        storage: &mut Storage,
        options: &mut ReplayOptions<'_>,
    ) -> schedlet::Result<Option<bool>> {
        let began = Instant::now();
        options.until = self.until;
        while self.beat != Some(*beats) {
            if replay.is_round_due() {
                storage.call(|kernel, rows| replay.settle(kernel, options, rows))?;
                *beats += 1;
                continue;
            } else if late_windows::is_due(self.late_window, replay, self.until) {
                return Ok(None);
            } else if !storage.call(|kernel, rows| replay.arrive(kernel, options, rows))? {
                let time = self.until.unwrap_or(replay.now());
                storage.once(|kernel| replay.idle_until(time, kernel, options))?;
                return Ok(Some(false));
            }
            *beats += 1;
            let is_crowded = self.waiting.is_some_and(|it| replay.arrived_and_waiting().1 >= it);
            if is_crowded || self.until == Some(replay.now()) {
                break;
            } else if *beats % u64::from(ROUNDS_AT_ONCE) < 2 && began.elapsed() >= SLICE {
                return Ok(None);
            }
        }
        Ok(Some(true))
    }
}

#[pyclass(frozen, module = "schedlet._cluster")]
pub(crate) struct Steps {
    cluster: Shared,
    /// `None` once it has ended or failed. Only a holder of the cluster's lock takes this one.
    stepping: Mutex<Option<Stepping>>,
}

impl Steps {
    fn hold<T>(
        &self,
        call: impl FnOnce(&mut Option<Stepping>, &mut NamedCluster) -> PyResult<T>,
    ) -> PyResult<T> {
        let mut cluster = self.cluster.lock()?;
        call(&mut *self.stepping.lock().map_err(|_| over())?, &mut cluster)
    }

    fn with<T>(
        &self,
        call: impl FnOnce(&mut Stepping, &mut NamedCluster) -> PyResult<T>,
    ) -> PyResult<T> {
        self.hold(|stepping, cluster| call(stepping.as_mut().ok_or_else(over)?, cluster))
    }

    fn list<'py>(
        &self,
        py: Python<'py>,
        jobs: impl FnOnce(&mut Stepping, &schedlet::Cluster<'_>) -> schedlet::Result<Vec<u32>>,
    ) -> Cells<'py, i64> {
        self.with(|it, cluster| {
            let kernel = cluster.storage.kernel();
            let cells = jobs(it, kernel).and_then(|jobs| it.running.describe(&jobs, kernel));
            Ok(PyArray1::from_vec(py, cells.map_err(exception)?))
        })
    }

    /// Gives each job its value, by a call that says whether that changed anything.
    fn change(
        &self,
        (jobs, values): (Integers<'_>, Integers<'_>),
        call: impl Fn(&mut schedlet::Cluster<'_>, JobId, i32) -> schedlet::Result<bool> + Sync,
    ) -> PyResult<()> {
        let (py, jobs, values) = (jobs.py(), jobs.as_array(), values.as_array());
        self.with(|it, cluster| {
            it.running.call((py, false), cluster, |replay, storage, _| {
                jobs.iter().zip(&values).try_for_each(|(&job, &value)| {
                    let id = replay.job_id(job as u32, storage.kernel())?;
                    if storage.call(|kernel, _| call(kernel, id, value as i32))? {
                        replay.call_for_round();
                    }
                    Ok(())
                })
            })
        })
    }
}

fn over() -> PyErr {
    StateError::new_err("this replay is over: it was finished, or one of its rounds failed")
}

fn set_place(
    kernel: &mut schedlet::Cluster<'_>,
    id: JobId,
    (priority, rank): (Option<i32>, Option<i32>),
) -> schedlet::Result<bool> {
    let old = kernel.job(id)?.spec;
    let new = (priority.unwrap_or(old.priority), rank.unwrap_or(old.rank));
    if new == (old.priority, old.rank) {
        return Ok(false);
    }
    kernel.reorder(id, new.0, new.1).map(|()| true)
}

#[pymethods]
impl Steps {
    /// The cluster is of no further use to its owner.
    #[new]
    fn new<'py>(
        cluster: &Bound<'py, Cluster>,
        #[pyo3(from_py_with = given)] trace: TraceSpec<'py>,
        #[pyo3(from_py_with = given)] spec: ReplaySpec<'py>,
        watch: WatchSpec,
    ) -> PyResult<Self> {
        let (py, cluster) = (cluster.py(), cluster.get().0.clone());
        let running = cluster.change(py)?.begin_replay(trace, spec, &watch)?;
        let stepping = Stepping { running, roster: Roster::default(), beats: 0 };
        Ok(Self { cluster, stepping: Mutex::new(Some(stepping)) })
    }

    /// See `Stops`. A round that fails is left half made, so nothing can follow it.
    fn advance(
        &self,
        py: Python<'_>,
        until: Option<u64>,
        waiting: Option<u32>,
        beat: Option<u64>,
    ) -> PyResult<Option<bool>> {
        self.hold(|stepping, cluster| {
            let Stepping { running, beats, .. } = stepping.as_mut().ok_or_else(over)?;
            let until = until.map(|until| running.origin.saturating_add(until));
            running.announce(cluster, until)?;
            let stops = Stops { until, waiting, beat, late_window: running.next_late_window() };
            let stopped = running.call((py, waiting.is_none()), cluster, |it, storage, options| {
                stops.go((it, beats), storage, options)
            });
            stopped.inspect_err(|_| *stepping = None)
        })
    }

    /// The beat, the time, whether a round is due, whether more events are to come, and the numbers
    /// of jobs that wait and that have finished.
    fn position(&self) -> PyResult<(u64, u64, bool, bool, u32, u64)> {
        self.with(|Stepping { running, beats, .. }, _| {
            let it = running.replay();
            let (now, has_more) =
                (it.now().saturating_sub(running.origin), it.next_time().is_some());
            let (waiting, finished) = (it.arrived_and_waiting().1, it.summary().finished);
            Ok((*beats, now, it.is_round_due(), has_more, waiting, finished))
        })
    }

    /// Ends it, with the answer of a plain replay.
    fn end<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.hold(|stepping, it| it.end_replay(py, stepping.take().ok_or_else(over)?.running))
    }

    fn why<'py>(&self, py: Python<'py>, job: u32) -> PyResult<Bound<'py, PyAny>> {
        self.with(|it, cluster| cluster.why_replayed_job_waits(py, &it.running, job))
    }

    fn waiting<'py>(&self, py: Python<'py>) -> Cells<'py, i64> {
        self.list(py, |it, kernel| it.roster.waiting(&it.running, kernel))
    }

    fn running<'py>(&self, py: Python<'py>) -> Cells<'py, i64> {
        self.list(py, |_, kernel| Running::running_jobs(kernel))
    }

    /// The jobs that finished with any stint from one number up to another.
    fn finished<'py>(&self, py: Python<'py>, first: usize, end: usize) -> Cells<'py, i64> {
        self.list(py, |it, _| it.running.finished_in(first..end))
    }

    fn stint_count(&self) -> PyResult<usize> {
        self.with(|it, _| Ok(it.running.watch.stints_after(0).len()))
    }

    fn describe<'py>(&self, jobs: Integers<'py>) -> Cells<'py, i64> {
        let mut indexes = Vec::new();
        memory::extend(&mut indexes, jobs.as_array().iter().map(|&job| job as u32))?;
        self.list(jobs.py(), |_, _| Ok(indexes))
    }

    fn free(&self) -> PyResult<Vec<f64>> {
        self.with(|_, cluster| cluster.free_amounts().map_err(exception))
    }

    fn nodes<'py>(&self, py: Python<'py>) -> Cells<'py, f64> {
        self.with(|_, cluster| Ok(PyArray1::from_vec(py, cluster.node_rows().map_err(exception)?)))
    }

    fn queues<'py>(&self, py: Python<'py>, names: Many<Name>) -> Cells<'py, f64> {
        self.with(|_, cluster| {
            let queues = memory::collect(names.iter().map(|name| cluster.queues.find(name)))?;
            Ok(PyArray1::from_vec(py, cluster.queue_rows(&queues).map_err(exception)?))
        })
    }

    fn set_ranks(&self, jobs: Integers<'_>, ranks: Integers<'_>) -> PyResult<()> {
        self.change((jobs, ranks), |kernel, id, rank| set_place(kernel, id, (None, Some(rank))))
    }

    fn set_priorities(&self, jobs: Integers<'_>, priorities: Integers<'_>) -> PyResult<()> {
        self.change((jobs, priorities), |kernel, id, it| set_place(kernel, id, (Some(it), None)))
    }

    fn set_held(&self, jobs: Integers<'_>, held: Integers<'_>) -> PyResult<()> {
        self.change((jobs, held), |kernel, id, held| match kernel.job(id)?.held == (held != 0) {
            true => Ok(false),
            false => kernel.set_held(id, held != 0).map(|()| true),
        })
    }

    fn start(&self, py: Python<'_>, job: u32, only: Option<NameList>) -> PyResult<bool> {
        self.with(|it, cluster| {
            let only = only.as_ref().map(|names| node_ids(cluster, names)).transpose()?;
            it.running.call((py, false), cluster, |replay, storage, options| {
                let chosen = (job, only.as_deref());
                Ok(storage.call(|it, rows| replay.start_now(chosen, it, options, rows))?.is_ok())
            })
        })
    }

    fn evict(&self, jobs: Integers<'_>) -> PyResult<()> {
        let (py, jobs) = (jobs.py(), jobs.as_array());
        self.with(|it, cluster| {
            it.running.call((py, false), cluster, |replay, storage, options| {
                let evict = |&job| storage.once(|kernel| replay.evict(job as u32, kernel, options));
                jobs.iter().try_for_each(evict)
            })
        })
    }

    fn set_drained(&self, py: Python<'_>, nodes: NameList, drained: bool) -> PyResult<()> {
        self.with(|it, cluster| {
            let nodes = node_ids(cluster, &nodes)?;
            it.running.call((py, false), cluster, |replay, storage, _| {
                nodes.iter().try_for_each(|&node| {
                    if storage.kernel().node(node)?.drained.is_set() != drained {
                        storage.call(|kernel, _| kernel.set_drained(node, drained))?;
                        replay.call_for_round();
                    }
                    Ok(())
                })
            })
        })
    }

    fn fail_nodes(&self, py: Python<'_>, nodes: NameList) -> PyResult<()> {
        self.with(|it, cluster| {
            let nodes = node_ids(cluster, &nodes)?;
            it.running.call((py, false), cluster, |replay, storage, options| {
                nodes.iter().try_for_each(|&node| {
                    storage.call(|kernel, rows| replay.fail_node(node, kernel, options, rows))
                })
            })
        })
    }
}

fn node_ids(cluster: &NamedCluster, names: &NameList) -> PyResult<Vec<schedlet::NodeId>> {
    memory::collect(names.0.iter().map(|name| Ok(cluster.nodes.find(name)?.id)))
}
