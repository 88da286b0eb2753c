//! A workload's machines as a cluster, and as its plain twin.

use schedlet::{
    Ask, Capacity, Device, Job, JobId, Label, Need, Node, Request, RequestId, Resource, Result,
    Score, Selector,
};

use super::{Shape, Workload};
use crate::cluster::plain::Plain;
use crate::cluster::{Kernel, Memory};

/// The resource of cores.
pub const CPU: u32 = 0;
/// The resource of memory.
pub const MEMORY: u32 = 1;
/// The device type.
pub const GPU: u32 = 2;
/// The label of a node's model of GPU.
pub const MODEL: u32 = 0;

/// Something that places a workload's jobs.
pub trait Placer {
    /// What it knows a job by.
    type Id: Copy;

    /// Plans and commits a job of a shape, and gives its node's key; `None` if it is refused.
    fn place(&mut self, shape: usize) -> Option<(Self::Id, u64)>;

    /// Ends a job.
    fn release(&mut self, id: Self::Id);
}

/// A cluster that knows a workload's shapes. A node's key is its machine's index.
pub struct Farm<'m> {
    /// The cluster.
    pub kernel: Kernel<'m>,
    /// For each shape, its request.
    pub requests: Vec<RequestId>,
}

/// The same on the plain reference.
pub struct PlainFarm {
    /// The cluster.
    pub plain: Plain,
    requests: Vec<RequestId>,
}

impl<'m> Farm<'m> {
    /// An empty cluster with the usual capacity for a job to every four cores.
    pub fn new(memory: &'m mut Memory, workload: &Workload, score: Score) -> Result<Self> {
        let nodes = workload.machines.len();
        let cores: u64 = workload.machines.iter().map(|machine| machine.cpu / 1000).sum();
        let usual = Capacity::new(nodes, cores as usize / 4);
        let gpus = workload.machines.iter().map(|machine| machine.gpus as usize).max();
        let requests = usual.requests.max(workload.shapes.len() + 16);
        let (devices_per_node, data_bytes) = (gpus.unwrap_or(0), usual.data_bytes + 256 * requests);
        let capacity = Capacity { devices_per_node, requests, data_bytes, ..usual };
        let mut farm = Self { kernel: Kernel::new_in(memory, &capacity)?, requests: Vec::new() };
        let cluster = &mut farm.kernel.cluster;
        cluster.set_score(score);
        cluster.set_resource(GPU, &Resource::device())?;
        for (key, machine) in (0..).zip(&workload.machines) {
            let gpus = (0..machine.gpus).map(|key| Device::new(GPU, key.into(), 0).shared());
            cluster.add_node(&Node {
                key,
                amounts: &[machine.cpu, machine.memory],
                devices: &gpus.collect::<Vec<_>>(),
                labels: &[Label { label: MODEL, value: machine.model + 1 }],
                ..Node::default()
            })?;
        }
        for shape in &workload.shapes {
            farm.add_shape(shape)?;
        }
        Ok(farm)
    }

    fn add_shape(&mut self, shape: &Shape) -> Result<()> {
        let models = (0..32).filter(|model| shape.models >> model & 1 == 1);
        let selectors = models.enumerate().map(|(index, model)| Selector {
            or_else: index > 0,
            ..Selector::is(MODEL, model + 1)
        });
        let need = Need { share: shape.share, ..Need::new(GPU, shape.gpus) };
        self.requests.push(self.kernel.cluster.add_request(&Request {
            amounts: &[Ask::new(CPU, shape.cpu), Ask::new(MEMORY, shape.memory)],
            needs: (shape.gpus > 0).then_some(need).as_slice(),
            selectors: &selectors.collect::<Vec<_>>(),
            ..Request::default()
        })?);
        Ok(())
    }

    /// A twin with the same jobs, each known by the slot of its id.
    pub fn plain(&mut self) -> Result<PlainFarm> {
        let Kernel { cluster, rows } = &mut self.kernel;
        let mut plain = Plain::of(cluster, rows)?;
        self.requests.iter().try_for_each(|&request| plain.learn(cluster, request))?;
        Ok(PlainFarm { plain, requests: self.requests.clone() })
    }
}

impl Placer for Farm<'_> {
    type Id = JobId;

    fn place(&mut self, shape: usize) -> Option<(JobId, u64)> {
        let (Kernel { cluster, rows }, job) = (&mut self.kernel, Job::new(0, self.requests[shape]));
        let plan = cluster.plan(&job, 0, rows).expect("a sound job").ok()?;
        Some((cluster.commit(&plan).expect("room for the job"), plan.placements[0].node_key))
    }

    fn release(&mut self, id: JobId) {
        self.kernel.cluster.release(id).expect("a job");
    }
}

impl Placer for PlainFarm {
    type Id = usize;

    fn place(&mut self, shape: usize) -> Option<(usize, u64)> {
        let job = Job::new(0, self.requests[shape]);
        let plan = self.plain.plan(&job, 0).ok()?;
        let key = self.plain.nodes[plan.placements[0].node].key;
        Some((self.plain.commit(&job, 0, plan), key))
    }

    fn release(&mut self, id: usize) {
        self.plain.release(id);
    }
}
