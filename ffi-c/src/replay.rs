//! The C face of [`schedlet::replay`].

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "a block without a comment only hands on pointers that the C caller vouches for"
)]

use core::ffi::c_void;

use bytemuck::Zeroable;
use schedlet::replay::{History, Observer, Policy, Replay, ReplayOptions, ReplaySettings, Stint};
use schedlet::{Cluster, QueueId, Round};

use crate::cluster::callbacks::{CaseJudgeCallback, JudgeCallback, ScoreCallback, judge, score};
use crate::cluster::handle::{ClusterForC, change_for, change_in_for, inspect_for};
use crate::cluster::plan::PlanBufferForC;
use crate::cluster::rounds::RoundForC;
use crate::guarded::Guarded;
use crate::pointers::{self, answer, array_mut, handle_and_storage, handle_bytes, object};
use crate::replay_records::{GivenTrace, SummaryForC, TraceForC};
use crate::status::{CallError, Failure, Status, call};

/// A replay in progress.
pub struct ReplayForC(Guarded<Replay<'static>>);

/// How a replay runs. The rest of the cluster's round settings stay as they are.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct ReplaySettingsForC {
    /// `sizeof` this struct.
    pub size: u32,
    /// The order of jobs: a `schedlet_policy`.
    pub policy: u32,
    /// How long an evicted job takes to exit.
    pub exit_ticks: u64,
    /// The length of a second. Default: 1.
    pub ticks_per_second: u32,
    /// Leave it 0.
    pub reserved: u32,
    /// How often a preemptible job saves its work, to go on from there if stopped; 0 for never.
    pub checkpoint_ticks: u64,
}

impl ReplaySettingsForC {
    const FIRST_SIZE: usize = 24;

    unsafe fn read(settings: *const Self) -> Result<ReplaySettings, CallError> {
        let given = unsafe { pointers::options(settings, Self::FIRST_SIZE) }?;
        Ok(ReplaySettings {
            policy: Policy::from_repr(given.policy).ok_or(CallError::BadEnum)?,
            ticks_per_second: match given.ticks_per_second {
                0 => ReplaySettings::default().ticks_per_second,
                ticks => ticks,
            },
            exit_ticks: given.exit_ticks,
            checkpoint_ticks: given.checkpoint_ticks,
            ..ReplaySettings::default()
        })
    }
}

/// What you can ask of one call of `schedlet_replay_run`. Any callback may be null.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReplayOptionsForC {
    /// `sizeof` this struct.
    pub size: u32,
    /// The most rounds to make; 0 for no limit.
    pub budget: u32,
    /// A time past which the clock is not to move; 0 for none.
    pub until: u64,
    /// A score in place of the cluster's.
    pub score: ScoreCallback,
    /// Your say in who is evicted.
    pub judge: JudgeCallback,
    /// A round has decided. Job keys are indexes in the trace.
    pub round: Option<unsafe extern "C" fn(user: *mut c_void, now: u64, round: *const RoundForC)>,
    /// A stint has ended.
    pub stint: Option<unsafe extern "C" fn(user: *mut c_void, stint: *const Stint)>,
    /// The cluster will stay as it is from `now` until `until`. Read it through `cluster`, which
    /// lasts for this call, and do not change it.
    pub settled: Option<
        unsafe extern "C" fn(user: *mut c_void, now: u64, until: u64, cluster: *mut ClusterForC),
    >,
    /// Passed to every callback.
    pub user: *mut c_void,
    /// A judge that sees the whole case. It is asked in place of `judge`.
    pub case_judge: CaseJudgeCallback,
}

// SAFETY: it holds only integers and pointers that may be null.
unsafe impl Zeroable for ReplayOptionsForC {}

const OPTIONS_FIRST_SIZE: usize = 16 + 7 * size_of::<usize>();

/// Callbacks that the caller has vouched for, and the handle of the cluster that they watch.
struct Watcher<'w>(ReplayOptionsForC, &'w ClusterForC);

impl Observer for Watcher<'_> {
    fn round(&mut self, now: u64, round: &Round<'_>) {
        if let Some(callback) = self.0.round {
            unsafe { callback(self.0.user, now, &(*round).into()) }
        }
    }

    fn stint(&mut self, stint: &Stint) {
        if let Some(callback) = self.0.stint {
            unsafe { callback(self.0.user, stint) }
        }
    }

    fn settled(&mut self, now: u64, until: u64, cluster: &mut Cluster<'_>) {
        if let Some(callback) = self.0.settled {
            self.1.show(cluster, |cluster| unsafe { callback(self.0.user, now, until, cluster) });
        }
    }
}

/// Gives the length of a buffer that holds a replay of this trace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_replay_bytes(
    cluster: *const ClusterForC,
    trace: *const TraceForC,
    bytes: *mut usize,
) -> Status {
    unsafe {
        inspect_for(cluster, bytes, |cluster| {
            let storage = GivenTrace::read(trace)?.bytes(cluster);
            Ok(storage.saturating_add(handle_bytes::<ReplayForC>()))
        })
    }
}

/// Prepares in `buffer` to replay a trace on a cluster that has no jobs, and sets the cluster's
/// order of rounds. `histories` needs a row for each arrival, and is filled in as the replay runs.
/// It and the trace's node events must last as long as the replay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_replay_init(
    buffer: *mut c_void,
    buffer_len: usize,
    cluster: *mut ClusterForC,
    trace: *const TraceForC,
    settings: *const ReplaySettingsForC,
    histories: *mut History,
    histories_len: usize,
    replay: *mut *mut ReplayForC,
) -> Status {
    unsafe {
        change_for(cluster, replay, |cluster| {
            let (trace, settings) = (GivenTrace::read(trace)?, ReplaySettingsForC::read(settings)?);
            let (handle, mut storage) = handle_and_storage(buffer, buffer_len)?;
            let histories = array_mut(histories, histories_len)?;
            let trace = trace.convert(&mut storage)?;
            let replay = Replay::new(storage, cluster, trace, histories, &settings)?;
            let handle = handle.write(ReplayForC(Guarded::new(replay)));
            handle.0.open();
            Ok(handle)
        })
    }
}

/// Goes on to the end or the time given, and says whether it got there within its budget. After an
/// error for a full table or buffer, it can go on with a larger copy of the cluster or more rows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_replay_run(
    replay: *mut ReplayForC,
    cluster: *mut ClusterForC,
    options: *const ReplayOptionsForC,
    rows: *const PlanBufferForC,
    ended: *mut bool,
) -> Status {
    let handle = cluster;
    unsafe {
        change_in_for(cluster, rows, ended, |cluster, rows| {
            let given = pointers::options(options, OPTIONS_FIRST_SIZE)?;
            let (mut score, mut judge) =
                (score(given.score, given.user), judge(given.judge, given.case_judge, given.user));
            let is_watched =
                given.round.is_some() || given.stint.is_some() || given.settled.is_some();
            let mut watcher = Watcher(given, object(handle)?);
            let mut options = ReplayOptions {
                budget: given.budget,
                until: (given.until > 0).then_some(given.until),
                score: score.as_mut().map(|score| score as _),
                judge: judge.as_mut().map(|judge| judge as _),
                observer: is_watched.then_some(&mut watcher),
            };
            object(replay)?.0.change(|replay| Ok(replay.run(cluster, &mut options, rows)?))
        })
    }
}

unsafe fn read<T>(
    replay: *const ReplayForC,
    body: impl FnOnce(&Replay<'_>) -> schedlet::Result<T>,
) -> Result<T, Failure> {
    unsafe { object(replay) }?.0.inspect(|replay| Ok(body(replay)?))
}

/// Reads the time on the virtual clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_replay_now(replay: *const ReplayForC, now: *mut u64) -> Status {
    call(|| unsafe { answer(now, || read(replay, |replay| Ok(replay.now()))) })
}

/// Reads the figures so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_replay_summary(
    replay: *const ReplayForC,
    summary: *mut SummaryForC,
) -> Status {
    call(|| unsafe { answer(summary, || read(replay, |replay| Ok(replay.summary().into()))) })
}

/// Reads the part of a resource that went into runs which finished, over the summary's span: those
/// of one queue, or of all if `queue` is null. Nodes count as there even while they are down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_replay_utilisation(
    replay: *const ReplayForC,
    cluster: *const ClusterForC,
    resource: u32,
    queue: *const QueueId,
    utilisation: *mut f64,
) -> Status {
    unsafe {
        inspect_for(cluster, utilisation, |cluster| {
            let queue = (!queue.is_null()).then(|| object(queue)).transpose()?;
            read(replay, |replay| replay.utilisation(cluster, resource, queue.copied()))
        })
    }
}

/// As `schedlet_replay_utilisation`, for the runs that were cut short.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_replay_lost_utilisation(
    replay: *const ReplayForC,
    cluster: *const ClusterForC,
    resource: u32,
    queue: *const QueueId,
    utilisation: *mut f64,
) -> Status {
    unsafe {
        inspect_for(cluster, utilisation, |cluster| {
            let queue = (!queue.is_null()).then(|| object(queue)).transpose()?;
            read(replay, |replay| replay.lost_utilisation(cluster, resource, queue.copied()))
        })
    }
}

/// Reads the share of the cluster that a queue's finished runs used: that of its dominant
/// resource.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_replay_share(
    replay: *const ReplayForC,
    cluster: *const ClusterForC,
    queue: QueueId,
    share: *mut f64,
) -> Status {
    unsafe {
        inspect_for(cluster, share, |cluster| read(replay, |replay| replay.share(cluster, queue)))
    }
}
