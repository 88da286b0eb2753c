//! Calls of a host that places jobs itself.

use schedlet::{
    Align, Error, Grant, Job, JobId, JobState, Plan, PlanOptions, Refusal, Seat, VictimReason,
};

use super::Simulation;
use crate::cluster::exhaustive::{CPU, Decided, MEMORY};

/// A plan that has not been committed.
#[derive(Clone, Debug)]
pub(super) struct Saved {
    job: Job,
    resizes: JobId,
    rows: Decided,
}

impl Simulation<'_> {
    pub(super) fn place(&mut self) -> Option<()> {
        let (job, now) = (self.draw_job(), self.now);
        let answer = self.tell(("place", job), |it, rows| {
            Ok(it.place(&job, now, rows)?.map(|(_, plan)| Decided::of(plan)))
        });
        match answer.expect("a decision") {
            Ok(rows) => self.check_plan(job.key, &rows, &[]),
            Err(refusal) => self.check_refusal(&job, refusal),
        }
        self.let_go(&job)
    }

    pub(super) fn plan(&mut self) -> Option<()> {
        let (job, now) = (self.draw_job(), self.now);
        let answer =
            self.ask(("plan", job), |it, rows| Ok(it.plan(&job, now, rows)?.map(Decided::of)));
        match answer.expect("a decision") {
            Ok(rows) => {
                self.check_plan(job.key, &rows, &[]);
                self.save(Saved { job, resizes: JobId::default(), rows })
            }
            Err(refusal) => {
                self.check_refusal(&job, refusal);
                self.let_go(&job)
            }
        }
    }

    fn check_refusal(&mut self, job: &Job, refusal: Refusal) {
        let now = self.now;
        let why =
            self.ask(("explain", job), |it, _| it.explain(job, now, &mut PlanOptions::default()));
        assert_eq!(why.expect("an explanation").map(|it| it.refusal), Some(refusal));
        let fits = self.site.surely_fits(job.key, &self.site.rooms(|_, _| !refusal.is_never()));
        assert_ne!(fits, Some(true), "job {} fits, but got {refusal:?}", job.key);
        self.count_if(fits.is_some(), "refusals confirmed");
    }

    fn save(&mut self, plan: Saved) -> Option<()> {
        self.saved.push(plan);
        let oldest = (self.saved.len() > 3).then(|| self.saved.remove(0))?;
        self.forget(&oldest)
    }

    fn forget(&mut self, plan: &Saved) -> Option<()> {
        if plan.resizes == JobId::default() { self.let_go(&plan.job) } else { self.audit() }
    }

    fn commit(&mut self, saved: &Saved) -> bool {
        let Saved { job, resizes, rows: Decided { placements, grants, victims } } = saved;
        let plan =
            Plan { job: *job, resizes: *resizes, now: self.now, placements, grants, victims };
        let outcome = self.tell(("commit", saved), |it, _| it.commit(&plan));
        assert!(matches!(outcome, Ok(_) | Err(Error::StalePlan)), "{outcome:?}");
        outcome.is_ok()
    }

    /// The machines of a running gang's members that stay.
    fn held_by(&self, id: JobId) -> Vec<usize> {
        let members = self.site.tenants.iter().filter(|it| it.id == id).flat_map(|it| &it.members);
        members.filter(|it| !it.placement.exits.is_set()).map(|it| it.node).collect()
    }

    pub(super) fn commit_saved(&mut self) -> Option<()> {
        let saved = self.saved.remove(self.dice.any(0..self.saved.len())?);
        let is_taken = self.commit(&saved);
        if is_taken && !saved.rows.placements.is_empty() {
            self.check_plan(saved.job.key, &saved.rows, &self.held_by(saved.resizes));
        }
        self.count(if is_taken { "older plans with a topology" } else { "stale topology plans" });
        self.forget(&saved)
    }

    /// The host may change a plan's parts of zones, but gets nothing that another holds.
    pub(super) fn commit_altered(&mut self) -> Option<()> {
        let mut saved = self.saved.pop_if(|it| it.resizes == JobId::default())?;
        let (grants, dice) = (&mut saved.rows.grants, &mut self.dice);
        if let Some(place) = dice.any((0..grants.len()).filter(|&it| grants[it].is_of_zone())) {
            let (zone, other) = (dice.small(5), grants[dice.index(grants.len())]);
            grants[place] = match dice.below(4) {
                0 => Grant::of_zone(dice.pick(&[MEMORY, CPU]), zone, dice.below(6)),
                1 => Grant::of_cores(dice.pick(&[CPU, CPU, MEMORY]), zone, 0, dice.below(64)),
                2 => Grant::of_cores(CPU, grants[place].position.into(), 0, 1 << dice.below(8)),
                _ => other,
            };
            if self.commit(&saved) {
                let mut rooms = self.site.rooms_without(&saved.rows.victims);
                for member in self.site.holders(saved.job.key, &saved.rows) {
                    assert_eq!(rooms[member.node].overdraft(&member.grants), None);
                    rooms[member.node].take(&member.way, &member.grants);
                }
                self.count("altered plans that were taken");
            } else {
                self.count("altered plans that were refused");
            }
        }
        self.forget(&saved)
    }

    pub(super) fn resize(&mut self) -> Option<()> {
        let tenant = self.any_in(JobState::RUNNING)?;
        let (job, id, now) = (tenant.status.spec, tenant.id, self.now);
        let shape = self.site.shapes[&job.key].clone();
        (shape.groups.len() == 1 && shape.size() > 1).then_some(())?;
        let change = shape.step() as i32 * self.dice.pick(&[1, 1, 2, -1]);
        let size =
            tenant.status.members.checked_add_signed(change).filter(|it| (1..12).contains(it))?;
        let answer = self.ask(("plan_resize", (id, size)), |it, rows| {
            Ok(it.plan_resize(id, size, now, &mut PlanOptions::default(), rows)?.map(Decided::of))
        });
        if shape.step() > 1 && matches!(answer, Err(Error::PartOfSegment)) {
            // A lost member or a new label has broken one of its segments.
            return None;
        }
        let Ok(rows) = answer.expect("a decision") else {
            let why = self.ask(("explain_resize", (id, size)), |it, _| {
                it.explain_resize(id, size, now, &mut PlanOptions::default())
            });
            return why.expect("an explanation").map(drop).or_else(|| panic!("no reason"));
        };
        if change > 0 {
            self.check_plan(job.key, &rows, &self.held_by(id));
            self.count_if(shape.has_topology(), "growth in a topology");
        } else {
            assert!(rows.victims.iter().all(|it| it.reason == VictimReason::RESIZE));
            assert_eq!(rows.victims.len() as i32, -change);
        }
        let saved = Saved { job, resizes: id, rows };
        if self.dice.one_in(3) {
            return self.save(saved);
        }
        assert!(self.commit(&saved), "a fresh plan is stale");
        self.audit()
    }

    /// The host is believed, so this may leave a core with two holders.
    pub(super) fn adopt(&mut self) -> Option<()> {
        (!self.site.machines.is_empty()).then_some(())?;
        let job = self.draw_job();
        let shape = self.site.shapes[&job.key].clone();
        let is_aligned =
            shape.only_way().is_some_and(|it| it.align != Align::Float && !it.exclusive);
        let mut pins = Vec::new();
        for _ in 0..shape.size() {
            let machine = &self.site.machines[self.dice.index(self.site.machines.len())];
            let cores = machine.zones.iter().flat_map(|zone| zone.core_numbers());
            let cores: Vec<_> = cores.filter(|_| is_aligned && self.dice.one_in(6)).collect();
            pins.push((machine.id, cores));
        }
        let seats: Vec<_> =
            pins.iter().map(|(id, cores)| Seat { cores, ..Seat::on(*id) }).collect();
        let started = self.now.saturating_sub(self.dice.below(3));
        let id = self.tell(("adopt", (job, &seats)), |it, _| it.adopt(&job, started, &seats));
        let id = id.expect("a job that runs");
        self.let_go(&job);
        let members = self.site.tenants.iter().find(|it| it.id == id)?.members.clone();
        for (member, (_, pinned)) in members.iter().zip(&mut pins).filter(|it| !it.1.1.is_empty()) {
            let mut held: Vec<_> = member.grants.iter().flat_map(Grant::cores).collect();
            held.sort_unstable();
            pinned.sort_unstable();
            assert_eq!(&held, pinned, "the cores of an adopted member");
            self.count("members adopted on their cores");
        }
        Some(())
    }

    pub(super) fn release(&mut self) -> Option<()> {
        let id = self.any_job(|_| true)?.id;
        self.change(("release", id), |it| it.release(id))
    }

    pub(super) fn release_member(&mut self) -> Option<()> {
        let gang =
            self.any_job(|it| it.status.state == JobState::RUNNING && it.status.members > 1)?;
        let number = self.dice.any(&gang.members)?.placement.member;
        self.change(("release_member", (gang.id, number)), |it| it.release_member(gang.id, number))
    }

    pub(super) fn update_job(&mut self) -> Option<()> {
        let tenant = self.any_job(|_| true)?;
        let time_limit = self.dice.pick(&[0, 4, 30]);
        let job = Job { time_limit, time_limit_min: 0, ..tenant.status.spec };
        self.change(("update_job", job), |it| it.update_job(tenant.id, &job))
    }

    pub(super) fn suspend(&mut self) -> Option<()> {
        let (id, now) = (self.any_in(JobState::RUNNING)?.id, self.now);
        let freed = &[CPU, MEMORY][..self.dice.pick(&[1, 1, 2, 0])];
        self.change(("suspend", (id, freed)), |it| it.suspend(id, freed, now))
    }

    pub(super) fn resume(&mut self) -> Option<()> {
        let (before, now) = (self.any_in(JobState::SUSPENDED)?, self.now);
        let (id, force) = (before.id, self.dice.one_in(6));
        let answer = self.tell(("resume", (id, force)), |it, _| it.resume(id, force, now));
        self.audit();
        if answer.expect("a decision").is_err() || force {
            self.count_if(!force, "resumptions that found their room taken");
            return Some(());
        }
        let mut rooms =
            self.site.rooms(|it, _| it.id != id && it.status.state != JobState::CLAIMING);
        let (after, mut has_cores) = (self.site.tenants.iter().find(|it| it.id == id)?, false);
        for (member, parked) in after.members.iter().zip(&before.members) {
            let mut regained = member.grants.clone();
            regained.retain(|it| !parked.grants.contains(it));
            assert_eq!(rooms[member.node].overdraft(&regained), None, "on resuming");
            rooms[member.node].take(&member.way, &regained);
            has_cores |= regained.iter().any(|it| it.cores().next().is_some());
        }
        self.count_if(has_cores, "resumptions on the same cores");
        Some(())
    }
}
