//! What is believed of one worker's speed, and the evidence that would change it.

use core::f32::consts::LN_2;

use bytemuck::{Pod, Zeroable};

/// Keeps every product and sum of a plan finite and above zero.
const LOG_SPEED_MAX: f32 = 14.0;
/// A speed has changed once this many results in a row surprise in the same direction.
const STREAK_MIN: u32 = 2;
/// With this many first-time steps, half of their difference from the mean is put down to speed.
const GUESS_HALF_COUNT: f32 = 10.0;
/// A worker that is given no step for this many fits gets the benefit of the doubt. Each time
/// that it turns out to be slow after all, the wait grows fourfold.
const PATIENCE_FITS: u32 = 12;
/// How much the benefit of the doubt grows with each further fit.
const BENEFIT_PER_FIT: f32 = 0.4;

/// All values are logarithms. The speed is `fitted + shift + benefit`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SpeedBelief {
    pub fitted: f32,
    /// Takes the sudden changes, so that timings from before them stay true of their steps.
    pub shift: f32,
    /// The change of shift that the timings since the last fit have yet to be told of.
    pub jump: f32,
    benefit: f32,
    /// Accumulators of one pass over the timings.
    sum: f32,
    weight: f32,
    /// It has run a step with other timings to compare.
    is_proven: u16,
    has_run: u16,
    /// How many results in a row were surprisingly slow, or if negative, fast.
    streak: i32,
    /// The results since the last fit that could be compared with a prediction.
    error_count: u32,
    error_sum: f32,
    unused_fits: u32,
    failed_trials: u32,
}

impl SpeedBelief {
    pub fn log_speed(&self) -> f32 {
        (self.fitted + self.shift + self.benefit).clamp(-LOG_SPEED_MAX, LOG_SPEED_MAX)
    }

    /// Starts again at a guess, leaving the timings under this worker's number valid.
    pub fn restart(&mut self, log_speed: f32) {
        *self = Self { fitted: self.fitted, shift: log_speed - self.fitted, ..Self::zeroed() };
    }

    pub fn is_proven(&self) -> bool {
        self.is_proven != 0
    }

    pub fn has_run(&self) -> bool {
        self.has_run != 0
    }

    #[inline]
    pub fn note_run(&mut self) {
        self.has_run = 1;
    }

    /// Notes by how much a step took longer than predicted.
    #[inline]
    pub fn note_error(&mut self, error: f32, is_surprising: bool) {
        self.streak = match (is_surprising, error > 0.0) {
            (false, _) => 0,
            (true, true) => self.streak.max(0).saturating_add(1),
            (true, false) => self.streak.min(0).saturating_sub(1),
        };
        self.error_count = self.error_count.saturating_add(1);
        self.error_sum += error;
    }

    /// Changes the speed at a stroke if every result since the last fit says so.
    pub fn absorb_surprises(&mut self) {
        let count = core::mem::take(&mut self.error_count);
        let error_mean = core::mem::take(&mut self.error_sum) / count.max(1) as f32;
        let has_passed_trial = self.benefit > 0.0 && self.streak < 0;
        self.jump = 0.0;
        if count == 0 || self.streak.unsigned_abs() < count {
            return;
        }
        if self.streak.unsigned_abs() >= STREAK_MIN || has_passed_trial {
            self.jump = -error_mean;
            self.shift += self.jump;
            (self.streak, self.benefit, self.failed_trials) = (0, 0.0, 0);
        } else if self.streak > 0 {
            // One slow result could be the step's fault. Left alone the pair would meet in every
            // cycle, so the worker drops far enough for the step to go elsewhere.
            self.shift -= error_mean.min(LN_2);
        }
    }

    /// Adds to the evidence of this pass.
    #[inline(always)]
    pub fn weigh(&mut self, value: f32, weight: f32) {
        self.sum += weight * value;
        self.weight += weight;
    }

    /// Ends a pass that weighed the log work of first-time steps. Until steps have moved, a worker
    /// whose steps took long is more likely slow; acting on that is also what makes them move.
    pub fn guess(&mut self, log_work_mean: f32) {
        if !self.is_proven() {
            let excess = self.sum - log_work_mean * self.weight;
            self.fitted -= excess / (self.weight + GUESS_HALF_COUNT);
        }
        (self.sum, self.weight) = (0.0, 0.0);
    }

    /// Ends a pass that weighed the errors of the fitted speed, and returns the size of the change.
    pub fn correct(&mut self) -> f32 {
        if self.weight == 0.0 {
            return 0.0;
        }
        let change = self.sum / self.weight;
        self.fitted += change;
        (self.sum, self.weight, self.is_proven) = (0.0, 0.0, 1);
        change.abs()
    }

    /// A worker that is thought too slow for any step could never show that it has recovered. So
    /// its speed creeps up, at most to that of the others, until it is tried.
    pub fn end_fit(&mut self, is_present: bool, log_speed_of_others: f32) {
        if core::mem::take(&mut self.has_run) != 0 {
            self.failed_trials = (self.failed_trials + u32::from(self.benefit > 0.0)).min(10);
            (self.benefit, self.unused_fits) = (0.0, 0);
        } else if is_present {
            self.unused_fits = self.unused_fits.saturating_add(1);
            let overdue =
                self.unused_fits.saturating_sub(PATIENCE_FITS << (2 * self.failed_trials));
            let gap = log_speed_of_others - self.fitted - self.shift;
            self.benefit = (BENEFIT_PER_FIT * overdue as f32).min(gap).max(0.0);
        }
    }
}
