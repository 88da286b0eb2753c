//! A node as the host describes it.

use bytemuck::{CheckedBitPattern, Pod, Zeroable};

use super::{ATTRIBUTES_MAX, CoreUnit, MEMORY_ATTRIBUTE, Zone};

/// One machine. All of its workers draw on the same amounts and devices.
#[derive(Clone, Copy, Debug, Default)]
pub struct Node<'n> {
    /// The host's name for it. Ties go to the lowest key.
    pub key: u64,
    /// How much it has of each resource, by number; 0 for device types and pools.
    pub amounts: &'n [u64],
    /// Its devices. A device's position is its index here.
    pub devices: &'n [Device],
    /// Its labels. A group is a label that a request tests for existence.
    pub labels: &'n [Label],
    /// Only a request that tolerates every one of these is placed here.
    pub taints: &'n [Taint],
    /// Its number of workers, each of which runs one job; 0 for no limit.
    pub jobs_max: u32,
    /// Its zones, from which an aligned request takes its cores. Without any it counts as one zone, and
    /// grants no cores by number.
    pub zones: &'n [Zone],
    /// What the cores of its zones count as.
    pub core: CoreUnit,
    /// Its link groups, such as GPUs that NVLink joins: a bit for the position of each device.
    pub links: &'n [u64],
}

/// One device of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, CheckedBitPattern, Zeroable)]
#[repr(C)]
pub struct Device {
    /// The host's name for it, unique on its node. It identifies the device when the node is
    /// updated.
    pub key: u64,
    /// The host's handle for its tags, which comes back in every grant.
    pub tags: u64,
    /// Its type: a resource of the device kind.
    pub resource: u32,
    /// Whether several jobs may each hold a part of it.
    pub shareable: bool,
    /// What it can do, with its memory first. One device is less capable than another if it is
    /// lower in the first attribute where they differ.
    pub attributes: [u64; ATTRIBUTES_MAX],
}

impl Device {
    /// A device that is given out whole.
    pub const fn new(resource: u32, key: u64, memory: u64) -> Self {
        Self { key, resource, ..bytemuck::zeroed() }.with(MEMORY_ATTRIBUTE, memory)
    }

    /// With an attribute set.
    ///
    /// # Panics
    /// If `attribute` is not below [`ATTRIBUTES_MAX`].
    #[inline]
    pub const fn with(mut self, attribute: usize, value: u64) -> Self {
        self.attributes[attribute] = value;
        self
    }

    /// Its memory.
    pub const fn memory(&self) -> u64 {
        self.attributes[MEMORY_ATTRIBUTE]
    }

    /// As a device that can be shared.
    pub const fn shared(self) -> Self {
        Self { shareable: true, ..self }
    }
}

/// A node's value for one label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Label {
    /// The label's number.
    pub label: u32,
    /// The host's number for the value, from 1 up.
    pub value: u32,
}

/// A mark on a node that keeps jobs away, or a request's toleration of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Taint {
    /// The host's number for its key, from 1 up.
    pub key: u32,
    /// The host's number for its value. A toleration with 0 covers every value.
    pub value: u32,
}

impl Taint {
    /// As one word, so that a column of taints can be compared at once. No taint is 0.
    #[inline(always)]
    pub(crate) const fn pack(self) -> u64 {
        (self.key as u64) << 32 | self.value as u64
    }

    pub(crate) const fn unpack(word: u64) -> Self {
        Self { key: (word >> 32) as u32, value: word as u32 }
    }
}
