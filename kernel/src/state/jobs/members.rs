//! The members through which jobs hold parts of nodes, and the accounts that they count in.

use super::Spec;
use crate::state::{BLOCK, Direction, Form, Grant, MemberRow, Placement, State, links_to_spell};
use crate::storage::{Link, List, bit};
use crate::{Error, Result};

impl State<'_> {
    /// Checks that the tables can hold these placements once the lifted members have gone.
    #[inline]
    pub fn check_room_for(&self, placements: &[Placement], grants: &[Grant]) -> Result<()> {
        self.jobs.members.check_room(placements.len().saturating_sub(self.lifted.len()))?;
        let mut links = 0;
        for placement in placements {
            links += links_to_spell(placement.grants(grants).ok_or(Error::StalePlan)?);
        }
        self.chains.check_room(links).or_else(|_| self.check_links_for(placements, grants))
    }

    /// Counts only the grants that will be spelled out.
    #[cold]
    fn check_links_for(&self, placements: &[Placement], grants: &[Grant]) -> Result<()> {
        let mut links = 0;
        for placement in placements {
            let grants = placement.grants(grants).ok_or(Error::StalePlan)?;
            if self.brief_member(0, placement, grants)?.is_none() {
                links += links_to_spell(grants);
            }
        }
        for &member in self.lifted.iter() {
            let freed = self.chains.links(self.jobs.members.at(member)?.chain()).count();
            links = links.saturating_sub(freed);
        }
        self.chains.check_room(links)
    }

    /// Gives a job these members, whether or not they fit. The tables must have room for them.
    #[inline]
    pub fn seat(&mut self, job: u32, placements: &[Placement], grants: &[Grant]) -> Result<()> {
        for placement in placements {
            let grants = placement.grants(grants).ok_or(Error::Internal)?;
            self.apply_all(placement, grants, Direction::Take)?;
            self.attach(job, placement, grants)?;
        }
        Ok(())
    }

    /// Takes all of a job's members away.
    #[inline]
    pub fn unseat(&mut self, job: u32) -> Result<()> {
        while let Some(member) = self.first_member(job)? {
            self.remove_member(member)?;
        }
        Ok(())
    }

    #[inline]
    fn attach(&mut self, job: u32, placement: &Placement, grants: &[Grant]) -> Result<()> {
        let identity = self.requests.rows.at(self.jobs.rows.at(job)?.request())?.identity;
        let own = identity.once.get().map_or(Ok(None), |once| self.before_once(once, grants))?;
        let member = match self.brief_member(job, placement, own.unwrap_or(grants))? {
            Some(member) => member,
            None => self.store_member(job, placement, own.unwrap_or(grants))?,
        };
        let (node, member) = (member.node, member.carrying(own.is_some()));
        let (row, in_gang) = (self.jobs.rows.at_mut(job)?, identity.form == Form::GANG);
        let member = self.jobs.members.insert(member.yielding(row.yields(), in_gang))?;
        self.jobs.of_job.push_on_ring(&mut row.members, member)?;
        self.jobs.on_node.push(&mut self.nodes.rows.at_mut(node)?.members, member)?;
        let payer = self.payer(job)?;
        grants.iter().try_for_each(|grant| self.account(payer, grant, Direction::Take))?;
        self.count_member(member, Direction::Take)
    }

    /// Takes a member out of its queue's accounts, while it goes on holding its grants.
    #[inline]
    pub fn mark_leaving(&mut self, member: u32) -> Result<()> {
        let row = self.jobs.members.at_mut(member)?;
        if core::mem::replace(&mut row.leaving, 1) == 0 {
            self.account_member(member, Direction::Give)?;
            self.jobs.leaving += 1;
        }
        Ok(())
    }

    #[inline(always)]
    pub(in crate::state) fn account_member(
        &mut self,
        member: u32,
        direction: Direction,
    ) -> Result<()> {
        let row = self.jobs.members.at(member)?;
        let (payer, mut held) = (self.payer(row.job)?, row.held());
        while let Some(grant) = held.next(self)? {
            self.account(payer, &grant, direction)?;
        }
        self.count_member(member, direction)
    }

    /// Takes away those of a job's members that pass a test.
    pub fn detach_where(&mut self, job: u32, test: impl Fn(&MemberRow) -> bool) -> Result<()> {
        let mut next = self.first_member(job)?;
        while let Some(member) = next {
            next = self.jobs.of_job.after(member);
            if test(self.jobs.members.at(member)?) {
                self.detach(member)?;
            }
        }
        Ok(())
    }

    /// Takes one member away. If it carries what its gang takes once, another member's grants
    /// change, so the calendar must have let go of the whole gang.
    #[inline]
    pub fn detach(&mut self, member: u32) -> Result<()> {
        let row = *self.jobs.members.at(member)?;
        self.remove_member(member)?;
        if row.carries() { self.hand_over(row.job) } else { Ok(()) }
    }

    #[inline]
    fn remove_member(&mut self, member: u32) -> Result<()> {
        self.mark_leaving(member)?;
        self.apply_member(member, Direction::Give)?;
        let row @ MemberRow { job, node, .. } = *self.jobs.members.at(member)?;
        self.jobs.of_job.remove_from_ring(&mut self.jobs.rows.at_mut(job)?.members, member)?;
        let home = self.nodes.rows.at_mut(node)?;
        home.departures = home.departures.wrapping_add(1);
        self.jobs.on_node.remove(&mut home.members, member)?;
        self.chains.free(row.chain())?;
        self.jobs.leaving -= 1;
        self.jobs.members.remove(member)
    }

    /// A job's queue, and the job itself if it counts in anything else.
    #[inline(always)]
    pub(in crate::state) fn payer(&self, job: u32) -> Result<(u32, Option<u32>)> {
        let Spec { queue, limits, .. } = self.jobs.rows.at(job)?.spec;
        let has_more = !limits.is_none() || !self.queues.rows.at(queue)?.parent.is_none();
        Ok((queue, has_more.then_some(job)))
    }

    #[inline(always)]
    pub(in crate::state) fn account(
        &mut self,
        (queue, job): (u32, Option<u32>),
        grant: &Grant,
        direction: Direction,
    ) -> Result<()> {
        let amount = direction.signed(grant.amount as i64);
        *self.queues.held.at_mut(queue, grant.resource)? += amount;
        self.resources.rows.at_mut(grant.resource)?.held += amount;
        job.map_or(Ok(()), |job| self.charge_bounds(job, grant.resource, amount))
    }

    #[inline(always)]
    fn count_member(&mut self, member: u32, direction: Direction) -> Result<()> {
        let step = |count: &mut u32, applies: bool| {
            *count = count.wrapping_add_signed(direction.signed(applies.into()) as i32);
        };
        let member = self.jobs.members.at(member)?;
        let (job, in_gang) = (self.jobs.rows.at_mut(member.job)?, member.in_yielding_gang != 0);
        let was_empty = job.size == 0;
        step(&mut job.size, true);
        let comes_or_goes = (was_empty || job.size == 0).then_some(member.job);
        job.revision = job.revision.wrapping_add(1);
        let preemptible = job.is_preemptible();
        if preemptible || in_gang {
            let (yielding, priority) = (&mut self.jobs.yielding, job.spec.priority);
            yielding.priority_min =
                if yielding.is_empty() { priority } else { priority.min(yielding.priority_min) };
        }
        step(&mut self.jobs.yielding.lone, preemptible && !in_gang);
        step(&mut self.jobs.yielding.in_gangs, preemptible && in_gang);
        step(&mut self.jobs.yielding.malleable, job.spec.members_min > 0);
        let (queue, node) = (job.queue(), member.node);
        if in_gang {
            let row = self.nodes.rows.at_mut(node)?;
            step(&mut row.yielding_gang_members, true);
            step(&mut row.malleable_members, job.spec.members_min > 0);
            let (gangs, malleable) = (row.yielding_gang_members > 0, row.malleable_members > 0);
            self.nodes.mark(node, |block| &mut block.with_gangs, gangs)?;
            self.nodes.mark(node, |block| &mut block.with_malleable, malleable)?;
        }
        if let Some(job) = comes_or_goes {
            self.count_running(job, direction.signed(1) as i32)?;
        }
        self.queues.touch(queue)?;
        self.touch_roster(node)
    }

    /// Notes that a node's members, or what is known of them, changed.
    #[inline(always)]
    pub fn touch_roster(&mut self, node: u32) -> Result<()> {
        let block = self.nodes.blocks.at_mut(node / BLOCK)?;
        (block.reshuffled, block.retimed) =
            (block.reshuffled | bit(node), block.retimed | bit(node));
        Ok(())
    }

    /// Has preemption make the entries of all of a node's members anew.
    pub fn forget_lineup(&mut self, node: u32) -> Result<()> {
        let mut next = self.nodes.rows.at(node)?.members.first.get();
        while let Some(member) = next {
            self.jobs.members.at_mut(member)?.set_lined_up(false);
            next = self.jobs.on_node.after(member);
        }
        Ok(())
    }

    /// Notes that what is known of a job changed, on each of its nodes.
    pub fn touch_rosters_of(&mut self, job: u32) -> Result<()> {
        let mut next = self.first_member(job)?;
        while let Some(member) = next {
            let row = self.jobs.members.at_mut(member)?;
            row.set_lined_up(false);
            let node = row.node;
            self.touch_roster(node)?;
            next = self.jobs.of_job.after(member);
        }
        Ok(())
    }

    #[inline]
    pub fn first_member(&self, job: u32) -> Result<Option<u32>> {
        Ok(self.jobs.rows.at(job)?.members.get())
    }

    /// The number of the next member to be added to a job.
    pub fn next_member_number(&self, job: u32) -> Result<u32> {
        let last = self.jobs.of_job.last_of_ring(self.jobs.rows.at(job)?.members);
        last.map_or(Ok(0), |last| Ok(self.jobs.members.at(last)?.number.wrapping_add(1)))
    }

    /// A job's members in the order that they were attached, which is by number.
    #[inline]
    pub fn members(&self, job: u32) -> Result<impl Iterator<Item = u32>> {
        Ok(self.jobs.of_job.iter(List { first: self.jobs.rows.at(job)?.members, last: Link::NONE }))
    }

    #[inline]
    pub fn member_rows(&self, job: u32) -> Result<impl Iterator<Item = &MemberRow>> {
        Ok(self.members(job)?.filter_map(|member| self.jobs.members.at(member).ok()))
    }

    #[inline]
    pub fn members_on(&self, node: u32) -> Result<impl Iterator<Item = u32>> {
        Ok(self.jobs.on_node.iter(self.nodes.rows.at(node)?.members))
    }

    /// Node by node. A cluster that has been loaded gives its own in the same order.
    pub fn placed_members(&self) -> impl Iterator<Item = u32> {
        self.nodes.rows.slots().filter_map(|node| self.members_on(node).ok()).flatten()
    }

    /// Each job that holds room, found from the nodes, since far more may be waiting.
    pub fn placed_jobs(&self) -> impl Iterator<Item = u32> {
        self.placed_members().filter_map(|member| {
            let job = self.jobs.members.at(member).ok()?.job;
            (self.first_member(job).ok()? == Some(member)).then_some(job)
        })
    }
}
