//! A caller's own score, which is given many nodes at a time.

use super::score::Rank;
use super::search::Query;
use crate::state::{Capacity, Grant, NodeId, Request, RequestId, State};
use crate::storage::{Stack, tables};
use crate::{Error, Result};

/// Nodes on which a request fits. Devices are counted in thousandths, and a pool's figures are
/// the cluster's.
#[derive(Clone, Copy, Debug)]
pub struct ScoreInput<'s> {
    /// The key of the job being planned.
    pub job_key: u64,
    /// The plain request.
    pub request_id: RequestId,
    /// What that request asks for.
    pub request: Request<'s>,
    /// The nodes.
    pub nodes: &'s [NodeId],
    /// Their keys.
    pub keys: &'s [u64],
    /// The number of resources.
    pub resources: usize,
    /// For each node in turn, what is free of each resource before the job is placed.
    pub free: &'s [i64],
    /// For each node in turn, what it has of each resource.
    pub capacity: &'s [i64],
}

/// A score of the caller's own. The lowest wins, among the nodes that come nearest to the
/// preferred amounts.
pub trait NodeScore {
    /// Writes a score for each of up to 1,024 nodes. An error ends the plan, with nothing changed.
    fn score(&mut self, input: &ScoreInput<'_>, scores: &mut [i64]) -> Result<()>;
}

impl<F: FnMut(&ScoreInput<'_>, &mut [i64]) -> Result<()>> NodeScore for F {
    fn score(&mut self, input: &ScoreInput<'_>, scores: &mut [i64]) -> Result<()> {
        self(input, scores)
    }
}

const fn batch_len(capacity: &Capacity) -> usize {
    if capacity.nodes < 1024 { capacity.nodes } else { 1024 }
}

tables! {
    pub(crate) struct Batch<'a>(capacity: &Capacity) {
        ranks: Stack<'a, Rank> = batch_len(capacity),
        nodes: Stack<'a, NodeId> = batch_len(capacity),
        keys: Stack<'a, u64> = batch_len(capacity),
        scores: Stack<'a, i64> = batch_len(capacity),
        free: Stack<'a, i64> = batch_len(capacity).saturating_mul(capacity.resources),
        capacity: Stack<'a, i64> = batch_len(capacity).saturating_mul(capacity.resources),
    }
}

impl Batch<'_> {
    pub(super) fn clear(&mut self) {
        self.ranks.clear();
        self.nodes.clear();
        self.keys.clear();
        self.scores.clear();
        self.free.clear();
        self.capacity.clear();
    }

    /// Adds a ranked node, and says whether the batch is now full.
    pub(super) fn add(&mut self, state: &State<'_>, rank: Rank) -> Result<bool> {
        let Some(node) = rank.node() else { return Ok(false) };
        for (resource, row) in (0..).zip(state.resources.rows.iter()) {
            let capacity = if row.spec.kind.is_pool() {
                row.total() as i64
            } else {
                state.nodes.capacity(resource, node)?
            };
            let free = state.free_for(node, &Grant::of(resource, 0))?;
            self.free.push(free).and(self.capacity.push(capacity)).ok_or(Error::Internal)?;
        }
        let id = state.nodes.rows.id(node)?;
        let added = self.ranks.push(rank).and(self.nodes.push(id)).and(self.keys.push(rank.key));
        added.and(self.scores.push(0)).ok_or(Error::Internal)?;
        Ok(self.ranks.len() == self.ranks.capacity())
    }

    /// Empties the batch, and returns its best.
    pub(super) fn score(
        &mut self,
        state: &State<'_>,
        query: Query<'_>,
        job_key: u64,
        score: &mut dyn NodeScore,
    ) -> Result<Rank> {
        if !self.ranks.is_empty() {
            let input = ScoreInput {
                job_key,
                request_id: state.requests.rows.id(query.slot)?,
                request: *query.request,
                nodes: &self.nodes,
                keys: &self.keys,
                resources: state.resources.rows.len(),
                free: &self.free,
                capacity: &self.capacity,
            };
            score.score(&input, &mut self.scores)?;
        }
        let best = self
            .ranks
            .iter()
            .zip(self.scores.iter())
            .map(|(&rank, &score)| Rank { score, ..rank })
            .min();
        self.clear();
        Ok(best.unwrap_or(Rank::NONE))
    }
}
