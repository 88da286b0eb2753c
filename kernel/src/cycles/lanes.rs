//! The workers from fastest to slowest, and when each will be free.

use bytemuck::{Pod, Zeroable};

use super::bits::NumberSet;
use crate::Result;
use crate::storage::{Column, sort_by, tables};

/// A step that has not ended is taken to need at least this share of its expected duration.
const REMAINDER_MIN: f32 = 0.05;
/// An overdue step is taken to need this share of its overrun again.
const OVERRUN_SHARE: f32 = 0.5;
/// A plan is due for review when a step has taken this many times as long as expected.
const REVIEW_FACTOR: f32 = 1.5;

const ABSENT: u32 = 0;
const IDLE: u32 = 1;
const BUSY: u32 = 2;

/// A worker that has joined at some time. Its rank is its place among the lanes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Lane {
    pub started_ticks: u64,
    expected_ticks: f32,
    /// Ticks for each unit of work: the inverse of the speed.
    pub pace: f32,
    pub worker: u32,
    state: u32,
}

impl Lane {
    pub fn is_present(&self) -> bool {
        self.state != ABSENT
    }

    pub fn is_idle(&self) -> bool {
        self.state == IDLE
    }

    /// How long until the worker is likely to be free.
    #[inline]
    pub fn free_in(&self, now_ticks: u64) -> f32 {
        let due_in = self.due_in(now_ticks);
        match self.state {
            BUSY => due_in.max(REMAINDER_MIN * self.expected_ticks).max(-OVERRUN_SHARE * due_in),
            IDLE => 0.0,
            _ => f32::INFINITY,
        }
    }

    /// Fastest first, then lowest-numbered. Positive floats are in the order of their bits.
    fn order(&self) -> u64 {
        u64::from(self.pace.to_bits()) << 32 | u64::from(self.worker)
    }

    #[inline]
    fn due_in(&self, now_ticks: u64) -> f32 {
        self.expected_ticks - self.elapsed(now_ticks)
    }

    #[inline]
    fn elapsed(&self, now_ticks: u64) -> f32 {
        now_ticks.saturating_sub(self.started_ticks) as f32
    }
}

tables! {
    pub(super) struct Lanes<'a>(workers: u32) {
        lanes: Column<'a, Lane> = workers as usize,
        /// By worker: its rank plus one, or 0 if it has never joined.
        ranks: Column<'a, u32> = workers as usize,
        present: NumberSet<'a> = workers,
        idle: NumberSet<'a> = workers,
        ;
        len: u32,
        is_unsorted: bool,
        speed_total: f64,
        /// The rank of the busy worker that is due last, if that is known.
        due_last: Option<u32>,
    }
}

impl Lanes<'_> {
    #[inline]
    pub fn all(&self) -> Result<&[Lane]> {
        self.lanes.span(0, self.len as usize)
    }

    #[inline]
    pub fn at(&self, rank: u32) -> Result<&Lane> {
        self.lanes.at(rank)
    }

    #[inline]
    pub fn rank_of(&self, worker: u32) -> Option<u32> {
        self.ranks.get(worker as usize)?.checked_sub(1)
    }

    pub fn idle_count(&self) -> u32 {
        self.idle.len()
    }

    pub fn busy_count(&self) -> u32 {
        self.present.len() - self.idle.len()
    }

    #[inline]
    pub fn first_idle(&self) -> Option<u32> {
        self.idle.lowest()
    }

    #[inline]
    pub fn first_present(&self) -> Option<u32> {
        self.present.lowest()
    }

    pub fn speed_total(&self) -> f64 {
        self.speed_total
    }

    pub fn join(&mut self, worker: u32, speed: f32) -> Result<()> {
        let rank = self.rank_of(worker).unwrap_or(self.len);
        self.len = self.len.max(rank + 1);
        *self.ranks.at_mut(worker)? = rank + 1;
        let (lane, pace) = (self.lanes.at_mut(rank)?, 1.0 / speed);
        (lane.worker, lane.pace) = (worker, pace);
        let around = self.all()?.iter().skip(rank.saturating_sub(1) as usize).take(3);
        self.is_unsorted |= !around.is_sorted_by_key(Lane::order);
        self.speed_total += f64::from(1.0 / pace);
        self.present.set(rank, true)?;
        self.release(rank)
    }

    pub fn leave(&mut self, rank: u32) -> Result<()> {
        self.release(rank)?;
        let lane = self.lanes.at_mut(rank)?;
        lane.state = ABSENT;
        self.speed_total -= f64::from(1.0 / lane.pace);
        self.present.set(rank, false)?;
        self.idle.set(rank, false)
    }

    #[inline]
    pub fn occupy(&mut self, rank: u32, work: f32, now_ticks: u64) -> Result<()> {
        let lane = self.lanes.at_mut(rank)?;
        let expected_ticks = work * lane.pace;
        *lane = Lane { started_ticks: now_ticks, expected_ticks, state: BUSY, ..*lane };
        if let Some(last) = self.due_last
            && expected_ticks > self.at(last)?.due_in(now_ticks)
        {
            self.due_last = Some(rank);
        }
        self.idle.set(rank, false)
    }

    #[inline]
    pub fn release(&mut self, rank: u32) -> Result<()> {
        self.lanes.at_mut(rank)?.state = IDLE;
        self.due_last.take_if(|last| *last == rank);
        self.idle.set(rank, true)
    }

    pub fn set_speeds(&mut self, speed_of: impl Fn(u32) -> Result<f32>) -> Result<()> {
        self.is_unsorted = true;
        for lane in self.lanes.span_mut(0, self.len as usize)? {
            lane.pace = 1.0 / speed_of(lane.worker)?;
        }
        Ok(())
    }

    #[inline]
    pub fn sort(&mut self) -> Result<()> {
        if core::mem::take(&mut self.is_unsorted) { self.rank_afresh() } else { Ok(()) }
    }

    fn rank_afresh(&mut self) -> Result<()> {
        let lanes = self.lanes.span_mut(0, self.len as usize)?;
        sort_by(lanes, |a, b| a.order() < b.order());
        (self.speed_total, self.due_last) = (0.0, None);
        for (lane, rank) in lanes.iter().zip(0..) {
            *self.ranks.at_mut(lane.worker)? = rank + 1;
            self.present.set(rank, lane.is_present())?;
            self.idle.set(rank, lane.is_idle())?;
            if lane.is_present() {
                self.speed_total += f64::from(1.0 / lane.pace);
            }
        }
        Ok(())
    }

    /// How long until every running step is due.
    pub fn all_due_in(&mut self, now_ticks: u64) -> Result<f32> {
        if self.due_last.is_none() && self.busy_count() > 0 {
            let busy = self.all()?.iter().zip(0..).filter(|(lane, _)| lane.state == BUSY);
            self.due_last = (busy.map(|(lane, rank)| (lane.due_in(now_ticks), rank)))
                .reduce(|last, next| if next.0 > last.0 { next } else { last })
                .map(|(_, rank)| rank);
        }
        self.due_last.map_or(Ok(0.0), |last| Ok(self.at(last)?.due_in(now_ticks)))
    }

    /// When a running step will next be markedly later than is known now. The intervals grow
    /// geometrically, so a step that hangs causes few reviews.
    pub fn review_at(&self, now_ticks: u64) -> Option<u64> {
        let busy = self.all().ok()?.iter().filter(|lane| lane.state == BUSY);
        busy.map(|lane| {
            let patience = REVIEW_FACTOR * lane.expected_ticks.max(lane.elapsed(now_ticks));
            lane.started_ticks.saturating_add(patience as u64).max(now_ticks.saturating_add(1))
        })
        .min()
    }
}
