//! The order and price of victims. None of it needs a cluster.

use core::cmp::Reverse;

use bytemuck::{Pod, Zeroable};

use crate::fairness::{COST_MAX, Standing, level};
use crate::state::ONE;
use crate::storage::sort_by;
use crate::{Error, Result};

/// A job that could be evicted. Costs and prices are out of [`ONE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    /// The host's name for it.
    pub key: u64,
    /// The cost of what it holds.
    pub cost: u64,
    /// When it started.
    pub started: u64,
    /// The index of its queue's standing.
    pub queue: u32,
    /// Its priority.
    pub priority: i32,
    /// Among jobs of its queue and priority, the lowest yields first.
    pub order: i32,
    /// The caller's own, carried along: an index into its arrays, say.
    pub index: u32,
    /// Output: its cost added to those of its queue's jobs that yield before it.
    pub cost_so_far: u64,
    /// Output: its cost, or 0 if it yields by priority or leaves its queue above its share.
    pub price: u64,
}

impl Candidate {
    /// The order within a queue, which also settles ties between queues.
    #[inline(always)]
    pub(crate) fn seniority(&self) -> impl Ord + use<> {
        (self.priority, self.order, self.cost, Reverse(self.started), self.key, self.index)
    }

    #[inline(always)]
    pub(super) fn price_for(&self, priority: i32, queue: &Standing) -> u64 {
        let stays_above = queue.cost > queue.share.saturating_add(self.cost_so_far);
        if self.priority < priority || stays_above { 0 } else { self.cost }
    }

    /// The part of its queue's cost, out of [`ONE`], that has gone once it has.
    #[inline]
    pub fn impact(&self, queue: &Standing) -> u64 {
        let part = (u128::from(self.cost_so_far) * u128::from(ONE)).checked_div(queue.cost.into());
        part.unwrap_or(0).min(COST_MAX.into()) as u64
    }

    /// Whether [`Self::impact`] is at least `limit`, found without dividing.
    #[inline(always)]
    pub(super) fn impact_reaches(&self, queue: &Standing, limit: u64) -> bool {
        let scaled = u128::from(self.cost_so_far) * u128::from(ONE);
        let reaches = scaled >= u128::from(limit) * u128::from(queue.cost);
        (limit == 0) | (reaches & (limit <= COST_MAX) & (queue.cost > 0))
    }
}

/// Puts one node's jobs in the order in which they yield to a job of this priority and queue,
/// prices them, and returns those that may yield. The rest are left at the end: jobs of higher
/// priority, and those of equal priority in the job's own queue.
///
/// Lower priorities go first. Then, and among them, the job whose queue stays at the highest cost
/// for its weight goes first. It takes O(n log n), and fails if a queue has no standing or a weight
/// of 0.
pub fn order_victims<'c>(
    candidates: &'c mut [Candidate],
    standings: &[Standing],
    priority: i32,
    queue: u32,
) -> Result<&'c [Candidate]> {
    let standing = |candidate: &Candidate| standings.get(candidate.queue as usize);
    for candidate in candidates.iter() {
        if standing(candidate).ok_or(Error::StaleQueue)?.weight == 0 {
            return Err(Error::BadWeight);
        }
    }
    sort_by(candidates, |a, b| (a.queue, a.seniority()) < (b.queue, b.seniority()));
    let (mut previous, mut so_far) = (None, 0);
    for candidate in candidates.iter_mut() {
        let follows = previous.replace(candidate.queue) == Some(candidate.queue);
        so_far = candidate.cost.saturating_add(if follows { so_far } else { 0 }).min(COST_MAX);
        candidate.cost_so_far = so_far;
        // Until the sort is done, the price holds the level at which the queue is left.
        let Standing { cost, weight, .. } = *standing(candidate).ok_or(Error::Internal)?;
        candidate.price = (level(cost, weight) - level(so_far, weight)) as u64;
    }
    let is_safe =
        |c: &Candidate| c.priority > priority || (c.priority == priority && c.queue == queue);
    let turn = |c: &Candidate| {
        (is_safe(c), c.priority >= priority, Reverse(c.price as i64), c.seniority())
    };
    sort_by(candidates, |a, b| turn(a) < turn(b));
    for candidate in candidates.iter_mut() {
        candidate.price =
            candidate.price_for(priority, standing(candidate).ok_or(Error::Internal)?);
    }
    candidates.get(..candidates.partition_point(|c| !is_safe(c))).ok_or(Error::Internal)
}
