//! Which jobs are covered, in floating point and from the definitions alone.

use schedlet::{JobId, JobState};

use crate::site::{Site, Work};

/// One resource in the tree, for the demand of some jobs.
struct Flow<'f> {
    site: &'f Site<'f>,
    jobs: &'f [Work],
    resource: usize,
}

impl Flow<'_> {
    fn want(&self, queue: usize) -> f64 {
        let demand = |job: &Work| match job.state {
            JobState::WAITING | JobState::EXITING => job.size * job.each[self.resource],
            _ => job.staying * job.each[self.resource],
        };
        let own: u64 = self.jobs.iter().filter(|job| job.leaf == queue).map(demand).sum();
        let beneath: f64 = self.site.children(Some(queue)).iter().map(|&it| self.want(it)).sum();
        let cap = self.site.tree[queue].caps[self.resource];
        (own as f64 + beneath).min(cap.map_or(f64::INFINITY, |cap| cap as f64))
    }

    fn guarantee(&self, queue: usize) -> f64 {
        let beneath = || self.site.children(Some(queue)).iter().map(|&it| self.guarantee(it)).sum();
        self.site.tree[queue].guarantee.map_or_else(beneath, |own| own[self.resource] as f64)
    }

    fn assured(&self, queue: usize) -> f64 {
        let parent = self.site.tree[queue].parent;
        let terms = |queue: usize| {
            let (want, weight) = (self.want(queue), f64::from(self.site.tree[queue].weight));
            (want.min(self.guarantee(queue)), want, weight)
        };
        let siblings: Vec<_> = self.site.children(parent).into_iter().map(terms).collect();
        let whole = parent.map_or(self.site.total[self.resource] as f64, |it| self.assured(it));
        let (own, floors) = (terms(queue), siblings.iter().map(|it| it.0).sum::<f64>());
        if floors > whole {
            return whole * own.0 / floors;
        } else if parent.is_none() {
            return own.0;
        }
        let part = |(floor, want, weight): (f64, f64, f64), level| want.min(floor + weight * level);
        let (mut low, mut high) = (0.0, whole);
        for _ in 0..60 {
            let level = f64::midpoint(low, high);
            let fits = siblings.iter().map(|&it| part(it, level)).sum::<f64>() <= whole;
            *(if fits { &mut low } else { &mut high }) = level;
        }
        part(own, low)
    }
}

/// The covered jobs of a leaf.
pub fn covered(site: &Site, jobs: &[Work], leaf: usize) -> Vec<JobId> {
    let mut room = [0, 1].map(|resource| {
        let mut guarantees = site.tree.iter().filter_map(|queue| queue.guarantee);
        let is_guaranteed = guarantees.any(|amounts| amounts[resource] > 0);
        is_guaranteed.then(|| (Flow { site, jobs, resource }.assured(leaf) + 1e-6) as u64)
    });
    let mut placed: Vec<_> = jobs.iter().filter(|it| it.leaf == leaf && it.staying > 0).collect();
    placed.sort_by_key(|job| (job.started, job.spec.key));
    placed.retain(|job| {
        let held = job.each.map(|each| each * job.staying);
        let taken = || (0..2).filter(|&it| held[it] > 0 && room[it].is_some());
        let is_covered = taken().count() > 0 && taken().all(|it| Some(held[it]) <= room[it]);
        if is_covered {
            room = [0, 1].map(|resource| room[resource].map(|room| room - held[resource]));
        }
        is_covered
    });
    placed.into_iter().map(|job| job.id).collect()
}
