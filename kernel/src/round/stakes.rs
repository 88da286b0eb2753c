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

const NOWHERE: u32 = 0;
const UNSORTED: u32 = 1;
const SORTED: u32 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    place: u32,
    is_malleable: u32,
}

/// A job that is offered as a victim. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stake {
    /// What the search puts before all stakes.
    pub precedence: u64,
    /// The bits of a float that is not negative, which are in its order.
    pub bits: u64,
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

const fn offer_count(capacity: &Capacity) -> usize {
    least(capacity.jobs, capacity.members).saturating_mul(2)
}

tables! {
    pub(super) struct Stakes<'a>(capacity: &Capacity) {
        rows: Column<'a, Row> = capacity.jobs,
        /// The list of the unsorted jobs, or of the sorted ones that are malleable.
        on_list: Lists<'a> = capacity.jobs,
        /// The youngest first, weighted by priority and by cost.
        by_age: Forest<'a, 2> = capacity.jobs,
        coming: Heap<'a, Stake> = offer_count(capacity),
        /// The offers of the search in progress, in order.
        pub offers: Stack<'a, Stake> = offer_count(capacity),
        amounts: Column<'a, u64> = capacity.resources,
        ;
        unsorted: List,
        malleable: List,
        root: Link,
        costs_epoch: u64,
        /// No job that could yield has started later.
        pub latest_start: u64,
        /// The last job that the search has come to; `None` once it has seen all.
        last: Option<Option<u32>>,
    }
}

fn in_order(priority: i32) -> u64 {
    (priority.cast_unsigned() ^ 1 << 31).into()
}

/// Whom a search may take.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub priority: i32,
    /// The most that a job of that priority may lose; `None` if only lower ones yield.
    pub stake_max: Option<f64>,
    /// Whether anything comes before stakes, so that every job must be seen first.
    pub has_precedence: bool,
}

/// Gives a stake its precedence and time of submission, or rules its job out.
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
        let Row { place, is_malleable } =
            core::mem::replace(self.rows.at_mut(job)?, Row { place: NOWHERE, is_malleable: 0 });
        if is_malleable != 0 {
            self.on_list.remove(&mut self.malleable, job)?;
        }
        match place {
            UNSORTED => self.on_list.remove(&mut self.unsorted, job),
            SORTED => self.by_age.remove(&mut self.root, job),
            _ => Ok(()),
        }
    }

    fn sort(&mut self, state: &State<'_>) -> Result<()> {
        if core::mem::replace(&mut self.costs_epoch, state.resources.costs_epoch)
            != state.resources.costs_epoch
        {
            while let Some(job) = self.root.get() {
                self.remove(job)?;
                self.add(job, 0)?;
            }
        }
        while let Some(job) = self.unsorted.first.get() {
            let row = state.jobs.rows.at(job)?;
            self.on_list.remove(&mut self.unsorted, job)?;
            *self.rows.at_mut(job)? =
                Row { place: SORTED, is_malleable: (row.spec.members_min > 0).into() };
            if row.spec.members_min > 0 {
                self.on_list.push(&mut self.malleable, job)?;
            }
            self.add_up(state, job)?;
            let weights =
                [in_order(row.spec.priority), cost_in(state, self.amounts.iter().copied())];
            self.by_age.insert(&mut self.root, job, weights, |other| {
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

    fn offer(&mut self, state: &State<'_>, (job, ends): (u32, bool), sift: Sift<'_>) -> Result<()> {
        let (bits, key) = (
            if ends { self.at_stake(state, job)?.to_bits() } else { 0 },
            state.jobs.rows.at(job)?.spec.key,
        );
        let stake = sift(Stake { bits, key, job, ends: ends.into(), ..Stake::zeroed() })?;
        stake.map_or(Ok(()), |stake| self.coming.push(stake).ok_or(Error::Internal))
    }

    /// Begins a search.
    pub fn begin(&mut self, state: &State<'_>, sift: Sift<'_>) -> Result<()> {
        self.sort(state)?;
        self.coming.clear();
        self.offers.clear();
        self.last = Some(None);
        let mut next = self.malleable.first.get();
        while let Some(job) = next {
            self.offer(state, (job, false), sift)?;
            next = self.on_list.after(job);
        }
        Ok(())
    }

    /// Extends the offers to `count`, or as near as there are jobs.
    pub fn extend(
        &mut self,
        state: &State<'_>,
        reach: Reach,
        count: usize,
        sift: Sift<'_>,
    ) -> Result<()> {
        let cost_min = self.by_age.least(self.root).map_or(0, |least| least[1]) as f64;
        while self.offers.len() < count {
            let age = |job| {
                state.jobs.rows.at(job).map(|row| state.now.saturating_sub(row.started) as f64)
            };
            // No job that is yet to be seen has less at stake than this.
            let floor =
                self.last.map(|last| Ok(cost_min * last.map_or(Ok(0.0), age)?)).transpose()?;
            match (self.coming.least(), self.last) {
                (Some(first), _)
                    if floor
                        .is_none_or(|floor| !reach.has_precedence && first.amount() < floor) =>
                {
                    self.coming.remove_least();
                    self.offers.push(first).ok_or(Error::Internal)?;
                }
                (_, Some(last)) => {
                    let bound = in_order(reach.priority) + u64::from(floor <= reach.stake_max);
                    let next = self
                        .by_age
                        .first_passing(self.root, last, |weights, _| Ok(weights[0] < bound))?;
                    self.last = next.map(Some);
                    if let Some(job) = next.filter(|&job| {
                        state.jobs.rows.at(job).is_ok_and(|row| row.spec.preemptible.is_set())
                    }) {
                        self.offer(state, (job, true), sift)?;
                    }
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// When a job below a priority next will have run for long enough to yield.
    pub fn next_to_ripen(&mut self, state: &State<'_>, priority: i32, run_min: u64) -> Result<u64> {
        self.sort(state)?;
        let ripens = |job| state.jobs.rows.at(job).map(|row| row.started.saturating_add(run_min));
        let first_ripe = self.by_age.first_where(self.root, |job| Ok(ripens(job)? <= state.now))?;
        let oldest =
            first_ripe.map_or_else(|| self.by_age.last(self.root), |job| self.by_age.before(job));
        let mut unripe = core::iter::successors(oldest, |&job| self.by_age.before(job));
        let first = unripe.find(|&job| {
            self.by_age.weights(job).is_ok_and(|weights| weights[0] < in_order(priority))
        });
        first.map_or(Ok(NEVER), ripens)
    }
}
