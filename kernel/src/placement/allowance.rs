//! Keeping a member to the alternatives and nodes on which it stays within its job's caps.

use super::gang::Attempt;
use super::planner::Planner;
use crate::Result;
use crate::matching::{Basis, NodeView, candidates, serving};
use crate::state::{BLOCK, Place, Request, ResourceKind, State, Trial, WHOLE, column};
use crate::storage::{bit, ones};

impl Planner<'_, '_, '_, '_> {
    /// The best node for one of a member's alternatives, of those that the allowance admits.
    #[inline(never)]
    pub(super) fn search_within_allowance(
        &mut self,
        member: u32,
        way: u32,
        attempt: &Attempt,
    ) -> Result<Option<u32>> {
        let mut trial = Trial::new(self.trial.state, self.trial.rows, false);
        let request = &self.placer.unpacker.open(trial.state, way)?;
        let capped = (0..).zip(self.placer.allowance.iter()).filter(|(_, it)| **it < u64::MAX);
        for (resource, &extra) in capped {
            let least = &trial.state.requests.least;
            let most = extra.saturating_add(*least.at(member, resource)? as u64);
            if *least.at(way, resource)? as u64 > most {
                return Ok(None);
            } else if !request.is_sized_by_nodes() {
                continue;
            }
            let scope = &self.placer.search.scope;
            for block in (0..scope.block_count(trial.state)).map(|place| scope.block(place)) {
                let nodes = serving(trial.state, request, block, scope.open(trial.state, block)?)?;
                for node in ones(nodes).map(|lane| block * BLOCK + lane) {
                    if set_by_node(trial.state, request, node, resource)? > most {
                        trial.exclude(node)?;
                    }
                }
            }
        }
        // Its own trial lets the nodes back in for the next alternative.
        Planner { trial, placer: self.placer, options: self.options, ..*self }.search(way, attempt)
    }
}

/// All that a node has for an exclusive request, and otherwise the shares that are asked by memory.
pub(crate) fn set_by_node(
    state: &State<'_>,
    way: &Request<'_>,
    node: u32,
    resource: u32,
) -> Result<u64> {
    let view = state.view(node);
    Ok(match state.resources.kind(resource)? {
        ResourceKind::AMOUNT if way.exclusive => {
            state.empty_room(Place::of(node), column(resource)) as u64
        }
        ResourceKind::DEVICE if way.exclusive => {
            u64::from(view.of_type(resource)?.count_ones() * WHOLE)
        }
        _ => {
            let (shareable, mut sum) = (view.shareable()?, 0);
            for need in way.needs.iter().filter(|it| it.resource == resource && it.memory > 0) {
                let share = |slot| match shareable & bit(slot) {
                    0 => WHOLE,
                    _ => view.share_of(slot, need),
                };
                let least = ones(candidates(view, need, Basis::Empty)?).map(share).min();
                sum += u64::from(least.unwrap_or(0)) * u64::from(need.min);
            }
            sum
        }
    })
}
