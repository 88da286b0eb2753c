//! What a suspended job gives back. Those grants are *parked*: they read as 0, and keep their amounts
//! for when it resumes.

use super::{Direction, Grant, State, Trait};
use crate::Result;

impl Grant {
    /// Only a device serves a need, so an amount has that field to spare.
    #[inline(always)]
    pub(crate) fn is_parked(&self) -> bool {
        !self.is_device() && self.need != 0
    }

    pub(super) fn parked(self, is_parked: bool) -> Self {
        if self.is_device() { self } else { Self { need: is_parked.into(), ..self } }
    }
}

impl State<'_> {
    pub fn check_room_to_suspend(&self, job: u32) -> Result<()> {
        let mut staying = self.member_rows(job)?.filter(|row| row.leaving == 0);
        let links = staying.try_fold(0, |sum, row| Ok(sum + self.links_to_spell_out(row)?));
        self.chains.check_room(links?)
    }

    /// Parks a job's grants of some resources, or with `None` takes them all up again.
    pub fn set_suspended(&mut self, job: u32, freed: Option<&[u32]>) -> Result<()> {
        self.jobs.rows.at_mut(job)?.set(Trait::Suspended, freed.is_some());
        self.for_each_staying(job, |state, member| {
            state.account_member(member, Direction::Give)?;
            state.apply_member(member, Direction::Give)?;
            state.spell_out(member)?;
            state.rewrite_grants(&{ *state.jobs.members.at(member)? }, |_, grant| {
                Ok(grant.parked(freed.is_some_and(|freed| freed.contains(&grant.resource))))
            })?;
            state.apply_member(member, Direction::Take)?;
            state.account_member(member, Direction::Take)
        })?;
        self.touch_rosters_of(job)
    }

    /// Whether all that a job has parked is free.
    pub fn could_resume(&mut self, job: u32) -> Result<bool> {
        let mut fits = true;
        for direction in [Direction::Take, Direction::Give] {
            self.for_each_staying(job, |state, member| {
                let row = *state.jobs.members.at(member)?;
                state.rewrite_grants(&row, |state, grant| {
                    if grant.is_parked() && (grant.amount > 0 || grant.is_of_zone()) {
                        fits &= direction == Direction::Give
                            || state.size_of(row.node, &grant)?
                                <= state.free_for(row.node, &grant)?;
                        state.apply(row.node, &grant, direction)?;
                    }
                    Ok(grant)
                })
            })?;
        }
        Ok(fits)
    }

    fn for_each_staying(
        &mut self,
        job: u32,
        mut visit: impl FnMut(&mut Self, u32) -> Result<()>,
    ) -> Result<()> {
        let mut next = self.first_member(job)?;
        while let Some(member) = next {
            if self.jobs.members.at(member)?.leaving == 0 {
                visit(self, member)?;
            }
            next = self.jobs.of_job.after(member);
        }
        Ok(())
    }
}
