//! Finding one request's victims. All who may yield begin off the node. Then, from the last to
//! yield to the first, each comes back if the request still fits beside it.

use core::slice::from_ref;

use super::Tenant;
use super::hardware::Hardware;
use super::holdings::{Held, Holdings};
use super::room::Room;
use crate::matching::{Basis, Extent, Slots, candidates};
use crate::state::{Direction, Need, Request};
use crate::{Error, Result};

/// The slack of a cell that the request does not use. As an unsigned number it covers any holding,
/// and so does every other that is negative.
const UNUSED: i64 = -2;

pub(super) struct Walk<'w> {
    pub hardware: &'w Hardware<'w>,
    pub holdings: &'w Holdings<'w>,
    /// The room that there is with all who may yield gone.
    pub most: Room<'w>,
    /// Three lines of cells to work in.
    pub lines: [&'w mut [i64]; 3],
}

/// One request's claim on the room of a walk.
pub(super) struct Slack<'s> {
    /// What other jobs may still take of each cell that the request could use, from the `first` on.
    cells: &'s mut [i64],
    /// The same with one more job back.
    next: &'s mut [i64],
    first: usize,
    /// How many of those cells are devices.
    devices: usize,
    /// How many more devices could serve the request's only need than it takes.
    spare_devices: i32,
    /// How many more jobs may run beside it.
    jobs: i32,
    competing: Option<Competing<'s>>,
}

impl Walk<'_> {
    /// Gives a request's victims a mark and returns their number, unless that reaches `limit` or the
    /// request cannot fit.
    #[inline(always)]
    pub fn victims(
        &mut self,
        request: &Request<'_>,
        tenants: &mut [Tenant],
        mark: u16,
        limit: usize,
    ) -> Result<Option<usize>> {
        let holdings = self.holdings;
        let Some(slack) = &mut self.slack(request)? else { return Ok(None) };
        let mut victims = 0;
        for tenant in tenants.iter_mut().rev().filter(|tenant| tenant.is(Tenant::PREEMPTIBLE)) {
            tenant.flags &= !mark;
            if !slack.take(tenant, holdings)? {
                (tenant.flags, victims) = (tenant.flags | mark, victims + 1);
                if victims == limit {
                    return Ok(None);
                }
            }
        }
        Ok(Some(victims))
    }

    /// `None` if the request does not fit even in the most room.
    #[inline(always)]
    fn slack<'s>(&'s mut self, request: &Request<'s>) -> Result<Option<Slack<'s>>> {
        let Self { hardware, most, lines: [cells, next, more], .. } = self;
        let (node, mut fits) = (&most.view(hardware), most.jobs > 0);
        let mut set_aside = |cell: u32, size: u64, cells: &mut [i64]| {
            let slack = node.cell(cell) - size as i64;
            fits &= slack >= 0;
            cells.get_mut(cell as usize).map(|cell| *cell = slack).ok_or(Error::Internal)
        };
        cells.iter_mut().for_each(|cell| *cell = UNUSED);
        for ask in request.amounts.iter().filter(|ask| ask.min > 0) {
            set_aside(hardware.resources.at(ask.resource)?.cell.into(), ask.min, cells)?;
        }
        let (mut first, mut spare_devices, mut competing) = (hardware.devices.len(), 0, None);
        match request.needs {
            [] => {}
            [need] => {
                for slot in candidates(node, need, Basis::Free)?.each() {
                    set_aside(slot, hardware.taken_by(slot, need), cells)?;
                    (first, spare_devices) = (first.min(slot as usize), spare_devices + 1);
                }
                spare_devices -= need.min.min(usize::BITS + 1) as i32;
            }
            needs => {
                fits &= node.assign(needs, Extent::Minimum)?.is_some();
                competing = Some(Competing { hardware, needs, room: most.copy_into(more) });
            }
        }
        let (cells, next) =
            cells.get_mut(first..).zip(next.get_mut(first..)).ok_or(Error::Internal)?;
        let (devices, jobs) = (hardware.devices.len().saturating_sub(first), most.jobs - 1);
        let slack = Slack { cells, next, first, devices, spare_devices, jobs, competing };
        Ok((fits && spare_devices >= 0).then_some(slack))
    }
}

impl Slack<'_> {
    /// Puts a job back if the request fits beside it.
    #[inline(always)]
    fn take(&mut self, tenant: &Tenant, holdings: &Holdings<'_>) -> Result<bool> {
        let spare_devices = self.spare_devices - holdings.losses(self, tenant);
        let mut stays = spare_devices >= 0 && self.jobs > 0;
        if stays && let Some(competing) = &mut self.competing {
            stays = competing.are_met_beside(tenant, holdings)?;
        }
        if stays {
            core::mem::swap(&mut self.cells, &mut self.next);
            (self.spare_devices, self.jobs) = (spare_devices, self.jobs - 1);
        }
        Ok(stays)
    }

    /// Works out `next` for the job in a slot. Returns how many devices that job would put beyond the
    /// request's use, or more than there are if it would leave too little of an amount.
    #[inline(always)]
    pub fn losses<T: Held>(&mut self, lines: &[T], slot: u16) -> i32 {
        let start = usize::from(slot) * (self.first + self.cells.len()) + self.first;
        let (held, mut losses) = (lines.get(start..).unwrap_or_default(), 0);
        for (cell, ((next, &slack), &held)) in
            self.next.iter_mut().zip(&*self.cells).zip(held).enumerate()
        {
            let (left, is_lost) = (slack as u64).overflowing_sub(held.into());
            *next = left as i64;
            if is_lost {
                if cell >= self.devices {
                    return i32::MAX;
                }
                losses += 1;
            }
        }
        losses
    }
}

/// Several needs of one request, and what is free. Only matching tells whether they are met.
struct Competing<'c> {
    hardware: &'c Hardware<'c>,
    needs: &'c [Need],
    room: Room<'c>,
}

impl Competing<'_> {
    /// If they are met with a job back on the node, it stays there.
    #[inline(never)]
    fn are_met_beside(&mut self, tenant: &Tenant, holdings: &Holdings<'_>) -> Result<bool> {
        holdings.apply(&mut self.room, from_ref(tenant), 0, Direction::Take)?;
        let are_met = self.room.view(self.hardware).assign(self.needs, Extent::Minimum)?.is_some();
        if !are_met {
            holdings.apply(&mut self.room, from_ref(tenant), 0, Direction::Give)?;
        }
        Ok(are_met)
    }
}
