//! How much a cluster can hold, and the limits that hold for every cluster.

use super::{CORES_MAX, LEVELS_MAX, ZONES_MAX};
use crate::storage::Chains;
use crate::{Error, Result};

/// The largest amount of one resource on a node, in a pool or in a request: 2^53.
pub const AMOUNT_MAX: u64 = 1 << 53;
/// The largest sum of one resource over all nodes, or over one queue's jobs: 2^62.
pub const TOTAL_MAX: u64 = 1 << 62;
/// The largest memory of one device: 2^46.
pub const DEVICE_MEMORY_MAX: u64 = 1 << 46;
/// The latest time, in ticks: 2^62.
pub const TIME_MAX: u64 = 1 << 62;
/// One whole device. Shares of a device are thousandths.
pub const WHOLE: u32 = 1000;
/// A cost or share of 1, the whole cluster: they have 40 fractional bits.
pub const ONE: u64 = 1 << 40;
/// The most resources, counting device types and pools.
pub const RESOURCES_MAX: usize = 1024;
/// The most devices on one node.
pub const DEVICES_MAX: usize = 64;
/// The most attributes of one device.
pub const ATTRIBUTES_MAX: usize = 8;
/// The attribute that is a device's memory.
pub const MEMORY_ATTRIBUTE: usize = 0;
/// The most device needs in one request.
pub const NEEDS_MAX: usize = 16;
/// The most amounts in one request.
pub const ASKS_MAX: usize = 64;
/// The most members of one gang, and the most alternatives of one request.
pub const GANG_MAX: usize = 1 << 16;
/// The most rows of any table.
pub const ROWS_MAX: usize = 1 << 30;

/// The size of each table. Start from [`Capacity::new`] and change what you need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// Nodes.
    pub nodes: usize,
    /// Jobs, running or waiting.
    pub jobs: usize,
    /// Placed members: one for each lone job, and one for each member of a gang.
    pub members: usize,
    /// Distinct requests, counting lists of alternatives and gangs.
    pub requests: usize,
    /// Queues, besides the default one.
    pub queues: usize,
    /// A row for each limit, and one for each limit of each group.
    pub limits: usize,
    /// Resources, counting device types and pools. They are numbered from 0.
    pub resources: usize,
    /// Label keys that have a column, at 4 bytes for every node. They are numbered from 0.
    pub labels: usize,
    /// Room for labels with any higher number: a row of 28 bytes for each node that has one.
    pub rare_labels: usize,
    /// The most devices on a node.
    pub devices_per_node: usize,
    /// The most attributes of a device.
    pub attributes: usize,
    /// The most taints on a node.
    pub taints_per_node: usize,
    /// The most labels that are levels; at least 1 if any gang has a topology. Each takes about 60 bytes
    /// for every node.
    pub levels: usize,
    /// The most zones on a node; at least 1 if any has link groups.
    pub zones_per_node: usize,
    /// One more than the highest number of a core in a zone.
    pub cores_per_node: usize,
    /// The longest plain request; see [`Request::bytes`](crate::Request::bytes).
    pub request_bytes: usize,
    /// Space for requests and grants, taken 64 bytes at a time of which 56 hold data. A member
    /// takes none if it holds its least or its preferred amounts, and equal parts of the devices of
    /// one need. Any other, and a booking, takes 16 bytes for each amount and 40 for each device.
    /// Attributes besides memory take 64 for each sort of device on a node, which like nodes share.
    pub data_bytes: usize,
    /// 0 if no plan evicts, which saves memory. Any other number makes room for all `members`.
    pub victims: usize,
    /// Rows of the calendar: one for each member of a booked job and each node of a window, and one
    /// more if that takes from a pool.
    pub bookings: usize,
    /// The budget for remembering where requests fit now, and as much again for when they will.
    /// It may be 0, and never changes an answer.
    pub cache_bytes: usize,
    /// Whether jobs can be submitted to wait for rounds.
    pub rounds: bool,
}

impl Capacity {
    /// Room for nothing.
    pub(crate) const NONE: Self = Self {
        nodes: 0,
        jobs: 0,
        members: 0,
        requests: 0,
        queues: 0,
        limits: 0,
        resources: 0,
        labels: 0,
        rare_labels: 0,
        devices_per_node: 0,
        attributes: 0,
        taints_per_node: 0,
        levels: 0,
        zones_per_node: 0,
        cores_per_node: 0,
        request_bytes: 0,
        data_bytes: 0,
        victims: 0,
        bookings: 0,
        cache_bytes: 0,
        rounds: false,
    };

    /// Room for jobs that are mostly lone and take up to four amounts and a device or so, on
    /// nodes with up to eight devices.
    pub const fn new(nodes: usize, jobs: usize) -> Self {
        let members = jobs.saturating_add(nodes);
        let requests = if jobs < 4096 { jobs + 16 } else { 4096 + 16 };
        Self {
            nodes,
            jobs,
            queues: 16,
            resources: 4,
            labels: 4,
            rare_labels: 0,
            devices_per_node: 8,
            attributes: 4,
            taints_per_node: 2,
            request_bytes: 1024,
            cache_bytes: if nodes > 64 { nodes.saturating_add(256).saturating_mul(256) } else { 0 },
            rounds: true,
            ..Self::NONE
        }
        .with_rows(members, requests)
    }

    /// With so many members and requests, and the `data_bytes`, `victims` and `bookings` that suit
    /// them.
    #[must_use]
    pub const fn with_rows(self, members: usize, requests: usize) -> Self {
        // A member whose grants take room has mostly had the last of its node.
        let with_data = least(members, self.nodes / 2 + 4096);
        Self {
            members,
            requests,
            data_bytes: Self::data_bytes_for(with_data, requests),
            victims: members,
            bookings: Self::bookings_for(self.nodes, members),
            ..self
        }
    }

    /// The `data_bytes` for so many members that take some, and requests, of the usual size.
    pub const fn data_bytes_for(members: usize, requests: usize) -> usize {
        let links = members.saturating_mul(2).saturating_add(requests.saturating_mul(4));
        links.saturating_mul(Chains::LINK_BYTES)
    }

    /// The `bookings` that suits a depth of backfill of a few jobs: twice the largest usual gang.
    pub const fn bookings_for(nodes: usize, members: usize) -> usize {
        least(least(members, nodes.saturating_mul(2).saturating_add(256)), GANG_MAX) * 2
    }

    /// The sizes that the tables of rounds go by: all 0 without rounds, and otherwise with the
    /// default queue counted.
    pub(crate) const fn of_rounds(&self) -> Self {
        if self.rounds {
            Self { queues: self.queues.saturating_add(1), ..*self }
        } else {
            Self::NONE
        }
    }

    /// Each size that a copy may not reduce, with its limit.
    const fn sizes(&self) -> [(usize, usize); 20] {
        [
            (self.nodes, ROWS_MAX),
            (self.jobs, ROWS_MAX),
            (self.members, ROWS_MAX),
            (self.requests, ROWS_MAX),
            (self.queues, ROWS_MAX),
            (self.limits, ROWS_MAX),
            (self.resources, RESOURCES_MAX),
            (self.labels, ROWS_MAX),
            (self.rare_labels, ROWS_MAX),
            (self.devices_per_node, DEVICES_MAX),
            (self.attributes, ATTRIBUTES_MAX),
            (self.taints_per_node, ROWS_MAX),
            (self.levels, LEVELS_MAX),
            (self.zones_per_node, ZONES_MAX),
            (self.cores_per_node, CORES_MAX),
            (self.request_bytes, ROWS_MAX),
            (self.data_bytes / Chains::LINK_BYTES, ROWS_MAX),
            (self.victims, ROWS_MAX),
            (self.bookings, ROWS_MAX),
            (self.rounds as usize, 1),
        ]
    }

    /// Fails if a size is past its limit.
    pub fn check(&self) -> Result<()> {
        let within = self.sizes().iter().all(|(size, limit)| size <= limit);
        if within { Ok(()) } else { Err(Error::BadCapacity) }
    }

    pub(crate) fn check_holds(&self, other: &Self) -> Result<()> {
        let holds = self.sizes().iter().zip(other.sizes()).all(|(own, other)| own.0 >= other.0);
        if holds { Ok(()) } else { Err(Error::BadCapacity) }
    }
}

/// `usize::min`, for a `const fn`.
pub(crate) const fn least(a: usize, b: usize) -> usize {
    if a < b { a } else { b }
}

pub(crate) fn check_amount(amount: u64) -> Result<i64> {
    if amount <= AMOUNT_MAX { Ok(amount as i64) } else { Err(Error::AmountTooLarge) }
}
