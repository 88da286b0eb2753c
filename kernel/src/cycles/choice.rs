//! Which waiting step starts next, and where.

use super::backlog::{Backlog, WaitingStep};
use super::lanes::Lanes;
use super::sketch::Sketch;
use crate::{Error, Result};

/// A step that takes no more than this share of the time that remains anyway needs no plan.
const HARMLESS_SHARE: f32 = 0.5;

/// Takes the next step to start from the backlog, with the rank of its worker. Gives nothing if
/// every waiting step would end sooner on a worker that is still busy.
#[inline]
pub(super) fn choose(
    backlog: &mut Backlog<'_>,
    lanes: &mut Lanes<'_>,
    sketch: &mut Sketch<'_>,
    now_ticks: u64,
) -> Result<Option<(u32, WaitingStep)>> {
    if backlog.len() == 0 || lanes.idle_count() == 0 {
        return Ok(None);
    }
    if !sketch.holds(now_ticks) {
        lanes.sort()?;
        let rank = lanes.first_idle().ok_or(Error::Internal)?;
        let first = backlog.rewind()?;
        let work = backlog.work_at(first)?.ok_or(Error::Internal)?;
        if can_start_unplanned(rank, work, backlog, lanes, now_ticks)? {
            return Ok(Some((rank, backlog.take(first)?)));
        }
        sketch.draw(lanes, first, now_ticks)?;
    }
    let choice = sketch.next(lanes, backlog, now_ticks)?;
    choice.map(|(rank, position)| Ok((rank, backlog.take(position)?))).transpose()
}

/// No worker is faster, or the step will be over long before the others are.
#[inline]
fn can_start_unplanned(
    rank: u32,
    work: f32,
    backlog: &Backlog<'_>,
    lanes: &mut Lanes<'_>,
    now_ticks: u64,
) -> Result<bool> {
    let pace = lanes.at(rank)?.pace;
    let duration = work * pace;
    Ok(duration <= HARMLESS_SHARE * (backlog.work() / lanes.speed_total()) as f32
        || pace == lanes.at(lanes.first_present().ok_or(Error::Internal)?)?.pace
        || duration <= HARMLESS_SHARE * lanes.all_due_in(now_ticks)?)
}
