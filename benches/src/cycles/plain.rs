//! Earliest finish with learned speeds, planned from nothing after every event.

use std::collections::VecDeque;

use schedlet::cycles::Assignment;

use super::simulation::Master;

/// A worker that is present.
#[derive(Clone, Copy, Debug)]
pub struct Worker {
    /// Its number.
    pub number: u32,
    /// The inverse of its speed.
    pub pace: f32,
    /// When its step started, and how long that should take.
    pub running: Option<(u64, f32)>,
}

/// The steps that wait, each with its work, largest first.
#[derive(Debug, Default)]
pub struct Waiting {
    steps: VecDeque<(u32, f32)>,
    work_total: f64,
}

impl Waiting {
    /// Adds steps, each with its work.
    pub fn extend(&mut self, steps: impl IntoIterator<Item = (u32, f32)>) {
        self.steps.extend(steps);
        self.steps.make_contiguous().sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        self.work_total = self.steps.iter().map(|&(_, work)| f64::from(work)).sum();
    }

    fn remove(&mut self, position: usize) {
        self.work_total -= f64::from(self.steps.remove(position).unwrap().1);
    }
}

/// Starts what should start now, and returns each step with its worker. Workers come fastest first.
pub fn assign(waiting: &mut Waiting, workers: &mut [Worker], now: u64) -> Vec<(u32, u32)> {
    let due_in = |(started, expected): (u64, f32)| expected - (now - started) as f32;
    let mut starts = Vec::new();

    while let (Some(&(step, work)), Some(idle)) =
        (waiting.steps.front(), workers.iter().position(|worker| worker.running.is_none()))
    {
        let speed_total: f64 = workers.iter().map(|worker| f64::from(1.0 / worker.pace)).sum();
        let dues = workers.iter().filter_map(|worker| worker.running).map(due_in);
        let remaining = dues.fold((waiting.work_total / speed_total) as f32, f32::max);
        let duration = work * workers[idle].pace;
        if workers[idle].pace > workers[0].pace && duration > 0.5 * remaining {
            break;
        }
        waiting.remove(0);
        workers[idle].running = Some((now, duration));
        starts.push((step, workers[idle].number));
    }

    let busy_for = |run: (u64, f32)| due_in(run).max(0.05 * run.1).max(-0.5 * due_in(run));
    let mut free_in: Vec<f32> = workers.iter().map(|w| w.running.map_or(0.0, busy_for)).collect();
    let mut idle_count = workers.iter().filter(|worker| worker.running.is_none()).count();
    let mut position = 0;
    while let Some(&(step, work)) = waiting.steps.get(position).filter(|_| idle_count > 0) {
        let ends = workers.iter().zip(&free_in).map(|(worker, free)| free + work * worker.pace);
        let (best, end) = ends.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        free_in[best] = end;
        if workers[best].running.is_none() {
            waiting.remove(position);
            workers[best].running = Some((now, work * workers[best].pace));
            starts.push((step, workers[best].number));
            idle_count -= 1;
        } else {
            position += 1;
        }
    }
    starts
}

/// A master that learns from each step's last twelve results.
#[derive(Debug, Default)]
pub struct PlainMaster {
    /// By step: workers and log durations.
    timings: Vec<VecDeque<(usize, f64)>>,
    log_work: Vec<f64>,
    log_speeds: Vec<f64>,
    workers: Vec<Worker>,
    waiting: Waiting,
    /// By worker: the step that it was given last.
    steps: Vec<u32>,
    /// The starts decided since the last event, once they have been.
    starts: Option<Vec<(u32, u32)>>,
}

impl PlainMaster {
    fn enqueue(&mut self, steps: impl Iterator<Item = u32>) {
        self.waiting.extend(steps.map(|step| (step, self.log_work[step as usize].exp() as f32)));
        self.starts = None;
    }

    fn rank_workers(&mut self) {
        for worker in &mut self.workers {
            worker.pace = (-self.log_speeds[worker.number as usize]).exp() as f32;
        }
        self.workers.sort_by(|a, b| a.pace.total_cmp(&b.pace).then(a.number.cmp(&b.number)));
    }

    fn position(&self, number: u32) -> usize {
        self.workers.iter().position(|worker| worker.number == number).unwrap()
    }
}

impl Master for PlainMaster {
    fn begin(&mut self, steps: u32, _: u64) {
        self.timings.resize(steps as usize, VecDeque::new());
        self.log_work.resize(steps as usize, 0.0);
        self.enqueue(0..steps);
    }

    fn assign(&mut self, now: u64) -> Option<Assignment> {
        let decide = || assign(&mut self.waiting, &mut self.workers, now);
        let (step, worker) = self.starts.get_or_insert_with(decide).pop()?;
        self.steps[worker as usize] = step;
        Some(Assignment { ticket: 1, step, worker })
    }

    fn finished(&mut self, Assignment { step, worker, .. }: Assignment, now: u64) {
        let position = self.position(worker);
        let (started, _) = self.workers[position].running.take().unwrap();
        let timings = &mut self.timings[step as usize];
        timings.push_front((worker as usize, ((now - started).max(1) as f64).ln()));
        timings.truncate(12);
        self.starts = None;
    }

    fn set_present(&mut self, number: u32, is_present: bool, _: u64) {
        self.starts = None;
        if is_present {
            let count = self.steps.len().max(number as usize + 1);
            self.steps.resize(count, 0);
            self.log_speeds.resize(count, 0.0);
            self.workers.push(Worker { number, pace: 1.0, running: None });
            self.rank_workers();
        } else if self.workers.remove(self.position(number)).running.is_some() {
            self.enqueue([self.steps[number as usize]].into_iter());
        }
    }

    fn end(&mut self, _: u64) {
        for _ in 0..10 {
            let mut totals = vec![(0.0, 0.0); self.log_speeds.len()];
            for (timings, log_work) in self.timings.iter().zip(&mut self.log_work) {
                let each = timings.iter().map(|&(worker, time)| time + self.log_speeds[worker]);
                *log_work = each.sum::<f64>() / timings.len() as f64;
                for &(worker, time) in timings {
                    totals[worker] = (totals[worker].0 + *log_work - time, totals[worker].1 + 1.0);
                }
            }
            for (log_speed, (sum, count)) in self.log_speeds.iter_mut().zip(totals) {
                *log_speed = if count > 0.0 { sum / count } else { *log_speed };
            }
        }
        self.rank_workers();
    }
}
