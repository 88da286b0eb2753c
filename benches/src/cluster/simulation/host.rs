//! How the host keeps time: carelessly, punctually, or to work off all that waits.

use schedlet::{Job, JobId, JobState, LimitId, Queue, TIME_MAX};

use super::Simulation;
use super::placing::Wishes;
use super::rounds::Manner;

impl Simulation<'_> {
    pub(super) fn tick(&mut self) {
        let clock = match self.dice.below(32) {
            0..20 => self.clock,
            20 => self.clock.saturating_sub(self.dice.below(100)),
            21 if self.world.extremes => self.clock + (1 << 50),
            _ => self.clock + self.dice.below(12),
        };
        match self.world.punctual {
            true if clock > self.clock => self.advance_towards(clock),
            true => {}
            false => self.clock = clock,
        }
    }

    /// Calls for each round on time, and ends each job by its limit and each victim within a tick.
    fn advance_towards(&mut self, clock: u64) {
        if self.books.has_news {
            self.round();
        }
        let soonest = clock.min(self.first_end()).min(self.books.next_call.unwrap_or(u64::MAX));
        self.clock = soonest.max(self.clock);
        while self.confirm_exit().is_some() {}
        for id in self.jobs_that_are(JobState::RUNNING) {
            if self.end_of(id.slot() as usize) <= self.clock {
                self.end(id);
            }
        }
        self.books.has_news |= self.books.next_call == Some(self.clock);
    }

    /// Stops the faults, and checks that all work which fits gets placed: first with the caps
    /// and limits, and then without.
    pub(super) fn calm_down(&mut self) {
        for id in self.tuned.cluster.jobs().collect::<Vec<_>>() {
            if self.plain.job(id.slot() as usize).held {
                self.hold(id, false);
            }
        }
        self.work_off();
        let queues: Vec<_> = self.tuned.cluster.queues().collect();
        for id in queues {
            self.describe_queue(Some(id), &Queue::default());
        }
        for id in self.jobs_that_are(JobState::WAITING) {
            let free =
                Job { limits: LimitId::default(), ..self.plain.job(id.slot() as usize).spec };
            self.tell(("update_job", (id, free)), |it, _| it.update_job(id, &free)).expect("a job");
            self.rounds.update_job(&mut self.plain, id.slot() as usize, &free);
        }
        self.work_off();
    }

    /// Acts as a host whose jobs all finish, and that calls for a round only when it should.
    fn work_off(&mut self) {
        for _ in 0..10_000 {
            if self.is_too_dear() {
                return self.count("ends that were cut short");
            }
            let round = self.round_with(Manner::default(), &Wishes::default());
            let is_busy = self.plain.nodes.iter().any(|node| !node.members.is_empty());
            while self.confirm_exit().is_some() {}
            self.jobs_that_are(JobState::RUNNING).into_iter().for_each(|id| self.end(id));
            match round.next_call {
                _ if is_busy => self.clock = self.now + 1,
                Some(time) if time < TIME_MAX / 2 => self.clock = time,
                _ => return self.check_nothing_is_stuck(),
            }
        }
        panic!("rounds never come to rest: {}", self.describe_waits());
    }

    fn check_nothing_is_stuck(&mut self) {
        let (waiting, looks_back) =
            (self.jobs_that_are(JobState::WAITING), self.rounds.settings.look_back > 0);
        for &id in &waiting {
            // A job that a cap holds keeps its place among those that rounds look at.
            let queue = |id: JobId| self.plain.job(id.slot() as usize).spec.queue;
            let is_in_the_way = |&other: &JobId| {
                (other == id || (looks_back && queue(other) == queue(id)))
                    && self.is_capped(other.slot() as usize)
            };
            if !waiting.iter().any(is_in_the_way) && self.fits_now(id) {
                panic!("{id:?} fits an idle cluster, but waits: {}", self.describe_waits());
            }
        }
    }

    fn describe_waits(&mut self) -> String {
        let jobs: Vec<_> = self.tuned.cluster.jobs().collect();
        let describe = |id: JobId| {
            let wait = self.tuned.cluster.why_waiting(id, &mut self.tuned.rows);
            format!("\n{id:?} {wait:?} {:?}", self.plain.job(id.slot() as usize).spec)
        };
        jobs.into_iter().map(describe).collect()
    }
}
