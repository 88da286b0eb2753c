//! What a host's CPUs and memory are worth, in FLOPS.
//!
//! Any prices at which no job without devices makes a profit give a true bound. The tightest are
//! near the duals of the relaxed problem, which a simplex of three rows finds: CPUs, memory, and
//! the blend of ways to load all the devices.

use super::shapes::{JobShape, Piece, Space};
use crate::storage::ones;
use crate::versions::host::run_from;

const PIVOTS_MAX: usize = 12;

#[derive(Clone, Copy, Default)]
pub(super) struct MixPrices {
    cpu: f64,
    memory: f64,
}

/// A column of the simplex: what it takes of each row, as a share, and what it gives.
type Entering = ([f64; 3], f64);

impl MixPrices {
    #[inline(always)]
    pub fn of(self, cpus: u64, memory: u64) -> f64 {
        self.cpu * cpus as f64 + self.memory * memory as f64
    }

    /// What a job gives beyond the price of its CPUs and memory.
    #[inline(always)]
    pub fn surplus(self, shape: &JobShape) -> f64 {
        shape.flops - self.of(shape.cpus, shape.memory)
    }

    /// Leaves in each piece's `best` the jobs that the empty host has room for.
    pub fn find(shapes: &[JobShape], pieces: &mut [Piece], space: &Space, firsts: u64) -> Self {
        for piece in pieces.iter_mut() {
            let shape = shapes.get(piece.shape as usize);
            piece.best = shape.map_or(0, |shape| space.room_for(shape, piece.devices));
        }
        let market = Market {
            shapes,
            pieces,
            firsts,
            all: ones(u64::MAX).take(space.devices.len()).fold(0, |all, at| all | 1 << at),
            per_cpu: 1.0 / space.cpus as f64,
            per_byte: 1.0 / space.memory.max(1) as f64,
        };
        let mut prices = market.prices(market.duals());
        for (_, shape) in market.offers().filter(|(piece, _)| piece.devices == 0) {
            let least = (shape.flops - prices.memory * shape.memory as f64) / shape.cpus as f64;
            prices.cpu = prices.cpu.max(least);
        }
        prices
    }
}

struct Market<'a> {
    shapes: &'a [JobShape],
    pieces: &'a [Piece],
    firsts: u64,
    all: u64,
    per_cpu: f64,
    per_byte: f64,
}

impl Market<'_> {
    fn offers(&self) -> impl Iterator<Item = (&Piece, &JobShape)> {
        self.pieces.iter().filter_map(|it| Some((it, self.shapes.get(it.shape as usize)?)))
    }

    fn prices(&self, [cpus, memory, _]: [f64; 3]) -> MixPrices {
        MixPrices { cpu: cpus.max(0.0) * self.per_cpu, memory: memory.max(0.0) * self.per_byte }
    }

    fn duals(&self) -> [f64; 3] {
        let identity = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let (mut inverse, mut duals) = (identity, [0.0; 3]);
        for _ in 0..PIVOTS_MAX {
            let prices = self.prices(duals);
            let profit = |(takes, gives): &Entering| gives - dot(takes, &duals);
            let jobs = (self.offers().filter(|(piece, _)| piece.devices == 0))
                .map(|(piece, shape)| self.column(shape, piece.best as f64));
            let slacks = identity.into_iter().map(|row| (row, 0.0));
            let mut entering = self.loading(prices);
            for column in jobs.chain(slacks) {
                if profit(&column) > profit(&entering) {
                    entering = column;
                }
            }
            let gain = profit(&entering);
            if gain <= 1e-9 * dot(&duals, &[1.0; 3]) {
                break;
            }
            // Each row's level is the sum of its inverse, since every capacity is 1.
            let rates = inverse.map(|row| dot(&row, &entering.0));
            let ratio = |(row, rate): &(&[f64; 3], f64)| dot(row, &[1.0; 3]) / rate;
            let rows = inverse.iter().zip(rates).enumerate().filter(|(_, it)| it.1 > 1e-12);
            let tightest = rows.min_by(|a, b| ratio(&a.1).total_cmp(&ratio(&b.1)));
            let Some((leaving, (row, rate))) = tightest else { break };
            let pivot = row.map(|cell| cell / rate);
            for (index, (row, rate)) in inverse.iter_mut().zip(rates).enumerate() {
                *row = if index == leaving { pivot } else { plus(row, -rate, &pivot) };
            }
            duals = plus(&duals, gain, &pivot);
        }
        duals
    }

    fn column(&self, shape: &JobShape, jobs: f64) -> Entering {
        let (cpus, memory) =
            (shape.cpus as f64 * self.per_cpu, shape.memory as f64 * self.per_byte);
        ([cpus * jobs, memory * jobs, 0.0], shape.flops * jobs)
    }

    /// Every device filled with the one shape that pays best on it.
    fn loading(&self, prices: MixPrices) -> Entering {
        let mut loading = ([0.0, 0.0, 1.0], 0.0);
        for first in ones(self.firsts) {
            let (mut best, mut most) = (None, 0.0);
            for (piece, shape) in self.offers().filter(|(it, _)| it.devices >> first & 1 != 0) {
                let jobs = piece.best as f64 / f64::from(piece.devices.count_ones());
                if jobs * prices.surplus(shape) > most {
                    (best, most) = (Some(self.column(shape, jobs)), jobs * prices.surplus(shape));
                }
            }
            if let Some((takes, gives)) = best {
                let devices = f64::from((run_from(first, self.firsts) & self.all).count_ones());
                loading = (plus(&loading.0, devices, &takes), loading.1 + devices * gives);
            }
        }
        loading
    }
}

fn dot(a: &[f64; 3], b: &[f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn plus(a: &[f64; 3], times: f64, b: &[f64; 3]) -> [f64; 3] {
    [a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]]
}
