//! The host's own books, by which it checks each round whatever the reference says; and the
//! promises in them.

use std::collections::BTreeMap;

use schedlet::{JobId, JobState, NodeId, Order, TIME_MAX};

use super::Simulation;
use super::placing::Wishes;
use super::rounds::Promise;
use crate::cluster::plain::round::Outcome;
use crate::cluster::plain::{JobRecord, Member, Owner, Placement};

/// What the host has noted. Jobs that are named by slot may have ended since.
#[derive(Default)]
pub struct Books {
    /// The soonest start that each job was promised since there was last an excuse.
    pub promises: Vec<(JobId, u64)>,
    /// Each job that failed to start, the node, and until when it must avoid it.
    pub avoided: Vec<(JobId, NodeId, u64)>,
    /// When each job that started reaches its time limit.
    pub ends: BTreeMap<usize, u64>,
    /// How long each was suspended for, until it last resumed.
    pub paused: BTreeMap<usize, u64>,
    /// When the last round asked to be called.
    pub next_call: Option<u64>,
    /// Whether the host has changed anything since.
    pub has_news: bool,
    /// The key of each window that names no nodes, and what it keeps of each resource.
    pub floating: BTreeMap<u64, Vec<u64>>,
    round_time: u64,
    /// Whether some member that is exiting may have been told before the last round.
    has_slow_exit: bool,
}

impl Books {
    /// Something has happened that may make any job later than promised.
    pub fn excuse(&mut self) {
        self.promises.clear();
    }
}

pub fn end_at(record: &JobRecord, start: u64, speed: f64) -> u64 {
    match record.spec.time_limit {
        0 => u64::MAX,
        limit => start + ((limit as f64 / speed).ceil() as u64).clamp(1, TIME_MAX),
    }
}

impl Simulation<'_> {
    pub(super) fn note_start(&mut self, job: usize, placements: &[Placement]) {
        let record = self.plain.job(job);
        self.books.paused.insert(job, 0);
        let speeds = placements.iter().map(|placement| record.shape.way_of(placement).speed);
        self.books
            .ends
            .insert(job, end_at(record, record.started, speeds.fold(f64::MAX, f64::min)));
    }

    /// When a job that has started reaches its time limit.
    pub(super) fn end_of(&self, job: usize) -> u64 {
        if self.plain.job(job).suspended_at.is_some() { u64::MAX } else { self.books.ends[&job] }
    }

    /// The members that have started, with their nodes.
    pub(super) fn occupants(&self) -> impl Iterator<Item = (usize, &Member)> {
        let nodes = self.plain.nodes.iter().enumerate();
        let members = nodes.flat_map(|(index, node)| node.members.iter().map(move |m| (index, m)));
        members.filter(|(_, member)| self.plain.job(member.job).state != JobState::CLAIMING)
    }

    /// When the first of the members that have started should be gone.
    pub(super) fn first_end(&self) -> u64 {
        let end = |member: &Member| match member.leaving {
            true => self.books.round_time + 1,
            false => self.end_of(member.job),
        };
        self.occupants().map(|(_, member)| end(member)).min().unwrap_or(u64::MAX)
    }

    /// Call before a round: an overrun, a slow exit and a late call are the host's doing.
    pub(super) fn excuse_lateness(&mut self) {
        let is_late = self.books.next_call.is_some_and(|time| time < self.now);
        let has_exit = self.occupants().any(|(_, member)| member.leaving);
        self.books.has_slow_exit =
            has_exit && (self.books.has_slow_exit || self.now > self.books.round_time);
        // A claim that has waited for a slow exit starts later than the calendar expects.
        let mut jobs = self.plain.jobs.iter().flatten();
        let is_held_up =
            jobs.any(|job| job.state == JobState::CLAIMING && job.started + 1 < self.now);
        if is_late || is_held_up || self.books.has_slow_exit || self.first_end() <= self.now {
            self.books.excuse();
        }
        self.books.round_time = self.now;
    }

    pub(super) fn check_round(&mut self, outcome: &Outcome, promised: &[Promise], wishes: &Wishes) {
        outcome.starts.iter().for_each(|(job, placements)| self.note_start(*job, placements));
        for &(job, duration) in &outcome.shortened {
            let end = self.books.ends.insert(job, self.now + duration).expect("a start");
            assert!(self.now + duration < end && self.plain.job(job).spec.time_limit_min > 0);
            self.count("shortened starts");
        }
        for (job, placements) in &outcome.starts {
            self.check_start(*job, placements);
            self.check_caps(*job, outcome);
            self.check_windows(*job, placements);
        }
        let settings = self.rounds.settings;
        let within = |count: usize, most: u32| most == 0 || count <= most as usize;
        assert!(within(outcome.starts.len(), settings.starts_max), "too many starts");
        assert!(within(outcome.victims.len(), settings.evictions_max), "too many evictions");
        assert!(outcome.next_call.is_none_or(|time| time > self.now), "the next call is not ahead");
        (self.books.next_call, self.books.has_news) = (outcome.next_call, false);
        if !within(outcome.starts.len() + 1, settings.starts_max) {
            return self.books.excuse();
        }
        self.check_promises(outcome, promised);
        let is_eventful = !outcome.starts.is_empty() && !promised.is_empty();
        match self.dice.below(16) {
            0 => self.check_next_call(wishes),
            1..5 if is_eventful => self.check_next_call(wishes),
            5..8 => self.check_nothing_fits(promised),
            8..12 if !wishes.has_score() => self.check_reason(),
            _ => {}
        }
    }

    pub(super) fn is_capped(&self, job: usize) -> bool {
        !self.plain.caps_of(&self.plain.job(job).spec).is_empty()
    }

    /// Whether other jobs may take what a job has booked under one of its caps.
    fn may_be_overtaken(&self, job: usize) -> bool {
        let exemptions = || self.plain.limits.groups.iter().flatten().filter(|own| own.1);
        self.plain.caps_of(&self.plain.job(job).spec).iter().any(|cap| {
            self.rounds.settings.overtake_limited
                || exemptions().any(|&(limit, _)| cap.owner == Owner::Limit(limit))
        })
    }

    fn urgency(&self, job: usize) -> (i32, i64) {
        let (spec, settings) = (&self.plain.job(job).spec, &self.rounds.settings);
        (spec.priority, if settings.order == Order::FairShare { 0 } else { -i64::from(spec.rank) })
    }

    /// A job that was promised a start has started by then, or is still promised one by then.
    fn check_promises(&mut self, outcome: &Outcome, promised: &[Promise]) {
        let slot = |id: &JobId| id.slot() as usize;
        let claims = self.jobs_that_are(JobState::CLAIMING);
        let starts = outcome.starts.iter().map(|start| start.0);
        let mut served: Vec<_> =
            starts.chain(claims.iter().chain(promised.iter().map(|p| &p.0)).map(slot)).collect();
        // Such a job may book, and lose its booking again, within one round.
        let waiting = self.jobs_that_are(JobState::WAITING);
        served.extend(waiting.iter().map(slot).filter(|&job| self.may_be_overtaken(job)));
        // Where ranks count, any job may age into greater urgency.
        let settings = self.rounds.settings;
        let ages = match settings.order {
            Order::FairShare => false,
            Order::Submission => settings.ageing_ticks > 0,
            Order::Multifactor | Order::Smallest => true,
        };
        // A guaranteed job may take the room that its own priority has booked.
        let cluster = &self.tuned.cluster;
        let is_guaranteed = |queue| {
            cluster
                .queue(queue)
                .is_ok_and(|it| it.guarantee.is_some_and(|all| all.iter().any(|&own| own > 0)))
        };
        let has_guarantees = settings.order == Order::FairShare
            && settings.preempt
            && cluster.queues().any(is_guaranteed);
        for (id, time) in std::mem::take(&mut self.books.promises) {
            let Ok(status) = self.tuned.cluster.job(id) else { continue };
            let is_kept = match promised.iter().find(|promise| promise.0 == id) {
                Some((_, start, _)) => start.is_some_and(|start| start <= time),
                None if status.state == JobState::CLAIMING => self.now < time,
                None => status.state == JobState::RUNNING && self.now <= time,
            };
            let outranks = |&other: &usize| {
                let (theirs, own) = (self.urgency(other), self.urgency(slot(&id)));
                other != slot(&id)
                    && (theirs > own || ((ages || has_guarantees) && theirs.0 == own.0))
            };
            assert!(
                is_kept || served.iter().any(outranks) || self.may_be_overtaken(slot(&id)),
                "the promise of {time} to {id:?} is broken"
            );
            match status.state {
                _ if !is_kept => self.count("promises that gave way to urgency"),
                JobState::RUNNING => self.count("promises kept"),
                _ => self.books.promises.push((id, time)),
            }
        }
        for &(id, start, _) in promised {
            let Some(start) = start.filter(|&start| start <= TIME_MAX) else { continue };
            self.books.promises.retain(|promise| promise.0 != id);
            self.books.promises.push((id, start));
        }
    }
}
