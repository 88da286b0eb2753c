//! The first arrangement of a gang in free room. There is no limit on steps: dead ends are
//! remembered instead.

use std::cmp::Reverse;
use std::collections::HashSet;

use schedlet::{Ask, ResourceKind, Score};

use super::matching::Terms;
use super::planner::{Attempt, Planner};
use super::{Placement, Plan, Way};

struct Search {
    /// Those with room for some member, by key.
    nodes: Vec<usize>,
    /// Each group and alternative, in the order in which a node is filled.
    ways: Vec<(usize, usize)>,
    /// For each place in `nodes` and each group, no more members than this fit from there on.
    room: Vec<Vec<usize>>,
    /// The members of each group that are not seated.
    left: Vec<usize>,
    /// A place in `nodes`, the members left and what is taken of each pool.
    dead_ends: HashSet<(usize, Vec<usize>, Vec<i64>)>,
}

impl Planner<'_> {
    pub fn arrange(&mut self, attempt: Attempt) -> Option<Plan> {
        let is_by_machine = |ask: &Ask| {
            ask.min > 0
                && self.plain.resources[ask.resource as usize].spec.kind
                    == ResourceKind::MACHINE_POOL
        };
        if let [(group, _)] = &self.groups[..]
            && let [way] = &group.ways[..]
            && !way.amounts.iter().any(is_by_machine)
        {
            return None;
        }
        self.scopes().into_iter().find_map(|scope| {
            self.scope = scope;
            let mut search = self.prepare();
            let is_found = self.fill_from(&mut search, 0);
            if is_found && self.shape.is_elastic() {
                self.top_up(Attempt { score: Score::FirstFit, ..attempt });
            }
            Some(self.undo()).filter(|_| is_found)
        })
    }

    fn has_room(&self, node: usize, way: &Way) -> bool {
        let node = &self.plain.nodes[node];
        node.is_open() && self.plain.fit(node, way, Terms::MINIMUM).is_some()
    }

    fn prepare(&mut self) -> Search {
        let mut nodes: Vec<_> = (0..self.scope_len()).map(|place| self.in_scope(place)).collect();
        nodes.retain(|&node| {
            self.groups
                .iter()
                .flat_map(|(group, _)| &group.ways)
                .any(|way| self.has_room(node, way))
        });
        nodes.sort_by_key(|&node| (self.plain.nodes[node].key, node));
        let mut groups = self.groups.clone();
        groups.sort_by_cached_key(|&(group, ref numbers)| {
            let fitting =
                nodes.iter().filter(|&&node| group.ways.iter().any(|way| self.has_room(node, way)));
            let kinds = self.plain.resources.iter().map(|stock| stock.spec.kind);
            let devices =
                kinds.zip(group.demand()).filter(|(kind, _)| *kind == ResourceKind::DEVICE);
            let devices: u64 = devices.map(|(_, amount)| amount).sum();
            (fitting.count(), Reverse((devices, group.demand())), numbers.start)
        });
        self.groups = groups;
        let mut ways = Vec::new();
        for (index, (group, _)) in self.groups.iter().enumerate() {
            let mut own: Vec<_> = (0..group.ways.len()).collect();
            own.sort_by(|&a, &b| group.ways[b].speed.total_cmp(&group.ways[a].speed));
            ways.extend(own.into_iter().map(|alternative| (index, alternative)));
        }
        let left: Vec<_> = self.groups.iter().map(|(_, numbers)| numbers.len()).collect();
        let mut room = vec![vec![0; left.len()]; nodes.len() + 1];
        for (place, &node) in nodes.iter().enumerate().rev() {
            room[place] = room[place + 1].clone();
            for &(group, alternative) in &ways {
                let way = &self.groups[group].0.ways[alternative];
                if self.has_room(node, way) {
                    room[place][group] += self.copies_max(&self.plain.nodes[node], way) as usize;
                }
            }
        }
        Search { nodes, ways, room, left, dead_ends: HashSet::new() }
    }

    /// Seats all that are left on the nodes from a place on, or changes nothing.
    fn fill_from(&mut self, search: &mut Search, place: usize) -> bool {
        let taken = self.plain.resources.iter().map(|stock| stock.taken).collect();
        search.left.iter().zip(&search.room[place]).all(|(left, room)| left <= room)
            && search.dead_ends.insert((place, search.left.clone(), taken))
            && self.fill_node(search, place, 0)
    }

    fn fill_node(&mut self, search: &mut Search, place: usize, first_way: usize) -> bool {
        if search.left.iter().all(|&left| left == 0) {
            return true;
        }
        let node = search.nodes[place];
        for index in first_way..search.ways.len() {
            let (group, alternative) = search.ways[index];
            let (way, end) = (&self.groups[group].0.ways[alternative], self.groups[group].1.end);
            if search.left[group] == 0 || !self.has_room(node, way) {
                continue;
            }
            let member = end - search.left[group] as u32;
            self.plan.placements.push(Placement { node, member, alternative, grants: Vec::new() });
            self.seats.push((way, false));
            assert!(self.seat(self.seats.len() - 1, Terms::MINIMUM), "it has room");
            search.left[group] -= 1;
            if self.fill_node(search, place, index) {
                return true;
            }
            search.left[group] += 1;
            self.set_seated(self.seats.len() - 1, false);
            self.seats.pop();
            self.plan.placements.pop();
        }
        self.fill_from(search, place + 1)
    }
}
