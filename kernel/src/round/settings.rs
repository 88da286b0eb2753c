//! What the host can say about rounds, and what a round says back.

use crate::backlog::{Filing, Order};
use crate::fairness::Passes;
use crate::placement::NodeScore;
use crate::preemption::Judge;
use crate::state::{Grant, Placement, Victim};
use crate::storage::runs_by;
use crate::{Error, Result};

/// After this long, a job of the order "smallest" goes before all others.
pub(crate) const AGEING_SECONDS: u64 = 2 * 24 * 3600;

const PERIOD_SECONDS: u64 = 300;

/// The most that the weights of age and fair share may add up to.
const WEIGHTS_MAX: u64 = 3_000_000_000;

/// How rounds decide. Unless a field says otherwise, 0 is "no limit" or "off". The default times
/// suit a tick of one second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoundSettings {
    /// The order among jobs of one priority.
    pub order: Order,
    /// Whether jobs may pass a blocked one, where they cannot delay it.
    pub backfill: bool,
    /// How many blocked jobs that compete for nodes are promised a start: 1 is EASY backfilling,
    /// and no limit is conservative backfilling.
    pub depth: u32,
    /// Whether jobs may evict.
    pub preempt: bool,
    /// Once a queue has been owed and held less than half its share for this long, it evicts
    /// whatever that costs. At 0 it never waits.
    pub starved_ticks: u64,
    /// The same, once it has been owed and the job has waited for this long.
    pub owed_ticks: u64,
    /// How long a job that found no victims for its queue's share waits before it looks again. At
    /// least 1 is used.
    pub retry_ticks: u64,
    /// Past use counts in the fair order as much as present use, and halves in this time. Under
    /// the multifactor order, billed usage halves in this time, and at 0 never fades.
    pub half_life_ticks: u64,
    /// A job that has waited this long goes before all ranks. Under the order "smallest", 0 is two
    /// days. The multifactor order does not use it.
    pub ageing_ticks: u64,
    /// How long a job avoids a node on which it failed to start.
    pub avoid_ticks: u64,
    /// How many of each queue's waiting jobs are looked at.
    pub look_back: u32,
    /// The most jobs that one round starts.
    pub starts_max: u32,
    /// The most victims of one round.
    pub evictions_max: u32,
    /// Whether later jobs may start under a limit or cap while an earlier one waits for it, as in Slurm.
    /// Otherwise they wait too, so that small jobs cannot keep a large one out.
    pub overtake_limited: bool,
    /// The time between passes, at which priorities are worked out anew and the time that jobs have run
    /// comes off the limits that count it. 0 is 300.
    pub period_ticks: u64,
    /// The time of any one pass.
    pub period_offset_ticks: u64,
    /// The points that a job has once it has waited for `age_max_ticks`.
    pub age_weight: u32,
    /// The wait after which a job gains no more points.
    pub age_max_ticks: u64,
    /// The points of the leaf that is first in Fair Tree.
    pub fair_share_weight: u32,
}

impl Default for RoundSettings {
    fn default() -> Self {
        Self {
            order: Order::FairShare,
            backfill: true,
            depth: 1,
            preempt: true,
            starved_ticks: 3600,
            owed_ticks: 6 * 3600,
            retry_ticks: 60,
            half_life_ticks: 0,
            ageing_ticks: 0,
            avoid_ticks: 60,
            look_back: 0,
            starts_max: 0,
            evictions_max: 0,
            overtake_limited: false,
            period_ticks: PERIOD_SECONDS,
            period_offset_ticks: 0,
            age_weight: 1000,
            age_max_ticks: 7 * 24 * 3600,
            fair_share_weight: 10_000,
        }
    }
}

impl RoundSettings {
    /// Searches are repeated at multiples of the pause, so that one round serves all of them.
    #[inline]
    pub(super) fn retry_after(&self, time: u64) -> u64 {
        let pause = self.retry_ticks.max(1);
        (time - time % pause).saturating_add(pause)
    }

    pub(super) fn filing(&self) -> Filing {
        let Self { order, look_back, age_weight, age_max_ticks, fair_share_weight, .. } = *self;
        let ageing_ticks = match (order, self.ageing_ticks) {
            (Order::Smallest, 0) => AGEING_SECONDS,
            (_, given) => given,
        };
        Filing { order, ageing_ticks, look_back, age_weight, age_max_ticks, fair_share_weight }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let weights = u64::from(self.age_weight) + u64::from(self.fair_share_weight);
        if weights <= WEIGHTS_MAX { Ok(()) } else { Err(Error::BadWeight) }
    }

    pub(super) fn passes(&self) -> Passes {
        let period = if self.period_ticks == 0 { PERIOD_SECONDS } else { self.period_ticks };
        Passes {
            period,
            offset: self.period_offset_ticks % period.max(1),
            half_life: self.half_life_ticks,
        }
    }

    /// The half-life of the past use that the fair order counts.
    #[inline(always)]
    pub(crate) fn past_use_ticks(&self) -> u64 {
        if self.order == Order::Multifactor { 0 } else { self.half_life_ticks }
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
