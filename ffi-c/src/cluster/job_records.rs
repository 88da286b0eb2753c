//! A job, its seats and its status, with room to grow that the kernel's own forms need not carry.

use schedlet::{Flag, Job, JobState, JobStatus, LimitId, NodeId, QueueId, RequestId, Seat};

use super::rounds::NO_TIME;
use crate::pointers::{array, object};
use crate::spare::check_spare;
use crate::status::CallError;

/// Work to be placed. Only `request` is required.
#[repr(C)]
pub struct JobForC {
    /// The host's name for it, which comes back in every result.
    pub key: u64,
    /// What it asks for: a plain request, alternatives or a gang.
    pub request: RequestId,
    /// Whose share it counts against. It must be a leaf.
    pub queue: QueueId,
    /// Larger is more urgent. A job can evict jobs of lower priority.
    pub priority: i32,
    /// Whether it may be evicted.
    pub preemptible: Flag,
    /// The longest that it should run, in ticks at speed 1; 0 if that is unknown.
    pub time_limit: u64,
    /// Among the waiting jobs of its queue and priority, the lowest rank goes first.
    pub rank: i32,
    /// For a malleable gang, the size down to which it may be shrunk for others; otherwise 0.
    pub members_min: u32,
    /// The advance reservation whose room it may use; 0 for none.
    pub access: u32,
    /// Leave it 0.
    pub reserved: u32,
    /// The least time limit with which a round may start it, if it cannot start with its own; 0 for
    /// none. Its placements then say what it is `shortened_to`.
    pub time_limit_min: u64,
    /// The limit, or the group of limits, that it counts in; all zeros for none.
    pub limits: LimitId,
    /// The usage that each tick of its run adds to its queue under the multifactor order. Default: its
    /// cost in thousandths of the cluster.
    pub billing: f32,
    /// Whether `billing` counts even if it is 0.
    pub has_billing: Flag,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 20],
}

impl JobForC {
    #[inline(always)]
    pub(crate) unsafe fn read(job: *const Self) -> Result<Job, CallError> {
        let job = unsafe { object(job) }?;
        check_spare(&job.spare, &[job.reserved as usize]).map(|()| job.into())
    }
}

impl From<&JobForC> for Job {
    #[inline(always)]
    fn from(job: &JobForC) -> Self {
        Self {
            key: job.key,
            request: job.request,
            queue: job.queue,
            priority: job.priority,
            preemptible: job.preemptible.is_set(),
            time_limit: job.time_limit,
            time_limit_min: job.time_limit_min,
            rank: job.rank,
            members_min: job.members_min,
            access: job.access,
            limits: job.limits,
            billing: (job.has_billing.is_set() || job.billing != 0.0).then_some(job.billing),
        }
    }
}

impl From<&Job> for JobForC {
    #[inline(always)]
    fn from(job: &Job) -> Self {
        Self {
            key: job.key,
            request: job.request,
            queue: job.queue,
            priority: job.priority,
            preemptible: job.preemptible.into(),
            time_limit: job.time_limit,
            time_limit_min: job.time_limit_min,
            rank: job.rank,
            members_min: job.members_min,
            access: job.access,
            reserved: 0,
            limits: job.limits,
            billing: job.billing.unwrap_or(0.0),
            has_billing: job.billing.is_some().into(),
            spare: [0; _],
        }
    }
}

/// Where one member of a running job is.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SeatForC {
    /// Its node.
    pub node: NodeId,
    /// A bit for the position of each device that it holds; 0 to let the kernel choose.
    pub devices: u64,
    /// The index of the alternative that it runs as.
    pub alternative: u32,
    /// Leave it 0.
    pub reserved: u32,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 6],
    /// How much it holds of each resource that it asks for. Where that is 0 or not listed, it holds
    /// what it would be granted now, and at least its minimum.
    pub amounts: *const u64,
    /// Their number.
    pub amounts_len: usize,
    /// The numbers of the cores that an aligned member is pinned to; none to let the kernel choose.
    pub cores: *const u32,
    /// Their number.
    pub cores_len: usize,
    /// Room for later pointers and lengths. Do not name it.
    pub spare_lists: [usize; 2],
}

impl SeatForC {
    pub(super) unsafe fn read_all<'s>(
        seats: *const Self,
        len: usize,
    ) -> Result<impl ExactSizeIterator<Item = Seat<'s>>, CallError> {
        let seats = unsafe { array(seats, len) }?;
        let read = |seat: &Self| {
            check_spare(&seat.spare, &seat.spare_lists)?;
            let (Self { node, devices, alternative, .. }, amounts) =
                (*seat, unsafe { array(seat.amounts, seat.amounts_len) }?);
            let cores = unsafe { array(seat.cores, seat.cores_len) }?;
            Ok::<_, CallError>(Seat { node, devices, alternative, amounts, cores })
        };
        seats.iter().try_for_each(|seat| read(seat).map(drop))?;
        Ok(seats.iter().map(move |seat| read(seat).unwrap_or_default()))
    }
}

/// A job that is in the cluster.
#[repr(C)]
pub struct JobStatusForC {
    /// What it is.
    pub spec: JobForC,
    /// When it last started.
    pub started: u64,
    /// Where it is in its life.
    pub state: JobState,
    /// Its placed members, apart from those that were told to exit.
    pub members: u32,
    /// When it was submitted; for a job that you placed or adopted, when it started.
    pub submitted: u64,
    /// The time before which no round starts it.
    pub begin: u64,
    /// While it runs with a time limit, when that is reached; otherwise `SCHEDLET_NO_TIME`. Time
    /// spent suspended does not count.
    pub deadline: u64,
    /// Whether you hold it.
    pub held: Flag,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 13],
}

impl From<JobStatus> for JobStatusForC {
    fn from(status: JobStatus) -> Self {
        Self {
            spec: (&status.spec).into(),
            started: status.started,
            state: status.state,
            members: status.members,
            submitted: status.submitted,
            begin: status.begin,
            deadline: status.deadline.unwrap_or(NO_TIME),
            held: status.held.into(),
            spare: [0; _],
        }
    }
}
