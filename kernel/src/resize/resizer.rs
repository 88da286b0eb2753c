//! One job's size, and the check that paces and validates its changes.

use super::extent::ResizeExtent;
use super::settings::{positive, within};
use super::{
    ResizeContext, ResizeDecision, ResizeError, ResizeOperation, ResizeOutcome, ResizePolicy,
    ResizeReason, ResizeSuggestion, ResizerSettings, Result,
};

/// What the caller of a check wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum ResizeRequest {
    /// Whatever the policy suggests.
    UsePolicy = 0,
    /// An expand of the size set for it.
    Expand = 1,
    /// A shrink of the size set for it.
    Shrink = 2,
    /// No change. The inhibitor still counts the check.
    Stay = 3,
}

/// A size that can be set for the next change. It holds until a change is completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum ResizeNext {
    /// The nodes that an expand by hand adds.
    ExpandNodes = 0,
    /// The processes that an expand adds in all. Replaces a count per node.
    ExpandProcesses = 1,
    /// The processes that an expand adds per node. Replaces a count in all.
    ExpandProcessesPerNode = 2,
    /// The nodes that a shrink by hand removes.
    ShrinkNodes = 3,
    /// The processes that a shrink removes. Set alone, it takes the nodes that it leaves empty.
    ShrinkProcesses = 4,
}

/// The sizes set by hand, where 0 means unset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ResizeNextSizes {
    pub expand: ResizeExtent,
    pub processes_per_node: i32,
    pub shrink: ResizeExtent,
}

/// Decides when and by how much one job changes size. It is a plain value of 80 bytes.
///
/// A change that a check accepts is pending until the host, which makes it, calls
/// [`complete`](Self::complete), [`fail`](Self::fail) or [`cancel`](Self::cancel). Time is in the
/// caller's ticks, and matters only with an interval or a cost factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resizer {
    pub(super) size: ResizeExtent,
    pub(super) reconfig_count: u32,
    pub(super) nodes_in_expand: i32,
    pub(super) nodes_in_shrink: i32,
    pub(super) processes_per_node: i32,
    pub(super) next: ResizeNextSizes,
    pub(super) inhibitor: i32,
    pub(super) skipped: i32,
    pub(super) interval_ticks: u64,
    pub(super) cost_factor: u16,
    /// When the pending change began or, with none, when a check may next act.
    pub(super) mark_ticks: u64,
    /// The size that the pending change leads to; zeros with none.
    pub(super) goal: ResizeExtent,
    /// The save hook has been called for the pending change, so a restored copy goes on from there.
    pub(super) saved: bool,
}

const _: () = assert!(size_of::<Resizer>() == 80);

impl Resizer {
    /// Starts with a job on `nodes` nodes.
    ///
    /// # Errors
    /// The error of the first setting out of range, or `BadJobSize`.
    pub fn new(nodes: i32, settings: &ResizerSettings) -> Result<Self> {
        use ResizeError::*;
        let mut resizer = Self {
            size: ResizeExtent::default(),
            reconfig_count: settings.reconfig_count,
            nodes_in_expand: positive(settings.nodes_in_expand.unwrap_or(1), BadNodesInExpand)?,
            nodes_in_shrink: positive(settings.nodes_in_shrink.unwrap_or(1), BadNodesInShrink)?,
            processes_per_node: positive(
                settings.processes_per_node.unwrap_or(1),
                BadProcessesPerNode,
            )?,
            next: ResizeNextSizes::default(),
            inhibitor: 0,
            skipped: 0,
            interval_ticks: settings.interval_ticks,
            cost_factor: settings.cost_factor,
            mark_ticks: 0,
            goal: ResizeExtent::default(),
            saved: false,
        };
        resizer.set_inhibitor(settings.inhibitor.unwrap_or(0))?;
        resizer.set_size(nodes, settings.processes.unwrap_or(0))?;
        Ok(resizer)
    }

    /// The job's nodes.
    pub fn nodes(&self) -> i32 {
        self.size.nodes
    }

    /// The checks skipped before each one that acts.
    pub fn inhibitor(&self) -> i32 {
        self.inhibitor
    }

    /// Whether the time given to a call can change an answer.
    pub fn is_timed(&self) -> bool {
        self.interval_ticks != 0 || self.cost_factor != 0
    }

    /// What a policy would be told now.
    // Once inlined into the check, it skips the divisions for fields that the policy ignores.
    #[inline(always)]
    pub fn context(&self) -> ResizeContext {
        let (expand, shrink) = (self.expand_nodes(), self.shrink_nodes());
        ResizeContext {
            nodes: self.size.nodes,
            processes: self.size.processes,
            nodes_in_expand: expand,
            processes_in_expand: self.expand_processes(expand),
            nodes_in_shrink: shrink,
            processes_in_shrink: self.shrink_processes(shrink),
            reconfig_count: self.reconfig_count,
        }
    }

    /// The change under way, as the expand or shrink that it is.
    #[inline]
    pub fn pending(&self) -> Option<ResizeDecision> {
        if !self.is_pending() {
            return None;
        }
        let (outcome, reason) = if self.goal.processes > self.size.processes {
            (ResizeOutcome::Expand, ResizeReason::Expanding)
        } else {
            (ResizeOutcome::Shrink, ResizeReason::Shrinking)
        };
        Some(ResizeDecision {
            nodes: (self.goal.nodes - self.size.nodes).abs(),
            processes: (self.goal.processes - self.size.processes).abs(),
            nodes_after: self.goal.nodes,
            processes_after: self.goal.processes,
            ..self.unchanged(outcome, reason)
        })
    }

    /// Skips `checks` checks before each one that acts. Those skipped so far still count.
    ///
    /// # Errors
    /// `BadInhibitor` if it is negative.
    pub fn set_inhibitor(&mut self, checks: i32) -> Result<()> {
        self.inhibitor = within(checks, 0..=i32::MAX, ResizeError::BadInhibitor)?;
        Ok(())
    }

    /// Takes the host's word for the job's size, after a change that no check asked for. With 0
    /// `processes`, each node has the default number.
    ///
    /// # Errors
    /// `ChangePending`, then `BadJobSize`.
    pub fn set_size(&mut self, nodes: i32, processes: i32) -> Result<()> {
        self.require_idle()?;
        let processes = match processes {
            0 => nodes.checked_mul(self.processes_per_node),
            given => Some(given),
        };
        let size = processes.map(|processes| ResizeExtent { nodes, processes });
        self.size = size.filter(|size| size.is_job()).ok_or(ResizeError::BadJobSize)?;
        Ok(())
    }

    /// Sets a size for the next change. One that is too large is kept, and each check that would
    /// use it is rejected: no other size ever takes its place unasked.
    ///
    /// # Errors
    /// `ChangePending`, then `BadNextSize`.
    pub fn set_next(&mut self, which: ResizeNext, value: i32) -> Result<()> {
        self.require_idle()?;
        let value = positive(value, ResizeError::BadNextSize)?;
        let next = &mut self.next;
        match which {
            ResizeNext::ExpandNodes => next.expand.nodes = value,
            ResizeNext::ExpandProcesses => {
                (next.expand.processes, next.processes_per_node) = (value, 0);
            }
            ResizeNext::ExpandProcessesPerNode => {
                (next.expand.processes, next.processes_per_node) = (0, value);
            }
            ResizeNext::ShrinkNodes => next.shrink.nodes = value,
            ResizeNext::ShrinkProcesses => next.shrink.processes = value,
        }
        Ok(())
    }

    /// Decides whether the job changes size now. Call it once per iteration, on every rank.
    ///
    /// A pending change comes first, then the wait for time, then the count of calls. Only a check
    /// that passes all three has a turn, and only then is the policy asked.
    ///
    /// # Errors
    /// That of the policy's `run`. The turn is then not used up.
    #[inline(always)]
    pub fn check(
        &mut self,
        request: ResizeRequest,
        policy: &mut (impl ResizePolicy + ?Sized),
        now_ticks: u64,
    ) -> Result<ResizeDecision> {
        if let Some(held) = self.hold(now_ticks) {
            return Ok(held);
        }
        let by_hand = |operation, nodes| ResizeSuggestion {
            operation,
            nodes,
            processes: 0,
            reason: ResizeReason::ByHand,
        };
        let mut populate_failed = false;
        let suggestion = match request {
            ResizeRequest::UsePolicy => {
                let context = self.context();
                populate_failed = policy.populate(&context).is_err();
                policy.run(&context)?
            }
            ResizeRequest::Expand => by_hand(ResizeOperation::Expand, self.expand_nodes()),
            ResizeRequest::Shrink => ResizeSuggestion {
                processes: self.next.shrink.processes,
                ..by_hand(ResizeOperation::Shrink, self.shrink_nodes())
            },
            ResizeRequest::Stay => by_hand(ResizeOperation::Stay, 0),
        };
        Ok(ResizeDecision { populate_failed, ..self.take_turn(suggestion, now_ticks) })
    }

    /// Ends the pending change with the `nodes` that really came or went, which may be fewer than
    /// asked. With 0 `processes`, their share of those asked is assumed. A grant of nothing is a
    /// failure; any other counts as a reconfiguration, and unsets the sizes set by hand.
    ///
    /// # Errors
    /// `NothingPending`, then `BadGrant`.
    #[inline]
    pub fn complete(&mut self, nodes: i32, processes: i32, now_ticks: u64) -> Result<()> {
        let pending = self.pending().ok_or(ResizeError::NothingPending)?;
        let asked = ResizeExtent { nodes: pending.nodes, processes: pending.processes };
        let expands = pending.outcome == ResizeOutcome::Expand;
        within(nodes, 0..=asked.nodes, ResizeError::BadGrant)?;
        let processes = match processes {
            0 if nodes == asked.nodes => asked.processes,
            0 if nodes == 0 => return self.fail(now_ticks),
            0 if expands => asked.processes_on_first(nodes),
            0 => asked.processes_on_last(nodes),
            given => given,
        };
        let granted = ResizeExtent { nodes, processes };
        let size = if expands { self.size.grown_by(granted) } else { self.size.shrunk_by(granted) };
        self.size = size.map_err(|_| ResizeError::BadGrant)?;
        self.reconfig_count = self.reconfig_count.wrapping_add(1);
        self.next = ResizeNextSizes::default();
        self.end_change(now_ticks);
        Ok(())
    }

    /// Ends the pending change, which was tried and did not happen. Its time counts as its cost.
    ///
    /// # Errors
    /// `NothingPending`.
    pub fn fail(&mut self, now_ticks: u64) -> Result<()> {
        self.pending().ok_or(ResizeError::NothingPending)?;
        self.end_change(now_ticks);
        Ok(())
    }

    /// Withdraws the pending change at no cost, as if its check had said stay.
    ///
    /// # Errors
    /// `NothingPending`.
    pub fn cancel(&mut self) -> Result<()> {
        self.fail(self.mark_ticks)
    }

    /// The answer to a check whose turn it is not.
    #[inline(always)]
    fn hold(&mut self, now_ticks: u64) -> Option<ResizeDecision> {
        if let Some(pending) = self.pending() {
            return Some(ResizeDecision { outcome: ResizeOutcome::Pending, ..pending });
        }
        let (reason, wait) = if now_ticks < self.mark_ticks && self.is_timed() {
            (ResizeReason::Time, self.mark_ticks - now_ticks)
        } else if self.skipped < self.inhibitor {
            self.skipped += 1;
            (ResizeReason::Calls, self.inhibitor.abs_diff(self.skipped).into())
        } else {
            return None;
        };
        Some(ResizeDecision { wait, ..self.unchanged(ResizeOutcome::Inhibited, reason) })
    }

    #[inline(always)]
    fn take_turn(&mut self, suggestion: ResizeSuggestion, now_ticks: u64) -> ResizeDecision {
        let ResizeSuggestion { operation, nodes, mut processes, reason } = suggestion;
        self.skipped = 0;
        self.mark_ticks = now_ticks.saturating_add(self.interval_ticks);
        let automatic = processes == 0 && nodes > 0;
        let (outcome, goal) = match operation {
            ResizeOperation::Stay => return self.unchanged(ResizeOutcome::Stay, reason),
            ResizeOperation::Expand => {
                processes = if automatic { self.expand_processes(nodes) } else { processes };
                (ResizeOutcome::Expand, self.size.grown_by(ResizeExtent { nodes, processes }))
            }
            ResizeOperation::Shrink => {
                processes = if automatic { self.shrink_processes(nodes) } else { processes };
                (ResizeOutcome::Shrink, self.size.shrunk_by(ResizeExtent { nodes, processes }))
            }
        };
        let decision = match goal {
            Ok(goal) => {
                (self.goal, self.mark_ticks) = (goal, now_ticks);
                let (nodes_after, processes_after) = (goal.nodes, goal.processes);
                ResizeDecision { nodes_after, processes_after, ..self.unchanged(outcome, reason) }
            }
            Err(reason) => self.unchanged(ResizeOutcome::Rejected, reason),
        };
        ResizeDecision { nodes, processes, ..decision }
    }

    #[inline]
    pub(super) fn end_change(&mut self, now_ticks: u64) {
        let cost = now_ticks.saturating_sub(self.mark_ticks);
        let rest = cost.saturating_mul(self.cost_factor.into()).max(self.interval_ticks);
        self.mark_ticks = now_ticks.saturating_add(rest);
        (self.goal, self.saved) = (ResizeExtent::default(), false);
    }

    #[inline]
    fn unchanged(&self, outcome: ResizeOutcome, reason: ResizeReason) -> ResizeDecision {
        ResizeDecision {
            outcome,
            reason,
            nodes: 0,
            processes: 0,
            nodes_after: self.size.nodes,
            processes_after: self.size.processes,
            wait: 0,
            populate_failed: false,
        }
    }

    #[inline]
    pub(super) fn is_pending(&self) -> bool {
        self.goal.nodes != 0
    }

    fn require_idle(&self) -> Result<()> {
        if self.is_pending() { Err(ResizeError::ChangePending) } else { Ok(()) }
    }

    #[inline]
    fn expand_nodes(&self) -> i32 {
        if self.next.expand.nodes != 0 { self.next.expand.nodes } else { self.nodes_in_expand }
    }

    /// A product that overflows saturates, and so is rejected as too large.
    #[inline]
    fn expand_processes(&self, nodes: i32) -> i32 {
        match (self.next.expand.processes, self.next.processes_per_node) {
            (0, 0) => nodes.saturating_mul(self.processes_per_node),
            (0, per_node) => nodes.saturating_mul(per_node),
            (total, _) => total,
        }
    }

    #[inline]
    fn shrink_nodes(&self) -> i32 {
        match (self.next.shrink.nodes, self.next.shrink.processes) {
            (0, 0) => self.nodes_in_shrink.min(self.size.nodes - 1).max(1),
            (0, processes) => self.size.nodes_emptied_by(processes),
            (nodes, _) => nodes,
        }
    }

    #[inline]
    fn shrink_processes(&self, nodes: i32) -> i32 {
        match self.next.shrink.processes {
            0 => self.size.processes_on_last(nodes),
            total => total,
        }
    }
}
