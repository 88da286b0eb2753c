//! A host's own score, and its say in who is evicted.

use core::ffi::{c_int, c_void};

use schedlet::{
    Case, Error, Flag, JobId, Judge, NodeId, NodeScore, RequestId, Result, ScoreInput, Verdict,
};

use super::job_records::JobForC;
use super::requests::RequestForC;

/// Up to 1,024 nodes on which a request fits. Devices are counted in thousandths, and a pool's
/// figures are the cluster's.
#[repr(C)]
pub struct ScoreInputForC {
    /// The key of the job being planned.
    pub job_key: u64,
    /// The plain request.
    pub request_id: RequestId,
    /// What that request asks for.
    pub request: RequestForC,
    /// The nodes.
    pub nodes: *const NodeId,
    /// Their keys.
    pub keys: *const u64,
    /// Their number.
    pub nodes_len: usize,
    /// The number of resources.
    pub resources: usize,
    /// For each node in turn, what is free of each resource before the job is placed.
    pub free: *const i64,
    /// For each node in turn, what it has of each resource.
    pub capacity: *const i64,
}

/// Writes a score for each node and returns 0. The lowest wins, among the nodes that come nearest
/// to the preferred amounts.
pub type ScoreCallback = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        input: *const ScoreInputForC,
        scores: *mut i64,
    ) -> c_int,
>;

/// What the host says about a job that could be evicted.
#[derive(Default)]
#[repr(C)]
pub struct VerdictForC {
    /// Whether it must not be.
    pub veto: Flag,
    /// Among jobs of its queue and priority, the lowest order yields first.
    pub order: i32,
}

/// Fills in a verdict, which starts zeroed, and returns 0. It may be asked about a job more than
/// once for one plan, and should then give the same answer.
pub type JudgeCallback = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        id: JobId,
        job: *const JobForC,
        verdict: *mut VerdictForC,
    ) -> c_int,
>;

/// A job that could be evicted, as a judge sees it. Later releases may add fields at the end.
#[repr(C)]
pub struct CaseForC {
    /// Its id.
    pub id: JobId,
    /// What it is.
    pub job: *const JobForC,
    /// The job that wants its room.
    pub displacer: *const JobForC,
    /// How long it has run since it last started.
    pub ran_ticks: u64,
    /// How often it has been evicted before.
    pub evictions: u32,
}

/// As `schedlet_judge_callback`, for a judge that needs the whole case.
pub type CaseJudgeCallback = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        candidate: *const CaseForC,
        verdict: *mut VerdictForC,
    ) -> c_int,
>;

pub(super) fn succeeded(code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::CallbackFailed) }
}

/// The caller vouches that the callback may be called with `user` while the result lives.
pub(crate) unsafe fn score(callback: ScoreCallback, user: *mut c_void) -> Option<impl NodeScore> {
    let callback = callback?;
    Some(move |input: &ScoreInput<'_>, scores: &mut [i64]| {
        let input = ScoreInputForC {
            job_key: input.job_key,
            request_id: input.request_id,
            request: input.request.into(),
            nodes: input.nodes.as_ptr(),
            keys: input.keys.as_ptr(),
            nodes_len: input.nodes.len(),
            resources: input.resources,
            free: input.free.as_ptr(),
            capacity: input.capacity.as_ptr(),
        };
        succeeded(unsafe { callback(user, &input, scores.as_mut_ptr()) })
    })
}

/// As [`score`].
pub(crate) unsafe fn judge(
    of_job: JudgeCallback,
    of_case: CaseJudgeCallback,
    user: *mut c_void,
) -> Option<impl Judge> {
    (of_job.is_some() || of_case.is_some()).then_some(move |case: &Case<'_>| {
        let (&Case { id, ran_ticks, evictions, .. }, job) = (case, &JobForC::from(case.job));
        let mut verdict = VerdictForC::default();
        if let Some(callback) = of_case {
            let displacer = &JobForC::from(case.displacer);
            let case = CaseForC { id, job, displacer, ran_ticks, evictions };
            succeeded(unsafe { callback(user, &case, &mut verdict) })?;
        } else if let Some(callback) = of_job {
            succeeded(unsafe { callback(user, id, job, &mut verdict) })?;
        }
        Ok(if verdict.veto.is_set() { Verdict::Veto } else { Verdict::Order(verdict.order) })
    })
}
