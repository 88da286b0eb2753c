//! States from which the search has failed, since many fillings of earlier nodes lead to each.

use bytemuck::{Pod, Zeroable};

use super::mix;
use crate::placement::gang::Group;
use crate::state::State;
use crate::storage::{Column, tables};

/// The same for every capacity, so that a larger copy of a cluster takes the same steps.
const KEPT: usize = 256;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DeadEnd {
    remainder: u64,
    /// The spots from this one on cannot hold that remainder.
    place: u64,
}

tables! {
    pub(super) struct DeadEnds<'a>(nodes: usize) {
        rows: Column<'a, DeadEnd> = if nodes > 1 { KEPT } else { 0 },
    }
}

/// A hash of the members that are left, and of what is left of the pools.
pub(super) fn remainder(state: &State<'_>, groups: &[Group]) -> u64 {
    let pools = state.resources.rows.iter().filter(|row| row.spec.kind.is_pool());
    let seated = groups.iter().map(|group| group.seated.into());
    seated.chain(pools.map(|pool| pool.free as u64)).fold(0, mix)
}

impl DeadEnds<'_> {
    pub fn clear(&mut self) {
        self.rows.fill(DeadEnd::zeroed());
    }

    pub fn has(&self, remainder: u64, place: u32) -> bool {
        let known = self.rows.get(remainder as usize % KEPT);
        known.is_some_and(|known| known.remainder == remainder && known.place <= place.into())
    }

    pub fn add(&mut self, remainder: u64, place: u32) {
        if !self.has(remainder, place)
            && let Some(row) = self.rows.get_mut(remainder as usize % KEPT)
        {
            *row = DeadEnd { remainder, place: place.into() };
        }
    }
}
