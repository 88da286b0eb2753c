//! What jobs ask for: plain requests, alternatives and gangs.

use core::ffi::{c_char, c_void};

use schedlet::{
    Align, Alternative, Ask, Flag, Gang, Member, Need, Request, RequestId, RequestShape, Selector,
    Taint,
};

use super::handle::{ClusterForC, change, change_for, inspect};
use super::levels::TopologyForC;
use crate::pointers::{answer, array, array_mut, checked, object, take_rows, write_list};
use crate::spare::check_spare;
use crate::status::{CallError, Status, call};

/// What one member of a job needs from one node.
#[repr(C)]
pub struct RequestForC {
    /// Amounts of the node's resources and of pools.
    pub amounts: *const Ask,
    /// Their number.
    pub amounts_len: usize,
    /// Devices. Each device serves at most one need.
    pub needs: *const Need,
    /// Their number.
    pub needs_len: usize,
    /// Conditions on the node's labels, all of which must hold.
    pub selectors: *const Selector,
    /// Their number.
    pub selectors_len: usize,
    /// The taints that it accepts.
    pub tolerations: *const Taint,
    /// Their number.
    pub tolerations_len: usize,
    /// Any bytes that the host wants back with the request, such as a command line. No NUL is
    /// added.
    pub text: *const c_char,
    /// Their number.
    pub text_len: usize,
    /// Whether it wants its node to itself. It then fits only an idle node, receives all of that
    /// node's amounts and devices, and is joined by nobody.
    pub exclusive: Flag,
    /// Whether it takes cores by number, near its memory and devices: a `schedlet_align`.
    pub align: u32,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 6],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 4],
}

impl RequestForC {
    pub(crate) unsafe fn read<'a>(request: *const Self) -> Result<Request<'a>, CallError> {
        unsafe {
            let request = object(request)?;
            check_spare(&request.spare, &request.spare_lists)?;
            Ok(Request {
                amounts: array(request.amounts, request.amounts_len)?,
                needs: array(request.needs, request.needs_len)?,
                selectors: checked(request.selectors, request.selectors_len)?,
                tolerations: array(request.tolerations, request.tolerations_len)?,
                text: array(request.text.cast(), request.text_len)?,
                exclusive: request.exclusive.is_set(),
                align: Align::from_repr(request.align).ok_or(CallError::BadEnum)?,
            })
        }
    }
}

impl From<Request<'_>> for RequestForC {
    fn from(request: Request<'_>) -> Self {
        Self {
            amounts: request.amounts.as_ptr(),
            amounts_len: request.amounts.len(),
            needs: request.needs.as_ptr(),
            needs_len: request.needs.len(),
            selectors: request.selectors.as_ptr(),
            selectors_len: request.selectors.len(),
            tolerations: request.tolerations.as_ptr(),
            tolerations_len: request.tolerations.len(),
            text: request.text.as_ptr().cast(),
            text_len: request.text.len(),
            exclusive: request.exclusive.into(),
            align: request.align as u32,
            spare: [0; _],
            spare_lists: [0; _],
        }
    }
}

/// Members that are placed together or not at all.
#[repr(C)]
pub struct GangForC {
    /// Its members, which are numbered from 0 in this order.
    pub members: *const Member,
    /// Their number.
    pub members_len: usize,
    /// Whether all of its nodes must have the same value for `uniform_label`.
    pub has_uniform_label: Flag,
    /// That label's number.
    pub uniform_label: u32,
    /// Whether each member needs a node without another member.
    pub one_per_node: Flag,
    /// A plain request for amounts of pools, which the gang takes once and keeps until its last
    /// member has gone; all zeros for none. They are the last grants of its oldest member.
    pub once: RequestId,
    /// How near to each other its members must be.
    pub topology: TopologyForC,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 7],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 6],
}

/// Which call made a request.
#[repr(u32)]
pub enum RequestForm {
    /// `schedlet_cluster_add_request`.
    Plain,
    /// `schedlet_cluster_add_alternatives`.
    Alternatives,
    /// `schedlet_cluster_add_gang`.
    Gang,
}

/// A request of any form. The fields of the other forms are empty.
#[repr(C)]
pub struct RequestStatus {
    /// Its form.
    pub form: RequestForm,
    /// Whether a gang's nodes must have the same value for `uniform_label`.
    pub has_uniform_label: Flag,
    /// That label's number.
    pub uniform_label: u32,
    /// Whether each of a gang's members needs a node without another member.
    pub one_per_node: Flag,
    /// What a plain request asks for.
    pub plain: RequestForC,
    /// The plain request that a gang takes once; all zeros for none.
    pub once: RequestId,
    /// How near to each other a gang's members must be.
    pub topology: TopologyForC,
    /// Room for later fields. Do not name it.
    pub spare: [u32; 6],
    /// The same, for pointers and lengths.
    pub spare_lists: [usize; 6],
}

/// Adds a plain request. Equal requests get one id, which lasts until each add has been matched by
/// a `schedlet_cluster_remove_request` and no job or other request uses it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_request(
    cluster: *mut ClusterForC,
    request: *const RequestForC,
    id: *mut RequestId,
) -> Status {
    unsafe {
        change_for(cluster, id, |cluster| Ok(cluster.add_request(&RequestForC::read(request)?)?))
    }
}

/// Adds a request that can be met in any of several ways. The fastest that fits now is taken, and
/// among equals the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_alternatives(
    cluster: *mut ClusterForC,
    alternatives: *const Alternative,
    alternatives_len: usize,
    id: *mut RequestId,
) -> Status {
    unsafe {
        change_for(cluster, id, |cluster| {
            Ok(cluster.add_alternatives(array(alternatives, alternatives_len)?)?)
        })
    }
}

/// Adds a request for members that are placed together.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_add_gang(
    cluster: *mut ClusterForC,
    gang: *const GangForC,
    id: *mut RequestId,
) -> Status {
    unsafe {
        change_for(cluster, id, |cluster| {
            let gang = object(gang)?;
            check_spare(&gang.spare, &gang.spare_lists)?;
            let is_uniform = gang.has_uniform_label.is_set() || gang.uniform_label != 0;
            Ok(cluster.add_gang(&Gang {
                members: array(gang.members, gang.members_len)?,
                uniform_label: is_uniform.then_some(gang.uniform_label),
                one_per_node: gang.one_per_node.is_set(),
                once: Some(gang.once).filter(|&once| once != RequestId::default()),
                topology: gang.topology.into(),
            })?)
        })
    }
}

/// Undoes one add of a request. Jobs that use it are not affected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_remove_request(
    cluster: *mut ClusterForC,
    id: RequestId,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.remove_request(id)?)) }
}

/// Gives the bytes that a plain request takes in a cluster.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_request_bytes(
    request: *const RequestForC,
    bytes: *mut usize,
) -> Status {
    call(|| unsafe { answer(bytes, || Ok(RequestForC::read(request)?.bytes())) })
}

/// Reads a request. A plain one's arrays point into `buffer`, for which the cluster's
/// `request_bytes` is enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_request(
    cluster: *mut ClusterForC,
    id: RequestId,
    buffer: *mut c_void,
    buffer_len: usize,
    status: *mut RequestStatus,
) -> Status {
    unsafe {
        change_for(cluster, status, |cluster| {
            let buffer = array_mut(buffer.cast(), buffer_len)?;
            let mut topology = TopologyForC::default();
            let (form, plain, label, one_per_node, once) = match cluster.request(id)? {
                RequestShape::Plain(request) => {
                    let copy = copy_request(&request, buffer)?;
                    (RequestForm::Plain, copy, None, false, None)
                }
                RequestShape::Alternatives => {
                    (RequestForm::Alternatives, Request::default(), None, false, None)
                }
                RequestShape::Gang { uniform_label, one_per_node, once, topology: own } => {
                    topology = own.into();
                    (RequestForm::Gang, Request::default(), uniform_label, one_per_node, once)
                }
            };
            Ok(RequestStatus {
                form,
                has_uniform_label: label.is_some().into(),
                uniform_label: label.unwrap_or(0),
                one_per_node: one_per_node.into(),
                plain: plain.into(),
                once: once.unwrap_or_default(),
                topology,
                spare: [0; _],
                spare_lists: [0; _],
            })
        })
    }
}

fn copy_request<'b>(
    request: &Request<'_>,
    mut buffer: &'b mut [u8],
) -> schedlet::Result<Request<'b>> {
    Ok(Request {
        amounts: take_rows(&mut buffer, request.amounts.iter().copied())?,
        needs: take_rows(&mut buffer, request.needs.iter().copied())?,
        selectors: take_rows(&mut buffer, request.selectors.iter().copied())?,
        tolerations: take_rows(&mut buffer, request.tolerations.iter().copied())?,
        text: take_rows(&mut buffer, request.text.iter().copied())?,
        exclusive: request.exclusive,
        align: request.align,
    })
}

/// Lists a request's alternatives. A plain request is its own, at speed 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_alternatives(
    cluster: *const ClusterForC,
    id: RequestId,
    alternatives: *mut Alternative,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe {
        inspect(cluster, |cluster| {
            write_list(alternatives, capacity, len, cluster.alternatives(id)?)
        })
    }
}

/// Lists a gang's groups of like members. Any other request is its own one member.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_members(
    cluster: *const ClusterForC,
    id: RequestId,
    members: *mut Member,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe { inspect(cluster, |cluster| write_list(members, capacity, len, cluster.members(id)?)) }
}
