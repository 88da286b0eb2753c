//! How much work is each step, and how fast is each worker?
//!
//! A duration is work over speed, so in logarithms it is a difference, and both sides come from a
//! least-squares fit to each step's latest results. Newer results weigh more, which follows slow
//! drift. A sudden change shows as a result far outside the usual noise: it is put down to the
//! worker if all of the worker's results agree, and otherwise to the step.

use core::num::NonZeroU32;

use bytemuck::{Pod, Zeroable};
use libm::{exp2f, expf, logf};

use super::speed::SpeedBelief;
use crate::Result;
use crate::storage::{Column, tables};

/// How many results of a step are kept.
const DEPTH: usize = 8;
/// A fit starts from the last one, so it seldom needs this many sweeps.
const SWEEPS_MAX: u32 = 12;
/// A fit is done when no log speed moves by more than this in a sweep.
const TOLERANCE: f32 = 0.004;
/// A result is a surprise if it is off by this many times the mean error, and by a quarter.
const SURPRISE_ERRORS: f32 = 5.0;
const SURPRISE_MIN: f32 = 0.223;
/// Keeps every product and sum of a plan finite and above zero.
const LOG_WORK_MAX: f32 = 45.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Timing {
    /// The log duration plus the worker's `shift` at the time.
    log_ticks: f32,
    worker: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StepHistory {
    /// The newest first.
    timings: [Timing; DEPTH],
    log_work: f32,
    len: u8,
    /// How many of the timings came after the last fit.
    fresh: u8,
    is_listed: u8,
    is_surprising: u8,
}

impl StepHistory {
    #[inline(always)]
    fn timings(&self) -> impl Iterator<Item = &Timing> {
        self.timings.iter().take(self.len.into())
    }
}

tables! {
    pub(super) struct History<'a>(size: (u32, u32)) {
        steps: Column<'a, StepHistory> = size.0 as usize,
        workers: Column<'a, SpeedBelief> = size.1 as usize,
        /// The steps with a result since the last fit, which are all that the next one reads.
        recent: Column<'a, u32> = size.0 as usize,
        ;
        recent_len: usize,
        worker_bound: usize,
        /// By the age of a timing.
        weights: [f32; DEPTH],
        /// The mean over the steps of the last fit.
        work_mean: Option<f32>,
        surprise_min: Option<f32>,
        error_count: u64,
        error_size_sum: f64,
    }
}

impl History<'_> {
    pub fn set_half_life(&mut self, half_life: NonZeroU32) {
        for (age, weight) in self.weights.iter_mut().enumerate() {
            *weight = exp2f(-(age as f32) / half_life.get() as f32);
        }
    }

    #[inline]
    pub fn work(&self, step: u32) -> Option<f32> {
        let step = self.steps.get(step as usize).filter(|step| step.len > 0)?;
        Some(expf(step.log_work.clamp(-LOG_WORK_MAX, LOG_WORK_MAX)))
    }

    #[inline]
    pub fn work_or_mean(&self, step: u32) -> f32 {
        self.work(step).or(self.work_mean).unwrap_or(1.0)
    }

    pub fn speed(&self, worker: u32) -> Result<f32> {
        Ok(expf(self.workers.at(worker)?.log_speed()))
    }

    /// Starts a new machine at a guessed speed.
    pub fn introduce(&mut self, worker: u32, speed: f32) -> Result<()> {
        self.worker_bound = self.worker_bound.max(worker as usize + 1);
        self.workers.at_mut(worker)?.restart(logf(speed));
        Ok(())
    }

    pub fn forget(&mut self, step: u32) -> Result<()> {
        let step = self.steps.at_mut(step)?;
        *step = StepHistory { is_listed: step.is_listed, ..Zeroable::zeroed() };
        Ok(())
    }

    #[inline]
    pub fn record(&mut self, number: u32, worker_number: u32, duration_ticks: u64) -> Result<()> {
        let (step, worker) = (self.steps.at_mut(number)?, self.workers.at_mut(worker_number)?);
        let log_ticks = logf(duration_ticks.max(1) as f32) + worker.shift;
        worker.note_run();
        step.is_surprising = 0;
        if step.len == 0 {
            step.log_work = log_ticks + worker.fitted;
        } else if worker.is_proven() {
            let error = log_ticks + worker.fitted - step.log_work;
            let is_surprising = self.surprise_min.is_some_and(|least| error.abs() > least);
            step.is_surprising = is_surprising.into();
            worker.note_error(error, is_surprising);
            self.error_count += 1;
            self.error_size_sum += f64::from(error.abs());
        }
        step.timings.copy_within(..DEPTH - 1, 1);
        step.timings[0] = Timing { log_ticks, worker: worker_number };
        step.len = (step.len + 1).min(DEPTH as u8);
        step.fresh = (step.fresh + 1).min(DEPTH as u8);
        if core::mem::replace(&mut step.is_listed, 1) == 0 {
            *self.recent.at_mut(self.recent_len as u32)? = number;
            self.recent_len += 1;
        }
        Ok(())
    }

    /// Learns from the results since the last fit, and passes on the work of each of their steps.
    pub fn fit(
        &mut self,
        is_present: impl Fn(u32) -> bool,
        mut each_work: impl FnMut(f32),
    ) -> Result<()> {
        self.absorb_surprises()?;
        self.guess_unproven_speeds()?;
        for _ in 0..SWEEPS_MAX {
            if self.sweep()? <= TOLERANCE {
                break;
            }
        }
        let (mut work_total, mut count) = (0.0, 0u32);
        for &number in self.recent.span(0, core::mem::take(&mut self.recent_len))? {
            let step = self.steps.at_mut(number)?;
            (step.fresh, step.is_listed, step.is_surprising) = (0, 0, 0);
            if step.len > 0 {
                step.log_work = log_work(step, &self.workers, &self.weights)?;
            }
            if let Some(work) = self.work(number) {
                each_work(work);
                work_total += f64::from(work);
                count += 1;
            }
        }
        if count > 0 {
            self.work_mean = Some((work_total / f64::from(count)) as f32);
        }
        self.reconsider_unused_workers(is_present)
    }

    /// Shifts the workers whose speed has jumped, and drops the past of steps whose work has.
    fn absorb_surprises(&mut self) -> Result<()> {
        self.workers
            .span_mut(0, self.worker_bound)?
            .iter_mut()
            .for_each(SpeedBelief::absorb_surprises);
        for &number in self.recent.span(0, self.recent_len)? {
            let step = self.steps.at_mut(number)?;
            for timing in step.timings.iter_mut().take(step.fresh.into()) {
                timing.log_ticks += self.workers.at(timing.worker)?.jump;
            }
            let newest = step.timings[0];
            let error = newest.log_ticks + self.workers.at(newest.worker)?.fitted - step.log_work;
            if step.is_surprising != 0 && Some(error.abs()) > self.surprise_min {
                step.len = 1;
            }
        }
        if self.error_count > 0 {
            let error_mean = (self.error_size_sum / self.error_count as f64) as f32;
            self.surprise_min = Some(SURPRISE_MIN.max(SURPRISE_ERRORS * error_mean));
            (self.error_count, self.error_size_sum) = (0, 0.0);
        }
        Ok(())
    }

    fn guess_unproven_speeds(&mut self) -> Result<()> {
        let (mut log_work_total, mut count) = (0.0, 0u32);
        for &number in self.recent.span(0, self.recent_len)? {
            let step = self.steps.at(number)?;
            if step.len == 1 {
                let worker = self.workers.at_mut(step.timings[0].worker)?;
                let log_work = step.timings[0].log_ticks + worker.fitted;
                worker.weigh(log_work, 1.0);
                log_work_total += f64::from(log_work);
                count += 1;
            }
        }
        let log_work_mean = (log_work_total / f64::from(count.max(1))) as f32;
        for worker in self.workers.span_mut(0, self.worker_bound)? {
            worker.guess(log_work_mean);
        }
        Ok(())
    }

    /// Fits the work to the speeds, then the speeds to the work. Returns the largest change.
    fn sweep(&mut self) -> Result<f32> {
        for &number in self.recent.span(0, self.recent_len)? {
            let step = self.steps.at(number)?;
            // A lone timing fits any speed.
            if step.len > 1 {
                let log_work = log_work(step, &self.workers, &self.weights)?;
                for (timing, weight) in step.timings().zip(self.weights) {
                    let worker = self.workers.at_mut(timing.worker)?;
                    worker.weigh(log_work - timing.log_ticks - worker.fitted, weight);
                }
            }
        }
        let workers = self.workers.span_mut(0, self.worker_bound)?;
        Ok(workers.iter_mut().map(SpeedBelief::correct).fold(0.0, f32::max))
    }

    fn reconsider_unused_workers(&mut self, is_present: impl Fn(u32) -> bool) -> Result<()> {
        let workers = self.workers.span_mut(0, self.worker_bound)?;
        let (total, count) = (workers.iter().filter(|worker| worker.has_run()))
            .fold((0.0, 0u32), |(total, count), worker| (total + worker.log_speed(), count + 1));
        for (worker, number) in workers.iter_mut().zip(0..).filter(|_| count > 0) {
            worker.end_fit(is_present(number), total / count as f32);
        }
        Ok(())
    }
}

/// The weighted mean of what a step's timings say, of which it has at least one.
#[inline(always)]
fn log_work(
    step: &StepHistory,
    workers: &Column<'_, SpeedBelief>,
    weights: &[f32; DEPTH],
) -> Result<f32> {
    let (mut sum, mut weight_total) = (0.0, 0.0);
    for (timing, weight) in step.timings().zip(weights) {
        sum += weight * (timing.log_ticks + workers.at(timing.worker)?.fitted);
        weight_total += weight;
    }
    Ok(sum / weight_total)
}
