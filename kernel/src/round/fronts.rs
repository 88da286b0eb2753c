//! Who books next: of the lanes' fronts that the depth allows, the one with the best claim.

use super::Pass;
use super::barring::Gate;
use super::turns::Turn;
use crate::backlog::Order;
use crate::calendar::Claim;
use crate::{Error, Result};

impl Pass<'_, '_, '_, '_> {
    /// The front of a lane that may book and has the best claim, unless that is no better than the
    /// claim of a job whose turn it is.
    #[inline(always)]
    pub(super) fn next_to_book(&mut self, turn: Option<Turn>) -> Result<Option<u32>> {
        let mut has_left_out_strangers = false;
        loop {
            let (mut best, mut last) = (None, None);
            let mut bound = turn.map(|turn| self.rounds.backlog.claim(turn.job)).transpose()?;
            while let Some(class) = self.rounds.backlog.lanes.classes.next(last) {
                if let Some(job) = self.first_to_book_in(class, bound)? {
                    (best, bound) = (Some(job), Some(self.rounds.backlog.claim(job)?));
                }
                last = Some(class);
            }
            let (Some(job), Some(turn)) = (best, turn) else { return Ok(best) };
            if !has_left_out_strangers && !self.is_rival(turn.job, self.plain_front_of(job)?)? {
                self.leave_out_strangers_to(turn.job)?;
                has_left_out_strangers = true;
                continue;
            }
            // A job whose turn has not yet come may not be blocked at all.
            let own = self.turn_of(job)?.key;
            if self.is_before(&own, &turn.key) || !self.fits_now(job)? {
                return Ok(best);
            }
            self.hold_back_rivals_of(job)?;
        }
    }

    /// The front of a job's lane, which the job may have overtaken.
    #[inline(always)]
    fn plain_front_of(&self, job: u32) -> Result<u32> {
        let lane = self.rounds.backlog.lane_of(job)?.ok_or(Error::Internal)?;
        self.rounds.backlog.lanes.rows.at(lane)?.front.get().ok_or(Error::Internal)
    }

    #[inline(always)]
    fn first_to_book_in(&mut self, class: u32, mut bound: Option<Claim>) -> Result<Option<u32>> {
        let (step, mut last, mut best) = (self.rounds.turns.step, None, None);
        // In the fair order, a job that overtakes its lane's front may have waited for longer than that.
        let settings = &self.rounds.settings;
        let may_hide_a_claim = settings.overtake_limited && settings.order == Order::FairShare;
        while let Some(index) = self.rounds.backlog.lanes.next_of(class, last)? {
            let lanes = &self.rounds.backlog.lanes;
            let lane = lanes.rows.at(index)?;
            let (front, is_passed_over) =
                (lane.front.get().ok_or(Error::Internal)?, lane.step == step);
            let is_too_late = |bound: Claim| match may_hide_a_claim {
                true => lane.claim.urgency > bound.urgency,
                false => lane.claim >= bound,
            };
            if lanes.classes.at(class)?.step == step
                || bound.is_some_and(is_too_late)
                || (!may_hide_a_claim && self.is_beyond_depth(front)?)
            {
                break;
            } else if !is_passed_over
                && self.gate_of(index)? == Gate::Open
                && let Some(job) = self.front_of(index)?
            {
                let (claim, is_checked) =
                    (self.rounds.backlog.claim(job)?, job == front && !may_hide_a_claim);
                let is_in_reach = is_checked
                    || (bound.is_none_or(|bound| claim < bound) && !self.is_beyond_depth(job)?);
                if is_in_reach && self.may_book(job)? {
                    (best, bound) = (Some(job), Some(claim));
                    if is_checked {
                        break;
                    }
                }
            }
            last = Some(index);
        }
        Ok(best)
    }

    /// Whether as many jobs as the depth allows are booked ahead of a job, and compete with it.
    #[inline(always)]
    fn is_beyond_depth(&mut self, job: u32) -> Result<bool> {
        let settings = &self.rounds.settings;
        let (mut left, claim, mut last) = (
            if settings.backfill { settings.depth } else { 1 },
            self.rounds.backlog.claim(job)?,
            None,
        );
        if left == 0 {
            return Ok(false);
        }
        while let Some(index) = self.rounds.calendar.next_booking(last).filter(|_| left > 0)
            && let entry = self.rounds.calendar.entry(index)?
            && entry.terms.claim < claim
        {
            left -= u32::from(self.compete(job, entry.job()?)?);
            last = Some(index);
        }
        Ok(left == 0)
    }

    /// Whether a lane's front is in view and within its caps and limits, and could keep what it books.
    #[inline(always)]
    fn may_book(&mut self, job: u32) -> Result<bool> {
        Ok(self.excess_of_least(job)?.is_none()
            && self.out_of_view(job, false)?.is_none()
            && !self.would_be_evicted(job)?)
    }

    /// A queue that holds little books whatever its share, or its large jobs would starve.
    #[inline(always)]
    fn would_be_evicted(&mut self, job: u32) -> Result<bool> {
        let row = self.state.jobs.rows.at(job)?;
        Ok(row.is_preemptible()
            && self.has_rival_queues()
            && !self.is_below_half(row.queue())?
            && self.would_overreach(job)?)
    }

    /// Whether a job could take what a front waits for: nodes, a pool, or room under a cap.
    #[inline(always)]
    fn is_rival(&mut self, job: u32, front: u32) -> Result<bool> {
        let [own, other] = [self.state.jobs.rows.at(job)?, self.state.jobs.rows.at(front)?];
        let (natures, unpacker) = (&mut self.rounds.backlog.natures, &mut self.placer.unpacker);
        // A job that claims room is not filed, so its nature may not be known.
        let share_pools = natures.of(self.state, unpacker, own.request())?.asks_a_pool()
            && natures.known(other.request())?.asks_a_pool();
        Ok(share_pools
            || self.state.counts_in_any_bound_of(job, front)?
            || self.compete(job, front)?)
    }

    /// Until the next turn, only a job's rivals may book, and the fronts that a chain of competing
    /// fronts leads to. So what happens in one partition does not hasten a booking in another.
    #[cold]
    fn leave_out_strangers_to(&mut self, job: u32) -> Result<()> {
        const STRANGER: u32 = 0;
        const REACHED: u32 = 1;
        const FOLLOWED: u32 = 2;
        self.for_each_class(|pass, class, _| {
            let (mut note, mut last) = (STRANGER, None);
            while note == STRANGER
                && let Some(lane) = pass.rounds.backlog.lanes.next_of(class, last)?
            {
                let front = pass.rounds.backlog.lanes.rows.at(lane)?.front.get();
                (note, last) =
                    (pass.is_rival(job, front.ok_or(Error::Internal)?)?.into(), Some(lane));
            }
            pass.rounds.backlog.lanes.classes.at_mut(class).map(|row| row.note = note)
        })?;
        let mut has_more = true;
        while core::mem::take(&mut has_more) {
            self.for_each_class(|pass, class, front| {
                let own = pass.rounds.backlog.lanes.classes.at_mut(class)?;
                if own.note != REACHED {
                    return Ok(());
                }
                own.note = FOLLOWED;
                pass.for_each_class(|pass, class, other| {
                    if pass.rounds.backlog.lanes.classes.at(class)?.note == STRANGER
                        && pass.compete(front, other)?
                    {
                        (pass.rounds.backlog.lanes.classes.at_mut(class)?.note, has_more) =
                            (REACHED, true);
                    }
                    Ok(())
                })
            })?;
        }
        self.for_each_class(|pass, class, _| {
            let (step, row) =
                (pass.rounds.turns.step, pass.rounds.backlog.lanes.classes.at_mut(class)?);
            row.step = if row.note == STRANGER { step } else { row.step };
            Ok(())
        })
    }

    /// Until the next turn, no job that competes with one which fits may book.
    fn hold_back_rivals_of(&mut self, job: u32) -> Result<()> {
        self.for_each_class(|pass, class, front| {
            if pass.compete(job, front)? {
                pass.rounds.backlog.lanes.classes.at_mut(class)?.step = pass.rounds.turns.step;
            }
            Ok(())
        })
    }

    /// Visits each class that has a front, with one of its fronts.
    fn for_each_class(
        &mut self,
        mut visit: impl FnMut(&mut Self, u32, u32) -> Result<()>,
    ) -> Result<()> {
        let mut last = None;
        while let Some(class) = self.rounds.backlog.lanes.classes.next(last) {
            let lanes = &self.rounds.backlog.lanes;
            let front =
                lanes.next_of(class, None)?.and_then(|lane| lanes.rows.at(lane).ok()?.front.get());
            front.map_or(Ok(()), |front| visit(self, class, front))?;
            last = Some(class);
        }
        Ok(())
    }

    /// Notes, until the next turn, that no time can be found for a job.
    pub(super) fn pass_over_for_booking(&mut self, job: u32) -> Result<()> {
        let lane = self.rounds.backlog.lane_of(job)?.ok_or(Error::Internal)?;
        self.rounds.turns.has_doubts = true;
        self.rounds.backlog.lanes.rows.at_mut(lane).map(|lane| lane.step = self.rounds.turns.step)
    }
}
