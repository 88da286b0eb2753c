//! Windows that a replay learns of only when they begin, so that no job makes way beforehand.
//!
//! One needs no round of its own: it starts nothing, and any round within it asks to be called
//! again at its end.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;

use crate::cluster::NamedCluster;
use crate::cluster::calendar::WindowSpec;
use crate::memory;

pub(super) struct Unplanned {
    windows: Vec<WindowSpec>,
    /// It changes while the replay borrows the trace.
    announced: AtomicUsize,
    origin: u64,
}

impl Unplanned {
    /// Each window starts after the first arrival.
    pub fn new(windows: &[WindowSpec], origin: u64) -> PyResult<Self> {
        let windows = memory::collect(windows.iter().cloned().map(Ok))?;
        Ok(Self { windows, announced: AtomicUsize::new(0), origin })
    }

    /// The next window that begins by `until`, and the tick before it does.
    fn next_by(&self, until: Option<u64>) -> Option<(&WindowSpec, u64)> {
        let window = self.windows.get(self.announced.load(Relaxed))?;
        let start = self.origin.saturating_add(window.start? as u64);
        until.is_none_or(|until| start <= until).then_some((window, start.saturating_sub(1)))
    }

    /// Where a replay that is to go on to `until` must stop first.
    pub fn stop_by(&self, until: Option<u64>) -> Option<u64> {
        self.next_by(until).map(|(_, before)| before).or(until)
    }

    /// Call at that stop. It says whether there was a window to add.
    pub fn announce(&self, cluster: &mut NamedCluster, until: Option<u64>) -> PyResult<bool> {
        let Some((window, _)) = self.next_by(until) else { return Ok(false) };
        cluster.add_replayed_window(window, self.origin)?;
        self.announced.fetch_add(1, Relaxed);
        Ok(true)
    }
}
