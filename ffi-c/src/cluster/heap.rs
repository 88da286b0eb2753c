//! The memory of a cluster that grows, which comes from the caller's allocator.

use core::ffi::c_void;
use core::ops::Range;
use core::{mem, ptr};

use bytemuck::Zeroable;
use schedlet::{Capacity, Cluster, Error, Flag, Grant, Placement, PlanCapacity, Victim};

use super::plan::PlanBufferForC;
use crate::pointers::{array, array_mut, object, options, take_rows};
use crate::status::{CallError, Failure};

/// Where a cluster that grows gets its memory. It is copied, and `user` must outlast the cluster.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Allocator {
    /// `sizeof` this struct.
    pub size: u32,
    /// Whether `allocate` gives zeros, as `calloc` does. Pages are then written only as rows come
    /// into use.
    pub gives_zeros: Flag,
    /// Returns a block of any alignment, or null to refuse.
    pub allocate: Option<unsafe extern "C" fn(user: *mut c_void, bytes: usize) -> *mut c_void>,
    /// Takes back a block, with the length that was asked for.
    pub release: Option<unsafe extern "C" fn(user: *mut c_void, block: *mut c_void, bytes: usize)>,
    /// Passed to both.
    pub user: *mut c_void,
}

// SAFETY: it holds only integers and pointers that may be null.
unsafe impl Zeroable for Allocator {}

impl Allocator {
    const FIRST_SIZE: usize = 8 + 3 * size_of::<usize>();

    pub(super) unsafe fn read(given: *const Self) -> Result<Self, CallError> {
        unsafe { object(given.cast::<u32>()) }?;
        let allocator = unsafe { options(given, Self::FIRST_SIZE) }?;
        allocator.allocate.and(allocator.release).map(|_| allocator).ok_or(CallError::NullPointer)
    }
}

/// Zeroed memory from an allocator, which gets it back when this is dropped.
pub(super) struct Block {
    allocator: Allocator,
    pub start: *mut c_void,
    pub len: usize,
}

impl Block {
    /// The caller vouches for the allocator's callbacks.
    pub unsafe fn new(allocator: &Allocator, len: usize) -> Result<Self, Error> {
        let allocate = allocator.allocate.filter(|_| len <= isize::MAX as usize);
        let start = unsafe { allocate.ok_or(Error::OutOfMemory)?(allocator.user, len) };
        if start.is_null() {
            return Err(Error::OutOfMemory);
        } else if !allocator.gives_zeros.is_set() {
            // SAFETY: the allocator has given that many bytes.
            unsafe { start.cast::<u8>().write_bytes(0, len) };
        }
        Ok(Self { allocator: *allocator, start, len })
    }

    /// The caller borrows them once, and not for longer than the block lasts.
    unsafe fn bytes(&self) -> Result<&'static mut [u8], CallError> {
        unsafe { array_mut(self.start.cast(), self.len) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(release) = self.allocator.release {
            // SAFETY: the block came from this allocator.
            unsafe { release(self.allocator.user, self.start, self.len) }
        }
    }
}

/// A cluster, and the block that it lives in.
pub(super) type Housed = (Cluster<'static>, Block);

/// Makes a cluster in a block of its own. `make` is given zeros.
pub(super) unsafe fn house(
    allocator: &Allocator,
    capacity: &Capacity,
    make: impl FnOnce(&'static mut [u8]) -> Result<Cluster<'static>, Failure>,
) -> Result<Housed, Failure> {
    capacity.check()?;
    // SAFETY: the block stays with the cluster.
    unsafe {
        let block = Block::new(allocator, Cluster::bytes(capacity))?;
        Ok((make(block.bytes()?)?, block))
    }
}

/// All the blocks of a cluster that grows. Its tables and rows move apart from each other, so that
/// a result outlasts calls that take no rows.
pub(super) struct Heap {
    /// [`Self::make_room`]. Through a pointer, it is linked only into programs that create a cluster.
    pub make_room: fn(&mut Self, &mut Cluster<'static>, &mut Result<(), Failure>, bool) -> bool,
    pub rows: PlanBufferForC,
    rows_block: Option<Block>,
    tables: Block,
    /// What to go back to if the call in progress fails.
    fallback: Option<Housed>,
    /// Holds this and the handle.
    home: Block,
}

impl Heap {
    pub fn new(home: Block, tables: Block) -> Self {
        let rows = PlanBufferForC {
            placements: ptr::null_mut(),
            placements_len: 0,
            grants: ptr::null_mut(),
            grants_len: 0,
            victims: ptr::null_mut(),
            victims_len: 0,
        };
        Self { make_room: Self::make_room, rows, rows_block: None, tables, fallback: None, home }
    }

    /// The addresses of the tables.
    pub fn tables(&self) -> Range<usize> {
        self.tables.start.addr()..self.tables.start.addr().saturating_add(self.tables.len)
    }

    /// Follows each attempt at a call, and says whether there is now room for another.
    fn make_room(
        &mut self,
        cluster: &mut Cluster<'static>,
        outcome: &mut Result<(), Failure>,
        in_own_rows: bool,
    ) -> bool {
        if let Err(failure) = *outcome {
            let grown = failure.of_kernel().and_then(|error| match error {
                Error::PlanFull if in_own_rows => self.grow_rows(),
                _ => self.grow_tables(cluster, error),
            });
            if grown.is_ok() {
                return true;
            }
            *outcome = grown;
            if let Some(fallback) = self.fallback.take() {
                (*cluster, self.tables) = fallback;
            }
        }
        self.fallback = None;
        false
    }

    fn grow_tables(&mut self, cluster: &mut Cluster<'static>, error: Error) -> Result<(), Failure> {
        let capacity = cluster.capacity().grown(error).ok_or(error)?;
        let copy = |zeros| Ok(cluster.copy_into_zeros(zeros, &capacity)?);
        let (larger, block) = unsafe { house(&self.home.allocator, &capacity, copy) }?;
        let old = (mem::replace(cluster, larger), mem::replace(&mut self.tables, block));
        if Capacity::is_grown_on_trial(error) {
            self.fallback.get_or_insert(old);
        }
        Ok(())
    }

    fn grow_rows(&mut self) -> Result<(), Failure> {
        fn lengthened<T: Copy + Default>(
            old: &[T],
            len: usize,
        ) -> impl ExactSizeIterator<Item = T> {
            (0..len).map(|index| old.get(index).copied().unwrap_or_default())
        }
        let old = self.rows;
        let (placements, grants, victims) = (old.placements_len, old.grants_len, old.victims_len);
        let PlanCapacity { placements, grants, victims } =
            PlanCapacity { placements, grants, victims }.grown().ok_or(Error::PlanFull)?;
        let bytes = (placements.saturating_mul(size_of::<Placement>()))
            .saturating_add(grants.saturating_mul(size_of::<Grant>()))
            .saturating_add(victims.saturating_mul(size_of::<Victim>()))
            .saturating_add(3 * align_of::<u64>());
        // SAFETY: the old rows are still there, and the new block stays with the new ones.
        unsafe {
            let block = Block::new(&self.home.allocator, bytes)?;
            let room = &mut block.bytes()?;
            let new_placements = lengthened(array(old.placements, old.placements_len)?, placements);
            let new_grants = lengthened(array(old.grants, old.grants_len)?, grants);
            let new_victims = lengthened(array(old.victims, old.victims_len)?, victims);
            self.rows = PlanBufferForC {
                placements: take_rows(room, new_placements)?.as_mut_ptr(),
                placements_len: placements,
                grants: take_rows(room, new_grants)?.as_mut_ptr(),
                grants_len: grants,
                victims: take_rows(room, new_victims)?.as_mut_ptr(),
                victims_len: victims,
            };
            self.rows_block = Some(block);
        }
        Ok(())
    }
}
