//! Which waiting job next? Queue order, reservations, backfill and preemption.
//!
//! A round costs what has changed. Jobs that ask for the same thing wait in one line, and a request
//! that did not fit sleeps until a node on which it might has been freed.

mod admission;
mod alarms;
mod avoidance;
mod backlog;
mod caps;
mod eviction;
mod forecast;
mod order;
mod pass;
mod reservation;
mod settings;
mod timeline;
mod why;

pub use settings::{Order, Round, RoundOptions, RoundSettings};
pub use why::{Wait, WaitReason};

pub(crate) use pass::Pass;

use self::backlog::Place;
use crate::state::{Capacity, Direction, JobId, JobState, ResourceKind, State};
use crate::storage::{Column, tables};
use crate::{Error, Result};

/// What the host did to a job.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// It is new, and has been given its members.
    Placed,
    /// Its members are about to change.
    Resizing,
    /// They have changed.
    Resized,
    /// It is to lose its members and wait again.
    SentBack,
    /// It is about to end.
    Ending,
}

type Observer = fn(&mut Rounds<'_>, &mut State<'_>, u32, Event) -> Result<()>;

/// The capacity of the tables of rounds.
const fn own(capacity: &Capacity) -> Capacity {
    match capacity.rounds {
        true => Capacity { queues: capacity.queues.saturating_add(1), ..*capacity },
        false => Capacity {
            nodes: 0,
            jobs: 0,
            members: 0,
            requests: 0,
            queues: 0,
            resources: 0,
            ..*capacity
        },
    }
}

tables! {
    pub(crate) struct Rounds<'a>(capacity: &Capacity) {
        backlog: backlog::Backlog<'a> = &own(capacity),
        alarms: alarms::Alarms<'a> = &own(capacity),
        timeline: timeline::Timeline<'a> = &own(capacity),
        reservation: reservation::Reservation<'a> = &own(capacity),
        order: order::Agenda<'a> = &own(capacity),
        evictors: eviction::Evictors<'a> = &own(capacity),
        avoidance: avoidance::Avoidance<'a> = &own(capacity),
        /// For each queue, a head that is known to fit once enough jobs have ended.
        hopeful_heads: Column<'a, JobId> = own(capacity).queues,
        ;
        settings: RoundSettings,
        progress: pass::Progress,
        news: News,
        /// What the score had learned when a round last looked.
        lessons: u64,
        /// Whether a gang is parked that nothing but the order of choosing nodes keeps out.
        has_parked_gangs: bool,
        /// Set by the first use of rounds, so that a program with none links none of this.
        observer: Option<Observer>,
    }
}

/// What has happened since a round last looked.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct News {
    any: bool,
    /// Nodes, pools or rules changed, so nothing that was worked out still holds.
    reshaped: bool,
    /// A queue's caps may have room now.
    uncapped: bool,
    /// A queue's caps may be larger.
    recapped: bool,
    /// A member has gone.
    freed: bool,
    pool_freed: bool,
}

impl Rounds<'_> {
    pub fn settings(&self) -> &RoundSettings {
        &self.settings
    }

    pub fn set_settings(&mut self, state: &State<'_>, settings: &RoundSettings) -> Result<()> {
        self.settings = *settings;
        self.note_reshaped();
        self.backlog.configure(state, &mut self.alarms, settings)
    }

    #[inline]
    pub fn note_reshaped(&mut self) {
        (self.news.any, self.news.reshaped) = (true, true);
    }

    pub fn note_queue_changed(&mut self) {
        (self.news.any, self.news.recapped) = (true, true);
    }

    /// Forgets the past use of a slot's last queue.
    pub fn note_queue_added(&mut self, queue: u32) {
        self.order.forget(queue);
    }

    #[inline(always)]
    pub fn tell(&mut self, state: &mut State<'_>, job: u32, event: Event) -> Result<()> {
        self.observer.map_or(Ok(()), |observe| observe(self, state, job, event))
    }

    /// Starts to follow the cluster's jobs. It ranks those that run, so no failed call may do it.
    #[inline]
    pub fn activate(&mut self, state: &mut State<'_>) -> Result<()> {
        if self.observer.is_none() {
            self.observer = Some(|rounds, state, job, event| rounds.observe(state, job, event));
            for job in 0..state.jobs.rows.end() {
                if state.jobs.rows.is_live(job) && state.first_member(job)?.is_some() {
                    self.observe(state, job, Event::Placed)?;
                }
            }
        }
        Ok(())
    }

    fn observe(&mut self, state: &mut State<'_>, job: u32, event: Event) -> Result<()> {
        self.news.any = true;
        match event {
            Event::Placed => {
                self.backlog.issue(job, state.jobs.rows.at(job)?.started)?;
                self.book_start(state, job)
            }
            Event::Resizing => {
                self.news.uncapped = true;
                self.vacate(state, job)
            }
            Event::Resized => self.book(state, job, self.timeline.end(job)?),
            Event::SentBack => self.requeue(state, job),
            Event::Ending => {
                self.let_go(state, job).and_then(|()| self.avoidance.forget(state, job))
            }
        }
    }

    /// Lets a job that has just been added wait.
    #[inline]
    pub fn submit(&mut self, state: &mut State<'_>, job: u32) -> Result<()> {
        self.activate(state)?;
        self.news.any = true;
        self.backlog.issue(job, state.now)?;
        self.enqueue(state, job)
    }

    pub fn set_precedence(
        &mut self,
        state: &mut State<'_>,
        job: u32,
        priority: i32,
        rank: i32,
    ) -> Result<()> {
        self.let_go(state, job)?;
        let spec = &mut state.jobs.rows.at_mut(job)?.spec;
        (spec.priority, spec.rank) = (priority, rank);
        self.enqueue(state, job)
    }

    #[inline]
    fn enqueue(&mut self, state: &State<'_>, job: u32) -> Result<()> {
        match caps::exceeds_alone(state, job)? {
            true => self.backlog.set_place(job, Place::PARKED),
            false => self.backlog.enqueue(state, &mut self.alarms, job),
        }
    }

    /// Takes away the members that were told to exit. A job that was evicted whole waits again.
    pub fn confirm_exit(&mut self, state: &mut State<'_>, job: u32) -> Result<()> {
        if self.backlog.place(job)? != Place::EXITING {
            return Err(Error::WrongState);
        } else if state.jobs.rows.at(job)?.state == JobState::EXITING {
            return self.requeue(state, job);
        }
        self.observe(state, job, Event::Resizing)?;
        self.backlog.set_place(job, Place::NOWHERE)?;
        let mut next = state.first_member(job)?;
        while let Some(member) = next {
            next = state.jobs.of_job.after(member);
            if state.jobs.members.at(member)?.leaving != 0 {
                state.detach(member)?;
            }
        }
        self.observe(state, job, Event::Resized)
    }

    pub fn fail_start(
        &mut self,
        state: &mut State<'_>,
        job: u32,
        node: u32,
        now: u64,
    ) -> Result<()> {
        let is_on_node = |member| state.jobs.members.at(member).is_ok_and(|it| it.node == node);
        if !state.members(job)?.any(is_on_node) {
            return Err(Error::NotOnNode);
        }
        self.avoidance.add(state, job, node, (now, self.settings.avoid_ticks))?;
        self.activate(state)?;
        state.now = now;
        self.requeue(state, job)
    }

    fn requeue(&mut self, state: &mut State<'_>, job: u32) -> Result<()> {
        self.let_go(state, job)?;
        state.send_back(job)?;
        self.enqueue(state, job)
    }

    /// Takes a job off its list, and off the timeline if it holds room.
    #[inline]
    fn let_go(&mut self, state: &State<'_>, job: u32) -> Result<()> {
        self.news.any = true;
        self.news.uncapped |=
            state.queues.rows.at(state.jobs.rows.at(job)?.queue())?.has_caps.is_set();
        self.backlog.withdraw(state, &mut self.alarms, job)?;
        if state.first_member(job)?.is_some() { self.vacate(state, job) } else { Ok(()) }
    }

    /// Books a job that has just started, until its time limit.
    #[inline]
    fn book_start(&mut self, state: &State<'_>, job: u32) -> Result<()> {
        let mut speed = f64::INFINITY;
        for member in state.members(job)? {
            speed = speed.min(state.jobs.members.at(member)?.speed);
        }
        let row = state.jobs.rows.at(job)?;
        self.evictors.latest_start = self.evictors.latest_start.max(row.started);
        let end =
            self.timeline.end_after(row.started, timeline::duration(row.spec.time_limit, speed));
        self.book(state, job, end)
    }

    #[inline]
    fn book(&mut self, state: &State<'_>, job: u32, end: u64) -> Result<()> {
        self.timeline.insert(job, end)?;
        self.reservation.count(state, job, end, Direction::Take)
    }

    #[inline]
    fn unbook(&mut self, state: &State<'_>, job: u32) -> Result<()> {
        self.reservation.count(state, job, self.timeline.end(job)?, Direction::Give)?;
        self.timeline.remove(job)
    }

    /// Unbooks a job whose room is about to be free.
    #[inline]
    fn vacate(&mut self, state: &State<'_>, job: u32) -> Result<()> {
        self.news.freed = true;
        for member in state.members(job)? {
            let member = state.jobs.members.at(member)?;
            self.alarms.note_freed(member.node)?;
            let mut held = member.held();
            while let Some(grant) = held.next(state)? {
                self.news.pool_freed |=
                    state.resources.kind(grant.resource).is_ok_and(ResourceKind::is_pool);
            }
        }
        self.unbook(state, job)
    }
}
