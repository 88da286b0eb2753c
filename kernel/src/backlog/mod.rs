//! Which waiting job is worth trying? Each job's phase, and the orders that waiting jobs are kept in.
//!
//! Tickets are the truth. Lines, lanes and natures follow from them, and change no answer.

mod lanes;
mod lines;
mod multifactor;
mod nature;
mod saved;
mod ticket;

pub use multifactor::Priority;
pub use ticket::Order;

pub(crate) use lanes::Bar;
pub(crate) use lines::{LINE_KINDS, Line, Sleep, Weights};
pub(crate) use nature::{FIGURES, for_each_way, serving_any};
pub(crate) use ticket::{Phase, Precedence};

use bytemuck::Zeroable;

use self::lines::Shape;
use self::ticket::{Age, Ticket};
use crate::calendar::{Claim, Moment, duration};
use crate::fairness::FairTree;
use crate::state::{Capacity, State};
use crate::storage::{Column, Forest, Link, List, Lists, tables};
use crate::{Error, Result};

/// The settings that say how jobs are filed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Filing {
    pub order: Order,
    pub ageing_ticks: u64,
    pub look_back: u32,
    pub age_weight: u32,
    pub age_max_ticks: u64,
    pub fair_share_weight: u32,
}

impl Filing {
    #[inline]
    fn end_of_age(&self, ticket: &Ticket) -> u64 {
        match (self.order, ticket.age) {
            (Order::Multifactor, Age::YOUNG) => ticket.eligible() + 1,
            (Order::Multifactor, _) => ticket.eligible().saturating_add(self.age_max_ticks),
            _ => ticket.submitted().saturating_add(self.ageing_ticks),
        }
    }
}

tables! {
    pub(crate) struct Backlog<'a>(capacity: &Capacity) {
        tickets: Column<'a, Ticket> = capacity.jobs,
        /// The list of a job's phase, or if it is booked that of its lane.
        on_list: Lists<'a> = capacity.jobs,
        pub natures: nature::Natures<'a> = capacity,
        pub lines: lines::Lines<'a> = capacity,
        pub lanes: lanes::Lanes<'a> = capacity,
        pub fair_tree: FairTree<'a> = capacity,
        /// The filed jobs whose age has not settled, by when it next changes. And the deferred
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
        /// The ranking of Fair Tree that the lines have their points from.
        ranking: u64,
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
        Ok(self.ticket(job)?.claim(self.precedence(job)?, self.filing.order))
    }

    #[inline(always)]
    pub fn precedence(&self, job: u32) -> Result<Precedence> {
        let ticket = self.ticket(job)?;
        let has_points = self.filing.order == Order::Multifactor && ticket.phase == Phase::WAITING;
        Ok(ticket.precedence.less(if has_points {
            self.points_of(self.lines.rows.at(ticket.filed_in)?)?
        } else {
            0
        }))
    }

    #[inline(always)]
    fn points_of(&self, line: &Line) -> Result<u64> {
        match self.filing.order {
            Order::Multifactor => {
                Ok(self.lanes.rows.at(line.lane)?.points[line.kind as usize % LINE_KINDS])
            }
            _ => Ok(0),
        }
    }

    /// A line, with the precedence that its first job has now.
    #[inline(always)]
    pub fn line(&self, index: u32) -> Result<Line> {
        let line = self.lines.rows.at(index)?;
        Ok(Line { precedence: line.precedence.less(self.points_of(line)?), ..*line })
    }

    /// No job of a shape is more urgent than this.
    #[inline(always)]
    pub fn urgency_of_shape(&self, shape: u32) -> Result<u64> {
        let line = self.lines.rows.at(self
            .lines
            .shapes
            .at(shape)?
            .lines
            .get()
            .ok_or(Error::Internal)?)?;
        let first = self.lanes.next_of(self.lanes.rows.at(line.lane)?.class, None)?;
        let of_class = self.lanes.rows.at(first.ok_or(Error::Internal)?)?.claim.urgency;
        Ok(self.lines.shapes.at(shape)?.urgency.max(of_class))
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

    /// Has a job that is not filed begin to wait at a time, or with `None` at that of the next round.
    pub fn set_released(&mut self, job: u32, time: Option<u64>) -> Result<()> {
        let since =
            time.map_or(Ticket::RELEASED, |time| Moment { time, sequence: self.next_sequence() });
        self.tickets.at_mut(job).map(|ticket| ticket.waits_from = since)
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
        let (spec, ticket, ageing) =
            (&state.jobs.rows.at(job)?.spec, self.ticket(job)?, self.filing.ageing_ticks);
        let has_aged = ageing > 0 && ticket.submitted().saturating_add(ageing) <= state.now;
        let (standing, age) = match self.filing.order {
            Order::Multifactor => self.rank_by_points(spec, ticket)?,
            _ => (
                Precedence::standing_of(spec, has_aged),
                if ageing == 0 || has_aged { Age::SETTLED } else { Age::YOUNG },
            ),
        };
        self.tickets
            .at_mut(job)
            .map(|ticket| (ticket.precedence.standing, ticket.age) = (standing, age))
    }

    /// The job whose age next changes, and when. Under the multifactor order that takes a pass.
    #[inline(always)]
    pub fn next_of_age(&self) -> Option<(u32, u64)> {
        let job = self.by_age.first(self.young)?;
        Some((job, self.filing.end_of_age(self.ticket(job).ok()?)))
    }

    /// A job that is to be filed anew for its age.
    #[inline(always)]
    pub fn come_of_age(&self, now: u64) -> Option<u32> {
        let (job, time) = self.next_of_age()?;
        (time <= if self.filing.order == Order::Multifactor { self.last_pass() } else { now })
            .then_some(job)
    }

    /// Puts a job last in the fair order's line for a booking.
    pub fn renew_claim(&mut self, job: u32, time: u64) -> Result<()> {
        let sequence = self.next_sequence();
        self.tickets.at_mut(job)?.waits_from = Moment { time, sequence };
        match self.lane_of(job)? {
            Some(lane) if self.lanes.rows.at(lane)?.front == Link::to(job) => self.find_front(lane),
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

    /// A lane's first job, booked or not.
    #[inline(always)]
    pub fn first_of(&self, lane: u32) -> Result<u32> {
        let lane = self.lanes.rows.at(lane)?;
        let jobs = self.on_list.iter(lane.booked).chain(lane.front.get());
        jobs.min_by_key(|&job| self.precedence(job).unwrap_or(Precedence::LAST))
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
        self.rank(state, job)?;
        let row = state.jobs.rows.at(job)?;
        let (queue, nature, age) =
            (row.queue(), self.natures.known(row.request())?, self.ticket(job)?.age);
        let group = u64::from(bytemuck::cast::<_, u32>(row.spec.limits)) << 32;
        let [class, lane, mut shape, mut line] = nature.hints;
        let class = self.lanes.classes.find(nature.class, class)?.ok_or(Error::Internal)?;
        let lane = self
            .lanes
            .rows
            .find(nature.class.with(group | u64::from(queue)), lane)?
            .ok_or(Error::Internal)?;
        if phase == Phase::WAITING {
            let key = nature.shape.with(u64::from(row.spec.access) << 32 | u64::from(queue));
            let more = group | u64::from(age == Age::GAINING);
            let key = if more == 0 { key } else { key.with(more) };
            let Some(found) = self.lines.rows.find(key, line)? else { return Ok(false) };
            (shape, line) =
                (self.lines.shapes.find(nature.shape, shape)?.ok_or(Error::Internal)?, found);
        }
        self.natures.set_hints(row.request(), [class, lane, shape, line])?;
        self.tickets.at_mut(job)?.filed_in = if phase == Phase::WAITING { line } else { lane };
        if phase == Phase::WAITING {
            self.line_up(state, job, [class, lane, shape, line])?;
        } else {
            self.lanes.enter(lane, &row.spec, class, self.points_of_queue(queue)?)?;
            self.on_list.push(&mut self.lanes.rows.at_mut(lane)?.booked, job)?;
        }
        if age != Age::SETTLED {
            let end = |job| self.tickets.at(job).map(|ticket| self.filing.end_of_age(ticket));
            self.by_age.insert(&mut self.young, job, [], |other| Ok(end(job)? < end(other)?))?;
        }
        if self.filing.look_back > 0 {
            self.put_in_view(job, queue)?;
        }
        Ok(true)
    }

    #[inline(never)]
    fn put_in_view(&mut self, job: u32, queue: u32) -> Result<()> {
        let (mut forest, mut root) = (core::mem::take(&mut self.in_queue), *self.queues.at(queue)?);
        let outcome = forest.insert(&mut root, job, [], |other| {
            Ok(self.precedence(job)? < self.precedence(other)?)
        });
        self.in_queue = forest;
        *self.queues.at_mut(queue)? = root;
        outcome
    }

    #[inline(always)]
    fn line_up(
        &mut self,
        state: &State<'_>,
        job: u32,
        [class, lane, shape, line]: [u32; 4],
    ) -> Result<()> {
        let (row, kind) =
            (state.jobs.rows.at(job)?, usize::from(self.ticket(job)?.age == Age::GAINING));
        let points = self.points_of_queue(row.queue())?;
        let Self { lines, lanes, tickets, natures, filing, .. } = &mut *self;
        let request = state.requests.rows.at(row.request())?;
        if lines.rows.enter(line)? {
            if lines.shapes.enter(shape)? {
                *lines.shapes.at_mut(shape)? =
                    Shape { urgency: u64::MAX, size: request.size, ..Shape::zeroed() };
                lines.floors.line_mut(shape)?.fill(i64::MAX);
            }
            *lines.rows.at_mut(line)? = Line {
                kind: kind as u32,
                ..Line::new(job, (row.queue(), row.spec.access), (shape, lane))
            };
            let own = lines.shapes.at_mut(shape)?;
            own.has_access = (own.has_access.is_set() || lines.rows.at(line)?.access != 0).into();

            lanes.enter(lane, &row.spec, class, points)?;
        }
        let [a, b, c] = natures.known(row.request())?.figures;
        let weights = [duration(row.spec.least_time_limit(), request.top_speed), a, b, c];
        let (own, least) = (tickets.at(job)?.precedence, state.requests.least.line(row.request())?);
        lines.lower_floors(shape, own.urgency(filing.order), least)?;
        let (index, line, points) = (line, lines.rows.at_mut(line)?, points[kind]);
        let is_only = line.root.is_none();
        lanes.rows.at_mut(lane)?.bar.place = Link::NONE;
        if state.queues.has_guarantees() {
            lanes.moved.insert(row.queue())?;
        }
        tickets.at_mut(job)?.precedence = own.plus(points);
        lines.jobs.insert(&mut line.root, job, weights, |other| {
            Ok(own < tickets.at(other)?.precedence.less(points))
        })?;
        let is_first = is_only || own < line.precedence.less(points);
        lines.weigh(index, !is_only)?;
        if is_first { self.set_first(index, Some(job), !is_only) } else { Ok(()) }
    }

    /// Gives a line another first job, and its place in its lane. `is_listed` says that it had one.
    #[inline(always)]
    fn set_first(&mut self, index: u32, first: Option<u32>, is_listed: bool) -> Result<()> {
        let Self { lines, lanes, tickets, .. } = self;
        let line @ Line { lane, kind, .. } = *lines.rows.at(index)?;
        let row = lanes.rows.at_mut(lane)?;
        let kind = kind as usize % LINE_KINDS;
        let (root, points) = (&mut row.lines[kind], row.points[kind]);
        if is_listed {
            lanes.lines.remove(root, index)?;
        }
        if let Some(first) = first {
            let precedence = tickets.at(first)?.precedence;
            *lines.rows.at_mut(index)? = Line { first, precedence, ..line };
            lanes.lines.insert(root, index, [], |other| {
                Ok(precedence.less(points) < lines.rows.at(other)?.precedence.less(points))
            })?;
        }
        let first = lanes.lines.first(*root).map(|first| lines.rows.at(first)).transpose()?;
        row.firsts[kind] = first.map(|line| line.first).into();
        row.precedences[kind] = first.map_or(Precedence::LAST, |line| line.precedence);
        let is_same = row.front.get() == row.first_waiting().map(|(_, job)| job);
        if is_same { Ok(()) } else { self.find_front(lane) }
    }

    #[inline(always)]
    fn unfile(&mut self, state: &State<'_>, job: u32, phase: Phase) -> Result<()> {
        let Ticket { precedence, filed_in, age, .. } = *self.ticket(job)?;
        if age != Age::SETTLED {
            self.by_age.remove(&mut self.young, job)?;
        }
        if self.filing.look_back > 0 {
            self.in_queue.remove(self.queues.at_mut(state.jobs.rows.at(job)?.queue())?, job)?;
        }
        let points =
            if phase == Phase::BOOKED { 0 } else { self.points_of(self.lines.rows.at(filed_in)?)? };
        let Self { lines, lanes, tickets, .. } = self;
        if phase == Phase::BOOKED {
            self.on_list.remove(&mut lanes.rows.at_mut(filed_in)?.booked, job)?;
            return lanes.leave(filed_in);
        }
        let line = lines.rows.at_mut(filed_in)?;
        let (Line { shape, lane, first, .. }, next) =
            (*line, (line.first == job).then(|| lines.jobs.after(job)).flatten());
        tickets.at_mut(job)?.precedence = precedence.less(points);
        lines.jobs.remove(&mut line.root, job)?;
        lines.weigh(filed_in, true)?;
        lanes.rows.at_mut(lane)?.bar.is_tight = false.into();
        let was_last = lines.rows.leave(filed_in)?;
        if was_last {
            lines.shapes.leave(shape)?;
        }
        if first == job {
            self.set_first(filed_in, next, true)?;
        }

        if was_last { self.lanes.leave(lane) } else { Ok(()) }
    }

    /// Sets a lane's front, and its place among those of its class.
    #[inline]
    fn find_front(&mut self, lane: u32) -> Result<()> {
        let Self { lanes, tickets, filing, .. } = self;
        let row = lanes.rows.at_mut(lane)?;
        let (first, front) = (row.first_waiting(), row.first_waiting().map(|(_, job)| job));
        let fronts = &mut lanes.classes.at_mut(row.class)?.fronts;
        lanes.moved.insert(row.queue)?;
        if !core::mem::replace(&mut row.front, front.into()).is_none() {
            lanes.by_claim.remove(fronts, lane)?;
        }
        let Some((precedence, job)) = first else { return Ok(()) };
        let claim = tickets.at(job)?.claim(precedence, filing.order);
        row.claim = claim;
        lanes.by_claim.insert(fronts, lane, [], |other| Ok(claim < lanes.rows.at(other)?.claim))
    }
}
