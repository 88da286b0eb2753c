//! One job's way through a replay: it starts, is resized or stopped, and finishes.

use bytemuck::{Pod, Zeroable};

use super::accounts::Fate;
use super::{Arrival, History, Outcome, Replay, ReplayOptions, Stint, StintEnd, Tables};
use crate::cluster::Cluster;
use crate::placement::PlanOptions;
use crate::state::{Grant, JobId, ONE, Placement, PlanBuffer, Victim};
use crate::{Error, Result};

/// A job that is stopped this often is given up, so that rules which evict in a loop still end.
pub const STOPS_MAX: u32 = 1000;

/// Shorter jobs count as this long in a bounded slowdown.
const RUN_SECONDS_MIN: u64 = 10;

/// A job that has arrived.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Run {
    pub id: JobId,
    /// When its present stint began.
    pub since: u64,
    /// The ticks that it takes at full size, and how many of those it had done at `since`.
    pub ticks: u64,
    pub done: u64,
    /// What no checkpoint has saved of its run time, and for how long it ran to save the rest.
    pub left: u64,
    pub saved: u64,
    /// 0 unless it is running.
    pub members: u32,
    pub full_size: u32,
}

impl Run {
    /// In ticks at full size.
    fn work_in(&self, stint: &Stint) -> u64 {
        (stint.end - stint.start).saturating_mul(stint.members.into())
            / u64::from(self.full_size.max(1))
    }
}

impl<'a> Replay<'a> {
    #[inline]
    fn arrival(&self, job: u32) -> Result<&'a Arrival> {
        self.trace.arrivals.get(job as usize).ok_or(Error::Internal)
    }

    #[inline]
    fn history(&mut self, job: u32) -> Result<&mut History> {
        self.histories.get_mut(job as usize).ok_or(Error::Internal)
    }

    #[inline(always)]
    pub(super) fn start(
        &mut self,
        cluster: &Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        (placements, grants): (&[Placement], &[Grant]),
    ) -> Result<()> {
        let (first, now) = (placements.first().ok_or(Error::Internal)?, self.now);
        let (job, speed) = (
            first.job_key as u32,
            placements.iter().fold(first.speed, |least, row| least.min(row.speed)),
        );
        let slowdown = match placements.len() > 1 && !cluster.levels().is_empty() {
            true => self.span(cluster, options, (job, placements))?,
            false => 1.0,
        };
        let (arrival, run) = (self.arrival(job)?, self.tables.runs.at_mut(job)?);
        run.ticks =
            if speed == 1.0 { run.left } else { libm::ceil(run.left as f64 / speed) as u64 };
        if slowdown > 1.0 {
            // Rounding up would make 111 of 100 times 1.1.
            run.ticks = (run.ticks as f64 * slowdown + 0.5) as u64;
        }
        (run.done, run.full_size) = (0, placements.len() as u32);
        let wait = now - arrival.submit - run.saved;
        let history = self.history(job)?;
        history.first_start = if history.starts == 0 { now } else { history.first_start };
        (history.start, history.node_key) = (now, first.node_key);
        (history.wait, history.starts) = (wait, history.starts + 1);
        self.waiting -= 1;
        self.begin_stint(job, placements.len() as u32)?;
        let grants = placements.iter().flat_map(|row| row.grants(grants).unwrap_or_default());
        self.tables.accounts.start(job, grants)
    }

    #[inline]
    fn begin_stint(&mut self, job: u32, members: u32) -> Result<()> {
        let run = self.tables.runs.at_mut(job)?;
        (run.since, run.members) = (self.now, members);
        let mut ticks = run.ticks.saturating_sub(run.done);
        if members < run.full_size {
            ticks = ticks.saturating_mul(run.full_size.into()).div_ceil(members.max(1).into());
            self.tables.on_list.push(&mut self.tables.shrunk, job)?;
        }
        self.tables.agenda.set(job, self.now.saturating_add(ticks))
    }

    #[inline]
    fn end_stint(
        &mut self,
        options: &mut ReplayOptions<'_>,
        job: u32,
        ended_by: StintEnd,
    ) -> Result<()> {
        let Tables { runs, agenda, on_list, shrunk, .. } = &mut self.tables;
        let run = runs.at_mut(job)?;
        let stint = Stint {
            arrival: job.into(),
            start: run.since,
            end: self.now,
            members: run.members,
            ended_by,
        };
        if let Some(observer) = options.observer.as_mut() {
            observer.stint(&stint);
        }
        if run.members < run.full_size {
            on_list.remove(shrunk, job)?;
        }
        if ended_by != StintEnd::Finished {
            run.done += run.work_in(&stint);
        }
        (run.since, run.members) = (self.now, 0);
        agenda.cancel(job)
    }

    #[inline]
    pub(super) fn end_those_due(
        &mut self,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
    ) -> Result<()> {
        while let Some((_, job)) = self.tables.agenda.first().filter(|&(time, _)| time <= self.now)
        {
            let run = *self.tables.runs.at(job)?;
            if run.members == 0 {
                self.exit(cluster, job)?;
            } else {
                self.end_stint(options, job, StintEnd::Finished)?;
                cluster.release(run.id)?;
                self.finish(job)?;
            }
        }
        Ok(())
    }

    /// An evicted job gives its room back.
    pub(super) fn exit(&mut self, cluster: &mut Cluster<'_>, job: u32) -> Result<()> {
        self.tables.agenda.cancel(job)?;
        cluster.confirm_exit(self.tables.runs.at(job)?.id)?;
        self.wait_again(cluster, job)
    }

    #[inline]
    fn finish(&mut self, job: u32) -> Result<()> {
        let (arrival, now, began) = (self.arrival(job)?, self.now, self.arrival(0)?.submit);
        let history = self.history(job)?;
        (history.end, history.outcome) = (now, Outcome::FINISHED);
        let (wait, summary) = (history.wait, &mut self.summary);
        let ran = now - arrival.submit - wait;
        (summary.finished, summary.span) = (summary.finished + 1, now - began);
        (summary.total_wait, summary.longest_wait) =
            (summary.total_wait.saturating_add(wait), summary.longest_wait.max(wait));
        let counted = ran.max(RUN_SECONDS_MIN * u64::from(self.settings.ticks_per_second));
        self.slowdowns += ((now - arrival.submit) as f64 / counted as f64).max(1.0);
        self.tables.estimates.learn(arrival.user, ran)?;
        let ticks = self.tables.runs.at(job)?.ticks;
        self.tables.accounts.end(job, arrival.job.queue.slot(), ticks, Fate::Useful)
    }

    pub(super) fn make_yield(
        &mut self,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        victim: &Victim,
    ) -> Result<()> {
        let (job, status) = (victim.key as u32, cluster.job(victim.job)?);
        if !victim.shrinks.is_set() {
            return self.note_eviction(cluster, options, job);
        }
        self.history(job)?.shrinks += 1;
        self.summary.shrinks += 1;
        // One confirmation covers all of a gang's rows, and one that is evicted as well needs none.
        if status.members > 0 && status.members < self.tables.runs.at(job)?.members {
            cluster.confirm_exit(victim.job)?;
            self.resize(options, job, status.members)?;
        }
        Ok(())
    }

    pub(super) fn note_eviction(
        &mut self,
        cluster: &Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        job: u32,
    ) -> Result<()> {
        self.history(job)?.evictions += 1;
        self.summary.evictions += 1;
        self.lose_run(cluster, options, job, StintEnd::Evicted)?;
        self.tables.agenda.set(job, self.now + self.settings.exit_ticks)
    }

    /// Takes in one row of the jobs that were on a node that failed.
    pub(super) fn lose_node(
        &mut self,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        victim: &Victim,
    ) -> Result<()> {
        let job = victim.key as u32;
        let members = self.tables.runs.at(job)?.members;
        if victim.shrinks.is_set() {
            let left = cluster.job(victim.job)?.members;
            return if left < members { self.resize(options, job, left) } else { Ok(()) };
        } else if members > 0 {
            self.lose_run(cluster, options, job, StintEnd::NodeLost)?;
        }
        match victim.exits.is_set() {
            true if members == 0 => return Ok(()),
            true if self.settings.exit_ticks > 0 => {
                return self.tables.agenda.set(job, self.now + self.settings.exit_ticks);
            }
            true => cluster.confirm_exit(victim.job)?,
            false => self.tables.agenda.cancel(job)?,
        }
        self.wait_again(cluster, job)
    }

    fn resize(&mut self, options: &mut ReplayOptions<'_>, job: u32, members: u32) -> Result<()> {
        self.end_stint(options, job, StintEnd::Resized)?;
        self.begin_stint(job, members)
    }

    pub(super) fn lose_run(
        &mut self,
        cluster: &Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        job: u32,
        ended_by: StintEnd,
    ) -> Result<()> {
        let (spec, now) = (&self.arrival(job)?.job, self.now);
        let unsaved_since = self.keep_checkpoint(options, job)?;
        self.end_stint(options, job, ended_by)?;
        self.history(job)?.lost += now - unsaved_since;
        let done = self.tables.runs.at(job)?.done;
        self.summary.lost_work +=
            done as f64 * cluster.lasting_cost(spec.request)? as f64 / ONE as f64;
        self.tables.accounts.end(job, spec.queue.slot(), done, Fate::Lost)
    }

    /// Counts the work that a job has saved, and says since when it has saved none. A resize is a
    /// checkpoint too.
    fn keep_checkpoint(&mut self, options: &mut ReplayOptions<'_>, job: u32) -> Result<u64> {
        let (spec, start) = (&self.arrival(job)?.job, self.history(job)?.start);
        let run = self.tables.runs.at_mut(job)?;
        let unsaved = (self.now - run.since).checked_rem(self.settings.checkpoint_ticks);
        let time = unsaved.filter(|_| spec.preemptible).map_or(start, |ticks| self.now - ticks);
        if time == start {
            return Ok(start);
        }
        let (members, ended_by) = (run.members, StintEnd::Checkpointed);
        let stint = Stint { arrival: job.into(), start: run.since, end: time, members, ended_by };
        if let Some(observer) = options.observer.as_mut() {
            observer.stint(&stint);
        }
        let done = run.done + run.work_in(&stint);
        let kept = u128::from(done) * u128::from(run.left) / u128::from(run.ticks.max(1));
        run.left = run.left.saturating_sub(kept as u64);
        (run.since, run.done, run.saved) = (time, 0, run.saved + (time - start));
        self.tables.accounts.end(job, spec.queue.slot(), done, Fate::Useful)?;
        Ok(time)
    }

    pub(super) fn wait_again(&mut self, cluster: &mut Cluster<'_>, job: u32) -> Result<()> {
        let now = self.now;
        let history = self.history(job)?;
        if history.starts < STOPS_MAX {
            self.waiting += 1;
            return Ok(());
        }
        (history.end, history.outcome) = (now, Outcome::ABANDONED);
        cluster.release(self.tables.runs.at(job)?.id)
    }

    /// Gives idle room back to the gangs that were shrunk, the earliest first.
    #[inline]
    pub(super) fn grow_back(
        &mut self,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<()> {
        let mut next = self.tables.shrunk.first.get().filter(|_| self.waiting == 0);
        let last = self.tables.shrunk.last.get();
        while let Some(job) = next {
            next = self.tables.on_list.after(job).filter(|_| Some(job) != last);
            let Run { id, members, full_size, .. } = *self.tables.runs.at(job)?;
            let mut size = full_size;
            while size > members {
                match cluster.plan_resize(
                    id,
                    size,
                    self.now,
                    &mut PlanOptions { never_evict: true, ..PlanOptions::default() },
                    rows,
                )? {
                    Ok(plan) => {
                        cluster.commit(&plan)?;
                        self.resize(options, job, size)?;
                        break;
                    }
                    Err(refusal) => size = (members + refusal.members_placed).min(size - 1),
                }
            }
        }
        Ok(())
    }
}
