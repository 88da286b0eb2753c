//! What a request has in common with others: the nodes that could serve it, and its rough shape.

use bytemuck::{NoUninit, Pod, Zeroable};

use crate::Result;
use crate::matching::{Gauge, serving, vectorised};
use crate::state::{Capacity, Form, Request, RequestId, ResourceKind, State, Unpacker};
use crate::storage::{Column, Fingerprint, tables};

/// Requests of one shape may differ in this many amounts, each by less than a factor of two.
pub(crate) const FIGURES: usize = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Nature {
    request: RequestId,
    epoch: u64,
    /// Stands for the set of nodes that could serve one of its members, if they were empty.
    pub(super) class: Fingerprint,
    pub(super) shape: Fingerprint,
    /// The minimums of its first amounts, if all its members ask for one plain request.
    pub(super) figures: [u64; FIGURES],
    /// Where its class, lane, shape and line were last found.
    pub(super) hints: [u32; 4],
    /// The blocks of the first and last of its nodes.
    blocks: [u32; 2],
    flags: u64,
}

const IS_REGULAR: u64 = 1;
const IS_COUNTABLE: u64 = 2;
const ASKS_A_POOL: u64 = 4;
const IS_JUDGED: u64 = 8;
const COULD_RUN: u64 = 16;
const IS_SIZED_BY_NODES: u64 = 32;

impl Nature {
    /// Whether all its members ask for one plain request.
    #[inline(always)]
    pub fn is_regular(&self) -> bool {
        self.flags & IS_REGULAR != 0
    }

    /// Whether it fits exactly if the copies that the nodes have room for add up to its size.
    #[inline(always)]
    pub fn is_countable(&self) -> bool {
        self.flags & IS_COUNTABLE != 0
    }

    #[inline(always)]
    pub fn asks_a_pool(&self) -> bool {
        self.flags & ASKS_A_POOL != 0
    }

    /// Whether what a member gets can depend on its node: all of it, or a device's share by memory.
    pub fn is_sized_by_nodes(&self) -> bool {
        self.flags & IS_SIZED_BY_NODES != 0
    }

    /// Whether it would fit if nothing ran; `None` until [`Self::judge`] is told.
    #[inline(always)]
    pub fn could_run(&self) -> Option<bool> {
        (self.flags & IS_JUDGED != 0).then_some(self.flags & COULD_RUN != 0)
    }

    pub fn judge(&mut self, could_run: bool) {
        self.flags |= IS_JUDGED | if could_run { COULD_RUN } else { 0 };
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rivalry {
    classes: [Fingerprint; 2],
    compete: u64,
}

tables! {
    pub(crate) struct Natures<'a>(capacity: &Capacity) {
        rows: Column<'a, Nature> = capacity.requests,
        /// Remembers which pairs of classes share a node.
        rivalries: Column<'a, Rivalry> = crate::state::least(capacity.requests, 1024),
        /// Scratch space for a class's nodes.
        masks: Column<'a, u64> = capacity.nodes.div_ceil(64),
        ;
        epoch: u64,
    }
}

/// Visits each plain request that a member of a job could be placed with.
#[inline(always)]
pub(crate) fn for_each_way(
    state: &State<'_>,
    unpacker: &mut Unpacker<'_>,
    request: u32,
    mut visit: impl FnMut(u32, &Request<'_>) -> Result<()>,
) -> Result<()> {
    let mut groups = state.members_of(request)?;
    while let Some(group) = groups.next(state)? {
        let mut ways = state.alternatives_of(group.request)?;
        while let Some(way) = ways.next(state)? {
            visit(way.request, &unpacker.open(state, way.request)?)?;
        }
    }
    Ok(())
}

/// Those of `among` in a block that could serve a member of a job, if they were empty.
pub(crate) fn serving_any(
    state: &State<'_>,
    unpacker: &mut Unpacker<'_>,
    request: u32,
    (block, among): (u32, u64),
) -> Result<u64> {
    let mut nodes = 0;
    for_each_way(state, unpacker, request, |_, way| {
        serving(state, way, block, among & !nodes).map(|more| nodes |= more)
    })?;
    Ok(nodes)
}

fn with_rows<T: NoUninit>(mut print: Fingerprint, rows: &[T]) -> Fingerprint {
    for word in bytemuck::cast_slice::<T, u8>(rows).as_chunks().0 {
        print = print.with(u64::from_ne_bytes(*word));
    }
    print.with(rows.len() as u64)
}

impl Natures<'_> {
    /// Call when the nodes or pools have changed.
    pub fn forget(&mut self) {
        self.epoch += 1;
    }

    #[inline(always)]
    pub fn of(
        &mut self,
        state: &State<'_>,
        unpacker: &mut Unpacker<'_>,
        request: u32,
    ) -> Result<&mut Nature> {
        let (id, known) = (state.requests.rows.id(request)?, self.rows.at(request)?);
        if (known.request, known.epoch) != (id, self.epoch) {
            *self.rows.at_mut(request)? = self.work_out(state, unpacker, id)?;
        }
        self.rows.at_mut(request)
    }

    /// The nature of a request with which a job has been filed.
    #[inline(always)]
    pub fn known(&self, request: u32) -> Result<&Nature> {
        self.rows.at(request)
    }

    pub(super) fn set_hints(&mut self, request: u32, hints: [u32; 4]) -> Result<()> {
        self.rows.at_mut(request).map(|nature| nature.hints = hints)
    }

    #[inline(never)]
    fn work_out(
        &mut self,
        state: &State<'_>,
        unpacker: &mut Unpacker<'_>,
        id: RequestId,
    ) -> Result<Nature> {
        let mut nature =
            Nature { request: id, epoch: self.epoch, blocks: [u32::MAX, 0], ..Nature::zeroed() };
        let (masks, row) = (
            self.masks.span_mut(0, state.nodes.block_count() as usize)?,
            state.requests.rows.at(id.slot())?,
        );
        let (mut ways, mut only) = (0, id.slot());
        masks.fill(0);
        nature.flags = if row.identity.once.is_none() { 0 } else { ASKS_A_POOL };
        for_each_way(state, unpacker, id.slot(), |slot, way| {
            (ways, only) = (ways + 1, slot);
            let is_pool =
                |resource| state.resources.kind(resource).is_ok_and(ResourceKind::is_pool);
            nature.flags |=
                if way.amounts.iter().any(|ask| is_pool(ask.resource)) { ASKS_A_POOL } else { 0 };
            if way.is_sized_by_nodes() {
                nature.flags |= IS_SIZED_BY_NODES;
            }
            vectorised(
                true,
                #[inline(always)]
                || {
                    (0..).zip(masks.iter_mut()).try_for_each(|(block, mask)| {
                        serving(state, way, block, !*mask).map(|more| *mask |= more)
                    })
                },
            )
        })?;
        for (block, &mask) in (0..).zip(masks.iter()).filter(|(_, mask)| **mask != 0) {
            nature.class = nature.class.with(u64::from(block)).with(mask);
            nature.blocks = [nature.blocks[0].min(block), block];
        }
        let member = state.members_of(id.slot())?.next(state)?.map_or(only, |group| group.request);
        if ways > 1 || state.requests.rows.at(member)?.identity.form != Form::PLAIN {
            nature.shape = nature.class.with(bytemuck::cast(id));
            return Ok(nature);
        }
        let (way, identity) = (unpacker.open(state, only)?, row.identity);
        let mut shape =
            nature.class.with(row.size.into()).with(identity.one_per_node.is_set().into());
        shape = shape.with(identity.uniform_label.get().map_or(u64::MAX, u64::from));
        shape = shape
            .with(bytemuck::cast([identity.once.get().unwrap_or(u32::MAX), way.exclusive.into()]));
        let [depths, size, most]: [u32; 3] = bytemuck::cast(identity.closeness);
        shape = shape
            .with(bytemuck::cast([depths, size]))
            .with(bytemuck::cast([most, way.align as u32]));
        shape = with_rows(with_rows(with_rows(shape, way.needs), way.selectors), way.tolerations);
        let mut is_countable = Gauge::is_exact_for(&way)
            && identity.uniform_label.is_none()
            && !identity.closeness.is_set()
            && identity.once.is_none();
        for (index, ask) in way.amounts.iter().enumerate() {
            let rough = nature
                .figures
                .get_mut(index)
                .map(|figure| *figure = ask.min)
                .map(|()| ask.min.leading_zeros());
            shape = shape.with(ask.resource.into()).with(rough.map_or(ask.min, u64::from));
            is_countable &= state.resources.kind(ask.resource)? != ResourceKind::MACHINE_POOL;
        }
        let flags = nature.flags | IS_REGULAR | if is_countable { IS_COUNTABLE } else { 0 };
        Ok(Nature { shape, flags, ..nature })
    }

    /// Whether some node, when empty, could serve both of two known requests.
    #[inline(always)]
    pub fn compete(
        &mut self,
        state: &State<'_>,
        unpacker: &mut Unpacker<'_>,
        requests: [u32; 2],
    ) -> Result<bool> {
        let (a, b) = (self.known(requests[0])?, self.known(requests[1])?);
        let blocks = a.blocks[0].max(b.blocks[0])..a.blocks[1].min(b.blocks[1]).wrapping_add(1);
        if a.class == b.class || blocks.is_empty() {
            return Ok(a.class == b.class);
        }
        let classes = [a.class.min(b.class), a.class.max(b.class)];
        let place =
            (a.class.low_bits() ^ b.class.low_bits()) as u32 % (self.rivalries.len() as u32).max(1);
        let rivalry = self.rivalries.at_mut(place)?;
        if rivalry.classes != classes {
            *rivalry = Rivalry {
                classes,
                compete: share_a_node(state, unpacker, requests, blocks)?.into(),
            };
        }
        Ok(rivalry.compete != 0)
    }
}

#[inline(never)]
fn share_a_node(
    state: &State<'_>,
    unpacker: &mut Unpacker<'_>,
    [a, b]: [u32; 2],
    blocks: core::ops::Range<u32>,
) -> Result<bool> {
    for block in blocks {
        let nodes = serving_any(state, unpacker, a, (block, u64::MAX))?;
        if serving_any(state, unpacker, b, (block, nodes))? != 0 {
            return Ok(true);
        }
    }
    Ok(false)
}
