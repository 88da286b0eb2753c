//! The nodes that have room for some member of a gang, and which of them are interchangeable.

use bytemuck::{Pod, Zeroable};

use super::bound::WAYS_MAX;
use super::mix;
use crate::matching::{Basis, Extent, Tightest, block_passing, candidates, fit};
use crate::placement::gang::Group;
use crate::placement::planner::Planner;
use crate::state::{Align, BLOCK, Request, ResourceKind, SLOT, State, WHOLE};
use crate::storage::{Column, Link, Stack, bit, ones, sort_by, tables};
use crate::{Error, Result};

/// A node with room for some member.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Spot {
    /// A hash of all that decides which sets of members it can hold.
    likeness: u64,
    key: u64,
    pub node: u32,
    /// It holds no more members than this.
    members_max: u32,
    class: u32,
    /// The nearest earlier spot of its class.
    twin: Link,
    /// How many members were seated when the search came to it.
    pub first_move: u32,
    padding: u32,
}

/// Spots that can hold the same sets of members.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Class {
    /// The node of its last spot, which is untouched while any are ahead.
    pub node: u32,
    /// How many of its spots the search has yet to leave.
    pub ahead: u32,
    last: Link,
    /// The most members that one holds of each of the bound's ways.
    pub copies: [u16; WAYS_MAX],
}

tables! {
    pub(super) struct Spots<'a>(nodes: usize) {
        /// In order of key.
        list: Stack<'a, Spot> = nodes,
        pub classes: Stack<'a, Class> = nodes,
        /// For each block, those that are listed.
        listed: Column<'a, u64> = nodes.div_ceil(BLOCK as usize),
        ;
        place: u32,
    }
}

impl Spots<'_> {
    /// The place in the list of the spot that is being filled.
    pub fn place(&self) -> u32 {
        self.place
    }

    pub fn current(&self) -> Result<&Spot> {
        self.list.at(self.place as usize)
    }

    /// The place and first move of the current spot's twin.
    pub fn twin(&self) -> Result<Option<(u32, u32)>> {
        let twin = self.current()?.twin.get();
        twin.map(|twin| Ok((twin, self.list.at(twin as usize)?.first_move))).transpose()
    }

    /// Goes to the next spot, if there is one.
    pub fn advance(&mut self, first_move: u32) -> Result<bool> {
        let Some(next) = self.list.get_mut(self.place as usize + 1) else { return Ok(false) };
        next.first_move = first_move;
        self.classes.at_mut(self.current()?.class as usize)?.ahead -= 1;
        self.place += 1;
        Ok(true)
    }

    pub fn go_back_to(&mut self, place: u32) -> Result<()> {
        while self.place > place {
            self.place -= 1;
            self.classes.at_mut(self.current()?.class as usize)?.ahead += 1;
        }
        Ok(())
    }

    fn add(&mut self, state: &State<'_>, node: u32) -> Result<()> {
        let listed = self.listed.at_mut(node / BLOCK)?;
        if *listed & bit(node) != 0 {
            return Ok(());
        }
        *listed |= bit(node);
        let key = *state.nodes.keys.at(node)?;
        self.list.push(Spot { key, node, ..Spot::zeroed() }).ok_or(Error::Internal)
    }

    /// Puts spots of one likeness in a class, and all of them in order.
    fn classify(&mut self) -> Result<()> {
        sort_by(&mut self.list, |a, b| a.likeness < b.likeness);
        let mut likeness = None;
        for spot in self.list.iter_mut() {
            if likeness.replace(spot.likeness) != Some(spot.likeness) {
                self.classes
                    .push(Class { last: Link::NONE, ..Class::zeroed() })
                    .ok_or(Error::Internal)?;
            }
            spot.class = (self.classes.len() as u32).wrapping_sub(1);
        }
        sort_by(&mut self.list, |a, b| (a.key, a.node) < (b.key, b.node));
        for (place, spot) in (0..).zip(self.list.iter_mut()) {
            let class = self.classes.at_mut(spot.class as usize)?;
            spot.twin = core::mem::replace(&mut class.last, Link::to(place));
            (class.node, class.ahead) = (spot.node, class.ahead + 1);
        }
        Ok(())
    }
}

impl Spot {
    fn note(&mut self, fact: u64) {
        self.likeness = mix(self.likeness, fact);
    }

    /// Notes what is free of a resource of which no member asks for more than `most`.
    fn note_resource(&mut self, state: &State<'_>, resource: u32, most: i64) -> Result<()> {
        let (node, free) = (self.node, state.nodes.free(resource, self.node)?);
        match state.resources.kind(resource)? {
            ResourceKind::POOL => {}
            ResourceKind::MACHINE_POOL => self.note((free > 0).into()),
            // Nodes that differ only in what the gang could never use are alike.
            ResourceKind::AMOUNT => {
                self.note(free.min(most.saturating_mul(self.members_max.into())) as u64)
            }
            _ => {
                let (sets, slots) =
                    (state.devices.sets.at(node)?, *state.devices.of_type.at(resource, node)?);
                [slots, sets.shareable & slots, sets.run_starts & slots]
                    .into_iter()
                    .for_each(|set| self.note(set));
                for slot in ones(slots) {
                    self.note(state.devices.thousandth(node, slot));
                    self.note(state.devices.rows.at(node, slot)?.used);
                }
            }
        }
        Ok(())
    }
}

/// No more copies of a plain request than this, nor than `most`, fit a node now. It is 0 only if
/// none does.
pub(super) fn copies_now(
    state: &State<'_>,
    node: u32,
    request: &Request<'_>,
    most: u32,
) -> Result<u32> {
    if fit(state, node, request, (Extent::Minimum, u64::MAX), &Tightest)?.is_none() {
        return Ok(0);
    }
    let slots = if request.exclusive { 1 } else { state.nodes.free(SLOT, node)? as u64 };
    let mut copies = slots.min(most.into());
    for ask in request.amounts {
        if state.resources.kind(ask.resource)? == ResourceKind::AMOUNT {
            let free = state.nodes.free(ask.resource, node)? as u64;
            copies = copies.min(free.checked_div(ask.min).unwrap_or(copies));
        }
    }
    for need in request.needs {
        let (shareable, mut parts) = (state.devices.sets.at(node)?.shareable, 0u64);
        for slot in ones(candidates(state.view(node), need, Basis::Free)?) {
            let part = match need.memory {
                0 => u64::from(need.least_share()) * state.devices.thousandth(node, slot),
                memory => memory * u64::from(WHOLE),
            };
            let shared = (state.devices.free_units(node, slot)? as u64).checked_div(part);
            parts += shared.filter(|_| shareable & bit(slot) != 0).unwrap_or(1).min(copies);
        }
        copies = copies.min(parts.checked_div(need.min.into()).unwrap_or(copies));
    }
    Ok(copies as u32)
}

impl Planner<'_, '_, '_, '_> {
    /// The most members of a group that one node may have.
    pub(super) fn copies_allowed(&self, group: &Group) -> Result<u32> {
        Ok(if self.is_one_per_node()? { 1 } else { group.count })
    }

    /// Lists the scope's spots and puts the groups in order. False if a count rules the gang out.
    pub(super) fn list_spots(&mut self) -> Result<bool> {
        let spots = &mut self.placer.arranger.spots;
        while let Some(Spot { node, .. }) = spots.list.pop() {
            *spots.listed.at_mut(node / BLOCK)? = 0;
        }
        spots.classes.clear();
        spots.place = 0;
        if !self.pools_suffice()? {
            return Ok(false);
        }
        for index in 0..self.placer.groups.len() {
            if !self.list_spots_of(index)? {
                return Ok(false);
            }
        }
        self.order_groups();
        self.find_likenesses()?;
        self.placer.arranger.spots.classify().map(|()| true)
    }

    fn pools_suffice(&self) -> Result<bool> {
        let state = &*self.trial.state;
        for (resource, row) in (0..).zip(state.resources.rows.iter()) {
            if row.spec.kind == ResourceKind::POOL && self.least_of(resource)? > row.free.max(0) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Lists the spots of one group, and says whether they might hold it if it were alone.
    fn list_spots_of(&mut self, index: usize) -> Result<bool> {
        let most = self.copies_allowed(self.placer.groups.at(index)?)?;
        let (state, placer) = (&*self.trial.state, &mut *self.placer);
        let (scope, group) = (&placer.search.scope, placer.groups.at_mut(index)?);
        let (mut nodes, mut room) = (0, 0u64);
        for block in (0..scope.block_count(state)).map(|place| scope.block(place)) {
            let (mut parts, mut fitting) = (state.alternatives_of(group.request)?, 0u64);
            while let Some(part) = parts.next(state)? {
                let (request, open) =
                    (placer.unpacker.open(state, part.request)?, scope.open(state, block)?);
                for lane in ones(block_passing(state, &request, block, Basis::Free, open)?) {
                    let copies = copies_now(state, block * BLOCK + lane, &request, most)?;
                    if copies > 0 {
                        placer.arranger.spots.add(state, block * BLOCK + lane)?;
                        (fitting, room) = (fitting | bit(lane), room.saturating_add(copies.into()));
                    }
                }
            }
            nodes += u64::from(fitting.count_ones());
        }
        (group.seated, group.weight) = (0, nodes);
        Ok(room >= group.count.into())
    }

    /// The group that fits the fewest nodes goes first, then the one with the most of any devices,
    /// then the largest in the first resource where they differ.
    fn order_groups(&mut self) {
        let state = &*self.trial.state;
        let size = |group: &Group| {
            let demand = state.requests.demand.line(group.request).unwrap_or_default();
            let devices = state
                .resources
                .rows
                .iter()
                .zip(demand)
                .filter(|(row, _)| row.spec.kind == ResourceKind::DEVICE);
            (devices.map(|(_, amount)| amount).sum::<i64>(), demand)
        };
        sort_by(&mut self.placer.groups, |a, b| {
            (a.weight, size(b), a.first_number) < (b.weight, size(a), b.first_number)
        });
    }

    fn find_likenesses(&mut self) -> Result<()> {
        for index in 0..self.placer.groups.len() {
            let group = *self.placer.groups.at(index)?;
            let most = self.copies_allowed(&group)?;
            let (state, placer) = (&*self.trial.state, &mut *self.placer);
            let mut parts = state.alternatives_of(group.request)?;
            while let Some(part) = parts.next(state)? {
                let request = placer.unpacker.open(state, part.request)?;
                for spot in placer.arranger.spots.list.iter_mut() {
                    let copies = copies_now(state, spot.node, &request, most)?;
                    spot.note(copies.into());
                    spot.members_max = spot.members_max.saturating_add(copies);
                    for need in request.needs.iter().filter(|_| copies > 0) {
                        spot.note(candidates(state.view(spot.node), need, Basis::Free)?);
                    }
                    if request.align != Align::Float {
                        state.zones.view(spot.node).words().for_each(|word| spot.note(word));
                    }
                }
            }
        }
        let is_one_per_node = self.is_one_per_node()?;
        let (state, placer) = (&*self.trial.state, &mut *self.placer);
        for (resource, row) in (0..).zip(state.resources.rows.iter()) {
            let mut most = 0;
            for group in placer.groups.iter() {
                let mut parts = state.alternatives_of(group.request)?;
                while let Some(part) = parts.next(state)? {
                    most = most.max(*state.requests.demand.at(part.request, resource)?);
                }
            }
            // Members that never share a node compete only for pools.
            if most > 0 && (!is_one_per_node || row.spec.kind.is_pool()) {
                let mut spots = placer.arranger.spots.list.iter_mut();
                spots.try_for_each(|spot| spot.note_resource(state, resource, most))?;
            }
        }
        for spot in placer.arranger.spots.list.iter_mut().filter(|_| !is_one_per_node) {
            spot.note(state.nodes.free(SLOT, spot.node)?.min(spot.members_max.into()) as u64);
        }
        Ok(())
    }
}
