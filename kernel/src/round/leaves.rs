//! Finding the next turn leaf by leaf. Where many queues wait with many shapes, the first few nearly
//! always have a job for whatever room there is.

use super::Pass;
use super::barring::Gate;
use super::turns::{Key, Turn};
use crate::Result;

/// With more lines than this for each shape, a search begins with the leaves. It tries as many, and
/// the root of a shape's lines more, which is about what a search by shape costs.
const FIRST_LEAVES: u32 = 16;

/// What a search has found so far.
#[derive(Default)]
struct Found {
    turn: Option<Turn>,
    /// The lanes that it has looked at, and those of them that a cap or limit holds up.
    lanes: u32,
    held: u32,
}

impl Pass<'_, '_, '_, '_> {
    #[inline(always)]
    pub(super) fn has_lines_per_shape(&self, count: u32) -> bool {
        let lines = &self.rounds.backlog.lines;
        lines.rows.in_use() / count.max(1) > lines.shapes.in_use()
    }

    /// The first turn of all the lines, or that there is none. `None` leaves it to a search by shape,
    /// which is the quicker if it is room that most jobs lack.
    #[inline(always)]
    pub(super) fn first_by_leaves(&mut self) -> Result<Option<Option<Turn>>> {
        let is_worth_it = self.has_lines_per_shape(FIRST_LEAVES)
            && self.rounds.settings.backfill
            && self.might_any_start()?;
        if is_worth_it { self.search_leaves() } else { Ok(None) }
    }

    #[inline(never)]
    fn search_leaves(&mut self) -> Result<Option<Option<Turn>>> {
        let (lines, mut found, mut bound) =
            (&self.rounds.backlog.lines, Found::default(), Key::LAST);
        let tries = FIRST_LEAVES + (lines.rows.in_use() / lines.shapes.in_use().max(1)).isqrt();
        let is_complete = self.for_each_leaf_before(&mut bound, &mut |pass, leaf, bound| {
            let mut last = None;
            while let Some(lane) = pass.rounds.backlog.lanes.next_of_queue(leaf, last)? {
                pass.search_lane(lane, bound, &mut found)?;
                last = Some(lane);
            }
            Ok(found.lanes < tries)
        })?;
        if is_complete && found.turn.is_some() {
            return Ok(Some(found.turn));
        } else if found.held <= found.lanes / 2 {
            return Ok(None);
        }
        let mut last = None;
        while let Some(lane) = self.rounds.backlog.lanes.rows.next(last).filter(|_| !is_complete) {
            self.search_lane(lane, &mut bound, &mut found)?;
            last = Some(lane);
        }
        Ok(Some(found.turn))
    }

    fn search_lane(&mut self, lane: u32, bound: &mut Key, found: &mut Found) -> Result<()> {
        let row = self.rounds.backlog.lanes.rows.at(lane)?;
        let Some((precedence, front)) = row.first_waiting() else { return Ok(()) };
        let level = self.level(row.queue)?;
        if !self.might_come_before(precedence, level, bound) {
            return Ok(());
        }
        let gate = self.gate_of(lane)?;
        (found.lanes, found.held) = (found.lanes + 1, found.held + u32::from(gate != Gate::Open));
        if gate == Gate::Shut {
            return Ok(());
        }
        self.for_each_line_of(lane, |pass, line| {
            let might_be_first = (gate == Gate::Open || line.first == front)
                && pass.might_come_before(line.precedence, level, bound);
            if might_be_first && let Some(turn) = pass.search_line((line, level), bound)? {
                (found.turn, *bound) = (Some(turn), turn.key);
            }
            Ok(might_be_first)
        })
    }
}
