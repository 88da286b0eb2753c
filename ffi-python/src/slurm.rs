//! The kernel's rules for a Slurm site: limits, priorities and billing.

use pyo3::prelude::*;
use schedlet::slurm::{
    self, Billed, Factor, JobFacts, LimitKind, PrioritySettings, ResourceFactor, SetLimit, SetOn,
};

use crate::arguments::given;
use crate::cluster::convert::variant;
use crate::cluster::limits::measure_word;
use crate::errors::InputError;

/// A value, and what it is divided by.
type Ratio = (f64, f64);

fn factor((value, divisor): Ratio) -> Factor {
    Factor { value, divisor }
}

fn kinds() -> impl Iterator<Item = LimitKind> {
    (0..).map_while(LimitKind::from_repr)
}

/// Each kind of limit by Slurm's name, with its measure and the jobs that it counts together.
#[pyfunction]
fn limit_kinds() -> Vec<(&'static str, &'static str, &'static str)> {
    kinds().map(|it| (it.into(), measure_word(it.measure()), it.counter().into())).collect()
}

/// For each kind, place and resource, whether a job only counts in that limit.
#[pyfunction]
fn select_limits(limits: Vec<(String, String, u32)>, over_partition: bool) -> PyResult<Vec<bool>> {
    let each = limits.iter().map(|(name, on, resource)| {
        let kind = kinds().find(|&kind| <&str>::from(kind) == name);
        let kind = kind.ok_or_else(|| InputError::new_err(format!("Slurm has no limit {name}")))?;
        let on = variant("a limit's place", on, SetOn::from_repr)?;
        Ok(SetLimit { kind, on, resource: *resource, is_exempt: false })
    });
    let mut limits = each.collect::<PyResult<Vec<_>>>()?;
    slurm::select_limits(&mut limits, over_partition);
    Ok(limits.iter().map(|it| it.is_exempt).collect())
}

/// The terms in the order of `weights`, then that of the resources; the priority; and the rank.
///
/// `weights` are for age, fair share, size, partition, QOS and association. `flags` are for favouring
/// small jobs, size relative to time, and raw partitions, QOS, associations and resources. `factors`
/// are of age, fair share, nodes, CPUs, partition, QOS and association.
#[pyfunction]
fn priority(
    #[pyo3(from_py_with = given)] weights: [u32; 6],
    flags: [bool; 6],
    #[pyo3(from_py_with = given)] factors: [Ratio; 7],
    #[pyo3(from_py_with = given)] resources: Vec<(f64, Ratio)>,
    #[pyo3(from_py_with = given)] minutes: f64,
    #[pyo3(from_py_with = given)] nice: f64,
) -> ([f64; 7], u32, i32) {
    let settings = PrioritySettings {
        age_weight: weights[0],
        fair_share_weight: weights[1],
        job_size_weight: weights[2],
        partition_weight: weights[3],
        qos_weight: weights[4],
        association_weight: weights[5],
        favor_small: flags[0],
        size_relative_to_time: flags[1],
        raw_partition: flags[2],
        raw_qos: flags[3],
        raw_association: flags[4],
        raw_resources: flags[5],
    };
    let [age, fair_share, nodes, cpus, partition, qos, association] = factors.map(factor);
    let job = JobFacts { age, fair_share, nodes, cpus, partition, qos, association, minutes, nice };
    let each =
        resources.into_iter().map(|(weight, it)| ResourceFactor { weight, factor: factor(it) });
    let it = slurm::priority(&settings, &job, &Vec::from_iter(each));
    let terms =
        [it.age, it.fair_share, it.job_size, it.partition, it.qos, it.association, it.resources];
    (terms, it.priority, it.rank)
}

/// `weighted` has the amount and weight of each resource, and whether it belongs to no node.
#[pyfunction]
fn billing_rate(
    cpus: f64,
    #[pyo3(from_py_with = given)] weighted: Vec<(f64, f64, bool)>,
    largest_only: bool,
    #[pyo3(from_py_with = given)] usage_factor: f64,
) -> f64 {
    let each = weighted.into_iter().map(|(amount, weight, is_global)| Billed {
        amount,
        weight,
        is_global,
    });
    slurm::billing_rate(cpus, &Vec::from_iter(each), largest_only, usage_factor)
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(billing_rate, module)?)?;
    module.add_function(wrap_pyfunction!(limit_kinds, module)?)?;
    module.add_function(wrap_pyfunction!(priority, module)?)?;
    module.add_function(wrap_pyfunction!(select_limits, module)?)
}
