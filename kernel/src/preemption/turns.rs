//! The order in which one tier of a lineup yields, found only as far as it is needed.

use core::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use super::Terms;
use super::lineup::Step;
use crate::storage::sort_by;
use crate::{Error, Result};

/// Most walks end within a few victims, for which a scan each is cheaper than one sort.
const SCANS_MAX: usize = 12;

/// Below every level.
const TAKEN: i64 = i64::MIN;

/// An entry, and the level at which it would leave its queue.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Turn {
    level: i64,
    entry: u64,
}

/// Gives entries from the highest level down, and among equals the earliest.
pub(super) struct Turns<'t> {
    turns: &'t mut [Turn],
    given: usize,
}

impl<'t> Turns<'t> {
    /// Lines up those of some entries, from `start` on, that may yield.
    #[inline(always)]
    pub fn new(
        scratch: &'t mut [Turn],
        (start, steps): (u32, &[Step]),
        terms: &Terms<'_>,
    ) -> Result<Self> {
        let (exposures, priority, mut len) = (&*terms.exposures, terms.priority, 0);
        for (entry, step) in (u64::from(start)..).zip(steps) {
            if step.priority > priority {
                break;
            }
            let queue = exposures.get(step.queue as usize).ok_or(Error::Internal)?;
            // Writing each and counting some spares a branch that nothing could predict.
            *scratch.get_mut(len).ok_or(Error::Internal)? =
                Turn { level: queue.level - step.fall, entry };
            len += usize::from((step.priority < priority) | (step.cost_before < queue.excess));
        }
        Ok(Self { turns: scratch.get_mut(..len).ok_or(Error::Internal)?, given: 0 })
    }
}

impl Iterator for Turns<'_> {
    type Item = u32;

    #[inline(always)]
    fn next(&mut self) -> Option<u32> {
        let given = self.given;
        self.given += 1;
        if given >= self.turns.len() {
            return None;
        } else if given >= SCANS_MAX {
            if given == SCANS_MAX {
                sort_by(self.turns, |a, b| (b.level, a.entry) < (a.level, b.entry));
            }
            return self.turns.get(given - SCANS_MAX).map(|turn| turn.entry as u32);
        }
        let (mut highest, mut place) = (TAKEN, 0);
        for (index, turn) in self.turns.iter().enumerate() {
            place = select_unpredictable(turn.level > highest, index, place);
            highest = highest.max(turn.level);
        }
        let turn = self.turns.get_mut(place)?;
        turn.level = TAKEN;
        Some(turn.entry as u32)
    }
}
