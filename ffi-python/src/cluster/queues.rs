//! Queues by name.

use std::collections::HashMap;

use pyo3::prelude::*;
use schedlet::{DEPTH_MAX, Error, Queue, QueueId};

use super::NamedCluster;
use super::convert::{Name, exception, exception_about, fixed, fraction, unknown};
use crate::errors::{InputError, StateError};
use crate::memory::{self, Exhausted, NAME_BYTES, RECORD_BYTES, reserved};

#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct QueueSpec {
    weight: u32,
    caps: Vec<(String, u64)>,
    share: Option<f64>,
    demand: Option<Vec<(String, u64)>>,
    parent: Option<Name>,
    guarantee: Option<Vec<(String, u64)>>,
    jobs_max: Option<u32>,
    is_account: bool,
    shares_parent: bool,
}

#[derive(Clone)]
pub(crate) struct Queues {
    /// Each one's key, which rises in the order added, and id.
    pub(super) by_name: HashMap<Name, (u64, QueueId)>,
    pub(super) by_key: HashMap<u64, Name>,
    pub(super) last_key: u64,
}

impl Default for Queues {
    fn default() -> Self {
        let name = Name::Text("default".into());
        let by_name = HashMap::from([(name.clone(), (0, QueueId::default()))]);
        Self { by_name, by_key: HashMap::from([(0, name)]), last_key: 0 }
    }
}

impl Queues {
    pub fn find(&self, name: &Name) -> PyResult<QueueId> {
        self.by_name.get(name).map(|&(_, id)| id).ok_or_else(|| {
            let message = format!("the cluster has no queue {name:?}");
            unknown(message, &name.to_string(), self.by_name.keys())
        })
    }

    /// Their names, in the order that they were added.
    pub fn names(&self) -> Result<Vec<&Name>, Exhausted> {
        memory::afford_briefly(self.by_name.len(), NAME_BYTES)?;
        let mut names: Vec<_> = self.by_name.keys().collect();
        names.sort_by_key(|name| self.by_name[name].0);
        Ok(names)
    }
}

impl NamedCluster {
    /// Adds a queue, or replaces its description.
    pub fn put_queue(&mut self, name: &Name, spec: &QueueSpec, is_update: bool) -> PyResult<()> {
        let old = is_update.then(|| self.queues.find(name)).transpose()?;
        if !is_update && self.queues.by_name.contains_key(name) {
            return Err(StateError::new_err(format!("queue {name:?} is already in the cluster")));
        }
        reserved(self.queues.by_name.try_reserve(1))?;
        reserved(self.queues.by_key.try_reserve(1))?;
        memory::afford(1, RECORD_BYTES)?;
        let mut caps = self.resources.vector(&spec.caps)?;
        for (resource, _) in &spec.caps {
            let cap = &mut caps[self.resources.find(resource)?.0 as usize];
            *cap = if *cap == 0 { Queue::CAP_OF_ZERO } else { *cap };
        }
        let demand = spec.demand.as_ref().map(|it| self.resources.vector(it)).transpose()?;
        let guarantee = spec.guarantee.as_ref().map(|it| self.resources.vector(it)).transpose()?;
        let parent = spec.parent.as_ref().map(|it| self.queues.find(it)).transpose()?;
        if parent == Some(QueueId::default())
            || (parent.is_some() && old == Some(QueueId::default()))
        {
            return Err(InputError::new_err(format!(
                "queue {name:?}: the default queue has no parent and no children"
            )));
        }
        let queue = Queue {
            key: self.queues.by_name.get(name).map_or(self.queues.last_key + 1, |old| old.0),
            weight: spec.weight,
            caps: &caps,
            share: spec.share.map(|share| fixed("share", share)).transpose()?,
            demand: demand.as_deref(),
            parent: parent.unwrap_or_default(),
            guarantee: guarantee.as_deref(),
            jobs_max: spec.jobs_max,
            is_account: spec.is_account,
            shares_parent: spec.shares_parent,
        };
        let id = self.storage.call(|kernel, _| match old {
            Some(id) => kernel.update_queue(id, &queue).map(|()| id),
            None => kernel.add_queue(&queue),
        });
        let id = id.map_err(|error| match (error, &spec.parent) {
            (Error::BadParent, Some(parent)) => self.bad_parent(name, parent),
            _ => exception_about("queue", name, error),
        })?;
        self.queues.last_key = self.queues.last_key.max(queue.key);
        self.queues.by_name.insert(name.clone(), (queue.key, id));
        self.queues.by_key.insert(queue.key, name.clone());
        Ok(())
    }

    #[cold]
    fn bad_parent(&self, name: &Name, parent: &Name) -> PyErr {
        let refused = format!("queue {name:?} cannot go under {parent:?}");
        let above = |own: &Name| self.queue_spec(own).ok()?.parent;
        let mut jobs = self.jobs.in_slots().map(|(_, job)| job);
        if std::iter::successors(Some(parent.clone()), above).any(|own| own == *name) {
            InputError::new_err(format!("{refused}: it would be beneath itself"))
        } else if let Some(job) = jobs.find(|job| job.terms.queue.as_ref() == Some(parent)) {
            let job = &job.name;
            StateError::new_err(format!("{refused}, which has job {job:?}: only leaves hold jobs"))
        } else {
            InputError::new_err(format!("{refused}: a tree is at most {DEPTH_MAX} deep"))
        }
    }

    pub(super) fn parent_name(&self, queue: &Queue<'_>) -> PyResult<Option<&Name>> {
        let parent = self.storage.kernel().queue(queue.parent).map_err(exception)?;
        Ok(self.queues.by_key.get(&parent.key).filter(|_| queue.parent != QueueId::default()))
    }

    /// A queue's description, which [`Self::put_queue`] would take for the same.
    pub(super) fn queue_spec(&self, name: &Name) -> PyResult<QueueSpec> {
        let queue = self.storage.kernel().queue(self.queues.find(name)?).map_err(exception)?;
        let caps = self.resources.list.iter().zip(queue.caps);
        let caps =
            caps.filter_map(|(it, &cap)| Some((it.name.clone(), it.parsed(Queue::cap_from(cap)?))));
        Ok(QueueSpec {
            weight: queue.weight,
            caps: caps.collect(),
            share: queue.share.map(fraction),
            demand: queue.demand.map(|demand| self.resources.parsed(demand)),
            parent: self.parent_name(&queue)?.cloned(),
            guarantee: queue.guarantee.map(|guarantee| self.resources.parsed(guarantee)),
            jobs_max: queue.jobs_max,
            is_account: queue.is_account,
            shares_parent: queue.shares_parent,
        })
    }

    pub(super) fn set_allocation(
        &mut self,
        name: &Name,
        amounts: Option<&[(String, u64)]>,
    ) -> PyResult<()> {
        let id = self.queues.find(name)?;
        let amounts = amounts.map(|amounts| self.resources.vector(amounts)).transpose()?;
        let set = self.storage.call(|kernel, _| kernel.set_allocation(id, amounts.as_deref()));
        set.map_err(|error| exception_about("queue", name, error))
    }

    pub(super) fn remove_queue(&mut self, name: &Name) -> PyResult<()> {
        let id = self.queues.find(name)?;
        let removed = self.storage.call(|kernel, _| kernel.remove_queue(id));
        removed.map_err(|error| exception_about("queue", name, error))?;
        if let Some((key, _)) = self.queues.by_name.remove(name) {
            self.queues.by_key.remove(&key);
        }
        Ok(())
    }
}
