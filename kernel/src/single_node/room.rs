//! Some room on a single node, and what a request would receive in it.

use super::Tenant;
use super::hardware::{DeviceRow, Hardware};
use crate::matching::{
    Assignment, Basis, Extent, NodeView, Slots, Tightest, assign, assign_one, for_each_grant,
};
use crate::state::{Ask, Grant, Need, Request, WHOLE};
use crate::{Error, Result};

/// What is free, or would be: each cell, and how many more jobs may run. Either is negative where it
/// is over-committed.
pub(super) struct Room<'r> {
    pub cells: &'r mut [i64],
    pub jobs: i32,
}

impl Room<'_> {
    /// A copy in other cells.
    #[inline(always)]
    pub fn copy_into<'c>(&self, cells: &'c mut [i64]) -> Room<'c> {
        cells.iter_mut().zip(self.cells.iter()).for_each(|(own, free)| *own = *free);
        Room { cells, jobs: self.jobs }
    }

    #[inline(always)]
    pub fn view<'v>(&'v self, hardware: &'v Hardware<'v>) -> View<'v> {
        View::new(hardware, self.cells, self.jobs)
    }

    /// Its view, or that of the idle node if [everyone](Tenant::EVERYONE) is absent.
    #[inline(always)]
    pub fn view_without<'v>(&'v self, hardware: &'v Hardware<'v>, absent: u16) -> View<'v> {
        let is_idle = absent == Tenant::EVERYONE;
        let (cells, jobs) = if is_idle { (&*hardware.sizes, 1) } else { (&*self.cells, self.jobs) };
        View::new(hardware, cells, jobs)
    }
}

/// A [`Room`] as matching sees it.
pub(super) struct View<'v> {
    hardware: &'v Hardware<'v>,
    cells: &'v [i64],
    pub jobs: i32,
    idle: usize,
}

impl<'v> View<'v> {
    #[inline(never)]
    pub fn new(hardware: &'v Hardware<'v>, cells: &'v [i64], jobs: i32) -> Self {
        let (mut idle, mut slot) = (0, 1usize);
        for (free, size) in
            cells.iter().zip(hardware.sizes.get(..hardware.devices.len()).unwrap_or_default())
        {
            idle |= if free == size { slot } else { 0 };
            slot = slot.wrapping_shl(1);
        }
        Self { hardware, cells, jobs, idle }
    }

    #[inline(always)]
    pub fn cell(&self, cell: u32) -> i64 {
        self.cells.get(cell as usize).copied().unwrap_or(0)
    }

    /// What is free of a resource that is no device type; negative if it is over-committed.
    #[inline(always)]
    pub fn amount(&self, resource: u32) -> i64 {
        let row = self.hardware.resources.get(resource as usize);
        row.map_or(0, |row| self.cell(row.cell.into()))
    }

    #[inline(never)]
    pub fn has_amounts(&self, asks: &[Ask]) -> bool {
        asks.iter().all(|ask| ask.min as i64 <= self.amount(ask.resource) || ask.min == 0)
    }

    /// Writes the grants of the first request that fits, and returns its index and their number.
    #[inline(never)]
    pub fn first_that_fits(
        &self,
        requests: &[Request<'_>],
        grants: &mut [Grant],
    ) -> Result<Option<(usize, usize)>> {
        if self.jobs <= 0 {
            return Ok(None);
        }
        for (index, request) in requests.iter().enumerate() {
            let (one, several);
            let slots = match request.needs {
                [] => Some(&[][..]),
                [need] => {
                    one = assign_one(self, need, (Extent::Preferred, usize::MAX), &Tightest)?;
                    one.as_ref().map(core::slice::from_ref)
                }
                needs => {
                    several = self.assign(needs, Extent::Preferred)?;
                    several.as_ref().map(|slots| &slots[..])
                }
            };
            if let Some(slots) = slots.filter(|_| self.has_amounts(request.amounts)) {
                return Ok(Some((index, self.write_grants(request, slots, grants)?)));
            }
        }
        Ok(None)
    }

    #[inline(never)]
    pub fn assign(&self, needs: &[Need], extent: Extent) -> Result<Option<Assignment<usize>>> {
        assign(self, needs, (Basis::Free, extent, usize::MAX), &Tightest)
    }

    #[inline(always)]
    fn write_grants(
        &self,
        request: &Request<'_>,
        slots: &[usize],
        grants: &mut [Grant],
    ) -> Result<usize> {
        // Zeros that the compiler can see are written by `memset`, in 70 instructions for each grant.
        let (zero, mut len) = (core::hint::black_box(0), 0);
        for_each_grant(
            self,
            request,
            (slots, Extent::Preferred),
            #[inline(always)]
            |grant| {
                *grants.get_mut(len).ok_or(Error::Internal)? =
                    Grant { key: grant.key | zero, ..grant };
                len += 1;
                Ok(())
            },
        )?;
        Ok(len)
    }
}

impl NodeView for &View<'_> {
    type Slots = usize;

    #[inline(always)]
    fn idle(self) -> Result<usize> {
        Ok(self.idle)
    }

    #[inline(always)]
    fn shareable(self) -> Result<usize> {
        Ok(self.hardware.shareable)
    }

    #[inline(always)]
    fn run_starts(self) -> Result<usize> {
        Ok(self.hardware.run_starts)
    }

    #[inline(always)]
    fn of_type(self, resource: u32) -> Result<usize> {
        let row = self.hardware.resources.at(resource)?;
        Ok(!usize::MAX.unbounded_shl(row.devices.into()) << (u32::from(row.cell) % usize::BITS))
    }

    #[inline(always)]
    fn at_positions(self, positions: u64) -> Result<usize> {
        let is_named = |device: &DeviceRow| usize::from((positions as usize).has(device.position));
        Ok(self.hardware.devices.iter().rfold(0, |slots, device| slots << 1 | is_named(device)))
    }

    #[inline(always)]
    fn attribute(self, slot: u32, attribute: usize) -> u64 {
        self.hardware.attribute(slot, attribute)
    }

    #[inline(always)]
    fn left(self, slot: u32) -> Result<u32> {
        let (free, thousandth) = (self.cell(slot).max(0) as u64, self.hardware.thousandth(slot));
        // A microcontroller has an instruction for only the narrow division.
        Ok(match (free | thousandth) >> 32 {
            0 => (free as u32).checked_div(thousandth as u32).unwrap_or(0),
            _ => (free / thousandth) as u32,
        })
    }

    #[inline(always)]
    fn covers(self, slot: u32, need: &Need) -> Result<bool> {
        Ok(self.cell(slot) >= self.hardware.part(slot, need.share, need.memory) as i64)
    }

    #[inline(always)]
    fn free_up_to_preferred(self, ask: &Ask) -> Result<u64> {
        Ok(ask.preferred.min(self.amount(ask.resource).max(0) as u64))
    }

    #[inline(always)]
    fn device_grant(self, slot: u32) -> Result<Grant> {
        let DeviceRow { key, tags, resource, position } = *self.hardware.devices.at(slot)?;
        let (position, slot) = (position as u8, slot as u8);
        Ok(Grant { position, slot, tags, ..Grant::of_device(resource, key, WHOLE) })
    }
}
