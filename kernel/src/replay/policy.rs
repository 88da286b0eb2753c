//! The named ways to order a log's jobs.

use crate::Result;
use crate::backlog::Order;
use crate::round::RoundSettings;
use crate::state::Job;
use crate::storage::{Column, tables};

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
}

/// How a replay runs. The rest of the cluster's [`RoundSettings`] stay as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplaySettings {
    /// The order of jobs.
    pub policy: Policy,
    /// The length of a second.
    pub ticks_per_second: u32,
    /// How long an evicted job takes to exit.
    pub exit_ticks: u64,
}

impl Default for ReplaySettings {
    fn default() -> Self {
        Self { policy: Policy::default(), ticks_per_second: 1, exit_ticks: 0 }
    }
}

const AGEING_SECONDS: u64 = 2 * 24 * 3600;

impl ReplaySettings {
    pub(super) fn for_rounds(&self, others: &RoundSettings) -> RoundSettings {
        let ageing_ticks = match (self.policy, others.ageing_ticks) {
            (Policy::Smallest, 0) => AGEING_SECONDS * u64::from(self.ticks_per_second),
            (_, given) => given,
        };
        let order = if self.policy == Policy::Fair { Order::FairShare } else { Order::Submission };
        RoundSettings { order, backfill: self.policy != Policy::Fcfs, ageing_ticks, ..*others }
    }
}

tables! {
    pub(super) struct Estimates<'a>(users: usize) {
        /// Each user's last two run times, plus one; 0 for none yet.
        latest: Column<'a, [u64; 2]> = users,
    }
}

impl Estimates<'_> {
    pub fn learn(&mut self, user: u32, run_time: u64) -> Result<()> {
        let latest = self.latest.at_mut(user)?;
        *latest = [run_time + 1, if latest[0] == 0 { run_time + 1 } else { latest[0] }];
        Ok(())
    }

    /// A rank that rises with a job's expected run time multiplied by its cost.
    pub fn rank(&self, user: u32, job: &Job, cost: u64) -> Result<i32> {
        let limit = if job.time_limit == 0 { u64::MAX } else { job.time_limit };
        let expected = match *self.latest.at(user)? {
            [0, _] => limit,
            [last, before] => last.midpoint(before).min(limit),
        };
        // The bits of positive floats are in their order.
        Ok((expected as f32 * cost as f32).to_bits().cast_signed())
    }
}
