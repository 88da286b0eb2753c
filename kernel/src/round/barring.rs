//! What a job that waits for a cap or limit means for the jobs behind it. Either they wait too, or
//! small jobs could keep a large one out for ever; or they overtake it, as if it were not there.

use bytemuck::{Pod, Zeroable};

use super::Pass;
use super::caps::{Asked, Excess};
use super::decide::Cause;

use crate::backlog::{Bar, Order, Weights};
use crate::calendar::NEVER;
use crate::state::{Bound, Owner};
use crate::storage::Link;
use crate::{Error, Result};

/// The front that bars others under a bound is remembered if it was found among more than this many.
const FRONTS_FEW: u32 = 8;

/// The front that barred others under a bound, in the step of some change.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Held {
    changed_in: u64,
    bound: [u32; 3],
    front: Link,
}

/// Which of a lane's jobs without a booking its caps and limits might let start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gate {
    Open,
    /// Only its front, which may not book.
    Ajar,
    Shut,
}

impl Pass<'_, '_, '_, '_> {
    /// A front that keeps a job from a bound which it would take from. Between rounds, nothing that a
    /// round has remembered can be trusted.
    #[inline(always)]
    pub(super) fn barred_by(&mut self, job: u32, is_between_rounds: bool) -> Result<Option<Cause>> {
        let may_be = self.state.is_bounded(job)? && !self.rounds.settings.overtake_limited;
        if may_be { self.find_bar(job, is_between_rounds) } else { Ok(None) }
    }

    fn find_bar(&mut self, job: u32, is_between_rounds: bool) -> Result<Option<Cause>> {
        let (mut bounds, mut first, mut cause) =
            (self.state.bounds_of(job)?, self.rounds.backlog.precedence(job)?, None);
        while let Some(bound) = bounds.next(self.state)? {
            if !self.might_bar_any(&bound)? {
                continue;
            }
            let asked = self.ask_of(&bound, job, Asked::Least)?;
            if asked > 0
                && let Some(front) = self.first_held_ahead(bound, job, is_between_rounds)?
                && let precedence = self.rounds.backlog.precedence(front)?
                && precedence < first
            {
                (first, cause) = (
                    precedence,
                    self.excess_of_front(bound, front)?.map(|it| Cause::Cap(front, it)),
                );
            } else if cause.is_none()
                && let Some((front, kept)) =
                    self.kept_from(bound, job, (asked, is_between_rounds))?
                && (self.rounds.backlog.claim(front)?.urgency
                    < self.rounds.backlog.claim(job)?.urgency
                    || !self.is_guaranteed(job)?)
            {
                cause = Some(Cause::CapKept(front, kept));
            }
        }
        Ok(cause)
    }

    fn excess_of_front(&mut self, bound: Bound, front: u32) -> Result<Option<Excess>> {
        self.excess_over(bound, front, (Asked::Least, self.counted_for(front, NEVER)?))
    }

    /// The first front that a bound holds. In the fair order, only those of a job's own leaf count.
    fn first_held_ahead(
        &mut self,
        bound: Bound,
        job: u32,
        is_between_rounds: bool,
    ) -> Result<Option<u32>> {
        if self.rounds.settings.order != Order::FairShare {
            return self.first_under(bound, is_between_rounds);
        }
        let (leaf, mut last, mut first) = (self.state.jobs.rows.at(job)?.queue(), None, None);
        while let Some(lane) = self.rounds.backlog.lanes.next_of_queue(leaf, last)? {
            if let Some(own @ (_, front)) = self.rounds.backlog.lanes.rows.at(lane)?.first_waiting()
                && first.is_none_or(|first| own < first)
                && self.state.each_bound_of(front)?.any(|other| other == bound)
                && self.excess_of_front(bound, front)?.is_some()
            {
                first = Some(own);
            }
            last = Some(lane);
        }
        Ok(first.map(|(_, front)| front))
    }

    /// In the fair order, poorer queues would take each bit of room that comes free under a bound. So it
    /// keeps room for one front, which this gives if a job of another leaf would take from that.
    fn kept_from(
        &mut self,
        bound: Bound,
        job: u32,
        (asked, is_between_rounds): (u128, bool),
    ) -> Result<Option<(u32, Excess)>> {
        let is_shared = match bound.owner {
            Owner::Queue(queue) => !self.state.queues.is_leaf(queue),
            Owner::Limit(_) => true,
        };
        if asked == 0 || !is_shared || !self.has_rival_queues() {
            return Ok(None);
        }
        let Some(front) = self.first_under(bound, is_between_rounds)? else { return Ok(None) };
        let (rows, backlog) = (&self.state.jobs.rows, &self.rounds.backlog);
        if rows.at(front)?.queue() == rows.at(job)?.queue()
            || backlog.claim(front)?.urgency > backlog.claim(job)?.urgency
        {
            return Ok(None);
        }
        let (used, kept) = (
            self.use_of(&bound, self.counted_for(front, NEVER)?)?,
            self.ask_of(&bound, front, Asked::Least)?,
        );
        let is_taken = used.saturating_add(kept).saturating_add(asked) > bound.max.into();
        Ok(is_taken.then(|| (front, Excess::new(bound, used, kept))))
    }

    /// Whether a front could bar jobs of other leaves under a bound.
    fn bars_others(&mut self, bound: Bound, front: u32) -> Result<bool> {
        if self.rounds.settings.order != Order::FairShare {
            return Ok(self.excess_of_front(bound, front)?.is_some());
        }
        Ok(self.ask_of(&bound, front, Asked::Least)? > 0
            && !self
                .placer
                .ledger
                .is_above_its_share(self.state, self.state.jobs.rows.at(front)?.queue())?
            && !self.is_beyond_look_back(front)?)
    }

    /// Of the fronts that could, the one with the best claim.
    fn first_under(&mut self, bound: Bound, is_between_rounds: bool) -> Result<Option<u32>> {
        let name = match bound.owner {
            Owner::Limit(limit) => [limit, u32::MAX, 0],
            Owner::Queue(queue) => [queue, bound.resource, bound.measure as u32],
        };
        let turns = &self.rounds.turns;
        let (place, changed_in) =
            ((name[0] ^ name[1] << 4) % (turns.held.len() as u32).max(1), turns.changed_in);
        let known = turns.held.at(place)?;
        if (known.changed_in, known.bound) == (changed_in, name) && !is_between_rounds {
            return Ok(known.front.get());
        }
        let (mut best, mut first, mut count) = (None, None, 0);
        self.for_each_lane_under(&bound, &mut |pass, lane| {
            let row = pass.rounds.backlog.lanes.rows.at(lane)?;
            if let (Some(front), claim) = (row.front.get(), row.claim)
                && best.is_none_or(|best| claim < best)
                && pass.bars_others(bound, front)?
            {
                (best, first) = (Some(claim), Some(front));
            }
            count += 1;
            Ok(())
        })?;
        if count > FRONTS_FEW && !is_between_rounds {
            *self.rounds.turns.held.at_mut(place)? =
                Held { changed_in, bound: name, front: first.into() };
        }
        Ok(first)
    }

    /// It costs little for a lane that the same bound held before, however many jobs wait in it.
    #[inline(always)]
    pub(super) fn gate_of(&mut self, lane: u32) -> Result<Gate> {
        match self.rounds.backlog.lanes.rows.at(lane)?.front.get() {
            Some(front) if self.state.is_bounded(front)? && !self.rounds.turns.is_sleepless => {
                self.find_gate(lane, front)
            }
            _ => Ok(Gate::Open),
        }
    }

    fn find_gate(&mut self, lane: u32, front: u32) -> Result<Gate> {
        let old = self.rounds.backlog.lanes.rows.at(lane)?.bar;
        let known = old
            .place
            .get()
            .and_then(|place| self.state.each_bound_of(front).ok()?.nth(place as usize));
        if let Some(bound) = known
            && let gate @ (Gate::Ajar | Gate::Shut) = self.gate_under(bound, front, old.least)?
        {
            return Ok(gate);
        }
        let bound = match self.excess_of_least(front)? {
            Some(excess) => excess.bound,
            None if let Some(Cause::Cap(_, excess) | Cause::CapKept(_, excess)) =
                self.barred_by(front, false)? =>
            {
                excess.bound
            }
            None => return Ok(Gate::Open),
        };
        if known == Some(bound) && old.is_tight.is_set() {
            return Ok(Gate::Open);
        }
        let mut least = u64::MAX;
        self.for_each_line_of(lane, |pass, line| {
            let weights =
                *pass.rounds.backlog.lines.jobs.least(line.root()).ok_or(Error::Internal)?;
            least = pass.least_ask_in(line, &weights, &bound)?.min(least.into()) as u64;
            Ok(least > 0)
        })?;
        let place =
            self.state.each_bound_of(front)?.position(|own| own == bound).map(|it| it as u32);
        self.rounds.backlog.lanes.rows.at_mut(lane)?.bar =
            Bar { least, place: place.into(), is_tight: true.into() };
        self.gate_under(bound, front, least)
    }

    /// For a lane whose jobs each count for at least so much in a bound.
    fn gate_under(&mut self, bound: Bound, front: u32, least: u64) -> Result<Gate> {
        if least > 0 && self.state.use_of(&bound)?.saturating_add(least.into()) > bound.max.into() {
            return Ok(Gate::Shut);
        } else if least == 0
            || self.rounds.settings.overtake_limited
            || !self.might_bar_any(&bound)?
        {
            return Ok(Gate::Open);
        }
        // A start elsewhere may change the fronts or the shares, and so lift the bar.
        self.rounds.turns.has_doubts = true;
        let (held, backlog) = (self.first_held_ahead(bound, front, false)?, &self.rounds.backlog);
        if let Some(held) = held
            && backlog.precedence(held)? < backlog.precedence(front)?
        {
            return Ok(Gate::Shut);
        }
        let is_kept = self.kept_from(bound, front, (least.into(), false))?.is_some();
        let level = self.level(self.state.jobs.rows.at(front)?.queue())?;
        if is_kept && !self.might_be_guaranteed(level) {
            return Ok(Gate::Shut);
        }
        Ok(if held == Some(front) { Gate::Ajar } else { Gate::Open })
    }

    fn for_each_lane_under(
        &mut self,
        bound: &Bound,
        visit: &mut dyn FnMut(&mut Self, u32) -> Result<()>,
    ) -> Result<()> {
        // A queue beneath the bound's, or a place of its limit and the group that this is in.
        let (Owner::Queue(owner) | Owner::Limit(owner)) = bound.owner;
        let (mut next, is_queue) = (Some((owner, owner)), matches!(bound.owner, Owner::Queue(_)));
        while let Some((place, list)) = next {
            let mut last = None;
            while let Some(lane) = match is_queue {
                true => self.rounds.backlog.lanes.next_of_queue(list, last)?,
                false => self.rounds.backlog.lanes.next_of_group(list, last)?,
            } {
                visit(self, lane)?;
                last = Some(lane);
            }
            next = match is_queue {
                true => self.state.queues.next_in(Some(owner), place).map(|queue| (queue, queue)),
                false => self.state.limits.next_place(owner, place)?,
            };
        }
        Ok(())
    }

    /// The job of a lane that may book, or start without backfill.
    #[inline(always)]
    pub(super) fn front_of(&mut self, lane: u32) -> Result<Option<u32>> {
        match self.rounds.backlog.lanes.rows.at(lane)?.front.get() {
            Some(front)
                if self.rounds.settings.overtake_limited
                    && self.excess_of_least(front)?.is_some() =>
            {
                if self.gate_of(lane)? == Gate::Shut { Ok(None) } else { self.first_not_held(lane) }
            }
            front => Ok(front),
        }
    }

    #[inline(never)]
    fn first_not_held(&mut self, lane: u32) -> Result<Option<u32>> {
        let mut first = None;
        self.for_each_line_of(lane, |pass, line| {
            if first.is_some_and(|(precedence, _)| precedence < line.precedence) {
                return Ok(false);
            }
            let is_free = |pass: &mut Self, weights: &Weights, job| match job {
                Some(job) => Ok(pass.excess_of_least(job)?.is_none()),
                None => pass.might_stay_within_caps(line, weights, 0),
            };
            if let Some(job) = pass.first_where(line, None, is_free)? {
                let own = (pass.rounds.backlog.precedence(job)?, job);
                first = Some(first.map_or(own, |first| own.min(first)));
            }
            Ok(true)
        })?;
        Ok(first.map(|(_, job)| job))
    }
}
