//! Costs and shares.

use schedlet::{COST_MAX, ONE, Standing};

use super::Plain;

/// A cost for each unit of weight, with 12 more fractional bits.
pub(super) fn level(cost: u64, weight: u32) -> i64 {
    ((cost.min(COST_MAX) << 12) / u64::from(weight)) as i64
}

impl Plain {
    /// The dominant-resource cost of an amount of each resource.
    pub fn cost(&self, amount: impl Fn(usize) -> u64) -> u64 {
        let mut largest = 0;
        for (resource, stock) in self.resources.iter().enumerate() {
            let total = if stock.spec.total > 0 { stock.spec.total } else { stock.offered };
            let weighted = u128::from(amount(resource)) * u128::from(stock.spec.multiplier);
            if total > 0 && weighted > 0 {
                let cost = weighted.saturating_mul(ONE.into()) / (u128::from(total) * 1000);
                largest = largest.max(cost);
            }
        }
        largest.min(COST_MAX.into()) as u64
    }

    /// Every queue's standing, by slot. `planned` gives a queue's further demand of a resource.
    pub fn standings(&self, planned: impl Fn(usize, usize) -> u64) -> Vec<Standing> {
        let mut standings = vec![Standing::default(); self.queues.len()];
        let mut live: Vec<_> =
            (0..standings.len()).filter(|&q| self.queues[q].weight > 0).collect();
        for &queue in &live {
            let (account, standing) = (&self.queues[queue], &mut standings[queue]);
            standing.weight = account.weight;
            standing.cost = self.cost(|resource| account.allocation(resource));
            standing.demand = self.cost(|resource| {
                let more = planned(queue, resource);
                let own = account.allocation(resource).saturating_add(more);
                match account.demand.as_ref().map(|given| *given.get(resource).unwrap_or(&0)) {
                    Some(given) if more > 0 => given.max(own),
                    Some(given) => given,
                    None => own.saturating_add(account.waiting[resource] as u64),
                }
            });
        }

        // By rising demand for its weight, a queue is satisfied while its portion covers that.
        let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
        let cross = |a: usize, b: usize| product(standings[a].demand, standings[b].weight.into());
        live.sort_by(|&a, &b| cross(a, b).cmp(&cross(b, a)));
        let mut left = ONE;
        let mut weights: u64 = standings.iter().map(|queue| u64::from(queue.weight)).sum();
        for queue in live {
            let Standing { demand, weight, .. } = standings[queue];
            let portion = (product(left, weight.into()) / u128::from(weights)) as u64;
            if demand <= portion {
                (left, weights) = (left - demand, weights - u64::from(weight));
            }
            standings[queue].share = self.queues[queue].share.unwrap_or(demand.min(portion));
        }
        standings
    }
}
