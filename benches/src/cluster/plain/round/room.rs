//! The calendar as a job sees it: its view of a span, and whether a plan is obstructed.

use super::super::planner::Task;
use super::super::{DeviceState, Options, Placement, Plan, Room};
use super::Pass;
use super::supply::{Item, Kind, Supply, Tenant};
use super::time::Span;

/// What is free in place of what really is.
pub(super) struct View {
    rooms: Vec<Room>,
    taken: Vec<i64>,
    /// The nodes with no job slot.
    pub closed: Vec<usize>,
}

fn during(mut holds: Vec<Tenant>, span: Span) -> Vec<Tenant> {
    holds.retain(|hold| hold.span.overlaps(span));
    holds
}

impl Pass<'_> {
    fn tenants_of<'t>(
        &self,
        job: usize,
        placements: &'t [Placement],
        span: Span,
    ) -> impl Iterator<Item = Tenant<'t>> + use<'t> {
        let (access, shape) = (self.plain.job(job).spec.access, self.plain.job(job).shape.clone());
        placements.iter().map(move |own| Tenant {
            span,
            node: Some(own.node),
            grants: &own.grants,
            access,
            kind: Kind::of_job(shape.way_of(own).exclusive),
        })
    }

    /// The windows, and the bookings of the jobs that pass a test.
    pub(super) fn holds(&self, counts: impl Fn(usize) -> bool) -> Vec<Tenant<'_>> {
        let mut holds = Vec::new();
        for &job in self.booked.iter().filter(|&&job| counts(job)) {
            let booking = self.booking(job);
            holds.extend(self.tenants_of(
                job,
                &booking.placements,
                Span::new(booking.start, booking.duration),
            ));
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
    fn tenants<'t>(
        &'t self,
        place: Option<usize>,
        holds: &[Tenant<'t>],
        span: Span,
    ) -> Vec<Tenant<'t>> {
        let nodes = place.map_or(0..self.plain.nodes.len(), |node| node..node + 1);
        let stays = nodes.flat_map(|node| {
            let members = self.plain.nodes[node].members.iter().filter(|member| !member.lifted);
            members.map(move |member| Tenant {
                span: Span { start: 0, end: self.rounds.stay_end(member) },
                node: Some(node),
                grants: &member.grants,
                access: self.plain.job(member.job).spec.access,
                kind: Kind::of_job(member.exclusive),
            })
        });
        let holds = holds.iter().copied().filter(|hold| place.is_none() || hold.node == place);
        stays.chain(holds).filter(|tenant| tenant.span.overlaps(span)).collect()
    }

    /// A job's view of a span.
    pub(super) fn view(&self, job: usize, span: Span) -> View {
        let (holds, access) =
            (self.holds(|other| self.sees(job, other)), self.plain.job(job).spec.access);
        let (holds, mut view) = (during(holds, span), self.empty_view());
        for &node in &self.nature(job).class {
            let (tenants, room) = (self.tenants(Some(node), &holds, span), &mut view.rooms[node]);
            let mut devices = room.devices.iter_mut();
            for supply in self.plain.supplies_on(node).filter(|_| !tenants.is_empty()) {
                let least = supply.uses(&tenants).least_room(span, access);
                match supply.item {
                    Item::Amount(resource) => room.free[resource] = least,
                    Item::Slot if least <= 0 => view.closed.push(node),
                    Item::Slot => room.jobs = (supply.capacity - least) as u32,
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
            let mut uses = supply.uses(&self.tenants(None, &holds, span));
            if let Item::MachinePool(_) = supply.item {
                for holder in &mut uses.all {
                    holder.span = span;
                    view.rooms[holder.node.expect("a node")].free[pool] = -1;
                }
            }
            view.taken[pool] = supply.capacity - uses.least_room(span, access);
        }
        view
    }

    /// The cluster with nothing running.
    pub(super) fn empty_view(&self) -> View {
        let rooms = self.plain.nodes.iter().map(|node| Room {
            free: node.capacity.iter().map(|&amount| amount as i64).collect(),
            devices: node.room.devices.iter().map(|d| DeviceState { used: 0, ..*d }).collect(),
            ..Room::default()
        });
        View {
            rooms: rooms.collect(),
            taken: vec![0; self.plain.resources.len()],
            closed: Vec::new(),
        }
    }

    fn swap_in(&mut self, view: &mut View) {
        let rooms = self.plain.nodes.iter_mut().zip(&mut view.rooms);
        rooms.for_each(|(node, room)| std::mem::swap(&mut node.room, room));
        let pools = self.plain.resources.iter_mut().zip(&mut view.taken);
        pools.for_each(|(stock, taken)| std::mem::swap(&mut stock.taken, taken));
    }

    /// Plans without some nodes.
    pub(super) fn plan(
        &mut self,
        job: usize,
        task: Task,
        closed: &[usize],
        evicts: bool,
    ) -> Option<Plan> {
        let score = self.options.score.filter(|_| !task.first_fit);
        let options = Options { score, never_evict: !evicts, ..self.options };
        closed.iter().for_each(|&node| self.plain.nodes[node].excluded = true);
        let plan = self.plain.plan_task(job, self.now, options, task);
        closed.iter().for_each(|&node| self.plain.nodes[node].excluded = false);
        plan
    }

    pub(super) fn plan_in(
        &mut self,
        mut view: View,
        job: usize,
        task: Task,
        closed: &[usize],
    ) -> Option<Vec<Placement>> {
        self.rounds.effort += view.rooms.len();
        view.closed.extend(closed);
        self.swap_in(&mut view);
        let plan = self.plan(job, task, &view.closed, false);
        self.swap_in(&mut view);
        plan.map(|plan| plan.placements)
    }

    /// Whether a plan for a span from now runs into a window, or a booking that passes a test.
    pub(super) fn is_obstructed(
        &self,
        job: usize,
        placements: &[Placement],
        span: Span,
        counts: impl Fn(usize) -> bool,
    ) -> bool {
        let all = during(self.holds(|_| true), span);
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
            let (uses, own) =
                (supply.uses(&self.tenants(supply.node, &holds, span)), supply.uses(&members));
            edges.filter(|&time| span.contains(time)).any(|time| uses.is_overdrawn_by(&own, time))
        })
    }

    /// Whether a window keeps anything, during a booking's span, in a place that it takes from.
    pub(super) fn meets_a_window(&self, job: usize) -> bool {
        let booking = self.booking(job);
        let span = Span::new(booking.start, booking.duration);
        let members: Vec<_> = self.tenants_of(job, &booking.placements, span).collect();
        let places: Vec<_> = self.plain.supplies_for(&members).iter().map(|it| it.node).collect();
        during(self.holds(|_| false), span).iter().any(|window| places.contains(&window.node))
    }

    /// Whether a booking takes something whose room is negative during its span, beside the
    /// bookings that pass a test.
    pub(super) fn is_overbooked(&self, job: usize, counts: impl Fn(usize) -> bool) -> bool {
        let (booking, holds) = (self.booking(job), self.holds(counts));
        let span = Span::new(booking.start, booking.duration);
        let members: Vec<_> = self.tenants_of(job, &booking.placements, span).collect();
        let supplies = self.plain.supplies_for(&members);
        supplies.iter().any(|supply| {
            supply.uses(&self.tenants(supply.node, &holds, span)).least_room(span, 0) < 0
        })
    }

    /// The supplies of which too little is free now for some members.
    pub(super) fn lacks(&self, job: usize, placements: &[Placement]) -> Vec<Supply<'_>> {
        let span = Span::new(self.now, 1);
        let members: Vec<_> = self.tenants_of(job, placements, span).collect();
        let mut supplies = self.plain.supplies_for(&members);
        supplies.retain(|supply| {
            supply
                .uses(&self.tenants(supply.node, &[], span))
                .is_overdrawn_by(&supply.uses(&members), self.now)
        });
        supplies
    }
}
