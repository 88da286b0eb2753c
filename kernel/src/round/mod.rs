//! Start, evict, book or sleep? Rounds, and what the host's calls mean for them.
//!
//! To follow a job, read `pass` (the loop, and what it carries out), then `turns` (whose turn it
//! is), then `decide` (what becomes of the job), which calls on `booking` and `eviction`.

mod avoidance;
mod barring;
mod billing;
mod booking;
mod branches;
mod cap_victims;
mod caps;
mod decide;
mod eviction;
mod fronts;
mod host;
mod least;
mod leaves;
mod life;
mod pass;
mod patience;
mod saved;
mod settings;
mod shortening;
mod sleep;
mod stakes;
mod survey;
mod turns;
mod upkeep;
mod why;

pub use settings::{Round, RoundOptions, RoundSettings};
pub use why::{Shortage, Wait, WaitReason};

pub(crate) use host::Event;
pub(crate) use life::Times;
pub(crate) use pass::Pass;
pub(crate) use settings::AGEING_SECONDS;

use bytemuck::{Pod, Zeroable};

use crate::backlog::Backlog;
use crate::calendar::Calendar;
use crate::fairness::{Estimates, Usage};
use crate::state::Capacity;
use crate::storage::{Column, tables};

/// What rounds remember of a job besides its ticket.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    /// When it was submitted or last evicted.
    waits_since: u64,
    /// While it holds room, how long it may run for.
    ticks: u64,
    /// How long it has been suspended since it started. While it is, less the time of that call.
    paused: u64,
    /// When it was last resumed.
    resumed: u64,
    /// The round that started it, which does not evict it. While it claims, its place in the order
    /// of bookings.
    serial: u64,
    /// The step in which it last had a turn that came to nothing.
    slept_in: u64,
    searches: patience::Searches,
}

tables! {
    /// Its size is [`Capacity::of_rounds`].
    pub(crate) struct Rounds<'a>(capacity: &Capacity) {
        backlog: Backlog<'a> = capacity,
        pub calendar: Calendar<'a> = capacity,
        records: Column<'a, Record> = capacity.jobs,
        pub usage: Usage<'a> = capacity.queues,
        avoidance: avoidance::Avoidance<'a> = capacity,
        patience: patience::Patience<'a> = capacity,
        stakes: stakes::Stakes<'a> = capacity,
        turns: turns::Turns<'a> = capacity,
        survey: survey::Survey<'a> = capacity,
        branches: branches::Branches<'a> = capacity.queues,
        estimates: Estimates<'a> = capacity.queues,
        /// For each resource, no less than any filed job with a cap on it takes.
        largest: Column<'a, u64> = capacity.resources,
        shortlist: booking::Shortlist<'a> = capacity,
        ;
        settings: RoundSettings,
        progress: pass::Progress,
        /// Whether the host has changed anything since a round last looked.
        has_news: bool,
        /// Whether the last round left nothing that could change without a gain or a booking falling
        /// due, and the host has since only submitted jobs.
        is_at_rest: bool,
        /// Whether it has changed the nodes, pools, caps or settings, by which jobs are filed.
        must_refile: bool,
        /// The same, for the check that bookings still suit their nodes.
        must_recheck: bool,
        /// Set while a guaranteed job looks for victims, and sees no booking of its own priority.
        overlooks_equals: bool,
        /// Set by the first use of rounds, so that a host with none spends no time on them.
        is_active: bool,
    }
}
