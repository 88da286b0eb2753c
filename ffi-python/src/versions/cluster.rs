//! Jobs that carry versions into a cluster.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use schedlet::versions::boinc::{BoincGpu, gpu_kind, gpu_type_name};
use schedlet::versions::{JobProgress, Usage};
use schedlet::{AddVersionsError, Ask, HostLayout, KindResource, Need, Request};

use super::application::{NativeApplication, Question};
use super::input_error;
use super::usage::{positions, usage_fields};
use crate::arguments::given;
use crate::cluster::Cluster;
use crate::cluster::convert::{Name, TICKS_PER_SECOND, exception, exception_about, ticks};

const CPU: u32 = 0;
const MEMORY: u32 = 1;

/// The least and the preferred amount.
type Bounds = (u64, u64);

/// An application's alternatives on some hosts, in the order that they are tried. Each is its
/// host's and version's indexes, its usage, its bounds on CPUs and memory, and its needs.
#[pyfunction]
pub(super) fn alternatives<'py>(
    application: &NativeApplication,
    hosts: Vec<Bound<'py, PyAny>>,
    context: &Bound<'py, PyAny>,
    planner: Option<&Bound<'py, PyAny>>,
    common: [Bounds; 2],
) -> PyResult<Vec<Bound<'py, PyTuple>>> {
    let [cpu, memory] = common;
    let amounts = &[Ask::range(CPU, cpu.0, cpu.1), Ask::range(MEMORY, memory.0, memory.1)];
    let (py, common, mut rows) = (context.py(), &Request { amounts, ..Request::default() }, vec![]);
    for (index, host) in (0..).zip(&hosts) {
        application.ask(host, context, planner, |question| {
            let Question { application, described, host, mut planner } = question;
            // No cluster sees these numbers, so a type can be the index of its first GPU.
            let kind =
                |(first, gpu): (u32, &BoincGpu)| KindResource::new(gpu_kind(gpu.kind), first);
            let kinds = &(0..).zip(described.gpus).map(kind).collect::<Vec<_>>();
            let layout = HostLayout { cpu: CPU, memory: MEMORY, kinds, ..HostLayout::default() };
            let mut found = Vec::new();
            let keep = |row, usage: &Usage, request: &Request<'_>| {
                found.push((row, *usage, request.amounts.to_vec(), request.needs.to_vec()));
                Ok(())
            };
            let visited =
                layout.alternatives(application, (index, host), &mut planner, common, keep);
            visited.map_err(|error| match error {
                AddVersionsError::Cluster(error) => exception(error),
                AddVersionsError::Versions(error) => planner.error(error),
            })?;
            let need = |it: &Need| {
                let kind = gpu_type_name(described.gpus[it.resource as usize].kind);
                Ok((kind, it.min, it.share, it.memory, positions(py, it.among)?))
            };
            for (row, usage, amounts, needs) in found {
                let bounds: Vec<_> = amounts.iter().map(|ask| (ask.min, ask.preferred)).collect();
                let needs = needs.iter().map(need).collect::<PyResult<Vec<_>>>()?;
                let usage = usage_fields(py, &usage, described)?;
                rows.push((row, (row.host, row.version, usage, bounds, needs).into_pyobject(py)?));
            }
            Ok(())
        })?;
    }
    rows.sort_by_key(|(row, _)| row.rank());
    Ok(rows.into_iter().map(|(_, fields)| fields).collect())
}

/// BOINC's name for a kind of GPU.
#[pyfunction]
pub(super) fn type_name(kind: &str) -> &str {
    gpu_type_name(kind)
}

/// The seconds until a running job of a cluster ends.
///
/// The estimate moves from what its time limit and its slowest member's speed promise to what it
/// reports as `done`, as it advances; with `exact`, the report alone decides.
#[pyfunction]
#[pyo3(signature = (cluster, job, *, now=None, done=0.0, reported_at=None, exact=false))]
pub(super) fn job_remaining(
    cluster: &Cluster,
    job: Name,
    #[pyo3(from_py_with = given)] now: Option<f64>,
    #[pyo3(from_py_with = given)] done: f64,
    #[pyo3(from_py_with = given)] reported_at: Option<f64>,
    exact: bool,
) -> PyResult<f64> {
    let cluster = cluster.0.lock()?;
    let (_, id) = cluster.jobs.find(&job)?;
    let progress = cluster.storage.kernel().progress(id, cluster.now(now)?);
    let progress = progress.map_err(|error| exception_about("job", &job, error))?;
    let started = cluster.storage.kernel().job(id).map_err(exception)?.started;
    let reported_at = reported_at.map(|time| ticks("reported_at", time)).transpose()?;
    let elapsed_at_report = reported_at.map_or(0.0, |time| time as f64 - started as f64);
    let remaining = JobProgress { done, exact, elapsed_at_report, ..progress }.remaining();
    Ok(remaining.map_err(input_error)? / TICKS_PER_SECOND as f64)
}
