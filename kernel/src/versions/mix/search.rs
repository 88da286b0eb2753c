//! Branch and bound over the number of jobs of each piece.
//!
//! Jobs on several devices are chosen first, then those of each device in turn, then those that
//! need none. A branch is worth at most its jobs so far, plus the price of the CPUs and memory
//! that it leaves, plus the surplus that each device still to come could make at those prices.

use bytemuck::{Pod, Zeroable};

use super::prices::MixPrices;
use super::shapes::{JobShape, Piece, Space, WHOLE};
use crate::storage::{ones, sort_by};
use crate::versions::{Result, VersionsError};

/// The stage of jobs on several devices. That of the device at position p is p + 1.
const SPREAD: u32 = 0;

/// A mix must be this much faster to count as better.
const MARGIN: f64 = 1.0 + 1e-9;

/// How many arrivals at each stage are remembered.
pub(super) const VISITS_KEPT: usize = 16;

/// An arrival at a stage. A later one with no more space and no more FLOPS cannot do better,
/// which also spares trying identical devices in every order.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Visit {
    /// The devices still to come that no job has touched.
    free: u64,
    cpus: u64,
    memory: u64,
    flops: f64,
}

impl Visit {
    fn covers(&self, other: &Self) -> bool {
        (self.free == other.free)
            & (self.cpus >= other.cpus)
            & (self.memory >= other.memory)
            & (self.flops * MARGIN > other.flops)
    }
}

/// What to do with a branch.
enum Branching {
    Follow,
    Drop,
    /// Drop it, and those with fewer jobs of the piece before.
    DropSiblings,
}

pub(super) struct MixSearch<'a, 'b> {
    shapes: &'a [JobShape],
    space: &'a mut Space<'b>,
    /// The devices that start a run of interchangeable ones.
    firsts: u64,
    prices: MixPrices,
    pub steps_left: u64,
}

impl<'a, 'b> MixSearch<'a, 'b> {
    pub fn new(shapes: &'a [JobShape], space: &'a mut Space<'b>, firsts: u64, steps: u64) -> Self {
        space.clear();
        Self { shapes, space, firsts, prices: MixPrices::default(), steps_left: steps }
    }

    /// The best FLOPS, at least `known`, and whether the search ran to its end. If they are more
    /// than `known`, each piece's `best` holds the mix.
    pub fn run(
        &mut self,
        pieces: &mut [Piece],
        visits: &mut [Visit],
        known: f64,
    ) -> Result<(f64, bool)> {
        self.prices = MixPrices::find(self.shapes, pieces, self.space, self.firsts);
        self.arrange(pieces)?;
        let (prices, last_stage) = (self.prices, self.last_stage());
        let mut best = known;
        let flops_of = |shape: &JobShape| shape.flops;
        let finished = self.explore(pieces, flops_of, |pieces, depth, space, flops| {
            let goal = best * MARGIN;
            let Some(piece) = pieces.get(depth) else {
                if flops > goal {
                    best = flops;
                    pieces.iter_mut().for_each(|piece| piece.best = piece.jobs);
                }
                return Branching::DropSiblings;
            };
            let before = depth.checked_sub(1).and_then(|before| pieces.get(before));
            let arriving = before.is_none_or(|before| before.stage != piece.stage);
            let mut cpus = space.cpus;
            if piece.stage == last_stage {
                if flops + piece.density * prices.of(cpus, space.memory) <= goal {
                    // Fewer jobs of a denser piece only lower this bound.
                    return if arriving { Branching::Drop } else { Branching::DropSiblings };
                }
                cpus -= cpus.checked_rem(piece.grain).unwrap_or(0);
                let by_price = piece.density * prices.of(cpus, space.memory);
                if flops + by_price.min(piece.cpu_density * cpus as f64) <= goal {
                    return Branching::Drop;
                }
            } else if flops + prices.of(cpus, space.memory) + surplus_left(piece, arriving, space)
                <= goal
            {
                return Branching::Drop;
            }
            if arriving && piece.stage != SPREAD && seen(visits, piece.stage, space, cpus, flops) {
                return Branching::Drop;
            }
            Branching::Follow
        })?;
        Ok((best, finished))
    }

    fn last_stage(&self) -> u32 {
        self.space.devices.len() as u32 + 1
    }

    fn shape(&self, piece: &Piece) -> Result<&'a JobShape> {
        self.shapes.get(piece.shape as usize).ok_or(VersionsError::Internal)
    }

    /// Orders the pieces, and works out what the bounds read.
    fn arrange(&mut self, pieces: &mut [Piece]) -> Result<()> {
        let order = |a: &Piece, b: &Piece| {
            (a.stage, b.density, a.shape, a.devices) < (b.stage, a.density, b.shape, b.devices)
        };
        for piece in pieces.iter_mut() {
            let shape = self.shape(piece)?;
            (piece.stage, piece.density) = match shape.parts() {
                [] => (self.last_stage(), shape.flops / self.prices.of(shape.cpus, shape.memory)),
                [part] if part.count == 1 => {
                    let density = self.prices.surplus(shape) / part.share as f64;
                    (piece.devices.trailing_zeros() + 1, density)
                }
                _ => (SPREAD, 0.0),
            };
        }
        sort_by(pieces, order);
        let mut later = pieces;
        let spread = split_stage(&mut later, SPREAD)?;
        for position in 0..self.space.devices.len() {
            self.measure_device(position, split_stage(&mut later, position as u32 + 1)?)?;
        }
        self.measure_cpus(later)?;
        for piece in spread.iter_mut() {
            piece.density = self.spread_density(piece)?;
        }
        sort_by(spread, order);
        Ok(())
    }

    fn measure_cpus(&self, stage: &mut [Piece]) -> Result<()> {
        let (mut grain, mut cpu_density) = (0u64, 0f64);
        for piece in stage.iter_mut().rev() {
            let shape = self.shape(piece)?;
            let mut other = shape.cpus;
            while let Some(rest) = grain.checked_rem(other) {
                (grain, other) = (other, rest);
            }
            cpu_density = cpu_density.max(shape.flops / shape.cpus as f64);
            (piece.grain, piece.cpu_density) = (grain, cpu_density);
        }
        Ok(())
    }

    /// Finds a device's `surplus`, by the same search on its pieces alone.
    fn measure_device(&mut self, position: usize, stage: &mut [Piece]) -> Result<()> {
        let twin = position.checked_sub(1).filter(|_| self.firsts >> (position % 64) & 1 == 0);
        let mut most = 0.0;
        if let Some(twin) = twin.and_then(|twin| self.space.devices.get(twin)) {
            most = twin.surplus;
        } else {
            let prices = self.prices;
            let surplus_of = |shape: &JobShape| prices.surplus(shape);
            self.explore(stage, surplus_of, |pieces, depth, space, surplus| {
                most = surplus.max(most);
                let share = space.devices.get(position).map_or(0, |device| device.share);
                let density = pieces.get(depth).map_or(0.0, |piece| piece.density.max(0.0));
                let promising = surplus + density * share as f64 > most;
                if promising { Branching::Follow } else { Branching::DropSiblings }
            })?;
        }
        self.space.devices.get_mut(position).ok_or(VersionsError::Internal)?.surplus = most;
        Ok(())
    }

    /// What a job on several devices gives beyond the surplus of those that it takes whole, for
    /// each unit of their shares.
    fn spread_density(&self, piece: &Piece) -> Result<f64> {
        let shape = self.shape(piece)?;
        let (mut gain, mut shares) = (self.prices.surplus(shape), 0);
        for part in shape.parts() {
            shares += part.share * part.count;
            if part.share == WHOLE {
                let devices = ones(piece.devices & part.among)
                    .filter_map(|at| self.space.devices.get(at as usize));
                gain -= devices.map(|device| device.surplus).sum::<f64>();
            }
        }
        Ok(gain / shares as f64)
    }

    /// Walks the tree depth first, the most jobs first. `judge` sees each branch with the index
    /// of its first open piece and its value. False if the steps ran out.
    #[inline(always)]
    fn explore(
        &mut self,
        pieces: &mut [Piece],
        value_of: impl Fn(&JobShape) -> f64,
        mut judge: impl FnMut(&mut [Piece], usize, &Space, f64) -> Branching,
    ) -> Result<bool> {
        let (mut depth, mut value) = (0, 0.0);
        while let Some(steps_left) = self.steps_left.checked_sub(1) {
            self.steps_left = steps_left;
            let mut branching = judge(pieces, depth, self.space, value);
            if let (Branching::Follow, Some(piece)) = (&branching, pieces.get_mut(depth)) {
                let shape = self.shape(piece)?;
                (piece.jobs, piece.value_before) =
                    (self.space.room_for(shape, piece.devices), value);
                if piece.jobs > 0 {
                    self.space.take(shape, piece.devices, piece.jobs);
                    value += piece.jobs as f64 * value_of(shape);
                }
                depth += 1;
                continue;
            }
            loop {
                let Some(piece) = depth.checked_sub(1).and_then(|last| pieces.get_mut(last)) else {
                    return Ok(true);
                };
                if piece.jobs > 0 {
                    let shape = self.shape(piece)?;
                    let all = matches!(branching, Branching::DropSiblings);
                    let fewer = if all { piece.jobs } else { 1 };
                    self.space.take(shape, piece.devices, fewer.wrapping_neg());
                    piece.jobs -= fewer;
                    if !all {
                        value = piece.value_before + piece.jobs as f64 * value_of(shape);
                        break;
                    }
                }
                (depth, branching) = (depth - 1, Branching::Drop);
            }
        }
        Ok(false)
    }
}

/// Takes the pieces of a stage from the front.
fn split_stage<'p>(pieces: &mut &'p mut [Piece], stage: u32) -> Result<&'p mut [Piece]> {
    let len = pieces.iter().take_while(|piece| piece.stage == stage).count();
    pieces.split_off_mut(..len).ok_or(VersionsError::Internal)
}

/// The most surplus that the devices can still make, from a piece that uses some on.
#[inline(always)]
fn surplus_left(piece: &Piece, arriving: bool, space: &Space) -> f64 {
    let density = piece.density.max(0.0);
    let mut open = space.devices.iter().skip((piece.stage as usize).saturating_sub(1));
    let mut surplus = 0.0;
    if piece.stage == SPREAD {
        surplus = density * space.devices.iter().map(|device| device.share).sum::<u64>() as f64;
    } else if let Some(device) = open.next() {
        let by_share = density * device.share as f64;
        surplus = if arriving { by_share.min(device.surplus) } else { by_share };
    }
    surplus + open.filter(|device| device.share > 0).map(|device| device.surplus).sum::<f64>()
}

/// Whether an earlier arrival at the stage covers this one. If none does, this one is kept.
fn seen(visits: &mut [Visit], stage: u32, space: &Space, cpus: u64, flops: f64) -> bool {
    let mut visit = Visit { free: 0, cpus, memory: space.memory, flops };
    let index = (stage as usize).saturating_sub(1);
    for device in space.devices.iter().skip(index) {
        if !matches!(device.share, 0 | WHOLE) {
            return false;
        }
        visit.free = visit.free << 1 | u64::from(device.share == WHOLE);
    }
    let Some(kept) = visits.as_chunks_mut::<VISITS_KEPT>().0.get_mut(index) else { return false };
    // An entry that was never written has no FLOPS, so it covers nothing.
    if kept.iter().any(|earlier| earlier.covers(&visit)) {
        return true;
    }
    // The newest goes first, and pushes the others along as far as one that it covers.
    let mut carried = visit;
    for slot in kept {
        core::mem::swap(slot, &mut carried);
        if carried.flops == 0.0 || visit.covers(&carried) {
            break;
        }
    }
    false
}
