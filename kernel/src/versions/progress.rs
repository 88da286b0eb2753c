//! When will a job finish?

use bytemuck::CheckedBitPattern;

use super::{Result, VersionsError};

/// What is known of a job's size and progress. Times are in the unit that `flops` counts by.
#[derive(Clone, Copy, Debug, Default, PartialEq, CheckedBitPattern)]
#[repr(C)]
pub struct JobProgress {
    /// The estimated operations of the whole job.
    pub operations: f64,
    /// Its version's speed.
    pub flops: f64,
    /// Multiplies the time that those two give. 0 means 1.
    pub correction: f64,
    /// How long it has run.
    pub elapsed: f64,
    /// The fraction that it last reported done.
    pub done: f64,
    /// How long it had run at that report. 0 means `elapsed`.
    pub elapsed_at_report: f64,
    /// The job's reports are exact, so that they alone decide.
    pub exact: bool,
    /// Zeros.
    pub reserved: [u8; 7],
}

impl JobProgress {
    /// The time until the job ends, never below 0. The estimate moves from what its FLOPS
    /// promise to what its reports show, as it advances.
    ///
    /// # Errors
    /// `BadProgress`.
    pub fn remaining(&self) -> Result<f64> {
        let Self { operations, flops, correction, elapsed, done, elapsed_at_report, .. } = *self;
        let promised = operations / flops * if correction == 0.0 { 1.0 } else { correction };
        let numbers = [operations, flops, correction, elapsed, done, elapsed_at_report, promised];
        if !numbers.iter().all(|number| (0.0..f64::INFINITY).contains(number)) {
            return Err(VersionsError::BadProgress);
        }
        let total = if done >= 1.0 {
            elapsed
        } else if elapsed == 0.0 {
            promised
        } else if done == 0.0 {
            // A silent job is taken to approach its end without reaching it.
            let assumed_done = -libm::expm1(-elapsed / promised);
            if assumed_done > 0.0 { elapsed / assumed_done } else { promised }
        } else {
            let shown = if elapsed_at_report == 0.0 { elapsed } else { elapsed_at_report } / done;
            let trusted = self.exact || elapsed > promised;
            if trusted { shown } else { done * shown + (1.0 - done) * promised }
        };
        Ok((total - elapsed).clamp(0.0, f64::MAX))
    }
}
