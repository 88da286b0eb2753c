//! Finding victims for a job. The planner is offered the jobs with the least at stake: the fewest
//! that leave room, and twice as many each time that it finds no plan among them.

use super::cap_victims::Holders;
use super::decide::{Cause, Verdict};
use super::patience::Searches;
use super::stakes::{OUTSIDE, Reach, Stake, USUAL_PRECEDENCE};
use super::{Pass, Rounds};
use crate::Result;
use crate::backlog::{Phase, serving_any};
use crate::calendar::{Span, Stay, planned_duration};
use crate::matching::{Basis, Extent, Gauge, block_passing, might_fit, node_passes};
use crate::placement::{Placer, PlanOptions, Planner, Score, Task};
use crate::preemption::{Case, FairnessTest, Verdict as Ruling};
use crate::state::{BLOCK, Mark, Place, State, Trial, Victim, VictimReason};
use crate::storage::{bit, ones};

/// In a cluster that branches, the tree chooses among at least this many offers for a share.
const TREE_OFFERS_MIN: usize = 256;

/// One search for victims.
#[derive(Clone, Copy)]
pub(super) struct Hunt {
    pub job: u32,
    pub reach: Reach,
    /// The caps and limits that hold the job. What counts in them yields first.
    holders: Holders,
    /// Whether it stays off the nodes on which anything is kept during the job's limit.
    shuns_holds: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Catch {
    /// The plan is in the rows.
    Found,
    /// There would be no room even if every offer went.
    Nothing,
    /// There would be, but no plan came of it. Other victims might do.
    Missed,
    /// The plan's victims would lose more than the job's credit.
    TooDear,
    /// The plan would take room that is kept.
    Obstructed,
}

impl Pass<'_, '_, '_, '_> {
    /// For a job that cannot start. A lane's first looks among lower priorities once in a round,
    /// and among its own priority from time to time.
    #[inline(never)]
    pub(super) fn decide_eviction(&mut self, job: u32, mut cause: Cause) -> Result<Verdict> {
        let (backlog, start) = (&self.rounds.backlog, self.rows.mark());
        let old = self.rounds.records.at(job)?.searches;
        if backlog.lane_of(job)?.map(|lane| backlog.first_of(lane)).transpose()? != Some(job) {
            return Ok(Verdict::Sleep(cause, old));
        }
        let (by_priority, for_a_share) =
            (self.may_search_by_priority(job)?, self.may_search_for_a_share(job)?);
        let (mut searches, share_goes_first) =
            (old, self.placer.rules.test != FairnessTest::Shares);
        let is_found = (for_a_share
            && share_goes_first
            && self.hunt_for_a_share(job, &mut searches)?)
            || (by_priority && self.hunt_by_priority(job, &mut searches)?)
            || (for_a_share && !share_goes_first && self.hunt_for_a_share(job, &mut searches)?);
        let progress = self.rounds.progress;
        let (count, most) =
            ((self.rows.victims.len() - start.victims) as u32, self.rounds.settings.evictions_max);
        if is_found && (most == 0 || progress.evictions.saturating_add(count) <= most) {
            return Ok(Verdict::Evict);
        } else if is_found {
            (cause, searches) = (
                Cause::EvictionsMax,
                Searches {
                    visit: progress.visit,
                    time: old.time,
                    changes: old.changes,
                    ..searches
                },
            );
        }
        self.rows.truncate(start);
        Ok(Verdict::Sleep(cause, searches))
    }

    fn hunt_by_priority(&mut self, job: u32, searches: &mut Searches) -> Result<bool> {
        let catch = self.hunt(job, None)?;
        let Rounds { progress, settings, stakes, .. } = &*self.rounds;
        // A judge may lift its veto as time goes on.
        let is_open = stakes.has_veto && catch != Catch::Found;
        searches.visit = progress.visit;
        searches.missed = if catch == Catch::Missed { progress.changes + 1 } else { 0 };
        searches.again = if is_open { settings.retry_after(self.state.now) } else { 0 };
        Ok(catch == Catch::Found)
    }

    fn hunt_for_a_share(&mut self, job: u32, searches: &mut Searches) -> Result<bool> {
        let by_stake = self.placer.rules.test == FairnessTest::Shares;
        let credit = if by_stake { self.credit(job)? } else { None };
        let overlooks = self.is_guaranteed(job)?;
        self.overlook_equals(job, overlooks)?;
        let catch = self.hunt(job, Some(credit.unwrap_or(f64::INFINITY)));
        self.overlook_equals(job, false)?;
        let catch = catch?;
        let (Rounds { progress, stakes, .. }, now) = (&*self.rounds, self.state.now);
        let all_are_ripe = progress.starts == 0
            && now.saturating_sub(stakes.latest_start) >= self.placer.rules.run_min_ticks;
        searches.time = now + 1;
        let is_open = credit.is_some() || self.options.judge.is_some();
        searches.changes = if all_are_ripe && !is_open { progress.changes } else { 0 };
        Ok(catch == Catch::Found)
    }

    /// Hides the bookings of a job's own priority from it, or shows them again. A borrower's booking
    /// must not defeat a guarantee.
    fn overlook_equals(&mut self, job: u32, overlooks: bool) -> Result<()> {
        let Rounds { backlog, calendar, overlooks_equals, .. } = &mut *self.rounds;
        if core::mem::replace(overlooks_equals, overlooks) == overlooks {
            return Ok(());
        }
        calendar.focus(
            self.state,
            Some(backlog.claim(job)?.urgency.saturating_sub(overlooks.into())),
        )?;
        backlog
            .ticket(job)?
            .booking()
            .map_or(Ok(()), |own| calendar.set_hidden(self.state, own, true))
    }

    /// With `stake_max`, jobs of the same priority may yield too, and lose that much in all.
    fn hunt(&mut self, job: u32, stake_max: Option<f64>) -> Result<Catch> {
        let (priority, holders) =
            (self.state.jobs.rows.at(job)?.spec.priority, self.holders_of(job)?);
        let is_at_cap = holders.any();
        let reach = Reach {
            priority,
            stake_max,
            has_precedence: is_at_cap || self.options.judge.is_some(),
            is_guaranteed: stake_max.is_some() && self.is_guaranteed(job)?,
        };
        let (by_shares, may_outrank) = (
            self.placer.rules.test == FairnessTest::Shares,
            self.state.jobs.yielding.any_below(priority),
        );
        if by_shares && !may_outrank && !self.placer.ledger.might_any_yield(self.state)? {
            return Ok(Catch::Nothing);
        }
        let hunt = Hunt { job, reach, holders, shuns_holds: false };
        let (ledger, own) = (&mut self.placer.ledger, self.state.jobs.rows.at(job)?.queue());
        if stake_max.is_some() {
            ledger.refresh(self.state, None)?;
            ledger.find_covered(self.state)?;
        }
        let state = &*self.state;
        self.rounds
            .stakes
            .begin(state, reach, |queue| Ok(ledger.is_exposed(state, (queue, own), |_| 0)))?;
        if (by_shares || stake_max.is_none()) && self.offer(&hunt, 1)? == 0 {
            return Ok(Catch::Nothing);
        }
        // Room that is free but booked is soon enough for a queue that can still wait.
        if stake_max.is_some_and(f64::is_finite) && !is_at_cap && self.has_room_with(&hunt, None)? {
            return Ok(Catch::Nothing);
        }
        let start = self.rows.mark();
        let first = self.hunt_among_offers(&hunt)?;
        let last = match first {
            Catch::Obstructed => self.hunt_among_offers(&Hunt { shuns_holds: true, ..hunt })?,
            catch => catch,
        };
        let most = self.rounds.settings.evictions_max as usize;
        if last == Catch::Found && (most == 0 || self.rows.victims.len() - start.victims <= most) {
            return Ok(Catch::Found);
        }
        self.rows.truncate(start);
        Ok(if first == Catch::Nothing { first } else { Catch::Missed })
    }

    /// Extends the offers to a count, and returns how many of those there are.
    pub(super) fn offer(&mut self, hunt: &Hunt, count: usize) -> Result<usize> {
        let (state, Rounds { stakes, records, backlog, progress, .. }) =
            (&*self.state, &mut *self.rounds);
        let (Placer { ledger, rules, .. }, judge) = (&mut *self.placer, &mut self.options.judge);
        let displacer = &state.job(hunt.job)?;
        let mut has_veto = false;
        let sift = &mut |stake: Stake| {
            let row = state.jobs.rows.at(stake.job)?;
            let (queue, is_own) = (row.queue(), row.queue() == displacer.queue.slot());
            let may_yield = row.spec.priority < displacer.priority
                || (row.spec.priority == displacer.priority
                    && !is_own
                    && Some(stake.amount()) <= hunt.reach.stake_max
                    && !state.is_covered(stake.job)
                    && (hunt.reach.is_guaranteed
                        || ledger.is_exposed(state, (queue, displacer.queue.slot()), |_| 0)));
            let is_ripe = records.at(stake.job)?.serial != progress.round
                && row.is_ripe(state.now, rules.run_min_ticks);
            if !may_yield || !is_ripe || (stake.ends == 0 && row.size <= row.spec.members_min) {
                return Ok(None);
            }
            let Some(is_inside) = hunt.holders.admit(state, hunt.job, stake.job)? else {
                return Ok(None);
            };
            let order = match judge
                .as_mut()
                .map(|judge| Case::put(*judge, state, stake.job, (displacer, state.now)))
                .transpose()?
            {
                Some(Ruling::Veto) => {
                    has_veto = true;
                    return Ok(None);
                }
                _ if stake.ends == 0 => i32::MIN,
                Some(Ruling::Order(order)) => order.max(i32::MIN + 1),
                None => 0,
            };
            let precedence = stake.precedence
                | if is_inside { 0 } else { OUTSIDE }
                | (u64::from(order.cast_unsigned()) ^ USUAL_PRECEDENCE);
            Ok(Some(Stake {
                precedence,
                submitted: backlog.ticket(stake.job)?.submitted(),
                ..stake
            }))
        };
        stakes.extend(state, hunt.reach, count, sift)?;
        stakes.has_veto |= has_veto;
        Ok(stakes.offers.len().min(count))
    }

    fn hunt_among_offers(&mut self, hunt: &Hunt) -> Result<Catch> {
        if self.placer.rules.test != FairnessTest::Shares {
            let count =
                hunt.holders.has_limits().then(|| self.offer(hunt, usize::MAX)).transpose()?;
            let catch = self.plan_with_victims(hunt, count)?;
            return Ok(if catch == Catch::Missed { Catch::Nothing } else { catch });
        }
        let Some(mut count) = self.offers_needed(hunt)? else { return Ok(Catch::Nothing) };
        if hunt.reach.stake_max.is_some() && self.state.queues.is_branching() {
            count = self.offer(hunt, count.max(TREE_OFFERS_MIN))?;
        }
        loop {
            let catch = self.plan_with_victims(hunt, Some(count))?;
            if catch != Catch::Missed || self.offer(hunt, 2 * count)? == count {
                return Ok(catch);
            }
            count = self.offer(hunt, 2 * count)?;
        }
    }

    /// How many offers it takes to make room.
    fn offers_needed(&mut self, hunt: &Hunt) -> Result<Option<usize>> {
        let (mut too_few, mut count) = (0, 1);
        // Where more offers never leave less room, the answer does not depend on where this starts.
        let request = self.state.jobs.rows.at(hunt.job)?.request();
        let nature = self.rounds.backlog.natures.known(request)?;
        let by_domains = nature.is_regular() && self.state.closeness(request)?.is_set();
        if by_domains || nature.is_countable() {
            let Some(fewest) = self.in_trial(
                hunt,
                (true, true),
                |_, _| Ok(()),
                |pass| {
                    if by_domains {
                        pass.offers_needed_by_domains(hunt)
                    } else {
                        pass.offers_needed_by_amounts(hunt)
                    }
                },
            )?
            else {
                return Ok(None);
            };
            (too_few, count) = (fewest - 1, fewest);
        }
        let ruled_out = too_few;
        while !self.has_room_with(hunt, Some(count))? {
            too_few = count;
            count = self.offer(hunt, 2 * count - ruled_out)?;
            if count == too_few {
                return Ok(None);
            }
        }
        while too_few + 1 < count {
            let middle = too_few.midpoint(count);
            *if self.has_room_with(hunt, Some(middle))? { &mut count } else { &mut too_few } =
                middle;
        }
        Ok(Some(count))
    }

    /// No fewer offers than this free the amounts of a countable job.
    fn offers_needed_by_amounts(&mut self, hunt: &Hunt) -> Result<Option<usize>> {
        let request = self.state.jobs.rows.at(hunt.job)?.request();
        let most =
            self.state.requests.rows.at(request).map(|row| row.identity.per_node(row.size))?;
        let (mut missing, mut count) = (self.members_without_room(hunt.job)?, 0);
        self.placer.offer.clear()?;
        while missing > 0 || count == 0 {
            if self.offer(hunt, count + 1)? == count {
                return Ok(None);
            }
            let (state, Placer { offer, unpacker, .. }) = (&*self.state, &mut *self.placer);
            let least = state.requests.least.line(request)?;
            for member in state.members(self.rounds.stakes.offers.at(count)?.job)? {
                let node = state.jobs.members.at(member)?.node;
                let before = offer.copies(state, node, least, most)?;
                offer.add(state, member, true)?;
                let more = offer.copies(state, node, least, most)?.saturating_sub(before);
                if more > 0
                    && serving_any(state, unpacker, request, (node / BLOCK, bit(node)))? != 0
                {
                    missing = missing.saturating_sub(more);
                }
            }
            count += 1;
        }
        Ok(Some(count))
    }

    /// The same for a regular gang with a topology, in the domains that its hard rules allow.
    fn offers_needed_by_domains(&mut self, hunt: &Hunt) -> Result<Option<usize>> {
        let (gang, mut count) = (self.state.jobs.rows.at(hunt.job)?.request(), 0);
        let most = self.state.requests.rows.at(gang).map(|row| row.identity.per_node(row.size))?;
        // Offers are made before each count, which has the placer to itself.
        while let offered = self.offer(hunt, 4 * count + 64)?
            && offered > count
        {
            let (state, (mut counter, unpacker, offer)) =
                (&*self.state, self.placer.counter(self.state, gang)?);
            let (least, way) = (
                state.requests.least.line(gang)?,
                &unpacker.open(state, state.like_members(gang)?)?,
            );
            for (block, sets) in (0..state.nodes.block_count()).zip(state.nodes.blocks.iter()) {
                let basis = if state.resources.has_pools { Basis::Empty } else { Basis::Free };
                let nodes = block_passing(state, way, block, basis, sets.live & !sets.drained)?;
                for node in ones(nodes).map(|lane| block * BLOCK + lane) {
                    let room = |cell| state.room(Place::of(node), cell);
                    if counter.raise(node, Gauge::new(state, node, way, &[])?.copies(most, room))? {
                        return Ok(Some(1));
                    }
                }
            }
            offer.clear()?;
            for (place, own) in self.rounds.stakes.offers.iter().take(offered).enumerate() {
                for member in state.members(own.job)? {
                    let node = state.jobs.members.at(member)?.node;
                    offer.add(state, member, true)?;
                    let copies = offer.copies(state, node, least, most)?;
                    if copies > 0
                        && node_passes(state, way, node, Basis::Empty)?
                        && counter.raise(node, copies)?
                    {
                        return Ok(Some(place + 1));
                    }
                }
            }
            count = offered;
        }
        Ok(None)
    }

    /// Runs `work` without the nodes that a hunt stays off, and with `counts_on_exits` as if the
    /// members that are leaving had gone, so that nobody is evicted twice for the same room.
    fn in_trial<T>(
        &mut self,
        hunt: &Hunt,
        (is_muted, counts_on_exits): (bool, bool),
        work: impl FnOnce(&mut Trial<'_, '_, '_>, &mut Rounds<'_>) -> Result<()>,
        plan: impl FnOnce(&mut Pass<'_, '_, '_, '_>) -> Result<T>,
    ) -> Result<T> {
        let span = Span::of_claim(self.state.now, self.shortest_run(hunt.job)?);
        let Self { rounds, state, placer, rows, options } = self;
        let trial = &mut Trial::new(state, rows, false);
        if is_muted {
            trial.mute();
        }
        rounds.avoidance.exclude(trial, hunt.job, span.start)?;
        for block in 0..if hunt.shuns_holds { trial.state.nodes.block_count() } else { 0 } {
            for node in ones(rounds.calendar.marked(block)?).map(|lane| block * BLOCK + lane) {
                rounds
                    .calendar
                    .keeper(Place::of(node), span)?
                    .map_or(Ok(()), |_| trial.exclude(node))?;
            }
        }
        rounds
            .backlog
            .jobs_in(Phase::EXITING)
            .filter(|_| counts_on_exits)
            .try_for_each(|job| trial.lift_leaving(job))?;
        work(trial, rounds)?;
        plan(&mut Pass { rounds, state: trial.state, placer, rows: trial.rows, options })
    }

    /// Whether the job's minimums would fit once the first offers had gone; with `None`, whether
    /// they fit in the room that is free, kept or not.
    fn has_room_with(&mut self, hunt: &Hunt, count: Option<usize>) -> Result<bool> {
        let lift = |trial: &mut Trial<'_, '_, '_>, rounds: &mut Rounds<'_>| {
            rounds
                .stakes
                .offers
                .iter()
                .take(count.unwrap_or(0))
                .try_for_each(|offer| trial.lift_job(offer.job))
        };
        self.in_trial(hunt, (true, count.is_some()), lift, |pass| {
            let (task, start) = (pass.task(hunt.job)?, pass.rows.mark());
            let (request, state) = (task.job.request.slot(), &*pass.state);
            if !might_fit(
                state,
                state.requests.least.line(request)?,
                state.requests.rows.at(request)?.size,
            ) || !pass.job_might_start(hunt.job, 0)?
            {
                return Ok(false);
            } else if pass.rounds.backlog.natures.known(request)?.is_countable() {
                return Ok(true);
            }
            let task = Task { extent: Extent::Minimum, score: Some(Score::FirstFit), ..task };
            let fits = Planner::new(
                pass.state,
                pass.placer,
                pass.rows,
                &mut PlanOptions::default(),
                task,
            )?
            .plan_in_free_room();
            pass.rows.truncate(start);
            fits
        })
    }

    /// Plans with the first offers as the only victims, or with `None` with any.
    fn plan_with_victims(&mut self, hunt: &Hunt, count: Option<usize>) -> Result<Catch> {
        let (job, start) = (hunt.job, self.rows.mark());
        self.placer.offer.clear()?;
        for offer in self.rounds.stakes.offers.iter().take(count.unwrap_or(0)) {
            self.state.members(offer.job)?.try_for_each(|member| {
                self.placer.offer.add(self.state, member, offer.ends != 0)
            })?;
        }
        let (evicts_equals, offered_only) = (hunt.reach.stake_max.is_some(), count.is_some());
        let task = Task { extent: Extent::Minimum, evicts_equals, offered_only, ..self.task(job)? };
        let is_planned = self.in_trial(
            hunt,
            (false, true),
            |_, _| Ok(()),
            |pass| {
                pass.placer
                    .offer
                    .aim(pass.state, pass.state.requests.least.line(task.job.request.slot())?)?;
                let mut planner =
                    Planner::new(pass.state, pass.placer, pass.rows, pass.options, task)?;
                Ok(planner.plan_in_free_room()? || planner.plan_with_evictions()?.is_ok())
            },
        )?;
        let span = Span::of_claim(
            task.now,
            planned_duration(task.job.time_limit, self.rows.since(start).placements),
        );
        let for_room = self.rows.victims.len();
        let catch = if !is_planned {
            Catch::Missed
        } else if !self.is_worth_it(hunt, start)? {
            Catch::TooDear
        } else if !self.evict_for_caps(hunt, start, span.end)? {
            Catch::Missed
        } else if self.rows.victims.len() > for_room && !self.is_worth_it(hunt, start)? {
            Catch::TooDear
        } else if self.is_obstructed(task.job.access, start, span)? {
            Catch::Obstructed
        } else {
            return Ok(Catch::Found);
        };
        self.rows.truncate(start);
        Ok(catch)
    }

    /// Whether the planned victims may go: none was started by this round, and those that yield
    /// for a share lose no more than they may.
    fn is_worth_it(&self, hunt: &Hunt, planned: Mark) -> Result<bool> {
        let (Rounds { stakes, records, progress, .. }, mut lost) = (&*self.rounds, 0.0);
        for victim in self.rows.since(planned).victims {
            if records.at(victim.job.slot())?.serial == progress.round {
                return Ok(false);
            } else if victim.reason == VictimReason::FAIR_SHARE && !victim.shrinks.is_set() {
                lost += stakes.at_stake(self.state, victim.job.slot())?;
            }
        }
        Ok(hunt.reach.stake_max.is_none_or(|most| lost <= most))
    }

    /// Whether the plan would take room that is kept, even once its victims have gone.
    fn is_obstructed(&mut self, access: u32, planned: Mark, span: Span) -> Result<bool> {
        let (state, plan, rounds) = (&*self.state, self.rows.since(planned), &mut *self.rounds);
        if rounds.calendar.is_blank() {
            return Ok(false);
        }
        let suppose = |rounds: &mut Rounds<'_>, is_gone: bool| {
            plan.victims.iter().try_for_each(|victim| {
                let own = rounds.stay_of(state, victim.job.slot())?;
                let stay =
                    Stay { end: if is_gone { 0 } else { own.end_after(state.now, false) }, ..own };
                for_each_member(state, victim, |member| {
                    rounds.calendar.suppose(state, member, stay)
                })
            })
        };
        suppose(rounds, true)?;
        let obstacle = rounds.calendar.obstacle(state, &plan, span, access);
        suppose(rounds, false)?;
        Ok(obstacle?.is_some())
    }
}

/// Visits the members that a victim gives up.
fn for_each_member(
    state: &State<'_>,
    victim: &Victim,
    mut visit: impl FnMut(u32) -> Result<()>,
) -> Result<()> {
    if victim.shrinks.is_set() {
        return visit(state.member_of(victim)?);
    }
    let is_staying =
        |&member: &u32| state.jobs.members.at(member).is_ok_and(|row| row.leaving == 0);
    state.members(victim.job.slot())?.filter(is_staying).try_for_each(visit)
}
