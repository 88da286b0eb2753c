//! Making a cluster, and the ways in which a C function reaches it.

use core::ffi::c_void;
use core::ops::Range;
use core::ptr;

use schedlet::{Cluster, RowsInUse};

use super::capacity::CapacityForC;
use crate::guarded::Guarded;
use crate::pointers::{answer, handle_and_storage, handle_bytes, object, output, write_options};
use crate::status::{CallError, Failure, Status, call};

/// Nodes, queues and jobs, and every decision about them.
pub struct ClusterForC {
    cluster: Guarded<Cluster<'static>>,
    /// The addresses of the caller's buffer.
    buffer: Range<usize>,
}

impl ClusterForC {
    #[inline(always)]
    unsafe fn make(
        (buffer, buffer_len): (*mut c_void, usize),
        made: *mut *mut Self,
        build: impl FnOnce(&'static mut [u8]) -> schedlet::Result<Cluster<'static>>,
    ) -> Result<(), Failure> {
        // SAFETY: the caller lends the buffer for the cluster's life.
        let ((handle, storage), made) =
            unsafe { (handle_and_storage::<Self>(buffer, buffer_len)?, output(made)?) };
        let buffer = buffer.addr()..storage.as_ptr_range().end.addr();
        let handle = handle.write(Self { cluster: Guarded::new(build(storage)?), buffer });
        handle.cluster.open();
        made.write(handle);
        Ok(())
    }

    /// Lets a callback reach the cluster that this busy handle has lent out, through a handle that
    /// lasts for the callback.
    pub(crate) fn show(&self, cluster: &mut Cluster<'_>, callback: impl FnOnce(*mut Self)) {
        let place = ptr::from_mut(cluster).cast::<Cluster<'static>>();
        // SAFETY: the cluster is moved out and back, and nothing uses its place meanwhile.
        unsafe {
            let mut shown =
                Self { cluster: Guarded::new(place.read()), buffer: self.buffer.clone() };
            shown.cluster.open();
            callback(&mut shown);
            place.write(shown.cluster.into_inner());
        }
    }
}

/// Reads a cluster.
#[inline(always)]
pub(crate) unsafe fn inspect(
    cluster: *const ClusterForC,
    body: impl FnOnce(&Cluster<'static>) -> Result<(), Failure>,
) -> Status {
    call(|| unsafe { object(cluster) }?.cluster.inspect(body))
}

/// Changes a cluster.
#[inline(always)]
pub(crate) unsafe fn change(
    cluster: *mut ClusterForC,
    body: impl FnOnce(&mut Cluster<'static>) -> Result<(), Failure>,
) -> Status {
    call(|| unsafe { object(cluster) }?.cluster.change(body))
}

/// [`inspect`] with an [`answer`].
#[inline(always)]
pub(crate) unsafe fn inspect_for<T>(
    cluster: *const ClusterForC,
    place: *mut T,
    body: impl FnOnce(&Cluster<'static>) -> Result<T, Failure>,
) -> Status {
    unsafe { inspect(cluster, |cluster| answer(place, || body(cluster))) }
}

/// [`change`] with an [`answer`].
#[inline(always)]
pub(crate) unsafe fn change_for<T>(
    cluster: *mut ClusterForC,
    place: *mut T,
    body: impl FnOnce(&mut Cluster<'static>) -> Result<T, Failure>,
) -> Status {
    unsafe { change(cluster, |cluster| answer(place, || body(cluster))) }
}

/// Gives the length of a buffer that holds a cluster of this capacity, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_bytes(
    capacity: *const CapacityForC,
    bytes: *mut usize,
) -> Status {
    call(|| unsafe {
        answer(bytes, || {
            let capacity = CapacityForC::read(capacity)?;
            capacity.check()?;
            Ok(Cluster::bytes(&capacity).saturating_add(handle_bytes::<ClusterForC>()))
        })
    })
}

/// Makes an empty cluster in `buffer`, with the default queue, score and rules. `capacity` may be
/// null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_init(
    buffer: *mut c_void,
    buffer_len: usize,
    capacity: *const CapacityForC,
    cluster: *mut *mut ClusterForC,
) -> Status {
    call(|| unsafe {
        let capacity = CapacityForC::read(capacity)?;
        ClusterForC::make((buffer, buffer_len), cluster, |storage| Cluster::new(storage, &capacity))
    })
}

/// Makes a copy in another buffer, to grow a cluster or to ask "what if?". `capacity` must be no
/// smaller than the original's; null means the same. Ids and plans hold for both, and both give
/// the same answers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_copy(
    cluster: *const ClusterForC,
    buffer: *mut c_void,
    buffer_len: usize,
    capacity: *const CapacityForC,
    copy: *mut *mut ClusterForC,
) -> Status {
    let copy_from = |original: &Cluster<'_>| unsafe {
        let capacity = match capacity.is_null() {
            true => *original.capacity(),
            false => CapacityForC::read(capacity)?,
        };
        let Range { start, end } = object(cluster)?.buffer;
        if buffer.addr() < end && start < buffer.addr().saturating_add(buffer_len) {
            return Err(CallError::Overlap.into());
        }
        ClusterForC::make((buffer, buffer_len), copy, |storage| {
            original.copy_into(storage, &capacity)
        })
    };
    unsafe { inspect(cluster, copy_from) }
}

/// Reads a cluster's capacity, with every default filled in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_capacity(
    cluster: *const ClusterForC,
    capacity: *mut CapacityForC,
) -> Status {
    unsafe {
        inspect(cluster, |cluster| {
            write_options(capacity, CapacityForC::FIRST_SIZE, cluster.capacity().into())
        })
    }
}

/// Reads how full a cluster's tables are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_rows_in_use(
    cluster: *const ClusterForC,
    rows: *mut RowsInUse,
) -> Status {
    unsafe { inspect_for(cluster, rows, |cluster| Ok(cluster.rows_in_use())) }
}

/// Reads the latest time that a cluster was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_now(
    cluster: *const ClusterForC,
    now: *mut u64,
) -> Status {
    unsafe { inspect_for(cluster, now, |cluster| Ok(cluster.now())) }
}
