//! For each of a few requests, a time before which it cannot start on each node. These bounds
//! hold until the node gains room, and are sharpened whenever a search looks at it.

use bytemuck::{Pod, Zeroable};

use super::outlook::Opening;
use super::{NEVER, Wanted};
use crate::Result;
use crate::matching::{Basis, block_passing, block_range, node_passes, serving, vectorised};
use crate::state::{BLOCK, Capacity, Changes, RequestId, State, least};
use crate::storage::{Carver, Column, Grid, Spent, bit, tables};

const SHEETS_MAX: usize = 32;

/// The lines of a sheet. There is room from `FIRST` on at the earliest, and before `LAST` it never
/// lasts for longer than `LONGEST`.
const FIRST: u32 = 0;
const LONGEST: u32 = 1;
const LAST: u32 = 2;
const LINES: u32 = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sheet {
    request: RequestId,
    access: u64,
    /// The sum of the epochs that it depends on, which only rise.
    epoch: u64,
    /// How much of the log of revisions it has taken in.
    position: u64,
    last_use: u64,
}

const fn sheets(capacity: &Capacity) -> usize {
    let bytes = capacity.nodes.saturating_mul(LINES as usize * size_of::<u64>());
    match capacity.cache_bytes.checked_div(bytes) {
        Some(affordable) => 1 + least(affordable, SHEETS_MAX),
        None => 0,
    }
}

tables! {
    pub(super) struct Prospects<'a>(capacity: &Capacity) {
        sheets: Column<'a, Sheet> = sheets(capacity),
        times: Grid<'a, u64> = (sheets(capacity) * LINES as usize, capacity.nodes),
        /// For each sheet, the nodes that could serve its request.
        serving: Grid<'a, u64> = (sheets(capacity), capacity.nodes.div_ceil(BLOCK as usize)),
        ;
        /// The sheet that is being read.
        open: u32,
        uses: u64,
    }
}

/// The sheets, which a copy starts without: with more nodes, it may afford fewer.
pub(super) struct Cache<'a>(pub Prospects<'a>);

impl<'a> Cache<'a> {
    pub const fn bytes(capacity: &Capacity) -> usize {
        Prospects::bytes(capacity)
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, capacity: &Capacity) -> Self {
        Self(Prospects::carve(carver, capacity))
    }

    pub fn copy_from(&mut self, _: &Cache<'_>) -> Result<()> {
        Ok(())
    }

    pub fn move_from(&mut self, source: &mut Cache<'_>, _: Spent<'_>) -> Result<()> {
        self.copy_from(source)
    }
}

impl Prospects<'_> {
    /// Turns to a request's sheet, and brings it up to date. `first_ends` says when each node may
    /// first have more room than now.
    pub fn open(
        &mut self,
        state: &State<'_>,
        (revisions, first_ends): (&Changes<'_>, &Column<'_, u64>),
        wanted: &Wanted<'_>,
    ) -> Result<()> {
        let (request, access) = (state.requests.rows.id(wanted.slot)?, u64::from(wanted.access));
        let is_own = |sheet: &Sheet| (sheet.request, sheet.access) == (request, access);
        let best =
            (0..).zip(self.sheets.iter()).min_by_key(|(_, sheet)| (!is_own(sheet), sheet.last_use));
        (self.open, self.uses) = (best.map_or(0, |(index, _)| index), self.uses + 1);
        let epoch = state.nodes.shape_epoch + state.resources.costs_epoch;
        let sheet =
            Sheet { request, access, epoch, position: revisions.position(), last_use: self.uses };
        let old = core::mem::replace(self.sheets.at_mut(self.open)?, sheet);
        // A short pool says nothing of when a node will have room.
        let asks_a_pool = state.resources.has_pools
            && wanted
                .request
                .amounts
                .iter()
                .any(|ask| state.resources.kind(ask.resource).is_ok_and(|kind| kind.is_pool()));
        if let Some(revised) =
            revisions.since(old.position).filter(|_| is_own(&old) && old.epoch == epoch)
        {
            for node in revised {
                if self.serving.at(self.open, node / BLOCK)? & bit(node) != 0 {
                    let has_room =
                        asks_a_pool || node_passes(state, wanted.request, node, Basis::Free)?;
                    self.set(node, [0, 0, if has_room { 0 } else { *first_ends.at(node)? }])?;
                }
            }
            return Ok(());
        }
        vectorised(
            true,
            #[inline(always)]
            || {
                for block in 0..state.nodes.block_count() {
                    let (nodes, (first, len)) = (
                        serving(state, wanted.request, block, u64::MAX)?,
                        block_range(state, block),
                    );
                    let with_room = if asks_a_pool {
                        nodes
                    } else {
                        block_passing(state, wanted.request, block, Basis::Free, nodes)?
                    };
                    *self.serving.at_mut(self.open, block)? = nodes;
                    self.times.span_mut(self.open * LINES + LONGEST, first, len)?.fill(0);
                    let lasts = self.times.span_mut(self.open * LINES + LAST, first, len)?;
                    for ((lane, last), &end) in
                        (0..).zip(lasts).zip(first_ends.span(first as usize, len)?)
                    {
                        *last = if with_room & bit(lane) != 0 {
                            0
                        } else if nodes & bit(lane) != 0 {
                            end
                        } else {
                            NEVER
                        };
                    }
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn set(&mut self, node: u32, times: [u64; LINES as usize]) -> Result<()> {
        (0..).zip(times).try_for_each(|(line, time)| {
            self.times.at_mut(self.open * LINES + line, node).map(|own| *own = time)
        })
    }

    /// Takes in what a search from now on has found.
    #[inline(always)]
    pub fn sharpen(&mut self, node: u32, opening: &Opening) -> Result<()> {
        self.set(node, [opening.first, opening.longest, opening.start])
    }

    /// For each node of a block, a time before which there is no room for `ticks`.
    #[inline(always)]
    pub fn bounds(
        &self,
        state: &State<'_>,
        block: u32,
        ticks: u64,
    ) -> Result<impl Iterator<Item = u64>> {
        let (first, len) = block_range(state, block);
        let line = |line| self.times.span(self.open * LINES + line, first, len);
        let times = line(FIRST)?.iter().zip(line(LONGEST)?).zip(line(LAST)?);
        Ok(times
            .map(move |((&first, &longest), &last)| if ticks <= longest { first } else { last }))
    }
}
