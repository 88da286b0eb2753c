//! The jobs on a single node, in the order in which they yield.

use core::cmp::Reverse;
use core::hint::black_box;
use core::mem::replace;

use super::Tenant;
use crate::state::JobId;
use crate::storage::{Column, Id, tables};
use crate::{Error, Result};

tables! {
    pub(super) struct Tenants<'a>(jobs: usize) {
        /// The live ones, and behind them the victims of the latest admission.
        rows: Column<'a, Tenant> = jobs.saturating_add(1),
        /// For a slot in use, the generation of its id. For a free one, how far beyond the slot after
        /// it the next free one is.
        slots: Column<'a, u32> = jobs,
        ;
        len: usize,
        first_free: u32,
        /// The number of jobs that there have ever been, which wraps.
        serial: u32,
    }
}

impl Tenant {
    /// The lowest yields first, as among the jobs of one queue of a cluster.
    #[inline(always)]
    fn seniority(&self) -> impl Ord {
        (self.priority, self.cost, Reverse(self.started), self.key)
    }
}

impl Tenants<'_> {
    #[inline(always)]
    pub fn live(&self) -> &[Tenant] {
        self.rows.get(..self.len).unwrap_or_default()
    }

    #[inline(always)]
    pub fn live_mut(&mut self) -> &mut [Tenant] {
        self.rows.get_mut(..self.len).unwrap_or_default()
    }

    /// Those of lower priority, which come first. It clears the marks of all.
    pub fn below(&mut self, priority: i32) -> &mut [Tenant] {
        let (live, mut lower) = (self.live_mut(), 0);
        for tenant in live.iter_mut() {
            tenant.flags &= !(Tenant::MARKS[0] | Tenant::MARKS[1]);
            lower += usize::from(tenant.priority < priority);
        }
        live.get_mut(..lower).unwrap_or_default()
    }

    /// The `count` jobs that the latest call evicted.
    pub fn evicted(&self, count: usize) -> Result<&[Tenant]> {
        self.rows.span(self.len, count)
    }

    #[inline(always)]
    pub fn id(&self, tenant: &Tenant) -> JobId {
        let generation = self.slots.get(usize::from(tenant.slot)).copied();
        JobId::new(tenant.slot(), generation.unwrap_or(0))
    }

    #[inline(always)]
    pub fn free_slot(&self) -> Result<u16> {
        if self.len < self.slots.len() { Ok(self.first_free as u16) } else { Err(Error::JobsFull) }
    }

    fn vacate(&mut self, slot: u32) -> Result<()> {
        *self.slots.at_mut(slot)? = replace(&mut self.first_free, slot).wrapping_sub(slot + 1);
        Ok(())
    }

    /// Adds a job that has the [free slot](Self::free_slot), and keeps the rows of so many that have just been `evicted`.
    pub fn insert(&mut self, tenant: &Tenant, evicted: usize) -> Result<JobId> {
        let place = place_of(tenant, self.live());
        push_front(self.rows.span_mut(place, self.len + evicted + 1 - place)?, tenant);
        self.len += 1;
        self.serial = self.serial.wrapping_add(1);
        let generation = self.serial << 1 | 1;
        let gap = replace(self.slots.at_mut(tenant.slot())?, generation);
        self.first_free = gap.wrapping_add(tenant.slot() + 1);
        Ok(JobId::new(tenant.slot(), generation))
    }

    pub fn find(&mut self, id: JobId) -> Result<&mut Tenant> {
        let is_named = |tenant: &Tenant| tenant.slot() == id.slot() && self.id(tenant) == id;
        let place = self.live().iter().position(is_named).ok_or(Error::StaleJob)?;
        self.rows.at_mut(place as u32)
    }

    /// Ends the jobs with a mark, and returns their number. Both they and the rest keep their order.
    #[inline(never)]
    pub fn remove(&mut self, mark: u16) -> Result<usize> {
        let mut count = 0;
        for place in 0..self.len {
            let tenant = *self.rows.at(place as u32)?;
            if tenant.is(mark) {
                self.vacate(tenant.slot())?;
                count += 1;
            } else if count > 0 {
                push_front(self.rows.span_mut(place - count, count + 1)?, &tenant);
            }
        }
        self.len -= count;
        Ok(count)
    }
}

/// The number of jobs that yield before a new one.
#[inline(never)]
fn place_of(new: &Tenant, live: &[Tenant]) -> usize {
    let (mut low, mut high) = (0, live.len());
    while low < high {
        let middle = (low + high) / 2;
        match live.get(middle).is_some_and(|other| new.seniority() < other.seniority()) {
            true => high = middle,
            false => low = middle + 1,
        }
    }
    low
}

/// Moves rows up by one, which loses the last, to make a place for a new first one.
#[inline(never)]
fn push_front(rows: &mut [Tenant], first: &Tenant) {
    if let Some((last, earlier)) = rows.split_last_mut() {
        *earlier.iter_mut().rfold(last, move_into) = *first;
    }
}

/// Fills a hole with a row, and returns the hole that this leaves. Where the compiler can see that a
/// loop of these shifts a slice, it calls `memmove`, which is large and slow on a microcontroller.
#[inline(always)]
fn move_into<'t>(hole: &mut Tenant, row: &'t mut Tenant) -> &'t mut Tenant {
    *black_box(hole) = *row;
    row
}
