//! The earliest-finish plan: each waiting step in turn is pencilled onto the worker that would end
//! it soonest. Pencilling goes only as far as the next idle worker's step, and resumes from there.

use bytemuck::{Pod, Zeroable};

use super::NO_NUMBER;
use super::backlog::Backlog;
use super::bits::NumberSet;
use super::lanes::Lanes;
use crate::storage::{Column, tables};
use crate::{Error, Result};

/// How many workers of neighbouring speed are compared at once.
const WIDTH: usize = 16;
/// A plan that covers no more steps than this is drawn afresh after every result.
const EXACT_SIZE_MAX: u32 = 64;
/// A larger one outlives a result for each so many further steps. This bounds the mean cost of a
/// result, and leaves the plan out of date by only a small share of its steps.
const SIZE_PER_RESULT: u32 = 16;

/// When each of `WIDTH` workers would be through with what is pencilled onto it, and its pace.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Band {
    free_in: [f32; WIDTH],
    pace: [f32; WIDTH],
}

impl Band {
    const VACANT: Self = Self { free_in: [f32::INFINITY; WIDTH], pace: [f32::INFINITY; WIDTH] };

    /// When each worker would end a step of this much work.
    #[inline(always)]
    fn ends(&self, work: f32) -> [f32; WIDTH] {
        let mut ends = self.free_in;
        ends.iter_mut().zip(self.pace).for_each(|(end, pace)| *end += work * pace);
        ends
    }

    /// The soonest end of a step, and the first place that gives it.
    #[inline(always)]
    fn best(&self, work: f32) -> (f32, usize) {
        let ends = self.ends(work);
        let soonest = least(ends);
        let hits = (ends.iter().zip(0..)).fold(0, |hits, (&end, place): (_, u32)| {
            hits | if end == soonest { 1u32 << place } else { 0 }
        });
        (soonest, hits.trailing_zeros() as usize % WIDTH)
    }
}

/// Folds by halves, a shape that compiles to vector instructions.
#[inline(always)]
fn least(mut values: [f32; WIDTH]) -> f32 {
    for half in [8, 4, 2, 1] {
        for low in 0..half {
            values[low] = lesser(values[low], values[low + half]);
        }
    }
    values[0]
}

/// Unlike `f32::min` this spends nothing on NaN, which does not occur.
#[inline(always)]
fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// The backlog positions of the first and last steps pencilled onto a worker.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pencilled {
    first: u32,
    last: u32,
}

tables! {
    pub(super) struct Sketch<'a>(size: (u32, u32)) {
        bands: Column<'a, Band> = (size.1 as usize).div_ceil(WIDTH),
        /// Each band's soonest `free_in` and fastest pace, which no worker in it can beat.
        bounds: Column<'a, Band> = (size.1 as usize).div_ceil(WIDTH * WIDTH),
        by_rank: Column<'a, Pencilled> = size.1 as usize,
        /// By backlog position: the next step pencilled onto the same worker.
        links: Column<'a, u32> = size.0 as usize,
        /// Workers that have become idle and have a step pencilled onto them.
        ready: NumberSet<'a> = size.1,
        ;
        is_live: bool,
        band_count: usize,
        drawn_ticks: u64,
        /// When it last had nothing to give, if no result has come since.
        spent_ticks: Option<u64>,
        /// The backlog position of the next step to pencil.
        cursor: u32,
        /// The steps that ran when it was drawn, and those pencilled since.
        size: u32,
        results: u32,
    }
}

impl Sketch<'_> {
    pub fn discard(&mut self) {
        self.is_live = false;
    }

    /// Time that passes without a result is news too: some step is later than the plan assumed.
    #[inline]
    pub fn holds(&mut self, now_ticks: u64) -> bool {
        self.is_live &= self.spent_ticks.is_none_or(|spent| spent == now_ticks);
        self.is_live
    }

    /// Starts a plan with nothing pencilled.
    pub fn draw(&mut self, lanes: &Lanes<'_>, cursor: u32, now_ticks: u64) -> Result<()> {
        let all = lanes.all()?;
        self.band_count = all.len().div_ceil(WIDTH);
        for (band, lanes) in self.bands.iter_mut().zip(all.chunks(WIDTH)) {
            *band = Band::VACANT;
            for ((free_in, pace), lane) in band.free_in.iter_mut().zip(&mut band.pace).zip(lanes) {
                (*free_in, *pace) = (lane.free_in(now_ticks), lane.pace);
            }
        }
        if self.band_count > 1 {
            self.bounds.span_mut(0, self.band_count.div_ceil(WIDTH))?.fill(Band::VACANT);
            (0..self.band_count).try_for_each(|band| self.bound(band))?;
        }
        self.by_rank.span_mut(0, all.len())?.fill(Pencilled { first: NO_NUMBER, last: NO_NUMBER });
        self.ready.clear();
        (self.is_live, self.drawn_ticks, self.spent_ticks) = (true, now_ticks, None);
        (self.cursor, self.size, self.results) = (cursor, lanes.busy_count(), 0);
        Ok(())
    }

    /// Notes that a worker's step has ended.
    #[inline]
    pub fn release(&mut self, rank: u32, now_ticks: u64) -> Result<()> {
        self.is_live &= self.results < self.size.saturating_sub(EXACT_SIZE_MAX) / SIZE_PER_RESULT;
        if !self.is_live {
            return Ok(());
        }
        self.results += 1;
        self.spent_ticks = None;
        if self.by_rank.at(rank)?.first == NO_NUMBER {
            self.set_free_in(rank as usize, now_ticks.saturating_sub(self.drawn_ticks) as f32)
        } else {
            self.ready.set(rank, true)
        }
    }

    /// An idle worker's rank and the backlog position of its step, if any such worker has one.
    pub fn next(
        &mut self,
        lanes: &Lanes<'_>,
        backlog: &mut Backlog<'_>,
        now_ticks: u64,
    ) -> Result<Option<(u32, u32)>> {
        if let Some(rank) = self.ready.lowest() {
            self.ready.set(rank, false)?;
            let first = &mut self.by_rank.at_mut(rank)?.first;
            return Ok(Some((rank, core::mem::replace(first, *self.links.at(*first)?))));
        }
        while let Some(work) = backlog.work_at(self.cursor)? {
            let (end, rank) = self.soonest_end(work)?;
            self.set_free_in(rank, end)?;
            let (rank, position) = (rank as u32, self.cursor);
            self.cursor += 1;
            self.size += 1;
            if lanes.at(rank)?.is_idle() {
                return Ok(Some((rank, position)));
            }
            *self.links.at_mut(position)? = NO_NUMBER;
            let pencilled = self.by_rank.at_mut(rank)?;
            match pencilled.first {
                NO_NUMBER => pencilled.first = position,
                _ => *self.links.at_mut(pencilled.last)? = position,
            }
            pencilled.last = position;
        }
        self.spent_ticks = Some(now_ticks);
        Ok(None)
    }

    /// The soonest end of a step, and the lowest rank that gives it. The most promising band comes
    /// first, after which the bounds rule out nearly all others.
    #[inline(always)]
    fn soonest_end(&self, work: f32) -> Result<(f32, usize)> {
        let best_in = |band: usize| -> Result<(f32, usize)> {
            let (end, place) = self.bands.at(band as u32)?.best(work);
            Ok((end, band * WIDTH + place))
        };
        if self.band_count == 1 {
            return best_in(0);
        }
        let bounds = self.bounds.span(0, self.band_count.div_ceil(WIDTH))?;
        let (_, promising) = (bounds.iter().enumerate())
            .map(|(group, bounds)| (bounds.best(work), group))
            .map(|((bound, place), group)| (bound, group * WIDTH + place))
            .reduce(|best, next| if next.0 < best.0 { next } else { best })
            .ok_or(Error::Internal)?;
        let mut best = best_in(promising)?;
        for (group, bounds) in bounds.iter().enumerate() {
            let ends = bounds.ends(work);
            if least(ends) > best.0 {
                continue;
            }
            for (bound, band) in ends.into_iter().zip(group * WIDTH..) {
                if (bound, band * WIDTH) < best && band != promising {
                    let rival = best_in(band)?;
                    best = if rival < best { rival } else { best };
                }
            }
        }
        Ok(best)
    }

    #[inline(always)]
    fn set_free_in(&mut self, rank: usize, free_in: f32) -> Result<()> {
        self.bands.at_mut((rank / WIDTH) as u32)?.free_in[rank % WIDTH] = free_in;
        if self.band_count > 1 { self.bound(rank / WIDTH) } else { Ok(()) }
    }

    #[inline(always)]
    fn bound(&mut self, index: usize) -> Result<()> {
        let band = self.bands.at(index as u32)?;
        let bounds = self.bounds.at_mut((index / WIDTH) as u32)?;
        bounds.free_in[index % WIDTH] = least(band.free_in);
        bounds.pace[index % WIDTH] = band.pace[0];
        Ok(())
    }
}
