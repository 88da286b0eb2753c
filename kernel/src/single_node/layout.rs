//! How large a single node's tables are. What the node has, what is free and what a job holds are
//! each a line of *cells*: one for each device slot, and then one for each other resource.

use super::{LONE_JOBS_MAX, SingleNodeCapacity};
use crate::state::{ATTRIBUTES_MAX, DEVICES_MAX, RESOURCES_MAX, ZONE_AMOUNTS_MAX};
use crate::{Error, Result};

/// The largest cell of a narrow node.
pub(super) const NARROW_AMOUNT_MAX: u64 = 4_000_000_000;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub capacity: SingleNodeCapacity,
    pub cells: usize,
    /// Whether what a job holds of a cell takes 32 bits, and not 64.
    pub is_narrow: bool,
    /// 0 unless it was made for zones.
    pub zones: usize,
    /// The words of a set of its cores.
    pub core_words: usize,
}

impl Layout {
    #[inline(always)]
    pub const fn new(capacity: &SingleNodeCapacity, is_narrow: bool) -> Self {
        // Where there is a device, one of the resources is its type, which has no cell.
        let cells = capacity.resources.saturating_add(capacity.devices.saturating_sub(1));
        Self { capacity: *capacity, cells, is_narrow, zones: 0, core_words: 0 }
    }

    /// Link groups need the tables of one zone.
    #[inline(always)]
    pub const fn zoned(capacity: &SingleNodeCapacity, zones: usize, core_words: usize) -> Self {
        Self { zones: if zones == 0 { 1 } else { zones }, core_words, ..Self::new(capacity, false) }
    }

    /// The most grants of one job.
    #[inline(always)]
    pub const fn grants(&self) -> usize {
        let of_zone = self.core_words.saturating_add(ZONE_AMOUNTS_MAX);
        self.cells.saturating_add(self.zones.saturating_mul(of_zone))
    }
}

impl SingleNodeCapacity {
    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        let is_within = (1..=LONE_JOBS_MAX).contains(&self.jobs)
            && self.resources <= RESOURCES_MAX
            && self.devices <= DEVICES_MAX.min(usize::BITS as usize)
            && self.attributes <= ATTRIBUTES_MAX;
        if is_within { Ok(()) } else { Err(Error::BadCapacity) }
    }
}
