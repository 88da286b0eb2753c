//! Choosing a job's alternative, its victims and its grants. Nothing here changes a later answer.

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

/// How a node looks for room. The last argument of each has the flags of the jobs whose room has been
/// given back for the while.
pub(super) struct Search {
    /// Writes the grants of the first request that fits, and returns its index and their number.
    pub first_that_fits: fn(&mut SingleNode<'_>, &[Request<'_>], u16) -> Found<usize>,
    /// Returns the first of the alternatives that need the fewest victims, and the mark that those have.
    pub fewest_victims: fn(&mut SingleNode<'_>, &LoneJob<'_>, u16) -> Found<u16>,
}

/// The index of an alternative and something about it, if any will do.
pub(super) type Found<T> = Result<Option<(usize, T)>>;

impl Search {
    pub const FLOATING: Self = Self { first_that_fits, fewest_victims };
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
    pub(super) fn decide(&mut self, job: &LoneJob<'_>, absent: u16) -> Result<Decision<Choice>> {
        if let Some(choice) = self.first_that_fits(job.alternatives, absent)? {
            return Ok(Ok(choice));
        }
        let Some((alternative, mark)) = (self.holdings.search().fewest_victims)(self, job, absent)?
        else {
            return self.refusal(job).map(Err);
        };
        self.apply_to_all(mark, Direction::Give)?;
        let chosen = job.alternatives.get(alternative..=alternative).ok_or(Error::Internal)?;
        let choice = self.first_that_fits(chosen, absent | mark)?.ok_or(Error::Internal)?;
        Ok(Ok(Choice { alternative, mark, ..choice }))
    }

    /// Writes the grants of the first request that fits in free room.
    pub(super) fn first_that_fits(
        &mut self,
        requests: &[Request<'_>],
        absent: u16,
    ) -> Result<Option<Choice>> {
        let found = (self.holdings.search().first_that_fits)(self, requests, absent)?;
        Ok(found.map(|(alternative, grants)| Choice { alternative, grants, mark: 0 }))
    }

    /// The first request that the idle node has room for.
    pub(super) fn first_that_could_run(
        &mut self,
        requests: &[Request<'_>],
    ) -> Result<Option<usize>> {
        Ok(self.first_that_fits(requests, Tenant::EVERYONE)?.map(|choice| choice.alternative))
    }

    fn refusal(&mut self, job: &LoneJob<'_>) -> Result<Refusal> {
        let reason = match self.first_that_could_run(job.alternatives)? {
            Some(_) => RefusalReason::NotNow,
            None => RefusalReason::Never,
        };
        Ok(Refusal { reason, members_placed: 0 })
    }
}

fn first_that_fits(
    node: &mut SingleNode<'_>,
    requests: &[Request<'_>],
    absent: u16,
) -> Found<usize> {
    node.free.view_without(&node.hardware, absent).first_that_fits(requests, &mut node.grants)
}

fn fewest_victims(node: &mut SingleNode<'_>, job: &LoneJob<'_>, _: u16) -> Found<u16> {
    let SingleNode { hardware, holdings, tenants, free, grants, .. } = node;
    let [for_most, lines @ ..] = spare_cells(grants, free.cells.len())?;
    let (mut most, tenants) = (free.copy_into(for_most), tenants.below(job.priority));
    holdings.apply(&mut most, tenants, Tenant::PREEMPTIBLE, Direction::Give)?;
    let mut walk = Walk { hardware, holdings, most, lines };
    with_fewest(
        job,
        #[inline(always)]
        |request, mark, limit| walk.victims(request, tenants, mark, limit),
    )
}

/// Chooses among alternatives. `victims` gives a request's a mark and counts them, if they are fewer
/// than a limit.
#[inline(always)]
pub(super) fn with_fewest(
    job: &LoneJob<'_>,
    mut victims: impl FnMut(&Request<'_>, u16, usize) -> Result<Option<usize>>,
) -> Found<u16> {
    let ([mut mark, mut other_mark], mut best, mut fewest) = (Tenant::MARKS, None, usize::MAX);
    for (alternative, request) in job.alternatives.iter().enumerate() {
        if fewest > 1
            && let Some(count) = victims(request, mark, fewest)?
        {
            (best, fewest) = (Some((alternative, mark)), count);
            core::mem::swap(&mut mark, &mut other_mark);
        }
    }
    Ok(best)
}

/// Four lines of cells, in the rows that grants take once a decision has been made.
#[inline(always)]
pub(super) fn spare_cells(grants: &mut [Grant], len: usize) -> Result<[&mut [i64]; 4]> {
    let mut words = bytemuck::try_cast_slice_mut(grants).or(Err(Error::Internal))?;
    let mut line = || words.split_off_mut(..len).ok_or(Error::Internal);
    Ok([line()?, line()?, line()?, line()?])
}
