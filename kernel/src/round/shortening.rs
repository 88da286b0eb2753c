//! Starting a job with less than its time limit, ahead of a window or a booking.

use super::Pass;
use super::decide::Planned;
use crate::Result;
use crate::calendar::{Span, planned_duration};
use crate::state::{Mark, Spec, TIME_MAX};

impl Pass<'_, '_, '_, '_> {
    /// Plans a waiting job to start now: with its own time limit, or else with one that it accepts.
    #[inline(always)]
    pub(super) fn plan_turn(&mut self, job: u32) -> Result<Planned> {
        let planned = self.plan_start(job, None)?;
        let may_shorten = planned.is_err() && self.state.jobs.rows.at(job)?.spec.time_limit_min > 0;
        Ok(if may_shorten && self.plan_shortened(job)? { Ok(()) } else { planned })
    }

    /// Plans for its least limit, and then gives it as long as that room stays free.
    #[cold]
    fn plan_shortened(&mut self, job: u32) -> Result<bool> {
        let (Spec { time_limit, time_limit_min, .. }, start) =
            (self.state.jobs.rows.at(job)?.spec, self.rows.mark());
        if self.plan_start_with(job, time_limit_min, None)?.is_err() {
            return Ok(false);
        }
        let [mut ticks, full] = [time_limit_min, time_limit]
            .map(|limit| planned_duration(limit, self.rows.since(start).placements));
        if ticks == full || self.could_last(job, start, full)? {
            return Ok(true);
        }
        let mut too_long = full.min(TIME_MAX + 1);
        while ticks + 1 < too_long {
            let middle = ticks.midpoint(too_long);
            if self.could_last(job, start, middle)? { ticks = middle } else { too_long = middle }
        }
        let placements = self.rows.placements.iter_mut().skip(start.placements);
        placements.for_each(|placement| placement.shortened_to = ticks);
        Ok(true)
    }

    /// Whether the plan from a mark on could run for some ticks, beside all holds and within its caps.
    fn could_last(&mut self, job: u32, planned: Mark, ticks: u64) -> Result<bool> {
        let (span, access) =
            (Span::lasting(self.state.now, ticks), self.state.jobs.rows.at(job)?.spec.access);
        let plan = self.rows.since(planned);
        Ok(self.rounds.calendar.obstacle(self.state, &plan, span, access)?.is_none()
            && self.excess_of_plan(job, planned, span.end)?.is_none())
    }
}
