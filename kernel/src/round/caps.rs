//! The caps and limits that a round keeps a job to. Members count until they have exited, and so do
//! bookings, so that each can start when it is due.

use super::least::{least_of, members_with_a_choice, most_of};
use super::{Pass, Rounds};
use crate::backlog::{Line, Phase, Weights};
use crate::calendar::{NEVER, Terms};
use crate::placement::Task;
use crate::state::{
    Bound, Grant, JobId, JobState, Mark, Measure, MemberRow, ResourceKind, TIME_MAX,
};
use crate::{Error, Result};

/// A cap or limit that would be passed.
#[derive(Clone, Copy)]
pub(super) struct Excess {
    pub bound: Bound,
    pub used: u64,
    pub asked: u64,
}

impl Excess {
    pub fn new(bound: Bound, used: u128, asked: u128) -> Self {
        let short = |sum: u128| sum.min(u64::MAX.into()) as u64;
        Self { bound, used: short(used), asked: short(asked) }
    }

    fn of(bound: Bound, used: u128, asked: u128) -> Option<Self> {
        (asked > 0 && used.saturating_add(asked) > bound.max.into())
            .then(|| Self::new(bound, used, asked))
    }
}

/// What a job would add.
#[derive(Clone, Copy)]
pub(super) enum Asked {
    Least,
    /// The plan from a mark on.
    Planned(Mark),
    Claimed,
    Booked(u32),
}

/// What counts against a job besides the members that stay.
#[derive(Clone, Copy)]
pub(super) struct Counted {
    /// The bookings of at least this urgency that begin before this time.
    pub urgency: u64,
    pub until: u64,
    /// The job whose booking and claim are left out.
    pub apart_from: Option<u32>,
    /// A plan whose victims count as gone, with the members that are leaving.
    pub without: Option<Mark>,
}

impl Pass<'_, '_, '_, '_> {
    pub(super) fn counted_for(&self, job: u32, until: u64) -> Result<Counted> {
        let urgency = self
            .rounds
            .backlog
            .claim(job)?
            .urgency
            .saturating_sub(self.rounds.overlooks_equals.into());
        Ok(Counted { urgency, until, apart_from: Some(job), without: None })
    }

    fn part_of_booking(&self, bound: &Bound, entry: u32) -> Result<u128> {
        let (state, calendar) = (&*self.state, &self.rounds.calendar);
        let job = calendar.entry(entry)?.job()?;
        match state.counts_in(job, bound.owner)? {
            true => {
                state.ask_of(bound, job, state.held_by(calendar.seats(entry)?, bound.resource)?)
            }
            false => Ok(0),
        }
    }

    pub(super) fn use_of(&self, bound: &Bound, counted: Counted) -> Result<u128> {
        let (state, Rounds { backlog, calendar, settings, .. }) = (&*self.state, &*self.rounds);
        if !bound.measure.is_a_sum() {
            return Ok(0);
        }
        let (mut used, mut freed) = (state.use_of(bound)?, 0);
        if let Some(job) = counted.apart_from
            && state.first_member(job)?.is_some()
        {
            freed += state.part_of(bound, (job, true), state.member_rows(job)?)?;
        }
        let victims = counted.without.map_or(&[][..], |plan| self.rows.victims.since(plan.victims));
        // A victim that is being spared is blank.
        for victim in victims.iter().filter(|victim| victim.job != JobId::default()) {
            let (job, is_whole) = (victim.job.slot(), !victim.shrinks.is_set());
            let goes =
                |own: &&MemberRow| own.leaving == 0 && (is_whole || own.number == victim.member);
            freed += state.part_of(bound, (job, is_whole), state.member_rows(job)?.filter(goes))?;
        }
        for job in backlog.jobs_in(Phase::EXITING).filter(|_| counted.without.is_none()) {
            let is_whole = state.jobs.rows.at(job)?.state() == JobState::EXITING;
            used += state.part_of(
                bound,
                (job, is_whole),
                state.member_rows(job)?.filter(|own| own.leaving != 0),
            )?;
        }
        let until = if settings.overtake_limited { 0 } else { counted.until };
        let is_seen = |terms: &Terms| until > 0 && terms.claim.urgency <= counted.urgency;
        for (index, entry) in calendar.bookings().take_while(|(_, entry)| is_seen(&entry.terms)) {
            if entry.terms.span.start < until && Some(entry.job()?) != counted.apart_from {
                used = used.saturating_add(self.part_of_booking(bound, index)?);
            }
        }
        // Victims may hold more than the host's own account of their queue.
        Ok(used.saturating_sub(freed))
    }

    fn least_of(&mut self, job: u32, resource: u32) -> Result<u64> {
        let (natures, unpacker) = (&mut self.rounds.backlog.natures, &mut self.placer.unpacker);
        let request = self.state.jobs.rows.at(job)?.request();
        let is_sized_by_nodes = natures.of(self.state, unpacker, request)?.is_sized_by_nodes();
        least_of(self.state, is_sized_by_nodes.then_some(unpacker), (request, resource))
    }

    fn amount_of(&mut self, bound: &Bound, job: u32, asked: Asked) -> Result<u64> {
        let (state, resource) = (&*self.state, bound.resource);
        match asked {
            _ if !bound.measure.has_resource() => Ok(1),
            Asked::Least => self.least_of(job, resource),
            Asked::Planned(plan) => {
                Ok(Grant::sum_of(self.rows.grants.since(plan.grants), resource))
            }
            Asked::Claimed => state.held_by(state.member_rows(job)?, resource),
            Asked::Booked(entry) => state.held_by(self.rounds.calendar.seats(entry)?, resource),
        }
    }

    pub(super) fn ask_of(&mut self, bound: &Bound, job: u32, asked: Asked) -> Result<u128> {
        let amount = self.amount_of(bound, job, asked)?;
        self.state.ask_of(bound, job, amount)
    }

    pub(super) fn excess_over(
        &mut self,
        bound: Bound,
        job: u32,
        (asked, counted): (Asked, Counted),
    ) -> Result<Option<Excess>> {
        let asked = self.ask_of(&bound, job, asked)?;
        Ok(if asked == 0 { None } else { Excess::of(bound, self.use_of(&bound, counted)?, asked) })
    }

    /// The first of a job's bounds that passes a test and would be passed.
    #[inline(never)]
    pub(super) fn excess_where(
        &mut self,
        job: u32,
        terms: (Asked, Counted),
        test: &dyn Fn(&Self, &Bound) -> Result<bool>,
    ) -> Result<Option<Excess>> {
        let mut bounds = self.state.bounds_of(job)?;
        while let Some(bound) = bounds.next(self.state)? {
            if test(self, &bound)?
                && let Some(excess) = self.excess_over(bound, job, terms)?
            {
                return Ok(Some(excess));
            }
        }
        Ok(None)
    }

    /// The first bound that a job would pass at some time before `until`.
    #[inline(always)]
    fn excess(&mut self, job: u32, asked: Asked, until: u64) -> Result<Option<Excess>> {
        match self.state.is_bounded(job)? {
            true => {
                self.excess_where(job, (asked, self.counted_for(job, until)?), &|_, _| Ok(true))
            }
            false => Ok(None),
        }
    }

    #[inline(always)]
    pub(super) fn excess_of_plan(
        &mut self,
        job: u32,
        planned: Mark,
        until: u64,
    ) -> Result<Option<Excess>> {
        self.excess(job, Asked::Planned(planned), until)
    }

    /// A bound that a job's minimums would pass, beside all that is held and booked.
    #[inline(always)]
    pub(super) fn excess_of_least(&mut self, job: u32) -> Result<Option<Excess>> {
        self.excess(job, Asked::Least, NEVER)
    }

    /// Whether a claim would pass a bound if it started now.
    pub(super) fn claim_passes_a_cap(&mut self, job: u32) -> Result<bool> {
        Ok(self.excess(job, Asked::Claimed, 0)?.is_some())
    }

    /// A bound that would hold a job even if nothing ran. Each job is asked before it is filed.
    #[inline(always)]
    pub(super) fn excess_alone(&mut self, job: u32) -> Result<Option<Excess>> {
        if self.state.is_bounded(job)? { self.find_excess_alone(job) } else { Ok(None) }
    }

    fn find_excess_alone(&mut self, job: u32) -> Result<Option<Excess>> {
        let (mut bounds, mut first) = (self.state.bounds_of(job)?, None);
        while let Some(bound) = bounds.next(self.state)? {
            let amount = self.amount_of(&bound, job, Asked::Least)?;
            if bound.measure == Measure::Amount {
                self.rounds.largest.at_mut(bound.resource).map(|it| *it = amount.max(*it))?;
            }
            first = first.or(Excess::of(bound, 0, self.state.ask_of(&bound, job, amount)?));
        }
        if first.is_some() || !self.might_choose_too_much(job)? {
            return Ok(first);
        }
        // Each minimum may belong to another alternative or node, so only a plan can tell.
        let task = self.first_fit(job)?;
        let Some(Err(excess)) = self.try_alone(job, task)? else { return Ok(None) };
        let Some(thrifty) = self.within(job, task, (excess, None))? else {
            return Ok(Some(excess));
        };
        Ok((!matches!(self.try_alone(job, thrifty)?, Some(Ok(())))).then_some(excess))
    }

    /// False only if a job has no choice of what it takes, or none that passes a bound by itself.
    fn might_choose_too_much(&mut self, job: u32) -> Result<bool> {
        let (state, unpacker) = (&*self.state, &mut self.placer.unpacker);
        let request = state.jobs.rows.at(job)?.request();
        let is_sized_by_nodes =
            self.rounds.backlog.natures.of(state, unpacker, request)?.is_sized_by_nodes();
        if members_with_a_choice(state, unpacker, request)? == 0 {
            return Ok(false);
        }
        for bound in state.each_bound_of(job)?.filter(|bound| bound.measure.has_resource()) {
            let most = most_of(state, unpacker, (request, bound.resource))?;
            if is_sized_by_nodes
                || state.resources.kind(bound.resource)? == ResourceKind::MACHINE_POOL
                || state.ask_of(&bound, job, most)? > bound.max.into()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// If a task has a plan with nothing running, whether that stays within the job's bounds.
    fn try_alone(&mut self, job: u32, task: Task) -> Result<Option<Result<(), Excess>>> {
        let planned = self.rows.mark();
        let outcome = self.plan_on_empty_nodes(task).and_then(|fits| {
            let mut bounds = self.state.bounds_of(job)?;
            while fits && let Some(bound) = bounds.next(self.state)? {
                let asked = self.ask_of(&bound, job, Asked::Planned(planned))?;
                if let Some(excess) = Excess::of(bound, 0, asked) {
                    return Ok(Some(Err(excess)));
                }
            }
            Ok(fits.then_some(Ok(())))
        });
        self.rows.truncate(planned);
        outcome
    }

    /// False only if a bound has room for any two filed jobs.
    pub(super) fn might_bar_any(&self, bound: &Bound) -> Result<bool> {
        let most = match bound.measure {
            Measure::Amount => *self.rounds.largest.at(bound.resource)?,
            Measure::Jobs => 1,
            measure => return Ok(measure.is_a_sum()),
        };
        let all = Counted { urgency: u64::MAX, until: NEVER, apart_from: None, without: None };
        Ok(Excess::of(*bound, self.use_of(bound, all)?, 2 * u128::from(most)).is_some())
    }

    /// The next task for a job whose minimums passed a bound as they were planned: one in which the
    /// members that have a choice share what each bound leaves. The bookings that begin before
    /// `until` count, and with `None` no other job does.
    pub(super) fn within(
        &mut self,
        job: u32,
        task: Task,
        (excess, until): (Excess, Option<u64>),
    ) -> Result<Option<Task>> {
        if task.has_allowance || !excess.bound.measure.has_resource() {
            return Ok(None);
        }
        let (state, request) = (&*self.state, task.job.request.slot());
        let members = members_with_a_choice(state, &mut self.placer.unpacker, request)?;
        if members == 0 {
            return Ok(None);
        }
        self.placer.allowance.fill(u64::MAX);
        for bound in state.each_bound_of(job)?.filter(|bound| bound.measure.has_resource()) {
            let used =
                until.map_or(Ok(0), |until| self.use_of(&bound, self.counted_for(job, until)?))?;
            let left = u128::from(bound.max).saturating_sub(used) as u64;
            let amount = left / (state.ask_of(&bound, job, 1)? as u64).max(1);
            let spare = amount.saturating_sub(least_of(state, None, (request, bound.resource))?);
            let extra = self.placer.allowance.at_mut(bound.resource)?;
            *extra = (spare / u64::from(members)).min(*extra);
        }
        Ok(Some(Task { has_allowance: true, ..task }))
    }

    /// If a booking would pass a bound while it runs and every job ran to its limit, the first later
    /// time at which anything under that bound is given back. Hidden bookings are left out.
    #[inline(always)]
    pub(super) fn relief_from_caps(&mut self, entry: u32) -> Result<Option<u64>> {
        let job = self.rounds.calendar.entry(entry)?.job()?;
        if self.state.is_bounded(job)? { self.find_relief_from_caps(job, entry) } else { Ok(None) }
    }

    fn find_relief_from_caps(&mut self, job: u32, entry: u32) -> Result<Option<u64>> {
        let (mut bounds, terms) =
            (self.state.bounds_of(job)?, (Asked::Booked(entry), self.counted_for(job, NEVER)?));
        while let Some(bound) = bounds.next(self.state)? {
            if self.excess_over(bound, job, terms)?.is_none() {
                continue;
            } else if self.rounds.settings.overtake_limited || !bound.measure.is_a_sum() {
                return Ok(Some(NEVER));
            }
            let asked = self.ask_of(&bound, job, terms.0)?;
            let (state, calendar) = (&*self.state, &self.rounds.calendar);
            let Terms { span, claim, .. } = calendar.entry(entry)?.terms;
            // Use rises only where one of the bookings under the bound begins.
            for (_, other) in
                calendar.bookings().take_while(|(_, it)| it.terms.claim.urgency <= claim.urgency)
            {
                if (span.start..span.end).contains(&other.terms.span.start)
                    && !other.is_hidden.is_set()
                    && state.counts_in(other.job()?, bound.owner)?
                    && let (used, next_end) =
                        self.use_at(&bound, job, other.terms.span.start, span.start)?
                    && Excess::of(bound, used, asked).is_some()
                {
                    return Ok(Some(next_end));
                }
            }
        }
        Ok(None)
    }

    /// What the stays and other bookings that a job sees count for at a time, and the first of their
    /// ends after `start`.
    fn use_at(&self, bound: &Bound, job: u32, time: u64, start: u64) -> Result<(u128, u64)> {
        let (state, calendar, counted) =
            (&*self.state, &self.rounds.calendar, self.counted_for(job, 0)?);
        let (mut used, mut next_end) = (self.use_of(bound, counted)?, NEVER);
        let mut note_end =
            |end: u64| next_end = if end > start { end.min(next_end) } else { next_end };
        let end_of = |member| calendar.stay_of(member).map_or(NEVER, |stay| stay.end);
        for other in
            state.placed_jobs().filter(|&other| state.counts_in(other, bound.owner) == Ok(true))
        {
            state.members(other)?.map(end_of).for_each(&mut note_end);
            let is_whole = state.members(other)?.all(|member| end_of(member) <= time);
            let gone = state.members(other)?.filter(|&member| end_of(member) <= time);
            let gone = gone.filter_map(|member| state.jobs.members.at(member).ok());
            used = used.saturating_sub(state.part_of(bound, (other, is_whole), gone)?);
        }
        for (index, other) in calendar.bookings().filter(|(_, other)| !other.is_hidden.is_set()) {
            let Terms { span, claim, .. } = other.terms;
            if claim.urgency <= counted.urgency
                && other.job()? != job
                && state.counts_in(other.job()?, bound.owner)?
            {
                note_end(span.end);
                if (span.start..span.end).contains(&time) {
                    used = used.saturating_add(self.part_of_booking(bound, index)?);
                }
            }
        }
        Ok((used, next_end))
    }

    /// False only if no job of a line with these weights and urgency stays within its bounds.
    #[inline(always)]
    pub(super) fn might_stay_within_caps(
        &mut self,
        line: &Line,
        weights: &Weights,
        urgency: u64,
    ) -> Result<bool> {
        if self.state.is_bounded(line.first)? {
            self.stays_within_caps(line, weights, urgency)
        } else {
            Ok(true)
        }
    }

    #[inline(never)]
    fn stays_within_caps(&mut self, line: &Line, weights: &Weights, urgency: u64) -> Result<bool> {
        // Jobs further on may be less urgent, and so count more bookings, but never fewer.
        let until = self.state.now.saturating_add(weights[0]);
        let counted = Counted { urgency, until, apart_from: None, without: None };
        let mut bounds = self.state.bounds_of(line.first)?;
        while let Some(bound) = bounds.next(self.state)? {
            let asked = self.least_ask_in(line, weights, &bound)?;
            if asked > 0 && Excess::of(bound, self.use_of(&bound, counted)?, asked).is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// No more than any job of a line with these weights adds to a bound.
    pub(super) fn least_ask_in(
        &mut self,
        line: &Line,
        weights: &Weights,
        bound: &Bound,
    ) -> Result<u128> {
        let request =
            self.state.requests.rows.at(self.state.jobs.rows.at(line.first)?.request())?;
        // A job that runs no more slowly than its limit says has a limit of at least its duration.
        let ticks = if request.top_speed >= 1.0 { weights[0].min(TIME_MAX) } else { 1 };
        let factor = match bound.measure {
            Measure::Jobs => return Ok(1),
            Measure::Amount => 1,
            Measure::AmountTicks => ticks,
            _ => return Ok(0),
        };
        Ok(u128::from(self.least_in_line(line, weights, bound.resource)?) * u128::from(factor))
    }

    /// No more than any job of a line with these weights takes of a resource.
    fn least_in_line(
        &mut self,
        line: &Line,
        [_, figures @ ..]: &Weights,
        resource: u32,
    ) -> Result<u64> {
        let least = self.least_of(line.first, resource)?;
        let (state, request) = (&*self.state, self.state.jobs.rows.at(line.first)?.request());
        if !self.rounds.backlog.natures.known(request)?.is_regular() {
            return Ok(least);
        }
        let member = state.members_of(request)?.next(state)?.ok_or(Error::Internal)?;
        let mut asks =
            self.placer.unpacker.open(state, member.request)?.amounts.iter().zip(figures);
        let figure = asks.find(|(ask, _)| ask.resource == resource).map(|(_, figure)| figure);
        Ok(figure.map_or(least, |figure| figure.saturating_mul(member.count.into()).min(least)))
    }
}
