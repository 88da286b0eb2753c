//! Filling a cluster once, and keeping it busy.

use super::{Placer, Workload};
use crate::random::Random;

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Places jobs that never leave. Returns the mean percent allocated while 100% and while 130% of the
/// cluster, to the nearest whole number, had been asked for.
pub fn fill(placer: &mut impl Placer, workload: &Workload) -> [f64; 2] {
    let (sizes, mut arrived, mut allocated) = (workload.sizes(), 0.0, 0.0);
    let mut seen = [(100.0, Vec::new()), (130.0, Vec::new())];
    for &shape in &workload.arrivals {
        arrived += 100.0 * sizes[shape];
        allocated += placer.place(shape).map_or(0.0, |_| 100.0 * sizes[shape]);
        for (_, values) in seen.iter_mut().filter(|(point, _)| *point == f64::round(arrived)) {
            values.push(allocated);
        }
    }
    seen.map(|(_, values)| mean(&values))
}

/// Jobs that come, and leave at random so that they ask for a steady part of the cluster. One that
/// is refused counts until it would have left, so every placer meets the same events.
#[derive(Clone)]
pub struct Traffic<Id> {
    sizes: Vec<f64>,
    load: f64,
    random: Random,
    present: Vec<(Option<Id>, u32)>,
    asked: f64,
    allocated: f64,
}

impl<Id: Copy> Traffic<Id> {
    /// `load` is the part of the cluster that is asked for.
    pub fn new(workload: &Workload, load: f64) -> Self {
        let (sizes, random) = (workload.sizes(), Random(1));
        Self { sizes, load, random, present: Vec::new(), asked: 0.0, allocated: 0.0 }
    }

    /// The part of the cluster that jobs hold.
    pub fn allocated(&self) -> f64 {
        self.allocated
    }

    /// Lets one job come, and gives the key of its node.
    pub fn step(&mut self, placer: &mut impl Placer<Id = Id>, shape: usize) -> Option<u64> {
        while self.asked > self.load {
            let leaver = self.random.below(self.present.len() as u64) as usize;
            let (id, shape) = self.present.swap_remove(leaver);
            self.asked -= self.sizes[shape as usize];
            if let Some(id) = id {
                self.allocated -= self.sizes[shape as usize];
                placer.release(id);
            }
        }
        let (id, node) = placer.place(shape).unzip();
        self.asked += self.sizes[shape];
        self.allocated += id.map_or(0.0, |_| self.sizes[shape]);
        self.present.push((id, shape as u32));
        node
    }

    /// The same traffic, for a twin that knows its jobs by other ids.
    pub fn with_ids<Other>(&self, translate: impl Fn(Id) -> Other) -> Traffic<Other> {
        let Self { sizes, load, random, present, asked, allocated } = self.clone();
        let present = present.into_iter().map(|(id, shape)| (id.map(&translate), shape)).collect();
        Traffic { sizes, load, random, present, asked, allocated }
    }
}

/// How well a busy cluster did, in percent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// The mean of what jobs held.
    pub allocated: f64,
    /// The jobs that were refused.
    pub refused: f64,
}

/// Runs [`Traffic`] at a load, and measures all but the first quarter of it.
pub fn churn(placer: &mut impl Placer, workload: &Workload, load: f64) -> Outcome {
    let (mut traffic, mut allocated, mut refused) = (Traffic::new(workload, load), vec![], vec![]);
    for &shape in &workload.arrivals {
        refused.push(traffic.step(placer, shape).map_or(100.0, |_| 0.0));
        allocated.push(100.0 * traffic.allocated());
    }
    let start = workload.arrivals.len() / 4;
    Outcome { allocated: mean(&allocated[start..]), refused: mean(&refused[start..]) }
}
