//! Saving a cluster and loading it again, and the past use of its queues.

use core::ffi::{c_int, c_void};

use schedlet::{Cluster, QueueId, Snapshot};

use super::callbacks::succeeded;
use super::capacity::CapacityForC;
use super::growing::create;
use super::handle::{ClusterForC, change, check_apart, inspect_for};
use super::heap::Allocator;
use crate::pointers::{array, output, write_options};
use crate::status::{CallError, Failure, Status, call};

/// Takes the next piece of a snapshot and returns 0. Anything else ends the call with
/// `SCHEDLET_ERROR_CALLBACK_FAILED`.
pub type SinkCallback =
    Option<unsafe extern "C" fn(user: *mut c_void, bytes: *const c_void, len: usize) -> c_int>;

unsafe fn open<'s>(bytes: *const c_void, len: usize) -> Result<Snapshot<'s>, Failure> {
    Ok(Snapshot::new(unsafe { array(bytes.cast(), len) }?)?)
}

/// Gives `sink` a snapshot, piece by piece. It changes nothing, but the cluster is busy meanwhile.
/// `note`, which may be empty, is some bytes of your own that are kept under the same checksum.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_save(
    cluster: *mut ClusterForC,
    note: *const c_void,
    note_len: usize,
    sink: SinkCallback,
    user: *mut c_void,
) -> Status {
    unsafe {
        change(cluster, |cluster| {
            let (note, sink) = (array(note.cast(), note_len)?, sink.ok_or(CallError::NullPointer)?);
            let sink = |piece: &[u8]| succeeded(sink(user, piece.as_ptr().cast(), piece.len()));
            Ok(cluster.save_with_note(note, sink)?)
        })
    }
}

/// Reads the capacity of the cluster that was saved, and the least that is sure to hold what it had.
/// Either may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_snapshot_capacity(
    snapshot: *const c_void,
    snapshot_len: usize,
    saved: *mut CapacityForC,
    least: *mut CapacityForC,
) -> Status {
    call(|| unsafe {
        let snapshot = open(snapshot, snapshot_len)?;
        for (place, capacity) in [(saved, snapshot.capacity()), (least, snapshot.least_capacity())]
        {
            if !place.is_null() {
                write_options(place, CapacityForC::FIRST_SIZE, capacity.into())?;
            }
        }
        Ok(())
    })
}

/// Finds the note that a snapshot was saved with. It lies inside the snapshot, at any alignment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_snapshot_note(
    snapshot: *const c_void,
    snapshot_len: usize,
    note: *mut *const c_void,
    note_len: *mut usize,
) -> Status {
    call(|| unsafe {
        let (found, note, note_len) =
            (open(snapshot, snapshot_len)?.note(), output(note)?, output(note_len)?);
        note.write(found.as_ptr().cast());
        note_len.write(found.len());
        Ok(())
    })
}

/// Makes the cluster that was saved, in `buffer`. `capacity` may be any that holds it; null means
/// the one that it had. A table that is too small gives its usual error, for
/// `schedlet_capacity_grow`. Ids and plans still hold, and the snapshot is not needed afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_load(
    buffer: *mut c_void,
    buffer_len: usize,
    capacity: *const CapacityForC,
    snapshot: *const c_void,
    snapshot_len: usize,
    cluster: *mut *mut ClusterForC,
) -> Status {
    call(|| unsafe {
        check_apart(
            snapshot.addr()..snapshot.addr().saturating_add(snapshot_len),
            buffer,
            buffer_len,
        )?;
        let snapshot = open(snapshot, snapshot_len)?;
        let capacity = CapacityForC::read_or(capacity, snapshot.capacity())?;
        ClusterForC::make((buffer, buffer_len), cluster, |storage| {
            Cluster::load(storage, &capacity, &snapshot)
        })
    })
}

/// As `schedlet_cluster_load`, for a cluster that grows. It starts with the capacity that it had.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_create_from_snapshot(
    allocator: *const Allocator,
    snapshot: *const c_void,
    snapshot_len: usize,
    cluster: *mut *mut ClusterForC,
) -> Status {
    call(|| unsafe {
        let snapshot = &open(snapshot, snapshot_len)?;
        let capacity = snapshot.capacity();
        create(allocator, capacity, cluster, |zeros| {
            Ok(Cluster::load_in_zeros(zeros, capacity, snapshot)?)
        })
    })
}

/// Reads a queue's cost averaged over the past, out of `SCHEDLET_ONE`, as of `schedlet_cluster_now`.
/// It grows, fades and counts only while the rounds have a `half_life_ticks`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_past_use(
    cluster: *const ClusterForC,
    id: QueueId,
    past_use: *mut u64,
) -> Status {
    unsafe { inspect_for(cluster, past_use, |cluster| Ok(cluster.past_use(id)?)) }
}

/// Gives a queue the past use that it had at the time `as_of`. It fades from then on, so set the
/// half-life first. A time that is later than the clock moves the clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_past_use(
    cluster: *mut ClusterForC,
    id: QueueId,
    past_use: u64,
    as_of: u64,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.set_past_use(id, past_use, as_of)?)) }
}
