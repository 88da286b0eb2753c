//! What a single node should answer, found by trying every set of victims and every way to deal out
//! the devices. It keeps nothing but a list of jobs with their grants.

use std::cmp::Reverse;

use schedlet::{Device, Grant, JobId, LoneJob, Need, RefusalReason, Request, WHOLE, cost};

use crate::site::{GPU, JOBS_MAX, LICENCE, SITE_LICENCE, Site};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Running,
    Waiting,
    Exiting,
}

#[derive(Clone, Debug)]
pub struct Resident {
    pub id: JobId,
    pub key: u64,
    pub priority: i32,
    pub preemptible: bool,
    pub started: u64,
    pub grants: Vec<Grant>,
    pub phase: Phase,
}

impl Resident {
    fn sum(&self, resource: u32) -> u64 {
        self.grants.iter().filter(|it| it.resource == resource).map(|it| it.amount).sum()
    }
}

/// The node with some jobs on it.
#[derive(Clone)]
pub struct Oracle<'o> {
    pub site: &'o Site,
    pub jobs: Vec<&'o Resident>,
}

/// A part of a device, in thousandths of a unit of its memory.
fn part(device: &Device, share: u64, memory: u64) -> i128 {
    i128::from(if memory > 0 { memory * 1000 } else { share * device.memory() })
}

impl Oracle<'_> {
    pub fn without(&self, is_gone: impl Fn(&Resident) -> bool) -> Self {
        Self {
            site: self.site,
            jobs: self.jobs.iter().copied().filter(|job| !is_gone(job)).collect(),
        }
    }

    fn total(&self, resource: u32) -> u64 {
        match resource {
            GPU => self.site.devices.len() as u64 * u64::from(WHOLE),
            LICENCE | SITE_LICENCE => self.site.resources[resource as usize].total,
            _ => self.site.amounts[resource as usize],
        }
    }

    fn held(&self, resource: u32) -> u64 {
        self.jobs.iter().map(|job| job.sum(resource)).sum()
    }

    /// How much a job could get. All jobs share the node's one of a machine pool.
    pub fn available(&self, resource: u32) -> u64 {
        self.total(resource).saturating_sub(if resource == SITE_LICENCE {
            0
        } else {
            self.held(resource)
        })
    }

    fn left_on(&self, device: &Device) -> i128 {
        let grants = self.jobs.iter().flat_map(|job| &job.grants);
        let own = grants.filter(|grant| grant.is_device() && grant.key == device.key);
        part(device, 1000, 0) - own.map(|it| part(device, it.amount, it.memory)).sum::<i128>()
    }

    pub fn free(&self, resource: u32) -> u64 {
        let left = |device| self.left_on(device).max(0) as u64 / Device::memory(device);
        match resource {
            GPU => self.site.devices.iter().map(left).sum(),
            _ => self.total(resource).saturating_sub(self.held(resource)),
        }
    }

    pub fn could_serve(&self, position: usize, need: &Need) -> bool {
        let device = &self.site.devices[position];
        let is_part = device.shareable && need.share + need.memory.min(1) as u32 > 0;
        let size = if is_part {
            part(device, need.share.into(), need.memory)
        } else {
            part(device, 1000, 0)
        };
        (need.among == 0 || need.among >> position & 1 == 1)
            && device.attributes.iter().zip(need.floors).all(|(&has, floor)| has >= floor)
            && device.memory() >= need.memory
            && self.left_on(device) >= size
    }

    pub fn fits(&self, request: &Request) -> bool {
        // A deal gives each device to one of the needs, or to none.
        let (ways, devices) = (request.needs.len() + 1, self.site.devices.len());
        let serves = |deal: usize| {
            request.needs.iter().enumerate().all(|(index, need)| {
                let own = (0..devices).filter(|&at| deal / ways.pow(at as u32) % ways == index);
                own.filter(|&at| self.could_serve(at, need)).count() >= need.min as usize
            })
        };
        self.jobs.len() < JOBS_MAX as usize
            && request.amounts.iter().all(|ask| ask.min <= self.available(ask.resource))
            && (0..ways.pow(devices as u32)).any(serves)
    }

    /// Whether a job's very grants are free.
    pub fn has_room_for(&self, job: &Resident) -> bool {
        let is_free = |grant: &Grant| match self.site.devices.iter().find(|it| it.key == grant.key)
        {
            Some(device) => self.left_on(device) >= part(device, grant.amount, grant.memory),
            None => grant.amount <= self.available(grant.resource),
        };
        self.jobs.len() < JOBS_MAX as usize && job.grants.iter().all(is_free)
    }

    pub fn may_evict(&self, job: &Resident, priority: i32) -> bool {
        let mut limits = (0..).zip(&self.site.resources).filter(|(_, spec)| spec.victim_max > 0);
        job.preemptible
            && job.phase != Phase::Exiting
            && job.priority < priority
            && limits.all(|(resource, spec)| job.sum(resource) <= spec.victim_max)
    }

    /// The keys of the set that spares the most senior jobs, which is the first when sets are counted
    /// in binary.
    fn victims(&self, request: &Request, priority: i32) -> Option<Vec<u64>> {
        let mut order = self.without(|job| !self.may_evict(job, priority)).jobs;
        order.sort_by_key(|job| {
            let resources = (0..).zip(&self.site.resources);
            let cost = cost(resources.map(|(at, it)| (job.sum(at), self.total(at), it.multiplier)));
            (job.priority, cost, Reverse(job.started), job.key)
        });
        let set = |bits: u32| {
            (0..order.len()).filter(|at| bits >> at & 1 == 1).map(|at| order[at].key).collect()
        };
        (0..1 << order.len())
            .map(set)
            .find(|keys: &Vec<_>| self.without(|job| keys.contains(&job.key)).fits(request))
    }

    /// The alternative and the victims.
    pub fn decide(&self, job: &LoneJob) -> Result<(usize, Vec<u64>), RefusalReason> {
        let each = job.alternatives.iter().map(|request| self.victims(request, job.priority));
        let possible = each.enumerate().filter_map(|(index, victims)| Some((index, victims?)));
        possible.min_by_key(|(_, victims)| victims.len()).ok_or_else(|| {
            match job.alternatives.iter().any(|request| self.without(|_| true).fits(request)) {
                true => RefusalReason::NotNow,
                false => RefusalReason::Never,
            }
        })
    }

    /// Panics unless some grants are what a request should get here.
    pub fn check_grants(&self, request: &Request, grants: &[Grant]) {
        let (amounts, devices) = grants.split_at(request.amounts.len());
        for (ask, grant) in request.amounts.iter().zip(amounts) {
            let most = ask.preferred.min(self.available(ask.resource)).max(ask.min);
            assert_eq!(*grant, Grant::of(ask.resource, most));
        }
        for (index, need) in request.needs.iter().enumerate() {
            let own: Vec<_> = devices.iter().filter(|it| usize::from(it.need) == index).collect();
            assert!((need.min..=need.min.max(need.preferred)).contains(&(own.len() as u32)));
            assert!(own.iter().all(|grant| self.could_serve(grant.position.into(), need)));
        }
        let once = |grant: &Grant| devices.iter().filter(|it| it.key == grant.key).count() == 1;
        assert!(devices.iter().all(once));
    }
}
