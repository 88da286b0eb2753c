//! Limits by name. Each is one or more of the kernel's, which are its bounds.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use schedlet::{Limit, LimitId, LimitStatus, Measure};

use super::NamedCluster;
use super::convert::{
    Name, TICKS_PER_SECOND, exception, exception_about, number, record, ticks, unknown,
};
use super::jobs::Job;
use super::limit_groups::Groups;
use super::resources::Resources;
use crate::errors::{InputError, StateError};
use crate::memory::{self, NAME_BYTES, RECORD_BYTES, reserved};

/// The bounds that a call gives. Amounts are as they were parsed.
#[derive(FromPyObject)]
pub(crate) struct LimitSpec {
    amounts: Vec<(String, u64)>,
    jobs_max: Option<u32>,
    amount_seconds: Vec<(String, u64)>,
    per_job: Vec<(String, u64)>,
    time_limit_max: Option<f64>,
}

impl LimitSpec {
    /// They have no keys yet.
    fn bounds(&self, resources: &Resources) -> PyResult<Vec<Limit>> {
        let mut bounds = Vec::new();
        for (measure, amounts, factor) in [
            (Measure::Amount, &self.amounts, 1),
            (Measure::AmountTicks, &self.amount_seconds, TICKS_PER_SECOND),
            (Measure::JobAmount, &self.per_job, 1),
        ] {
            for (name, parsed) in amounts {
                let (resource, known) = resources.find(name)?;
                let max = known.amount(*parsed)?.saturating_mul(factor);
                bounds.push(Limit { key: 0, measure, resource, max });
            }
        }
        let longest = self.time_limit_max.map(|it| ticks("time_limit_max", it)).transpose()?;
        let others = [(Measure::Jobs, self.jobs_max.map(u64::from)), (Measure::JobTicks, longest)];
        let bound = |(measure, max)| Some(Limit { measure, max: max?, ..Limit::default() });
        bounds.extend(others.into_iter().filter_map(|it: (_, Option<u64>)| bound(it)));
        Ok(bounds)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Limits {
    /// The key, which rises in the order added, and the id of each bound.
    by_name: HashMap<Name, Vec<(u64, LimitId)>>,
    by_key: HashMap<u64, Name>,
    pub(super) last_key: u64,
    pub(super) groups: Groups,
}

impl Limits {
    pub fn find(&self, name: &Name) -> PyResult<&[(u64, LimitId)]> {
        self.by_name.get(name).map(Vec::as_slice).ok_or_else(|| {
            let message = format!("the cluster has no limit {name:?}");
            unknown(message, &name.to_string(), self.by_name.keys())
        })
    }

    pub fn name(&self, key: u64) -> Option<&Name> {
        self.by_key.get(&key)
    }

    /// The name of each bound, by its id.
    pub fn names_by_id(&self) -> HashMap<LimitId, (u64, &Name)> {
        let each = self.by_name.iter().flat_map(|(name, own)| own.iter().map(move |it| (name, it)));
        each.map(|(name, &(key, id))| (id, (key, name))).collect()
    }

    pub(super) fn insert(&mut self, name: &Name, key: u64, id: LimitId) {
        let bounds = self.by_name.entry(name.clone()).or_default();
        bounds.insert(bounds.partition_point(|other| other.0 < key), (key, id));
        self.by_key.insert(key, name.clone());
    }
}

/// Python's word for a measure: the keyword of `add_limit` that sets it.
pub(crate) fn measure_word(measure: Measure) -> &'static str {
    match measure {
        Measure::Amount => "amounts",
        Measure::Jobs => "jobs_max",
        Measure::AmountTicks => "amount_seconds",
        Measure::JobAmount => "per_job",
        Measure::JobTicks => "time_limit_max",
    }
}

pub(super) fn counts_ticks(measure: Measure) -> bool {
    matches!(measure, Measure::AmountTicks | Measure::JobTicks)
}

/// What a bound counts: its resource, if it has one, and the kernel's figure for Python's 1.
pub(super) fn counted(
    resources: &Resources,
    (measure, resource): (Measure, u32),
    ticks_per_second: u64,
) -> (Option<&str>, i64) {
    let resource = measure.has_resource().then(|| resources.get(resource));
    let unit = resource.map_or(1, |it| it.unit());
    let unit = if counts_ticks(measure) { unit * ticks_per_second } else { unit };
    (resource.map(|it| it.name.as_str()), unit as i64)
}

/// A sum in Python's unit. That of a job with no time limit is infinite.
pub(super) fn figure(py: Python<'_>, amount: u64, unit: i64) -> Bound<'_, PyAny> {
    match i64::try_from(amount) {
        Ok(amount) => number(py, amount, unit),
        Err(_) => pyo3::types::PyFloat::new(py, f64::INFINITY).into_any(),
    }
}

impl NamedCluster {
    pub(super) fn add_limit(&mut self, name: &Name, spec: &LimitSpec) -> PyResult<()> {
        let bounds = spec.bounds(&self.resources)?;
        if self.limits.by_name.contains_key(name) {
            return Err(StateError::new_err(format!("limit {name:?} is already in the cluster")));
        } else if bounds.is_empty() {
            return Err(InputError::new_err(format!(
                "limit {name:?} bounds nothing: give an amount, jobs_max or another bound"
            )));
        }
        reserved(self.limits.by_name.try_reserve(1))?;
        reserved(self.limits.by_key.try_reserve(bounds.len()))?;
        memory::afford(bounds.len(), RECORD_BYTES)?;
        let mut added = Vec::new();
        for (key, bound) in (self.limits.last_key + 1..).zip(bounds) {
            match self.storage.call(|kernel, _| kernel.add_limit(&Limit { key, ..bound })) {
                Ok(id) => added.push((key, id)),
                Err(error) => {
                    self.remove_bounds(&added)?;
                    return Err(exception_about("limit", name, error));
                }
            }
        }
        self.limits.last_key += added.len() as u64;
        added.into_iter().for_each(|(key, id)| self.limits.insert(name, key, id));
        Ok(())
    }

    pub(super) fn update_limit(&mut self, name: &Name, spec: &LimitSpec) -> PyResult<()> {
        let own = self.bounds_of(name)?;
        let changes = spec.bounds(&self.resources)?.into_iter().map(|new| {
            let what = (new.measure, new.resource);
            let old = own.iter().find(|(_, old)| (old.spec.measure, old.spec.resource) == what);
            old.map(|&(id, _)| (id, new.max)).ok_or_else(|| {
                let resource = counted(&self.resources, what, 1).0;
                let of = resource.map(|it| format!(" of {it}")).unwrap_or_default();
                let word = measure_word(new.measure);
                InputError::new_err(format!(
                    "limit {name:?} has no {word}{of} to change; add another limit for that"
                ))
            })
        });
        for (id, max) in changes.collect::<PyResult<Vec<_>>>()? {
            self.storage.once(|kernel| kernel.set_limit_max(id, max)).map_err(exception)?;
        }
        Ok(())
    }

    pub(super) fn remove_limit(&mut self, name: &Name) -> PyResult<()> {
        let bounds = self.limits.find(name)?.to_vec();
        let user = self.jobs.in_slots().find(|(_, job)| job.terms.limits.has(name));
        if let Some((_, Job { name: job, .. })) = user {
            return Err(StateError::new_err(format!("job {job:?} still names limit {name:?}")));
        }
        self.drop_groups_with(&bounds)?;
        self.remove_bounds(&bounds)?;
        self.limits.by_name.remove(name);
        for (key, _) in bounds {
            self.limits.by_key.remove(&key);
        }
        Ok(())
    }

    fn remove_bounds(&mut self, bounds: &[(u64, LimitId)]) -> PyResult<()> {
        let remove = |&(_, id): &(u64, LimitId)| self.storage.once(|it| it.remove_limit(id));
        bounds.iter().try_for_each(remove).map_err(exception)
    }

    fn bounds_of(&self, name: &Name) -> PyResult<Vec<(LimitId, LimitStatus)>> {
        let kernel = self.storage.kernel();
        let each = self.limits.find(name)?.iter().map(|&(_, id)| Ok((id, kernel.limit(id)?)));
        each.collect::<schedlet::Result<_>>().map_err(exception)
    }

    /// A tuple of Python's `Bound`s.
    pub(super) fn limit_status<'py>(
        &self,
        py: Python<'py>,
        name: &Name,
    ) -> PyResult<Bound<'py, pyo3::types::PyTuple>> {
        let bounds = self.bounds_of(name)?.into_iter().map(|(_, LimitStatus { spec, used })| {
            let what = (spec.measure, spec.resource);
            let (resource, unit) = counted(&self.resources, what, TICKS_PER_SECOND);
            let [max, used] = [spec.max, used].map(|it| figure(py, it, unit));
            record(py, "Bound", (measure_word(spec.measure), resource, max, used))
        });
        pyo3::types::PyTuple::new(py, bounds.collect::<PyResult<Vec<_>>>()?)
    }

    pub(super) fn limit_statuses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        memory::afford_briefly(self.limits.by_key.len(), NAME_BYTES + RECORD_BYTES)?;
        let (statuses, mut names) = (PyDict::new(py), Vec::from_iter(&self.limits.by_name));
        names.sort_by_key(|(_, bounds)| bounds[0]);
        for (name, _) in names {
            statuses.set_item(name, self.limit_status(py, name)?)?;
        }
        Ok(statuses)
    }
}
