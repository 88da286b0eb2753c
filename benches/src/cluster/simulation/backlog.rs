//! Operations on jobs that wait, or that are to exit.

use schedlet::{Error, JobId, JobState, Wait, WaitReason};

use super::Simulation;
use super::world::SEAT;
use crate::cluster::plain::Options;

const ARRANGED_MEMBERS_MAX: u32 = 12;

impl Simulation<'_> {
    pub(super) fn jobs_that_are(&self, state: JobState) -> Vec<JobId> {
        let jobs = self.tuned.cluster.jobs();
        jobs.filter(|id| self.plain.job(id.slot() as usize).state == state).collect()
    }

    pub(super) fn submit(&mut self) -> Option<()> {
        let (mut job, clock) = (self.new_job()?, self.clock);
        // Jobs that never start would otherwise fill the table.
        for _ in 0..self.dice.below(4) {
            let options = Options { never_evict: true, ..Options::default() };
            if self.plain.plan_with(&job, self.now, options).is_err_and(|no| no.is_never()) {
                job = self.new_job()?;
            }
        }
        let id = self.tell(("submit", job), |cluster, _| cluster.submit(&job, clock));
        let id = self.unless_full(id)?;
        self.now = self.now.max(clock);
        self.rounds.submit(&mut self.plain, id.slot() as usize, &job, self.now);
        Some(())
    }

    /// Cancels the large gangs that need a search for their arrangement. A round would repeat it
    /// for each time that it tries, and the reference has no limit on its steps.
    pub(super) fn cancel_vast_gangs(&mut self) {
        if self.gang_max() <= ARRANGED_MEMBERS_MAX.into() {
            return;
        }
        for id in self.jobs_that_are(JobState::WAITING) {
            let shape = &self.plain.job(id.slot() as usize).shape;
            let needs_a_search = shape.ways().count() > 1 || shape.demand(SEAT as usize) > 0;
            if needs_a_search
                && shape.groups.iter().map(|group| group.count).sum::<u32>() > ARRANGED_MEMBERS_MAX
            {
                self.end(id);
            }
        }
    }

    pub(super) fn exiting(&self) -> Vec<JobId> {
        let is_exiting = |id: &JobId| self.plain.members(id.slot() as usize).any(|m| m.leaving);
        self.tuned.cluster.jobs().filter(is_exiting).collect()
    }

    pub(super) fn confirm_exit(&mut self) -> Option<()> {
        let id = self.dice.any(self.exiting())?;
        self.tell(("confirm_exit", id), |cluster, _| cluster.confirm_exit(id)).expect("a victim");
        self.rounds.confirm_exit(&mut self.plain, id.slot() as usize);
        Some(())
    }

    pub(super) fn fail_start(&mut self) -> Option<()> {
        let (id, clock) = (self.any_job(Some(JobState::RUNNING))?, self.clock);
        let (slot, _) = self.dice.pick(&self.plain.job(id.slot() as usize).seats);
        let node = self.tuned.cluster.nodes().find(|node| node.slot() as usize == slot)?;
        let outcome = self.tell(("fail_start", (id, node)), |c, _| c.fail_start(id, node, clock));
        self.unless_full(outcome)?;
        self.now = self.now.max(clock);
        self.rounds.fail_start(&mut self.plain, id.slot() as usize, slot, self.now);
        let until = self.now + self.rounds.settings.avoid_ticks;
        self.books.avoided.retain(|old| old.2 > self.now && (old.0, old.1) != (id, node));
        self.books.avoided.push((id, node, until));
        Some(())
    }

    pub(super) fn why_waiting(&mut self) -> Option<()> {
        self.cancel_vast_gangs();
        let id = self.any_job(None)?;
        self.ask_why(id).map(drop)
    }

    pub(super) fn ask_why(&mut self, id: JobId) -> Option<Wait> {
        let wait = self.ask(("why_waiting", id), |cluster, rows| cluster.why_waiting(id, rows));
        if self.plain.job(id.slot() as usize).state == JobState::RUNNING {
            assert_eq!(wait, Err(Error::WrongState));
            return None;
        }
        let wait = self.unless_full(wait)?;
        assert!(wait.expected_start.is_none_or(|time| time >= self.now), "{wait:?} is in the past");
        assert!(wait.reason != WaitReason::Never || !self.fits_now(id), "{id:?} fits");
        Some(wait)
    }

    pub(super) fn fits_now(&mut self, id: JobId) -> bool {
        let options = Options { never_evict: true, ..Options::default() };
        let job = self.plain.job(id.slot() as usize).spec;
        self.plain.plan_with(&job, self.now, options).is_ok()
    }
}
