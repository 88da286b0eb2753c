//! Cycles of uneven steps on uneven workers.

use std::f64::consts::TAU;

use crate::random::Random;

/// How far a step's work strays from cycle to cycle, as the deviation of its logarithm.
const NOISE: f64 = 0.1;

/// What kind of workers there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machines {
    /// All of speed 1.
    Identical,
    /// Of speeds spread evenly from 1 to 4.
    Mixed,
    /// Mixed, and in each cycle one in ten is away for a quarter of it.
    Churning,
}

/// The truth about one cycle, which no scheduler is told.
#[derive(Clone, Debug)]
pub struct Cycle {
    /// By step.
    pub work: Vec<f64>,
    /// By worker.
    pub speeds: Vec<f64>,
    /// Workers, each with when it leaves and when it returns, in seconds into the cycle.
    pub absences: Vec<(usize, f64, f64)>,
}

impl Cycle {
    /// A cycle in which nobody leaves.
    pub fn new(work: &[f64], speeds: &[f64]) -> Self {
        Self { work: work.to_vec(), speeds: speeds.to_vec(), absences: Vec::new() }
    }

    /// No schedule is shorter: all work over all speed, or the k largest over the k fastest.
    pub fn bound(&self) -> f64 {
        let totals = |values: &[f64]| {
            let mut values = values.to_vec();
            values.sort_by(|a, b| b.total_cmp(a));
            values.into_iter().scan(0.0, |total, value| {
                *total += value;
                Some(*total)
            })
        };
        let overall = self.work.iter().sum::<f64>() / self.speeds.iter().sum::<f64>();
        let ratios = totals(&self.work).zip(totals(&self.speeds)).map(|(work, speed)| work / speed);
        ratios.fold(overall, f64::max)
    }
}

/// Endless cycles whose steps' work is log-normal with deviation `sigma`.
pub fn cycles(
    seed: u64,
    (steps, workers, sigma): (usize, usize, f64),
    machines: Machines,
) -> impl Iterator<Item = Cycle> {
    let mut random = Random(seed);
    let base: Vec<f64> = (0..steps).map(|_| (sigma * normal(&mut random)).exp()).collect();
    let mut speeds: Vec<f64> =
        (0..workers).map(|j| 1.0 + 3.0 * j as f64 / (workers - 1).max(1) as f64).collect();
    for j in (1..workers).rev() {
        speeds.swap(j, (random.unit() * (j + 1) as f64) as usize);
    }
    if machines == Machines::Identical {
        speeds.fill(1.0);
    }
    std::iter::repeat_with(move || {
        let work: Vec<f64> =
            base.iter().map(|base| base * (NOISE * normal(&mut random)).exp()).collect();
        let mut cycle = Cycle::new(&work, &speeds);
        let bound = cycle.bound();
        for worker in 0..workers {
            let (chance, when) = (random.unit(), random.unit());
            if machines == Machines::Churning && chance < 0.1 {
                cycle.absences.push((worker, when * bound, (when + 0.25) * bound));
            }
        }
        cycle
    })
}

fn normal(random: &mut Random) -> f64 {
    (-2.0 * random.unit().ln()).sqrt() * (TAU * random.unit()).cos()
}
