//! The handles that the host keeps, and the flag type of plain rows.

use bytemuck::{Pod, Zeroable};

use crate::Error;
use crate::storage::Id;

/// Names a node until it is removed. All zeros names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct NodeId {
    slot: u32,
    generation: u32,
}

/// Names a job until it is released. All zeros names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct JobId {
    slot: u32,
    generation: u32,
}

/// Names a request while the host or a job holds it. All zeros names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct RequestId {
    slot: u32,
    generation: u32,
}

/// Names a queue until it is removed. All zeros names the default queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct QueueId {
    slot: u32,
    generation: u32,
}

/// Names a window until it is removed or has passed. All zeros names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct WindowId {
    slot: u32,
    generation: u32,
}

/// Names a limit, or a group of limits, until it is removed. All zeros names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct LimitId {
    slot: u32,
    generation: u32,
}

macro_rules! ids {
    ($($id:ident: $stale:ident, $full:ident;)*) => {$(
        impl $id {
            /// A small number, unique among live ids of this type, for indexing the host's arrays.
            pub const fn slot(self) -> u32 {
                self.slot
            }
        }

        impl Id for $id {
            const STALE: Error = Error::$stale;
            const FULL: Error = Error::$full;

            #[inline(always)]
            fn new(slot: u32, generation: u32) -> Self {
                Self { slot, generation }
            }

            #[inline(always)]
            fn parts(self) -> (u32, u32) {
                (self.slot, self.generation)
            }
        }
    )*};
}

ids! {
    NodeId: StaleNode, NodesFull;
    JobId: StaleJob, JobsFull;
    RequestId: StaleRequest, RequestsFull;
    QueueId: StaleQueue, QueuesFull;
    WindowId: StaleWindow, BookingsFull;
    LimitId: StaleLimit, LimitsFull;
}

/// A yes or no for which every bit pattern is valid: anything but 0 is yes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Flag(u32);

impl Flag {
    pub(crate) const YES: Self = Self(1);

    /// Whether it is yes.
    #[inline(always)]
    pub const fn is_set(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Flag {
    #[inline(always)]
    fn from(yes: bool) -> Self {
        Self(yes.into())
    }
}
