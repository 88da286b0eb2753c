//! Billed usage in a snapshot.

use bytemuck::Zeroable;

use super::{Ended, FairTree, USAGE_MAX};
use crate::snapshot::{Decoder, Encoder, ensure, record};
use crate::state::{State, TIME_MAX};
use crate::{Error, Result};

record!(Ended { rate, since, queue, ..Ended::zeroed() });

impl FairTree<'_> {
    /// The queues that have any usage.
    pub fn debtors(&self, state: &State<'_>) -> impl Iterator<Item = u32> {
        let slots = state.queues.rows.slots();
        slots.filter(|&queue| self.bills.at(queue).is_ok_and(|bill| bill.usage + bill.closed > 0.0))
    }

    pub fn save(&self, out: &mut Encoder<'_>, state: &State<'_>) -> Result<()> {
        out.put(self.last_pass).all(self.ended.iter().copied());
        out.records(self.debtors(state), |out, queue| {
            self.bills.at(queue).map(|bill| _ = out.put(queue).put(bill.usage).put(bill.closed))
        })
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, state: &State<'_>) -> Result<()> {
        self.last_pass = input.take()?;
        ensure(self.last_pass <= Some(state.now))?;
        input.each(|input| {
            let run: Ended = input.take()?;
            ensure(state.queues.rows.is_live(run.queue) && run.since <= TIME_MAX)?;
            ensure((0.0..=f32::MAX.into()).contains(&run.rate) && self.last_pass.is_some())?;
            self.ended.push(run).ok_or(Error::JobsFull)
        })?;
        let running =
            state.placed_jobs().filter(|&job| super::runs(state, job) == Ok(true)).count();
        ensure(
            self.ended.is_empty() || self.ended.len() + running <= state.jobs.rows.end() as usize,
        )?;
        input.records(|input| {
            let queue = input.take()?;
            ensure(state.queues.rows.is_live(queue))?;
            let bill = self.bills.at_mut(queue).or(Err(Error::NoRounds))?;
            (bill.usage, bill.closed) = (input.up_to(2.0 * USAGE_MAX)?, input.up_to(USAGE_MAX)?);
            Ok(())
        })
    }
}
