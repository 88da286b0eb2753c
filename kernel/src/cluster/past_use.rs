//! Reading and setting what each queue has used, for a host that keeps its own state.

use super::Cluster;
use crate::fairness::COST_MAX;
use crate::state::QueueId;
use crate::{Error, Result};

impl Cluster<'_> {
    /// A queue's cost averaged over the past, out of [`ONE`](crate::ONE), as of [`Self::now`]. It
    /// grows, fades and counts only while there is a
    /// [`half_life_ticks`](crate::RoundSettings::half_life_ticks).
    pub fn past_use(&self, id: QueueId) -> Result<u64> {
        let queue = self.state.queues.find(id)?;
        self.check_rounds()?;
        self.rounds.usage.past(&self.state, queue, self.round_settings().past_use_ticks())
    }

    /// Gives a queue the past use that it had at the time `as_of`, up to [`COST_MAX`]. It fades from
    /// then on, so set the half-life first. A time that is later than the clock moves the clock.
    pub fn set_past_use(&mut self, id: QueueId, past_use: u64, as_of: u64) -> Result<()> {
        let (queue, now) = (self.state.queues.find(id)?, self.state.check_time(as_of)?);
        self.check_rounds()?;
        if past_use > COST_MAX {
            return Err(Error::AmountTooLarge);
        }
        self.state.now = now;
        self.rounds.note_news();
        let (accounts, half_life) =
            ((&self.state, &mut self.placer.ledger), self.rounds.settings().past_use_ticks());
        self.rounds.usage.set_past(accounts, queue, (past_use, now - as_of), half_life)
    }
}
