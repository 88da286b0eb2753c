//! Limits and the caps of queues, and what placed jobs count for in them.

use schedlet::{Cluster, Job, Limit, LimitId, Measure, Result, TIME_MAX};

use super::state::slot;
use super::{Grant, JobRecord, Member, Plain};

/// Whose cap it is, by slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// It is a limit.
    Limit(usize),
    /// It covers the queue's whole branch.
    Queue(usize),
}

/// A limit, or one cap of a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cap {
    /// Whose it is.
    pub owner: Owner,
    /// What it counts.
    pub measure: Measure,
    /// The resource, or 0 if the measure has none.
    pub resource: usize,
    /// The most that it allows.
    pub max: u64,
}

/// The limits and their groups. Both are numbered by the slots of the kernel's ids.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// The limits themselves.
    pub rows: Vec<Option<Limit>>,
    /// Each limit of a group, and whether its jobs are exempt. A limit is the group of itself.
    pub groups: Vec<Vec<(usize, bool)>>,
    /// The pass up to which the time that jobs have run is taken off their time limits.
    pub counted_from: u64,
}

impl Limits {
    /// Copies one of a cluster's limits or groups.
    pub fn learn(&mut self, cluster: &Cluster<'_>, id: LimitId) -> Result<()> {
        let uses = cluster.limit_group(id)?.map(|it| (it.limit.slot() as usize, it.is_exempt));
        self.set(id, cluster.limit(id).ok().map(|status| status.spec), uses.collect());
        Ok(())
    }

    /// Sets what an id stands for: a limit, a group, or with neither nothing.
    pub fn set(&mut self, id: LimitId, limit: Option<Limit>, group: Vec<(usize, bool)>) {
        *slot(&mut self.rows, id.slot() as usize) = limit;
        *slot(&mut self.groups, id.slot() as usize) = group;
    }

    /// The limits that a job names, and whether it is exempt from each.
    pub fn named_by(&self, job: &Job) -> &[(usize, bool)] {
        if job.limits == LimitId::default() {
            &[]
        } else {
            &self.groups[job.limits.slot() as usize]
        }
    }

    /// Whether any limit counts amount × ticks.
    pub fn count_ticks(&self) -> bool {
        self.rows.iter().flatten().any(|limit| limit.measure == Measure::AmountTicks)
    }

    /// One limit.
    pub fn cap(&self, index: usize) -> Cap {
        let Limit { measure, resource, max, .. } = self.rows[index].expect("a limit");
        Cap { owner: Owner::Limit(index), measure, resource: resource as usize, max }
    }
}

/// The ticks that a job's time limit counts for.
pub fn ticks_asked(job: &Job) -> u64 {
    if job.time_limit == 0 { TIME_MAX } else { job.time_limit.min(TIME_MAX) }
}

impl Cap {
    /// What a job counts for, given its amount of the resource and its ticks.
    pub fn count(&self, amount: u128, ticks: u64) -> u128 {
        match self.measure {
            Measure::Amount | Measure::JobAmount => amount,
            Measure::Jobs => 1,
            Measure::AmountTicks => amount * u128::from(ticks),
            Measure::JobTicks => ticks.into(),
        }
    }

    /// How much of its resource some grants take.
    pub fn amount_in<'g>(&self, grants: impl Iterator<Item = &'g Grant>) -> u128 {
        let own = grants.filter(|grant| grant.resource == self.resource);
        own.map(|grant| u128::from(grant.amount)).sum()
    }
}

impl Plain {
    /// The caps that a job must keep to, in their order.
    pub fn caps_of(&self, job: &Job) -> Vec<Cap> {
        let limits = self.limits.named_by(job).iter().filter(|(_, is_exempt)| !is_exempt);
        let mut caps: Vec<_> = limits.map(|&(limit, _)| self.limits.cap(limit)).collect();
        for queue in self.path(job.queue.slot() as usize) {
            let (account, owner) = (&self.queues[queue], Owner::Queue(queue));
            let cap = |measure, resource, max| Cap { owner, measure, resource, max };
            let amounts = account.caps.iter().enumerate();
            caps.extend(amounts.filter_map(|(r, &max)| Some(cap(Measure::Amount, r, max?))));
            caps.extend(account.jobs_max.map(|max| cap(Measure::Jobs, 0, max.into())));
        }
        caps
    }

    /// Whether a job counts in a cap, even if it is exempt.
    pub fn counts_in(&self, job: &Job, cap: &Cap) -> bool {
        match cap.owner {
            Owner::Limit(limit) => self.limits.named_by(job).iter().any(|own| own.0 == limit),
            Owner::Queue(queue) => self.is_within(job.queue.slot() as usize, queue),
        }
    }

    /// The host's name for a cap's owner.
    pub fn key_of(&self, owner: Owner) -> u64 {
        match owner {
            Owner::Limit(limit) => self.limits.rows[limit].expect("a limit").key,
            Owner::Queue(queue) => self.queues[queue].key,
        }
    }

    fn ticks_left(&self, job: &JobRecord) -> u64 {
        ticks_asked(&job.spec).saturating_sub(self.limits.counted_from.saturating_sub(job.started))
    }

    /// What the placed members that pass a test count for in a cap.
    pub fn count_members(&self, cap: &Cap, counts: impl Fn(&Member) -> bool) -> u128 {
        let part = |(job, record): (usize, &Option<JobRecord>)| {
            let record = record.as_ref().filter(|record| !record.seats.is_empty())?;
            (cap.measure.is_a_sum() && self.counts_in(&record.spec, cap)).then_some(())?;
            let mut members = self.members(job).filter(|member| counts(member)).peekable();
            members.peek()?;
            let amount = cap.amount_in(members.flat_map(|member| &member.grants));
            Some(cap.count(amount, self.ticks_left(record)))
        };
        self.jobs.iter().enumerate().filter_map(part).sum()
    }

    /// What a queue's branch holds of a resource, here and outside.
    pub fn allocation(&self, queue: usize, resource: usize) -> u128 {
        let own = |leaf: usize| {
            let leaf = &self.queues[leaf];
            i128::from(leaf.held[resource]) + i128::from(leaf.outside[resource])
        };
        self.leaves(queue).map(own).sum::<i128>().clamp(0, i64::MAX.into()) as u128
    }

    /// A cap's use by the placed members that pass a test, and by what the host holds elsewhere.
    pub fn placed_use(&self, cap: &Cap, counts: impl Fn(&Member) -> bool) -> u128 {
        let (Owner::Queue(queue), Measure::Amount) = (cap.owner, cap.measure) else {
            return self.count_members(cap, counts);
        };
        let exiting = self.count_members(cap, |member| member.leaving);
        (self.allocation(queue, cap.resource) + exiting)
            .saturating_sub(self.count_members(cap, |member| !counts(member)))
    }
}
