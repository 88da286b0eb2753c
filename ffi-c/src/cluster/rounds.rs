//! Jobs that wait in a cluster, and the rounds that start them.

use core::ffi::{c_char, c_void};

use bytemuck::Zeroable;
use schedlet::{
    Flag, Grant, JobId, NodeId, Order, Placement, Round, RoundOptions, RoundSettings, Victim,
    WaitReason,
};

use super::callbacks::{JudgeCallback, ScoreCallback, judge, score};
use super::handle::{ClusterForC, change, change_for, inspect};
use super::job_records::JobForC;
use super::plan::PlanBufferForC;
use crate::pointers::{self, write_options};
use crate::status::{CallError, OK, Status};

/// In place of a time: there is none.
pub const NO_TIME: u64 = 0xFFFF_FFFF_FFFF_FFFF;

/// How rounds decide. Unless a field says otherwise, 0 is "no limit" or "off".
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct RoundSettingsForC {
    /// `sizeof` this struct.
    pub size: u32,
    /// The order among jobs of one priority: a `schedlet_order`.
    pub order: u32,
    /// Lets no job pass a blocked one, even where it could not delay it.
    pub no_backfill: Flag,
    /// Lets no job evict.
    pub no_preempt: Flag,
    /// Past use counts in the fair order as much as present use, and halves in this time.
    pub half_life_ticks: u64,
    /// A job that has waited this long goes before all ranks.
    pub ageing_ticks: u64,
    /// How long a job avoids a node on which it failed to start. Default: 60.
    pub avoid_ticks: u64,
    /// Lets a job go straight back to a node on which it failed to start.
    pub no_avoid: Flag,
    /// How many of each queue's waiting jobs are looked at.
    pub look_back: u32,
    /// The most jobs that one round starts.
    pub starts_max: u32,
    /// The most victims of one round.
    pub evictions_max: u32,
}

impl RoundSettingsForC {
    const FIRST_SIZE: usize = 56;

    pub(crate) unsafe fn read(settings: *const Self) -> Result<RoundSettings, CallError> {
        let given = unsafe { pointers::options(settings, Self::FIRST_SIZE) }?;
        Ok(RoundSettings {
            order: Order::from_repr(given.order).ok_or(CallError::BadEnum)?,
            backfill: !given.no_backfill.is_set(),
            preempt: !given.no_preempt.is_set(),
            half_life_ticks: given.half_life_ticks,
            ageing_ticks: given.ageing_ticks,
            avoid_ticks: match (given.no_avoid.is_set(), given.avoid_ticks) {
                (true, _) => 0,
                (_, 0) => RoundSettings::default().avoid_ticks,
                (_, ticks) => ticks,
            },
            look_back: given.look_back,
            starts_max: given.starts_max,
            evictions_max: given.evictions_max,
        })
    }
}

impl From<&RoundSettings> for RoundSettingsForC {
    fn from(settings: &RoundSettings) -> Self {
        Self {
            size: 0,
            order: settings.order as u32,
            no_backfill: (!settings.backfill).into(),
            no_preempt: (!settings.preempt).into(),
            half_life_ticks: settings.half_life_ticks,
            ageing_ticks: settings.ageing_ticks,
            avoid_ticks: settings.avoid_ticks,
            no_avoid: (settings.avoid_ticks == 0).into(),
            look_back: settings.look_back,
            starts_max: settings.starts_max,
            evictions_max: settings.evictions_max,
        }
    }
}

/// What you can ask of one call for a round.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RoundOptionsForC {
    /// `sizeof` this struct.
    pub size: u32,
    /// The most jobs to consider; 0 for no limit.
    pub budget: u32,
    /// A score in place of the cluster's.
    pub score: ScoreCallback,
    /// Your say in who is evicted.
    pub judge: JudgeCallback,
    /// Passed to both callbacks.
    pub user: *mut c_void,
}

// SAFETY: it holds only integers and pointers that may be null.
unsafe impl Zeroable for RoundOptionsForC {}

const OPTIONS_FIRST_SIZE: usize = 8 + 3 * size_of::<usize>();

/// What you must do now. All of it has already happened in the cluster. Its arrays point into the
/// plan buffer.
#[repr(C)]
pub struct RoundForC {
    /// The members of the jobs to start, job after job.
    pub placements: *const Placement,
    /// Their number.
    pub placements_len: usize,
    /// The grants of all the placements.
    pub grants: *const Grant,
    /// Their number.
    pub grants_len: usize,
    /// The jobs to evict or shrink. Each holds its room until you confirm that it has exited.
    pub victims: *const Victim,
    /// Their number.
    pub victims_len: usize,
    /// When to call again even if nothing happens meanwhile, or `SCHEDLET_NO_TIME`.
    pub next_call: u64,
    /// The number of jobs considered.
    pub considered: u32,
    /// 0 if the budget ran out or it was interrupted. The next call goes on from there.
    pub finished: Flag,
    /// What ended it early, such as a full buffer, after it had decided something; otherwise
    /// `SCHEDLET_OK`.
    pub interrupted: Status,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 9],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 8],
}

impl From<Round<'_>> for RoundForC {
    fn from(round: Round<'_>) -> Self {
        Self {
            placements: round.placements.as_ptr(),
            placements_len: round.placements.len(),
            grants: round.grants.as_ptr(),
            grants_len: round.grants.len(),
            victims: round.victims.as_ptr(),
            victims_len: round.victims.len(),
            next_call: round.next_call.unwrap_or(NO_TIME),
            considered: round.considered,
            finished: round.finished.into(),
            interrupted: round.interrupted.map_or(OK, |error| error as Status),
            spare: [0; _],
            spare_lists: [0; _],
        }
    }
}

/// Why a job waits. `schedlet_cluster_explain` gives the numbers behind "never" and "no room".
#[repr(C)]
pub struct WaitForC {
    /// The reason.
    pub reason: WaitReason,
    /// The reason in words. The text is static.
    pub message: *const c_char,
    /// When it could start if running jobs end at their time limits and no other starts first,
    /// which for the first in line is a promise. `SCHEDLET_NO_TIME` if no time limit settles that.
    pub expected_start: u64,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 32],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 4],
}

/// Sets how rounds decide. Null means the defaults. It looks at every waiting job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_round_settings(
    cluster: *mut ClusterForC,
    settings: *const RoundSettingsForC,
) -> Status {
    unsafe {
        change(cluster, |cluster| {
            Ok(cluster.set_round_settings(&RoundSettingsForC::read(settings)?)?)
        })
    }
}

/// Reads how rounds decide.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_round_settings(
    cluster: *const ClusterForC,
    settings: *mut RoundSettingsForC,
) -> Status {
    unsafe {
        inspect(cluster, |cluster| {
            write_options(settings, RoundSettingsForC::FIRST_SIZE, cluster.round_settings().into())
        })
    }
}

/// Adds a job that waits until a round starts it. `schedlet_cluster_release` cancels it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_submit(
    cluster: *mut ClusterForC,
    job: *const JobForC,
    now: u64,
    id: *mut JobId,
) -> Status {
    unsafe { change_for(cluster, id, |cluster| Ok(cluster.submit(&JobForC::read(job)?, now)?)) }
}

/// Gives a waiting job another priority and rank. It keeps its time of submission.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_reorder(
    cluster: *mut ClusterForC,
    id: JobId,
    priority: i32,
    rank: i32,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.reorder(id, priority, rank)?)) }
}

/// Starts what can start and evicts what must yield. Call it after anything has happened, and at
/// the last round's `next_call`. Calls at one time with nothing between them end where a single
/// call without a budget would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_round(
    cluster: *mut ClusterForC,
    now: u64,
    options: *const RoundOptionsForC,
    rows: *const PlanBufferForC,
    round: *mut RoundForC,
) -> Status {
    unsafe {
        change_for(cluster, round, |cluster| {
            let given = pointers::options(options, OPTIONS_FIRST_SIZE)?;
            let (mut score, mut judge) =
                (score(given.score, given.user), judge(given.judge, given.user));
            let options = RoundOptions {
                budget: given.budget,
                score: score.as_mut().map(|score| score as _),
                judge: judge.as_mut().map(|judge| judge as _),
            };
            Ok(cluster.round_with(now, options, &mut PlanBufferForC::read(rows)?)?.into())
        })
    }
}

/// Confirms that a round's victim has exited, which frees its room. It waits again; a gang that
/// was only shrunk goes on. `schedlet_cluster_release` is for a victim that is not to run again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_confirm_exit(
    cluster: *mut ClusterForC,
    id: JobId,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.confirm_exit(id)?)) }
}

/// Hands back a job that could not be started on a node. It waits again in its old place, and
/// avoids that node for the settings' `avoid_ticks`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_fail_start(
    cluster: *mut ClusterForC,
    id: JobId,
    node: NodeId,
    now: u64,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.fail_start(id, node, now)?)) }
}

/// Says why a job has not started, as of the latest time given. `rows` is scratch space.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_why_waiting(
    cluster: *mut ClusterForC,
    id: JobId,
    rows: *const PlanBufferForC,
    wait: *mut WaitForC,
) -> Status {
    unsafe {
        change_for(cluster, wait, |cluster| {
            let wait = cluster.why_waiting(id, &mut PlanBufferForC::read(rows)?)?;
            Ok(WaitForC {
                reason: wait.reason,
                message: wait.reason.message().as_ptr(),
                expected_start: wait.expected_start.unwrap_or(NO_TIME),
                spare: [0; _],
                spare_lists: [0; _],
            })
        })
    }
}
