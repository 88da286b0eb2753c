//! How many jobs of each version, on which devices, give a host the most FLOPS?
//!
//! This is a knapsack with a dimension for CPUs, memory, and each device's share and memory.
//! `shapes` lists what can be packed, `prices` values CPUs and memory so that a bound splits
//! into a term for each device, and `search` branches and bounds.

mod prices;
mod search;
mod shapes;

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::classes::Pile;
use super::{Application, PreparedHost, Result, Usage, VersionPlanner, VersionsError};
use crate::storage::{Carver, Column, ones, tables};
use search::{MixSearch, VISITS_KEPT, Visit};
use shapes::{DeviceSpace, JobShape, Piece, Space};

/// The steps that a mix may take if the caller names no budget: a few milliseconds.
pub const MIX_STEPS_DEFAULT: u64 = 200_000;

/// Room for the sets of devices that jobs on several can take, beyond one for each device.
const SPARE_PIECES: usize = 512;

/// Jobs of one version that run on the same devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct MixBatch {
    /// The version's index.
    pub version: u32,
    /// The index, among the mix's usages, of what each job uses.
    pub usage: u32,
    /// The number of jobs.
    pub jobs: u64,
    /// Their devices, as a bit for each position in the host.
    pub devices: u64,
}

/// What a host should run at once.
#[derive(Clone, Copy, Debug)]
pub struct Mix<'a> {
    /// The speed of all its jobs together.
    pub flops: f64,
    /// The most that filling the host with one version gives, fastest devices first.
    pub single_flops: f64,
    /// Whether no mix is faster by more than a billionth.
    pub proved: bool,
    /// The steps that the search took.
    pub steps: u64,
    /// The jobs.
    pub batches: &'a [MixBatch],
    /// What the batches refer to.
    pub usages: &'a [Usage],
}

#[derive(Clone, Copy)]
struct MixSizes {
    forms: usize,
    pieces: usize,
    devices: usize,
}

tables! {
    struct MixTables<'a>(sizes: MixSizes) {
        usages: Pile<'a, Usage> = sizes.forms,
        shapes: Pile<'a, JobShape> = sizes.forms,
        pieces: Pile<'a, Piece> = sizes.pieces,
        batches: Pile<'a, MixBatch> = sizes.pieces,
        spaces: Column<'a, DeviceSpace> = sizes.devices,
        visits: Column<'a, Visit> = (sizes.devices + 1) * VISITS_KEPT,
    }
}

impl Application<'_> {
    /// The size of buffer that [`mix`](Self::mix) needs for this host, at any alignment.
    pub fn mix_bytes(&self, host: &PreparedHost) -> usize {
        MixTables::bytes(self.mix_sizes(host)).saturating_add(Carver::SLACK)
    }

    fn mix_sizes(&self, host: &PreparedHost) -> MixSizes {
        let (forms, devices) = (self.alternatives_max(host), host.devices.len());
        let runs = host.firsts.count_ones().max(1) as usize;
        let spare = if runs > 1 { SPARE_PIECES } else { 0 };
        MixSizes { forms, pieces: forms.max(self.len() * devices) + spare, devices }
    }

    /// The jobs that together give the host the most FLOPS within its CPUs, its memory, and each
    /// device's capacity and memory. The result lives in `buffer`.
    ///
    /// The search stops after `steps_max` steps, where 0 means the default. However early that
    /// is, the mix is at least as fast as the host filled with any one version.
    ///
    /// # Errors
    /// `BufferTooSmall`, the planner's, or what is wrong with a usage that it gives.
    pub fn mix<'b>(
        &self,
        host: &PreparedHost,
        planner: &mut dyn VersionPlanner,
        steps_max: u64,
        buffer: &'b mut [u8],
    ) -> Result<Mix<'b>> {
        let MixTables { mut usages, mut shapes, mut pieces, mut batches, mut spaces, mut visits } =
            MixTables::carve_from(buffer, self.mix_sizes(host))?;
        let every_form = self.forms(host, planner, |version, usage| {
            shapes.push(JobShape::new(version, usages.len, usage))?;
            usages.push(*usage)
        })?;
        let mut space = Space::new(host, &mut spaces);

        let (mut single, mut single_flops, mut start) = (0..0, 0.0, 0);
        while let Some(later @ [first, ..]) = shapes.all().get(start..) {
            let forms =
                start..start + later.iter().take_while(|it| it.version == first.version).count();
            let flops = fill(shapes.all(), forms.clone(), &mut space, |_| Ok(()))?;
            start = forms.end;
            if flops > single_flops {
                (single, single_flops) = (forms, flops);
            }
        }

        shapes::mark_outdone(shapes.all_mut());
        let firsts = shapes::alike(host.firsts, shapes.all()) & host.all;
        let every_piece = shapes::cut_pieces(shapes.all(), firsts, &mut pieces);
        let steps_max = if steps_max == 0 { MIX_STEPS_DEFAULT } else { steps_max };
        let mut search = MixSearch::new(shapes.all(), &mut space, firsts, steps_max);
        let (flops, finished) = search.run(pieces.all_mut(), &mut visits, single_flops)?;
        let steps = steps_max - search.steps_left;

        if flops > single_flops {
            for piece in pieces.all().iter().filter(|piece| piece.best > 0) {
                batches.push(shapes.at(piece.shape)?.batch(piece.best, piece.devices))?;
            }
        } else {
            fill(shapes.all(), single, &mut space, |batch| batches.push(batch))?;
        }
        let proved = every_form && every_piece && finished;
        let (batches, usages) = (batches.into_all(), usages.into_all());
        Ok(Mix { flops, single_flops, proved, steps, batches, usages })
    }
}

/// Fills the empty host with the forms of one version in turn, each on the first devices free.
fn fill(
    shapes: &[JobShape],
    forms: Range<usize>,
    space: &mut Space,
    mut keep: impl FnMut(MixBatch) -> Result<(), VersionsError>,
) -> Result<f64> {
    space.clear();
    let mut flops = 0.0;
    for shape in shapes.get(forms).ok_or(VersionsError::Internal)? {
        while let Some(devices) = first_free(shape, space)
            && let jobs @ 1.. = space.room_for(shape, devices)
        {
            space.take(shape, devices, jobs);
            flops += jobs as f64 * shape.flops;
            keep(shape.batch(jobs, devices))?;
        }
    }
    Ok(flops)
}

fn first_free(shape: &JobShape, space: &Space) -> Option<u64> {
    let mut devices = 0u64;
    for part in shape.parts() {
        let mut free = ones(part.among).filter(|&at| space.holds(part, at));
        for _ in 0..part.count {
            devices |= 1 << free.next()?;
        }
    }
    Some(devices)
}
