//! Choosing a node's devices for a request's needs, by bipartite matching.

use bytemuck::{Pod, Zeroable};

use super::{Basis, Extent, NodeView};
use crate::state::{DeviceSets, MEMORY_ATTRIBUTE, NEEDS_MAX, Need, WHOLE};
use crate::storage::{bit, ones};
use crate::{Error, Result};

/// The slots that each need takes.
pub(crate) type Assignment = [u64; NEEDS_MAX];

/// The slots that could serve each need, and those that it takes. Only the entries of a request's
/// own needs are read or written, so one of these can be lent again and again.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Matches {
    candidates: Assignment,
    pub taken: Assignment,
}

/// Chooses among equally capable shared devices.
pub(crate) trait DeviceChoice {
    /// The cost of taking `share` thousandths of a device that has `left`. The lowest wins, and
    /// then the tightest fit.
    fn cost(&self, resource: u32, left: u32, share: u32) -> i64;
}

pub(crate) struct Tightest;

impl DeviceChoice for Tightest {
    #[inline(always)]
    fn cost(&self, _: u32, _: u32, _: u32) -> i64 {
        0
    }
}

/// The thousandths that a need takes of the device in a slot.
#[inline(always)]
pub(crate) fn share_taken(node: impl NodeView, need: &Need, slot: u32) -> Result<u32> {
    let is_shared = node.sets()?.shareable & bit(slot) != 0;
    Ok(if is_shared { node.share_of(slot, need) } else { WHOLE })
}

/// The slots that could each serve a need.
#[inline(always)]
pub(crate) fn candidates(node: impl NodeView, need: &Need, basis: Basis) -> Result<u64> {
    let sets = node.sets()?;
    let mut slots = node.of_type(need.resource)?;
    if need.among != 0 {
        slots &= node.at_positions(need.among)?;
    }
    if need.floors.iter().fold(need.memory, |any, floor| any | floor) != 0 {
        let mut unchecked = slots;
        while unchecked != 0 {
            let (run, slot) = (sets.first_run(unchecked), unchecked.trailing_zeros());
            let has = |attribute, floor| floor == 0 || node.attribute(slot, attribute) >= floor;
            let serves = has(MEMORY_ATTRIBUTE, need.memory)
                && need.floors.iter().enumerate().all(|(attribute, &floor)| has(attribute, floor));
            slots &= if serves { u64::MAX } else { !run };
            unchecked &= !run;
        }
    }
    if basis == Basis::Empty { Ok(slots) } else { with_room(node, need, slots) }
}

/// Those of some slots that have room for a need now.
#[inline(always)]
pub(crate) fn with_room(node: impl NodeView, need: &Need, slots: u64) -> Result<u64> {
    let sets = node.sets()?;
    let mut free = slots & sets.idle;
    if !need.is_whole() && node.might_cover(need)? {
        for slot in ones(slots & sets.shareable & !sets.idle) {
            free |= u64::from(node.covers(slot, need)?) << (slot % 64);
        }
    }
    Ok(free)
}

/// The least capable of some free slots. A part of a device goes to one that can be shared if there
/// is any, and among equals to the one that `choice` prefers.
#[inline(always)]
fn pick<C: DeviceChoice + ?Sized>(
    node: impl NodeView,
    need: &Need,
    free: u64,
    choice: &C,
) -> Result<u32> {
    let sets = node.sets()?;
    let shareable = free & sets.shareable;
    if need.is_whole() || shareable == 0 {
        return Ok(free.trailing_zeros());
    }
    // One idle device stands for all that equal it.
    let equals = sets.first_run(shareable);
    let idle = equals & sets.idle;
    let unlike = equals & !(idle & idle.wrapping_sub(1));
    if unlike.is_power_of_two() {
        return Ok(unlike.trailing_zeros());
    }
    let (share, mut best) = (node.share_of(unlike.trailing_zeros(), need), (i64::MAX, 0, 0));
    for slot in ones(unlike) {
        let left = node.left(slot)?;
        best = best.min((choice.cost(need.resource, left, share), left, slot));
    }
    Ok(best.2)
}

struct Matcher<'m, V, C: ?Sized> {
    node: V,
    sets: &'m DeviceSets,
    needs: &'m [Need],
    choice: &'m C,
    candidates: &'m Assignment,
    taken: &'m mut Assignment,
    used: u64,
}

impl<V: NodeView, C: DeviceChoice + ?Sized> Matcher<'_, V, C> {
    /// Gives a need one more device, moving other needs to other devices if that is the only way
    /// or spends a less capable one.
    #[inline(always)]
    fn augment(&mut self, start: usize) -> Result<bool> {
        // For each need reached, the need that would take one of its devices, and which.
        let mut via = [(0u8, 0u8); NEEDS_MAX];
        let (mut reached, mut unvisited) = (bit(start as u32), bit(start as u32));
        let mut best: Option<(usize, u32)> = None;
        while let Some(index) = ones(unvisited).next() {
            unvisited &= !bit(index);
            let index = index as usize % NEEDS_MAX;
            let free = self.candidates[index] & !self.used;
            if free != 0 {
                let need = self.needs.get(index).ok_or(Error::Internal)?;
                let slot = pick(self.node, need, free, self.choice)?;
                let weaker = |other| self.sets.first_run(bit(slot) | bit(other)) & bit(other) == 0;
                if best.is_none_or(|(_, other)| weaker(other)) {
                    best = Some((index, slot));
                }
            }
            for (other, (taken, via)) in
                (0..self.needs.len() as u32).zip(self.taken.iter().zip(&mut via))
            {
                let wanted = self.candidates[index] & taken;
                if wanted != 0 && reached & bit(other) == 0 {
                    *via = (index as u8, wanted.trailing_zeros() as u8);
                    (reached, unvisited) = (reached | bit(other), unvisited | bit(other));
                }
            }
        }
        let Some((mut index, mut slot)) = best else { return Ok(false) };
        self.used |= bit(slot);
        loop {
            self.taken[index % NEEDS_MAX] |= bit(slot);
            if index == start {
                return Ok(true);
            }
            let (taker, given_up) = via[index % NEEDS_MAX];
            self.taken[index % NEEDS_MAX] &= !bit(given_up.into());
            (index, slot) = (taker.into(), given_up.into());
        }
    }
}

/// Gives each need its minimum from the slots `among`, if any assignment can. Then, to the
/// preferred extent, each need in turn gets as many more as it can without cost to another.
#[inline(always)]
pub(crate) fn assign<C: DeviceChoice + ?Sized>(
    node: impl NodeView,
    needs: &[Need],
    terms: (Basis, Extent, u64),
    choice: &C,
) -> Result<Option<Assignment>> {
    let mut matches = Matches::zeroed();
    Ok(assign_in(&mut matches, node, needs, terms, choice)?.then_some(matches.taken))
}

/// [`assign`], in space that the caller lends.
#[inline(always)]
pub(super) fn assign_in<C: DeviceChoice + ?Sized>(
    matches: &mut Matches,
    node: impl NodeView,
    needs: &[Need],
    (basis, extent, among): (Basis, Extent, u64),
    choice: &C,
) -> Result<bool> {
    for ((slots, taken), need) in matches.candidates.iter_mut().zip(&mut matches.taken).zip(needs) {
        (*slots, *taken) = (candidates(node, need, basis)? & among, 0);
        if slots.count_ones() < need.min {
            return Ok(false);
        }
    }
    let (sets, Matches { candidates, taken }) = (node.sets()?, matches);
    let mut matcher = Matcher { node, sets, needs, choice, candidates, taken, used: 0 };
    for extras in [false, true].into_iter().take(if extent == Extent::Preferred { 2 } else { 1 }) {
        for (index, need) in needs.iter().enumerate() {
            let mut wanted =
                if extras { need.preferred.saturating_sub(need.min) } else { need.min };
            while wanted > 0 && matcher.augment(index)? {
                wanted -= 1;
            }
            if wanted > 0 && !extras {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// [`assign`] in free room, with no matching where no two needs can compete.
#[inline(always)]
pub(crate) fn assign_free<C: DeviceChoice + ?Sized>(
    node: impl NodeView,
    needs: &[Need],
    (extent, among): (Extent, u64),
    choice: &C,
) -> Result<Option<Assignment>> {
    let mut taken = Assignment::default();
    match needs {
        [] => {}
        [need] => {
            let free = candidates(node, need, Basis::Free)? & among;
            if free.count_ones() < need.min {
                return Ok(None);
            }
            let extras = need.preferred.min(free.count_ones());
            for _ in 0..if extent == Extent::Preferred { need.min.max(extras) } else { need.min } {
                taken[0] |= bit(pick(node, need, free & !taken[0], choice)?);
            }
        }
        _ => return assign(node, needs, (Basis::Free, extent, among), choice),
    }
    Ok(Some(taken))
}
