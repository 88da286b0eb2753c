//! Nodes with 128 cores, 1 TiB and four linked pairs of GPUs, whose jobs come and go.

use std::collections::VecDeque;

use schedlet::{
    Align, Ask, Capacity, Device, Job, JobId, Need, Node, Request, RequestId, Resource, Zone,
};

use crate::cluster::Kernel;
use crate::random::Random;

const MEMORY: u32 = 1;
const GPU: u32 = 2;

/// A cluster about four fifths full.
pub struct Zoned {
    /// The cluster.
    pub kernel: Kernel<'static>,
    requests: Vec<RequestId>,
    running: VecDeque<JobId>,
    random: Random,
}

impl Zoned {
    /// With so many zones on each node; 0 for neither zones nor links.
    pub fn new(nodes: u64, zones: u32, align: Align) -> Self {
        let usual = Capacity::new(nodes as usize, 8 * nodes as usize);
        let mut kernel = Kernel::new(&Capacity {
            zones_per_node: zones as usize,
            cores_per_node: 128,
            data_bytes: usual.data_bytes + 512 * usual.jobs,
            ..usual
        });
        kernel.cluster.set_resource(GPU, &Resource::device()).unwrap();
        let devices = Vec::from_iter((0..8).map(|key| Device::new(GPU, key, 80)));
        let parts = Vec::from_iter((0..zones).map(|zone| {
            let cores = Zone::new(128 / zones * zone..128 / zones * (zone + 1)).unwrap();
            let devices = ((1 << (8 / zones)) - 1) << (8 / zones * zone);
            Zone { devices, ..cores.with(MEMORY, (1024 / zones).into()).unwrap() }
        }));
        let links = &[0b11, 0b1100, 0b11_0000, 0b1100_0000][..4 * usize::from(zones > 0)];
        for key in 0..nodes {
            let (amounts, devices, zones) = (&[128, 1024], &*devices, &*parts);
            kernel
                .cluster
                .add_node(&Node { key, amounts, devices, zones, links, ..Node::default() })
                .unwrap();
        }
        let requests =
            [(1, 4), (1, 8), (1, 16), (2, 16), (2, 32), (4, 48), (8, 96)].map(|(gpus, cores)| {
                let (amounts, needs) =
                    (&[Ask::new(0, cores), Ask::new(MEMORY, 6 * cores)], &[Need::new(GPU, gpus)]);
                kernel
                    .cluster
                    .add_request(&Request { amounts, needs, align, ..Request::default() })
                    .unwrap()
            });
        let mut own =
            Self { kernel, requests: requests.into(), running: VecDeque::new(), random: Random(7) };
        while own.running.len() < nodes as usize * 12 / 5 {
            own.start_a_job();
        }
        (0..4 * nodes).for_each(|_| own.replace_a_job());
        own
    }

    fn start_a_job(&mut self) {
        loop {
            let job = Job::new(self.random.bits(), self.random.pick(&self.requests));
            if let Ok((id, _)) = self.kernel.cluster.place(&job, 0, &mut self.kernel.rows).unwrap()
            {
                return self.running.push_back(id);
            }
        }
    }

    /// Ends a job at random, and places another.
    pub fn replace_a_job(&mut self) {
        let place = self.random.below(self.running.len() as u64) as usize;
        self.kernel.cluster.release(self.running.swap_remove_back(place).unwrap()).unwrap();
        self.start_a_job();
    }
}
