//! What the host can say about who is evicted.

use crate::Result;
use crate::state::{Job, JobId, State};

/// How nodes that need evictions are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Ranking {
    /// The lowest price, then the fewest victims, then the lowest impact on a queue.
    #[default]
    FewestVictims,
    /// The lowest price, then the lowest impact on a queue.
    LeastImpact,
}

/// When a job may evict jobs of its own priority. It never evicts those of its own queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum FairnessTest {
    /// Victims come from queues above their shares, the job's queue stays within its own, and the
    /// plan brings the queues nearer their shares in total. Evictions cannot loop.
    #[default]
    Shares,
    /// Each member's cost exceeds the price of its victims.
    MemberGain,
    /// Always.
    Always,
}

/// The stages of preemption.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// How nodes are compared.
    pub ranking: Ranking,
    /// When equal priorities yield.
    pub test: FairnessTest,
    /// The percentage by which the test's gain must exceed its loss.
    pub improvement_min_percent: u32,
    /// How long a job runs before it can be evicted.
    pub run_min_ticks: u64,
    /// Whether victims that the finished plan can do without are spared.
    pub spare: bool,
    /// Whether a gang that is left unplaced is tried again: by least impact with first fit, then
    /// largest member first, and in free room by an exact search. This also lets each member of a
    /// gang of more than 64 compare only a part of the cluster, so that the whole gang costs about
    /// 64 searches.
    pub retry: bool,
    /// Whether malleable gangs are shrunk before anyone is evicted, and preemptible gangs are
    /// evicted whole when lone jobs do not suffice.
    pub gangs_yield: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            ranking: Ranking::FewestVictims,
            test: FairnessTest::Shares,
            spare: true,
            retry: true,
            gangs_yield: true,
            ..Self::armada()
        }
    }
}

impl Rules {
    /// The choices of Armada's optimiser. With the first-fit score they give its answers.
    pub const fn armada() -> Self {
        Self {
            ranking: Ranking::LeastImpact,
            test: FairnessTest::MemberGain,
            improvement_min_percent: 0,
            run_min_ticks: 0,
            spare: false,
            retry: false,
            gangs_yield: false,
        }
    }

    /// Whether a gain exceeds a loss by the least improvement.
    pub(crate) fn is_improvement(&self, gain: u64, loss: u64) -> bool {
        u128::from(gain) * 100 > u128::from(loss) * (100 + u128::from(self.improvement_min_percent))
    }
}

/// What the host says about a job that could be evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It must not be.
    Veto,
    /// Among jobs of its queue and priority, the lowest order yields first. Jobs are 0 by default.
    Order(i32),
}

/// A job that could be evicted, as a judge sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case<'c> {
    /// Its id.
    pub id: JobId,
    /// What it is.
    pub job: &'c Job,
    /// How long it has run since it last started, in ticks.
    pub ran_ticks: u64,
    /// How often it has been evicted before.
    pub evictions: u32,
    /// The job that wants its room.
    pub displacer: &'c Job,
}

impl Case<'_> {
    /// Puts a job's case to a judge.
    pub(crate) fn put(
        judge: &mut dyn Judge,
        state: &State<'_>,
        job: u32,
        (displacer, now): (&Job, u64),
    ) -> Result<Verdict> {
        let (id, row) = (state.jobs.rows.id(job)?, state.jobs.rows.at(job)?);
        let (ran_ticks, evictions) = (now.saturating_sub(row.started), row.evictions.into());
        judge.judge(&Case { id, job: &state.job(job)?, ran_ticks, evictions, displacer })
    }
}

/// The host's say in who is evicted. It may be asked about a job more than once for one plan, and
/// should then give the same answer.
pub trait Judge {
    /// An error ends the plan, with nothing changed.
    fn judge(&mut self, case: &Case<'_>) -> Result<Verdict>;
}

impl<F: FnMut(&Case<'_>) -> Result<Verdict>> Judge for F {
    fn judge(&mut self, case: &Case<'_>) -> Result<Verdict> {
        self(case)
    }
}
