//! The standings of a cluster's queues, worked out from their accounts when they are asked for.
//!
//! Wants go up the tree, and amounts and shares are handed down it. Each step enters only the branches
//! in which something has changed.

use bytemuck::{Pod, Zeroable};

use super::cover::Cover;
use super::shares::{Portion, divide};
use super::{COST_MAX, Standing, cost};
use crate::state::{Capacity, Grant, ONE, Queue, State, TOTAL_MAX};
use crate::storage::{Column, Grid, Link, Stack, tables};
use crate::{Error, Result};

/// The cost in a cluster of one amount for each resource.
#[inline]
pub(crate) fn cost_in(state: &State<'_>, amounts: impl IntoIterator<Item = u64>) -> u64 {
    let resources = amounts.into_iter().zip(state.resources.rows.iter());
    cost(resources.map(|(amount, row)| (amount, row.total(), row.spec.multiplier)))
}

/// The cost of a request's demand against all the nodes, drained or not.
pub(crate) fn lasting_cost_of(state: &State<'_>, request: u32) -> Result<u64> {
    let amounts = state.requests.demand.line(request)?.iter().zip(state.resources.rows.iter());
    Ok(cost(amounts.map(|(&amount, row)| {
        (amount as u64, row.spec.total.max(row.installed as u64), row.spec.multiplier)
    })))
}

/// The fractional bits of a resource's amounts here. They leave room for 1,024 times its total.
#[inline(always)]
fn fraction_bits(total: u64) -> u32 {
    total.leading_zeros().saturating_sub(12).min(40)
}

/// Dividing rounds down at each level, which must not cost a queue a whole unit.
const ROUNDING: u64 = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Known {
    /// The cost of what a leaf holds, and what that was worked out from.
    cost: u64,
    cost_stamp: [u64; 2],
    /// The cost of what is assured to the leaves.
    floor: u64,
    /// Its part of its parent's share, for which the host may have given another.
    portion: u64,
    /// The refresh that last changed it, or anything beneath it.
    changed_in: u64,
    is_stale: u32,
    /// Whether its share must be divided again among its children.
    must_divide: u32,
}

/// What a queue is to have of one resource.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Amounts {
    want: u64,
    guarantee: u64,
    usable: u64,
    assured: u64,
}

/// A queue, a request and a number of copies of it that count as demand although they do not wait.
type Planned = Option<(u32, u32, u32)>;

const fn queue_count(capacity: &Capacity) -> usize {
    capacity.queues.saturating_add(1)
}

tables! {
    pub(crate) struct Ledger<'a>(capacity: &Capacity) {
        known: Column<'a, Known> = queue_count(capacity),
        /// By slot, as of the last [`Ledger::refresh`].
        pub standings: Column<'a, Standing> = queue_count(capacity),
        amounts: Grid<'a, Amounts> = (queue_count(capacity), capacity.resources),
        portions: Stack<'a, Portion> = queue_count(capacity),
        stale_tops: Stack<'a, u32> = queue_count(capacity),
        /// Whether any queue has a guarantee of each resource.
        is_guaranteed: Column<'a, u8> = capacity.resources,
        pub(super) cover: Cover<'a> = capacity,
        ;
        /// The revision of the queues and the epoch that the standings were worked out from.
        stamp: [u64; 2],
        /// The queue whose demand had a plan in it.
        planned: Link,
        /// The number of refreshes that had anything to do.
        pub refreshes: u64,
    }
}

impl Ledger<'_> {
    /// The cost of what a leaf holds.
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

    /// False only if no job could yield to one of its own priority.
    pub fn might_any_yield(&mut self, state: &State<'_>) -> Result<bool> {
        self.refresh(state, None)?;
        let mut queues = (0..state.queues.rows.end()).zip(self.standings.iter());
        Ok(state.queues.has_guarantees()
            || queues.any(|(slot, queue)| queue.cost > queue.share && state.queues.is_leaf(slot)))
    }

    /// The cost of what is assured to a queue. This and the methods below it go by the last refresh.
    #[inline]
    pub fn floor(&self, queue: u32) -> Result<u64> {
        Ok(self.known.at(queue)?.floor)
    }

    #[inline]
    pub fn changed_in(&self, queue: u32) -> Result<u64> {
        Ok(self.known.at(queue)?.changed_in)
    }

    /// What is assured to a queue of each resource, with its fraction.
    pub fn assured(&self, state: &State<'_>, queue: u32) -> Result<impl Iterator<Item = f64>> {
        let both = self.amounts.line(queue)?.iter().zip(state.resources.rows.iter());
        Ok(both.map(|(own, row)| own.assured as f64 / (1u64 << fraction_bits(row.total())) as f64))
    }

    /// The same in whole units, or `None` for a resource of which no queue has a guarantee.
    #[inline]
    pub fn allowances<'s>(
        &'s self,
        state: &'s State<'_>,
        queue: u32,
    ) -> Result<impl Iterator<Item = Option<u64>>> {
        let all = self.amounts.line(queue)?.iter().zip(state.resources.rows.iter());
        Ok(all.zip(self.is_guaranteed.iter()).map(|((own, row), &is_guaranteed)| {
            let bits = fraction_bits(row.total());
            let slack = if own.assured > 0 && bits >= 16 { ROUNDING } else { 0 };
            (is_guaranteed != 0).then_some((own.assured + slack) >> bits)
        }))
    }

    /// Whether a job that takes these amounts is guaranteed: it takes some guaranteed resource, and
    /// its leaf stays within what is assured to it of each.
    #[inline]
    pub fn guarantees(
        &self,
        state: &State<'_>,
        queue: u32,
        amounts: impl Iterator<Item = u64>,
    ) -> Result<bool> {
        Ok(state.queues.has_guarantees()
            && self.assures(state, queue, state.queues.allocation(queue)?.zip(amounts))?)
    }

    /// As [`Self::guarantees`], for what is held and what is taken of each resource.
    pub(super) fn assures(
        &self,
        state: &State<'_>,
        queue: u32,
        amounts: impl Iterator<Item = (u64, u64)>,
    ) -> Result<bool> {
        let mut takes_any = false;
        for (allowance, (held, more)) in self.allowances(state, queue)?.zip(amounts) {
            match allowance.filter(|_| more > 0) {
                Some(allowance) if held.saturating_add(more) > allowance => return Ok(false),
                Some(_) => takes_any = true,
                None => {}
            }
        }
        Ok(takes_any)
    }

    /// False only if no job of a leaf would be guaranteed.
    #[inline]
    pub fn has_room_in_guarantee(&self, state: &State<'_>, queue: u32) -> Result<bool> {
        let mut both = self.allowances(state, queue)?.zip(state.queues.allocation(queue)?);
        Ok(state.queues.has_guarantees() && both.any(|(allowance, held)| allowance > Some(held)))
    }

    /// As [`Self::guarantees`], for a plan's grants.
    pub fn guarantees_grants(
        &self,
        state: &State<'_>,
        queue: u32,
        grants: &[Grant],
    ) -> Result<bool> {
        self.guarantees(state, queue, (0..).map(|resource| Grant::sum_of(grants, resource)))
    }

    /// Whether a leaf is above its share, and so is each queue above it that is not also above another
    /// leaf. `lost` gives the cost that a queue has already given up.
    #[inline]
    pub fn is_exposed(
        &self,
        state: &State<'_>,
        (leaf, other): (u32, u32),
        lost: impl Fn(u32) -> u64,
    ) -> bool {
        leaf != other
            && state.queues.path_apart_from(leaf, other).all(|queue| {
                self.standings
                    .at(queue)
                    .is_ok_and(|own| own.cost.saturating_sub(lost(queue)) > own.share)
            })
    }

    /// Works out every standing.
    #[inline(always)]
    pub fn refresh(&mut self, state: &State<'_>, planned: Planned) -> Result<()> {
        let stamp = [state.queues.revision, state.resources.costs_epoch + state.queues.epoch];
        if stamp == self.stamp && planned.is_none() && self.planned.is_none() {
            return Ok(());
        }
        self.work_out(state, planned, stamp)
    }

    #[inline(never)]
    fn work_out(&mut self, state: &State<'_>, planned: Planned, stamp: [u64; 2]) -> Result<()> {
        let (queues, old) = (&state.queues, core::mem::replace(&mut self.stamp, stamp));
        let mut must_divide = old[1] != stamp[1];
        self.refreshes += 1;
        if must_divide {
            self.start_anew(state)?;
        }
        let leaf = planned.map(|planned| planned.0);
        let last =
            core::mem::replace(&mut self.planned, leaf.into()).get().filter(|_| !must_divide);
        for queue in leaf.into_iter().chain(last).flat_map(|leaf| queues.path(leaf)) {
            self.known.at_mut(queue)?.is_stale = 1;
        }
        self.stale_tops.clear();
        for queue in queues.children(None) {
            if self.gather(state, queue, (old[0], planned))? {
                self.stale_tops.push(queue).ok_or(Error::Internal)?;
            }
        }
        if queues.has_guarantees() {
            self.divide_amounts(state, None)?;
        }
        for index in 0..self.stale_tops.len() {
            must_divide |= self.hand_down_amounts(state, *self.stale_tops.at(index)?)?;
        }
        if must_divide {
            self.divide_share(state, None, ONE)?;
        }
        while let Some(queue) = self.stale_tops.pop() {
            self.hand_down_share(state, queue)?;
        }
        Ok(())
    }

    #[cold]
    fn start_anew(&mut self, state: &State<'_>) -> Result<()> {
        self.is_guaranteed.fill(0);
        for queue in 0..state.queues.rows.end() {
            *self.standings.at_mut(queue)? = Standing::default();
            self.amounts.line_mut(queue)?.fill(Amounts::default());
            if state.queues.rows.is_live(queue) {
                self.standings.at_mut(queue)?.weight = state.queues.rows.at(queue)?.weight;
                *self.known.at_mut(queue)? =
                    Known { is_stale: 1, must_divide: 1, ..Known::zeroed() };
                let guarantees = state.queues.guarantees.line(queue)?;
                for (any, &own) in self.is_guaranteed.iter_mut().zip(guarantees) {
                    *any |= u8::from(own > 0);
                }
            }
        }
        Ok(())
    }

    /// Brings a branch's wants up to date, and says whether it has changed since a revision.
    #[inline(always)]
    fn gather(&mut self, state: &State<'_>, queue: u32, since: (u64, Planned)) -> Result<bool> {
        let is_stale =
            state.queues.rows.at(queue)?.revision > since.0 || self.known.at(queue)?.is_stale != 0;
        if is_stale { self.gather_stale(state, queue, since).map(|()| true) } else { Ok(false) }
    }

    fn gather_stale(&mut self, state: &State<'_>, queue: u32, since: (u64, Planned)) -> Result<()> {
        let (queues, row) = (&state.queues, state.queues.rows.at(queue)?);
        self.known.at_mut(queue)?.is_stale = 1;
        for child in queues.children(Some(queue)) {
            self.gather(state, child, since)?;
        }
        let planned = since.1.filter(|planned| planned.0 == queue);
        for (resource, stock) in (0..).zip(state.resources.rows.iter()) {
            let bits = fraction_bits(stock.total());
            let scaled = |amount: u64| amount.min(TOTAL_MAX >> bits) << bits;
            let more = match planned {
                Some((_, request, copies)) => (*state.requests.demand.at(request, resource)?
                    as u64)
                    .saturating_mul(copies.into()),
                None => 0,
            };
            let (mut want, mut guarantee) = (0, 0);
            if row.children.first.is_none() {
                want = scaled(queues.demand(queue, resource, more)?);
            }
            for child in queues.children(Some(queue)) {
                let own = self.amounts.at(child, resource)?;
                want = (want + own.want).min(TOTAL_MAX);
                guarantee = (guarantee + own.guarantee).min(TOTAL_MAX);
            }
            if row.has_guarantee.is_set() {
                guarantee = scaled(*queues.guarantees.at(queue, resource)?);
            }
            let cap = Queue::cap_from(*queues.caps.at(queue, resource)?);
            let own = self.amounts.at_mut(queue, resource)?;
            (own.want, own.guarantee) = (cap.map_or(want, |cap| want.min(scaled(cap))), guarantee);
            if row.parent.is_none() {
                own.usable = own.want;
            }
        }
        Ok(())
    }

    /// Divides what a queue has of each resource among its children, or with `None` the pool's
    /// guarantees among the top queues. Those that get other amounts become stale.
    fn divide_amounts(&mut self, state: &State<'_>, parent: Option<u32>) -> Result<()> {
        for (resource, stock) in (0..).zip(state.resources.rows.iter()) {
            let whole = match parent {
                Some(parent) => *self.amounts.at(parent, resource)?,
                None => {
                    let assured = stock.total() << fraction_bits(stock.total());
                    Amounts { assured, ..Amounts::default() }
                }
            };
            self.portions.clear();
            for child in state.queues.children(parent) {
                let Amounts { want, guarantee, .. } = *self.amounts.at(child, resource)?;
                let (floor, weight) = (want.min(guarantee), self.standings.at(child)?.weight);
                // Nothing beyond its floor is assured to a top queue.
                let want = if parent.is_some() { want } else { floor };
                self.portions
                    .push(Portion::new(child, floor, want, weight))
                    .ok_or(Error::Internal)?;
            }
            if parent.is_some() {
                self.deal(whole.usable, (resource, false), |own| &mut own.usable)?;
            }
            if *self.is_guaranteed.at(resource)? != 0 {
                self.deal(whole.assured, (resource, parent.is_none()), |own| &mut own.assured)?;
            }
        }
        Ok(())
    }

    fn deal(
        &mut self,
        whole: u64,
        (resource, is_top): (u32, bool),
        field: fn(&mut Amounts) -> &mut u64,
    ) -> Result<()> {
        divide(whole, &mut self.portions);
        for &Portion { queue, part, .. } in self.portions.iter() {
            let old = core::mem::replace(field(self.amounts.at_mut(queue, resource)?), part);
            if old != part
                && core::mem::replace(&mut self.known.at_mut(queue)?.is_stale, 1) == 0
                && is_top
            {
                self.stale_tops.push(queue).ok_or(Error::Internal)?;
            }
        }
        Ok(())
    }

    /// Works out a stale branch's costs from its amounts. Says whether its siblings' shares may change.
    fn hand_down_amounts(&mut self, state: &State<'_>, queue: u32) -> Result<bool> {
        let (mut costs, mut must_divide) = ([0; 3], false);
        if state.queues.rows.at(queue)?.children.first.is_none() {
            let line = self.amounts.line(queue)?;
            let cost_of = |field: fn(&Amounts) -> u64| {
                cost(line.iter().zip(state.resources.rows.iter()).map(|(own, row)| {
                    (field(own), row.total() << fraction_bits(row.total()), row.spec.multiplier)
                }))
            };
            let (floor, demand) = (cost_of(|own| own.assured), cost_of(|own| own.usable));
            costs = [self.cost(state, queue)?, floor.min(demand), demand];
        } else {
            self.divide_amounts(state, Some(queue))?;
            for child in state.queues.children(Some(queue)) {
                if self.known.at(child)?.is_stale != 0 {
                    must_divide |= self.hand_down_amounts(state, child)?;
                }
                let Standing { cost, demand, .. } = *self.standings.at(child)?;
                for (sum, part) in costs.iter_mut().zip([cost, self.floor(child)?, demand]) {
                    *sum = (*sum + part).min(COST_MAX);
                }
            }
        }
        let ([cost, floor, demand], known) = (costs, self.known.at_mut(queue)?);
        let standing = self.standings.at_mut(queue)?;
        // A queue that gets less than it wants, before and after, makes no difference to the others.
        let is_alike = floor == known.floor
            && (demand == standing.demand || demand.min(standing.demand) > known.portion);
        (standing.cost, standing.demand, known.floor) = (cost, demand, floor);
        known.must_divide |= u32::from(must_divide);
        Ok(!is_alike)
    }

    fn divide_share(&mut self, state: &State<'_>, parent: Option<u32>, share: u64) -> Result<()> {
        self.portions.clear();
        for child in state.queues.children(parent) {
            let Standing { demand, weight, .. } = *self.standings.at(child)?;
            let portion = Portion::new(child, self.floor(child)?, demand, weight);
            self.portions.push(portion).ok_or(Error::Internal)?;
        }
        divide(share, &mut self.portions);
        for &Portion { queue, part, .. } in self.portions.iter() {
            let (row, known) = (state.queues.rows.at(queue)?, self.known.at_mut(queue)?);
            let share = if row.has_share.is_set() { row.share } else { part };
            known.portion = part;
            if core::mem::replace(&mut self.standings.at_mut(queue)?.share, share) == share {
                continue;
            }
            known.changed_in = self.refreshes;
            if !row.children.first.is_none() {
                known.must_divide = 1;
                if core::mem::replace(&mut known.is_stale, 1) == 0 && parent.is_none() {
                    self.stale_tops.push(queue).ok_or(Error::Internal)?;
                }
            }
        }
        Ok(())
    }

    fn hand_down_share(&mut self, state: &State<'_>, queue: u32) -> Result<()> {
        let known = self.known.at_mut(queue)?;
        (known.is_stale, known.changed_in) = (0, self.refreshes);
        if core::mem::take(&mut known.must_divide) != 0 {
            self.divide_share(state, Some(queue), self.standings.at(queue)?.share)?;
        }
        for child in state.queues.children(Some(queue)) {
            if self.known.at(child)?.is_stale != 0 {
                self.hand_down_share(state, child)?;
            }
        }
        Ok(())
    }
}
