//! What becomes of one job in its turn. Nothing here changes what a later answer depends on.

use super::caps::{Asked, Excess};
use super::patience::Searches;
use super::{Pass, Rounds};
use crate::backlog::{Order, Phase};
use crate::calendar::{Claim, NEVER, Span, Stay, duration, planned_duration};
use crate::matching::{Extent, might_fit, might_hold, serves, write_to_start};
use crate::placement::{Placer, PlanOptions, Planner, Task};
use crate::state::{BLOCK, Bound, Grant, Mark, MemberRow, Place, State, Trait, Trial};
use crate::storage::ones;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Verdict {
    /// In the planned rows.
    Start,
    /// The planned victims are to exit, and the job to claim their room.
    Evict,
    /// Its booking moves up to the planned rows.
    Later(Span),
    /// Its booking or claim can no longer be kept.
    GiveUp,
    /// With its searches for victims, this turn's included.
    Sleep(Cause, Searches),
}

/// What keeps a job from starting now.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    LookBack,
    /// The job, or one ahead of it, would pass a cap or limit.
    Cap(u32, Excess),
    /// The job would take room under a cap or limit that is kept for this one, of another leaf.
    CapKept(u32, Excess),
    /// Without backfill, a job that is ahead of it is blocked.
    Behind(u32),
    NoRoom,
    /// It fits, but only in room that is kept during this span.
    Kept(Place, Span),
    /// It is booked, and nothing has happened that could move that up.
    Booked,
    VictimsExiting,
    /// The round may evict no more.
    EvictionsMax,
}

/// A plan in the rows, or why there is none.
pub(super) type Planned = core::result::Result<(), Cause>;

impl Pass<'_, '_, '_, '_> {
    #[inline(always)]
    pub(super) fn task(&self, job: u32) -> Result<Task> {
        Ok(Task {
            is_waiting: true,
            evicts_equals: false,
            ..Task::new(&self.state.job(job)?, self.state.now)
        })
    }

    /// How long a job runs at its top speed.
    #[inline(always)]
    pub(super) fn shortest_run(&self, job: u32) -> Result<u64> {
        let row = self.state.jobs.rows.at(job)?;
        Ok(duration(row.spec.time_limit, self.state.requests.rows.at(row.request())?.top_speed))
    }

    /// Runs `work` with the calendar as a job sees it: without its own booking, or less urgent ones.
    #[inline(always)]
    pub(super) fn as_seen_by<T>(
        &mut self,
        job: u32,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (own, urgency) =
            (self.rounds.backlog.ticket(job)?.booking(), self.rounds.backlog.claim(job)?.urgency);
        self.rounds.calendar.focus(self.state, Some(urgency))?;
        own.map_or(Ok(()), |entry| self.rounds.calendar.set_hidden(self.state, entry, true))?;
        let outcome = work(self);
        own.map_or(Ok(()), |entry| self.rounds.calendar.set_hidden(self.state, entry, false))?;
        outcome
    }

    #[inline(always)]
    pub(super) fn decide(&mut self, job: u32) -> Result<Verdict> {
        self.as_seen_by(
            job,
            #[inline(always)]
            |pass| {
                let (ticket, record) =
                    (*pass.rounds.backlog.ticket(job)?, *pass.rounds.records.at(job)?);
                let cause = match ticket.booking() {
                    _ if ticket.phase() == Phase::CLAIMING => return pass.decide_claim(job),
                    Some(entry) if pass.is_due(job)? => return pass.start_as_booked(job, entry),
                    Some(_) if !ticket.may_move_up() => Cause::Booked,
                    None if let Some(cause) = pass.barrier(job, false)? => match cause {
                        // It may free room of its own under the cap.
                        Cause::CapKept(..) if pass.excess_of_least(job)?.is_some() => cause,
                        _ => return Ok(Verdict::Sleep(cause, record.searches)),
                    },
                    _ => match pass.plan_turn(job)? {
                        Ok(()) => return Ok(Verdict::Start),
                        Err(cause) => cause,
                    },
                };
                if let Some(entry) = ticket.booking().filter(|_| ticket.may_move_up())
                    && (pass.rounds.calendar.entry(entry)?.terms.span.never_begins()
                        || !pass.would_overreach(job)?)
                    && let Some(verdict) = pass.move_up(job, entry)?
                {
                    return Ok(verdict);
                }
                if pass.may_evict() {
                    pass.decide_eviction(job, cause)
                } else {
                    Ok(Verdict::Sleep(cause, record.searches))
                }
            },
        )
    }

    /// Finds a booking a sooner start. One that will never fall due is given up if its job has no
    /// earliest start, or it could outlast all that it waits for.
    #[inline(always)]
    fn move_up(&mut self, job: u32, entry: u32) -> Result<Option<Verdict>> {
        let (booked, start) = (self.rounds.calendar.entry(entry)?.terms.span, self.rows.mark());
        let before = if booked.never_begins() { NEVER } else { booked.start };
        Ok(match self.plan_earliest(job, before)? {
            Some(span) if span.start < booked.start => Some(Verdict::Later(span)),
            Some(_) => {
                self.rows.truncate(start);
                None
            }
            None => booked.never_begins().then_some(Verdict::GiveUp),
        })
    }

    /// Why a job is not considered, if that is for a job ahead of it under a cap or for the look-back.
    #[inline(always)]
    pub(super) fn out_of_view(
        &mut self,
        job: u32,
        is_between_rounds: bool,
    ) -> Result<Option<Cause>> {
        if self.is_beyond_look_back(job)? {
            Ok(Some(Cause::LookBack))
        } else {
            self.barred_by(job, is_between_rounds)
        }
    }

    #[inline(always)]
    pub(super) fn is_beyond_look_back(&self, job: u32) -> Result<bool> {
        let backlog = &self.rounds.backlog;
        let last = backlog.last_in_view(self.state.jobs.rows.at(job)?.queue())?;
        last.map_or(Ok(false), |last| Ok(backlog.precedence(job)? > backlog.precedence(last)?))
    }

    /// What keeps a job without a booking from being considered at all.
    #[inline(always)]
    pub(super) fn barrier(&mut self, job: u32, is_between_rounds: bool) -> Result<Option<Cause>> {
        let cause = self.out_of_view(job, is_between_rounds)?;
        if self.rounds.settings.backfill || matches!(cause, Some(Cause::LookBack | Cause::Cap(..)))
        {
            return Ok(cause);
        }
        let (is_guaranteed, Rounds { backlog, calendar, .. }) =
            (self.is_guaranteed(job)?, &*self.rounds);
        let claim = backlog.claim(job)?;
        let is_ahead = |other: Claim| {
            if is_guaranteed { other.urgency < claim.urgency } else { other < claim }
        };
        if let Some((_, first)) =
            calendar.bookings().next().filter(|(_, first)| is_ahead(first.terms.claim))
        {
            return Ok(Some(Cause::Behind(first.job()?)));
        }
        let (own, lane) = (backlog.precedence(job)?, backlog.lane_of(job)?);
        let front = lane.map_or(Ok(None), |lane| self.front_of(lane))?;
        // A job that is ahead of the front has been overtaken. It may still evict what holds it.
        Ok(front
            .filter(|&front| self.rounds.backlog.precedence(front).is_ok_and(|it| it < own))
            .map(Cause::Behind)
            .or(cause))
    }

    /// Whether a job without a booking would start in its turn.
    pub(super) fn fits_now(&mut self, job: u32) -> Result<bool> {
        let start = self.rows.mark();
        let planned = self.as_seen_by(job, |pass| pass.plan_turn(job));
        self.rows.truncate(start);
        Ok(planned?.is_ok())
    }

    /// Plans a job to start now, within its caps and limits, and if given only on a booking's nodes.
    #[inline(always)]
    pub(super) fn plan_start(&mut self, job: u32, only: Option<u32>) -> Result<Planned> {
        self.plan_start_with(job, self.state.jobs.rows.at(job)?.spec.time_limit, only)
    }

    #[inline]
    pub(super) fn plan_start_with(
        &mut self,
        job: u32,
        time_limit: u64,
        only: Option<u32>,
    ) -> Result<Planned> {
        let (slot, start) = (self.state.jobs.rows.at(job)?.request(), self.rows.mark());
        let request = self.state.requests.rows.at(slot)?;
        if !might_fit(self.state, self.state.requests.least.line(slot)?, request.size) {
            return Ok(Err(Cause::NoRoom));
        }
        let (is_elastic, mut task, mut capped) = (request.elastic.is_set(), self.task(job)?, None);
        task.job.time_limit = time_limit;
        loop {
            if let Err(cause) = self.plan_around_holds(job, task, only)? {
                return Ok(Err(capped.filter(|_| task.has_allowance).unwrap_or(cause)));
            } else if !self.state.is_bounded(job)? {
                return Ok(Ok(()));
            }
            let ticks = planned_duration(task.job.time_limit, self.rows.since(start).placements);
            let end = task.now.saturating_add(ticks);
            let Some(excess) = self.excess_of_plan(job, start, end)? else {
                return Ok(Ok(()));
            };
            self.rows.truncate(start);
            capped = Some(Cause::Cap(job, excess));
            // Its minimums may stay within the cap, or else other alternatives or nodes.
            let next = match task.extent {
                Extent::Preferred if is_elastic => Some(task),
                _ => self.within(job, task, (excess, Some(end)))?,
            };
            let Some(next) = next else { return Ok(Err(Cause::Cap(job, excess))) };
            task = Task { extent: Extent::Minimum, ..next };
        }
    }

    /// Plans in the room that is free now. If that plan would take room that is kept, it plans
    /// again in what stays free for as long as that plan would have run.
    #[inline(always)]
    fn plan_around_holds(&mut self, job: u32, task: Task, only: Option<u32>) -> Result<Planned> {
        let (start, mut ticks, mut cause, access) =
            (self.rows.mark(), 0, Cause::NoRoom, task.job.access);
        loop {
            if !self.plan_in_room_for(job, task, ticks, only)? {
                return Ok(Err(cause));
            }
            let plan = self.rows.since(start);
            let own = planned_duration(task.job.time_limit, plan.placements);
            let span = Span::lasting(task.now, own);
            let obstacle = if own > ticks {
                self.rounds.calendar.obstacle(self.state, &plan, span, access)?
            } else {
                None
            };
            let Some(place) = obstacle else { return Ok(Ok(())) };
            self.rows.truncate(start);
            (cause, ticks) = (Cause::Kept(place, span), own);
            if !self.job_might_start(job, ticks)? {
                return Ok(Err(cause));
            }
        }
    }

    /// Plans in the room that stays free for some ticks from now.
    #[inline(always)]
    pub(super) fn plan_in_room_for(
        &mut self,
        job: u32,
        task: Task,
        ticks: u64,
        only: Option<u32>,
    ) -> Result<bool> {
        let Self { rounds, state, placer, rows, options } = self;
        let Rounds { calendar, avoidance, shortlist, .. } = &mut **rounds;
        if ticks == 0 && only.is_none() && !avoidance.has_any(job)? {
            return Planner::new(state, placer, rows, options, task)?.plan_in_free_room();
        }
        let (trial, span) = (&mut Trial::new(state, rows, false), Span::lasting(task.now, ticks));
        avoidance.exclude(trial, job, task.now)?;
        for block in 0..if ticks > 0 { trial.state.nodes.block_count() } else { 0 } {
            for node in ones(calendar.marked(block)?).map(|lane| block * BLOCK + lane) {
                let least = trial.state.requests.least.line(task.job.request.slot())?;
                if calendar.is_marked_before(node, span.end)?
                    && might_hold(trial.state, node, least)?
                {
                    calendar.project(trial, node, Some(span), task.job.access)?;
                }
            }
        }
        if ticks > 0 {
            calendar.project_pools(trial, Some(span), task.job.access)?;
        }
        let only = only
            .map(|entry| shortlist.nodes_of(trial.state, calendar.seats(entry)?))
            .transpose()?;
        let score = options.score.as_deref_mut().map(|score| score as _);
        let options = &mut PlanOptions { only, score, ..PlanOptions::default() };
        Planner::new(trial.state, placer, trial.rows, options, task)?.plan_in_free_room()
    }

    /// A job starts on the nodes that it was promised, with more than its minimums if it can.
    fn start_as_booked(&mut self, job: u32, entry: u32) -> Result<Verdict> {
        let request = self.state.jobs.rows.at(job)?.request();
        if self.state.requests.rows.at(request)?.elastic.is_set()
            && self.plan_start(job, Some(entry))?.is_ok()
        {
            return Ok(Verdict::Start);
        }
        let (trial, mut seats) =
            (&mut Trial::new(self.state, self.rows, false), self.rounds.calendar.seats(entry)?);
        seats.try_for_each(|seat| write_to_start(trial, seat))?;
        Ok(Verdict::Start)
    }

    /// A job that waits for its victims starts in any room that it finds, or else in its own once
    /// they have gone.
    #[inline(never)]
    fn decide_claim(&mut self, job: u32) -> Result<Verdict> {
        let (start, searches) = (self.rows.mark(), self.rounds.records.at(job)?.searches);
        let (first, blocked) =
            (self.state.first_member(job)?.ok_or(Error::Internal)?, self.what_blocks_claim(job)?);
        let stay = self.rounds.calendar.stay_of(first)?;
        let suppose = |rounds: &mut Rounds<'_>, state: &State<'_>, stay| {
            state.members(job)?.try_for_each(|member| rounds.calendar.suppose(state, member, stay))
        };
        suppose(self.rounds, self.state, Stay { end: 0, ..stay })?;
        let verdict = (|| {
            let mut trial = Trial::new(self.state, self.rows, false);
            trial.lift_job(job)?;
            let Self { rounds, placer, options, .. } = self;
            let lifted =
                &mut Pass { rounds, state: trial.state, placer, rows: trial.rows, options };
            Ok(match blocked {
                _ if lifted.plan_in_place_of_claim(job, start)? => Verdict::Start,
                _ if !lifted.still_suits(job, None)? => Verdict::GiveUp,
                Some(true) => Verdict::Sleep(Cause::VictimsExiting, searches),
                None if lifted.plan_as_claimed(job, start)? => Verdict::Start,
                _ => Verdict::GiveUp,
            })
        })();
        suppose(self.rounds, self.state, stay)?;
        verdict
    }

    /// A claim that was made for a share is given up only for a plan that takes no more. With more,
    /// the job could pass the share that justified it, and its victims would evict it in turn.
    fn plan_in_place_of_claim(&mut self, job: u32, start: Mark) -> Result<bool> {
        if self.plan_start(job, None)?.is_err() {
            return Ok(false);
        }
        let (state, grants) = (&*self.state, self.rows.grants.since(start.grants));
        let is_bound = state.jobs.rows.at(job)?.is(Trait::ClaimsAShare);
        for resource in 0..if is_bound { state.resources.rows.len() as u32 } else { 0 } {
            if Grant::sum_of(grants, resource) > state.held_by(state.member_rows(job)?, resource)? {
                self.rows.truncate(start);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` if a claim's room is there, and otherwise whether an exit could yet free it.
    fn what_blocks_claim(&mut self, job: u32) -> Result<Option<bool>> {
        let (state, backlog) = (&*self.state, &self.rounds.backlog);
        let leaving = || {
            let members =
                backlog.jobs_in(Phase::EXITING).filter_map(|job| state.members(job).ok()).flatten();
            members
                .filter_map(|member| state.jobs.members.at(member).ok())
                .filter(|member| member.leaving != 0)
        };
        let mut blocked = None;
        for member in state.members(job)? {
            let member = state.jobs.members.at(member)?;
            for place in [Place::of(member.node), Place::POOLS] {
                let mut is_short = false;
                state.for_each_cell_and_slot(member, place, |cell, _| {
                    is_short |= state.room(place, cell) < 0
                })?;
                if is_short {
                    let may_clear =
                        leaving().any(|other| place == Place::POOLS || other.node == member.node);
                    blocked = Some(may_clear && blocked != Some(false));
                }
            }
        }
        if !self.state.is_bounded(job)? {
            return Ok(blocked);
        }
        let terms = (Asked::Claimed, self.counted_for(job, 0)?);
        let is_stuck = |pass: &Self, bound: &Bound| {
            let mut exiting = pass.rounds.backlog.jobs_in(Phase::EXITING);
            Ok(!exiting.any(|other| pass.state.counts_in(other, bound.owner) == Ok(true)))
        };
        if self.excess_where(job, terms, &is_stuck)?.is_some() {
            return Ok(Some(false));
        }
        Ok(if self.claim_passes_a_cap(job)? { Some(blocked != Some(false)) } else { blocked })
    }

    /// Writes a claim's rows, unless it has waited so long that it would run into a window or into
    /// a booking that is older than it.
    fn plan_as_claimed(&mut self, job: u32, start: Mark) -> Result<bool> {
        let mut trial = Trial::new(self.state, self.rows, false);
        let mut next = trial.state.first_member(job)?;
        while let Some(member) = next {
            let row = *trial.state.jobs.members.at(member)?;
            write_to_start(&mut trial, &row)?;
            next = trial.state.jobs.of_job.after(member);
        }
        drop(trial);
        let (state, Rounds { calendar, records, backlog, .. }) = (&*self.state, &mut *self.rounds);
        let (spec, plan) = (&state.jobs.rows.at(job)?.spec, self.rows.since(start));
        let (since, urgency) = (records.at(job)?.serial, backlog.claim(job)?.urgency);
        calendar.hide_since(state, (since, urgency), true)?;
        let span = Span::lasting(state.now, planned_duration(spec.time_limit, plan.placements));
        let obstacle = calendar.obstacle(state, &plan, span, spec.access);
        calendar.hide_since(state, (since, urgency), false)?;
        if obstacle?.is_some() {
            self.rows.truncate(start);
        }
        Ok(self.rows.mark() != start)
    }

    /// Whether the nodes of a job's booking, or without one of its claim, are still open and have
    /// the labels, taints and devices that they were chosen for.
    pub(super) fn still_suits(&mut self, job: u32, booking: Option<u32>) -> Result<bool> {
        let (state, calendar) = (&*self.state, &self.rounds.calendar);
        match booking {
            Some(entry) => suit(state, self.placer, job, || calendar.seats(entry)),
            None => suit(state, self.placer, job, || state.member_rows(job)),
        }
    }

    /// Whether some node, when empty, could serve two jobs that are filed. Without backfill, any
    /// job holds up any other.
    #[inline(always)]
    pub(super) fn compete(&mut self, a: u32, b: u32) -> Result<bool> {
        let requests =
            [self.state.jobs.rows.at(a)?.request(), self.state.jobs.rows.at(b)?.request()];
        Ok(!self.rounds.settings.backfill
            || self.rounds.backlog.natures.compete(
                self.state,
                &mut self.placer.unpacker,
                requests,
            )?)
    }

    /// Whether jobs of equal priority may yield to each other at all.
    #[inline(always)]
    pub(super) fn has_rival_queues(&self) -> bool {
        self.rounds.settings.order == Order::FairShare && self.state.queues.rows.len() > 1
    }
}

fn suit<'m, I: Iterator<Item = &'m MemberRow>>(
    state: &State<'_>,
    placer: &mut Placer<'_>,
    job: u32,
    members: impl Fn() -> Result<I>,
) -> Result<bool> {
    let request = state.jobs.rows.at(job)?.request();
    let label = state.requests.rows.at(request)?.identity.uniform_label;
    let mut first_value = None;
    for member in members()? {
        let value =
            label.get().map_or(Ok(1), |label| state.nodes.labels.value(label, member.node))?;
        let is_uniform = value != 0 && *first_value.get_or_insert(value) == value;
        if !is_uniform
            || state.nodes.is_drained(member.node)?
            || !serves(state, member, &placer.unpacker.open(state, member.request)?)?
        {
            return Ok(false);
        }
    }
    placer.keeps_topology(state, request, core::iter::empty(), members()?.map(|it| it.node))
}
