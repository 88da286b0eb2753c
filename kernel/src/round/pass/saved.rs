//! How far a round has got, in a snapshot.

use super::Progress;
use crate::Result;
use crate::snapshot::{ensure, record};
use crate::state::{ROWS_MAX, State, TIME_MAX};

record!(Progress {
    time,
    round,
    visit,
    changes,
    next_call,
    starts,
    evictions,
    is_limited,
    may_slip,
    new_offer_priority_min,
});

impl Progress {
    /// Checks that its counts have room to rise.
    pub(in crate::round) fn check(&self, state: &State<'_>) -> Result<()> {
        ensure(
            self.time <= Some(state.now)
                && self.round.max(self.visit).max(self.changes) <= TIME_MAX,
        )?;
        ensure(self.starts.max(self.evictions) as usize <= 2 * ROWS_MAX)
    }
}
