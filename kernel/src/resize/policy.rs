//! What a policy is told, and what it answers.

use core::cmp::Ordering;

use super::{ResizeReason, Result};

/// Suggests a job's size. Its bounds are its own business.
pub trait ResizePolicy {
    /// Gathers outside facts, just before `run`. It may be a collective: ranks that make the same
    /// calls reach it together.
    ///
    /// # Errors
    /// A failure is noted in the decision, and `run` is called all the same.
    fn populate(&mut self, _context: &ResizeContext) -> Result<()> {
        Ok(())
    }

    /// Answers from the policy's state and the context alone, so that all ranks agree.
    ///
    /// # Errors
    /// A failure fails the check.
    fn run(&self, context: &ResizeContext) -> Result<ResizeSuggestion>;
}

/// The lack of a policy, which means stay.
#[derive(Clone, Copy, Debug)]
pub struct NoPolicy;

impl ResizePolicy for NoPolicy {
    #[inline]
    fn run(&self, _context: &ResizeContext) -> Result<ResizeSuggestion> {
        Ok(ResizeSuggestion::stay_because(ResizeReason::NoPolicy))
    }
}

/// What a policy is told about the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ResizeContext {
    /// The job's nodes.
    pub nodes: i32,
    /// The job's processes.
    pub processes: i32,
    /// The nodes that an expand by hand would add.
    pub nodes_in_expand: i32,
    /// The processes that it would add.
    pub processes_in_expand: i32,
    /// The nodes that a shrink by hand would remove.
    pub nodes_in_shrink: i32,
    /// The processes that it would remove.
    pub processes_in_shrink: i32,
    /// The changes completed so far.
    pub reconfig_count: u32,
}

/// The direction of a suggestion.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr, strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum ResizeOperation {
    /// Keep the size.
    Stay = 0,
    /// Add nodes.
    Expand = 1,
    /// Remove the newest nodes, or processes alone.
    Shrink = 2,
}

/// A policy's answer. All zeros mean stay. The check validates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ResizeSuggestion {
    /// Which way.
    pub operation: ResizeOperation,
    /// The nodes to add or remove: a positive difference.
    pub nodes: i32,
    /// The processes to add or remove, or 0 to have them worked out.
    pub processes: i32,
    /// Goes into the decision, unless the change is rejected.
    pub reason: ResizeReason,
}

impl ResizeSuggestion {
    /// Keeps the size.
    #[inline]
    pub const fn stay() -> Self {
        Self::stay_because(ResizeReason::Policy)
    }

    /// Keeps the size, and says why.
    #[inline]
    pub const fn stay_because(reason: ResizeReason) -> Self {
        Self { operation: ResizeOperation::Stay, nodes: 0, processes: 0, reason }
    }

    /// Adds `nodes`, or stays if that is below 1.
    #[inline]
    pub const fn expand_by(nodes: i32, processes: i32) -> Self {
        Self::by(ResizeOperation::Expand, nodes, processes)
    }

    /// Removes `nodes`, or stays if that is below 1.
    #[inline]
    pub const fn shrink_by(nodes: i32, processes: i32) -> Self {
        Self::by(ResizeOperation::Shrink, nodes, processes)
    }

    /// Grows to `nodes`, or stays if the job has as many.
    #[inline]
    pub const fn expand_to(context: &ResizeContext, nodes: i32, processes: i32) -> Self {
        Self::expand_by(nodes.saturating_sub(context.nodes), processes)
    }

    /// Shrinks to `nodes`, or stays if the job has as few.
    #[inline]
    pub const fn shrink_to(context: &ResizeContext, nodes: i32, processes: i32) -> Self {
        Self::shrink_by(context.nodes.saturating_sub(nodes), processes)
    }

    /// Goes to `nodes`, whichever way that is.
    #[inline]
    pub fn to(context: &ResizeContext, nodes: i32) -> Self {
        match nodes.cmp(&context.nodes) {
            Ordering::Greater => Self::expand_to(context, nodes, 0),
            Ordering::Less => Self::shrink_to(context, nodes, 0),
            Ordering::Equal => Self::stay_because(ResizeReason::OnTarget),
        }
    }

    #[inline]
    const fn by(operation: ResizeOperation, nodes: i32, processes: i32) -> Self {
        if nodes > 0 { Self { operation, nodes, processes, ..Self::stay() } } else { Self::stay() }
    }
}
