//! Planning and committing.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use bytemuck::Zeroable;
use schedlet::{
    Decision, Flag, Grant, JobId, NodeId, Placement, Plan, PlanBuffer, PlanOptions, Refusal, Victim,
};

use super::callbacks::{CaseJudgeCallback, JudgeCallback, ScoreCallback, judge, score};
use super::handle::{ClusterForC, change_for, change_in_for, inspect_for};
use super::job_records::JobForC;
use crate::pointers::{answer, array, array_mut, object, optional_array, options};
use crate::spare::check_spare;
use crate::status::{CallError, Failure, Status};

/// The arrays that you lend for a decision to be written in; `SCHEDLET_PLAN_BUFFER` fills it in.
///
/// A job needs a placement for each member, and for each of those a grant for each amount and
/// device. An aligned member needs one more for each zone's part of an amount, and for each word of
/// a zone's cores. A gang with preferred amounts needs twice the grants, and victims include those that
/// are spared in the end. Too few is `SCHEDLET_ERROR_PLAN_FULL`. Any call that is lent the arrays
/// may overwrite them, even one that fails. With a cluster that grows, you may pass null instead.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PlanBufferForC {
    /// Room for placements.
    pub placements: *mut Placement,
    /// Its length.
    pub placements_len: usize,
    /// Room for grants.
    pub grants: *mut Grant,
    /// Its length.
    pub grants_len: usize,
    /// Room for victims.
    pub victims: *mut Victim,
    /// Its length.
    pub victims_len: usize,
}

impl PlanBufferForC {
    #[inline(always)]
    pub(crate) unsafe fn read<'a>(rows: *const Self) -> Result<PlanBuffer<'a>, CallError> {
        unsafe {
            let rows = object(rows)?;
            Ok(PlanBuffer::new(
                array_mut(rows.placements, rows.placements_len)?,
                array_mut(rows.grants, rows.grants_len)?,
                array_mut(rows.victims, rows.victims_len)?,
            ))
        }
    }
}

/// A decision to place a job, which holds nothing until it is committed, or a refusal. Its arrays
/// point into the plan buffer.
#[repr(C)]
pub struct PlanForC {
    /// Whether the job can be placed. If not, only `refusal` is filled in.
    pub placed: Flag,
    /// Why not.
    pub refusal: MaybeUninit<Refusal>,
    /// The job.
    pub job: JobForC,
    /// The running gang whose size it changes; all zeros for a new job.
    pub resizes: JobId,
    /// When it starts.
    pub now: u64,
    /// One for each member, by number.
    pub placements: *const Placement,
    /// Their number.
    pub placements_len: usize,
    /// The grants of all the placements.
    pub grants: *const Grant,
    /// Their number.
    pub grants_len: usize,
    /// Who must yield first, in order.
    pub victims: *const Victim,
    /// Their number.
    pub victims_len: usize,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 8],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 4],
}

impl From<Decision<Plan<'_>>> for PlanForC {
    #[inline(always)]
    fn from(decision: Decision<Plan<'_>>) -> Self {
        let plan = decision.unwrap_or_default();
        Self {
            placed: decision.is_ok().into(),
            refusal: MaybeUninit::new(decision.err().unwrap_or_default()),
            job: (&plan.job).into(),
            resizes: plan.resizes,
            now: plan.now,
            placements: plan.placements.as_ptr(),
            placements_len: plan.placements.len(),
            grants: plan.grants.as_ptr(),
            grants_len: plan.grants.len(),
            victims: plan.victims.as_ptr(),
            victims_len: plan.victims.len(),
            spare: [0; _],
            spare_lists: [0; _],
        }
    }
}

impl PlanForC {
    #[inline(always)]
    unsafe fn read<'a>(plan: *const Self) -> Result<Plan<'a>, CallError> {
        unsafe {
            let plan = object(plan)?;
            if !plan.placed.is_set() {
                return Err(CallError::NotPlaced);
            }
            check_spare(&plan.spare, &plan.spare_lists)?;
            Ok(Plan {
                job: JobForC::read(&plan.job)?,
                resizes: plan.resizes,
                now: plan.now,
                placements: array(plan.placements, plan.placements_len)?,
                grants: array(plan.grants, plan.grants_len)?,
                victims: array(plan.victims, plan.victims_len)?,
            })
        }
    }
}

/// What you can ask of one plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PlanOptionsForC {
    /// `sizeof` this struct.
    pub size: u32,
    /// Whether to refuse rather than evict.
    pub never_evict: Flag,
    /// The only nodes that may be used; null for any.
    pub only: *const NodeId,
    /// Their number.
    pub only_len: usize,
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
unsafe impl Zeroable for PlanOptionsForC {}

impl PlanOptionsForC {
    const FIRST_SIZE: usize = 8 + 6 * size_of::<usize>();

    #[inline(always)]
    pub(super) unsafe fn lend<T>(
        given: *const Self,
        body: impl FnOnce(&mut PlanOptions<'_>) -> schedlet::Result<T>,
    ) -> Result<T, Failure> {
        unsafe {
            let given = options(given, Self::FIRST_SIZE)?;
            let (mut score, mut judge) =
                (score(given.score, given.user), judge(given.judge, given.case_judge, given.user));
            Ok(body(&mut PlanOptions {
                only: optional_array(given.only, given.only_len)?,
                never_evict: given.never_evict.is_set(),
                score: score.as_mut().map(|score| score as _),
                judge: judge.as_mut().map(|judge| judge as _),
            })?)
        }
    }
}

/// Finds the best place for a job, evicting if it must and may. It changes no later answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_plan(
    cluster: *mut ClusterForC,
    job: *const JobForC,
    now: u64,
    options: *const PlanOptionsForC,
    rows: *const PlanBufferForC,
    plan: *mut PlanForC,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, plan, |cluster, rows| {
            let job = &JobForC::read(job)?;
            PlanOptionsForC::lend(options, |options| {
                cluster.plan_with(job, now, options, rows).map(PlanForC::from)
            })
        })
    }
}

/// Plans a lone job in the free room of one node.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_plan_on(
    cluster: *mut ClusterForC,
    node: NodeId,
    job: *const JobForC,
    now: u64,
    rows: *const PlanBufferForC,
    plan: *mut PlanForC,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, plan, |cluster, rows| {
            Ok(cluster.plan_on(node, &JobForC::read(job)?, now, rows)?.into())
        })
    }
}

/// Plans for a running gang of like members to have `size` of them. To grow, the plan has the new
/// members' placements. To shrink, its victims are the gang's own newest members.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_plan_resize(
    cluster: *mut ClusterForC,
    id: JobId,
    size: u32,
    now: u64,
    options: *const PlanOptionsForC,
    rows: *const PlanBufferForC,
    plan: *mut PlanForC,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, plan, |cluster, rows| {
            PlanOptionsForC::lend(options, |options| {
                cluster.plan_resize(id, size, now, options, rows).map(PlanForC::from)
            })
        })
    }
}

/// Evicts a plan's victims at once and starts its job, or fails with `SCHEDLET_ERROR_STALE_PLAN`
/// if it no longer fits or names something that has changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_commit(
    cluster: *mut ClusterForC,
    plan: *const PlanForC,
    id: *mut JobId,
) -> Status {
    unsafe { change_for(cluster, id, |cluster| Ok(cluster.commit(&PlanForC::read(plan)?)?)) }
}

/// Plans and commits in one step. If the job is refused, `id` is all zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_place(
    cluster: *mut ClusterForC,
    job: *const JobForC,
    now: u64,
    options: *const PlanOptionsForC,
    rows: *const PlanBufferForC,
    plan: *mut PlanForC,
    id: *mut JobId,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, id, |cluster, rows| {
            let job = JobForC::read(job)?;
            let mut placed = JobId::default();
            answer(plan, || {
                PlanOptionsForC::lend(options, |options| {
                    let decision = cluster.place_with(&job, now, options, rows)?;
                    let decision = decision.inspect(|(id, _)| placed = *id);
                    Ok(decision.map(|(_, plan)| plan).into())
                })
            })?;
            Ok(placed)
        })
    }
}

/// Reads where the rows of a cluster that grows now are, such as for the victims of a lost node.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_own_rows(
    cluster: *const ClusterForC,
    rows: *mut PlanBufferForC,
) -> Status {
    unsafe {
        inspect_for(cluster, rows, |_| {
            Ok(object(cluster)?.heap.as_ref().ok_or(CallError::NotGrowing)?.rows)
        })
    }
}
