//! Jobs that wait in a cluster, and the rounds that start them.

use core::ffi::{c_char, c_void};

use bytemuck::Zeroable;
use schedlet::{
    Flag, Grant, JobId, LongRound, Measure, NodeId, Order, Placement, Round, RoundOptions,
    RoundSettings, Shortage, Victim, Wait, WaitReason,
};

use super::callbacks::{CaseJudgeCallback, JudgeCallback, ScoreCallback, judge, score};
use super::handle::{ClusterForC, change, change_for, change_in_for, inspect};
use super::job_records::JobForC;
use super::levels::DomainRoomForC;
use super::plan::PlanBufferForC;
use crate::pointers::{self, answer, object, write_options};
use crate::status::{CallError, Failure, OK, Status, call};

/// In place of a time: there is none.
pub const NO_TIME: u64 = 0xFFFF_FFFF_FFFF_FFFF;

/// The depth of backfill at which every waiting job is promised a start.
pub const DEPTH_ALL: u32 = 0xFFFF_FFFF;

/// How rounds decide. Unless a field says otherwise, 0 is "no limit" or "off". The default times
/// suit a tick of one second.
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
    /// Past use counts in the fair order as much as present use, and halves in this time. Under the
    /// multifactor order, billed usage halves in this time, and at 0 never fades.
    pub half_life_ticks: u64,
    /// A job that has waited this long goes before all ranks. Under the order "smallest", 0 is two
    /// days. The multifactor order does not use it.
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
    /// How many blocked jobs that compete for nodes are promised a start. Default: 1, which is EASY
    /// backfilling. `SCHEDLET_DEPTH_ALL` is conservative backfilling.
    pub depth: u32,
    /// Makes `starved_ticks` 0.
    pub no_starved_wait: Flag,
    /// Makes `owed_ticks` 0, so that no eviction for a share waits.
    pub no_owed_wait: Flag,
    /// Leave it 0.
    pub reserved: u32,
    /// Once a queue has been owed and held less than half its share for this long, it evicts
    /// whatever that costs. Default: 3,600.
    pub starved_ticks: u64,
    /// The same, once it has been owed for this long. Default: 21,600.
    pub owed_ticks: u64,
    /// How long a job that found no victims for its queue's share waits before it looks again.
    /// Default: 60.
    pub retry_ticks: u64,
    /// The time between passes, at which priorities are worked out anew and the time that jobs have run
    /// comes off the limits that count it. This and the later fields are read only if `size` is set.
    /// Default: 300.
    pub period_ticks: u64,
    /// The time of any one pass.
    pub period_offset_ticks: u64,
    /// Under the multifactor order, the wait after which a job gains no more points. Default: 604,800.
    pub age_max_ticks: u64,
    /// The points that a job has once it has waited that long. Default: 1,000.
    pub age_weight: u32,
    /// The points of the leaf that is first in Fair Tree. Default: 10,000.
    pub fair_share_weight: u32,
    /// Makes `age_max_ticks` 0, so that age gives no points.
    pub no_age_max: Flag,
    /// Makes `age_weight` 0.
    pub no_age_weight: Flag,
    /// Makes `fair_share_weight` 0.
    pub no_fair_share_weight: Flag,
    /// Lets later jobs start under a limit or cap while an earlier one waits for it, as in Slurm.
    /// Otherwise they wait too, so that small jobs cannot keep a large one out.
    pub overtake_limited: Flag,
}

impl RoundSettingsForC {
    const FIRST_SIZE: usize = 96;

    pub(crate) unsafe fn read(settings: *const Self) -> Result<RoundSettings, CallError> {
        let given = unsafe { pointers::options(settings, Self::FIRST_SIZE) }?;
        let usual = RoundSettings::default();
        Ok(RoundSettings {
            depth: match given.depth {
                0 => usual.depth,
                DEPTH_ALL => 0,
                depth => depth,
            },
            starved_ticks: unless(
                given.no_starved_wait,
                or(given.starved_ticks, usual.starved_ticks),
            ),
            owed_ticks: unless(given.no_owed_wait, or(given.owed_ticks, usual.owed_ticks)),
            retry_ticks: or(given.retry_ticks, usual.retry_ticks),
            order: Order::from_repr(given.order).ok_or(CallError::BadEnum)?,
            backfill: !given.no_backfill.is_set(),
            preempt: !given.no_preempt.is_set(),
            half_life_ticks: given.half_life_ticks,
            ageing_ticks: given.ageing_ticks,
            avoid_ticks: unless(given.no_avoid, or(given.avoid_ticks, usual.avoid_ticks)),
            look_back: given.look_back,
            starts_max: given.starts_max,
            evictions_max: given.evictions_max,
            overtake_limited: given.overtake_limited.is_set(),
            period_ticks: or(given.period_ticks, usual.period_ticks),
            period_offset_ticks: given.period_offset_ticks,
            age_max_ticks: unless(given.no_age_max, or(given.age_max_ticks, usual.age_max_ticks)),
            age_weight: unless(given.no_age_weight, or(given.age_weight, usual.age_weight)),
            fair_share_weight: unless(
                given.no_fair_share_weight,
                or(given.fair_share_weight, usual.fair_share_weight),
            ),
        })
    }
}

fn or<T: Default + PartialEq>(given: T, default: T) -> T {
    if given == T::default() { default } else { given }
}

fn unless<T: Default>(is_off: Flag, number: T) -> T {
    if is_off.is_set() { T::default() } else { number }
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
            depth: if settings.depth == 0 { DEPTH_ALL } else { settings.depth },
            no_starved_wait: (settings.starved_ticks == 0).into(),
            no_owed_wait: (settings.owed_ticks == 0).into(),
            reserved: 0,
            starved_ticks: settings.starved_ticks,
            owed_ticks: settings.owed_ticks,
            retry_ticks: settings.retry_ticks,
            period_ticks: settings.period_ticks,
            period_offset_ticks: settings.period_offset_ticks,
            age_max_ticks: settings.age_max_ticks,
            age_weight: settings.age_weight,
            fair_share_weight: settings.fair_share_weight,
            no_age_max: (settings.age_max_ticks == 0).into(),
            no_age_weight: (settings.age_weight == 0).into(),
            no_fair_share_weight: (settings.fair_share_weight == 0).into(),
            overtake_limited: settings.overtake_limited.into(),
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
    /// Passed to every callback.
    pub user: *mut c_void,
    /// A judge that sees the whole case. It is asked in place of `judge`.
    pub case_judge: CaseJudgeCallback,
}

// SAFETY: it holds only integers and pointers that may be null.
unsafe impl Zeroable for RoundOptionsForC {}

const OPTIONS_FIRST_SIZE: usize = 8 + 4 * size_of::<usize>();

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

/// What a job would pass: a limit, a cap, a pool's size, or what the node that comes
/// nearest has. Devices are counted in thousandths.
#[repr(C)]
pub struct ShortageForC {
    /// How much there is.
    pub limit: u64,
    /// How much of that is taken. Against a cap or limit, bookings count too.
    pub used: u64,
    /// How much the job needs: in all against a cap or limit, and otherwise for one member.
    pub asked: u64,
    /// The resource, if the wait's `measure` has one.
    pub resource: u32,
    /// It is 0.
    pub reserved: u32,
}

/// Why a job waits. `schedlet_cluster_explain` says more about "never" and "no room".
#[repr(C)]
pub struct WaitForC {
    /// The reason.
    pub reason: WaitReason,
    /// The reason in words. The text is static; `schedlet_cluster_why_waiting_text` adds the rest.
    pub message: *const c_char,
    /// When it could start if running jobs end at their time limits and no other starts first,
    /// which for a job with a booking is a promise. Behind another job's booking, it is when that
    /// job starts. `SCHEDLET_NO_TIME` if no time limit settles that.
    pub expected_start: u64,
    /// What there is too little of.
    pub shortage: ShortageForC,
    /// The key of the job that it waits for: one that has a booking, is ahead of it under a cap or
    /// limit, is the last in view, or has yet to exit.
    pub other_job: u64,
    /// The key of a window that is in its way.
    pub window: u64,
    /// Whether `shortage` is filled in.
    pub has_shortage: Flag,
    /// Whether `other_job` is.
    pub has_other_job: Flag,
    /// Whether `window` is.
    pub has_window: Flag,
    /// What `shortage` counts.
    pub measure: Measure,
    /// The key of the limit that holds it.
    pub limit: u64,
    /// The key of the queue whose cap holds it.
    pub queue: u64,
    /// Whether `limit` is filled in.
    pub has_limit: Flag,
    /// Whether `queue` is.
    pub has_queue: Flag,
    /// What its topology leaves room for.
    pub domain: DomainRoomForC,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 4],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 4],
}

impl From<Wait> for WaitForC {
    fn from(
        Wait { reason, expected_start, shortage, other_job, window, limit, queue, domain }: Wait,
    ) -> Self {
        let Shortage { measure, resource, limit: most, used, asked } = shortage.unwrap_or_default();
        Self {
            reason,
            message: reason.message().as_ptr(),
            expected_start: expected_start.unwrap_or(NO_TIME),
            shortage: ShortageForC { limit: most, used, asked, resource, reserved: 0 },
            other_job: other_job.unwrap_or(0),
            window: window.unwrap_or(0),
            has_shortage: shortage.is_some().into(),
            has_other_job: other_job.is_some().into(),
            has_window: window.is_some().into(),
            measure,
            limit: limit.unwrap_or(0),
            queue: queue.unwrap_or(0),
            has_limit: limit.is_some().into(),
            has_queue: queue.is_some().into(),
            domain: domain.into(),
            spare: [0; _],
            spare_lists: [0; _],
        }
    }
}

/// Sets how rounds decide. Null means the defaults. The next round looks at every waiting job.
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
    call(|| unsafe {
        let handle = object(cluster)?;
        answer(round, || {
            let given = pointers::options(options, OPTIONS_FIRST_SIZE)?;
            let (mut score, mut judge) =
                (score(given.score, given.user), judge(given.judge, given.case_judge, given.user));
            let options = &mut RoundOptions {
                budget: given.budget,
                score: score.as_mut().map(|score| score as _),
                judge: judge.as_mut().map(|judge| judge as _),
            };
            let mut round = LongRound::default();
            let done = handle.change_in(rows, |it, rows| Ok(round.go_on(it, now, options, rows)?));
            let error = done.err().map(Failure::of_kernel).transpose()?;
            Ok(round.outcome(error, handle.rows(rows)?)?.into())
        })
    })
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
        change_in_for(cluster, rows, wait, |cluster, rows| {
            Ok(cluster.why_waiting(id, rows)?.into())
        })
    }
}
