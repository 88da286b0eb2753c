//! What the host can say about rounds, and what a round says back.

use crate::Error;
use crate::placement::NodeScore;
use crate::preemption::Judge;
use crate::state::{Grant, Placement, Victim};
use crate::storage::runs_by;

/// How the waiting jobs of one priority are ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Order {
    /// The queue that holds the least for its weight goes first; then by rank and submission.
    #[default]
    FairShare,
    /// By rank and submission, whatever the queue. Jobs then evict only lower priorities.
    Submission,
}

/// How rounds decide. Every 0 is "no limit" or "off".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoundSettings {
    /// The order among jobs of one priority.
    pub order: Order,
    /// Whether jobs may pass a blocked one, where they cannot delay it.
    pub backfill: bool,
    /// Whether the first job of each queue may evict.
    pub preempt: bool,
    /// Past use counts in the fair order as much as present use, and halves in this time.
    pub half_life_ticks: u64,
    /// A job that has waited this long goes before all ranks.
    pub ageing_ticks: u64,
    /// How long a job avoids a node on which it failed to start.
    pub avoid_ticks: u64,
    /// How many of each queue's waiting jobs are looked at.
    pub look_back: u32,
    /// The most jobs that one round starts.
    pub starts_max: u32,
    /// The most victims of one round.
    pub evictions_max: u32,
}

impl Default for RoundSettings {
    fn default() -> Self {
        Self {
            order: Order::FairShare,
            backfill: true,
            preempt: true,
            half_life_ticks: 0,
            ageing_ticks: 0,
            avoid_ticks: 60,
            look_back: 0,
            starts_max: 0,
            evictions_max: 0,
        }
    }
}

/// What a caller can ask of one call for a round.
#[derive(Default)]
pub struct RoundOptions<'h> {
    /// The most jobs to consider; 0 for no limit.
    pub budget: u32,
    /// A score in place of the cluster's.
    pub score: Option<&'h mut dyn NodeScore>,
    /// The host's say in who is evicted.
    pub judge: Option<&'h mut dyn Judge>,
}

/// What the host must do now. All of it has already happened in the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Round<'p> {
    /// The members of the jobs to start, job after job.
    pub placements: &'p [Placement],
    /// The grants of all the placements.
    pub grants: &'p [Grant],
    /// The jobs to evict or shrink. Each holds its room until the host confirms that it has exited.
    pub victims: &'p [Victim],
    /// The number of jobs considered.
    pub considered: u32,
    /// False if the budget ran out or it was interrupted. The next call goes on from there.
    pub finished: bool,
    /// What ended it early, such as a full buffer, after it had decided something.
    pub interrupted: Option<Error>,
    /// When to call again even if nothing happens meanwhile.
    pub next_call: Option<u64>,
}

impl<'p> Round<'p> {
    pub(super) const NOTHING: Self = Self {
        placements: &[],
        grants: &[],
        victims: &[],
        considered: 0,
        finished: true,
        interrupted: None,
        next_call: None,
    };

    /// The placements of each job to start.
    pub fn starts(&self) -> impl Iterator<Item = &'p [Placement]> + use<'p> {
        runs_by(self.placements, |placement| placement.job)
    }
}
