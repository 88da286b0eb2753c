//! One call for a round: the loop, and all that it changes.

mod saved;

use super::decide::{Cause, Verdict};
use super::turns::Turn;
use super::{Round, Rounds};
use crate::backlog::{Order, Phase};
use crate::calendar::{NEVER, Span, Terms};
use crate::placement::{Placer, PlanOptions};
use crate::state::{
    JobState, Mark, PlanBuffer, State, TIME_MAX, Trait, Trial, Victim, VictimReason,
};
use crate::storage::Link;
use crate::{Error, Result};

/// How far the round in progress has got.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// Its time, if one is in progress.
    time: Option<u64>,
    /// The number of rounds that have begun.
    pub round: u64,
    /// Rises with each round, and whenever the host changes something during one.
    pub visit: u64,
    /// Rises with each change, whether the host's or a round's.
    pub changes: u64,
    /// When the last round asked to be called.
    pub next_call: u64,
    pub starts: u32,
    pub evictions: u32,
    /// Whether a limit has left something for the next round.
    is_limited: bool,
    /// Whether bookings that are overdrawn now are so because a job is late.
    pub may_slip: bool,
    /// The lowest priority of a job that no search of this round could evict, and one of the next
    /// may: its claim has ended, or it has started where there are machine pools.
    pub new_offer_priority_min: Option<i32>,
}

/// One call for a round.
pub(crate) struct Pass<'p, 'a, 'b, 'h> {
    pub rounds: &'p mut Rounds<'a>,
    pub state: &'p mut State<'a>,
    pub placer: &'p mut Placer<'a>,
    pub rows: &'p mut PlanBuffer<'b>,
    pub options: &'p mut PlanOptions<'h>,
}

impl Pass<'_, '_, '_, '_> {
    /// Goes on with the round at the state's time, or begins one. Its rows are left in the buffer.
    #[inline]
    pub fn run(mut self, budget: u32) -> Result<Round<'static>> {
        self.rows.clear();
        self.rounds.take_passes(self.state)?;
        if self.rounds.progress.time != Some(self.state.now) {
            self.begin();
            if let Some(considered) = self.start_newcomer()? {
                return Ok(Round { considered, next_call: self.finish()?, ..Round::NOTHING });
            }
            self.rounds.is_at_rest = false;
            self.rounds.progress.time = Some(self.state.now);
        }
        let mut considered = 0;
        let outcome = self.take_turns(if budget == 0 { u32::MAX } else { budget }, &mut considered);
        self.rounds.calendar.focus(self.state, None)?;
        let (finished, interrupted) = match outcome {
            Ok(finished) => (finished, None),
            Err(error) if error == Error::Internal || self.rows.mark() == Mark::default() => {
                return Err(error);
            }
            Err(error) => (false, Some(error)),
        };
        if self.rounds.settings.past_use_ticks() > 0 {
            self.rounds.usage.note(self.state, &mut self.placer.ledger)?;
        }
        let next_call = if finished { self.finish()? } else { Some(self.state.now) };
        Ok(Round { considered, finished, interrupted, next_call, ..Round::NOTHING })
    }

    #[inline(always)]
    fn begin(&mut self) {
        let Rounds { progress, usage, settings, turns, .. } = &mut *self.rounds;
        (progress.round, progress.visit) = (progress.round + 1, progress.visit + 1);
        (progress.time, progress.starts, progress.evictions, progress.is_limited) =
            (None, 0, 0, false);
        (progress.new_offer_priority_min, progress.may_slip) = (None, true);
        usage.decay(self.state, settings.past_use_ticks());
        turns.forget_all();
    }

    /// The short way through a round, when no job but one new one could do anything, and that one
    /// fits. It returns the number of jobs considered if that was all there was to do.
    #[inline(always)]
    fn start_newcomer(&mut self) -> Result<Option<u32>> {
        let Rounds { backlog, calendar, settings, turns, is_at_rest, .. } = &*self.rounds;
        let (job, now) = (backlog.next_in(Phase::FRESH, None), self.state.now);
        let is_alone = backlog.pending() == u32::from(job.is_some());
        let others_rest = || {
            *is_at_rest
                && settings.backfill
                && settings.look_back == 0
                && (settings.order == Order::Multifactor || settings.filing().ageing_ticks == 0)
                && !self.may_evict()
        };
        if !(is_alone || others_rest())
            || !calendar.is_still(now)
            || settings.past_use_ticks() > 0
            || turns.is_sleepless
            || backlog.next_to_begin().is_some_and(|(_, time)| time <= now)
        {
            return Ok(None);
        }
        let Some(job) = job else { return Ok(Some(0)) };
        let row = self.state.jobs.rows.at(job)?;
        if self.state.requests.rows.at(row.request())?.size > 1
            || backlog.next_in(Phase::FRESH, Some(job)).is_some()
            || backlog.ticket(job)?.booking().is_some()
            || self.rounds.must_refile
            || (!is_alone && (row.yields() || self.state.is_bounded(job)?))
        {
            return Ok(None);
        }
        if !is_alone {
            self.rounds.backlog.rank(self.state, job)?;
            if self.rounds.backlog.claim(job)?.urgency < self.rounds.calendar.urgency_max() {
                return Ok(None);
            }
        }
        if self.plan_turn(job)?.is_err() {
            self.rounds.records.at_mut(job)?.slept_in = self.rounds.turns.changed_in;
            self.rounds.turns.note_change();
            return Ok(None);
        }
        self.start(job, Mark::default()).map(|()| Some(1))
    }

    /// Says whether the round is finished. A turn that fails has decided nothing, and comes again.
    #[inline(always)]
    fn take_turns(&mut self, budget: u32, considered: &mut u32) -> Result<bool> {
        self.catch_up()?;
        loop {
            self.settle()?;
            let turn = self.next_turn()?;
            if *considered == budget {
                return Ok(turn.is_none() && self.next_to_book(None)?.is_none());
            }
            let start = self.rows.mark();
            let goes_on = self.take_turn(turn, start).inspect_err(|_| self.rows.truncate(start))?;
            if !goes_on {
                return Ok(true);
            }
            *considered += 1;
        }
    }

    /// Says whether the round goes on.
    #[inline(always)]
    fn take_turn(&mut self, turn: Option<Turn>, start: Mark) -> Result<bool> {
        let Some(turn @ Turn { job, .. }) = turn else { return self.book_ahead_of(None) };
        let verdict = self.decide(job)?;
        if let Verdict::Sleep(cause, searches) = verdict {
            self.rounds.progress.is_limited |= matches!(cause, Cause::EvictionsMax);
            return self.sleep(turn, searches).map(|()| true);
        }
        let is_put_off = match self.book_ahead_of(Some((turn, start))) {
            // The buffer need not hold two plans at once: this one can be made again.
            Err(Error::PlanFull) => {
                self.rows.truncate(start);
                self.book_ahead_of(Some((turn, start)))? || self.decide(job).map(|_| false)?
            }
            outcome => outcome?,
        };
        if is_put_off {
            return Ok(true);
        }
        self.rounds.calendar.focus(self.state, Some(self.rounds.backlog.claim(job)?.urgency))?;
        let (most, progress) = (self.rounds.settings.starts_max, &mut self.rounds.progress);
        match verdict {
            Verdict::Start if most > 0 && progress.starts >= most => {
                progress.is_limited = true;
                self.rows.truncate(start);
                return Ok(false);
            }
            Verdict::Start => self.start(job, start)?,
            Verdict::Evict => self.claim(job, start)?,
            Verdict::Later(span) => {
                self.book(job, span, start).map(|()| self.rows.truncate(start))?
            }
            _ if self.rounds.backlog.ticket(job)?.phase() == Phase::CLAIMING => {
                self.note_new_offer(job)?;
                self.rounds.requeue(self.state, job)?
            }
            _ => self.rounds.void(self.state, job)?,
        }
        self.note_change(matches!(verdict, Verdict::Evict | Verdict::GiveUp));
        Ok(true)
    }

    /// Books the blocked job with the best claim, if it has a better one than a job that is about
    /// to go ahead with the rows from a mark on. That job's turn then comes again.
    #[inline(always)]
    fn book_ahead_of(&mut self, turn: Option<(Turn, Mark)>) -> Result<bool> {
        let own = self.rows.mark();
        while let Some(job) = self.next_to_book(turn.map(|(turn, _)| turn))? {
            if let Some(span) = self.plan_booking(job, NEVER)? {
                self.book(job, span, own)?;
                self.rows.truncate(turn.map_or(own, |(_, start)| start));
                self.note_change(false);
                return Ok(true);
            }
            self.pass_over_for_booking(job)?;
        }
        Ok(false)
    }

    /// `moves_forward` says whether any job's turn may have come earlier.
    #[inline(always)]
    fn note_change(&mut self, moves_forward: bool) {
        let Rounds { calendar, turns, progress, .. } = &mut *self.rounds;
        calendar.is_disturbed |= calendar.hides_any();
        progress.changes += 1;
        // In a tree, a start can move shares, and so bring any turn forward.
        if moves_forward || self.state.queues.is_branching() {
            turns.forget_all()
        } else {
            turns.note_change()
        }
    }

    /// Takes in the time, and what the host has done.
    #[inline(always)]
    fn catch_up(&mut self) -> Result<()> {
        let Self { rounds, state, .. } = self;
        if core::mem::take(&mut rounds.has_news) {
            (rounds.progress.visit, rounds.progress.changes) =
                (rounds.progress.visit + 1, rounds.progress.changes + 1);
            rounds.turns.forget_all();
        }
        while let Some((job, _)) =
            rounds.backlog.next_to_begin().filter(|&(_, time)| time <= state.now)
        {
            if rounds.backlog.ticket(job)?.is_released() {
                rounds.backlog.set_released(job, Some(state.now))?;
            }
            rounds.wait(state, job)?;
            rounds.progress.changes += 1;
        }
        rounds.calendar.remove_past_windows(state)?;
        rounds.calendar.advance(state)?;
        if rounds.calendar.must_rehouse {
            rounds.calendar.rehouse(state, self.rows)?;
        }
        self.file_jobs()?;
        self.void_unsuited()
    }

    /// Brings the backlog's orders up to date. No answer depends on when this is done.
    #[inline(always)]
    pub(super) fn file_jobs(&mut self) -> Result<()> {
        let Self { rounds, state, .. } = self;
        if core::mem::take(&mut rounds.must_refile) {
            rounds.backlog.refile(state, rounds.settings.filing())?;
        }
        while let Some(job) = rounds.backlog.come_of_age(state.now) {
            rounds.backlog.set_phase(state, job, Phase::FRESH)?;
        }
        if rounds.settings.order == Order::Multifactor {
            self.update_points()?;
        }
        self.file_fresh_jobs()
    }

    #[inline(always)]
    pub(super) fn file_fresh_jobs(&mut self) -> Result<()> {
        while let Some(job) = self.rounds.backlog.next_in(Phase::FRESH, None) {
            self.rounds.turns.forget_all();
            self.rounds.is_at_rest = false;
            let is_hopeless = self.is_hopeless(job)?;
            let Self { rounds, state, .. } = self;
            let Some(entry) = rounds.backlog.ticket(job)?.booking() else {
                rounds.backlog.set_phase(
                    state,
                    job,
                    if is_hopeless { Phase::HOPELESS } else { Phase::WAITING },
                )?;
                continue;
            };
            rounds.backlog.set_phase(state, job, Phase::BOOKED)?;
            rounds.calendar.set_claim(entry, rounds.backlog.claim(job)?)?;
        }
        Ok(())
    }

    /// Starts a job in the rows from a mark on.
    #[inline]
    fn start(&mut self, job: u32, planned: Mark) -> Result<()> {
        self.check_room(job, planned)?;
        match self.rounds.backlog.ticket(job)?.phase() {
            Phase::BOOKED => self.make_up_for_a_turn(job)?,
            Phase::CLAIMING => {
                self.note_new_offer(job)?;
                self.rounds.progress.may_slip = true;
            }
            _ => {}
        }
        // A view overstates what machine pools hold, so a search can find room where a turn did not.
        if self.state.jobs.rows.at(job)?.yields()
            && self.state.resources.machine_pools().next().is_some()
        {
            self.note_new_offer(job)?;
        }
        self.seat(job, planned, JobState::RUNNING)?;
        self.rounds.progress.starts += 1;
        // It may have taken what a booking counted on under a limit.
        self.rounds.calendar.is_disturbed |=
            self.state.is_bounded(job)? && self.rounds.calendar.next_booking(None).is_some();
        self.rounds.records.at_mut(job)?.serial = self.rounds.progress.round;
        self.rounds.backlog.set_phase(self.state, job, Phase::RUNNING)
    }

    fn note_new_offer(&mut self, job: u32) -> Result<()> {
        let priority = self.state.jobs.rows.at(job)?.spec.priority;
        let least = &mut self.rounds.progress.new_offer_priority_min;
        *least = Some(least.map_or(priority, |least| least.min(priority)));
        Ok(())
    }

    /// A booked job may start ahead of a poorer queue. The next of its lane then goes last in the
    /// line for a booking, or an old backlog would take all the room that falls free.
    fn make_up_for_a_turn(&mut self, job: u32) -> Result<()> {
        let lanes = &self.rounds.backlog.lanes;
        let own = *lanes.rows.at(self.rounds.backlog.lane_of(job)?.ok_or(Error::Internal)?)?;
        let Some(front) =
            own.front.get().filter(|_| self.rounds.settings.order == Order::FairShare)
        else {
            return Ok(());
        };
        let (level, mut last) = (self.level(own.queue)?, None);
        while let Some(lane) = self.rounds.backlog.lanes.next_of(own.class, last)? {
            let other = self.level(self.rounds.backlog.lanes.rows.at(lane)?.queue)?;
            if self.compare_levels(other, level).is_lt() {
                return self.rounds.backlog.renew_claim(front, self.state.now);
            }
            last = Some(lane);
        }
        Ok(())
    }

    /// Checks that the tables can hold a plan, in place of what its job has claimed.
    #[inline(always)]
    fn check_room(&mut self, job: u32, planned: Mark) -> Result<()> {
        if self.state.first_member(job)?.is_none() {
            return self
                .state
                .check_room_for(self.rows.placements.since(planned.placements), &self.rows.grants);
        }
        let mut trial = Trial::new(self.state, self.rows, false);
        trial.mute();
        trial.lift_job(job)?;
        trial
            .state
            .check_room_for(trial.rows.placements.since(planned.placements), &trial.rows.grants)
    }

    /// Gives a job the room that is planned in the rows from a mark on, in place of any other.
    #[inline(always)]
    fn seat(&mut self, job: u32, planned: Mark, as_state: JobState) -> Result<()> {
        let Self { rounds, state, rows, .. } = self;
        if let Some(entry) = rounds.backlog.ticket(job)?.booking() {
            let nodes = rows.placements.since(planned.placements).iter().map(|it| it.node.slot());
            let is_elsewhere = !rounds.calendar.seats(entry)?.map(|seat| seat.node).eq(nodes);
            rounds.cancel_booking(state, job, is_elsewhere)?;
        }
        if state.first_member(job)?.is_some() {
            rounds.end_stay(state, job)?;
            state.unseat(job)?;
            rounds.calendar.is_disturbed = true;
            rounds.turns.forget_all();
        }
        let (id, placements) = (
            state.jobs.rows.id(job)?,
            rows.placements.get_mut(planned.placements..).ok_or(Error::Internal)?,
        );
        placements.iter_mut().for_each(|placement| placement.job = id);
        state.set_job_state(job, as_state)?;
        state.jobs.rows.at_mut(job)?.started = state.now;
        state.seat(job, placements, &rows.grants)?;
        rounds.begin_stay(state, job, placements.first().map_or(0, |it| it.shortened_to))
    }

    /// Promises a job the rows from a mark on, in place of any earlier promise.
    fn book(&mut self, job: u32, span: Span, planned: Mark) -> Result<()> {
        let Self { rounds, state, rows, .. } = self;
        let (plan, spec) = (rows.since(planned), state.jobs.rows.at(job)?.spec);
        rounds.calendar.check_room_for(state, &plan)?;
        rounds.cancel_booking(state, job, false)?;
        let (claim, sequence) = (rounds.backlog.claim(job)?, rounds.backlog.next_sequence());
        let terms =
            Terms { span, claim, key: spec.key, sequence, job: Link::to(job), access: spec.access };
        rounds.backlog.set_booking(job, Some(rounds.calendar.book(state, &terms, &plan)?))?;
        // It may have taken what another booking counted on, under a limit from which it is exempt.
        rounds.calendar.is_disturbed |=
            state.limits.places(spec.limits).any(|place| place.is_exempt.is_set());
        if span.start <= state.now {
            rounds.turns.add_booked(job);
        }
        match rounds.backlog.ticket(job)?.phase() {
            Phase::BOOKED => Ok(()),
            _ => rounds.backlog.set_phase(state, job, Phase::BOOKED),
        }
    }

    /// Tells the victims from a mark on to exit, and keeps their room for the job.
    fn claim(&mut self, job: u32, planned: Mark) -> Result<()> {
        self.check_room(job, planned)?;
        let is_guaranteed = self.is_guaranteed(job)?;
        let victims = self.rows.victims.since(planned.victims);
        let is_for_a_share = victims.iter().any(|it| it.reason == VictimReason::FAIR_SHARE);
        self.state.jobs.rows.at_mut(job)?.set(Trait::ClaimsAShare, is_for_a_share);
        for index in planned.victims..self.rows.victims.len() {
            let victim = self.rows.victims.at_mut(index)?;
            (victim.requeued, victim.exits) = ((!victim.shrinks.is_set()).into(), true.into());
            let victim = *victim;
            self.tell_to_exit(&victim)?;
        }
        self.seat(job, planned, JobState::CLAIMING)?;
        self.rows.truncate(Mark { victims: self.rows.victims.len(), ..planned });
        // A guaranteed claim goes before every booking. One that it did not see could stand in its way
        // without being overdrawn, and the job would claim and give up for ever.
        let place = self.rounds.backlog.next_sequence();
        self.rounds.records.at_mut(job)?.serial = if is_guaranteed { 0 } else { place };
        self.rounds.calendar.is_disturbed = true;
        self.rounds.backlog.set_phase(self.state, job, Phase::CLAIMING)
    }

    fn tell_to_exit(&mut self, victim: &Victim) -> Result<()> {
        let (Self { rounds, state, .. }, job) = (self, victim.job.slot());
        rounds.progress.evictions += 1;
        if victim.shrinks.is_set() {
            let member = state.member_of(victim)?;
            return rounds.expect_exits(state, job, Some(member));
        }
        // With its old claim it would start ahead of its queue's turn, only to be evicted again.
        rounds.backlog.renew_claim(job, state.now)?;
        rounds.records.at_mut(job)?.waits_since = state.now;
        state.jobs.rows.at_mut(job)?.set(Trait::Submitted, true);
        state.count_eviction(job)?;
        rounds.expect_exits(state, job, None)
    }

    /// Ends the round, and says when the next is due.
    #[inline(always)]
    fn finish(&mut self) -> Result<Option<u64>> {
        let mut next = self.review_owed_queues()?;
        let (rounds, soon) = (&mut *self.rounds, self.state.now + 1);
        rounds.progress.time = None;
        if rounds.progress.is_limited {
            // Some jobs have not been looked at.
            next = soon;
        }
        rounds.is_at_rest = !rounds.turns.has_doubts && !rounds.progress.is_limited;
        if rounds.backlog.pending() > 0 {
            next = next
                .min(rounds.calendar.next_change(self.state)?)
                .min(rounds.avoidance.next_expiry_of_any(self.state)?);
            let ages = rounds
                .backlog
                .next_of_age()
                .filter(|_| rounds.settings.order != Order::Multifactor);
            next = next.min(ages.map_or(NEVER, |(_, time)| time)).min(rounds.next_pass(self.state));
        }
        next = next.min(rounds.backlog.next_to_begin().map_or(NEVER, |(_, time)| time));
        rounds.progress.next_call = next.max(soon);
        Ok(Some(next.max(soon)).filter(|&time| time <= TIME_MAX))
    }
}
