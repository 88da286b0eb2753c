//! Maintenance windows and advance reservations.

use bytemuck::Zeroable;

use super::timeline::{Hold, Kind};
use super::{Calendar, Span, Terms};
use crate::state::{
    Grant, NodeId, Place, Placement, PlanBuffer, ResourceKind, State, TIME_MAX, WindowId,
    links_to_spell,
};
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
    /// The nodes that it is on; none listed for any. It then moves if it loses a node.
    pub nodes: &'w [NodeId],
    /// How much it keeps of each resource in all, with devices in thousandths. With none listed, it
    /// keeps its nodes whole.
    pub amounts: &'w [u64],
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
        self.entries.rows.at_mut(entry)?.floats = window.nodes.is_empty().into();
        let kept = match window.amounts {
            [] => window
                .nodes
                .iter()
                .try_for_each(|node| self.keep(state, entry, Place::of(node.slot()), None)),
            _ => self.house(state, entry, window, rows),
        };
        if let Err(error) = kept {
            self.remove(state, entry, false)?;
            self.entries.rows.reuse_id(entry);
            return Err(error);
        }
        self.note_upheaval();
        self.entries.rows.id(entry)
    }

    pub fn find_window(&self, id: WindowId) -> Result<u32> {
        let entry = self.entries.rows.find(id)?;
        if self.entry(entry)?.terms.job.is_none() { Ok(entry) } else { Err(Error::StaleWindow) }
    }

    pub fn windows(&self) -> impl Iterator<Item = WindowId> {
        self.entries.rows.ids().filter(|&id| self.find_window(id).is_ok())
    }

    /// Takes a node that is being removed out of every window. No booking may be on it. A floating
    /// window remembers what it kept there, to keep it elsewhere.
    pub fn forget_node(&mut self, state: &mut State<'_>, node: u32) -> Result<()> {
        while let Some(hold) = self.timelines.hold_after(Place::of(node), None) {
            let Hold { entry, .. } = *self.timelines.holds.at(hold)?;
            match self.entry(entry)?.floats.is_set() {
                true => self.timelines.evict_hold(state, hold)?,
                false => self.remove_hold(state, hold, false)?,
            }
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
            if hold.kind == Kind::HOMELESS {
                continue;
            } else if let Some(node) = hold.place.node() {
                (placement.node, placement.node_key) =
                    (state.nodes.rows.id(node)?, *state.nodes.keys.at(node)?);
            }
            let first_grant = state.write_grants(&hold.member, rows)?;
            rows.push_placement(placement, first_grant)?;
        }
        Ok(())
    }

    /// Keeps some grants in a place, or with `None` all of it.
    pub(super) fn keep(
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
}
