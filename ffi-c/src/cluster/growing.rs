//! Creating and destroying a cluster that grows.

use core::mem::MaybeUninit;

use schedlet::{Capacity, Cluster};

use super::capacity::CapacityForC;
use super::handle::{ClusterForC, inspect};
use super::heap::{Allocator, Block, Heap, house};
use crate::pointers::{answer, handle_and_storage, handle_bytes, object};
use crate::status::{Failure, Status, call};

/// What never moves of a cluster that grows.
#[repr(C)]
struct Home {
    handle: MaybeUninit<ClusterForC>,
    heap: MaybeUninit<Heap>,
}

/// Makes a cluster that grows out of what `make` builds in a buffer of zeros.
pub(super) unsafe fn create(
    allocator: *const Allocator,
    capacity: &Capacity,
    made: *mut *mut ClusterForC,
    make: impl FnOnce(&'static mut [u8]) -> Result<Cluster<'static>, Failure>,
) -> Result<(), Failure> {
    // SAFETY: the block is long enough for a `Home`, which any bytes are, and the heap keeps it.
    unsafe {
        answer(made, || {
            let allocator = Allocator::read(allocator)?;
            let (cluster, tables) = house(&allocator, capacity, make)?;
            let block = Block::new(&allocator, handle_bytes::<Home>())?;
            let home = handle_and_storage::<Home>(block.start, block.len)?.0.assume_init_mut();
            let heap = home.heap.write(Heap::new(block, tables));
            Ok(ClusterForC::open(&mut home.handle, cluster, 0..0, heap))
        })
    }
}

/// Makes an empty cluster that grows through `allocator`, so that no call on it finds a table full.
/// Where a call takes `rows`, pass null for the cluster's own, which grow too. A result in those
/// lasts until the next such call, and that call must have the cluster to itself even if it takes a
/// pointer to const.
///
/// If the allocator refuses, the call fails with `SCHEDLET_ERROR_OUT_OF_MEMORY` and changes nothing;
/// a round that has already decided something gives that as `interrupted`. `capacity` is where to
/// start, and null starts small.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_create(
    allocator: *const Allocator,
    capacity: *const CapacityForC,
    cluster: *mut *mut ClusterForC,
) -> Status {
    call(|| unsafe {
        let capacity =
            &if capacity.is_null() { Capacity::small() } else { CapacityForC::read(capacity)? };
        create(allocator, capacity, cluster, |zeros| Ok(Cluster::new_in_zeros(zeros, capacity)?))
    })
}

/// Makes a copy that grows, of any cluster. Ids and plans hold for both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_create_copy(
    cluster: *const ClusterForC,
    allocator: *const Allocator,
    copy: *mut *mut ClusterForC,
) -> Status {
    unsafe {
        inspect(cluster, |original| {
            let capacity = original.capacity();
            create(
                allocator,
                capacity,
                copy,
                |zeros| Ok(original.copy_into_zeros(zeros, capacity)?),
            )
        })
    }
}

/// Gives all the memory of a cluster that grows back to its allocator. `cluster` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_destroy(cluster: *mut ClusterForC) -> Status {
    call(|| unsafe {
        if !cluster.is_null() {
            // SAFETY: the handle takes no more calls, and the heap is read out of the block that it frees.
            let heap = object(cluster)?.close()?;
            drop(heap.read());
        }
        Ok(())
    })
}
