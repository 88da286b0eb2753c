//! Choosing a node's devices for a request's needs, by bipartite matching.
//!
//! A cluster's search needs all of this inlined, to get the instructions of its processor. Firmware
//! needs one copy of the larger functions.

use super::{Basis, Extent, NodeView, Slots};
use crate::state::{MEMORY_ATTRIBUTE, NEEDS_MAX, Need, WHOLE};
use crate::{Error, Result};

/// The slots that each need takes.
pub(crate) type Assignment<S = u64> = [S; NEEDS_MAX];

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
    Ok(if node.shareable()?.has(slot) { node.share_of(slot, need) } else { WHOLE })
}

/// The slots that could each serve a need.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(crate) fn candidates<V: NodeView>(node: V, need: &Need, basis: Basis) -> Result<V::Slots> {
    let mut slots = node.of_type(need.resource)?;
    if need.among != 0 {
        slots &= node.at_positions(need.among)?;
    }
    let [a, b, c, d, e, f, g, h] = need.floors;
    if need.memory | a | b | c | d | e | f | g | h != 0 {
        let mut unchecked = slots;
        while unchecked != Slots::NONE {
            let (run, slot) = (unchecked.first_run(node.run_starts()?), unchecked.lowest());
            let has = |attribute, floor| floor == 0 || node.attribute(slot, attribute) >= floor;
            let serves = has(MEMORY_ATTRIBUTE, need.memory)
                && need.floors.iter().enumerate().all(|(attribute, &floor)| has(attribute, floor));
            if !serves {
                slots &= !run;
            }
            unchecked &= !run;
        }
    }
    if basis == Basis::Empty {
        return Ok(slots);
    }
    let mut free = slots & node.idle()?;
    if !need.is_whole() && node.might_cover(need)? {
        for slot in (slots & node.shareable()? & !free).each() {
            free |= if node.covers(slot, need)? { Slots::only(slot) } else { Slots::NONE };
        }
    }
    Ok(free)
}

/// The least capable of some free slots. A part of a device goes to one that can be shared if there
/// is any, and among equals to the one that `choice` prefers.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn pick<V: NodeView, C: DeviceChoice + ?Sized>(
    node: V,
    need: &Need,
    free: V::Slots,
    choice: &C,
) -> Result<u32> {
    let shareable = free & node.shareable()?;
    if need.is_whole() || shareable == Slots::NONE {
        return Ok(free.lowest());
    }
    // One idle device stands for all that equal it.
    let equals = shareable.first_run(node.run_starts()?);
    let unlike = equals & !(equals & node.idle()?).without_lowest();
    let mut best = unlike.lowest();
    if unlike.without_lowest() != Slots::NONE {
        let (share, mut least) = (node.share_of(best, need), (i64::MAX, u32::MAX));
        for slot in unlike.each() {
            let left = node.left(slot)?;
            let own = (choice.cost(need.resource, left, share), left);
            if own < least {
                (least, best) = (own, slot);
            }
        }
    }
    Ok(best)
}

struct Matcher<'m, V: NodeView, C: ?Sized> {
    node: V,
    needs: &'m [Need],
    choice: &'m C,
    candidates: Assignment<V::Slots>,
    taken: Assignment<V::Slots>,
    used: V::Slots,
}

impl<V: NodeView, C: DeviceChoice + ?Sized> Matcher<'_, V, C> {
    /// Gives a need one more device, moving other needs to other devices if that is the only way
    /// or spends a less capable one.
    #[inline(always)]
    fn augment(&mut self, start: usize) -> Result<bool> {
        // For each need reached, the need that would take one of its devices, and which.
        let mut via = [(0u8, 0u8); NEEDS_MAX];
        let (mut reached, mut unvisited) =
            (1u32 << (start % NEEDS_MAX), 1u32 << (start % NEEDS_MAX));
        let (mut best, run_starts) = (None::<(usize, u32)>, self.node.run_starts()?);
        while unvisited != 0 {
            let index = unvisited.trailing_zeros() as usize % NEEDS_MAX;
            unvisited &= unvisited - 1;
            let free = self.candidates[index] & !self.used;
            if free != Slots::NONE {
                let need = self.needs.get(index).ok_or(Error::Internal)?;
                let slot = pick(self.node, need, free, self.choice)?;
                let both = |other| V::Slots::only(slot) | Slots::only(other);
                if best.is_none_or(|(_, other)| !both(other).first_run(run_starts).has(other)) {
                    best = Some((index, slot));
                }
            }
            for (other, (&taken, via)) in (0..self.needs.len()).zip(self.taken.iter().zip(&mut via))
            {
                let (wanted, other) = (self.candidates[index] & taken, 1 << (other % NEEDS_MAX));
                if wanted != Slots::NONE && reached & other == 0 {
                    *via = (index as u8, wanted.lowest() as u8);
                    (reached, unvisited) = (reached | other, unvisited | other);
                }
            }
        }
        let Some((mut index, mut slot)) = best else { return Ok(false) };
        self.used |= Slots::only(slot);
        loop {
            self.taken[index % NEEDS_MAX] |= Slots::only(slot);
            if index == start {
                return Ok(true);
            }
            let (taker, given_up) = via[index % NEEDS_MAX];
            self.taken[index % NEEDS_MAX] &= !V::Slots::only(given_up.into());
            (index, slot) = (taker.into(), given_up.into());
        }
    }
}

/// Gives each need its minimum from the slots `among`, if any assignment can. Then, to the
/// preferred extent, each need in turn gets as many more as it can without cost to another.
#[inline(always)]
pub(crate) fn assign<V: NodeView, C: DeviceChoice + ?Sized>(
    node: V,
    needs: &[Need],
    (basis, extent, among): (Basis, Extent, V::Slots),
    choice: &C,
) -> Result<Option<Assignment<V::Slots>>> {
    let (none, used) = ([Slots::NONE; NEEDS_MAX], Slots::NONE);
    let mut matcher = Matcher { node, needs, choice, candidates: none, taken: none, used };
    for (slots, need) in matcher.candidates.iter_mut().zip(needs) {
        *slots = candidates(node, need, basis)? & among;
        if slots.count() < need.min {
            return Ok(None);
        }
    }
    for extras in [false, true].into_iter().take(if extent == Extent::Preferred { 2 } else { 1 }) {
        for (index, need) in needs.iter().enumerate() {
            let mut wanted =
                if extras { need.preferred.saturating_sub(need.min) } else { need.min };
            while wanted > 0 && matcher.augment(index)? {
                wanted -= 1;
            }
            if wanted > 0 && !extras {
                return Ok(None);
            }
        }
    }
    Ok(Some(matcher.taken))
}

/// [`assign`] in free room, for a request's only need.
#[inline(always)]
pub(crate) fn assign_one<V: NodeView, C: DeviceChoice + ?Sized>(
    node: V,
    need: &Need,
    (extent, among): (Extent, V::Slots),
    choice: &C,
) -> Result<Option<V::Slots>> {
    let (free, mut taken) = (candidates(node, need, Basis::Free)? & among, Slots::NONE);
    let wanted = if extent == Extent::Preferred { need.min.max(need.preferred) } else { need.min };
    for count in 0..wanted {
        if taken == free {
            return Ok((count >= need.min).then_some(taken));
        }
        taken |= Slots::only(pick(node, need, free & !taken, choice)?);
    }
    Ok(Some(taken))
}

/// [`assign`] in free room, with no matching where no two needs can compete.
#[inline(always)]
pub(crate) fn assign_free<C: DeviceChoice + ?Sized>(
    node: impl NodeView<Slots = u64>,
    needs: &[Need],
    (extent, among): (Extent, u64),
    choice: &C,
) -> Result<Option<Assignment>> {
    let mut taken = Assignment::default();
    match needs {
        [] => {}
        [need] => match assign_one(node, need, (extent, among), choice)? {
            Some(slots) => taken[0] = slots,
            None => return Ok(None),
        },
        _ => return assign(node, needs, (Basis::Free, extent, among), choice),
    }
    Ok(Some(taken))
}
