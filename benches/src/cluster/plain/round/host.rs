//! The host's calls between rounds. Each changes the cluster and what rounds know of it.

use schedlet::{Job, JobState, Order};

use super::super::state::slot;
use super::super::{Grant, Placement, Plain, Plan};
use super::{History, Rounds, Ticket, Window};

impl Rounds {
    /// Call for every change that the host makes.
    pub fn note_change(&mut self) {
        self.changes += 1;
    }

    /// Call when a node, a resource or the rules have changed.
    pub fn note_reshape(&mut self) {
        self.tickets.iter_mut().for_each(|ticket| ticket.nature = None);
    }

    /// Call when a node was added, updated or reopened, or with `None` when a resource was set.
    pub fn note_room(&mut self, node: Option<usize>) {
        self.note_reshape();
        self.returned.push(node);
    }

    /// Call when a queue was removed.
    pub fn forget_queue(&mut self, queue: usize) {
        *slot(&mut self.histories, queue) = History::default();
        self.ended.retain(|run| run.leaf != queue);
    }

    pub(super) fn give_back(&mut self, plain: &Plain, node: Option<usize>, grants: &[Grant]) {
        self.returned.push(node);
        if grants.iter().any(|grant| grant.amount > 0 && plain.resources[grant.resource].is_pool())
        {
            self.returned.push(None);
        }
    }

    pub(super) fn give_back_seats(&mut self, plain: &Plain, job: usize, only_leaving: bool) {
        for (&(node, _), member) in plain.job(job).seats.iter().zip(plain.members(job)) {
            if member.leaving || !only_leaving {
                self.give_back(plain, Some(node), &member.grants);
            }
        }
    }

    /// Takes away a job's booking, if it has one.
    pub(super) fn end_booking(&mut self, plain: &Plain, job: usize, is_cancelled: bool) {
        let booking = self.tickets[job].booking.take();
        let returned = booking.filter(|booking| is_cancelled || booking.is_out_of_reach());
        for own in returned.iter().flat_map(|booking| &booking.placements) {
            self.give_back(plain, Some(own.node), &own.grants);
        }
    }

    /// Takes away a booking that cannot be kept.
    pub(super) fn void(&mut self, plain: &Plain, job: usize) {
        self.end_booking(plain, job, self.settings.order == Order::Multifactor);
    }

    fn issue_ticket(&mut self, job: usize, time: u64) {
        let submitted = (time, self.next_count());
        *slot(&mut self.tickets, job) =
            Ticket { submitted, waits_since: submitted, credit_since: time, ..Ticket::default() };
    }

    /// The jobs that were placed before rounds were first used count as submitted by slot.
    pub(super) fn begin_use(&mut self, plain: &mut Plain) {
        if !std::mem::replace(&mut self.is_in_use, true) {
            let jobs: Vec<_> =
                (0..plain.jobs.len()).filter(|&job| plain.jobs[job].is_some()).collect();
            for job in jobs {
                let moment = (plain.job(job).started, self.next_count());
                (self.tickets[job].submitted, self.tickets[job].waits_since) = (moment, moment);
                plain.edit(job, |record| record.submitted = record.adopted);
                self.begin_stay(plain, job, plain.duration_of(job));
                self.note_start(plain, job);
            }
        }
    }

    pub(super) fn note_start(&mut self, plain: &Plain, job: usize) {
        let record = plain.job(job);
        if self.is_in_use && record.could_yield() {
            self.latest_start = self.latest_start.max(record.started);
        }
    }

    /// Adds a window whose room has been chosen.
    pub fn add_window(&mut self, plain: &mut Plain, window: Window) {
        self.begin_use(plain);
        self.windows.push(window);
    }

    /// Adds a waiting job.
    pub fn submit(&mut self, plain: &mut Plain, job: usize, spec: &Job, now: u64) {
        self.begin_use(plain);
        self.close_runs();
        plain.add_job(job, &self.ranked(plain, spec), JobState::WAITING, 0);
        self.issue_ticket(job, now);
    }

    /// Adds a job that the host has placed. The caller seats it.
    pub fn admit(
        &mut self,
        plain: &mut Plain,
        job: usize,
        (spec, started): (&Job, u64),
        placements: &[Placement],
    ) {
        plain.add_job(job, spec, JobState::RUNNING, started);
        self.issue_ticket(job, started);
        self.note_start(plain, job);
        self.begin_stay(plain, job, plain.job(job).duration(placements));
    }

    /// Call once a job that was admitted has been seated, if the host adopted it.
    pub fn note_adopted(&mut self, plain: &mut Plain, job: usize) {
        plain.edit(job, |record| (record.adopted, record.submitted) = (true, self.is_in_use));
    }

    /// Call before the host resizes a job.
    pub fn note_resize(&mut self, plain: &Plain, job: usize) {
        self.give_back_seats(plain, job, false);
    }

    /// Evicts the victims of the host's own plan.
    pub fn evict(&mut self, plain: &mut Plain, plan: &Plan) {
        for victim in &plan.victims {
            if victim.shrinks {
                self.note_resize(plain, victim.job);
                plain.unseat(victim.job, (victim.node, victim.member));
            } else {
                plain.job_mut(victim.job).evictions += 1;
                self.stop(plain, victim.job);
            }
        }
    }

    pub(super) fn stop(&mut self, plain: &mut Plain, job: usize) {
        if plain.job(job).submitted { self.send_back(plain, job) } else { self.remove(plain, job) }
    }

    pub(super) fn send_back(&mut self, plain: &mut Plain, job: usize) {
        self.end_run(plain, job);
        self.give_back_seats(plain, job, false);
        plain.send_back(job);
        self.tickets[job].exits.clear();
        (self.tickets[job].look, self.tickets[job].miss) = (None, None);
        self.let_wait(plain, job);
    }

    /// Ends or cancels a job.
    pub fn release(&mut self, plain: &mut Plain, job: usize) {
        self.open_run(plain, job);
        self.remove(plain, job);
    }

    fn remove(&mut self, plain: &mut Plain, job: usize) {
        self.end_run(plain, job);
        self.give_back_seats(plain, job, false);
        self.end_booking(plain, job, true);
        self.tickets[job] = Ticket::default();
        plain.release(job);
    }

    /// Takes away the members that were told to exit.
    pub fn confirm_exit(&mut self, plain: &mut Plain, job: usize) {
        if plain.job(job).state == JobState::EXITING {
            return self.stop(plain, job);
        }
        self.give_back_seats(plain, job, true);
        let seats = plain.job(job).seats.iter().zip(plain.members(job));
        let leaving: Vec<_> =
            seats.filter(|(_, member)| member.leaving).map(|(&seat, _)| seat).collect();
        leaving.into_iter().for_each(|seat| plain.unseat(job, seat));
        self.tickets[job].exits.clear();
    }

    /// Hands back a job that could not be started on a node.
    pub fn fail_start(&mut self, plain: &mut Plain, job: usize, node: usize, now: u64) {
        self.now = now;
        self.begin_use(plain);
        self.send_back(plain, job);
        let avoids = &mut self.tickets[job].avoids;
        let until = now.saturating_add(self.settings.avoid_ticks);
        avoids.push((Some(node), avoids.iter().map(|avoided| avoided.1).fold(until, u64::max)));
    }

    /// Removes a node that has failed, with its bookings and its part in windows.
    pub fn remove_node(&mut self, plain: &mut Plain, node: usize) {
        plain.remove_node(node);
        for job in 0..self.tickets.len() {
            if self
                .booking(job)
                .is_some_and(|booking| booking.placements.iter().any(|own| own.node == node))
            {
                self.void(plain, job);
            }
            self.tickets[job]
                .avoids
                .iter_mut()
                .for_each(|avoided| avoided.0 = avoided.0.filter(|&own| own != node));
        }
        self.windows.iter_mut().for_each(|window| window.parts.retain(|part| part.0 != Some(node)));
        self.note_reshape();
    }

    /// Removes the window that has a key.
    pub fn remove_window(&mut self, plain: &Plain, key: u64) {
        let index = self.windows.iter().position(|window| window.key == key).expect("a window");
        for (node, grants) in self.windows.remove(index).parts {
            self.give_back(plain, node, &grants);
        }
    }
}
