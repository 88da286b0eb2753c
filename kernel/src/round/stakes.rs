//! The jobs that could yield, in order of what they would lose.
//!
//! A job's *stake* is its cost multiplied by the time since it started. Stakes grow at different
//! rates, so jobs are kept by age and sorted by stake only as far as a search needs.

use bytemuck::{Pod, Zeroable};

use crate::calendar::NEVER;
use crate::fairness::cost_in;
use crate::state::{Capacity, State, least};
use crate::storage::{Column, Forest, Heap, Link, List, Lists, Stack, tables};
use crate::{Error, Result};

const UNSORTED: u32 = 1;
const SORTED: u32 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    place: u32,
    is_malleable: u32,
    queue: u32,
}

/// A job that is offered as a victim. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stake {
    /// What the search puts before all stakes.
    pub precedence: u64,
    /// The bits of a float that is not negative, which are in its order.
    pub bits: u64,
    /// 0 if it only stands for the jobs of its queue from its own on, none of which has less at stake.
    pub is_offer: u64,
    /// The time at which the job was submitted.
    pub submitted: u64,
    pub key: u64,
    pub job: u32,
    /// 0 if it is only offered to be shrunk, which loses nothing.
    pub ends: u32,
}

impl Stake {
    pub fn amount(&self) -> f64 {
        f64::from_bits(self.bits)
    }
}

/// What is kept of a stake that has been offered.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Offered {
    pub job: u32,
    pub ends: u32,
}

/// A job is offered twice only if it can be shrunk, and so has several members.
const fn offer_count(capacity: &Capacity) -> usize {
    least(capacity.jobs.saturating_mul(2), capacity.members).saturating_add(capacity.queues)
}

tables! {
    pub(super) struct Stakes<'a>(capacity: &Capacity) {
        rows: Column<'a, Row> = capacity.jobs,
        /// The list of the unsorted jobs, or of the sorted ones that are malleable.
        on_list: Lists<'a> = capacity.jobs,
        /// Each queue's jobs, the youngest first, weighted by priority and by cost.
        by_age: Forest<'a, 2> = capacity.jobs,
        roots: Column<'a, Link> = capacity.queues,
        /// For each queue, whether the search in progress may take jobs of its own priority.
        is_exposed: Column<'a, u8> = capacity.queues,
        /// Whether all its jobs come after those of the other queues.
        is_spared: Column<'a, u8> = capacity.queues,
        coming: Heap<'a, Stake> = offer_count(capacity),
        /// The offers of the search in progress, in order.
        pub offers: Stack<'a, Offered> = offer_count(capacity),
        amounts: Column<'a, u64> = capacity.resources,
        ;
        unsorted: List,
        malleable: List,
        costs_epoch: u64,
        /// No job that could yield has started later.
        pub latest_start: u64,
        /// Whether the search in progress has offered the gangs that can be shrunk.
        has_shrinks: bool,
        /// Whether a judge has kept a job from it.
        pub has_veto: bool,
    }
}

fn in_order(priority: i32) -> u64 {
    (priority.cast_unsigned() ^ 1 << 31).into()
}

/// The precedence of an offer on which neither a cap nor a judge has a say.
pub(super) const USUAL_PRECEDENCE: u64 = 1 << 31;
/// Added for a queue that a guaranteed job may take from, although it is not exposed.
const SPARED: u64 = 1 << 32;
/// Added for a job that counts in none of the caps which hold the job that searches.
pub(super) const OUTSIDE: u64 = 1 << 33;

/// Whom a search may take.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub priority: i32,
    /// The most that a job of that priority may lose; `None` if only lower ones yield.
    pub stake_max: Option<f64>,
    /// Whether anything comes before stakes, so that every job must be seen first.
    pub has_precedence: bool,
    /// Whether the job may take from queues that are not exposed.
    pub is_guaranteed: bool,
}

/// Adds to a stake's precedence and gives it its time of submission, or rules its job out.
pub(super) type Sift<'s> = &'s mut dyn FnMut(Stake) -> Result<Option<Stake>>;

impl Stakes<'_> {
    #[inline(always)]
    pub fn add(&mut self, job: u32, started: u64) -> Result<()> {
        self.latest_start = self.latest_start.max(started);
        self.rows.at_mut(job)?.place = UNSORTED;
        self.on_list.push(&mut self.unsorted, job)
    }

    /// Does nothing if the job is not there.
    #[inline]
    pub fn remove(&mut self, job: u32) -> Result<()> {
        let Row { place, is_malleable, queue } =
            core::mem::replace(self.rows.at_mut(job)?, Row::zeroed());
        if is_malleable != 0 {
            self.on_list.remove(&mut self.malleable, job)?;
        }
        match place {
            UNSORTED => self.on_list.remove(&mut self.unsorted, job),
            SORTED => self.by_age.remove(self.roots.at_mut(queue)?, job),
            _ => Ok(()),
        }
    }

    fn sort(&mut self, state: &State<'_>) -> Result<()> {
        if core::mem::replace(&mut self.costs_epoch, state.resources.costs_epoch)
            != state.resources.costs_epoch
        {
            for queue in 0..state.queues.rows.end() {
                while let Some(job) = self.roots.at(queue)?.get() {
                    self.remove(job)?;
                    self.add(job, 0)?;
                }
            }
        }
        while let Some(job) = self.unsorted.first.get() {
            let row = state.jobs.rows.at(job)?;
            self.on_list.remove(&mut self.unsorted, job)?;
            *self.rows.at_mut(job)? = Row {
                place: SORTED,
                is_malleable: (row.spec.members_min > 0).into(),
                queue: row.queue(),
            };
            if row.spec.members_min > 0 {
                self.on_list.push(&mut self.malleable, job)?;
            }
            self.add_up(state, job)?;
            let weights =
                [in_order(row.spec.priority), cost_in(state, self.amounts.iter().copied())];
            self.by_age.insert(self.roots.at_mut(row.queue())?, job, weights, |other| {
                Ok(row.started >= state.jobs.rows.at(other)?.started)
            })?;
        }
        Ok(())
    }

    fn add_up(&mut self, state: &State<'_>, job: u32) -> Result<()> {
        self.amounts.fill(0);
        state.members(job)?.try_for_each(|member| state.add_held(member, &mut self.amounts))
    }

    pub fn is_oversize(&mut self, state: &State<'_>, job: u32) -> Result<bool> {
        self.add_up(state, job).map(|()| state.resources.is_too_large_to_evict(&self.amounts))
    }

    /// The cost of a job that the search in progress has offered.
    pub fn cost(&self, job: u32) -> Result<u64> {
        Ok(self.by_age.weights(job)?[1])
    }

    /// What such a job would lose if it were evicted.
    pub fn at_stake(&self, state: &State<'_>, job: u32) -> Result<f64> {
        Ok(self.cost(job)? as f64
            * state.now.saturating_sub(state.jobs.rows.at(job)?.started) as f64)
    }

    fn precedence_of(&self, queue: u32) -> Result<u64> {
        Ok(u64::from(*self.is_spared.at(queue)?) * SPARED)
    }

    fn offer(&mut self, state: &State<'_>, (job, ends): (u32, bool), sift: Sift<'_>) -> Result<()> {
        let (bits, key) = (
            if ends { self.at_stake(state, job)?.to_bits() } else { 0 },
            state.jobs.rows.at(job)?.spec.key,
        );
        let precedence = self.precedence_of(state.jobs.rows.at(job)?.queue())?;
        let stake = sift(Stake {
            precedence,
            bits,
            is_offer: 1,
            key,
            job,
            ends: ends.into(),
            ..Stake::zeroed()
        })?;
        stake.map_or(Ok(()), |stake| self.coming.push(stake).ok_or(Error::Internal))
    }

    /// Begins a search. `is_exposed` says whose jobs of equal priority may yield.
    pub fn begin(
        &mut self,
        state: &State<'_>,
        reach: Reach,
        mut is_exposed: impl FnMut(u32) -> Result<bool>,
    ) -> Result<()> {
        self.sort(state)?;
        self.coming.clear();
        self.offers.clear();
        for queue in 0..state.queues.rows.end() {
            let is_asked = reach.stake_max.is_some() && !self.roots.at(queue)?.is_none();
            let is_open = is_asked && is_exposed(queue)?;
            *self.is_exposed.at_mut(queue)? = (is_open || reach.is_guaranteed).into();
            *self.is_spared.at_mut(queue)? = (!is_open && reach.is_guaranteed).into();
            self.look_on(state, reach, queue, None)?;
        }
        (self.has_shrinks, self.has_veto) = (false, false);
        Ok(())
    }

    /// Whether the search in progress may take a job, as far as its queue and priority go.
    fn may_take(&self, state: &State<'_>, reach: Reach, job: u32) -> Result<bool> {
        let row = state.jobs.rows.at(job)?;
        Ok(in_order(row.spec.priority)
            < in_order(reach.priority) + u64::from(*self.is_exposed.at(row.queue())?))
    }

    /// Finds a queue's next job that may be taken, and lists it as standing for the rest.
    #[inline(always)]
    fn look_on(
        &mut self,
        state: &State<'_>,
        reach: Reach,
        queue: u32,
        last: Option<u32>,
    ) -> Result<()> {
        let root = *self.roots.at(queue)?;
        let bound = in_order(reach.priority) + u64::from(*self.is_exposed.at(queue)?);
        let Some(&[_, cost_min]) = self.by_age.least(root).filter(|least| least[0] < bound) else {
            return Ok(());
        };
        let Some(job) =
            self.by_age.first_passing(root, last, |weights, _| Ok(weights[0] < bound))?
        else {
            return Ok(());
        };
        let floor =
            cost_min as f64 * state.now.saturating_sub(state.jobs.rows.at(job)?.started) as f64;
        if Some(floor) > reach.stake_max {
            *self.is_exposed.at_mut(queue)? = 0;
        }
        let (precedence, bits) = if reach.has_precedence {
            (0, 0)
        } else {
            (USUAL_PRECEDENCE | self.precedence_of(queue)?, floor.to_bits())
        };
        self.coming.push(Stake { precedence, bits, job, ..Stake::zeroed() }).ok_or(Error::Internal)
    }

    /// Extends the offers to `count`, or as near as there are jobs.
    pub fn extend(
        &mut self,
        state: &State<'_>,
        reach: Reach,
        count: usize,
        sift: Sift<'_>,
    ) -> Result<()> {
        let mut next =
            self.malleable.first.get().filter(|_| !core::mem::replace(&mut self.has_shrinks, true));
        while let Some(job) = next {
            self.offer(state, (job, false), sift)?;
            next = self.on_list.after(job);
        }
        while let Some(first) = self.coming.least().filter(|_| self.offers.len() < count) {
            self.coming.remove_least();
            if first.is_offer != 0 {
                self.offers
                    .push(Offered { job: first.job, ends: first.ends })
                    .ok_or(Error::Internal)?;
                continue;
            }
            let row = state.jobs.rows.at(first.job)?;
            if row.is_preemptible() && self.may_take(state, reach, first.job)? {
                self.offer(state, (first.job, true), sift)?;
            }
            self.look_on(state, reach, row.queue(), Some(first.job))?;
        }
        Ok(())
    }

    /// When a job below a priority next will have run for long enough to yield.
    pub fn next_to_ripen(&mut self, state: &State<'_>, priority: i32, run_min: u64) -> Result<u64> {
        self.sort(state)?;
        let (ripens, mut first) =
            (|job| state.jobs.rows.at(job).map(|row| row.started.saturating_add(run_min)), NEVER);
        let is_lower = |weights: &[u64; 2]| weights[0] < in_order(priority);
        for &root in self
            .roots
            .iter()
            .take(state.queues.rows.end() as usize)
            .filter(|&&root| self.by_age.least(root).is_some_and(is_lower))
        {
            let first_ripe = self.by_age.first_where(root, |job| Ok(ripens(job)? <= state.now))?;
            let oldest =
                first_ripe.map_or_else(|| self.by_age.last(root), |job| self.by_age.before(job));
            let mut unripe = core::iter::successors(oldest, |&job| self.by_age.before(job));
            first = first.min(
                unripe
                    .find(|&job| self.by_age.weights(job).is_ok_and(is_lower))
                    .map_or(Ok(NEVER), ripens)?,
            );
        }
        Ok(first)
    }
}
