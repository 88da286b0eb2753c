//! The most that a round lets a queue hold. Its members count until they have exited, and so do
//! its bookings, so that each can start when it is due.

use super::decide::Cause;
use super::least::least_of;
use super::{Pass, Rounds};
use crate::backlog::{Line, Phase, Precedence, Weights};
use crate::calendar::{NEVER, Terms};
use crate::placement::Task;
use crate::state::{Capacity, Direction, Mark, MemberRow, State};
use crate::storage::{Column, tables};
use crate::{Error, Result};

/// A cap that would be passed.
#[derive(Clone, Copy)]
pub(super) struct Excess {
    pub resource: u32,
    pub cap: u64,
    pub used: u64,
    pub asked: u64,
}

tables! {
    /// One queue's use of each resource, and what one job would add.
    pub(super) struct Quota<'a>(capacity: &Capacity) {
        /// Below 0 if victims hold more than the host's own account of the queue.
        used: Column<'a, i64> = capacity.resources,
        asked: Column<'a, u64> = capacity.resources,
        ;
        queue: u32,
    }
}

impl Quota<'_> {
    /// Counts what a member holds or has booked, or takes it out again.
    pub fn count(
        &mut self,
        state: &State<'_>,
        member: &MemberRow,
        direction: Direction,
    ) -> Result<()> {
        let mut held = member.held();
        while let Some(grant) = held.next(state)? {
            let used = self.used.at_mut(grant.resource)?;
            *used = used.saturating_add(direction.signed(grant.amount as i64));
        }
        Ok(())
    }

    /// Each cap that would be passed.
    pub fn excesses<'s>(&'s self, state: &'s State<'_>) -> impl Iterator<Item = Excess> {
        let caps = state.queues.caps.line(self.queue).unwrap_or_default();
        let all = (0..).zip(caps).zip(self.used.iter().zip(self.asked.iter()));
        let all = all.map(|((resource, &cap), (&used, &asked))| Excess {
            resource,
            cap,
            used: used.max(0) as u64,
            asked,
        });
        all.filter(|own| {
            own.cap > 0 && own.asked > 0 && own.used.saturating_add(own.asked) > own.cap
        })
    }
}

/// Which bookings count against a job: those of at least an urgency that begin before a time.
#[derive(Clone, Copy)]
struct Counted {
    urgency: u64,
    until: u64,
    /// The job whose booking and claim are left out.
    apart_from: Option<u32>,
    with_leaving: bool,
}

impl Pass<'_, '_, '_, '_> {
    #[inline(always)]
    pub(super) fn is_capped(&self, job: u32) -> Result<bool> {
        Ok(self.state.queues.rows.at(self.state.jobs.rows.at(job)?.queue())?.has_caps.is_set())
    }

    fn count_use(&mut self, queue: u32, counted: Counted) -> Result<()> {
        let (state, Rounds { quota, backlog, calendar, .. }) = (&*self.state, &mut *self.rounds);
        let is_own = |job| state.jobs.rows.at(job).is_ok_and(|row| row.queue() == queue);
        let members = |job| {
            state
                .members(job)
                .into_iter()
                .flatten()
                .filter_map(|member| state.jobs.members.at(member).ok())
        };
        quota.queue = queue;
        quota
            .used
            .iter_mut()
            .zip(state.queues.allocation(queue)?)
            .for_each(|(used, held)| *used = held as i64);
        counted
            .apart_from
            .into_iter()
            .flat_map(members)
            .try_for_each(|member| quota.count(state, member, Direction::Give))?;
        for job in
            backlog.jobs_in(Phase::EXITING).filter(|&job| counted.with_leaving && is_own(job))
        {
            members(job)
                .filter(|member| member.leaving != 0)
                .try_for_each(|member| quota.count(state, member, Direction::Take))?;
        }
        for (index, entry) in calendar
            .bookings()
            .take_while(|(_, entry)| entry.terms.claim.urgency <= counted.urgency)
        {
            if entry.terms.span.start < counted.until
                && is_own(entry.job()?)
                && Some(entry.job()?) != counted.apart_from
            {
                calendar
                    .seats(index)?
                    .try_for_each(|seat| quota.count(state, seat, Direction::Take))?;
            }
        }
        Ok(())
    }

    fn count_use_for(&mut self, job: u32, until: u64, with_leaving: bool) -> Result<()> {
        let counted = Counted {
            urgency: self.rounds.backlog.claim(job)?.urgency,
            until,
            apart_from: Some(job),
            with_leaving,
        };
        self.count_use(self.state.jobs.rows.at(job)?.queue(), counted)
    }

    fn ask_least_of(&mut self, job: u32) -> Result<()> {
        let request = self.state.jobs.rows.at(job)?.request();
        for resource in 0..self.rounds.quota.asked.len() as u32 {
            let is_capped = *self.state.queues.caps.at(self.rounds.quota.queue, resource)? > 0;
            let least = if is_capped { self.least_of(request, resource)? } else { 0 };
            *self.rounds.quota.asked.at_mut(resource)? = least;
        }
        Ok(())
    }

    fn least_of(&mut self, request: u32, resource: u32) -> Result<u64> {
        let (natures, unpacker) = (&mut self.rounds.backlog.natures, &mut self.placer.unpacker);
        let is_sized_by_nodes = natures.of(self.state, unpacker, request)?.is_sized_by_nodes();
        least_of(self.state, is_sized_by_nodes.then_some(unpacker), (request, resource))
    }

    /// Sets the quota to a job's queue with the plan from a mark on, which ends at `until`.
    pub(super) fn count_plan(
        &mut self,
        job: u32,
        planned: Mark,
        until: u64,
        with_leaving: bool,
    ) -> Result<()> {
        self.count_use_for(job, until, with_leaving)?;
        let asked = &mut self.rounds.quota.asked;
        asked.fill(0);
        for grant in self.rows.grants.since(planned.grants) {
            asked.at_mut(grant.resource).map(|sum| *sum = sum.saturating_add(grant.amount))?;
        }
        Ok(())
    }

    /// A cap that the plan from a mark on would pass at some time before `until`.
    #[inline(always)]
    pub(super) fn excess_of_plan(
        &mut self,
        job: u32,
        planned: Mark,
        until: u64,
    ) -> Result<Option<Excess>> {
        if !self.is_capped(job)? {
            return Ok(None);
        }
        self.count_plan(job, planned, until, true)?;
        Ok(self.rounds.quota.excesses(self.state).next())
    }

    /// The next task for a job whose minimums passed a cap as they were planned: one with slower
    /// alternatives, for which each member gets an even part of what the cap leaves.
    pub(super) fn within(&mut self, task: Task, excess: Excess) -> Result<Option<Task>> {
        let request = task.job.request.slot();
        if task.allowance.is_some() {
            return Ok(None);
        }
        let (natures, unpacker) = (&mut self.rounds.backlog.natures, &mut self.placer.unpacker);
        let has_choice = !natures.of(self.state, unpacker, request)?.is_regular();
        let size = self.state.requests.rows.at(request)?.size;
        let each = excess.cap.saturating_sub(excess.used) / u64::from(size.max(1));
        Ok(has_choice.then_some(Task { allowance: Some((excess.resource, each)), ..task }))
    }

    /// A cap that a job's minimums would pass, beside all that its queue holds and has booked.
    #[inline(always)]
    pub(super) fn excess_of_least(&mut self, job: u32) -> Result<Option<Excess>> {
        if !self.is_capped(job)? {
            return Ok(None);
        }
        self.count_use_for(job, NEVER, true)?;
        self.ask_least_of(job)?;
        Ok(self.rounds.quota.excesses(self.state).next())
    }

    /// A cap that a job's minimums would pass by themselves.
    #[inline(always)]
    pub(super) fn excess_alone(&mut self, job: u32) -> Result<Option<Excess>> {
        if !self.is_capped(job)? {
            return Ok(None);
        }
        self.rounds.quota.queue = self.state.jobs.rows.at(job)?.queue();
        self.rounds.quota.used.fill(0);
        self.ask_least_of(job)?;
        Ok(self.rounds.quota.excesses(self.state).next())
    }

    /// Whether a claim's queue would pass a cap if it started now.
    pub(super) fn claim_passes_a_cap(&mut self, job: u32) -> Result<bool> {
        if !self.is_capped(job)? {
            return Ok(false);
        }
        self.count_use_for(job, 0, true)?;
        let (state, quota) = (&*self.state, &mut self.rounds.quota);
        quota.asked.fill(0);
        state.members(job)?.try_for_each(|member| state.add_held(member, &mut quota.asked))?;
        Ok(quota.excesses(state).next().is_some())
    }

    /// If a booking's queue would pass a cap while it runs and every job ran to its limit, the first
    /// later time at which that queue gives anything back. Hidden bookings are left out.
    #[inline(always)]
    pub(super) fn relief_from_caps(&mut self, entry: u32) -> Result<Option<u64>> {
        let job = self.rounds.calendar.entry(entry)?.job()?;
        if self.is_capped(job)? { self.find_relief_from_caps(job, entry) } else { Ok(None) }
    }

    fn find_relief_from_caps(&mut self, job: u32, entry: u32) -> Result<Option<u64>> {
        self.count_use_for(job, NEVER, true)?;
        let (state, Rounds { quota, calendar, .. }) = (&*self.state, &mut *self.rounds);
        quota.asked.fill(0);
        for seat in calendar.seats(entry)? {
            let mut held = seat.held();
            while let Some(grant) = held.next(state)? {
                quota.asked.at_mut(grant.resource).map(|sum| *sum += grant.amount)?;
            }
        }
        if quota.excesses(state).next().is_none() {
            return Ok(None);
        }
        // Use rises only where one of the queue's bookings begins.
        let (Terms { span, claim, .. }, mut last) = (calendar.entry(entry)?.terms, None);
        while let Some(index) = self.rounds.calendar.next_booking(last)
            && let other = *self.rounds.calendar.entry(index)?
            && other.terms.claim.urgency <= claim.urgency
        {
            let time = other.terms.span.start;
            if (span.start..span.end).contains(&time)
                && !other.is_hidden.is_set()
                && self.state.jobs.rows.at(other.job()?)?.queue() == self.rounds.quota.queue
                && let next_end = self.count_use_at(job, time, span.start)?
                && self.rounds.quota.excesses(self.state).next().is_some()
            {
                return Ok(Some(next_end));
            }
            last = Some(index);
        }
        Ok(None)
    }

    /// Sets the quota's use to the stays and other bookings that a job sees at a time. Returns the
    /// first of their ends after `start`.
    fn count_use_at(&mut self, job: u32, time: u64, start: u64) -> Result<u64> {
        self.count_use_for(job, 0, true)?;
        let (state, Rounds { quota, calendar, backlog, .. }) = (&*self.state, &mut *self.rounds);
        let (queue, urgency, mut next_end) = (quota.queue, backlog.claim(job)?.urgency, NEVER);
        let is_own = |job| state.jobs.rows.at(job).map(|row| row.queue() == queue);
        let mut note_end =
            |end: u64| next_end = if end > start { end.min(next_end) } else { next_end };
        for node in (0..state.nodes.rows.end()).filter(|&node| state.nodes.rows.is_live(node)) {
            for member in state.members_on(node)? {
                let (row, end) = (state.jobs.members.at(member)?, calendar.stay_of(member)?.end);
                if is_own(row.job)? {
                    note_end(end);
                    if end <= time {
                        quota.count(state, row, Direction::Give)?;
                    }
                }
            }
        }
        for (index, other) in calendar.bookings().filter(|(_, other)| !other.is_hidden.is_set()) {
            let Terms { span, claim, .. } = other.terms;
            if claim.urgency <= urgency && other.job()? != job && is_own(other.job()?)? {
                note_end(span.end);
                if (span.start..span.end).contains(&time) {
                    calendar
                        .seats(index)?
                        .try_for_each(|seat| quota.count(state, seat, Direction::Take))?;
                }
            }
        }
        Ok(next_end)
    }

    /// The first front of a job's queue that waits for a cap on something that the job takes. No
    /// later job may take that, or small jobs would keep a large one out for ever.
    #[inline(never)]
    pub(super) fn first_held_by_a_cap(&mut self, job: u32) -> Result<Option<(Precedence, Cause)>> {
        let (row, mut first, mut skip) =
            (*self.state.jobs.rows.at(job)?, None::<(Precedence, Cause)>, 0);
        while let Some(front) = { self.rounds.backlog.lanes.fronts_of(row.queue())?.nth(skip) } {
            let precedence = self.rounds.backlog.ticket(front)?.precedence();
            if first.is_none_or(|(first, _)| precedence < first)
                && self.excess_of_least(front)?.is_some()
            {
                let mut place = 0;
                while let Some(excess) = { self.rounds.quota.excesses(self.state).nth(place) } {
                    if self.least_of(row.request(), excess.resource)? > 0 {
                        first = Some((precedence, Cause::Cap(front, excess)));
                        break;
                    }
                    place += 1;
                }
            }
            skip += 1;
        }
        Ok(first)
    }

    /// False only if no job of a line with these weights and urgency stays within its queue's caps.
    #[inline(always)]
    pub(super) fn might_stay_within_caps(
        &mut self,
        line: &Line,
        weights: &Weights,
        urgency: u64,
    ) -> Result<bool> {
        if self.is_capped(line.first)? {
            self.stays_within_caps(line, weights, urgency)
        } else {
            Ok(true)
        }
    }

    #[inline(never)]
    fn stays_within_caps(
        &mut self,
        line: &Line,
        &[ticks, ref figures @ ..]: &Weights,
        urgency: u64,
    ) -> Result<bool> {
        // Jobs further on may be less urgent, and so count more bookings, but never fewer.
        let until = self.state.now.saturating_add(ticks);
        self.count_use(
            line.queue,
            Counted { urgency, until, apart_from: None, with_leaving: true },
        )?;
        self.ask_least_of(line.first)?;
        let (state, request) = (&*self.state, self.state.jobs.rows.at(line.first)?.request());
        if self.rounds.backlog.natures.known(request)?.is_regular() {
            let member = state.members_of(request)?.next(state)?.ok_or(Error::Internal)?;
            for (ask, figure) in
                self.placer.unpacker.open(state, member.request)?.amounts.iter().zip(figures)
            {
                let asked = self.rounds.quota.asked.at_mut(ask.resource)?;
                *asked = figure.saturating_mul(member.count.into()).min(*asked);
            }
        }
        Ok(self.rounds.quota.excesses(state).next().is_none())
    }
}
