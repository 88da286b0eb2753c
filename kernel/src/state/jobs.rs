//! The table of jobs.

mod members;
mod saved;

use bytemuck::{Pod, Zeroable};

use super::{Capacity, Direction, Form, Job, JobId, JobState, LimitId, MemberRow, State, TIME_MAX};
use crate::storage::{KeyIndex, Link, Lists, Table, Unnamed, tables};
use crate::{Error, Result};

/// What is kept of a [`Job`]. Its request, queue and limits outlast it, so their slots are enough.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Spec {
    pub key: u64,
    pub time_limit: u64,
    pub time_limit_min: u64,
    pub request: u32,
    pub queue: u32,
    pub priority: i32,
    pub rank: i32,
    pub members_min: u32,
    pub access: u32,
    pub limits: Link,
    /// The bits of its rate, plus one; 0 for none.
    billing: u32,
}

impl From<&Job> for Spec {
    #[inline(always)]
    fn from(job: &Job) -> Self {
        let Job { key, time_limit, time_limit_min, priority, rank, members_min, access, .. } = *job;
        let (request, queue) = (job.request.slot(), job.queue.slot());
        let limits = (job.limits != LimitId::default()).then_some(job.limits.slot()).into();
        let billing = job.billing.map_or(0, |rate| rate.to_bits().wrapping_add(1));
        Self {
            key,
            time_limit,
            time_limit_min,
            request,
            queue,
            priority,
            rank,
            members_min,
            access,
            limits,
            billing,
        }
    }
}

impl Spec {
    pub fn billing(&self) -> Option<f32> {
        self.billing.checked_sub(1).map(f32::from_bits)
    }

    /// The shortest time limit that it could start with.
    #[inline(always)]
    pub fn least_time_limit(&self) -> u64 {
        if self.time_limit_min > 0 { self.time_limit_min } else { self.time_limit }
    }
}

/// A yes or no about a job.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Trait {
    Preemptible = 1,
    /// It waits again if it loses its room.
    Submitted = 2,
    /// It counts as submitted once rounds are in use.
    Adopted = 4,
    Held = 8,
    /// It waits for its begin time.
    Deferred = 16,
    /// Its state is still that of a running job, so that it can be evicted like one.
    Suspended = 32,
    /// Whether its queue's guarantee covered it when the ledger last looked. It is not saved.
    Covered = 64,
    /// Its latest claim had a victim of its own priority.
    ClaimsAShare = 128,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct JobRow {
    pub spec: Spec,
    pub started: u64,
    /// The first of a ring.
    members: Link,
    /// Its members that are neither leaving nor lifted.
    pub size: u32,
    /// Counts its starts and changes of size, which make plans that name it stale.
    pub revision: u32,
    /// How often it has been evicted whole.
    pub evictions: u16,
    state: u8,
    traits: u8,
}

impl JobRow {
    #[inline(always)]
    fn new(job: &Job, state: JobState) -> Self {
        let mut row = Self { spec: job.into(), state: state.0 as u8, ..Self::zeroed() };
        row.set(Trait::Preemptible, job.preemptible);
        row.set(Trait::Submitted, state == JobState::WAITING);
        row
    }

    #[inline(always)]
    pub fn is(&self, own: Trait) -> bool {
        self.traits & own as u8 != 0
    }

    /// For a job that waits or exits, use [`State::set_trait`].
    #[inline(always)]
    pub fn set(&mut self, own: Trait, is_so: bool) {
        self.traits = self.traits & !(own as u8) | if is_so { own as u8 } else { 0 };
    }

    #[inline(always)]
    pub fn queue(&self) -> u32 {
        self.spec.queue
    }

    #[inline(always)]
    pub fn request(&self) -> u32 {
        self.spec.request
    }

    #[inline(always)]
    pub fn state(&self) -> JobState {
        JobState(self.state.into())
    }

    #[inline(always)]
    pub fn is_preemptible(&self) -> bool {
        self.is(Trait::Preemptible)
    }

    /// Whether it waits for a round, or soon will again.
    #[inline(always)]
    fn is_demand(&self) -> bool {
        const DORMANT: u8 = Trait::Held as u8 | Trait::Deferred as u8;
        matches!(self.state(), JobState::WAITING | JobState::EXITING)
            && self.traits & (DORMANT | Trait::Submitted as u8) == Trait::Submitted as u8
    }

    /// Whether it has run for long enough to yield. An adopted job may have started after `now`.
    #[inline(always)]
    pub fn is_ripe(&self, now: u64, run_min_ticks: u64) -> bool {
        now.saturating_sub(self.started) >= run_min_ticks
    }

    /// Whether it can be evicted or shrunk.
    #[inline(always)]
    pub fn yields(&self) -> bool {
        self.is_preemptible() || self.spec.members_min > 0
    }
}

/// How many members of each sort could yield, so that a search for none is never made.
#[derive(Clone, Copy, Default)]
pub(crate) struct Yielding {
    pub lone: u32,
    pub in_gangs: u32,
    pub malleable: u32,
    /// No member that could yield has had a lower priority since there was last none.
    priority_min: i32,
}

impl Yielding {
    pub fn any_below(&self, priority: i32) -> bool {
        self.priority_min < priority
    }

    pub fn is_empty(&self) -> bool {
        self.lone == 0 && self.in_gangs == 0 && self.malleable == 0
    }
}

tables! {
    pub(crate) struct Jobs<'a>(capacity: &Capacity) {
        pub rows: Table<'a, JobRow, JobId> = capacity.jobs,
        pub by_key: KeyIndex<'a> = capacity.jobs,
        pub members: Table<'a, MemberRow, Unnamed> = capacity.members,
        pub of_job: Lists<'a> = capacity.members,
        pub on_node: Lists<'a> = capacity.members,
        ;
        pub yielding: Yielding,
        /// The number of members that were told to exit.
        pub leaving: u32,
    }
}

impl State<'_> {
    /// Checks a job from the host, and returns the slots of its queue and request.
    #[inline]
    pub fn check_job(&self, job: &Job) -> Result<(u32, u32)> {
        let (queue, request) =
            (self.queues.find(job.queue)?, self.requests.rows.find(job.request)?);
        self.limits.find_group(job.limits)?;
        if !self.queues.is_leaf(queue) {
            return Err(Error::NotALeaf);
        } else if job.billing.is_some_and(|rate| !(0.0..=f32::MAX).contains(&rate)) {
            return Err(Error::BadRate);
        } else if job.time_limit_min > job.time_limit && job.time_limit > 0 {
            return Err(Error::BadTimeLimit);
        } else if job.members_min > 0 {
            self.like_members(request)?;
            if job.members_min > self.requests.rows.at(request)?.size {
                return Err(Error::BadSize);
            } else if self.closeness(request)?.segment_size > 1 {
                return Err(Error::BadSegment);
            }
        }
        Ok((queue, request))
    }

    /// A job as the host described it.
    #[inline(always)]
    pub fn job(&self, job: u32) -> Result<Job> {
        let row = self.jobs.rows.at(job)?;
        let Spec {
            key,
            time_limit,
            time_limit_min,
            request,
            queue,
            priority,
            rank,
            members_min,
            access,
            limits,
            ..
        } = row.spec;
        Ok(Job {
            key,
            request: self.requests.rows.id(request)?,
            queue: self.queues.id(queue)?,
            priority,
            preemptible: row.is_preemptible(),
            time_limit,
            time_limit_min,
            rank,
            members_min,
            access,
            limits: self.limits.id(limits)?,
            billing: row.spec.billing(),
        })
    }

    /// Whether a queue runs a job below some priority that can be evicted or shrunk.
    pub fn could_yield_below(&self, queue: u32, priority: i32) -> bool {
        let yields = |job: &JobRow| {
            (job.queue(), job.state()) == (queue, JobState::RUNNING)
                && job.spec.priority < priority
                && job.yields()
        };
        let rows = &self.jobs.rows;
        self.jobs.yielding.any_below(priority)
            && rows.ids().any(|id| rows.at(id.slot()).is_ok_and(yields))
    }

    /// What each member asks for, in a gang that can change size.
    pub fn like_members(&self, request: u32) -> Result<u32> {
        let mut parts = self.members_of(request)?;
        match (self.requests.rows.at(request)?.identity.form, parts.next(self)?, parts.next(self)?)
        {
            (Form::GANG, Some(only), None) => Ok(only.request),
            _ => Err(Error::NotResizable),
        }
    }

    /// The time that a call at `now` takes effect: a clock that steps back is held still.
    #[inline]
    pub fn check_time(&self, now: u64) -> Result<u64> {
        if now <= TIME_MAX { Ok(now.max(self.now)) } else { Err(Error::BadTime) }
    }

    /// Adds a checked job that holds nothing yet.
    #[inline]
    pub fn add_job(&mut self, job: &Job, state: JobState) -> Result<u32> {
        let row = JobRow::new(job, state);
        let index = self.jobs.rows.insert(row)?;
        self.limits.count_user(row.spec.limits, 1)?;
        self.jobs.by_key.add(index, job.key)?;
        self.queues.rows.at_mut(job.queue.slot())?.jobs += 1;
        self.hold_request(job.request.slot())?;
        self.count_demand(index, Direction::Take)?;
        Ok(index)
    }

    /// Removes a job that has no members.
    #[inline]
    pub fn remove_job(&mut self, index: u32) -> Result<()> {
        self.count_demand(index, Direction::Give)?;
        let Spec { key, queue, request, limits, .. } = self.jobs.rows.at(index)?.spec;
        self.limits.count_user(limits, -1)?;
        self.jobs.by_key.remove(index, key)?;
        self.queues.rows.at_mut(queue)?.jobs -= 1;
        self.jobs.rows.remove(index)?;
        self.unhold_request(request)
    }

    #[inline]
    pub fn set_job_state(&mut self, index: u32, state: JobState) -> Result<()> {
        self.count_demand(index, Direction::Give)?;
        self.jobs.rows.at_mut(index)?.state = state.0 as u8;
        self.count_demand(index, Direction::Take)
    }

    pub fn set_trait(&mut self, index: u32, own: Trait, is_so: bool) -> Result<()> {
        self.count_demand(index, Direction::Give)?;
        self.jobs.rows.at_mut(index)?.set(own, is_so);
        self.count_demand(index, Direction::Take)
    }

    /// Gives a job a checked description with the same request. What it holds moves to its new queue.
    pub fn describe_job(&mut self, index: u32, job: &Job) -> Result<()> {
        self.count_job(index, Direction::Give)?;
        let row = self.jobs.rows.at_mut(index)?;
        row.spec = job.into();
        row.set(Trait::Preemptible, job.preemptible);
        self.count_job(index, Direction::Take)?;
        self.touch_rosters_of(index)
    }

    /// Counts all that depends on a job's description, or takes it out.
    fn count_job(&mut self, index: u32, direction: Direction) -> Result<()> {
        let job = *self.jobs.rows.at(index)?;
        let in_gang = self.requests.rows.at(job.request())?.identity.form == Form::GANG;
        let jobs = &mut self.queues.touch(job.queue())?.jobs;
        *jobs = jobs.wrapping_add_signed(direction.signed(1) as i32);
        self.limits.count_user(job.spec.limits, direction.signed(1) as i32)?;
        let mut next = job.members.get();
        while let Some(member) = next {
            let row = self.jobs.members.at_mut(member)?;
            *row = row.yielding(job.yields(), in_gang);
            if row.leaving == 0 {
                self.account_member(member, direction)?;
            }
            next = self.jobs.of_job.after(member);
        }
        self.count_demand(index, direction)
    }

    #[inline(always)]
    fn count_demand(&mut self, index: u32, direction: Direction) -> Result<()> {
        let job = self.jobs.rows.at(index)?;
        if job.is_demand() {
            let demand = self.requests.demand.line(job.request())?;
            for (waiting, amount) in
                self.queues.waiting.line_mut(job.queue())?.iter_mut().zip(demand)
            {
                // Victims come back unchecked; wrapping keeps the sum right once they have gone.
                *waiting = waiting.wrapping_add(direction.signed(*amount));
            }
            self.queues.touch(job.queue())?;
        }
        Ok(())
    }

    pub fn count_eviction(&mut self, job: u32) -> Result<()> {
        self.jobs.rows.at_mut(job).map(|row| row.evictions = row.evictions.saturating_add(1))
    }

    /// Takes a job's members away, and makes it wait.
    pub fn send_back(&mut self, job: u32) -> Result<()> {
        self.unseat(job)?;
        self.set_job_state(job, JobState::RUNNING)?;
        let row = self.jobs.rows.at_mut(job)?;
        row.set(Trait::Submitted, true);
        row.set(Trait::Suspended, false);
        self.set_job_state(job, JobState::WAITING)
    }
}
