//! What would have happened? A virtual clock that drives a cluster as a host would.
//!
//! All that happens in one tick is applied before that tick's round. A job that is evicted or loses
//! a node starts again from the beginning, or from its last checkpoint. The cluster's windows hold,
//! as they would for a host. A malleable gang runs at a speed in proportion to its size, and grows
//! back when no job waits.

mod accounts;
mod agenda;
mod clock;
mod decisions;
mod policy;
mod records;
mod runs;
mod spans;

pub use clock::ReplayOptions;
pub use policy::{Policy, ReplaySettings};
pub use records::{
    Arrival, History, NodeEvent, Observer, Outcome, Stint, StintEnd, Summary, Trace,
};
pub use runs::STOPS_MAX;

use self::accounts::Accounts;
use self::agenda::Agenda;
use self::runs::Run;
use crate::fairness::Estimates;
use crate::state::Capacity;
use crate::storage::{Column, List, Lists, tables};

tables! {
    /// Its size is the cluster's capacity, and the numbers of jobs and of users.
    struct Tables<'a>(size: (&Capacity, usize, usize)) {
        runs: Column<'a, Run> = size.1,
        agenda: Agenda<'a> = size.1,
        on_list: Lists<'a> = size.1,
        estimates: Estimates<'a> = size.2,
        accounts: Accounts<'a> = (size.0, size.1),
        sorted_nodes: Column<'a, u32> = spans::sorted_len(size.0),
        ;
        /// The running gangs that are below their full size.
        shrunk: List,
    }
}

/// A replay in progress.
pub struct Replay<'a> {
    tables: Tables<'a>,
    trace: Trace<'a>,
    histories: &'a mut [History],
    settings: ReplaySettings,
    /// What is yet to happen of the trace.
    rest: Trace<'a>,
    now: u64,
    /// Whether everything up to the round at `now` is done.
    is_settled: bool,
    next_call: Option<u64>,
    waiting: u32,
    summary: Summary,
    slowdowns: f64,
}
