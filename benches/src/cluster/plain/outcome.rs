//! A plan, in a form that the kernel's can be turned into and compared with.

use schedlet::VictimReason;

/// An amount, or thousandths of a device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    /// The resource, pool or device type.
    pub resource: usize,
    /// How much.
    pub amount: u64,
    /// Which device, if it is one.
    pub device: Option<HeldDevice>,
}

/// The device of a grant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeldDevice {
    /// Its key.
    pub key: u64,
    /// The index of the need that it serves.
    pub need: usize,
    /// The memory taken, if it is shared by memory.
    pub memory: u64,
}

/// Where one member goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// The node.
    pub node: usize,
    /// The member's number.
    pub member: u32,
    /// The index of its alternative.
    pub alternative: usize,
    /// What it receives.
    pub grants: Vec<Grant>,
}

/// A job that yields. The fields are those of [`schedlet::Victim`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs)]
pub struct Victim {
    pub job: usize,
    pub node: usize,
    pub member: u32,
    pub shrinks: bool,
    pub reason: VictimReason,
    pub for_member: u32,
    pub cost: u64,
    pub price: u64,
    pub impact: u64,
}

/// A decision to place a job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// One for each member.
    pub placements: Vec<Placement>,
    /// Who yields, in order.
    pub victims: Vec<Victim>,
}

impl Plan {
    /// What its members are granted of a resource.
    pub fn granted(&self, resource: usize) -> u64 {
        let grants = self.placements.iter().flat_map(|placement| &placement.grants);
        grants.filter(|grant| grant.resource == resource).map(|grant| grant.amount).sum()
    }

    /// Whether it has a victim of its job's own priority.
    pub fn evicts_for_a_share(&self) -> bool {
        self.victims.iter().any(|victim| victim.reason == VictimReason::FAIR_SHARE)
    }

    /// From the rows of one of the kernel's plans or rounds.
    pub fn from_rows(
        placements: &[schedlet::Placement],
        grants: &[schedlet::Grant],
        victims: &[schedlet::Victim],
    ) -> Self {
        let placement = |row: &schedlet::Placement| Placement {
            node: row.node.slot() as usize,
            member: row.member,
            alternative: row.alternative as usize,
            grants: row.grants(grants).expect("its grants").iter().map(Grant::from).collect(),
        };
        Self {
            placements: placements.iter().map(placement).collect(),
            victims: victims.iter().map(Victim::from).collect(),
        }
    }
}

impl From<schedlet::Plan<'_>> for Plan {
    fn from(plan: schedlet::Plan<'_>) -> Self {
        Self::from_rows(plan.placements, plan.grants, plan.victims)
    }
}

impl From<&schedlet::Grant> for Grant {
    fn from(row: &schedlet::Grant) -> Self {
        let device = HeldDevice { key: row.key, need: row.need.into(), memory: row.memory };
        let device = row.is_device().then_some(device);
        Self { resource: row.resource as usize, amount: row.amount, device }
    }
}

impl From<&schedlet::Victim> for Victim {
    fn from(row: &schedlet::Victim) -> Self {
        Self {
            job: row.job.slot() as usize,
            node: row.node.slot() as usize,
            member: row.member,
            shrinks: row.shrinks.is_set(),
            reason: row.reason,
            for_member: row.for_member,
            cost: row.cost,
            price: row.price,
            impact: row.impact,
        }
    }
}

/// The sum of some victims' prices.
pub(super) fn price(victims: &[Victim]) -> u64 {
    victims.iter().fold(0, |sum, victim| sum.saturating_add(victim.price))
}
