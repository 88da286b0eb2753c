//! Costs, and the shares and assured amounts that are handed down the tree.

use schedlet::{COST_MAX, ONE, Standing, TOTAL_MAX};

use super::evict::is_improvement;
use super::{Plain, Plan, Stock, Victim};

/// Costs are rounded down, so a smaller gain than this could be no gain at all.
const GAIN_MIN: u64 = 16;

/// What rounding down at each level may have taken from an amount with 16 or more fractional bits.
const ROUNDING: u64 = 32;

/// Where every queue stands, by slot.
#[derive(Clone, Debug, Default)]
pub struct Shares {
    /// Its cost, demand and share.
    pub standings: Vec<Standing>,
    /// The cost of what is assured to its leaves.
    pub floors: Vec<u64>,
    /// For each resource, and then by slot, the amount that is assured, in fixed point.
    assured: Vec<Vec<u64>>,
    /// For each resource, its fractional bits, and whether any queue has a guarantee of it.
    resources: Vec<(u32, bool)>,
}

/// One of the siblings among which something is divided.
#[derive(Clone, Copy, Default)]
struct Sibling {
    floor: u64,
    want: u64,
    weight: u32,
}

/// A cost for each unit of weight, with 12 more fractional bits.
pub(super) fn level(cost: u64, weight: u32) -> i64 {
    ((cost.min(COST_MAX) << 12) / u64::from(weight.max(1))) as i64
}

/// The level of a queue of which a part is assured. At weight 0 it is above all others.
pub(super) fn level_above(cost: u64, floor: u64, weight: u32) -> u64 {
    if weight == 0 { u64::MAX } else { level(cost.saturating_sub(floor), weight) as u64 }
}

fn product(a: u64, b: impl Into<u64>) -> u128 {
    u128::from(a) * u128::from(b.into())
}

fn divide(whole: u64, siblings: &[Sibling]) -> Vec<u64> {
    let floors: u128 = siblings.iter().map(|own| u128::from(own.floor)).sum();
    if floors > 0 && floors >= whole.into() {
        return siblings.iter().map(|own| (product(whole, own.floor) / floors) as u64).collect();
    }
    // By rising want for its weight, a sibling is satisfied while its portion covers that.
    let more = |index: usize| siblings[index].want - siblings[index].floor;
    let cross = |a: usize, b: usize| product(more(a), siblings[b].weight);
    let mut order: Vec<_> = (0..siblings.len()).filter(|&it| siblings[it].weight > 0).collect();
    order.sort_by(|&a, &b| cross(a, b).cmp(&cross(b, a)));
    let mut parts: Vec<_> = siblings.iter().map(|own| own.floor).collect();
    let mut left = whole - floors as u64;
    let mut weights: u64 = siblings.iter().map(|own| u64::from(own.weight)).sum();
    for index in order {
        let weight = siblings[index].weight;
        let portion = (product(left, weight) / u128::from(weights)) as u64;
        if more(index) <= portion {
            (left, weights) = (left - more(index), weights - u64::from(weight));
        }
        parts[index] += more(index).min(portion);
    }
    parts
}

impl Stock {
    fn total(&self) -> u64 {
        if self.spec.total > 0 { self.spec.total } else { self.offered }
    }

    /// The fractional bits with which its amounts are handed down.
    fn bits(&self) -> u32 {
        self.total().leading_zeros().saturating_sub(12).min(40)
    }

    pub(super) fn cost_of(&self, amount: u64, total: u64) -> u64 {
        let weighted = product(amount, self.spec.multiplier).saturating_mul(ONE.into());
        weighted.checked_div(product(total, 1000u32)).unwrap_or(0).min(COST_MAX.into()) as u64
    }
}

impl Shares {
    /// What is assured to a queue of a resource.
    pub fn assured(&self, queue: usize, resource: usize) -> f64 {
        self.assured[resource][queue] as f64 / f64::from(self.resources[resource].0).exp2()
    }

    /// The same in whole units, if the resource is guaranteed.
    fn whole_units(&self, queue: usize, resource: usize) -> Option<u64> {
        let ((bits, is_guaranteed), own) =
            (self.resources[resource], self.assured[resource][queue]);
        is_guaranteed.then_some((own + if own > 0 && bits >= 16 { ROUNDING } else { 0 }) >> bits)
    }

    /// Whether a job that takes some amounts is guaranteed, in a leaf that holds others.
    pub(super) fn guarantee(
        &self,
        leaf: usize,
        held: impl Fn(usize) -> u64,
        taken: impl Fn(usize) -> u64,
    ) -> bool {
        let mut fits = (0..self.resources.len()).filter_map(|resource| {
            let most = self.whole_units(leaf, resource).filter(|_| taken(resource) > 0)?;
            Some(held(resource).saturating_add(taken(resource)) <= most)
        });
        fits.next() == Some(true) && fits.all(|fits| fits)
    }
}

impl Plain {
    /// The dominant-resource cost of an amount of each resource.
    pub fn cost(&self, amount: impl Fn(usize) -> u64) -> u64 {
        let stocks = self.resources.iter().enumerate();
        let costs = stocks.map(|(resource, stock)| match amount(resource) {
            0 => 0,
            amount => stock.cost_of(amount, stock.total()),
        });
        costs.max().unwrap_or(0)
    }

    /// Where every queue stands. `planned` gives a queue's further demand of a resource.
    pub fn shares(&self, planned: impl Fn(usize, usize) -> u64) -> Shares {
        let (count, top_down) = (self.queues.len(), self.beneath(None));
        let (mut shares, mut claims) = (Shares::default(), vec![Sibling::default(); count]);
        for (resource, stock) in self.resources.iter().enumerate() {
            let [usable, assured] = self.amounts(resource, &top_down, &planned);
            let cost = |amount| stock.cost_of(amount, stock.total() << stock.bits());
            for &queue in top_down.iter().filter(|&&queue| usable[queue] | assured[queue] > 0) {
                claims[queue].want = claims[queue].want.max(cost(usable[queue]));
                claims[queue].floor = claims[queue].floor.max(cost(assured[queue]));
            }
            let mut guarantees = self.queues.iter().filter_map(|it| it.guarantee.as_ref());
            shares.resources.push((stock.bits(), guarantees.any(|own| own[resource] > 0)));
            shares.assured.push(assured);
        }

        let mut standings = vec![Standing::default(); count];
        for &queue in top_down.iter().rev() {
            let (account, Sibling { mut floor, mut want, .. }) =
                (&self.queues[queue], claims[queue]);
            let mut cost = self.cost(|resource| account.allocation(resource));
            if !account.children.is_empty() {
                let sum = |of: &dyn Fn(usize) -> u64| {
                    account.children.iter().map(|&child| of(child)).sum::<u64>().min(COST_MAX)
                };
                (floor, want) = (sum(&|it| claims[it].floor), sum(&|it| claims[it].want));
                cost = sum(&|child| standings[child].cost);
            }
            let weight = account.weight;
            claims[queue] = Sibling { floor: floor.min(want), want, weight };
            standings[queue] = Standing { weight, cost, demand: want, ..Standing::default() };
        }
        for parent in [None].into_iter().chain(top_down.iter().copied().map(Some)) {
            let whole = parent.map_or(ONE, |parent| standings[parent].share);
            for (child, part) in self.divide_among_children(parent, whole, &claims) {
                standings[child].share = self.queues[child].share.unwrap_or(part);
            }
        }
        Shares { standings, floors: claims.iter().map(|own| own.floor).collect(), ..shares }
    }

    /// The usable and the assured amount of a resource, by slot and in fixed point.
    fn amounts(
        &self,
        resource: usize,
        top_down: &[usize],
        planned: impl Fn(usize, usize) -> u64,
    ) -> [Vec<u64>; 2] {
        let (stock, count) = (&self.resources[resource], self.queues.len());
        let fixed = |amount: u64| amount.min(TOTAL_MAX >> stock.bits()) << stock.bits();
        let (mut claims, mut guarantees) = (vec![Sibling::default(); count], vec![0; count]);
        for &queue in top_down.iter().rev() {
            let account = &self.queues[queue];
            let sum = |of: &dyn Fn(usize) -> u64| {
                account.children.iter().fold(0, |sum, &child| (sum + of(child)).min(TOTAL_MAX))
            };
            let want = match account.children.is_empty() {
                true => fixed(self.demand(queue, resource, planned(queue, resource))),
                false => sum(&|child| claims[child].want),
            };
            let want = want.min(account.caps[resource].map_or(u64::MAX, fixed));
            guarantees[queue] = match &account.guarantee {
                Some(own) => fixed(own[resource]),
                None => sum(&|child| guarantees[child]),
            };
            claims[queue] =
                Sibling { floor: want.min(guarantees[queue]), want, weight: account.weight };
        }

        let [mut usable, mut assured] = [vec![0; count], vec![0; count]];
        let (pool, tops) = (stock.total() << stock.bits(), self.children(None));
        let floors: u128 = tops.iter().map(|&top| u128::from(claims[top].floor)).sum();
        for &top in tops {
            usable[top] = claims[top].want;
            assured[top] = match floors > pool.into() {
                true => (product(pool, claims[top].floor) / floors) as u64,
                false => claims[top].floor,
            };
        }
        for &parent in top_down.iter().filter(|&&it| !self.queues[it].children.is_empty()) {
            for amounts in [&mut usable, &mut assured] {
                let parts = self.divide_among_children(Some(parent), amounts[parent], &claims);
                parts.for_each(|(child, part)| amounts[child] = part);
            }
        }
        [usable, assured]
    }

    fn divide_among_children(
        &self,
        parent: Option<usize>,
        whole: u64,
        claims: &[Sibling],
    ) -> impl Iterator<Item = (usize, u64)> + use<'_> {
        let children = self.children(parent).iter().copied();
        let siblings: Vec<_> = children.clone().map(|child| claims[child]).collect();
        children.zip(divide(whole, &siblings))
    }

    /// All that a leaf wants of a resource, with some more that is being planned.
    fn demand(&self, leaf: usize, resource: usize, more: u64) -> u64 {
        let account = &self.queues[leaf];
        let own = account.allocation(resource).saturating_add(more);
        match account.demand.as_ref().map(|given| given[resource]) {
            Some(given) if more > 0 => given.max(own),
            Some(given) => given,
            None => own.saturating_add(account.waiting[resource] as u64),
        }
    }

    /// The test `shares`: whether a job's leaf stays within its share, and gains more than others lose.
    pub(super) fn brings_shares_nearer(&self, shares: &Shares, own: usize, plan: &Plan) -> bool {
        let (mut gain, mut loss) = (0, 0);
        for leaf in (0..self.queues.len()).filter(|&queue| self.queues[queue].is_leaf()) {
            let in_leaf = |it: &&Victim| self.job(it.job).spec.queue.slot() as usize == leaf;
            let after = self.cost(|resource| {
                let gone = plan.victims.iter().filter(in_leaf).flat_map(|it| self.given_up(it));
                let lost = gone.map(|(node, place)| self.nodes[node].members[place].held(resource));
                let kept = self.queues[leaf].allocation(resource).saturating_sub(lost.sum());
                kept.saturating_add(if leaf == own { plan.granted(resource) } else { 0 })
            });
            let Standing { cost, share, .. } = shares.standings[leaf];
            let (short_before, short_after) =
                (share.saturating_sub(cost), share.saturating_sub(after));
            if leaf != own {
                loss += short_after.saturating_sub(short_before);
            } else if after <= share {
                gain = short_before.saturating_sub(short_after);
            }
        }
        is_improvement(&self.rules, gain.saturating_sub(GAIN_MIN), loss)
    }
}
