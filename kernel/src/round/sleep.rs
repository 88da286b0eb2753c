//! Finding a shape's first job that might start. A shape that has none sleeps until enough room
//! has been gained, so a round costs what has changed and not the number of jobs that wait.

use super::survey::Probe;
use super::turns::{Key, Turn};
use super::{Pass, Rounds};
use crate::backlog::{Line, Precedence, Sleep, Weights};
use crate::matching::{might_fit, might_hold};
use crate::storage::Link;
use crate::{Error, Result};

/// With more lines than this for each shape, a search begins with that many lanes.
const POOREST_LANES: usize = 16;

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

/// A shape that may have a job which fits.
#[derive(Clone, Copy)]
struct Awake {
    /// What it lacked, if it has slept since.
    sleep: Option<Sleep>,
}

impl Pass<'_, '_, '_, '_> {
    /// The turn of a shape's first job that might start.
    #[inline(always)]
    pub(super) fn first_of_shape(&mut self, shape: u32) -> Result<Option<Turn>> {
        self.wake(shape)?.map_or(Ok(None), |awake| self.search_shape(shape, awake))
    }

    /// The first turn of all the lines, if a few lanes' are enough to find it. Where many queues
    /// wait with many shapes, the poorest nearly always have a job for whatever room there is.
    #[inline(always)]
    pub(super) fn first_of_poorest_lanes(&mut self) -> Result<Option<Turn>> {
        let lines = &self.rounds.backlog.lines;
        let is_dense = lines.rows.in_use() > lines.shapes.in_use() * POOREST_LANES as u32;
        if is_dense && self.has_rival_queues() && self.rounds.settings.backfill {
            self.search_poorest_lanes()
        } else {
            Ok(None)
        }
    }

    #[inline(never)]
    fn search_poorest_lanes(&mut self) -> Result<Option<Turn>> {
        // By the keys of their fronts. The last stands for all the others.
        let (mut lanes, mut last) = ([(Key::LAST, 0); POOREST_LANES + 1], None);
        while let Some(lane) = self.rounds.backlog.lanes.rows.next(last) {
            let row = *self.rounds.backlog.lanes.rows.at(lane)?;
            if let Some(front) = row.front.get() {
                let level = self.level(row.queue)?;
                let mut own = (self.turn_with(front, level, false)?.key, lane);
                if own < lanes[POOREST_LANES] {
                    lanes.iter_mut().for_each(|it| (*it, own) = (own.min(*it), own.max(*it)));
                }
            }
            last = Some(lane);
        }
        let (mut best, mut bound) = (None, lanes[POOREST_LANES].0);
        for (key, lane) in lanes {
            last = None;
            while key < bound
                && let Some(index) = self.rounds.backlog.lanes.next_line(lane, last)?
            {
                let line = *self.rounds.backlog.lines.rows.at(index)?;
                let level = self.level(line.queue)?;
                if self.key_with(line.precedence, level, false) < bound
                    && let Some(awake) = self.wake(line.shape)?
                    && let Some(mut search) = self.begin_search(&line, awake)?
                    && let Some(job) = self.first_in_line(&line, &mut search)?
                    && let turn = self.turn_with(job, level, false)?
                    && turn.key < bound
                {
                    (best, bound) = (Some(Turn { shape: Link::to(line.shape), ..turn }), turn.key);
                }
                last = Some(index);
            }
        }
        Ok(best)
    }

    /// `None` if a shape sleeps on, since nothing that has been gained is of use to it.
    #[inline(always)]
    fn wake(&mut self, shape: u32) -> Result<Option<Awake>> {
        let (state, Rounds { backlog, calendar, turns, .. }) = (&*self.state, &mut *self.rounds);
        let row = backlog.lines.shapes.at_mut(shape)?;
        let (old, [position, pool_gains]) = (row.sleep, calendar.gains());
        let is_asleep = old.missing > 0 && old.pool_gains == pool_gains;
        if turns.is_sleepless {
            return Ok(Some(Awake { sleep: None }));
        } else if is_asleep && old.position == position {
            return Ok(None);
        }
        let floor = backlog.lines.floors.line(shape)?;
        if !might_fit(state, floor, row.size) {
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
        Ok(Some(Awake { sleep: is_any_use.map(|_| old) }))
    }

    /// Readies the survey for the shape of a line. `None` if it is a gang's that sleeps on.
    #[inline(always)]
    fn begin_search(&mut self, line: &Line, Awake { sleep }: Awake) -> Result<Option<Search>> {
        let row = *self.rounds.backlog.lines.shapes.at(line.shape)?;
        let ([_, figures @ ..], request) =
            (row.floor, self.state.jobs.rows.at(line.first)?.request());
        let is_regular = self.rounds.backlog.natures.known(request)?.is_regular();
        if let Some(sleep) = sleep.filter(|_| is_regular && row.size > 1) {
            self.rounds.survey.begin(figures, Some(sleep.position));
            let probe = Probe { request, figures: &figures, ticks: 0, access: 0 };
            let gained = row.size - self.members_left_out(&probe, false)?;
            if let Some(missing @ 1..) = sleep.missing.checked_sub(gained.into()) {
                return self.put_to_sleep(line.shape, missing).map(|()| None);
            }
        }
        // A lone job that did not fit can only use what has been gained since.
        self.rounds.survey.begin(figures, sleep.filter(|_| row.size == 1).map(|it| it.position));
        let missing = if is_regular { row.size } else { 1 };
        Ok(Some(Search { request, is_regular, failed: None, missing, skipped_any: false }))
    }

    #[inline(always)]
    fn put_to_sleep(&mut self, shape: u32, missing: u64) -> Result<()> {
        let [position, pool_gains] = self.rounds.calendar.gains();
        let sleep = Sleep { position, pool_gains, missing };
        self.rounds.backlog.lines.shapes.at_mut(shape).map(|row| row.sleep = sleep)
    }

    #[inline(never)]
    fn search_shape(&mut self, shape: u32, awake: Awake) -> Result<Option<Turn>> {
        let lines = &self.rounds.backlog.lines;
        let first = lines.next_of(shape, None)?.ok_or(Error::Internal)?;
        let (line, is_only_line) =
            (*lines.rows.at(first)?, lines.next_of(shape, Some(first))?.is_none());
        // Most jobs fit when they come, and then a survey would only repeat their plan's search.
        let record = self.rounds.records.at(line.first)?;
        if is_only_line && record.slept_in == 0 && record.waits_since == self.state.now {
            return Ok(Some(Turn { shape: Link::to(shape), ..self.turn_of(line.first)? }));
        }
        let Some(mut search) = self.begin_search(&line, awake)? else { return Ok(None) };
        if !is_only_line && self.floor_fails(shape, &mut search)? {
            return self.put_to_sleep(shape, search.missing.into()).map(|()| None);
        }
        let (mut best, mut next, mut floor) = (None::<Turn>, Some(first), [u64::MAX; _]);
        while let Some(index) = next {
            let line = *self.rounds.backlog.lines.rows.at(index)?;
            let level = self.level(line.queue)?;
            if best.is_none_or(|best| self.key_with(line.precedence, level, false) < best.key) {
                if let Some(job) = self.first_in_line(&line, &mut search)? {
                    let turn =
                        Turn { shape: Link::to(shape), ..self.turn_with(job, level, false)? };
                    best = Some(best.map_or(turn, |best| best.min(turn)));
                } else if let Some(least) = self.rounds.backlog.lines.jobs.least(line.root()) {
                    floor = core::array::from_fn(|index| least[index].min(floor[index]));
                }
            }
            next = self.rounds.backlog.lines.next_of(shape, next)?;
        }
        let row = self.rounds.backlog.lines.shapes.at_mut(shape)?;
        match best {
            _ if search.skipped_any => row.sleep = Sleep::AWAKE,
            Some(_) => row.sleep = awake.sleep.filter(|_| row.size == 1).unwrap_or(Sleep::AWAKE),
            None => {
                row.floor = floor;
                self.put_to_sleep(shape, search.missing.into())?
            }
        }
        Ok(best)
    }

    /// Whether there is no room even for the least that any job of a shape asks for.
    #[inline(always)]
    fn floor_fails(&mut self, shape: u32, search: &mut Search) -> Result<bool> {
        let (Rounds { backlog, calendar, turns, .. }, state) = (&mut *self.rounds, &*self.state);
        let row = backlog.lines.shapes.at(shape)?;
        let [ticks, figures @ ..] = row.floor;
        if turns.is_sleepless {
            return Ok(false);
        }
        calendar.focus(state, Some(row.urgency))?;
        let figures = if search.is_regular { &figures[..] } else { &[] };
        let ticks = if row.has_access.is_set() { 0 } else { ticks };
        let probe = Probe { request: search.request, figures, ticks, access: 0 };
        let missing = self.members_left_out(&probe, true)?;
        if missing > 0 {
            search.missing = missing.min(search.missing);
        }
        Ok(missing > 0)
    }

    #[inline(always)]
    fn first_in_line(&mut self, line: &Line, search: &mut Search) -> Result<Option<u32>> {
        let tried = line.tried.get().filter(|_| line.step == self.rounds.turns.changed_in);
        let (horizon, _) = self.horizon_of(line.first)?;
        search.skipped_any |= tried.is_some();
        let mut urgency = line.precedence.urgency(self.rounds.settings.order);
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
