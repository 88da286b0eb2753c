//! What a job that waits for a cap or limit means for the jobs behind it. Either they wait too, or
//! small jobs could keep a large one out for ever; or they overtake it, as if it were not there.

use super::Pass;
use super::caps::Asked;
use super::decide::Cause;
use super::turns::Key;
use crate::Result;
use crate::backlog::Weights;
use crate::calendar::NEVER;
use crate::state::{Bound, Owner};

impl Pass<'_, '_, '_, '_> {
    /// A front that is ahead of a job and waits for a bound which the job would take from. With
    /// `wants_first` it is the first of those.
    #[inline(always)]
    pub(super) fn barred_by(&mut self, job: u32, wants_first: bool) -> Result<Option<Cause>> {
        let may_be = self.is_capped(job)? && !self.rounds.settings.overtake_limited;
        if may_be { self.find_held_front(job, wants_first) } else { Ok(None) }
    }

    /// A job's place in the order, apart from what it has and is guaranteed.
    fn plain_key(&mut self, job: u32) -> Result<Key> {
        let level = self.level(self.state.jobs.rows.at(job)?.queue())?;
        Ok(self.key_with(self.rounds.backlog.precedence(job)?, level, Key::USUAL))
    }

    fn find_held_front(&mut self, job: u32, wants_first: bool) -> Result<Option<Cause>> {
        let (mut bounds, mut first, mut cause) =
            (self.state.bounds_of(job)?, self.plain_key(job)?, None);
        while let Some(bound) = bounds.next(self.state)?.filter(|_| wants_first || cause.is_none())
        {
            if !self.might_hold_any(&bound)? || self.ask_of(&bound, job, Asked::Least)? == 0 {
                continue;
            }
            self.for_each_front_under(&bound, &mut |pass, front| {
                let key = pass.plain_key(front)?;
                if pass.is_before(&key, &first)
                    && let terms = (Asked::Least, pass.counted_for(front, NEVER)?)
                    && let Some(excess) = pass.excess_over(bound, front, terms)?
                {
                    (first, cause) = (key, Some(Cause::Cap(front, excess)));
                }
                Ok(wants_first || cause.is_none())
            })?;
        }
        Ok(cause)
    }

    /// Goes on while `visit` says so.
    fn for_each_front_under(
        &mut self,
        bound: &Bound,
        visit: &mut dyn FnMut(&mut Self, u32) -> Result<bool>,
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
                if let Some(front) = self.rounds.backlog.lanes.rows.at(lane)?.front.get()
                    && !visit(self, front)?
                {
                    return Ok(());
                }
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
                self.first_not_held(lane)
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
