//! Tickets in a snapshot. Jobs that were filed come back fresh, and the next round files them.

use super::ticket::Ticket;
use super::{Backlog, Phase};
use crate::calendar::Moment;
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::{JobState, State, TIME_MAX, Trait};
use crate::storage::Link;
use crate::{Error, Result};

/// The phases whose order can show in an answer.
const ORDERED: [Phase; 2] = [Phase::CLAIMING, Phase::EXITING];

/// The phase that follows from what a job is and holds.
fn phase_of(state: &State<'_>, job: u32) -> Result<Phase> {
    let row = state.jobs.rows.at(job)?;
    Ok(match row.state() {
        JobState::WAITING if row.is(Trait::Held) => Phase::HELD,
        JobState::WAITING if row.is(Trait::Deferred) => Phase::DEFERRED,
        JobState::WAITING => Phase::FRESH,
        JobState::CLAIMING => Phase::CLAIMING,
        _ if state.jobs.leaving > 0 && state.members(job)?.count() > row.size as usize => {
            Phase::EXITING
        }
        _ => Phase::RUNNING,
    })
}

impl Backlog<'_> {
    pub fn save_ticket(&self, out: &mut Encoder<'_>, job: u32) -> Result<()> {
        let ticket = self.ticket(job)?;
        let (submitted, waits_from) = (ticket.precedence.submitted, ticket.waits_from);
        out.put(submitted).put(Some(waits_from).filter(|&own| own != submitted));
        out.put(ticket.begin).put(ticket.may_move_up());
        Ok(())
    }

    pub fn load_ticket(
        &mut self,
        input: &mut Decoder<'_>,
        state: &State<'_>,
        job: u32,
    ) -> Result<()> {
        let submitted: Moment = input.take()?;
        let waits_from = input.take::<Option<Moment>>()?.unwrap_or(submitted);
        let (begin, may_move_up) = (input.up_to(TIME_MAX)?, input.take::<bool>()?.into());
        ensure(submitted.time.max(waits_from.time) <= TIME_MAX)?;
        self.sequence = self.sequence.max(submitted.sequence).max(waits_from.sequence);
        *self.tickets.at_mut(job)? = {
            let mut ticket = Ticket::new(submitted);
            (ticket.waits_from, ticket.begin, ticket.may_move_up) =
                (waits_from, begin, may_move_up);
            ticket
        };
        let phase = phase_of(state, job)?;
        if ORDERED.contains(&phase) { Ok(()) } else { self.set_phase(state, job, phase) }
    }

    /// All but the tickets.
    pub fn save(&self, out: &mut Encoder<'_>) {
        ORDERED.into_iter().fold(out.put(self.sequence), |out, phase| out.all(self.jobs_in(phase)));
    }

    /// Call once every ticket has been loaded.
    pub fn load(&mut self, input: &mut Decoder<'_>, state: &State<'_>) -> Result<()> {
        let sequence = input.up_to(TIME_MAX)?;
        ensure(core::mem::replace(&mut self.sequence, sequence) <= sequence)?;
        for phase in ORDERED {
            input.each(|input| {
                let job = input.take()?;
                ensure(state.jobs.rows.is_live(job) && self.ticket(job)?.phase == Phase::RUNNING)?;
                self.set_phase(state, job, phase)
            })?;
        }
        for job in state.jobs.rows.slots() {
            ensure(self.ticket(job)?.phase == phase_of(state, job)?)?;
        }
        self.check_sequences(state)
    }

    /// Checks that no two jobs have one place in the order of submission. Until jobs are filed, two
    /// fields of each ticket are free to make a hash table of.
    fn check_sequences(&mut self, state: &State<'_>) -> Result<()> {
        let end = state.jobs.rows.end();
        for job in state.jobs.rows.slots() {
            let sequence = self.ticket(job)?.precedence.submitted.sequence;
            let bucket = (sequence as u32).checked_rem(end).ok_or(Error::Internal)?;
            let first =
                core::mem::replace(&mut self.tickets.at_mut(bucket)?.booking, Link::to(job));
            self.tickets.at_mut(job)?.filed_in = bytemuck::cast(first);
            let mut next = first;
            while let Some(other) = next.get() {
                ensure(self.ticket(other)?.precedence.submitted.sequence != sequence)?;
                next = bytemuck::cast(self.ticket(other)?.filed_in);
            }
        }
        self.tickets.iter_mut().take(end as usize).for_each(|ticket| ticket.booking = Link::NONE);
        Ok(())
    }
}
