//! Seeded runs of every call, each of whose answers must be the oracle's.

use schedlet::{
    AdoptedJob, Condition, Error, Grant, JobId, LoneExplanation, LoneJob, Request, SingleNode,
};
use schedlet_benches::random::Random;

use crate::oracle::{Oracle, Phase, Resident};
use crate::site::{CAPACITY, CPU, Drawn, GPU, JOBS_MAX, MEMORY, Site, free};

struct Run<'r> {
    site: &'r Site,
    node: SingleNode<'r>,
    jobs: Vec<Resident>,
    random: Random,
    victims: usize,
    waits: usize,
}

fn oracle<'o>(site: &'o Site, jobs: &'o [Resident]) -> Oracle<'o> {
    Oracle { site, jobs: jobs.iter().collect() }
}

fn resident(id: JobId, job: &LoneJob, started: u64, grants: &[Grant], phase: Phase) -> Resident {
    let &LoneJob { key, priority, preemptible, .. } = job;
    Resident { id, key, priority, preemptible, started, grants: grants.to_vec(), phase }
}

/// How much some room has of what an explanation names.
fn measure(room: &Oracle, request: &Request, why: &LoneExplanation) -> u64 {
    let serving = |needs: &[_]| {
        let serves = |&position: &usize| needs.iter().any(|need| room.could_serve(position, need));
        (0..room.site.devices.len()).filter(serves).count() as u64
    };
    match why.condition {
        Condition::Slots => u64::from(JOBS_MAX).saturating_sub(room.jobs.len() as u64),
        Condition::Need => serving(&request.needs[why.index as usize..][..1]),
        Condition::NeedsTogether => serving(request.needs),
        _ => room.available(request.amounts[why.index as usize].resource),
    }
}

impl Run<'_> {
    fn admit(&mut self, job: &LoneJob, now: u64) -> Result<(), Error> {
        let before = oracle(self.site, &self.jobs);
        let planned = self.node.plan(job)?.map(|plan| {
            (plan.alternative, plan.grants.to_vec(), plan.victims().map(|it| it.key).collect())
        });
        let why = self.node.explain(job)?;
        assert_eq!(why.map(|why| why.refusal), planned.as_ref().err().copied());
        if let Some(why) = why {
            let (request, idle) = (&job.alternatives[why.alternative], before.without(|_| true));
            let most = before.without(|other| before.may_evict(other, job.priority));
            let figures = [&before, &most, &idle].map(|room| measure(room, request, &why));
            assert_eq!([why.free, why.after_evictions, why.total], figures);
            assert_eq!(idle.fits(request), !why.refusal.is_never());
            let reached = if why.refusal.is_never() { why.total } else { why.after_evictions };
            assert!(reached < why.needed || why.condition == Condition::NeedsTogether);
        }
        let admission = match self.node.admit(job, now)? {
            Ok(admission) => admission,
            Err(refusal) => {
                assert_eq!((Err(refusal.reason), Err(refusal)), (before.decide(job), planned));
                return Ok(());
            }
        };
        let victims: Vec<_> = admission.victims.iter().map(|victim| victim.key).collect();
        assert_eq!(before.decide(job), Ok((admission.alternative, victims.clone())));
        assert_eq!(
            planned,
            Ok((admission.alternative, admission.grants.to_vec(), victims.clone()))
        );
        let after = before.without(|other| victims.contains(&other.key));
        after.check_grants(&job.alternatives[admission.alternative], admission.grants);

        self.jobs.push(resident(admission.job, job, now, admission.grants, Phase::Running));
        for victim in self.jobs.extract_if(.., |other| victims.contains(&other.key)) {
            assert_eq!(self.node.release(victim.id), Err(Error::StaleJob));
            self.victims += 1;
        }
        Ok(())
    }

    fn claim(&mut self, job: &LoneJob, now: u64) -> Result<(), Error> {
        let mut before = oracle(self.site, &self.jobs);
        if !job.alternatives.iter().any(|request| before.fits(request)) {
            before = before.without(|other| other.phase == Phase::Exiting);
        }
        let (expected, claimed) = (before.decide(job), self.node.claim(job, now));
        if expected.is_ok() && self.jobs.len() == CAPACITY.jobs {
            assert_eq!(claimed.err(), Some(Error::JobsFull));
            return Ok(());
        }
        let claimed = claimed?.map_err(|refusal| refusal.reason);
        let victims =
            claimed.map(|(_, plan)| (plan.alternative, plan.victims().map(|it| it.key).collect()));
        assert_eq!(victims, expected);
        if let (Ok((id, plan)), Ok((_, victims))) = (claimed, victims) {
            let after = before.without(|other| victims.contains(&other.key));
            after.check_grants(&job.alternatives[plan.alternative], plan.grants);
            for victim in self.jobs.iter_mut().filter(|other| victims.contains(&other.key)) {
                victim.phase = Phase::Exiting;
            }
            self.jobs.push(resident(id, job, now, plan.grants, Phase::Waiting));
        }
        Ok(())
    }

    /// It may leave the node over-committed.
    fn adopt(&mut self, job: &LoneJob, now: u64) -> Result<(), Error> {
        let (random, site) = (&mut self.random, self.site);
        let grants = &[
            Grant::of_device(GPU, 10 + random.below(3), random.pick(&[100, 500, 1000])),
            Grant::of(CPU, random.below(9)),
            Grant::of(MEMORY, random.below(70) * site.unit),
        ][random.below(2) as usize..];
        let (&LoneJob { key, priority, preemptible, .. }, started) = (job, random.below(now + 1));
        match self.node.adopt(&AdoptedJob { key, priority, preemptible, started, grants }) {
            Err(Error::JobsFull) => assert_eq!(self.jobs.len(), CAPACITY.jobs),
            id => self.jobs.push(resident(id?, job, started, grants, Phase::Running)),
        }
        Ok(())
    }

    /// Every job whose room is free beside those that run or exit is named, and no other.
    fn start_the_ready(&mut self) -> Result<(), Error> {
        loop {
            let present = oracle(self.site, &self.jobs).without(|job| job.phase == Phase::Waiting);
            let is_ready =
                |job: &&Resident| job.phase == Phase::Waiting && present.has_room_for(job);
            let ready: Vec<_> =
                self.jobs.iter().filter(is_ready).map(|job| (job.id, job.priority)).collect();
            let Some((id, key)) = self.node.next_ready()? else {
                assert_eq!(ready, []);
                self.waits += self.jobs.iter().filter(|job| job.phase == Phase::Waiting).count();
                return Ok(());
            };
            let job = self.jobs.iter_mut().find(|job| (job.id, job.key) == (id, key)).unwrap();
            assert!(
                ready.contains(&(id, job.priority)) && ready.iter().all(|it| it.1 <= job.priority)
            );
            job.phase = Phase::Running;
        }
    }

    fn step(&mut self, key: u64) -> Result<(), Error> {
        let leaving = self.random.below(16) as usize;
        if leaving < self.jobs.len() {
            self.node.release(self.jobs.remove(leaving).id)?;
        }
        let drawn = self.site.draw(&mut self.random, true);
        let alternatives = &drawn.iter().map(Drawn::request).collect::<Vec<_>>();
        let (priority, preemptible) = (self.random.below(5) as i32 - 2, !self.random.one_in(8));
        // Keys are in no order, so that ties by key differ from ties by age.
        let job = LoneJob { key: key * 37 % 1009, priority, preemptible, alternatives };
        match self.random.below(12) {
            0 => self.adopt(&job, key / 3)?,
            1..=3 => self.claim(&job, key / 3)?,
            _ => self.admit(&job, key / 3)?,
        }
        if self.random.one_in(2) {
            self.start_the_ready()?;
        }
        let room = oracle(self.site, &self.jobs);
        assert_eq!(free(&self.node), [0, 1, 2, 3, 4].map(|resource| room.free(resource)));
        assert_eq!(self.node.jobs().count(), self.jobs.len());
        for job in &self.jobs {
            assert!(self.node.jobs().any(|listed| listed == (job.id, job.key)));
            assert!((job.id.slot() as usize) < CAPACITY.jobs);
        }
        Ok(())
    }
}

fn agrees_with_the_oracle(unit: u64, is_narrow: bool, seeds: std::ops::Range<u64>) {
    let (site, mut victims, mut waits) = (&Site::new(unit), 0, 0);
    for seed in seeds {
        println!("seed {seed}");
        let mut buffer = Vec::new();
        let (node, random) = (site.boot(&mut buffer, is_narrow), Random(seed));
        let mut run = Run { site, node, jobs: Vec::new(), random, victims: 0, waits: 0 };
        (0..300).try_for_each(|key| run.step(key)).unwrap();
        (victims, waits) = (victims + run.victims, waits + run.waits);
    }
    assert!(victims > 1000 && waits > 500, "only {victims} victims and {waits} waits");
}

#[test]
fn a_narrow_node_agrees_with_the_oracle() {
    agrees_with_the_oracle(1, true, 0..60);
}

#[test]
fn a_narrow_node_near_its_limit_agrees_with_the_oracle() {
    agrees_with_the_oracle(250_000, true, 60..120);
}

#[test]
fn a_node_with_large_amounts_agrees_with_the_oracle() {
    agrees_with_the_oracle(3 << 33, false, 120..180);
}
