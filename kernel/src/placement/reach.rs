//! The nodes that a request's selectors and tolerations allow, whatever their sizes.

use super::label_index::LabelIndex;
use crate::Result;
use crate::matching::{Basis, block_passing, node_passes};
use crate::state::{BLOCK, Label, Request, SelectorTest, State, Unpacker};
use crate::storage::bit;

/// From this many alternatives on, it pays to look up the nodes of each.
pub(super) const MANY_ALTERNATIVES: u32 = 16;

/// What it takes to find a request's nodes.
pub(super) type Finder<'f, 'a> = (&'f mut Unpacker<'a>, &'f mut LabelIndex<'a>);

/// The value that an alternative insists on for the label of its list, such as the host of a
/// version. That label is the last that the first such alternative insists on.
pub(super) fn pin_of(request: &Request<'_>, label: &mut Option<u32>) -> Option<Label> {
    let mut is_joined_by_next = false;
    for selector in request.selectors.iter().rev() {
        let is_alone = !is_joined_by_next && !selector.or_else;
        is_joined_by_next = selector.or_else;
        if is_alone
            && selector.test == SelectorTest::IS
            && *label.get_or_insert(selector.label) == selector.label
        {
            return Some(Label { label: selector.label, value: selector.value });
        }
    }
    None
}

/// Gives `visit` a block and some of its nodes, until it returns false. A node may come again.
pub(super) fn for_each_reached(
    state: &State<'_>,
    (unpacker, index): Finder<'_, '_>,
    request: u32,
    mut visit: impl FnMut(u32, u64) -> Result<bool>,
) -> Result<()> {
    let mut members = state.members_of(request)?;
    while let Some(member) = members.next(state)? {
        let (mut parts, mut label) = (state.alternatives_of(member.request)?, None);
        let are_many = parts.len() >= MANY_ALTERNATIVES;
        while let Some(part) = parts.next(state)? {
            let Request { selectors, tolerations, .. } = unpacker.open(state, part.request)?;
            let request = &Request { selectors, tolerations, ..Request::default() };
            let pin = are_many.then(|| pin_of(request, &mut label)).flatten();
            if let Some(nodes) = pin.map_or(Ok(None), |pin| index.few_with(state, pin))? {
                for node in nodes {
                    if node_passes(state, request, node, Basis::Empty)?
                        && !visit(node / BLOCK, bit(node))?
                    {
                        return Ok(());
                    }
                }
                continue;
            }
            for (block, sets) in (0..state.nodes.block_count()).zip(state.nodes.blocks.iter()) {
                let nodes = block_passing(state, request, block, Basis::Empty, sets.live)?;
                if nodes != 0 && !visit(block, nodes)? {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}
