//! What a dispatcher is told, and what it answers.

use core::num::NonZeroU32;

/// Stands for the step or the worker in an event that concerns none.
pub const NO_NUMBER: u32 = 0xFFFF_FFFF;

/// How much a dispatcher holds. The host numbers its steps, workers and classes from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct DispatcherCapacity {
    /// Every step's number is below this.
    pub steps: u32,
    /// Every worker's number is below this.
    pub workers: u32,
    /// Every machine class's number is below this. 0 means 1.
    pub classes: u32,
    /// How many unread events are kept before the oldest is dropped. 0 keeps no log.
    pub events: u32,
}

/// How a dispatcher decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CycleSettings {
    /// Whether history orders the steps. If not, they go to the lowest-numbered idle worker in the
    /// order of their submission.
    pub ordering: bool,
    /// A result counts half once its step has this many newer ones.
    pub half_life: NonZeroU32,
    /// A step is abandoned once this many workers have left while running it.
    pub losses_max: Option<NonZeroU32>,
}

impl Default for CycleSettings {
    fn default() -> Self {
        Self { ordering: true, half_life: const { NonZeroU32::new(8).unwrap() }, losses_max: None }
    }
}

/// A step for a worker to run now. Hand it back with the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Assignment {
    /// Tells this run of the step from every other. Never 0.
    pub ticket: u64,
    /// The step to run.
    pub step: u32,
    /// The worker to run it.
    pub worker: u32,
}

/// The step that a worker was running when it left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct LostStep {
    /// The step.
    pub step: u32,
    /// How often it has been lost since it was submitted.
    pub losses: u32,
    /// It has been lost too often, and will not be given out again.
    pub is_abandoned: bool,
}

/// Which of the host's own messages a worker needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum WorkerMessageKind {
    /// What every worker needs once, after it joins.
    Startup = 0,
    /// What it needs at the beginning of a cycle.
    BeginCycle = 1,
    /// What it needs at the end of a cycle of whose beginning it was told.
    EndCycle = 2,
}

/// A message that the host should send now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct WorkerMessage {
    /// The cycle concerned, counted from 1; 0 for a start-up message.
    pub cycle: u64,
    /// Who needs it.
    pub worker: u32,
    /// Which message it is.
    pub kind: WorkerMessageKind,
}

/// How many workers a machine class has, and should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Headcount {
    /// Those that have joined and not left.
    pub present: u32,
    /// The recommendation, which is never above the ceiling.
    pub wanted: u32,
}

/// Where the steps and the workers stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct CycleProgress {
    /// The open cycle, counted from 1, or 0 if none is open.
    pub cycle: u64,
    /// Steps finished since the latest cycle began, or ever if none has.
    pub finished: u64,
    /// Steps that wait for a worker.
    pub waiting: u32,
    /// Steps that run.
    pub running: u32,
    /// Workers that are present and run nothing.
    pub idle: u32,
}

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum CycleEventKind {
    /// A cycle began.
    CycleBegan = 0,
    /// A cycle ended.
    CycleEnded = 1,
    /// A worker joined.
    Joined = 2,
    /// A worker left.
    Left = 3,
    /// A worker was given a step.
    Started = 4,
    /// A step gave its result.
    Finished = 5,
    /// A step ended without a result.
    Failed = 6,
    /// A step's worker left, and the step waits again.
    Lost = 7,
    /// A step's worker left, and the step has been lost too often.
    Abandoned = 8,
}

/// A line of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct CycleEvent {
    /// Counts events from 0, so that a gap shows how many were dropped.
    pub sequence: u64,
    /// When it happened.
    pub time_ticks: u64,
    /// The open cycle, counted from 1, or 0 if none is open.
    pub cycle: u64,
    /// The step, or `NO_NUMBER`.
    pub step: u32,
    /// The worker, or `NO_NUMBER`.
    pub worker: u32,
    /// What happened.
    pub kind: CycleEventKind,
}
