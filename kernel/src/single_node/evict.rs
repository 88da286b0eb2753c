//! Making room on a single node: jobs are lifted in order until one alternative fits, and then
//! those that it can do without are spared.

use super::{LoneJob, Tables};
use crate::fairness::cost_in;
use crate::matching::Basis;
use crate::preemption::Candidate;
use crate::state::{Direction, Request};
use crate::storage::insertion_sort;
use crate::{Error, Result};

impl Tables<'_> {
    /// Leaves the victims lifted and the job's grants written, and returns its alternative. With
    /// `None`, all is as it was.
    #[inline(never)]
    pub(super) fn make_room(&mut self, job: &LoneJob<'_>) -> Result<Option<usize>> {
        self.line_up(job.priority)?;
        for place in 0..self.victims.len() {
            self.apply(self.victims.at(place)?.index, Direction::Give)?;
            if let Some(alternative) = self.write_first_that_fits(job.alternatives)? {
                let chosen = job.alternatives.get(alternative).ok_or(Error::Internal)?;
                self.victims.truncate(place + 1);
                self.spare(chosen)?;
                // The job must not be granted what those who stay hold.
                self.write_first_that_fits(core::slice::from_ref(chosen))?;
                return Ok(Some(alternative));
            }
        }
        while let Some(victim) = self.victims.pop() {
            self.apply(victim.index, Direction::Take)?;
        }
        Ok(None)
    }

    /// Lists the jobs that may yield to this priority, in order.
    #[inline(never)]
    fn line_up(&mut self, priority: i32) -> Result<()> {
        for index in (0..self.jobs.end()).filter(|&job| self.jobs.is_live(job)) {
            let job = self.jobs.at(index)?;
            if !job.preemptible.is_set() || job.priority >= priority {
                continue;
            }
            let amounts = self.amounts.line(index)?;
            let mut sums = amounts.iter().zip(self.state.resources.rows.iter());
            if sums.all(|(&sum, row)| row.spec.victim_max == 0 || sum <= row.spec.victim_max) {
                let (key, started, priority) = (job.key, job.started, job.priority);
                let cost = cost_in(&self.state, amounts.iter().copied());
                let candidate =
                    Candidate { key, cost, started, priority, index, ..Candidate::default() };
                self.victims.push(candidate).ok_or(Error::Internal)?;
            }
        }
        insertion_sort(&mut self.victims, |a, b| a.seniority() < b.seniority());
        Ok(())
    }

    /// Puts back each victim, from the last to the first, beside which the request still fits.
    fn spare(&mut self, request: &Request<'_>) -> Result<()> {
        const SPARED: u32 = u32::MAX;
        for place in (0..self.victims.len()).rev() {
            let job = self.victims.at(place)?.index;
            self.apply(job, Direction::Take)?;
            match self.fits(request, Basis::Free)? {
                true => self.victims.at_mut(place)?.index = SPARED,
                false => self.apply(job, Direction::Give)?,
            }
        }
        self.victims.retain_from(0, |victim| victim.index != SPARED);
        Ok(())
    }
}
