//! The C face of [`schedlet::SingleNode`].

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "a block without a comment only hands on pointers that the C caller vouches for"
)]

use core::ffi::c_void;

use schedlet::{
    Admission, Candidate, Decision, Error, Flag, Grant, JobId, LoneJob, Refusal, Resource,
    SingleNode, SingleNodeCapacity,
};

use crate::cluster::nodes::NodeForC;
use crate::cluster::requests::RequestForC;
use crate::cluster::resources::ResourceForC;
use crate::guarded::Guarded;
use crate::pointers::{
    answer, array, handle_and_storage, handle_bytes, object, take_rows, write_list,
};
use crate::spare::check_spare;
use crate::status::{Status, call};

/// The most alternatives of a job on a single node.
pub const LONE_ALTERNATIVES_MAX: usize = 8;

/// One node and its running jobs.
pub struct SingleNodeForC(Guarded<SingleNode<'static>>);

/// A job that asks a single node for room.
#[repr(C)]
pub struct LoneJobForC {
    /// The host's name for it, which comes back if it is evicted.
    pub key: u64,
    /// Larger is more urgent. A job can evict jobs of lower priority.
    pub priority: i32,
    /// Whether it may be evicted.
    pub preemptible: Flag,
    /// The ways in which it can run, the fastest first.
    pub alternatives: *const RequestForC,
    /// Their number, from 1 to `SCHEDLET_LONE_ALTERNATIVES_MAX`.
    pub alternatives_len: usize,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 4],
}

/// A job that has been given its room, or a refusal. Its arrays last until the node next changes.
#[derive(Default)]
#[repr(C)]
pub struct AdmissionForC {
    /// Whether the job now runs. If not, only `refusal` is filled in.
    pub placed: Flag,
    /// Why not.
    pub refusal: Refusal,
    /// Names it until it is released or evicted.
    pub job: JobId,
    /// The index of the alternative that was chosen.
    pub alternative: usize,
    /// What it receives.
    pub grants: *const Grant,
    /// Their number.
    pub grants_len: usize,
    /// The jobs that you must stop first, in order. Their ids have ended.
    pub victims: *const Candidate,
    /// Their number.
    pub victims_len: usize,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 4],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 2],
}

impl From<Decision<Admission<'_>>> for AdmissionForC {
    fn from(decision: Decision<Admission<'_>>) -> Self {
        match decision {
            Err(refusal) => Self { refusal, ..Self::default() },
            Ok(Admission { job, alternative, grants, victims }) => Self {
                placed: true.into(),
                refusal: Refusal::default(),
                job,
                alternative,
                grants: grants.as_ptr(),
                grants_len: grants.len(),
                victims: victims.as_ptr(),
                victims_len: victims.len(),
                spare: [0; _],
                spare_lists: [0; _],
            },
        }
    }
}

/// A running job of a single node.
#[repr(C)]
pub struct RunningJob {
    /// Its id.
    pub id: JobId,
    /// Its key.
    pub key: u64,
}

/// The length of a buffer that holds a single node of this capacity.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_single_node_bytes(capacity: SingleNodeCapacity) -> usize {
    let translated = capacity.resources.saturating_add(1).saturating_mul(size_of::<Resource>());
    SingleNode::bytes(&capacity)
        .saturating_add(translated)
        .saturating_add(handle_bytes::<SingleNodeForC>())
}

/// Makes an idle node in `buffer`. It has no labels or taints. `resources` describes the first
/// resources, and the rest are plain amounts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_init(
    buffer: *mut c_void,
    buffer_len: usize,
    capacity: SingleNodeCapacity,
    resources: *const ResourceForC,
    resources_len: usize,
    spec: *const NodeForC,
    node: *mut *mut SingleNodeForC,
) -> Status {
    call(|| unsafe {
        answer(node, || {
            let (given, spec) = (array(resources, resources_len)?, NodeForC::read(spec)?);
            if given.len() > capacity.resources {
                return Err(Error::UnknownResource.into());
            }
            let (handle, mut storage) = handle_and_storage(buffer, buffer_len)?;
            let resources = take_rows(&mut storage, given.iter().map(Resource::from))?;
            let node = SingleNode::new(storage, &capacity, resources, &spec)?;
            let handle = handle.write(SingleNodeForC(Guarded::new(node)));
            handle.0.open();
            Ok(handle)
        })
    })
}

/// Starts a job as the first of its alternatives that fits in free room. If none does, it takes
/// the one for which the fewest jobs of lower priority must yield, and evicts them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_admit(
    node: *mut SingleNodeForC,
    job: *const LoneJobForC,
    now: u64,
    admission: *mut AdmissionForC,
) -> Status {
    call(|| unsafe {
        answer(admission, || {
            let &LoneJobForC {
                key,
                priority,
                preemptible,
                alternatives,
                alternatives_len,
                ref spare,
            } = object(job)?;
            check_spare(spare, &[])?;
            let mut requests = heapless::Vec::<_, LONE_ALTERNATIVES_MAX>::new();
            for request in array(alternatives, alternatives_len)? {
                requests.push(RequestForC::read(request)?).or(Err(Error::BadSize))?;
            }
            let job = LoneJob {
                key,
                priority,
                preemptible: preemptible.is_set(),
                alternatives: &requests,
            };
            object(node)?.0.change(|node| Ok(node.admit(&job, now)?.into()))
        })
    })
}

/// Ends a job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_release(
    node: *mut SingleNodeForC,
    id: JobId,
) -> Status {
    call(|| unsafe { object(node) }?.0.change(|node| Ok(node.release(id)?)))
}

/// Lists the running jobs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_jobs(
    node: *const SingleNodeForC,
    jobs: *mut RunningJob,
    capacity: usize,
    len: *mut usize,
) -> Status {
    call(|| unsafe {
        object(node)?.0.inspect(|node| {
            write_list(jobs, capacity, len, node.jobs().map(|(id, key)| RunningJob { id, key }))
        })
    })
}

/// Reads how much of a resource is free. Devices are counted in thousandths.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_free(
    node: *const SingleNodeForC,
    resource: u32,
    amount: *mut u64,
) -> Status {
    call(|| unsafe { answer(amount, || object(node)?.0.inspect(|node| Ok(node.free(resource)?))) })
}
