//! The named ways to order a log's jobs.

use crate::backlog::Order;
use crate::round::{AGEING_SECONDS, RoundSettings};

/// How waiting jobs of one priority are ordered.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::FromRepr,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum Policy {
    /// By submission; a later job starts early where it cannot delay the first.
    #[default]
    Easy,
    /// By submission, and no job passes another.
    Fcfs,
    /// By fair share between queues, with backfill.
    Fair,
    /// The least expected work first, with backfill. A job is expected to run as long as its user's
    /// last two did, and after two days of waiting goes before all others.
    Smallest,
    /// By multifactor priority, with backfill unless the cluster's settings turn it off.
    Multifactor,
}

/// How a replay runs. The rest of the cluster's [`RoundSettings`] stay as they are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReplaySettings {
    /// The order of jobs.
    pub policy: Policy,
    /// The length of a second.
    pub ticks_per_second: u32,
    /// How long an evicted job takes to exit.
    pub exit_ticks: u64,
    /// How often a preemptible job saves its work, to go on from there if stopped; 0 for never.
    pub checkpoint_ticks: u64,
    /// A gang runs this many times as long for each domain of the narrowest level, past the first, that it
    /// starts in. It is 1 or more.
    pub slowdown: f64,
}

impl Default for ReplaySettings {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            ticks_per_second: 1,
            exit_ticks: 0,
            checkpoint_ticks: 0,
            slowdown: 1.0,
        }
    }
}

impl ReplaySettings {
    pub(super) fn for_rounds(&self, others: &RoundSettings) -> RoundSettings {
        let ageing_ticks = match (self.policy, others.ageing_ticks) {
            (Policy::Smallest, 0) => AGEING_SECONDS * u64::from(self.ticks_per_second),
            (_, given) => given,
        };
        let order = match self.policy {
            Policy::Fair => Order::FairShare,
            Policy::Multifactor => Order::Multifactor,
            // A log knows its users, so the replay ranks by them and not by queues.
            Policy::Easy | Policy::Fcfs | Policy::Smallest => Order::Submission,
        };
        let backfill = match self.policy {
            Policy::Multifactor => others.backfill,
            policy => policy != Policy::Fcfs,
        };
        RoundSettings { order, backfill, ageing_ticks, ..*others }
    }
}
