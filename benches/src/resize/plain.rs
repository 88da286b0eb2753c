//! A resizer and its policies, written the obvious way: wide integers, options and loops.
//!
//! The damped policy has no twin here: its tests state what it must achieve instead.

use schedlet::resize::{ResizeNext, ResizeOutcome, ResizeRequest};

/// A policy, with its readings.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the fields are the settings of the same names")]
pub enum Policy {
    None,
    Round { min: i64, max: i64, stride: i64 },
    List(Vec<i64>),
    Efficiency { min: i64, max: i64, target: i64, sensitivity: i64, reading: Option<i64> },
    QueuePressure { min: i64, max: i64, waiting: i64, idle: i64 },
}

impl Policy {
    fn target(&self, nodes: i64, changes: usize) -> i64 {
        match *self {
            Self::None | Self::Efficiency { reading: None, .. } => nodes,
            Self::Round { max, stride, .. } if nodes * stride <= max => nodes * stride,
            Self::Round { min, .. } => min,
            Self::List(ref sizes) => sizes[changes % sizes.len()],
            Self::Efficiency { min, max, target, sensitivity, reading: Some(reading) } => {
                let change = (((reading - target) * sensitivity) as f64 / 1000.0).round();
                (nodes + change as i64).clamp(min, max)
            }
            Self::QueuePressure { min, max, waiting, idle } => {
                (nodes + idle - waiting).clamp(min, max)
            }
        }
    }
}

/// A change of size, negative for a shrink.
#[derive(Clone, Copy, Debug)]
struct Change {
    nodes: i64,
    processes: i64,
    began: u64,
}

/// The sizes set by hand.
#[derive(Clone, Copy, Debug, Default)]
struct Next {
    expand_nodes: Option<i64>,
    expand_processes: Option<i64>,
    per_node: Option<i64>,
    shrink_nodes: Option<i64>,
    shrink_processes: Option<i64>,
}

/// One job's size and pace.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "the fields are the settings of the same names")]
pub struct Resizer {
    pub nodes: i64,
    pub processes: i64,
    pub changes: usize,
    pub nodes_in_expand: i64,
    pub nodes_in_shrink: i64,
    pub processes_per_node: i64,
    pub inhibitor: i64,
    pub interval: u64,
    pub cost_factor: u64,
    skipped: i64,
    ready_at: u64,
    next: Next,
    pending: Option<Change>,
}

/// The processes on each node when they are spread evenly.
fn spread(nodes: i64, processes: i64) -> impl DoubleEndedIterator<Item = i64> {
    (0..nodes).map(move |node| processes / nodes + i64::from(node < processes % nodes))
}

impl Resizer {
    /// A job with one process on each node, and the default settings.
    pub fn new(nodes: i64) -> Self {
        let ones = Self { nodes_in_expand: 1, nodes_in_shrink: 1, ..Self::default() };
        Self { nodes, processes: nodes, processes_per_node: 1, ..ones }
    }

    /// Returns whether the size was taken.
    pub fn set_next(&mut self, which: ResizeNext, value: i64) -> bool {
        if self.pending.is_some() || value < 1 {
            return false;
        }
        let (next, value) = (&mut self.next, Some(value));
        match which {
            ResizeNext::ExpandNodes => next.expand_nodes = value,
            ResizeNext::ExpandProcesses => next.expand_processes = value,
            ResizeNext::ExpandProcessesPerNode => {
                (next.per_node, next.expand_processes) = (value, None);
            }
            ResizeNext::ShrinkNodes => next.shrink_nodes = value,
            ResizeNext::ShrinkProcesses => next.shrink_processes = value,
        }
        true
    }

    /// Returns the outcome, with the nodes and processes of an accepted change.
    pub fn check(
        &mut self,
        request: ResizeRequest,
        policy: &Policy,
        now: u64,
    ) -> (ResizeOutcome, i64, i64) {
        if self.pending.is_some() {
            return (ResizeOutcome::Pending, 0, 0);
        }
        if now < self.ready_at {
            return (ResizeOutcome::Inhibited, 0, 0);
        }
        if self.skipped < self.inhibitor {
            self.skipped += 1;
            return (ResizeOutcome::Inhibited, 0, 0);
        }
        self.skipped = 0;
        self.ready_at = now + self.interval;
        let (outcome, nodes) = match request {
            ResizeRequest::Stay => (ResizeOutcome::Stay, 0),
            ResizeRequest::Expand => {
                (ResizeOutcome::Expand, self.next.expand_nodes.unwrap_or(self.nodes_in_expand))
            }
            ResizeRequest::Shrink => (ResizeOutcome::Shrink, self.nodes_to_shrink()),
            ResizeRequest::UsePolicy => {
                match policy.target(self.nodes, self.changes) - self.nodes {
                    0 => (ResizeOutcome::Stay, 0),
                    more @ 1.. => (ResizeOutcome::Expand, more),
                    fewer => (ResizeOutcome::Shrink, -fewer),
                }
            }
        };
        let (sign, processes) = match outcome {
            ResizeOutcome::Expand => {
                let per_node = self.next.per_node.unwrap_or(self.processes_per_node);
                (1, self.next.expand_processes.unwrap_or(nodes * per_node))
            }
            ResizeOutcome::Shrink => {
                let newest = spread(self.nodes, self.processes).rev().take(nodes as usize);
                (-1, self.next.shrink_processes.unwrap_or_else(|| newest.sum()))
            }
            _ => return (outcome, 0, 0),
        };
        if !self.allows(sign * nodes, sign * processes) {
            return (ResizeOutcome::Rejected, 0, 0);
        }
        self.pending =
            Some(Change { nodes: sign * nodes, processes: sign * processes, began: now });
        (outcome, nodes, processes)
    }

    /// Ends the pending change with `nodes` of it granted. Returns whether that was possible.
    pub fn complete(&mut self, nodes: i64, now: u64) -> bool {
        let Some(asked) = self.pending.filter(|asked| nodes <= asked.nodes.abs()) else {
            return false;
        };
        let shares = spread(asked.nodes.abs(), asked.processes.abs());
        let (nodes, processes) = match nodes {
            _ if nodes == asked.nodes.abs() => (asked.nodes, asked.processes),
            0 => return self.fail(now),
            _ if asked.nodes > 0 => (nodes, shares.take(nodes as usize).sum()),
            _ => (-nodes, -shares.rev().take(nodes as usize).sum::<i64>()),
        };
        if !self.allows(nodes, processes) {
            return false;
        }
        self.nodes += nodes;
        self.processes += processes;
        self.changes += 1;
        self.next = Next::default();
        self.fail(now)
    }

    /// Ends the pending change, and rests. Returns whether there was one.
    pub fn fail(&mut self, now: u64) -> bool {
        let Some(change) = self.pending.take() else { return false };
        self.ready_at = now + self.interval.max((now - change.began) * self.cost_factor);
        true
    }

    /// Forgets the pending change. Returns whether there was one.
    pub fn cancel(&mut self) -> bool {
        self.pending.take().is_some()
    }

    fn nodes_to_shrink(&self) -> i64 {
        match (self.next.shrink_nodes, self.next.shrink_processes) {
            (Some(nodes), _) => nodes,
            (None, None) => self.nodes_in_shrink.min(self.nodes - 1),
            (None, Some(mut leaving)) => {
                let emptied = spread(self.nodes, self.processes).rev().take_while(|share| {
                    leaving -= share;
                    leaving >= 0
                });
                emptied.count() as i64
            }
        }
    }

    fn allows(&self, nodes: i64, processes: i64) -> bool {
        let (nodes_after, processes_after) = (self.nodes + nodes, self.processes + processes);
        processes != 0
            && processes.abs() >= nodes.abs()
            && (1..=processes_after).contains(&nodes_after)
            && processes_after <= i64::from(i32::MAX)
    }
}
