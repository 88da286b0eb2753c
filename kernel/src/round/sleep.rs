//! Finding a shape's first job that might start. A shape that has none sleeps until enough room
//! has been gained, so a round costs what has changed and not the number of jobs that wait.

use super::barring::Gate;
use super::survey::Probe;
use super::turns::{Key, Turn};
use super::{Pass, Rounds};
use crate::backlog::{LINE_KINDS, Line, Precedence, Sleep, Weights};
use crate::matching::{might_fit, might_hold};
use crate::storage::Link;
use crate::{Error, Result};

/// With fewer lines for each shape, it is quicker to compare their keys than to survey the room for them.
const LINES_MANY: u32 = 256;

/// What a search of one shape has found so far.
struct Search {
    /// Any of the shape's requests stands for all.
    request: u32,
    is_regular: bool,
    /// The last weights, access and urgency for which there was no room.
    failed: Option<(Weights, u32, u64)>,
    /// The last least weights of several lines for which there might be.
    passed: Option<Weights>,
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

    /// Visits a lane's lines of each kind in order, for as long as `visit` says so.
    #[inline(always)]
    pub(super) fn for_each_line_of(
        &mut self,
        lane: u32,
        mut visit: impl FnMut(&mut Self, &Line) -> Result<bool>,
    ) -> Result<()> {
        for kind in 0..LINE_KINDS {
            let mut last = None;
            while let Some(index) = self.rounds.backlog.lanes.next_line((lane, kind), last)?
                && visit(self, &self.rounds.backlog.line(index)?)?
            {
                last = Some(index);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn might_come_before(
        &self,
        precedence: Precedence,
        level: u64,
        bound: &Key,
    ) -> bool {
        let stage = if self.might_be_guaranteed(level) { Key::GUARANTEED } else { Key::USUAL };
        self.is_before(&self.key_with(precedence, level, stage), bound)
    }

    #[inline(never)]
    fn might_pass_gate(&mut self, line: &Line) -> Result<bool> {
        let front = self.rounds.backlog.lanes.rows.at(line.lane)?.front;
        Ok(match self.gate_of(line.lane)? {
            Gate::Ajar => front == Link::to(line.first),
            gate => gate == Gate::Open,
        })
    }

    /// False only if every shape sleeps, or has now been put to sleep.
    #[inline(never)]
    pub(super) fn might_any_start(&mut self) -> Result<bool> {
        let mut last = None;
        while let Some(shape) = self.rounds.backlog.lines.shapes.next(last) {
            let lines = &self.rounds.backlog.lines;
            let line =
                *lines.rows.at(lines.shapes.at(shape)?.lines.get().ok_or(Error::Internal)?)?;
            if let Some(awake) = self.wake(shape)?
                && let Some(mut search) = self.begin_search(&line, awake)?
                && !self.sleeps_by_floor(shape, &mut search)?
            {
                return Ok(true);
            }
            last = Some(shape);
        }
        Ok(false)
    }

    /// As [`Self::first_in_line`], for a search that is not going through the line's shape.
    #[inline(always)]
    pub(super) fn search_line(
        &mut self,
        (line, level): (&Line, u64),
        bound: &Key,
    ) -> Result<Option<Turn>> {
        let Some(awake) = self.wake(line.shape)? else { return Ok(None) };
        let Some(mut search) = self.begin_search(line, awake)? else { return Ok(None) };
        let turn = self.first_in_line((line, level), &mut search, bound)?;
        // The next leaf need not try what no job of the shape has room for.
        if turn.is_none() && search.failed.is_some() {
            self.sleeps_by_floor(line.shape, &mut search)?;
        }
        Ok(turn)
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
        let ([_, figures @ ..], request) = (
            self.rounds.backlog.lines.floor(line.shape)?,
            self.state.jobs.rows.at(line.first)?.request(),
        );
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
        Ok(Some(Search {
            request,
            is_regular,
            failed: None,
            passed: None,
            missing,
            skipped_any: false,
        }))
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
        if !is_only_line && self.sleeps_by_floor(shape, &mut search)? {
            return Ok(None);
        }
        let (mut best, mut next) = (None::<Turn>, Some(first));
        while let Some(index) = next {
            let (line, bound) =
                (self.rounds.backlog.line(index)?, best.map_or(Key::LAST, |best| best.key));
            let level = self.level(line.queue)?;
            if self.might_come_before(line.precedence, level, &bound) {
                match self.state.is_bounded(line.first)? && !self.might_pass_gate(&line)? {
                    true => search.skipped_any = true,
                    false => {
                        best = self.first_in_line((&line, level), &mut search, &bound)?.or(best)
                    }
                }
            }
            next = if self.has_lines_per_shape(LINES_MANY) {
                self.next_hopeful_line(&line, index, &mut search)?
            } else {
                self.rounds.backlog.lines.next_of(shape, next)?
            };
        }
        let row = self.rounds.backlog.lines.shapes.at_mut(shape)?;
        match best {
            _ if search.skipped_any => row.sleep = Sleep::AWAKE,
            Some(_) => row.sleep = awake.sleep.filter(|_| row.size == 1).unwrap_or(Sleep::AWAKE),
            None => self.put_to_sleep(shape, search.missing.into())?,
        }
        Ok(best)
    }

    /// The next of a shape's lines, apart from those that are known to have no job which fits.
    #[inline(never)]
    fn next_hopeful_line(
        &mut self,
        line: &Line,
        index: u32,
        search: &mut Search,
    ) -> Result<Option<u32>> {
        let (root, urgency) = (
            self.rounds.backlog.lines.shapes.at(line.shape)?.lines,
            self.rounds.backlog.urgency_of_shape(line.shape)?,
        );
        let lines = core::mem::take(&mut self.rounds.backlog.lines.of_shape);
        let next = lines.first_passing(root, Some(index), |weights, _| {
            let is_no_worse =
                |passed: Weights| weights.iter().zip(passed).all(|(own, passed)| *own <= passed);
            let passes = search.passed.is_some_and(is_no_worse)
                || self.missing_for(line.shape, (weights, urgency), search)? == 0;
            if passes && !search.passed.is_some_and(is_no_worse) {
                search.passed = Some(*weights);
            }
            Ok(passes)
        });
        self.rounds.backlog.lines.of_shape = lines;
        next
    }

    /// Puts a shape to sleep if there is no room even for the least that any of its jobs asks for.
    #[inline(always)]
    fn sleeps_by_floor(&mut self, shape: u32, search: &mut Search) -> Result<bool> {
        let backlog = &self.rounds.backlog;
        let fails = self.missing_for(
            shape,
            (&backlog.lines.floor(shape)?, backlog.urgency_of_shape(shape)?),
            search,
        )? > 0;
        if fails {
            self.put_to_sleep(shape, search.missing.into())?;
        }
        Ok(fails)
    }

    /// How many members lack room, at the least, for any job of a shape with these weights and urgency.
    #[inline(always)]
    fn missing_for(
        &mut self,
        shape: u32,
        (&[ticks, ref figures @ ..], urgency): (&Weights, u64),
        search: &mut Search,
    ) -> Result<u32> {
        if self.rounds.turns.is_sleepless {
            return Ok(0);
        }
        self.rounds.calendar.focus(self.state, Some(urgency))?;
        let figures = if search.is_regular { &figures[..] } else { &[] };
        let ticks =
            if self.rounds.backlog.lines.shapes.at(shape)?.has_access.is_set() { 0 } else { ticks };
        let missing = self.members_left_out(
            &Probe { request: search.request, figures, ticks, access: 0 },
            true,
        )?;
        if missing > 0 {
            search.missing = missing.min(search.missing);
        }
        Ok(missing)
    }

    /// The first job of a line, after another, that passes a test. The test is also given the least
    /// weights of several jobs, and must then pass if any of those would.
    #[inline(always)]
    pub(super) fn first_where(
        &mut self,
        line: &Line,
        after: Option<u32>,
        mut test: impl FnMut(&mut Self, &Weights, Option<u32>) -> Result<bool>,
    ) -> Result<Option<u32>> {
        // The jobs are lent to the search, which needs all the rest of the pass.
        let jobs = core::mem::take(&mut self.rounds.backlog.lines.jobs);
        let found = match jobs
            .weights(line.first)
            .and_then(|own| Ok(after.is_none() && test(self, own, Some(line.first))?))
        {
            Ok(true) => Ok(Some(line.first)),
            Ok(false) => {
                jobs.first_passing(line.root(), after, |weights, job| test(self, weights, job))
            }
            Err(error) => Err(error),
        };
        self.rounds.backlog.lines.jobs = jobs;
        found
    }

    /// The turn of a line's first job that might start, if that comes before a bound.
    #[inline(always)]
    fn first_in_line(
        &mut self,
        (line, level): (&Line, u64),
        search: &mut Search,
        bound: &Key,
    ) -> Result<Option<Turn>> {
        let Some(job) = self.first_that_might_start(line, search, false)? else { return Ok(None) };
        let mut turn = self.turn_with(job, level, false)?;
        if self.might_be_guaranteed(level)
            && turn.key.stage() == Key::USUAL
            && let Some(later) = self.first_that_might_start(line, search, true)?
            && let later = self.turn_with(later, level, false)?
            && later.key < turn.key
            && self.is_in_view(later.job, search)?
        {
            turn = later;
        }
        let is_first = self.is_before(&turn.key, bound) && self.is_in_view(turn.job, search)?;
        Ok(is_first.then_some(Turn { shape: Link::to(line.shape), ..turn }))
    }

    #[inline(always)]
    fn is_in_view(&mut self, job: u32, search: &mut Search) -> Result<bool> {
        let is_hidden = self.out_of_view(job, false)?.is_some();
        search.skipped_any |= is_hidden;
        self.rounds.turns.has_doubts |= is_hidden;
        Ok(!is_hidden)
    }

    #[inline(always)]
    fn first_that_might_start(
        &mut self,
        line: &Line,
        search: &mut Search,
        must_be_guaranteed: bool,
    ) -> Result<Option<u32>> {
        let tried = line.tried.get().filter(|_| line.step == self.rounds.turns.changed_in);
        search.skipped_any |= tried.is_some();
        let (mut urgency, has_guarantees) =
            (line.precedence.urgency(self.rounds.settings.order), self.has_guarantees());
        self.first_where(
            line,
            tried,
            #[inline(always)]
            |pass, weights, job| {
                urgency = job.map_or(Ok(urgency), |job| {
                    pass.rounds.backlog.claim(job).map(|claim| claim.urgency)
                })?;
                if has_guarantees
                    && !pass.might_have_a_turn(line, (weights, job), must_be_guaranteed)?
                {
                    search.skipped_any = true;
                    return Ok(false);
                }
                pass.might_start_in(line, (weights, urgency), search)
            },
        )
    }

    /// Guaranteed jobs have their turns out of their line's order, so each is asked whether it has slept.
    #[inline(never)]
    pub(super) fn might_have_a_turn(
        &mut self,
        line: &Line,
        (weights, job): (&Weights, Option<u32>),
        must_be_guaranteed: bool,
    ) -> Result<bool> {
        if let Some(job) = job {
            let has_slept = self.rounds.records.at(job)?.slept_in == self.rounds.turns.changed_in;
            return Ok(!has_slept && (!must_be_guaranteed || self.is_guaranteed(job)?));
        }
        let (state, request) = (&*self.state, self.state.jobs.rows.at(line.first)?.request());
        if !must_be_guaranteed {
            return Ok(true);
        }
        let member = state.members_of(request)?.next(state)?.ok_or(Error::Internal)?;
        if !self.rounds.backlog.natures.known(request)?.is_regular() {
            return self.is_guaranteed(line.first);
        }
        let asks = self.placer.unpacker.open(state, member.request)?.amounts;
        let demand = (0..).zip(state.requests.demand.line(request)?).map(|(resource, &first)| {
            let figure =
                asks.iter().zip(weights.iter().skip(1)).find(|(ask, _)| ask.resource == resource);
            figure.map_or(first as u64, |(_, figure)| {
                figure.saturating_mul(member.count.into()).min(first as u64)
            })
        });
        self.placer.ledger.guarantees(state, line.queue, demand)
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
