//! Windows that a replay learns of as it goes, such as an outage that nobody foresees.
//!
//! Each is added just before the clock reaches or passes its time. It needs no round of its own:
//! it starts nothing, and any round within it asks to be called again at its end.

use pyo3::prelude::*;
use schedlet::replay::Replay;

use super::Running;
use crate::cluster::NamedCluster;

/// Whether a replay that may go on to `until` would reach `known` with its next move.
pub(super) fn is_due(known: Option<u64>, replay: &Replay<'_>, until: Option<u64>) -> bool {
    let Some(known) = known.filter(|_| !replay.is_round_due()) else { return false };
    replay.next_time().into_iter().chain(until).min().is_some_and(|time| known <= time)
}

impl Running {
    /// The tick at which the next one becomes known.
    pub(super) fn next_late_window(&self) -> Option<u64> {
        let (known, _) = self.late_windows.as_slice().first()?;
        Some(self.origin.saturating_add(*known))
    }

    /// Adds those that are due, and says whether there were any.
    pub(super) fn announce(
        &mut self,
        cluster: &mut NamedCluster,
        until: Option<u64>,
    ) -> PyResult<bool> {
        let before = self.late_windows.len();
        while is_due(self.next_late_window(), self.replay(), until)
            && let Some((_, window)) = self.late_windows.next()
        {
            cluster.add_replayed_window(&window, self.origin)?;
        }
        Ok(self.late_windows.len() < before)
    }
}
