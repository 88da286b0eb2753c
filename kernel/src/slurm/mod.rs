//! Slurm's policy in the kernel's terms. None of it needs a cluster.
//!
//! | Slurm | Here |
//! |---|---|
//! | An account or a user's association, and its shares | A [`Queue`](crate::Queue) and its weight. The user `root` is the default queue. |
//! | Age and fair share | [`Order::Multifactor`](crate::Order::Multifactor) |
//! | The other terms of a priority | A job's rank, from [`priority`] |
//! | `PriorityTier` | A job's priority |
//! | `TRESBillingWeights` and `UsageFactor` | A job's billing rate, from [`billing_rate`] |
//! | The limits of associations and QOS | [`Limit`](crate::Limit)s, in a group that [`select_limits`] settles |

mod limits;
mod priority;

pub use limits::{Counter, LimitKind, SetLimit, SetOn, select_limits};
pub use priority::{
    Billed, Factor, JobFacts, PrioritySettings, PriorityTerms, ResourceFactor, billing_rate,
    priority,
};
