//! What goes into a replay and what comes out, with room to grow.

use schedlet::Cluster;
use schedlet::replay::{Arrival, NodeEvent, Replay, Summary, Trace};

use crate::cluster::job_records::JobForC;
use crate::pointers::{array, checked, object, take_rows};
use crate::spare::check_spare;
use crate::status::{CallError, Failure};

/// One job of a log.
#[repr(C)]
pub struct ArrivalForC {
    /// The job. Its key is replaced by its index in the trace.
    pub job: JobForC,
    /// When it is submitted.
    pub submit: u64,
    /// How long it really runs, at speed 1 and full size. No policy sees this before it ends.
    pub run_time: u64,
    /// Whose it is, for learning run times. Users are numbered from 0, below the number of jobs.
    pub user: u32,
    /// How long after its submission it may first start.
    pub delay_ticks: u32,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 10],
}

impl From<&ArrivalForC> for Arrival {
    fn from(
        &ArrivalForC { ref job, submit, run_time, user, delay_ticks, .. }: &ArrivalForC,
    ) -> Self {
        Self { job: job.into(), submit, run_time, user, delay_ticks }
    }
}

/// What happens to a cluster. Each list is in order of time.
#[repr(C)]
pub struct TraceForC {
    /// The jobs.
    pub arrivals: *const ArrivalForC,
    /// Their number.
    pub arrivals_len: usize,
    /// Failures and repairs.
    pub node_events: *const NodeEvent,
    /// Their number.
    pub node_events_len: usize,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 8],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 12],
}

/// A caller's trace, whose arrivals are not yet in the kernel's form.
pub(crate) struct GivenTrace<'t> {
    arrivals: &'t [ArrivalForC],
    node_events: &'t [NodeEvent],
}

impl<'t> GivenTrace<'t> {
    pub unsafe fn read(trace: *const TraceForC) -> Result<Self, CallError> {
        // SAFETY: the caller vouches for the trace and its arrays.
        unsafe {
            let trace = object(trace)?;
            check_spare(&trace.spare, &trace.spare_lists)?;
            Ok(Self {
                arrivals: array(trace.arrivals, trace.arrivals_len)?,
                node_events: checked(trace.node_events, trace.node_events_len)?,
            })
        }
    }

    /// Enough for the arrivals and the replay's tables, whichever users they name.
    pub fn bytes(&self, cluster: &Cluster<'_>) -> usize {
        let jobs = self.arrivals.len();
        Replay::bytes_for(cluster, jobs, jobs)
            .saturating_add(jobs.saturating_mul(size_of::<Arrival>()))
            .saturating_add(align_of::<Arrival>())
    }

    /// Writes the arrivals at the start of a buffer, and leaves the rest of it.
    pub fn convert(&self, buffer: &mut &'t mut [u8]) -> Result<Trace<'t>, Failure> {
        for arrival in self.arrivals {
            check_spare(&arrival.job.spare, &[])?;
            check_spare(&arrival.spare, &[])?;
        }
        let arrivals = take_rows(buffer, self.arrivals.iter().map(Arrival::from))?;
        Ok(Trace { arrivals, node_events: self.node_events })
    }
}

/// A replay in figures. Waits and slowdowns are those of the jobs that have finished.
#[repr(C)]
pub struct SummaryForC {
    /// The number of jobs that have finished.
    pub finished: u64,
    /// The number that have not.
    pub unfinished: u64,
    /// From the first submission to the last end.
    pub span: u64,
    /// The sum of the waits.
    pub total_wait: u64,
    /// The longest wait.
    pub longest_wait: u64,
    /// The mean wait.
    pub mean_wait: f64,
    /// The mean of max(1, (end − submit) / max(run, 10 seconds)).
    pub bounded_slowdown: f64,
    /// The number of evictions.
    pub evictions: u64,
    /// The number of members that malleable gangs gave up.
    pub shrinks: u64,
    /// The work of runs that were evicted or lost a node, in ticks of the whole cluster.
    pub lost_work: f64,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 28],
}

impl From<Summary> for SummaryForC {
    fn from(summary: Summary) -> Self {
        let Summary {
            finished,
            unfinished,
            span,
            total_wait,
            longest_wait,
            mean_wait,
            bounded_slowdown,
            evictions,
            shrinks,
            lost_work,
        } = summary;
        Self {
            finished,
            unfinished,
            span,
            total_wait,
            longest_wait,
            mean_wait,
            bounded_slowdown,
            evictions,
            shrinks,
            lost_work,
            spare: [0; _],
        }
    }
}
