//! The mix as scores see it. A part is rewritten only when it has moved, as that empties the caches.

use bytemuck::{Pod, Zeroable};

use super::fractions::{CELLS, Worth, cell_of};
use super::niches::{NICHES, Niche};
use super::tally::Tally;
use super::{kinds, learns};
use crate::Result;
use crate::matching::DeviceChoice;
use crate::state::{Capacity, State, WHOLE, column};
use crate::storage::{Column, Grid, tables};

/// The part of itself by which an appetite may be out of date.
const APPETITE_SLACK: f64 = 1.0 / 32.0;
/// How far a pressure may be out of date.
const PRESSURE_SLACK: f64 = 1.0 / 16.0;
/// The thousandths by which the worth of a remainder may be out of date, on average.
const WORTH_SLACK: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Pressure {
    pub niche: Niche,
    /// The part of the niche's devices that its jobs would take, were the cluster full of the mix.
    pub level: f64,
}

tables! {
    pub(crate) struct Snapshot<'a>(capacity: &Capacity) {
        /// For each kind, how much of each amount goes with one unit of its demand.
        pub(super) appetites: Grid<'a, f64> = (kinds(capacity), capacity.resources),
        pub(super) worth: Column<'a, Worth> = kinds(capacity),
        pub(super) pressures: Column<'a, Pressure> = if learns(capacity) { NICHES } else { 0 },
        ;
        /// Whether jobs leave as well as come.
        pub(super) turns_over: bool,
        /// Rises whenever anything else here changes, or the size of the largest node.
        pub revision: u64,
    }
}

/// The worth of a device that has `left` thousandths.
#[inline(always)]
pub(super) fn worth_of(worth: &Worth, left: u32) -> i64 {
    worth.get(cell_of(left)).map_or(WHOLE.into(), |&worth| worth.into())
}

/// The worth that a device loses when `share` of its `left` is taken.
#[inline(always)]
pub(super) fn worth_taken(worth: &Worth, left: u32, share: u32) -> i64 {
    worth_of(worth, left) - worth_of(worth, left.saturating_sub(share))
}

/// Takes a share where it costs the least worth. With no tables, all devices cost the same.
#[derive(Clone, Copy, Default)]
pub(crate) struct LeastLoss<'w>(&'w [Worth]);

impl DeviceChoice for LeastLoss<'_> {
    #[inline(always)]
    fn cost(&self, resource: u32, left: u32, share: u32) -> i64 {
        self.0.get(column(resource) as usize).map_or(0, |worth| worth_taken(worth, left, share))
    }
}

impl Snapshot<'_> {
    #[inline(always)]
    pub fn device_choice(&self) -> LeastLoss<'_> {
        LeastLoss(&self.worth)
    }

    /// Takes in all of a tally but its fractions.
    pub(super) fn revise(
        &mut self,
        state: &State<'_>,
        nodes: &[u32],
        tally: &Tally<'_>,
    ) -> Result<()> {
        self.revision += u64::from(self.turns_over != tally.turns_over());
        self.turns_over = tally.turns_over();
        for (kind, &demand) in (0..).zip(tally.demand.iter()).filter(|(_, demand)| **demand > 0.0) {
            let (known, amounts) = (self.appetites.line_mut(kind)?, tally.amounts.line(kind)?);
            let fresh = amounts.iter().map(|amount| amount / demand);
            if known.iter().zip(fresh.clone()).any(|(a, b)| (a - b).abs() > a * APPETITE_SLACK) {
                known.iter_mut().zip(fresh).for_each(|(known, fresh)| *known = fresh);
                self.revision += 1;
            }
        }
        self.revise_pressures(state, nodes, tally)
    }

    fn revise_pressures(
        &mut self,
        state: &State<'_>,
        nodes: &[u32],
        tally: &Tally<'_>,
    ) -> Result<()> {
        let (mut levels, mut has_moved) = ([0.0; NICHES], false);
        for ((level, entry), known) in levels.iter_mut().zip(&*tally.niches).zip(&*self.pressures) {
            if entry.demand > 0.0 {
                let all = tally.demand.at(column(entry.niche.need.resource))?.max(entry.demand);
                *level = entry.demand / all * entry.niche.rarity(state, nodes)?;
            }
            let is_same = known.niche == entry.niche;
            let change = if is_same { (known.level - *level).abs() } else { known.level + *level };
            has_moved |= change > PRESSURE_SLACK;
        }
        if has_moved {
            for ((known, entry), level) in self.pressures.iter_mut().zip(&*tally.niches).zip(levels)
            {
                *known = Pressure { niche: entry.niche, level };
            }
            self.revision += 1;
        }
        Ok(())
    }

    pub(super) fn revise_worth(&mut self, kind: u32, fresh: &Worth) -> Result<()> {
        let known = self.worth.at_mut(kind)?;
        let change: usize = known.iter().zip(fresh).map(|(a, b)| usize::from(a.abs_diff(*b))).sum();
        if change > WORTH_SLACK * CELLS {
            (*known, self.revision) = (*fresh, self.revision + 1);
        }
        Ok(())
    }
}
