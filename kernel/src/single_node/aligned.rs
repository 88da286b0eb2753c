//! Looking for room on a single node that has zones.

use core::slice::from_ref;

use super::decide::{Found, Search, spare_cells, with_fewest};
use super::hardware::Hardware;
use super::holdings::Holdings;
use super::room::{Room, View};
use super::zones::Zoning;
use super::{LoneJob, SingleNode, Tenant};
use crate::matching::{Basis, Extent, Fit, Tightest, align, grant_aligned};
use crate::state::{Align, Direction, Request, ZoneView};
use crate::{Error, Result};

pub(super) const ALIGNED: Search = Search { first_that_fits, fewest_victims };

fn fit(
    node @ (view, _): (&View<'_>, &ZoneView<'_>),
    request: &Request<'_>,
    extent: Extent,
) -> Result<Option<Fit<usize>>> {
    match request.align {
        _ if view.jobs <= 0 || !view.has_amounts(request.amounts) => Ok(None),
        Align::Float => Ok(view.assign(request.needs, extent)?.map(Fit::floating)),
        _ => align(node, request, (Basis::Free, extent, usize::MAX), &Tightest),
    }
}

fn first_that_fits(
    node: &mut SingleNode<'_>,
    requests: &[Request<'_>],
    absent: u16,
) -> Found<usize> {
    let SingleNode { hardware, holdings, tenants, free, grants, .. } = node;
    let (_, mut zoning) = holdings.with_zoning()?;
    zoning.count(tenants.live(), absent)?;
    let node @ (view, _) = (&free.view_without(hardware, absent), &zoning.view());
    for (index, request) in requests.iter().enumerate() {
        if request.align == Align::Float {
            if let Some((_, len)) = view.first_that_fits(from_ref(request), grants)? {
                return Ok(Some((index, len)));
            }
        } else if let Some(found) = &fit(node, request, Extent::Preferred)? {
            let mut len = 0;
            grant_aligned(node, request, (found, Extent::Preferred), &mut |grant| {
                *grants.get_mut(len).ok_or(Error::Internal)? = grant;
                len += 1;
                Ok(())
            })?;
            return Ok(Some((index, len)));
        }
    }
    Ok(None)
}

fn fewest_victims(node: &mut SingleNode<'_>, job: &LoneJob<'_>, absent: u16) -> Found<u16> {
    let SingleNode { hardware, holdings, tenants, free, grants, .. } = node;
    let (holdings, mut zoning) = holdings.with_zoning()?;
    zoning.count(tenants.live(), absent)?;
    let [cells, ..] = spare_cells(grants, free.cells.len())?;
    let mut trial = WhatIf { hardware, holdings, zoning, room: free.copy_into(cells) };
    let tenants = tenants.below(job.priority);
    with_fewest(job, |request, mark, limit| {
        Ok(trial.victims(request, tenants, mark)?.filter(|&count| count < limit))
    })
}

/// The node with some of its jobs lifted off.
struct WhatIf<'w> {
    hardware: &'w Hardware<'w>,
    holdings: Holdings<'w>,
    zoning: Zoning<'w>,
    room: Room<'w>,
}

impl WhatIf<'_> {
    /// Marks the victims of a request that does not fit now, and counts them. Where needs compete,
    /// more room can lead a strict request to more link groups. So this takes a cluster's steps: jobs
    /// yield in turn until it fits, and then each comes back if it can, the last first.
    fn victims(
        &mut self,
        request: &Request<'_>,
        tenants: &mut [Tenant],
        mark: u16,
    ) -> Result<Option<usize>> {
        let (mut has_room, mut count) = (false, 0);
        for tenant in tenants.iter_mut() {
            tenant.flags &= !mark;
            if !has_room && tenant.is(Tenant::PREEMPTIBLE) {
                tenant.flags |= mark;
                self.apply(tenant, Direction::Give)?;
                has_room = self.fits(request)?;
            }
        }
        for tenant in tenants.iter_mut().rev().filter(|tenant| has_room && tenant.is(mark)) {
            self.apply(tenant, Direction::Take)?;
            if self.fits(request)? {
                tenant.flags &= !mark;
            } else {
                self.apply(tenant, Direction::Give)?;
            }
        }
        for tenant in tenants.iter().filter(|tenant| tenant.is(mark)) {
            self.apply(tenant, Direction::Take)?;
            count += 1;
        }
        Ok(has_room.then_some(count))
    }

    fn apply(&mut self, tenant: &Tenant, direction: Direction) -> Result<()> {
        self.holdings.apply(&mut self.room, from_ref(tenant), 0, direction)?;
        self.zoning.apply(tenant, direction)
    }

    fn fits(&self, request: &Request<'_>) -> Result<bool> {
        let node = (&self.room.view(self.hardware), &self.zoning.view());
        Ok(fit(node, request, Extent::Minimum)?.is_some())
    }
}
