//! One attempt at placing all of a job's members, one after another.

use bytemuck::{Pod, Zeroable};

use super::DomainRoom;
use super::menus::Item;
use super::planner::{Packing, Planner};
use super::scope::Grouping;
use super::score::Score;
use super::search::Query;
use crate::fairness::cost_in;
use crate::matching::{Basis, Causes, Extent, fit, for_each_grant_on, lacks_a_pool, short_pools};
use crate::preemption::{FairnessTest, Ranking, Reach};
use crate::state::{Label, Part, Placement, Request, ResourceKind};
use crate::storage::sort_by;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Attempt {
    pub score: Score,
    pub extent: Extent,
    pub largest_first: bool,
    /// Who may be made to yield, if anyone.
    pub reach: Option<Reach>,
    pub ranking: Ranking,
    /// The test that equal priorities yield under; `None` if they do not.
    pub test: Option<FairnessTest>,
    /// Whether it only asks if there is room, so that a lone job may take the first that it finds.
    pub is_probe: bool,
    /// Whether like members are placed in the cheapest domains, rather than one at a time.
    pub by_domains: bool,
}

impl Attempt {
    #[inline(always)]
    pub fn query<'q>(&self, slot: u32, request: &'q Request<'q>) -> Query<'q> {
        Query { slot, request, score: self.score, extent: self.extent, repeats: false, pin: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Failure {
    NoRoom,
    Unfair,
}

/// Like members.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Group {
    pub request: u32,
    pub count: u32,
    pub first_number: u32,
    /// How many the exact search has seated.
    pub seated: u32,
    /// What groups are put in order by: a cost, or in the exact search a number of nodes.
    pub weight: u64,
}

/// One of a member's alternatives, and where it would go.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub part: Part,
    pub alternative: u32,
    pub node: u32,
}

impl Planner<'_, '_, '_, '_> {
    /// Lists the members to place.
    pub(super) fn load_groups(&mut self, largest_first: bool) -> Result<()> {
        let (state, groups) = (&*self.trial.state, &mut self.placer.groups);
        groups.clear();
        let mut first_number =
            self.task.growth.map_or(Ok(0), |(job, _)| state.next_member_number(job))?;
        let mut parts = state.members_of(self.task.job.request.slot())?;
        while let Some(Part { request, count, .. }) = parts.next(state)? {
            let count = self.task.growth.map_or(count, |(_, more)| more);
            let demand = state.requests.demand.line(request)?.iter().map(|&amount| amount as u64);
            let weight = if largest_first { cost_in(state, demand) } else { 0 };
            groups
                .push(Group { request, count, first_number, seated: 0, weight })
                .ok_or(Error::Internal)?;
            first_number = first_number.wrapping_add(count);
        }
        sort_by(groups, |a, b| (b.weight, a.first_number) < (a.weight, b.first_number));
        Ok(())
    }

    pub(super) fn is_one_per_node(&self) -> Result<bool> {
        Ok(self
            .trial
            .state
            .requests
            .rows
            .at(self.task.job.request.slot())?
            .identity
            .one_per_node
            .is_set())
    }

    /// What the listed members are certain to take of a resource between them.
    pub(super) fn least_of(&self, resource: u32) -> Result<i64> {
        self.placer.groups.iter().try_fold(0, |sum, group| {
            let each = self.trial.state.requests.least.at(group.request, resource)?;
            Ok(each.saturating_mul(group.count.into()).saturating_add(sum))
        })
    }

    /// The node of a growing gang's oldest member that stays.
    pub(super) fn first_node(&self) -> Result<Option<u32>> {
        let Some((job, _)) = self.task.growth else { return Ok(None) };
        Ok(self.trial.state.member_rows(job)?.find(|it| it.leaving == 0).map(|it| it.node))
    }

    /// The next group to try: a value of the uniform label, or a required domain unless the attempt
    /// goes `by_domains` itself. Without groups there is one try, with `Some(None)`.
    pub(super) fn value_after(
        &mut self,
        last: Option<Option<u32>>,
        by_domains: bool,
    ) -> Result<Option<Option<u32>>> {
        let grouping = self.grouping.filter(|it| !by_domains || matches!(it, Grouping::Label(_)));
        let Some(grouping) = grouping else { return Ok(last.is_none().then_some(None)) };
        let (first_node, state, scope) =
            (self.first_node()?, &*self.trial.state, &mut self.placer.search.scope);
        scope.group_by(state, grouping)?;
        Ok(match first_node.filter(|_| grouping != Grouping::Depth(0)) {
            // A gang grows where it already is.
            Some(node) => last.is_none().then(|| Some(scope.value_of(state, grouping, node))),
            None => scope.value_after(last.flatten().unwrap_or(0)).map(Some),
        })
    }

    /// Tries each group, and leaves the best plan in the trial.
    pub(super) fn attempt(&mut self, attempt: &Attempt) -> Result<Result<(), Failure>> {
        self.load_groups(attempt.largest_first)?;
        let (mut best, mut worst) = (None, Failure::NoRoom);
        let mut next = self.value_after(None, attempt.by_domains)?;
        while let Some(value) = next {
            next = self.value_after(next, attempt.by_domains)?;
            match self.attempt_within(value, attempt)? {
                Ok(()) => {
                    let victims = self.trial.rows.victims.since(self.trial.start.victims);
                    let price =
                        victims.iter().fold(0, |sum: u64, victim| sum.saturating_add(victim.price));
                    let toll = (price, victims.len(), value);
                    let is_best = best.is_none_or(|best| toll < best);
                    if is_best && (victims.is_empty() || next.is_none()) {
                        return Ok(Ok(()));
                    }
                    best = if is_best { Some(toll) } else { best };
                }
                Err(failure) => worst = worst.max(failure),
            }
        }
        let outcome =
            best.map_or(Ok(Err(worst)), |(_, _, value)| self.attempt_within(value, attempt))?;
        if outcome.is_err() {
            self.trial.reset()?;
        }
        Ok(outcome)
    }

    fn attempt_within(
        &mut self,
        value: Option<u32>,
        attempt: &Attempt,
    ) -> Result<Result<(), Failure>> {
        if let Err((failure, _)) = self.seat_members(value, attempt)? {
            return Ok(Err(failure));
        }
        self.drop_needless_shrinks();
        if self.placer.rules.spare && !self.spare_victims(attempt.score)? {
            return Ok(Err(Failure::NoRoom));
        }
        let (is_tested, state) = (attempt.test == Some(FairnessTest::Shares), &*self.trial.state);
        let (grants, queue) =
            (self.trial.rows.grants.since(self.trial.start.grants), self.task.job.queue.slot());
        let by_share = (is_tested || self.claims_a_guarantee) && self.evicts_for_a_share();
        if by_share
            && !match is_tested {
                true => self.placer.brings_shares_nearer(
                    state,
                    queue,
                    self.trial.rows,
                    self.trial.start,
                )?,
                false => self.placer.ledger.guarantees_grants(state, queue, grants)?,
            }
        {
            return Ok(Err(Failure::Unfair));
        }
        if attempt.largest_first {
            self.sort_by_member()?;
        }
        self.order_by_domains()?;
        // More than the minimum could take the queue past the share that justified the evictions.
        if self.is_elastic
            && attempt.extent == Extent::Minimum
            && self.task.extent == Extent::Preferred
            && !by_share
        {
            self.top_up(attempt.score)?;
        }
        Ok(Ok(()))
    }

    pub(super) fn sort_by_member(&mut self) -> Result<()> {
        let own = self.trial.placements();
        sort_by(self.trial.rows.placements.get_mut(own).ok_or(Error::Internal)?, |a, b| {
            a.member < b.member
        });
        Ok(())
    }

    /// Seats every member, or gives the first request for which there is no room.
    fn seat_members(
        &mut self,
        value: Option<u32>,
        attempt: &Attempt,
    ) -> Result<Result<(), (Failure, u32)>> {
        self.trial.reset()?;
        self.placer.search.scope.enter_group(value)?;
        if attempt.reach.is_some() {
            let (job, placer) = (&self.task.job, &mut *self.placer);
            placer.evictor.terms.open(
                self.trial.state,
                &placer.ledger,
                (job.queue.slot(), job.priority),
                attempt.test,
            )?;
            self.window_start = 0;
        }
        if let Some(once) = self.once()?
            && let Err(failure) = self.free_once(once, attempt)?
        {
            return Ok(Err((failure, once)));
        }
        for index in 0..self.placer.groups.len() {
            let Group { request, count, first_number, .. } = *self.placer.groups.at(index)?;
            let outcome = match attempt.by_domains {
                true => self.seat_by_domains(attempt)?,
                false => self.seat_group((request, count), first_number, attempt)?,
            };
            if let Err(failure) = outcome {
                return Ok(Err((failure, request)));
            }
        }
        Ok(Ok(()))
    }

    /// Seats some like members in the scope, one after another.
    pub(super) fn seat_group(
        &mut self,
        (request, count): (u32, u32),
        first_number: u32,
        attempt: &Attempt,
    ) -> Result<Result<(), Failure>> {
        for number in (0..count).map(|offset| first_number.wrapping_add(offset)) {
            let victims_before = self.trial.rows.victims.len();
            if !self.write_in_free_room(request, number, attempt)?
                && let Err(failure) = self.write_with_victims(request, number, attempt)?
            {
                return Ok(Err(failure));
            }
            let seated = self.trial.placements();
            self.members_placed = self.members_placed.max(seated.len() as u32);
            self.trial.set_seated(seated.end.wrapping_sub(1), true)?;
            if attempt.reach.is_some() {
                let newest = self.trial.rows.placements.last().ok_or(Error::Internal)?;
                self.move_standings(newest.request.slot(), victims_before)?;
            }
        }
        Ok(Ok(()))
    }

    /// The best node with room for a plain request.
    #[inline]
    pub(super) fn search(&mut self, slot: u32, attempt: &Attempt) -> Result<Option<u32>> {
        self.search_pinned(slot, None, attempt)
    }

    #[inline]
    fn search_pinned(
        &mut self,
        slot: u32,
        pin: Option<Label>,
        attempt: &Attempt,
    ) -> Result<Option<u32>> {
        let (state, placer) = (&*self.trial.state, &mut *self.placer);
        let request = &placer.unpacker.open(state, slot)?;
        let query = Query { repeats: self.size > 2, pin, ..attempt.query(slot, request) };
        match &mut self.options.score {
            Some(score) => placer.search.best_by(state, query, self.task.job.key, &mut **score),
            None => placer.search.best(state, query),
        }
    }

    /// Writes a member's rows for the fastest alternative that fits now, the first among equals.
    #[inline]
    pub(super) fn write_in_free_room(
        &mut self,
        request: u32,
        number: u32,
        attempt: &Attempt,
    ) -> Result<bool> {
        let (mut parts, mut best) = (self.trial.state.alternatives_of(request)?, None::<Choice>);
        if self.placer.menus.suits(self.trial.state, parts.len()) && !self.task.has_allowance {
            best = self.choose_from_menu(request, attempt)?;
        } else {
            let mut alternative = 0;
            while let Some(part) = parts.next(self.trial.state)? {
                if best.is_none_or(|best| part.speed > best.part.speed)
                    && let Some(node) = match self.task.has_allowance {
                        true => self.search_within_allowance(request, part.request, attempt)?,
                        false => self.search(part.request, attempt)?,
                    }
                {
                    best = Some(Choice { part, alternative, node });
                }
                alternative += 1;
            }
        }
        let Some(mut choice) = best else { return Ok(false) };
        if self.packing == Packing::Lone {
            choice.node = self.pack(&choice, attempt)?;
        }
        self.write_member(choice, number, attempt).map(|()| true)
    }

    #[inline(never)]
    fn choose_from_menu(&mut self, request: u32, attempt: &Attempt) -> Result<Option<Choice>> {
        let menu = self.placer.menus.open(self.trial.state, &mut self.placer.unpacker, request)?;
        let mut from = menu.start;
        while let Some((place, item)) = self.placer.menus.next(&menu, from)? {
            let (Item { part, alternative, .. }, pin) = (item, menu.pin_of(&item));
            if let Some(node) = self.search_pinned(part.request, pin, attempt)? {
                return Ok(Some(Choice { part, alternative, node }));
            }
            // Only a lack that is the nodes' own lasts until they change.
            let (state, placer) = (&*self.trial.state, &mut *self.placer);
            let request = &placer.unpacker.open(state, part.request)?;
            if pin.is_some()
                && placer.search.scope.serial() == 0
                && !lacks_a_pool(state, request)?
                && short_pools(state, request, ResourceKind::MACHINE_POOL)? == 0
            {
                placer.menus.close(place)?;
            }
            from = place + 1;
        }
        Ok(None)
    }

    #[inline]
    pub(super) fn write_member(
        &mut self,
        choice: Choice,
        number: u32,
        attempt: &Attempt,
    ) -> Result<()> {
        let (state, rows, Choice { part, alternative, node }) =
            (&*self.trial.state, &mut *self.trial.rows, choice);
        let request = self.placer.unpacker.open(state, part.request)?;
        let device_choice = &self.placer.search.scorer.device_choice(attempt.score);
        let found = fit(state, node, &request, (attempt.extent, u64::MAX), device_choice)?
            .ok_or(Error::Internal)?;
        let first_grant = rows.grants.len();
        for_each_grant_on(state, node, &request, (&found, attempt.extent), |grant| {
            rows.push_grant(grant)
        })?;
        self.write_once_for(number)?;
        let (state, rows) = (&*self.trial.state, &mut *self.trial.rows);
        let (job_key, speed) = (self.task.job.key, part.speed);
        rows.push_placement(
            Placement {
                job_key,
                speed,
                member: number,
                alternative,
                ..state.placement_on(node, part.request)?
            },
            first_grant,
        )
    }

    /// Counts what keeps the job out of free room: for a gang, what stops the attempt that gets
    /// furthest. Returns how many members that attempt placed, and what a topology leaves room for.
    pub fn explain(
        &mut self,
        causes: &mut Causes,
        is_never: bool,
    ) -> Result<(u32, Option<DomainRoom>)> {
        let attempt = Attempt { extent: Extent::Minimum, ..self.first_attempt() };
        self.load_groups(false)?;
        if is_never && self.once_is_too_large()? {
            return self.explain_once(Basis::Empty, causes).map(|()| (0, None));
        } else if is_never && let Some(request) = self.member_that_fits_nowhere()? {
            return self.count_causes(request, Basis::Empty, causes).map(|()| (0, None));
        } else if self.is_bound_to_domains()
            && let Some(room) = self.domain_room(is_never)?
        {
            let basis = if is_never { Basis::Empty } else { Basis::Free };
            self.count_causes(self.placer.groups.at(0)?.request, basis, causes)?;
            return Ok((room.members, Some(room)));
        }
        let (mut furthest, mut next) = (None, self.value_after(None, false)?);
        while let Some(value) = next {
            let _ = self.seat_members(value, &attempt)?;
            furthest =
                furthest.max(Some((self.trial.placements().len(), core::cmp::Reverse(value))));
            next = self.value_after(next, false)?;
        }
        let (level, needed) = (self.trial.state.levels.at(self.rules.required), self.size);
        let room = |members| {
            let is_unlike = self.has_topology && self.packing == Packing::None;
            (members, is_unlike.then_some(DomainRoom { level, members, needed, is_cut: false }))
        };
        let Some((placed, core::cmp::Reverse(value))) = furthest else { return Ok(room(0)) };
        let outcome = room(placed as u32);
        match self.seat_members(value, &attempt)? {
            Err((_, once)) if Some(once) == self.once()? => {
                self.explain_once(Basis::Free, causes)?
            }
            Err((_, request)) => self.count_causes(request, Basis::Free, causes)?,
            Ok(()) => {}
        }
        self.trial.reset()?;
        Ok(outcome)
    }

    fn count_causes(&mut self, request: u32, basis: Basis, causes: &mut Causes) -> Result<()> {
        let (state, placer) = (&*self.trial.state, &mut *self.placer);
        let (mut parts, mut alternative) = (state.alternatives_of(request)?, 0);
        while let Some(part) = parts.next(state)? {
            let (request, id) =
                (placer.unpacker.open(state, part.request)?, state.requests.rows.id(part.request)?);
            causes.add(state, (&request, id, alternative), basis, |block| {
                placer.search.scope.allowed(block)
            })?;
            alternative += 1;
        }
        Ok(())
    }
}
