//! Running out of memory as a `MemoryError`, where Rust by itself would abort.
//!
//! Buffers and collections that grow with a cluster or an argument are asked for in ways that can
//! fail. Before any other work of a size that is known, [`afford`] checks that there is room. Small
//! allocations that fail even so are served from a reserve.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use memmap2::MmapMut;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::{PySequence, PyString};

/// At least what one job, placement, victim or the like takes, with Python's records of it.
pub(crate) const RECORD_BYTES: usize = 2048;
/// At least what a name takes in a list, and as a Python object.
pub(crate) const NAME_BYTES: usize = 160;

/// How much may be afforded between two checks. As much again must be left over.
const CREDIT_BYTES: usize = 1 << 20;
const PIECE: Layout = Layout::new::<[u8; 256 << 10]>();
const PIECES: usize = 16;
/// No call begins with fewer pieces in reserve.
const PIECES_MIN: usize = 4;

static CREDIT: AtomicUsize = AtomicUsize::new(0);
/// It is never written, so it takes only address space.
static RESERVE: [AtomicPtr<u8>; PIECES] = [const { AtomicPtr::new(ptr::null_mut()) }; PIECES];
static IS_RESERVE_SHORT: AtomicBool = AtomicBool::new(true);

struct WithReserve;

#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve;

/// Repeats an allocation that fails, with one more piece of the reserve given up each time.
#[inline]
fn with_reserve(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    loop {
        let block = allocate();
        if !block.is_null() || bytes > PIECES * PIECE.size() || !release_a_piece() {
            return block;
        }
    }
}

#[cold]
fn release_a_piece() -> bool {
    let mut pieces = RESERVE.iter().map(|piece| piece.swap(ptr::null_mut(), AcqRel));
    let Some(piece) = pieces.find(|piece| !piece.is_null()) else { return false };
    IS_RESERVE_SHORT.store(true, Relaxed);
    CREDIT.store(0, Relaxed);
    // SAFETY: `refill` allocated it so, and the swap has made it this thread's alone.
    unsafe { System.dealloc(piece, PIECE) };
    true
}

/// Returns the number of pieces that the reserve then has.
#[cold]
fn refill() -> usize {
    IS_RESERVE_SHORT.store(false, Relaxed);
    let fill = |place: &&AtomicPtr<u8>| {
        if place.load(Relaxed).is_null() {
            // SAFETY: the layout is not empty, and what another thread had put there is such a piece.
            unsafe {
                let other = place.swap(System.alloc(PIECE), AcqRel);
                if !other.is_null() {
                    System.dealloc(other, PIECE);
                }
            }
        }
        !place.load(Relaxed).is_null()
    };
    let pieces = RESERVE.iter().filter(fill).count();
    IS_RESERVE_SHORT.fetch_or(pieces < PIECES, Relaxed);
    pieces
}

// SAFETY: every call goes to the system's allocator, and one that failed has changed nothing.
unsafe impl GlobalAlloc for WithReserve {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        with_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        with_reserve(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as the caller promises.
        with_reserve(bytes, || unsafe { System.realloc(block, layout, bytes) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }
}

/// There is too little memory.
pub(crate) struct Exhausted;

impl From<Exhausted> for PyErr {
    #[cold]
    fn from(_: Exhausted) -> Self {
        PyMemoryError::new_err("there is not enough memory for this call")
    }
}

impl From<Exhausted> for schedlet::Error {
    fn from(_: Exhausted) -> Self {
        Self::OutOfMemory
    }
}

/// Passes on the outcome of a `try_reserve`.
#[inline]
pub(crate) fn reserved<E>(outcome: Result<(), E>) -> Result<(), Exhausted> {
    outcome.or(Err(Exhausted))
}

/// For a call that needs little and keeps nothing. It passes even when [`afford`] no longer does, so
/// that a cluster can still be read and emptied.
#[inline]
pub(crate) fn check_reserve() -> Result<(), Exhausted> {
    if IS_RESERVE_SHORT.load(Relaxed) && refill() < PIECES_MIN { Err(Exhausted) } else { Ok(()) }
}

/// Checks that there is room for so many things of a size.
#[inline]
pub(crate) fn afford(count: usize, each: usize) -> Result<(), Exhausted> {
    let bytes = count.saturating_mul(each);
    let left = CREDIT.load(Relaxed).checked_sub(bytes).map_or_else(|| probe(bytes), Ok)?;
    CREDIT.store(left, Relaxed);
    Ok(())
}

/// [`afford`], for a call that keeps nothing: the reserve covers a little.
#[inline]
pub(crate) fn afford_briefly(count: usize, each: usize) -> Result<(), Exhausted> {
    if count.saturating_mul(each) < PIECE.size() { check_reserve() } else { afford(count, each) }
}

#[cold]
fn probe(bytes: usize) -> Result<usize, Exhausted> {
    if refill() < PIECES {
        return Err(Exhausted);
    }
    zeros(bytes.saturating_add(2 * CREDIT_BYTES)).map(|_| CREDIT_BYTES)
}

/// A buffer whose pages take memory only once they are written, and give it back when it goes.
pub(crate) fn zeros(bytes: usize) -> Result<MmapMut, Exhausted> {
    CREDIT.store(0, Relaxed);
    MmapMut::map_anon(bytes).or(Err(Exhausted))
}

/// Lets the system have the whole pages among some bytes of [`zeros`] that are no longer needed.
#[cfg(target_os = "linux")]
pub(crate) fn hand_back(bytes: &mut [u8]) {
    // SAFETY: the call has no conditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let aligned = bytes.get_mut(bytes.as_ptr().align_offset(page)..).unwrap_or_default();
    if aligned.len() >= page {
        let len = aligned.len() / page * page;
        // SAFETY: these bytes are borrowed alone, and at most become zeros.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), len, libc::MADV_DONTNEED) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn hand_back(_: &mut [u8]) {}

/// `Vec::resize`.
pub(crate) fn resize<T: Clone>(rows: &mut Vec<T>, len: usize, row: T) -> Result<(), Exhausted> {
    make_room(rows, len.saturating_sub(rows.len()))?;
    rows.resize(len, row);
    Ok(())
}

/// `vec![row; len]`.
pub(crate) fn filled<T: Clone>(row: T, len: usize) -> Result<Vec<T>, Exhausted> {
    let mut rows = Vec::new();
    resize(&mut rows, len, row).map(|()| rows)
}

/// `Vec::reserve`.
#[inline]
pub(crate) fn make_room<T>(rows: &mut Vec<T>, more: usize) -> Result<(), Exhausted> {
    let before = rows.capacity();
    reserved(rows.try_reserve(more))?;
    // What it took was perhaps promised to others.
    let taken = (rows.capacity() - before) * size_of::<T>();
    if taken > 0 {
        CREDIT.store(CREDIT.load(Relaxed).saturating_sub(taken), Relaxed);
    }
    Ok(())
}

/// `Vec::extend`.
#[inline]
pub(crate) fn extend<T>(
    rows: &mut Vec<T>,
    more: impl IntoIterator<Item = T>,
) -> Result<(), Exhausted> {
    more.into_iter().try_for_each(|row| make_room(rows, 1).map(|()| rows.push(row)))
}

/// `Iterator::collect`, for items that may each have allocated a little.
pub(crate) fn collect<T>(items: impl Iterator<Item = PyResult<T>>) -> PyResult<Vec<T>> {
    let mut rows = Vec::new();
    make_room(&mut rows, items.size_hint().0)?;
    for item in items {
        afford(1, NAME_BYTES)?;
        extend(&mut rows, [item?])?;
    }
    Ok(rows)
}

/// An argument that is a sequence of any length.
pub(crate) struct Many<T>(pub Vec<T>);

impl<'py, T: FromPyObjectOwned<'py>> FromPyObject<'_, 'py> for Many<T> {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if value.is_instance_of::<PyString>() || value.cast::<PySequence>().is_err() {
            // These are refused, or are arrays, as for any other list.
            afford(value.len().unwrap_or(0), size_of::<T>() + NAME_BYTES)?;
            return value.extract().map(Self);
        }
        collect(value.try_iter()?.map(|item| item?.extract().map_err(Into::into))).map(Self)
    }
}

impl<T> std::ops::Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}
