//! Counting the nodes that each condition rules out, and finding the nearest miss.

use super::devices::candidates;
use super::exclusive::taken_whole;
use super::filter::{block_range, conditions};
use super::{Basis, Condition, Extent, Tightest, assign, is_met_within};
use crate::state::{BLOCK, Grant, NodeId, Request, RequestId, State};
use crate::storage::{bit, ones, sort_by};
use crate::{Error, Result};

/// The most causes that an explanation keeps: those that rule out the most nodes.
pub const CAUSES_MAX: usize = 16;

/// One condition of one request, and the nodes that fail it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Cause {
    /// The sort of condition.
    pub condition: Condition,
    /// Which of the request's amounts, needs or selectors it is.
    pub index: u32,
    /// The plain request.
    pub request: RequestId,
    /// The index of that request among its job's alternatives.
    pub alternative: u32,
    /// For an amount, pool or need, the resource.
    pub resource: u32,
    /// For an amount or pool, the minimum; for a need, the number of devices.
    pub needed: u64,
    /// The number of nodes that fail it. A node can fail several.
    pub nodes: u64,
}

/// The node that comes nearest to fitting, and a condition that it fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Miss {
    /// The node.
    pub node: NodeId,
    /// Its key.
    pub node_key: u64,
    /// The condition.
    pub cause: Cause,
    /// How much it has of what the cause needs.
    pub available: u64,
}

/// What keeps a request off the nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Causes {
    /// The number of nodes in the cluster.
    pub nodes: u64,
    /// The conditions that rule out any, from the most nodes to the fewest.
    pub list: heapless::Vec<Cause, CAUSES_MAX>,
    /// The nearest miss.
    pub nearest: Option<Miss>,
    /// Whether nodes were judged as if empty, because one member fits none of them.
    pub of_empty_nodes: bool,
    nearest_distance: u64,
}

/// A failed condition adds this to a node's distance, and up to as much again for being far off.
const STEP: u64 = 1 << 16;

impl Cause {
    fn of(request: &Request<'_>, condition: Condition, index: usize, base: &Self) -> Self {
        let (resource, needed) = match condition {
            Condition::Amount | Condition::Pool => {
                request.amounts.get(index).map(|ask| (ask.resource, ask.min))
            }
            Condition::Need => {
                request.needs.get(index).map(|need| (need.resource, need.min.into()))
            }
            _ => None,
        }
        .unwrap_or_default();
        Self { condition, index: index as u32, resource, needed, ..*base }
    }

    fn available(
        &self,
        state: &State<'_>,
        request: &Request<'_>,
        node: u32,
        basis: Basis,
    ) -> Result<u64> {
        let amount = match (self.condition, basis) {
            (Condition::Need, _) => {
                let need = request.needs.get(self.index as usize).ok_or(Error::Internal)?;
                candidates(state.view(node), need, basis)?.count_ones().into()
            }
            (Condition::Amount | Condition::Pool, Basis::Free) => {
                state.free_for(node, &Grant::of(self.resource, 0))?
            }
            (Condition::Amount, Basis::Empty) => state.nodes.capacity(self.resource, node)?,
            (Condition::Pool, Basis::Empty) => {
                state.resources.rows.at(self.resource)?.spec.total as i64
            }
            _ => 0,
        };
        Ok(amount.max(0) as u64)
    }
}

/// The failures of one block's nodes.
struct Tally {
    distances: [u64; BLOCK as usize],
    /// For each node, the condition that it is furthest from passing, and how far.
    worst: [(u64, Condition, u32); BLOCK as usize],
    failed: u64,
}

impl Causes {
    /// Adds what keeps one alternative off the nodes. `allowed` gives each block's nodes that the
    /// plan may use.
    pub(crate) fn add(
        &mut self,
        state: &State<'_>,
        (request, id, alternative): (&Request<'_>, RequestId, u32),
        basis: Basis,
        allowed: impl Fn(u32) -> u64,
    ) -> Result<()> {
        (self.nodes, self.of_empty_nodes) = (state.nodes.rows.len().into(), basis == Basis::Empty);
        let base = Cause { request: id, alternative, ..Cause::default() };
        // Counts are kept apart until they are complete, since only the largest are kept.
        let mut own = heapless::Vec::<Cause, { 2 * CAUSES_MAX }>::new();
        for block in 0..state.nodes.block_count() {
            let (first, sets) = (block * BLOCK, *state.nodes.blocks.at(block)?);
            let mut tally = Tally { distances: [0; _], worst: [Default::default(); _], failed: 0 };
            let mut note = |tally: &mut Tally, condition, index, passing: u64| -> Result<()> {
                let (cause, mut count) = (Cause::of(request, condition, index, &base), 0);
                let per_unit = u64::MAX / cause.needed.max(1);
                // The filter only screens needs, so look at every node's devices.
                let suspects = if condition == Condition::Need { u64::MAX } else { !passing };
                for lane in ones(sets.live & suspects) {
                    let available = cause.available(state, request, first + lane, basis)?;
                    let missing = cause.needed.saturating_sub(available);
                    if condition != Condition::Need || missing > 0 {
                        let far = if missing > 0 { (missing * per_unit) >> 48 } else { 2 * STEP };
                        let place = (lane % BLOCK) as usize;
                        tally.distances[place] += STEP + far;
                        if far >= tally.worst[place].0 {
                            tally.worst[place] = (far, condition, cause.index);
                        }
                        (tally.failed, count) = (tally.failed | bit(lane), count + 1);
                    }
                }
                match own
                    .iter_mut()
                    .find(|own| (own.condition, own.index) == (condition, cause.index))
                {
                    Some(own) => own.nodes += count,
                    None if count > 0 => drop(own.push(Cause { nodes: count, ..cause })),
                    None => {}
                }
                Ok(())
            };
            let mut noted = Ok(());
            conditions(
                state,
                request,
                block_range(state, block),
                basis,
                |condition, index, passing| {
                    noted = match condition {
                        Condition::Slots => taken_whole(state, first, sets.live & !passing)
                            .and_then(|taken| {
                                note(&mut tally, Condition::TakenWhole, 0, !taken)?;
                                note(&mut tally, condition, index, passing | taken)
                            }),
                        _ => note(&mut tally, condition, index, passing),
                    };
                    noted.is_ok()
                },
            )?;
            noted?;
            let (mut together, mut aligned) = (u64::MAX, u64::MAX);
            for lane in ones(sets.live & !tally.failed) {
                let terms = (basis, Extent::Minimum, u64::MAX);
                if assign(state.view(first + lane), request.needs, terms, &Tightest)?.is_none() {
                    together &= !bit(lane);
                } else if !is_met_within(state, first + lane, request, basis)? {
                    aligned &= !bit(lane);
                }
            }
            note(&mut tally, Condition::NeedsTogether, 0, together)?;
            note(&mut tally, Condition::Alignment, 0, aligned)?;
            if basis == Basis::Free {
                note(&mut tally, Condition::Drained, 0, !sets.drained)?;
            }
            note(&mut tally, Condition::Excluded, 0, allowed(block) & !sets.excluded)?;

            for lane in ones(tally.failed) {
                let (node, place) = (first + lane, (lane % BLOCK) as usize);
                let (distance, node_key) = (tally.distances[place], *state.nodes.keys.at(node)?);
                if self.nearest.is_none_or(|miss| {
                    (distance, node_key) < (self.nearest_distance, miss.node_key)
                }) {
                    let (_, condition, index) = tally.worst[place];
                    let cause =
                        Cause { nodes: 1, ..Cause::of(request, condition, index as usize, &base) };
                    let available = cause.available(state, request, node, basis)?;
                    self.nearest =
                        Some(Miss { node: state.nodes.rows.id(node)?, node_key, cause, available });
                    self.nearest_distance = distance;
                }
            }
        }
        own.into_iter().for_each(|cause| self.keep(cause));
        Ok(())
    }

    /// Adds the pools that are too short for what a gang takes once. They rule out every node.
    pub(crate) fn add_pools(
        &mut self,
        state: &State<'_>,
        (request, id): (&Request<'_>, RequestId),
        basis: Basis,
    ) -> Result<()> {
        (self.nodes, self.of_empty_nodes) = (state.nodes.rows.len().into(), basis == Basis::Empty);
        let Some(node) = state.nodes.rows.ids().next() else { return Ok(()) };
        let base = Cause { request: id, nodes: self.nodes, ..Cause::default() };
        for index in 0..request.amounts.len() {
            let cause = Cause::of(request, Condition::Pool, index, &base);
            let available = cause.available(state, request, node.slot(), basis)?;
            if available < cause.needed {
                self.keep(cause);
                let (node_key, cause) =
                    (*state.nodes.keys.at(node.slot())?, Cause { nodes: 1, ..cause });
                self.nearest.get_or_insert(Miss { node, node_key, cause, available });
            }
        }
        Ok(())
    }

    fn keep(&mut self, cause: Cause) {
        if let Err(cause) = self.list.push(cause)
            && let Some(least) = self.list.last_mut().filter(|least| least.nodes < cause.nodes)
        {
            *least = cause;
        }
        let order =
            |cause: &Cause| (!cause.nodes, cause.alternative, cause.condition as u32, cause.index);
        sort_by(&mut self.list, |a, b| order(a) < order(b));
    }
}
