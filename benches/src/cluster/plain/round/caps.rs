//! Whether a job, a plan or a booking passes a cap or a limit.

use super::super::planner::Task;
use super::super::{Cap, Group, Machine, Member, Placement, Way, ticks_asked};
use super::Pass;
use super::booking::FIRST_FIT;
use super::time::{ENDLESS, Span};

/// A cap that a job would pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Excess {
    /// The cap.
    pub cap: Cap,
    /// Its use, as the job sees it.
    pub used: u128,
    /// What the job counts for.
    pub asked: u128,
}

impl Excess {
    fn of(cap: Cap, asked: u128, used: impl FnOnce() -> u128) -> Option<Self> {
        let used = (asked > 0).then(used)?;
        (used + asked > cap.max.into()).then_some(Self { cap, used, asked })
    }
}

fn is_present(member: &Member) -> bool {
    !member.lifted && !member.gone
}

impl Pass<'_> {
    pub(super) fn caps(&self, job: usize) -> impl Iterator<Item = Cap> + use<> {
        self.plain.caps_of(&self.plain.job(job).spec).into_iter()
    }

    pub(super) fn counts_in(&self, job: usize, cap: &Cap) -> bool {
        self.plain.counts_in(&self.plain.job(job).spec, cap)
    }

    pub(super) fn has_cap(&self, job: usize, cap: &Cap) -> bool {
        self.caps(job).any(|own| own == *cap)
    }

    fn count_plan(&self, job: usize, placements: &[Placement], cap: &Cap) -> u128 {
        let amount = cap.amount_in(placements.iter().flat_map(|own| &own.grants));
        cap.count(amount, ticks_asked(&self.plain.job(job).spec))
    }

    pub(super) fn count_minimums(&self, job: usize, cap: &Cap) -> u128 {
        cap.count(self.minimum(job, cap.resource), ticks_asked(&self.plain.job(job).spec))
    }

    /// What the bookings that a job sees, and that pass a test, count for.
    fn booked_use(&self, job: usize, cap: &Cap, counts: impl Fn(usize) -> bool) -> u128 {
        let any_count = cap.measure.is_a_sum() && !self.rounds.settings.overtake_limited;
        let seen = self.booked.iter().copied().filter(|&other| any_count && self.sees(job, other));
        seen.filter(|&other| counts(other) && self.counts_in(other, cap))
            .map(|other| self.count_plan(other, &self.booking(other).placements, cap))
            .sum()
    }

    /// A cap's use as a job sees it. Members that are lifted or gone are left out.
    pub(super) fn use_of(&self, job: usize, cap: &Cap, bookings_before: u64) -> u128 {
        self.plain.placed_use(cap, is_present)
            + self.booked_use(job, cap, |other| self.booking(other).start < bookings_before)
    }

    /// The caps that a plan passes, beside the bookings that begin before a time.
    pub(super) fn excesses(&self, job: usize, plan: &[Placement], before: u64) -> Vec<Excess> {
        let excess = |cap| {
            Excess::of(cap, self.count_plan(job, plan, &cap), || self.use_of(job, &cap, before))
        };
        self.caps(job).filter_map(excess).collect()
    }

    pub(super) fn passes_a_cap(&self, job: usize, placements: &[Placement], before: u64) -> bool {
        !self.excesses(job, placements, before).is_empty()
    }

    /// If a plan passes a cap, the allowance to try next.
    pub(super) fn allowance(
        &self,
        job: usize,
        placements: &[Placement],
        before: u64,
    ) -> Option<Vec<(usize, u64)>> {
        let excess = *self.excesses(job, placements, before).first()?;
        Some(self.allowance_for(job, excess, |cap| self.use_of(job, cap, before)))
    }

    /// For each cap on a resource, an even part of what it leaves beyond the least that is asked.
    fn allowance_for(
        &self,
        job: usize,
        excess: Excess,
        used: impl Fn(&Cap) -> u128,
    ) -> Vec<(usize, u64)> {
        let (record, members) = (self.plain.job(job), self.members_with_a_choice(job));
        if !excess.cap.measure.has_resource() || members == 0 {
            // No other choice helps, so none is ruled out.
            return Vec::new();
        }
        let extra = |cap: Cap| {
            let of_group = |it: &Group| u128::from(it.least(cap.resource)) * u128::from(it.count);
            let least = record.shape.groups.iter().map(of_group).sum::<u128>()
                + u128::from(record.shape.taken_once(cap.resource));
            let left = u128::from(cap.max).saturating_sub(used(&cap));
            let amount = left / cap.count(1, ticks_asked(&record.spec));
            (cap.resource, amount.saturating_sub(least) as u64 / members)
        };
        self.caps(job).filter(|cap| cap.measure.has_resource()).map(extra).collect()
    }

    /// Whether the stays and bookings that a booked job sees take it past a cap during its span.
    pub(super) fn booking_passes_a_cap(&self, job: usize, counts: impl Fn(usize) -> bool) -> bool {
        let placements = &self.booking(job).placements;
        if self.rounds.settings.overtake_limited {
            return self.passes_a_cap(job, placements, 0);
        }
        let span = |job| Span::new(self.booking(job).start, self.booking(job).duration);
        let use_at = |cap: &Cap, time| {
            self.plain.placed_use(cap, |member| self.rounds.stay_end(member) > time)
                + self.booked_use(job, cap, |other| counts(other) && span(other).contains(time))
        };
        let times = self.booked.iter().map(|&other| span(other).start);
        times.filter(|&time| span(job).contains(time)).any(|time| {
            self.caps(job).any(|cap| {
                let asked = self.count_plan(job, placements, &cap);
                Excess::of(cap, asked, || use_at(&cap, time)).is_some()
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
        if !way.is_sized_by_nodes() {
            return way.least[resource];
        }
        let serves =
            |node: &&Machine| node.live && !node.drained && self.plain.fits_empty(node, way);
        let nodes = self.plain.nodes.iter().filter(serves);
        let grants = nodes.map(|node| self.plain.certain_grant_on(node, way, resource));
        grants.min().unwrap_or(way.least[resource])
    }

    /// A cap that would hold a job even if nothing ran.
    pub(super) fn excess_alone(&self, job: usize) -> Option<Excess> {
        self.caps(job)
            .find_map(|cap| Excess::of(cap, self.count_minimums(job, &cap), || 0))
            .or(self.ticket(job).excess_of_choices)
    }

    fn members_with_a_choice(&self, job: usize) -> u64 {
        let groups = self.plain.job(job).shape.groups.iter();
        let groups =
            groups.filter(|group| group.ways.len() > 1 || group.ways[0].is_sized_by_nodes());
        groups.map(|group| u64::from(group.count)).sum()
    }

    /// The cap that a job's plan passes on the empty cluster, if an allowance does not mend that.
    pub(super) fn find_excess_of_choices(&mut self, job: usize) -> Option<Excess> {
        if self.members_with_a_choice(job) == 0 || self.caps(job).next().is_none() {
            return None;
        }
        let excess_of = |pass: &Self, plan: &[Placement]| {
            pass.caps(job).find_map(|cap| Excess::of(cap, pass.count_plan(job, plan, &cap), || 0))
        };
        let plan = self.plan_in(self.empty_view(), job, FIRST_FIT, &[])?;
        let excess = excess_of(self, &plan)?;
        let task = Task { allowance: &self.allowance_for(job, excess, |_| 0), ..FIRST_FIT };
        let plan = self.plan_in(self.empty_view(), job, task, &[]);
        plan.is_none_or(|plan| excess_of(self, &plan).is_some()).then_some(excess)
    }

    /// The caps that hold a job.
    pub(super) fn holding_caps(&self, job: usize) -> Vec<Excess> {
        let excess = |cap| {
            Excess::of(cap, self.count_minimums(job, &cap), || self.use_of(job, &cap, ENDLESS))
        };
        self.caps(job).filter_map(excess).collect()
    }

    pub(super) fn is_held_by_a_cap(&self, job: usize) -> bool {
        !self.holding_caps(job).is_empty()
    }
}
