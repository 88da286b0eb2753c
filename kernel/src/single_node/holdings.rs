//! What each job on a single node holds: a line of cells for each slot, of 32 or of 64 bits.
//! On a node with zones, their tables follow the lines.

use bytemuck::Pod;

use super::Tenant;
use super::aligned::ALIGNED;
use super::decide::Search;
use super::hardware::Hardware;
use super::layout::Layout;
use super::room::Room;
use super::walk::Slack;
use super::zones::Zoning;
use crate::state::{Direction, Grant};
use crate::storage::{Carver, Column};
use crate::{Error, Result};

pub(super) struct Holdings<'a> {
    words: &'a mut [u64],
    kind: &'static Kind,
}

/// The code for one width of cells, with zones or without. A firmware links only the kinds whose
/// constructors it names.
struct Kind {
    get: fn(&[u64], usize) -> u64,
    record: Record,
    apply: Apply,
    losses: fn(&[u64], &mut Slack<'_>, u16) -> i32,
    search: Search,
    zones: Option<&'static ZoneChecks>,
}

struct ZoneChecks {
    have: fn(&mut [u64], &Grant) -> Result<bool>,
    are_free_for: fn(&mut [u64], &Tenant, &[Tenant]) -> Result<bool>,
}

type Record = fn(&mut [u64], &mut Room<'_>, &Hardware<'_>, &[Grant], u16) -> Result<()>;
type Apply = fn(&[u64], &mut Room<'_>, &[Tenant], u16, Direction) -> Result<()>;

impl Kind {
    const NARROW: &Self = &Self::of::<u32>();
    const WIDE: &Self = &Self::of::<u64>();
    const ZONED: &Self = &Self {
        record: |words, room, hardware, grants, slot| {
            let (lines, mut zoning) = Zoning::behind(words)?;
            zoning.record(grants, slot)?;
            record::<u64, true>(lines, room, hardware, grants, slot)
        },
        search: ALIGNED,
        zones: Some(&ZoneChecks {
            have: |words, grant| Ok(Zoning::behind(words)?.1.has(grant)),
            are_free_for: |words, tenant, all| Zoning::behind(words)?.1.is_free_for(tenant, all),
        }),
        ..Self::of::<u64>()
    };

    const fn of<T: Held>() -> Self {
        Self {
            get: |words, place| lines::<T>(words).get(place).map_or(0, |&held| held.into()),
            record: record::<T, false>,
            apply: apply::<T>,
            losses: |words, slack, slot| slack.losses(lines::<T>(words), slot),
            search: Search::FLOATING,
            zones: None,
        }
    }
}

/// A cell of either width.
pub(super) trait Held: Pod + Into<u64> + TryFrom<u64> {
    const MAX: Self;
}

impl Held for u32 {
    const MAX: Self = Self::MAX;
}

impl Held for u64 {
    const MAX: Self = Self::MAX;
}

impl<'a> Holdings<'a> {
    #[inline(always)]
    const fn len(layout: &Layout) -> usize {
        let (cells, per_word) =
            (layout.capacity.jobs.saturating_mul(layout.cells), 1 + layout.is_narrow as usize);
        cells.div_ceil(per_word).saturating_add(Zoning::words(layout))
    }

    #[inline(always)]
    pub const fn bytes(layout: &Layout) -> usize {
        Column::<u64>::bytes(Self::len(layout))
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, layout: &Layout) -> Self {
        let words = Column::carve(carver, Self::len(layout)).into_rows();
        if layout.zones > 0 {
            Zoning::lay_out(words, layout);
            return Self { words, kind: Kind::ZONED };
        }
        Self { words, kind: if layout.is_narrow { Kind::NARROW } else { Kind::WIDE } }
    }

    #[inline(always)]
    pub fn search(&self) -> &'static Search {
        &self.kind.search
    }

    /// The lines of a node with zones, and those zones.
    pub fn with_zoning(&mut self) -> Result<(Holdings<'_>, Zoning<'_>)> {
        let (words, zoning) = Zoning::behind(self.words)?;
        Ok((Holdings { words, kind: self.kind }, zoning))
    }

    /// [`Zoning::has`].
    pub fn zones_have(&mut self, grant: &Grant) -> bool {
        self.kind.zones.is_some_and(|zones| (zones.have)(self.words, grant) == Ok(true))
    }

    /// Puts a new job on the node, and records under its slot what it holds.
    #[inline(always)]
    pub fn record(
        &mut self,
        room: &mut Room<'_>,
        hardware: &Hardware<'_>,
        grants: &[Grant],
        slot: u16,
    ) -> Result<()> {
        (self.kind.record)(self.words, room, hardware, grants, slot)
    }

    /// Puts each job with all of some flags on the node or takes it off, whether or not it fits.
    #[inline(always)]
    pub fn apply(
        &self,
        room: &mut Room<'_>,
        tenants: &[Tenant],
        flags: u16,
        direction: Direction,
    ) -> Result<()> {
        (self.kind.apply)(self.words, room, tenants, flags, direction)
    }

    /// [`Slack::losses`].
    #[inline(always)]
    pub fn losses(&self, slack: &mut Slack<'_>, tenant: &Tenant) -> i32 {
        (self.kind.losses)(self.words, slack, tenant.slot)
    }

    /// Whether the room that is left by all who do not wait covers just what a job holds.
    pub fn fits(&mut self, room: &Room<'_>, tenant: &Tenant, all: &[Tenant]) -> bool {
        let mut cells = (usize::from(tenant.slot) * room.cells.len()..).zip(room.cells.iter());
        room.jobs > 0
            && cells.all(|(place, &free)| (self.kind.get)(self.words, place) as i64 <= free.max(0))
            && self
                .kind
                .zones
                .is_none_or(|zones| (zones.are_free_for)(self.words, tenant, all) == Ok(true))
    }
}

#[inline(always)]
fn lines<T: Held>(words: &[u64]) -> &[T] {
    bytemuck::try_cast_slice(words).unwrap_or_default()
}

/// The `len` cells from a place on.
#[inline(always)]
fn cells_at<T>(lines: &[T], start: usize, len: usize) -> Result<&[T]> {
    lines.get(start..).and_then(|rest| rest.get(..len)).ok_or(Error::Internal)
}

fn record<T: Held, const HAS_ZONES: bool>(
    words: &mut [u64],
    room: &mut Room<'_>,
    hardware: &Hardware<'_>,
    grants: &[Grant],
    slot: u16,
) -> Result<()> {
    let (lines, len): (&mut [T], _) =
        (bytemuck::try_cast_slice_mut(words).unwrap_or_default(), room.cells.len());
    let line = lines.get_mut(usize::from(slot) * len..).and_then(|rest| rest.get_mut(..len));
    let line = line.ok_or(Error::Internal)?;
    line.fill(T::zeroed());
    room.jobs -= 1;
    for grant in grants.iter().filter(|grant| !(HAS_ZONES && grant.is_of_zone())) {
        let (cell, size) = hardware.cell_of(grant)?;
        let (held, free) =
            line.get_mut(cell).zip(room.cells.get_mut(cell)).ok_or(Error::Internal)?;
        // Only an adopted job holds more than a cell can say. Either is more than the node has.
        *held = size.try_into().unwrap_or(T::MAX);
        *free -= (*held).into() as i64;
    }
    Ok(())
}

fn apply<T: Held>(
    words: &[u64],
    room: &mut Room<'_>,
    tenants: &[Tenant],
    flags: u16,
    direction: Direction,
) -> Result<()> {
    let (lines, len) = (lines::<T>(words), room.cells.len());
    for tenant in tenants.iter().filter(|tenant| tenant.flags & flags == flags) {
        let cells =
            room.cells.iter_mut().zip(cells_at(lines, usize::from(tenant.slot) * len, len)?);
        match direction {
            Direction::Take => cells.for_each(|(free, &held)| *free -= held.into() as i64),
            Direction::Give => cells.for_each(|(free, &held)| *free += held.into() as i64),
        }
        room.jobs -= direction.signed(1) as i32;
    }
    Ok(())
}
