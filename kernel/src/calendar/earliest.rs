//! The first time at which enough nodes could hold some like members.
//!
//! Each member that a node could hold is a *seat*. Seats come up in order of time, first as cheap
//! guesses that cannot be too late, and a node's timeline is read only when its guess comes up.

use bytemuck::{Pod, Zeroable};

use super::outlook::{Enough, View};
use super::{Calendar, NEVER, Span};
use crate::matching::{Gauge, vectorised};
use crate::state::{BLOCK, Capacity, GANG_MAX, Place, Request, ResourceKind, State, column, least};
use crate::storage::{Heap, Stack, bit, tables};
use crate::{Error, Result};

/// Some members that ask for one plain request.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'w> {
    pub slot: u32,
    pub request: &'w Request<'w>,
    /// Minimums that stand in for those of the request's first amounts.
    pub figures: &'w [u64],
    pub count: u32,
    /// The most of them that one node may take.
    pub per_node: u32,
    pub ticks: u64,
    pub access: u32,
}

impl<'w> Wanted<'w> {
    pub fn one(slot: u32, request: &'w Request<'w>, ticks: u64, access: u32) -> Self {
        Self { slot, request, figures: &[], count: 1, per_node: 1, ticks, access }
    }
}

pub(super) struct Copies<'c, 'g, 'a> {
    pub gauge: &'c Gauge<'g, 'a>,
    pub count: u32,
}

impl Enough for Copies<'_, '_, '_> {
    #[inline(always)]
    fn holds(&self, room: impl Fn(u32) -> i64) -> bool {
        self.gauge.copies(self.count, room) >= self.count
    }
}

pub(super) struct PoolDemand<'d, 'a>(&'d State<'a>, &'d Wanted<'d>);

impl PoolDemand<'_, '_> {
    fn cells(&self) -> impl Iterator<Item = (u32, i64)> {
        let Self(state, wanted) = self;
        wanted.request.amounts.iter().enumerate().filter_map(|(index, ask)| {
            let each = wanted.figures.get(index).copied().unwrap_or(ask.min) as i64;
            let is_pool = state.resources.kind(ask.resource) == Ok(ResourceKind::POOL);
            (is_pool && each > 0)
                .then(|| (column(ask.resource), each.saturating_mul(wanted.count.into())))
        })
    }
}

impl Enough for PoolDemand<'_, '_> {
    fn holds(&self, room: impl Fn(u32) -> i64) -> bool {
        self.cells().all(|(cell, amount)| room(cell) >= amount)
    }
}

/// What some members take of the pools that are counted per job, if anything.
#[inline(always)]
pub(super) fn pool_demand<'d, 'a>(
    state: &'d State<'a>,
    wanted: &'d Wanted<'d>,
) -> Option<PoolDemand<'d, 'a>> {
    Some(PoolDemand(state, wanted))
        .filter(|demand| state.resources.has_pools && demand.cells().next().is_some())
}

const FOUND: u32 = 0;
const GUESS: u32 = 1;
const GUESSES_OF_BLOCK: u32 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
struct Seat {
    time: u64,
    kind: u32,
    /// The node or block.
    subject: u32,
    /// Once found, the latest start for which it is known to hold. For a block, its nodes that have
    /// not come up.
    detail: u64,
    /// Which of its node's seats it is, from 1 up, and how many more the node may have after it.
    number: u32,
    more: u32,
}

const fn gang_len(capacity: &Capacity) -> usize {
    least(capacity.members, GANG_MAX)
}

tables! {
    pub(super) struct Sweep<'a>(capacity: &Capacity) {
        coming: Heap<'a, Seat> = capacity.nodes.saturating_add(capacity.nodes.div_ceil(BLOCK as usize)).saturating_add(2 * gang_len(capacity)),
        taken: Stack<'a, Seat> = gang_len(capacity),
    }
}

impl Calendar<'_> {
    /// The first start in `starts` at which the members might fit on some blocks' nodes. None that
    /// is earlier will do; whether this one does is for a plan to say.
    pub fn earliest(
        &mut self,
        state: &State<'_>,
        wanted: &Wanted<'_>,
        mut starts: Span,
        blocks: impl Iterator<Item = (u32, u64)> + Clone,
    ) -> Result<Option<u64>> {
        let is_one_node = state.nodes.rows.end() == 1;
        if !is_one_node {
            self.prospects.0.open(
                state,
                (&self.revisions, &self.timelines.stays.first_ends),
                wanted,
            )?;
        }
        loop {
            let time = match is_one_node {
                true => self.first_on_only_node(state, wanted, starts)?,
                false => self.sweep_nodes(
                    state,
                    wanted,
                    (starts, blocks.clone()),
                    |calendar, seat, time| {
                        calendar
                            .sweep
                            .taken
                            .push(Seat { more: 0, ..seat })
                            .ok_or(Error::Internal)?;
                        Ok(calendar.all_hold(wanted.count, time))
                    },
                )?,
            };
            let Some(time) = time else { return Ok(None) };
            starts.start = self.earliest_in_pools(state, wanted, Span { start: time, ..starts })?;
            if starts.start == time || starts.start >= starts.end {
                return Ok((starts.start == time).then_some(time));
            }
        }
    }

    /// The first start in `starts` by which `is_enough` has said so. It is given each node, in order of
    /// time, as that could first hold one more member, and how many that makes. The flag says whether
    /// all of those could still do so then.
    pub fn first_with_enough(
        &mut self,
        state: &State<'_>,
        wanted: &Wanted<'_>,
        within: (Span, impl Iterator<Item = (u32, u64)>),
        mut is_enough: impl FnMut(u32, u32) -> Result<bool>,
    ) -> Result<Option<(u64, bool)>> {
        let mut start_max = NEVER;
        self.prospects.0.open(
            state,
            (&self.revisions, &self.timelines.stays.first_ends),
            wanted,
        )?;
        let time = self.sweep_nodes(state, wanted, within, |_, seat, _| {
            start_max = start_max.min(seat.detail);
            is_enough(seat.subject, seat.number)
        })?;
        Ok(time.map(|time| (time, time <= start_max)))
    }

    /// The first start in `starts` at which the pools that are counted per job have enough; one
    /// past them if there is none.
    #[inline(always)]
    pub fn earliest_in_pools(
        &mut self,
        state: &State<'_>,
        wanted: &Wanted<'_>,
        starts: Span,
    ) -> Result<u64> {
        let Some(demand) = pool_demand(state, wanted) else { return Ok(starts.start) };
        let view =
            View { state, timelines: &self.timelines, place: Place::POOLS, access: wanted.access };
        Ok(self.outlook.opening(view, starts, wanted.ticks, &demand)?.start)
    }

    /// A cluster that is one pool of processors needs no sweep.
    fn first_on_only_node(
        &mut self,
        state: &State<'_>,
        wanted: &Wanted<'_>,
        starts: Span,
    ) -> Result<Option<u64>> {
        let (place, gauge) = (Place::of(0), &Gauge::new(state, 0, wanted.request, wanted.figures)?);
        self.timelines.stays.sort(place)?;
        let view = View { state, timelines: &self.timelines, place, access: wanted.access };
        let opening = self.outlook.opening(
            view,
            starts,
            wanted.ticks,
            &Copies { gauge, count: wanted.count },
        )?;
        Ok(Some(opening.start).filter(|&start| start < starts.end))
    }

    #[inline(always)]
    fn expect(&mut self, seat: Seat, starts: Span) -> Result<()> {
        if seat.time < starts.end {
            self.sweep.coming.push(seat).ok_or(Error::Internal)
        } else {
            Ok(())
        }
    }

    fn sweep_nodes(
        &mut self,
        state: &State<'_>,
        wanted: &Wanted<'_>,
        (starts, blocks): (Span, impl Iterator<Item = (u32, u64)>),
        mut take: impl FnMut(&mut Self, Seat, u64) -> Result<bool>,
    ) -> Result<Option<u64>> {
        self.sweep.coming.clear();
        self.sweep.taken.clear();
        vectorised(
            true,
            #[inline(always)]
            || {
                for (block, nodes) in blocks.filter(|&(_, nodes)| nodes != 0) {
                    let time = self
                        .prospects
                        .0
                        .bounds(state, block, wanted.ticks)?
                        .fold(NEVER, u64::min)
                        .max(starts.start);
                    self.expect(
                        Seat {
                            time,
                            kind: GUESSES_OF_BLOCK,
                            subject: block,
                            detail: nodes,
                            ..Seat::default()
                        },
                        starts,
                    )?;
                }
                Ok(())
            },
        )?;
        let mut time = starts.start;
        while let Some(seat) = self.sweep.coming.least() {
            self.sweep.coming.remove_least();
            time = time.max(seat.time);
            match seat.kind {
                GUESSES_OF_BLOCK => self.guess(state, wanted, seat, starts)?,
                GUESS => self.find(state, wanted, seat, starts)?,
                _ => {
                    if let Some(more) = seat.more.checked_sub(1) {
                        self.expect(
                            Seat { time, kind: GUESS, number: seat.number + 1, more, ..seat },
                            starts,
                        )?;
                    }
                    if take(self, seat, time)? {
                        return Ok(Some(time));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Whether enough seats hold at a time. Those that may have lapsed become guesses again.
    #[inline(always)]
    fn all_hold(&mut self, count: u32, time: u64) -> bool {
        let Sweep { coming, taken } = &mut self.sweep;
        if taken.len() >= count as usize {
            taken.retain_from(0, |seat| {
                seat.detail >= time
                    || coming.push(Seat { time, kind: GUESS, detail: time, ..*seat }).is_none()
            });
        }
        taken.len() >= count as usize
    }

    /// Brings up the first of a block's nodes.
    #[inline(always)]
    fn guess(
        &mut self,
        state: &State<'_>,
        wanted: &Wanted<'_>,
        block: Seat,
        starts: Span,
    ) -> Result<()> {
        let (mut first, mut second) = ((NEVER, 0), NEVER);
        for (lane, time) in
            (0..).zip(self.prospects.0.bounds(state, block.subject, wanted.ticks)?)
        {
            let time = if block.detail & bit(lane) != 0 { time.max(starts.start) } else { NEVER };
            second = second.min(time.max(first.0));
            first = if time < first.0 { (time, lane) } else { first };
        }
        let subject = block.subject * BLOCK + first.1;
        self.expect(
            Seat { time: first.0, kind: GUESS, subject, number: 0, ..Seat::default() },
            starts,
        )?;
        self.expect(Seat { time: second, detail: block.detail & !bit(first.1), ..block }, starts)
    }

    /// Reads a node's timeline for a guess. Number 0 is its first seat, when it first comes up.
    #[inline(always)]
    fn find(
        &mut self,
        state: &State<'_>,
        wanted: &Wanted<'_>,
        mut seat: Seat,
        starts: Span,
    ) -> Result<()> {
        let (node, is_new) = (seat.subject, seat.number == 0);
        let (place, gauge) =
            (Place::of(node), &Gauge::new(state, node, wanted.request, wanted.figures)?);
        if is_new {
            let most = wanted.per_node.min(wanted.count);
            let seats =
                if most > 1 { gauge.copies(most, |cell| state.empty_room(place, cell)) } else { 1 };
            (seat.number, seat.more) = (1, seats.saturating_sub(1));
        }
        self.timelines.stays.sort(place)?;
        let view = View { state, timelines: &self.timelines, place, access: wanted.access };
        let own = if is_new { starts } else { Span { start: seat.time, ..starts } };
        let opening =
            self.outlook.opening(view, own, wanted.ticks, &Copies { gauge, count: seat.number })?;
        if is_new && starts.start <= state.now && opening.start > seat.time {
            self.prospects.0.sharpen(node, &opening)?;
        }
        self.expect(
            Seat { time: opening.start, kind: FOUND, detail: opening.start_max, ..seat },
            starts,
        )
    }

    /// Visits the nodes, among some blocks', on which one member might fit at a time.
    pub fn for_each_hopeful(
        &mut self,
        state: &State<'_>,
        wanted: &Wanted<'_>,
        time: u64,
        blocks: impl Iterator<Item = (u32, u64)>,
        mut visit: impl FnMut(u32) -> Result<()>,
    ) -> Result<()> {
        if state.nodes.rows.end() == 1 {
            return visit(0);
        }
        self.prospects.0.open(
            state,
            (&self.revisions, &self.timelines.stays.first_ends),
            wanted,
        )?;
        vectorised(
            true,
            #[inline(always)]
            || {
                for (block, nodes) in blocks {
                    let hopeful = crate::matching::pack(
                        self.prospects
                            .0
                            .bounds(state, block, wanted.ticks)?
                            .map(|bound| bound <= time),
                    );
                    crate::storage::ones(hopeful & nodes)
                        .try_for_each(|lane| visit(block * BLOCK + lane))?;
                }
                Ok(())
            },
        )
    }
}
