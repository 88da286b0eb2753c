//! A job's multifactor priority, term by term, and its billing rate.

use bytemuck::Zeroable;
use schedlet::Flag;
use schedlet::slurm::{
    Billed, JobFacts, PrioritySettings, PriorityTerms, ResourceFactor, billing_rate, priority,
};

use crate::pointers::{answer, array, converted, object, options};
use crate::spare::check_spare;
use crate::status::{CallError, Status, call};

/// The most resources that one billing rate weighs.
pub const SLURM_BILLED_MAX: usize = 256;

/// The settings of `priority/multifactor`. As in Slurm, a weight that is left out is 0.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct SlurmPrioritySettingsForC {
    /// `sizeof` this struct.
    pub size: u32,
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
    pub favor_small: Flag,
    /// The flag `SMALL_RELATIVE_TO_TIME`.
    pub size_relative_to_time: Flag,
    /// The flag `NO_NORMAL_PART`.
    pub raw_partition: Flag,
    /// The flag `NO_NORMAL_QOS`.
    pub raw_qos: Flag,
    /// The flag `NO_NORMAL_ASSOC`.
    pub raw_association: Flag,
    /// The flag `NO_NORMAL_TRES`.
    pub raw_resources: Flag,
}

impl SlurmPrioritySettingsForC {
    const FIRST_SIZE: usize = 52;

    unsafe fn read(settings: *const Self) -> Result<PrioritySettings, CallError> {
        let given = unsafe { options(settings, Self::FIRST_SIZE) }?;
        Ok(PrioritySettings {
            age_weight: given.age_weight,
            fair_share_weight: given.fair_share_weight,
            job_size_weight: given.job_size_weight,
            partition_weight: given.partition_weight,
            qos_weight: given.qos_weight,
            association_weight: given.association_weight,
            favor_small: given.favor_small.is_set(),
            size_relative_to_time: given.size_relative_to_time.is_set(),
            raw_partition: given.raw_partition.is_set(),
            raw_qos: given.raw_qos.is_set(),
            raw_association: given.raw_association.is_set(),
            raw_resources: given.raw_resources.is_set(),
        })
    }
}

/// Works out a job's priority. `resources` has a row for each resource of `PriorityWeightTRES`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_slurm_priority(
    settings: *const SlurmPrioritySettingsForC,
    job: *const JobFacts,
    resources: *const ResourceFactor,
    resources_len: usize,
    terms: *mut PriorityTerms,
) -> Status {
    call(|| unsafe {
        answer(terms, || {
            let settings = SlurmPrioritySettingsForC::read(settings)?;
            Ok(priority(&settings, object(job)?, array(resources, resources_len)?))
        })
    })
}

/// One resource of a partition's `TRESBillingWeights`.
#[repr(C)]
pub struct SlurmBilledForC {
    /// What the job takes.
    pub amount: f64,
    /// The weight of one unit.
    pub weight: f64,
    /// Whether it belongs to no node, as a licence does.
    pub is_global: Flag,
    /// Leave it 0.
    pub reserved: u32,
}

impl SlurmBilledForC {
    fn read(&self) -> Result<Billed, CallError> {
        let Self { amount, weight, is_global, reserved } = *self;
        check_spare(&[reserved], &[])?;
        Ok(Billed { amount, weight, is_global: is_global.is_set() })
    }
}

/// Works out a job's `billing`. Without weights, its CPUs count. `largest_only` is the flag `MAX_TRES`,
/// and `usage_factor` is that of its QOS, which is usually 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_slurm_billing_rate(
    cpus: f64,
    weighted: *const SlurmBilledForC,
    weighted_len: usize,
    largest_only: bool,
    usage_factor: f64,
    rate: *mut f64,
) -> Status {
    call(|| unsafe {
        answer(rate, || {
            let weighted = array(weighted, weighted_len)?;
            let weighted = converted::<_, _, SLURM_BILLED_MAX>(weighted, SlurmBilledForC::read)?;
            Ok(billing_rate(cpus, &weighted, largest_only, usage_factor))
        })
    })
}
