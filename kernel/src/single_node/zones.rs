//! The zones of a single node, and what each job holds of them. These tables are found in the buffer
//! anew by each call, so that a node without zones keeps no pointers to them.

use bytemuck::{Pod, Zeroable};

use super::Tenant;
use super::hardware::Hardware;
use super::layout::Layout;
use super::room::View;
use crate::matching::NodeView;
use crate::state::{Capacity, Direction, Division, Grant, Node, PARTS, ZoneView, Zones};
use crate::storage::{Carver, Grid, ones, tables};
use crate::{Error, Result};

/// The one node in the table of zones.
const NODE: u32 = 0;

/// The sizes of the tables, which are stored behind them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Extents {
    jobs: usize,
    devices: usize,
    zones: usize,
    core_words: usize,
}

const EXTENTS_WORDS: usize = size_of::<Extents>() / size_of::<u64>();

impl Extents {
    const fn of(&Layout { capacity, zones, core_words, .. }: &Layout) -> Self {
        Self { jobs: capacity.jobs, devices: capacity.devices, zones, core_words }
    }

    const fn as_cluster(&self) -> Capacity {
        Capacity {
            nodes: 1,
            devices_per_node: self.devices,
            zones_per_node: self.zones,
            cores_per_node: self.core_words.saturating_mul(64),
            ..Capacity::NONE
        }
    }
}

tables! {
    pub(super) struct Zoning<'a>(extents: &Extents) {
        /// What is free in it is out of date until the next [count](Self::count).
        zones: Zones<'a> = &extents.as_cluster(),
        /// For each job's slot, what it holds of each cell of the zones.
        cells: Grid<'a, i64> = (extents.jobs, extents.zones.saturating_mul(PARTS)),
        /// For each job's slot, its cores.
        cores: Grid<'a, u64> = (extents.jobs, extents.core_words),
    }
}

impl<'a> Zoning<'a> {
    #[inline(always)]
    pub const fn words(layout: &Layout) -> usize {
        match layout.zones {
            0 => 0,
            _ => Self::bytes(&Extents::of(layout)) / size_of::<u64>() + EXTENTS_WORDS,
        }
    }

    /// Takes the last of some words, which are zeros.
    pub fn lay_out(words: &mut [u64], layout: &Layout) {
        if let Some(last) = words.last_chunk_mut::<EXTENTS_WORDS>() {
            *last = bytemuck::cast(Extents::of(layout));
        }
    }

    /// The words before the tables that were [laid out](Self::lay_out), and the tables.
    #[inline(never)]
    pub fn behind(words: &'a mut [u64]) -> Result<(&'a mut [u64], Self)> {
        let (words, last) = words.split_last_chunk_mut::<EXTENTS_WORDS>().ok_or(Error::Internal)?;
        let extents = &bytemuck::cast(*last);
        let start = words.len().wrapping_sub(Self::bytes(extents) / size_of::<u64>());
        let (before, own) = words.split_at_mut_checked(start).ok_or(Error::Internal)?;
        Ok((before, Self::carve(&mut Carver::within(own), extents)))
    }

    pub fn describe(
        &mut self,
        node: &Node<'_>,
        hardware: &Hardware<'_>,
        view: &View<'_>,
    ) -> Result<()> {
        let division = Division::of(node, |resource| hardware.kind_of(resource))?;
        let slots = |positions| Ok(view.at_positions(positions)? as u64);
        self.zones.install(NODE, (node, division), slots)
    }

    pub fn view(&self) -> ZoneView<'_> {
        self.zones.view(NODE)
    }

    /// Works out what is free without the jobs that have some flags.
    pub fn count(&mut self, tenants: &[Tenant], absent: u16) -> Result<()> {
        self.zones.vacate(NODE)?;
        let is_present = |tenant: &&Tenant| absent != Tenant::EVERYONE && !tenant.is(absent);
        tenants.iter().filter(is_present).try_for_each(|it| self.apply(it, Direction::Take))
    }

    pub fn apply(&mut self, tenant: &Tenant, direction: Direction) -> Result<()> {
        let held = (self.cells.line(tenant.slot())?, self.cores.line(tenant.slot())?);
        self.zones.apply_all(NODE, held, direction)
    }

    /// Notes under a new job's slot what its grants take.
    pub fn record(&mut self, grants: &[Grant], slot: u16) -> Result<()> {
        let slot = slot.into();
        self.cells.line_mut(slot)?.fill(0);
        self.cores.line_mut(slot)?.fill(0);
        for grant in grants.iter().filter(|grant| grant.is_of_zone()) {
            let cell = self.zones.cell_of(NODE, grant).ok_or(Error::Internal)?;
            *self.cells.at_mut(slot, cell)? += grant.memory as i64;
            if grant.has_cores() {
                *self.cores.at_mut(slot, grant.key as u32 / 64)? |= grant.tags;
            }
        }
        Ok(())
    }

    /// Whether a grant of a zone names something, and nothing but what that zone has.
    pub fn has(&self, grant: &Grant) -> bool {
        let ZoneView { division, homes, .. } = self.view();
        let is_of_cores = division.part_of(grant.resource).map(|(part, _)| part == 0);
        let is_at_home = |core| homes.get(core as usize) == Some(&grant.position.wrapping_add(1));
        grant.memory > 0
            && is_of_cores == Some(grant.has_cores())
            && self.zones.cell_of(NODE, grant).is_some()
            && grant.cores().all(is_at_home)
    }

    /// Whether all who do not wait leave a job its cores, and its parts of zones.
    pub fn is_free_for(&mut self, tenant: &Tenant, all: &[Tenant]) -> Result<bool> {
        self.count(all, Tenant::WAITING)?;
        let (cells, cores) = (self.cells.line(tenant.slot())?, self.cores.line(tenant.slot())?);
        // Cores go by number, since two jobs that exit may both be counted for one.
        let cells = cells.iter().zip(self.zones.free_cells(NODE)).enumerate();
        let mut amounts = cells.filter(|(cell, _)| cell % PARTS > 0);
        let mut words = cores.iter().zip(self.view().holders.as_chunks::<64>().0);
        Ok(amounts.all(|(_, (&held, &free))| held <= free.max(0))
            && words.all(|(&own, holders)| ones(own).all(|core| holders[core as usize % 64] == 0)))
    }
}
