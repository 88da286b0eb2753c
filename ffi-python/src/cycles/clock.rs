//! Python counts seconds, and the kernel nanoseconds.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::errors::InputError;

const TICKS_PER_SECOND: f64 = 1e9;
const SECONDS_MAX: f64 = 1.8e10;

pub(super) fn ticks(name: &str, seconds: f64) -> PyResult<u64> {
    if (0.0..=SECONDS_MAX).contains(&seconds) {
        Ok((seconds * TICKS_PER_SECOND).round() as u64)
    } else {
        let message = format!("{name} must be from 0 to {SECONDS_MAX:e} seconds, not {seconds}");
        Err(InputError::new_err(message))
    }
}

pub(super) fn seconds(ticks: f64) -> f64 {
    ticks / TICKS_PER_SECOND
}

/// The time given, or else `time.monotonic()`.
pub(super) fn now_ticks(py: Python<'_>, now: Option<f64>) -> PyResult<u64> {
    static MONOTONIC: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let read_clock = || MONOTONIC.import(py, "time", "monotonic")?.call0()?.extract();
    ticks("now", now.map_or_else(read_clock, Ok)?)
}
