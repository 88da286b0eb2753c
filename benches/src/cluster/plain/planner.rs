//! Planning one job: the attempts that are made, in order, until one succeeds.

use schedlet::{
    FairnessTest, Job, JobState, Ranking, Refusal, RefusalReason, Score, Standing, Verdict,
};

use super::victims::{Candidate, Reach};
use super::{Group, JobRecord, Machine, Plain, Plan, Shape, Shares, Way};

/// As [`schedlet::PlanOptions`].
#[derive(Clone, Copy, Default)]
pub struct Options<'o> {
    /// The only nodes that may be used, rising.
    pub only: Option<&'o [usize]>,
    /// Whether to refuse rather than evict.
    pub never_evict: bool,
    /// A score in place of the cluster's.
    pub score: Option<&'o dyn Fn(&Machine) -> i64>,
    /// The host's say in who is evicted.
    pub judge: Option<&'o dyn Fn(&Case) -> Verdict>,
}

/// What a judge sees. The fields are those of [`schedlet::Case`].
#[expect(missing_docs)]
pub struct Case<'c> {
    pub job: &'c Job,
    pub ran_ticks: u64,
    pub evictions: u32,
    pub displacer: &'c Job,
}

impl Options<'_> {
    pub(super) fn verdict(&self, victim: &JobRecord, displacer: &Job, now: u64) -> Verdict {
        let (ran_ticks, evictions) = (now.saturating_sub(victim.started), victim.evictions);
        let case = Case { job: &victim.spec, ran_ticks, evictions, displacer };
        self.judge.map_or(Verdict::Order(0), |judge| judge(&case))
    }
}

/// A running job that a round is willing to shrink, or to end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offer {
    pub job: usize,
    pub shrinks: bool,
}

/// What only a round asks of a plan.
#[derive(Clone, Copy, Default)]
pub(super) struct Task<'t> {
    pub first_fit: bool,
    pub minimums: bool,
    /// Some resources, each with how much more than its least a member may take.
    pub allowance: &'t [(usize, u64)],
    /// Whether jobs of its own priority are safe from it.
    pub spares_equals: bool,
    /// Whether it counts as its queue's demand already.
    pub is_waiting: bool,
    /// The only jobs that may yield, if not all.
    pub offers: Option<&'t [Offer]>,
    /// Nodes that come after all others.
    pub late: &'t [usize],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Attempt {
    pub score: Score,
    pub preferred: bool,
    pub largest_first: bool,
    /// Who may be made to yield, if anyone.
    pub reach: Option<Reach>,
    pub ranking: Ranking,
    /// The test that equal priorities yield under, if they do.
    pub test: Option<FairnessTest>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Failure {
    NoRoom,
    Unfair,
}

/// One plan in the making. It changes the cluster as it goes, and undoes that at the end.
pub(super) struct Planner<'p> {
    pub plain: &'p mut Plain,
    pub job: &'p Job,
    pub shape: &'p Shape,
    pub now: u64,
    pub options: Options<'p>,
    pub task: Task<'p>,
    /// Each group of members to place, with the numbers of its members.
    pub groups: Vec<(&'p Group, std::ops::Range<u32>)>,
    /// The node of a running gang that is to grow.
    pub grows_from: Option<usize>,
    /// The nodes that the attempt may use, if not all.
    pub scope: Option<Vec<usize>>,
    pub plan: Plan,
    /// For each placement, what it asks for and whether it is applied.
    pub seats: Vec<(&'p Way, bool)>,
    /// The node and place of each member that was lifted.
    pub lifted: Vec<(usize, usize)>,
    /// From before the plan.
    pub shares: Shares,
    pub covered: Vec<bool>,
    pub is_branching: bool,
    /// Whether the attempts in progress evict on the strength of a guarantee.
    pub is_guaranteed: bool,
    /// With the plan so far taken into account.
    pub moved: Vec<Standing>,
    pub members_placed: u32,
    pub window_start: usize,
    /// Scratch space, kept so that no node costs an allocation.
    pub candidates: Vec<Candidate>,
    /// A sort key and an index for each candidate that may yield, in order.
    pub turns: Vec<(i128, usize)>,
    pub so_far: Vec<u64>,
}

impl Plain {
    /// Finds the best place for a job, evicting if it must and may.
    pub fn plan(&mut self, job: &Job, now: u64) -> Result<Plan, Refusal> {
        self.plan_with(job, now, Options::default())
    }

    /// [`Self::plan`], with options.
    pub fn plan_with(&mut self, job: &Job, now: u64, options: Options) -> Result<Plan, Refusal> {
        let shape = self.shape(job);
        Planner::new(self, job, &shape, now, options).run()
    }

    /// Plans for a round, which has no use for the reason of a refusal.
    pub(super) fn plan_task(
        &mut self,
        job: usize,
        now: u64,
        options: Options,
        task: Task,
    ) -> Option<Plan> {
        let (spec, shape) = (self.job(job).spec, self.job(job).shape.clone());
        let mut planner = Planner::new(self, &spec, &shape, now, options);
        planner.task = Task { is_waiting: true, ..task };
        planner
            .in_free_room()
            .or_else(|| (!options.never_evict).then(|| planner.with_evictions().ok())?)
    }

    /// Plans `more` members for a running gang of like members.
    pub fn plan_growth(
        &mut self,
        job: usize,
        more: u32,
        now: u64,
        options: Options,
    ) -> Result<Plan, Refusal> {
        let record = self.job(job).clone();
        let next = record.seats.last().expect("a member").1 + 1;
        for &(node, _) in &record.seats {
            self.nodes[node].excluded = record.shape.one_per_node;
        }
        let mut planner = Planner::new(self, &record.spec, &record.shape, now, options);
        planner.groups[0].1 = next..next + more;
        planner.grows_from = Some(record.seats[0].0);
        let decision = planner.run();
        record.seats.iter().for_each(|&(node, _)| self.nodes[node].excluded = false);
        decision
    }
}

impl<'p> Planner<'p> {
    fn new(
        plain: &'p mut Plain,
        job: &'p Job,
        shape: &'p Shape,
        now: u64,
        options: Options<'p>,
    ) -> Self {
        plain.focus_on(shape);
        let mut end = 0;
        let groups = shape.groups.iter().map(|group| {
            end += group.count;
            (group, end - group.count..end)
        });
        Self {
            plain,
            job,
            shape,
            now,
            options,
            task: Task::default(),
            groups: groups.collect(),
            grows_from: None,
            scope: None,
            plan: Plan::default(),
            seats: Vec::new(),
            lifted: Vec::new(),
            shares: Shares::default(),
            covered: Vec::new(),
            is_branching: false,
            is_guaranteed: false,
            moved: Vec::new(),
            members_placed: 0,
            window_start: 0,
            candidates: Vec::new(),
            turns: Vec::new(),
            so_far: Vec::new(),
        }
    }

    pub fn size(&self) -> usize {
        self.groups.iter().map(|(_, numbers)| numbers.len()).sum()
    }

    pub fn queue(&self) -> usize {
        self.job.queue.slot() as usize
    }

    fn run(mut self) -> Result<Plan, Refusal> {
        if let Some(plan) = self.in_free_room() {
            return Ok(plan);
        }
        let reason = match self.never() {
            Some(reason) => reason,
            None if self.options.never_evict || self.reaches().is_empty() => RefusalReason::NotNow,
            None => match self.with_evictions() {
                Ok(plan) => return Ok(plan),
                Err(Failure::NoRoom) if !self.only_fairness_forbids() => RefusalReason::NotNow,
                Err(_) => RefusalReason::NotFair,
            },
        };
        Err(Refusal { reason, members_placed: self.members_placed })
    }

    /// Whether it takes more than its minimums where it can.
    pub fn wants_more(&self) -> bool {
        !self.task.minimums && self.shape.is_elastic()
    }

    fn first_attempt(&self) -> Attempt {
        let score = if self.task.first_fit { Score::FirstFit } else { self.plain.score };
        let (preferred, ranking) = (!self.task.minimums, self.plain.rules.ranking);
        Attempt { score, preferred, largest_first: false, reach: None, ranking, test: None }
    }

    fn in_free_room(&mut self) -> Option<Plan> {
        let first = self.first_attempt();
        let frugal = Attempt { preferred: false, ..first };
        let mut outcome = self.attempt(first);
        if outcome.is_err() && self.members_placed > 0 && self.wants_more() {
            outcome = self.attempt(frugal);
        }
        let retry = self.plain.rules.retry || self.task.first_fit;
        let differ = retry && self.groups.len() > 1;
        if outcome.is_err() && self.members_placed > 0 && differ {
            outcome = self.attempt(Attempt { largest_first: true, ..frugal });
        }
        let retries = retry && self.members_placed > 0;
        outcome.ok().or_else(|| retries.then(|| self.arrange(frugal))?)
    }

    /// Who may yield, from the gentlest on, leaving out any that would add nobody.
    fn reaches(&self) -> Vec<Reach> {
        let [lone, in_gangs, malleable] = self.plain.yielding.map(|members| members > 0);
        let gangs_yield = self.plain.rules.gangs_yield;
        let spare_members = gangs_yield && malleable;
        let steps = [
            (spare_members, false, false),
            (lone, true, false),
            (gangs_yield && in_gangs, true, true),
        ];
        let useful = steps.into_iter().filter(|step| step.0);
        useful
            .map(|(_, lone_jobs, whole_gangs)| Reach { spare_members, lone_jobs, whole_gangs })
            .collect()
    }

    fn with_evictions(&mut self) -> Result<Plan, Failure> {
        let test = self.weigh_queues().filter(|_| !self.task.spares_equals);
        self.is_guaranteed = !self.task.spares_equals
            && self.plain.guarantees(&self.shares, self.queue(), |resource| self.demand(resource));
        let claimed = self.is_guaranteed.then(|| self.evict_under(Some(FairnessTest::Always)));
        self.is_guaranteed = false;
        if let Some(Ok(plan)) = claimed {
            return Ok(plan);
        }
        match self.evict_under(test) {
            // A plan that evicts only lower priorities needs no test.
            Err(Failure::Unfair) if test == Some(FairnessTest::Shares) => {
                self.evict_under(None).or(Err(Failure::Unfair))
            }
            outcome => outcome,
        }
    }

    /// What the members that it is to place count as demand.
    fn demand(&self, resource: usize) -> u64 {
        let groups = self.groups.iter();
        groups
            .map(|(group, numbers)| group.demand()[resource].saturating_mul(numbers.len() as u64))
            .chain(self.once().map(|once| once.demand[resource]))
            .sum()
    }

    /// Works the standings out, and returns the test under which equal priorities could yield.
    fn weigh_queues(&mut self) -> Option<FairnessTest> {
        let (plain, own, test) = (&*self.plain, self.queue(), self.plain.rules.test);
        self.shares = plain.shares(|queue, resource| {
            if queue == own && !self.task.is_waiting { self.demand(resource) } else { 0 }
        });
        (self.covered, self.is_branching) = (plain.covered(&self.shares), plain.is_branching());
        let least = |resource| {
            let each = self.groups.iter().map(|(group, _)| group.least(resource)).min();
            each.expect("a group").saturating_mul(self.size() as u64)
        };
        let at_least = plain.cost(|r| least(r).saturating_add(plain.queues[own].allocation(r)));
        let by_shares = test == FairnessTest::Shares;
        let yields = |(queue, standing): (usize, &Standing)| {
            queue != own
                && plain.queues[queue].is_leaf()
                && (!by_shares || standing.cost > standing.share)
        };
        let Standing { cost, share, .. } = self.shares.standings[own];
        let overshoots = by_shares
            && at_least > share
            && !(cost < share && plain.cost(least) <= share && self.has_own_victims());
        (!overshoots && self.shares.standings.iter().enumerate().any(yields)).then_some(test)
    }

    fn has_own_victims(&self) -> bool {
        let running = self.plain.jobs.iter().flatten().filter(|job| job.state == JobState::RUNNING);
        running.map(|job| job.spec).any(|job| {
            (job.queue == self.job.queue && job.priority < self.job.priority)
                && (job.preemptible || job.members_min > 0)
        })
    }

    fn evict_under(&mut self, test: Option<FairnessTest>) -> Result<Plan, Failure> {
        let mut worst = Failure::NoRoom;
        for reach in self.reaches() {
            let first =
                Attempt { reach: Some(reach), test, preferred: false, ..self.first_attempt() };
            let as_armada =
                Attempt { ranking: Ranking::LeastImpact, score: Score::FirstFit, ..first };
            let largest_first = Attempt { largest_first: true, ..first };
            for (number, attempt) in [first, as_armada, largest_first].into_iter().enumerate() {
                let retry = self.plain.rules.retry && self.members_placed > 0;
                let is_worth_trying = match number {
                    0 => true,
                    1 => retry && self.size() > 1 && attempt != first,
                    _ => retry && self.groups.len() > 1,
                };
                if is_worth_trying {
                    match self.attempt(attempt) {
                        Ok(plan) => return Ok(plan),
                        Err(failure) => worst = worst.max(failure),
                    }
                }
            }
        }
        Err(worst)
    }

    /// Whether the job would have been placed if other queues yielded whatever their shares.
    fn only_fairness_forbids(&mut self) -> bool {
        if self.plain.queue_count() == 1 || self.plain.rules.test != FairnessTest::Shares {
            return false;
        }
        let (reach, test) = (self.reaches().pop(), Some(FairnessTest::Always));
        let placed = self.members_placed;
        let outcome =
            self.attempt(Attempt { reach, test, preferred: false, ..self.first_attempt() });
        self.members_placed = placed;
        outcome.is_ok()
    }
}
