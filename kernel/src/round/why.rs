//! Why a job still waits, and when it could start. The answers come from the steps of `decide`.

use core::ffi::CStr;

use super::Pass;
use super::caps::Excess;
use super::decide::Cause;
use crate::backlog::Phase;
use crate::calendar::{FOREVER, NEVER, Span, Terms};
use crate::matching::{Causes, Condition};
use crate::placement::{DomainRoom, Planner};
use crate::state::{JobState, Mark, Measure, Owner, Place, WHOLE, column};
use crate::{Error, Result};

/// What keeps a job waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum WaitReason {
    /// It was evicted, and the host has not yet confirmed its exit.
    Exiting,
    /// It has been given the room of jobs that have not yet exited.
    VictimsExiting,
    /// It would not fit even if nothing ran.
    Never,
    /// It, or a job ahead of it, would pass a cap of its queue or of one above that.
    QueueCap,
    /// It is further back in its queue than rounds look.
    LookBack,
    /// It fits only where it has lately failed to start.
    FailedStart,
    /// It has a booking: no job that could delay it will be started.
    FirstInLine,
    /// There is no room.
    NoRoom,
    /// It fits, but could delay a job that has a booking.
    Reservation,
    /// It fits, and a round has not yet reached it.
    #[default]
    NextRound,
    /// It fits, but its time limit would carry it into a window that it may not use.
    Window,
    /// The host holds it.
    Held,
    /// Its begin time has not come.
    BeginTime,
    /// It, or a job ahead of it, would pass a limit.
    Limit,
}

impl WaitReason {
    /// The reason, as a sentence without its full stop.
    pub const fn message(self) -> &'static CStr {
        match self {
            Self::Exiting => c"it was evicted and has not yet exited",
            Self::VictimsExiting => c"the jobs that it evicted have not yet exited",
            Self::Never => c"it would not fit even on an empty cluster",
            Self::QueueCap => c"its queue is at a cap",
            Self::LookBack => c"it is further back in its queue than rounds look",
            Self::FailedStart => c"it fits only where it has lately failed to start",
            Self::FirstInLine => c"it has booked room that is not yet free",
            Self::NoRoom => c"there is no room for it now",
            Self::Reservation => c"it could delay a job that has a booking",
            Self::NextRound => c"a round has not yet reached it",
            Self::Window => c"its time limit would run into a window that it may not use",
            Self::Limit => c"a limit holds it",
            Self::Held => c"it is held",
            Self::BeginTime => c"its begin time has not come",
        }
    }
}

/// What a job would pass: a limit, a cap, a pool's size, or what the node that comes
/// nearest has. Devices are counted in thousandths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shortage {
    /// What is counted.
    pub measure: Measure,
    /// The resource, if the measure has one.
    pub resource: u32,
    /// How much there is.
    pub limit: u64,
    /// How much of that is taken. Against a cap or limit, bookings count too.
    pub used: u64,
    /// How much the job needs: in all against a cap or limit, and otherwise for one member.
    pub asked: u64,
}

/// Why a job waits. [`Cluster::explain`](crate::Cluster::explain) says more about "never" and "no
/// room".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    /// The reason.
    pub reason: WaitReason,
    /// When it could start if running jobs end at their time limits and no other starts first,
    /// which for a job with a booking is a promise. Behind another job's booking, it is when that
    /// job starts. `None` if no time limit settles that.
    pub expected_start: Option<u64>,
    /// What there is too little of.
    pub shortage: Option<Shortage>,
    /// The key of the job that it waits for: one that has a booking, is ahead of it under a cap, is
    /// the last in view, or has yet to exit.
    pub other_job: Option<u64>,
    /// The key of a window that is in its way.
    pub window: Option<u64>,
    /// The key of the limit that holds it.
    pub limit: Option<u64>,
    /// The key of the queue whose cap holds it.
    pub queue: Option<u64>,
    /// What its topology leaves room for, if that is too little.
    pub domain: Option<DomainRoom>,
}

impl From<Excess> for Shortage {
    fn from(Excess { bound, used, asked }: Excess) -> Self {
        let resource = if bound.measure.has_resource() { bound.resource } else { 0 };
        Self { measure: bound.measure, resource, limit: bound.max, used, asked }
    }
}

impl Wait {
    fn of(reason: WaitReason, expected_start: Option<u64>) -> Self {
        Self { reason, expected_start, ..Self::default() }
    }
}

impl Pass<'_, '_, '_, '_> {
    /// Changes nothing that a round would see.
    pub fn why(mut self, job: u32) -> Result<Wait> {
        match self.state.jobs.rows.at(job)?.state() {
            JobState::WAITING => self.rows.clear(),
            JobState::EXITING => return Ok(Wait::of(WaitReason::Exiting, None)),
            JobState::CLAIMING => return self.why_claiming(job),
            _ => return Err(Error::WrongState),
        }
        let (ticket, now) = (self.rounds.backlog.ticket(job)?, self.state.now);
        match ticket.phase() {
            Phase::HELD => return Ok(Wait::of(WaitReason::Held, None)),
            Phase::DEFERRED if ticket.begin() > now => {
                return Ok(Wait::of(WaitReason::BeginTime, Some(ticket.begin())));
            }
            Phase::DEFERRED => return Ok(Wait::of(WaitReason::NextRound, None)),
            _ => {}
        }
        self.rounds.calendar.advance(self.state)?;
        self.file_jobs()?;
        let wait = self.as_seen_by(job, |pass| pass.why_waiting(job));
        self.rounds.calendar.focus(self.state, None)?;
        let wait = wait?;
        Ok(Wait {
            expected_start: wait
                .expected_start
                .filter(|&time| time < FOREVER)
                .map(|time| time.max(now)),
            ..wait
        })
    }

    fn key_of(&self, job: u32) -> Result<Option<u64>> {
        Ok(Some(self.state.jobs.rows.at(job)?.spec.key))
    }

    fn why_claiming(&self, job: u32) -> Result<Wait> {
        let state = &*self.state;
        let nodes = |job| {
            state
                .members(job)
                .into_iter()
                .flatten()
                .filter_map(|member| Some(state.jobs.members.at(member).ok()?.node))
        };
        let exiting = || self.rounds.backlog.jobs_in(Phase::EXITING);
        let other = exiting()
            .find(|&other| nodes(other).any(|node| nodes(job).any(|own| own == node)))
            .or(exiting().next());
        Ok(Wait {
            other_job: other.map_or(Ok(None), |other| self.key_of(other))?,
            ..Wait::of(WaitReason::VictimsExiting, None)
        })
    }

    fn why_waiting(&mut self, job: u32) -> Result<Wait> {
        let (ticket, task) = (*self.rounds.backlog.ticket(job)?, self.task(job)?);
        if ticket.phase() == Phase::HOPELESS {
            let is_never = Planner::new(self.state, self.placer, self.rows, self.options, task)?
                .never()?
                .is_some();
            return match self.excess_alone(job)?.filter(|_| !is_never) {
                Some(excess) => self.explain_cause(job, Cause::Cap(job, excess)),
                None => self.short_of_room(
                    job,
                    if is_never { WaitReason::Never } else { WaitReason::NoRoom },
                    None,
                ),
            };
        }
        let promise = ticket
            .booking()
            .map(|entry| self.rounds.calendar.entry(entry).map(|entry| entry.terms.span.start))
            .transpose()?;
        let barrier = match promise {
            None => self.out_of_view(job, true)?.or(self.barrier(job, true)?),
            Some(_) => None,
        };
        let planned = self.plan_turn(job)?;
        self.rows.clear();
        let cause = match (planned, barrier) {
            (_, Some(cause @ (Cause::LookBack | Cause::Cap(..) | Cause::CapKept(..))))
            | (Ok(()), Some(cause)) => cause,
            (Ok(()), None) if promise.is_none_or(|time| time <= task.now) => {
                return Ok(Wait::of(WaitReason::NextRound, Some(task.now)));
            }
            (Ok(()), None) => return Ok(Wait::of(WaitReason::FirstInLine, promise)),
            (Err(cause), _) => cause,
        };
        if let Some(expiry) = self
            .rounds
            .avoidance
            .expiry_after(self.state, job, task.now)?
            .filter(|_| matches!(cause, Cause::NoRoom))
            && Planner::new(self.state, self.placer, self.rows, self.options, task)?
                .plan_in_free_room()?
        {
            return Ok(Wait::of(WaitReason::FailedStart, Some(expiry)));
        } else if promise.is_some() {
            let wait = if matches!(cause, Cause::NoRoom) {
                self.short_of_room(job, WaitReason::NoRoom, None)?
            } else {
                self.explain_cause(job, cause)?
            };
            return Ok(Wait { reason: WaitReason::FirstInLine, expected_start: promise, ..wait });
        }
        let excess = self
            .excess_of_least(job)?
            .filter(|_| matches!(cause, Cause::NoRoom | Cause::Kept(..) | Cause::Behind(_)));
        self.explain_cause(job, excess.map_or(cause, |excess| Cause::Cap(job, excess)))
    }

    /// The booking or window that a job would run into first, if it took what is free now.
    fn first_in_the_way(
        &mut self,
        job: u32,
        mut place: Place,
        mut span: Span,
    ) -> Result<Option<Terms>> {
        let (task, mut clear_until) = (self.task(job)?, span.start);
        let is_planned = self.plan_in_room_for(job, task, 0, None)?;
        while is_planned && clear_until + 1 < span.end {
            let shorter = Span { end: clear_until.midpoint(span.end), ..span };
            let plan = self.rows.since(Mark::default());
            match self.rounds.calendar.obstacle(self.state, &plan, shorter, task.job.access)? {
                Some(own) => (place, span) = (own, shorter),
                None => clear_until = shorter.end,
            }
        }
        self.rows.clear();
        let (calendar, moment) = (&self.rounds.calendar, Span { start: clear_until, ..span });
        Ok(calendar.keeper(place, moment)?.or(calendar.keeper(place, span)?).copied())
    }

    fn explain_cause(&mut self, job: u32, cause: Cause) -> Result<Wait> {
        let calendar = &self.rounds.calendar;
        let keeper = match cause {
            Cause::LookBack => {
                let last =
                    self.rounds.backlog.last_in_view(self.state.jobs.rows.at(job)?.queue())?;
                return Ok(Wait {
                    other_job: last.map_or(Ok(None), |last| self.key_of(last))?,
                    ..Wait::of(WaitReason::LookBack, None)
                });
            }
            Cause::Cap(first, excess) | Cause::CapKept(first, excess) => {
                let other_job = self.key_of(first)?.filter(|_| first != job);
                let wait = match excess.bound.owner {
                    Owner::Limit(limit) => Wait {
                        limit: Some(self.state.limits.rows.at(limit)?.key),
                        ..Wait::of(WaitReason::Limit, None)
                    },
                    Owner::Queue(queue) => Wait {
                        queue: Some(self.state.queues.rows.at(queue)?.key),
                        ..Wait::of(WaitReason::QueueCap, None)
                    },
                };
                return Ok(Wait { shortage: Some(excess.into()), other_job, ..wait });
            }
            Cause::Behind(first) => match self.rounds.backlog.ticket(first)?.booking() {
                Some(entry) => Some(calendar.entry(entry)?.terms),
                None => {
                    return Ok(Wait {
                        other_job: self.key_of(first)?,
                        ..Wait::of(WaitReason::Reservation, None)
                    });
                }
            },
            Cause::Kept(place, span) => self.first_in_the_way(job, place, span)?,
            _ => None,
        };
        if let Some(booking) = keeper.filter(|terms| !terms.job.is_none()) {
            return Ok(Wait {
                other_job: Some(booking.key),
                ..Wait::of(WaitReason::Reservation, Some(booking.span.start))
            });
        }
        let time = self.plan_earliest(job, NEVER)?.map(|span| span.start);
        match keeper {
            Some(window) => {
                Ok(Wait { window: Some(window.key), ..Wait::of(WaitReason::Window, time) })
            }
            None => self.short_of_room(job, WaitReason::NoRoom, time),
        }
    }

    /// With the numbers of the node that comes nearest, if that lacks an amount or a device.
    fn short_of_room(&mut self, job: u32, reason: WaitReason, time: Option<u64>) -> Result<Wait> {
        let (task, mut causes) = (self.task(job)?, Causes::default());
        self.rows.clear();
        let (_, domain) = Planner::new(self.state, self.placer, self.rows, self.options, task)?
            .explain(&mut causes, reason == WaitReason::Never)?;
        let shortage = causes.nearest.filter(|_| domain.is_none()).and_then(|miss| {
            let (place, unit) = match miss.cause.condition {
                Condition::Amount => (Place::of(miss.node.slot()), 1),
                Condition::Need => (Place::of(miss.node.slot()), WHOLE.into()),
                Condition::Pool => (Place::POOLS, 1),
                _ => return None,
            };
            let (resource, limit) = (
                miss.cause.resource,
                self.state.empty_room(place, column(miss.cause.resource)) as u64,
            );
            Some(Shortage {
                measure: Measure::Amount,
                resource,
                limit,
                used: limit.saturating_sub(miss.available * unit),
                asked: miss.cause.needed * unit,
            })
        });
        Ok(Wait { shortage, domain, ..Wait::of(reason, time) })
    }
}
