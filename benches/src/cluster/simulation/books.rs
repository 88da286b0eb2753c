//! What a host can check of a round from its own books, whatever the reference round says.

use std::collections::BTreeMap;

use schedlet::{JobId, JobState, NodeId, Order, TIME_MAX, WaitReason};

use super::Simulation;
use super::placing::Wishes;
use super::rounds::{Promise, call_round};
use crate::cluster::Memory;
use crate::cluster::plain::round::Outcome;
use crate::cluster::plain::{Grant, JobRecord, Member, Options, Placement};

/// What the host has noted. Jobs that are named by slot may have ended since.
#[derive(Default)]
pub struct Books {
    /// The soonest start that each job was promised since there was last an excuse.
    pub promises: Vec<(JobId, u64)>,
    /// Each job that failed to start, the node, and until when it must avoid it.
    pub avoided: Vec<(JobId, NodeId, u64)>,
    /// When each job that started reaches its time limit.
    pub ends: BTreeMap<usize, u64>,
    /// When the last round asked to be called.
    pub next_call: Option<u64>,
    /// Whether the host has changed anything since.
    pub has_news: bool,
    /// What the last round promised, excused or not.
    last_promised: Vec<(JobId, Option<u64>)>,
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

fn end_at(record: &JobRecord, start: u64, speed: f64) -> u64 {
    match record.spec.time_limit {
        0 => u64::MAX,
        limit => start + ((limit as f64 / speed).ceil() as u64).clamp(1, TIME_MAX),
    }
}

fn sum<'g>(grants: impl IntoIterator<Item = &'g Grant>, resource: usize) -> u64 {
    grants.into_iter().filter(|grant| grant.resource == resource).map(|grant| grant.amount).sum()
}

impl Simulation<'_> {
    pub(super) fn note_start(&mut self, job: usize, placements: &[Placement]) {
        let record = self.plain.job(job);
        let speeds = placements.iter().map(|placement| record.shape.way_of(placement).speed);
        self.books.ends.insert(job, end_at(record, record.started, speeds.fold(f64::MAX, f64::min)));
    }

    /// The members that have started, with their nodes.
    fn occupants(&self) -> impl Iterator<Item = (usize, &Member)> {
        let nodes = self.plain.nodes.iter().enumerate();
        let members = nodes.flat_map(|(index, node)| node.members.iter().map(move |m| (index, m)));
        members.filter(|(_, member)| self.plain.job(member.job).state != JobState::CLAIMING)
    }

    /// When the first of the members that have started should be gone.
    pub(super) fn first_end(&self) -> u64 {
        let end = |member: &Member| match member.leaving {
            true => self.books.round_time + 1,
            false => self.books.ends[&member.job],
        };
        self.occupants().map(|(_, member)| end(member)).min().unwrap_or(u64::MAX)
    }

    /// Call before a round: an overrun, a slow exit and a late call are the host's doing.
    pub(super) fn excuse_lateness(&mut self) {
        let is_late = self.books.next_call.is_some_and(|time| time < self.now);
        let has_exit = self.occupants().any(|(_, member)| member.leaving);
        self.books.has_slow_exit = has_exit && (self.books.has_slow_exit || self.now > self.books.round_time);
        // A claim that has waited for a slow exit starts later than the calendar expects.
        let mut jobs = self.plain.jobs.iter().flatten();
        let is_held_up = jobs.any(|job| job.state == JobState::CLAIMING && job.started + 1 < self.now);
        if is_late || is_held_up || self.books.has_slow_exit || self.first_end() <= self.now {
            self.books.excuse();
        }
        self.books.round_time = self.now;
    }

    pub(super) fn check_round(&mut self, outcome: &Outcome, promised: &[Promise], wishes: &Wishes) {
        outcome.starts.iter().for_each(|(job, placements)| self.note_start(*job, placements));
        for (job, placements) in &outcome.starts {
            self.check_start(*job, placements);
            self.check_windows(*job, placements);
        }
        let settings = self.rounds.settings;
        let within = |count: usize, most: u32| most == 0 || count <= most as usize;
        assert!(within(outcome.starts.len(), settings.starts_max), "too many starts");
        assert!(within(outcome.victims.len(), settings.evictions_max), "too many evictions");
        assert!(outcome.next_call.is_none_or(|time| time > self.now), "the next call is not ahead");
        (self.books.next_call, self.books.has_news) = (outcome.next_call, false);
        let before = promised.iter().map(|promise| (promise.0, promise.1)).collect();
        let before = std::mem::replace(&mut self.books.last_promised, before);
        if !within(outcome.starts.len() + 1, settings.starts_max) {
            return self.books.excuse();
        }
        self.check_promises(outcome, promised, &before);
        let is_eventful = !outcome.starts.is_empty() && !promised.is_empty();
        match self.dice.below(16) {
            0 => self.check_next_call(wishes),
            1..5 if is_eventful => self.check_next_call(wishes),
            5..8 => self.check_nothing_fits(promised),
            8..12 if !wishes.has_score() => self.check_reason(),
            _ => {}
        }
    }

    /// A job starts on open nodes that it does not avoid, in free room, and under its caps.
    fn check_start(&mut self, job: usize, placements: &[Placement]) {
        let record = self.plain.job(job);
        let queue = &self.plain.queues[record.spec.queue.slot() as usize];
        for own in placements {
            let avoids = |&(id, node, until): &(JobId, NodeId, u64)| {
                let is_live = self.tuned.cluster.job(id).is_ok() && self.tuned.cluster.node(node).is_ok();
                is_live && (id.slot() as usize, node.slot() as usize) == (job, own.node) && until > self.now
            };
            assert!(!self.books.avoided.iter().any(avoids), "job {job} must avoid node {}", own.node);
            let node = &self.plain.nodes[own.node];
            assert!(!node.drained && node.allows(record.shape.way_of(own)), "job {job} may not use its node");
            for &Grant { resource, .. } in own.grants.iter().filter(|grant| grant.amount > 0) {
                let held = |test: &dyn Fn(usize, &Member) -> bool| {
                    let members = self.occupants().filter(|&(node, member)| test(node, member));
                    sum(members.flat_map(|(_, member)| &member.grants), resource)
                };
                let (used, most) = match &self.plain.resources[resource] {
                    pool if pool.spec.kind == schedlet::ResourceKind::MACHINE_POOL => {
                        let holders = self.occupants().filter(|(_, m)| sum(&m.grants, resource) > 0);
                        let mut nodes: Vec<_> = holders.map(|(node, _)| node).collect();
                        nodes.dedup();
                        (nodes.len() as u64, pool.spec.total)
                    }
                    pool if pool.is_pool() => (held(&|_, _| true), pool.spec.total),
                    _ if own.grants.iter().any(|g| g.resource == resource && g.device.is_some()) => (0, 0),
                    _ => (held(&|node, _| node == own.node), node.capacity[resource]),
                };
                assert!(used <= most, "resource {resource} of job {job} is granted twice");
                if let Some(&cap) = queue.caps.get(resource).filter(|&&cap| cap > 0) {
                    let own = held(&|_, member| self.plain.job(member.job).spec.queue == record.spec.queue);
                    let used = i128::from(own) + i128::from(queue.outside[resource]);
                    assert!(used <= cap.into(), "job {job} passes a cap: {used} of {cap}");
                    *self.tally.entry("starts under a cap").or_default() += 1;
                }
            }
            let here = || node.members.iter().filter(|m| self.plain.job(m.job).state != JobState::CLAIMING);
            assert!(node.jobs_max == 0 || here().count() <= node.jobs_max as usize, "job {job} has no slot");
            for device in &node.room.devices {
                let used: i64 = here().flat_map(|m| &m.grants).map(|g| device.taken_by(g)).sum();
                let is_taken = own.grants.iter().any(|grant| device.taken_by(grant) > 0);
                assert!(!is_taken || used <= device.whole(), "a device of job {job} is granted twice");
            }
        }
    }

    /// While a job runs, each window that it may not use has its room beside the jobs that may not.
    fn check_windows(&mut self, job: usize, placements: &[Placement]) {
        let (access, end) = (self.plain.job(job).spec.access, self.books.ends[&job]);
        for window in self.rounds.windows.iter().filter(|window| window.start < end) {
            let may_use = |access| window.access != 0 && window.access == access;
            if may_use(access) {
                *self.tally.entry("starts with access to a window").or_default() += 1;
                continue;
            }
            *self.tally.entry("starts beside a window").or_default() += 1;
            for (place, kept) in &window.parts {
                let is_there = |node| place.is_none_or(|place| place == node);
                let mut own = placements.iter().filter(|own| is_there(own.node)).peekable();
                assert!(own.peek().is_none() || !kept.is_empty(), "job {job} starts into {window:?}");
                for grant in own.flat_map(|own| &own.grants).filter(|grant| grant.amount > 0) {
                    let stays = self.occupants().filter(|&(node, member)| {
                        let is_in_time = !member.leaving && self.books.ends[&member.job] > window.start;
                        is_there(node) && is_in_time && !may_use(self.plain.job(member.job).spec.access)
                    });
                    let all = stays.flat_map(|(_, member)| &member.grants).chain(kept);
                    let fits = match (place.map(|node| &self.plain.nodes[node]), grant.device) {
                        _ if sum(kept, grant.resource) == 0 => true,
                        (None, _) => sum(all, grant.resource) <= self.plain.resources[grant.resource].spec.total,
                        (Some(node), None) => sum(all, grant.resource) <= node.capacity[grant.resource],
                        (Some(node), Some(_)) => {
                            let device = node.room.devices.iter().find(|d| d.taken_by(grant) > 0);
                            device.is_none_or(|d| all.map(|g| d.taken_by(g)).sum::<i64>() <= d.whole())
                        }
                    };
                    assert!(fits, "job {job} starts into {window:?}");
                }
            }
        }
    }

    pub(super) fn is_capped(&self, job: usize) -> bool {
        self.plain.queues[self.plain.job(job).spec.queue.slot() as usize].caps.iter().any(|&cap| cap > 0)
    }

    fn urgency(&self, job: usize) -> (i32, i64) {
        let (spec, settings) = (&self.plain.job(job).spec, &self.rounds.settings);
        (spec.priority, if settings.order == Order::Submission { -i64::from(spec.rank) } else { 0 })
    }

    /// A job that was promised a start has started by then, or is still promised one by then.
    fn check_promises(&mut self, outcome: &Outcome, promised: &[Promise], before: &[(JobId, Option<u64>)]) {
        let slot = |id: &JobId| id.slot() as usize;
        let claims = self.jobs_that_are(JobState::CLAIMING);
        let starts = outcome.starts.iter().map(|start| start.0);
        let served: Vec<_> = starts.chain(claims.iter().chain(promised.iter().map(|p| &p.0)).map(slot)).collect();
        // Where ranks count, any job may age into greater urgency.
        let settings = self.rounds.settings;
        let ages = settings.order == Order::Submission && settings.ageing_ticks > 0;
        for (id, time) in std::mem::take(&mut self.books.promises) {
            let Ok(status) = self.tuned.cluster.job(id) else { continue };
            let is_kept = match promised.iter().find(|promise| promise.0 == id) {
                Some((_, start, _)) => start.is_some_and(|start| start <= time),
                None if status.state == JobState::CLAIMING => self.now < time,
                None => status.state == JobState::RUNNING && self.now <= time,
            };
            let outranks = |&other: &usize| {
                let (theirs, own) = (self.urgency(other), self.urgency(slot(&id)));
                other != slot(&id) && (theirs > own || (ages && theirs.0 == own.0))
            };
            let queue = |job| self.plain.job(job).spec.queue;
            assert!(is_kept || served.iter().any(outranks), "the promise of {time} to {id:?} is broken");
            match status.state {
                _ if !is_kept => self.count("promises that gave way to urgency"),
                JobState::RUNNING => self.count("promises kept"),
                _ if self.is_capped(slot(&id)) && served.iter().any(|other| outranks(other) && queue(*other) == status.spec.queue) => {}
                _ => self.books.promises.push((id, time)),
            }
        }
        for &(id, start, _) in promised {
            // A booking that a cap has doomed stands until it is due, so only a new one counts.
            let is_new = !self.is_capped(slot(&id)) || !before.contains(&(id, start));
            let Some(start) = start.filter(|&start| is_new && start <= TIME_MAX) else { continue };
            self.books.promises.retain(|promise| promise.0 != id);
            self.books.promises.push((id, start));
        }
    }

    /// No lone job waits that fits beside every booking and window which its limit could reach.
    fn check_nothing_fits(&mut self, promised: &[Promise]) {
        let settings = self.rounds.settings;
        let Some(id) = self.any_job(Some(JobState::WAITING)) else { return };
        let record = self.plain.job(id.slot() as usize);
        if !settings.backfill
            || (1..u32::MAX).contains(&settings.look_back)
            || record.shape.is_gang
            || self.is_capped(id.slot() as usize)
            || promised.iter().any(|promise| promise.0 == id)
            || self.books.avoided.iter().any(|avoided| avoided.0 == id)
        {
            return;
        }
        let end = end_at(record, self.now, record.shape.ways().map(|way| way.speed).fold(f64::MAX, f64::min));
        let (mut left, mut open) = (self.plain.clone(), vec![true; self.plain.nodes.len()]);
        for (other, start, placements) in promised {
            if start.map_or(end > TIME_MAX, |start| start < end) {
                left.seat(other.slot() as usize, placements.clone());
            }
        }
        let windows = self.rounds.windows.iter().filter(|window| window.start < end);
        for (place, grants) in windows.flat_map(|window| &window.parts) {
            match place {
                Some(node) => open[*node] = false,
                None => grants.iter().for_each(|g| left.resources[g.resource].taken += g.amount as i64),
            }
        }
        let only: Vec<_> = (0..open.len()).filter(|&node| open[node]).collect();
        let options = Options { only: Some(&only), never_evict: true, ..Options::default() };
        let plan = left.plan_with(&record.spec, self.now, options);
        assert!(plan.is_err(), "{id:?} waits, but could start on {plan:?}");
        self.count("waiting jobs found not to fit");
    }

    fn check_reason(&mut self) {
        if let Some(id) = self.any_job(Some(JobState::WAITING)) {
            let reason = self.ask_why(id);
            assert_ne!(reason, Some(WaitReason::NextRound), "{id:?} after a finished round");
        }
    }

    /// On a copy, a round before the next call decides nothing, and the calls come to a pause.
    fn check_next_call(&mut self, wishes: &Wishes) {
        let (mut memory, capacity) = (Memory::default(), *self.tuned.cluster.capacity());
        let mut copy = self.tuned.copy_into(&mut memory, &capacity).expect("a copy");
        let mut round = |time: u64| {
            let mut outcome = Outcome::default();
            let finished = call_round(&mut copy.cluster, (time, 0, wishes), &mut copy.rows, &mut outcome);
            Some(outcome).filter(|o| finished.is_ok() || !o.starts.is_empty() || !o.victims.is_empty())
        };
        let is_idle = |outcome: &Outcome| outcome.starts.is_empty() && outcome.victims.is_empty();
        let quiet_until = self.books.next_call.unwrap_or(u64::MAX).min(self.first_end()).min(TIME_MAX);
        if quiet_until > self.now + 1 {
            let time = self.now + 1 + self.dice.below((quiet_until - self.now - 1).min(1000));
            let time = self.dice.pick(&[time, quiet_until - 1]);
            let outcome = round(time);
            assert!(outcome.as_ref().is_none_or(is_idle), "the next call misses {outcome:?} at {time}");
            self.count("early calls that found nothing");
        } else if self.rounds.settings.retry_ticks > 1 && self.books.next_call == Some(self.now + 1) {
            // Stays that overrun are extended by single ticks at first.
            let spins = (self.now + 1..self.now + 200).all(|time| {
                round(time).is_some_and(|outcome| is_idle(&outcome) && outcome.next_call == Some(time + 1))
            });
            assert!(!spins, "the next call spins");
            self.count("calls for the next tick that came to a pause");
        }
    }
}
