//! Which step runs on which worker?
//!
//! A master hands numbered steps to numbered workers, usually in cycles that each end when their
//! last step does. A [`Dispatcher`] learns from the durations how much work each step is and how
//! fast each worker, and gives every step to the worker that would finish it soonest.

mod backlog;
mod bits;
mod choice;
mod dispatcher;
mod error;
mod history;
mod journal;
mod lanes;
mod records;
mod roster;
mod sizing;
mod sketch;
mod speed;

pub use dispatcher::Dispatcher;
pub use error::CycleError;
pub use records::{
    Assignment, CycleEvent, CycleEventKind, CycleProgress, CycleSettings, DispatcherCapacity,
    Headcount, LostStep, NO_NUMBER, WorkerMessage, WorkerMessageKind,
};
