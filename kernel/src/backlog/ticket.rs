//! What rounds know of one job: its phase, and its place in each order.

use bytemuck::{Pod, Zeroable};

use crate::calendar::{Claim, Moment};
use crate::state::{Spec, TIME_MAX};
use crate::storage::Link;

/// How the waiting jobs of one priority are ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Order {
    /// Guaranteed jobs go first, and then the branch of the tree that holds the least for its weight;
    /// then by rank and submission.
    #[default]
    FairShare,
    /// By rank and submission, whatever the queue. Jobs then evict only lower priorities.
    Submission,
    /// As `Submission`, with points for a job's age and for its queue's place in Fair Tree taken off its
    /// rank. This is Slurm's multifactor priority.
    Multifactor,
    /// As `Submission`, but a job of rank 0 is ranked by its expected work: its cost multiplied by the
    /// mean of its queue's last two run times.
    Smallest,
}

/// Where a job is in its life. [`Backlog::set_phase`](super::Backlog::set_phase) makes every change.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Phase(pub(super) u32);

impl Phase {
    pub const RUNNING: Self = Self(0);
    /// It waits, and no round has yet filed it as one of the next three.
    pub const FRESH: Self = Self(1);
    pub const WAITING: Self = Self(2);
    pub const BOOKED: Self = Self(3);
    /// It cannot run until the nodes or its caps or limits change, so it holds nobody up.
    pub const HOPELESS: Self = Self(4);
    /// It has the room of victims that have not yet exited.
    pub const CLAIMING: Self = Self(5);
    /// Some or all of its members were told to exit.
    pub const EXITING: Self = Self(6);
    /// It waits until the host ends its hold.
    pub const HELD: Self = Self(7);
    /// It waits for its begin time.
    pub const DEFERRED: Self = Self(8);

    /// Those from here on have no list.
    pub(super) const COUNT: usize = 8;

    /// Whether it is for rounds to start the job.
    #[inline(always)]
    pub fn is_pending(self) -> bool {
        (Self::FRESH.0..=Self::CLAIMING.0).contains(&self.0)
    }
}

/// Among the jobs of a queue, the least goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Precedence {
    /// The priority, reversed, and below it the rank, which is 0 once the job has aged.
    pub standing: u64,
    pub submitted: Moment,
}

impl Precedence {
    pub const LAST: Self =
        Self { standing: u64::MAX, submitted: Moment { time: u64::MAX, sequence: u64::MAX } };

    #[inline(always)]
    pub(super) fn standing_of(job: &Spec, has_aged: bool) -> u64 {
        let rank = job.rank.cast_unsigned() ^ 1 << 31;
        Self::standing_with(job.priority, if has_aged { 0 } else { rank.max(1) })
    }

    #[inline(always)]
    pub(super) fn standing_with(priority: i32, place: u32) -> u64 {
        u64::from(!(priority.cast_unsigned() ^ 1 << 31)) << 32 | u64::from(place)
    }

    /// It may wrap, and is in order again once the points are added back.
    #[inline(always)]
    pub(super) fn less(self, points: u64) -> Self {
        Self { standing: self.standing.wrapping_sub(points), ..self }
    }

    #[inline(always)]
    pub(super) fn plus(self, points: u64) -> Self {
        self.less(points.wrapping_neg())
    }

    /// Ranks mean nothing between queues in the fair order, so there only the priority is urgent.
    #[inline(always)]
    pub fn urgency(self, order: Order) -> u64 {
        if order == Order::FairShare { self.standing >> 32 << 32 } else { self.standing }
    }
}

/// What a job's age is still to do to its rank.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Age(u16);

impl Age {
    pub const SETTLED: Self = Self(0);
    /// Its rank stands still until it comes of age, or until the next pass.
    pub const YOUNG: Self = Self(1);
    /// It gains points with each pass.
    pub const GAINING: Self = Self(2);
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Ticket {
    /// While it is in a line, with the points of its lane added.
    pub(super) precedence: Precedence,
    /// As its submission, but given anew when it goes to the back of the line for a booking.
    pub(super) waits_from: Moment,
    /// The time before which it does not start.
    pub(super) begin: u64,
    pub(super) phase: Phase,
    pub(super) booking: Link,
    /// Its line while it is waiting, and its lane while it is booked.
    pub(super) filed_in: u32,
    /// Whether it is booked, and room has come back that might let it start sooner.
    pub(super) may_move_up: u16,
    pub(super) age: Age,
}

impl Ticket {
    pub(super) const RELEASED: Moment = Moment { time: TIME_MAX, sequence: 0 };

    #[inline(always)]
    pub(super) fn new(submitted: Moment) -> Self {
        let precedence = Precedence { standing: 0, submitted };
        Self { precedence, waits_from: submitted, ..Self::zeroed() }
    }

    #[inline(always)]
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// When it began to count as waiting.
    #[inline(always)]
    pub(super) fn eligible(&self) -> u64 {
        self.waits_from.time.max(self.begin)
    }

    /// Whether the host has ended its hold, and the next round is to say when.
    #[inline(always)]
    pub fn is_released(&self) -> bool {
        self.waits_from == Self::RELEASED
    }

    #[inline(always)]
    pub fn submitted(&self) -> u64 {
        self.precedence.submitted.time
    }

    #[inline(always)]
    pub fn begin(&self) -> u64 {
        self.begin
    }

    #[inline(always)]
    pub fn may_move_up(&self) -> bool {
        self.may_move_up != 0
    }

    /// Its entry in the calendar.
    #[inline(always)]
    pub fn booking(&self) -> Option<u32> {
        self.booking.get()
    }

    #[inline(always)]
    pub(super) fn claim(&self, precedence: Precedence, order: Order) -> Claim {
        let since = if order == Order::FairShare { self.waits_from } else { precedence.submitted };
        Claim { urgency: precedence.urgency(order), since }
    }
}
