//! Seating like members domain by domain, and numbering them in that order.

use core::cmp::Reverse;
use core::ops::Range;

use super::cost::Scale;
use super::domain_count;
use super::tally::{Slots, Tally};
use super::tree::{ROOT, Tree};
use crate::calendar::{Span, duration};
use crate::matching::Extent;
use crate::placement::gang::{Attempt, Failure};
use crate::placement::planner::{Packing, Placer, Planner, gang_len};
use crate::state::{Capacity, Level, Placement, State};
use crate::storage::{Stack, sort_by, tables};
use crate::{Error, Result};

/// The most members that a gang's hard rules leave room for, when that is too few.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DomainRoom {
    /// The required level; `None` if the gang may use the whole cluster.
    pub level: Option<Level>,
    /// The most members that one domain of it could hold: now, or for "never" if nothing ran.
    pub members: u32,
    /// How many it must hold.
    pub needed: u32,
    /// Whether more would fit but for the gang's segments or spread.
    pub is_cut: bool,
}

tables! {
    pub(super) struct Quotas<'a>(capacity: &Capacity) {
        /// Domains, and how many members each takes.
        list: Stack<'a, [u32; 2]> = gang_len(capacity),
        /// The children of the domains that are being filled.
        children: Stack<'a, u32> = domain_count(capacity),
    }
}

impl Quotas<'_> {
    /// Shares out a domain's members, to its children with the least room first, as far down as any
    /// rule looks.
    fn fill(
        &mut self,
        (tree, tally): (&Tree<'_>, &Tally<'_>),
        domain: u32,
        members: u32,
    ) -> Result<()> {
        let (rules, depth) = (&tally.rules, tree.depth(domain));
        let counted = rules.required.max(rules.preferred);
        if depth >= counted.max(rules.segment).max(rules.spread) {
            return self.list.push([domain, members]).ok_or(Error::Internal);
        }
        let slots = if depth < counted { Slots::Chosen } else { Slots::All };
        let (first, mut left) = (self.children.len(), members);
        let mut useful = tree.children(domain).filter(|&it| tally.capacity(tree, it, slots) > 0);
        useful.try_for_each(|child| self.children.push(child)).ok_or(Error::Internal)?;
        let own = self.children.get_mut(first..).ok_or(Error::Internal)?;
        sort_by(own, |&a, &b| (tally.of(a).room, a) < (tally.of(b).room, b));
        for place in first..self.children.len() {
            let child = *self.children.at(place)?;
            let part = tally.capacity(tree, child, slots).min(left.into()) as u32;
            if part > 0 {
                self.fill((tree, tally), child, part)?;
                left -= part;
            }
        }
        self.children.truncate(first);
        Ok(())
    }
}

impl Placer<'_> {
    /// Passes on the members that a running gang gives up to have a smaller size: its newest, but so that
    /// what stays is whole segments.
    pub fn for_each_leaver(
        &mut self,
        state: &State<'_>,
        (job, size): (u32, u32),
        mut visit: impl FnMut(u32) -> Result<()>,
    ) -> Result<()> {
        let rules = state.closeness(state.jobs.rows.at(job)?.request())?;
        let staying = || {
            let rows =
                state.members(job)?.filter_map(|it| Some((it, state.jobs.members.at(it).ok()?)));
            Ok(rows.filter(|(_, row)| row.leaving == 0))
        };
        if rules.segment_size <= 1 {
            return staying()?.skip(size as usize).try_for_each(|(member, _)| visit(member));
        }
        let (tree, tally, mut left) = (&mut self.search.scope.tree, &mut self.packer.tally, size);
        tree.refresh(state)?;
        tally.reset(rules)?;
        staying()?
            .filter_map(|(_, row)| tree.leaf(row.node))
            .try_for_each(|it| tally.hold(tree, it))?;
        for (member, row) in staying()? {
            let mut stays = false;
            if let Some(domain) = tree.domain_of(row.node, rules.segment) {
                let count = tally.touch(domain)?;
                if count.kept == 0 && count.held.min(left) >= rules.segment_size {
                    (count.kept, left) = (rules.segment_size, left - rules.segment_size);
                }
                stays = count.kept > 0;
                (count.held, count.kept) = (count.held - 1, count.kept.saturating_sub(1));
            }
            match stays {
                true => {}
                false if row.carries() => return Err(Error::PartOfSegment),
                false => visit(member)?,
            }
        }
        if left == 0 { Ok(()) } else { Err(Error::PartOfSegment) }
    }

    /// Whether members on some nodes keep the hard rules of a gang's request, beside those that it has
    /// on others, and are in rank order if they are alike.
    pub fn keeps_topology(
        &mut self,
        state: &State<'_>,
        request: u32,
        held: impl Iterator<Item = u32>,
        nodes: impl Iterator<Item = u32>,
    ) -> Result<bool> {
        let (rules, tree, tally) =
            (state.closeness(request)?, &mut self.search.scope.tree, &mut self.packer.tally);
        if !rules.is_set() {
            return Ok(true);
        }
        tree.refresh(state)?;
        tally.reset(rules)?;
        let (is_ranked, mut last) = (state.like_members(request).is_ok(), ROOT);
        for (node, is_ranked) in nodes.map(|it| (it, is_ranked)).chain(held.map(|it| (it, false))) {
            let Some(leaf) = tree.leaf(node) else { return Ok(false) };
            let was_left = |(own, last)| own != last && tally.of(own).held > 0;
            if is_ranked && tree.path(leaf).zip(tree.path(last)).any(was_left) {
                return Ok(false);
            }
            tally.hold(tree, leaf)?;
            last = leaf;
        }
        Ok(tally.is_kept(tree))
    }
}

impl Planner<'_, '_, '_, '_> {
    /// When the job would run, with the ends of all others brought up to date if that matters.
    pub(super) fn expected_run(&mut self) -> Result<Span> {
        let job = &self.task.job;
        if job.time_limit > 0 {
            self.placer.search.scope.tree.retime(self.trial.state)?;
        }
        let speed = self.trial.state.requests.rows.at(job.request.slot())?.top_speed;
        Ok(Span::lasting(self.task.now, duration(job.time_limit, speed)))
    }

    /// The domains of which one must hold all the members. A gang grows where it already is.
    pub(super) fn homes(&self) -> Result<Range<u32>> {
        let (tree, depth) = (&self.placer.search.scope.tree, self.rules.required);
        Ok(match self.first_node()?.filter(|_| depth > 0) {
            Some(node) => tree.domain_of(node, depth).map_or(0..0, |home| home..home + 1),
            None => tree.at_depth(depth),
        })
    }

    fn best_reach(&self) -> Result<u32> {
        let most =
            self.placer.packer.tally.best_reach(&self.placer.search.scope.tree, self.homes()?);
        Ok(most.min(self.size.into()) as u32)
    }

    /// Seats every member in the cheapest domains, evicting if the attempt may and must.
    pub(in crate::placement) fn seat_by_domains(
        &mut self,
        attempt: &Attempt,
    ) -> Result<Result<(), Failure>> {
        let (like, mut homes) = (&self.like(attempt.extent)?, self.homes()?);
        self.count_slots(like, attempt.reach.is_none())?;
        let most = self.best_reach()?;
        if most < self.size {
            self.members_placed = self.members_placed.max(most);
            match self.clear_a_domain(like, attempt)? {
                Ok(home) => homes = home..home + 1,
                Err(failure) => return Ok(Err(failure)),
            }
        }
        let run = self.expected_run()?;
        let Placer { packer, search, .. } = &mut *self.placer;
        let tree = &search.scope.tree;
        packer.lists.choose(&Scale::new(tree, &packer.tally, run, self.size), homes, self.size)?;
        packer.lists.chosen.iter().try_for_each(|&domain| packer.tally.choose(tree, domain))?;
        packer.quotas.list.clear();
        packer.quotas.children.clear();
        packer.quotas.fill((tree, &packer.tally), ROOT, self.size)?;

        let mut number = self.placer.groups.at(0)?.first_number;
        for index in 0..self.placer.packer.quotas.list.len() {
            let [domain, members] = *self.placer.packer.quotas.list.at(index)?;
            self.placer.search.scope.enter_domain(domain)?;
            let outcome = self.seat_group((like.request, members), number, attempt);
            self.placer.search.scope.leave_domain();
            if let Err(failure) = outcome? {
                self.ran_short = true;
                return Ok(Err(failure));
            }
            number = number.wrapping_add(members);
        }
        Ok(Ok(()))
    }

    /// Numbers like members so that those of one domain are consecutive, at every level. The first
    /// keeps its number, since it may carry what the gang takes once.
    pub(in crate::placement) fn order_by_domains(&mut self) -> Result<()> {
        let (state, rows, start) = (&*self.trial.state, &mut *self.trial.rows, self.trial.start);
        let placements = rows.placements.get_mut(start.placements..).ok_or(Error::Internal)?;
        let Some(&first) = placements.first().filter(|_| self.packing == Packing::Gang) else {
            return Ok(());
        };
        let tree = &self.placer.search.scope.tree;
        let anchor = tree.leaf(first.node.slot()).map(|leaf| tree.places(leaf).start);
        let rank = |node: u32| {
            let leaf = tree.leaf(node);
            let shares = |&it: &u32| anchor.is_some_and(|own| tree.places(it).contains(&own));
            let shared =
                leaf.and_then(|leaf| tree.path(leaf).find(shares)).map(|it| tree.depth(it));
            (
                node != first.node.slot(),
                Reverse(shared),
                leaf,
                state.nodes.keys.get(node as usize),
                node,
            )
        };
        let key = |it: &Placement| (rank(it.node.slot()), it.member);
        sort_by(placements, |a, b| key(a) < key(b));
        (first.member..).zip(placements.iter_mut()).for_each(|(number, it)| it.member = number);

        let seat_on = |node: u32| {
            let own = rank(node);
            let place = placements.partition_point(|it| rank(it.node.slot()) < own);
            placements.get(place).filter(|it| it.node.slot() == node).map(|it| it.member)
        };
        for victim in rows.victims.iter_mut().skip(start.victims) {
            let mut seat = seat_on(victim.node.slot());
            if seat.is_none() && !victim.shrinks.is_set() {
                let mut members =
                    state.member_rows(victim.job.slot())?.filter(|it| it.leaving == 0);
                if let Some((own, number)) = members.find_map(|it| Some((it, seat_on(it.node)?))) {
                    (victim.node, victim.member) = (state.nodes.rows.id(own.node)?, own.number);
                    (victim.node_key, seat) = (*state.nodes.keys.at(own.node)?, Some(number));
                }
            }
            victim.for_member = seat.unwrap_or(first.member);
        }
        Ok(())
    }

    /// Tallies a bound on the slots of the scope's nodes with nothing running, and returns the most
    /// members that the hard rules would then let in.
    pub(in crate::placement) fn idle_reach(&mut self) -> Result<u32> {
        let like = &self.like(Extent::Minimum)?;
        self.begin_tally()?;
        self.count_idle_slots(like, true)?;
        let (tally, tree) = (&mut self.placer.packer.tally, &self.placer.search.scope.tree);
        let mut leaves = tree.at_depth(self.trial.state.levels.node_depth());
        leaves.try_for_each(|leaf| tally.set_slots(tree, leaf, tally.of(leaf).idle))?;
        self.best_reach()
    }

    /// What the hard rules leave a gang of like members, if that is too little.
    pub(in crate::placement) fn domain_room(
        &mut self,
        is_never: bool,
    ) -> Result<Option<DomainRoom>> {
        let (like, mut best) = (&self.like(Extent::Minimum)?, (0, false));
        let mut next = self.value_after(None, true)?;
        while let Some(value) = next {
            self.placer.search.scope.enter_group(value)?;
            let members = match is_never {
                true => self.idle_reach()?,
                false => self.count_slots(like, false).and_then(|()| self.best_reach())?,
            };
            let is_cut =
                self.homes()?.any(|it| self.placer.packer.tally.of(it).room > members.into());
            (best, next) = (best.max((members, is_cut)), self.value_after(next, true)?);
        }
        self.placer.search.scope.enter_group(None)?;
        let (level, (members, is_cut)) = (self.trial.state.levels.at(self.rules.required), best);
        Ok((members < self.size).then_some(DomainRoom {
            level,
            members,
            needed: self.size,
            is_cut,
        }))
    }
}
