//! Machines and shapes of jobs.

use crate::random::Random;

const GIB: u64 = 1024;

/// A node, in thousandths of a core and MiB. Its GPUs can be shared.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Machine {
    pub cpu: u64,
    pub memory: u64,
    pub gpus: u32,
    pub model: u32,
}

/// What a job asks for, in the units of a [`Machine`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Shape {
    pub cpu: u64,
    pub memory: u64,
    pub gpus: u32,
    /// The thousandths that it takes of each GPU.
    pub share: u32,
    /// A bit for each model that it can run on; 0 for any.
    pub models: u32,
}

/// Machines, in the order that breaks ties, and jobs in the order that they come.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Workload {
    pub machines: Vec<Machine>,
    pub shapes: Vec<Shape>,
    /// Indexes of shapes.
    pub arrivals: Vec<usize>,
}

/// What the jobs of a generated workload are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mix {
    /// Of 100 shapes, 15 take no GPU, 40 part of one, 35 one and 10 several. One in ten of the
    /// small ones names a model.
    Mixed,
    /// Nearly all take a half, third, quarter or eighth of a GPU, or three quarters.
    Inference,
    /// Most take whole GPUs, and a quarter take several.
    Training,
    /// The machines have no devices, and jobs differ in memory per core.
    NoDevices,
}

impl Machine {
    fn generate(random: &mut Random, mix: Mix) -> Self {
        let model = random.below(4) as u32;
        let (cores, gib, gpus) = match mix {
            Mix::NoDevices => [(32, 128, 0), (64, 256, 0), (64, 512, 0), (128, 512, 0)],
            _ => [(96, 768, 8), (64, 512, 8), (64, 256, 4), (48, 192, 2)],
        }[model as usize];
        Self { cpu: cores * 1000, memory: gib * GIB, gpus, model }
    }
}

impl Shape {
    /// The thousandths of a GPU that it takes in all.
    pub fn gpu(&self) -> u64 {
        u64::from(self.gpus * self.share)
    }

    /// A shape of a mix.
    pub fn generate(random: &mut Random, mix: Mix) -> Self {
        let [none, part, one] = match mix {
            Mix::Mixed => [15, 55, 90],
            Mix::Inference => [5, 90, 100],
            Mix::Training => [10, 20, 75],
            Mix::NoDevices => {
                let cores = 1 << random.below(5);
                let memory = cores * GIB * random.pick(&[1, 2, 4, 12]) + random.below(GIB);
                return Self { cpu: cores * 1000, memory, ..Self::default() };
            }
        };
        let (gpus, share) = match random.below(100) {
            draw if draw < none => (0, 0),
            draw if draw < part && mix == Mix::Inference => {
                (1, random.pick(&[125, 250, 333, 500, 750]))
            }
            draw if draw < part => (1, 50 + 10 * random.below(91) as u32),
            draw if draw < one => (1, 1000),
            _ => (random.pick(&[2, 2, 4, 8]), 1000),
        };
        let size = if gpus == 0 { 1000 } else { u64::from(gpus * share) };
        let (cores, gib) = if gpus < 4 { (11, 72) } else { (5, 52) };
        let names_a_model = (1..=2).contains(&gpus) && random.one_in(10);
        Self {
            cpu: size * (3 + random.below(cores + 1)),
            memory: size * (8 + random.below(gib + 1)) * GIB / 1000,
            gpus,
            share,
            models: if names_a_model { 1 << random.below(4) } else { 0 },
        }
    }
}

impl Workload {
    /// For each mix in turn, this many jobs of 100 shapes, of which the commonest comes 20 times as
    /// often as the rarest.
    pub fn generate(seed: u64, nodes: usize, mixes: &[Mix], jobs: usize) -> Self {
        let random = &mut Random(seed);
        let machines = (0..nodes).map(|_| Machine::generate(random, mixes[0])).collect();
        let (mut shapes, mut arrivals) = (Vec::new(), Vec::new());
        for &mix in mixes {
            let copies = |rank| std::iter::repeat_n(shapes.len() + rank, 2000 / (rank + 5));
            let urn: Vec<_> = (0..100).flat_map(copies).collect();
            shapes.extend((0..100).map(|_| Shape::generate(random, mix)));
            arrivals.extend((0..jobs).map(|_| random.pick(&urn)));
        }
        Self { machines, shapes, arrivals }
    }

    /// For each shape, its part of the cluster's GPUs, or of its cores if it has no GPUs.
    pub fn sizes(&self) -> Vec<f64> {
        let gpu: u64 = self.machines.iter().map(|machine| u64::from(machine.gpus) * 1000).sum();
        let cpu: u64 = self.machines.iter().map(|machine| machine.cpu).sum();
        let size = |shape: &Shape| match gpu {
            0 => shape.cpu as f64 / cpu as f64,
            _ => shape.gpu() as f64 / gpu as f64,
        };
        self.shapes.iter().map(size).collect()
    }
}
