//! What can run out, and the room that stays and holds leave of it.

use schedlet::ResourceKind;

use super::super::{DeviceState, Grant, Plain};
use super::time::Span;

/// The job slots of a node that sets no limit.
const SLOTS: i64 = u32::MAX as i64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Job,
    ExclusiveJob,
    Window,
    WholeNode,
}

impl Kind {
    pub fn of_job(exclusive: bool) -> Self {
        if exclusive { Self::ExclusiveJob } else { Self::Job }
    }
}

/// A stay or a hold, on one node or on the pools.
#[derive(Clone, Copy)]
pub(super) struct Tenant<'t> {
    pub span: Span,
    pub node: Option<usize>,
    pub grants: &'t [Grant],
    pub access: u32,
    pub kind: Kind,
}

/// Something that can run out.
#[derive(Clone, Copy)]
pub(super) enum Item<'i> {
    Slot,
    Amount(usize),
    Device(&'i DeviceState),
    Pool(usize),
    MachinePool(usize),
}

/// An item with its capacity. Its node is `None` for a pool.
#[derive(Clone, Copy)]
pub(super) struct Supply<'s> {
    pub node: Option<usize>,
    pub item: Item<'s>,
    pub capacity: i64,
}

impl Supply<'_> {
    pub fn taken_by(&self, tenant: &Tenant) -> i64 {
        let grants = tenant.grants.iter();
        match self.item {
            _ if self.node.is_some() && self.node != tenant.node => 0,
            _ if self.node.is_some() && tenant.kind == Kind::WholeNode => self.capacity,
            Item::Slot if tenant.kind == Kind::ExclusiveJob => self.capacity,
            Item::Slot => i64::from(tenant.kind == Kind::Job),
            Item::Device(device) => grants.map(|grant| device.taken_by(grant)).sum(),
            Item::Amount(resource) | Item::Pool(resource) | Item::MachinePool(resource) => {
                grants.filter(|grant| grant.resource == resource).map(|g| g.amount as i64).sum()
            }
        }
    }

    /// What each of some tenants takes of it, if anything.
    pub fn uses(&self, tenants: &[Tenant]) -> Uses {
        let uses = tenants.iter().filter_map(|tenant| {
            let Tenant { span, node, access, kind, .. } = *tenant;
            let (amount, is_job) =
                (self.taken_by(tenant), matches!(kind, Kind::Job | Kind::ExclusiveJob));
            (amount > 0).then_some(Use { span, node, access, is_job, amount })
        });
        let by_machine = matches!(self.item, Item::MachinePool(_));
        Uses { capacity: self.capacity, by_machine, all: uses.collect() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Use {
    pub span: Span,
    pub node: Option<usize>,
    access: u32,
    is_job: bool,
    amount: i64,
}

impl Use {
    fn is_reservation(&self) -> bool {
        !self.is_job && self.access != 0
    }
}

/// All the uses of one supply.
pub(super) struct Uses {
    capacity: i64,
    /// Whether the jobs on one node share one unit.
    by_machine: bool,
    pub all: Vec<Use>,
}

impl Uses {
    fn total<'u>(&self, uses: impl Iterator<Item = &'u Use>) -> i64 {
        if !self.by_machine {
            return uses.map(|own| own.amount).sum();
        }
        let mut nodes: Vec<_> = uses.map(|own| own.node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes.len() as i64
    }

    fn at(&self, time: u64) -> impl Iterator<Item = &Use> {
        self.all.iter().filter(move |own| own.span.contains(time))
    }

    /// The room at a time, for a job with an access.
    fn room(&self, time: u64, access: u32) -> i64 {
        let mut room =
            self.capacity - self.total(self.at(time).filter(|own| !own.is_reservation()));
        let mut accesses: Vec<_> =
            self.at(time).filter(|own| own.is_reservation()).map(|own| own.access).collect();
        accesses.sort_unstable();
        accesses.dedup();
        let mut lent = 0;
        for kept_for in accesses {
            let total = |is_job| {
                self.total(
                    self.at(time).filter(|own| (own.access, own.is_job) == (kept_for, is_job)),
                )
            };
            let unused = (total(false) - total(true)).max(0);
            room -= unused;
            lent += if kept_for == access { unused } else { 0 };
        }
        if room < 0 { room } else { room + lent }
    }

    /// The least room in a span. It shrinks only when something begins.
    pub fn least_room(&self, span: Span, access: u32) -> i64 {
        let starts = self.all.iter().map(|own| own.span.start);
        let times = starts.filter(|&time| time > span.start && time < span.end);
        times.fold(self.room(span.start, access), |least, time| least.min(self.room(time, access)))
    }

    /// Whether the members of one job take more at a time than there is room for.
    pub fn is_overdrawn_by(&self, members: &Uses, time: u64) -> bool {
        let more = self.total(self.at(time).chain(&members.all)) - self.total(self.at(time));
        more > self.room(time, members.all[0].access)
    }
}

impl Plain {
    pub(super) fn supplies_on(&self, index: usize) -> impl Iterator<Item = Supply<'_>> {
        let node = &self.nodes[index];
        let slots = if node.jobs_max == 0 { SLOTS } else { node.jobs_max.into() };
        let amounts = (0..node.capacity.len())
            .filter(|&resource| self.resources[resource].spec.kind == ResourceKind::AMOUNT)
            .map(|resource| (Item::Amount(resource), node.capacity[resource] as i64));
        let devices = node.room.devices.iter().map(|device| (Item::Device(device), device.whole()));
        let items = amounts.chain(devices).chain([(Item::Slot, slots)]);
        items.map(move |(item, capacity)| Supply { node: Some(index), item, capacity })
    }

    pub(super) fn pools(&self) -> impl Iterator<Item = Supply<'_>> {
        self.resources.iter().enumerate().filter_map(|(resource, stock)| {
            let item = match stock.spec.kind {
                ResourceKind::POOL => Item::Pool(resource),
                ResourceKind::MACHINE_POOL => Item::MachinePool(resource),
                _ => return None,
            };
            Some(Supply { node: None, item, capacity: stock.spec.total as i64 })
        })
    }

    /// Each supply that some members take from.
    pub(super) fn supplies_for(&self, members: &[Tenant]) -> Vec<Supply<'_>> {
        let mut nodes: Vec<_> = members.iter().filter_map(|member| member.node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        let all = nodes.into_iter().flat_map(|node| self.supplies_on(node)).chain(self.pools());
        all.filter(|supply| members.iter().any(|member| supply.taken_by(member) > 0)).collect()
    }
}
