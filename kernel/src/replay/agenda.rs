//! When each running job finishes, or each evicted one exits.

use crate::storage::{Column, Heap, tables};
use crate::{Error, Result};

/// The time of a job with no event.
const NEVER: u64 = 0;

tables! {
    pub(super) struct Agenda<'a>(jobs: usize) {
        /// Each job's time, plus one.
        times: Column<'a, u64> = jobs,
        /// Times as above, and jobs. An event that is cancelled stays until it comes first.
        events: Heap<'a, [u64; 2]> = jobs.saturating_add(jobs / 4),
    }
}

impl Agenda<'_> {
    #[inline]
    pub fn set(&mut self, job: u32, time: u64) -> Result<()> {
        let time = time.saturating_add(1);
        *self.times.at_mut(job)? = time;
        if self.events.push([time, job.into()]).is_none() {
            self.events.clear();
            for (job, &time) in (0..).zip(self.times.iter()).filter(|(_, time)| **time != NEVER) {
                self.events.push([time, job]).ok_or(Error::Internal)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn cancel(&mut self, job: u32) -> Result<()> {
        *self.times.at_mut(job)? = NEVER;
        while let Some([time, job]) = self.events.least()
            && *self.times.at(job as u32)? != time
        {
            self.events.remove_least();
        }
        Ok(())
    }

    /// The first event's time and job.
    #[inline(always)]
    pub fn first(&self) -> Option<(u64, u32)> {
        self.events.least().map(|[time, job]| (time - 1, job as u32))
    }
}
