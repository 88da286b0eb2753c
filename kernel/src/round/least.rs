//! What a job is certain to take of a resource, wherever it goes.

use crate::Result;
use crate::matching::serving;
use crate::placement::set_by_node;
use crate::state::{BLOCK, State, Unpacker, WHOLE};
use crate::storage::ones;

/// For all of a job's members. It takes an `unpacker` if the nodes decide how much a member gets.
pub(super) fn least_of(
    state: &State<'_>,
    mut unpacker: Option<&mut Unpacker<'_>>,
    (request, resource): (u32, u32),
) -> Result<u64> {
    let (mut groups, mut sum) =
        (state.members_of(request)?, state.amount_once(request, resource)? as u64);
    while let Some(group) = groups.next(state)? {
        let each = match unpacker.as_deref_mut() {
            Some(unpacker) => least_on_any_node(state, unpacker, (group.request, resource))?,
            None => *state.requests.least.at(group.request, resource)? as u64,
        };
        sum = sum.saturating_add(each.saturating_mul(group.count.into()));
    }
    Ok(sum)
}

/// The most that a job's minimums could take, if none of its members is sized by nodes.
pub(super) fn most_of(
    state: &State<'_>,
    unpacker: &mut Unpacker<'_>,
    (request, resource): (u32, u32),
) -> Result<u64> {
    let (mut groups, mut sum) =
        (state.members_of(request)?, state.amount_once(request, resource)? as u64);
    while let Some(group) = groups.next(state)? {
        let (mut ways, mut each) = (state.alternatives_of(group.request)?, 0);
        while let Some(way) = ways.next(state)? {
            // A share takes all of a device that cannot be shared.
            let needs = unpacker.open(state, way.request)?.needs.iter();
            let devices = needs.filter(|it| it.resource == resource).map(|it| u64::from(it.min));
            let asked = *state.requests.least.at(way.request, resource)? as u64;
            each = each.max(asked).max(devices.sum::<u64>() * u64::from(WHOLE));
        }
        sum = sum.saturating_add(each.saturating_mul(group.count.into()));
    }
    Ok(sum)
}

/// How many of a job's members take more or less by their alternative or their node.
pub(super) fn members_with_a_choice(
    state: &State<'_>,
    unpacker: &mut Unpacker<'_>,
    request: u32,
) -> Result<u32> {
    let (mut groups, mut count) = (state.members_of(request)?, 0u32);
    while let Some(group) = groups.next(state)? {
        let mut ways = state.alternatives_of(group.request)?;
        let has_alternatives = ways.len() > 1;
        if let Some(way) = ways.next(state)?
            && (has_alternatives || unpacker.open(state, way.request)?.is_sized_by_nodes())
        {
            count = count.saturating_add(group.count);
        }
    }
    Ok(count)
}

#[inline(never)]
fn least_on_any_node(
    state: &State<'_>,
    unpacker: &mut Unpacker<'_>,
    (member, resource): (u32, u32),
) -> Result<u64> {
    let (mut ways, mut least) = (state.alternatives_of(member)?, u64::MAX);
    while let Some(way) = ways.next(state)? {
        let asked = *state.requests.least.at(way.request, resource)? as u64;
        let (way, mut granted) = (&unpacker.open(state, way.request)?, None::<u64>);
        for block in 0..state.nodes.block_count() {
            let open = serving(state, way, block, !state.nodes.blocks.at(block)?.drained)?;
            for node in ones(open).map(|lane| block * BLOCK + lane) {
                let own = set_by_node(state, way, node, resource)?;
                granted = Some(granted.map_or(own, |other| other.min(own)));
            }
            if granted.is_some_and(|granted| granted <= asked) {
                break;
            }
        }
        least = least.min(granted.unwrap_or(0).max(asked));
    }
    Ok(least)
}
