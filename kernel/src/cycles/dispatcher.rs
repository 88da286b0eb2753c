//! The public face: checks each call, then keeps the other tables in step.

use bytemuck::{Pod, Zeroable};

use super::backlog::{Backlog, WaitingStep};
use super::choice::choose;
use super::history::History;
use super::journal::{Journal, JournalLine};
use super::lanes::Lanes;
use super::roster::Roster;
use super::sizing::{Crew, Sizing, StepLoad};
use super::sketch::Sketch;
use super::{
    Assignment, CycleError, CycleEvent, CycleEventKind, CycleProgress, CycleSettings,
    DispatcherCapacity, Headcount, LostStep, NO_NUMBER, WorkerMessage,
};
use crate::storage::{Carver, Column, tables};

type Result<T> = core::result::Result<T, CycleError>;

/// Outside cycles, the dispatcher learns after this many results for each worker.
const RESULTS_PER_FIT: u64 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StepState {
    is_outstanding: u32,
    losses: u32,
}

tables! {
    /// Decides which worker runs which step, and learns from how long each one took.
    ///
    /// Times are in the host's own ticks, which should be much shorter than a step, and never go
    /// back. Ties go to the lowest-numbered step and to the fastest, then lowest-numbered, worker.
    pub struct Dispatcher<'a>(capacity: DispatcherCapacity) {
        steps: Column<'a, StepState> = capacity.steps as usize,
        backlog: Backlog<'a> = capacity.steps,
        roster: Roster<'a> = capacity.workers,
        lanes: Lanes<'a> = capacity.workers,
        sketch: Sketch<'a> = (capacity.steps, capacity.workers),
        history: History<'a> = (capacity.steps, capacity.workers),
        sizing: Sizing<'a> =
            (capacity.workers, if capacity.classes == 0 { 1 } else { capacity.classes }),
        journal: Journal<'a> = capacity.events as usize,
        ;
        settings: CycleSettings,
        now_ticks: u64,
        /// 0 between cycles.
        open_cycle: u64,
        cycle_count: u64,
        submission_count: u64,
        ticket_count: u64,
        finished_count: u64,
        fit_count: u32,
        unfitted_count: u64,
    }
}

impl<'a> Dispatcher<'a> {
    /// The length of a buffer, of any alignment, that holds this capacity.
    pub const fn buffer_bytes(capacity: DispatcherCapacity) -> usize {
        Self::bytes(capacity).saturating_add(Carver::SLACK)
    }

    /// A dispatcher with no workers and no history. Fails if the buffer is too small.
    pub fn new(
        buffer: &'a mut [u8],
        capacity: DispatcherCapacity,
        settings: CycleSettings,
    ) -> crate::Result<Self> {
        let mut dispatcher = Self::carve_from(buffer, capacity)?;
        dispatcher.settings = settings;
        dispatcher.history.set_half_life(settings.half_life);
        Ok(dispatcher)
    }

    /// A copy that goes on exactly as this one would, with room for more. Fails if the buffer is
    /// too small, or the capacity for steps, workers or classes is less than this one's.
    pub fn copy_into<'b>(
        &self,
        buffer: &'b mut [u8],
        capacity: DispatcherCapacity,
    ) -> crate::Result<Dispatcher<'b>> {
        let mut copy = Dispatcher::new(buffer, capacity, self.settings)?;
        copy.copy_from(self)?;
        Ok(copy)
    }

    /// Limits a machine class, which otherwise has no ceiling. If `is_fixed`, the class wants as
    /// many workers as the ceiling and the number of steps allow; if not, as many as are estimated
    /// to shorten the cycle.
    pub fn set_ceiling(&mut self, class: u32, ceiling: u32, is_fixed: bool) -> Result<()> {
        self.check_class(class)?;
        Ok(self.sizing.set_ceiling(class, ceiling, is_fixed)?)
    }

    /// Adds an idle worker. One that returns under its number and class keeps its learned speed;
    /// any other starts at the mean of its class. Fails if it is present or the class is full.
    pub fn join(&mut self, worker: u32, class: u32, now_ticks: u64) -> Result<()> {
        self.check_time(now_ticks)?;
        self.check_class(class)?;
        let row = *self.roster.rows.get(worker as usize).ok_or(CycleError::WorkerOutOfRange)?;
        if row.is_present() {
            return Err(CycleError::WorkerPresent);
        }
        if !self.sizing.admit(class)? {
            return Err(CycleError::ClassFull);
        }
        if self.lanes.rank_of(worker).is_none() || row.class != class {
            self.history.introduce(worker, self.sizing.likely_speed(class)?)?;
        }
        let speed = if self.settings.ordering { self.history.speed(worker)? } else { 1.0 };
        self.lanes.join(worker, speed)?;
        self.roster.join(worker, class)?;
        self.sketch.discard();
        self.note(CycleEventKind::Joined, NO_NUMBER, worker, now_ticks);
        Ok(())
    }

    /// Removes a worker, whether it retired or died. A step that it ran waits again, unless it
    /// has been lost too often. Fails if the worker is not present.
    pub fn leave(&mut self, worker: u32, now_ticks: u64) -> Result<Option<LostStep>> {
        self.check_time(now_ticks)?;
        let row = self.roster.rows.get_mut(worker as usize).ok_or(CycleError::WorkerOutOfRange)?;
        if !row.is_present() {
            return Err(CycleError::WorkerAbsent);
        }
        let running = (row.ticket != 0).then_some(row.running);
        row.leave();
        self.sizing.dismiss(row.class)?;
        self.lanes.leave(self.lanes.rank_of(worker).ok_or(CycleError::Internal)?)?;
        self.sketch.discard();
        let lost = running.map(|running| self.lose(running, worker, now_ticks)).transpose()?;
        self.note(CycleEventKind::Left, NO_NUMBER, worker, now_ticks);
        Ok(lost)
    }

    /// Begins a cycle and returns its number, counted from 1. Fails if one is open, or if steps
    /// wait or run.
    pub fn begin_cycle(&mut self, now_ticks: u64) -> Result<u64> {
        self.check_time(now_ticks)?;
        if self.open_cycle != 0 {
            return Err(CycleError::CycleOpen);
        }
        self.check_nothing_outstanding()?;
        self.cycle_count += 1;
        (self.open_cycle, self.finished_count) = (self.cycle_count, 0);
        self.roster.announce();
        self.note(CycleEventKind::CycleBegan, NO_NUMBER, NO_NUMBER, now_ticks);
        Ok(self.open_cycle)
    }

    /// Ends the cycle and learns from it, in time linear in its steps and the workers. Fails if
    /// none is open, or if steps wait or run.
    pub fn end_cycle(&mut self, now_ticks: u64) -> Result<()> {
        self.check_time(now_ticks)?;
        if self.open_cycle == 0 {
            return Err(CycleError::NoCycle);
        }
        self.check_nothing_outstanding()?;
        self.fit()?;
        self.note(CycleEventKind::CycleEnded, NO_NUMBER, NO_NUMBER, now_ticks);
        self.open_cycle = 0;
        self.roster.announce();
        Ok(())
    }

    /// Makes a step wait for a worker, inside a cycle or outside any. Its number ties it to its
    /// history; with none, it is taken to be of mean work. Fails if it already waits or runs.
    pub fn submit(&mut self, step: u32) -> Result<()> {
        let outstanding = self.outstanding();
        *self.resting_step(step)? = StepState { is_outstanding: 1, losses: 0 };
        let work = self.history.work_or_mean(step);
        // Largest first, but behind the steps from before the last fit: in an endless stream,
        // small steps would otherwise wait for ever.
        let by_work = u64::from(self.fit_count) << 32 | u64::from(!work.to_bits());
        let turn = if self.settings.ordering { by_work } else { self.submission_count };
        self.submission_count += 1;
        self.backlog.push(WaitingStep { turn, step, work })?;
        self.sketch.discard();

        let load = self.sizing.load_mut();
        if outstanding == 0 {
            *load = StepLoad::default();
        }
        load.add(work);
        load.count = load.count.max(outstanding + 1);
        Ok(())
    }

    /// Starts a step on an idle worker. Call it until it gives nothing, after every change and at
    /// [`review_at`](Self::review_at). A slow worker may be left idle while steps wait for a
    /// faster one, but never all workers.
    pub fn next_assignment(&mut self, now_ticks: u64) -> Result<Option<Assignment>> {
        self.check_time(now_ticks)?;
        self.now_ticks = now_ticks;
        let choice = choose(&mut self.backlog, &mut self.lanes, &mut self.sketch, now_ticks)?;
        let Some((rank, running)) = choice else { return Ok(None) };
        self.lanes.occupy(rank, running.work, now_ticks)?;
        self.ticket_count += 1;
        let worker = self.lanes.at(rank)?.worker;
        let row = self.roster.rows.at_mut(worker)?;
        (row.running, row.ticket) = (running, self.ticket_count);
        self.note(CycleEventKind::Started, running.step, worker, now_ticks);
        Ok(Some(Assignment { ticket: self.ticket_count, step: running.step, worker }))
    }

    /// When to ask for assignments again even if nothing has happened, because a worker is kept
    /// idle for the sake of one that may turn out to be late.
    pub fn review_at(&self) -> Option<u64> {
        let is_holding_back = self.backlog.len() > 0 && self.lanes.idle_count() > 0;
        is_holding_back.then(|| self.lanes.review_at(self.now_ticks))?
    }

    /// Records a result. The duration is what the worker measured, or else the time since the
    /// assignment. Returns false for a result to ignore: a repeat, or one whose worker has left.
    pub fn finish(
        &mut self,
        assignment: Assignment,
        duration_ticks: Option<u64>,
        now_ticks: u64,
    ) -> Result<bool> {
        let Some(elapsed) = self.close(assignment, CycleEventKind::Finished, now_ticks)? else {
            return Ok(false);
        };
        self.history.record(
            assignment.step,
            assignment.worker,
            duration_ticks.unwrap_or(elapsed),
        )?;
        self.finished_count += 1;
        self.unfitted_count += 1;
        if self.open_cycle == 0
            && self.unfitted_count >= RESULTS_PER_FIT * self.lanes.all()?.len() as u64
        {
            self.fit()?;
        }
        Ok(true)
    }

    /// Records that a step ended without a result. Nothing is learned from it, and it is not given
    /// out again unless submitted again. Returns false as [`finish`](Self::finish) does.
    pub fn fail(&mut self, assignment: Assignment, now_ticks: u64) -> Result<bool> {
        Ok(self.close(assignment, CycleEventKind::Failed, now_ticks)?.is_some())
    }

    /// Drops every step that waits.
    pub fn cancel_waiting(&mut self) -> Result<()> {
        self.sketch.discard();
        while let Some(waiting) = self.backlog.pop()? {
            self.steps.at_mut(waiting.step)?.is_outstanding = 0;
        }
        Ok(())
    }

    /// Drops a step's history, so that its number can serve another. Fails if it waits or runs.
    pub fn forget(&mut self, step: u32) -> Result<()> {
        self.resting_step(step)?;
        Ok(self.history.forget(step)?)
    }

    /// A message that a worker lacks, which counts as sent from now on. Send them all before any
    /// assignment, and each worker hears of start-up, beginnings and ends in the right order.
    pub fn next_message(&mut self) -> Option<WorkerMessage> {
        self.roster.next_message(self.open_cycle)
    }

    /// The oldest event not yet read.
    pub fn next_event(&mut self) -> Option<CycleEvent> {
        self.journal.read()
    }

    /// How many workers a class has, and should have for the steps submitted most recently.
    pub fn headcount(&mut self, class: u32) -> Result<Headcount> {
        self.check_class(class)?;
        self.with_crew(|sizing, crew| sizing.headcount(class, crew))
    }

    /// An idle worker to retire: one of the slowest in a class that is over its ceiling, or over
    /// its estimate if it is not fixed. It stays in use until it leaves.
    pub fn surplus_worker(&mut self) -> Result<Option<u32>> {
        self.with_crew(|sizing, crew| sizing.surplus(crew))
    }

    /// Where the steps and the workers stand.
    pub fn progress(&self) -> CycleProgress {
        CycleProgress {
            cycle: self.open_cycle,
            finished: self.finished_count,
            waiting: self.backlog.len(),
            running: self.lanes.busy_count(),
            idle: self.lanes.idle_count(),
        }
    }

    /// The ticks that a step would take at speed 1, if it has a history.
    pub fn work(&self, step: u32) -> Option<f32> {
        self.history.work(step)
    }

    /// A worker's speed, if it has ever joined. Only ratios of speeds mean anything.
    pub fn speed(&self, worker: u32) -> Option<f32> {
        self.lanes.rank_of(worker).and_then(|_| self.history.speed(worker).ok())
    }

    /// Frees the worker and returns how long it had the step, if the assignment still stands.
    #[inline]
    fn close(
        &mut self,
        Assignment { ticket, step, worker }: Assignment,
        kind: CycleEventKind,
        now_ticks: u64,
    ) -> Result<Option<u64>> {
        self.check_time(now_ticks)?;
        let row = self.roster.rows.get_mut(worker as usize).ok_or(CycleError::WorkerOutOfRange)?;
        if ticket == 0 || (row.ticket, row.running.step) != (ticket, step) {
            return Ok(None);
        }
        row.ticket = 0;
        self.steps.at_mut(step)?.is_outstanding = 0;
        let rank = self.lanes.rank_of(worker).ok_or(CycleError::Internal)?;
        self.lanes.release(rank)?;
        self.sketch.release(rank, now_ticks)?;
        self.note(kind, step, worker, now_ticks);
        Ok(Some(now_ticks - self.lanes.at(rank)?.started_ticks))
    }

    fn lose(&mut self, running: WaitingStep, worker: u32, now_ticks: u64) -> Result<LostStep> {
        let state = self.steps.at_mut(running.step)?;
        let losses = state.losses.saturating_add(1);
        let is_abandoned = self.settings.losses_max.is_some_and(|most| losses >= most.get());
        *state = StepState { is_outstanding: (!is_abandoned).into(), losses };
        if !is_abandoned {
            self.backlog.push(running)?;
        }
        let kind = if is_abandoned { CycleEventKind::Abandoned } else { CycleEventKind::Lost };
        self.note(kind, running.step, worker, now_ticks);
        Ok(LostStep { step: running.step, losses, is_abandoned })
    }

    fn fit(&mut self) -> Result<()> {
        let mut fitted = StepLoad::default();
        let is_present = |worker| self.roster.rows.at(worker).is_ok_and(|row| row.is_present());
        self.history.fit(is_present, |work| {
            fitted.add(work);
            fitted.count += 1;
        })?;
        // Only the steps of a whole cycle say what the next one will need.
        if self.open_cycle != 0 && fitted.count > 0 {
            *self.sizing.load_mut() = fitted;
        }
        (self.fit_count, self.unfitted_count) = (self.fit_count.wrapping_add(1), 0);
        if self.settings.ordering {
            self.lanes.set_speeds(|worker| self.history.speed(worker))?;
        }
        self.sketch.discard();
        self.with_crew(|sizing, crew| sizing.settle(crew))
    }

    fn with_crew<T>(
        &mut self,
        ask: impl FnOnce(&mut Sizing<'a>, Crew<'_, 'a>) -> crate::Result<T>,
    ) -> Result<T> {
        self.lanes.sort()?;
        let crew = Crew { lanes: &self.lanes, roster: &self.roster, history: &self.history };
        Ok(ask(&mut self.sizing, crew)?)
    }

    /// Moves the clock on, and logs what happened then.
    #[inline]
    fn note(&mut self, kind: CycleEventKind, step: u32, worker: u32, time_ticks: u64) {
        self.now_ticks = time_ticks;
        let (cycle, kind) = (self.open_cycle, kind as u64);
        self.journal.write(JournalLine { time_ticks, cycle, kind, step, worker });
    }

    fn outstanding(&self) -> u32 {
        self.backlog.len() + self.lanes.busy_count()
    }

    fn resting_step(&mut self, step: u32) -> Result<&mut StepState> {
        let state = self.steps.get_mut(step as usize).ok_or(CycleError::StepOutOfRange)?;
        (state.is_outstanding == 0).then_some(state).ok_or(CycleError::StepOutstanding)
    }

    fn check_time(&self, now_ticks: u64) -> Result<()> {
        (now_ticks >= self.now_ticks).then_some(()).ok_or(CycleError::TimeWentBack)
    }

    fn check_class(&self, class: u32) -> Result<()> {
        let is_in_range = (class as usize) < self.sizing.class_count();
        is_in_range.then_some(()).ok_or(CycleError::ClassOutOfRange)
    }

    fn check_nothing_outstanding(&self) -> Result<()> {
        (self.outstanding() == 0).then_some(()).ok_or(CycleError::StepsOutstanding)
    }
}
