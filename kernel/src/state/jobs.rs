//! Jobs, and the members through which they hold parts of nodes.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::{
    Capacity, Direction, Form, Grant, Job, JobId, JobState, LimitId, MemberRow, Placement, State,
    TIME_MAX, links_to_spell,
};
use crate::storage::{KeyIndex, Link, List, Lists, Table, Unnamed, tables};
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

    /// Checks that the tables can hold these placements once the lifted members have gone.
    #[inline]
    pub fn check_room_for(&self, placements: &[Placement], grants: &[Grant]) -> Result<()> {
        self.jobs.members.check_room(placements.len().saturating_sub(self.lifted.len()))?;
        let mut links = 0;
        for placement in placements {
            links += links_to_spell(placement.grants(grants).ok_or(Error::StalePlan)?);
        }
        self.chains.check_room(links).or_else(|_| self.check_links_for(placements, grants))
    }

    /// Counts only the grants that will be spelled out.
    #[cold]
    fn check_links_for(&self, placements: &[Placement], grants: &[Grant]) -> Result<()> {
        let mut links = 0;
        for placement in placements {
            let grants = placement.grants(grants).ok_or(Error::StalePlan)?;
            if self.brief_member(0, placement, grants)?.is_none() {
                links += links_to_spell(grants);
            }
        }
        for &member in self.lifted.iter() {
            let freed = self.chains.links(self.jobs.members.at(member)?.chain()).count();
            links = links.saturating_sub(freed);
        }
        self.chains.check_room(links)
    }

    /// Gives a job these members, whether or not they fit. The tables must have room for them.
    #[inline]
    pub fn seat(&mut self, job: u32, placements: &[Placement], grants: &[Grant]) -> Result<()> {
        for placement in placements {
            let grants = placement.grants(grants).ok_or(Error::Internal)?;
            self.apply_all(placement, grants, Direction::Take)?;
            self.attach(job, placement, grants)?;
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

    /// Takes all of a job's members away.
    #[inline]
    pub fn unseat(&mut self, job: u32) -> Result<()> {
        while let Some(member) = self.first_member(job)? {
            self.remove_member(member)?;
        }
        Ok(())
    }

    #[inline]
    fn attach(&mut self, job: u32, placement: &Placement, grants: &[Grant]) -> Result<()> {
        let identity = self.requests.rows.at(self.jobs.rows.at(job)?.request())?.identity;
        let own = identity.once.get().map_or(Ok(None), |once| self.before_once(once, grants))?;
        let member = match self.brief_member(job, placement, own.unwrap_or(grants))? {
            Some(member) => member,
            None => self.store_member(job, placement, own.unwrap_or(grants))?,
        };
        let (node, member) = (member.node, member.carrying(own.is_some()));
        let (row, in_gang) = (self.jobs.rows.at_mut(job)?, identity.form == Form::GANG);
        let member = self.jobs.members.insert(member.yielding(row.yields(), in_gang))?;
        self.jobs.of_job.push_on_ring(&mut row.members, member)?;
        self.jobs.on_node.push(&mut self.nodes.rows.at_mut(node)?.members, member)?;
        let payer = self.payer(job)?;
        grants.iter().try_for_each(|grant| self.account(payer, grant, Direction::Take))?;
        self.count_member(member, Direction::Take)
    }

    /// Takes a member out of its queue's accounts, while it goes on holding its grants.
    #[inline]
    pub fn mark_leaving(&mut self, member: u32) -> Result<()> {
        let row = self.jobs.members.at_mut(member)?;
        if core::mem::replace(&mut row.leaving, 1) == 0 {
            self.account_member(member, Direction::Give)?;
            self.jobs.leaving += 1;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn account_member(&mut self, member: u32, direction: Direction) -> Result<()> {
        let row = self.jobs.members.at(member)?;
        let (payer, mut held) = (self.payer(row.job)?, row.held());
        while let Some(grant) = held.next(self)? {
            self.account(payer, &grant, direction)?;
        }
        self.count_member(member, direction)
    }

    /// Takes away those of a job's members that pass a test.
    pub fn detach_where(&mut self, job: u32, test: impl Fn(&MemberRow) -> bool) -> Result<()> {
        let mut next = self.first_member(job)?;
        while let Some(member) = next {
            next = self.jobs.of_job.after(member);
            if test(self.jobs.members.at(member)?) {
                self.detach(member)?;
            }
        }
        Ok(())
    }

    /// Takes one member away. If it carries what its gang takes once, another member's grants
    /// change, so the calendar must have let go of the whole gang.
    #[inline]
    pub fn detach(&mut self, member: u32) -> Result<()> {
        let row = *self.jobs.members.at(member)?;
        self.remove_member(member)?;
        if row.carries() { self.hand_over(row.job) } else { Ok(()) }
    }

    #[inline]
    fn remove_member(&mut self, member: u32) -> Result<()> {
        self.mark_leaving(member)?;
        self.apply_member(member, Direction::Give)?;
        let row @ MemberRow { job, node, .. } = *self.jobs.members.at(member)?;
        self.jobs.of_job.remove_from_ring(&mut self.jobs.rows.at_mut(job)?.members, member)?;
        let home = self.nodes.rows.at_mut(node)?;
        home.departures = home.departures.wrapping_add(1);
        self.jobs.on_node.remove(&mut home.members, member)?;
        self.chains.free(row.chain())?;
        self.jobs.leaving -= 1;
        self.jobs.members.remove(member)
    }

    /// A job's queue, and the job itself if it counts in anything else.
    #[inline(always)]
    pub(super) fn payer(&self, job: u32) -> Result<(u32, Option<u32>)> {
        let Spec { queue, limits, .. } = self.jobs.rows.at(job)?.spec;
        let has_more = !limits.is_none() || !self.queues.rows.at(queue)?.parent.is_none();
        Ok((queue, has_more.then_some(job)))
    }

    #[inline(always)]
    pub(super) fn account(
        &mut self,
        (queue, job): (u32, Option<u32>),
        grant: &Grant,
        direction: Direction,
    ) -> Result<()> {
        let amount = direction.signed(grant.amount as i64);
        *self.queues.held.at_mut(queue, grant.resource)? += amount;
        self.resources.rows.at_mut(grant.resource)?.held += amount;
        job.map_or(Ok(()), |job| self.charge_bounds(job, grant.resource, amount))
    }

    #[inline(always)]
    fn count_member(&mut self, member: u32, direction: Direction) -> Result<()> {
        let step = |count: &mut u32, applies: bool| {
            *count = count.wrapping_add_signed(direction.signed(applies.into()) as i32);
        };
        let member = self.jobs.members.at(member)?;
        let (job, in_gang) = (self.jobs.rows.at_mut(member.job)?, member.in_yielding_gang != 0);
        let was_empty = job.size == 0;
        step(&mut job.size, true);
        let comes_or_goes = (was_empty || job.size == 0).then_some(member.job);
        job.revision = job.revision.wrapping_add(1);
        let preemptible = job.is_preemptible();
        if preemptible || in_gang {
            let (yielding, priority) = (&mut self.jobs.yielding, job.spec.priority);
            yielding.priority_min =
                if yielding.is_empty() { priority } else { priority.min(yielding.priority_min) };
        }
        step(&mut self.jobs.yielding.lone, preemptible && !in_gang);
        step(&mut self.jobs.yielding.in_gangs, preemptible && in_gang);
        step(&mut self.jobs.yielding.malleable, job.spec.members_min > 0);
        let (queue, node) = (job.queue(), member.node);
        if in_gang {
            let row = self.nodes.rows.at_mut(node)?;
            step(&mut row.yielding_gang_members, true);
            step(&mut row.malleable_members, job.spec.members_min > 0);
            let (gangs, malleable) = (row.yielding_gang_members > 0, row.malleable_members > 0);
            self.nodes.mark(node, |block| &mut block.with_gangs, gangs)?;
            self.nodes.mark(node, |block| &mut block.with_malleable, malleable)?;
        }
        if let Some(job) = comes_or_goes {
            self.count_running(job, direction.signed(1) as i32)?;
        }
        self.queues.touch(queue)?;
        self.touch_roster(node)
    }

    /// Notes that a node's members, or what is known of them, changed.
    #[inline(always)]
    pub fn touch_roster(&mut self, node: u32) -> Result<()> {
        self.nodes.mark(node, |block| &mut block.reshuffled, true)
    }

    /// Has preemption make the entries of all of a node's members anew.
    pub fn forget_lineup(&mut self, node: u32) -> Result<()> {
        let mut next = self.nodes.rows.at(node)?.members.first.get();
        while let Some(member) = next {
            self.jobs.members.at_mut(member)?.set_lined_up(false);
            next = self.jobs.on_node.after(member);
        }
        Ok(())
    }

    /// Notes that what is known of a job changed, on each of its nodes.
    pub fn touch_rosters_of(&mut self, job: u32) -> Result<()> {
        let mut next = self.first_member(job)?;
        while let Some(member) = next {
            let row = self.jobs.members.at_mut(member)?;
            row.set_lined_up(false);
            let node = row.node;
            self.touch_roster(node)?;
            next = self.jobs.of_job.after(member);
        }
        Ok(())
    }

    #[inline]
    pub fn first_member(&self, job: u32) -> Result<Option<u32>> {
        Ok(self.jobs.rows.at(job)?.members.get())
    }

    /// The number of the next member to be added to a job.
    pub fn next_member_number(&self, job: u32) -> Result<u32> {
        let last = self.jobs.of_job.last_of_ring(self.jobs.rows.at(job)?.members);
        last.map_or(Ok(0), |last| Ok(self.jobs.members.at(last)?.number.wrapping_add(1)))
    }

    /// A job's members in the order that they were attached, which is by number.
    #[inline]
    pub fn members(&self, job: u32) -> Result<impl Iterator<Item = u32>> {
        Ok(self.jobs.of_job.iter(List { first: self.jobs.rows.at(job)?.members, last: Link::NONE }))
    }

    #[inline]
    pub fn member_rows(&self, job: u32) -> Result<impl Iterator<Item = &MemberRow>> {
        Ok(self.members(job)?.filter_map(|member| self.jobs.members.at(member).ok()))
    }

    #[inline]
    pub fn members_on(&self, node: u32) -> Result<impl Iterator<Item = u32>> {
        Ok(self.jobs.on_node.iter(self.nodes.rows.at(node)?.members))
    }
}
