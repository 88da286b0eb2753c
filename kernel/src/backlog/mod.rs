//! Which waiting job is worth trying? Each job's phase, and the orders that waiting jobs are kept in.
//!
//! Tickets are the truth. Lines, lanes and natures follow from them, and change no answer.

mod lanes;
mod lines;
mod nature;
mod saved;
mod ticket;

pub use ticket::Order;

pub(crate) use lines::{Line, Sleep, Weights};
pub(crate) use nature::{FIGURES, for_each_way, serving_any};
pub(crate) use ticket::{Phase, Precedence};

use bytemuck::Zeroable;

use self::lines::Shape;
use self::ticket::Ticket;
use crate::calendar::{Claim, Moment, duration};
use crate::state::{Capacity, State};
use crate::storage::{Column, Forest, Link, List, Lists, tables};
use crate::{Error, Result};

/// The settings that say how jobs are filed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Filing {
    pub order: Order,
    pub ageing_ticks: u64,
    pub look_back: u32,
}

tables! {
    pub(crate) struct Backlog<'a>(capacity: &Capacity) {
        tickets: Column<'a, Ticket> = capacity.jobs,
        /// The list of a job's phase, or if it is booked that of its lane.
        on_list: Lists<'a> = capacity.jobs,
        pub natures: nature::Natures<'a> = capacity,
        pub lines: lines::Lines<'a> = capacity,
        pub lanes: lanes::Lanes<'a> = capacity,
        /// With ageing, the filed jobs that have not aged, by time of submission. And the deferred
        /// jobs, by their begin times.
        by_age: Forest<'a> = capacity.jobs,
        /// With a look-back, each queue's filed jobs in order.
        in_queue: Forest<'a> = capacity.jobs,
        queues: Column<'a, Link> = capacity.queues,
        ;
        lists: [List; Phase::COUNT],
        young: Link,
        deferred: Link,
        filing: Filing,
        sequence: u64,
        /// The number of jobs that are for rounds to start.
        pending: u32,
    }
}

impl Backlog<'_> {
    #[inline(always)]
    pub fn ticket(&self, job: u32) -> Result<&Ticket> {
        self.tickets.at(job)
    }

    #[inline(always)]
    pub fn claim(&self, job: u32) -> Result<Claim> {
        Ok(self.ticket(job)?.claim(self.filing.order))
    }

    #[inline(always)]
    pub fn pending(&self) -> u32 {
        self.pending
    }

    /// A number that rises with each call, for putting events in order.
    #[inline(always)]
    pub fn next_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }

    /// Gives a new job its place in the order of submission. It starts out as running.
    #[inline(always)]
    pub fn issue(&mut self, job: u32, submitted: u64) -> Result<()> {
        let ticket = Ticket::new(Moment { time: submitted, sequence: self.next_sequence() });
        self.tickets.at_mut(job).map(|own| *own = ticket)
    }

    /// The job must not be filed.
    pub fn set_submitted(&mut self, job: u32, time: u64) -> Result<()> {
        let ticket = self.tickets.at_mut(job)?;
        ticket.precedence.submitted.time = time;
        ticket.waits_from = ticket.precedence.submitted;
        Ok(())
    }

    /// The job must not be deferred.
    pub fn set_begin(&mut self, job: u32, time: u64) -> Result<()> {
        self.tickets.at_mut(job).map(|ticket| ticket.begin = time)
    }

    #[inline(always)]
    pub fn set_may_move_up(&mut self, job: u32, may_move_up: bool) -> Result<()> {
        self.tickets.at_mut(job).map(|ticket| ticket.may_move_up = may_move_up.into())
    }

    /// The deferred job that begins first, and when.
    #[inline(always)]
    pub fn next_to_begin(&self) -> Option<(u32, u64)> {
        let job = self.by_age.first(self.deferred)?;
        Some((job, self.ticket(job).ok()?.begin))
    }

    /// The first job in a phase other than running, deferred, waiting or booked, or the one after another.
    #[inline(always)]
    pub fn next_in(&self, phase: Phase, after: Option<u32>) -> Option<u32> {
        after.map_or(self.lists[phase.0 as usize % Phase::COUNT].first.get(), |job| {
            self.on_list.after(job)
        })
    }

    #[inline(always)]
    pub fn jobs_in(&self, phase: Phase) -> impl Iterator<Item = u32> {
        self.on_list.iter(self.lists[phase.0 as usize % Phase::COUNT])
    }

    /// Moves a job on in its life. To be waiting or booked, its request's nature must be known. If
    /// there is no line for it, it stays fresh.
    #[inline]
    pub fn set_phase(&mut self, state: &State<'_>, job: u32, phase: Phase) -> Result<()> {
        let old = core::mem::replace(&mut self.tickets.at_mut(job)?.phase, phase);
        self.pending = self.pending + u32::from(phase.is_pending()) - u32::from(old.is_pending());
        match old {
            Phase::RUNNING => {}
            Phase::DEFERRED => self.by_age.remove(&mut self.deferred, job)?,
            Phase::WAITING | Phase::BOOKED => self.unfile(state, job, old)?,
            _ => self.on_list.remove(&mut self.lists[old.0 as usize % Phase::COUNT], job)?,
        }
        match phase {
            Phase::RUNNING => Ok(()),
            Phase::DEFERRED => self.defer(job),
            Phase::WAITING | Phase::BOOKED if self.file(state, job, phase)? => Ok(()),
            Phase::WAITING | Phase::BOOKED => {
                self.tickets.at_mut(job)?.phase = Phase::FRESH;
                self.on_list
                    .push(&mut self.lists[Phase::FRESH.0 as usize], job)
                    .and(Err(Error::RequestsFull))
            }
            _ => self.on_list.push(&mut self.lists[phase.0 as usize % Phase::COUNT], job),
        }
    }

    #[cold]
    fn defer(&mut self, job: u32) -> Result<()> {
        let begin = |job| self.tickets.at(job).map(|ticket| ticket.begin);
        self.by_age.insert(&mut self.deferred, job, [], |other| Ok(begin(job)? < begin(other)?))
    }

    /// Notes a job's entry in the calendar. Set its phase afterwards.
    #[inline(always)]
    pub fn set_booking(&mut self, job: u32, entry: Option<u32>) -> Result<()> {
        self.tickets.at_mut(job).map(|ticket| ticket.booking = entry.into())
    }

    /// Makes every job that was filed fresh again, to be filed by these settings.
    pub fn refile(&mut self, state: &State<'_>, filing: Filing) -> Result<()> {
        for job in (0..if self.pending > 0 { state.jobs.rows.end() } else { 0 })
            .filter(|&job| state.jobs.rows.is_live(job))
        {
            if matches!(self.ticket(job)?.phase, Phase::WAITING | Phase::BOOKED | Phase::HOPELESS) {
                self.set_phase(state, job, Phase::FRESH)?;
            }
        }
        self.natures.forget();
        self.filing = filing;
        Ok(())
    }

    /// Works out the precedence of a job that is not filed.
    #[inline(always)]
    pub fn rank(&mut self, state: &State<'_>, job: u32) -> Result<()> {
        let (ticket, ageing) = (self.tickets.at_mut(job)?, self.filing.ageing_ticks);
        let has_aged = ageing > 0 && ticket.submitted().saturating_add(ageing) <= state.now;
        ticket.precedence.standing =
            Precedence::standing_of(&state.jobs.rows.at(job)?.spec, has_aged);
        Ok(())
    }

    /// The job that next comes of age, and when.
    #[inline(always)]
    pub fn next_of_age(&self) -> Option<(u32, u64)> {
        let job = self.by_age.first(self.young)?;
        Some((job, self.ticket(job).ok()?.submitted().saturating_add(self.filing.ageing_ticks)))
    }

    /// Puts a job last in the fair order's line for a booking.
    pub fn renew_claim(&mut self, job: u32, time: u64) -> Result<()> {
        let sequence = self.next_sequence();
        self.tickets.at_mut(job)?.waits_from = Moment { time, sequence };
        match self.lane_of(job)? {
            Some(lane) if self.lanes.rows.at(lane)?.front == Link::to(job) => {
                self.set_front(lane, Some(job))
            }
            _ => Ok(()),
        }
    }

    /// The lane of a job that is waiting or booked.
    #[inline(always)]
    pub fn lane_of(&self, job: u32) -> Result<Option<u32>> {
        let Ticket { phase, filed_in, .. } = *self.ticket(job)?;
        Ok(match phase {
            Phase::WAITING => Some(self.lines.rows.at(filed_in)?.lane),
            _ => (phase == Phase::BOOKED).then_some(filed_in),
        })
    }

    /// The line of a waiting job.
    #[inline(always)]
    pub fn line_of(&self, job: u32) -> Result<Option<u32>> {
        self.ticket(job).map(|ticket| (ticket.phase == Phase::WAITING).then_some(ticket.filed_in))
    }

    #[inline(always)]
    fn lines_of(&self, lane: u32) -> Result<impl Iterator<Item = &Line>> {
        let lines = self.lanes.lines.iter(self.lanes.rows.at(lane)?.lines);
        Ok(lines.filter_map(|line| self.lines.rows.at(line).ok()))
    }

    /// A lane's first job, booked or not.
    #[inline(always)]
    pub fn first_of(&self, lane: u32) -> Result<u32> {
        let lane = self.lanes.rows.at(lane)?;
        let jobs = self.on_list.iter(lane.booked).chain(lane.front.get());
        jobs.min_by_key(|&job| self.ticket(job).map_or(Precedence::LAST, |it| it.precedence))
            .ok_or(Error::Internal)
    }

    /// The last job that rounds look at in a queue, if they do not look at all.
    #[inline(always)]
    pub fn last_in_view(&self, queue: u32) -> Result<Option<u32>> {
        let Some(steps) = self.filing.look_back.checked_sub(1) else { return Ok(None) };
        let first = self.in_queue.first(*self.queues.at(queue)?);
        Ok(core::iter::successors(first, |&job| self.in_queue.after(job)).nth(steps as usize))
    }

    /// False if there is no line for the job.
    #[inline(always)]
    fn file(&mut self, state: &State<'_>, job: u32, phase: Phase) -> Result<bool> {
        let row = state.jobs.rows.at(job)?;
        let (queue, nature) = (row.queue(), self.natures.known(row.request())?);
        let [class, lane, mut shape, mut line] = nature.hints;
        let class = self.lanes.classes.find(nature.class, class)?.ok_or(Error::Internal)?;
        let lane =
            self.lanes.rows.find(nature.class.with(queue.into()), lane)?.ok_or(Error::Internal)?;
        if phase == Phase::WAITING {
            let key = nature.shape.with(u64::from(row.spec.access) << 32 | u64::from(queue));
            let Some(found) = self.lines.rows.find(key, line)? else { return Ok(false) };
            (shape, line) =
                (self.lines.shapes.find(nature.shape, shape)?.ok_or(Error::Internal)?, found);
        }
        self.natures.set_hints(row.request(), [class, lane, shape, line])?;
        self.rank(state, job)?;
        if phase == Phase::WAITING {
            self.line_up(state, job, [class, lane, shape, line])?;
        } else {
            self.lanes.enter(lane, queue, class)?;
            self.on_list.push(&mut self.lanes.rows.at_mut(lane)?.booked, job)?;
        }
        self.tickets.at_mut(job)?.filed_in = if phase == Phase::WAITING { line } else { lane };
        let own = self.tickets.at(job)?;
        if self.filing.ageing_ticks > 0 && !own.precedence.has_aged() {
            self.by_age.insert(&mut self.young, job, [], |other| {
                Ok(own.submitted() < self.tickets.at(other)?.submitted())
            })?;
        }
        if self.filing.look_back > 0 {
            self.in_queue.insert(self.queues.at_mut(queue)?, job, [], |other| {
                Ok(own.precedence < self.tickets.at(other)?.precedence)
            })?;
        }
        Ok(true)
    }

    #[inline(always)]
    fn line_up(
        &mut self,
        state: &State<'_>,
        job: u32,
        [class, lane, shape, line]: [u32; 4],
    ) -> Result<()> {
        let (row, Self { lines, lanes, tickets, natures, filing, .. }) =
            (state.jobs.rows.at(job)?, &mut *self);
        let request = state.requests.rows.at(row.request())?;
        if lines.rows.enter(line)? {
            if lines.shapes.enter(shape)? {
                *lines.shapes.at_mut(shape)? = Shape {
                    floor: [u64::MAX; _],
                    urgency: u64::MAX,
                    size: request.size,
                    ..Shape::zeroed()
                };
                lines.floors.line_mut(shape)?.fill(i64::MAX);
            }
            *lines.rows.at_mut(line)? =
                Line::new(job, (row.queue(), row.spec.access), (shape, lane));
            let own = lines.shapes.at_mut(shape)?;
            own.has_access = (own.has_access.is_set() || lines.rows.at(line)?.access != 0).into();
            lines.of_shape.push(&mut own.lines, line)?;
            lanes.enter(lane, row.queue(), class)?;
            lanes.lines.push(&mut lanes.rows.at_mut(lane)?.lines, line)?;
        }
        let [a, b, c] = natures.known(row.request())?.figures;
        let weights = [duration(row.spec.least_time_limit(), request.top_speed), a, b, c];
        let (own, least) = (tickets.at(job)?.precedence, state.requests.least.line(row.request())?);
        lines.lower_floors(shape, (&weights, own.urgency(filing.order)), least)?;
        let line = lines.rows.at_mut(line)?;
        let goes_before = |other| Ok(own < tickets.at(other)?.precedence);
        lines.jobs.insert(&mut line.root, job, weights, goes_before)?;
        if own > line.precedence {
            return Ok(());
        }
        (line.first, line.precedence) = (job, own);
        let is_front = lanes.rows.at(lane)?.front.get().map_or(Ok(true), goes_before)?;
        if is_front { self.set_front(lane, Some(job)) } else { Ok(()) }
    }

    #[inline(always)]
    fn unfile(&mut self, state: &State<'_>, job: u32, phase: Phase) -> Result<()> {
        let Ticket { precedence, filed_in, .. } = *self.ticket(job)?;
        if self.filing.ageing_ticks > 0 && !precedence.has_aged() {
            self.by_age.remove(&mut self.young, job)?;
        }
        if self.filing.look_back > 0 {
            self.in_queue.remove(self.queues.at_mut(state.jobs.rows.at(job)?.queue())?, job)?;
        }
        let Self { lines, lanes, tickets, .. } = self;
        if phase == Phase::BOOKED {
            self.on_list.remove(&mut lanes.rows.at_mut(filed_in)?.booked, job)?;
            return lanes.leave(filed_in);
        }
        let line = lines.rows.at_mut(filed_in)?;
        if line.first == job {
            line.first = lines.jobs.after(job).unwrap_or(job);
            line.precedence = tickets.at(line.first)?.precedence;
        }
        lines.jobs.remove(&mut line.root, job)?;
        let (Line { shape, lane, .. }, was_last) = (*line, lines.rows.leave(filed_in)?);
        if was_last {
            lines.of_shape.remove(&mut lines.shapes.at_mut(shape)?.lines, filed_in)?;
            lines.shapes.leave(shape)?;
            lanes.lines.remove(&mut lanes.rows.at_mut(lane)?.lines, filed_in)?;
        }
        if self.lanes.rows.at(lane)?.front == Link::to(job) {
            let first = self.lines_of(lane)?.min_by_key(|line| line.precedence);
            self.set_front(lane, first.map(|line| line.first))?;
        }
        if was_last { self.lanes.leave(lane) } else { Ok(()) }
    }

    #[inline]
    fn set_front(&mut self, lane: u32, front: Option<u32>) -> Result<()> {
        let (order, Self { lanes, tickets, .. }) = (self.filing.order, self);
        let row = lanes.rows.at_mut(lane)?;
        let fronts = &mut lanes.classes.at_mut(row.class)?.fronts;
        if !core::mem::replace(&mut row.front, front.into()).is_none() {
            lanes.by_claim.remove(fronts, lane)?;
        }
        let claim = |lane| {
            Ok(tickets.at(lanes.rows.at(lane)?.front.get().ok_or(Error::Internal)?)?.claim(order))
        };
        front.map_or(Ok(()), |_| {
            lanes.by_claim.insert(fronts, lane, [], |other| Ok(claim(lane)? < claim(other)?))
        })
    }
}
