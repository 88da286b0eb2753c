//! The first arrangement of a gang in free room. There is no limit on steps: dead ends are
//! remembered instead.

use std::cmp::Reverse;
use std::collections::HashMap;

use schedlet::{Ask, ResourceKind, Score};

use super::matching::Terms;
use super::planner::{Attempt, Planner};
use super::{Placement, Plan, Stock, Way};

struct Search {
    /// Those with room for some member, by key.
    nodes: Vec<usize>,
    /// Each group and alternative, in the order in which a node is filled.
    ways: Vec<(usize, usize)>,
    /// For each place in `nodes` and each group, no more members than this fit from there on.
    room: Vec<Vec<usize>>,
    /// The members of each group that are not seated.
    left: Vec<usize>,
    /// For the members left and what is taken of each pool, the first place known to be too late.
    dead_ends: HashMap<(Vec<usize>, Vec<i64>), usize>,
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
            if is_found && self.wants_more() {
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
        Search { nodes, ways, room, left, dead_ends: HashMap::new() }
    }

    /// Seats all that are left on the nodes from a place on, or changes nothing.
    fn fill_from(&mut self, search: &mut Search, place: usize) -> bool {
        let taken = self.plain.resources.iter().map(|stock| stock.taken).collect();
        let state = (search.left.clone(), taken);
        if search.dead_ends.get(&state).is_some_and(|&from| from <= place)
            || !self.has_enough_from(search, place)
        {
            return false;
        }
        let is_filled = self.fill_node(search, place, 0);
        if !is_filled {
            search.dead_ends.insert(state, place);
        }
        is_filled
    }

    /// Whether the nodes from a place on have room for each group, and enough of each resource.
    fn has_enough_from(&self, search: &Search, place: usize) -> bool {
        let nodes = || search.nodes[place..].iter().map(|&node| &self.plain.nodes[node]);
        let has_enough = |(resource, stock): (usize, &Stock)| {
            let groups = self.groups.iter().zip(&search.left);
            let least =
                groups.map(|((group, _), &left)| u128::from(group.least(resource)) * left as u128);
            least.sum::<u128>()
                <= match stock.is_pool() {
                    true => stock.left().max(0) as u128,
                    false => nodes().map(|node| node.room.free[resource].max(0) as u128).sum(),
                }
        };
        search.left.iter().zip(&search.room[place]).all(|(left, room)| left <= room)
            && self.plain.resources.iter().enumerate().all(has_enough)
    }

    /// Whether a node could take one more member, with no more of any pool than it must have.
    fn has_room_to_spare(&self, search: &Search, node: usize) -> bool {
        search.ways.iter().any(|&(index, alternative)| {
            let group = self.groups[index].0;
            let way = &group.ways[alternative];
            let mut pools =
                self.plain.resources.iter().enumerate().filter(|(_, stock)| stock.is_pool());
            search.left[index] > 0
                && self.has_room(node, way)
                && pools.all(|(pool, _)| way.demand[pool] == group.least(pool))
        })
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
        !self.has_room_to_spare(search, node) && self.fill_from(search, place + 1)
    }
}
