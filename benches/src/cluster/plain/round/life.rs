//! Holding, changing and suspending jobs, and what becomes of those that lose members.

use schedlet::{Job, JobState, Order};

use super::super::Plain;
use super::{Exit, Rounds};

/// What the host is told of a job on a node that has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loss {
    /// The job.
    pub job: usize,
    /// Whether it only loses a member.
    pub shrinks: bool,
    /// Whether it has members that have yet to exit.
    pub exits: bool,
    /// Whether it waits again.
    pub requeued: bool,
}

impl Plain {
    /// How long a job's time limit lets it run on the members that it has.
    pub fn duration_of(&self, job: usize) -> u64 {
        self.job(job).duration_at(self.members(job).map(|it| it.speed).fold(f64::MAX, f64::min))
    }
}

impl Rounds {
    /// Says whether a waiting job waits for its begin time. If it is dormant, it has no booking.
    pub(super) fn let_wait(&mut self, plain: &mut Plain, job: usize) {
        let is_early = self.tickets[job].begin > self.now || self.tickets[job].is_released;
        plain.edit(job, |record| record.deferred = is_early && !record.held);
        if plain.job(job).is_dormant() {
            self.end_booking(plain, job, true);
        }
    }

    pub(super) fn wake_deferred(&mut self, plain: &mut Plain) {
        for job in 0..plain.jobs.len() {
            if plain.jobs[job].as_ref().is_some_and(|it| it.deferred)
                && self.tickets[job].begin <= self.now
            {
                if std::mem::take(&mut self.tickets[job].is_released) {
                    self.tickets[job].waits_since = (self.now, self.next_count());
                }
                self.let_wait(plain, job);
                self.changes += 1;
            }
        }
    }

    fn reconsider(&mut self, plain: &mut Plain, job: usize) {
        let record = plain.job(job);
        match record.state {
            JobState::WAITING => self.let_wait(plain, job),
            JobState::CLAIMING if record.held || self.tickets[job].begin > self.now => {
                self.send_back(plain, job)
            }
            _ => {}
        }
    }

    /// Holds a job, or lets it go.
    pub fn set_held(&mut self, plain: &mut Plain, job: usize, held: bool) {
        self.begin_use(plain);
        let is_released = plain.job(job).state == JobState::WAITING && plain.job(job).held && !held;
        if is_released && self.settings.order == Order::Multifactor {
            self.tickets[job].is_released = self.tickets[job].begin <= self.now;
            self.tickets[job].waits_since = (self.now, self.next_count());
        }
        plain.edit(job, |record| record.held = held);
        self.reconsider(plain, job);
    }

    /// Holds a job until a time.
    pub fn set_begin(&mut self, plain: &mut Plain, job: usize, begin: u64) {
        self.begin_use(plain);
        self.tickets[job].begin = begin;
        self.reconsider(plain, job);
    }

    /// Gives a job its original time of submission.
    pub fn set_submitted(&mut self, plain: &mut Plain, job: usize, time: u64) {
        self.begin_use(plain);
        let ticket = &mut self.tickets[job];
        (ticket.submitted.0, ticket.credit_since) = (time, time);
        (ticket.waits_since, ticket.is_released) = (ticket.submitted, false);
        self.reconsider(plain, job);
    }

    /// A job's time of submission and its begin time.
    pub fn times(&self, job: usize) -> (u64, u64) {
        (self.tickets[job].submitted.0, self.tickets[job].begin)
    }

    /// Replaces a job's description.
    pub fn update_job(&mut self, plain: &mut Plain, job: usize, new: &Job) {
        let (old, new) = (plain.job(job).spec, &self.ranked(plain, new));
        plain.edit(job, |record| record.spec = *new);
        if plain.job(job).state != JobState::WAITING {
            if new.time_limit != old.time_limit {
                self.tickets[job].duration = plain.duration_of(job);
                self.reckon_stay(plain, job);
            }
            if plain.job(job).state == JobState::RUNNING {
                self.note_start(plain, job);
            }
            return self.note_resize(plain, job);
        }
        let limit = |job: &Job| if job.time_limit == 0 { u128::MAX } else { job.time_limit.into() };
        let terms = |job: &Job| (job.time_limit, job.time_limit_min, job.priority, job.rank);
        if limit(new) > limit(&old) || new.access != old.access {
            self.end_booking(plain, job, true);
        } else if terms(new) != terms(&old)
            && let Some(booking) = &mut self.tickets[job].booking
        {
            booking.duration = plain.job(job).duration(&booking.placements);
            for own in booking.placements.clone() {
                self.give_back(plain, Some(own.node), &own.grants);
            }
        }
        self.let_wait(plain, job);
    }

    /// Suspends a job, which frees some resources, or with `None` resumes it.
    pub fn set_suspended(
        &mut self,
        plain: &mut Plain,
        job: usize,
        freed: Option<&[u32]>,
        now: u64,
    ) {
        self.begin_use(plain);
        self.note_resize(plain, job);
        self.tickets[job].since += plain.job(job).suspended_at.map_or(0, |time| now - time);
        self.end_run(plain, job);
        plain.set_suspended(job, freed, now);
        self.reckon_stay(plain, job);
        if freed.is_none() {
            self.tickets[job].resumed = now;
            self.charge_ended_runs(plain);
        }
    }

    /// Takes one member away.
    pub fn release_member(&mut self, plain: &mut Plain, job: usize, seat: (usize, u32)) {
        if plain.job(job).seats.len() == 1 {
            return self.stop(plain, job);
        }
        self.note_resize(plain, job);
        plain.unseat(job, seat);
    }

    /// Takes away all members on a node. Returns a loss for each job, or for each member of a gang
    /// that goes on.
    pub fn fail_node(&mut self, plain: &mut Plain, node: usize) -> Vec<Loss> {
        let jobs = plain.nodes[node].members.iter().map(|member| member.job);
        let jobs = jobs.filter(|&job| plain.job(job).state != JobState::CLAIMING);
        let mut losses: Vec<_> = jobs.map(|job| loss_of(plain, job, node)).collect();
        losses.sort();
        losses.dedup_by(|one, other| one == other && !one.shrinks);
        if losses.iter().any(|loss| loss.requeued || loss.exits) {
            self.begin_use(plain);
        }
        while let Some(job) = plain.nodes[node].members.first().map(|member| member.job) {
            let Some(loss) = losses.iter().find(|it| it.job == job && (it.shrinks || it.exits))
            else {
                self.stop(plain, job);
                continue;
            };
            self.note_resize(plain, job);
            for seat in plain.job(job).seats.clone() {
                let place = plain.nodes[seat.0].place_of(job, seat.1);
                if seat.0 == node {
                    plain.unseat(job, seat);
                } else if loss.exits && !plain.nodes[seat.0].members[place].leaving {
                    let exit = Exit { member: seat.1, told: self.now, until: self.now + 1 };
                    self.tickets[job].exits.push(exit);
                    plain.mark_leaving(job, seat);
                }
            }
            if loss.exits {
                plain.set_state(job, JobState::EXITING);
            }
        }
        plain.set_drained(node, true);
        losses
    }
}

fn loss_of(plain: &Plain, job: usize, node: usize) -> Loss {
    let record = plain.job(job);
    let members = || record.seats.iter().zip(plain.members(job));
    let staying =
        |is_here| members().filter(|(at, it)| (at.0 == node) == is_here && !it.leaving).count();
    let is_enough = (1..=staying(false)).contains(&(record.spec.members_min as usize));
    let shrinks = record.state == JobState::RUNNING && (staying(true) == 0 || is_enough);
    let exits = !shrinks && members().any(|(at, _)| at.0 != node);
    Loss { job, shrinks, exits, requeued: !shrinks && (record.submitted || record.adopted) }
}
