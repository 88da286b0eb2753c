//! Where a queue stands in the tree, and what a job's priority is made of.

use super::Cluster;
use crate::backlog::Priority;
use crate::fairness::{Standing, USAGE_MAX};

use crate::state::{JobId, QueueId};
use crate::{Error, Result};

/// A queue's place in the tree, and in Fair Tree as of the last pass.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct TreeStanding {
    /// The cost of what is assured to it, out of [`ONE`](crate::ONE).
    pub floor: u64,
    /// Its billed usage, with that of the queues beneath it.
    pub usage: f64,
    /// Its part of its siblings' weights, over its part of their usage. It may be infinite, and is not a
    /// number for an account whose shares are its parent's.
    pub level_fair_share: f64,
    /// Its rank over the number of leaves.
    pub fair_share_factor: f64,
    /// A leaf's rank, from the number of leaves for the first down to 1; 0 for any other queue.
    pub rank: u64,
    /// The number of queues above it.
    pub depth: u32,
    /// The jobs that hold room in it or beneath it, apart from those that were told to exit.
    pub running_jobs: u32,
}

impl Cluster<'_> {
    /// Every queue, each before the queues beneath it. Siblings are in the order in which they came to
    /// their parent.
    pub fn tree(&self) -> impl Iterator<Item = QueueId> {
        self.state.queues.top_down().filter_map(|queue| self.state.queues.id(queue).ok())
    }

    /// A queue's cost, demand and share. The cost and demand of a parent are the sums of its leaves'.
    pub fn standing(&mut self, id: QueueId) -> Result<Standing> {
        let queue = self.state.queues.find(id)?;
        self.placer.ledger.refresh(&self.state, None)?;
        self.placer.ledger.standings.at(queue).copied()
    }

    /// What the guarantees assure a queue of each resource in turn, given what all the queues want now.
    pub fn assured(&mut self, id: QueueId) -> Result<impl Iterator<Item = f64>> {
        let queue = self.state.queues.find(id)?;
        self.placer.ledger.refresh(&self.state, None)?;
        self.placer.ledger.assured(&self.state, queue)
    }

    /// A queue's place in the tree.
    pub fn tree_standing(&mut self, id: QueueId) -> Result<TreeStanding> {
        let queue = self.state.queues.find(id)?;
        self.check_rounds()?;
        self.placer.ledger.refresh(&self.state, None)?;
        let (row, fair_tree) =
            (self.state.queues.rows.at(queue)?, self.rounds.fair_tree(&self.state)?);
        let own = fair_tree.ranks.at(queue)?;
        Ok(TreeStanding {
            floor: self.placer.ledger.floor(queue)?,
            usage: own.usage,
            level_fair_share: own.level,
            fair_share_factor: own.rank as f64 / fair_tree.users as f64,
            rank: own.rank,
            depth: row.depth,
            running_jobs: row.running,
        })
    }

    /// Gives a leaf its billed usage as of the last pass, such as `RawUsage` from Slurm's `sshare`. It
    /// counts at once, and may be up to 10¹⁰⁰.
    pub fn set_usage(&mut self, id: QueueId, usage: f64) -> Result<()> {
        let queue = self.state.queues.find(id)?;
        if !self.state.queues.is_leaf(queue) {
            return Err(Error::NotALeaf);
        } else if !(0.0..=USAGE_MAX).contains(&usage) {
            return Err(Error::BadRate);
        }
        // The sum turns -0 into 0.
        self.check_rounds().map(|()| self.rounds.set_usage(queue, usage + 0.0))
    }

    /// A job's priority under the multifactor order, as of the last pass.
    pub fn priority(&mut self, id: JobId) -> Result<Priority> {
        let job = self.state.jobs.rows.find(id)?;
        self.rounds.priority(&self.state, job)
    }
}
