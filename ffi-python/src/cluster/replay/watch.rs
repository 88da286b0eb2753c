//! What is noted while a replay runs: every stint, and the cluster's state at given times.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use schedlet::replay::{Observer, Stint};
use schedlet::{Cluster, NodeId, QueueId, WHOLE};

use crate::cluster::NamedCluster;
use crate::cluster::convert::{Name, exception, fraction};
use crate::memory::{self, Many};

/// When to look, and at what.
#[derive(FromPyObject)]
pub(crate) struct WatchSpec {
    times: Many<u64>,
    queues: Many<Name>,
    nodes: Many<Name>,
    device_type: Option<String>,
}

#[derive(Default)]
pub(super) struct Watch {
    origin: u64,
    /// The times that are yet to come, the latest first.
    times: Vec<u64>,
    queues: Vec<QueueId>,
    nodes: Vec<NodeId>,
    device_type: Option<u32>,
    error: Option<schedlet::Error>,

    /// The row, start, end, members and cause of each stint.
    stints: Vec<i64>,
    /// For each start of a gang, its row and its number of domains at each level.
    domains: Vec<i64>,
    /// For each time and queue, its cost and its share.
    standings: Vec<f64>,
    /// For each time and node, the number of its members; and the row of each.
    crowds: Vec<u32>,
    occupants: Vec<u32>,
    /// For each time, the idle devices: on unused nodes, whole on other nodes, and in fractions.
    idle: Vec<f64>,
}

impl NamedCluster {
    pub(super) fn watch(&self, spec: &WatchSpec, origin: u64) -> PyResult<Watch> {
        let device_type = spec.device_type.as_ref().map(|name| self.resources.find(name));
        let nodes = spec.nodes.iter().map(|name| Ok(self.nodes.find(name)?.id));
        Ok(Watch {
            origin,
            times: memory::collect(
                spec.times.iter().rev().map(|it| Ok(origin.saturating_add(*it))),
            )?,
            queues: memory::collect(spec.queues.iter().map(|it| self.queues.find(it)))?,
            nodes: memory::collect(nodes)?,
            device_type: device_type.transpose()?.map(|(number, _)| number),
            ..Watch::default()
        })
    }
}

impl Watch {
    fn look(&mut self, cluster: &mut Cluster<'_>) -> schedlet::Result<()> {
        for &queue in &self.queues {
            let standing = cluster.standing(queue)?;
            memory::extend(&mut self.standings, [standing.cost, standing.share].map(fraction))?;
        }
        for &node in &self.nodes {
            memory::extend(&mut self.crowds, [cluster.node(node)?.members])?;
            for job in cluster.node_jobs(node)? {
                memory::extend(&mut self.occupants, [cluster.job(job)?.spec.key as u32])?;
            }
        }
        if let Some(resource) = self.device_type {
            let idle = idle_devices(cluster, resource)?;
            memory::extend(&mut self.idle, idle.map(|amount| amount as f64 / f64::from(WHOLE)))?;
        }
        Ok(())
    }

    /// The row and the end's cause of each stint after the first so many.
    pub fn stints_after(&self, seen: usize) -> impl ExactSizeIterator<Item = (u32, i64)> {
        self.stints
            .as_chunks()
            .0
            .iter()
            .skip(seen)
            .map(|&[row, _, _, _, cause]| (row as u32, cause))
    }

    /// Fails if anything could not be noted.
    pub fn check(&self) -> PyResult<()> {
        self.error.map_or(Ok(()), |error| Err(exception(error)))
    }

    pub fn write(self, answer: &Bound<'_, PyDict>) -> PyResult<()> {
        let py = answer.py();
        self.check()?;
        answer.set_item("stints", PyArray1::from_vec(py, self.stints))?;
        answer.set_item("domains", PyArray1::from_vec(py, self.domains))?;
        answer.set_item("standings", PyArray1::from_vec(py, self.standings))?;
        answer.set_item("crowds", PyArray1::from_vec(py, self.crowds))?;
        answer.set_item("occupants", PyArray1::from_vec(py, self.occupants))?;
        answer.set_item("idle", PyArray1::from_vec(py, self.idle))
    }
}

fn idle_devices(cluster: &Cluster<'_>, resource: u32) -> schedlet::Result<[u64; 3]> {
    let [mut on_unused_nodes, mut whole, mut in_fractions] = [0; 3];
    for node in cluster.nodes() {
        let (status, free) =
            (cluster.node(node)?, cluster.node_free(node, resource)?.max(0) as u64);
        if free == cluster.node_capacity(node, resource)? && status.members == 0 {
            on_unused_nodes += free;
        } else if free > 0 {
            for position in 0..status.devices {
                match cluster.node_device(node, position)? {
                    Some(device) if device.spec.resource != resource => {}
                    Some(device) if device.free_share == u64::from(WHOLE) => {
                        whole += device.free_share
                    }
                    device => in_fractions += device.map_or(0, |device| device.free_share),
                }
            }
        }
    }
    Ok([on_unused_nodes, whole, in_fractions])
}

impl Observer for Watch {
    fn domains(&mut self, arrival: u64, counts: &[u32]) {
        let row = [arrival as i64].into_iter().chain(counts.iter().map(|&count| count.into()));
        self.error = self.error.or(memory::extend(&mut self.domains, row).err().map(Into::into));
    }

    fn stint(&mut self, stint: &Stint) {
        let (start, end) = (stint.start - self.origin, stint.end - self.origin);
        let row = [stint.arrival, start, end, stint.members.into(), stint.ended_by as u64];
        let noted = memory::extend(&mut self.stints, row.map(u64::cast_signed));
        self.error = self.error.or(noted.err().map(Into::into));
    }

    fn settled(&mut self, _: u64, until: u64, cluster: &mut Cluster<'_>) {
        while self.times.pop_if(|time| *time < until).is_some() {
            self.error = self.error.or_else(|| self.look(cluster).err());
        }
    }
}
