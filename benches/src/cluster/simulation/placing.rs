//! Operations that plan, place, resize and end jobs.

use schedlet::{
    Decision, Error, Grant, Job, JobId, JobState, NodeId, Numbers, Placement, Plan, PlanOptions,
    Result, Score, ScoreInput, Seat, Verdict, Victim,
};

use super::Simulation;
use super::world::{CPU, CROWD};
use crate::cluster::plain::{self, Machine, Options};

/// A plan that owns its rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    pub job: Job,
    pub resizes: JobId,
    pub now: u64,
    pub placements: Vec<Placement>,
    pub grants: Vec<Grant>,
    pub victims: Vec<Victim>,
}

impl Saved {
    pub fn of(plan: Plan) -> Self {
        let Plan { job, resizes, now, placements, grants, victims } = plan;
        let (placements, grants, victims) = (placements.into(), grants.into(), victims.into());
        Self { job, resizes, now, placements, grants, victims }
    }

    pub fn rows(&self) -> Plan<'_> {
        let Self { job, resizes, now, placements, grants, victims } = self;
        Plan { job: *job, resizes: *resizes, now: *now, placements, grants, victims }
    }
}

/// The options of one call, in a form that both the kernel and the reference can be given.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    only: Option<Vec<NodeId>>,
    never_evict: bool,
    own_score: bool,
    own_judge: bool,
}

fn score(key: u64, free_cpu: i64) -> i64 {
    (key % 3) as i64 - free_cpu / 4
}

/// It turns on each field, but time alone never lifts a veto: no round could know when to call.
fn verdict(case: &plain::Case) -> Verdict {
    match (case.job.key + case.displacer.key / 4 + u64::from(case.evictions)) % 4 {
        0 => Verdict::Veto,
        1 => Verdict::Order(i32::MIN),
        2 => Verdict::Order((case.ran_ticks % 3) as i32),
        _ => Verdict::Order(1),
    }
}

pub fn kernel_verdict(case: &schedlet::Case) -> Verdict {
    let schedlet::Case { job, ran_ticks, evictions, displacer, .. } = *case;
    verdict(&plain::Case { job, ran_ticks, evictions, displacer })
}

impl Wishes {
    pub fn has_score(&self) -> bool {
        self.own_score
    }

    pub fn for_kernel<T>(&self, call: impl FnOnce(&mut PlanOptions) -> T) -> T {
        let mut score = |input: &ScoreInput, scores: &mut [i64]| {
            let nodes = input.keys.iter().zip(input.free.chunks(input.resources));
            scores
                .iter_mut()
                .zip(nodes)
                .for_each(|(to, (&key, free))| *to = score(key, free[CPU as usize]));
            Ok(())
        };
        let mut judge = |case: &schedlet::Case| Ok(kernel_verdict(case));
        call(&mut PlanOptions {
            only: self.only.as_deref(),
            never_evict: self.never_evict,
            score: self.own_score.then_some(&mut score),
            judge: self.own_judge.then_some(&mut judge),
        })
    }

    pub fn for_plain<T>(&self, call: impl FnOnce(Options) -> T) -> T {
        let slots = |ids: &Vec<NodeId>| ids.iter().map(|id| id.slot() as usize).collect::<Vec<_>>();
        let score = |node: &Machine| score(node.key, node.room.free[CPU as usize]);
        call(Options {
            only: self.only.as_ref().map(slots).as_deref(),
            never_evict: self.never_evict,
            score: self.own_score.then_some(&score),
            judge: self.own_judge.then_some(&verdict),
        })
    }
}

impl Simulation<'_> {
    pub(super) fn new_job(&mut self) -> Option<Job> {
        let is_usual = self.world.queues == CROWD && !self.dice.one_in(30);
        let choices = self.requests.iter().copied().take(if is_usual { 1 } else { usize::MAX });
        let request = self.dice.any(choices)?;
        let (queue, limits) = (self.any_leaf(), self.limits_for_a_job());
        let (world, dice) = (self.world, &mut self.dice);
        self.keys += 1;
        let number = |number: u32| match number {
            0 if world.extremes => i32::MIN,
            2 if world.extremes => i32::MAX,
            _ => number as i32,
        };
        let mut job = Job {
            queue,
            limits,
            billing: world.billing(dice),
            priority: number(dice.small(world.priorities)),
            preemptible: !dice.one_in(4),
            time_limit: if dice.one_in(4) { world.ticks(dice) } else { 1 + dice.below(100) },
            rank: if dice.one_in(2) { 0 } else { number(dice.small(3)) },
            access: if world.windows { dice.pick(&[0, 0, 1, 2]) } else { 0 },
            ..Job::new(self.keys, request)
        };
        if dice.one_in(6) {
            job.time_limit_min = 1 + dice.below(job.time_limit.wrapping_sub(1).min(60) + 1);
        }
        let shape = self.plain.shape(&job);
        if shape.is_gang && shape.groups.len() == 1 && dice.one_in(2) {
            job.members_min = 1 + dice.small(shape.groups[0].count);
        }
        Some(job)
    }

    pub(super) fn any_job(&mut self, state: Option<JobState>) -> Option<JobId> {
        let is_wanted =
            |id: &JobId| state.is_none_or(|s| self.plain.job(id.slot() as usize).state == s);
        self.dice.any(self.tuned.cluster.jobs().filter(is_wanted))
    }

    pub(super) fn wishes(&mut self) -> Wishes {
        let dice = &mut self.dice;
        if !dice.one_in(4) {
            return Wishes::default();
        }
        let nodes = self.tuned.cluster.nodes();
        Wishes {
            only: dice.one_in(3).then(|| nodes.filter(|_| !dice.one_in(3)).collect()),
            never_evict: dice.one_in(4),
            own_score: dice.one_in(3),
            own_judge: dice.one_in(3),
        }
    }

    fn expected(&mut self, job: &Job, wishes: &Wishes) -> Decision<plain::Plan> {
        wishes.for_plain(|options| self.plain.plan_with(job, self.clock.max(self.now), options))
    }

    #[track_caller]
    fn compare(&mut self, decision: &Decision<Saved>, expected: &Decision<plain::Plan>) {
        let decision = decision.as_ref().map(|plan| plan.rows().into()).map_err(|no| *no);
        assert_eq!(&decision, expected, "the kernel and the plain reference");
        self.count(match expected {
            Ok(plan) if plan.victims.iter().any(|victim| victim.shrinks) => "plans that shrink",
            Ok(plan) if plan.victims.is_empty() => "plans in free room",
            Ok(plan) if plan.placements.len() > 1 => "plans of gangs that evict",
            Ok(_) => "plans that evict",
            Err(refusal) if refusal.is_never() => "refusals for ever",
            Err(_) => "refusals for now",
        });
    }

    pub(super) fn place(&mut self) -> Option<()> {
        let (job, wishes, clock) = (self.new_job()?, self.wishes(), self.clock);
        let expected = self.expected(&job, &wishes);
        let call = |cluster: &mut schedlet::Cluster, rows: &mut schedlet::PlanBuffer| {
            let decision =
                wishes.for_kernel(|options| cluster.place_with(&job, clock, options, rows))?;
            Ok(decision.map(|(id, plan)| (id, Saved::of(plan))))
        };
        let about = ("place", (job, &wishes));
        let decision =
            if expected.is_ok() { self.tell(about, call) } else { self.ask(about, call) };
        let decision = self.unless_full(decision)?;
        self.compare(&decision.clone().map(|(_, plan)| plan), &expected);
        let (id, plan) = decision.ok()?;
        self.follow(id, &plan);
        Some(())
    }

    pub(super) fn plan(&mut self) -> Option<()> {
        let (job, wishes, clock) = (self.new_job()?, self.wishes(), self.clock);
        let decision = self.ask(("plan", (job, &wishes)), |cluster, rows| {
            Ok(wishes
                .for_kernel(|options| cluster.plan_with(&job, clock, options, rows))?
                .map(Saved::of))
        });
        let (decision, expected) = (self.unless_full(decision)?, self.expected(&job, &wishes));
        self.compare(&decision, &expected);
        self.commit_now_or_later(decision.ok()?)
    }

    pub(super) fn plan_on(&mut self) -> Option<()> {
        let (job, node, clock) = (self.new_job()?, self.any_node()?, self.clock);
        let decision = self.ask(("plan_on", (node, job)), |cluster, rows| {
            Ok(cluster.plan_on(node, &job, clock, rows)?.map(Saved::of))
        });
        assert_eq!(
            decision.as_ref().err(),
            self.plain.shape(&job).is_gang.then_some(&Error::NotLone)
        );
        let decision = decision.ok()?;
        let wishes = Wishes { only: Some(vec![node]), never_evict: true, ..Wishes::default() };
        let score = std::mem::replace(&mut self.plain.score, Score::FirstFit);
        let expected = self.expected(&job, &wishes);
        self.plain.score = score;
        self.compare(&decision, &expected);
        self.commit_now_or_later(decision.ok()?)
    }

    pub(super) fn explain(&mut self) -> Option<()> {
        let (job, wishes, clock) = (self.new_job()?, self.wishes(), self.clock);
        let explanation = self.ask(("explain", (job, &wishes)), |cluster, rows| {
            wishes.for_kernel(|options| cluster.explain(&job, clock, options, rows))
        });
        let explanation = self.unless_full(explanation)?;
        assert_eq!(explanation.as_ref().map(|e| e.refusal), self.expected(&job, &wishes).err());
        let mut words = String::new();
        self.tuned.cluster.write_explanation(&explanation?, &Numbers, &mut words).expect("words");
        assert!(!words.is_empty());
        Some(())
    }

    pub(super) fn resize(&mut self) -> Option<()> {
        let (id, wishes, clock) =
            (self.any_job(Some(JobState::RUNNING))?, self.wishes(), self.clock);
        let (job, now) = (id.slot() as usize, clock.max(self.now));
        let before = self.plain.size(job);
        let size = (before + self.dice.small(6)).saturating_sub(2).max(1);
        let decision = self.ask(("plan_resize", (id, size, &wishes)), |cluster, rows| {
            Ok(wishes.for_kernel(|o| cluster.plan_resize(id, size, clock, o, rows))?.map(Saved::of))
        });
        let shape = &self.plain.job(job).shape;
        if !shape.is_gang || shape.groups.len() > 1 {
            assert_eq!(decision, Err(Error::NotResizable));
            return None;
        } else if self.plain.job(job).suspended_at.is_some() {
            assert_eq!(decision, Err(Error::WrongState));
            return None;
        }
        let decision = self.unless_full(decision)?;
        if size > before {
            let expected = wishes.for_plain(|o| self.plain.plan_growth(job, size - before, now, o));
            self.compare(&decision, &expected);
        } else {
            let staying = self.plain.members(job).filter(|member| !member.leaving);
            let newest = staying.skip(size as usize).map(|member| member.number);
            assert!(newest.eq(decision.as_ref().expect("a plan").victims.iter().map(|v| v.member)));
        }
        self.commit_now_or_later(decision.ok()?)
    }

    fn commit_now_or_later(&mut self, plan: Saved) -> Option<()> {
        if self.dice.one_in(2) {
            self.saved.truncate(3);
            self.saved.insert(0, plan);
            return Some(());
        }
        let outcome = self.commit(&plan);
        self.unless_full(outcome)
    }

    pub(super) fn commit_saved(&mut self) -> Option<()> {
        let plan = self.saved.pop()?;
        match self.commit(&plan) {
            Err(
                Error::StalePlan
                | Error::StaleQueue
                | Error::StaleRequest
                | Error::StaleLimit
                | Error::NotALeaf,
            ) => {
                self.count("stale plans");
                None
            }
            outcome => self.unless_full(outcome),
        }
    }

    pub(super) fn commit(&mut self, plan: &Saved) -> Result<()> {
        let id = self.tell(("commit", plan), |cluster, _| cluster.commit(&plan.rows()))?;
        self.follow(id, plan);
        Ok(())
    }

    /// Does in the reference what the kernel has done.
    fn follow(&mut self, id: JobId, saved: &Saved) {
        let (job, plan) = (id.slot() as usize, plain::Plan::from(saved.rows()));
        self.rounds.evict(&mut self.plain, &plan);
        if saved.resizes == JobId::default() {
            self.rounds.admit(&mut self.plain, job, (&saved.job, saved.now), &plan.placements);
            self.note_start(job, &plan.placements);
        } else {
            self.rounds.note_resize(&self.plain, job);
        }
        super::audit::seat_in_free_room(&mut self.plain, job, plan.placements);
        self.books.excuse();
        self.now = self.now.max(saved.now);
        if saved.resizes == JobId::default() {
            self.rounds.charge_ended_runs(&self.plain);
        }
    }

    pub(super) fn adopt(&mut self) -> Option<()> {
        let (job, started) = (self.new_job()?, self.clock.saturating_sub(self.dice.below(50)));
        let shape = self.plain.shape(&job);
        let (mut seats, cpu) = (Vec::new(), [self.dice.pick(&[0, 0, 1, 5])]);
        for group in shape.groups.iter().flat_map(|group| (0..group.count).map(move |_| group)) {
            let devices =
                if self.world.devices && self.dice.one_in(8) { self.dice.below(16) } else { 0 };
            let alternative = self.dice.small(group.ways.len() as u32);
            let asks = &group.ways[alternative as usize].amounts;
            let amounts = if asks.iter().any(|ask| ask.resource == CPU) { &cpu[..] } else { &[] };
            seats.push(Seat { devices, alternative, amounts, node: self.any_node()?, cores: &[] });
        }
        let held = self.tell(("adopt", (job, started, &seats)), |cluster, rows| {
            let id = cluster.adopt(&job, started, &seats, rows)?;
            Ok((id, plain::Plan::from(cluster.holdings(id, rows)?).placements))
        });
        if held == Err(Error::BadSeat) && seats.iter().any(|seat| seat.devices != 0) {
            return None;
        }
        let (id, placements) = self.unless_full(held)?;
        let taken = placements.iter().map(|own| (own.node as u32, own.alternative as u32));
        assert!(taken.eq(seats.iter().map(|seat| (seat.node.slot(), seat.alternative))));
        for (own, seat) in placements.iter().zip(&seats) {
            for (grant, ask) in own.grants.iter().zip(&shape.way_of(own).amounts) {
                let given = seat.amounts.get(grant.resource).copied().filter(|&it| it > 0);
                let (mut least, mut most) =
                    given.map_or((ask.min, ask.min.max(ask.preferred)), |it| (it, it));
                if shape.way_of(own).exclusive && !self.plain.resources[grant.resource].is_pool() {
                    least = self.plain.nodes[own.node].capacity[grant.resource];
                    most = least;
                }
                assert!((least..=most).contains(&grant.amount), "{seat:?} gets {grant:?}");
            }
        }
        self.rounds.admit(&mut self.plain, id.slot() as usize, (&job, started), &placements);
        self.note_start(id.slot() as usize, &placements);
        self.books.excuse();
        self.plain.seat(id.slot() as usize, placements);
        self.rounds.note_adopted(&mut self.plain, id.slot() as usize);
        self.rounds.charge_ended_runs(&self.plain);
        Some(())
    }

    pub(super) fn release(&mut self) -> Option<()> {
        let id = self.any_job(None)?;
        self.end(id);
        Some(())
    }

    pub(super) fn end(&mut self, id: JobId) {
        self.tell(("release", id), |cluster, _| cluster.release(id)).expect("a job");
        self.rounds.release(&mut self.plain, id.slot() as usize);
        self.gone.1 = id;
    }
}
