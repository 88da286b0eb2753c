//! Taking in a job that already runs, as after a reboot.

use super::{LoneJob, SingleNode};
use crate::matching::{NodeView, Slots};
use crate::state::{
    Grant, JobId, MEMORY_ATTRIBUTE, ResourceKind, TIME_MAX, TOTAL_MAX, WHOLE, share_of_memory,
};
use crate::{Error, Result};

/// A job that a [`SingleNode`] finds running.
#[derive(Clone, Copy, Debug, Default)]
pub struct AdoptedJob<'j> {
    /// The host's name for it.
    pub key: u64,
    /// Its priority.
    pub priority: i32,
    /// Whether it may be evicted.
    pub preemptible: bool,
    /// When it started. This does not move the clock.
    pub started: u64,
    /// What it holds: the grants of its admission, or others from [`Grant::of`] and
    /// [`Grant::of_device`]. A device is found by its type and key. Those from [`Grant::of_cores`] and
    /// [`Grant::of_zone`] say where its amounts are.
    pub grants: &'j [Grant],
}

impl SingleNode<'_> {
    /// Adds a job with just what it holds, after which it fares like any other. The host is believed
    /// even if the node is left over-committed. It fails with [`Error::BadSeat`] if the node has no
    /// such device, zone or core, so leave out the grant of one that has been lost.
    pub fn adopt(&mut self, job: &AdoptedJob<'_>) -> Result<JobId> {
        let &AdoptedJob { key, priority, preemptible, started, grants } = job;
        if started > TIME_MAX {
            return Err(Error::BadTime);
        }
        for (place, given) in (0..).zip(grants) {
            let grant = match given {
                _ if given.is_device() => self.held_device(given)?,
                _ if given.is_of_zone() => self.held_in_zone(given, grants)?,
                _ => self.held_amount(given)?,
            };
            let name = |grant: &Grant| (grant.resource, grant.slot, grant.position, grant.key);
            let is_same = |other: &Grant| name(other) == name(&grant);
            if self.grants.span(0, place as usize)?.iter().any(is_same) {
                return Err(Error::Duplicate);
            }
            *self.grants.at_mut(place)? = grant;
        }
        let job = LoneJob { key, priority, preemptible, alternatives: &[] };
        self.seat(&job, (started, 0), grants.len(), 0)
    }

    fn held_amount(&self, &Grant { resource, amount, .. }: &Grant) -> Result<Grant> {
        let row = self.hardware.find(resource)?;
        row.kind.check_amount(amount)?;
        self.check_debt(row.cell.into()).map(|()| Grant::of(resource, amount))
    }

    fn held_in_zone(&mut self, given: &Grant, all: &[Grant]) -> Result<Grant> {
        let &Grant { resource, position, memory, key, tags, .. } = given;
        let grant = match given.has_cores() {
            true => Grant::of_cores(resource, position.into(), key as u32 / 64, tags),
            false => Grant::of_zone(resource, position.into(), memory),
        };
        // An amount includes its parts, and so bounds them.
        let is_included = grant.has_cores() || memory <= Grant::sum_of(all, resource);
        (is_included && self.holdings.zones_have(&grant)).then_some(grant).ok_or(Error::BadSeat)
    }

    fn held_device(&self, given: &Grant) -> Result<Grant> {
        let hardware = &self.hardware;
        if hardware.kind_of(given.resource)? != ResourceKind::DEVICE {
            return Err(Error::WrongKind);
        }
        let (devices, node) = (&hardware.devices, &self.free.view(hardware));
        let is_named = |&slot: &u32| devices.at(slot).is_ok_and(|device| device.key == given.key);
        let slot = node.of_type(given.resource)?.each().find(is_named).ok_or(Error::BadSeat)?;
        let (whole, size) = (node.device_grant(slot)?, node.attribute(slot, MEMORY_ATTRIBUTE));
        self.check_debt(slot)?;
        match (given.amount, given.memory) {
            (share, 0) if share == 0 || share > WHOLE.into() => Err(Error::BadShare),
            (_, memory) if memory > size => Err(Error::BadShare),
            _ if !hardware.shareable.has(slot) => Ok(whole),
            (amount, 0) => Ok(Grant { amount, ..whole }),
            (_, memory) => {
                Ok(Grant { amount: share_of_memory(memory, size).into(), memory, ..whole })
            }
        }
    }

    /// Nothing else bounds what is held, since it need not fit.
    fn check_debt(&self, cell: u32) -> Result<()> {
        let is_bounded = |&free: &i64| free > -(TOTAL_MAX as i64 / 2);
        self.free
            .cells
            .get(cell as usize)
            .copied()
            .filter(is_bounded)
            .map(drop)
            .ok_or(Error::Overflow)
    }
}
