//! Making a cluster, and the ways in which a C function reaches it.

use core::cell::{Cell, UnsafeCell};
use core::ffi::c_void;

use schedlet::{Cluster, RowsInUse};

use super::capacity::CapacityForC;
use crate::pointers::{handle_and_storage, handle_bytes, object, output, write_options};
use crate::status::{CallError, Failure, Status, call};

/// Nodes, queues and jobs, and every decision about them.
pub struct ClusterForC {
    /// Its own address, so that a buffer which has moved is noticed; inverted while it is busy.
    mark: Cell<usize>,
    cluster: UnsafeCell<Cluster<'static>>,
}

impl ClusterForC {
    #[inline(always)]
    unsafe fn idle<'a>(this: *const Self) -> Result<&'a Self, CallError> {
        let handle = unsafe { object(this) }?;
        match handle.mark.get() {
            mark if mark == this.addr() => Ok(handle),
            mark if mark == !this.addr() => Err(CallError::Busy),
            _ => Err(CallError::NotACluster),
        }
    }

    #[inline(always)]
    unsafe fn make(
        (buffer, buffer_len): (*mut c_void, usize),
        made: *mut *mut Self,
        build: impl FnOnce(&'static mut [u8]) -> schedlet::Result<Cluster<'static>>,
    ) -> Result<(), Failure> {
        // SAFETY: the caller lends the buffer for the cluster's life.
        let ((handle, storage), made) =
            unsafe { (handle_and_storage::<Self>(buffer, buffer_len)?, output(made)?) };
        let mark = handle.as_ptr().addr().into();
        made.write(handle.write(Self { mark, cluster: build(storage)?.into() }));
        Ok(())
    }
}

/// Reads a cluster. It writes nothing there, so several threads can do so at once.
#[inline(always)]
pub(crate) unsafe fn inspect(
    cluster: *const ClusterForC,
    body: impl FnOnce(&Cluster<'static>) -> Result<(), Failure>,
) -> Status {
    // SAFETY: nothing changes an idle cluster.
    call(|| body(unsafe { &*ClusterForC::idle(cluster)?.cluster.get() }))
}

/// Changes a cluster, which refuses calls from callbacks meanwhile.
#[inline(always)]
pub(crate) unsafe fn change(
    cluster: *mut ClusterForC,
    body: impl FnOnce(&mut Cluster<'static>) -> Result<(), Failure>,
) -> Status {
    call(|| {
        let handle = unsafe { ClusterForC::idle(cluster) }?;
        handle.mark.set(!cluster.addr());
        // SAFETY: the mark keeps every other call out.
        let outcome = body(unsafe { &mut *handle.cluster.get() });
        handle.mark.set(cluster.addr());
        outcome
    })
}

/// Checks the place for an answer first and writes it last, so that it may overlap an input.
#[inline(always)]
pub(crate) unsafe fn answer<T>(
    place: *mut T,
    body: impl FnOnce() -> Result<T, Failure>,
) -> Result<(), Failure> {
    unsafe { output(place) }?;
    body().map(|answer| unsafe { place.write(answer) })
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
        let end = cluster.wrapping_add(1).addr() + Cluster::bytes(original.capacity());
        if buffer.addr() < end && cluster.addr() < buffer.addr().saturating_add(buffer_len) {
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
