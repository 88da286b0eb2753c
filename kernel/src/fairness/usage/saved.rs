//! Past use in a snapshot.

use super::{Usage, Use};
use crate::fairness::COST_MAX;
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::State;
use crate::{Error, Result};

impl Usage<'_> {
    /// The queues that have any use.
    pub fn users(&self, state: &State<'_>) -> impl Iterator<Item = u32> {
        let has_use = |row: &Use| row.past > 0.0 || row.recent > 0.0;
        state.queues.rows.slots().filter(move |&queue| self.rows.at(queue).is_ok_and(has_use))
    }

    pub fn save(&self, out: &mut Encoder<'_>, state: &State<'_>) -> Result<()> {
        out.put(self.time).put(self.counts_past).records(self.users(state), |out, queue| {
            let row = self.rows.at(queue)?;
            out.put(queue).put(row.past).put(row.recent);
            Ok(())
        })
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, state: &State<'_>) -> Result<()> {
        (self.time, self.counts_past) = (input.up_to(state.now)?, input.take()?);
        input.records(|input| {
            let queue = input.take()?;
            ensure(state.queues.rows.is_live(queue))?;
            let row = self.rows.at_mut(queue).or(Err(Error::NoRounds))?;
            // An average may be rounded to a little more than any of its terms.
            (row.past, row.recent) =
                (input.up_to(2.0 * COST_MAX as f64)?, input.up_to(COST_MAX as f64)?);
            Ok(())
        })
    }
}
