//! Taking grants from nodes and giving them back. Every change to a free amount passes here.

use super::{Grant, Placement, ResourceKind, State};
use crate::{Error, Result};

/// A node's job slots, which are kept as one more resource.
pub(crate) const SLOT: u32 = u32::MAX;

/// A resource's line in the grids of amounts. Slots come first, so that resources can be added.
#[inline(always)]
pub(crate) const fn column(resource: u32) -> u32 {
    resource.wrapping_add(1)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Take,
    Give,
}

impl Direction {
    /// The change in what is held.
    #[inline(always)]
    pub const fn signed(self, amount: i64) -> i64 {
        match self {
            Self::Take => amount,
            Self::Give => -amount,
        }
    }
}

impl State<'_> {
    /// Applies one grant whether or not it fits. The caller records the change.
    #[inline(always)]
    pub fn apply(&mut self, node: u32, grant: &Grant, direction: Direction) -> Result<()> {
        let taken = match grant.is_device() {
            true if grant.slot == Grant::DEVICE_GONE => return Ok(()),
            true => -self.devices.apply(node, grant, direction)?,
            false if grant.is_of_zone() => {
                self.zones.apply(node, grant, direction);
                return Ok(());
            }
            false => direction.signed(grant.amount as i64),
        };
        let cell = self.nodes.free.at_mut(column(grant.resource), node)?;
        let before = *cell;
        let Some(resource) = self.resources.rows.get_mut(grant.resource as usize) else {
            *cell -= taken;
            return Ok(());
        };
        let kind = resource.spec.kind;
        *cell += if kind.is_pool() { taken } else { -taken };
        resource.free += match kind {
            ResourceKind::POOL => -taken,
            ResourceKind::MACHINE_POOL => i64::from(before > 0) - i64::from(*cell > 0),
            _ => (*cell).max(0) - before.max(0),
        };
        Ok(())
    }

    /// The job slots that a member takes: one, or all if it is exclusive.
    #[inline(always)]
    pub fn slots_taken(&self, node: u32, is_exclusive: bool) -> Result<i64> {
        if is_exclusive { self.nodes.capacity(SLOT, node) } else { Ok(1) }
    }

    /// [`Self::slots_taken`] for a placement.
    #[inline(always)]
    pub fn slots_of(&self, placement: &Placement) -> Result<i64> {
        self.slots_taken(placement.node.slot(), self.is_exclusive(placement.request.slot())?)
    }

    #[inline(always)]
    fn apply_slots(&mut self, node: u32, is_exclusive: bool, direction: Direction) -> Result<()> {
        *self.nodes.free.at_mut(column(SLOT), node)? -=
            direction.signed(self.slots_taken(node, is_exclusive)?);
        if is_exclusive {
            self.nodes.mark(node, |block| &mut block.capped, true)?;
        }
        self.changes.record(node)
    }

    /// Applies the grants of one member, and its job slots.
    #[inline]
    pub fn apply_all(
        &mut self,
        placement: &Placement,
        grants: &[Grant],
        direction: Direction,
    ) -> Result<()> {
        let node = placement.node.slot();
        grants.iter().try_for_each(|grant| self.apply(node, grant, direction))?;
        self.apply_slots(node, self.is_exclusive(placement.request.slot())?, direction)
    }

    #[inline]
    pub fn apply_member(&mut self, member: u32, direction: Direction) -> Result<()> {
        let row = self.jobs.members.at(member)?;
        let (node, is_exclusive, mut held) = (row.node, row.is_exclusive(), row.held());
        while let Some(grant) = held.next(self)? {
            self.apply(node, &grant, direction)?;
        }
        self.apply_slots(node, is_exclusive, direction)
    }

    pub(super) fn apply_members_of(&mut self, node: u32, direction: Direction) -> Result<()> {
        let mut next = self.nodes.rows.at(node)?.members.first.get();
        while let Some(member) = next {
            self.apply_member(member, direction)?;
            next = self.jobs.on_node.after(member);
        }
        Ok(())
    }

    /// What is free of the thing that a grant draws on; negative if it is over-committed. For a
    /// device it is in the units of [`Self::size_of`].
    #[inline]
    pub fn free_for(&self, node: u32, grant: &Grant) -> Result<i64> {
        if grant.is_device() {
            let gone = grant.slot == Grant::DEVICE_GONE;
            return if gone { Ok(0) } else { self.devices.free_units(node, grant.slot.into()) };
        } else if grant.is_of_zone() {
            return Ok(self.zones.free_for(node, grant));
        }
        let on_node = self.nodes.free(grant.resource, node)?;
        Ok(match self.resources.rows.get(grant.resource as usize) {
            Some(pool) if pool.spec.kind.is_pool() => pool.free,
            _ => on_node,
        })
    }

    /// How much of [`Self::free_for`] a grant would take.
    #[inline]
    pub fn size_of(&self, node: u32, grant: &Grant) -> Result<i64> {
        if grant.is_device() {
            let gone = grant.slot == Grant::DEVICE_GONE;
            return Ok(if gone { 0 } else { self.devices.units(node, grant) as i64 });
        } else if grant.is_of_zone() {
            return Ok(grant.memory as i64);
        }
        let shares = self.resources.kind(grant.resource) == Ok(ResourceKind::MACHINE_POOL)
            && self.nodes.free(grant.resource, node)? > 0;
        Ok(if shares { 0 } else { grant.amount as i64 })
    }

    /// Adds what a member counts against its queue to one sum for each resource.
    pub fn add_held(&self, member: u32, sums: &mut [u64]) -> Result<()> {
        let row = self.jobs.members.at(member)?;
        let mut held = row.held();
        while let Some(grant) = held.next(self)?.filter(|_| row.leaving == 0) {
            *sums.get_mut(grant.resource as usize).ok_or(Error::Internal)? += grant.amount;
        }
        Ok(())
    }
}
