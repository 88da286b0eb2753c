//! The caps and limits over one job, as one kind of thing.

use super::{Measure, MemberRow, Queue, State};
use crate::Result;
use crate::storage::Link;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Limit(u32),
    /// With all the queues beneath it.
    Queue(u32),
}

/// One limit, or one of a queue's caps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bound {
    pub owner: Owner,
    pub measure: Measure,
    pub resource: u32,
    pub max: u64,
}

/// The bounds that a job must keep to: its limits, and then the caps from its queue upwards.
pub(crate) struct Bounds {
    place: Link,
    queue: Link,
    /// The next resource, or after the last of them the number of jobs.
    cell: u32,
}

impl Bounds {
    #[inline]
    pub fn next(&mut self, state: &State<'_>) -> Result<Option<Bound>> {
        while let Some(place) = self.place.get() {
            let place = state.limits.rows.at(place)?;
            self.place = place.next;
            if !place.is_exempt.is_set() {
                let row = state.limits.rows.at(place.limit)?;
                let (owner, measure) = (Owner::Limit(place.limit), row.measure());
                return Ok(Some(Bound { owner, measure, resource: row.resource, max: row.max }));
            }
        }
        while let Some(queue) = self.queue.get() {
            let (row, caps) = (state.queues.rows.at(queue)?, state.queues.caps.line(queue)?);
            while row.has_caps.is_set() && self.cell as usize <= caps.len() {
                let resource = self.cell;
                self.cell += 1;
                let (measure, max) = match caps.get(resource as usize) {
                    Some(&cap) => (Measure::Amount, Queue::cap_from(cap)),
                    None => (Measure::Jobs, row.jobs_max.checked_sub(1)),
                };
                if let Some(max) = max {
                    return Ok(Some(Bound { owner: Owner::Queue(queue), measure, resource, max }));
                }
            }
            (self.queue, self.cell) = (row.parent, 0);
        }
        Ok(None)
    }
}

impl State<'_> {
    /// Whether a job counts in any limit, or is under any cap.
    #[inline(always)]
    pub fn is_bounded(&self, job: u32) -> Result<bool> {
        let spec = &self.jobs.rows.at(job)?.spec;
        Ok(!spec.limits.is_none() || self.queues.rows.at(spec.queue)?.is_capped.is_set())
    }

    #[inline]
    pub fn bounds_of(&self, job: u32) -> Result<Bounds> {
        let spec = &self.jobs.rows.at(job)?.spec;
        Ok(Bounds { place: spec.limits, queue: Link::to(spec.queue), cell: 0 })
    }

    #[inline]
    pub fn each_bound_of(&self, job: u32) -> Result<impl Iterator<Item = Bound>> {
        let mut bounds = self.bounds_of(job)?;
        Ok(core::iter::from_fn(move || bounds.next(self).ok()?))
    }

    #[inline]
    pub fn counts_in(&self, job: u32, owner: Owner) -> Result<bool> {
        let spec = &self.jobs.rows.at(job)?.spec;
        Ok(match owner {
            Owner::Limit(limit) => self.limits.places(spec.limits).any(|it| it.limit == limit),
            Owner::Queue(queue) => self.queues.path(spec.queue).any(|it| it == queue),
        })
    }

    /// Whether a job counts in a bound and is not exempt from it. One that is exempt would start again
    /// at once, so it never yields for the bound's sake.
    #[inline]
    pub fn is_held_to(&self, job: u32, owner: Owner) -> Result<bool> {
        let Owner::Limit(limit) = owner else { return self.counts_in(job, owner) };
        let mut places = self.limits.places(self.jobs.rows.at(job)?.spec.limits);
        Ok(places.any(|it| it.limit == limit && !it.is_exempt.is_set()))
    }

    #[inline(always)]
    pub fn counts_in_any_bound_of(&self, job: u32, other: u32) -> Result<bool> {
        let counts = |bound: Bound| self.counts_in(job, bound.owner) == Ok(true);
        Ok(self.is_bounded(other)? && self.each_bound_of(other)?.any(counts))
    }

    /// What the members that are not leaving count for.
    #[inline]
    pub fn use_of(&self, bound: &Bound) -> Result<u128> {
        Ok(match (bound.owner, bound.measure) {
            (Owner::Limit(limit), _) => self.limits.rows.at(limit)?.used(),
            (Owner::Queue(queue), Measure::Jobs) => self.queues.rows.at(queue)?.running.into(),
            (Owner::Queue(queue), _) => {
                self.queues.allocation(queue)?.nth(bound.resource as usize).unwrap_or(0).into()
            }
        })
    }

    /// What a job that starts counts for, given what it takes of the bound's resource.
    #[inline]
    pub fn ask_of(&self, bound: &Bound, job: u32, amount: u64) -> Result<u128> {
        let amount = if bound.measure.has_resource() { amount } else { 1 };
        let is_timed = matches!(bound.measure, Measure::AmountTicks | Measure::JobTicks);
        Ok(u128::from(amount) * u128::from(if is_timed { self.ticks_asked(job)? } else { 1 }))
    }

    /// What some of a placed job's members count for. `is_whole` says that it has no others.
    pub fn part_of<'m>(
        &self,
        bound: &Bound,
        (job, is_whole): (u32, bool),
        members: impl Iterator<Item = &'m MemberRow>,
    ) -> Result<u128> {
        let held = || self.held_by(members, bound.resource).map(u128::from);
        Ok(match bound.measure {
            _ if !self.counts_in(job, bound.owner)? => 0,
            Measure::Jobs => is_whole.into(),
            Measure::AmountTicks => held()? * u128::from(self.ticks_left(job)?),
            _ => held()?,
        })
    }

    pub fn held_by<'m>(
        &self,
        members: impl Iterator<Item = &'m MemberRow>,
        resource: u32,
    ) -> Result<u64> {
        let mut sum = 0u64;
        for member in members {
            let mut held = member.held();
            while let Some(grant) = held.next(self)? {
                sum = sum.saturating_add(if grant.resource == resource { grant.amount } else { 0 });
            }
        }
        Ok(sum)
    }

    /// Counts an amount that a job takes or gives back in its limits and the queues above its own.
    #[inline(never)]
    pub(super) fn charge_bounds(&mut self, job: u32, resource: u32, amount: i64) -> Result<()> {
        let (spec, ticks) = (self.jobs.rows.at(job)?.spec, self.ticks_left(job)?);
        let mut above = self.queues.rows.at(spec.queue)?.parent;
        while let Some(queue) = above.get() {
            *self.queues.held.at_mut(queue, resource)? += amount;
            above = self.queues.rows.at(queue)?.parent;
        }
        self.limits.charge(spec.limits, |limit| match limit.measure() {
            _ if limit.resource != resource => 0,
            Measure::Amount => amount.into(),
            Measure::AmountTicks => i128::from(amount) * i128::from(ticks),
            _ => 0,
        })
    }

    /// Counts a job that has got its first member, or lost its last.
    #[inline]
    pub(super) fn count_running(&mut self, job: u32, change: i32) -> Result<()> {
        let spec = &self.jobs.rows.at(job)?.spec;
        let (mut next, group) = (Link::to(spec.queue), spec.limits);
        while let Some(queue) = next.get() {
            let row = self.queues.rows.at_mut(queue)?;
            (row.running, next) = (row.running.wrapping_add_signed(change), row.parent);
        }
        if group.is_none() {
            return Ok(());
        }
        self.limits
            .charge(group, |it| if it.measure() == Measure::Jobs { change.into() } else { 0 })
    }
}
