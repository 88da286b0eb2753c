//! What a request receives on a node.

use super::exclusive::holds_all;
use super::{
    Assignment, Basis, DeviceChoice, NodeView, Slots, assign_free, candidates, node_passes,
};
use crate::Result;
use crate::state::{Ask, Grant, MemberRow, Request, State, WHOLE};
use crate::storage::bit;

/// How much of what a request could use it is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Minimum,
    Preferred,
}

/// The devices that a request would take on a node, from the slots `among`; `None` if it does not
/// fit there now. Whether the node is open is the caller's concern.
pub(crate) fn fit(
    state: &State<'_>,
    node: u32,
    request: &Request<'_>,
    (extent, among): (Extent, u64),
    choice: &dyn DeviceChoice,
) -> Result<Option<Assignment>> {
    match node_passes(state, request, node, Basis::Free)? {
        true => assign_free(state.view(node), request.needs, (extent, among), choice),
        false => Ok(None),
    }
}

/// Whether a member's node, and the devices that it holds there, meet a request.
pub(crate) fn serves(state: &State<'_>, member: &MemberRow, request: &Request<'_>) -> Result<bool> {
    let mut held = member.held();
    while let Some(grant) = held.next(state)? {
        if let Some(need) = request.needs.get(usize::from(grant.need)).filter(|_| grant.is_device())
            && (grant.slot == Grant::DEVICE_GONE
                || candidates(state.view(member.node), need, Basis::Empty)?
                    & bit(grant.slot.into())
                    == 0
                || (grant.amount < WHOLE.into()
                    && state.devices.sets.at(member.node)?.shareable & bit(grant.slot.into()) == 0))
        {
            return Ok(false);
        }
    }
    Ok(node_passes(state, request, member.node, Basis::Empty)?
        && (!request.exclusive || holds_all(state, member)?))
}

/// How much an ask that fits receives.
#[inline(always)]
pub(crate) fn granted(node: impl NodeView, ask: &Ask, extent: Extent) -> Result<u64> {
    if extent == Extent::Minimum || ask.preferred <= ask.min {
        return Ok(ask.min);
    }
    Ok(ask.min.max(node.free_up_to_preferred(ask)?))
}

/// Passes on the grants of a request that fits.
#[inline(always)]
pub(crate) fn for_each_grant<V: NodeView>(
    node: V,
    request: &Request<'_>,
    (assignment, extent): (&[V::Slots], Extent),
    mut consume: impl FnMut(Grant) -> Result<()>,
) -> Result<()> {
    for ask in request.amounts {
        consume(Grant::of(ask.resource, granted(node, ask, extent)?))?;
    }
    for (index, (need, &slots)) in request.needs.iter().zip(assignment).enumerate() {
        for slot in slots.each() {
            let shared = node.shareable()?.has(slot);
            consume(Grant {
                need: index as u8,
                amount: if shared { node.share_of(slot, need) } else { WHOLE }.into(),
                memory: if shared { need.memory } else { 0 },
                ..node.device_grant(slot)?
            })?;
        }
    }
    Ok(())
}
