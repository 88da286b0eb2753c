//! Windows that a replay learns of only when they begin, so that no job makes way beforehand.
//!
//! Each is added just before the clock reaches or passes its start. It needs no round of its own:
//! it starts nothing, and any round within it asks to be called again at its end.

use pyo3::prelude::*;
use schedlet::replay::Replay;

use super::Running;
use crate::cluster::NamedCluster;
use crate::cluster::calendar::WindowSpec;

/// Whether a replay that may go on to `until` would reach `start` with its next move.
pub(super) fn is_due(start: Option<u64>, replay: &Replay<'_>, until: Option<u64>) -> bool {
    let Some(start) = start.filter(|_| !replay.is_round_due()) else { return false };
    replay.next_time().into_iter().chain(until).min().is_some_and(|time| start <= time)
}

impl Running {
    /// The tick at which the next one starts.
    pub(super) fn next_unplanned(&self) -> Option<u64> {
        let WindowSpec { start, .. } = self.unplanned.as_slice().first()?;
        Some(self.origin.saturating_add(start.unwrap_or(0.0) as u64))
    }

    /// Adds those that are due, and says whether there were any.
    pub(super) fn announce(
        &mut self,
        cluster: &mut NamedCluster,
        until: Option<u64>,
    ) -> PyResult<bool> {
        let before = self.unplanned.len();
        while is_due(self.next_unplanned(), self.replay(), until)
            && let Some(window) = self.unplanned.next()
        {
            cluster.add_replayed_window(&window, self.origin)?;
        }
        Ok(self.unplanned.len() < before)
    }
}
