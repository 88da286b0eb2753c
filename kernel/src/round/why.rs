//! Why a job still waits, and when it could start.

use core::ffi::CStr;

use super::admission::Fit;
use super::backlog::Place;
use super::timeline::FOREVER;
use super::{Order, Pass, caps};
use crate::placement::Planner;
use crate::state::{JobState, Mark};
use crate::{Error, Result};

/// What keeps a job waiting. Of several, the first listed here is given.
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
    /// Its queue is at a cap.
    QueueCap,
    /// It is further back in its queue than rounds look.
    LookBack,
    /// It fits only where it has lately failed to start.
    FailedStart,
    /// There is no room, and it is first in line: no job that could delay it will be started.
    FirstInLine,
    /// There is no room.
    NoRoom,
    /// It fits, but could delay the job that is first in line.
    Reservation,
    /// It fits, and a round has not yet reached it.
    #[default]
    NextRound,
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
            Self::FirstInLine => c"it is first in line for room that is not yet free",
            Self::NoRoom => c"there is no room for it now",
            Self::Reservation => c"it could delay the job that is first in line",
            Self::NextRound => c"a round has not yet reached it",
        }
    }
}

/// Why a job waits. [`Cluster::explain`](crate::Cluster::explain) gives the numbers behind "never"
/// and "no room".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    /// The reason.
    pub reason: WaitReason,
    /// When it could start if running jobs end at their time limits and no other starts first,
    /// which for the first in line is a promise. `None` if no time limit settles that.
    pub expected_start: Option<u64>,
}

impl Pass<'_, '_, '_, '_> {
    /// Changes nothing that a round would see.
    pub fn why(mut self, job: u32) -> Result<Wait> {
        let unknown = |reason| Ok(Wait { reason, expected_start: None });
        let (row, place) = (*self.state.jobs.rows.at(job)?, self.rounds.backlog.place(job)?);
        match row.state {
            JobState::WAITING => self.rows.clear(),
            JobState::EXITING => return unknown(WaitReason::Exiting),
            JobState::CLAIMING => return unknown(WaitReason::VictimsExiting),
            _ => return Err(Error::WrongState),
        }
        let (task, head) = (self.task(job)?, self.rounds.backlog.head(row.queue())?.unwrap_or(job));
        if Planner::new(self.state, self.placer, self.rows, self.options, task)?.never()?.is_some()
        {
            return unknown(WaitReason::Never);
        }
        let fit = self.plan_in_free_room(job, false)?;
        if fit == Fit::OverCap
            || caps::exceeds_alone(self.state, job)?
            || !caps::admit(self.state, row.queue(), job, head)?
        {
            return unknown(WaitReason::QueueCap);
        } else if self.rounds.backlog.line_of(job)?.is_none()
            && !matches!(place, Place::PARKED | Place::BENCHED)
        {
            return unknown(WaitReason::LookBack);
        }
        let (claimant, now) = (self.claimant()?, self.state.now);
        let promised = self.promised_time(claimant)?;
        let (reason, time) = if fit == Fit::Yes {
            let is_long = promised.is_some()
                && claimant != Some(job)
                && self.outlasts_reservation(job, Some(Mark::default()))?;
            self.rows.clear();
            match is_long && self.plan_in_free_room(job, true)? == Fit::NoRoom {
                true => (WaitReason::Reservation, promised),
                false => (WaitReason::NextRound, Some(now)),
            }
        } else if let Some(expiry) = self.rounds.avoidance.next_expiry(self.state, job)?
            && Planner::new(self.state, self.placer, self.rows, self.options, task)?
                .plan_in_free_room()?
        {
            (WaitReason::FailedStart, Some(expiry))
        } else if claimant == Some(job) && promised.is_some() {
            (WaitReason::FirstInLine, promised)
        } else {
            // Until a job tries to pass it there is no reservation. Meanwhile a fairer job may take
            // the room, and a search for a gang may come out another way.
            let is_first = claimant == Some(job)
                && self.state.requests.rows.at(row.request())?.size == 1
                && (self.rounds.settings.order == Order::Submission
                    || self.state.queues.rows.len() == 1);
            (
                if is_first { WaitReason::FirstInLine } else { WaitReason::NoRoom },
                self.forecast(job, false)?,
            )
        };
        Ok(Wait {
            reason,
            expected_start: time.filter(|&time| time < FOREVER).map(|time| time.max(now)),
        })
    }

    /// The time of the reservation, if the next round will keep it.
    fn promised_time(&mut self, claimant: Option<u32>) -> Result<Option<u64>> {
        let rounds = &mut *self.rounds;
        let is_kept = claimant.is_some()
            && rounds.reservation.holder
                == claimant.map(|job| self.state.jobs.rows.id(job)).transpose()?;
        Ok((is_kept && !rounds.news.reshaped && !rounds.reservation.is_broken())
            .then_some(rounds.reservation.time))
    }
}
