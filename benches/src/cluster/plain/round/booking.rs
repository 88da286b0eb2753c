//! Earliest starts, and making and voiding bookings.

use schedlet::{Ask, JobState, Order, ResourceKind, WHOLE};

use super::super::Placement;
use super::super::planner::Task;
use super::super::request::share;
use super::time::{ENDLESS, Span};
use super::{Booking, Pass};

pub(super) const FIRST_FIT: Task = Task {
    first_fit: true,
    minimums: true,
    allowance: &[],
    spares_equals: false,
    is_waiting: true,
    offers: None,
    late: &[],
};

impl Pass<'_> {
    pub(super) fn avoided_at(&self, job: usize, time: u64) -> Vec<usize> {
        let avoids = self.ticket(job).avoids.iter();
        avoids.filter(|&&(_, until)| until > time).filter_map(|&(node, _)| node).collect()
    }

    /// Plans in the view of a duration, and of a longer one for as long as the plan needs that.
    pub(super) fn plan_from(
        &mut self,
        job: usize,
        (start, mut duration): (u64, u64),
        task: Task,
        closed: &[usize],
    ) -> Option<Vec<Placement>> {
        loop {
            let view = self.view(job, Span::new(start, duration));
            let placements = self.plan_in(view, job, task, closed)?;
            let needed = self.plain.job(job).duration(&placements);
            if needed <= duration {
                return Some(placements);
            }
            duration = needed;
        }
    }

    /// Whether it is the kind of gang that first takes the nodes that were already waiting for it.
    fn is_countable_gang(&self, job: usize) -> bool {
        let shape = &self.plain.job(job).shape;
        let [group] = &shape.groups[..] else { return false };
        let way = &group.ways[0];
        let kind = |ask: &Ask| self.plain.resources[ask.resource as usize].spec.kind;
        group.count > 1
            && group.is_plain
            && shape.once.is_none()
            && shape.uniform_label.is_none()
            && way.amounts.iter().all(|ask| kind(ask) != ResourceKind::MACHINE_POOL)
            && way.needs.len() <= 1
            && way.needs.iter().all(|need| need.min <= 1 || share(need) == WHOLE)
    }

    fn nodes_with_events_at(&self, time: u64) -> Vec<usize> {
        let holds = self.holds(|_| true).into_iter();
        let holds = holds.filter(|hold| hold.span.start == time || hold.span.end == time);
        let ends = (0..self.plain.nodes.len()).filter(|&node| {
            self.plain.nodes[node].members.iter().any(|member| self.rounds.stay_end(member) == time)
        });
        holds.filter_map(|hold| hold.node).chain(ends).collect()
    }

    /// Each time at which a stay ends, or a hold begins or ends.
    pub(super) fn event_times(&self) -> Vec<u64> {
        let members = self.plain.nodes.iter().flat_map(|node| &node.members);
        let mut times: Vec<_> = members.map(|member| self.rounds.stay_end(member)).collect();
        times.extend(self.holds(|_| true).iter().flat_map(|hold| [hold.span.start, hold.span.end]));
        times
    }

    /// A job's earliest start, if that is before a time.
    pub(super) fn earliest_start(
        &mut self,
        job: usize,
        before: u64,
    ) -> Option<(u64, Vec<Placement>)> {
        let mut times = self.event_times();
        times.extend(self.ticket(job).avoids.iter().map(|&(_, until)| until).chain([self.now]));
        times.retain(|&time| self.now <= time && time < before);
        times.sort_unstable();
        times.dedup();
        let shortest = self.plain.job(job).shortest_duration();
        let mut allowance = None::<Vec<_>>;
        for time in times {
            let closed = self.avoided_at(job, time);
            let late = if self.is_countable_gang(job)
                && self.rounds.settings.order != Order::Multifactor
            {
                self.nodes_with_events_at(time)
            } else {
                Vec::new()
            };
            while let task = (match &allowance {
                Some(allowance) => Task { allowance, ..FIRST_FIT },
                None => Task { late: &late, ..FIRST_FIT },
            }) && let Some(placements) = self.plan_from(job, (time, shortest), task, &closed)
            {
                match self.allowance(job, &placements, ENDLESS) {
                    None => return Some((time, placements)),
                    Some(_) if allowance.is_some() => return None,
                    first => allowance = first,
                }
            }
        }
        None
    }

    pub(super) fn book(&mut self, job: usize, start: u64, placements: Vec<Placement>) {
        self.rounds.end_booking(self.plain, job, false);
        let (duration, made) =
            (self.plain.job(job).duration(&placements), self.rounds.next_count());
        self.rounds.tickets[job].booking =
            Some(Booking { start, placements, duration, made, may_move_up: false });
    }

    /// Who may book in the lanes of a job's rivals, of the fronts that compete with those, and so on.
    fn fronts_linked_to(&self, job: usize) -> Vec<usize> {
        let is_rival = |&front: &usize| {
            self.compete(job, front)
                || (self.asks_for_a_pool(job) && self.asks_for_a_pool(front))
                || self.caps(front).any(|cap| self.counts_in(job, &cap))
        };
        let (mut linked, mut rest): (Vec<_>, Vec<_>) =
            self.fronts.iter().copied().partition(is_rival);
        while let Some(next) =
            rest.iter().position(|&front| linked.iter().any(|&other| self.compete(front, other)))
        {
            linked.push(rest.remove(next));
        }
        let is_linked = |&job: &usize| linked.iter().any(|&front| self.share_a_lane(front, job));
        self.open_fronts.iter().copied().filter(is_linked).collect()
    }

    /// Books one job if it can: any, or one with a better claim than a job whose turn it is.
    pub(super) fn book_one(&mut self, found: Option<usize>) -> bool {
        let settings = self.rounds.settings;
        let depth = if settings.backfill { settings.depth as usize } else { 1 };
        let mut fronts =
            found.map_or(self.open_fronts.clone(), |found| self.fronts_linked_to(found));
        fronts.retain(|&job| found.is_none_or(|found| self.claim_to_book(job) < self.claim(found)));
        fronts.sort_by_key(|&job| self.claim_to_book(job));
        let mut about_to_start = Vec::new();
        for job in fronts {
            let is_ahead = |&&other: &&usize| {
                self.claim(other) < self.claim_to_book(job) && self.compete(job, other)
            };
            if (depth > 0 && self.booked.iter().filter(is_ahead).count() >= depth)
                || self.is_barred_from_booking(job)
                || self.is_held_by_a_cap(job)
                || (self.plain.job(job).spec.preemptible
                    && !self.holds_under_half(self.queue(job))
                    && self.would_overreach(job))
                || about_to_start.iter().any(|&other| self.compete(job, other))
            {
                continue;
            }
            if found.is_some_and(|found| self.turn(job) > self.turn(found))
                && self.start_in_turn(job).is_some()
            {
                about_to_start.push(job);
            } else if let Some((start, placements)) = self.earliest_start(job, ENDLESS) {
                self.book(job, start, placements);
                return true;
            }
        }
        false
    }

    /// Whether the nodes of a booking or a claim are open, and still what the job asks for.
    pub(super) fn still_suits(&self, job: usize, placements: &[Placement]) -> bool {
        let (shape, nodes) = (&self.plain.job(job).shape, &self.plain.nodes);
        placements.iter().all(|own| {
            let (node, way) = (&nodes[own.node], shape.way_of(own));
            let mut devices = own.grants.iter().filter_map(|grant| Some((grant, grant.device?)));
            let is_served = devices.all(|(grant, held)| {
                let mut devices = node.room.devices.iter();
                devices.any(|d| {
                    d.spec.key == held.key
                        && d.spec.resource as usize == grant.resource
                        && way.needs.get(held.need).is_none_or(|need| d.serves(need))
                        && (d.is_shareable() || grant.amount == 1000)
                })
            });
            let is_uniform = shape.uniform_label.is_none_or(|label| {
                node.label(label).is_some()
                    && node.label(label) == nodes[placements[0].node].label(label)
            });
            let has_all = node.capacity.iter().enumerate().all(|(resource, &all)| {
                let grants = own.grants.iter().filter(|grant| grant.resource == resource);
                self.plain.resources[resource].is_pool()
                    || grants.map(|it| it.amount).sum::<u64>() == all
            });
            !node.drained
                && self.plain.fits_empty(node, way)
                && is_served
                && is_uniform
                && (has_all || !way.exclusive)
        })
    }

    pub(super) fn void_unsuited(&mut self) {
        for job in self.jobs(JobState::WAITING).collect::<Vec<_>>() {
            let is_void =
                |own: &Booking| self.is_hopeless(job) || !self.still_suits(job, &own.placements);
            if self.rounds.booking(job).is_some_and(is_void) {
                self.void(job);
            }
        }
    }

    pub(super) fn void(&mut self, job: usize) {
        self.rounds.void(self.plain, job);
    }

    pub(super) fn void_overbooked(&mut self) {
        for job in self.booked.clone().into_iter().rev() {
            if self.is_overbooked(job, |_| true) {
                self.void(job);
                self.line_up();
            }
        }
        for job in self.booked.clone().into_iter().rev() {
            if self.booking_passes_a_cap(job, |_| true) {
                self.void(job);
                self.line_up();
            }
        }
    }

    pub(super) fn mark_movable(&mut self) {
        let returned = std::mem::take(&mut self.rounds.returned);
        for job in self.booked.clone() {
            let concerns = |place: &Option<usize>| match place {
                Some(node) => self.nature(job).class.contains(node),
                None => self.asks_for_a_pool(job),
            };
            if returned.iter().any(concerns) {
                self.set_movable(job, true);
            }
        }
    }

    pub(super) fn set_movable(&mut self, job: usize, may_move_up: bool) {
        if let Some(booking) = &mut self.rounds.tickets[job].booking {
            booking.may_move_up = may_move_up;
        }
    }
}
