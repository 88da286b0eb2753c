//! How much a cluster can hold.

use core::mem::offset_of;

use bytemuck::Zeroable;
use schedlet::{Capacity, Error, Flag};

use crate::pointers::{object, options, write_options};
use crate::status::{CallError, Status, call};

/// Means 0 in a field where 0 itself means the default.
pub const NONE: u32 = 0xFFFF_FFFF;

const NODES_DEFAULT: usize = 16;
const JOBS_DEFAULT: usize = 256;

/// The size of each of a cluster's tables. 0 means the default, and `SCHEDLET_NONE` no room at
/// all. Most hosts set only `nodes`, `jobs` and `resources`.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct CapacityForC {
    /// `sizeof` this struct.
    pub size: u32,
    /// Leaves out the room for jobs that wait for rounds.
    pub no_rounds: Flag,
    /// Nodes. Default: 16.
    pub nodes: usize,
    /// Jobs, running or waiting. Default: 256.
    pub jobs: usize,
    /// Placed members: one for each lone job, and one for each member of a gang. Default: `jobs`
    /// plus `nodes`.
    pub members: usize,
    /// Distinct requests, counting lists of alternatives and gangs. Default: 16 more than `jobs`,
    /// up to 4,112.
    pub requests: usize,
    /// Queues, besides the default one. Default: 16.
    pub queues: usize,
    /// Resources, counting device types and pools. They are numbered from 0. Default: 4.
    pub resources: usize,
    /// Label keys that have a column, at 4 bytes for every node. They are numbered from 0. Default: 4.
    pub labels: usize,
    /// The most devices on a node. Default: 8.
    pub devices_per_node: usize,
    /// The most attributes of a device. Default: 4.
    pub attributes: usize,
    /// The most taints on a node. Default: 2.
    pub taints_per_node: usize,
    /// The longest plain request, as `schedlet_request_bytes` counts it. Default: 1,024.
    pub request_bytes: usize,
    /// Space for requests and grants, taken 64 bytes at a time of which 56 hold data. A member
    /// takes none if it holds its least or its preferred amounts, and equal parts of the devices of
    /// one need. Any other, and a booking, takes 16 bytes for each amount and 40 for each device.
    /// Attributes besides memory take 64 for each sort of device on a node, which like nodes share.
    /// Default: 256 a request, and 128 a member for up to 4,096 and one to every two nodes.
    pub data_bytes: usize,
    /// Leave it. `SCHEDLET_NONE` saves memory if no plan evicts; any number serves all `members`.
    pub victims: usize,
    /// The budget for remembering where requests fit now, and as much again for when they will. It
    /// never changes an answer. Default: none up to 64 nodes, then 64 KiB and 256 bytes a node.
    pub cache_bytes: usize,
    /// Rows of the calendar: one for each member of a booked job and each node of a window, and one
    /// more if that takes from a pool. Default: twice `members`, but at most 512 plus 4 for each
    /// node, and at most 131,072.
    pub bookings: usize,
    /// Room for labels whose numbers are not below `labels`: a row of 28 bytes for each node that
    /// has one. Default: none.
    pub rare_labels: usize,
    /// A row for each limit, and one for each limit of each group. Like `rare_labels`, it is read only
    /// if `size` is set. Default: none.
    pub limits: usize,
    /// The most labels that are levels, and at least 1 if any gang has a topology. This and the later
    /// fields are read only if `size` is set. Default: none.
    pub levels: usize,
    /// The most zones on a node, and at least 1 if any has link groups. Default: none.
    pub zones_per_node: usize,
    /// One more than the highest number of a core in a zone. Default: none.
    pub cores_per_node: usize,
}

impl CapacityForC {
    pub(super) const FIRST_SIZE: usize = 8 + 15 * size_of::<usize>();

    /// The least `size` that reaches every later field which a capacity uses.
    fn least_size_for(capacity: &Capacity) -> usize {
        match capacity {
            Capacity { levels: 1.., .. }
            | Capacity { zones_per_node: 1.., .. }
            | Capacity { cores_per_node: 1.., .. } => size_of::<Self>(),
            Capacity { limits: 1.., .. } => offset_of!(Self, levels),
            Capacity { rare_labels: 1.., .. } => offset_of!(Self, limits),
            _ => 0,
        }
    }

    pub(super) unsafe fn read_or(
        capacity: *const Self,
        if_null: &Capacity,
    ) -> Result<Capacity, CallError> {
        if capacity.is_null() { Ok(*if_null) } else { unsafe { Self::read(capacity) } }
    }

    pub(crate) unsafe fn read(capacity: *const Self) -> Result<Capacity, CallError> {
        let given = unsafe { options(capacity, Self::FIRST_SIZE) }?;
        let usual = Capacity::new(or(given.nodes, NODES_DEFAULT), or(given.jobs, JOBS_DEFAULT));
        let members = or(given.members, usual.members);
        let requests = or(given.requests, usual.requests);
        let usual = usual.with_rows(members, requests);
        Ok(Capacity {
            nodes: usual.nodes,
            jobs: usual.jobs,
            members,
            requests,
            queues: or(given.queues, usual.queues),
            limits: or(given.limits, usual.limits),
            resources: or(given.resources, usual.resources),
            labels: or(given.labels, usual.labels),
            rare_labels: or(given.rare_labels, usual.rare_labels),
            devices_per_node: or(given.devices_per_node, usual.devices_per_node),
            attributes: or(given.attributes, usual.attributes),
            taints_per_node: or(given.taints_per_node, usual.taints_per_node),
            request_bytes: or(given.request_bytes, usual.request_bytes),
            data_bytes: or(given.data_bytes, usual.data_bytes),
            victims: or(given.victims, usual.victims),
            bookings: or(given.bookings, usual.bookings),
            cache_bytes: or(given.cache_bytes, usual.cache_bytes),
            rounds: !given.no_rounds.is_set(),
            levels: or(given.levels, usual.levels),
            zones_per_node: or(given.zones_per_node, usual.zones_per_node),
            cores_per_node: or(given.cores_per_node, usual.cores_per_node),
        })
    }
}

/// Enlarges a capacity after a call has returned `status`: the table that was full doubles, and the
/// sizes whose defaults follow from it keep up, unless they were set below their defaults. Returns
/// `status` itself, and changes nothing, if no capacity would help.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_capacity_grow(
    capacity: *mut CapacityForC,
    status: Status,
) -> Status {
    let Some(error) = Error::from_repr(status) else { return status };
    call(|| unsafe {
        let grown = CapacityForC::read(capacity)?.grown(error).ok_or(error)?;
        if (*object(capacity.cast::<u32>())? as usize) < CapacityForC::least_size_for(&grown) {
            return Err(CallError::BadOptionSize.into());
        }
        write_options(capacity, CapacityForC::FIRST_SIZE, (&grown).into())
    })
}

fn or(given: usize, default: usize) -> usize {
    match given {
        0 => default,
        _ if given == NONE as usize => 0,
        _ => given,
    }
}

impl From<&Capacity> for CapacityForC {
    fn from(capacity: &Capacity) -> Self {
        let exactly = |size| if size == 0 { NONE as usize } else { size };
        Self {
            size: 0,
            no_rounds: (!capacity.rounds).into(),
            nodes: exactly(capacity.nodes),
            jobs: exactly(capacity.jobs),
            members: exactly(capacity.members),
            requests: exactly(capacity.requests),
            queues: exactly(capacity.queues),
            resources: exactly(capacity.resources),
            labels: exactly(capacity.labels),
            devices_per_node: exactly(capacity.devices_per_node),
            attributes: exactly(capacity.attributes),
            taints_per_node: exactly(capacity.taints_per_node),
            request_bytes: exactly(capacity.request_bytes),
            data_bytes: exactly(capacity.data_bytes),
            victims: exactly(capacity.victims),
            cache_bytes: exactly(capacity.cache_bytes),
            bookings: exactly(capacity.bookings),
            rare_labels: capacity.rare_labels,
            limits: capacity.limits,
            levels: capacity.levels,
            zones_per_node: capacity.zones_per_node,
            cores_per_node: capacity.cores_per_node,
        }
    }
}
