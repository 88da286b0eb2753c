//! The windows that you keep, and the bookings that rounds make.

use schedlet::{Booking, Flag, Grant, JobId, NodeId, Placement, Window, WindowId, WindowStatus};

use super::handle::{ClusterForC, change, change_in_for, inspect, inspect_in_for};
use super::plan::PlanBufferForC;
use super::rounds::NO_TIME;
use crate::pointers::{array, object, write_list};
use crate::spare::check_spare;
use crate::status::{CallError, Status};

/// Room that rounds keep free for a time. A job does not start if its time limit would carry it
/// into room that it may not use. Jobs that already run are left alone.
#[repr(C)]
pub struct WindowForC {
    /// Your name for it.
    pub key: u64,
    /// When it begins.
    pub start: u64,
    /// When it is over.
    pub end: u64,
    /// The nodes that it is on; none listed for any.
    pub nodes: *const NodeId,
    /// Their number.
    pub nodes_len: usize,
    /// How much it keeps of each resource in all, with devices in thousandths. With none listed, it
    /// keeps its nodes whole.
    pub amounts: *const u64,
    /// Their number.
    pub amounts_len: usize,
    /// 0 for maintenance. Otherwise it is an advance reservation for the jobs with this `access`.
    pub access: u32,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 9],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 4],
}

impl WindowForC {
    unsafe fn read<'a>(window: *const Self) -> Result<Window<'a>, CallError> {
        unsafe {
            let window = object(window)?;
            check_spare(&window.spare, &window.spare_lists)?;
            Ok(Window {
                key: window.key,
                start: window.start,
                end: window.end,
                access: window.access,
                nodes: array(window.nodes, window.nodes_len)?,
                amounts: array(window.amounts, window.amounts_len)?,
            })
        }
    }
}

/// A window, and the room that it keeps. Its arrays point into the plan buffer.
#[repr(C)]
pub struct WindowStatusForC {
    /// Your name for it.
    pub key: u64,
    /// When it begins, or when it was added if that was later.
    pub start: u64,
    /// When it is over.
    pub end: u64,
    /// Its parts, of which only the node and the grants are set. One with no grants is a whole
    /// node, and one with no node is on the pools.
    pub placements: *const Placement,
    /// Their number.
    pub placements_len: usize,
    /// The grants of all the parts.
    pub grants: *const Grant,
    /// Their number.
    pub grants_len: usize,
    /// 0 for maintenance.
    pub access: u32,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 9],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 4],
}

impl From<WindowStatus<'_>> for WindowStatusForC {
    fn from(
        WindowStatus { key, start, end, access, placements, grants }: WindowStatus<'_>,
    ) -> Self {
        Self {
            key,
            start,
            end,
            placements: placements.as_ptr(),
            placements_len: placements.len(),
            grants: grants.as_ptr(),
            grants_len: grants.len(),
            access,
            spare: [0; _],
            spare_lists: [0; _],
        }
    }
}

/// A promise to a waiting job. Only an overrun, a lost node, a new window or a more urgent job can
/// make it start later. Its arrays point into the plan buffer.
#[repr(C)]
pub struct BookingForC {
    /// When it starts at the latest. `SCHEDLET_NO_TIME` if that turns on a job with no time limit.
    pub start: u64,
    /// Where each member goes, unless it can start sooner elsewhere.
    pub placements: *const Placement,
    /// Their number.
    pub placements_len: usize,
    /// The least that they receive.
    pub grants: *const Grant,
    /// Their number.
    pub grants_len: usize,
    /// Whether the job has a booking. If not, it has no start and no placements.
    pub booked: Flag,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 9],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 4],
}

impl From<Option<Booking<'_>>> for BookingForC {
    fn from(booking: Option<Booking<'_>>) -> Self {
        let Booking { start, placements, grants } =
            booking.unwrap_or(Booking { start: None, placements: &[], grants: &[] });
        Self {
            start: start.unwrap_or(NO_TIME),
            placements: placements.as_ptr(),
            placements_len: placements.len(),
            grants: grants.as_ptr(),
            grants_len: grants.len(),
            booked: booking.is_some().into(),
            spare: [0; _],
            spare_lists: [0; _],
        }
    }
}

/// Adds a maintenance window or an advance reservation. One that names amounts takes them from room
/// that is free at its time if it can, the first nodes first; `rows` is scratch space for that. The
/// next round moves the bookings that are in its way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_window(
    cluster: *mut ClusterForC,
    window: *const WindowForC,
    rows: *const PlanBufferForC,
    id: *mut WindowId,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, id, |cluster, rows| {
            Ok(cluster.add_window(&WindowForC::read(window)?, rows)?)
        })
    }
}

/// Removes a window before it is over. A round removes those that have passed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_remove_window(
    cluster: *mut ClusterForC,
    id: WindowId,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.remove_window(id)?)) }
}

/// Lists every window.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_windows(
    cluster: *const ClusterForC,
    ids: *mut WindowId,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(ids, capacity, len, cluster.windows())) }
}

/// Reads a window.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_window(
    cluster: *const ClusterForC,
    id: WindowId,
    rows: *const PlanBufferForC,
    status: *mut WindowStatusForC,
) -> Status {
    unsafe {
        inspect_in_for(cluster, rows, status, |cluster, rows| Ok(cluster.window(id, rows)?.into()))
    }
}

/// Lists the jobs that have a booking, from the best claim to the worst.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_booked_jobs(
    cluster: *const ClusterForC,
    ids: *mut JobId,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(ids, capacity, len, cluster.booked_jobs())) }
}

/// Reads what a job has been promised, as of the last round.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_booking(
    cluster: *const ClusterForC,
    id: JobId,
    rows: *const PlanBufferForC,
    booking: *mut BookingForC,
) -> Status {
    unsafe {
        inspect_in_for(cluster, rows, booking, |cluster, rows| {
            Ok(cluster.booking(id, rows)?.into())
        })
    }
}
