//! Nodes with processes on them, and how the one count follows from the other.

use super::ResizeReason;

/// The size of a job or of a change.
///
/// Processes count as spread evenly, with the remainder on the first nodes: 10 on 4 are 3, 3, 2, 2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ResizeExtent {
    pub nodes: i32,
    pub processes: i32,
}

impl ResizeExtent {
    #[inline]
    pub fn is_job(self) -> bool {
        1 <= self.nodes && self.nodes <= self.processes
    }

    /// The processes on each of the last nodes, and how many nodes ahead of them hold one more.
    #[inline]
    fn spread(self) -> (i32, i32) {
        let nodes = self.nodes.max(1);
        (self.processes / nodes, self.processes % nodes)
    }

    #[inline]
    pub fn processes_on_first(self, nodes: i32) -> i32 {
        let (each, fuller) = self.spread();
        let nodes = nodes.min(self.nodes).max(0);
        each * nodes + fuller.min(nodes)
    }

    #[inline]
    pub fn processes_on_last(self, nodes: i32) -> i32 {
        self.processes - self.processes_on_first(self.nodes.saturating_sub(nodes))
    }

    /// The nodes left empty when the last `processes` leave.
    #[inline]
    pub fn nodes_emptied_by(self, processes: i32) -> i32 {
        let (each, fuller) = self.spread();
        let lighter = (processes / each.max(1)).min(self.nodes - fuller);
        let rest = processes - lighter * each;
        lighter + (rest / each.saturating_add(1).max(1)).min(fuller)
    }

    #[inline]
    pub fn grown_by(self, change: Self) -> Result<Self, ResizeReason> {
        change.check_change()?;
        if change.nodes == 0 {
            return Err(ResizeReason::Nothing);
        }
        let processes =
            self.processes.checked_add(change.processes).ok_or(ResizeReason::TooLarge)?;
        Ok(Self { nodes: self.nodes + change.nodes, processes })
    }

    #[inline]
    pub fn shrunk_by(self, change: Self) -> Result<Self, ResizeReason> {
        if change.nodes >= self.nodes {
            return Err(ResizeReason::AllNodes);
        }
        if change.processes >= self.processes {
            return Err(ResizeReason::AllProcesses);
        }
        change.check_change()?;
        let after =
            Self { nodes: self.nodes - change.nodes, processes: self.processes - change.processes };
        if after.is_job() { Ok(after) } else { Err(ResizeReason::EmptyNode) }
    }

    #[inline]
    fn check_change(self) -> Result<(), ResizeReason> {
        if self.nodes < 0 || self.processes < 0 {
            Err(ResizeReason::Negative)
        } else if self.processes < self.nodes {
            Err(ResizeReason::EmptyNode)
        } else if self.processes == 0 {
            Err(ResizeReason::Nothing)
        } else {
            Ok(())
        }
    }
}
