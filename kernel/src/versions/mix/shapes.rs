//! What can be packed, and the space that it is packed into, in whole numbers.

use bytemuck::{Pod, Zeroable};

use super::MixBatch;
use crate::storage::ones;
use crate::versions::classes::Pile;
use crate::versions::host::run_from;
use crate::versions::usage::round_up;
use crate::versions::{PreparedHost, USAGE_KINDS_MAX, Usage};

/// One CPU or one device, in the millionths that the mix counts.
pub(super) const WHOLE: u64 = 1_000_000;

/// What a job takes of one kind of device.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ShapePart {
    pub among: u64,
    /// How many devices. The share and the memory are taken of each.
    pub count: u64,
    pub share: u64,
    pub memory: u64,
}

/// One form of one version.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct JobShape {
    pub flops: f64,
    pub cpus: u64,
    pub memory: u64,
    pub version: u32,
    usage: u32,
    parts_len: u32,
    /// Not 0 if jobs of another shape do as well in the space of one of these.
    outdone: u32,
    parts: [ShapePart; USAGE_KINDS_MAX],
}

impl JobShape {
    /// CPUs round up, so that they are never over-committed. Shares round down, so that three
    /// thirds fit. The margins absorb the error of a decimal fraction in binary.
    pub fn new(version: u32, index: u32, usage: &Usage) -> Self {
        let cpus = (usage.cpus * WHOLE as f64 + (1.0 - 1e-3)) as u64;
        let mut shape = Self {
            flops: usage.flops,
            cpus: cpus.max((usage.devices_len == 0).into()),
            memory: usage.memory,
            version,
            usage: index,
            parts_len: usage.devices_len.into(),
            ..Self::zeroed()
        };
        for (part, used) in shape.parts.iter_mut().zip(usage.devices()) {
            let share = (used.share.min(1.0) * WHOLE as f64 + 1e-3) as u64;
            let memory = if share == WHOLE { u64::MAX } else { used.memory };
            *part =
                ShapePart { among: used.among, count: round_up(used.share).into(), share, memory };
        }
        shape
    }

    #[inline(always)]
    pub fn parts(&self) -> &[ShapePart] {
        self.parts.get(..self.parts_len as usize).unwrap_or_default()
    }

    pub fn batch(&self, jobs: u64, devices: u64) -> MixBatch {
        MixBatch { version: self.version, usage: self.usage, jobs, devices }
    }

    /// Whether jobs of this shape do as well in the space of one job of `other`, wherever it is.
    fn outdoes(&self, other: &Self) -> bool {
        let (devices, part) = match (self.parts(), other.parts()) {
            ([], _) => (1, None),
            ([mine], [theirs]) if mine.count == 1 && theirs.among & !mine.among == 0 => {
                (theirs.count, Some((mine, theirs)))
            }
            _ => return false,
        };
        let ratio = other.flops / self.flops / devices as f64;
        let each = u64::from(round_up(ratio));
        let within = |mine: u64, jobs: u64, theirs: u64| {
            mine.checked_mul(jobs).is_some_and(|mine| mine <= theirs)
        };
        // How many jobs share a device's memory depends on the device, so only one is assumed.
        let on_device = |(mine, theirs): (&ShapePart, &ShapePart)| {
            within(mine.share, each, theirs.share)
                && (mine.memory == 0 || each == 1 && mine.memory <= theirs.memory)
        };
        each as f64 >= ratio
            && within(self.cpus, each * devices, other.cpus)
            && within(self.memory, each * devices, other.memory)
            && part.is_none_or(on_device)
    }
}

/// Marks the shapes that no best mix needs. Of two that are equal, the earlier stays.
pub(super) fn mark_outdone(shapes: &mut [JobShape]) {
    /// Bounds the work on a long list, where the search's own pruning must do.
    const RIVALS_MAX: usize = 256;
    for index in (0..shapes.len()).rev() {
        let Some((before, [shape, after @ ..])) = shapes.split_at_mut_checked(index) else {
            return;
        };
        let mut rivals = before.iter().chain(after.iter()).take(RIVALS_MAX);
        shape.outdone = rivals.any(|rival| rival.outdone == 0 && rival.outdoes(shape)).into();
    }
}

/// Splits runs of identical devices wherever a shape tells their members apart.
pub(super) fn alike(firsts: u64, shapes: &[JobShape]) -> u64 {
    let parts = shapes.iter().flat_map(JobShape::parts);
    parts.fold(firsts, |firsts, part| firsts | (part.among ^ part.among << 1))
}

/// A shape on given devices. The search chooses a number of jobs for each piece.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Piece {
    pub devices: u64,
    pub shape: u32,
    /// Pieces are searched by stage, then by falling density.
    pub stage: u32,
    /// What a job gives beyond the price of its CPUs and memory, for each unit of its stage.
    pub density: f64,
    /// The jobs in the branch being searched, and in the best mix so far.
    pub jobs: u64,
    pub best: u64,
    /// The branch's value before this piece.
    pub value_before: f64,
    /// For a piece without devices: every sum of the CPUs of it and later pieces is a multiple.
    pub grain: u64,
    /// For a piece without devices: the most FLOPS for each unit of CPU from here on.
    pub cpu_density: f64,
}

/// Lists every shape that is not outdone on every set of devices. False if some did not fit.
pub(super) fn cut_pieces(shapes: &[JobShape], firsts: u64, pieces: &mut Pile<Piece>) -> bool {
    let spread = |shape: &JobShape| shape.parts().iter().map(|part| part.count).sum::<u64>() > 1;
    // Jobs on several devices come last, as only their sets can be too many.
    [false, true].into_iter().all(|spread_now| {
        let wanted = |(_, it): &(u32, &JobShape)| it.outdone == 0 && spread(it) == spread_now;
        (0..).zip(shapes).filter(wanted).all(|(index, shape)| cut(index, shape, firsts, pieces))
    })
}

fn cut(index: u32, shape: &JobShape, firsts: u64, pieces: &mut Pile<Piece>) -> bool {
    let mut devices = shape.parts().iter().fold(0, |all, it| all | lowest(it.among, it.count));
    'sets: while pieces.push(Piece { devices, shape: index, ..Piece::zeroed() }).is_ok() {
        for part in shape.parts() {
            let next = next_set(part, devices & part.among, firsts);
            devices = devices & !part.among | next.unwrap_or(lowest(part.among, part.count));
            if next.is_some() {
                continue 'sets;
            }
        }
        return true;
    }
    false
}

fn lowest(mask: u64, count: u64) -> u64 {
    ones(mask).take(count as usize).fold(0, |lowest, at| lowest | 1 << at)
}

/// The set of the part's devices that follows `set`. Identical devices can be renumbered until
/// each job's are neighbours, so among those only neighbours are tried.
fn next_set(part: &ShapePart, set: u64, firsts: u64) -> Option<u64> {
    let among = part.among;
    if among & !run_from(among.trailing_zeros() % 64, firsts) == 0 {
        return set.checked_mul(2).filter(|next| next & !among == 0);
    }
    // Adding the lowest member carries into the first gap above it; the others restart below.
    let carried = (set | !among).checked_add(set & set.wrapping_neg())? & among;
    Some(carried | lowest(among, part.count.saturating_sub(carried.count_ones().into())))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DeviceSpace {
    pub share: u64,
    memory: u64,
    memory_max: u64,
    /// The most that jobs on this device alone give beyond the price of their CPUs and memory.
    pub surplus: f64,
}

/// What is left of a host.
pub(super) struct Space<'a> {
    pub cpus: u64,
    pub memory: u64,
    pub devices: &'a mut [DeviceSpace],
    cpus_max: u64,
    memory_max: u64,
}

impl<'a> Space<'a> {
    pub fn new(host: &PreparedHost, devices: &'a mut [DeviceSpace]) -> Self {
        for (space, device) in devices.iter_mut().zip(host.devices) {
            space.memory_max = device.memory;
        }
        let cpus_max = u64::from(host.cpus) * WHOLE;
        Self { cpus: 0, memory: 0, devices, cpus_max, memory_max: host.memory }
    }

    pub fn clear(&mut self) {
        (self.cpus, self.memory) = (self.cpus_max, self.memory_max);
        for device in self.devices.iter_mut() {
            (device.share, device.memory) = (WHOLE, device.memory_max);
        }
    }

    /// Whether the device at `position` has room for one job's part.
    pub fn holds(&self, part: &ShapePart, position: u32) -> bool {
        (self.devices.get(position as usize))
            .is_some_and(|it| part.share <= it.share && part.memory.min(it.memory_max) <= it.memory)
    }

    /// How many jobs of a shape fit on these devices.
    #[inline(always)]
    pub fn room_for(&self, shape: &JobShape, devices: u64) -> u64 {
        // Divides only where a resource is what limits.
        let limit = |jobs: u64, left: u64, each: u64| match jobs.checked_mul(each) {
            Some(all) if all <= left => jobs,
            _ if left < each => 0,
            _ => left.checked_div(each).unwrap_or(jobs),
        };
        let mut jobs = u64::MAX;
        for part in shape.parts() {
            for at in ones(devices & part.among) {
                let Some(device) = self.devices.get(at as usize) else { return 0 };
                jobs = limit(jobs, device.share, part.share);
                jobs = limit(jobs, device.memory, part.memory.min(device.memory_max));
            }
        }
        limit(limit(jobs, self.cpus, shape.cpus), self.memory, shape.memory)
    }

    /// Takes the space of jobs that fit. The wrapping negation of a number gives theirs back.
    #[inline(always)]
    pub fn take(&mut self, shape: &JobShape, devices: u64, jobs: u64) {
        let take = |left: &mut u64, each: u64| *left = left.wrapping_sub(each.wrapping_mul(jobs));
        take(&mut self.cpus, shape.cpus);
        take(&mut self.memory, shape.memory);
        for part in shape.parts() {
            for at in ones(devices & part.among) {
                if let Some(device) = self.devices.get_mut(at as usize) {
                    take(&mut device.share, part.share);
                    take(&mut device.memory, part.memory.min(device.memory_max));
                }
            }
        }
    }
}
