//! Which of the limits around a job Slurm checks it against.

use crate::state::Measure;

/// A limit by Slurm's name. Those whose names have `Mins` or `Wall` are given in minutes there.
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
#[repr(u32)]
pub enum LimitKind {
    /// What all the jobs hold.
    #[default]
    #[strum(serialize = "GrpTRES")]
    GrpTres,
    /// The number of running jobs.
    GrpJobs,
    /// What all the jobs hold, multiplied by the time that each has left.
    #[strum(serialize = "GrpTRESRunMins")]
    GrpTresRunMins,
    /// The running jobs of one association.
    MaxJobs,
    /// What one user's jobs hold.
    #[strum(serialize = "MaxTRESPerUser")]
    MaxTresPerUser,
    /// One user's running jobs.
    MaxJobsPerUser,
    /// What one account's jobs hold.
    #[strum(serialize = "MaxTRESPerAccount")]
    MaxTresPerAccount,
    /// One account's running jobs.
    MaxJobsPerAccount,
    /// What one job takes.
    #[strum(serialize = "MaxTRES")]
    MaxTres,
    /// One job's time limit.
    MaxWall,
}

/// How many of the kernel's limits one of Slurm's stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum Counter {
    /// One for all the jobs.
    #[default]
    Shared,
    /// One for each user.
    PerUser,
    /// One for each account that jobs run in.
    PerAccount,
    /// One for each association of a user.
    PerAssociation,
}

impl LimitKind {
    /// What it counts.
    pub const fn measure(self) -> Measure {
        match self {
            Self::GrpTres | Self::MaxTresPerUser | Self::MaxTresPerAccount => Measure::Amount,
            Self::GrpJobs | Self::MaxJobs | Self::MaxJobsPerUser | Self::MaxJobsPerAccount => {
                Measure::Jobs
            }
            Self::GrpTresRunMins => Measure::AmountTicks,
            Self::MaxTres => Measure::JobAmount,
            Self::MaxWall => Measure::JobTicks,
        }
    }

    /// Which jobs it counts together.
    pub const fn counter(self) -> Counter {
        match self {
            Self::MaxTresPerUser | Self::MaxJobsPerUser => Counter::PerUser,
            Self::MaxTresPerAccount | Self::MaxJobsPerAccount => Counter::PerAccount,
            Self::MaxJobs => Counter::PerAssociation,
            _ => Counter::Shared,
        }
    }
}

/// What a limit is set on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum SetOn {
    /// The job's association, or an account above it.
    #[default]
    Association,
    /// The job's QOS.
    JobQos,
    /// The QOS of the job's partition.
    PartitionQos,
}

/// A limit that is set on something that a job counts in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SetLimit {
    /// Its name.
    pub kind: LimitKind,
    /// Where it is set.
    pub on: SetOn,
    /// The resource, if its measure has one.
    pub resource: u32,
    /// Output: whether the job only counts in it, as in [`LimitUse`](crate::LimitUse).
    pub is_exempt: bool,
}

/// Settles which limits a job is checked against. List those of associations from the job's own
/// upwards. `over_partition` is the flag `OverPartQOS` of the job's QOS.
pub fn select_limits(limits: &mut [SetLimit], over_partition: bool) {
    let leader = if over_partition { SetOn::JobQos } else { SetOn::PartitionQos };
    for index in 0..limits.len() {
        let Some(&own) = limits.get(index) else { return };
        let replaces = |(place, other): (usize, &SetLimit)| {
            let is_alike = other.kind == own.kind
                && (other.resource == own.resource || !own.kind.measure().has_resource());
            match (own.on, other.on) {
                (SetOn::Association, SetOn::Association) => {
                    let is_group = own.kind.measure().is_a_sum() && own.kind != LimitKind::MaxJobs;
                    is_alike && !is_group && place < index
                }
                (SetOn::Association, _) => {
                    let counts_jobs = matches!(
                        other.kind,
                        LimitKind::MaxJobsPerUser | LimitKind::MaxJobsPerAccount
                    );
                    is_alike || (own.kind == LimitKind::MaxJobs && counts_jobs)
                }
                _ => is_alike && own.on != leader && other.on == leader,
            }
        };
        let is_exempt = limits.iter().enumerate().any(replaces);
        limits.get_mut(index).into_iter().for_each(|own| own.is_exempt = is_exempt);
    }
}
