//! Where queues stand in the tree, and what a job's priority is made of.
//!
//! The kernel's usage is a billing rate multiplied by ticks, and Python's by seconds.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use schedlet::{Priority, Queue, QueueId};

use super::NamedCluster;
use super::convert::{
    Name, TICKS_PER_SECOND, exception, exception_about, fraction, number, record,
};
use crate::memory::{self, RECORD_BYTES};

type Record<'py> = PyResult<Bound<'py, PyAny>>;

impl NamedCluster {
    pub(super) fn tree<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        memory::afford_briefly(self.queues.by_name.len(), 2 * RECORD_BYTES)?;
        let names: std::collections::HashMap<_, _> =
            self.queues.by_name.iter().map(|(name, &(_, id))| (id, name.clone())).collect();
        let ids: Vec<_> = self.storage.kernel().tree().collect();
        ids.into_iter().map(|id| self.tree_standing(py, &names[&id], id)).collect()
    }

    pub(super) fn tree_standing<'py>(
        &mut self,
        py: Python<'py>,
        name: &Name,
        id: QueueId,
    ) -> Record<'py> {
        let read = self.storage.call(|kernel, _| {
            let (place, standing) = (kernel.tree_standing(id)?, kernel.standing(id)?);
            let assured: Vec<_> = kernel.assured(id)?.collect();
            Ok((place, standing, assured, Vec::from_iter(kernel.allocation(id)?)))
        });
        let (place, standing, assured, allocation) = read.map_err(exception)?;
        let queue = self.storage.kernel().queue(id).map_err(exception)?;
        let assured_by_name = PyDict::new(py);
        for (resource, amount) in self.resources.list.iter().zip(assured).filter(|it| it.1 > 0.0) {
            assured_by_name.set_item(&resource.name, amount / resource.unit() as f64)?;
        }
        let guarantee = queue.guarantee.map(|it| self.resources.positive(py, it)).transpose()?;
        let described = (
            name,
            self.parent_name(&queue)?,
            place.depth,
            place.rank > 0,
            number(py, queue.weight.into(), 1000),
            queue.shares_parent,
            guarantee,
            self.caps(py, &queue)?,
            queue.jobs_max,
        );
        let [cost, share, demand] = [standing.cost, standing.share, standing.demand].map(fraction);
        let allocation = self.resources.positive(py, &allocation)?;
        let now = (place.running_jobs, allocation, assured_by_name, cost, share, demand);
        let fair_tree = (
            place.usage / TICKS_PER_SECOND as f64,
            Some(place.level_fair_share).filter(|level| !level.is_nan()),
            (place.rank > 0).then_some(place.rank),
            (place.rank > 0).then_some(place.fair_share_factor),
        );
        record(py, "tree_standing_from_parts", (described, now, fair_tree))
    }

    /// A queue's caps by name.
    pub(super) fn caps<'py>(
        &self,
        py: Python<'py>,
        queue: &Queue<'_>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let caps = (0..).zip(queue.caps);
        self.resources
            .dict(py, caps.filter_map(|(it, &cap)| Some((it, Queue::cap_from(cap)? as i64))))
    }

    pub(super) fn set_usage(&mut self, name: &Name, usage: f64) -> PyResult<()> {
        let (id, usage) = (self.queues.find(name)?, usage * TICKS_PER_SECOND as f64);
        let set = self.storage.call(|kernel, _| kernel.set_usage(id, usage));
        set.map_err(|error| exception_about("queue", name, error))
    }

    pub(super) fn priority<'py>(&mut self, py: Python<'py>, job: &Name) -> Record<'py> {
        let Priority { total, own, age, fair_share } =
            self.with_job(job, |kernel, id, _| kernel.priority(id))?;
        record(py, "Priority", (total, own, age, fair_share))
    }
}
