//! How a member's grants are stored.
//!
//! Most members hold just what their request asks for, so a row has only its devices as a mask, and
//! the rest is read from the request. Any other grants are *spelled out* in a chain of their own.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::{Ask, DEVICES_MAX, Grant, Need, Placement, State};
use crate::storage::{Chains, Cursor, Link, Writer, bit, ones};
use crate::{Error, Result};

/// Its grants are in a chain.
const SPELLED: u8 = 1;
/// It holds the preferred amounts of its request, and not the least.
const PREFERRED: u8 = 2;
/// It holds the memory that its request's first need names, of each device.
const BY_MEMORY: u8 = 4;
/// It runs as an alternative whose speed is not 1.
const PACED: u8 = 8;
/// It has an entry that still holds, if preemption keeps any for its node.
const LINED_UP: u8 = 16;
/// Its job can be evicted or shrunk.
const YIELDS: u8 = 32;
/// What its gang takes once follows its own grants.
const CARRIES: u8 = 64;
/// It has its node to itself.
const EXCLUSIVE: u8 = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct MemberRow {
    /// The slots of its devices, or if it is spelled out a [`Spelling`].
    holds: u64,
    pub job: u32,
    pub node: u32,
    /// The plain request that it was placed with.
    pub request: u32,
    pub number: u32,
    pub alternative: u16,
    /// The thousandths that it holds of each device in the mask.
    share: u16,
    traits: u8,
    /// Told to exit: it still holds its grants, but no longer counts against its queue.
    pub leaving: u8,
    /// Off its node for the length of a trial.
    pub lifted: u8,
    /// Part of a gang that can be evicted or shrunk.
    pub in_yielding_gang: u8,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Spelling {
    chain: Link,
    grants: u32,
}

impl MemberRow {
    /// As yet with no grants.
    #[inline(always)]
    fn new(state: &State<'_>, job: u32, placement: &Placement) -> Self {
        // A window's placements have no request, and take no job slot.
        let is_exclusive = state.is_exclusive(placement.request.slot()) == Ok(true);
        Self {
            job,
            node: placement.node.slot(),
            request: placement.request.slot(),
            number: placement.member,
            alternative: placement.alternative as u16,
            traits: if placement.speed == 1.0 { 0 } else { PACED }
                | if is_exclusive { EXCLUSIVE } else { 0 },
            ..Self::zeroed()
        }
    }

    #[inline(always)]
    fn spelling(&self) -> Option<Spelling> {
        (self.traits & SPELLED != 0).then(|| bytemuck::cast(self.holds))
    }

    #[inline(always)]
    fn spelled(self, chain: Link, grants: u32) -> Self {
        let holds = bytemuck::cast(Spelling { chain, grants });
        Self {
            holds,
            traits: self.traits & (PACED | YIELDS | CARRIES | EXCLUSIVE) | SPELLED,
            ..self
        }
    }

    #[inline(always)]
    pub fn yields(&self) -> bool {
        self.traits & YIELDS != 0
    }

    /// For the member of a job that can be evicted or shrunk, or not.
    #[inline(always)]
    pub(super) fn yielding(self, yields: bool, in_gang: bool) -> Self {
        let traits = self.traits & !YIELDS | if yields { YIELDS } else { 0 };
        Self { traits, in_yielding_gang: (yields && in_gang).into(), ..self }
    }

    #[inline(always)]
    pub fn is_exclusive(&self) -> bool {
        self.traits & EXCLUSIVE != 0
    }

    /// Whether it holds what its gang takes once.
    #[inline(always)]
    pub fn carries(&self) -> bool {
        self.traits & CARRIES != 0
    }

    #[inline(always)]
    pub fn carrying(self, carries: bool) -> Self {
        Self { traits: self.traits & !CARRIES | if carries { CARRIES } else { 0 }, ..self }
    }

    /// The grants of what its gang takes once, and no others.
    pub(super) fn held_once(&self) -> Held {
        Held { left: 0, devices: 0, ..self.held() }
    }

    #[inline(always)]
    pub fn is_lined_up(&self) -> bool {
        self.traits & LINED_UP != 0
    }

    #[inline(always)]
    pub fn set_lined_up(&mut self, is_lined_up: bool) {
        self.traits = self.traits & !LINED_UP | if is_lined_up { LINED_UP } else { 0 };
    }

    /// Its own chain; none unless it is spelled out.
    #[inline(always)]
    pub fn chain(&self) -> Link {
        self.spelling().map_or(Link::NONE, |spelling| spelling.chain)
    }

    #[inline(always)]
    pub fn held(&self) -> Held {
        let (cursor, left, devices) = match self.spelling() {
            Some(Spelling { chain, grants }) => (Cursor::start(chain), grants, 0),
            None => (Cursor::start(Link::NONE), UNOPENED, self.holds),
        };
        let Self { job, node, request, share, traits, .. } = *self;
        Held { cursor, left, devices, job, node, request, share, traits }
    }
}

/// The count of a [`Held`] that has yet to look at its request.
const UNOPENED: u32 = u32::MAX;

/// A place among a member's grants. It borrows nothing, so the state can change meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct Held {
    /// In the member's chain, or else in its request's.
    cursor: Cursor,
    /// How many grants or asks are left there.
    left: u32,
    devices: u64,
    job: u32,
    node: u32,
    request: u32,
    share: u16,
    traits: u8,
}

impl Held {
    #[inline(always)]
    pub fn next(&mut self, state: &State<'_>) -> Result<Option<Grant>> {
        if self.left == UNOPENED {
            (self.cursor, [self.left, _]) = state.open_asks(self.request)?;
        }
        let Some(left) = self.left.checked_sub(1) else { return self.next_device(state) };
        self.left = left;
        if self.traits & SPELLED != 0 {
            let grant = read_grant(&state.chains, &mut self.cursor)?;
            return Ok(Some(if grant.is_parked() { Grant::of(grant.resource, 0) } else { grant }));
        }
        let ask = read_ask(&state.chains, &mut self.cursor)?;
        let amount = if self.traits & PREFERRED == 0 { ask.min } else { most(&ask) };
        Ok(Some(Grant::of(ask.resource, amount)))
    }

    #[inline(always)]
    fn next_device(&mut self, state: &State<'_>) -> Result<Option<Grant>> {
        let Some(slot) = ones(self.devices).next() else {
            if self.traits & CARRIES == 0 {
                return Ok(None);
            }
            let first;
            (first, self.cursor, self.left) = open_once(state, self.job)?;
            self.traits = 0;
            return Ok(Some(Grant::of(first.resource, first.min)));
        };
        self.devices &= self.devices - 1;
        let by_memory = self.traits & BY_MEMORY != 0;
        let memory = if by_memory { memory_of_need(&state.chains, self.cursor)? } else { 0 };
        Ok(Some(Grant {
            amount: self.share.into(),
            memory,
            ..state.device_grant(self.node, slot)?
        }))
    }
}

/// The first ask of what a gang takes once, and the place and number of the others.
#[cold]
fn open_once(state: &State<'_>, job: u32) -> Result<(Ask, Cursor, u32)> {
    let once = state.once_of(state.jobs.rows.at(job)?.request())?.ok_or(Error::Internal)?;
    let (mut cursor, [asks, _]) = state.open_asks(once)?;
    Ok((read_ask(&state.chains, &mut cursor)?, cursor, asks.saturating_sub(1)))
}

#[inline(always)]
fn most(ask: &Ask) -> u64 {
    ask.min.max(ask.preferred)
}

#[inline(always)]
pub(super) fn read_ask(chains: &Chains<'_>, cursor: &mut Cursor) -> Result<Ask> {
    chains.read::<3>(cursor).map(bytemuck::cast)
}

#[inline]
fn memory_of_need(chains: &Chains<'_>, mut cursor: Cursor) -> Result<u64> {
    const WORDS: usize = core::mem::offset_of!(Need, memory) / 8 + 1;
    chains.read::<WORDS>(&mut cursor).map(|[.., memory]| memory)
}

#[inline(always)]
fn read_grant(chains: &Chains<'_>, cursor: &mut Cursor) -> Result<Grant> {
    let [head, amount] = chains.read(cursor)?;
    let grant: Grant = bytemuck::cast([head, amount, 0, 0, 0]);
    if grant.device | grant.slot == 0 {
        return Ok(grant);
    }
    let [memory, key, tags] = chains.read(cursor)?;
    Ok(Grant { memory, key, tags, ..grant })
}

/// The links that some grants take when they are spelled out.
#[inline(always)]
pub(crate) fn links_to_spell(grants: &[Grant]) -> usize {
    Chains::links_for(grants.iter().map(|grant| grant.words().len()).sum())
}

impl State<'_> {
    /// The row of a placement whose grants follow from its request; `None` if they do not.
    #[inline(always)]
    pub(super) fn brief_member(
        &self,
        job: u32,
        placement: &Placement,
        grants: &[Grant],
    ) -> Result<Option<MemberRow>> {
        let mut row = MemberRow::new(self, job, placement);
        let (mut cursor, [asks, needs]) = self.open_asks(row.request)?;
        let Some((amounts, devices)) = grants.split_at_checked(asks as usize) else {
            return Ok(None);
        };
        let (mut is_least, mut is_most) = (true, true);
        for grant in amounts {
            let ask = read_ask(&self.chains, &mut cursor)?;
            is_least &= (grant.resource, grant.amount, grant.slot) == (ask.resource, ask.min, 0);
            is_most &= (grant.resource, grant.amount, grant.slot) == (ask.resource, most(&ask), 0);
        }
        let mut follows = is_least || is_most;
        if let Some(&Grant { amount, memory, .. }) = devices.first() {
            follows &=
                needs > 0 && (memory == 0 || memory == memory_of_need(&self.chains, cursor)?);
            for grant in devices {
                let slot = bit(grant.slot.into());
                follows &= grant.is_device()
                    && usize::from(grant.slot) < DEVICES_MAX
                    && slot > row.holds
                    && (grant.need, grant.amount, grant.memory) == (0, amount, memory);
                row.holds |= slot;
            }
            row.share = amount as u16;
            row.traits |= if memory > 0 { BY_MEMORY } else { 0 };
        }
        row.traits |= if is_least { 0 } else { PREFERRED };
        Ok(follows.then_some(row))
    }

    /// The row of a placement, with its grants spelled out. There must be room for them.
    pub fn store_member(
        &mut self,
        job: u32,
        placement: &Placement,
        grants: &[Grant],
    ) -> Result<MemberRow> {
        let mut writer = Writer::default();
        grants.iter().try_for_each(|grant| self.chains.write(&mut writer, grant.words()))?;
        Ok(MemberRow::new(self, job, placement).spelled(writer.first, grants.len() as u32))
    }

    /// Spells out the members of a node that hold any of some slots, since those are about to get
    /// other devices. It changes nothing unless there is room for that and for more `links`.
    pub(super) fn spell_holders(&mut self, node: u32, slots: u64, mut links: usize) -> Result<()> {
        let is_holder = |row: &MemberRow| row.spelling().is_none() && row.holds & slots != 0;
        for member in self.members_on(node)? {
            let row = self.jobs.members.at(member)?;
            links += if is_holder(row) { self.links_to_spell_out(row)? } else { 0 };
        }
        self.chains.check_room(links)?;
        let mut next = self.nodes.rows.at(node)?.members.first.get();
        while let Some(member) = next {
            if is_holder(self.jobs.members.at(member)?) {
                self.spell_out(member)?;
            }
            next = self.jobs.on_node.after(member);
        }
        Ok(())
    }

    pub(super) fn links_to_spell_out(&self, row: &MemberRow) -> Result<usize> {
        let (mut held, mut words) = (row.carrying(false).held(), 0);
        while row.spelling().is_none()
            && let Some(grant) = held.next(self)?
        {
            words += grant.words().len();
        }
        Ok(Chains::links_for(words))
    }

    /// There must be room for it.
    pub(super) fn spell_out(&mut self, member: u32) -> Result<()> {
        let row = *self.jobs.members.at(member)?;
        if row.spelling().is_none() {
            let (mut held, mut writer, mut grants) =
                (row.carrying(false).held(), Writer::default(), 0);
            while let Some(grant) = held.next(self)? {
                self.chains.write(&mut writer, grant.words())?;
                grants += 1;
            }
            *self.jobs.members.at_mut(member)? = row.spelled(writer.first, grants);
        }
        Ok(())
    }

    /// Visits each grant that is spelled out, parked or not.
    pub(super) fn for_each_spelled(
        &self,
        member: &MemberRow,
        mut visit: impl FnMut(Grant),
    ) -> Result<()> {
        let Some(Spelling { chain, grants }) = member.spelling() else { return Ok(()) };
        let cursor = &mut Cursor::start(chain);
        (0..grants).try_for_each(|_| read_grant(&self.chains, cursor).map(&mut visit))
    }

    /// Replaces each grant that is spelled out, parked or not, by another of its kind.
    pub(super) fn rewrite_grants(
        &mut self,
        member: &MemberRow,
        mut rewrite: impl FnMut(&mut Self, Grant) -> Result<Grant>,
    ) -> Result<()> {
        let Some(Spelling { chain, grants }) = member.spelling() else { return Ok(()) };
        let mut cursor = Cursor::start(chain);
        for _ in 0..grants {
            let grant = read_grant(&self.chains, &mut { cursor })?;
            let grant = rewrite(self, grant)?;
            self.chains.overwrite(&mut cursor, grant.words())?;
        }
        Ok(())
    }

    /// Points each device that is spelled out at its slot after its node's update. One that is gone
    /// is remembered by its key, so that it is not granted twice if it comes back.
    pub fn find_held_devices(&mut self, member: &MemberRow) -> Result<()> {
        self.rewrite_grants(member, |state, grant| {
            if !grant.is_device() {
                return Ok(grant);
            }
            let (node, same) = (member.node, (grant.key, grant.resource));
            let slots = state.devices.slots_where(node, |row| (row.key, row.resource()) == same)?;
            let Some(slot) = ones(slots).next() else {
                return Ok(Grant { slot: Grant::DEVICE_GONE, ..grant });
            };
            let Grant { slot, position, tags, .. } = state.device_grant(node, slot)?;
            Ok(Grant { slot, position, tags, ..grant })
        })
    }

    /// The speed of the alternative that a member runs as.
    #[inline(always)]
    pub fn speed_of(&self, member: &MemberRow) -> Result<f64> {
        if member.traits & PACED == 0 { Ok(1.0) } else { self.find_speed(member) }
    }

    fn find_speed(&self, member: &MemberRow) -> Result<f64> {
        let mut groups = self.members_of(self.jobs.rows.at(member.job)?.request())?;
        // A gang of like members can have grown past its count.
        let (mut request, mut end) = (0, 0);
        while end <= member.number
            && let Some(group) = groups.next(self)?
        {
            (request, end) = (group.request, end + group.count);
        }
        Ok(self.alternative(request, member.alternative.into())?.ok_or(Error::Internal)?.speed)
    }
}
