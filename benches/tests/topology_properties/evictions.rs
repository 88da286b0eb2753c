//! The victims of a gang with a topology: the lowest price, and then the fewest members.

use schedlet::{
    Case, FairnessTest, Job, ONE, PlanOptions, Queue, QueueId, RefusalReason, Resource, Rules,
    Verdict, Victim,
};
use schedlet_benches::cluster::exhaustive::{CPU, Shape, Site, Tenant, Way};

use crate::lab::{Lab, NOW, for_seeds};

/// Costs are out of this many cores, so that none is rounded.
const TOTAL: u64 = 64;
const PRIORITY: i32 = 1;

/// A job that could be evicted whole, or one member that a malleable gang could give up.
#[derive(Clone, Copy, Debug)]
struct Suspect<'s> {
    tenant: &'s Tenant,
    member: Option<u32>,
}

impl Suspect<'_> {
    fn members(&self) -> u64 {
        if self.member.is_some() { 1 } else { self.tenant.members.len() as u64 }
    }

    fn cores(&self) -> u64 {
        self.members() * self.tenant.members[0].grants[0].amount
    }

    fn row(&self) -> Victim {
        let mut row = Victim::default();
        (row.job, row.shrinks) = (self.tenant.id, self.member.is_some().into());
        row.member = self.member.unwrap_or(0);
        row
    }
}

fn without<T: Clone>(all: &[T], place: usize) -> Vec<T> {
    [&all[..place], &all[place + 1..]].concat()
}

/// A queue, its parent's place in the list, and its share in cores.
type Branch = (QueueId, Option<usize>, u64);

struct Terms<'s> {
    site: &'s Site,
    /// The first is the gang's own.
    queues: &'s [Branch],
    test: FairnessTest,
}

impl Terms<'_> {
    fn path(&self, leaf: QueueId) -> impl Iterator<Item = usize> {
        std::iter::successors(self.queues.iter().position(|it| it.0 == leaf), |&it| {
            self.queues[it].1
        })
    }

    /// The price of each in cores, if they may yield in this order.
    fn prices(&self, victims: &[Suspect]) -> Option<Vec<u64>> {
        let mut excess: Vec<_> = self.queues.iter().map(|it| -(it.2 as i64)).collect();
        for tenant in &self.site.tenants {
            let cores = Suspect { tenant, member: None }.cores() as i64;
            self.path(tenant.status.spec.queue).for_each(|it| excess[it] += cores);
        }
        let price = |victim: &Suspect| {
            let Job { queue, priority, .. } = victim.tenant.status.spec;
            let mut apart =
                self.path(queue).filter(|it| !self.path(self.queues[0].0).any(|own| own == *it));
            let is_exposed = self.test == FairnessTest::Always || apart.all(|it| excess[it] > 0);
            self.path(queue).for_each(|it| excess[it] -= victim.cores() as i64);
            let stays_above = excess[self.path(queue).next()?] > 0;
            (priority < PRIORITY || (is_exposed && queue != self.queues[0].0))
                .then(|| if priority < PRIORITY || stays_above { 0 } else { victim.cores() })
        };
        victims.iter().map(price).collect()
    }

    /// The price and members of a set in its dearest order, if it may yield in every order. The rules
    /// leave the order open.
    fn toll(&self, victims: &[Suspect]) -> Option<(u64, u64)> {
        Some((self.dearest(&[], victims)?, victims.iter().map(Suspect::members).sum()))
    }

    fn dearest(&self, first: &[Suspect], rest: &[Suspect]) -> Option<u64> {
        let price = self.prices(first)?.iter().sum();
        (0..rest.len()).try_fold(price, |most: u64, next| {
            Some(most.max(self.dearest(&[first, &[rest[next]]].concat(), &without(rest, next))?))
        })
    }

    fn leaves_room(&self, shape: &Shape, victims: &[Suspect]) -> bool {
        let rooms = self.site.rooms_without(&victims.iter().map(Suspect::row).collect::<Vec<_>>());
        let most = if shape.one_per_node { 1 } else { u32::MAX };
        let slots: Vec<_> = rooms.iter().map(|it| most.min(it.amount(CPU) as u32)).collect();
        self.site.capacity(shape, &slots) >= shape.size()
    }

    /// Every set that leaves room, and of which none could be spared. A gang is shrunk only if it may not be evicted whole.
    fn sets<'t>(
        &self,
        shape: &Shape,
        jobs: &[&'t Tenant],
        ends: fn(&Tenant) -> bool,
    ) -> Vec<Vec<Suspect<'t>>> {
        let mut sets = vec![Vec::new()];
        for &tenant in jobs {
            let Job { preemptible, members_min, .. } = tenant.status.spec;
            let mut own = vec![Vec::new()];
            if preemptible && ends(tenant) {
                own.push(vec![Suspect { tenant, member: None }]);
            } else if members_min > 0 {
                for member in 0..tenant.status.members {
                    let more = [Suspect { tenant, member: Some(member) }];
                    own.extend(own.clone().iter().map(|it| [it, &more[..]].concat()));
                }
                own.retain(|it| it.len() as u32 + members_min <= tenant.status.members);
            }
            sets = sets
                .iter()
                .flat_map(|set| own.iter().map(move |it| [&set[..], it].concat()))
                .collect();
        }
        // Each victim frees a slot, so no more are needed than the gang has members.
        sets.retain(|set| set.len() <= shape.size() as usize && self.leaves_room(shape, set));
        sets.retain(|set| (0..set.len()).all(|it| !self.leaves_room(shape, &without(set, it))));
        sets
    }
}

fn add_queues(lab: &mut Lab) -> Vec<Branch> {
    let (mut queues, is_tree) = (Vec::<Branch>::new(), lab.dice.one_in(2));
    for key in 0..if is_tree { 4 } else { 3 } {
        let parent = (is_tree && key > 1).then_some(1);
        let cores =
            if key == 0 { 32 } else { lab.dice.below(if is_tree && key == 1 { 8 } else { 5 }) };
        let (above, share) =
            (parent.map_or(QueueId::default(), |it| queues[it].0), cores * ONE / TOTAL);
        let queue = Queue { key: key + 1, parent: above, share: Some(share), ..Queue::default() };
        queues.push((lab.cluster.add_queue(&queue).unwrap(), parent, cores));
    }
    queues
}

#[test]
fn a_gang_evicts_the_cheapest_set_that_leaves_it_room() {
    let events = [
        "a price was paid",
        "price went before members",
        "for a share in a tree",
        "shrinking alone",
        "shrinking beside evictions",
        "a whole gang",
        "a veto or run_min changed the set",
        "no set",
    ];
    for_seeds(800, &events, |lab| {
        let test = lab.dice.pick(&[FairnessTest::Shares, FairnessTest::Always]);
        let (run_min_ticks, vetoed) = (lab.dice.pick(&[0, 0, 4]), lab.dice.below(16));
        lab.cluster.set_rules(&Rules { test, run_min_ticks, ..Rules::default() });
        lab.cluster.set_resource(CPU, &Resource { total: TOTAL, ..Resource::amount() }).unwrap();
        lab.add_racks(7);
        let queues = &add_queues(lab);
        let leaves = [0, queues.len() - 1, queues.len() - 1, queues.len() - 2, queues.len() - 2];
        for _ in 0..7 {
            let (way, members) =
                (Way::cores(lab.dice.pick(&[1, 1, 2])), lab.dice.pick(&[1, 1, 2, 3]));
            lab.scatter(&way, members, |dice, job| Job {
                queue: queues[dice.pick(&leaves)].0,
                priority: dice.pick(&[0, 1, 1, 1, 1, 2]),
                preemptible: !dice.one_in(5),
                members_min: dice.one_in(3).into(),
                ..job
            });
        }
        let shape = &lab.draw_gang(Way::cores(1));
        if !shape.has_topology() {
            return;
        }
        let job = Job { queue: queues[0].0, priority: PRIORITY, ..lab.job(shape) };
        let judge = &mut |it: &Case| {
            Ok(if it.job.key == vetoed { Verdict::Veto } else { Verdict::Order(0) })
        };
        let answer =
            lab.plan(&job, &mut PlanOptions { judge: Some(judge), ..PlanOptions::default() });

        let site = &lab.site.clone();
        let terms = Terms { site, queues, test };
        let outranked = || site.tenants.iter().filter(|it| it.status.spec.priority <= PRIORITY);
        let is_open =
            |it: &&Tenant| it.status.spec.key != vetoed && it.status.started + run_min_ticks <= NOW;
        let jobs: Vec<_> = outranked().filter(is_open).collect();
        let tolls = |jobs: &[&Tenant], ends| -> Vec<_> {
            terms.sets(shape, jobs, ends).iter().filter_map(|it| terms.toll(it)).collect()
        };
        let with_ends =
            |jobs| [tolls(jobs, |it| it.members.len() == 1), tolls(jobs, |_| true)].concat();
        let (gentle, all) = (tolls(&jobs, |_| false), with_ends(&jobs));
        let plan = match answer {
            Ok(plan) => plan,
            Err(refusal) => {
                // Only the cheapest set is put to the test of shares, which a free one passes.
                let is_unfair =
                    test == FairnessTest::Shares && refusal.reason == RefusalReason::NotFair;
                assert!(
                    all.iter().all(|toll| is_unfair && toll.0 > 0),
                    "{refusal:?} {all:?} {queues:?}"
                );
                return lab.count_if(!refusal.is_never(), "no set");
            }
        };
        let nodes = lab.nodes_of(&job, &plan);
        assert!(site.keeps_rules(shape, &nodes) && site.is_in_rank_order(&nodes));
        let suspect = |it: &Victim| Suspect {
            tenant: jobs.iter().find(|own| own.id == it.job).expect("a job that may yield"),
            member: it.shrinks.is_set().then_some(it.member),
        };
        let victims: Vec<_> = plan.victims.iter().map(suspect).collect();
        let prices: Vec<_> = plan.victims.iter().map(|it| it.price * TOTAL / ONE).collect();
        assert_eq!(terms.prices(&victims).as_ref(), Some(&prices), "{:?} {queues:?}", plan.victims);
        for spared in 0..victims.len() {
            let others = without(&victims, spared);
            assert!(!terms.leaves_room(shape, &others), "{:?} could be spared", victims[spared]);
        }
        let own = (prices.iter().sum(), victims.iter().map(Suspect::members).sum());
        let shrinks = victims.iter().filter(|it| it.member.is_some()).count();
        let may_fail = |toll: &(u64, u64)| test == FairnessTest::Shares && toll.0 > 0;
        assert!(shrinks == victims.len() || gentle.iter().all(may_fail), "shrinking would do");
        let rivals = if shrinks == victims.len() && !gentle.is_empty() { &gentle } else { &all };
        assert!(
            rivals.iter().all(|&other| own <= other),
            "{own:?} of {rivals:?}: {:?} {queues:?} {test:?}",
            plan.victims
        );

        let unprotected = with_ends(&outranked().collect::<Vec<_>>());
        let is_equal = |it: &Suspect| it.tenant.status.spec.priority == PRIORITY;
        lab.count_if(own.0 > 0, "a price was paid");
        lab.count_if(rivals.iter().any(|other| other.1 < own.1), "price went before members");
        lab.count_if(queues.len() > 3 && victims.iter().any(is_equal), "for a share in a tree");
        lab.count_if(shrinks > 0 && shrinks == victims.len(), "shrinking alone");
        lab.count_if(shrinks > 0 && shrinks < victims.len(), "shrinking beside evictions");
        lab.count_if(victims.iter().any(|it| it.members() > 1), "a whole gang");
        lab.count_if(
            unprotected.iter().min() < all.iter().min(),
            "a veto or run_min changed the set",
        );
    });
}
