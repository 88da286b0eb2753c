//! Queues' caps, and the jobs that are barred.

use schedlet::Need;

use super::super::{Grant, Group, Machine, Member, Placement, Way};
use super::Pass;
use super::time::{ENDLESS, Span};

fn sum<'g>(grants: impl Iterator<Item = &'g Grant>, resource: usize) -> u128 {
    grants.filter(|grant| grant.resource == resource).map(|grant| u128::from(grant.amount)).sum()
}

fn taken(placements: &[Placement], resource: usize) -> u128 {
    sum(placements.iter().flat_map(|placement| &placement.grants), resource)
}

impl Pass<'_> {
    /// Each resource on which a job's queue has a cap, and the cap.
    pub(super) fn caps(&self, job: usize) -> impl Iterator<Item = (usize, u128)> {
        let caps = self.plain.queues[self.queue(job)].caps.iter().enumerate();
        caps.filter_map(|(resource, &cap)| Some((resource, cap?.into())))
    }

    pub(super) fn members_of_queue(&self, queue: usize) -> impl Iterator<Item = &Member> {
        let members = self.plain.nodes.iter().flat_map(|node| &node.members);
        members.filter(move |member| self.queue(member.job) == queue)
    }

    /// A queue's use as one of its jobs sees it. Members that are lifted or gone are left out.
    fn use_of(&self, job: usize, resource: usize, bookings_before: u64) -> u128 {
        let queue = self.queue(job);
        let mut used = u128::from(self.plain.queues[queue].allocation(resource));
        let exiting = self.members_of_queue(queue).filter(|member| member.leaving && !member.gone);
        used += sum(exiting.flat_map(|member| &member.grants), resource);
        for &other in &self.booked {
            let booking = self.booking(other);
            if self.queue(other) == queue
                && self.sees(job, other)
                && booking.start < bookings_before
            {
                used += taken(&booking.placements, resource);
            }
        }
        let lifted = self.members_of_queue(queue).filter(|member| member.lifted && !member.leaving);
        used.saturating_sub(sum(lifted.flat_map(|member| &member.grants), resource))
    }

    /// Whether a plan passes a cap, beside the bookings that begin before a time.
    pub(super) fn passes_a_cap(&self, job: usize, placements: &[Placement], before: u64) -> bool {
        self.allowance(job, placements, before).is_some()
    }

    /// The first resource whose cap a plan passes, and each member's even part of what is left.
    pub(super) fn allowance(
        &self,
        job: usize,
        placements: &[Placement],
        before: u64,
    ) -> Option<(usize, u64)> {
        self.caps(job).find_map(|(resource, cap)| {
            let (used, more) = (self.use_of(job, resource, before), taken(placements, resource));
            let each = cap.saturating_sub(used) / placements.len() as u128;
            (more > 0 && used + more > cap).then_some((resource, each as u64))
        })
    }

    /// Whether a queue's stays and bookings, as one booked job sees them, pass a cap during its span.
    pub(super) fn booking_passes_a_cap(&self, job: usize, counts: impl Fn(usize) -> bool) -> bool {
        let queue = self.queue(job);
        let span = |job| Span::new(self.booking(job).start, self.booking(job).duration);
        let counts = |&other: &usize| {
            self.queue(other) == queue && counts(other) && (other == job || self.sees(job, other))
        };
        let booked: Vec<_> = self.booked.iter().copied().filter(counts).collect();
        let use_at = |resource, time| {
            let gone = self.members_of_queue(queue).filter(|it| self.rounds.stay_end(it) <= time);
            let others = booked.iter().filter(|&&other| other != job && span(other).contains(time));
            let others: u128 =
                others.map(|&it| taken(&self.booking(it).placements, resource)).sum();
            (self.use_of(job, resource, 0) + others)
                .saturating_sub(sum(gone.flat_map(|it| &it.grants), resource))
        };
        let times = booked.iter().map(|&other| span(other).start);
        times.filter(|&time| span(job).contains(time)).any(|time| {
            self.caps(job).any(|(resource, cap)| {
                let own = taken(&self.booking(job).placements, resource);
                own > 0 && use_at(resource, time) + own > cap
            })
        })
    }

    fn minimum(&self, job: usize, resource: usize) -> u128 {
        let shape = &self.plain.job(job).shape;
        let of_group = |group: &Group| {
            let each = group.ways.iter().map(|way| self.certain_grant(way, resource)).min();
            u128::from(each.expect("a way")) * u128::from(group.count)
        };
        shape.groups.iter().map(of_group).sum::<u128>() + u128::from(shape.taken_once(resource))
    }

    /// What a member asks, or more if each node that could serve it would give more.
    fn certain_grant(&self, way: &Way, resource: usize) -> u64 {
        let is_by_memory = |need: &&Need| need.resource as usize == resource && need.memory > 0;
        let needs = way.needs.iter().filter(is_by_memory);
        let is_whole = way.exclusive && !self.plain.resources[resource].is_pool();
        if !is_whole && needs.clone().next().is_none() {
            return way.least[resource];
        }
        let on_node = |node: &Machine| {
            let share = |need: &Need| {
                let devices = node.room.devices.iter().filter(|device| device.serves(need));
                devices.map(|it| it.share_for(need)).min().unwrap_or(0) * u64::from(need.min)
            };
            if is_whole { node.capacity[resource] } else { needs.clone().map(share).sum() }
        };
        let serves =
            |node: &&Machine| node.live && !node.drained && self.plain.fits_empty(node, way);
        self.plain
            .nodes
            .iter()
            .filter(serves)
            .map(on_node)
            .min()
            .unwrap_or(0)
            .max(way.least[resource])
    }

    pub(super) fn passes_a_cap_alone(&self, job: usize) -> bool {
        self.caps(job).any(|(resource, cap)| self.minimum(job, resource) > cap)
    }

    /// The resources whose caps hold a job.
    fn holding_caps(&self, job: usize) -> impl Iterator<Item = usize> {
        let passed = self.caps(job).filter(move |&(resource, cap)| {
            let more = self.minimum(job, resource);
            more > 0 && self.use_of(job, resource, ENDLESS) + more > cap
        });
        passed.map(|(resource, _)| resource)
    }

    pub(super) fn is_held_by_a_cap(&self, job: usize) -> bool {
        self.holding_caps(job).next().is_some()
    }

    pub(super) fn is_barred_in_its_queue(&self, job: usize) -> bool {
        let look_back = self.rounds.settings.look_back as usize;
        let ahead = || {
            let ahead = self.waiting.iter().take_while(|&&other| other != job);
            ahead.filter(|&&other| self.queue(other) == self.queue(job))
        };
        let bars = |&other: &usize| {
            self.fronts.contains(&other)
                && self.holding_caps(other).any(|resource| self.minimum(job, resource) > 0)
        };
        (look_back > 0 && ahead().count() >= look_back)
            || (self.caps(job).next().is_some() && ahead().any(bars))
    }

    /// For a job with no booking.
    pub(super) fn is_barred(&self, job: usize) -> bool {
        let is_behind = || {
            !self.fronts.contains(&job)
                || self.booked.iter().any(|&other| self.claim(other) < self.claim(job))
        };
        (!self.rounds.settings.backfill && is_behind()) || self.is_barred_in_its_queue(job)
    }
}
