//! Queues by name.

use std::collections::HashMap;

use pyo3::prelude::*;
use schedlet::{Queue, QueueId};

use super::NamedCluster;
use super::convert::{Name, exception, exception_about, fixed, fraction, unknown};
use crate::errors::StateError;
use crate::memory::{self, Exhausted, NAME_BYTES, RECORD_BYTES, reserved};

#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct QueueSpec {
    weight: u32,
    caps: Vec<(String, u64)>,
    share: Option<f64>,
    demand: Option<Vec<(String, u64)>>,
}

#[derive(Clone)]
pub(crate) struct Queues {
    /// Each one's key, which rises in the order added, and id.
    pub(super) by_name: HashMap<Name, (u64, QueueId)>,
    pub(super) last_key: u64,
}

impl Default for Queues {
    fn default() -> Self {
        let default = (Name::Text("default".into()), (0, QueueId::default()));
        Self { by_name: HashMap::from([default]), last_key: 0 }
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
        memory::afford(1, RECORD_BYTES)?;
        let mut caps = self.resources.vector(&spec.caps)?;
        for (resource, _) in &spec.caps {
            // To the kernel 0 is no cap. Its least amount keeps out every real job.
            let cap = &mut caps[self.resources.find(resource)?.0 as usize];
            *cap = (*cap).max(1);
        }
        let demand = spec.demand.as_ref().map(|it| self.resources.vector(it)).transpose()?;
        let queue = Queue {
            key: self.queues.by_name.get(name).map_or(self.queues.last_key + 1, |old| old.0),
            weight: spec.weight,
            caps: &caps,
            share: spec.share.map(|share| fixed("share", share)).transpose()?,
            demand: demand.as_deref(),
        };
        let id = self.storage.call(|kernel, _| match old {
            Some(id) => kernel.update_queue(id, &queue).map(|()| id),
            None => kernel.add_queue(&queue),
        });
        let id = id.map_err(|error| exception_about("queue", name, error))?;
        self.queues.last_key = self.queues.last_key.max(queue.key);
        self.queues.by_name.insert(name.clone(), (queue.key, id));
        Ok(())
    }

    /// A queue's description, which [`Self::put_queue`] would take for the same.
    pub(super) fn queue_spec(&self, name: &Name) -> PyResult<QueueSpec> {
        let queue = self.storage.kernel().queue(self.queues.find(name)?).map_err(exception)?;
        Ok(QueueSpec {
            weight: queue.weight,
            caps: self.resources.parsed(queue.caps),
            share: queue.share.map(fraction),
            demand: queue.demand.map(|demand| self.resources.parsed(demand)),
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
        self.queues.by_name.remove(name);
        Ok(())
    }
}
