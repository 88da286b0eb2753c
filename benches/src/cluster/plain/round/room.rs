//! Room at a time, by adding up stays and holds; and the views and obstructions that follow.

use schedlet::ResourceKind;

use super::super::planner::Task;
use super::super::{DeviceState, Grant, Options, Placement, Plain, Plan, Room};
use super::Pass;
use super::time::Span;

/// The job slots of a node that sets no limit.
const SLOTS: i64 = u32::MAX as i64;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Job,
    Window,
    WholeNode,
}

/// A stay or a hold, on one node or on the pools.
#[derive(Clone, Copy)]
pub(super) struct Tenant<'t> {
    pub span: Span,
    pub node: Option<usize>,
    grants: &'t [Grant],
    access: u32,
    kind: Kind,
}

/// Something that can run out.
#[derive(Clone, Copy)]
enum Item<'i> {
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
    item: Item<'s>,
    capacity: i64,
}

impl Supply<'_> {
    fn taken_by(&self, tenant: &Tenant) -> i64 {
        let grants = tenant.grants.iter();
        match self.item {
            _ if self.node.is_some() && self.node != tenant.node => 0,
            _ if self.node.is_some() && tenant.kind == Kind::WholeNode => self.capacity,
            Item::Slot => i64::from(tenant.kind == Kind::Job),
            Item::Device(device) => grants.map(|grant| device.taken_by(grant)).sum(),
            Item::Amount(resource) | Item::Pool(resource) | Item::MachinePool(resource) => {
                grants.filter(|grant| grant.resource == resource).map(|g| g.amount as i64).sum()
            }
        }
    }

    /// What some tenants take together. The jobs on one node share a machine pool.
    fn total<'t>(&self, tenants: impl Iterator<Item = &'t Tenant<'t>>) -> i64 {
        let mut holders = Vec::new();
        let take = |tenant: &Tenant| match (self.item, self.taken_by(tenant)) {
            (Item::MachinePool(_), 1..) if tenant.kind == Kind::Job => {
                let is_new = !holders.contains(&tenant.node);
                holders.push(tenant.node);
                i64::from(is_new)
            }
            (_, amount) => amount,
        };
        tenants.map(take).sum()
    }

    /// The room at a time, and the part of what is kept that a job with an access could get back.
    fn room(&self, tenants: &[Tenant], time: u64, access: u32) -> (i64, i64) {
        let present = || tenants.iter().filter(|tenant| tenant.span.contains(time));
        let is_reservation = |tenant: &&Tenant| tenant.kind != Kind::Job && tenant.access != 0;
        let mut room = self.capacity - self.total(present().filter(|t| !is_reservation(t)));
        let mut accesses: Vec<_> = present().filter(is_reservation).map(|t| t.access).collect();
        accesses.sort_unstable();
        accesses.dedup();
        let mut lent = 0;
        for kept_for in accesses {
            let own = || present().filter(|tenant| tenant.access == kept_for);
            let used = self.total(own().filter(|tenant| tenant.kind == Kind::Job));
            let unused = (self.total(own().filter(is_reservation)) - used).max(0);
            room -= unused;
            lent += if kept_for == access { unused } else { 0 };
        }
        (room, lent)
    }

    fn least_room(&self, tenants: &[Tenant], span: Span, access: u32) -> i64 {
        let rooms = times(tenants, span).map(|time| self.room(tenants, time, access));
        rooms.map(|(room, lent)| if room < 0 { room } else { room + lent }).min().expect("a time")
    }
}

/// The start of a span, and each time in it at which room may shrink: only a hold brings one.
fn times(tenants: &[Tenant], span: Span) -> impl Iterator<Item = u64> {
    let holds = tenants.iter().filter(|tenant| tenant.span.start > 0 || tenant.kind != Kind::Job);
    let edges = holds.flat_map(|tenant| [tenant.span.start, tenant.span.end]);
    edges.filter(move |&time| time > span.start && time < span.end).chain([span.start])
}

impl Plain {
    fn supplies_on(&self, index: usize) -> impl Iterator<Item = Supply<'_>> {
        let node = &self.nodes[index];
        let slots = if node.jobs_max == 0 { SLOTS } else { node.jobs_max.into() };
        let amounts = (0..node.capacity.len())
            .filter(|&resource| self.resources[resource].spec.kind == ResourceKind::AMOUNT)
            .map(|resource| (Item::Amount(resource), node.capacity[resource] as i64));
        let devices = node.room.devices.iter().map(|device| (Item::Device(device), device.whole()));
        let items = amounts.chain(devices).chain([(Item::Slot, slots)]);
        items.map(move |(item, capacity)| Supply { node: Some(index), item, capacity })
    }

    fn pools(&self) -> impl Iterator<Item = Supply<'_>> {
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
    fn supplies_for(&self, members: &[Tenant]) -> Vec<Supply<'_>> {
        let mut nodes: Vec<_> = members.iter().filter_map(|member| member.node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        let all = nodes.into_iter().flat_map(|node| self.supplies_on(node)).chain(self.pools());
        all.filter(|supply| members.iter().any(|member| supply.taken_by(member) > 0)).collect()
    }
}

/// What is free in place of what really is.
pub(super) struct View {
    rooms: Vec<Room>,
    taken: Vec<i64>,
    /// The nodes with no job slot.
    pub closed: Vec<usize>,
}

impl Pass<'_> {
    fn tenants_of<'t>(&self, job: usize, placements: &'t [Placement], span: Span) -> impl Iterator<Item = Tenant<'t>> + use<'t> {
        let access = self.plain.job(job).spec.access;
        placements.iter().map(move |own| Tenant { span, node: Some(own.node), grants: &own.grants, access, kind: Kind::Job })
    }

    /// The windows, and the bookings of the jobs that pass a test.
    pub(super) fn holds(&self, counts: impl Fn(usize) -> bool) -> Vec<Tenant<'_>> {
        let mut holds = Vec::new();
        for &job in self.booked.iter().filter(|&&job| counts(job)) {
            let booking = self.booking(job);
            holds.extend(self.tenants_of(job, &booking.placements, Span::new(booking.start, booking.duration)));
        }
        for window in &self.rounds.windows {
            let (span, access) = (Span { start: window.start, end: window.end }, window.access);
            holds.extend(window.parts.iter().map(|(node, grants)| {
                let kind = if grants.is_empty() { Kind::WholeNode } else { Kind::Window };
                Tenant { span, node: *node, grants, access, kind }
            }));
        }
        holds
    }

    /// The stays and holds during a span on a node, or for `None` everywhere.
    fn tenants<'t>(&'t self, place: Option<usize>, holds: &[Tenant<'t>], span: Span) -> Vec<Tenant<'t>> {
        let nodes = place.map_or(0..self.plain.nodes.len(), |node| node..node + 1);
        let stays = nodes.flat_map(|node| {
            let members = self.plain.nodes[node].members.iter().filter(|member| !member.lifted);
            members.map(move |member| Tenant {
                span: Span { start: 0, end: self.rounds.stay_end(member) },
                node: Some(node),
                grants: &member.grants,
                access: self.plain.job(member.job).spec.access,
                kind: Kind::Job,
            })
        });
        let holds = holds.iter().copied().filter(|hold| place.is_none() || hold.node == place);
        stays.chain(holds).filter(|tenant| tenant.span.overlaps(span)).collect()
    }

    /// A job's view of a span.
    pub(super) fn view(&self, job: usize, span: Span) -> View {
        let (holds, access) = (self.holds(|other| self.sees(job, other)), self.plain.job(job).spec.access);
        let mut view = self.empty_view();
        for &node in &self.nature(job).class {
            let (tenants, room) = (self.tenants(Some(node), &holds, span), &mut view.rooms[node]);
            let mut devices = room.devices.iter_mut();
            for supply in self.plain.supplies_on(node).filter(|_| !tenants.is_empty()) {
                let least = supply.least_room(&tenants, span, access);
                match supply.item {
                    Item::Amount(resource) => room.free[resource] = least,
                    Item::Slot if least <= 0 => view.closed.push(node),
                    Item::Slot if supply.capacity < SLOTS => room.jobs = (supply.capacity - least) as u32,
                    Item::Device(_) => {
                        let device = devices.next().expect("its twin");
                        device.used = supply.capacity - least;
                        room.free[device.spec.resource as usize] += device.left() - 1000;
                    }
                    _ => {}
                }
            }
        }
        for supply in self.plain.pools().filter(|_| self.asks_for_a_pool(job)) {
            let (Item::Pool(pool) | Item::MachinePool(pool)) = supply.item else { continue };
            let mut tenants = self.tenants(None, &holds, span);
            tenants.retain(|tenant| supply.taken_by(tenant) > 0);
            if let Item::MachinePool(_) = supply.item {
                for holder in tenants.iter_mut().filter(|tenant| tenant.kind == Kind::Job) {
                    holder.span = span;
                    view.rooms[holder.node.expect("a node")].free[pool] = -1;
                }
            }
            view.taken[pool] = supply.capacity - supply.least_room(&tenants, span, access);
        }
        view
    }

    /// The cluster with nothing running.
    pub(super) fn empty_view(&self) -> View {
        let rooms = self.plain.nodes.iter().map(|node| Room {
            free: node.capacity.iter().map(|&amount| amount as i64).collect(),
            devices: node.room.devices.iter().map(|d| DeviceState { used: 0, ..*d }).collect(),
            jobs: 0,
        });
        View { rooms: rooms.collect(), taken: vec![0; self.plain.resources.len()], closed: Vec::new() }
    }

    fn swap_in(&mut self, view: &mut View) {
        let rooms = self.plain.nodes.iter_mut().zip(&mut view.rooms);
        rooms.for_each(|(node, room)| std::mem::swap(&mut node.room, room));
        let pools = self.plain.resources.iter_mut().zip(&mut view.taken);
        pools.for_each(|(stock, taken)| std::mem::swap(&mut stock.taken, taken));
    }

    /// Plans without some nodes. It evicts only if it is given a task with `evicts`.
    pub(super) fn plan(&mut self, job: usize, task: Task, closed: &[usize], evicts: bool) -> Option<Plan> {
        let score = self.options.score.filter(|_| !task.first_fit);
        let options = Options { score, never_evict: !evicts, ..self.options };
        closed.iter().for_each(|&node| self.plain.nodes[node].excluded = true);
        let plan = self.plain.plan_task(job, self.now, options, task);
        closed.iter().for_each(|&node| self.plain.nodes[node].excluded = false);
        plan
    }

    pub(super) fn plan_in(&mut self, mut view: View, job: usize, task: Task, closed: &[usize]) -> Option<Vec<Placement>> {
        view.closed.extend(closed);
        self.swap_in(&mut view);
        let plan = self.plan(job, task, &view.closed, false);
        self.swap_in(&mut view);
        plan.map(|plan| plan.placements)
    }

    /// Whether members take more of a supply at a time than there is room for.
    fn overdraws(supply: &Supply, tenants: &[Tenant], members: &[Tenant], time: u64) -> bool {
        let jobs = || tenants.iter().filter(|t| t.kind == Kind::Job && t.span.contains(time));
        let more = supply.total(jobs().chain(members)) - supply.total(jobs());
        let (room, lent) = supply.room(tenants, time, members[0].access);
        room < 0 || more > room + lent
    }

    /// Whether a plan for a span from now runs into a window, or a booking that passes a test.
    pub(super) fn is_obstructed(&self, job: usize, placements: &[Placement], span: Span, counts: impl Fn(usize) -> bool) -> bool {
        let mut all = self.holds(|_| true);
        all.retain(|hold| hold.span.overlaps(span));
        if all.is_empty() {
            return false;
        }
        let holds = self.holds(|other| self.sees(job, other) && counts(other));
        let members: Vec<_> = self.tenants_of(job, placements, span).collect();
        self.plain.supplies_for(&members).iter().any(|supply| {
            let here = all.iter().filter(|hold| match supply.node {
                Some(_) => hold.node == supply.node,
                None => self.plain.pools().any(|pool| pool.taken_by(hold) > 0),
            });
            let edges = here.flat_map(|hold| [hold.span.start.max(self.now), hold.span.end]);
            edges.filter(|&time| span.contains(time)).any(|time| {
                Self::overdraws(supply, &self.tenants(supply.node, &holds, span), &members, time)
            })
        })
    }

    /// Whether a booking takes something whose room is negative during its span.
    pub(super) fn is_overbooked(&self, job: usize) -> bool {
        let (booking, holds) = (self.booking(job), self.holds(|_| true));
        let span = Span::new(booking.start, booking.duration);
        let members: Vec<_> = self.tenants_of(job, &booking.placements, span).collect();
        let supplies = self.plain.supplies_for(&members);
        supplies.iter().any(|supply| supply.least_room(&self.tenants(supply.node, &holds, span), span, 0) < 0)
    }

    /// The supplies of which too little is free now for some members.
    pub(super) fn lacks(&self, job: usize, placements: &[Placement]) -> Vec<Supply<'_>> {
        let span = Span::new(self.now, 1);
        let members: Vec<_> = self.tenants_of(job, placements, span).collect();
        let mut supplies = self.plain.supplies_for(&members);
        supplies.retain(|supply| Self::overdraws(supply, &self.tenants(supply.node, &[], span), &members, self.now));
        supplies
    }
}
