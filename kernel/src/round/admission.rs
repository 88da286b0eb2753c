//! Considering one job for the room that is free.

use super::alarms::{Outlook, might_fit};
use super::backlog::Place;
use super::timeline::duration;
use super::{Pass, caps};
use crate::matching::Extent;
use crate::placement::{Planner, Task};
use crate::state::{Direction, JobState, Mark};
use crate::{Error, Result};

/// What came of planning a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// Its rows are in the buffer.
    Yes,
    NoRoom,
    OverCap,
}

impl Pass<'_, '_, '_, '_> {
    /// Starts a job if it fits and cannot delay the claimant. Otherwise it notes why not, so that
    /// the job does not come up again in this pass.
    #[inline]
    pub(super) fn consider(&mut self, job: u32, claimant: Option<u32>) -> Result<()> {
        let (start, passes) = (self.rows.mark(), claimant.filter(|&claimant| claimant != job));
        // Most plans keep off the reserved nodes anyway, unless there are no others.
        let is_all_reserved =
            self.rounds.reservation.seats.len() >= self.state.nodes.rows.len() as usize;
        let mut held =
            passes.is_some() && is_all_reserved && self.outlasts_reservation(job, None)?;
        let mut fit = self.plan_in_free_room(job, held)?;
        if let Some(claimant) = passes.filter(|_| fit == Fit::Yes && !held) {
            if !self.protect(claimant, job)? {
                self.rows.truncate(start);
                return Ok(());
            } else if self.outlasts_reservation(job, Some(start))?
                && (!self.rounds.settings.backfill
                    || self
                        .rounds
                        .reservation
                        .is_touched_by(self.rows.placements.since(start.placements)))
            {
                self.rows.truncate(start);
                (held, fit) = (true, self.plan_in_free_room(job, true)?);
            }
        }
        match fit {
            Fit::Yes => self.start(job, start)?,
            Fit::NoRoom if !held => self.note_no_room(job)?,
            Fit::NoRoom => self.note_too_long(job)?,
            Fit::OverCap => {
                // It has its room, so a reservation would only keep that idle for as long as the cap binds.
                if self.rounds.reservation.holder == Some(self.state.jobs.rows.id(job)?) {
                    self.drop_reservation()?;
                }
                self.skip_line(job)?;
            }
        }
        Ok(())
    }

    /// A job fits only in the reserved room, and would hold it for too long. So would every job
    /// with its request that is no shorter.
    fn note_too_long(&mut self, job: u32) -> Result<()> {
        if !self.bench_if_avoiding(job)? {
            let (row, order) = (self.state.jobs.rows.at(job)?, &mut self.rounds.order);
            let own = duration(
                row.spec.time_limit,
                self.state.requests.rows.at(row.request())?.top_speed,
            );
            let ticks = self.rounds.reservation.time.saturating_sub(self.state.now).min(own - 1);
            *order.tight.at_mut(row.request())? = [order.stamp, ticks];
        }
        Ok(())
    }

    fn skip_line(&mut self, job: u32) -> Result<()> {
        if let Some(line) = self.rounds.backlog.line_of(job)? {
            self.rounds.backlog.lines.at_mut(line)?.skipped = self.rounds.order.stamp;
        }
        Ok(())
    }

    /// Whether a job would still run when the holder is due: at its top speed, or as planned in
    /// the rows from a mark on.
    #[inline]
    pub(super) fn outlasts_reservation(&self, job: u32, planned: Option<Mark>) -> Result<bool> {
        let rounds = &*self.rounds;
        if rounds.reservation.holder.is_none() {
            return Ok(false);
        }
        let row = self.state.jobs.rows.at(job)?;
        let speed = match planned {
            Some(mark) => self
                .rows
                .placements
                .since(mark.placements)
                .iter()
                .fold(f64::INFINITY, |least, row| least.min(row.speed)),
            None => self.state.requests.rows.at(row.request())?.top_speed,
        };
        Ok(!rounds.settings.backfill
            || duration(row.spec.time_limit, speed)
                > rounds.reservation.time.saturating_sub(self.state.now))
    }

    /// Makes the reservation, if the claimant that a job is about to pass is blocked. False if the
    /// claimant was set aside instead, so that another must be found.
    #[inline]
    fn protect(&mut self, claimant: u32, job: u32) -> Result<bool> {
        let (id, request) =
            (self.state.jobs.rows.id(claimant)?, self.state.jobs.rows.at(claimant)?.request());
        if self.rounds.reservation.holder.is_some() || self.rounds.progress.fits == Some(id) {
            return Ok(true);
        }
        if self.rounds.alarms.outlook(request)? != Outlook::BLOCKED {
            let start = self.rows.mark();
            let fits = request == self.state.jobs.rows.at(job)?.request()
                || self.plan_in_free_room(claimant, false)? != Fit::NoRoom;
            self.rows.truncate(start);
            if fits {
                self.rounds.progress.fits = Some(id);
                return Ok(true);
            }
        }
        if self.forecast(claimant, true)?.is_some() {
            self.rounds.progress.holder_tried = self.rounds.order.stamp;
            return Ok(true);
        }
        self.set_aside(claimant).map(|()| false)
    }

    fn set_aside(&mut self, job: u32) -> Result<()> {
        if self.bench_if_avoiding(job)? {
            return Ok(());
        }
        let task = self.task(job)?;
        let mut planner = Planner::new(self.state, self.placer, self.rows, self.options, task)?;
        let is_near_miss = planner.never()?.is_none();
        drop(planner);
        self.rounds.has_parked_gangs |= is_near_miss;
        self.take_out(job, Place::PARKED)
    }

    /// Sets aside each head that keeps jobs out of view although no number of ends will make room
    /// for it. Says whether there was any.
    pub(super) fn set_aside_hopeless_heads(&mut self) -> Result<bool> {
        let mut any = false;
        for queue in 0..self.state.queues.rows.end() {
            let Some(head) = self.rounds.backlog.head_hiding_jobs(queue)? else { continue };
            let (id, rounds) = (self.state.jobs.rows.id(head)?, &*self.rounds);
            // Members are placed greedily, so a gang may miss when idle what it found when busy.
            let is_hopeful = rounds.reservation.holder == Some(id)
                || (*rounds.hopeful_heads.at(queue)? == id && rounds.timeline.first().is_some());
            if is_hopeful
                || rounds.alarms.outlook(self.state.jobs.rows.at(head)?.request())?
                    != Outlook::BLOCKED
            {
                continue;
            } else if self.forecast(head, false)?.is_some() {
                *self.rounds.hopeful_heads.at_mut(queue)? = id;
            } else {
                self.set_aside(head)?;
                any = true;
            }
        }
        Ok(any)
    }

    #[inline]
    fn note_no_room(&mut self, job: u32) -> Result<()> {
        if self.bench_if_avoiding(job)? {
            return Ok(());
        }
        self.rounds.alarms.set_outlook(self.state.jobs.rows.at(job)?.request(), Outlook::BLOCKED)
    }

    /// That a job which avoids some nodes does not fit says nothing of others with its request.
    #[inline]
    fn bench_if_avoiding(&mut self, job: u32) -> Result<bool> {
        let Some(expiry) = self.rounds.avoidance.next_expiry(self.state, job)? else {
            return Ok(false);
        };
        let (is_first, until) = (
            self.rounds.backlog.first_at(Place::BENCHED).is_none(),
            &mut self.rounds.avoidance.benched_until,
        );
        *until = if is_first { expiry } else { expiry.min(*until) };
        self.take_out(job, Place::BENCHED).map(|()| true)
    }

    /// Moves a job from its queue to a list, and gives turns to the jobs that this brings forward.
    #[inline]
    pub(super) fn take_out(&mut self, job: u32, place: Place) -> Result<()> {
        let Self { rounds, state, .. } = self;
        let queue = state.jobs.rows.at(job)?.queue();
        let was_head = rounds.backlog.head(queue)? == Some(job);
        rounds.backlog.withdraw(state, &mut rounds.alarms, job)?;
        rounds.backlog.set_place(job, place)?;
        if let Some(last) = rounds.backlog.last_in_view(queue)? {
            rounds.order.add(state.jobs.rows.at(last)?.request(), false);
        }
        if was_head && state.queues.rows.at(queue)?.has_caps.is_set() {
            (rounds.news.any, rounds.news.uncapped) = (true, true);
        } else if was_head && self.may_evict() {
            self.rounds.order.add(queue, true);
        }
        Ok(())
    }

    /// Plans with the nodes that the job avoids ruled out, and if `held` the reserved room too.
    #[inline(always)]
    pub(super) fn plan_within(
        &mut self,
        job: u32,
        held: bool,
        mut plan: impl FnMut(&mut Self, Task) -> Result<bool>,
    ) -> Result<Fit> {
        let (task, start) = (self.task(job)?, self.rows.mark());
        if held {
            self.rounds.reservation.hold(self.state, Direction::Take)?;
        }
        let fit = self.avoiding(job, |pass| {
            // Preferred amounts may pass a cap that the minimums would not.
            for (extent, miss) in
                [(Extent::Preferred, Fit::NoRoom), (Extent::Minimum, Fit::OverCap)]
            {
                if !plan(pass, Task { extent, ..task })? {
                    return Ok(miss);
                } else if caps::allow(pass.state, job, pass.rows.grants.since(start.grants))? {
                    return Ok(Fit::Yes);
                }
                pass.rows.truncate(start);
            }
            Ok(Fit::OverCap)
        });
        if held {
            self.rounds.reservation.hold(self.state, Direction::Give)?;
        }
        if fit != Ok(Fit::Yes) {
            self.rows.truncate(start);
        }
        fit
    }

    pub(super) fn plan_in_free_room(&mut self, job: u32, held: bool) -> Result<Fit> {
        if held && !self.rounds.settings.backfill {
            return Ok(Fit::NoRoom);
        }
        self.plan_within(job, held, |pass, task| {
            if !might_fit(pass.state, task.job.request.slot())? {
                return Ok(false);
            } else if Planner::new(pass.state, pass.placer, pass.rows, pass.options, task)?
                .plan_in_free_room()?
            {
                return Ok(true);
            }
            let (reservation, id) = (&pass.rounds.reservation, pass.state.jobs.rows.id(job)?);
            let has_seats = reservation.seats.len() > 1
                && reservation.holder == Some(id)
                && !pass.rounds.news.reshaped;
            Ok(has_seats && pass.plan_as_promised(task)?)
        })
    }

    #[inline]
    fn start(&mut self, job: u32, planned: Mark) -> Result<()> {
        self.state
            .check_room_for(self.rows.placements.since(planned.placements), &self.rows.grants)?;
        self.seat(job, planned, JobState::RUNNING)?;
        self.note_start(job)
    }

    /// Gives a waiting job the room that is planned in the rows from a mark on.
    #[inline]
    pub(super) fn seat(&mut self, job: u32, planned: Mark, state: JobState) -> Result<()> {
        self.take_out(job, Place::NOWHERE)?;
        let id = self.state.jobs.rows.id(job)?;
        let placements =
            self.rows.placements.get_mut(planned.placements..).ok_or(Error::Internal)?;
        placements.iter_mut().for_each(|placement| placement.job = id);
        self.state.set_job_state(job, state)?;
        self.state.jobs.rows.at_mut(job)?.started = self.state.now;
        self.state.seat(job, placements, &self.rows.grants)?;
        if self.rounds.reservation.holder == Some(id) {
            self.drop_reservation()?;
        }
        self.rounds.book_start(self.state, job)
    }

    #[inline]
    pub(super) fn note_start(&mut self, job: u32) -> Result<()> {
        self.rounds.progress.starts += 1;
        let spec = &self.state.jobs.rows.at(job)?.spec;
        if spec.preemptible.is_set() || spec.members_min > 0 {
            self.rounds.backlog.set_place(job, Place::FRESH)?;
            self.state.set_shielded(job, true)?;
        }
        Ok(())
    }

    /// A round never evicts a job that it has started. The next may.
    #[inline]
    pub(super) fn let_fresh_jobs_yield(&mut self) -> Result<()> {
        while let Some(job) = self.rounds.backlog.first_at(Place::FRESH) {
            self.rounds.backlog.set_place(job, Place::NOWHERE)?;
            self.state.set_shielded(job, false)?;
        }
        Ok(())
    }
}
