//! When a blocked job will fit, if every running job ends at its time limit.

use super::Pass;
use super::alarms::{might_fit, might_hold};
use super::reservation::Seat;
use super::timeline::Timeline;
use crate::Result;
use crate::matching::{Extent, Tightest, fit, for_each_grant};
use crate::placement::{Placer, PlanOptions, Planner, Task};
use crate::state::{Placement, State, Trial};

/// A forecast touches so many nodes that, for a job up to this size, searching without the caches is
/// cheaper than having them all catch up.
const UNCACHED_MEMBERS_MAX: u32 = 64;

/// A place on the timeline, before which every job is lifted.
#[derive(Clone, Copy)]
struct Point {
    next: Option<u32>,
    time: u64,
    lifted: usize,
}

/// What is free of all pools.
fn pooled(state: &State<'_>) -> i64 {
    let pools = state.resources.rows.iter().filter(|row| row.spec.kind.is_pool());
    pools.fold(0, |sum, pool| sum.wrapping_add(pool.free))
}

impl Point {
    /// Lifts the jobs that end next, and says whether that might let a request in. `None` if there
    /// are no more.
    #[inline]
    fn step(
        &mut self,
        trial: &mut Trial<'_, '_, '_>,
        timeline: &Timeline<'_>,
        request: u32,
    ) -> Result<Option<bool>> {
        let Some(first) = self.next else { return Ok(None) };
        let (pooled_before, mut helps) = (pooled(trial.state), false);
        self.time = timeline.end(first)?;
        while let Some(job) = self.next
            && timeline.end(job)? == self.time
        {
            trial.lift_job(job)?;
            for member in trial.state.members(job)? {
                helps = helps
                    || might_hold(trial.state, trial.state.jobs.members.at(member)?.node, request)?;
            }
            self.next = timeline.after(job);
        }
        self.lifted = trial.lift_mark();
        Ok(Some(
            (helps || pooled(trial.state) != pooled_before) && might_fit(trial.state, request)?,
        ))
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
        let mut time = 0;
        while steps < stride
            && let Some(helps) = point.step(trial, timeline, task.job.request.slot())?
        {
            if helps {
                (steps, time) = (steps + 1, point.time);
            } else if steps == 0 {
                failed = point;
            }
        }
        if steps == 0 {
            return Ok(None);
        } else if !Planner::new(trial.state, placer, trial.rows, &mut PlanOptions::default(), task)?
            .plan_in_free_room()?
        {
            failed = point;
            stride = if has_fitted { (stride / 2).max(1) } else { stride.saturating_mul(2) };
        } else if steps == 1 && time == point.time {
            return Ok(Some(time));
        } else {
            trial.rows.truncate(start);
            trial.lower_to(failed.lifted)?;
            (stride, has_fitted) = ((steps / 2).max(1), true);
        }
    }
}

impl Pass<'_, '_, '_, '_> {
    /// When a job that does not fit now will, and with `reserve` promises it that room. `None` if
    /// it will not fit however many jobs end.
    pub(super) fn forecast(&mut self, job: u32, reserve: bool) -> Result<Option<u64>> {
        let (task, start) = (self.task(job)?, self.rows.mark());
        if Planner::new(self.state, self.placer, self.rows, self.options, task)?.never()?.is_some()
        {
            return Ok(None);
        }
        let request = self.state.requests.rows.at(task.job.request.slot())?;
        let (is_gang, is_elastic) = (request.size > 1, request.elastic.is_set());
        let is_small = request.size <= UNCACHED_MEMBERS_MAX;
        let time = self.avoiding(job, |pass| {
            let (mut trial, mut time) = (Trial::new(pass.state, pass.rows, false), None);
            // Members are placed greedily. A gang may happen to fit only by the cluster's own score,
            // or only when they take more.
            for (is_tried, is_muted, extent) in [
                (true, is_small, Extent::Minimum),
                (is_gang && is_small, false, Extent::Minimum),
                (is_gang && is_elastic, false, Extent::Preferred),
            ] {
                if is_tried && time.is_none() {
                    trial.reset()?;
                    trial.state.changes.is_muted = is_muted;
                    let task = Task { extent, ..task };
                    time = first_fit_time(&mut trial, pass.placer, &pass.rounds.timeline, task)?;
                }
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
        self.state.changes.is_muted = false;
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
