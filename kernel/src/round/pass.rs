//! One round: taking in the news, giving jobs their turns, and saying when to call again.

use super::alarms::Outlook;
use super::backlog::Place;

use super::{News, Order, Round, Rounds, caps};
use crate::placement::{Placer, PlanOptions, Task};
use crate::state::{JobId, JobState, Mark, PlanBuffer, State, TIME_MAX};
use crate::{Error, Result};

/// How far the round in progress has got.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// Its time, if one is in progress.
    time: Option<u64>,
    pub starts: u32,
    pub evictions: u32,
    /// Whether a limit has left something for the next round.
    pub is_limited: bool,
    /// Whether a job that waits for victims to exit may be able to start.
    pub claims_due: bool,
    /// The claimant to the reservation, if it was found to fit in this pass.
    pub fits: Option<JobId>,
    /// The stamp of the pass in which the holder was last tried.
    pub holder_tried: u64,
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
        if self.is_idle() {
            return Ok(Round::NOTHING);
        } else if self.rounds.progress.time != Some(self.state.now) {
            self.begin()?;
        }
        let mut considered = 0;
        let (finished, interrupted) =
            match self.take_turns(if budget == 0 { u32::MAX } else { budget }, &mut considered) {
                Ok(finished) => (finished, None),
                Err(error) if error == Error::Internal || self.rows.mark() == Mark::default() => {
                    return Err(error);
                }
                Err(error) => (false, Some(error)),
            };
        if self.rounds.settings.half_life_ticks > 0 {
            self.rounds.order.note_use(self.state, &mut self.placer.ledger)?;
        }
        let next_call = if finished { self.finish()? } else { Some(self.state.now) };
        Ok(Round { considered, finished, interrupted, next_call, ..Round::NOTHING })
    }

    /// Whether no job waits and no account needs the time. The news can then keep.
    #[inline(always)]
    fn is_idle(&self) -> bool {
        let Rounds { backlog, settings, progress, reservation, .. } = &*self.rounds;
        backlog.is_empty()
            && settings.half_life_ticks == 0
            && progress.time.is_none()
            && reservation.holder.is_none()
    }

    #[inline]
    pub(super) fn task(&self, job: u32) -> Result<Task> {
        Ok(Task {
            is_waiting: true,

            evicts_equals: self.rounds.settings.order == Order::FairShare,
            ..Task::new(&self.state.jobs.rows.at(job)?.spec, self.state.now)
        })
    }

    #[inline]
    fn begin(&mut self) -> Result<()> {
        self.let_fresh_jobs_yield()?;
        let Self { rounds, state, .. } = self;
        let claims_due = rounds.progress.claims_due || rounds.progress.is_limited;
        rounds.progress = Progress { time: Some(state.now), claims_due, ..Progress::default() };
        rounds.news.any = true;
        rounds.order.decay(state, rounds.settings.half_life_ticks);
        rounds.backlog.age(state, &mut rounds.alarms, rounds.settings.ageing_ticks)?;
        while let Some(job) = rounds.timeline.overrunner(state.now)? {
            // The longer that a job has run, the longer it is likely to go on.
            let row = state.jobs.rows.at(job)?;
            let more = if row.state == JobState::EXITING {
                0
            } else {
                state.now.saturating_sub(row.started) / 8
            };
            rounds.unbook(state, job)?;
            rounds.book(state, job, state.now + more.max(1))?;
        }
        Ok(())
    }

    /// Wakes whatever the host's calls may have let in, and starts a pass over it.
    #[inline]
    fn take_in_news(&mut self) -> Result<()> {
        let News { reshaped, uncapped, recapped, freed, pool_freed, .. } =
            core::mem::take(&mut self.rounds.news);
        // Members are placed greedily, so whether a gang fits can turn on the score.
        let (known, lessons) = (&mut self.rounds.lessons, self.placer.lessons());
        let has_learned = core::mem::replace(known, lessons) != lessons;
        if has_learned {
            self.rounds.alarms.wake_all(Outlook::BLOCKED)?;
        }
        if reshaped {
            self.drop_reservation()?;
            self.rounds.alarms.wake_all(Outlook::BLOCKED)?;
            self.rounds.evictors.forget();
            self.rounds.hopeful_heads.fill(JobId::default());
        }
        if reshaped || recapped || uncapped {
            self.rounds.alarms.wake_all(Outlook::HELD)?;
        }
        if freed {
            self.rounds.alarms.wake_for_freed(self.state, pool_freed)?;
        }
        if reshaped || recapped || (has_learned && self.rounds.has_parked_gangs) {
            self.rounds.has_parked_gangs = false;
            self.recall(Place::PARKED)?;
        }
        if reshaped || freed || self.next_expiry().is_some_and(|time| time <= self.state.now) {
            self.recall(Place::BENCHED)?;
        }
        self.rounds.progress.claims_due |=
            (freed || reshaped) && self.rounds.backlog.first_at(Place::CLAIMING).is_some();
        self.restart();
        Ok(())
    }

    #[inline]
    fn restart(&mut self) {
        self.rounds.order.stamp += 1;
        (self.rounds.order.is_stale, self.rounds.progress.fits) = (true, None);
    }

    /// Puts the jobs on a list back in their queues.
    #[inline]
    fn recall(&mut self, place: Place) -> Result<()> {
        let mut next = self.rounds.backlog.first_at(place);
        while let Some(job) = next {
            next = self.rounds.backlog.after(job);
            if place != Place::PARKED || !caps::exceeds_alone(self.state, job)? {
                self.rounds.enqueue(self.state, job)?;
            }
        }
        Ok(())
    }

    /// When a benched job next stops avoiding a node.
    #[inline]
    fn next_expiry(&self) -> Option<u64> {
        self.rounds.backlog.first_at(Place::BENCHED).map(|_| self.rounds.avoidance.benched_until)
    }

    pub(super) fn drop_reservation(&mut self) -> Result<()> {
        self.rounds.reservation.clear()?;
        self.restart();
        self.rounds.alarms.wake_all(Outlook::HELD)
    }

    /// The job that has the best claim to the reservation: the most urgent head of a queue, and of
    /// those the one that has waited longest.
    #[inline]
    pub(super) fn claimant(&self) -> Result<Option<u32>> {
        for queue in self.rounds.backlog.queues_by_claim() {
            let head = self.rounds.backlog.head(queue)?.ok_or(Error::Internal)?;
            if caps::admit(self.state, queue, head, head)? {
                return Ok(Some(head));
            }
        }
        Ok(None)
    }

    /// Says whether the round is finished. A turn that fails has decided nothing, and comes again.
    #[inline]
    fn take_turns(&mut self, budget: u32, considered: &mut u32) -> Result<bool> {
        loop {
            if self.rounds.news.any {
                self.take_in_news()?;
            }
            if self.rounds.progress.claims_due {
                self.start_claiming_jobs()?;
                continue;
            }
            let (claimant, holder) = (self.claimant()?, self.rounds.reservation.holder);
            let is_kept = holder == claimant.map(|job| self.state.jobs.rows.id(job)).transpose()?;
            if holder.is_some() && (!is_kept || self.rounds.reservation.is_broken()) {
                self.drop_reservation()?;
            }
            let Some((job, evicts)) = self.next_job(claimant)? else {
                if self.rounds.settings.look_back > 0 && self.set_aside_hopeless_heads()? {
                    continue;
                }
                return Ok(true);
            };
            if !self.may_start() {
                return Ok(true);
            } else if *considered == budget {
                return Ok(false);
            }
            let start = self.rows.mark();
            let outcome = if evicts {
                self.consider_evicting(job, claimant)
            } else {
                self.consider(job, claimant)
            };
            outcome.inspect_err(|_| self.rows.truncate(start))?;
            if self.rounds.reservation.holder.is_some() && Some(job) == claimant {
                self.rounds.progress.holder_tried = self.rounds.order.stamp;
            }
            self.rounds.order.revision += 1;
            *considered += 1;
        }
    }

    /// The holder goes first, since room has stood idle for it. Says too whether the job may evict.
    #[inline]
    fn next_job(&mut self, claimant: Option<u32>) -> Result<Option<(u32, bool)>> {
        let rounds = &mut *self.rounds;
        if let Some(holder) = claimant.filter(|_| rounds.reservation.holder.is_some()) {
            let is_blocked = rounds.alarms.outlook(self.state.jobs.rows.at(holder)?.request())?
                == Outlook::BLOCKED;
            if !is_blocked && rounds.progress.holder_tried != rounds.order.stamp {
                return Ok(Some((holder, false)));
            }
            rounds.reservation.advance(self.state, &rounds.timeline)?;
        }
        Ok(self.next_turn()?.map(|turn| (turn.job, turn.evicts != 0)))
    }

    /// Whether the round's limit allows one more start.
    #[inline]
    pub(super) fn may_start(&mut self) -> bool {
        let (most, progress) = (self.rounds.settings.starts_max, &mut self.rounds.progress);
        let may = most == 0 || progress.starts < most;
        progress.is_limited |= !may;
        may
    }

    /// Ends the round, and says when the next is due.
    #[inline]
    fn finish(&mut self) -> Result<Option<u64>> {
        self.let_fresh_jobs_yield()?;
        self.rounds.progress.time = None;
        self.rounds.alarms.rest()?;
        let (rounds, soon) = (&*self.rounds, self.state.now + 1);
        let mut next = if rounds.progress.is_limited { soon } else { u64::MAX };
        let mut by = |time: Option<u64>| next = time.unwrap_or(u64::MAX).min(next);
        by(rounds.reservation.holder.map(|_| rounds.reservation.time));
        by(rounds.backlog.next_of_age(rounds.settings.ageing_ticks));
        by(self.next_expiry());
        by(self.next_eviction_try()?);
        Ok(Some(next.max(soon)).filter(|&time| time <= TIME_MAX))
    }
}
