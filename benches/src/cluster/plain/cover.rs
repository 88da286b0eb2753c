//! Which jobs a guarantee covers, and which leaves are exposed.

use schedlet::{JobState, Standing};

use super::{Plain, Shares};

impl Plain {
    /// What a job's staying members hold of a resource.
    pub fn held_by(&self, job: usize, resource: usize) -> u64 {
        self.members(job).map(|member| member.held(resource)).sum()
    }

    /// Whether a job that takes some amounts would be guaranteed in a leaf.
    pub fn guarantees(&self, shares: &Shares, leaf: usize, taken: impl Fn(usize) -> u64) -> bool {
        shares.guarantee(leaf, |resource| self.queues[leaf].allocation(resource), taken)
    }

    /// Whether each job, by slot, is covered.
    pub fn covered(&self, shares: &Shares) -> Vec<bool> {
        let mut covered = vec![false; self.jobs.len()];
        if !self.has_guarantees() {
            return covered;
        }
        let placed = self.jobs.iter().enumerate().filter_map(|(job, record)| {
            let record = record.as_ref().filter(|it| it.state != JobState::EXITING)?;
            let leaf = record.spec.queue.slot() as usize;
            (!record.seats.is_empty()).then_some((record.started, record.spec.key, job, leaf))
        });
        let mut placed: Vec<_> = placed.collect();
        placed.sort_unstable();
        let mut before = vec![vec![0; self.resources.len()]; self.queues.len()];
        for (_, _, job, leaf) in placed {
            covered[job] = shares.guarantee(leaf, |r| before[leaf][r], |r| self.held_by(job, r));
            for (resource, sum) in before[leaf].iter_mut().enumerate().filter(|_| covered[job]) {
                *sum += self.held_by(job, resource);
            }
        }
        covered
    }

    /// Whether a leaf is exposed to the jobs of another. `lost` gives the cost that a queue gave up.
    pub(super) fn is_exposed(
        &self,
        standings: &[Standing],
        (leaf, other): (usize, usize),
        lost: impl Fn(usize) -> u64,
    ) -> bool {
        let mut apart = self.path(leaf).filter(|&queue| !self.is_within(other, queue));
        leaf != other
            && apart.all(|it| standings[it].cost.saturating_sub(lost(it)) > standings[it].share)
    }
}
