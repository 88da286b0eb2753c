//! `Debug` for the types that hold tables or callbacks, which it leaves out.

use core::fmt::{Debug, Formatter, Result};

use crate::cluster::Cluster;
use crate::cycles::Dispatcher;
use crate::placement::PlanOptions;
use crate::replay::{Replay, ReplayOptions};
use crate::round::RoundOptions;
use crate::single_node::SingleNode;
use crate::state::PlanBuffer;
use crate::versions::boinc::BoincClasses;
use crate::versions::{Application, PlanClasses};

/// Each type is followed by the fields that it shows, and by the methods whose answers it shows.
macro_rules! debug {
    ($($type:ident { $($field:ident),* $(; $($method:ident()),*)? })*) => {$(
        impl Debug for $type<'_> {
            fn fmt(&self, f: &mut Formatter<'_>) -> Result {
                f.debug_struct(stringify!($type))
                    $(.field(stringify!($field), &self.$field))*
                    $($(.field(stringify!($method), &self.$method()))*)?
                    .finish_non_exhaustive()
            }
        }
    )*};
}

debug! {
    Cluster { ; now(), rows_in_use(), capacity() }
    Replay { ; now(), summary() }
    PlanOptions { only, never_evict }
    RoundOptions { budget }
    ReplayOptions { budget, until }
    PlanBuffer {}
    SingleNode {}
    Dispatcher {}
    Application {}
    PlanClasses {}
    BoincClasses {}
}
