//! Finding a blocked job's earliest start, and the nodes for it.

use super::{Pass, Rounds};
use crate::backlog::{Order, for_each_way, serving_any};
use crate::calendar::{NEVER, Span, Wanted, duration, planned_duration};
use crate::matching::{Extent, Fit, Gauge, Tightest, assign_free, for_each_grant_on, serving};
use crate::placement::{Grouping, Placer, PlanOptions, Planner, Score, Task};
use crate::state::{BLOCK, Capacity, MemberRow, NodeId, Part, Place, Placement, State, Trial};
use crate::storage::{Heap, SlotSet, Stack, ones, tables};
use crate::{Error, Result};

/// For a job up to this size, a search without the caches is cheaper than their catching up.
const UNCACHED_MEMBERS_MAX: u32 = 64;

tables! {
    /// The nodes that a plan is made on.
    pub(super) struct Shortlist<'a>(capacity: &Capacity) {
        nodes: Stack<'a, NodeId> = capacity.nodes,
        /// For each node that might serve, whether it goes last, its key and its slot.
        by_key: Heap<'a, [u64; 3]> = capacity.nodes,
        seen: SlotSet<'a> = capacity.nodes,
    }
}

impl Shortlist<'_> {
    fn push(&mut self, state: &State<'_>, node: u32) -> Result<()> {
        self.nodes.push(state.nodes.rows.id(node)?).ok_or(Error::Internal)
    }

    /// Lists the nodes that have been seen, by slot.
    fn list_seen(&mut self, state: &State<'_>) -> Result<&[NodeId]> {
        self.nodes.clear();
        for block in 0..state.nodes.block_count() {
            ones(self.seen.mask(block))
                .try_for_each(|lane| self.push(state, block * BLOCK + lane))?;
        }
        Ok(&self.nodes)
    }

    pub fn nodes_of<'m>(
        &mut self,
        state: &State<'_>,
        mut seats: impl Iterator<Item = &'m MemberRow>,
    ) -> Result<&[NodeId]> {
        self.seen.clear()?;
        seats.try_for_each(|seat| self.seen.insert(seat.node).map(drop))?;
        self.list_seen(state)
    }
}

/// Each block of the nodes that are not drained.
#[inline(always)]
fn open_blocks<'s>(state: &'s State<'_>) -> impl Iterator<Item = (u32, u64)> + Clone + use<'s> {
    (0..state.nodes.block_count())
        .zip(state.nodes.blocks.iter().map(|sets| sets.live & !sets.drained))
}

impl Pass<'_, '_, '_, '_> {
    /// [`Self::plan_earliest`] for a job whose turn it is not.
    pub(super) fn plan_booking(&mut self, job: u32, before: u64) -> Result<Option<Span>> {
        self.as_seen_by(job, |pass| pass.plan_earliest(job, before))
    }

    /// Plans a job's minimums by first fit, at the first time before `before` at which they fit for
    /// its whole limit. That is now, or a time at which something ends.
    pub(super) fn plan_earliest(&mut self, job: u32, before: u64) -> Result<Option<Span>> {
        let (mut starts, planned) = (Span { start: self.state.now, end: before }, self.rows.mark());
        let mut task = self.first_fit(job)?;
        while let Some(time) = self.lower_bound(job, starts)? {
            if let Some(span) = self.plan_at(job, task, time)? {
                let Some(excess) = self.excess_of_plan(job, planned, NEVER)? else {
                    return Ok(Some(span));
                };
                self.rows.truncate(planned);
                let Some(thrifty) = self.within(job, task, (excess, Some(NEVER)))? else {
                    return Ok(None);
                };
                (task, starts.start) = (thrifty, time);
                continue;
            }
            let expiry = self.rounds.avoidance.expiry_after(self.state, job, time)?;
            starts.start =
                self.rounds.calendar.next_event(self.state, time)?.min(expiry.unwrap_or(NEVER));
        }
        Ok(None)
    }

    pub(super) fn first_fit(&self, job: u32) -> Result<Task> {
        Ok(Task { extent: Extent::Minimum, score: Some(Score::FirstFit), ..self.task(job)? })
    }

    /// The first start that counting members does not rule out, in any group.
    fn lower_bound(&mut self, job: u32, mut starts: Span) -> Result<Option<u64>> {
        let request = self.state.jobs.rows.at(job)?.request();
        let Some(grouping) = Grouping::of(self.state, request)? else {
            self.placer.search.scope.limit_to(self.state, None)?;
            return self.lower_bound_in_scope(job, starts);
        };
        let has_quotas = self.state.closeness(request)?.has_quotas();
        if has_quotas
            && self.rounds.backlog.natures.known(request)?.is_regular()
            && self.state.nodes.rows.end() > 1
        {
            self.placer.search.scope.limit_to(self.state, None)?;
            let Some(start) = self.lower_bound_in_scope(job, starts)? else { return Ok(None) };
            return self.lower_bound_under_quotas(job, Span { start, ..starts });
        }
        let (mut first, mut value) = (None, 0);
        self.placer.search.scope.limit_to(self.state, None)?;
        self.placer.search.scope.group_by(self.state, grouping)?;
        while let Some(next) = self.placer.search.scope.value_after(value) {
            self.placer.search.scope.enter_group(Some(next))?;
            first = self.lower_bound_in_scope(job, starts)?.or(first);
            (starts.end, value) = (first.unwrap_or(starts.end), next);
        }
        Ok(first)
    }

    /// The same for a regular gang with segments or a spread, for which most members' room is of no use.
    fn lower_bound_under_quotas(&mut self, job: u32, mut starts: Span) -> Result<Option<u64>> {
        let (ticks, state) = (self.shortest_run(job)?, &*self.state);
        let (gang, access) = state.jobs.rows.at(job).map(|it| (it.request(), it.spec.access))?;
        let (slot, row) = (state.like_members(gang)?, state.requests.rows.at(gang)?);
        let (count, per_node) = (row.size, row.identity.per_node(row.size));
        loop {
            let (mut counter, unpacker, _) = self.placer.counter(state, gang)?;
            let request = &unpacker.open(state, slot)?;
            let wanted = &Wanted { slot, request, figures: &[], count, per_node, ticks, access };
            let (within, raise) =
                ((starts, open_blocks(state)), |node, slots| counter.raise(node, slots));
            match self.rounds.calendar.first_with_enough(state, wanted, within, raise)? {
                Some((start, false)) if start > starts.start => starts.start = start,
                found => return Ok(found.map(|(start, _)| start)),
            }
        }
    }

    fn lower_bound_in_scope(&mut self, job: u32, mut starts: Span) -> Result<Option<u64>> {
        let (state, Placer { search, unpacker, .. }) = (&*self.state, &mut *self.placer);
        let (spec, scope) = (&state.jobs.rows.at(job)?.spec, &search.scope);
        let per_node = state.requests.rows.at(spec.request)?.identity.per_node(u32::MAX);
        let blocks = (0..scope.block_count(state)).map(|place| scope.block(place));
        let blocks = blocks.map(|block| (block, scope.open(state, block).unwrap_or(0)));
        let shortest = duration(spec.time_limit, state.requests.rows.at(spec.request)?.top_speed);
        if let Some(once) = state.once_of(spec.request)? {
            let request = &unpacker.open(state, once)?;
            let wanted = &Wanted::one(once, request, shortest, spec.access);
            starts.start = self.rounds.calendar.earliest_in_pools(state, wanted, starts)?;
            if starts.start >= starts.end {
                return Ok(None);
            }
        }
        let mut groups = state.members_of(spec.request)?;
        while let Some(group) = groups.next(state)? {
            // One of the ways must hold at least its even part of the members.
            let (mut ways, mut first) = (state.alternatives_of(group.request)?, None);
            let count = group.count.div_ceil(ways.len().max(1));
            while let Some(way) = ways.next(state)? {
                let (request, ticks) = (
                    &unpacker.open(state, way.request)?,
                    duration(spec.time_limit, way.speed).max(shortest),
                );
                let wanted = Wanted {
                    slot: way.request,
                    request,
                    figures: &[],
                    count,
                    per_node,
                    ticks,
                    access: spec.access,
                };
                let own = Span { end: first.unwrap_or(starts.end), ..starts };
                first =
                    self.rounds.calendar.earliest(state, &wanted, own, blocks.clone())?.or(first);
            }
            let Some(first) = first else { return Ok(None) };
            starts.start = first;
        }
        Ok(Some(starts.start))
    }

    /// Plans at a time. If the plan runs more slowly than was allowed for, it plans again.
    fn plan_at(&mut self, job: u32, task: Task, time: u64) -> Result<Option<Span>> {
        let (mut ticks, planned, row) =
            (self.shortest_run(job)?, self.rows.mark(), *self.state.jobs.rows.at(job)?);
        if self.rounds.backlog.natures.known(row.request())?.is_countable()
            && !task.has_allowance
            && self.state.levels.labels.is_empty()
        {
            return Ok(self.fill_nodes(job, time, ticks)?.then_some(Span::lasting(time, ticks)));
        }
        loop {
            self.list_nodes_for(job, time, ticks)?;
            if !self
                .plan_on_shortlist(Task { now: time, ..task }, Some(Span::lasting(time, ticks)))?
            {
                return Ok(None);
            }
            let own = planned_duration(row.spec.time_limit, self.rows.since(planned).placements);
            if own <= ticks {
                return Ok(Some(Span::lasting(time, own)));
            }
            self.rows.truncate(planned);
            ticks = own;
        }
    }

    /// Plans a countable job by filling one node after another. A gang first takes the nodes that
    /// were already waiting for it, which leaves those that have just come free for later jobs. Under
    /// the multifactor order it takes them in turn, as Slurm does.
    fn fill_nodes(&mut self, job: u32, time: u64, ticks: u64) -> Result<bool> {
        let is_in_turn = self.rounds.settings.order == Order::Multifactor;
        let Rounds { calendar, shortlist, avoidance, .. } = &mut *self.rounds;
        let (trial, span) =
            (&mut Trial::new(self.state, self.rows, false), Span::lasting(time, ticks));
        let spec = trial.state.jobs.rows.at(job)?.spec;
        let Part { request: slot, count, .. } =
            trial.state.members_of(spec.request)?.next(trial.state)?.ok_or(Error::Internal)?;
        let per_node = trial.state.requests.rows.at(spec.request)?.identity.per_node(count);
        let request = &self.placer.unpacker.open(trial.state, slot)?;
        let (wanted, state) = (
            &Wanted { slot, request, figures: &[], count, per_node, ticks, access: spec.access },
            &*trial.state,
        );
        shortlist.by_key.clear();
        calendar.for_each_hopeful(state, wanted, time, open_blocks(state), |node| {
            shortlist
                .by_key
                .push([0, *state.nodes.keys.at(node)?, node.into()])
                .ok_or(Error::Internal)
        })?;
        trial.mute();
        let mut member = 0;
        while let Some([is_late, key, node]) = shortlist.by_key.least().filter(|_| member < count) {
            if is_late == 0
                && count > 1
                && !is_in_turn
                && calendar.has_event_at(node as u32, time)?
            {
                shortlist.by_key.replace_least([1, key, node]);
                continue;
            }
            shortlist.by_key.remove_least();
            let node = node as u32;
            let copies = calendar.copies_during(
                trial.state,
                node,
                wanted,
                (time, per_node.min(count - member)),
            )?;
            let copies = if avoidance.avoids(trial.state, job, node, time)? { 0 } else { copies };
            // Only a choice of devices needs to see the room.
            let has_devices = copies > 0 && !request.needs.is_empty();
            if has_devices {
                calendar.project(trial, node, Some(span), spec.access)?;
            }
            for member in member..member + copies {
                let (state, rows, terms) =
                    (&*trial.state, &mut *trial.rows, (Extent::Minimum, u64::MAX));
                let (devices, first_grant) = (
                    assign_free(state.view(node), request.needs, terms, &Tightest)?,
                    rows.grants.len(),
                );
                for_each_grant_on(
                    state,
                    node,
                    request,
                    (&Fit::floating(devices.ok_or(Error::Internal)?), Extent::Minimum),
                    |grant| rows.push_grant(grant),
                )?;
                rows.push_placement(
                    Placement { job_key: spec.key, member, ..state.placement_on(node, slot)? },
                    first_grant,
                )?;
                if has_devices && copies > 1 {
                    trial.set_seated(trial.placements().end.wrapping_sub(1), true)?;
                }
            }
            member += copies;
        }
        if member < count {
            trial.reset()?;
        }
        Ok(member == count)
    }

    /// Lists the nodes that have room for a member for some ticks from a time.
    fn list_nodes_for(&mut self, job: u32, time: u64, ticks: u64) -> Result<()> {
        let (state, Rounds { calendar, shortlist, avoidance, .. }) =
            (&*self.state, &mut *self.rounds);
        let row = state.jobs.rows.at(job)?;
        shortlist.seen.clear()?;
        for_each_way(state, &mut self.placer.unpacker, row.request(), |slot, request| {
            let wanted = &Wanted::one(slot, request, ticks, row.spec.access);
            shortlist.nodes.clear();
            calendar.for_each_hopeful(state, wanted, time, open_blocks(state), |node| {
                shortlist.push(state, node)
            })?;
            for node in shortlist.nodes.iter().map(|id| id.slot()) {
                if calendar.copies_during(state, node, wanted, (time, 1))? > 0
                    && !avoidance.avoids(state, job, node, time)?
                {
                    shortlist.seen.insert(node)?;
                }
            }
            Ok(())
        })
    }

    /// Plans on the listed nodes, in the room of a span or with `None` as if nothing ran.
    fn plan_on_shortlist(&mut self, task: Task, span: Option<Span>) -> Result<bool> {
        let Rounds { calendar, shortlist, .. } = &mut *self.rounds;
        let trial = &mut Trial::new(self.state, self.rows, false);
        if trial.state.requests.rows.at(task.job.request.slot())?.size <= UNCACHED_MEMBERS_MAX {
            trial.mute();
        }
        let nodes = shortlist.list_seen(trial.state)?;
        nodes
            .iter()
            .try_for_each(|node| calendar.project(trial, node.slot(), span, task.job.access))?;
        calendar.project_pools(trial, span, task.job.access)?;
        let options = &mut PlanOptions { only: Some(nodes), ..PlanOptions::default() };
        Planner::new(trial.state, self.placer, trial.rows, options, task)?.plan_in_free_room()
    }

    /// Plans on the nodes that are not drained, as if nothing ran.
    pub(super) fn plan_on_empty_nodes(&mut self, task: Task) -> Result<bool> {
        let (state, seen) = (&*self.state, &mut self.rounds.shortlist.seen);
        seen.clear()?;
        for nodes @ (block, _) in open_blocks(state) {
            ones(serving_any(state, &mut self.placer.unpacker, task.job.request.slot(), nodes)?)
                .try_for_each(|lane| seen.insert(block * BLOCK + lane).map(drop))?;
        }
        self.plan_on_shortlist(task, None)
    }

    /// Whether a job could not start even if nothing ran: for want of nodes that are not drained,
    /// or because it is above a cap by itself.
    #[inline(always)]
    pub(super) fn is_hopeless(&mut self, job: u32) -> Result<bool> {
        Ok(!self.could_run(job)? || self.excess_alone(job)?.is_some())
    }

    #[inline(always)]
    pub(super) fn could_run(&mut self, job: u32) -> Result<bool> {
        let request = self.state.jobs.rows.at(job)?.request();
        let nature =
            self.rounds.backlog.natures.of(self.state, &mut self.placer.unpacker, request)?;
        if let Some(known) = nature.could_run() {
            return Ok(known);
        }
        let is_countable = nature.is_countable();
        let could_run = self.fits_empty_nodes(job, is_countable)?;
        self.rounds
            .backlog
            .natures
            .of(self.state, &mut self.placer.unpacker, request)?
            .judge(could_run);
        Ok(could_run)
    }

    #[inline(never)]
    fn fits_empty_nodes(&mut self, job: u32, is_countable: bool) -> Result<bool> {
        let (state, shortlist, planned) =
            (&*self.state, &mut self.rounds.shortlist, self.rows.mark());
        let (request, mut copies) = (state.jobs.rows.at(job)?.request(), 0);
        let own = state.requests.rows.at(request)?;
        let (is_counted, per_node) = (
            is_countable || (own.size == 1 && Grouping::of(state, request)?.is_none()),
            own.identity.per_node(own.size),
        );
        shortlist.seen.clear()?;
        for_each_way(state, &mut self.placer.unpacker, request, |_, way| {
            for (block, open) in open_blocks(state) {
                for node in ones(if is_counted && copies >= own.size {
                    0
                } else {
                    serving(state, way, block, open)?
                }) {
                    let node = block * BLOCK + node;
                    shortlist.seen.insert(node)?;
                    let own = Gauge::new(state, node, way, &[])?
                        .copies(per_node, |cell| state.empty_room(Place::of(node), cell));
                    copies = copies.saturating_add(own);
                }
            }
            Ok(())
        })?;
        let mut pools = state.requests.least.line(request)?.iter().zip(state.resources.rows.iter());
        let has_pools = pools.all(|(&each, row)| {
            !row.spec.kind.is_pool()
                || (each as u64).saturating_mul(own.size.into()) <= row.spec.total
        });
        if is_counted || copies < own.size {
            return Ok(has_pools && !state.once_is_too_large(request)? && copies >= own.size);
        }
        let fits = self.plan_on_shortlist(self.first_fit(job)?, None);
        self.rows.truncate(planned);
        fits
    }
}
