//! Fair Tree's ranks, and the multifactor priority that is made from them.

use schedlet::Priority;

use super::super::Plain;
use super::Rounds;

/// A queue's place in Fair Tree.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rank {
    /// With that of the queues beneath it.
    pub usage: f64,
    /// Its level fair share, unless it has dissolved.
    pub level: Option<f64>,
    /// 0 unless it is a leaf.
    pub rank: u64,
}

/// Every queue's place in Fair Tree.
#[derive(Clone, Debug, Default)]
pub struct Ranks {
    /// By slot.
    pub queues: Vec<Rank>,
    /// The number of leaves.
    pub users: u64,
    /// The ranks that the walk has given so far.
    given: Vec<u64>,
}

/// A queue's children, with those of the accounts that dissolve in their place.
fn siblings(plain: &Plain, parent: Option<usize>) -> Vec<usize> {
    let stand_ins = |&child: &usize| match &plain.queues[child] {
        own if own.shares_parent && !own.is_leaf() => siblings(plain, Some(child)),
        _ => vec![child],
    };
    plain.children(parent).iter().flat_map(stand_ins).collect()
}

impl Ranks {
    fn usage_beneath(&self, plain: &Plain, parent: Option<usize>) -> f64 {
        plain.children(parent).iter().fold(0.0, |sum, &child| sum + self.queues[child].usage)
    }

    fn walk(&mut self, plain: &Plain, parent: Option<usize>, mut is_tied: bool) {
        let (siblings, usage) = (siblings(plain, parent), self.usage_beneath(plain, parent));
        let with_shares =
            siblings.iter().map(|&it| &plain.queues[it]).filter(|it| !it.shares_parent);
        let total: f64 = with_shares.map(|own| f64::from(own.weight)).sum();
        // The rest of the formula is the same for all siblings, and would split exact ties.
        let merit = |&queue: &usize| match &plain.queues[queue] {
            own if own.shares_parent => (f64::INFINITY, queue),
            own if own.weight == 0 => (0.0, queue),
            own => (f64::from(own.weight) / self.queues[queue].usage, queue),
        };
        let mut order: Vec<_> = siblings.iter().map(merit).collect();
        let among_equals = |queue: usize| (!plain.queues[queue].is_leaf(), queue);
        order.sort_by(|a, b| b.0.total_cmp(&a.0).then(among_equals(a.1).cmp(&among_equals(b.1))));
        for (place, &(merit, queue)) in order.iter().enumerate() {
            if place > 0 {
                is_tied = order[place - 1].0 == merit;
            }
            let is_extreme = merit == 0.0 || merit.is_infinite();
            self.queues[queue].level = Some(if is_extreme { merit } else { merit * usage / total });
            if plain.queues[queue].is_leaf() {
                self.queues[queue].rank = match is_tied {
                    true => *self.given.last().unwrap_or(&self.users),
                    false => self.users - self.given.len() as u64,
                };
                self.given.push(self.queues[queue].rank);
            } else {
                self.walk(plain, Some(queue), is_tied);
            }
        }
    }
}

impl Rounds {
    /// Ranks the leaves by their usage at the last pass.
    pub fn fair_tree(&self, plain: &Plain) -> Ranks {
        let users = plain.queues.iter().filter(|queue| queue.is_leaf()).count() as u64;
        let queues = vec![Rank::default(); plain.queues.len()];
        let mut ranks = Ranks { queues, users, given: Vec::new() };
        for queue in plain.beneath(None).into_iter().rev() {
            ranks.queues[queue].usage = match plain.queues[queue].is_leaf() {
                true => self.histories.get(queue).map_or(0.0, |own| own.usage),
                false => ranks.usage_beneath(plain, Some(queue)),
            };
        }
        ranks.walk(plain, None, false);
        ranks
    }

    /// A job's priority under the multifactor order.
    pub fn priority(&self, plain: &Plain, ranks: &Ranks, job: usize) -> Priority {
        let (spec, settings) = (&plain.job(job).spec, &self.settings);
        let weights = i64::from(settings.age_weight) + i64::from(settings.fair_share_weight);
        let own = -i64::from(spec.rank).clamp(weights + 1 - (3 << 30), (1 << 30) - 1);
        let rank = ranks.queues[spec.queue.slot() as usize].rank;
        let fair_share = (u64::from(settings.fair_share_weight) * rank / ranks.users) as u32;
        let age = self.age_term(job);
        Priority { total: own + i64::from(age) + i64::from(fair_share), own, age, fair_share }
    }

    fn age_term(&self, job: usize) -> u32 {
        let (ticket, pass) = (&self.tickets[job], self.last_pass.unwrap_or(0));
        let (weight, most) = (self.settings.age_weight, self.settings.age_max_ticks);
        let eligible = ticket.waits_since.0.max(ticket.begin);
        let points = |time: u64| u128::from(weight) * u128::from(time) / u128::from(most);
        if most == 0 || ticket.is_released || eligible >= pass {
            0
        } else if pass - eligible >= most {
            weight
        } else {
            (points(pass) - points(eligible)) as u32
        }
    }
}
