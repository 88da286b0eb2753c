//! Requests, interned and counted, so that jobs which ask for the same thing share one record.

mod saved;

use bytemuck::checked::try_cast_slice;
use bytemuck::{CheckedBitPattern, Pod, Zeroable};

use super::{
    Align, Alternative, Capacity, Closeness, Flag, GANG_MAX, Gang, Member, Request, RequestId,
    ResourceKind, State, TOTAL_MAX, WHOLE,
};
use crate::storage::{Chains, Column, Cursor, Forest, Grid, Link, Table, Writer, tables};
use crate::{Error, Result};

/// What a record's chain holds: a plain request, or parts.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Form(u32);

impl Form {
    pub(crate) const PLAIN: Self = Self(0);
    pub(crate) const CHOICE: Self = Self(1);
    pub(crate) const GANG: Self = Self(2);
}

/// The fields that, with its chain, tell one record from another.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Identity {
    pub form: Form,
    words: u32,
    pub uniform_label: Link,
    /// For a plain request, whether it is exclusive.
    pub one_per_node: Flag,
    /// The plain request that a gang takes once.
    pub once: Link,
    pub closeness: Closeness,
    /// For a plain request, its [`Align`].
    align: u32,
}

impl Identity {
    /// How many of some members may share a node.
    #[inline(always)]
    pub fn per_node(&self, members: u32) -> u32 {
        if self.one_per_node.is_set() { 1 } else { members }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct RequestRow {
    hash: u64,
    /// No job with this request runs faster.
    pub top_speed: f64,
    host_holds: u64,
    /// Those of jobs and of other requests.
    inner_holds: u64,
    pub identity: Identity,
    pub(super) chain: Link,
    /// The number of members.
    pub size: u32,
    /// Whether any part can use more than its minimum.
    pub elastic: Flag,
}

/// An alternative of a choice, or some members of a gang.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Part {
    pub request: u32,
    pub count: u32,
    pub speed: f64,
}

/// A place among a request's parts. It borrows nothing, so the state can change meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    cursor: Cursor,
    left: u32,
    /// The request itself, when it is its own only part.
    own: Option<u32>,
}

impl Parts {
    /// How many are left.
    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.left + u32::from(self.own.is_some())
    }

    #[inline(always)]
    pub fn next(&mut self, state: &State<'_>) -> Result<Option<Part>> {
        if let Some(request) = self.own.take() {
            return Ok(Some(Part { request, count: 1, speed: 1.0 }));
        }
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        Ok(Some(bytemuck::cast(state.chains.read::<2>(&mut self.cursor)?)))
    }
}

/// The length of each list of a plain request, which starts its chain.
pub(super) type Lengths = [u32; 6];

tables! {
    pub(crate) struct Requests<'a>(capacity: &Capacity) {
        pub rows: Table<'a, RequestRow, RequestId> = capacity.requests,
        by_hash: Forest<'a> = capacity.requests,
        /// What a waiting job adds to its queue's demand: the minimums of its fastest form.
        pub demand: Grid<'a, i64> = (capacity.requests, capacity.resources),
        /// What every member takes at the least, whichever alternative it gets.
        pub least: Grid<'a, i64> = (capacity.requests, capacity.resources),
        ;
        root: Link,
    }
}

tables! {
    /// Room to lay one plain request out as slices.
    pub(crate) struct Unpacker<'a>(capacity: &Capacity) {
        words: Column<'a, u64> = Chains::whole_links(capacity.request_bytes.div_ceil(8)),
        ;
        holds: RequestId,
    }
}

impl Unpacker<'_> {
    #[inline(always)]
    pub fn open(&mut self, state: &State<'_>, request: u32) -> Result<Request<'_>> {
        let id = state.requests.rows.id(request)?;
        if self.holds != id {
            state.chains.copy_out(state.requests.rows.at(request)?.chain, &mut self.words)?;
            self.holds = id;
        }
        let rest = &mut bytemuck::cast_slice::<u64, u8>(&self.words);
        let &[amounts, needs, selectors, tolerations, text, _] = take(rest, 6)? else {
            return Err(Error::Internal);
        };
        Ok(Request {
            amounts: take(rest, amounts)?,
            needs: take(rest, needs)?,
            selectors: take(rest, selectors)?,
            tolerations: take(rest, tolerations)?,
            text: take(rest, text)?,
            exclusive: state.is_exclusive(request)?,
            align: state.align_of(request)?,
        })
    }
}

#[inline(always)]
fn take<'b, T: CheckedBitPattern>(bytes: &mut &'b [u8], len: u32) -> Result<&'b [T]> {
    let rows = bytes.split_off(..len as usize * size_of::<T>()).ok_or(Error::Internal)?;
    try_cast_slice(rows).map_err(|_| Error::Internal)
}

/// Feeds a record's words, in order, to a consumer.
type Words<'w> = &'w dyn Fn(&mut dyn FnMut(u64) -> Result<()>) -> Result<()>;

fn feed(bytes: &[u8], consume: &mut dyn FnMut(u64) -> Result<()>) -> Result<()> {
    let (whole, tail) = bytes.as_chunks();
    whole.iter().try_for_each(|&word| consume(u64::from_ne_bytes(word)))?;
    let mut last = [0; 8];
    last.iter_mut().zip(tail).for_each(|(to, from)| *to = *from);
    if tail.is_empty() { Ok(()) } else { consume(u64::from_ne_bytes(last)) }
}

impl State<'_> {
    /// A gang's groups of like members. Anything else is one member.
    #[inline(always)]
    pub fn members_of(&self, request: u32) -> Result<Parts> {
        self.parts(request, Form::GANG)
    }

    /// A member's alternatives. A plain request is its own, at speed 1.
    #[inline(always)]
    pub fn alternatives_of(&self, request: u32) -> Result<Parts> {
        self.parts(request, Form::CHOICE)
    }

    /// Whether a plain request wants its node to itself.
    #[inline(always)]
    pub fn is_exclusive(&self, request: u32) -> Result<bool> {
        Ok(self.requests.rows.at(request)?.identity.one_per_node.is_set())
    }

    #[inline(always)]
    pub fn align_of(&self, request: u32) -> Result<Align> {
        Ok(Align::from_repr(self.requests.rows.at(request)?.identity.align).unwrap_or_default())
    }

    /// The place of a plain request's asks, which its needs follow, and the numbers of both.
    #[inline(always)]
    pub(super) fn open_asks(&self, request: u32) -> Result<(Cursor, [u32; 2])> {
        let mut cursor = Cursor::start(self.requests.rows.at(request)?.chain);
        let [asks, needs, ..]: Lengths = bytemuck::cast(self.chains.read::<3>(&mut cursor)?);
        Ok((cursor, [asks, needs]))
    }

    /// One of a member's alternatives; `None` past the last.
    #[inline]
    pub fn alternative(&self, request: u32, index: u32) -> Result<Option<Part>> {
        let (mut parts, mut skip) = (self.alternatives_of(request)?, index);
        while skip > 0 && parts.next(self)?.is_some() {
            skip -= 1;
        }
        parts.next(self)
    }

    #[inline(always)]
    fn parts(&self, request: u32, form: Form) -> Result<Parts> {
        let RequestRow { identity, chain, .. } = self.requests.rows.at(request)?;
        let listed = identity.form == form;
        let left = if listed { identity.words / 2 } else { 0 };
        Ok(Parts { cursor: Cursor::start(*chain), left, own: (!listed).then_some(request) })
    }

    pub fn add_request(&mut self, request: &Request<'_>, bytes_max: usize) -> Result<u32> {
        if request.bytes() > bytes_max {
            return Err(Error::RequestTooLarge);
        }
        self.check_request(request)?;
        let Request { amounts, needs, selectors, tolerations, text, exclusive, align } = *request;
        let lengths: Lengths =
            [amounts.len(), needs.len(), selectors.len(), tolerations.len(), text.len(), 0]
                .map(|len| len as u32);
        let pieces = [
            bytemuck::bytes_of(&lengths),
            bytemuck::cast_slice(amounts),
            bytemuck::cast_slice(needs),
            bytemuck::cast_slice(selectors),
            bytemuck::cast_slice(tolerations),
            text,
        ];
        let identity = Identity {
            words: (request.bytes() / 8) as u32,
            one_per_node: exclusive.into(),
            align: align as u32,
            ..Identity::zeroed()
        };
        let words: Words<'_> = &|consume| pieces.iter().try_for_each(|piece| feed(piece, consume));
        let (index, is_new) = self.intern(identity, words)?;
        if is_new {
            self.summarise_plain(index, request)?;
        }
        Ok(index)
    }

    pub fn check_request(&self, request: &Request<'_>) -> Result<()> {
        request.check(|resource| self.resources.find_kind(resource), self.nodes.labels.end())
    }

    fn summarise_plain(&mut self, index: u32, request: &Request<'_>) -> Result<()> {
        let Self { requests, resources, .. } = self;
        let mut elastic = false;
        for ask in request.amounts {
            *requests.demand.at_mut(index, ask.resource)? = ask.min as i64;
            // A node may already hold a machine pool, and then takes no more of it.
            let resource = resources.rows.at_mut(ask.resource)?;
            let certain = resource.spec.kind != ResourceKind::MACHINE_POOL;
            *requests.least.at_mut(index, ask.resource)? = if certain { ask.min as i64 } else { 0 };
            resource.named = true.into();
            elastic |= ask.preferred > ask.min;
        }
        for need in request.needs {
            let least = i64::from(need.min) * i64::from(need.least_share());
            let share = if need.memory > 0 { WHOLE } else { need.least_share() };
            *requests.demand.at_mut(index, need.resource)? +=
                i64::from(need.min) * i64::from(share);
            *requests.least.at_mut(index, need.resource)? += least;
            resources.rows.at_mut(need.resource)?.named = true.into();
            elastic |= need.preferred > need.min;
        }
        let row = requests.rows.at_mut(index)?;
        (row.size, row.top_speed, row.elastic) = (1, 1.0, elastic.into());
        Ok(())
    }

    pub fn add_alternatives(
        &mut self,
        alternatives: impl ExactSizeIterator<Item = Alternative> + Clone,
    ) -> Result<u32> {
        for alternative in alternatives.clone() {
            let request = self.requests.rows.find(alternative.request)?;
            if self.requests.rows.at(request)?.identity.form != Form::PLAIN {
                return Err(Error::BadNesting);
            } else if !(alternative.speed > 0.0 && alternative.speed.is_finite()) {
                return Err(Error::BadSpeed);
            }
        }
        let part = |a: Alternative| Part { request: a.request.slot(), count: 1, speed: a.speed };
        let identity = Identity { form: Form::CHOICE, ..Identity::zeroed() };
        self.add_parts(identity, alternatives.map(part))
    }

    pub fn add_gang(&mut self, gang: &Gang<'_>) -> Result<u32> {
        self.add_gang_of(gang.members.iter().copied(), gang)
    }

    /// With other members than the gang lists.
    fn add_gang_of(
        &mut self,
        members: impl ExactSizeIterator<Item = Member> + Clone,
        gang: &Gang<'_>,
    ) -> Result<u32> {
        let mut size = 0u64;
        for member in members.clone() {
            let request = self.requests.rows.find(member.request)?;
            size += u64::from(member.count);
            if self.requests.rows.at(request)?.identity.form == Form::GANG {
                return Err(Error::BadNesting);
            } else if member.count == 0 || size > GANG_MAX as u64 {
                return Err(Error::BadSize);
            }
        }
        for resource in 0..self.resources.rows.len() as u32 {
            let mut sum = 0;
            for member in members.clone() {
                let each = *self.requests.demand.at(member.request.slot(), resource)? as u64;
                sum = each.saturating_mul(member.count.into()).saturating_add(sum);
            }
            if sum > TOTAL_MAX {
                return Err(Error::Overflow);
            }
        }
        if gang.uniform_label.is_some_and(|label| label as usize >= self.nodes.labels.end()) {
            return Err(Error::UnknownLabel);
        }
        let closeness = self.check_topology(&gang.topology, (members.len(), size as u32))?;
        if members.len() > 1 && closeness.is_set() && gang.uniform_label.is_some() {
            return Err(Error::UnlikeMembers);
        }
        let identity = Identity {
            form: Form::GANG,
            words: 0,
            align: 0,
            closeness,
            uniform_label: gang.uniform_label.map_or(Link::NONE, Link::to),
            one_per_node: gang.one_per_node.into(),
            once: self.check_once(gang.once, members.clone())?.map_or(Link::NONE, Link::to),
        };
        self.add_parts(
            identity,
            members.map(|m| Part { request: m.request.slot(), count: m.count, speed: 1.0 }),
        )
    }

    fn add_parts(
        &mut self,
        identity: Identity,
        parts: impl ExactSizeIterator<Item = Part> + Clone,
    ) -> Result<u32> {
        if !(1..=GANG_MAX).contains(&parts.len()) {
            return Err(Error::BadSize);
        }
        let words: Words<'_> =
            &|consume| parts.clone().try_for_each(|part| feed(bytemuck::bytes_of(&part), consume));
        let identity = Identity { words: 2 * parts.len() as u32, ..identity };
        let (index, is_new) = self.intern(identity, words)?;
        if is_new {
            self.requests.least.line_mut(index)?.fill(i64::MAX);
            parts.clone().try_for_each(|part| self.summarise_part(index, part))?;
            self.summarise_once(index)?;
        }
        Ok(index)
    }

    fn summarise_part(&mut self, index: u32, part: Part) -> Result<()> {
        let Requests { rows, demand, least, .. } = &mut self.requests;
        rows.at_mut(part.request)?.inner_holds += 1;
        let inner = *rows.at(part.request)?;
        let row = rows.at_mut(index)?;
        let (is_gang, is_fastest) = (row.identity.form == Form::GANG, part.speed > row.top_speed);
        row.top_speed = match is_gang {
            // A gang goes at the pace of its slowest member.
            true if row.size > 0 => row.top_speed.min(inner.top_speed),
            true => inner.top_speed,
            false => row.top_speed.max(part.speed),
        };
        row.size = if is_gang { row.size + part.count } else { 1 };
        row.elastic = (row.elastic.is_set() || inner.elastic.is_set()).into();
        for resource in 0..demand.width() as u32 {
            let (each, at_least) =
                (*demand.at(part.request, resource)?, *least.at(part.request, resource)?);
            let (demand, least) = (demand.at_mut(index, resource)?, least.at_mut(index, resource)?);
            *least = at_least.min(*least);
            if is_gang {
                *demand += each * i64::from(part.count);
            } else if is_fastest {
                *demand = each;
            }
        }
        Ok(())
    }

    /// Gives the host one more hold on the record with these words, and says whether it is new.
    fn intern(&mut self, identity: Identity, words: Words<'_>) -> Result<(u32, bool)> {
        let mut hash = 0u64;
        words(&mut |word| {
            hash = (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
            Ok(())
        })?;
        let Self { requests: Requests { rows, by_hash, root, demand, least }, chains, .. } = self;
        let mut next = by_hash.first_where(*root, |other| Ok(rows.at(other)?.hash >= hash))?;
        while let Some(index) = next
            && let row = rows.at_mut(index)?
            && row.hash == hash
        {
            let (mut cursor, mut same) = (Cursor::start(row.chain), row.identity == identity);
            words(&mut |word| {
                same = same && chains.read(&mut cursor)? == [word];
                Ok(())
            })?;
            if same {
                row.host_holds += 1;
                return Ok((index, false));
            }
            next = by_hash.after(index);
        }

        rows.check_room(1)?;
        chains.check_room(Chains::links_for(identity.words as usize))?;
        let mut writer = Writer::default();
        words(&mut |word| chains.write(&mut writer, &[word]))?;
        let row =
            RequestRow { identity, hash, chain: writer.first, host_holds: 1, ..Zeroable::zeroed() };
        let index = rows.insert(row)?;
        by_hash.insert(root, index, [], |other| Ok(hash < rows.at(other)?.hash))?;
        demand.line_mut(index)?.fill(0);
        least.line_mut(index)?.fill(0);
        Ok((index, true))
    }

    #[inline]
    pub fn hold_request(&mut self, index: u32) -> Result<()> {
        self.requests.rows.at_mut(index)?.inner_holds += 1;
        Ok(())
    }

    /// Drops one of the host's holds.
    pub fn remove_request(&mut self, index: u32) -> Result<()> {
        let row = self.requests.rows.at_mut(index)?;
        row.host_holds = row.host_holds.checked_sub(1).ok_or(Error::StaleRequest)?;
        self.hold_request(index)?;
        self.unhold_request(index)
    }

    /// Recurses only from a gang to a choice to a plain request.
    pub fn unhold_request(&mut self, index: u32) -> Result<()> {
        let row = self.requests.rows.at_mut(index)?;
        row.inner_holds -= 1;
        if row.inner_holds > 0 || row.host_holds > 0 {
            return Ok(());
        }
        let (Identity { form, once, .. }, chain) = (row.identity, row.chain);
        once.get().map_or(Ok(()), |once| self.unhold_request(once))?;
        if form != Form::PLAIN {
            let mut parts = self.parts(index, form)?;
            while let Some(part) = parts.next(self)? {
                self.unhold_request(part.request)?;
            }
        }
        self.requests.by_hash.remove(&mut self.requests.root, index)?;
        self.chains.free(chain)?;
        self.requests.rows.remove(index)
    }
}
