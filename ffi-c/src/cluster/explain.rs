//! Refusals, waits and evictions, in numbers and in words.

use core::ffi::{CStr, c_char, c_void};
use core::fmt::{self, Write};

use bytemuck::Zeroable;
use schedlet::{
    CAUSES_MAX, Cause, Cluster, Explanation, Flag, JobId, Miss, Names, Numbers, PlanBuffer,
    Refusal, Victim, write_victim,
};

use super::handle::{ClusterForC, change_in, change_in_for};
use super::job_records::JobForC;
use super::levels::DomainRoomForC;
use super::plan::{PlanBufferForC, PlanOptionsForC};
use crate::pointers::{object, options};
use crate::status::{Failure, Status, call};
use crate::text::write_text;

/// The numbers behind a refusal.
#[derive(Default)]
#[repr(C)]
pub struct ExplanationForC {
    /// Whether the job would be refused. If not, the rest is zero.
    pub refused: Flag,
    /// The refusal.
    pub refusal: Refusal,
    /// The job's number of members.
    pub members: u32,
    /// How many of them fit in free room before the one that `causes` is about.
    pub members_that_fit: u32,
    /// Whether nodes were judged as if empty, because one member fits none of them.
    pub of_empty_nodes: Flag,
    /// Whether `nearest` is filled in.
    pub has_nearest: Flag,
    /// The number of nodes in the cluster.
    pub nodes: u64,
    /// The nearest miss.
    pub nearest: Miss,
    /// The conditions that rule out any node, from the most nodes to the fewest.
    pub causes: [Cause; CAUSES_MAX],
    /// Their number.
    pub causes_len: usize,
}

impl From<Explanation> for ExplanationForC {
    fn from(
        Explanation { refusal, members, members_that_fit, causes, domain: _ }: Explanation,
    ) -> Self {
        Self {
            refused: true.into(),
            refusal,
            members,
            members_that_fit,
            of_empty_nodes: causes.of_empty_nodes.into(),
            has_nearest: causes.nearest.is_some().into(),
            nodes: causes.nodes,
            nearest: causes.nearest.unwrap_or_default(),
            causes: core::array::from_fn(|at| causes.list.get(at).copied().unwrap_or_default()),
            causes_len: causes.list.len(),
        }
    }
}

/// Your words for your numbers. Each callback returns text that need last only until the next is
/// called. Where it is null or returns null, the number is written.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NamesForC {
    /// `sizeof` this struct.
    pub size: u32,
    /// Passed to every callback.
    pub user: *mut c_void,
    /// A node, by its key.
    pub node: Option<unsafe extern "C" fn(user: *mut c_void, key: u64) -> *const c_char>,
    /// A job, by its key.
    pub job: Option<unsafe extern "C" fn(user: *mut c_void, key: u64) -> *const c_char>,
    /// An amount, device type or pool.
    pub resource: Option<unsafe extern "C" fn(user: *mut c_void, resource: u32) -> *const c_char>,
    /// So much of an amount or pool, without its name.
    pub amount: Option<
        unsafe extern "C" fn(user: *mut c_void, resource: u32, amount: u64) -> *const c_char,
    >,
    /// An attribute of a device type.
    pub attribute: Option<
        unsafe extern "C" fn(user: *mut c_void, resource: u32, attribute: u32) -> *const c_char,
    >,
    /// A value of that attribute.
    pub attribute_value: Option<
        unsafe extern "C" fn(
            user: *mut c_void,
            resource: u32,
            attribute: u32,
            value: u64,
        ) -> *const c_char,
    >,
    /// A label.
    pub label: Option<unsafe extern "C" fn(user: *mut c_void, label: u32) -> *const c_char>,
    /// A value of that label.
    pub label_value:
        Option<unsafe extern "C" fn(user: *mut c_void, label: u32, value: u32) -> *const c_char>,
    /// A window, by its key.
    pub window: Option<unsafe extern "C" fn(user: *mut c_void, key: u64) -> *const c_char>,
    /// A queue, by its key. This and the later fields are read only if `size` is set.
    pub queue: Option<unsafe extern "C" fn(user: *mut c_void, key: u64) -> *const c_char>,
    /// A limit, by its key.
    pub limit: Option<unsafe extern "C" fn(user: *mut c_void, key: u64) -> *const c_char>,
    /// The unit of time, in the plural. Default: "ticks".
    pub ticks: Option<unsafe extern "C" fn(user: *mut c_void) -> *const c_char>,
}

// SAFETY: it holds only integers and pointers that may be null.
unsafe impl Zeroable for NamesForC {}

/// Names whose callbacks the caller has vouched for.
struct Vouched(NamesForC);

impl Vouched {
    unsafe fn read(names: *const NamesForC) -> Result<Self, Failure> {
        Ok(Self(unsafe { options(names, 11 * size_of::<usize>()) }?))
    }
}

macro_rules! names {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        impl Names for Vouched {$(
            fn $name(&self, $($argument: $type,)* out: &mut dyn Write) -> fmt::Result {
                match self.0.$name.map(|name| unsafe { name(self.0.user, $($argument),*) }) {
                    Some(text) if !text.is_null() => write_lossy(unsafe { CStr::from_ptr(text) }, out),
                    _ => Numbers.$name($($argument,)* out),
                }
            }
        )*}
    };
}

names! {
    node(key: u64);
    job(key: u64);
    window(key: u64);
    queue(key: u64);
    limit(key: u64);
    ticks();
    resource(resource: u32);
    amount(resource: u32, amount: u64);
    attribute(resource: u32, attribute: u32);
    attribute_value(resource: u32, attribute: u32, value: u64);
    label(label: u32);
    label_value(label: u32, value: u32);
}

fn write_lossy(text: &CStr, out: &mut dyn Write) -> fmt::Result {
    text.to_bytes().utf8_chunks().try_for_each(|chunk| {
        out.write_str(chunk.valid())?;
        out.write_str(if chunk.invalid().is_empty() { "" } else { "\u{FFFD}" })
    })
}

unsafe fn explain(
    cluster: &mut Cluster<'_>,
    job: *const JobForC,
    now: u64,
    options: *const PlanOptionsForC,
    rows: &mut PlanBuffer<'_>,
) -> Result<Option<Explanation>, Failure> {
    unsafe {
        let job = &JobForC::read(job)?;
        PlanOptionsForC::lend(options, |options| cluster.explain(job, now, options, rows))
    }
}

/// Says why a job would be refused. It looks at every node, and `rows` is scratch space.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_explain(
    cluster: *mut ClusterForC,
    job: *const JobForC,
    now: u64,
    options: *const PlanOptionsForC,
    rows: *const PlanBufferForC,
    explanation: *mut ExplanationForC,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, explanation, |cluster, rows| {
            Ok(explain(cluster, job, now, options, rows)?.map(Into::into).unwrap_or_default())
        })
    }
}

/// Says how many of a refused gang's members its topology leaves room for. It does the work of
/// `schedlet_cluster_explain`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_explain_domain(
    cluster: *mut ClusterForC,
    job: *const JobForC,
    now: u64,
    options: *const PlanOptionsForC,
    rows: *const PlanBufferForC,
    room: *mut DomainRoomForC,
) -> Status {
    unsafe {
        change_in_for(cluster, rows, room, |cluster, rows| {
            Ok(explain(cluster, job, now, options, rows)?.and_then(|found| found.domain).into())
        })
    }
}

/// Says all that in one line, such as "not now: 3 of 4 nodes lack 1 free gpu with memory >= 8G;
/// the nearest, box-2, is 2G short of memory". The text is empty if the job would be placed.
/// `names` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_explain_text(
    cluster: *mut ClusterForC,
    job: *const JobForC,
    now: u64,
    options: *const PlanOptionsForC,
    rows: *const PlanBufferForC,
    names: *const NamesForC,
    text: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe {
        change_in(cluster, rows, |cluster, rows| {
            let (names, found) =
                (Vouched::read(names)?, explain(cluster, job, now, options, rows)?);
            write_text(text, capacity, len, |out| {
                found.map_or(Ok(()), |found| cluster.write_explanation(&found, &names, out))
            })
        })
    }
}

/// Says in one line what `schedlet_cluster_why_waiting` says, such as "its queue is at a cap: it
/// needs 2 gpu, with 3 of the cap of 4 held or booked". `names` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_why_waiting_text(
    cluster: *mut ClusterForC,
    id: JobId,
    rows: *const PlanBufferForC,
    names: *const NamesForC,
    text: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe {
        change_in(cluster, rows, |cluster, rows| {
            let names = Vouched::read(names)?;
            let wait = cluster.why_waiting(id, rows)?;
            write_text(text, capacity, len, |out| cluster.write_wait(&wait, &names, out))
        })
    }
}

/// Writes one line on who displaced a job, by which rule, and how their queues stood. `names` may
/// be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_victim_text(
    victim: *const Victim,
    names: *const NamesForC,
    text: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    call(|| unsafe {
        let (victim, names) = (object(victim)?, Vouched::read(names)?);
        write_text(text, capacity, len, |out| write_victim(victim, &names, out))
    })
}
