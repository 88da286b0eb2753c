//! Making a cluster, and the ways in which a C function reaches it.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr;

use schedlet::{Cluster, PlanBuffer, RowsInUse};

use super::capacity::CapacityForC;
use super::heap::Heap;
use super::plan::PlanBufferForC;
use crate::guarded::Guarded;
use crate::pointers::{answer, handle_and_storage, handle_bytes, object, output, write_options};
use crate::status::{CallError, Failure, Status, call};

/// Nodes, queues and jobs, and every decision about them.
pub struct ClusterForC {
    cluster: Guarded<Cluster<'static>>,
    /// The addresses of the caller's buffer.
    buffer: Range<usize>,
    /// Null unless it grows. It changes only while the cluster is busy.
    pub(super) heap: *mut Heap,
}

impl ClusterForC {
    #[inline(always)]
    pub(super) unsafe fn make(
        (buffer, buffer_len): (*mut c_void, usize),
        made: *mut *mut Self,
        build: impl FnOnce(&'static mut [u8]) -> schedlet::Result<Cluster<'static>>,
    ) -> Result<(), Failure> {
        // SAFETY: the caller lends the buffer for the cluster's life.
        let ((handle, storage), made) =
            unsafe { (handle_and_storage::<Self>(buffer, buffer_len)?, output(made)?) };
        let buffer = buffer.addr()..storage.as_ptr_range().end.addr();
        made.write(Self::open(handle, build(storage)?, buffer, ptr::null_mut()));
        Ok(())
    }

    #[inline(always)]
    pub(super) fn open(
        place: &mut MaybeUninit<Self>,
        cluster: Cluster<'static>,
        buffer: Range<usize>,
        heap: *mut Heap,
    ) -> *mut Self {
        let handle = place.write(Self { cluster: Guarded::new(cluster), buffer, heap });
        handle.cluster.open();
        handle
    }

    /// Ends an idle cluster that grows, and gives up its heap.
    pub(super) fn close(&self) -> Result<*mut Heap, Failure> {
        self.cluster.inspect(|_| Ok(()))?;
        if self.heap.is_null() {
            return Err(CallError::NotGrowing.into());
        }
        self.cluster.close();
        Ok(self.heap)
    }

    pub(super) fn grows(&self) -> bool {
        !self.heap.is_null()
    }

    /// Runs `body`, and if the cluster grows, again for as long as that makes room for it.
    #[inline(always)]
    fn change(
        &self,
        in_own_rows: bool,
        mut body: impl FnMut(&mut Cluster<'static>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.cluster.change(|cluster| {
            loop {
                let mut outcome = body(cluster);
                // SAFETY: the cluster is busy, so nothing else reaches its heap.
                let heap = unsafe { self.heap.as_mut() };
                if !heap.is_some_and(|it| (it.make_room)(it, cluster, &mut outcome, in_own_rows)) {
                    return outcome;
                }
            }
        })
    }

    /// The caller's rows, or for null those of a cluster that grows. The handle must have been checked.
    #[inline(always)]
    pub(super) unsafe fn rows<'r>(
        &self,
        rows: *const PlanBufferForC,
    ) -> Result<PlanBuffer<'r>, CallError> {
        unsafe {
            let own = self.heap.as_ref().filter(|_| rows.is_null());
            PlanBufferForC::read(own.map_or(rows, |heap| &heap.rows))
        }
    }

    /// [`Self::change`], with [`Self::rows`].
    #[inline(always)]
    pub(super) unsafe fn change_in(
        &self,
        rows: *const PlanBufferForC,
        mut body: impl FnMut(&mut Cluster<'static>, PlanBuffer<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.change(rows.is_null(), |cluster| body(cluster, unsafe { self.rows(rows) }?))
    }

    /// The addresses that a copy must stay clear of.
    fn buffer(&self) -> Range<usize> {
        // SAFETY: the heap lasts as long as the handle, and is not changed during a call's body.
        unsafe { self.heap.as_ref() }.map_or(self.buffer.clone(), Heap::tables)
    }

    /// Lets a callback reach the cluster that this busy handle has lent out, through a handle that
    /// lasts for the callback.
    pub(crate) fn show(&self, cluster: &mut Cluster<'_>, callback: impl FnOnce(*mut Self)) {
        let place = ptr::from_mut(cluster).cast::<Cluster<'static>>();
        // SAFETY: the cluster is moved out and back, and nothing uses its place meanwhile.
        unsafe {
            let (cluster, buffer) = (Guarded::new(place.read()), self.buffer());
            let mut shown = Self { cluster, buffer, heap: ptr::null_mut() };
            shown.cluster.open();
            callback(&mut shown);
            place.write(shown.cluster.into_inner());
        }
    }
}

/// Checks that a new cluster's buffer lies outside the addresses that it is made from.
pub(super) fn check_apart(
    source: Range<usize>,
    buffer: *mut c_void,
    len: usize,
) -> Result<(), CallError> {
    let overlaps = buffer.addr() < source.end && source.start < buffer.addr().saturating_add(len);
    if overlaps { Err(CallError::Overlap) } else { Ok(()) }
}

/// Reads a cluster.
#[inline(always)]
pub(crate) unsafe fn inspect(
    cluster: *const ClusterForC,
    body: impl FnOnce(&Cluster<'static>) -> Result<(), Failure>,
) -> Status {
    call(|| unsafe { object(cluster) }?.cluster.inspect(body))
}

/// Changes a cluster. One that grows may run `body` again after it has failed.
#[inline(always)]
pub(crate) unsafe fn change(
    cluster: *mut ClusterForC,
    body: impl FnMut(&mut Cluster<'static>) -> Result<(), Failure>,
) -> Status {
    call(|| unsafe { object(cluster) }?.change(false, body))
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
    mut body: impl FnMut(&mut Cluster<'static>) -> Result<T, Failure>,
) -> Status {
    unsafe { change(cluster, |cluster| answer(place, || body(cluster))) }
}

/// [`change`], for a call that takes rows.
#[inline(always)]
pub(crate) unsafe fn change_in(
    cluster: *mut ClusterForC,
    rows: *const PlanBufferForC,
    mut body: impl FnMut(&mut Cluster<'static>, &mut PlanBuffer<'_>) -> Result<(), Failure>,
) -> Status {
    call(|| unsafe { object(cluster)?.change_in(rows, |it, mut rows| body(it, &mut rows)) })
}

/// [`change_in`] with an [`answer`].
#[inline(always)]
pub(crate) unsafe fn change_in_for<T>(
    cluster: *mut ClusterForC,
    rows: *const PlanBufferForC,
    place: *mut T,
    mut body: impl FnMut(&mut Cluster<'static>, &mut PlanBuffer<'_>) -> Result<T, Failure>,
) -> Status {
    unsafe { change_in(cluster, rows, |cluster, rows| answer(place, || body(cluster, rows))) }
}

/// [`inspect_for`], for a call that takes rows. To write in the cluster's own is to change it.
#[inline(always)]
pub(crate) unsafe fn inspect_in_for<T>(
    cluster: *const ClusterForC,
    rows: *const PlanBufferForC,
    place: *mut T,
    body: impl Fn(&Cluster<'static>, &mut PlanBuffer<'_>) -> Result<T, Failure>,
) -> Status {
    unsafe {
        if rows.is_null() && object(cluster).is_ok_and(|handle| !handle.heap.is_null()) {
            return change_in_for(cluster.cast_mut(), rows, place, |it, rows| body(it, rows));
        }
        inspect_for(cluster, place, |cluster| body(cluster, &mut PlanBufferForC::read(rows)?))
    }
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
        let capacity = CapacityForC::read_or(capacity, original.capacity())?;
        check_apart(object(cluster)?.buffer(), buffer, buffer_len)?;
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
