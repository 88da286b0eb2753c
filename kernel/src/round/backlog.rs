//! The waiting jobs: in order within each queue, and in one line for each request and queue.

use bytemuck::{Pod, Zeroable};

use super::alarms::Alarms;
use super::timeline::duration;
use super::{Order, RoundSettings};
use crate::state::{Capacity, State};
use crate::storage::{Column, Forest, Link, List, Lists, Table, Unnamed, tables};
use crate::{Error, Result};

/// The list that a job is on.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Place(u32);

impl Place {
    pub(super) const NOWHERE: Self = Self(0);
    /// In its queue, and on this list in the order of coming of age.
    const YOUNG: Self = Self(1);
    /// In its queue, before all ranks.
    const AGED: Self = Self(2);
    /// Out of its queue until the nodes or caps change, so that it blocks nobody.
    pub(super) const PARKED: Self = Self(3);
    /// Out of its queue because it fits only on nodes that it avoids.
    pub(super) const BENCHED: Self = Self(4);
    pub(super) const CLAIMING: Self = Self(5);
    /// Started by the round in progress, which therefore does not evict it.
    pub(super) const FRESH: Self = Self(6);
    /// Some or all of its members were told to exit.
    pub(super) const EXITING: Self = Self(7);

    const COUNT: usize = 8;
}

/// Among waiting jobs, the least goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Precedence {
    /// The priority, reversed.
    pub urgency: u32,
    /// 0 once it has aged.
    pub rank: u32,
    pub sequence: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ticket {
    precedence: Precedence,
    submitted: u64,
    /// As the sequence, but given anew when it is evicted.
    waits_from: u64,
    /// None while it is beyond the look-back.
    line: Link,
    place: Place,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Waiting {
    root: Link,
    head: Link,
    /// Kept only under a look-back.
    last_in_view: Link,
    in_view: u32,
}

/// The jobs in view that have one request and one queue.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Line {
    /// The stamp of the pass in which it was passed over.
    pub skipped: u64,
    pub queue: u32,
    root: Link,
    first: Link,
    padding: u32,
}

const fn lines(capacity: &Capacity) -> usize {
    let pairs = capacity.requests.saturating_mul(capacity.queues);
    if pairs < capacity.jobs { pairs } else { capacity.jobs }
}

tables! {
    pub(super) struct Backlog<'a>(capacity: &Capacity) {
        tickets: Column<'a, Ticket> = capacity.jobs,
        on_list: Lists<'a> = capacity.jobs,
        in_queue: Forest<'a> = (capacity.jobs, false),
        /// Weighted by the shortest time that each job could run for.
        in_line: Forest<'a> = (capacity.jobs, true),
        queues: Column<'a, Waiting> = capacity.queues,
        /// The queues that have a head, by its claim to the reservation.
        by_claim: Forest<'a> = (capacity.queues, false),
        pub lines: Table<'a, Line, Unnamed> = lines(capacity),
        of_request: Lists<'a> = lines(capacity),
        requests: Column<'a, List> = capacity.requests,
        ;
        lists: [List; Place::COUNT],
        claims: Link,
        sequence: u64,
        look_back: u32,
        order: Order,
    }
}

impl Backlog<'_> {
    /// Gives a new job its place in the order of submission.
    #[inline]
    pub fn issue(&mut self, job: u32, submitted: u64) -> Result<()> {
        self.sequence += 1;
        let precedence = Precedence { sequence: self.sequence, ..Precedence::default() };
        *self.tickets.at_mut(job)? =
            Ticket { precedence, submitted, waits_from: self.sequence, ..Ticket::zeroed() };
        Ok(())
    }

    /// Puts a victim last in the fair order's claim to the reservation. With its old claim it would
    /// start ahead of its queue's turn, only to be evicted again.
    pub fn renew_claim(&mut self, job: u32) -> Result<()> {
        self.sequence += 1;
        self.tickets.at_mut(job)?.waits_from = self.sequence;
        Ok(())
    }

    #[inline(always)]
    pub fn precedence(&self, job: u32) -> Result<Precedence> {
        Ok(self.tickets.at(job)?.precedence)
    }

    #[inline(always)]
    pub fn place(&self, job: u32) -> Result<Place> {
        Ok(self.tickets.at(job)?.place)
    }

    /// `None` if the job is not in view.
    #[inline(always)]
    pub fn line_of(&self, job: u32) -> Result<Option<u32>> {
        Ok(self.tickets.at(job)?.line.get())
    }

    /// Moves a job that is not in its queue.
    #[inline]
    pub fn set_place(&mut self, job: u32, place: Place) -> Result<()> {
        let old = core::mem::replace(&mut self.tickets.at_mut(job)?.place, place);
        if old != Place::NOWHERE {
            self.on_list.remove(&mut self.lists[old.0 as usize % Place::COUNT], job)?;
        }
        if place != Place::NOWHERE {
            self.on_list.push(&mut self.lists[place.0 as usize % Place::COUNT], job)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn first_at(&self, place: Place) -> Option<u32> {
        self.lists[place.0 as usize % Place::COUNT].first.get()
    }

    /// Whether no job waits to start.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.claims.is_none()
            && [Place::PARKED, Place::BENCHED, Place::CLAIMING]
                .iter()
                .all(|&place| self.first_at(place).is_none())
    }

    /// The next job on the same list.
    #[inline(always)]
    pub fn after(&self, job: u32) -> Option<u32> {
        self.on_list.after(job)
    }

    /// The next job in the same queue.
    #[inline(always)]
    pub fn after_in_queue(&self, job: u32) -> Option<u32> {
        self.in_queue.after(job)
    }

    #[inline(always)]
    pub fn head(&self, queue: u32) -> Result<Option<u32>> {
        Ok(self.queues.at(queue)?.head.get())
    }

    /// A queue's head, if some of its jobs are beyond the look-back.
    pub fn head_hiding_jobs(&self, queue: u32) -> Result<Option<u32>> {
        let Waiting { head, last_in_view, .. } = self.queues.at(queue)?;
        Ok(last_in_view.get().and_then(|last| self.in_queue.after(last)).and(head.get()))
    }

    /// The queues that have waiting jobs, from the best claim to the reservation on.
    #[inline(always)]
    pub fn queues_by_claim(&self) -> impl Iterator<Item = u32> {
        let mut last = None;
        core::iter::from_fn(move || {
            last = last.map_or_else(
                || self.by_claim.first(self.claims),
                |queue| self.by_claim.after(queue),
            );
            last
        })
    }

    #[inline(always)]
    pub fn lines_of(&self, request: u32) -> Result<impl Iterator<Item = u32>> {
        Ok(self.of_request.iter(*self.requests.at(request)?))
    }

    /// The next line with the same request.
    #[inline(always)]
    pub fn line_after(&self, line: u32) -> Option<u32> {
        self.of_request.after(line)
    }

    /// A line's first job, or its first that could run for `ticks` or less.
    #[inline(always)]
    pub fn first_in(&self, line: &Line, ticks: Option<u64>) -> Option<u32> {
        ticks.map_or(line.first.get(), |ticks| self.in_line.first_within(line.root, ticks))
    }

    /// Puts a job that is on no list, or not in its queue, in its queue.
    #[inline]
    pub fn enqueue(&mut self, state: &State<'_>, alarms: &mut Alarms<'_>, job: u32) -> Result<()> {
        self.enqueue_at(state, alarms, job, Place::YOUNG)
    }

    fn enqueue_at(
        &mut self,
        state: &State<'_>,
        alarms: &mut Alarms<'_>,
        job: u32,
        place: Place,
    ) -> Result<()> {
        self.set_place(job, place)?;
        let (row, ticket) = (state.jobs.rows.at(job)?, self.tickets.at_mut(job)?);
        let in_order = |number: i32| number.cast_unsigned() ^ 1 << 31;
        ticket.precedence.urgency = !in_order(row.spec.priority);
        ticket.precedence.rank =
            if place == Place::AGED { 0 } else { in_order(row.spec.rank).max(1) };

        let (own, tickets, queue) =
            (ticket.precedence, &self.tickets, self.queues.at_mut(row.queue())?);
        let goes_before = |other| Ok(own < tickets.at(other)?.precedence);
        self.in_queue.insert(&mut queue.root, job, 0, goes_before)?;
        let is_head = queue.head.get().map_or(Ok(true), goes_before)?;
        let is_last = queue
            .last_in_view
            .get()
            .map_or(Ok(true), |last| goes_before(last).map(|before| !before))?;
        let (is_full, last) =
            (self.look_back > 0 && queue.in_view == self.look_back, queue.last_in_view.get());
        if let Some(last) = last.filter(|_| is_full && !is_last) {
            queue.last_in_view = self.in_queue.before(last).map_or(Link::NONE, Link::to);
            self.hide(state, alarms, last)?;
        } else if is_last && !is_full && self.look_back > 0 {
            queue.last_in_view = Link::to(job);
        }
        if !(is_full && is_last) {
            self.show(state, alarms, job)?;
        }
        if is_head { self.set_head(row.queue(), Some(job)) } else { Ok(()) }
    }

    /// Takes a job off its list, and out of its queue if it is there.
    pub fn withdraw(&mut self, state: &State<'_>, alarms: &mut Alarms<'_>, job: u32) -> Result<()> {
        let Ticket { place, line, .. } = *self.tickets.at(job)?;
        self.set_place(job, Place::NOWHERE)?;
        if !matches!(place, Place::YOUNG | Place::AGED) {
            return Ok(());
        }
        let queue = state.jobs.rows.at(job)?.queue();
        let Waiting { head, last_in_view, .. } = *self.queues.at(queue)?;
        if !line.is_none() {
            self.hide(state, alarms, job)?;
            if let Some(last) = last_in_view.get() {
                let next = self.in_queue.after(last);
                next.map_or(Ok(()), |next| self.show(state, alarms, next))?;
                let last =
                    next.or(if last == job { self.in_queue.before(job) } else { Some(last) });
                self.queues.at_mut(queue)?.last_in_view = last.map_or(Link::NONE, Link::to);
            }
        }
        if head == Link::to(job) {
            self.set_head(queue, self.in_queue.after(job))?;
        }
        self.in_queue.remove(&mut self.queues.at_mut(queue)?.root, job)
    }

    #[inline]
    fn set_head(&mut self, queue: u32, head: Option<u32>) -> Result<()> {
        let old = core::mem::replace(
            &mut self.queues.at_mut(queue)?.head,
            head.map_or(Link::NONE, Link::to),
        );
        if !old.is_none() {
            self.by_claim.remove(&mut self.claims, queue)?;
        }
        let claim = |queue| {
            let head = self.queues.at(queue)?.head.get().ok_or(Error::Internal)?;
            let Ticket { precedence, waits_from, .. } = *self.tickets.at(head)?;
            Ok(match self.order {
                Order::Submission => precedence,
                Order::FairShare => Precedence { rank: 0, sequence: waits_from, ..precedence },
            })
        };
        match head {
            Some(_) => self
                .by_claim
                .insert(&mut self.claims, queue, 0, |other| Ok(claim(queue)? < claim(other)?)),
            None => Ok(()),
        }
    }

    #[inline]
    fn show(&mut self, state: &State<'_>, alarms: &mut Alarms<'_>, job: u32) -> Result<()> {
        let row = state.jobs.rows.at(job)?;
        let (request, queue) = (row.request(), row.queue());
        let known = self
            .lines_of(request)?
            .find(|&line| self.lines.at(line).is_ok_and(|line| line.queue == queue));
        let index = match known {
            Some(index) => index,
            None => {
                let index = self.lines.insert(Line { queue, ..Line::zeroed() })?;
                self.of_request.push(self.requests.at_mut(request)?, index)?;
                index
            }
        };
        self.queues.at_mut(queue)?.in_view += 1;
        self.tickets.at_mut(job)?.line = Link::to(index);
        let (own, line) = (self.tickets.at(job)?.precedence, self.lines.at_mut(index)?);
        let goes_before = |other| Ok(own < self.tickets.at(other)?.precedence);
        let shortest = duration(row.spec.time_limit, state.requests.rows.at(request)?.top_speed);
        self.in_line.insert(&mut line.root, job, shortest, goes_before)?;
        if line.first.get().map_or(Ok(true), goes_before)? {
            line.first = Link::to(job);
        }
        alarms.note_wanted(request)
    }

    #[inline]
    fn hide(&mut self, state: &State<'_>, alarms: &mut Alarms<'_>, job: u32) -> Result<()> {
        let index =
            core::mem::take(&mut self.tickets.at_mut(job)?.line).get().ok_or(Error::Internal)?;
        let line = self.lines.at_mut(index)?;
        self.queues.at_mut(line.queue)?.in_view -= 1;
        if line.first == Link::to(job) {
            line.first = self.in_line.after(job).map_or(Link::NONE, Link::to);
        }
        self.in_line.remove(&mut line.root, job)?;
        if line.root.is_none() {
            let request = state.jobs.rows.at(job)?.request();
            let lines = self.requests.at_mut(request)?;
            self.of_request.remove(lines, index)?;
            self.lines.remove(index)?;
            if lines.first.is_none() {
                alarms.note_unwanted(request)?;
            }
        }
        Ok(())
    }

    /// When the next job comes of age.
    #[inline]
    pub fn next_of_age(&self, ageing_ticks: u64) -> Option<u64> {
        let job = self.first_at(Place::YOUNG).filter(|_| ageing_ticks > 0)?;
        Some(self.tickets.get(job as usize)?.submitted.saturating_add(ageing_ticks))
    }

    #[inline]
    pub fn age(
        &mut self,
        state: &State<'_>,
        alarms: &mut Alarms<'_>,
        ageing_ticks: u64,
    ) -> Result<()> {
        while self.next_of_age(ageing_ticks).is_some_and(|time| time <= state.now)
            && let Some(job) = self.first_at(Place::YOUNG)
        {
            self.withdraw(state, alarms, job)?;
            self.enqueue_at(state, alarms, job, Place::AGED)?;
        }
        Ok(())
    }

    /// Takes in another look-back or order.
    pub fn configure(
        &mut self,
        state: &State<'_>,
        alarms: &mut Alarms<'_>,
        settings: &RoundSettings,
    ) -> Result<()> {
        (self.look_back, self.order) = (settings.look_back, settings.order);
        self.claims = Link::NONE;
        for queue in 0..self.queues.len() as u32 {
            let head = core::mem::take(&mut self.queues.at_mut(queue)?.head).get();
            self.set_head(queue, head)?;
            let (mut next, mut place, mut last) = (head, 0, Link::NONE);
            while let Some(job) = next {
                match (place < self.look_back || self.look_back == 0, self.line_of(job)?) {
                    (true, None) => self.show(state, alarms, job)?,
                    (false, Some(_)) => self.hide(state, alarms, job)?,
                    _ => {}
                }
                last = if place < self.look_back { Link::to(job) } else { last };
                (next, place) = (self.in_queue.after(job), place + 1);
            }
            self.queues.at_mut(queue)?.last_in_view = last;
        }
        Ok(())
    }

    /// The job that came into view when one of a queue's was withdrawn, if any did.
    pub fn last_in_view(&self, queue: u32) -> Result<Option<u32>> {
        Ok(self.queues.at(queue)?.last_in_view.get())
    }
}
