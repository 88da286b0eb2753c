//! What a host does to a job between its submission and its end.

use schedlet::JobId;

use super::handle::{ClusterForC, change, change_for};
use super::job_records::JobForC;
use crate::pointers::array;
use crate::status::Status;

/// Holds a job, or lets it go again. No round starts a held job, and it has no booking and is not
/// its queue's demand. A job that runs goes on, and is held once it waits again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_held(
    cluster: *mut ClusterForC,
    id: JobId,
    held: bool,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.set_held(id, held)?)) }
}

/// Holds a job until a time, apart from any hold by `schedlet_cluster_set_held`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_begin(
    cluster: *mut ClusterForC,
    id: JobId,
    begin: u64,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.set_begin(id, begin)?)) }
}

/// Says when a job was first submitted, as after a restart. It gets the age and the place that it
/// would have had. The clock does not move.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_submitted(
    cluster: *mut ClusterForC,
    id: JobId,
    submitted: u64,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.set_submitted(id, submitted)?)) }
}

/// Replaces a job's description, whether it waits or runs: read it with `schedlet_cluster_job`, and
/// change any field but `key` and `request`. It keeps its age. It keeps its booking unless it gets
/// a longer time limit or another access.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_update_job(
    cluster: *mut ClusterForC,
    id: JobId,
    job: *const JobForC,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.update_job(id, &JobForC::read(job)?)?)) }
}

/// As `schedlet_cluster_update_job`, for only the priority and the rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_reorder(
    cluster: *mut ClusterForC,
    id: JobId,
    priority: i32,
    rank: i32,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.reorder(id, priority, rank)?)) }
}

/// Suspends a running job. It gives back the resources listed in `freed`, such as its cores, and
/// keeps the rest. Its time limit stops running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_suspend(
    cluster: *mut ClusterForC,
    id: JobId,
    freed: *const u32,
    freed_len: usize,
    now: u64,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.suspend(id, array(freed, freed_len)?, now)?)) }
}

/// Gives a suspended job back what it freed, unless that is taken; `resumed` says which. With
/// `force` it always resumes, and its nodes may be left over-committed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_resume(
    cluster: *mut ClusterForC,
    id: JobId,
    force: bool,
    now: u64,
    resumed: *mut bool,
) -> Status {
    unsafe { change_for(cluster, resumed, |cluster| Ok(cluster.resume(id, force, now)?.is_ok())) }
}

/// Frees the room of the member with a number, and leaves the rest of its gang as it is. For a
/// member that was told to exit, this confirms that it has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_release_member(
    cluster: *mut ClusterForC,
    id: JobId,
    member: u32,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.release_member(id, member)?)) }
}
