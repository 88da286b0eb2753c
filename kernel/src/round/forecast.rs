//! When a blocked job will fit, if every running job ends at its time limit.

use super::Pass;
use super::alarms::might_fit;
use super::reservation::Seat;
use super::timeline::Timeline;
use crate::Result;
use crate::matching::{Extent, Tightest, fit, for_each_grant};
use crate::placement::{Placer, PlanOptions, Planner, Task};
use crate::state::{Placement, Trial};

/// A place on the timeline, before which every job is lifted.
#[derive(Clone, Copy)]
struct Point {
    next: Option<u32>,
    time: u64,
    lifted: usize,
}

impl Point {
    /// Lifts the jobs that end next. False if there are none.
    #[inline]
    fn step(&mut self, trial: &mut Trial<'_, '_, '_>, timeline: &Timeline<'_>) -> Result<bool> {
        let Some(first) = self.next else { return Ok(false) };
        self.time = timeline.end(first)?;
        while let Some(job) = self.next
            && timeline.end(job)? == self.time
        {
            trial.lift_job(job)?;
            self.next = timeline.after(job);
        }
        self.lifted = trial.lift_mark();
        Ok(true)
    }
}

/// Leaves the trial at the first time when the task fits, with its plan in the rows. A gang is
/// costly to try, so the steps double until it fits, and then halve.
fn first_fit_time<'a>(
    trial: &mut Trial<'_, 'a, '_>,
    placer: &mut Placer<'a>,
    timeline: &Timeline<'_>,
    task: Task,
) -> Result<Option<u64>> {
    let mut failed = Point { next: timeline.first(), time: 0, lifted: trial.lift_mark() };
    let (mut stride, mut has_fitted, start) = (1u32, false, trial.rows.mark());
    loop {
        let (mut point, mut steps) = (failed, 0);
        while steps < stride && point.step(trial, timeline)? {
            match might_fit(trial.state, task.job.request.slot())? {
                true => steps += 1,
                false => failed = point,
            }
        }
        if steps == 0 {
            return Ok(None);
        } else if !Planner::new(trial.state, placer, trial.rows, &mut PlanOptions::default(), task)?
            .plan_in_free_room()?
        {
            failed = point;
            stride = if has_fitted { (stride / 2).max(1) } else { stride.saturating_mul(2) };
        } else if steps == 1 {
            return Ok(Some(point.time));
        } else {
            trial.rows.truncate(start);
            trial.lower_to(failed.lifted)?;
            (stride, has_fitted) = (steps / 2, true);
        }
    }
}

impl Pass<'_, '_, '_, '_> {
    /// When a job that does not fit now will, and with `reserve` promises it that room. `None` if
    /// it will not fit however many jobs end.
    pub(super) fn forecast(&mut self, job: u32, reserve: bool) -> Result<Option<u64>> {
        let (task, start) = (Task { extent: Extent::Minimum, ..self.task(job)? }, self.rows.mark());
        if Planner::new(self.state, self.placer, self.rows, self.options, task)?.never()?.is_some()
        {
            return Ok(None);
        }
        let request = self.state.requests.rows.at(task.job.request.slot())?;
        let is_elastic_gang = request.size > 1 && request.elastic.is_set();
        let time = self.avoiding(job, |pass| {
            let mut trial = Trial::new(pass.state, pass.rows, false);
            let mut time = first_fit_time(&mut trial, pass.placer, &pass.rounds.timeline, task)?;
            // Members are placed greedily, and may happen to fit only when they take more.
            if time.is_none() && is_elastic_gang {
                trial.reset()?;
                let task = Task { extent: Extent::Preferred, ..task };
                time = first_fit_time(&mut trial, pass.placer, &pass.rounds.timeline, task)?;
            }
            if let Some(time) = time.filter(|_| reserve) {
                let reservation = &mut pass.rounds.reservation;
                (reservation.holder, reservation.time) =
                    (Some(trial.state.jobs.rows.id(job)?), time);
                for placement in trial.rows.placements.since(start.placements) {
                    reservation.promise(
                        trial.state,
                        placement,
                        trial.rows.grants_of(placement)?,
                    )?;
                }
            }
            Ok(time)
        });
        self.rows.truncate(start);
        time
    }

    /// Plans the holder in the seats that it was promised. Members are placed greedily, so a search
    /// can miss these when there is more room than was foreseen.
    pub(super) fn plan_as_promised(&mut self, task: Task) -> Result<bool> {
        let mut trial = Trial::new(self.state, self.rows, false);
        for &Seat { speed, slots, node, request: slot, member, alternative } in
            self.rounds.reservation.seats.iter()
        {
            let (first_grant, state, rows) =
                (trial.rows.grants.len(), &*trial.state, &mut *trial.rows);
            let request = self.placer.unpacker.open(state, slot)?;
            let Some(devices) = fit(state, node, &request, (Extent::Minimum, slots), &Tightest)?
            else {
                return trial.reset().map(|()| false);
            };
            for_each_grant(state, node, &request, (&devices, Extent::Minimum), |grant| {
                rows.push_grant(grant)
            })?;
            let placement = Placement {
                job_key: task.job.key,
                speed,
                member,
                alternative,
                ..state.placement_on(node, slot)?
            };
            rows.push_placement(placement, first_grant)?;
            trial.set_seated(trial.placements().end.wrapping_sub(1), true)?;
        }
        Ok(true)
    }
}
