//! Choosing a job's alternative, its victims and its grants. Nothing here changes a later answer.

use super::room::View;
use super::walk::Walk;
use super::{LoneJob, SingleNode, Tenant};
use crate::cluster::Decision;
use crate::placement::{Refusal, RefusalReason};
use crate::state::{Direction, Grant, Request, TIME_MAX};
use crate::{Error, Result};

/// A yes. Its grants are the first of the node's rows for them.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub alternative: usize,
    pub grants: usize,
    /// The flag that its victims have; 0 if it has none.
    pub mark: u16,
}

impl SingleNode<'_> {
    /// Returns the time at which the job would start.
    #[inline(always)]
    pub(super) fn check(&self, job: &LoneJob<'_>, now: u64) -> Result<u64> {
        if now > TIME_MAX {
            return Err(Error::BadTime);
        } else if job.alternatives.is_empty() {
            return Err(Error::BadSize);
        }
        for request in job.alternatives {
            if request.exclusive {
                return Err(Error::NoExclusive);
            }
            let amounts =
                if self.hardware.are_usual(request.amounts) { &[] } else { request.amounts };
            Request { amounts, ..*request }.check(|resource| self.hardware.kind_of(resource), 0)?;
        }
        Ok(now.max(self.now))
    }

    /// Leaves the victims' room free. The caller evicts them, or gives it back to them.
    #[inline(always)]
    pub(super) fn decide(&mut self, job: &LoneJob<'_>) -> Result<Decision<Choice>> {
        if let Some(choice) = self.first_that_fits(job.alternatives)? {
            return Ok(Ok(choice));
        }
        let Some((alternative, mark)) = self.fewest_victims(job)? else {
            return self.refusal(job).map(Err);
        };
        self.apply_to_all(mark, Direction::Give)?;
        let chosen = job.alternatives.get(alternative..=alternative).ok_or(Error::Internal)?;
        let choice = self.first_that_fits(chosen)?.ok_or(Error::Internal)?;
        Ok(Ok(Choice { alternative, mark, ..choice }))
    }

    /// Writes the grants of the first request that fits in free room.
    pub(super) fn first_that_fits(&mut self, requests: &[Request<'_>]) -> Result<Option<Choice>> {
        let found = self.free.view(&self.hardware).first_that_fits(requests, &mut self.grants)?;
        Ok(found.map(|(alternative, grants)| Choice { alternative, grants, mark: 0 }))
    }

    /// The first request that the idle node has room for.
    pub(super) fn first_that_could_run(
        &mut self,
        requests: &[Request<'_>],
    ) -> Result<Option<usize>> {
        let idle = View::new(&self.hardware, &self.hardware.sizes, 1);
        Ok(idle.first_that_fits(requests, &mut self.grants)?.map(|(alternative, _)| alternative))
    }

    fn refusal(&mut self, job: &LoneJob<'_>) -> Result<Refusal> {
        let reason = match self.first_that_could_run(job.alternatives)? {
            Some(_) => RefusalReason::NotNow,
            None => RefusalReason::Never,
        };
        Ok(Refusal { reason, members_placed: 0 })
    }

    /// The first of the alternatives that need the fewest victims, and the mark that those have.
    #[inline(never)]
    fn fewest_victims(&mut self, job: &LoneJob<'_>) -> Result<Option<(usize, u16)>> {
        let Self { hardware, holdings, tenants, free, grants, .. } = self;
        let [for_most, lines @ ..] = spare_cells(grants, free.cells.len())?;
        let (mut most, tenants) = (free.copy_into(for_most), tenants.below(job.priority));
        holdings.apply(&mut most, tenants, Tenant::PREEMPTIBLE, Direction::Give)?;
        let mut walk = Walk { hardware, holdings, most, lines };
        let ([mut mark, mut other_mark], mut best, mut fewest) = (Tenant::MARKS, None, usize::MAX);
        for (alternative, request) in job.alternatives.iter().enumerate() {
            if fewest > 1
                && let Some(victims) = walk.victims(request, tenants, mark, fewest)?
            {
                (best, fewest) = (Some((alternative, mark)), victims);
                core::mem::swap(&mut mark, &mut other_mark);
            }
        }
        Ok(best)
    }
}

/// Four lines of cells, in the rows that grants take once a decision has been made.
#[inline(always)]
pub(super) fn spare_cells(grants: &mut [Grant], len: usize) -> Result<[&mut [i64]; 4]> {
    let mut words = bytemuck::try_cast_slice_mut(grants).or(Err(Error::Internal))?;
    let mut line = || words.split_off_mut(..len).ok_or(Error::Internal);
    Ok([line()?, line()?, line()?, line()?])
}
