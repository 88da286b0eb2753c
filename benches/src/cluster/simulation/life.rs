//! Operations that hold, change and suspend jobs, and that take members away from them.

use schedlet::{Cluster, Error, Job, JobId, JobState, NodeId, PlanBuffer, Result, Victim};

use super::Simulation;
use super::books::end_at;
use super::world::{CPU, GPU, LICENCE, MEMORY, SEAT};
use crate::cluster::plain::round::Loss;

type Failure = for<'p> fn(&mut Cluster, NodeId, &'p mut PlanBuffer) -> Result<&'p [Victim]>;

impl Simulation<'_> {
    /// Most often a waiting job.
    fn job_to_change(&mut self) -> Option<(JobId, usize)> {
        let state = self.dice.pick(&[Some(JobState::WAITING), None]);
        let id = self.any_job(state)?;
        Some((id, id.slot() as usize))
    }

    fn forget_promise(&mut self, id: JobId) {
        self.books.promises.retain(|promise| promise.0 != id);
    }

    pub(super) fn set_held(&mut self) -> Option<()> {
        let held = self.tuned.cluster.jobs().filter(|id| self.plain.job(id.slot() as usize).held);
        let id = match self.dice.any(held) {
            Some(id) if !self.dice.one_in(3) => id,
            _ => self.job_to_change()?.0,
        };
        self.hold(id, !self.plain.job(id.slot() as usize).held);
        Some(())
    }

    pub(super) fn hold(&mut self, id: JobId, held: bool) {
        self.tell(("set_held", (id, held)), |it, _| it.set_held(id, held)).expect("a job");
        self.rounds.set_held(&mut self.plain, id.slot() as usize, held);
        self.forget_promise(id);
    }

    pub(super) fn set_begin(&mut self) -> Option<()> {
        let ((id, job), begin) =
            (self.job_to_change()?, (self.now + self.dice.below(80)).saturating_sub(10));
        self.tell(("set_begin", (id, begin)), |it, _| it.set_begin(id, begin)).expect("a job");
        self.rounds.set_begin(&mut self.plain, job, begin);
        self.forget_promise(id);
        Some(())
    }

    pub(super) fn set_submitted(&mut self) -> Option<()> {
        let ((id, job), time) =
            (self.job_to_change()?, (self.now + 5).saturating_sub(self.dice.below(200)));
        self.tell(("set_submitted", (id, time)), |it, _| it.set_submitted(id, time))
            .expect("a job");
        self.rounds.set_submitted(&mut self.plain, job, time);
        Some(())
    }

    pub(super) fn reorder(&mut self) -> Option<()> {
        let (id, Job { priority, rank, .. }) = (self.any_job(None)?, self.new_job()?);
        self.tell(("reorder", (id, priority, rank)), |it, _| it.reorder(id, priority, rank))
            .expect("a job");
        let new = Job { priority, rank, ..self.plain.job(id.slot() as usize).spec };
        self.rounds.update_job(&mut self.plain, id.slot() as usize, &new);
        self.forget_promise(id);
        Some(())
    }

    pub(super) fn update_job(&mut self) -> Option<()> {
        let ((id, job), like) = (self.job_to_change()?, self.new_job()?);
        let (old, shape) = (self.plain.job(job).spec, self.plain.job(job).shape.clone());
        let mut new = old;
        for _ in 0..=self.dice.below(2) {
            match self.dice.below(10) {
                8 | 9 => (new.limits, new.billing) = (like.limits, like.billing),
                0..3 => {
                    (new.time_limit, new.time_limit_min) = (like.time_limit, like.time_limit_min)
                }
                3 | 4 => new.queue = like.queue,
                5 => (new.priority, new.preemptible) = (like.priority, like.preemptible),
                6 => new.access = like.access,
                _ if shape.is_gang && shape.groups.len() == 1 => {
                    new.members_min = self.dice.small(shape.groups[0].count + 1)
                }
                _ => {
                    let other = Job { key: like.key, ..new };
                    let outcome =
                        self.ask(("update_job", (id, other)), |it, _| it.update_job(id, &other));
                    assert_eq!(outcome, Err(Error::FixedField));
                }
            }
        }
        let outcome = self.tell(("update_job", (id, new)), |it, _| it.update_job(id, &new));
        self.unless_full(outcome)?;
        self.rounds.update_job(&mut self.plain, job, &new);
        if new.time_limit != old.time_limit && self.plain.job(job).state == JobState::RUNNING {
            let speed = self.plain.members(job).map(|member| member.speed).fold(f64::MAX, f64::min);
            let since = self.plain.job(job).started + self.books.paused[&job];
            self.books.ends.insert(job, end_at(self.plain.job(job), since, speed));
        }
        self.books.excuse();
        Some(())
    }

    pub(super) fn suspend(&mut self) -> Option<()> {
        let (id, clock) = (self.any_job(Some(JobState::RUNNING))?, self.clock);
        let freed: &[u32] =
            self.dice.pick(&[&[CPU][..], &[CPU], &[CPU, LICENCE, SEAT], &[MEMORY], &[], &[GPU]]);
        let (job, outcome) = (
            id.slot() as usize,
            self.tell(("suspend", (id, freed)), |it, _| it.suspend(id, freed, clock)),
        );
        if self.plain.job(job).suspended_at.is_some() {
            assert_eq!(outcome, Err(Error::WrongState));
            return None;
        } else if freed == [GPU] && outcome == Err(Error::WrongKind) {
            return None;
        }
        self.unless_full(outcome)?;
        self.now = self.now.max(clock);
        self.rounds.set_suspended(&mut self.plain, job, Some(freed), self.now);
        self.books.excuse();
        Some(())
    }

    pub(super) fn resume(&mut self) -> Option<()> {
        let running = self.jobs_that_are(JobState::RUNNING).into_iter();
        let id = self
            .dice
            .any(running.filter(|id| self.plain.job(id.slot() as usize).suspended_at.is_some()))?;
        let (job, force, clock) = (id.slot() as usize, self.dice.one_in(4), self.clock);
        let call = |it: &mut Cluster, _: &mut PlanBuffer| Ok(it.resume(id, force, clock)?.is_ok());
        if !force && !self.plain.could_resume(job) {
            assert_eq!(self.ask(("resume that is refused", id), call), Ok(false));
            return None;
        }
        assert_eq!(self.tell(("resume", (id, force)), call), Ok(true));
        self.now = self.now.max(clock);
        let paused = self.now - self.plain.job(job).suspended_at?;
        *self.books.paused.entry(job).or_default() += paused;
        self.books.ends.entry(job).and_modify(|end| *end = end.saturating_add(paused));
        self.rounds.set_suspended(&mut self.plain, job, None, self.now);
        self.books.excuse();
        Some(())
    }

    pub(super) fn release_member(&mut self) -> Option<()> {
        let gangs = self.tuned.cluster.jobs().filter(|id| {
            let record = self.plain.job(id.slot() as usize);
            record.shape.is_gang && matches!(record.state, JobState::RUNNING | JobState::EXITING)
        });
        let id = self.dice.any(gangs)?;
        let job = id.slot() as usize;
        let seat = self.dice.pick(&self.plain.job(job).seats);
        let outcome =
            self.tell(("release_member", (id, seat)), |it, _| it.release_member(id, seat.1));
        let is_last =
            self.plain.members(job).filter(|it| !it.leaving).map(|it| it.number).eq([seat.1]);
        assert_eq!(outcome.err(), is_last.then_some(Error::LastMember));
        outcome.ok()?;
        self.rounds.release_member(&mut self.plain, job, seat);
        Some(())
    }

    pub(super) fn fail_node(&mut self) -> Option<()> {
        let id = self.any_node()?;
        self.compare_losses("fail_node", id, |it, id, rows| it.fail_node(id, rows));
        self.rounds.note_reshape();
        Some(())
    }

    pub(super) fn lose_node(&mut self, id: NodeId) {
        self.compare_losses("remove_node", id, |it, id, rows| it.remove_node(id, rows));
        self.rounds.remove_node(&mut self.plain, id.slot() as usize);
        self.gone.0 = id;
    }

    fn compare_losses(&mut self, name: &'static str, id: NodeId, call: Failure) {
        let loss = |row: &Victim| Loss {
            job: row.job.slot() as usize,
            shrinks: row.shrinks.is_set(),
            exits: row.exits.is_set(),
            requeued: row.requeued.is_set(),
        };
        let lost =
            self.tell((name, id), |it, rows| Ok(call(it, id, rows)?.iter().map(loss).collect()));
        let mut lost: Vec<_> = lost.expect("a node");
        lost.sort();
        assert_eq!(
            lost,
            self.rounds.fail_node(&mut self.plain, id.slot() as usize),
            "the jobs that were lost"
        );
        self.count_many("gangs that survive a node", lost.iter().filter(|it| it.shrinks).count());
        self.count_many("gangs that exit for a node", lost.iter().filter(|it| it.exits).count());
        self.books.excuse();
    }
}
