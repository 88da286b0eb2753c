//! A job's multifactor priority, term by term, and its billing rate.

/// The settings of `priority/multifactor`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PrioritySettings {
    /// `PriorityWeightAge`.
    pub age_weight: u32,
    /// `PriorityWeightFairshare`.
    pub fair_share_weight: u32,
    /// `PriorityWeightJobSize`.
    pub job_size_weight: u32,
    /// `PriorityWeightPartition`.
    pub partition_weight: u32,
    /// `PriorityWeightQOS`.
    pub qos_weight: u32,
    /// `PriorityWeightAssoc`.
    pub association_weight: u32,
    /// `PriorityFavorSmall`.
    pub favor_small: bool,
    /// The flag `SMALL_RELATIVE_TO_TIME`.
    pub size_relative_to_time: bool,
    /// The flag `NO_NORMAL_PART`.
    pub raw_partition: bool,
    /// The flag `NO_NORMAL_QOS`.
    pub raw_qos: bool,
    /// The flag `NO_NORMAL_ASSOC`.
    pub raw_association: bool,
    /// The flag `NO_NORMAL_TRES`.
    pub raw_resources: bool,
}

/// A value, and what it is divided by. A divisor of 0 gives 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Factor {
    /// The job's own.
    pub value: f64,
    /// The total, or the largest of any.
    pub divisor: f64,
}

impl Factor {
    fn get(self, is_raw: bool) -> f64 {
        match self.divisor {
            _ if is_raw => self.value,
            0.0 => 0.0,
            divisor => self.value / divisor,
        }
    }
}

/// One resource of `PriorityWeightTRES`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct ResourceFactor {
    /// Its weight.
    pub weight: f64,
    /// The job's amount, over its partition's total.
    pub factor: Factor,
}

/// What a job's priority depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct JobFacts {
    /// How long it has been eligible, over `PriorityMaxAge`.
    pub age: Factor,
    /// Its association's rank, over the number of users' associations.
    pub fair_share: Factor,
    /// Its nodes, over the cluster's.
    pub nodes: Factor,
    /// Its CPUs, over the cluster's.
    pub cpus: Factor,
    /// Its partition's `PriorityJobFactor`, over the largest.
    pub partition: Factor,
    /// The priority of its QOS, over the largest.
    pub qos: Factor,
    /// The priority of its association, over the largest.
    pub association: Factor,
    /// Its time limit in minutes; 0 for none.
    pub minutes: f64,
    /// What is taken off its priority.
    pub nice: f64,
}

/// The weighted terms of a priority, as `sprio` shows them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct PriorityTerms {
    /// For its age.
    pub age: f64,
    /// For its fair share.
    pub fair_share: f64,
    /// For its size.
    pub job_size: f64,
    /// For its partition.
    pub partition: f64,
    /// For its QOS.
    pub qos: f64,
    /// For its association.
    pub association: f64,
    /// For all of its resources.
    pub resources: f64,
    /// Their sum less its nice value, rounded down and at least 1.
    pub priority: u32,
    /// The [`Job::rank`](crate::Job::rank) that stands for all but its age and its fair share, which
    /// rounds add.
    pub rank: i32,
}

/// A job's priority.
pub fn priority(
    settings: &PrioritySettings,
    job: &JobFacts,
    resources: &[ResourceFactor],
) -> PriorityTerms {
    let (nodes, cpus) = (job.nodes.get(false), job.cpus.get(false));
    let size = match settings.size_relative_to_time {
        true => Factor { value: nodes.max(cpus), divisor: job.minutes }.get(false),
        false => nodes.midpoint(cpus),
    };
    let size = if settings.favor_small { 1.0 - size } else { size }.clamp(0.0, 1.0);
    let [age, fair_share, job_size, partition, qos, association] = [
        (settings.age_weight, job.age.get(false).clamp(0.0, 1.0)),
        (settings.fair_share_weight, job.fair_share.get(false)),
        (settings.job_size_weight, size),
        (settings.partition_weight, job.partition.get(settings.raw_partition)),
        (settings.qos_weight, job.qos.get(settings.raw_qos)),
        (settings.association_weight, job.association.get(settings.raw_association)),
    ]
    .map(|(weight, factor)| f64::from(weight) * factor);
    let each = resources.iter().map(|own| own.weight * own.factor.get(settings.raw_resources));
    let resources = each.fold(0.0, |sum, term| sum + term);
    let own = job_size + partition + qos + association + resources - job.nice;
    let (priority, rank) = (((age + fair_share + own) as u32).max(1), -libm::floor(own) as i32);
    PriorityTerms {
        age,
        fair_share,
        job_size,
        partition,
        qos,
        association,
        resources,
        priority,
        rank,
    }
}

/// One resource of a partition's `TRESBillingWeights`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Billed {
    /// What the job takes.
    pub amount: f64,
    /// The weight of one unit.
    pub weight: f64,
    /// Whether it belongs to no node, as a licence does.
    pub is_global: bool,
}

/// A job's [`billing`](crate::Job::billing) rate. Without weights, its CPUs count. `largest_only` is
/// the flag `MAX_TRES`, and `usage_factor` is that of its QOS.
pub fn billing_rate(cpus: f64, weighted: &[Billed], largest_only: bool, usage_factor: f64) -> f64 {
    let (mut sum, mut largest) = (if weighted.is_empty() { cpus } else { 0.0 }, 0.0f64);
    for own in weighted {
        match largest_only && !own.is_global {
            true => largest = largest.max(own.amount * own.weight),
            false => sum += own.amount * own.weight,
        }
    }
    (sum + largest) * usage_factor
}
