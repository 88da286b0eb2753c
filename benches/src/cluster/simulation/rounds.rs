//! Operations of rounds. The reference does not decide these: it follows, and each step is checked.

use schedlet::{
    Capacity, Cluster, Error, Grant, JobId, JobState, NodeId, Placement, PlanBuffer, PlanRows,
    Queue, Result, RoundOptions, Victim, WaitReason,
};

use super::Simulation;
use super::audit::seat_in_free_room;
use super::placing::Wishes;
use crate::cluster::plain::{self, Options, Plain};

/// What the host knows of rounds.
#[derive(Default)]
pub struct Record {
    /// The time of the round in progress, if there is one.
    time: Option<u64>,
    starts: u32,
    evictions: u32,
    /// Each job that failed to start, the node, and until when it must avoid it.
    avoided: Vec<(JobId, NodeId, u64)>,
}

/// A round that owns its rows.
#[derive(Debug, PartialEq)]
struct Outcome {
    placements: Vec<Placement>,
    grants: Vec<Grant>,
    victims: Vec<Victim>,
    finished: bool,
    interrupted: Option<Error>,
    next_call: Option<u64>,
}

fn run_round(
    cluster: &mut Cluster,
    (now, budget, wishes): (u64, u32, &Wishes),
    rows: &mut PlanBuffer,
) -> Result<Outcome> {
    wishes.for_kernel(|options| {
        let (score, judge) = (options.score.take(), options.judge.take());
        let round = cluster.round_with(now, RoundOptions { budget, score, judge }, rows)?;
        assert!(budget == 0 || round.considered <= budget);
        Ok(Outcome {
            placements: round.placements.into(),
            grants: round.grants.into(),
            victims: round.victims.into(),
            finished: round.finished,
            interrupted: round.interrupted,
            next_call: round.next_call,
        })
    })
}

fn drop_leaving(plain: &mut Plain, job: usize) {
    let seats = plain.job(job).seats.iter().zip(plain.members(job));
    let leaving: Vec<_> =
        seats.filter(|(_, member)| member.leaving).map(|(&seat, _)| seat).collect();
    leaving.into_iter().for_each(|seat| plain.unseat(job, seat));
}

impl Simulation<'_> {
    fn jobs_that_are(&self, state: JobState) -> Vec<JobId> {
        let jobs = self.tuned.cluster.jobs();
        jobs.filter(|id| self.plain.job(id.slot() as usize).state == state).collect()
    }

    pub(super) fn submit(&mut self) -> Option<()> {
        let (job, clock) = (self.new_job()?, self.clock);
        let id = self.tell(("submit", job), |cluster, _| cluster.submit(&job, clock));
        let id = self.unless_full(id)?;
        self.plain.add_job(id.slot() as usize, &job, JobState::WAITING, 0);
        self.now = self.now.max(clock);
        Some(())
    }

    pub(super) fn reorder(&mut self) -> Option<()> {
        let (id, like) = (self.any_job(None)?, self.new_job()?);
        let (about, job) = (("reorder", (id, like.priority, like.rank)), id.slot() as usize);
        let outcome = self.tell(about, |cluster, _| cluster.reorder(id, like.priority, like.rank));
        let record = self.plain.job_mut(job);
        assert_eq!(outcome.err(), (record.state != JobState::WAITING).then_some(Error::WrongState));
        outcome.ok().map(|()| (record.spec.priority, record.spec.rank) = (like.priority, like.rank))
    }

    fn exiting(&self) -> Vec<JobId> {
        let is_exiting = |id: &JobId| self.plain.members(id.slot() as usize).any(|m| m.leaving);
        self.tuned.cluster.jobs().filter(is_exiting).collect()
    }

    pub(super) fn confirm_exit(&mut self) -> Option<()> {
        let id = self.dice.any(self.exiting())?;
        self.tell(("confirm_exit", id), |cluster, _| cluster.confirm_exit(id)).expect("a victim");
        match self.plain.job(id.slot() as usize).state {
            JobState::EXITING => self.plain.send_back(id.slot() as usize),
            _ => drop_leaving(&mut self.plain, id.slot() as usize),
        }
        Some(())
    }

    pub(super) fn fail_start(&mut self) -> Option<()> {
        let (id, clock) = (self.any_job(Some(JobState::RUNNING))?, self.clock);
        let (slot, _) = self.dice.pick(&self.plain.job(id.slot() as usize).seats);
        let node = self.tuned.cluster.nodes().find(|node| node.slot() as usize == slot)?;
        let outcome = self.tell(("fail_start", (id, node)), |c, _| c.fail_start(id, node, clock));
        self.unless_full(outcome)?;
        self.now = self.now.max(clock);
        self.plain.send_back(id.slot() as usize);
        let until = self.now + self.tuned.cluster.round_settings().avoid_ticks;
        self.rounds.avoided.retain(|avoided| avoided.2 > self.now);
        self.rounds.avoided.push((id, node, until));
        Some(())
    }

    pub(super) fn why_waiting(&mut self) -> Option<()> {
        let id = self.any_job(None)?;
        let wait = self.ask(("why_waiting", id), |cluster, rows| cluster.why_waiting(id, rows));
        if self.plain.job(id.slot() as usize).state == JobState::RUNNING {
            assert_eq!(wait, Err(Error::WrongState));
            return None;
        }
        let wait = self.unless_full(wait)?;
        assert!(wait.expected_start.is_none_or(|time| time >= self.now));
        assert!(wait.reason != WaitReason::Never || !self.fits_now(id));
        Some(())
    }

    fn fits_now(&mut self, id: JobId) -> bool {
        let options = Options { never_evict: true, ..Options::default() };
        let job = self.plain.job(id.slot() as usize).spec;
        self.plain.plan_with(&job, self.now, options).is_ok()
    }

    pub(super) fn round(&mut self) -> Option<()> {
        let (budget, wishes) = (self.dice.pick(&[0, 0, 0, 1, 3]), self.wishes());
        let few_rows = self.dice.one_in(16);
        self.round_with(budget, &wishes, few_rows).map(drop)
    }

    /// Even a round that fails has taken in the time and the news, so both kernels get it.
    fn round_with(&mut self, budget: u32, wishes: &Wishes, few_rows: bool) -> Option<Outcome> {
        let input = (self.clock, budget, wishes);
        let call = |cluster: &mut Cluster, rows: &mut PlanBuffer| match few_rows {
            true => run_round(cluster, input, &mut PlanRows::<2, 6, 1>::new().buffer()),
            false => run_round(cluster, input, rows),
        };
        let outcome = self.ask(("round", input), call);
        assert_eq!(outcome, call(&mut self.quiet.cluster, &mut self.quiet.rows));
        self.now = self.now.max(self.clock);
        if self.rounds.time.replace(self.now) != Some(self.now) {
            self.begin_round();
        }
        let error = outcome.as_ref().map_or_else(|&error| Some(error), |round| round.interrupted);
        let may_fill_rows =
            few_rows || outcome.as_ref().is_ok_and(|round| round.placements.len() > 64);
        if let Some(error) = error.filter(|&error| !(may_fill_rows && error == Error::PlanFull)) {
            self.unless_full::<()>(Err(error));
        }
        let outcome = outcome.ok();
        self.follow_round(outcome.as_ref());
        if let Some(Outcome { finished: true, next_call, .. }) = outcome {
            assert!(next_call.is_none_or(|time| time > self.now));
            self.rounds.time = None;
            self.begin_round();
        }
        outcome
    }

    fn begin_round(&mut self) {
        (self.rounds.starts, self.rounds.evictions) = (0, 0);
        let members = self.plain.nodes.iter_mut().flat_map(|node| &mut node.members);
        members.for_each(|member| member.shielded = false);
    }

    /// Claims are not in a round's rows, so they are taken away and read back afterwards.
    fn follow_round(&mut self, round: Option<&Outcome>) {
        let claimed = self.jobs_that_are(JobState::CLAIMING);
        claimed.iter().for_each(|id| self.plain.send_back(id.slot() as usize));
        if let Some(Outcome { placements, grants, victims, .. }) = round {
            for rows in placements.chunk_by(|a, b| a.job == b.job) {
                self.follow_start(rows, grants);
            }
            victims.iter().for_each(|victim| self.follow_eviction(victim));
        }
        for id in self.jobs_that_are(JobState::WAITING) {
            let (job, status) = (id.slot() as usize, self.tuned.cluster.job(id).expect("a job"));
            if status.state == JobState::CLAIMING {
                let held = self.tuned.cluster.holdings(id, &mut self.tuned.rows).expect("a job");
                self.plain.set_state(job, JobState::CLAIMING);
                self.plain.job_mut(job).started = status.started;
                self.plain.seat(job, plain::Plan::from(held).placements);
            }
        }
        let mut new_claims = self.jobs_that_are(JobState::CLAIMING);
        new_claims.retain(|id| !claimed.contains(id));
        new_claims.into_iter().for_each(|id| self.check_claim(id));
    }

    /// A job is told to start only on room that no running or exiting job holds.
    fn follow_start(&mut self, rows: &[Placement], grants: &[Grant]) {
        let (id, job) = (rows[0].job, rows[0].job.slot() as usize);
        let placements = plain::Plan::from_rows(rows, grants, &[]).placements;
        assert_eq!(self.plain.job(job).state, JobState::WAITING);
        self.check_seats(job, &placements);
        for row in rows {
            let avoids =
                |&(job, node, until): &_| (job, node) == (id, row.node) && until > self.now;
            assert!(!self.rounds.avoided.iter().any(avoids), "{id:?} must avoid {:?}", row.node);
        }
        self.plain.set_state(job, JobState::RUNNING);
        self.plain.job_mut(job).started = self.now;
        seat_in_free_room(&mut self.plain, job, placements);
        for row in rows {
            let members = self.plain.nodes[row.node.slot() as usize].members.iter_mut();
            members.for_each(|member| member.shielded |= member.job == job);
        }
        self.rounds.starts += 1;
        let most = self.tuned.cluster.round_settings().starts_max;
        assert!(most == 0 || self.rounds.starts <= most, "too many starts");
        self.count("starts by rounds");
    }

    /// Whether members have what their job asks for, on nodes that it may use.
    fn check_seats(&self, job: usize, placements: &[plain::Placement]) {
        let shape = &self.plain.job(job).shape;
        let groups: Vec<_> =
            shape.groups.iter().flat_map(|g| (0..g.count).map(move |_| g)).collect();
        assert_eq!(groups.len(), placements.len());
        for (index, (group, own)) in groups.iter().zip(placements).enumerate() {
            let (way, node) = (&group.ways[own.alternative], &self.plain.nodes[own.node]);
            assert!(node.allows(way), "job {job} may not use node {}", own.node);
            assert!(
                way.amounts.iter().zip(&own.grants).all(|(ask, grant)| grant.amount >= ask.min)
            );
            for (index, need) in way.needs.iter().enumerate() {
                let held = own.grants.iter().filter_map(|g| g.device.filter(|d| d.need == index));
                let serves = |held: &plain::HeldDevice| {
                    node.room.devices.iter().any(|d| d.spec.key == held.key && d.serves(need))
                };
                assert!(
                    held.filter(serves).count() >= need.min as usize,
                    "job {job} lacks devices"
                );
            }
            let is_alone = placements[..index].iter().all(|other| other.node != own.node);
            assert!(is_alone || !shape.one_per_node);
            if let Some(label) = shape.uniform_label {
                let first = self.plain.nodes[placements[0].node].label(label);
                assert!(first.is_some() && node.label(label) == first, "job {job} is scattered");
            }
        }
    }

    fn follow_eviction(&mut self, victim: &Victim) {
        let job = victim.job.slot() as usize;
        let record = self.plain.job(job).clone();
        let mut jobs = self.plain.jobs.iter().flatten();
        let displacer =
            jobs.find(|job| job.spec.key == victim.displacer_key).expect("a displacer").spec;
        let is_rival =
            displacer.priority == record.spec.priority && displacer.queue != record.spec.queue;
        assert!(
            record.state == JobState::RUNNING
                && (is_rival || displacer.priority > record.spec.priority)
        );
        assert!(self.now - record.started >= self.plain.rules.run_min_ticks);
        assert!(self.plain.members(job).any(|member| !member.shielded), "it has just started");
        if victim.shrinks.is_set() {
            self.plain.mark_leaving(job, (victim.node.slot() as usize, victim.member));
            assert!((1..=self.plain.size(job)).contains(&record.spec.members_min));
        } else {
            assert!(record.spec.preemptible.is_set());
            for &seat in &record.seats {
                self.plain.mark_leaving(job, seat);
            }
            self.plain.job_mut(job).submitted = true;
            self.plain.set_state(job, JobState::EXITING);
        }
        self.rounds.evictions += 1;
        let most = self.tuned.cluster.round_settings().evictions_max;
        assert!(most == 0 || self.rounds.evictions <= most, "too many evictions");
        self.count("evictions by rounds");
    }

    /// A new claim fits beside all other jobs once the victims have gone.
    fn check_claim(&mut self, id: JobId) {
        let mut later = self.plain.clone();
        self.exiting().iter().for_each(|id| drop_leaving(&mut later, id.slot() as usize));
        let held = self.tuned.cluster.holdings(id, &mut self.tuned.rows).expect("a job");
        let placements = plain::Plan::from(held).placements;
        later.send_back(id.slot() as usize);
        seat_in_free_room(&mut later, id.slot() as usize, placements);
    }

    /// Stops the faults, and checks that all work which fits gets placed: first with the queues'
    /// caps, and then without.
    pub(super) fn calm_down(&mut self) {
        let old = *self.tuned.cluster.capacity();
        if self.world.small_tables {
            let (members, data_bytes) = (old.members + 300, old.data_bytes + 300 * 1024);
            let ample = Capacity { members, data_bytes, victims: members.max(old.victims), ..old };
            self.move_tuned_to(&ample);
            self.move_quiet_to(&ample);
        }
        self.work_off();
        let queues: Vec<_> = self.tuned.cluster.queues().collect();
        for id in queues {
            self.describe_queue(Some(id), &Queue::default());
        }
        self.work_off();
    }

    /// Acts as a host whose jobs all finish, and that calls for a round only when it should.
    fn work_off(&mut self) {
        for _ in 0..10_000 {
            let round = self.round_with(0, &Wishes::default(), false);
            let is_busy = self.plain.nodes.iter().any(|node| !node.members.is_empty());
            while self.confirm_exit().is_some() {}
            self.jobs_that_are(JobState::RUNNING).into_iter().for_each(|id| self.end(id));
            match round.and_then(|round| round.next_call) {
                _ if is_busy => self.clock = self.now + 1,
                Some(time) => self.clock = time,
                None => return self.check_nothing_is_stuck(),
            }
        }
        panic!("rounds never come to rest: {}", self.describe_waits());
    }

    fn check_nothing_is_stuck(&mut self) {
        for id in self.jobs_that_are(JobState::WAITING) {
            let queue = self.tuned.cluster.queue(self.plain.job(id.slot() as usize).spec.queue);
            let is_capped = queue.expect("a queue").caps.iter().any(|&cap| cap > 0);
            if !is_capped && self.fits_now(id) {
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
