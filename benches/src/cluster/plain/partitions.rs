//! The sets of nodes that jobs connect, each of which learns alone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::learned::Mix;
use super::{Machine, Plain, Shape, Stock};

const PARTITIONS_MAX: usize = 16;

/// What has been learned, and where.
#[derive(Clone, Debug)]
pub(super) struct Partitions {
    /// By a number that is lower for those that are older.
    mixes: BTreeMap<u64, Mix>,
    founded: u64,
    blank: Mix,
    /// Whether one partition is known to have every node, so that a large twin is quick to make.
    pub is_whole: bool,
    /// The partition that the plan in the making goes by, and whether it has all of that plan's nodes.
    focus: (Option<u64>, bool),
}

impl Partitions {
    pub fn new(resources: usize) -> Self {
        Self {
            mixes: BTreeMap::new(),
            founded: 0,
            is_whole: false,
            blank: Mix::new(resources),
            focus: (None, false),
        }
    }

    pub fn in_focus(&self) -> &Mix {
        self.focus.0.map_or(&self.blank, |home| &self.mixes[&home])
    }

    /// 2^50 over the most of a resource that any node has had: of the partition, if the plan keeps
    /// to one.
    pub fn scale(&self, resource: usize, resources: &[Stock]) -> i64 {
        match self.focus {
            (_, true) => {
                (1u64 << 50).checked_div(self.in_focus().largest[resource]).unwrap_or(0) as i64
            }
            _ => resources[resource].scale,
        }
    }

    /// The mix of a node's partition.
    pub fn of(&mut self, node: &Machine) -> Option<&mut Mix> {
        self.mixes.get_mut(&node.partition?)
    }

    /// Takes in the size of a node.
    pub fn measure(&mut self, node: &Machine) {
        let largest = self.of(node).into_iter().flat_map(|mix| &mut mix.largest);
        largest.zip(&node.capacity).for_each(|(largest, &own)| *largest = own.max(*largest));
    }

    fn standing(&self, partition: u64) -> impl Ord + use<> {
        (self.mixes[&partition].jobs, Reverse(partition))
    }

    fn leader(&self, homes: &BTreeSet<Option<u64>>) -> Option<u64> {
        homes.iter().flatten().copied().max_by_key(|&home| self.standing(home))
    }

    fn found(&mut self) -> u64 {
        if self.mixes.len() == PARTITIONS_MAX {
            return *self.mixes.keys().min_by_key(|&&it| self.standing(it)).expect("a partition");
        }
        self.founded += 1;
        self.mixes.insert(self.founded, self.blank.clone());
        self.founded
    }
}

fn reaches(shape: &Shape, node: &Machine) -> bool {
    node.live && shape.ways().any(|way| node.allows(way))
}

impl Plain {
    /// The partitions of the nodes that a job may use.
    fn homes(&self, shape: &Shape) -> BTreeSet<Option<u64>> {
        let mut homes = BTreeSet::new();
        for node in &self.nodes {
            if !homes.contains(&node.partition) && reaches(shape, node) {
                homes.insert(node.partition);
                if self.partitions.is_whole {
                    break;
                }
            }
        }
        homes
    }

    /// Turns to the partition that a job would teach.
    pub(super) fn focus_on(&mut self, shape: &Shape) {
        let homes = self.homes(shape);
        let leader = self.partitions.leader(&homes);
        self.partitions.focus = (leader, leader.is_some() && homes.len() == 1);
    }

    /// Learns from a job that has just come.
    pub(super) fn note_job(&mut self, job: usize) {
        if self.score != schedlet::Score::Learned {
            return;
        }
        let shape = self.job(job).shape.clone();
        let homes = self.homes(&shape);
        let is_wide = || self.nodes.iter().filter(|node| reaches(&shape, node)).nth(1).is_some();
        let home = match self.partitions.leader(&homes) {
            Some(leader) => leader,
            None if is_wide() => self.partitions.found(),
            None => return,
        };
        if homes != BTreeSet::from([Some(home)]) {
            self.connect(&shape, &homes, home);
        }
        let nodes = self.nodes.iter().filter(|node| node.partition == Some(home));
        let mix = self.partitions.mixes.get_mut(&home).expect("its own");
        mix.learn(&shape, nodes, &self.resources);
    }

    /// Makes one partition of a job's nodes and of the partitions that they are in.
    fn connect(&mut self, shape: &Shape, homes: &BTreeSet<Option<u64>>, home: u64) {
        for node in &mut self.nodes {
            if node.partition.map_or(reaches(shape, node), |own| homes.contains(&Some(own))) {
                node.partition = Some(home);
                self.partitions.measure(node);
            }
        }
        self.partitions.mixes.retain(|&it, _| it == home || !homes.contains(&Some(it)));
        self.partitions.is_whole =
            self.nodes.iter().all(|node| !node.live || node.partition == Some(home));
    }

    /// Ends a partition that has just lost a node, if it has no other two.
    pub(super) fn note_removal(&mut self, partition: u64) {
        let own = self.nodes.iter_mut().filter(|node| node.partition == Some(partition));
        if let [last] = &mut own.collect::<Vec<_>>()[..] {
            last.partition = None;
            self.partitions.mixes.remove(&partition);
            self.partitions.is_whole = false;
        }
    }
}
