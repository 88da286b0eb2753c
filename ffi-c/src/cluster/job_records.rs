//! A job, its seats and its status, with room to grow that the kernel's own forms need not carry.

use schedlet::{Flag, Job, JobState, JobStatus, NodeId, QueueId, RequestId, Seat};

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
    /// Whose share it counts against.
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
    /// Room for later fields. Do not name it.
    pub spare: [u32; 27],
}

impl JobForC {
    #[inline(always)]
    pub(crate) unsafe fn read(job: *const Self) -> Result<Job, CallError> {
        let job = unsafe { object(job) }?;
        check_spare(&job.spare, &[]).map(|()| job.into())
    }
}

impl From<&JobForC> for Job {
    #[inline(always)]
    fn from(job: &JobForC) -> Self {
        let JobForC {
            key,
            request,
            queue,
            priority,
            preemptible,
            time_limit,
            rank,
            members_min,
            access,
            spare: _,
        } = *job;
        Self {
            key,
            request,
            queue,
            priority,
            preemptible,
            time_limit,
            rank,
            members_min,
            access,
            reserved: 0,
        }
    }
}

impl From<&Job> for JobForC {
    #[inline(always)]
    fn from(job: &Job) -> Self {
        let Job {
            key,
            request,
            queue,
            priority,
            preemptible,
            time_limit,
            rank,
            members_min,
            access,
            reserved: _,
        } = *job;
        Self {
            key,
            request,
            queue,
            priority,
            preemptible,
            time_limit,
            rank,
            members_min,
            access,
            spare: [0; _],
        }
    }
}

/// Where one member of a running job is.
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
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 6],
}

impl SeatForC {
    pub(super) unsafe fn read_all(
        seats: *const Self,
        len: usize,
    ) -> Result<impl ExactSizeIterator<Item = Seat>, CallError> {
        let seats = unsafe { array(seats, len) }?;
        seats.iter().try_for_each(|seat| check_spare(&seat.spare, &seat.spare_lists))?;
        Ok(seats.iter().map(|&Self { node, devices, alternative, .. }| Seat {
            node,
            devices,
            alternative,
        }))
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
    /// Room for later fields. Do not name it.
    pub spare: [u32; 20],
}

impl From<JobStatus> for JobStatusForC {
    fn from(JobStatus { spec, started, state, members }: JobStatus) -> Self {
        Self { spec: (&spec).into(), started, state, members, spare: [0; _] }
    }
}
