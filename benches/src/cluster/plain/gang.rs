//! One attempt at placing all of a job's members, one after another.

use std::cmp::Reverse;

use schedlet::{FairnessTest, Score};

use super::matching::Terms;
use super::outcome::price;
use super::planner::{Attempt, Failure, Planner};
use super::{Group, Machine, Placement, Plan, Way};

impl Attempt {
    pub fn terms(&self) -> Terms {
        Terms { preferred: self.preferred, among: u64::MAX, score: self.score }
    }
}

impl Machine {
    pub(super) fn is_open(&self) -> bool {
        self.live && !self.drained && !self.excluded
    }
}

impl<'p> Planner<'p> {
    /// The sets of nodes to try: one for each value of the uniform label. `None` is every node.
    pub fn scopes(&self) -> Vec<Option<Vec<usize>>> {
        let (nodes, only) = (&self.plain.nodes, self.options.only);
        let Some(label) = self.shape.uniform_label else { return vec![only.map(<[_]>::to_vec)] };
        // A gang grows where it already is.
        let wanted = self.grows_from.map(|node| nodes[node].label(label));
        let mut labelled: Vec<_> = (0..nodes.len())
            .filter(|node| only.is_none_or(|only| only.binary_search(node).is_ok()))
            .filter_map(|node| Some((nodes[node].label(label)?, node)))
            .filter(|&(value, _)| wanted.is_none_or(|wanted| wanted == Some(value)))
            .collect();
        labelled.sort_unstable();
        let groups = labelled.chunk_by(|a, b| a.0 == b.0);
        groups.map(|group| Some(group.iter().map(|&(_, node)| node).collect())).collect()
    }

    pub fn scope_len(&self) -> usize {
        self.scope.as_ref().map_or(self.plain.nodes.len(), Vec::len)
    }

    pub fn in_scope(&self, place: usize) -> usize {
        self.scope.as_ref().map_or(place, |nodes| nodes[place])
    }

    /// The plan with the lowest price, then the fewest victims, then the lowest label value.
    pub fn attempt(&mut self, attempt: Attempt) -> Result<Plan, Failure> {
        let plain = &*self.plain;
        self.groups.sort_by_key(|(group, numbers)| {
            let cost = attempt.largest_first.then(|| plain.cost(|r| group.demand()[r]));
            (Reverse(cost), numbers.start)
        });
        let toll = |plan: &Plan| (price(&plan.victims), plan.victims.len());
        let (mut best, mut worst) = (None, Failure::NoRoom);
        for scope in self.scopes() {
            self.scope = scope;
            let outcome = self.attempt_in_scope(attempt);
            let plan = self.undo();
            match outcome {
                Ok(()) if plan.victims.is_empty() => return Ok(plan),
                Ok(()) if best.as_ref().is_none_or(|b| toll(&plan) < toll(b)) => best = Some(plan),
                Ok(()) => {}
                Err(failure) => worst = worst.max(failure),
            }
        }
        best.ok_or(worst)
    }

    fn attempt_in_scope(&mut self, attempt: Attempt) -> Result<(), Failure> {
        self.moved.clone_from(&self.shares.standings);
        self.window_start = 0;
        if let Some(once) = self.once() {
            self.free_once(once, attempt)?;
            self.move_standings(once, 0, attempt);
        }
        for index in 0..self.groups.len() {
            let (group, numbers) = self.groups[index].clone();
            for number in numbers {
                self.place_member(group, number, attempt)?;
            }
        }
        self.drop_needless_shrinks();
        if self.plain.rules.spare && !self.spare_victims(attempt) {
            return Err(Failure::NoRoom);
        }
        let (plain, plan) = (&*self.plain, &self.plan);
        let by_share = plan.evicts_for_a_share()
            && (self.is_guaranteed || attempt.test == Some(FairnessTest::Shares));
        let is_fair = || match self.is_guaranteed {
            true => plain.guarantees(&self.shares, self.queue(), |resource| plan.granted(resource)),
            false => plain.brings_shares_nearer(&self.shares, self.queue(), plan),
        };
        if by_share && !is_fair() {
            return Err(Failure::Unfair);
        }
        if !attempt.preferred && !by_share && self.wants_more() {
            self.top_up(attempt);
        }
        Ok(())
    }

    fn place_member(
        &mut self,
        group: &'p Group,
        member: u32,
        attempt: Attempt,
    ) -> Result<(), Failure> {
        let first_victim = self.plan.victims.len();
        let (alternative, node) = match self.fastest_that_fits(group, attempt) {
            Some(choice) => choice,
            None => self.cheapest_with_victims(group, member, attempt)?,
        };
        let way = &group.ways[alternative];
        self.plan.placements.push(Placement { node, member, alternative, grants: Vec::new() });
        self.seats.push((way, false));
        assert!(self.seat(self.seats.len() - 1, attempt.terms()), "the chosen node has room");
        self.members_placed = self.members_placed.max(self.seats.len() as u32);
        self.move_standings(way, first_victim, attempt);
        Ok(())
    }

    /// What the plan takes once. A gang that grows has it already.
    pub fn once(&self) -> Option<&'p Way> {
        self.shape.once.as_ref().filter(|_| self.grows_from.is_none())
    }

    fn move_standings(&mut self, way: &Way, first_victim: usize, attempt: Attempt) {
        if attempt.reach.is_some() {
            let cost = self.plain.cost(|resource| way.demand[resource]);
            for queue in self.plain.path(self.queue()) {
                self.moved[queue].cost = self.moved[queue].cost.saturating_add(cost);
            }
            for victim in &self.plan.victims[first_victim..] {
                for queue in self.plain.path(self.plain.job(victim.job).spec.queue.slot() as usize)
                {
                    self.moved[queue].cost = self.moved[queue].cost.saturating_sub(victim.cost);
                }
            }
        }
    }

    /// An alternative and a node.
    fn fastest_that_fits(&self, group: &Group, attempt: Attempt) -> Option<(usize, usize)> {
        let mut best: Option<(usize, usize)> = None;
        for (alternative, way) in group.ways.iter().enumerate() {
            let affords = |node: &Machine| {
                self.task.allowance.iter().all(|&(resource, extra)| {
                    self.plain.certain_grant_on(node, way, resource)
                        <= group.least(resource).saturating_add(extra)
                })
            };
            if best.is_none_or(|(best, _)| way.speed > group.ways[best].speed)
                && let Some(node) = self.search_where(way, attempt, affords)
            {
                best = Some((alternative, node));
            }
        }
        best
    }

    /// The best node with room for a plain request.
    pub fn search(&self, way: &Way, attempt: Attempt) -> Option<usize> {
        self.search_where(way, attempt, |_| true)
    }

    fn search_where(
        &self,
        way: &Way,
        attempt: Attempt,
        admits: impl Fn(&Machine) -> bool,
    ) -> Option<usize> {
        let (plain, Attempt { score, preferred, .. }) = (&*self.plain, attempt);
        let score = if way.exclusive && score == Score::Learned { Score::BestFit } else { score };
        let rank = |index: usize| {
            let node = Some(&plain.nodes[index]).filter(|node| node.is_open() && admits(node))?;
            let devices = plain.fit(node, way, attempt.terms())?;
            let score = match self.options.score {
                _ if self.task.late.contains(&index) => i64::MAX,
                Some(own) => own(node),
                None => plain.score_of(score, node, plain.grants(node, way, &devices, preferred)),
            };
            Some((plain.shortfall(node, way, &devices, preferred), score, node.key, index))
        };
        let best = (0..self.scope_len()).filter_map(|place| rank(self.in_scope(place))).min();
        best.map(|(.., node)| node)
    }

    /// Gives one of the plan's members its grants and applies them, if it fits its node.
    pub fn seat(&mut self, index: usize, terms: Terms) -> bool {
        let takes_once = self.once().is_some();
        let (way, placement) = (self.seats[index].0, &mut self.plan.placements[index]);
        let node = &self.plain.nodes[placement.node];
        let Some(devices) = self.plain.fit(node, way, terms) else { return false };
        placement.grants.clear();
        placement.grants.extend(self.plain.grants(node, way, &devices, terms.preferred));
        if way.exclusive {
            self.plain.grant_the_rest(node, way, &mut placement.grants);
        }
        if takes_once && placement.member == 0 {
            placement.grants.extend(self.shape.grants_once());
        }
        self.set_seated(index, true);
        true
    }

    pub fn set_seated(&mut self, index: usize, seated: bool) {
        if std::mem::replace(&mut self.seats[index].1, seated) != seated {
            let Placement { node, grants, .. } = &self.plan.placements[index];
            let node = &mut self.plain.nodes[*node];
            node.room.apply(
                &mut self.plain.resources,
                (grants, self.seats[index].0.exclusive),
                if seated { 1 } else { -1 },
            );
            node.excluded = seated && self.shape.one_per_node;
        }
    }

    /// Puts the cluster back as it was, and returns the plan.
    pub fn undo(&mut self) -> Plan {
        (0..self.seats.len()).for_each(|index| self.set_seated(index, false));
        self.seats.clear();
        self.lower_to(0);
        self.plan.placements.sort_by_key(|placement| placement.member);
        std::mem::take(&mut self.plan)
    }
}
