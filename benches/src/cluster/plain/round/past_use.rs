//! What each queue has used in the past.

use schedlet::Order;

use super::super::Plain;
use super::super::state::slot;
use super::Rounds;

impl Rounds {
    /// The half-life of past use. Under the multifactor order it is that of billed usage instead.
    pub(super) fn past_use_ticks(&self) -> u64 {
        if self.settings.order == Order::Multifactor { 0 } else { self.settings.half_life_ticks }
    }

    /// The part of past use that is left after some ticks.
    fn kept(&self, ticks: u64) -> Option<f64> {
        let half_life = self.past_use_ticks();
        (half_life > 0 && ticks > 0).then(|| (-(ticks as f64) / half_life as f64).exp2())
    }

    fn past_cost(&self, queue: usize, now: u64) -> f64 {
        let Some(own) = self.histories.get(queue) else { return 0.0 };
        match self.counted_at.and_then(|before| self.kept(now - before)) {
            Some(kept) => own.recent_cost + (own.past_cost - own.recent_cost) * kept,
            None => own.past_cost,
        }
    }

    /// A queue's past use as of now.
    pub fn past_use(&self, queue: usize, now: u64) -> u64 {
        self.past_cost(queue, now) as u64
    }

    /// Gives a queue the past use that it had at some time.
    pub fn set_past_use(
        &mut self,
        plain: &Plain,
        queue: usize,
        (past, as_of): (u64, u64),
        now: u64,
    ) {
        let was_counted = self.counted_at.is_some();
        self.decay(plain, now);
        if !was_counted {
            self.note_use(plain);
        }
        self.histories[queue].past_cost = past as f64 * self.kept(now - as_of).unwrap_or(1.0);
    }

    /// Brings each queue's past use up to now.
    pub(super) fn decay(&mut self, plain: &Plain, now: u64) {
        slot(&mut self.histories, plain.queues.len());
        for queue in 0..self.histories.len() {
            self.histories[queue].past_cost = self.past_cost(queue, now);
        }
        self.counted_at = (self.past_use_ticks() > 0).then_some(now);
    }

    pub(super) fn note_use(&mut self, plain: &Plain) {
        if self.past_use_ticks() > 0 {
            for (queue, history) in plain.queues.iter().zip(&mut self.histories) {
                let cost = || plain.cost(|resource| queue.allocation(resource));
                history.recent_cost = if queue.is_leaf() { cost() as f64 } else { 0.0 };
            }
        }
    }
}
