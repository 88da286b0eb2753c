//! The standings of a cluster's queues, worked out from their accounts when they are asked for.

use bytemuck::{Pod, Zeroable};

use super::{Standing, cost, fair_shares};
use crate::Result;
use crate::state::{Capacity, State};
use crate::storage::{Column, tables};

/// The cost in a cluster of one amount for each resource.
#[inline]
pub(crate) fn cost_in(state: &State<'_>, amounts: impl IntoIterator<Item = u64>) -> u64 {
    let resources = amounts.into_iter().zip(state.resources.rows.iter());
    cost(resources.map(|(amount, row)| (amount, row.total(), row.spec.multiplier)))
}

/// A queue's costs, and what they were worked out from.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Known {
    cost: u64,
    cost_stamp: [u64; 2],
    demand: u64,
    /// Outlasts the standings' own stamp, which each plan's demand voids.
    demand_stamp: [u64; 2],
    /// Whether the host gave its share.
    has_share: u64,
}

tables! {
    pub(crate) struct Ledger<'a>(capacity: &Capacity) {
        known: Column<'a, Known> = capacity.queues.saturating_add(1),
        /// By slot, as of the last [`Ledger::refresh`].
        pub standings: Column<'a, Standing> = capacity.queues.saturating_add(1),
        ;
        /// What `standings` was worked out from, if that was the accounts alone.
        stamp: Option<[u64; 2]>,
    }
}

/// All that a queue wants of each resource, with `more` added.
fn demand(state: &State<'_>, queue: u32, more: impl Fn(usize) -> u64) -> Result<u64> {
    let (queues, supplied) = (&state.queues, state.queues.rows.at(queue)?.has_demand.is_set());
    let own = queues.allocation(queue)?.zip(queues.waiting.line(queue)?);
    let both = own.zip(queues.supplied_demand.line(queue)?).enumerate();
    Ok(cost_in(
        state,
        both.map(|(resource, ((held, &waiting), &given))| match supplied {
            // The host's figure stands, but it cannot be less than what is held and being planned.
            true if more(resource) > 0 => given.max(held.saturating_add(more(resource))),
            true => given,
            false => held.saturating_add(waiting as u64).saturating_add(more(resource)),
        }),
    ))
}

impl Ledger<'_> {
    /// The cost of what a queue holds.
    #[inline]
    pub fn cost(&mut self, state: &State<'_>, queue: u32) -> Result<u64> {
        let stamp = [state.queues.rows.at(queue)?.revision, state.resources.costs_epoch];
        let known = self.known.at_mut(queue)?;
        if known.cost_stamp != stamp {
            (known.cost, known.cost_stamp) =
                (cost_in(state, state.queues.allocation(queue)?), stamp);
        }
        Ok(known.cost)
    }

    /// What a queue is entitled to.
    #[inline]
    pub fn share(&mut self, state: &State<'_>, queue: u32) -> Result<u64> {
        self.refresh(state, None)?;
        Ok(self.standings.at(queue)?.share)
    }

    #[inline]
    pub fn is_above_its_share(&mut self, state: &State<'_>, queue: u32) -> Result<bool> {
        Ok(self.cost(state, queue)? > self.share(state, queue)?)
    }

    pub fn is_any_above_its_share(&mut self, state: &State<'_>) -> Result<bool> {
        self.refresh(state, None)?;
        Ok(self
            .standings
            .span(0, state.queues.rows.end() as usize)?
            .iter()
            .any(|queue| queue.cost > queue.share))
    }

    /// Works out every standing. `planned` is a queue, a request and a number of copies of it that
    /// count as demand although they do not wait.
    #[inline(always)]
    pub fn refresh(&mut self, state: &State<'_>, planned: Option<(u32, u32, u32)>) -> Result<()> {
        let stamp =
            planned.is_none().then_some([state.queues.revision, state.resources.costs_epoch]);
        match core::mem::replace(&mut self.stamp, stamp) {
            old if old == stamp && stamp.is_some() => Ok(()),
            old => self.work_out(state, planned, old),
        }
    }

    /// `old` is the stamp that the standings had.
    #[inline(never)]
    fn work_out(
        &mut self,
        state: &State<'_>,
        planned: Option<(u32, u32, u32)>,
        old: Option<[u64; 2]>,
    ) -> Result<()> {
        let (end, epoch) = (state.queues.rows.end(), state.resources.costs_epoch);
        let current = old.filter(|old| old[1] == epoch).map(|old| old[0]);
        // A job that starts changes its queue's cost, but seldom its demand and so nobody's share.
        let mut shares_hold = current.is_some() && planned.is_none();
        for queue in 0..end {
            let (row, old) = (state.queues.rows.at(queue)?, *self.standings.at(queue)?);
            if !state.queues.rows.is_live(queue) {
                *self.standings.at_mut(queue)? = Standing::default();
                shares_hold &= old.weight == 0;
            } else if Some(row.revision) > current {
                let (cost, known) = (self.cost(state, queue)?, self.known.at_mut(queue)?);
                if known.demand_stamp != [row.revision, epoch] {
                    (known.demand, known.demand_stamp) =
                        (demand(state, queue, |_| 0)?, [row.revision, epoch]);
                }
                let was_given =
                    core::mem::replace(&mut known.has_share, row.has_share.is_set().into());
                shares_hold &= (old.weight, old.demand) == (row.weight, known.demand)
                    && was_given | known.has_share == 0;
                *self.standings.at_mut(queue)? =
                    Standing { weight: row.weight, cost, demand: known.demand, ..old };
            }
        }
        if shares_hold {
            return Ok(());
        }
        if let Some((queue, request, copies)) = planned {
            let each = state.requests.demand.line(request)?;
            let more = |resource| {
                each.get(resource)
                    .map_or(0, |&each: &i64| (each as u64).saturating_mul(copies.into()))
            };
            self.standings.at_mut(queue)?.demand = demand(state, queue, more)?;
        }
        let standings = self.standings.span_mut(0, end as usize)?;
        fair_shares(standings);
        for (queue, standing) in (0..).zip(standings) {
            let row = state.queues.rows.at(queue)?;
            standing.share = if row.has_share.is_set() { row.share } else { standing.share };
        }
        Ok(())
    }
}
