//! Choosing the zones of a node that an aligned request takes everything from.

use super::devices::pick;
use super::{
    Assignment, Basis, DeviceChoice, Extent, Fit, NodeView, Slots, assign, candidates, granted,
    lanes, vectorised,
};
use crate::state::{Align, Ask, CORE_WORDS, Grant, NEEDS_MAX, PARTS, Request, ZONES_MAX, ZoneView};
use crate::storage::{bit, ones};
use crate::{Error, Result};

/// What a set of zones is judged by. Lower is better, field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// The link groups that the needs use, beyond one each.
    groups: u32,
    zones: u32,
    /// For the needs that one group serves, the free devices of that group.
    group_free: u32,
    devices_free: u32,
    cores_free: i64,
    set: u64,
}

/// One request on one node.
struct Aligner<'a, V: NodeView, C: ?Sized> {
    node: V,
    zones: &'a ZoneView<'a>,
    request: &'a Request<'a>,
    choice: &'a C,
    basis: Basis,
    /// The devices that could serve each need, in any zone.
    candidates: Assignment<V::Slots>,
    idle: V::Slots,
    /// What it takes at the least of each part.
    wanted: [i64; PARTS],
}

#[inline(always)]
fn whole_units(amount: u64, unit: u64) -> u64 {
    if unit > 1 { amount.div_ceil(unit) } else { amount }
}

/// The sets of `size` zones out of `count`, rising.
#[inline(always)]
fn sets_of(size: u32, count: u32) -> impl Iterator<Item = u64> {
    let next = |&set: &u64| {
        let carried = set + (set & set.wrapping_neg());
        (set != 0).then_some(carried | (set ^ carried).unbounded_shr(set.trailing_zeros() + 2))
    };
    core::iter::successors(Some(bit(size) - 1), next).take_while(move |&set| set < bit(count))
}

impl ZoneView<'_> {
    /// What some zones have of each part between them.
    #[inline(always)]
    pub(super) fn room_in(&self, set: u64, basis: Basis) -> [i64; PARTS] {
        let (cells, mut sums) = (if basis == Basis::Free { self.free } else { self.sizes }, [0; _]);
        for own in ones(set).filter_map(|zone| cells.get(zone as usize)) {
            sums.iter_mut().zip(own).for_each(|(sum, &room)| *sum += room.max(0));
        }
        sums
    }

    #[inline(always)]
    fn devices_in<S: Slots>(&self, set: u64) -> S {
        let own = ones(set).filter_map(|zone| self.devices.get(zone as usize));
        S::from_bits(own.fold(0, |all, slots| all | slots))
    }

    #[inline(always)]
    fn group_of<S: Slots>(&self, slot: u32) -> S {
        S::only(slot) | S::from_bits(self.links.get(slot as usize).copied().unwrap_or(0))
    }

    /// How many link groups some devices are in, and the last of those.
    #[inline(always)]
    pub(super) fn groups_of<S: Slots>(&self, mut devices: S) -> (u32, S) {
        let (mut count, mut group) = (0, S::NONE);
        while devices != S::NONE {
            group = self.group_of(devices.lowest());
            (devices, count) = (devices & !group, count + 1);
        }
        (count, group)
    }

    /// The set of all the zones.
    #[inline(always)]
    pub fn all(&self) -> u64 {
        bit(self.division.zones) - 1
    }
}

impl<'a, V: NodeView, C: DeviceChoice + ?Sized> Aligner<'a, V, C> {
    #[inline(always)]
    fn new(
        (node, zones): (V, &'a ZoneView<'a>),
        request: &'a Request<'a>,
        (basis, among): (Basis, V::Slots),
        choice: &'a C,
    ) -> Result<Self> {
        let idle = if basis == Basis::Free { node.idle()? } else { !V::Slots::NONE };
        let (mut own, mut wanted) = ([Slots::NONE; NEEDS_MAX], [0; PARTS]);
        for (slots, need) in own.iter_mut().zip(request.needs) {
            *slots = candidates(node, need, basis)? & among;
        }
        for ask in request.amounts {
            if let Some((part, unit)) = zones.division.part_of(ask.resource) {
                wanted[part % PARTS] = whole_units(ask.min, unit) as i64;
            }
        }
        Ok(Self { node, zones, request, choice, basis, candidates: own, idle, wanted })
    }

    /// The devices that are near a set: its own, and those of no zone.
    #[inline(always)]
    fn near(&self, set: u64) -> V::Slots {
        !self.zones.devices_in::<V::Slots>(self.zones.all() & !set)
    }

    /// Adds to `taken` up to `count` of the `usable` devices for a need, group by group. The group is
    /// the tightest that holds them all, or else the one with the most.
    #[inline(always)]
    fn take(
        &self,
        index: usize,
        (mut usable, count): (V::Slots, u32),
        taken: &mut V::Slots,
    ) -> Result<()> {
        let need = self.request.needs.get(index).ok_or(Error::Internal)?;
        let (idle, mut left) = (self.idle & self.node.of_type(need.resource)?, count);
        while left > 0 && usable != Slots::NONE {
            let (mut rest, mut best, mut equals) = (usable, (u32::MAX, 0), Slots::NONE);
            while rest != Slots::NONE {
                let group: V::Slots = self.zones.group_of(rest.lowest());
                let missing = count.saturating_sub((group & usable).count());
                let own = (missing, if missing == 0 { (group & idle).count() } else { 0 });
                if own < best {
                    (best, equals) = (own, Slots::NONE);
                }
                equals |= if own == best { group & usable } else { Slots::NONE };
                rest &= !group;
            }
            while left > 0 && equals != Slots::NONE {
                let slot = pick(self.node, need, equals, self.choice)?;
                (usable, left) = (usable & !V::Slots::only(slot), left - 1);
                *taken |= Slots::only(slot);
                equals &= usable & self.zones.group_of(slot);
            }
        }
        Ok(())
    }

    /// Gives each need its minimum from some devices, if they are enough.
    #[inline(always)]
    fn serve(&self, near: V::Slots, devices: &mut Assignment<V::Slots>) -> Result<bool> {
        let (needs, mut usable) = (self.request.needs, near);
        for (index, (need, &own)) in needs.iter().zip(&self.candidates).enumerate() {
            if (own & near).count() < need.min {
                return Ok(false);
            } else if (own & usable).count() < need.min {
                return self.serve_by_matching(near, devices);
            }
            let taken = &mut devices[index % NEEDS_MAX];
            *taken = Slots::NONE;
            self.take(index, (own & usable, need.min), taken)?;
            usable &= !*taken;
        }
        Ok(true)
    }

    /// For when an earlier need has taken what a later one lacks.
    #[cold]
    fn serve_by_matching(
        &self,
        near: V::Slots,
        devices: &mut Assignment<V::Slots>,
    ) -> Result<bool> {
        let among = self.candidates.iter().fold(V::Slots::NONE, |all, &own| all | own) & near;
        let found = assign(
            self.node,
            self.request.needs,
            (self.basis, Extent::Minimum, among),
            self.choice,
        )?;
        Ok(found.map(|found| *devices = found).is_some())
    }

    /// Leaves a set's devices in `devices`, if it holds the minimums.
    #[inline(always)]
    fn judge(&self, set: u64, devices: &mut Assignment<V::Slots>) -> Result<Option<Merit>> {
        let (near, needs) = (self.near(set), self.request.needs);
        if needs.iter().zip(&self.candidates).any(|(need, &own)| (own & near).count() < need.min) {
            return Ok(None);
        }
        let room = self.zones.room_in(set, self.basis);
        if room.iter().zip(&self.wanted).any(|(room, wanted)| room < wanted)
            || !self.serve(near, devices)?
        {
            return Ok(None);
        }
        let (mut groups, mut group_free) = (0, 0);
        for (need, &own) in needs.iter().zip(devices.iter()) {
            let (count, group) = self.zones.groups_of(own);
            let free = (group & self.idle & self.node.of_type(need.resource)?).count();
            groups += count.saturating_sub(1);
            group_free += if count == 1 { free } else { 0 };
        }
        let devices_free = (self.zones.devices_in::<V::Slots>(set) & self.idle).count();
        let (zones, cores_free) = (set.count_ones().max(1), room[0]);
        Ok(Some(Merit { groups, zones, group_free, devices_free, cores_free, set }))
    }

    /// No smaller set holds the minimums.
    #[inline(always)]
    fn size_min(&self) -> u32 {
        let (mut size, of_none) = (2, self.near(0));
        let zones = || ones(self.zones.all()).map(bit);
        for (need, &own) in self.request.needs.iter().zip(&self.candidates) {
            let most =
                zones().map(|it| (own & self.zones.devices_in(it)).count()).fold(1, u32::max);
            size = size.max(need.min.saturating_sub((own & of_none).count()).div_ceil(most.max(1)));
        }
        let cores =
            zones().map(|it| self.zones.room_in(it, self.basis)[0] as u32).fold(1, u32::max);
        size.max((self.wanted[0].min(u32::MAX.into()) as u32).div_ceil(cores.max(1)))
    }

    /// Tries each zone alone, then all together, and then ever larger sets until one has as few link
    /// groups as that.
    #[inline(always)]
    fn best(&self, devices: &mut Assignment<V::Slots>) -> Result<Option<Merit>> {
        let count = self.zones.division.zones.min(ZONES_MAX as u32);
        let (mut best, mut own, mut fewest_groups) = (None::<Merit>, *devices, 0);
        let mut size = count.min(1);
        loop {
            for set in sets_of(size, count) {
                if let Some(merit) = self.judge(set, &mut own)?
                    && best.is_none_or(|best| merit < best)
                {
                    best = Some(merit);
                    devices
                        .iter_mut()
                        .zip(own)
                        .take(self.request.needs.len())
                        .for_each(|(to, from)| *to = from);
                }
            }
            if size == count && count > 1 {
                let Some(whole) = best else { return Ok(None) };
                (fewest_groups, size) = (whole.groups, self.size_min());
            } else if best.is_some_and(|it| it.groups <= fewest_groups && it.zones <= size)
                || self.request.align == Align::Single
                || count <= 1
            {
                return Ok(best);
            } else if size == 1 {
                size = count;
                continue;
            } else {
                size += 1;
            }
            if size >= count || best.is_some_and(|it| it.zones == 1) {
                return Ok(best);
            }
        }
    }

    /// Gives each need more devices of its set, up to what it prefers, its own link groups' first.
    fn top_up(&self, set: u64, devices: &mut Assignment<V::Slots>) -> Result<()> {
        let mut usable = devices.iter().fold(self.near(set), |usable, &taken| usable & !taken);
        for (index, ((need, &own), taken)) in
            self.request.needs.iter().zip(&self.candidates).zip(devices).enumerate()
        {
            let linked = taken.each().fold(V::Slots::NONE, |all, it| all | self.zones.group_of(it));
            for among in [linked & own, own] {
                let more = need.preferred.saturating_sub(taken.count());
                self.take(index, (among & usable, more), taken)?;
                usable &= !*taken;
            }
        }
        Ok(())
    }
}

/// The zones and devices that an aligned request takes, from the slots `among`. The node's totals are
/// the caller's concern.
#[inline(never)]
pub(crate) fn align<V: NodeView, C: DeviceChoice + ?Sized>(
    node: (V, &ZoneView<'_>),
    request: &Request<'_>,
    (basis, extent, among): (Basis, Extent, V::Slots),
    choice: &C,
) -> Result<Option<Fit<V::Slots>>> {
    // Counting devices takes one instruction only with the processor's own.
    vectorised(
        true,
        #[inline(always)]
        || align_now(node, request, (basis, extent, among), choice),
    )
}

#[inline(always)]
fn align_now<V: NodeView, C: DeviceChoice + ?Sized>(
    node: (V, &ZoneView<'_>),
    request: &Request<'_>,
    (basis, extent, among): (Basis, Extent, V::Slots),
    choice: &C,
) -> Result<Option<Fit<V::Slots>>> {
    let (aligner, mut devices) =
        (Aligner::new(node, request, (basis, among), choice)?, [Slots::NONE; _]);
    let Some(merit) = aligner.best(&mut devices)? else { return Ok(None) };
    let spans = (merit.groups, merit.zones);
    if request.align == Align::Strict && basis == Basis::Free && spans != (0, 1) {
        let terms = (Basis::Empty, Extent::Minimum, !V::Slots::NONE);
        let ideal = align(node, request, terms, choice)?;
        if ideal.is_some_and(|ideal| ideal.scatter < scatter(spans)) {
            return Ok(None);
        }
    }
    if extent == Extent::Preferred && request.needs.iter().any(|need| need.preferred > need.min) {
        aligner.top_up(merit.set, &mut devices)?;
    }
    Ok(Some(Fit { devices, zones: merit.set as u8, scatter: scatter(spans) }))
}

/// The bits of [`Fit::scatter`].
pub(crate) const SCATTER_BITS: u32 = 9;

pub(super) const fn scatter((groups, zones): (u32, u32)) -> u16 {
    (groups * ZONES_MAX as u32 + zones - 1) as u16
}

/// How much an ask that fits receives in some zones.
#[inline]
pub(crate) fn granted_in(
    (node, zones): (impl NodeView, &ZoneView<'_>),
    ask: &Ask,
    (set, extent): (u8, Extent),
) -> Result<u64> {
    let amount = granted(node, ask, extent)?;
    Ok(match zones.division.part_of(ask.resource).filter(|_| amount > ask.min) {
        Some((part, unit)) => {
            let room = zones.room_in(set.into(), Basis::Free)[part % PARTS] as u64;
            amount.min(room.saturating_mul(unit)).max(ask.min)
        }
        None => amount,
    })
}

impl ZoneView<'_> {
    /// Passes on the grants for what an amount takes of some zones. Cores come from each in turn, and
    /// anything else from the lowest first. What the zones lack, as for an adopted job, is left out.
    pub fn deal(
        &self,
        (resource, amount): (u32, u64),
        set: u8,
        consume: &mut dyn FnMut(Grant) -> Result<()>,
    ) -> Result<()> {
        let Some((part, unit)) = self.division.part_of(resource) else { return Ok(()) };
        let (mut left, mut taken) = (whole_units(amount, unit), [0; ZONES_MAX]);
        let mut open = u64::from(set);
        while left > 0 && open != 0 {
            let even = if part == 0 && !open.is_power_of_two() {
                left / u64::from(open.count_ones().max(1))
            } else {
                left
            };
            for zone in ones(open) {
                let (room, taken) = (
                    self.room_in(bit(zone), Basis::Free)[part % PARTS] as u64,
                    &mut taken[zone as usize % ZONES_MAX],
                );
                let more = even.max(1).min(left).min(room - *taken);
                (*taken, left) = (*taken + more, left - more);
                open &= if *taken == room { !bit(zone) } else { u64::MAX };
            }
        }
        for zone in ones(set.into()) {
            let taken = taken[zone as usize % ZONES_MAX];
            match part {
                _ if taken == 0 => {}
                0 => self.deal_cores(resource, (zone, taken as u32), consume)?,
                _ => consume(Grant::of_zone(resource, zone, taken))?,
            }
        }
        Ok(())
    }

    /// Passes on the grants of a zone's lowest cores that nobody holds. A plan for a later time may
    /// need more, and takes held ones as stand-ins until it starts.
    pub fn deal_cores(
        &self,
        resource: u32,
        (zone, count): (u32, u32),
        consume: &mut dyn FnMut(Grant) -> Result<()>,
    ) -> Result<()> {
        let mut sets = [[0; 2]; CORE_WORDS];
        let words = self.homes.as_chunks::<64>().0.iter().zip(self.holders.as_chunks::<64>().0);
        let mut free = 0;
        vectorised(
            true,
            #[inline(always)]
            || {
                for (sets, (homes, holders)) in sets.iter_mut().zip(words) {
                    let own = lanes(homes, |home| home == zone as u8 + 1);
                    let held = if own == 0 { 0 } else { lanes(holders, |holders| holders > 0) };
                    (*sets, free) = ([own & !held, own & held], free + (own & !held).count_ones());
                }
            },
        );
        let mut left = [count.min(free), count.saturating_sub(free)];
        for (word, sets) in (0..).zip(sets).take(self.homes.len() / 64) {
            let mut cores = 0;
            for (left, set) in left.iter_mut().zip(sets) {
                let mut rest = set;
                while *left > 0 && rest != 0 {
                    (rest, *left) = (rest & (rest - 1), *left - 1);
                }
                cores |= set ^ rest;
            }
            if cores != 0 {
                consume(Grant::of_cores(resource, zone, word, cores))?;
            }
        }
        Ok(())
    }
}
