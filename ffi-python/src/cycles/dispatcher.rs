//! A dispatcher that owns its storage and speaks in names and seconds.

use std::num::NonZeroU32;

use pyo3::prelude::*;
use schedlet::cycles::{self, CycleError, CycleSettings, DispatcherCapacity};
use self_cell::{MutBorrow, self_cell};

use super::clock::{now_ticks, seconds, ticks};
use super::numbering::Numbering;
use super::records::{Assignment, Event, Headcount, LostStep, Message, Progress};
use crate::arguments::given;
use crate::errors::{InputError, SchedletError, StateError};
use crate::memory;

/// Events are read after every call, and no call makes more than this.
const EVENTS_PER_CALL: u32 = 2;

type Kernel<'a> = cycles::Dispatcher<'a>;

self_cell! {
    struct Owned {
        owner: MutBorrow<Vec<u8>>,
        #[not_covariant]
        dependent: Kernel,
    }
}

impl Owned {
    fn build(
        capacity: DispatcherCapacity,
        make: impl for<'a> FnOnce(&'a mut [u8]) -> schedlet::Result<Kernel<'a>>,
    ) -> PyResult<Self> {
        let buffer = MutBorrow::new(memory::filled(0, Kernel::buffer_bytes(capacity))?);
        Self::try_new(buffer, |buffer| make(buffer.borrow_mut()))
            .map_err(|error| SchedletError::new_err(error.to_string()))
    }
}

/// Decides which worker runs which step, and learns from how long each one took.
///
/// Steps, workers and machine classes are any hashable names. Times are seconds that never go
/// back; `now` defaults to `time.monotonic()`.
#[pyclass(module = "schedlet.cycles")]
pub(super) struct Dispatcher {
    kernel: Owned,
    capacity: DispatcherCapacity,
    steps: Numbering,
    workers: Numbering,
    classes: Numbering,
    events: Vec<Event>,
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*, ordering=true, half_life=None, losses_max=None, log=false))]
    fn new(
        py: Python<'_>,
        ordering: bool,
        #[pyo3(from_py_with = given)] half_life: Option<i64>,
        #[pyo3(from_py_with = given)] losses_max: Option<i64>,
        log: bool,
    ) -> PyResult<Self> {
        let positive =
            |name, value| Ok::<_, PyErr>(count(name, value, 1)?.and_then(NonZeroU32::new));
        let half_life =
            positive("half_life", half_life)?.unwrap_or(CycleSettings::default().half_life);
        let settings =
            CycleSettings { ordering, half_life, losses_max: positive("losses_max", losses_max)? };
        let events = if log { EVENTS_PER_CALL } else { 0 };
        let capacity = DispatcherCapacity { steps: 64, workers: 16, classes: 1, events };
        Ok(Self {
            kernel: Owned::build(capacity, |buffer| Kernel::new(buffer, capacity, settings))?,
            capacity,
            steps: Numbering::new(py, "step"),
            workers: Numbering::new(py, "worker"),
            classes: Numbering::new(py, "machine class"),
            events: Vec::new(),
        })
    }

    /// Limits a machine class. If `fixed`, it wants as many workers as the ceiling and the number
    /// of steps allow; if not, as many as are estimated to shorten the cycle.
    #[pyo3(signature = (ceiling, *, machine_class=None, fixed=false))]
    fn set_ceiling(
        &mut self,
        py: Python<'_>,
        #[pyo3(from_py_with = given)] ceiling: Option<i64>,
        machine_class: Option<Bound<'_, PyAny>>,
        fixed: bool,
    ) -> PyResult<()> {
        let ceiling = count("the ceiling", ceiling, 0)?.unwrap_or(u32::MAX);
        let class = self.class_number(py, machine_class)?;
        self.call(py, |kernel| kernel.set_ceiling(class, ceiling, fixed)).map_err(exception)
    }

    /// Adds an idle worker. One that returns to its class keeps its learned speed.
    #[pyo3(signature = (worker, *, machine_class=None, now=None))]
    fn join(
        &mut self,
        worker: &Bound<'_, PyAny>,
        machine_class: Option<Bound<'_, PyAny>>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<()> {
        let (py, now) = (worker.py(), now_ticks(worker.py(), now)?);
        let number = self.workers.find_or_add(worker)?;
        let class = self.class_number(py, machine_class)?;
        self.call(py, |kernel| kernel.join(number, class, now))
            .map_err(|error| exception_about(&self.workers.describe(worker), error))
    }

    /// Removes a worker, and returns the step that it was running, which waits again unless it
    /// has been lost `losses_max` times.
    #[pyo3(signature = (worker, *, now=None))]
    fn leave(
        &mut self,
        worker: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<Option<LostStep>> {
        let (py, now) = (worker.py(), now_ticks(worker.py(), now)?);
        let number = self.workers.find(worker)?.ok_or(CycleError::WorkerAbsent);
        let lost = (number.and_then(|number| self.call(py, |kernel| kernel.leave(number, now))))
            .map_err(|error| exception_about(&self.workers.describe(worker), error))?;
        Ok(lost.map(|lost| LostStep {
            step: self.steps.name(py, lost.step),
            losses: lost.losses,
            abandoned: lost.is_abandoned,
        }))
    }

    /// Begins a cycle and returns its number, counted from 1.
    #[pyo3(signature = (*, now=None))]
    fn begin_cycle(
        &mut self,
        py: Python<'_>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<u64> {
        let now = now_ticks(py, now)?;
        self.call(py, |kernel| kernel.begin_cycle(now)).map_err(exception)
    }

    /// Ends the cycle and learns from it. No step may wait or run.
    #[pyo3(signature = (*, now=None))]
    fn end_cycle(
        &mut self,
        py: Python<'_>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<()> {
        let now = now_ticks(py, now)?;
        self.call(py, |kernel| kernel.end_cycle(now)).map_err(exception)
    }

    /// Makes a step wait for a worker, inside a cycle or outside any. Its name ties it to its
    /// history.
    fn submit(&mut self, step: &Bound<'_, PyAny>) -> PyResult<()> {
        let number = self.steps.find_or_add(step)?;
        self.make_room()?;
        self.call(step.py(), |kernel| kernel.submit(number))
            .map_err(|error| exception_about(&self.steps.describe(step), error))
    }

    /// Starts every step that should start now. Call it after each change, and at `review_at()`.
    #[pyo3(signature = (*, now=None))]
    fn dispatch(
        &mut self,
        py: Python<'_>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<Vec<Assignment>> {
        let now = now_ticks(py, now)?;
        let mut assignments = Vec::new();
        while let Some(numbers) =
            self.call(py, |kernel| kernel.next_assignment(now)).map_err(exception)?
        {
            let step = self.steps.name(py, numbers.step);
            let worker = self.workers.name(py, numbers.worker);
            assignments.push(Assignment { step, worker, numbers });
        }
        Ok(assignments)
    }

    /// When to dispatch again even if nothing has happened, because a worker is kept idle for the
    /// sake of one that may turn out to be late.
    fn review_at(&self) -> Option<f64> {
        // Rounding down could give a time that is not in the future.
        self.ask(|kernel| kernel.review_at()).map(|time| seconds(time as f64).next_up())
    }

    /// Records a result. `duration` defaults to the time since the assignment. Returns false for a
    /// result to ignore: a repeat, or one whose worker has left.
    #[pyo3(signature = (assignment, *, duration=None, now=None))]
    fn finish(
        &mut self,
        py: Python<'_>,
        assignment: &Assignment,
        #[pyo3(from_py_with = given)] duration: Option<f64>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<bool> {
        let duration = duration.map(|duration| ticks("duration", duration)).transpose()?;
        let now = now_ticks(py, now)?;
        self.call(py, |kernel| kernel.finish(assignment.numbers, duration, now)).map_err(exception)
    }

    /// Records that a step ended without a result, and learns nothing. Returns as `finish` does.
    #[pyo3(signature = (assignment, *, now=None))]
    fn fail(
        &mut self,
        py: Python<'_>,
        assignment: &Assignment,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<bool> {
        let now = now_ticks(py, now)?;
        self.call(py, |kernel| kernel.fail(assignment.numbers, now)).map_err(exception)
    }

    /// Drops every step that waits.
    fn cancel_waiting(&mut self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |kernel| kernel.cancel_waiting()).map_err(exception)
    }

    /// Drops a step's history and frees its memory.
    fn forget(&mut self, step: &Bound<'_, PyAny>) -> PyResult<()> {
        let Some(number) = self.steps.find(step)? else { return Ok(()) };
        self.call(step.py(), |kernel| kernel.forget(number))
            .map_err(|error| exception_about(&self.steps.describe(step), error))?;
        self.steps.remove(step.py(), number)
    }

    /// The messages that workers lack, which count as sent from now on. Send them before any step.
    fn messages(&mut self, py: Python<'_>) -> Vec<Message> {
        let mut messages = Vec::new();
        while let Some(message) = self.call(py, |kernel| kernel.next_message()) {
            let worker = self.workers.name(py, message.worker);
            messages.push(Message {
                kind: message.kind.into(),
                worker,
                cycle: cycle(message.cycle),
            });
        }
        messages
    }

    /// The events since the last call. There are none unless `log` is set.
    fn events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// How many workers a class has, and should have for the steps submitted most recently.
    #[pyo3(signature = (machine_class=None))]
    fn headcount(
        &mut self,
        py: Python<'_>,
        machine_class: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Headcount> {
        let class = self.class_number(py, machine_class)?;
        let count = self.call(py, |kernel| kernel.headcount(class)).map_err(exception)?;
        Ok(Headcount { present: count.present, wanted: count.wanted })
    }

    /// An idle worker to retire, from a class that has too many. It stays in use until it leaves.
    fn surplus_worker(&mut self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        let worker = self.call(py, |kernel| kernel.surplus_worker()).map_err(exception)?;
        Ok(worker.map(|worker| self.workers.name(py, worker)))
    }

    /// Where the steps and the workers stand.
    fn progress(&self) -> Progress {
        let cycles::CycleProgress { cycle: number, finished, waiting, running, idle } =
            self.ask(|kernel| kernel.progress());
        Progress { cycle: cycle(number), finished, waiting, running, idle }
    }

    /// The seconds that a step would take at speed 1, if it has a history.
    fn work(&self, step: &Bound<'_, PyAny>) -> PyResult<Option<f64>> {
        let work = self.steps.find(step)?.and_then(|step| self.ask(|kernel| kernel.work(step)));
        Ok(work.map(|work| seconds(work.into())))
    }

    /// A worker's speed, if it has ever joined. Only ratios of speeds mean anything.
    fn speed(&self, worker: &Bound<'_, PyAny>) -> PyResult<Option<f32>> {
        Ok(self.workers.find(worker)?.and_then(|worker| self.ask(|kernel| kernel.speed(worker))))
    }

    fn __repr__(&self) -> String {
        let cycles::CycleProgress { waiting, running, idle, .. } =
            self.ask(|kernel| kernel.progress());
        format!("<Dispatcher: {waiting} waiting, {running} running, {idle} idle>")
    }
}

impl Dispatcher {
    fn ask<T>(&self, question: impl FnOnce(&Kernel<'_>) -> T) -> T {
        self.kernel.with_dependent(|_, kernel| question(kernel))
    }

    /// Names the events of a call at once, before a step's number can pass to another.
    fn call<T>(&mut self, py: Python<'_>, action: impl FnOnce(&mut Kernel<'_>) -> T) -> T {
        self.kernel.with_dependent_mut(|_, kernel| {
            let answer = action(kernel);
            self.events.extend(std::iter::from_fn(|| kernel.next_event()).map(|event| Event {
                kind: event.kind.into(),
                time: seconds(event.time_ticks as f64),
                cycle: cycle(event.cycle),
                step: self.steps.name(py, event.step),
                worker: self.workers.name(py, event.worker),
            }));
            answer
        })
    }

    fn class_number(&mut self, py: Python<'_>, name: Option<Bound<'_, PyAny>>) -> PyResult<u32> {
        let number = self.classes.find_or_add(&name.unwrap_or_else(|| py.None().into_bound(py)))?;
        self.make_room()?;
        Ok(number)
    }

    /// Moves to a larger buffer if the names have outgrown this one.
    fn make_room(&mut self) -> PyResult<()> {
        let room = |held: u32, names: &Numbering| held.max(names.bound().next_power_of_two());
        let capacity = DispatcherCapacity {
            steps: room(self.capacity.steps, &self.steps),
            workers: room(self.capacity.workers, &self.workers),
            classes: room(self.capacity.classes, &self.classes),
            ..self.capacity
        };
        if capacity != self.capacity {
            self.kernel =
                self.ask(|old| Owned::build(capacity, |new| old.copy_into(new, capacity)))?;
            self.capacity = capacity;
        }
        Ok(())
    }
}

fn cycle(number: u64) -> Option<u64> {
    (number > 0).then_some(number)
}

fn count(name: &str, value: Option<i64>, least: u32) -> PyResult<Option<u32>> {
    let check = |value| {
        u32::try_from(value).ok().filter(|&value| value >= least).ok_or_else(|| {
            InputError::new_err(format!("{name} must be from {least} to {}, not {value}", u32::MAX))
        })
    };
    value.map(check).transpose()
}

fn exception(error: CycleError) -> PyErr {
    exception_saying(error, error.to_string())
}

fn exception_about(subject: &str, error: CycleError) -> PyErr {
    exception_saying(error, format!("{subject}: {error}"))
}

fn exception_saying(error: CycleError, message: String) -> PyErr {
    match error {
        CycleError::Internal => SchedletError::new_err(message),
        CycleError::TimeWentBack | CycleError::WorkerOutOfRange => InputError::new_err(message),
        _ => StateError::new_err(message),
    }
}
