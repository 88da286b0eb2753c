//! Maintenance windows and advance reservations.

use bytemuck::Zeroable;

use super::timeline::Kind;
use super::{Calendar, Span, Terms, add};
use crate::state::{
    Grant, NodeId, Place, Placement, PlanBuffer, ResourceKind, State, TIME_MAX, WHOLE, WindowId,
    check_amount, column, links_to_spell,
};
use crate::storage::ones;
use crate::{Error, Result};

/// Room that rounds keep free for a time. A job does not start if its time limit would carry it
/// into room that it may not use. Jobs that already run are left alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window<'w> {
    /// The host's name for it.
    pub key: u64,
    /// When it begins.
    pub start: u64,
    /// When it is over.
    pub end: u64,
    /// 0 for maintenance. Otherwise it is an advance reservation for the jobs with this `access`.
    pub access: u32,
    /// The nodes that it is on; none listed for any.
    pub nodes: &'w [NodeId],
    /// How much it keeps of each resource in all, with devices in thousandths. With none listed, it
    /// keeps its nodes whole.
    pub amounts: &'w [u64],
}

/// The room that a window's amounts are taken from. Each is tried when those before it run out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Free,
    /// What jobs hold or have booked.
    Unwindowed,
    /// The same, wherever each resource is to be had.
    UnwindowedApart,
    /// What other windows keep.
    Any,
}

impl Window<'_> {
    pub(crate) fn check(&self, state: &State<'_>) -> Result<()> {
        state.resources.check_vector(self.amounts)?;
        self.nodes.iter().try_for_each(|&id| state.nodes.rows.find(id).map(drop))?;
        for (resource, &amount) in (0..).zip(self.amounts) {
            if amount > 0 && state.resources.kind(resource)? == ResourceKind::MACHINE_POOL {
                return Err(Error::WrongKind);
            }
        }
        if self.start.max(state.now) >= self.end || self.end > TIME_MAX {
            Err(Error::BadTime)
        } else if self.amounts.iter().all(|&amount| amount == 0)
            && (self.nodes.is_empty() || !self.amounts.is_empty())
        {
            Err(Error::BadWindow)
        } else {
            Ok(())
        }
    }
}

impl Calendar<'_> {
    /// The window must have been checked. `rows` is scratch space.
    pub fn add_window(
        &mut self,
        state: &mut State<'_>,
        window: &Window<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<WindowId> {
        self.repeated.clear()?;
        for node in window.nodes {
            self.repeated.insert(node.slot())?.then_some(()).ok_or(Error::Duplicate)?;
        }
        let span = Span { start: window.start.max(state.now), end: window.end };
        let entry = self.open_entry(&Terms {
            span,
            key: window.key,
            access: window.access,
            ..Terms::zeroed()
        })?;
        let kept = match window.amounts {
            [] => window
                .nodes
                .iter()
                .try_for_each(|node| self.keep(state, entry, Place::of(node.slot()), None)),
            _ => self.keep_amounts(state, entry, window, rows),
        };
        if let Err(error) = kept {
            self.remove(state, entry, false)?;
            self.entries.rows.reuse_id(entry);
            return Err(error);
        }
        self.is_disturbed = true;
        self.entries.rows.id(entry)
    }

    pub fn find_window(&self, id: WindowId) -> Result<u32> {
        let entry = self.entries.rows.find(id)?;
        if self.entry(entry)?.terms.job.is_none() { Ok(entry) } else { Err(Error::StaleWindow) }
    }

    pub fn windows(&self) -> impl Iterator<Item = WindowId> {
        self.entries.rows.ids().filter(|&id| self.find_window(id).is_ok())
    }

    /// Takes a node that is being removed out of every window. No booking may be on it.
    pub fn forget_node(&mut self, state: &mut State<'_>, node: u32) -> Result<()> {
        while let Some(hold) = self.timelines.hold_after(Place::of(node), None) {
            self.remove_hold(state, hold, false)?;
        }
        Ok(())
    }

    /// Appends a placement for each part of a window. That of a whole node has no grants, and that
    /// of the pools has no node.
    pub fn write_window(
        &self,
        state: &State<'_>,
        entry: u32,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<()> {
        for index in self.entries.holds_of(entry)? {
            let (hold, mut placement) = (self.timelines.holds.at(index)?, Placement::default());
            if let Some(node) = hold.place.node() {
                (placement.node, placement.node_key) =
                    (state.nodes.rows.id(node)?, *state.nodes.keys.at(node)?);
            }
            let first_grant = state.write_grants(&hold.member, rows)?;
            rows.push_placement(placement, first_grant)?;
        }
        Ok(())
    }

    /// Keeps some grants in a place, or with `None` all of it.
    fn keep(
        &mut self,
        state: &mut State<'_>,
        entry: u32,
        place: Place,
        grants: Option<&[Grant]>,
    ) -> Result<()> {
        self.timelines.holds.check_room(1).or(Err(Error::BookingsFull))?;
        let (kind, grants) = grants.map_or((Kind::NODE, &[][..]), |grants| (Kind::AMOUNTS, grants));
        state.chains.check_room(links_to_spell(grants))?;
        let mut member = state.store_member(0, &Placement::default(), grants)?;
        member.node = place.node().unwrap_or(0);
        self.add_hold(state, entry, (place, kind), &member)
    }

    /// Chooses the room of a window that names amounts. The first rows of `rows` count what is
    /// still missing, and the rest are the grants of one node.
    fn keep_amounts(
        &mut self,
        state: &mut State<'_>,
        entry: u32,
        window: &Window<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<()> {
        let wanted = || {
            (0..)
                .zip(window.amounts)
                .filter(|(_, amount)| **amount > 0)
                .map(|(resource, &amount)| Grant::of(resource, amount))
        };
        let is_pool = |state: &State<'_>, grant: &Grant| {
            state.resources.kind(grant.resource).is_ok_and(ResourceKind::is_pool)
        };
        rows.clear();
        for pool in wanted().filter(|grant| is_pool(state, grant)) {
            (check_amount(pool.amount)? <= state.empty_room(Place::POOLS, column(pool.resource)))
                .then_some(())
                .ok_or(Error::BadWindow)?;
            rows.push_grant(pool)?;
        }
        if !rows.grants.is_empty() {
            self.keep(state, entry, Place::POOLS, Some(&rows.grants))?;
        }
        rows.clear();
        wanted()
            .filter(|grant| !is_pool(state, grant))
            .try_for_each(|grant| rows.push_grant(grant))?;
        let (missing, is_done) = (rows.grants.len(), |rows: &PlanBuffer<'_>| {
            rows.grants.iter().all(|grant| grant.amount == 0)
        });
        for source in [Source::Free, Source::Unwindowed, Source::UnwindowedApart, Source::Any] {
            for node in 0..state.nodes.rows.end() {
                let is_named = self.repeated.mask(node / 64) & crate::storage::bit(node) != 0;
                let is_open = state.nodes.rows.is_live(node)
                    && (source == Source::Any || !state.nodes.is_drained(node)?);
                if is_done(rows) {
                    return Ok(());
                } else if is_open && (is_named || window.nodes.is_empty()) {
                    self.take_from(state, entry, (node, source), rows)?;
                    if rows.grants.len() > missing {
                        self.keep(state, entry, Place::of(node), Some(rows.grants.since(missing)))?;
                    }
                    rows.grants.truncate(missing);
                }
            }
        }
        if is_done(rows) { Ok(()) } else { Err(Error::BadWindow) }
    }

    /// Appends what one node gives towards the missing amounts. They are taken in proportion while
    /// that can be done, so that cores are kept beside the memory and devices that go with them.
    fn take_from(
        &mut self,
        state: &State<'_>,
        entry: u32,
        (node, source): (u32, Source),
        rows: &mut PlanBuffer<'_>,
    ) -> Result<()> {
        let (place, span) = (Place::of(node), self.entry(entry)?.terms.span);
        self.room_during(state, (place, 0), span, false)?;
        let room = self.outlook.last_room();
        if source != Source::Free {
            (0..)
                .zip(room.iter_mut())
                .for_each(|(cell, room)| *room = state.empty_room(place, cell));
            for hold in
                self.timelines.holds_during(place, span)?.filter(|hold| hold.kind != Kind::SEAT)
            {
                if source != Source::Any || hold.entry == entry {
                    hold.for_each_cell(state, room.len(), |cell, size| add(room, cell, -size))?;
                }
            }
        }
        let room_of = |cell| room.get(cell as usize).map_or(0, |&room| room.max(0));
        let whole_devices = |resource| {
            let slots = ones(state.devices.of_type.at(resource, node).map_or(0, |&slots| slots));
            slots.filter(|&slot| room_of(state.device_cell(slot)) >= state.devices.size(node, slot))
        };
        let available = |resource| match state.resources.kind(resource) {
            Ok(ResourceKind::DEVICE) => whole_devices(resource).count() as u64 * u64::from(WHOLE),
            _ => room_of(column(resource)) as u64,
        };
        // The fraction of all that is missing which the scarcest resource allows.
        let mut part = (1, 1);
        for missing in
            rows.grants.iter().filter(|_| matches!(source, Source::Free | Source::Unwindowed))
        {
            let own = (u128::from(available(missing.resource)), u128::from(missing.amount));
            part = if own.0 * part.1 < part.0 * own.1 { own } else { part };
        }
        for index in 0..rows.grants.len() {
            let Grant { resource, amount, .. } = *rows.grants.at(index)?;
            let mut taken = ((u128::from(amount) * part.0).div_ceil(part.1.max(1)) as u64)
                .min(available(resource));
            if state.resources.kind(resource)? == ResourceKind::DEVICE {
                taken = taken.next_multiple_of(WHOLE.into());
                for slot in whole_devices(resource).take((taken / u64::from(WHOLE)) as usize) {
                    rows.push_grant(state.device_grant(node, slot)?)?;
                }
            } else if taken > 0 {
                rows.push_grant(Grant::of(resource, taken))?;
            }
            rows.grants.at_mut(index)?.amount = amount.saturating_sub(taken);
        }
        Ok(())
    }
}
