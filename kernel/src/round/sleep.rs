//! Finding a shape's first job that might start. A shape that has none sleeps until enough room
//! has been gained, so a round costs what has changed and not the number of jobs that wait.

use super::survey::Probe;
use super::turns::Turn;
use super::{Pass, Rounds};
use crate::backlog::{Line, Precedence, Sleep, Weights};
use crate::matching::{might_fit, might_hold};
use crate::storage::Link;
use crate::{Error, Result};

/// What a search of one shape has found so far.
struct Search {
    /// Any of the shape's requests stands for all.
    request: u32,
    is_regular: bool,
    /// The last weights, access and urgency for which there was no room.
    failed: Option<(Weights, u32, u64)>,
    /// The fewest members for which any job lacked room.
    missing: u32,
    /// Whether a job was held back by anything but room, which may end without a gain.
    skipped_any: bool,
}

impl Pass<'_, '_, '_, '_> {
    /// The turn of a shape's first job that might start.
    #[inline(always)]
    pub(super) fn first_of_shape(&mut self, shape: u32) -> Result<Option<Turn>> {
        let (state, Rounds { backlog, calendar, turns, .. }) = (&*self.state, &mut *self.rounds);
        let (floor, row) = (backlog.lines.floors.line(shape)?, backlog.lines.shapes.at_mut(shape)?);
        let (old, [position, pool_gains]) = (row.sleep, calendar.gains());
        let is_asleep = old.missing > 0 && old.pool_gains == pool_gains;
        if turns.is_sleepless {
            return self.search_shape(shape, None);
        } else if is_asleep && old.position == position {
            return Ok(None);
        } else if !might_fit(state, floor, row.size) {
            row.sleep = Sleep { position, pool_gains, missing: 1 };
            return Ok(None);
        }
        let is_any_use = calendar
            .gained_since(old.position)
            .filter(|_| is_asleep)
            .map(|mut nodes| nodes.any(|node| might_hold(state, node, floor).unwrap_or(true)));
        if is_any_use == Some(false) {
            row.sleep.position = position;
            return Ok(None);
        }
        self.search_shape(shape, is_any_use.map(|_| old))
    }

    /// `sleep` says what the shape lacked, if it has slept since.
    #[inline(never)]
    fn search_shape(&mut self, shape: u32, sleep: Option<Sleep>) -> Result<Option<Turn>> {
        let (lines, [position, pool_gains]) =
            (&self.rounds.backlog.lines, self.rounds.calendar.gains());
        let (row, first) =
            (*lines.shapes.at(shape)?, lines.next_of(shape, None)?.ok_or(Error::Internal)?);
        let request = self.state.jobs.rows.at(lines.rows.at(first)?.first)?.request();
        let is_regular = self.rounds.backlog.natures.known(request)?.is_regular();
        let mut search = Search {
            request,
            is_regular,
            failed: None,
            missing: if is_regular { row.size } else { 1 },
            skipped_any: false,
        };
        if let Some(sleep) = sleep.filter(|_| is_regular && row.size > 1) {
            self.rounds.survey.begin(row.floor, Some(sleep.position));
            let gained = row.size
                - self.members_left_out(
                    &Probe { request, figures: &row.floor, ticks: 0, access: 0 },
                    false,
                )?;
            if let Some(missing @ 1..) = sleep.missing.checked_sub(gained.into()) {
                self.rounds.backlog.lines.shapes.at_mut(shape)?.sleep =
                    Sleep { position, pool_gains, missing };
                return Ok(None);
            }
        }
        // A lone job that did not fit can only use what has been gained since.
        let sleep = sleep.filter(|_| row.size == 1);
        self.rounds.survey.begin(row.floor, sleep.map(|sleep| sleep.position));
        let (mut best, mut next) = (None::<Turn>, Some(first));
        while let Some(index) = next {
            let line = *self.rounds.backlog.lines.rows.at(index)?;
            let level = self.level(line.queue)?;
            if best.is_none_or(|best| {
                self.turn_with(line.first, level, false).is_ok_and(|first| first.key < best.key)
            }) && let Some(job) = self.first_in_line(&line, &mut search)?
            {
                let turn = Turn { shape: Link::to(shape), ..self.turn_with(job, level, false)? };
                best = Some(best.map_or(turn, |best| best.min(turn)));
            }
            next = self.rounds.backlog.lines.next_of(shape, next)?;
        }
        self.rounds.backlog.lines.shapes.at_mut(shape)?.sleep = match best {
            _ if search.skipped_any => Sleep::AWAKE,
            Some(_) => sleep.unwrap_or(Sleep::AWAKE),
            None => Sleep { position, pool_gains, missing: search.missing.into() },
        };
        Ok(best)
    }

    #[inline(always)]
    fn first_in_line(&mut self, line: &Line, search: &mut Search) -> Result<Option<u32>> {
        let tried = line.tried.get().filter(|_| line.step == self.rounds.turns.changed_in);
        let (horizon, _) = self.horizon_of(line.first)?;
        search.skipped_any |= tried.is_some();
        let mut urgency = self.rounds.backlog.claim(line.first)?.urgency;
        // The jobs are lent to the search, which needs all the rest of the pass.
        let jobs = core::mem::take(&mut self.rounds.backlog.lines.jobs);
        let mut passes = |weights: &Weights, job: Option<u32>| {
            urgency = job.map_or(Ok(urgency), |job| {
                self.rounds.backlog.claim(job).map(|claim| claim.urgency)
            })?;
            self.might_start_in(line, (weights, urgency), search)
        };
        let found = match jobs
            .weights(line.first)
            .and_then(|own| Ok(tried.is_none() && passes(own, Some(line.first))?))
        {
            Ok(true) => Ok(Some(line.first)),
            Ok(false) => jobs.first_passing(line.root(), tried, passes),
            Err(error) => Err(error),
        };
        self.rounds.backlog.lines.jobs = jobs;
        let Some(job) = found? else { return Ok(None) };
        let is_in_view =
            horizon == Precedence::LAST || self.rounds.backlog.ticket(job)?.precedence() <= horizon;
        search.skipped_any |= !is_in_view;
        self.rounds.turns.has_doubts |= !is_in_view;
        Ok(is_in_view.then_some(job))
    }

    /// Whether a job of a line with these weights and urgency might start.
    #[inline(always)]
    fn might_start_in(
        &mut self,
        line: &Line,
        (weights, urgency): (&Weights, u64),
        search: &mut Search,
    ) -> Result<bool> {
        let is_no_better = |(failed, access, most_urgent): (Weights, u32, u64)| {
            access == line.access
                && urgency >= most_urgent
                && weights.iter().zip(failed).all(|(own, failed)| *own >= failed)
        };
        if self.rounds.turns.is_sleepless {
            return Ok(true);
        } else if search.failed.is_some_and(is_no_better) {
            return Ok(false);
        } else if !self.might_stay_within_caps(line, weights, urgency)? {
            search.skipped_any = true;
            return Ok(false);
        }
        let (&[ticks, ref figures @ ..], access) = (weights, line.access);
        let Search { request, is_regular, .. } = *search;
        let figures = if is_regular { &figures[..] } else { &[] };
        self.rounds.calendar.focus(self.state, Some(urgency))?;
        let missing = self.members_left_out(&Probe { request, figures, ticks, access }, true)?;
        if missing > 0 {
            (search.failed, search.missing) =
                (Some((*weights, access, urgency)), missing.min(search.missing));
        }
        Ok(missing == 0)
    }
}
