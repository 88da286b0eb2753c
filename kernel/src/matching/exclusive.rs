//! Requests that want their node to themselves.
//!
//! Such a member is granted all that its node has, so that accounts, caps, victims' costs and the
//! calendar need no other case. It also takes every job slot, which keeps out jobs that ask for
//! nothing, and for what the node gains later.

use super::{Extent, Fit, Slots, granted, lanes_of_pairs};
use crate::Result;
use crate::state::{Grant, MemberRow, Place, Request, ResourceKind, State, column};
use crate::storage::ones;

/// Those of the `len` nodes from `first` on of which everything is free.
#[inline(never)]
pub(super) fn idle_nodes(state: &State<'_>, (first, len): (u32, usize)) -> Result<u64> {
    let (nodes, mut idle) = (&state.nodes, u64::MAX);
    for line in 0..state.device_cell(0) {
        let (free, all) =
            (nodes.free.span(line, first, len)?, nodes.capacity.span(line, first, len)?);
        idle &= lanes_of_pairs(free, all, |free, all| (free >= all) | (all == 0));
    }
    Ok(idle)
}

/// Whether some room is all that a node has.
#[inline(always)]
pub(super) fn is_all(state: &State<'_>, node: u32, room: impl Fn(u32) -> i64) -> bool {
    let devices = state.devices.sets.get(node as usize).map_or(0, |sets| sets.all);
    // The sums over devices follow from their own cells.
    let is_sum = |cell: u32| state.resources.kind(cell.wrapping_sub(1)) == Ok(ResourceKind::DEVICE);
    (0..state.device_cell(devices.count())).all(|cell| {
        let all = state.empty_room(Place::of(node), cell);
        all == 0 || is_sum(cell) || room(cell) >= all
    })
}

/// Whether a member's grants are still all that its node has.
pub(super) fn holds_all(state: &State<'_>, member: &MemberRow) -> Result<bool> {
    for resource in 0..state.resources.rows.len() as u32 {
        let (mut held, mut sum) = (member.held(), 0);
        while let Some(grant) = held.next(state)? {
            if grant.is_device() && grant.slot == Grant::DEVICE_GONE {
                return Ok(false);
            }
            sum += if grant.resource == resource { grant.amount as i64 } else { 0 };
        }
        if !state.resources.kind(resource)?.is_pool()
            && sum != state.nodes.capacity(resource, member.node)?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Those of some nodes in a block that an exclusive member has, or is planned to have.
pub(super) fn taken_whole(state: &State<'_>, first: u32, without_slots: u64) -> Result<u64> {
    let mut taken = 0;
    for lane in ones(without_slots) {
        let is_exclusive =
            |member| state.jobs.members.at(member).is_ok_and(MemberRow::is_exclusive);
        let is_taken = state.nodes.rows.at(first + lane)?.jobs_max == 0
            || state.members_on(first + lane)?.any(is_exclusive);
        taken |= u64::from(is_taken) << lane;
    }
    Ok(taken)
}

#[cold]
pub(super) fn grant_all(
    state: &State<'_>,
    node: u32,
    request: &Request<'_>,
    (fit, extent): (&Fit, Extent),
    consume: &mut dyn FnMut(Grant) -> Result<()>,
) -> Result<()> {
    let all = |resource| state.empty_room(Place::of(node), column(resource)) as u64;
    for ask in request.amounts {
        let is_pool = state.resources.kind(ask.resource)?.is_pool();
        let amount =
            if is_pool { granted(state.view(node), ask, extent)? } else { all(ask.resource) };
        consume(Grant::of(ask.resource, amount))?;
    }
    let mut grant_devices = |slots: u64, need: usize| {
        slots.each().try_for_each(|slot| {
            consume(Grant { need: need as u8, ..state.device_grant(node, slot)? })
        })
    };
    let mut rest = state.devices.sets.at(node)?.all;
    for (need, &slots) in fit.devices.iter().enumerate().take(request.needs.len()) {
        grant_devices(slots, need)?;
        rest &= !slots;
    }
    grant_devices(rest, request.needs.len())?;
    for (resource, row) in (0..).zip(state.resources.rows.iter()) {
        let is_asked = request.amounts.iter().any(|ask| ask.resource == resource);
        if row.spec.kind == ResourceKind::AMOUNT && !is_asked && all(resource) > 0 {
            consume(Grant::of(resource, all(resource)))?;
        }
    }
    let zones = state.zones.view(node);
    for resource in (0..state.resources.rows.len() as u32).filter(|_| fit.zones != 0) {
        zones.deal((resource, u64::MAX), zones.all() as u8, consume)?;
    }
    Ok(())
}
