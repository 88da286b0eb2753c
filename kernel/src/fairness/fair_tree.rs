//! Billed usage and the ranks that Slurm's Fair Tree gives for it. Both move on only at a *pass*.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::cost_in;
use crate::state::{Capacity, JobState, ONE, State, Trait};
use crate::storage::{Column, Stack, sort_by, tables};
use crate::{Error, Result};

/// The billing rate of a job that gives none and takes the whole cluster.
const WHOLE_RATE: f64 = 1000.0;

/// The most usage that a leaf can be given.
pub(crate) const USAGE_MAX: f64 = 1e100;

/// A sum of charges in units of 2⁻¹⁶. It is exact, so the order in which jobs are found makes no
/// difference.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Charges([u64; 2]);

impl Charges {
    fn add(&mut self, charge: f64) {
        let sum = bytemuck::cast::<_, u128>(self.0);
        self.0 = bytemuck::cast(sum.saturating_add(libm::round(charge * 65536.0) as u128));
    }

    fn take(&mut self) -> f64 {
        bytemuck::cast::<_, u128>(core::mem::take(&mut self.0)) as f64 / 65536.0
    }
}

/// When passes come, and how usage decays.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Passes {
    /// At least 1.
    pub period: u64,
    /// The time of the first, below `period`.
    pub offset: u64,
    pub half_life: u64,
}

impl Passes {
    /// The time of the latest pass, or 0 before the first.
    #[inline]
    pub fn latest(&self, time: u64) -> u64 {
        time.checked_sub(self.offset).map_or(0, |since| time - since % self.period.max(1))
    }

    #[inline]
    pub fn after(&self, time: u64) -> u64 {
        if time < self.offset { self.offset } else { self.latest(time).saturating_add(self.period) }
    }

    /// The part of any usage that is left after some ticks.
    fn kept(&self, ticks: u64) -> f64 {
        match self.half_life {
            0 => 1.0,
            half_life => libm::pow(1.0 - 0.693 / half_life as f64, ticks as f64),
        }
    }

    /// The charge for running at a rate of 1 for some ticks within one period.
    fn charge(&self, ticks: u64) -> f64 {
        ticks as f64 * self.kept(ticks)
    }

    /// What is left at a pass of the charges for running at a rate of 1 ever since a time.
    fn accrued(&self, since: u64, pass: u64) -> f64 {
        let first = self.after(since);
        let Some(later) = pass.checked_sub(first) else { return 0.0 };
        let (kept, each) = (self.kept(later), self.kept(self.period));
        let periods = match each < 1.0 {
            true => (1.0 - kept) / (1.0 - each),
            false => (later / self.period.max(1)) as f64,
        };
        self.charge(first - since) * kept + self.charge(self.period) * periods
    }
}

/// What is kept of a leaf's usage.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bill {
    /// As of the last pass.
    pub usage: f64,
    /// The charges of the jobs that have ended since.
    pub closed: f64,
}

/// A run that has ended at a time which is not yet known.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ended {
    rate: f64,
    since: u64,
    queue: u32,
    padding: u32,
}

/// A queue's place in Fair Tree.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Rank {
    /// With that of all the queues beneath it.
    pub usage: f64,
    /// Its level fair share; NaN if it has dissolved.
    pub level: f64,
    /// 0 unless it is a leaf.
    pub rank: u64,
}

tables! {
    pub(crate) struct FairTree<'a>(capacity: &Capacity) {
        bills: Column<'a, Bill> = capacity.queues,
        pub ranks: Column<'a, Rank> = capacity.queues,
        /// All 0 between calls.
        charges: Column<'a, Charges> = capacity.queues,
        /// It is emptied before any job starts, so no job is in it twice.
        ended: Stack<'a, Ended> = capacity.jobs,
        /// For the siblings along a path: their level, reversed, and whether each is an account above
        /// its slot.
        siblings: Stack<'a, [u64; 2]> = capacity.queues,
        ;
        /// The time of the last pass, while usage is being counted.
        pub last_pass: Option<u64>,
        /// The epoch of the queues that the ranks were made for, while no usage has changed.
        ranked_for: Option<u64>,
        /// How often the ranks have been made.
        pub rankings: u64,
        /// The number of leaves, and how many of them the walk has visited.
        pub users: u64,
        visited: u64,
        last_rank: u64,
    }
}

fn rate_of(state: &State<'_>, job: u32) -> Result<f64> {
    let row = state.jobs.rows.at(job)?;
    let demand = state.requests.demand.line(row.request())?.iter().map(|&amount| amount as u64);
    let by_cost = || cost_in(state, demand) as f64 / ONE as f64 * WHOLE_RATE;
    Ok(row.spec.billing().map_or_else(by_cost, f64::from))
}

/// Whether a job is being charged.
fn runs(state: &State<'_>, job: u32) -> Result<bool> {
    let row = state.jobs.rows.at(job)?;
    Ok(matches!(row.state(), JobState::RUNNING | JobState::EXITING) && !row.is(Trait::Suspended))
}

impl FairTree<'_> {
    pub fn set_usage(&mut self, queue: u32, usage: f64) {
        if let Some(bill) = self.bills.get_mut(queue as usize) {
            (bill.usage, bill.closed, self.ranked_for) = (usage, 0.0, None);
        }
    }

    /// Call when a queue is removed.
    pub fn forget(&mut self, queue: u32) {
        self.ended.retain_from(0, |run| run.queue != queue);
        if let Some(bill) = self.bills.get_mut(queue as usize) {
            *bill = Bill::zeroed();
        }
    }

    /// Call when a job that has been running since a time is about to lose its room.
    pub fn note_end(&mut self, state: &State<'_>, job: u32, since: u64) -> Result<()> {
        if self.last_pass.is_none() || !runs(state, job)? {
            return Ok(());
        }
        let (queue, rate) = (state.jobs.rows.at(job)?.queue(), rate_of(state, job)?);
        self.ended.push(Ended { rate, since, queue, padding: 0 }).ok_or(Error::Internal)
    }

    #[inline(always)]
    pub fn has_ended(&self) -> bool {
        !self.ended.is_empty()
    }

    /// Counts no more usage until the next [`Self::advance`].
    pub fn stop(&mut self) {
        self.ended.clear();
        self.last_pass = None;
    }

    /// Brings usage up to now, and says whether a pass has come. `since` gives when a job began to run.
    pub fn advance(
        &mut self,
        state: &State<'_>,
        passes: &Passes,
        since: impl Fn(u32) -> Result<u64>,
    ) -> Result<bool> {
        let Some(last) = self.last_pass else {
            (self.last_pass, self.ranked_for) = (Some(passes.latest(state.now)), None);
            return Ok(true);
        };
        let pass = passes.latest(state.now).max(last);
        if pass > last {
            self.pass(state, passes, (last, pass), since)?;
        }
        for run in self.ended.iter() {
            let ticks = state.now.saturating_sub(run.since.max(pass));
            self.charges.at_mut(run.queue)?.add(run.rate * passes.charge(ticks));
        }
        while let Some(Ended { queue, .. }) = self.ended.pop() {
            self.bills.at_mut(queue)?.closed += self.charges.at_mut(queue)?.take();
        }
        Ok(pass > last)
    }

    /// Carries out all the passes after one up to another.
    #[inline(never)]
    fn pass(
        &mut self,
        state: &State<'_>,
        passes: &Passes,
        (last, pass): (u64, u64),
        since: impl Fn(u32) -> Result<u64>,
    ) -> Result<()> {
        let (usual, end) = (passes.accrued(last, pass), state.queues.rows.end() as usize);
        let charges = self.charges.span_mut(0, end)?;
        let mut charge = |queue: u32, rate: f64, since: u64| {
            let ticks = if since <= last { usual } else { passes.accrued(since, pass) };
            charges.get_mut(queue as usize).map(|sum| sum.add(rate * ticks)).ok_or(Error::Internal)
        };
        for job in state.placed_jobs() {
            if runs(state, job)? {
                charge(state.jobs.rows.at(job)?.queue(), rate_of(state, job)?, since(job)?)?;
            }
        }
        self.ended.iter().try_for_each(|run| charge(run.queue, run.rate, run.since))?;
        let kept = passes.kept(pass - last);
        for (bill, charge) in self.bills.iter_mut().zip(charges) {
            bill.usage = (bill.usage + core::mem::take(&mut bill.closed)) * kept + charge.take();
        }
        (self.last_pass, self.ranked_for) = (Some(pass), None);
        Ok(())
    }

    /// Brings the ranks up to date.
    #[inline]
    pub fn rank(&mut self, state: &State<'_>) -> Result<()> {
        if self.ranked_for.replace(state.queues.epoch) == Some(state.queues.epoch) {
            return Ok(());
        }
        (self.users, self.visited, self.rankings) = (0, 0, self.rankings + 1);
        let usage = self.add_up(state, None)?;
        self.last_rank = self.users;
        self.walk(state, None, usage, false)
    }

    /// The usage beneath a queue.
    fn add_up(&mut self, state: &State<'_>, parent: Option<u32>) -> Result<f64> {
        let mut sum = 0.0;
        for queue in state.queues.children(parent) {
            let is_leaf = state.queues.is_leaf(queue);
            let usage = if is_leaf {
                self.bills.at(queue)?.usage
            } else {
                self.add_up(state, Some(queue))?
            };
            *self.ranks.at_mut(queue)? = Rank { usage, level: f64::NAN, rank: 0 };
            (sum, self.users) = (sum + usage, self.users + u64::from(is_leaf));
        }
        Ok(sum)
    }

    /// Lists a queue's children, with those of accounts that dissolve. Returns the sum of their shares.
    fn list(&mut self, state: &State<'_>, parent: Option<u32>) -> Result<u64> {
        let mut total = 0;
        for queue in state.queues.children(parent) {
            let (row, is_leaf) = (state.queues.rows.at(queue)?, state.queues.is_leaf(queue));
            let level = match row.shares_parent.is_set() {
                true if !is_leaf => {
                    total += self.list(state, Some(queue))?;
                    continue;
                }
                true => f64::INFINITY,
                false if row.weight == 0 => 0.0,
                false => {
                    total += u64::from(row.weight);
                    // Siblings have the rest of the formula in common, and one division keeps ties.
                    f64::from(row.weight) / self.ranks.at(queue)?.usage
                }
            };
            let entry = [!level.to_bits(), u64::from(!is_leaf) << 32 | u64::from(queue)];
            self.siblings.push(entry).ok_or(Error::Internal)?;
        }
        Ok(total)
    }

    fn walk(
        &mut self,
        state: &State<'_>,
        parent: Option<u32>,
        usage: f64,
        is_tied: bool,
    ) -> Result<()> {
        let (start, total) = (self.siblings.len(), self.list(state, parent)?);
        sort_by(self.siblings.get_mut(start..).ok_or(Error::Internal)?, |a, b| a < b);
        let mut previous = None;
        for index in start..self.siblings.len() {
            let [bits, entry] = *self.siblings.at(index)?;
            let is_tied = previous.replace(bits).map_or(is_tied, |previous| previous == bits);
            let (queue, level) = (entry as u32, f64::from_bits(!bits));
            let own = self.ranks.at_mut(queue)?;
            own.level = if level.is_normal() { level * usage / total as f64 } else { level };
            if entry >> 32 != 0 {
                let usage = own.usage;
                self.walk(state, Some(queue), usage, is_tied)?;
            } else {
                own.rank = if is_tied { self.last_rank } else { self.users - self.visited };
                (self.last_rank, self.visited) = (own.rank, self.visited + 1);
            }
        }
        self.siblings.truncate(start);
        Ok(())
    }

    /// A weight multiplied by a leaf's fair-share factor, rounded down.
    #[inline]
    pub fn term(&self, queue: u32, weight: u32) -> Result<u32> {
        Ok((u64::from(weight) * self.ranks.at(queue)?.rank / self.users.max(1)) as u32)
    }
}
