//! Planning one job: the attempts that are made, in order, until one succeeds.

use super::arrange::Arranger;
use super::custom::NodeScore;
use super::domains::{Packer, with_levels};
use super::gang::{Attempt, Failure, Group};
use super::menus::Menus;
use super::never::Verdicts;
use super::scope::Grouping;
use super::score::Score;
use super::search::Search;
use super::spare::Seats;
use crate::fairness::{Ledger, cost_in};
use crate::matching::Extent;
use crate::preemption::{Eligibility, Evictor, FairnessTest, Judge, Offer, Ranking, Reach, Rules};
use crate::state::{
    Capacity, Closeness, Form, GANG_MAX, Job, Mark, NodeId, Part, PlanBuffer, State, Trial,
    Unpacker,
};
use crate::storage::{Column, Stack, tables};
use crate::{Error, Result};

/// What a caller can ask of one plan.
#[derive(Default)]
pub struct PlanOptions<'h> {
    /// The only nodes that may be used.
    pub only: Option<&'h [NodeId]>,
    /// Whether to refuse rather than evict.
    pub never_evict: bool,
    /// A score in place of the cluster's.
    pub score: Option<&'h mut dyn NodeScore>,
    /// The host's say in who is evicted.
    pub judge: Option<&'h mut dyn Judge>,
}

/// Why a job cannot be placed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum RefusalReason {
    /// There is no room now, even with the evictions that its priority allows.
    #[default]
    NotNow,
    /// Evicting jobs of its own priority would make room, but would not be fair.
    NotFair,
    /// It would not fit even if nothing ran and no node were drained.
    Never,
    /// No node has the gang's uniform label.
    NoNodeHasLabel,
}

/// The answer "no". [`Cluster::explain`](crate::Cluster::explain) gives the numbers behind it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Refusal {
    /// Why.
    pub reason: RefusalReason,
    /// The most members that any attempt found room for.
    pub members_placed: u32,
}

impl Refusal {
    /// Whether waiting cannot help unless the cluster itself changes.
    pub const fn is_never(&self) -> bool {
        matches!(self.reason, RefusalReason::Never | RefusalReason::NoNodeHasLabel)
    }
}

pub(super) const fn gang_len(capacity: &Capacity) -> usize {
    if capacity.members < GANG_MAX { capacity.members } else { GANG_MAX }
}

tables! {
    /// The settings, caches and scratch space of planning.
    pub(crate) struct Placer<'a>(capacity: &Capacity) {
        pub unpacker: Unpacker<'a> = capacity,
        pub search: Search<'a> = capacity,
        pub ledger: Ledger<'a> = capacity,
        pub(super) evictor: Evictor<'a> = capacity,
        pub offer: Offer<'a> = &capacity.of_rounds(),
        /// For each resource, how much more than its least a member may take.
        pub allowance: Column<'a, u64> = capacity.of_rounds().resources,
        pub(super) groups: Stack<'a, Group> = gang_len(capacity),
        pub(super) menus: Menus<'a> = capacity,
        pub(super) seats: Seats<'a> = capacity,
        pub(super) arranger: Arranger<'a> = capacity,
        pub(super) verdicts: Verdicts<'a> = capacity,
pub(super) packer: Packer<'a> = &with_levels(capacity),
        ;
        pub rules: Rules,
    }
}

impl Placer<'_> {
    /// Takes over all that another's answers depend on. Caches start empty.
    pub fn inherit(&mut self, source: &Placer<'_>) -> Result<()> {
        self.rules = source.rules;
        (self.search.score, self.search.scalar_only) =
            (source.search.score, source.search.scalar_only);
        self.search.scorer.learner.copy_from(&source.search.scorer.learner)
    }

    /// The test of [`FairnessTest::Shares`], on a queue's plan from a mark on.
    pub fn brings_shares_nearer(
        &mut self,
        state: &State<'_>,
        queue: u32,
        rows: &PlanBuffer<'_>,
        planned: Mark,
    ) -> Result<bool> {
        let plan = (queue, rows.grants.since(planned.grants), rows.victims.since(planned.victims));
        self.evictor.terms.brings_shares_nearer((state, &self.ledger), plan, &self.rules)
    }

    /// Call once for each job that comes, when it is in the cluster.
    #[inline(always)]
    pub fn note_job(&mut self, state: &State<'_>, request: u32) -> Result<()> {
        let Search { scorer, pins, score, scalar_only, .. } = &mut self.search;
        // A cluster for one node has no tables to learn in.
        if *score != Score::Learned || state.nodes.keys.len() <= 1 {
            return Ok(());
        }
        scorer.learner.learn(state, (&mut self.unpacker, pins), request, !*scalar_only)
    }
}

/// What is to be placed.
#[derive(Clone, Copy)]
pub(crate) struct Task {
    pub job: Job,
    pub now: u64,
    /// A running gang, and how many members to add to it.
    pub growth: Option<(u32, u32)>,
    /// Whether it is a round's. The job then counts as its queue's demand already, and its search
    /// for victims counts on the room of members that are exiting.
    pub is_waiting: bool,
    /// Whether jobs of its own priority may yield to it.
    pub evicts_equals: bool,
    /// Whether only the members in the placer's offer may yield.
    pub offered_only: bool,
    /// A score in place of the cluster's.
    pub score: Option<Score>,
    pub extent: Extent,
    /// Whether its members keep to the placer's allowance.
    pub has_allowance: bool,
}

impl Task {
    /// A job that is not in the cluster.
    pub fn new(job: &Job, now: u64) -> Self {
        Self {
            job: *job,
            now,
            growth: None,
            is_waiting: false,
            evicts_equals: true,
            offered_only: false,
            score: None,
            extent: Extent::Preferred,
            has_allowance: false,
        }
    }

    /// Who may yield to it.
    pub(super) fn eligibility<'e, 'h>(
        &'e self,
        reach: Reach,
        offer: &'e Offer<'e>,
        rules: &Rules,
        options: &'e mut PlanOptions<'h>,
    ) -> Eligibility<'e, 'h> {
        Eligibility {
            reach,
            displacer: &self.job,
            offer: self.offered_only.then_some(offer),
            now: self.now,
            run_min_ticks: rules.run_min_ticks,
            judge: options.judge.as_deref_mut(),
        }
    }
}

/// How domains bear on a plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    /// At most as the groups of unlike members.
    None,
    /// They settle the ties of one member's score.
    Lone,
    /// Like members take the cheapest of them.
    Gang,
}

/// One plan in the making. Its rows stay in the buffer when it is dropped.
pub(crate) struct Planner<'p, 'a, 'b, 'h> {
    pub(super) trial: Trial<'p, 'a, 'b>,
    pub(super) placer: &'p mut Placer<'a>,
    pub(super) options: &'p mut PlanOptions<'h>,
    pub(super) task: Task,
    /// The number of members to place.
    pub(super) size: u32,
    pub(super) grouping: Option<Grouping>,
    pub(super) packing: Packing,
    /// Whether the job has a topology of its own. Without one, it prefers the narrowest label.
    pub(super) has_topology: bool,
    pub(super) rules: Closeness,
    pub(super) is_elastic: bool,
    /// The most members that any attempt has placed.
    pub(super) members_placed: u32,
    /// Where the next search for victims starts, when it looks at only part of the cluster.
    pub(super) window_start: u32,
    /// Whether the attempt in progress evicts on the strength of its queue's guarantee.
    pub(super) claims_a_guarantee: bool,
    /// Whether a member found no room in a domain whose slots had promised it some.
    pub(super) ran_short: bool,
}

impl<'p, 'a, 'b, 'h> Planner<'p, 'a, 'b, 'h> {
    /// The task's job must have been checked.
    #[inline(always)]
    pub fn new(
        state: &'p mut State<'a>,
        placer: &'p mut Placer<'a>,
        rows: &'p mut PlanBuffer<'b>,
        options: &'p mut PlanOptions<'h>,
        task: Task,
    ) -> Result<Self> {
        let request = *state.requests.rows.at(task.job.request.slot())?;
        let size = task.growth.map_or(request.size, |(_, more)| more);
        if size as usize > placer.groups.capacity() {
            return Err(Error::MembersFull);
        }
        placer.search.scope.limit_to(state, options.only)?;
        let Search { scorer, pins, score, .. } = &mut placer.search;
        if task.score.unwrap_or(*score) == Score::Learned {
            scorer.learner.focus_on(
                state,
                (&mut placer.unpacker, pins),
                task.job.request.slot(),
            )?;
        }
        let (slot, mut rules) = (task.job.request.slot(), request.identity.closeness);
        let (grouping, has_topology, mut packing) =
            (Grouping::of(state, slot)?, rules.is_set(), Packing::None);
        if has_topology || !state.levels.labels.is_empty() {
            placer.search.scope.tree.refresh(state)?;
            rules.preferred =
                if has_topology { rules.preferred } else { state.levels.node_depth() - 1 };
            if request.size == 1 && task.growth.is_none() && !has_topology {
                packing = Packing::Lone;
            } else if state.like_members(slot).is_ok() {
                packing = Packing::Gang;
            }
        }
        let trial = Trial::new(state, rows, request.identity.one_per_node.is_set());
        Ok(Self {
            trial,
            placer,
            options,
            task,
            size,
            grouping,
            packing,
            has_topology,
            rules,
            is_elastic: request.elastic.is_set(),
            members_placed: 0,
            window_start: 0,
            claims_a_guarantee: false,
            ran_short: false,
        })
    }

    /// Plans with all that the options allow, or says why not.
    #[inline]
    pub fn plan(&mut self) -> Result<Result<(), Refusal>> {
        if self.plan_in_free_room()? {
            return Ok(Ok(()));
        }
        let reason = match self.never()? {
            Some(reason) => reason,
            None if self.options.never_evict => RefusalReason::NotNow,
            None => match self.plan_with_evictions()? {
                Ok(()) => return Ok(Ok(())),
                Err(Failure::NoRoom) if !self.only_fairness_forbids()? => RefusalReason::NotNow,
                Err(_) => RefusalReason::NotFair,
            },
        };
        Ok(Err(Refusal { reason, members_placed: self.members_placed }))
    }

    pub(super) fn first_attempt(&self) -> Attempt {
        Attempt {
            score: self.task.score.unwrap_or(self.placer.search.score),
            extent: if self.is_elastic { self.task.extent } else { Extent::Preferred },
            largest_first: false,
            reach: None,
            ranking: self.placer.rules.ranking,
            test: None,
            is_probe: false,
            by_domains: false,
        }
    }

    #[inline]
    pub fn plan_in_free_room(&mut self) -> Result<bool> {
        let (attempt, request) = (self.first_attempt(), self.task.job.request.slot());
        if self.trial.state.requests.rows.at(request)?.identity.form != Form::GANG {
            // One member has no other to make way for, so it need not be applied.
            return self.write_in_free_room(request, 0, &attempt);
        }
        if self.packing == Packing::Gang {
            let is_planned = self.plan_by_domains()?;
            if is_planned || !self.has_other_ways()? {
                return Ok(is_planned);
            }
        }
        if self.attempt(&attempt)?.is_ok() {
            return Ok(true);
        }
        // Members that took their preferred amounts may have left none for the rest.
        let frugal = Attempt { extent: Extent::Minimum, ..attempt };
        if self.is_elastic && self.members_placed > 0 && self.attempt(&frugal)?.is_ok() {
            return Ok(true);
        }
        // What a round's first fit cannot arrange would never start, so it always tries its best.
        if !(self.placer.rules.retry || self.task.score.is_some()) || self.members_placed == 0 {
            return Ok(false);
        }
        let largest_first = Attempt { largest_first: true, ..frugal };
        Ok((self.placer.groups.len() > 1 && self.attempt(&largest_first)?.is_ok())
            || self.arrange()?)
    }

    #[inline(never)]
    fn plan_by_domains(&mut self) -> Result<bool> {
        let first = Attempt { by_domains: true, ..self.first_attempt() };
        let is_generous = self.is_elastic && first.extent == Extent::Preferred;
        if self.attempt(&first)?.is_ok() {
            return Ok(true);
        }
        let frugal = Attempt { extent: Extent::Minimum, ..first };
        if !self.has_topology || (is_generous && self.attempt(&frugal)?.is_ok()) {
            return Ok(self.has_topology);
        }
        // Slots are counted with the tightest shared devices, and another score may choose others.
        let unscored = Attempt { score: Score::FirstFit, ..frugal };
        Ok(first.score == Score::Learned && self.ran_short && self.attempt(&unscored)?.is_ok())
    }

    /// Whether like members that slots leave no room for might yet be placed one at a time.
    fn has_other_ways(&self) -> Result<bool> {
        let state = &*self.trial.state;
        let member = state.like_members(self.task.job.request.slot())?;
        let demand = state.resources.rows.iter().zip(state.requests.demand.line(member)?);
        let has_choices = state.alternative(member, 1)?.is_some()
            || demand.into_iter().any(|(row, &each)| each > 0 && row.spec.kind.is_pool());
        let has_groups = matches!(self.grouping, Some(Grouping::Depth(_)));
        Ok(!self.has_topology || (has_choices && has_groups && !self.rules.has_quotas()))
    }

    /// Whether evictions and explanations go by domains.
    pub(super) fn is_bound_to_domains(&self) -> bool {
        self.packing == Packing::Gang && self.has_topology
    }

    /// Who may yield, from the gentlest on, leaving out any that would add nobody.
    fn reaches(&self) -> impl Iterator<Item = Reach> + use<> {
        let (yielding, gangs_yield) =
            (self.trial.state.jobs.yielding, self.placer.rules.gangs_yield);
        let spare_members = gangs_yield && yielding.malleable > 0;
        let reach = |lone_jobs, whole_gangs| Reach { spare_members, lone_jobs, whole_gangs };
        let whole_gangs = gangs_yield && yielding.in_gangs > 0;
        [
            spare_members.then(|| reach(false, false)),
            (yielding.lone > 0).then(|| reach(true, false)),
            whole_gangs.then(|| reach(true, true)),
        ]
        .into_iter()
        .flatten()
    }

    /// The members to place, as a request and a number of copies of it.
    fn wanted(&self) -> Result<Part> {
        let request = self.task.job.request.slot();
        Ok(match self.task.growth {
            Some((_, count)) => {
                Part { request: self.trial.state.like_members(request)?, count, speed: 1.0 }
            }
            None => Part { request, count: 1, speed: 1.0 },
        })
    }

    /// Works the standings out, and returns the test that equal priorities yield under, or `None`
    /// if it is plain already that none can.
    pub fn weigh_queues(&mut self) -> Result<Option<FairnessTest>> {
        let (state, Job { queue, priority, request, .. }) = (&*self.trial.state, self.task.job);
        let (wanted, Placer { ledger, rules, .. }) = (self.wanted()?, &mut *self.placer);
        ledger.refresh(
            state,
            (!self.task.is_waiting).then_some((queue.slot(), wanted.request, wanted.count)),
        )?;
        if rules.test == FairnessTest::Shares {
            let least = state.requests.least.line(request.slot())?.iter();
            let least = least.map(|&each| (each as u64).saturating_mul(self.size.into()));
            let held = state.queues.allocation(queue.slot())?;
            let after = least.clone().zip(held).map(|(least, held)| least.saturating_add(held));
            let own = ledger.standings.at(queue.slot())?;
            // Its own victims may bring the queue back within its share, if it has any to gain.
            if cost_in(state, after) > own.share
                && !(own.cost < own.share
                    && cost_in(state, least) <= own.share
                    && state.could_yield_below(queue.slot(), priority))
            {
                return Ok(None);
            }
        }
        let mut others = (0..state.queues.rows.end()).zip(ledger.standings.iter());
        let may_yield = others.any(|(slot, other)| {
            (rules.test != FairnessTest::Shares || other.cost > other.share)
                && slot != queue.slot()
                && state.queues.rows.is_live(slot)
                && state.queues.is_leaf(slot)
        });
        Ok(may_yield.then_some(rules.test))
    }

    pub fn plan_with_evictions(&mut self) -> Result<Result<(), Failure>> {
        if self.reaches().next().is_none() {
            return Ok(Err(Failure::NoRoom));
        }
        let test = self.weigh_queues()?.filter(|_| self.task.evicts_equals);
        if self.task.evicts_equals
            && self.trial.state.queues.has_guarantees()
            && self.evict_by_guarantee()?
        {
            return Ok(Ok(()));
        }
        let outcome = self.evict_under(test)?;
        // A plan that evicts only lower priorities needs no test.
        if outcome == Err(Failure::Unfair)
            && test == Some(FairnessTest::Shares)
            && self.evict_under(None)?.is_ok()
        {
            return Ok(Ok(()));
        }
        Ok(outcome)
    }

    fn evict_by_guarantee(&mut self) -> Result<bool> {
        let (Part { request, count, .. }, ledger) = (self.wanted()?, &mut self.placer.ledger);
        ledger.find_covered(self.trial.state)?;
        let demand = self.trial.state.requests.demand.line(request)?.iter();
        let demand = demand.map(|&each| (each as u64).saturating_mul(count.into()));
        self.claims_a_guarantee =
            ledger.guarantees(self.trial.state, self.task.job.queue.slot(), demand)?;
        let is_planned =
            self.claims_a_guarantee && self.evict_under(Some(FairnessTest::Always))?.is_ok();
        self.claims_a_guarantee = false;
        Ok(is_planned)
    }

    fn evict_under(&mut self, test: Option<FairnessTest>) -> Result<Result<(), Failure>> {
        // `any_below` may be out of date, so it spares only attempts that could place no member.
        let may_outrank = self.trial.state.jobs.yielding.any_below(self.task.job.priority);
        if test.is_none() && !may_outrank && self.members_placed == 0 {
            return Ok(Err(Failure::NoRoom));
        }
        let extent = if self.is_elastic { Extent::Minimum } else { Extent::Preferred };
        let mut worst = Failure::NoRoom;
        if self.is_bound_to_domains() {
            // Shrinking still goes first, but lone jobs and whole gangs are weighed together.
            let gentlest = self.reaches().next().filter(|it| !it.lone_jobs);
            for reach in [gentlest, self.reaches().last().filter(|it| it.lone_jobs)] {
                let attempt =
                    Attempt { reach, test, extent, by_domains: true, ..self.first_attempt() };
                match reach.map(|_| self.attempt(&attempt)).transpose()? {
                    Some(Ok(())) => return Ok(Ok(())),
                    Some(Err(failure)) => worst = worst.max(failure),
                    None => {}
                }
            }
            if !self.has_other_ways()? {
                return Ok(Err(worst));
            }
        }
        for reach in self.reaches() {
            let first = Attempt { reach: Some(reach), test, extent, ..self.first_attempt() };
            let as_armada =
                Attempt { ranking: Ranking::LeastImpact, score: Score::FirstFit, ..first };
            let attempts = [first, as_armada, Attempt { largest_first: true, ..first }];
            for (number, attempt) in attempts.iter().enumerate() {
                let retries = self.placer.rules.retry && self.members_placed > 0;
                let is_new = match number {
                    0 => true,
                    1 => retries && self.size > 1 && *attempt != first,
                    _ => retries && self.placer.groups.len() > 1,
                };
                match is_new.then(|| self.attempt(attempt)).transpose()? {
                    Some(Ok(())) => return Ok(Ok(())),
                    Some(Err(failure)) => worst = worst.max(failure),
                    None => {}
                }
            }
        }
        Ok(Err(worst))
    }

    /// Whether the job would have been placed if other queues yielded whatever their shares.
    fn only_fairness_forbids(&mut self) -> Result<bool> {
        let has_rivals = self.trial.state.queues.rows.len() > 1
            && self.placer.rules.test == FairnessTest::Shares;
        let Some(reach) = self.reaches().last().filter(|_| has_rivals) else { return Ok(false) };
        let (test, extent, placed) =
            (Some(FairnessTest::Always), Extent::Minimum, self.members_placed);
        let outcome = self.attempt(&Attempt {
            reach: Some(reach),
            test,
            extent,
            is_probe: true,
            by_domains: self.is_bound_to_domains(),
            ..self.first_attempt()
        })?;
        self.members_placed = placed;
        self.trial.reset()?;
        Ok(outcome.is_ok())
    }
}
