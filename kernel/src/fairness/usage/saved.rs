//! Past use in a snapshot.

use super::Usage;
use crate::fairness::COST_MAX;
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::State;
use crate::{Error, Result};

impl Usage<'_> {
    pub fn has_any(&self) -> bool {
        self.rows.iter().any(|row| row.past > 0.0 || row.recent > 0.0)
    }

    pub fn save(&self, out: &mut Encoder<'_>, state: &State<'_>) -> Result<()> {
        let rows = state.queues.rows.slots().filter_map(|it| Some((it, self.rows.at(it).ok()?)));
        let rows = rows.filter(|(_, row)| row.past > 0.0 || row.recent > 0.0);
        out.put(self.time).put(self.counts_past).records(rows, |out, (queue, row)| {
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
