//! How nodes are chosen, and who yields.

use bytemuck::Zeroable;
use schedlet::{FairnessTest, Flag, Ranking, Rules, Score};

use super::handle::{ClusterForC, change, inspect, inspect_for};
use crate::pointers::{options, write_options};
use crate::status::{CallError, Status, call};

/// The stages of preemption.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct RulesForC {
    /// `sizeof` this struct.
    pub size: u32,
    /// How nodes are compared: a `schedlet_ranking`.
    pub ranking: u32,
    /// When equal priorities yield: a `schedlet_fairness_test`.
    pub test: u32,
    /// The percentage by which the test's gain must exceed its loss.
    pub improvement_min_percent: u32,
    /// How long a job runs before it can be evicted.
    pub run_min_ticks: u64,
    /// Evicts even the victims that the finished plan can do without.
    pub no_spare: Flag,
    /// Does not try a gang that is left unplaced again in other orders, and makes each member of
    /// a gang of more than 64 compare the whole cluster.
    pub no_retry: Flag,
    /// Neither shrinks malleable gangs nor evicts preemptible ones.
    pub no_gangs_yield: Flag,
    /// Leave it 0.
    pub reserved: u32,
}

const FIRST_SIZE: usize = 40;

impl From<&Rules> for RulesForC {
    fn from(rules: &Rules) -> Self {
        Self {
            size: 0,
            ranking: rules.ranking as u32,
            test: rules.test as u32,
            improvement_min_percent: rules.improvement_min_percent,
            run_min_ticks: rules.run_min_ticks,
            no_spare: (!rules.spare).into(),
            no_retry: (!rules.retry).into(),
            no_gangs_yield: (!rules.gangs_yield).into(),
            reserved: 0,
        }
    }
}

/// Sets how a node is chosen among those that fit. `score` is a `schedlet_score`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_score(
    cluster: *mut ClusterForC,
    score: u32,
) -> Status {
    unsafe {
        change(cluster, |cluster| {
            cluster.set_score(Score::from_repr(score).ok_or(CallError::BadEnum)?);
            Ok(())
        })
    }
}

/// Reads how a node is chosen among those that fit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_score(
    cluster: *const ClusterForC,
    score: *mut Score,
) -> Status {
    unsafe { inspect_for(cluster, score, |cluster| Ok(cluster.score())) }
}

/// Sets whether searches may use AVX2 where the processor has it. No answer depends on this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_simd(
    cluster: *mut ClusterForC,
    allowed: bool,
) -> Status {
    unsafe {
        change(cluster, |cluster| {
            cluster.set_simd(allowed);
            Ok(())
        })
    }
}

/// Sets the stages of preemption. Null means the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_rules(
    cluster: *mut ClusterForC,
    rules: *const RulesForC,
) -> Status {
    unsafe {
        change(cluster, |cluster| {
            let rules = options(rules, FIRST_SIZE)?;
            cluster.set_rules(&Rules {
                ranking: Ranking::from_repr(rules.ranking).ok_or(CallError::BadEnum)?,
                test: FairnessTest::from_repr(rules.test).ok_or(CallError::BadEnum)?,
                improvement_min_percent: rules.improvement_min_percent,
                run_min_ticks: rules.run_min_ticks,
                spare: !rules.no_spare.is_set(),
                retry: !rules.no_retry.is_set(),
                gangs_yield: !rules.no_gangs_yield.is_set(),
            });
            Ok(())
        })
    }
}

/// Reads the stages of preemption.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_rules(
    cluster: *const ClusterForC,
    rules: *mut RulesForC,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_options(rules, FIRST_SIZE, cluster.rules().into())) }
}

/// Fills in the choices of Armada's optimiser. With the first-fit score they give its answers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_rules_armada(rules: *mut RulesForC) -> Status {
    call(|| unsafe { write_options(rules, FIRST_SIZE, (&Rules::armada()).into()) })
}
