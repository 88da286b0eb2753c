//! Rounds as `docs/round-rules.md` states them. Room is added up afresh for each question, all
//! waiting jobs are sorted and tried after each change, and nothing sleeps.

mod barring;
mod billing;
mod booking;
mod cap_victims;
mod caps;
mod estimates;
mod eviction;
mod fair_tree;
mod host;
mod life;
mod orders;
mod pass;
mod past_use;
mod patience;
mod room;
mod slip;
mod supply;
mod time;
mod turn;

use std::rc::Rc;

use schedlet::RoundSettings;

use super::{Grant, Options, Placement, Plain, Shares, Victim};

pub use barring::Restraints;
pub use caps::Excess;
pub use fair_tree::{Rank, Ranks};
pub use life::Loss;
pub use time::FOREVER;

/// A promise of room.
#[derive(Clone, Debug)]
pub struct Booking {
    /// When it starts; from [`FOREVER`] on, after a job with no limit.
    pub start: u64,
    /// Where.
    pub placements: Vec<Placement>,
    duration: u64,
    made: u64,
    may_move_up: bool,
}

impl Booking {
    fn is_out_of_reach(&self) -> bool {
        self.start > schedlet::TIME_MAX
    }
}

/// A maintenance window or an advance reservation, with the room that was chosen for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The host's name for it.
    pub key: u64,
    /// When it begins.
    pub start: u64,
    /// When it is over.
    pub end: u64,
    /// 0 for maintenance.
    pub access: u32,
    /// Each node, or none for the pools, with what is kept there. No grants means the whole node.
    pub parts: Vec<(Option<usize>, Vec<Grant>)>,
}

/// What a job could do with the nodes to itself.
#[derive(Debug)]
struct Nature {
    class: Vec<usize>,
    fits: bool,
}

/// A member that was told to exit.
#[derive(Clone, Copy, Debug)]
struct Exit {
    member: u32,
    told: u64,
    until: u64,
}

/// The last search for a share.
#[derive(Clone, Copy, Debug)]
struct Look {
    time: u64,
    /// The count of changes, if nothing but a change could make another search succeed.
    settled_at: Option<u64>,
}

/// A search by priority that failed.
#[derive(Clone, Copy, Debug)]
struct Miss {
    /// The count of changes, if other victims might have done.
    changes: Option<u64>,
    /// When it is made again, if the judge vetoed a job.
    again: Option<u64>,
}

type Moment = (u64, u64);

/// What rounds know of a job.
#[derive(Clone, Debug, Default)]
struct Ticket {
    /// The time and the count at which it was submitted, and at which it began to wait for its claim.
    submitted: Moment,
    waits_since: Moment,
    credit_since: u64,
    begin: u64,
    /// Whether the host has ended its hold, and its wait is to count from the next round.
    is_released: bool,
    /// When it was last resumed.
    resumed: u64,
    /// When its stay began, moved on by the time that it was suspended, and how long it may last.
    since: u64,
    duration: u64,
    /// The end of its stay.
    until: u64,
    exits: Vec<Exit>,
    booking: Option<Booking>,
    /// The room that it claims, and the count at which it was given.
    claim: (Vec<Placement>, u64),
    /// Whether that claim had a victim of its own priority.
    claims_a_share: bool,
    /// Each node that it avoids, unless that has been removed, and until when.
    avoids: Vec<(Option<usize>, u64)>,
    look: Option<Look>,
    miss: Option<Miss>,
    /// Forgotten whenever a node, a resource or the rules change.
    nature: Option<Rc<Nature>>,
    /// The cap that its plan passes on the empty cluster, found anew whenever jobs are studied.
    excess_of_choices: Option<Excess>,
}

/// What rounds know of a queue.
#[derive(Clone, Debug, Default)]
struct History {
    owed_since: Option<u64>,
    starved_since: Option<u64>,
    past_cost: f64,
    recent_cost: f64,
    /// Its billed usage at the last pass, and the charges of the runs that have ended since.
    usage: f64,
    charged: f64,
    /// The run times that it has learned, and the starts of the runs that it has yet to learn.
    run_times: Vec<u64>,
    open_runs: Vec<u64>,
}

/// All that rounds keep beside a [`Plain`] cluster. The host's calls go through it.
#[derive(Clone, Debug, Default)]
pub struct Rounds {
    /// How rounds decide.
    pub settings: RoundSettings,
    /// The windows that are not over.
    pub windows: Vec<Window>,
    /// How many nodes all views have covered, which is roughly what rounds have cost.
    pub effort: usize,
    tickets: Vec<Ticket>,
    histories: Vec<History>,
    /// The nodes on which room has come back, with `None` for the pools.
    returned: Vec<Option<usize>>,
    count: u64,
    changes: u64,
    next_call: Option<u64>,
    /// Whether the host has made any use of rounds.
    pub is_in_use: bool,
    /// When a job that could yield last started.
    latest_start: u64,
    /// The time of the last round, if past use counted in it.
    counted_at: Option<u64>,
    /// The time of the last pass, while usage is being counted.
    last_pass: Option<u64>,
    /// The runs that have ended and have yet to be charged.
    ended: Vec<billing::Run>,
    /// The latest time that a call has taken effect at.
    pub now: u64,
}

/// What a round tells the host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The jobs to start.
    pub starts: Vec<(usize, Vec<Placement>)>,
    /// Each victim, after the key of its displacer.
    pub victims: Vec<(u64, Victim)>,
    /// Those of them that start with less than their time limits, and for how long.
    pub shortened: Vec<(usize, u64)>,
    /// When to call again.
    pub next_call: Option<u64>,
}

/// One round in the making.
struct Pass<'p> {
    plain: &'p mut Plain,
    rounds: &'p mut Rounds,
    now: u64,
    options: Options<'p>,
    outcome: Outcome,
    ranks: Ranks,
    /// These, and the lists of jobs below, are made anew after each change.
    shares: Shares,
    levels: Vec<Vec<u64>>,
    /// The waiting jobs that are not hopeless, by precedence.
    waiting: Vec<usize>,
    /// Those of them that have a booking, by claim.
    booked: Vec<usize>,
    /// The first job of each lane.
    firsts: Vec<usize>,
    /// The front of each lane.
    fronts: Vec<usize>,
    /// The job of each lane that may book, or start without backfill.
    open_fronts: Vec<usize>,
    /// The fronts that bar others, each with a cap that holds it.
    held_fronts: Vec<(usize, Excess)>,
    /// The front that each shared cap keeps room for, with what it needs.
    kept_fronts: Vec<(usize, Excess)>,
    /// Whether the job that looks for victims is guaranteed, and so sees no booking of its own priority.
    overlooks_equals: bool,
    looked_by_priority: Vec<usize>,
    /// Whether bookings that are overdrawn slip before the next step.
    may_slip: bool,
    /// The jobs whose claims it has ended, and those that could yield and started beside machine pools.
    new_offers: Vec<usize>,
    /// Whether a limit on starts or evictions has held something back.
    held_back: bool,
}

impl Rounds {
    fn next_count(&mut self) -> u64 {
        self.count += 1;
        self.count
    }

    /// The room that a job claims, while it does.
    pub fn claim(&self, job: usize) -> &[Placement] {
        &self.tickets[job].claim.0
    }

    /// What a job has been promised.
    pub fn booking(&self, job: usize) -> Option<&Booking> {
        self.tickets[job].booking.as_ref()
    }
}

impl Pass<'_> {
    fn ticket(&self, job: usize) -> &Ticket {
        &self.rounds.tickets[job]
    }

    fn booking(&self, job: usize) -> &Booking {
        self.rounds.booking(job).expect("a booking")
    }

    fn queue(&self, job: usize) -> usize {
        self.plain.job(job).spec.queue.slot() as usize
    }

    fn jobs(&self, state: schedlet::JobState) -> impl Iterator<Item = usize> {
        let jobs = self.plain.jobs.iter().enumerate();
        jobs.filter(move |(_, job)| job.as_ref().is_some_and(|job| job.state == state))
            .map(|(slot, _)| slot)
    }

    /// The waiting jobs that are neither held nor deferred.
    fn contenders(&self) -> impl Iterator<Item = usize> {
        self.jobs(schedlet::JobState::WAITING).filter(|&job| !self.plain.job(job).is_dormant())
    }

    fn has_started(&self, job: usize) -> bool {
        self.outcome.starts.iter().any(|start| start.0 == job)
    }
}
