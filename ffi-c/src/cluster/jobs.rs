//! Jobs that are in a cluster.

use schedlet::JobId;

use super::handle::{ClusterForC, change, change_in_for, inspect, inspect_for, inspect_in_for};
use super::job_records::{JobForC, JobStatusForC, SeatForC};
use super::plan::{PlanBufferForC, PlanForC};
use crate::pointers::write_list;
use crate::status::Status;

/// Ends a job, whatever its state: one that has finished, or that is cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_release(cluster: *mut ClusterForC, id: JobId) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.release(id)?)) }
}

/// Adds a job that has run since `started`, with a seat for each member; a gang of like members
/// may have any number. You are believed even if the node is drained, fails a selector, has lost
/// devices or is left over-committed. `started` does not move the clock. `rows`
/// is scratch space.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_adopt(
    cluster: *mut ClusterForC,
    job: *const JobForC,
    started: u64,
    seats: *const SeatForC,
    seats_len: usize,
    rows: *const PlanBufferForC,
    id: *mut JobId,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, id, |tables, rows| {
            let seats = SeatForC::read_all(seats, seats_len)?;
            if (*cluster).grows() && !tables.capacity().rounds {
                // The job must be able to wait again if its node is lost.
                return Err(schedlet::Error::NoRounds.into());
            }
            Ok(tables.adopt_from(&JobForC::read(job)?, started, seats, rows)?)
        })
    }
}

/// Lists every job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_jobs(
    cluster: *const ClusterForC,
    ids: *mut JobId,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(ids, capacity, len, cluster.jobs())) }
}

/// Reads a job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_job(
    cluster: *const ClusterForC,
    id: JobId,
    status: *mut JobStatusForC,
) -> Status {
    unsafe { inspect_for(cluster, status, |cluster| Ok(cluster.job(id)?.into())) }
}

/// Reads what a job holds, as the plan that would give it that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_holdings(
    cluster: *const ClusterForC,
    id: JobId,
    rows: *const PlanBufferForC,
    holdings: *mut PlanForC,
) -> Status {
    unsafe {
        inspect_in_for(cluster, rows, holdings, |cluster, rows| {
            Ok(Ok(cluster.holdings(id, rows)?).into())
        })
    }
}
