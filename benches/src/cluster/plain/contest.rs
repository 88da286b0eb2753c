//! The order of victims in a branching cluster.

use std::cmp::Reverse;

use schedlet::{COST_MAX, FairnessTest, VictimReason};

use super::fairness::level_above;
use super::planner::{Attempt, Planner};

impl Planner<'_> {
    /// Turns the order within queues into the order in which the candidates yield.
    pub fn hold_contest(&mut self, attempt: Attempt) {
        let mut waiting: Vec<_> = self.turns.drain(..).map(|(_, index)| index).collect();
        let mut lost = vec![0; self.moved.len()];
        loop {
            let mut entrants = waiting.clone();
            entrants.retain(|&index| self.may_yield(index, attempt, &lost));
            if entrants.iter().any(|&index| self.is_lower(index)) {
                entrants.retain(|&index| self.is_lower(index));
            }
            let Some(place) = self.put_forward(None, &entrants, &lost) else { return };
            let (index, candidate) = (entrants[place], &mut self.candidates[entrants[place]]);
            for queue in self.plain.path(candidate.queue) {
                lost[queue] = (lost[queue] + candidate.victim.cost).min(COST_MAX);
            }
            candidate.charge(&self.moved[candidate.queue], lost[candidate.queue]);
            waiting.retain(|&other| other != index);
            self.turns.push((0, index));
        }
    }

    fn is_lower(&self, index: usize) -> bool {
        self.candidates[index].victim.reason == VictimReason::PRIORITY
    }

    fn may_yield(&self, index: usize, attempt: Attempt, lost: &[u64]) -> bool {
        let leaves = (self.candidates[index].queue, self.queue());
        match attempt.test {
            _ if self.is_lower(index) => true,
            Some(FairnessTest::Shares) => self.plain.is_exposed(&self.moved, leaves, |it| lost[it]),
            test => test.is_some() && leaves.0 != leaves.1,
        }
    }

    /// The place among the entrants of the job that a queue, or for `None` the tree, puts forward.
    fn put_forward(&self, queue: Option<usize>, entrants: &[usize], lost: &[u64]) -> Option<usize> {
        let children = self.plain.children(queue);
        if children.is_empty() {
            return entrants.iter().position(|&index| Some(self.candidates[index].queue) == queue);
        }
        let offers = children.iter().filter_map(|&child| {
            let place = self.put_forward(Some(child), entrants, lost)?;
            let (own, cost) = (&self.moved[child], self.candidates[entrants[place]].victim.cost);
            let left = own.cost.saturating_sub(lost[child] + cost);
            Some((Reverse(level_above(left, self.shares.floors[child], own.weight)), place))
        });
        offers.min().map(|(_, place)| place)
    }
}
