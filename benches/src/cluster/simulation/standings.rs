//! Comparing what the kernel says of its queues, limits and priorities with the reference.

use schedlet::{Error, JobId, Measure, Order, Priority, Result, TreeStanding};

use super::Simulation;
use super::world::RESOURCES;
use crate::cluster::plain::round::Ranks;
use crate::cluster::plain::{Cap, Owner};

impl Simulation<'_> {
    pub(super) fn audit_shares(&mut self) {
        let (cluster, plain) = (&mut self.tuned.cluster, &self.plain);
        let (shares, ids) = (plain.shares(|_, _| 0), Vec::from_iter(cluster.tree()));
        assert!(ids.iter().map(|id| id.slot() as usize).eq(plain.beneath(None)), "{ids:?}");
        for id in ids {
            let queue = id.slot() as usize;
            assert_eq!(cluster.standing(id), Ok(shares.standings[queue]), "{id:?}");
            let assured = cluster.assured(id).expect("a queue").take(RESOURCES);
            for (resource, assured) in assured.enumerate() {
                assert_eq!(
                    assured,
                    shares.assured(queue, resource),
                    "{resource} assured to {id:?}"
                );
            }
        }
    }

    pub(super) fn audit_limits(&self) {
        let (cluster, limits) = (&self.tuned.cluster, &self.plain.limits);
        let rows: usize = limits.groups.iter().map(Vec::len).sum();
        assert_eq!(cluster.rows_in_use().limits, rows as u64, "rows of limits");
        for id in cluster.limits() {
            let (status, index) = (cluster.limit(id).expect("a limit"), id.slot() as usize);
            let used = self.plain.count_members(&limits.cap(index), |member| !member.leaving);
            let expected = (limits.rows[index], used.try_into().unwrap_or(u64::MAX));
            assert_eq!((Some(status.spec), status.used), expected, "{id:?}");
        }
        for id in cluster.limit_groups() {
            let uses = cluster.limit_group(id).expect("a group");
            let uses: Vec<_> = uses.map(|own| (own.limit.slot() as usize, own.is_exempt)).collect();
            assert_eq!(uses, limits.groups[id.slot() as usize], "{id:?}");
        }
    }

    /// An operation and no part of the audit, since it brings the kernel's ranks up to date.
    pub(super) fn read_tree(&mut self) -> Option<()> {
        let (id, ranks) = (self.any_queue(), self.rounds.fair_tree(&self.plain));
        let read = self.ask(("tree_standing", id), |it, _| it.tree_standing(id)).expect("a queue");
        let (queue, own) = (id.slot() as usize, ranks.queues[id.slot() as usize]);
        let jobs = Cap { owner: Owner::Queue(queue), measure: Measure::Jobs, resource: 0, max: 0 };
        let expected = TreeStanding {
            floor: self.plain.shares(|_, _| 0).floors[queue],
            usage: own.usage,
            level_fair_share: own.level.unwrap_or(f64::NAN),
            fair_share_factor: own.rank as f64 / ranks.users as f64,
            rank: own.rank,
            depth: self.plain.path(queue).count() as u32 - 1,
            running_jobs: self.plain.count_members(&jobs, |member| !member.leaving) as u32,
        };
        // As text, a level that is not a number equals itself.
        assert_eq!(format!("{read:?}"), format!("{expected:?}"), "{id:?}");
        let held = self.tuned.cluster.allocation(id).expect("a queue").take(RESOURCES);
        for (resource, held) in held.enumerate() {
            assert_eq!(u128::from(held), self.plain.allocation(queue, resource), "{id:?}");
        }
        self.count_many("usages compared", usize::from(own.usage > 0.0));
        Some(())
    }

    pub(super) fn read_priority(&mut self) -> Option<()> {
        let id = self.any_job(None)?;
        let read = self.ask(("priority", id), |cluster, _| cluster.priority(id));
        self.compare_priority(id, read, &self.rounds.fair_tree(&self.plain));
        Some(())
    }

    /// Call after a round, which has brought the kernel's ranks up to date.
    pub(super) fn compare_priorities(&mut self) {
        if self.rounds.settings.order == Order::Multifactor {
            let ranks = self.rounds.fair_tree(&self.plain);
            for id in self.tuned.cluster.jobs().collect::<Vec<_>>() {
                let read = self.tuned.cluster.priority(id);
                self.compare_priority(id, read, &ranks);
            }
        }
    }

    fn compare_priority(&mut self, id: JobId, read: Result<Priority>, ranks: &Ranks) {
        let has_points = self.rounds.is_in_use && self.rounds.settings.order == Order::Multifactor;
        let expected = self.rounds.priority(&self.plain, ranks, id.slot() as usize);
        assert_eq!(read, if has_points { Ok(expected) } else { Err(Error::NoPriority) }, "{id:?}");
        self.count_many("ages compared", usize::from(has_points && expected.age > 0));
    }
}
