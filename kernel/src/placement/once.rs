//! Finding room for what a gang takes once. No member asks for those pools, so this is settled
//! before any is placed.

use super::gang::{Attempt, Failure};
use super::planner::Planner;
use crate::Result;
use crate::matching::{Basis, Causes, lacks_a_pool};
use crate::state::{ResourceKind, Victim};

impl Planner<'_, '_, '_, '_> {
    /// The plain request that the plan takes once. A gang that grows has it already.
    #[inline(always)]
    pub(super) fn once(&self) -> Result<Option<u32>> {
        let once = self.trial.state.once_of(self.task.job.request.slot())?;
        Ok(once.filter(|_| self.task.growth.is_none()))
    }

    /// Appends its grants to those of the first member.
    #[inline(always)]
    pub(super) fn write_once_for(&mut self, member: u32) -> Result<()> {
        match self.once()? {
            Some(once) if member == 0 => self.trial.state.write_once(once, self.trial.rows),
            _ => Ok(()),
        }
    }

    /// Makes sure that its pools have enough, by evicting their holders if the attempt may.
    #[cold]
    pub(super) fn free_once(
        &mut self,
        once: u32,
        attempt: &Attempt,
    ) -> Result<Result<(), Failure>> {
        let state = &*self.trial.state;
        let is_short = lacks_a_pool(state, &self.placer.unpacker.open(state, once)?)?;
        let Some(reach) = attempt.reach else {
            return Ok(if is_short { Err(Failure::NoRoom) } else { Ok(()) });
        };
        let cause = Victim { displacer_key: self.task.job.key, ..Victim::default() };
        if is_short && !self.free_pools(once, ResourceKind::POOL, attempt, reach, &cause)? {
            return Ok(Err(Failure::NoRoom));
        }
        let victims = self.trial.rows.victims.since(self.trial.start.victims);
        let price = victims.iter().fold(0, |sum: u64, victim| sum.saturating_add(victim.price));
        if !self.is_worth(once, price, attempt)? {
            return Ok(Err(Failure::Unfair));
        }
        self.move_standings(once, self.trial.start.victims).map(Ok)
    }

    pub(super) fn once_is_too_large(&self) -> Result<bool> {
        Ok(self.once()?.is_some()
            && self.trial.state.once_is_too_large(self.task.job.request.slot())?)
    }

    pub(super) fn explain_once(&mut self, basis: Basis, causes: &mut Causes) -> Result<()> {
        let (Some(once), state) = (self.once()?, &*self.trial.state) else { return Ok(()) };
        let request = self.placer.unpacker.open(state, once)?;
        causes.add_pools(state, (&request, state.requests.rows.id(once)?), basis)
    }
}
