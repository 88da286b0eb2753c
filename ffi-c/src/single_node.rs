//! The C face of [`schedlet::SingleNode`].

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "a block without a comment only hands on pointers that the C caller vouches for"
)]

use core::ffi::c_void;

use schedlet::{
    AdoptedJob, Candidate, Condition, Error, Flag, Grant, JobId, LONE_JOBS_MAX, LoneExplanation,
    LoneJob, LonePlan, Node, Refusal, Resource, SingleNode, SingleNodeCapacity, Tenant,
};

use crate::cluster::nodes::NodeForC;
use crate::cluster::requests::RequestForC;
use crate::cluster::resources::ResourceForC;
use crate::guarded::Guarded;
use crate::pointers::{
    answer, array, handle_and_storage, handle_bytes, object, output, take_rows, write_list,
};
use crate::spare::check_spare;
use crate::status::{Failure, Status, call};

/// The most alternatives of a job on a single node.
pub const LONE_ALTERNATIVES_MAX: usize = 8;

/// One node and its jobs.
pub struct SingleNodeForC(Guarded<(SingleNode<'static>, &'static mut [Candidate])>);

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

impl LoneJobForC {
    #[inline(always)]
    unsafe fn read<R>(
        job: *const Self,
        consume: impl FnOnce(&LoneJob<'_>) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let &Self { key, priority, preemptible, alternatives, alternatives_len, ref spare } =
            unsafe { object(job) }?;
        check_spare(spare, &[])?;
        let mut requests = heapless::Vec::<_, LONE_ALTERNATIVES_MAX>::new();
        for request in unsafe { array(alternatives, alternatives_len) }? {
            requests.push(unsafe { RequestForC::read(request) }?).or(Err(Error::BadSize))?;
        }
        consume(&LoneJob {
            key,
            priority,
            preemptible: preemptible.is_set(),
            alternatives: &requests,
        })
    }
}

/// Room for a job, or a refusal. Its arrays last until the node is next asked about a job, or adopts
/// one.
#[derive(Default)]
#[repr(C)]
pub struct AdmissionForC {
    /// Whether there is room for the job. If not, only `refusal` is filled in.
    pub placed: Flag,
    /// Why not.
    pub refusal: Refusal,
    /// Names it until it is released or evicted. A plan has none.
    pub job: JobId,
    /// The index of the alternative that was chosen.
    pub alternative: usize,
    /// What it receives.
    pub grants: *const Grant,
    /// Their number.
    pub grants_len: usize,
    /// The jobs that you must stop first, in order. The `index` of each is the slot of its id.
    pub victims: *const Candidate,
    /// Their number.
    pub victims_len: usize,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 4],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 2],
}

impl AdmissionForC {
    fn placed<'t>(
        (job, alternative, grants): (JobId, usize, &[Grant]),
        victims: impl Iterator<Item = &'t Tenant>,
        rows: &mut [Candidate],
    ) -> Self {
        let mut victims_len = 0;
        for (row, victim) in rows.iter_mut().zip(victims) {
            let &Tenant { key, cost, started, priority, .. } = victim;
            *row = Candidate {
                key,
                cost,
                started,
                priority,
                index: victim.slot(),
                ..Candidate::default()
            };
            victims_len += 1;
        }
        Self {
            placed: true.into(),
            job,
            alternative,
            grants: grants.as_ptr(),
            grants_len: grants.len(),
            victims: rows.as_ptr(),
            victims_len,
            ..Self::default()
        }
    }

    fn planned(job: JobId, plan: &LonePlan<'_>, rows: &mut [Candidate]) -> Self {
        Self::placed((job, plan.alternative, plan.grants), plan.victims(), rows)
    }

    fn refused(refusal: Refusal) -> Self {
        Self { refusal, ..Self::default() }
    }
}

/// A job that a single node finds running.
#[repr(C)]
pub struct AdoptedJobForC {
    /// The host's name for it.
    pub key: u64,
    /// When it started. This does not move the clock.
    pub started: u64,
    /// Its priority.
    pub priority: i32,
    /// Whether it may be evicted.
    pub preemptible: Flag,
    /// What it holds, in your own memory. An amount needs its `resource` and `amount`. A device also
    /// needs `device` and its `key`, and may give `memory` in place of the thousandths. Grants of zones
    /// must be as an admission gave them.
    pub grants: *const Grant,
    /// Their number.
    pub grants_len: usize,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 4],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 2],
}

/// What keeps a job off a single node. An amount is counted in its own units, a need in devices that
/// could serve it, the limit on jobs in jobs, and alignment as 1 if any set of zones will do.
#[derive(Default)]
#[repr(C)]
pub struct LoneExplanationForC {
    /// Whether the job would be refused. If not, nothing else is filled in.
    pub refused: Flag,
    /// The refusal.
    pub refusal: Refusal,
    /// The alternative that the rest is about: the first that the idle node could run, if any.
    pub alternative: u32,
    /// What is short: job slots, an amount, a pool, a need, the needs together, or alignment.
    pub condition: Condition,
    /// Which of the request's amounts or needs it is.
    pub index: u32,
    /// For an amount, pool or need, the resource.
    pub resource: u32,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 5],
    /// How much the job needs.
    pub needed: u64,
    /// How much is free.
    pub free: u64,
    /// How much would be free if every job that it may evict were gone.
    pub after_evictions: u64,
    /// How much the idle node has.
    pub total: u64,
}

impl From<LoneExplanation> for LoneExplanationForC {
    fn from(why: LoneExplanation) -> Self {
        Self {
            refused: true.into(),
            refusal: why.refusal,
            alternative: why.alternative as u32,
            condition: why.condition,
            index: why.index,
            resource: why.resource,
            spare: [0; _],
            needed: why.needed,
            free: why.free,
            after_evictions: why.after_evictions,
            total: why.total,
        }
    }
}

/// A job of a single node.
#[derive(Default)]
#[repr(C)]
pub struct RunningJob {
    /// Its id.
    pub id: JobId,
    /// Its key.
    pub key: u64,
}

/// What C needs beside the node's own tables.
fn with_own_bytes(bytes: usize, capacity: &SingleNodeCapacity) -> usize {
    let translated = capacity.resources.saturating_add(1).saturating_mul(size_of::<Resource>());
    bytes
        .saturating_add(translated)
        .saturating_add(capacity.jobs.saturating_mul(size_of::<Candidate>()))
        .saturating_add(handle_bytes::<SingleNodeForC>())
}

/// The length of a buffer that holds a single node of this capacity.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_single_node_bytes(capacity: SingleNodeCapacity) -> usize {
    with_own_bytes(SingleNode::bytes(&capacity), &capacity)
}

/// The same for a node with up to so many zones, whose cores' numbers are below `cores`.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_single_node_zoned_bytes(
    capacity: SingleNodeCapacity,
    zones: usize,
    cores: usize,
) -> usize {
    with_own_bytes(SingleNode::zoned_bytes(&capacity, zones, cores), &capacity)
}

/// Makes an idle node in `buffer`. It has no labels or taints. `resources` describes the first
/// resources, and the rest are plain amounts. It fails with `SCHEDLET_ERROR_NOT_ZONED` if the node has
/// zones or link groups, and an aligned request floats on it.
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
    unsafe {
        init(
            (buffer, buffer_len),
            capacity,
            (resources, resources_len),
            spec,
            node,
            SingleNode::new,
        )
    }
}

/// The same for a node that may have zones and link groups. An aligned request is granted cores by
/// number, which `schedlet_granted_cores` lists. A firmware that does not call this links none of the
/// code for zones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_init_zoned(
    buffer: *mut c_void,
    buffer_len: usize,
    capacity: SingleNodeCapacity,
    resources: *const ResourceForC,
    resources_len: usize,
    spec: *const NodeForC,
    node: *mut *mut SingleNodeForC,
) -> Status {
    unsafe {
        init(
            (buffer, buffer_len),
            capacity,
            (resources, resources_len),
            spec,
            node,
            SingleNode::zoned,
        )
    }
}

#[inline(always)]
unsafe fn init(
    (buffer, buffer_len): (*mut c_void, usize),
    capacity: SingleNodeCapacity,
    (resources, resources_len): (*const ResourceForC, usize),
    spec: *const NodeForC,
    node: *mut *mut SingleNodeForC,
    make: impl FnOnce(
        &'static mut [u8],
        &SingleNodeCapacity,
        &[Resource],
        &Node<'_>,
    ) -> schedlet::Result<SingleNode<'static>>,
) -> Status {
    call(|| unsafe {
        answer(node, || {
            let (given, spec) = (array(resources, resources_len)?, NodeForC::read(spec)?);
            if given.len() > capacity.resources {
                return Err(Error::UnknownResource.into());
            } else if capacity.jobs > LONE_JOBS_MAX {
                return Err(Error::BadCapacity.into());
            }
            let (handle, mut storage) = handle_and_storage(buffer, buffer_len)?;
            let resources = take_rows(&mut storage, given.iter().map(Resource::from))?;
            let victims =
                take_rows(&mut storage, (0..capacity.jobs).map(|_| Candidate::default()))?;
            let node = make(storage, &capacity, resources, &spec)?;
            let handle = handle.write(SingleNodeForC(Guarded::new((node, victims))));
            handle.0.open();
            Ok(handle)
        })
    })
}

/// Starts a job as the first of its alternatives that fits in free room. If none does, it takes
/// the one for which the fewest jobs of lower priority must yield, and evicts them. Their ids end.
///
/// Jobs yield by lowest priority, then least cost, latest start and lowest key. A job is spared if
/// those before it suffice, and no victim could stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_admit(
    node: *mut SingleNodeForC,
    job: *const LoneJobForC,
    now: u64,
    admission: *mut AdmissionForC,
) -> Status {
    call(|| unsafe {
        answer(admission, || {
            LoneJobForC::read(job, |job| {
                object(node)?.0.change(|(node, rows)| {
                    Ok(node.admit(job, now)?.map_or_else(AdmissionForC::refused, |it| {
                        AdmissionForC::placed(
                            (it.job, it.alternative, it.grants),
                            it.victims.iter(),
                            rows,
                        )
                    }))
                })
            })
        })
    })
}

/// What `schedlet_single_node_admit` would do now. It changes no later answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_plan(
    node: *mut SingleNodeForC,
    job: *const LoneJobForC,
    admission: *mut AdmissionForC,
) -> Status {
    call(|| unsafe {
        answer(admission, || {
            LoneJobForC::read(job, |job| {
                object(node)?.0.change(|(node, rows)| {
                    Ok(node.plan(job)?.map_or_else(AdmissionForC::refused, |plan| {
                        AdmissionForC::planned(JobId::default(), &plan, rows)
                    }))
                })
            })
        })
    })
}

/// Why `schedlet_single_node_admit` would refuse a job, with the numbers. It changes no later answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_explain(
    node: *mut SingleNodeForC,
    job: *const LoneJobForC,
    explanation: *mut LoneExplanationForC,
) -> Status {
    call(|| unsafe {
        answer(explanation, || {
            LoneJobForC::read(job, |job| {
                object(node)?
                    .0
                    .change(|(node, _)| Ok(node.explain(job)?.map(Into::into).unwrap_or_default()))
            })
        })
    })
}

/// `schedlet_single_node_admit` for victims that take time to stop. They keep their ids and their
/// room until you release each, and nobody else gets the room that the job waits for. Start it when
/// `schedlet_single_node_next_ready` names it, which is at once if it needs no victim.
///
/// A job that can do with the room of earlier victims waits for those, and evicts nobody else. It
/// fails with `SCHEDLET_ERROR_JOBS_FULL` if there is no row for the job beside its victims, so keep
/// the node's `jobs_max` below the capacity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_claim(
    node: *mut SingleNodeForC,
    job: *const LoneJobForC,
    now: u64,
    admission: *mut AdmissionForC,
) -> Status {
    call(|| unsafe {
        answer(admission, || {
            LoneJobForC::read(job, |job| {
                object(node)?.0.change(|(node, rows)| {
                    Ok(node.claim(job, now)?.map_or_else(AdmissionForC::refused, |(job, plan)| {
                        AdmissionForC::planned(job, &plan, rows)
                    }))
                })
            })
        })
    })
}

/// Names a job whose claimed room has fallen free, the most urgent first, or sets `found` to 0. A job is
/// named once, and counts as running from then on. Ask until there is none after each claim or release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_next_ready(
    node: *mut SingleNodeForC,
    job: *mut RunningJob,
    found: *mut Flag,
) -> Status {
    call(|| unsafe {
        let job = output(job)?;
        answer(found, || {
            let ready = object(node)?.0.change(|(node, _)| Ok(node.next_ready()?))?;
            job.write(ready.map(|(id, key)| RunningJob { id, key }).unwrap_or_default());
            Ok(ready.is_some().into())
        })
    })
}

/// Adds a job that already runs, as after a reboot, with just what it holds. You are believed even if
/// the node is left over-committed. It fails with `SCHEDLET_ERROR_BAD_SEAT` if the node has no such
/// device, zone or core, so leave out the grant of one that has been lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_adopt(
    node: *mut SingleNodeForC,
    job: *const AdoptedJobForC,
    id: *mut JobId,
) -> Status {
    call(|| unsafe {
        answer(id, || {
            let job = object(job)?;
            check_spare(&job.spare, &job.spare_lists)?;
            let AdoptedJobForC { key, started, priority, .. } = *job;
            let (preemptible, grants) =
                (job.preemptible.is_set(), array(job.grants, job.grants_len)?);
            let job = AdoptedJob { key, priority, preemptible, started, grants };
            object(node)?.0.change(|(node, _)| Ok(node.adopt(&job)?))
        })
    })
}

/// Ends a job, whether it runs, waits or was told to exit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_release(
    node: *mut SingleNodeForC,
    id: JobId,
) -> Status {
    call(|| unsafe { object(node) }?.0.change(|(node, _)| Ok(node.release(id)?)))
}

/// Lists the jobs, in the order in which they yield.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_single_node_jobs(
    node: *const SingleNodeForC,
    jobs: *mut RunningJob,
    capacity: usize,
    len: *mut usize,
) -> Status {
    call(|| unsafe {
        object(node)?.0.inspect(|(node, _)| {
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
    call(|| unsafe {
        answer(amount, || object(node)?.0.inspect(|(node, _)| Ok(node.free(resource)?)))
    })
}
