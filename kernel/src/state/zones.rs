//! The zones of nodes, such as NUMA nodes, with their cores by number, and their devices' link groups.
//!
//! What a zone has and what is free of it are counts, in [`PARTS`] cells, so that the calendar can
//! treat them like amounts. Which cores make up a count is known only for the present.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::{Capacity, Direction, Grant, Node, ResourceKind, State, check_amount, least};
use crate::storage::{Column, Grid, bit, ones, tables};
use crate::{Error, Result};

/// The most zones of one node.
pub const ZONES_MAX: usize = 8;
/// Cores are numbered from 0 up to below this.
pub const CORES_MAX: usize = 1024;
/// The words of a set of cores.
pub const CORE_WORDS: usize = 16;
/// The most resources, besides its cores, that one node's zones divide.
pub const ZONE_AMOUNTS_MAX: usize = 3;

/// A zone's cells: its cores, and then its amounts.
pub(crate) const PARTS: usize = ZONE_AMOUNTS_MAX + 1;

const _: () = assert!(CORE_WORDS * 64 == CORES_MAX);

/// A zone's part of one of its node's amounts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct ZoneAmount {
    /// The resource.
    pub resource: u32,
    /// Leave it 0.
    pub(crate) reserved: u32,
    /// How much; 0 leaves this row unused.
    pub amount: u64,
}

impl ZoneAmount {
    /// So much of a resource.
    pub const fn new(resource: u32, amount: u64) -> Self {
        Self { resource, reserved: 0, amount }
    }
}

/// Cores, memory and devices that are near each other, such as a NUMA node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Zone {
    /// Its cores: core `n` is bit `n % 64` of word `n / 64`.
    pub cores: [u64; CORE_WORDS],
    /// A bit for the position of each of its devices. A device that is in no zone is near all.
    pub devices: u64,
    /// Its parts of the node's amounts, such as memory.
    pub amounts: [ZoneAmount; ZONE_AMOUNTS_MAX],
}

impl Zone {
    /// A zone with these cores. It fails if one is not below [`CORES_MAX`].
    pub fn new(cores: impl IntoIterator<Item = u32>) -> Result<Self> {
        let mut zone = Self::default();
        for core in cores {
            *zone.cores.get_mut(core as usize / 64).ok_or(Error::TooManyCores)? |= bit(core);
        }
        Ok(zone)
    }

    /// With a part of one more amount. It fails if it has [`ZONE_AMOUNTS_MAX`] already.
    pub fn with(mut self, resource: u32, amount: u64) -> Result<Self> {
        let unused = self.amounts.iter_mut().find(|own| own.amount == 0);
        *unused.ok_or(Error::BadZones)? = ZoneAmount::new(resource, amount);
        Ok(self)
    }

    /// The numbers of its cores, rising.
    pub fn core_numbers(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.cores).flat_map(|(word, &bits)| ones(bits).map(move |it| word * 64 + it))
    }
}

/// What a node's cores count as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct CoreUnit {
    /// The resource that a request asks cores by.
    pub resource: u32,
    /// How much of it one core is, such as 1,000 for millicores; 0 means 1.
    pub amount: u32,
}

/// What one node's zones divide.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Division {
    /// For each part, its resource plus one; 0 for none.
    resources: [u32; PARTS],
    pub zones: u32,
    pub core_amount: u32,
}

impl Division {
    /// The part that a resource is, and how much of the resource one unit of that part is.
    #[inline(always)]
    pub fn part_of(&self, resource: u32) -> Option<(usize, u64)> {
        let part = self.resources.iter().position(|&own| own == resource.wrapping_add(1))?;
        Some((part, if part == 0 { self.core_amount.max(1).into() } else { 1 }))
    }

    /// Checks a node's zones and link groups. `kind_of` fails for a resource that does not exist.
    pub fn of(node: &Node<'_>, kind_of: impl Fn(u32) -> Result<ResourceKind>) -> Result<Self> {
        let (zones, core_amount) = (node.zones.len() as u32, node.core.amount);
        let (mut own, mut seen) = (Self { zones, core_amount, ..Self::zeroed() }, Zone::default());
        let require = |holds: bool| if holds { Ok(()) } else { Err(Error::BadZones) };
        let add =
            |all: &mut u64, more: u64| require(core::mem::replace(all, *all | more) & more == 0);
        for zone in node.zones {
            seen.cores.iter_mut().zip(zone.cores).try_for_each(|(all, more)| add(all, more))?;
            add(&mut seen.devices, zone.devices)?;
        }
        if seen.cores != [0; _] {
            require(kind_of(node.core.resource)? == ResourceKind::AMOUNT)?;
            own.resources[0] = node.core.resource + 1;
        }
        for zone in node.zones {
            let mut parts = 1;
            for ZoneAmount { resource, amount, .. } in zone.amounts {
                if check_amount(amount)? > 0 {
                    require(kind_of(resource)? == ResourceKind::AMOUNT)?;
                    let mut places = (0..).zip(&mut own.resources);
                    let (part, place) = places
                        .find(|(part, it)| **it == resource + 1 || (*part > 0 && **it == 0))
                        .ok_or(Error::BadZones)?;
                    *place = resource + 1;
                    add(&mut parts, bit(part))?;
                }
            }
        }
        let mut linked = 0;
        node.links.iter().try_for_each(|&group| add(&mut linked, group))?;
        require((seen.devices | linked).unbounded_shr(node.devices.len() as u32) == 0)?;
        Ok(if zones == 0 { Self::zeroed() } else { own })
    }
}

/// The number of nodes that have rows.
const fn rows(capacity: &Capacity) -> usize {
    if capacity.zones_per_node > 0 { capacity.nodes } else { 0 }
}

const fn core_count(capacity: &Capacity) -> usize {
    least(capacity.cores_per_node, CORES_MAX).next_multiple_of(64)
}

tables! {
    pub(crate) struct Zones<'a>(capacity: &Capacity) {
        divisions: Column<'a, Division> = rows(capacity),
        /// For each node and zone, the slots of its devices.
        devices: Grid<'a, u64> = (rows(capacity), capacity.zones_per_node),
        /// For each node and device slot, the other slots of its link group.
        links: Grid<'a, u64> = (rows(capacity), capacity.devices_per_node),
        sizes: Grid<'a, [i64; PARTS]> = (rows(capacity), capacity.zones_per_node),
        free: Grid<'a, [i64; PARTS]> = (rows(capacity), capacity.zones_per_node),
        /// For each node and core, its zone plus one; 0 if there is no such core.
        homes: Grid<'a, u8> = (rows(capacity), core_count(capacity)),
        /// For each node and core, its holders. A claim and its victim may both hold one.
        holders: Grid<'a, u16> = (rows(capacity), core_count(capacity)),
    }
}

/// One node's zones. Without any, all of its lists but `links` are empty.
#[derive(Clone, Copy)]
pub(crate) struct ZoneView<'v> {
    pub division: &'v Division,
    pub devices: &'v [u64],
    pub links: &'v [u64],
    pub sizes: &'v [[i64; PARTS]],
    pub free: &'v [[i64; PARTS]],
    pub homes: &'v [u8],
    pub holders: &'v [u16],
}

impl ZoneView<'_> {
    /// All that decides what an aligned request finds, apart from the numbers of cores.
    pub fn words(&self) -> impl Iterator<Item = u64> + use<'_> {
        let cells = self.sizes.iter().chain(self.free).flatten().map(|&cell| cell as u64);
        let sets = self.devices.iter().chain(self.links).copied();
        bytemuck::cast::<_, [u64; 3]>(*self.division).into_iter().chain(cells).chain(sets)
    }
}

impl Zones<'_> {
    /// The cells that every node has for its zones.
    #[inline(always)]
    pub fn cell_count(&self) -> u32 {
        (self.free.width() * PARTS) as u32
    }

    #[inline(always)]
    pub fn view(&self, node: u32) -> ZoneView<'_> {
        const UNDIVIDED: &Division = &bytemuck::zeroed();
        let division = self.divisions.get(node as usize).unwrap_or(UNDIVIDED);
        let zones = ..division.zones as usize;
        ZoneView {
            division,
            devices: self.devices.line(node).ok().and_then(|it| it.get(zones)).unwrap_or_default(),
            links: self.links.line(node).unwrap_or_default(),
            sizes: self.sizes.line(node).ok().and_then(|it| it.get(zones)).unwrap_or_default(),
            free: self.free.line(node).ok().and_then(|it| it.get(zones)).unwrap_or_default(),
            homes: self.homes.line(node).unwrap_or_default(),
            holders: self.holders.line(node).unwrap_or_default(),
        }
    }

    /// What is free of each of a node's cells, zone by zone.
    #[inline(always)]
    pub fn free_cells(&self, node: u32) -> &[i64] {
        self.free.line(node).unwrap_or_default().as_flattened()
    }

    pub fn all_cells(&self, node: u32) -> &[i64] {
        self.sizes.line(node).unwrap_or_default().as_flattened()
    }

    pub fn free_cell_mut(&mut self, node: u32, cell: u32) -> Option<&mut i64> {
        self.free.line_mut(node).ok()?.as_flattened_mut().get_mut(cell as usize)
    }

    /// The cell that a zone's grant takes from; `None` if the node has lost that.
    pub fn cell_of(&self, node: u32, grant: &Grant) -> Option<u32> {
        let (division, zone) = (self.divisions.get(node as usize)?, u32::from(grant.position));
        let part = match grant.has_cores() {
            true => 0,
            false => division.part_of(grant.resource).filter(|&(part, _)| part > 0)?.0,
        };
        (zone < division.zones).then_some(zone * PARTS as u32 + part as u32)
    }

    #[inline(never)]
    pub fn apply(&mut self, node: u32, grant: &Grant, direction: Direction) {
        if let Some(free) = self.cell_of(node, grant).and_then(|it| self.free_cell_mut(node, it)) {
            *free = free.wrapping_sub(direction.signed(grant.memory as i64));
        }
        let words = self.holders.line_mut(node).unwrap_or_default().as_chunks_mut::<64>().0;
        if let Some(holders) = words.get_mut(grant.key as usize / 64).filter(|_| grant.has_cores())
        {
            for core in ones(grant.tags) {
                let holders = &mut holders[core as usize % 64];
                *holders = holders.wrapping_add_signed(direction.signed(1) as i16);
            }
        }
    }

    /// [`Self::apply`] for all of one holder's cells and words of cores.
    pub fn apply_all(
        &mut self,
        node: u32,
        (cells, cores): (&[i64], &[u64]),
        direction: Direction,
    ) -> Result<()> {
        for (free, &held) in self.free.line_mut(node)?.as_flattened_mut().iter_mut().zip(cells) {
            *free = free.wrapping_sub(direction.signed(held));
        }
        for (word, &cores) in
            self.holders.line_mut(node)?.as_chunks_mut::<64>().0.iter_mut().zip(cores)
        {
            for core in ones(cores) {
                let holders = &mut word[core as usize % 64];
                *holders = holders.wrapping_add_signed(direction.signed(1) as i16);
            }
        }
        Ok(())
    }

    /// Makes all of a node's zones free.
    pub fn vacate(&mut self, node: u32) -> Result<()> {
        let cells = self.free.line_mut(node)?.iter_mut().zip(self.sizes.line(node)?);
        cells.for_each(|(free, size)| *free = *size);
        self.holders.line_mut(node).map(|holders| holders.fill(0))
    }

    /// What is free for a zone's grant: nothing if one of its cores is taken or is not in its zone.
    pub fn free_for(&self, node: u32, grant: &Grant) -> i64 {
        let ZoneView { homes, holders, .. } = self.view(node);
        let is_free = |core: u32| {
            (homes.get(core as usize), holders.get(core as usize))
                == (Some(&grant.position.wrapping_add(1)), Some(&0))
        };
        let cell = self.cell_of(node, grant).filter(|_| grant.cores().all(is_free));
        cell.and_then(|cell| self.free_cells(node).get(cell as usize)).copied().unwrap_or(0)
    }

    /// Checks that a grant could have been made on some node of the cluster. Its own may have lost the
    /// zone or the cores since.
    pub fn check_grant(&self, grant: &Grant) -> Result<()> {
        let (zone, first) = (u32::from(grant.position), grant.key as u32);
        let again = match grant.has_cores() {
            true => Grant::of_cores(grant.resource, zone, first / 64, grant.tags),
            false => Grant::of_zone(grant.resource, zone, grant.memory),
        };
        if *grant != again {
            Err(Error::BadZones)
        } else if zone as usize >= self.free.width() {
            Err(Error::TooManyZones)
        } else if grant.cores().any(|core| core as usize >= self.homes.width()) {
            Err(Error::TooManyCores)
        } else {
            check_amount(grant.memory).map(drop)
        }
    }

    pub fn check_room(&self, node: &Node<'_>) -> Result<()> {
        let words = self.homes.width() / 64;
        if node.zones.len().max(node.links.len().min(1)) > self.free.width() {
            Err(Error::TooManyZones)
        } else if node.zones.iter().any(|zone| zone.cores.iter().skip(words).any(|&it| it != 0)) {
            Err(Error::TooManyCores)
        } else {
            Ok(())
        }
    }

    /// Replaces the zones of a node on which nothing is applied. `slots` turns a set of devices'
    /// positions into their slots.
    pub fn install(
        &mut self,
        index: u32,
        (node, division): (&Node<'_>, Division),
        slots: impl Fn(u64) -> Result<u64>,
    ) -> Result<()> {
        let Some(own) = self.divisions.get_mut(index as usize) else { return Ok(()) };
        *own = division;
        self.homes.line_mut(index)?.fill(0);
        self.links.line_mut(index)?.fill(0);
        self.sizes.line_mut(index)?.fill([0; _]);
        for (number, zone) in (0..).zip(node.zones) {
            *self.devices.at_mut(index, number)? = slots(zone.devices)?;
            let sizes = self.sizes.at_mut(index, number)?;
            for core in zone.core_numbers() {
                *self.homes.at_mut(index, core)? = number as u8 + 1;
                sizes[0] += 1;
            }
            for own in zone.amounts.iter().filter(|own| own.amount > 0) {
                let (part, _) = division.part_of(own.resource).ok_or(Error::Internal)?;
                sizes[part % PARTS] = own.amount as i64;
            }
        }
        self.vacate(index)?;
        for &group in node.links {
            let group = slots(group)?;
            for slot in ones(group) {
                *self.links.at_mut(index, slot)? = group & !bit(slot);
            }
        }
        Ok(())
    }
}

impl State<'_> {
    /// The positions of some of a node's device slots.
    fn positions_of(&self, node: u32, slots: u64) -> u64 {
        let rows = ones(slots).filter_map(|slot| self.devices.rows.at(node, slot).ok());
        rows.fold(0, |set, row| set | bit(row.position()))
    }

    /// A node's zones, as the host could have described them.
    pub fn describe_zones(&self, node: u32) -> impl Iterator<Item = Zone> {
        let ZoneView { division, devices, sizes, homes, .. } = self.zones.view(node);
        (1..).zip(devices).zip(sizes).map(move |((home, &slots), sizes)| {
            let cores = (0..).zip(homes).filter(|(_, own)| **own == home).map(|(core, _)| core);
            let amounts = core::array::from_fn(|it| {
                let (resource, size) = (division.resources[it + 1], sizes[it + 1]);
                ZoneAmount::new(if size > 0 { resource.wrapping_sub(1) } else { 0 }, size as u64)
            });
            let devices = self.positions_of(node, slots);
            Zone { devices, amounts, ..Zone::new(cores).unwrap_or_default() }
        })
    }

    pub fn describe_core(&self, node: u32) -> CoreUnit {
        let division = self.zones.view(node).division;
        CoreUnit { resource: division.resources[0].saturating_sub(1), amount: division.core_amount }
    }

    /// The positions of each link group of two or more devices.
    pub fn describe_links(&self, node: u32) -> impl Iterator<Item = u64> {
        let groups = (0..).zip(self.zones.view(node).links);
        let firsts =
            groups.filter(|&(slot, others)| *others != 0 && others.trailing_zeros() > slot);
        firsts.map(move |(slot, others)| self.positions_of(node, others | bit(slot)))
    }

    /// A core that moved to another zone under its holder would be counted in one and missed in the
    /// other.
    pub(super) fn check_cores_stay(&self, index: u32, zones: &[Zone]) -> Result<()> {
        let mut moves = false;
        for member in self.members_on(index)?.filter(|_| !zones.is_empty()) {
            self.for_each_spelled(self.jobs.members.at(member)?, |grant| {
                let others = (0..).zip(zones).filter(|&(zone, _)| zone != grant.position);
                let mut words = others.filter_map(|(_, it)| it.cores.get(grant.key as usize / 64));
                moves |= grant.has_cores() && words.any(|word| word & grant.tags != 0);
            })?;
        }
        if moves { Err(Error::CoreInUse) } else { Ok(()) }
    }
}
