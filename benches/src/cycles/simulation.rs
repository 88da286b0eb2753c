//! Runs cycles on a virtual clock, telling a master only what a real one would see.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use schedlet::cycles::{Assignment, CycleSettings, Dispatcher, DispatcherCapacity};

use super::workload::Cycle;

/// The clock counts nanoseconds.
pub const TICKS_PER_SECOND: f64 = 1e9;

/// Whatever hands out the steps.
pub trait Master {
    /// A cycle of so many steps begins.
    fn begin(&mut self, steps: u32, now: u64);
    /// A step to start, if there is one.
    fn assign(&mut self, now: u64) -> Option<Assignment>;
    /// A step has ended.
    fn finished(&mut self, assignment: Assignment, now: u64);
    /// A worker has come or gone.
    fn set_present(&mut self, worker: u32, is_present: bool, now: u64);
    /// The cycle is over.
    fn end(&mut self, now: u64);
}

impl Master for Dispatcher<'_> {
    fn begin(&mut self, steps: u32, now: u64) {
        self.begin_cycle(now).unwrap();
        (0..steps).for_each(|step| self.submit(step).unwrap());
    }

    fn assign(&mut self, now: u64) -> Option<Assignment> {
        self.next_assignment(now).unwrap()
    }

    fn finished(&mut self, assignment: Assignment, now: u64) {
        assert!(self.finish(assignment, None, now).unwrap());
    }

    fn set_present(&mut self, worker: u32, is_present: bool, now: u64) {
        if is_present { self.join(worker, 0, now) } else { self.leave(worker, now).map(drop) }
            .unwrap();
    }

    fn end(&mut self, now: u64) {
        self.end_cycle(now).unwrap();
    }
}

/// A dispatcher in a buffer that it sizes first.
pub fn dispatcher_in(
    buffer: &mut Vec<u8>,
    capacity: DispatcherCapacity,
    settings: CycleSettings,
) -> Dispatcher<'_> {
    buffer.resize(Dispatcher::buffer_bytes(capacity), 0);
    Dispatcher::new(buffer, capacity, settings).unwrap()
}

/// Room for so many steps and workers, in one class and with no log.
pub fn capacity(steps: usize, workers: usize) -> DispatcherCapacity {
    DispatcherCapacity { steps: steps as u32, workers: workers as u32, ..Default::default() }
}

/// A master and its workers.
pub struct Simulation<M> {
    /// Hands out the steps.
    pub master: M,
    /// The clock.
    pub now: u64,
    running: Vec<Option<Assignment>>,
}

impl<M: Master> Simulation<M> {
    /// Lets so many workers join.
    pub fn new(mut master: M, workers: usize) -> Self {
        (0..workers as u32).for_each(|worker| master.set_present(worker, true, 0));
        Self { master, now: 0, running: vec![None; workers] }
    }

    /// Runs a cycle, and returns its length in seconds.
    pub fn run(&mut self, cycle: &Cycle) -> f64 {
        let ticks = |seconds: f64| (seconds * TICKS_PER_SECOND) as u64;
        let start = self.now;
        let mut moves: Vec<_> = (cycle.absences.iter())
            .flat_map(|&(worker, from, to)| [(from, worker, false), (to, worker, true)])
            .map(|(time, worker, is_present)| (start + ticks(time), worker, is_present))
            .collect();
        moves.sort_by(|a, b| b.cmp(a));
        let mut away = Vec::new();
        let mut ends = BinaryHeap::with_capacity(self.running.len());

        self.master.begin(cycle.work.len() as u32, start);
        let mut unfinished = cycle.work.len();
        while unfinished > 0 {
            while let Some(assignment) = self.master.assign(self.now) {
                let (step, worker) = (assignment.step as usize, assignment.worker as usize);
                assert!(self.running[worker].replace(assignment).is_none(), "the worker is busy");
                let end = self.now + ticks(cycle.work[step] / cycle.speeds[worker]);
                ends.push(Reverse(u128::from(end) << 64 | worker as u128));
            }
            let next_end = ends.peek().map_or(u64::MAX, |Reverse(end)| (end >> 64) as u64);
            if let Some((time, worker, is_present)) = moves.pop_if(|next| next.0 < next_end) {
                self.now = time;
                self.master.set_present(worker as u32, is_present, time);
                self.running[worker] = None;
                ends.retain(|Reverse(end)| *end as u64 != worker as u64);
                away.retain(|&other| other != worker);
                away.extend((!is_present).then_some(worker));
            } else {
                let Reverse(end) = ends.pop().expect("steps wait while every worker is idle");
                self.now = next_end;
                self.master.finished(self.running[end as u64 as usize].take().unwrap(), self.now);
                unfinished -= 1;
            }
        }
        away.into_iter().for_each(|worker| self.master.set_present(worker as u32, true, self.now));
        self.master.end(self.now);
        (self.now - start) as f64 / TICKS_PER_SECOND
    }

    /// The mean of length over bound in the fifth to twelfth cycles.
    pub fn score(&mut self, cycles: impl Iterator<Item = Cycle>) -> f64 {
        let ratios: Vec<f64> = cycles.take(12).map(|c| self.run(&c) / c.bound()).collect();
        ratios[4..].iter().sum::<f64>() / 8.0
    }
}
