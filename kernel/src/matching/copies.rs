//! Bounds on how many members fit. What they rule out cannot be placed; a plan decides the rest.

use super::exclusive::is_all;
use super::{Assignment, Basis, block_passing, candidates, is_met_within};
use crate::Result;
use crate::state::{Align, BLOCK, Request, ResourceKind, SLOT, State, WHOLE, column};
use crate::storage::{bit, ones};

/// Whether the free room of the whole cluster adds up to `size` times some least amounts.
#[inline(always)]
pub(crate) fn might_fit(state: &State<'_>, least: &[i64], size: u32) -> bool {
    let mut needs = least.iter().zip(state.resources.rows.iter());
    needs.all(|(&least, row)| least == 0 || least.saturating_mul(size.into()) <= row.free)
}

/// Whether the free amounts of a node add up to some least amounts.
#[inline(always)]
pub(crate) fn might_hold(state: &State<'_>, node: u32, least: &[i64]) -> Result<bool> {
    for (resource, &least) in (0..).zip(least) {
        if least > 0
            && least > state.nodes.free(resource, node)?
            && !state.resources.kind(resource)?.is_pool()
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Those of `among` in a block that could serve a request if they were empty.
#[inline(always)]
pub(crate) fn serving(
    state: &State<'_>,
    request: &Request<'_>,
    block: u32,
    among: u64,
) -> Result<u64> {
    let mut nodes = block_passing(
        state,
        request,
        block,
        Basis::Empty,
        among & state.nodes.blocks.at(block)?.live,
    )?;
    let is_only_a_count = match request.needs {
        _ if request.align != Align::Float => false,
        [] => true,
        [need] => need.floors.iter().fold(need.memory | need.among, |any, floor| any | floor) == 0,
        _ => false,
    };
    for lane in ones(if is_only_a_count { 0 } else { nodes }) {
        if !is_met_within(state, block * BLOCK + lane, request, Basis::Empty)? {
            nodes &= !bit(lane);
        }
    }
    Ok(nodes)
}

/// Counts the copies of a plain request that some room on one node could hold. It looks at no
/// labels, pools or zones, and counts each need as if it had the devices to itself.
pub(crate) struct Gauge<'g, 'a> {
    state: &'g State<'a>,
    node: u32,
    request: &'g Request<'g>,
    /// Minimums that stand in for those of the request's first amounts.
    figures: &'g [u64],
    slots: Option<Assignment>,
}

impl<'g, 'a> Gauge<'g, 'a> {
    #[inline(always)]
    pub fn new(
        state: &'g State<'a>,
        node: u32,
        request: &'g Request<'g>,
        figures: &'g [u64],
    ) -> Result<Self> {
        let mut gauge = Self { state, node, request, figures, slots: None };
        for (index, need) in request.needs.iter().enumerate() {
            if let Some(slots) = gauge.slots.get_or_insert_default().get_mut(index) {
                *slots = candidates(state.view(node), need, Basis::Empty)?;
            }
        }
        Ok(gauge)
    }

    /// Whether the count is what a plan will find, and not only a bound.
    pub fn is_exact_for(request: &Request<'_>) -> bool {
        match request.needs {
            _ if request.align != Align::Float => false,
            [] => true,
            [need] => need.min <= 1 || need.is_whole(),
            _ => false,
        }
    }

    /// The number of copies, up to `most`, given what is free of each cell.
    #[inline(always)]
    pub fn copies(&self, most: u32, room: impl Fn(u32) -> i64) -> u32 {
        let (state, mut copies) = (self.state, i64::from(most).min(room(column(SLOT))));
        if self.request.exclusive {
            copies = copies.min(is_all(state, self.node, &room).into());
        }
        for (index, ask) in self.request.amounts.iter().enumerate() {
            let each = self.figures.get(index).copied().unwrap_or(ask.min) as i64;
            let room = room(column(ask.resource));
            if room < each.saturating_mul(copies)
                && each > 0
                && (!state.resources.has_pools
                    || state.resources.kind(ask.resource) == Ok(ResourceKind::AMOUNT))
            {
                copies = if room < each { return 0 } else { (room as u64 / each as u64) as i64 };
            }
        }
        if let Some(slots) = self.slots.as_ref().filter(|_| copies > 0) {
            let shareable =
                state.devices.sets.get(self.node as usize).map_or(0, |sets| sets.shareable);
            for (need, &slots) in
                self.request.needs.iter().zip(slots).filter(|(need, _)| need.min > 0)
            {
                let mut parts = 0;
                for slot in ones(slots) {
                    let thousandth = state.devices.thousandth(self.node, slot);
                    let each = match need.memory {
                        _ if shareable & bit(slot) == 0 => thousandth * u64::from(WHOLE),
                        0 => thousandth * u64::from(need.least_share()),
                        memory => memory * u64::from(WHOLE),
                    };
                    let room = room(state.device_cell(slot)).max(0) as u64;
                    // A member takes from each device at most once.
                    parts += match copies {
                        _ if room < each => 0,
                        1 => 1,
                        _ => (room / each.max(1)).min(copies as u64),
                    };
                }
                if parts < copies as u64 * u64::from(need.min) {
                    copies = (parts / u64::from(need.min.max(1))) as i64;
                }
            }
        }
        copies.max(0) as u32
    }
}
