//! What a check answers, and why.

use core::fmt;

/// What came of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum ResizeOutcome {
    /// The check had its turn, and no change was wanted.
    Stay = 0,
    /// An expand was accepted, and is now pending.
    Expand = 1,
    /// A shrink was accepted, and is now pending.
    Shrink = 2,
    /// It was not this check's turn. The policy was not asked.
    Inhibited = 3,
    /// The change that was wanted is not valid.
    Rejected = 4,
    /// An earlier change has not ended. The check was ignored, and the inhibitor did not count it.
    Pending = 5,
}

/// Why a check came out as it did. Of several reasons to reject, the lowest number wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum ResizeReason {
    /// The policy said so.
    Policy = 0,
    /// The caller said so.
    ByHand = 1,
    /// Stay: there is no policy.
    NoPolicy = 2,
    /// Stay: the policy has no reading taken at the job's present size.
    NoReading = 3,
    /// Stay: the policy waits for more readings that agree.
    CoolingDown = 4,
    /// Stay: the job has the size that the policy wants.
    OnTarget = 5,
    /// Stay: the policy would go further but for its minimum or maximum.
    AtBound = 6,
    /// Stay: one more node has twice proved too many.
    AtCeiling = 7,
    /// Inhibited: `wait` more checks will be skipped.
    Calls = 8,
    /// Inhibited: `wait` more ticks must pass.
    Time = 9,
    /// An earlier check began an expand, whose sizes these are.
    Expanding = 10,
    /// An earlier check began a shrink, whose sizes these are.
    Shrinking = 11,
    /// Rejected: the shrink would remove every node.
    AllNodes = 12,
    /// Rejected: the shrink would remove every process.
    AllProcesses = 13,
    /// Rejected: a size is negative.
    Negative = 14,
    /// Rejected: a node would come, go or stay without a process.
    EmptyNode = 15,
    /// Rejected: an expand adds no node, or a shrink removes nothing.
    Nothing = 16,
    /// Rejected: the job would have 2^31 processes or more.
    TooLarge = 17,
    /// Stay: the hooks were called, and the change did not happen.
    NotGranted = 18,
}

/// The answer to one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ResizeDecision {
    /// What came of it.
    pub outcome: ResizeOutcome,
    /// Why.
    pub reason: ResizeReason,
    /// The nodes to add or remove, also of a change that was rejected or is pending; else 0.
    pub nodes: i32,
    /// The processes to add or remove, likewise.
    pub processes: i32,
    /// The job's nodes once the change is complete, or now if there is none.
    pub nodes_after: i32,
    /// The job's processes, likewise.
    pub processes_after: i32,
    /// If inhibited, the checks or ticks still to wait.
    pub wait: u64,
    /// The policy's `populate` failed, so it ran on the facts that it had.
    pub populate_failed: bool,
}

impl ResizeDecision {
    /// Whether this check started a change.
    pub fn is_change(&self) -> bool {
        matches!(self.outcome, ResizeOutcome::Expand | ResizeOutcome::Shrink)
    }
}

impl fmt::Display for ResizeDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use ResizeOutcome::*;
        let Self { nodes, processes, nodes_after, processes_after, wait, .. } = *self;
        let (change, after) =
            (ResizeWords(nodes, processes), ResizeWords(nodes_after, processes_after));
        f.write_str(self.outcome.into())?;
        match self.outcome {
            Stay | Inhibited => write!(f, " at {after}"),
            Expand | Shrink => write!(f, " by {change} to {after}"),
            Pending => write!(f, " change of {change} to {after}"),
            Rejected => write!(f, " change of {change} at {after}"),
        }?;
        write!(f, ": {}", self.reason.text())?;
        if self.outcome == Inhibited {
            write!(f, ": {wait}")?;
        }
        if self.populate_failed {
            f.write_str("; populate failed")?;
        }
        Ok(())
    }
}

impl ResizeReason {
    const fn text(self) -> &'static str {
        match self {
            Self::Policy => "the policy says so",
            Self::ByHand => "asked by hand",
            Self::NoPolicy => "there is no policy",
            Self::NoReading => "no reading at this size",
            Self::CoolingDown => "waiting for readings that agree",
            Self::OnTarget => "on target",
            Self::AtBound => "at the policy's bound",
            Self::AtCeiling => "one more node has twice proved too many",
            Self::Calls => "checks still to skip",
            Self::Time => "ticks still to wait",
            Self::Expanding => "an expand is under way",
            Self::Shrinking => "a shrink is under way",
            Self::AllNodes => "no node would be left",
            Self::AllProcesses => "no process would be left",
            Self::Negative => "a size is negative",
            Self::EmptyNode => "a node would have no process",
            Self::Nothing => "nothing to add or remove",
            Self::TooLarge => "the job would have 2^31 processes or more",
            Self::NotGranted => "the change was tried and did not happen",
        }
    }
}

/// Nodes and processes in words. The processes are left out when they add nothing.
struct ResizeWords(i32, i32);

impl fmt::Display for ResizeWords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(nodes, processes) = *self;
        write!(f, "{nodes} node{}", if nodes == 1 { "" } else { "s" })?;
        if processes != nodes {
            write!(f, " ({processes} process{})", if processes == 1 { "" } else { "es" })?;
        }
        Ok(())
    }
}
