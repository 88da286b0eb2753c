//! The room promised to one blocked job at a future time.
//!
//! For each thing that the job will take, it keeps what will be spare at that time. A job that ends
//! by then changes nothing; any other must fit in what is spare. So it lasts from round to round.

use bytemuck::{Pod, Zeroable};

use super::timeline::Timeline;
use crate::state::{
    ASKS_MAX, Capacity, Direction, GANG_MAX, Grant, JobId, Placement, ResourceKind, SLOT, State,
};
use crate::storage::{Column, Link, Stack, bit, tables};
use crate::{Error, Result};

/// An amount, pool, device or job slot that the holder will take from.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Promise {
    /// In the units of [`State::free_for`].
    spare: i64,
    /// What is being kept from other jobs, while the hold is applied.
    held: u64,
    node: u32,
    resource: u32,
    next_on_node: Link,
    device: u8,
    slot: u8,
    padding: u16,
}

impl Promise {
    fn grant(&self) -> Grant {
        Grant { device: self.device, slot: self.slot, ..Grant::of(self.resource, self.held) }
    }
}

/// Where one member of a gang that holds the reservation will go.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Seat {
    pub speed: f64,
    /// Its devices.
    pub slots: u64,
    pub node: u32,
    pub request: u32,
    pub member: u32,
    pub alternative: u32,
}

const fn least(a: usize, b: usize) -> usize {
    if a < b { a } else { b }
}

/// A gang's promises are bounded both by what its nodes have and by what its members ask for.
const fn promises_max(capacity: &Capacity) -> usize {
    let besides_amounts = capacity.devices_per_node.saturating_add(1);
    let on_node = besides_amounts.saturating_add(capacity.resources);
    let of_member = besides_amounts.saturating_add(least(capacity.resources, ASKS_MAX));
    least(
        least(capacity.nodes, GANG_MAX).saturating_mul(on_node),
        least(capacity.members, GANG_MAX).saturating_mul(of_member),
    )
}

tables! {
    pub(super) struct Reservation<'a>(capacity: &Capacity) {
        promises: Stack<'a, Promise> = promises_max(capacity),
        pub seats: Stack<'a, Seat> = least(capacity.members, GANG_MAX),
        first_on: Column<'a, Link> = capacity.nodes,
        of_pool: Column<'a, Link> = capacity.resources,
        ;
        pub holder: Option<JobId>,
        /// When the holder can start.
        pub time: u64,
        has_pools: bool,
        /// Nothing counts the machines that will hold such a pool, so the time then stays as it is.
        has_machine_pools: bool,
        /// Whether a job has left its room early.
        may_advance: bool,
        /// The number of promises with less than nothing to spare.
        shortages: u32,
    }
}

impl Reservation<'_> {
    /// Whether a job that the host placed, or one that overran, has taken the room.
    pub fn is_broken(&self) -> bool {
        self.shortages > 0
    }

    /// Whether these placements could take any of what is promised.
    #[inline]
    pub fn is_touched_by(&self, placements: &[Placement]) -> bool {
        let is_reserved =
            |placement: &Placement| self.first_on.at(placement.node.slot()) != Ok(&Link::NONE);
        self.has_pools || self.has_machine_pools || placements.iter().any(is_reserved)
    }

    pub fn clear(&mut self) -> Result<()> {
        while let Some(promise) = self.promises.pop() {
            *self.first_on.at_mut(promise.node)? = Link::NONE;
            if let Some(link) = self.of_pool.get_mut(promise.resource as usize) {
                *link = Link::NONE;
            }
        }
        self.seats.clear();
        (self.holder, self.shortages, self.may_advance) = (None, 0, false);
        (self.has_pools, self.has_machine_pools) = (false, false);
        Ok(())
    }

    #[inline(always)]
    fn find(&self, node: u32, grant: &Grant) -> Result<Option<usize>> {
        if let Some(pool) = self.of_pool.get(grant.resource as usize).and_then(|link| link.get()) {
            return Ok(Some(pool as usize));
        }
        let mut next = *self.first_on.at(node)?;
        while let Some(index) = next.get() {
            let promise = self.promises.at(index as usize)?;
            if (promise.resource, promise.slot) == (grant.resource, grant.slot) {
                return Ok(Some(index as usize));
            }
            next = promise.next_on_node;
        }
        Ok(None)
    }

    /// Promises a member its grants. The state is as it will be then, before the holder starts.
    pub fn promise(
        &mut self,
        state: &State<'_>,
        placement: &Placement,
        grants: &[Grant],
    ) -> Result<()> {
        let (node, Placement { speed, member, alternative, .. }) =
            (placement.node.slot(), *placement);
        let slots = grants
            .iter()
            .filter(|grant| grant.is_device())
            .fold(0, |slots, grant| slots | bit(grant.slot.into()));
        let seat =
            Seat { speed, slots, node, request: placement.request.slot(), member, alternative };
        self.seats.push(seat).ok_or(Error::Internal)?;
        let slot = (state.nodes.rows.at(node)?.jobs_max > 0).then(|| Grant::of(SLOT, 1));
        for grant in grants.iter().chain(&slot).filter(|grant| grant.amount > 0 || grant.memory > 0)
        {
            let kind = state.resources.kind(grant.resource).unwrap_or_default();
            let index = match self.find(node, grant)? {
                Some(index) => index,
                None => {
                    let (index, Grant { resource, device, slot, .. }) =
                        (self.promises.len(), *grant);
                    let first = if kind == ResourceKind::POOL {
                        self.of_pool.at_mut(resource)?
                    } else {
                        self.first_on.at_mut(node)?
                    };
                    let next_on_node = core::mem::replace(first, Link::to(index as u32));
                    let spare = state.free_for(node, grant)?;
                    let promise = Promise {
                        spare,
                        node,
                        resource,
                        next_on_node,
                        device,
                        slot,
                        ..Promise::zeroed()
                    };
                    self.promises.push(promise).ok_or(Error::Internal)?;
                    index
                }
            };
            self.has_pools |= kind == ResourceKind::POOL;
            self.has_machine_pools |= kind == ResourceKind::MACHINE_POOL;
            self.promises.at_mut(index)?.spare -= state.size_of(node, grant)?;
        }
        Ok(())
    }

    /// Takes in that a job which should run until `end` has been given room, or gives it back.
    #[inline(always)]
    pub fn count(
        &mut self,
        state: &State<'_>,
        job: u32,
        end: u64,
        direction: Direction,
    ) -> Result<()> {
        if self.holder.is_none() {
            return Ok(());
        }
        // What ends before the last jobs to end is counted on at any earlier time too.
        self.may_advance |= direction == Direction::Give && end >= self.time;
        if end > self.time { self.draw(state, job, direction) } else { Ok(()) }
    }

    /// Takes a job's grants from what is spare, or gives them back.
    fn draw(&mut self, state: &State<'_>, job: u32, direction: Direction) -> Result<()> {
        for member in state.members(job)? {
            let member = state.jobs.members.at(member)?;
            if self.has_pools || !self.first_on.at(member.node)?.is_none() {
                let mut held = member.held();
                while let Some(grant) = held.next(state)? {
                    self.draw_grant(state, member.node, &grant, direction)?;
                }
                self.draw_grant(state, member.node, &Grant::of(SLOT, 1), direction)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn draw_grant(
        &mut self,
        state: &State<'_>,
        node: u32,
        grant: &Grant,
        direction: Direction,
    ) -> Result<()> {
        if let Some(index) = self.find(node, grant)?
            && state.resources.kind(grant.resource) != Ok(ResourceKind::MACHINE_POOL)
        {
            let spare = &mut self.promises.at_mut(index)?.spare;
            let was_short = *spare < 0;
            *spare = spare.saturating_sub(direction.signed(state.size_of(node, grant)?));
            self.shortages =
                self.shortages.wrapping_add((*spare < 0).into()).wrapping_sub(was_short.into());
        }
        Ok(())
    }

    /// Moves the time earlier for as long as the holder can do without the last jobs to end.
    #[inline]
    pub fn advance(&mut self, state: &State<'_>, timeline: &Timeline<'_>) -> Result<()> {
        let is_due = core::mem::take(&mut self.may_advance) && !self.has_machine_pools;
        if is_due { self.walk_back(state, timeline) } else { Ok(()) }
    }

    fn walk_back(&mut self, state: &State<'_>, timeline: &Timeline<'_>) -> Result<()> {
        let mut next = timeline.last_by(self.time)?;
        while let Some(last) = next {
            self.time = timeline.end(last)?;
            next = self.draw_those_ending_with(state, timeline, last, Direction::Take)?;
            if self.is_broken() || next.is_none() {
                return self
                    .draw_those_ending_with(state, timeline, last, Direction::Give)
                    .map(drop);
            }
        }
        Ok(())
    }

    /// Returns the last job to end before them.
    fn draw_those_ending_with(
        &mut self,
        state: &State<'_>,
        timeline: &Timeline<'_>,
        last: u32,
        direction: Direction,
    ) -> Result<Option<u32>> {
        let (end, mut next) = (timeline.end(last)?, Some(last));
        while let Some(job) = next
            && timeline.end(job)? == end
        {
            self.draw(state, job, direction)?;
            next = timeline.before(job);
        }
        Ok(next)
    }

    /// Takes from the free room all that is not spare, or gives it back. In between, whatever fits
    /// cannot delay the holder.
    pub fn hold(&mut self, state: &mut State<'_>, direction: Direction) -> Result<()> {
        for promise in self.promises.iter_mut() {
            if direction == Direction::Take {
                let units = state
                    .free_for(promise.node, &promise.grant())?
                    .saturating_sub(promise.spare)
                    .max(0) as u64;
                promise.held = match state.resources.kind(promise.resource) {
                    Ok(ResourceKind::MACHINE_POOL) => 1,
                    Ok(ResourceKind::DEVICE) => units.div_ceil(
                        state.devices.thousandth(promise.node, promise.slot.into()).max(1),
                    ),
                    _ => units,
                };
            }
            if promise.held > 0 {
                state.apply(promise.node, &promise.grant(), direction)?;
                state.changes.record(promise.node)?;
            }
        }
        Ok(())
    }
}
