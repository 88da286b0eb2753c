//! The numbers behind a single node's refusal.

use super::decide::spare_cells;
use super::room::View;
use super::{LoneJob, SingleNode, Tenant};
use crate::matching::{Basis, Condition, Extent, candidates};
use crate::placement::Refusal;
use crate::state::{Direction, Request};
use crate::{Error, Result};

/// What keeps a job off a single node. An amount is counted in its own units, a need in devices that
/// could serve it, the limit on jobs in jobs, and alignment as 1 if any set of zones will do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoneExplanation {
    /// The refusal.
    pub refusal: Refusal,
    /// The alternative that the rest is about: the first that the idle node could run, if any.
    pub alternative: usize,
    /// What is short: job slots, an amount, a pool, a need, the needs together, or alignment.
    pub condition: Condition,
    /// Which of the request's amounts or needs it is.
    pub index: u32,
    /// For an amount, pool or need, the resource.
    pub resource: u32,
    /// How much the job needs.
    pub needed: u64,
    /// How much is free.
    pub free: u64,
    /// How much would be free if every job that it may evict were gone.
    pub after_evictions: u64,
    /// How much the idle node has.
    pub total: u64,
}

/// One thing that a request needs.
#[derive(Clone, Copy)]
struct Term<'t> {
    request: &'t Request<'t>,
    condition: Condition,
    index: usize,
}

impl<'t> Term<'t> {
    /// The first term that some room does not meet, of a request that does not fit it.
    fn first_short(request: &'t Request<'t>, room: &View<'_>) -> Result<Self> {
        let terms = |condition, len| (0..len).map(move |index| Self { request, condition, index });
        for term in terms(Condition::Amount, request.amounts.len())
            .chain(terms(Condition::Need, request.needs.len()))
            .chain(terms(Condition::Slots, 1))
        {
            let (_, needed, available) = term.measure(room)?;
            if available < needed {
                return Ok(term);
            }
        }
        let condition = match room.assign(request.needs, Extent::Minimum)? {
            Some(_) => Condition::Alignment,
            None => Condition::NeedsTogether,
        };
        Ok(Self { request, condition, index: 0 })
    }

    /// Its resource, how much is needed, and how much some room has.
    fn measure(&self, room: &View<'_>) -> Result<(u32, u64, u64)> {
        let Request { amounts, needs, .. } = self.request;
        let count = |slots: usize| u64::from(slots.count_ones());
        Ok(match (self.condition, amounts.get(self.index), needs.get(self.index)) {
            (Condition::Amount, Some(ask), _) => {
                (ask.resource, ask.min, room.amount(ask.resource).max(0) as u64)
            }
            (Condition::Need, _, Some(need)) => {
                (need.resource, need.min.into(), count(candidates(room, need, Basis::Free)?))
            }
            (Condition::Slots, ..) => (0, 1, room.jobs.max(0) as u64),
            (Condition::Alignment, ..) => (0, 1, 0),
            _ => {
                let needed = needs.iter().map(|need| u64::from(need.min)).sum();
                let add = |slots, need| Ok(slots | candidates(room, need, Basis::Free)?);
                (0, needed, count(needs.iter().try_fold(0, add)?))
            }
        })
    }
}

impl SingleNode<'_> {
    /// Why [`Self::admit`] would refuse a job; `None` if it would not. It changes no later answer.
    pub fn explain(&mut self, job: &LoneJob<'_>) -> Result<Option<LoneExplanation>> {
        self.check(job, 0)?;
        let refusal = match self.decide(job, 0)? {
            Ok(choice) => return self.give_back(&choice).map(|()| None),
            Err(refusal) => refusal,
        };
        let alternative = self.first_that_could_run(job.alternatives)?.unwrap_or(0);
        let request = job.alternatives.get(alternative).ok_or(Error::Internal)?;

        let Self { hardware, holdings, tenants, free, grants, .. } = self;
        let [cells, ..] = spare_cells(grants, free.cells.len())?;
        let mut most = free.copy_into(cells);
        holdings.apply(
            &mut most,
            tenants.below(job.priority),
            Tenant::PREEMPTIBLE,
            Direction::Give,
        )?;
        let idle = &View::new(hardware, &hardware.sizes, free.jobs + tenants.live().len() as i32);
        let (free, most) = (&free.view(hardware), &most.view(hardware));

        let term = Term::first_short(request, if refusal.is_never() { idle } else { most })?;
        let (resource, needed, total) = term.measure(idle)?;
        let is_pool = term.condition == Condition::Amount && hardware.kind_of(resource)?.is_pool();
        Ok(Some(LoneExplanation {
            refusal,
            alternative,
            condition: if is_pool { Condition::Pool } else { term.condition },
            index: term.index as u32,
            resource,
            needed,
            free: term.measure(free)?.2,
            after_evictions: term.measure(most)?.2,
            total: total + u64::from(term.condition == Condition::Alignment && !refusal.is_never()),
        }))
    }
}
