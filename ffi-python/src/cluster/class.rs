//! The methods of the base of Python's `Cluster`, which PyO3 takes in one block.

use std::collections::HashMap;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use schedlet::{ResourceKind, Score};

use super::NamedCluster;
use super::calendar::WindowSpec;
use super::callbacks::Callbacks;
use super::convert::{
    Name, NameList, exception, fixed, fraction, integer, limit, seconds, ticks, variant, word,
};
use super::jobs::Job;
use super::limits::LimitSpec;
use super::named::Shared;
use super::placing::{Answer, Options, SeatSpec};
use super::plan::Plan;
use super::queues::QueueSpec;
use super::replay::{ReplaySpec, TraceSpec, WatchSpec};
use super::settings::{RoundSettingsSpec, RulesSpec};
use crate::arguments::given;
use crate::errors::InputError;
use crate::memory::{self, Many};

type Object<'py> = Bound<'py, PyAny>;

/// A job, or its name.
struct JobName(Name);

impl FromPyObject<'_, '_> for JobName {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.cast::<Job>() {
            Ok(job) => Ok(Self(job.get().name.clone())),
            Err(_) => value.extract().map(Self),
        }
    }
}

#[pyclass(frozen, subclass, module = "schedlet._cluster")]
pub(crate) struct Cluster(pub Shared);

#[pymethods]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
impl Cluster {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Object<'_>, _keywords: Option<&Object<'_>>) -> PyResult<Self> {
        Ok(Self(Shared::new(NamedCluster::new()?)))
    }

    /// Finds the best place for a job, or refuses. Nothing changes until the plan is committed.
    ///
    /// `only` limits it to some nodes, and `evict=False` to free room. `score` is a function that
    /// gets a `ScoreInput` and returns a number for each node; the lowest wins. `judge` gets each
    /// job that could be evicted, and returns False to veto that, True to allow it, or an integer
    /// to allow it and set the order in its queue, lowest first. If it has a second parameter
    /// without a default, that gets the `Case`.
    #[pyo3(signature = (job, *, now=None, only=None, evict=true, score=None, judge=None))]
    fn plan<'py>(
        &self,
        job: &Bound<'py, Job>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
        only: Option<NameList>,
        evict: bool,
        score: Option<Object<'py>>,
        judge: Option<Object<'py>>,
    ) -> Answer<'py> {
        let options = Options { now, only, evict, callbacks: Callbacks { score, judge } };
        self.lock_for(job.py(), &options)?.plan(job.py(), &self.0, job.get(), (&options, false))
    }

    /// Evicts a plan's victims and starts its job. If the cluster has changed so that the plan no
    /// longer holds, it raises `StalePlanError` and changes nothing.
    fn commit(&self, plan: &Object<'_>) -> PyResult<()> {
        let refused = |_| InputError::new_err(format!("only a plan can be committed: {plan:?}"));
        let own = plan.cast::<Plan>().map_err(refused)?;
        self.0.lock()?.commit(plan.py(), own.get())
    }

    /// `plan` and `commit` in one step.
    #[pyo3(signature = (job, *, now=None, only=None, evict=true, score=None, judge=None))]
    fn place<'py>(
        &self,
        job: &Bound<'py, Job>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
        only: Option<NameList>,
        evict: bool,
        score: Option<Object<'py>>,
        judge: Option<Object<'py>>,
    ) -> Answer<'py> {
        let options = Options { now, only, evict, callbacks: Callbacks { score, judge } };
        self.lock_for(job.py(), &options)?.place(job.py(), &self.0, job.get(), &options)
    }

    /// Plans for a running gang of like members to have `size` of them. To grow, the plan has the
    /// new members' placements. To shrink, its victims are the gang's own newest members.
    #[pyo3(signature = (job, size, *, now=None, only=None, evict=true, score=None, judge=None))]
    fn plan_resize<'py>(
        &self,
        py: Python<'py>,
        job: JobName,
        #[pyo3(from_py_with = given)] size: i64,
        #[pyo3(from_py_with = given)] now: Option<f64>,
        only: Option<NameList>,
        evict: bool,
        score: Option<Object<'py>>,
        judge: Option<Object<'py>>,
    ) -> Answer<'py> {
        let options = Options { now, only, evict, callbacks: Callbacks { score, judge } };
        let change = (&job.0, integer("size", size)?);
        self.lock_for(py, &options)?.plan_resize(py, &self.0, change, (&options, false))
    }

    /// `plan_resize` and `commit` in one step.
    #[pyo3(signature = (job, size, *, now=None, only=None, evict=true, score=None, judge=None))]
    fn resize<'py>(
        &self,
        py: Python<'py>,
        job: JobName,
        #[pyo3(from_py_with = given)] size: i64,
        #[pyo3(from_py_with = given)] now: Option<f64>,
        only: Option<NameList>,
        evict: bool,
        score: Option<Object<'py>>,
        judge: Option<Object<'py>>,
    ) -> Answer<'py> {
        let options = Options { now, only, evict, callbacks: Callbacks { score, judge } };
        let change = (&job.0, integer("size", size)?);
        self.lock_for(py, &options)?.plan_resize(py, &self.0, change, (&options, true))
    }

    /// Ends a job, whatever its state, and frees what it holds.
    fn release(&self, py: Python<'_>, job: JobName) -> PyResult<()> {
        self.0.change(py)?.release(&job.0)
    }

    /// Adds a job that waits until a round starts it. The keywords are those of `hold`, `set_begin`
    /// and `set_submitted`.
    #[pyo3(signature = (job, *, now=None, held=false, begin=None, submitted=None))]
    fn submit(
        &self,
        job: &Bound<'_, Job>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
        held: bool,
        #[pyo3(from_py_with = given)] begin: Option<f64>,
        #[pyo3(from_py_with = given)] submitted: Option<f64>,
    ) -> PyResult<()> {
        let begin = begin.map(|time| ticks("begin", time)).transpose()?;
        let submitted = submitted.map(|time| ticks("submitted", time)).transpose()?;
        let mut cluster = self.0.change(job.py())?;
        let now = cluster.now(now)?;
        cluster.submit(job.get(), now)?;
        if !held && begin.is_none() && submitted.is_none() {
            return Ok(());
        }
        cluster.with_job(&job.get().name, |kernel, id, _| {
            begin.map_or(Ok(()), |time| kernel.set_begin(id, time))?;
            submitted.map_or(Ok(()), |time| kernel.set_submitted(id, time))?;
            kernel.set_held(id, held)
        })
    }

    /// Takes back a job that was submitted. It is `release` by another name.
    fn cancel(&self, py: Python<'_>, job: JobName) -> PyResult<()> {
        self.release(py, job)
    }

    /// No round starts a held job, and it holds nobody up. A job that runs goes on, and is held once
    /// it waits again. `hold(job, False)` lets it go, with the age that it has by then.
    #[pyo3(signature = (job, held=true))]
    fn hold(&self, py: Python<'_>, job: JobName, held: bool) -> PyResult<()> {
        self.0.change(py)?.with_job(&job.0, |kernel, id, _| kernel.set_held(id, held))
    }

    /// Holds a job until a time.
    fn set_begin(
        &self,
        py: Python<'_>,
        job: JobName,
        #[pyo3(from_py_with = given)] begin: f64,
    ) -> PyResult<()> {
        let begin = ticks("begin", begin)?;
        self.0.change(py)?.with_job(&job.0, |kernel, id, _| kernel.set_begin(id, begin))
    }

    /// Says when a job was first submitted, as after a restart. It gets the age and the place that
    /// it would have had.
    fn set_submitted(
        &self,
        py: Python<'_>,
        job: JobName,
        #[pyo3(from_py_with = given)] submitted: f64,
    ) -> PyResult<()> {
        let time = ticks("submitted", submitted)?;
        self.0.change(py)?.with_job(&job.0, |kernel, id, _| kernel.set_submitted(id, time))
    }

    /// Gives a suspended job back what it freed, and returns True; or returns False if that is taken.
    /// With `force` it always resumes, and its nodes may be left over-committed.
    #[pyo3(signature = (job, *, force=false, now=None))]
    fn resume(
        &self,
        py: Python<'_>,
        job: JobName,
        force: bool,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<bool> {
        let mut cluster = self.0.change(py)?;
        let now = cluster.now(now)?;
        cluster.with_job(&job.0, |kernel, id, _| Ok(kernel.resume(id, force, now)?.is_ok()))
    }

    /// Frees the room of the member with a number, and leaves the rest of its gang as it is. For a
    /// member that was told to exit, this confirms that it has.
    fn release_member(
        &self,
        py: Python<'_>,
        job: JobName,
        #[pyo3(from_py_with = given)] member: i64,
    ) -> PyResult<()> {
        let member = integer("member", member)?;
        self.0.change(py)?.free_room_of(&job.0, |kernel, id| kernel.release_member(id, member))
    }

    /// Starts what can start and evicts what must yield. Call it after anything has happened, and
    /// at `Round.next_call`.
    ///
    /// `budget` is the most jobs to consider. If a callback raises, the next round also reports
    /// what this one had decided by then.
    #[pyo3(signature = (now=None, *, budget=None, score=None, judge=None))]
    fn round<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
        #[pyo3(from_py_with = given)] budget: Option<i64>,
        score: Option<Object<'py>>,
        judge: Option<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let mut cluster = self.0.change(py)?;
        let terms = (cluster.now(now)?, limit("budget", budget)?);
        cluster.round(py, terms, &Callbacks { score, judge })
    }

    /// Confirms that a victim has exited, which frees its room. It waits again if it is `requeued`; a
    /// gang that was only shrunk goes on. `release` is for a victim that is not to run again.
    fn confirm_exit(&self, py: Python<'_>, job: JobName) -> PyResult<()> {
        self.0.change(py)?.free_room_of(&job.0, |kernel, id| kernel.confirm_exit(id))
    }

    /// Hands back a job that could not be started on a node. It waits again in its old place, and
    /// avoids that node for `RoundSettings.avoid` seconds.
    #[pyo3(signature = (job, node, *, now=None))]
    fn fail_start(
        &self,
        py: Python<'_>,
        job: JobName,
        node: Name,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<()> {
        let mut cluster = self.0.change(py)?;
        let (node, now) = (cluster.nodes.find(&node)?.id, cluster.now(now)?);
        cluster.with_job(&job.0, |kernel, id, _| kernel.fail_start(id, node, now))
    }

    /// Why a submitted job has not started, and when it could.
    fn why_waiting<'py>(&self, py: Python<'py>, job: JobName) -> PyResult<Object<'py>> {
        self.0.lock()?.why_waiting(py, &job.0)
    }

    /// What a waiting job has been promised, as of the last round; None if nothing.
    fn booking<'py>(&self, py: Python<'py>, job: JobName) -> PyResult<Option<Object<'py>>> {
        let mut cluster = self.0.lock()?;
        let (_, id) = cluster.jobs.find(&job.0)?;
        cluster.booking(py, id)
    }

    /// Every booking by its job's name, from the best claim to the worst.
    #[getter]
    fn bookings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.lock()?.bookings(py)
    }

    /// Removes a window before it is over. A round removes those that have passed.
    fn remove_window(&self, py: Python<'_>, name: Name) -> PyResult<()> {
        self.0.change(py)?.remove_window(&name)
    }

    /// Every window by its name, in the order that they were added.
    #[getter]
    fn windows<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.lock()?.window_statuses(py)
    }

    /// A drained node keeps its jobs and takes no more. `drain(name, False)` undoes it.
    #[pyo3(signature = (name, drained=true))]
    fn drain(&self, py: Python<'_>, name: Name, drained: bool) -> PyResult<()> {
        let mut cluster = self.0.change(py)?;
        let id = cluster.nodes.find(&name)?.id;
        cluster.storage.call(|kernel, _| kernel.set_drained(id, drained)).map_err(exception)
    }

    /// For a node that has gone down and may come back: drains it, and returns a `Victim` for each job
    /// that was on it. A malleable gang that keeps its least size goes on. Any other gang's remaining
    /// members hold their room until `confirm_exit`. Submitted and adopted jobs then wait again.
    fn fail_node<'py>(&self, py: Python<'py>, name: Name) -> PyResult<Bound<'py, PyTuple>> {
        let lost = self.0.change(py)?.fail_node(&name)?;
        PyTuple::new(py, &lost)
    }

    /// As `fail_node`, for a node that will not come back.
    fn remove_node<'py>(&self, py: Python<'py>, name: Name) -> PyResult<Bound<'py, PyTuple>> {
        let lost = self.0.change(py)?.remove_node(&name)?;
        PyTuple::new(py, &lost)
    }

    /// Removes a queue that has no jobs and no children.
    fn remove_queue(&self, py: Python<'_>, name: Name) -> PyResult<()> {
        self.0.change(py)?.remove_queue(&name)
    }

    /// What a node has, what is free on it, and its jobs.
    fn node<'py>(&self, py: Python<'py>, name: Name) -> PyResult<Object<'py>> {
        self.0.lock()?.node_status(py, &name)
    }

    /// A job's state, and what it holds.
    fn job<'py>(&self, py: Python<'py>, job: JobName) -> PyResult<Object<'py>> {
        self.0.lock()?.job_status(py, &job.0)
    }

    /// A queue's weight, cost, share and demand.
    fn standing<'py>(&self, py: Python<'py>, queue: Name) -> PyResult<Object<'py>> {
        self.0.lock()?.queue_status(py, &queue)
    }

    /// A queue's place in the tree, with its guarantee, its caps and its figures in Fair Tree.
    fn tree_standing<'py>(&self, py: Python<'py>, queue: Name) -> PyResult<Object<'py>> {
        let mut cluster = self.0.lock()?;
        let id = cluster.queues.find(&queue)?;
        cluster.tree_standing(py, &queue, id)
    }

    /// A job's priority under the multifactor order, term by term, as of the last pass.
    fn priority<'py>(&self, py: Python<'py>, job: JobName) -> PyResult<Object<'py>> {
        self.0.lock()?.priority(py, &job.0)
    }

    /// Gives a leaf its usage as of the last pass: billing rates multiplied by seconds, such as
    /// `RawUsage` from Slurm's `sshare`.
    fn set_usage(
        &self,
        py: Python<'_>,
        queue: Name,
        #[pyo3(from_py_with = given)] usage: f64,
    ) -> PyResult<()> {
        self.0.change(py)?.set_usage(&queue, usage)
    }

    /// Each bound of a limit, and how much of it is taken.
    fn limit<'py>(&self, py: Python<'py>, name: Name) -> PyResult<Bound<'py, PyTuple>> {
        self.0.lock()?.limit_status(py, &name)
    }

    /// Every limit by its name, in the order that they were added.
    #[getter]
    fn limits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.lock()?.limit_statuses(py)
    }

    /// Removes a limit that no job names.
    fn remove_limit(&self, py: Python<'_>, name: Name) -> PyResult<()> {
        self.0.change(py)?.remove_limit(&name)
    }

    /// A queue's cost averaged over the past, as of `now`. It grows, fades and counts only while
    /// the rounds have a `half_life`.
    fn past_use(&self, queue: Name) -> PyResult<f64> {
        let mut cluster = self.0.lock()?;
        let id = cluster.queues.find(&queue)?;
        cluster.storage.call(|kernel, _| kernel.past_use(id)).map(fraction).map_err(exception)
    }

    /// Gives a queue the past use that it had at the time `as_of`, by default now. It fades from
    /// then on, so set the `half_life` first. A time that is later than the clock moves the clock.
    #[pyo3(signature = (queue, past_use, *, as_of=None))]
    fn set_past_use(
        &self,
        py: Python<'_>,
        queue: Name,
        #[pyo3(from_py_with = given)] past_use: f64,
        #[pyo3(from_py_with = given)] as_of: Option<f64>,
    ) -> PyResult<()> {
        let mut cluster = self.0.change(py)?;
        let (id, past_use) = (cluster.queues.find(&queue)?, fixed("past_use", past_use)?);
        let as_of = as_of.map_or(cluster.now(None), |time| ticks("as_of", time))?;
        let set = cluster.storage.call(|kernel, _| kernel.set_past_use(id, past_use, as_of));
        set.map_err(exception)
    }

    /// The names of the nodes, in the order that they were added.
    #[getter]
    fn nodes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.lock()?.nodes.in_order()?.iter().map(|node| &node.name))
    }

    /// The names of the jobs, running or waiting, in the order that they came.
    #[getter]
    fn jobs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.lock()?.jobs.names()?)
    }

    /// The names of the queues, "default" first.
    #[getter]
    fn queues<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.lock()?.queues.names()?)
    }

    /// Each amount, device type and pool over the whole cluster.
    #[getter]
    fn resources<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.lock()?.resource_statuses(py)
    }

    /// The labels that are levels, from the widest. The last level, "node", is not listed.
    #[getter]
    fn levels<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.lock()?.level_names())
    }

    /// The latest time that a change was given, in seconds.
    #[getter]
    fn now(&self) -> PyResult<f64> {
        Ok(seconds(self.0.lock()?.now(None)?))
    }

    /// How a node is chosen among those that fit.
    #[getter]
    fn score(&self) -> PyResult<String> {
        Ok(word(self.0.lock()?.storage.kernel().score()))
    }

    #[setter]
    fn set_score(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = given)] score: String,
    ) -> PyResult<()> {
        let score = variant("the score", &score, Score::from_repr)?;
        self.0.change(py)?.storage.once(|kernel| kernel.set_score(score));
        Ok(())
    }

    /// Whether a job is in the cluster.
    fn __contains__(&self, job: JobName) -> PyResult<bool> {
        Ok(self.0.lock()?.jobs.contains(&job.0))
    }

    fn _copy_from(&self, source: &Self) -> PyResult<()> {
        let copy = source.0.lock()?.copy()?;
        *self.0.lock()? = copy;
        Ok(())
    }

    fn _save<'py>(&self, write_note: &Object<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.0.lock()?.save(write_note)
    }

    fn _load(
        &self,
        snapshot: &[u8],
        read_note: &Object<'_>,
        resources: Vec<String>,
    ) -> PyResult<()> {
        let loaded = NamedCluster::load(snapshot, read_note, &resources)?;
        *self.0.change(read_note.py())? = loaded;
        Ok(())
    }

    /// The bytes of the kernel's buffer, and the numbers of nodes and of jobs.
    fn _sizes(&self) -> PyResult<(usize, u64, u64)> {
        let cluster = self.0.lock()?;
        let (kernel, rows) = (cluster.storage.kernel(), cluster.storage.kernel().rows_in_use());
        Ok((schedlet::Cluster::bytes(kernel.capacity()), rows.nodes, rows.jobs))
    }

    fn _declare_amounts(&self, py: Python<'_>, names: Vec<String>) -> PyResult<()> {
        self.0.lock()?.or_forget_names(|cluster| cluster.declare_amounts(py, &names))
    }

    fn _declare_device_type(
        &self,
        py: Python<'_>,
        name: &str,
        attributes: Vec<String>,
    ) -> PyResult<()> {
        self.0.lock()?.or_forget_names(|it| it.declare_device_type(py, name, &attributes))
    }

    fn _set_pool(&self, py: Python<'_>, name: &str, size: u64, per_machine: bool) -> PyResult<()> {
        let kind = if per_machine { ResourceKind::MACHINE_POOL } else { ResourceKind::POOL };
        self.0.change(py)?.or_forget_names(|cluster| {
            let number = cluster.resource(py, name, kind)?;
            let size = cluster.resources.get(number).amount(size)?;
            cluster.edit_resource(number, |spec| spec.total = size)
        })
    }

    /// `limits` has "total" and "victim_max", if they change.
    fn _set_costs(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = given)] name: &str,
        multiplier: Option<u32>,
        limits: HashMap<String, Option<u64>>,
    ) -> PyResult<()> {
        let [total, victim_max] = ["total", "victim_max"].map(|field| limits.get(field).copied());
        self.0.change(py)?.set_costs(name, multiplier, total, victim_max)
    }

    fn _set_levels(&self, py: Python<'_>, names: Vec<String>) -> PyResult<()> {
        self.0.change(py)?.set_levels(&names)
    }

    fn _put_node(&self, node: &Object<'_>, is_update: bool) -> PyResult<()> {
        self.0.change(node.py())?.or_forget_names(|cluster| cluster.put_node(node, is_update))
    }

    fn _node_spec(&self, py: Python<'_>, name: Name) -> PyResult<Py<PyAny>> {
        Ok(self.0.lock()?.nodes.find(&name)?.source.clone_ref(py))
    }

    fn _queue_spec(&self, name: Name) -> PyResult<QueueSpec> {
        self.0.lock()?.queue_spec(&name)
    }

    fn _put_queue(
        &self,
        py: Python<'_>,
        name: Name,
        #[pyo3(from_py_with = given)] spec: QueueSpec,
        is_update: bool,
    ) -> PyResult<()> {
        self.0.change(py)?.put_queue(&name, &spec, is_update)
    }

    fn _tree<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.0.lock()?.tree(py)
    }

    fn _put_limit(
        &self,
        py: Python<'_>,
        name: Name,
        #[pyo3(from_py_with = given)] spec: LimitSpec,
        is_update: bool,
    ) -> PyResult<()> {
        let mut cluster = self.0.change(py)?;
        if is_update { cluster.update_limit(&name, &spec) } else { cluster.add_limit(&name, &spec) }
    }

    fn _add_window(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = given)] spec: WindowSpec,
    ) -> PyResult<()> {
        self.0.change(py)?.add_window(&spec)
    }

    fn _set_allocation(
        &self,
        py: Python<'_>,
        queue: Name,
        amounts: Option<Vec<(String, u64)>>,
    ) -> PyResult<()> {
        self.0.change(py)?.set_allocation(&queue, amounts.as_deref())
    }

    fn _adopt(
        &self,
        job: &Bound<'_, Job>,
        #[pyo3(from_py_with = given)] seats: Many<SeatSpec>,
        #[pyo3(from_py_with = given)] started: Option<f64>,
    ) -> PyResult<()> {
        let mut cluster = self.0.change(job.py())?;
        let started = started.map_or(cluster.now(None), |started| ticks("started", started))?;
        cluster.adopt(job.py(), job.get(), started, &seats)
    }

    fn _job_spec(&self, job: JobName) -> PyResult<Job> {
        let cluster = self.0.lock()?;
        Ok(cluster.jobs[cluster.jobs.find(&job.0)?.0].clone())
    }

    fn _update_job(&self, job: &Bound<'_, Job>) -> PyResult<()> {
        self.0.change(job.py())?.update_job(job.get())
    }

    fn _suspend(
        &self,
        py: Python<'_>,
        job: JobName,
        freed: Vec<String>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<()> {
        let mut cluster = self.0.change(py)?;
        let now = cluster.now(now)?;
        cluster.suspend(&job.0, &freed, now)
    }

    fn _place_many<'py>(
        &self,
        names: Many<Name>,
        kinds: Many<Job>,
        indexes: PyReadonlyArray1<'py, i64>,
        #[pyo3(from_py_with = given)] now: Option<f64>,
    ) -> PyResult<Object<'py>> {
        memory::afford(indexes.as_array().len(), size_of::<i64>())?;
        let (py, indexes) = (indexes.py(), indexes.as_array().to_vec());
        let mut cluster = self.0.change(py)?;
        let now = cluster.now(now)?;
        cluster.place_many(py, (&names, &kinds, &indexes), now)
    }

    /// Replays a trace, after which the cluster is of no further use.
    fn _replay<'py>(
        &self,
        #[pyo3(from_py_with = given)] trace: TraceSpec<'py>,
        #[pyo3(from_py_with = given)] spec: ReplaySpec<'py>,
        watch: WatchSpec,
    ) -> PyResult<Bound<'py, PyDict>> {
        self.0.change(spec.progress.py())?.replay(trace, spec, &watch)
    }

    fn _rules(&self) -> PyResult<RulesSpec> {
        Ok(RulesSpec::of(self.0.lock()?.storage.kernel().rules()))
    }

    fn _set_rules(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = given)] rules: RulesSpec,
    ) -> PyResult<()> {
        let rules = rules.rules()?;
        self.0.change(py)?.storage.once(|kernel| kernel.set_rules(&rules));
        Ok(())
    }

    fn _round_settings(&self) -> PyResult<RoundSettingsSpec> {
        Ok(RoundSettingsSpec::of(self.0.lock()?.storage.kernel().round_settings()))
    }

    fn _set_round_settings(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = given)] settings: RoundSettingsSpec,
    ) -> PyResult<()> {
        let settings = settings.settings()?;
        let set = self.0.change(py)?.storage.call(|it, _| it.set_round_settings(&settings));
        set.map_err(exception)
    }
}

impl Cluster {
    /// A callback may print an earlier refusal, which could not be explained by a busy cluster.
    #[inline]
    fn lock_for(
        &self,
        py: Python<'_>,
        options: &Options<'_>,
    ) -> PyResult<std::sync::MutexGuard<'_, NamedCluster>> {
        if options.callbacks.is_empty() { self.0.lock() } else { self.0.change(py) }
    }
}
