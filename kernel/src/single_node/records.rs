//! What a host tells a single node, and what it is told.

use bytemuck::{Pod, Zeroable};

use crate::state::{Grant, JobId, Request};

/// The most jobs that a single node has room for.
pub const LONE_JOBS_MAX: usize = 1 << 16;

/// The size of each table of a [`SingleNode`](crate::SingleNode).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct SingleNodeCapacity {
    /// Jobs, counting those that wait for victims and those that were told to exit.
    pub jobs: usize,
    /// Resources, counting device types. They are numbered from 0.
    pub resources: usize,
    /// Devices: at most 64, or 32 on a 32-bit processor.
    pub devices: usize,
    /// The most attributes of a device.
    pub attributes: usize,
}

/// A job that asks a [`SingleNode`](crate::SingleNode) for room.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoneJob<'j> {
    /// The host's name for it, which comes back if it is evicted.
    pub key: u64,
    /// Larger is more urgent. A job can evict jobs of lower priority.
    pub priority: i32,
    /// Whether it may be evicted.
    pub preemptible: bool,
    /// The ways in which it can run, the fastest first.
    pub alternatives: &'j [Request<'j>],
}

/// A job on a single node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Tenant {
    /// The host's name for it.
    pub key: u64,
    /// The cost of what it holds, out of [`ONE`](crate::ONE).
    pub cost: u64,
    /// When it was given its room.
    pub started: u64,
    /// Its priority.
    pub priority: i32,
    pub(super) slot: u16,
    pub(super) flags: u16,
}

impl Tenant {
    pub(super) const PREEMPTIBLE: u16 = 1;
    pub(super) const WAITING: u16 = 1 << 1;
    pub(super) const EXITING: u16 = 1 << 2;
    pub(super) const RELEASED: u16 = 1 << 3;
    /// A victim of one alternative. There are two, for the best so far and for the one being tried.
    pub(super) const MARKS: [u16; 2] = [1 << 4, 1 << 5];

    /// In place of the flags of those who are off the node: it is idle.
    pub(super) const EVERYONE: u16 = u16::MAX;

    /// The [slot](JobId::slot) of its id.
    pub const fn slot(&self) -> u32 {
        self.slot as u32
    }

    #[inline(always)]
    pub(super) const fn is(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }
}

/// A job that has been given its room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Admission<'n> {
    /// Names it until it is released or evicted.
    pub job: JobId,
    /// The index of the alternative that was chosen.
    pub alternative: usize,
    /// What it receives.
    pub grants: &'n [Grant],
    /// The jobs that the host must stop first, in order. Their ids have ended.
    pub victims: &'n [Tenant],
}

/// Room for a job, whose victims are still on the node.
#[derive(Clone, Copy, Debug)]
pub struct LonePlan<'n> {
    /// The index of the alternative that was chosen.
    pub alternative: usize,
    /// What the job receives.
    pub grants: &'n [Grant],
    pub(super) tenants: &'n [Tenant],
    pub(super) mark: u16,
}

impl<'n> LonePlan<'n> {
    /// The jobs that must stop for it, in order.
    pub fn victims(&self) -> impl Iterator<Item = &'n Tenant> + use<'n> {
        let mark = self.mark;
        self.tenants.iter().filter(move |tenant| tenant.is(mark))
    }
}
