//! The plain rows that a decision is written in.

use bytemuck::{Pod, Zeroable};

use super::{Flag, Job, JobId, MemberRow, NodeId, QueueId, RequestId, State, Trait};
use crate::storage::{Stack, ones};
use crate::{Error, Result};

/// Where one member of a job goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Placement {
    /// The job's key.
    pub job_key: u64,
    /// The node's key.
    pub node_key: u64,
    /// The speed of the alternative that was chosen; 1 for a plain request.
    pub speed: f64,
    /// The job, once it is in the cluster.
    pub job: JobId,
    /// The node.
    pub node: NodeId,
    /// The plain request that was placed.
    pub request: RequestId,
    /// The member's number in its gang.
    pub member: u32,
    /// The index of the alternative that was chosen.
    pub alternative: u32,
    /// Where its grants start among the plan's.
    pub first_grant: u32,
    /// How many grants it has.
    pub grant_count: u32,
    /// Private: the node's revision.
    pub(crate) node_revision: u32,
    /// Private: whether a trial has it applied.
    pub(crate) seated: Flag,
    /// Private: the revision of the gang that it is added to.
    pub(crate) job_revision: u32,
    /// In a job's holdings, whether the member was told to exit, and holds its room until it has.
    pub exits: Flag,
    /// Room for later fields. Do not name it.
    pub(crate) spare: [u32; 2],
    /// If a round starts the job with less than its time limit, the ticks that it may run for;
    /// otherwise 0.
    pub shortened_to: u64,
}

impl Placement {
    /// Its own grants, out of all those of its plan; `None` if they are not there.
    #[inline]
    pub fn grants<'g>(&self, all: &'g [Grant]) -> Option<&'g [Grant]> {
        all.get(self.first_grant as usize..)?.get(..self.grant_count as usize)
    }
}

/// An amount or a device that a member receives. Amounts come first, in the order asked, even
/// those that receive 0; then each need's devices. The rest of the node follows for an exclusive
/// request; then an aligned request's parts of zones, which have an `amount` of 0 because the amounts
/// include them; and last what a gang takes once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Grant {
    /// The resource, pool or device type.
    pub resource: u32,
    /// 1 for a device, otherwise 0.
    pub device: u8,
    /// For a device, the index of the need that it serves; the number of needs if it serves none.
    pub need: u8,
    /// For a device, its index in its node's list.
    pub position: u8,
    /// Private: where the kernel keeps the device.
    pub(crate) slot: u8,
    /// How much. For a device, thousandths of it, rounded down.
    pub amount: u64,
    /// For a device shared by memory, how much of that; otherwise 0.
    pub memory: u64,
    /// The device's key.
    pub key: u64,
    /// The device's tags.
    pub tags: u64,
}

impl Grant {
    /// What some grants add up to of one resource.
    #[inline]
    pub(crate) fn sum_of(grants: &[Self], resource: u32) -> u64 {
        let own = grants.iter().filter(|grant| grant.resource == resource);
        own.fold(0, |sum, grant| sum.saturating_add(grant.amount))
    }

    /// The slot of a held device that its node no longer has.
    pub(crate) const DEVICE_GONE: u8 = u8::MAX;

    /// An amount of a resource or pool.
    #[inline(always)]
    pub fn of(resource: u32, amount: u64) -> Self {
        Self { resource, amount, ..Self::default() }
    }

    /// Some thousandths of the device with a key.
    #[inline(always)]
    pub fn of_device(resource: u32, key: u64, share: u32) -> Self {
        Self { device: 1, key, ..Self::of(resource, share.into()) }
    }

    /// In the `slot` of a grant that is no device: it says what an amount takes of one zone. The zone is
    /// its `position`, and the part its `memory`.
    const OF_ZONE: u8 = 1;
    /// The same for cores, which its `tags` list from the number in its `key` on.
    const OF_CORES: u8 = 2;

    /// What an amount takes of one zone.
    #[inline(always)]
    pub fn of_zone(resource: u32, zone: u32, amount: u64) -> Self {
        Self { slot: Self::OF_ZONE, position: zone as u8, memory: amount, ..Self::of(resource, 0) }
    }

    /// Some cores of one zone, as one word of [`Zone::cores`](crate::Zone::cores).
    #[inline(always)]
    pub fn of_cores(resource: u32, zone: u32, word: u32, cores: u64) -> Self {
        let count = Self::of_zone(resource, zone, cores.count_ones().into());
        Self { slot: Self::OF_CORES, key: u64::from(word) * 64, tags: cores, ..count }
    }

    /// Whether it only says what an amount takes of a zone.
    #[inline(always)]
    pub const fn is_of_zone(&self) -> bool {
        self.device == 0 && self.slot != 0
    }

    #[inline(always)]
    pub(crate) const fn has_cores(&self) -> bool {
        self.device == 0 && self.slot == Self::OF_CORES
    }

    /// The zone, and how much of the resource it takes there, if it [is of a zone](Self::is_of_zone).
    /// Cores are counted whole, and those of one zone may be in several grants.
    pub fn zone_part(&self) -> Option<(u32, u64)> {
        self.is_of_zone().then_some((self.position.into(), self.memory))
    }

    /// The numbers of the cores that it lists, rising.
    #[inline]
    pub fn cores(&self) -> impl Iterator<Item = u32> + use<> {
        let first = self.key as u32;
        ones(if self.has_cores() { self.tags } else { 0 }).map(move |it| first.wrapping_add(it))
    }

    /// Whether it is a device.
    #[inline(always)]
    pub const fn is_device(&self) -> bool {
        self.device != 0
    }

    /// The words that are stored: an amount needs only two.
    #[inline(always)]
    pub(crate) fn words(&self) -> &[u64] {
        let words: &[u64; 5] = bytemuck::cast_ref(self);
        if self.device | self.slot != 0 { words } else { &words[..2] }
    }
}

/// The rule under which a job yields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct VictimReason(pub u32);

impl VictimReason {
    /// Its priority is below the displacer's.
    pub const PRIORITY: VictimReason = VictimReason(0);
    /// It has the displacer's priority, and yields so that queues get nearer their shares.
    pub const FAIR_SHARE: VictimReason = VictimReason(1);
    /// Its node failed or was removed. There is no displacer.
    pub const NODE_LOST: VictimReason = VictimReason(2);
    /// The host asked for its gang to be smaller. There is no displacer.
    pub const RESIZE: VictimReason = VictimReason(3);
}

/// A job that must stop, or give up one member. Costs, shares and prices are out of `ONE`, and
/// those of queues are from before the plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Victim {
    /// The job's key.
    pub key: u64,
    /// The key of the job that it yields to.
    pub displacer_key: u64,
    /// The key of the node on which it was in the way.
    pub node_key: u64,
    /// The cost of what it gives up.
    pub cost: u64,
    /// Its cost, or 0 if it yields by priority or leaves its queue above its share.
    pub price: u64,
    /// The part of its queue's cost, out of `ONE`, that it and the victims before it on its node
    /// make up.
    pub impact: u64,
    /// Its queue's cost.
    pub queue_cost: u64,
    /// Its queue's share.
    pub queue_share: u64,
    /// The cost of the displacer's queue.
    pub displacer_cost: u64,
    /// The share of the displacer's queue.
    pub displacer_share: u64,
    /// The job.
    pub job: JobId,
    /// Its queue.
    pub queue: QueueId,
    /// The node on which it was in the way.
    pub node: NodeId,
    /// The rule that applies.
    pub reason: VictimReason,
    /// The number of the displacer's member that it makes room for.
    pub for_member: u32,
    /// Whether it only gives up one member, and goes on running.
    pub shrinks: Flag,
    /// The number of its member on that node.
    pub member: u32,
    /// Whether it goes back to wait in its queue. Otherwise its id ends once its room is free.
    pub requeued: Flag,
    /// Private: the job's revision.
    pub(crate) job_revision: u32,
    /// Whether it holds room until the host confirms its exit.
    pub exits: Flag,
    /// Room for later fields. Do not name it.
    pub(crate) spare: [u32; 7],
}

/// A decision to place a job, which holds nothing until it is committed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Plan<'p> {
    /// The job.
    pub job: Job,
    /// The running gang whose size it changes; all zeros for a new job.
    pub resizes: JobId,
    /// When it starts.
    pub now: u64,
    /// One for each member, by number.
    pub placements: &'p [Placement],
    /// The grants of all the placements.
    pub grants: &'p [Grant],
    /// Who must yield first, in order.
    pub victims: &'p [Victim],
}

/// The rows that the caller lends for a decision to be written in.
pub struct PlanBuffer<'b> {
    pub(crate) placements: Stack<'b, Placement>,
    pub(crate) grants: Stack<'b, Grant>,
    pub(crate) victims: Stack<'b, Victim>,
}

/// Rows for a [`PlanBuffer`], for a caller who knows their numbers in advance.
#[derive(Clone, Debug)]
pub struct PlanRows<const PLACEMENTS: usize, const GRANTS: usize, const VICTIMS: usize> {
    placements: [Placement; PLACEMENTS],
    grants: [Grant; GRANTS],
    victims: [Victim; VICTIMS],
}

impl<const PLACEMENTS: usize, const GRANTS: usize, const VICTIMS: usize>
    PlanRows<PLACEMENTS, GRANTS, VICTIMS>
{
    /// Blank rows.
    pub fn new() -> Self {
        Self {
            placements: Zeroable::zeroed(),
            grants: Zeroable::zeroed(),
            victims: Zeroable::zeroed(),
        }
    }

    /// Lends them.
    #[inline]
    pub fn buffer(&mut self) -> PlanBuffer<'_> {
        PlanBuffer::new(&mut self.placements, &mut self.grants, &mut self.victims)
    }
}

impl<const PLACEMENTS: usize, const GRANTS: usize, const VICTIMS: usize> Default
    for PlanRows<PLACEMENTS, GRANTS, VICTIMS>
{
    fn default() -> Self {
        Self::new()
    }
}

/// The rows of a decision.
pub(crate) type Rows<'p> = (&'p [Placement], &'p [Grant], &'p [Victim]);

/// How many rows a buffer has in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mark {
    pub placements: usize,
    pub grants: usize,
    pub victims: usize,
}

impl<'b> PlanBuffer<'b> {
    /// A job needs a placement for each member, and for each of those a grant for each amount and
    /// device that it receives. A gang with preferred amounts needs twice the grants, and victims
    /// include those that are spared in the end. Too few is [`Error::PlanFull`].
    #[inline]
    pub fn new(
        placements: &'b mut [Placement],
        grants: &'b mut [Grant],
        victims: &'b mut [Victim],
    ) -> Self {
        Self {
            placements: Stack::over(placements),
            grants: Stack::over(grants),
            victims: Stack::over(victims),
        }
    }

    #[inline]
    pub(crate) fn mark(&self) -> Mark {
        Mark {
            placements: self.placements.len(),
            grants: self.grants.len(),
            victims: self.victims.len(),
        }
    }

    /// The rows that an earlier buffer over the same arrays had in use at a mark.
    pub(crate) fn before(self, mark: Mark) -> Result<Rows<'b>> {
        Ok((
            self.placements.split_room(mark.placements)?.0,
            self.grants.split_room(mark.grants)?.0,
            self.victims.split_room(mark.victims)?.0,
        ))
    }

    /// A buffer over the rest.
    pub(crate) fn after(self, mark: Mark) -> Result<Self> {
        Ok(Self::new(
            self.placements.split_room(mark.placements)?.1,
            self.grants.split_room(mark.grants)?.1,
            self.victims.split_room(mark.victims)?.1,
        ))
    }

    #[inline]
    pub(crate) fn truncate(&mut self, mark: Mark) {
        self.placements.truncate(mark.placements);
        self.grants.truncate(mark.grants);
        self.victims.truncate(mark.victims);
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.truncate(Mark::default());
    }

    #[inline(always)]
    pub(crate) fn push_grant(&mut self, grant: Grant) -> Result<()> {
        self.grants.push(grant).ok_or(Error::PlanFull)
    }

    /// Adds a placement whose grants are those from `first_grant` on.
    #[inline(always)]
    pub(crate) fn push_placement(
        &mut self,
        placement: Placement,
        first_grant: usize,
    ) -> Result<()> {
        let (first_grant, grant_count) =
            (first_grant as u32, (self.grants.len() - first_grant) as u32);
        self.placements
            .push(Placement { first_grant, grant_count, ..placement })
            .ok_or(Error::PlanFull)
    }

    /// Replaces the grants of a placement by the last of the buffer, those from `first` on.
    pub(crate) fn replace_grants(&mut self, index: usize, first: usize) -> Result<()> {
        let (own, new) = (self.placements.at_mut(index)?, self.grants.len() - first);
        let (start, len) = (own.first_grant as usize, own.grant_count as usize);
        own.grant_count = new as u32;
        // Reversals bring the new ones to the front, without a path to a panic.
        for range in [start..first + new, start..start + new, start + new..first + new] {
            self.grants.get_mut(range).ok_or(Error::Internal)?.reverse();
        }
        let mut seen = 0;
        self.grants.retain_from(start + new, |_| {
            seen += 1;
            seen > len
        });
        let others = self.placements.iter_mut().enumerate().filter(|&(other, _)| other != index);
        for (_, later) in others.filter(|(_, it)| it.first_grant as usize >= start + len) {
            later.first_grant = (later.first_grant as usize + new - len) as u32;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn grants_of(&self, placement: &Placement) -> Result<&[Grant]> {
        placement.grants(&self.grants).ok_or(Error::Internal)
    }

    /// The rows from a mark on. Placements count their grants from the start of the buffer.
    #[inline(always)]
    pub(crate) fn since(&self, mark: Mark) -> Plan<'_> {
        let (placements, victims) =
            (self.placements.since(mark.placements), self.victims.since(mark.victims));
        Plan { placements, grants: &self.grants, victims, ..Plan::default() }
    }

    #[inline]
    pub(crate) fn as_plan(&self, job: &Job, resizes: JobId, now: u64) -> Plan<'_> {
        let Self { placements, grants, victims } = self;
        Plan { job: *job, resizes, now, placements, grants, victims }
    }
}

impl State<'_> {
    /// A placement on a node, as yet without its job or grants.
    #[inline(always)]
    pub fn placement_on(&self, node: u32, request: u32) -> Result<Placement> {
        Ok(Placement {
            node_key: *self.nodes.keys.at(node)?,
            speed: 1.0,
            node: self.nodes.rows.id(node)?,
            request: self.requests.rows.id(request)?,
            node_revision: self.nodes.rows.at(node)?.revision,
            ..Placement::default()
        })
    }

    /// Appends the rows of what a job holds.
    pub fn write_placements(&self, job: u32, rows: &mut PlanBuffer<'_>) -> Result<()> {
        self.members(job)?
            .try_for_each(|member| self.write_placement(self.jobs.members.at(member)?, rows))
    }

    /// Appends the rows of one member, whether it runs or is booked.
    pub fn write_placement(&self, member: &MemberRow, rows: &mut PlanBuffer<'_>) -> Result<()> {
        let first_grant = self.write_grants(member, rows)?;
        rows.push_placement(self.placement_of(member)?, first_grant)
    }

    /// A member's placement, as yet without its grants.
    pub fn placement_of(&self, member: &MemberRow) -> Result<Placement> {
        Ok(Placement {
            job_key: self.jobs.rows.at(member.job)?.spec.key,
            job: self.jobs.rows.id(member.job)?,
            speed: self.speed_of(member)?,
            member: member.number,
            alternative: member.alternative.into(),
            exits: (member.leaving != 0).into(),
            ..self.placement_on(member.node, member.request)?
        })
    }

    /// Appends a member's grants, and returns where they start.
    pub fn write_grants(&self, member: &MemberRow, rows: &mut PlanBuffer<'_>) -> Result<usize> {
        let (first_grant, mut held) = (rows.grants.len(), member.held());
        while let Some(grant) = held.next(self)? {
            rows.push_grant(grant)?;
        }
        Ok(first_grant)
    }

    /// A victim row that names a member's job, as yet without a cause.
    pub fn victim_for(&self, member: u32) -> Result<Victim> {
        let member = self.jobs.members.at(member)?;
        let job = self.jobs.rows.at(member.job)?;
        Ok(Victim {
            key: job.spec.key,
            node_key: *self.nodes.keys.at(member.node)?,
            job: self.jobs.rows.id(member.job)?,
            queue: self.queues.id(job.queue())?,
            node: self.nodes.rows.id(member.node)?,
            member: member.number,
            requeued: job.is(Trait::Submitted).into(),
            job_revision: job.revision,
            ..Victim::default()
        })
    }

    /// The member that a victim row names.
    pub fn member_of(&self, victim: &Victim) -> Result<u32> {
        let named = |&member: &u32| {
            let row = self.jobs.members.at(member);
            row.is_ok_and(|row| {
                (row.job, row.number, row.leaving) == (victim.job.slot(), victim.member, 0)
            })
        };
        self.members_on(victim.node.slot())?.find(named).ok_or(Error::StalePlan)
    }
}
