//! Stretches of time, and how long jobs are expected to hold their room.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::state::{MemberRow, Placement, State, TIME_MAX};

/// Later than every time, and the duration of a job with no time limit.
pub(crate) const NEVER: u64 = u64::MAX;

/// Jobs with no time limit end from here on, after all others and in the order that they started.
pub(crate) const FOREVER: u64 = 2 * TIME_MAX + 1;

/// From `start` up to, but not including, `end`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    #[inline(always)]
    pub const fn lasting(start: u64, ticks: u64) -> Self {
        Self { start, end: start.saturating_add(ticks) }
    }

    /// A job that claims room starts a tick later, once its victims have exited.
    #[inline(always)]
    pub const fn of_claim(now: u64, ticks: u64) -> Self {
        Self::lasting(now, ticks.saturating_add(1))
    }

    /// Whether it starts after the latest time, as behind a job with no limit.
    #[inline(always)]
    pub const fn never_begins(self) -> bool {
        self.start > TIME_MAX
    }

    #[inline(always)]
    pub const fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// The longest that a job runs at a speed.
#[inline(always)]
pub(crate) fn duration(time_limit: u64, speed: f64) -> u64 {
    match time_limit {
        0 => NEVER,
        _ if speed == 1.0 => time_limit.min(TIME_MAX),
        _ => (libm::ceil(time_limit as f64 / speed) as u64).clamp(1, TIME_MAX),
    }
}

/// When a job that starts at a time is expected to end.
#[inline(always)]
pub(crate) const fn end_of(start: u64, ticks: u64) -> u64 {
    start + if ticks == NEVER { FOREVER } else { ticks }
}

/// A gang goes at the pace of its slowest member.
#[inline(always)]
pub(crate) fn planned_duration(time_limit: u64, placements: &[Placement]) -> u64 {
    duration(time_limit, placements.iter().fold(f64::INFINITY, |least, row| least.min(row.speed)))
}

/// The same for members that are placed or booked.
#[inline(always)]
pub(crate) fn held_duration<'m>(
    state: &State<'_>,
    time_limit: u64,
    mut members: impl Iterator<Item = &'m MemberRow>,
) -> Result<u64> {
    let speed = members.try_fold(f64::INFINITY, |least, row| Ok(least.min(state.speed_of(row)?)));
    speed.map(|speed| duration(time_limit, speed))
}

/// How long a member is expected to stay on its node.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Stay {
    /// When it started, or was told to exit.
    pub since: u64,
    pub end: u64,
}

impl Stay {
    pub const fn of_exit(now: u64) -> Self {
        Self { since: now, end: now + 1 }
    }

    /// The longer that a member has taken, the longer it is likely to go on: an eighth as long
    /// again if it runs, and as long again if it is exiting.
    pub fn end_after(mut self, now: u64, is_leaving: bool) -> u64 {
        while self.end <= now {
            self.end +=
                (self.end.saturating_sub(self.since) >> if is_leaving { 0 } else { 3 }).max(1);
        }
        self.end
    }
}
