//! The hard rules and the objective, on lists that give the machine of each member.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use schedlet::{Level, PerDomain, Topology};

use super::{Shape, Site};

/// The values of a domain's labels from the widest, and for a node its index after them.
type Domain = Vec<u32>;

/// What a placement is judged by. Lower is better, field by field.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Objective {
    /// The domains used at each counted level, from the widest.
    pub domains: Vec<usize>,
    /// How long the job would outlast what is in each of them, summed.
    pub overhang: u64,
    /// Their slots at each counted level, from the narrowest.
    pub room: Vec<u32>,
}

impl Site {
    /// 1 for the widest level, and 0 for the whole cluster.
    pub fn depth(&self, level: Option<Level>) -> usize {
        let place = |level| self.levels.iter().position(|&own| Level(own) == level);
        level.map_or(0, |level| place(level).unwrap_or(self.levels.len()) + 1)
    }

    /// The narrowest depth that a job's objective counts.
    pub fn counted_depth(&self, shape: &Shape) -> usize {
        match shape.has_topology() {
            true => self.depth(shape.topology.required).max(self.depth(shape.topology.preferred)),
            false => self.levels.len(),
        }
    }

    /// `None` if the machine lacks the label of any level.
    pub fn domain(&self, node: usize, depth: usize) -> Option<Domain> {
        let values = self.levels.iter().map(|&label| self.machines[node].value(label));
        let path: Option<Domain> = values.chain([Some(node as u32)]).collect();
        path.map(|path| path[..depth].to_vec())
    }

    /// The machines of a domain.
    pub fn nodes_in(&self, domain: &Domain) -> impl Iterator<Item = usize> {
        (0..self.machines.len())
            .filter(|&it| self.domain(it, domain.len()).as_ref() == Some(domain))
    }

    /// How many members each domain of a depth holds.
    pub fn counts(&self, nodes: &[usize], depth: usize) -> BTreeMap<Domain, u32> {
        let mut counts = BTreeMap::new();
        for domain in nodes.iter().filter_map(|&node| self.domain(node, depth)) {
            *counts.entry(domain).or_default() += 1;
        }
        counts
    }

    /// Whether a gang's members may be on these machines.
    pub fn keeps_rules(&self, shape: &Shape, nodes: &[usize]) -> bool {
        let Topology { required, segment, spread, .. } = shape.topology;
        let all = |rule: Option<PerDomain>, holds: fn(u32, u32) -> bool| {
            rule.is_none_or(|PerDomain { level, members }| {
                self.counts(nodes, self.depth(Some(level))).values().all(|&it| holds(it, members))
            })
        };
        let is_uniform = |label| {
            let value = |&node: &usize| self.machines[node].value(label);
            nodes.iter().all(|node| value(node).is_some() && value(node) == value(&nodes[0]))
        };
        (!shape.has_topology() || nodes.iter().all(|&node| self.domain(node, 0).is_some()))
            && self.counts(nodes, self.depth(required)).len() <= 1
            && all(segment, u32::is_multiple_of)
            && all(spread, |count, most| count <= most)
            && shape.uniform_label.is_none_or(is_uniform)
            && (!shape.one_per_node || BTreeSet::from_iter(nodes).len() == nodes.len())
    }

    /// Whether the members that share a domain are consecutive, at every level.
    pub fn is_in_rank_order(&self, nodes: &[usize]) -> bool {
        (1..=self.levels.len() + 1).all(|depth| {
            let mut runs: Vec<_> = nodes.iter().map(|&node| self.domain(node, depth)).collect();
            runs.dedup();
            runs.retain(Option::is_some);
            BTreeSet::from_iter(&runs).len() == runs.len()
        })
    }

    /// Every way to add so many members to those on `held` within the slots and the hard rules.
    pub fn placements(
        &self,
        shape: &Shape,
        slots: &[u32],
        (held, members): (&[usize], u32),
    ) -> Vec<Vec<usize>> {
        let mut lists = vec![Vec::new()];
        for (node, &slots) in slots.iter().enumerate() {
            let longer = |list: Vec<usize>| {
                let most = slots.min(members - list.len() as u32) as usize;
                (0..=most).map(move |count| [list.clone(), vec![node; count]].concat())
            };
            lists = lists.into_iter().flat_map(longer).collect();
        }
        lists.retain(|it| {
            it.len() == members as usize && self.keeps_rules(shape, &[held, it].concat())
        });
        lists
    }

    /// The most members that the hard rules let one required domain hold, by adding up capacities.
    /// Unlike [`Self::placements`], it suits clusters of any size.
    pub fn capacity(&self, shape: &Shape, slots: &[u32]) -> u32 {
        let value =
            |node: usize| shape.uniform_label.map_or(Some(0), |it| self.machines[node].value(it));
        let values: BTreeSet<_> = (0..slots.len()).filter_map(value).collect();
        let within = |own| {
            let nodes = (0..slots.len()).filter(|&node| value(node) == Some(own));
            if !shape.has_topology() {
                return nodes.map(|node| slots[node]).sum();
            }
            let leaves =
                nodes.filter_map(|it| Some((self.domain(it, self.levels.len() + 1)?, slots[it])));
            self.capacity_of(&shape.topology, leaves.collect())
        };
        values.into_iter().map(within).max().unwrap_or(0)
    }

    fn capacity_of(&self, topology: &Topology, mut sums: BTreeMap<Domain, u32>) -> u32 {
        for depth in (0..=self.levels.len() + 1).rev() {
            for (domain, mut sum) in sums.clone().into_iter().filter(|it| it.0.len() == depth) {
                if let Some(it) = topology.spread.filter(|it| depth == self.depth(Some(it.level))) {
                    sum = sum.min(it.members);
                }
                if let Some(it) = topology.segment.filter(|it| depth <= self.depth(Some(it.level)))
                {
                    sum -= sum % it.members;
                }
                if let Some((_, parent)) = domain.split_last() {
                    *sums.entry(parent.to_vec()).or_default() += sum;
                }
                sums.insert(domain, sum);
            }
        }
        let homes = sums.keys().filter(|it| it.len() == self.depth(topology.required));
        homes.filter_map(|it| (0..=it.len()).map(|len| sums[&it[..len]]).min()).max().unwrap_or(0)
    }

    /// Judges the members on `nodes` for a run, which is empty without a time limit. The domains of
    /// those on `held` cost nothing.
    pub fn objective(
        &self,
        shape: &Shape,
        (slots, run): (&[u32], &Range<u64>),
        (held, nodes): (&[usize], &[usize]),
    ) -> Objective {
        let mut own = Objective::default();
        for depth in 1..=self.counted_depth(shape) {
            let (mut used, free) = (self.counts(nodes, depth), self.counts(held, depth));
            used.retain(|domain, _| !free.contains_key(domain));
            own.domains.push(used.len());
            own.room
                .insert(0, used.keys().flat_map(|it| self.nodes_in(it)).map(|it| slots[it]).sum());
            for domain in used.keys() {
                let ends = self.nodes_in(domain).flat_map(|node| self.ends_on(node));
                own.overhang += run.end.saturating_sub(ends.fold(run.start, u64::max));
            }
        }
        own
    }

    fn ends_on(&self, node: usize) -> impl Iterator<Item = u64> {
        let here =
            self.tenants.iter().filter(move |it| it.members.iter().any(|it| it.node == node));
        here.map(|it| match it.status.spec.time_limit {
            0 => u64::MAX,
            limit => it.status.started + limit,
        })
    }
}
