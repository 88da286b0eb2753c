//! What a request receives on a node.

use super::align::{align, granted_in, scatter};
use super::exclusive::{grant_all, holds_all};
use super::{
    Assignment, Basis, DeviceChoice, NodeView, Slots, Tightest, assign, assign_free, candidates,
    node_passes,
};
use crate::Result;
use crate::state::{
    Align, Ask, Grant, MemberRow, NEEDS_MAX, PARTS, Request, State, Trial, WHOLE, ZONES_MAX,
    ZoneView,
};
use crate::storage::bit;

/// How much of what a request could use it is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Minimum,
    Preferred,
}

/// Where on a node a request goes.
#[derive(Clone, Copy)]
pub(crate) struct Fit<S = u64> {
    pub devices: Assignment<S>,
    /// A bit for each zone that it takes from; none if it floats.
    pub zones: u8,
    /// Rises with the link groups that an aligned request uses, and then with its zones, from 0.
    pub scatter: u16,
}

impl<S> Fit<S> {
    #[inline(always)]
    pub fn floating(devices: Assignment<S>) -> Self {
        Self { devices, zones: 0, scatter: 0 }
    }
}

/// Where a request would go on a node, with devices from the slots `among`; `None` if it does not
/// fit there now. Whether the node is open is the caller's concern.
pub(crate) fn fit(
    state: &State<'_>,
    node: u32,
    request: &Request<'_>,
    terms: (Extent, u64),
    choice: &dyn DeviceChoice,
) -> Result<Option<Fit>> {
    match node_passes(state, request, node, Basis::Free)? {
        true => fit_within(state, node, request, terms, choice),
        false => Ok(None),
    }
}

/// [`fit`] on a node that has passed the filter.
#[inline(always)]
pub(crate) fn fit_within<C: DeviceChoice + ?Sized>(
    state: &State<'_>,
    node: u32,
    request: &Request<'_>,
    (extent, among): (Extent, u64),
    choice: &C,
) -> Result<Option<Fit>> {
    let view = state.view(node);
    match request.align {
        Align::Float => {
            Ok(assign_free(view, request.needs, (extent, among), choice)?.map(Fit::floating))
        }
        _ => align((view, &state.zones.view(node)), request, (Basis::Free, extent, among), choice),
    }
}

/// Whether the devices and zones of a node that has passed the filter meet a request's minimums.
#[inline]
pub(crate) fn is_met_within(
    state: &State<'_>,
    node: u32,
    request: &Request<'_>,
    basis: Basis,
) -> Result<bool> {
    let (view, terms) = (state.view(node), (basis, Extent::Minimum, u64::MAX));
    Ok(match request.align {
        Align::Float => assign(view, request.needs, terms, &Tightest)?.is_some(),
        _ => align((view, &state.zones.view(node)), request, terms, &Tightest)?.is_some(),
    })
}

/// Whether a member's node, and the devices and zones that it holds there, meet a request.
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
        && (request.align == Align::Float || is_still_aligned(state, member, request)?)
        && (!request.exclusive || holds_all(state, member)?))
}

/// Whether a member's grants cover its minimums in its node's zones as those are now, in no more zones
/// and link groups than it may use.
#[cold]
fn is_still_aligned(state: &State<'_>, member: &MemberRow, request: &Request<'_>) -> Result<bool> {
    let (zones, mut held) = (&state.zones.view(member.node), member.held());
    let (mut parts, mut used, mut devices) = ([0; PARTS], 0u64, [0; NEEDS_MAX]);
    while let Some(grant) = held.next(state)? {
        if grant.is_of_zone() {
            let Some(cell) = state.zones.cell_of(member.node, &grant) else { return Ok(false) };
            parts[cell as usize % PARTS] += grant.memory as i64;
            used |= bit(grant.position.into());
        } else if grant.is_device() {
            let slot = bit(grant.slot.into());
            used |=
                zones.devices.iter().position(|own| own & slot != 0).map_or(0, |it| bit(it as u32));
            devices.get_mut(usize::from(grant.need)).into_iter().for_each(|own| *own |= slot);
        }
    }
    let terms = (Basis::Empty, Extent::Minimum, u64::MAX);
    let Some(ideal) = align((state.view(member.node), zones), request, terms, &Tightest)? else {
        return Ok(false);
    };
    let is_covered = |ask: &Ask| {
        let part = zones.division.part_of(ask.resource);
        part.is_none_or(|(part, unit)| (parts[part % PARTS] as u64).saturating_mul(unit) >= ask.min)
    };
    // Devices beyond a need's minimum may come from any group.
    let least =
        request.needs.iter().zip(devices).filter(|(need, own)| own.count_ones() == need.min);
    let groups = least.map(|(_, own)| zones.groups_of(own).0.saturating_sub(1)).sum();
    Ok(request.amounts.iter().all(is_covered)
        && match request.align {
            _ if request.exclusive => parts == zones.room_in(zones.all(), Basis::Empty),
            Align::Single => used.count_ones() <= 1,
            Align::Strict => scatter((groups, used.count_ones().max(1))) <= ideal.scatter,
            _ => true,
        })
}

/// How much an ask that fits receives.
#[inline(always)]
pub(crate) fn granted(node: impl NodeView, ask: &Ask, extent: Extent) -> Result<u64> {
    if extent == Extent::Minimum || ask.preferred <= ask.min {
        return Ok(ask.min);
    }
    Ok(ask.min.max(node.free_up_to_preferred(ask)?))
}

/// [`granted`] on a node of a cluster, where its zones may have less.
#[inline(always)]
pub(crate) fn granted_on(
    state: &State<'_>,
    node: u32,
    ask: &Ask,
    (fit, extent): (&Fit, Extent),
) -> Result<u64> {
    match fit.zones != 0 && ask.preferred > ask.min {
        true => granted_in((state.view(node), &state.zones.view(node)), ask, (fit.zones, extent)),
        false => granted(state.view(node), ask, extent),
    }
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

/// [`for_each_grant`] on a node of a cluster, where an exclusive request receives the rest too, and
/// an aligned one its parts of zones.
#[inline(always)]
pub(crate) fn for_each_grant_on(
    state: &State<'_>,
    node: u32,
    request: &Request<'_>,
    (fit, extent): (&Fit, Extent),
    consume: impl FnMut(Grant) -> Result<()>,
) -> Result<()> {
    match (request.exclusive, fit.zones) {
        (true, _) => grant_all(state, node, request, (fit, extent), &mut { consume }),
        (_, 0) => for_each_grant(state.view(node), request, (&fit.devices, extent), consume),
        _ => {
            let node = (state.view(node), &state.zones.view(node));
            grant_aligned(node, request, (fit, extent), &mut { consume })
        }
    }
}

/// [`for_each_grant`] for an aligned request, which also receives its parts of zones.
#[inline(never)]
pub(crate) fn grant_aligned<V: NodeView>(
    (node, zones): (V, &ZoneView<'_>),
    request: &Request<'_>,
    (fit, extent): (&Fit<V::Slots>, Extent),
    consume: &mut dyn FnMut(Grant) -> Result<()>,
) -> Result<()> {
    let own = |ask: &Ask| Ok((ask.resource, granted_in((node, zones), ask, (fit.zones, extent))?));
    for ask in request.amounts {
        own(ask).and_then(|(resource, amount)| consume(Grant::of(resource, amount)))?;
    }
    let devices = &Request { amounts: &[], ..*request };
    for_each_grant(node, devices, (&fit.devices, extent), &mut *consume)?;
    request.amounts.iter().try_for_each(|ask| zones.deal(own(ask)?, fit.zones, consume))
}

/// Appends the rows of a booked or claiming member that is about to start. It keeps its number of
/// cores in each zone, but takes those that are free now.
pub(crate) fn write_to_start(trial: &mut Trial<'_, '_, '_>, member: &MemberRow) -> Result<()> {
    let (state, rows) = (&*trial.state, &mut *trial.rows);
    let (first_grant, mut held, mut counts) = (rows.grants.len(), member.held(), [0; ZONES_MAX]);
    let (zones, mut ahead) = (state.zones.view(member.node), member.held());
    while let Some(grant) = ahead.next(state)?.filter(|_| zones.all() != 0) {
        counts[usize::from(grant.position) % ZONES_MAX] += grant.cores().count() as u32;
    }
    while let Some(grant) = held.next(state)? {
        if grant.has_cores() {
            let count = core::mem::take(&mut counts[usize::from(grant.position) % ZONES_MAX]);
            let consume = &mut |grant| rows.push_grant(grant);
            zones.deal_cores(grant.resource, (grant.position.into(), count), consume)?;
        } else {
            rows.push_grant(grant)?;
        }
    }
    rows.push_placement(state.placement_of(member)?, first_grant)?;
    // The next member on the node must not get the same.
    let has_zones = zones.all() != 0;
    trial.set_seated(trial.placements().end.wrapping_sub(1), has_zones)
}
