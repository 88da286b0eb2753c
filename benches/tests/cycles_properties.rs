//! Random calls, valid and not, against a model of what a dispatcher promises.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use schedlet::cycles::{
    Assignment, CycleError, CycleSettings, Dispatcher, DispatcherCapacity, WorkerMessageKind,
};
use schedlet_benches::cycles::plain;
use schedlet_benches::cycles::simulation::{Master, Simulation, capacity, dispatcher_in};
use schedlet_benches::cycles::workload::{Machines, cycles};
use schedlet_benches::random::Random;

/// Gives the dispatcher's own estimates to the plain reference, and compares their decisions.
struct Compared<'a> {
    ours: Dispatcher<'a>,
    waiting: plain::Waiting,
    workers: Vec<plain::Worker>,
    work: Vec<f32>,
    steps: BTreeMap<u32, u32>,
    starts: Vec<Assignment>,
    /// Whether to ask the reference. It cannot know the work of steps with no history.
    is_comparing: bool,
    /// Large plans are reused, so only the first is the reference's.
    compares_once: bool,
    compared: usize,
}

impl Compared<'_> {
    fn rank_workers(&mut self) {
        for worker in &mut self.workers {
            worker.pace = 1.0 / self.ours.speed(worker.number).unwrap();
        }
        self.workers.sort_by(|a, b| a.pace.total_cmp(&b.pace).then(a.number.cmp(&b.number)));
    }
}

impl Master for Compared<'_> {
    fn begin(&mut self, steps: u32, now: u64) {
        self.ours.begin(steps, now);
        self.work = (0..steps).filter_map(|step| self.ours.work(step)).collect();
        self.is_comparing = !self.work.is_empty();
        self.waiting = plain::Waiting::default();
        self.waiting.extend((0..).zip(self.work.iter().copied()));
        self.rank_workers();
    }

    fn assign(&mut self, now: u64) -> Option<Assignment> {
        if self.starts.is_empty() {
            self.starts = std::iter::from_fn(|| self.ours.assign(now)).collect();
            self.steps.extend(self.starts.iter().map(|start| (start.worker, start.step)));
            if self.is_comparing {
                let ours: Vec<_> = self.starts.iter().map(|a| (a.step, a.worker)).collect();
                assert_eq!(ours, plain::assign(&mut self.waiting, &mut self.workers, now));
                self.compared += ours.len();
                self.is_comparing = !self.compares_once;
            }
            // The end of the batch: asking again would start a new one.
            self.starts.insert(0, Assignment { ticket: 0, step: 0, worker: 0 });
        }
        self.starts.pop().filter(|start| start.ticket != 0)
    }

    fn finished(&mut self, assignment: Assignment, now: u64) {
        self.ours.finished(assignment, now);
        self.workers.iter_mut().find(|w| w.number == assignment.worker).unwrap().running = None;
    }

    fn set_present(&mut self, number: u32, is_present: bool, now: u64) {
        self.ours.set_present(number, is_present, now);
        if is_present {
            self.workers.push(plain::Worker { number, pace: 1.0, running: None });
            return self.rank_workers();
        }
        let position = self.workers.iter().position(|worker| worker.number == number).unwrap();
        if self.workers.remove(position).running.is_some() {
            let step = self.steps[&number];
            self.waiting.extend([(step, self.work[step as usize])]);
        }
    }

    fn end(&mut self, now: u64) {
        self.ours.end(now);
    }
}

fn compare(
    seed: u64,
    shape: (usize, usize, f64),
    machines: Machines,
    compares_once: bool,
) -> usize {
    let mut buffer = Vec::new();
    let master = Compared {
        ours: dispatcher_in(&mut buffer, capacity(shape.0, shape.1), CycleSettings::default()),
        waiting: plain::Waiting::default(),
        workers: Vec::new(),
        work: Vec::new(),
        steps: BTreeMap::new(),
        starts: Vec::new(),
        is_comparing: false,
        compares_once,
        compared: 0,
    };
    let mut simulation = Simulation::new(master, shape.1);
    for cycle in cycles(seed, shape, machines).take(5) {
        simulation.run(&cycle);
    }
    simulation.master.compared
}

#[test]
fn up_to_79_steps_every_decision_is_the_plain_reference_s() {
    for seed in 0..400 {
        let mut random = Random(seed);
        let (steps, workers) = (1 + random.below(79) as usize, 1 + random.below(40) as usize);
        let shape = (steps, workers, random.pick(&[0.0, 0.5, 1.0, 2.0]));
        let machines = random.pick(&[Machines::Identical, Machines::Mixed, Machines::Churning]);
        assert!(compare(seed, shape, machines, false) >= 4 * steps);
    }
}

#[test]
fn the_first_plan_over_many_workers_is_the_plain_reference_s() {
    for (seed, workers) in [(1, 255), (2, 257), (3, 700)] {
        assert!(compare(seed, (2 * workers, workers, 0.4), Machines::Mixed, true) > workers);
    }
}

/// What the host knows by keeping its own books.
#[derive(Default)]
struct Books {
    cycle: u64,
    cycle_count: u64,
    waiting: BTreeSet<u32>,
    running: BTreeMap<u32, Assignment>,
    losses: BTreeMap<u32, u32>,
    /// By worker: its class, and the cycle it was told of once it has had its start-up message.
    present: BTreeMap<u32, (u32, Option<u64>)>,
    ceilings: BTreeMap<u32, u32>,
    issued: Vec<Assignment>,
}

const LOSSES_MAX: u32 = 2;

impl Books {
    fn is_outstanding(&self, step: u32) -> bool {
        self.waiting.contains(&step) || self.running.values().any(|run| run.step == step)
    }

    fn headcount(&self, class: u32) -> u32 {
        self.present.values().filter(|worker| worker.0 == class).count() as u32
    }

    fn ceiling(&self, class: u32) -> u32 {
        self.ceilings.get(&class).copied().unwrap_or(u32::MAX)
    }

    /// Makes one random call, with numbers up to one past the capacity, and checks its answer.
    fn call(
        &mut self,
        ours: &mut Dispatcher,
        size: DispatcherCapacity,
        rng: &mut Random,
        now: u64,
    ) {
        let [step, worker, class] =
            [size.steps, size.workers, size.classes].map(|n| rng.below(u64::from(n) + 1) as u32);
        let refusal = |causes: &[(bool, CycleError)]| causes.iter().find(|c| c.0).map(|c| c.1);
        let step_refusal = refusal(&[
            (step == size.steps, CycleError::StepOutOfRange),
            (self.is_outstanding(step), CycleError::StepOutstanding),
        ]);
        let bad_worker = (worker == size.workers, CycleError::WorkerOutOfRange);
        let bad_class = (class == size.classes, CycleError::ClassOutOfRange);
        let busy = (self.waiting.len() + self.running.len() > 0, CycleError::StepsOutstanding);
        match rng.below(20) {
            0..4 => {
                for step in step..(step + rng.pick(&[1, 1, 200])).min(size.steps) {
                    assert_eq!(ours.submit(step).is_err(), self.is_outstanding(step));
                    if !self.is_outstanding(step) {
                        self.waiting.insert(step);
                        self.losses.remove(&step);
                    }
                }
            }
            4 => assert_eq!(ours.forget(step).err(), step_refusal),
            5 | 6 => {
                let expected = refusal(&[
                    bad_class,
                    bad_worker,
                    (self.present.contains_key(&worker), CycleError::WorkerPresent),
                    (self.headcount(class) >= self.ceiling(class), CycleError::ClassFull),
                ]);
                assert_eq!(ours.join(worker, class, now).err(), expected);
                self.present.extend(expected.is_none().then_some((worker, (class, None))));
            }
            7 => {
                let absent = (self.present.remove(&worker).is_none(), CycleError::WorkerAbsent);
                let lost = ours.leave(worker, now);
                assert_eq!(lost.err(), refusal(&[bad_worker, absent]));
                let expected = self.running.remove(&worker).map(|Assignment { step, .. }| {
                    let losses = *self.losses.entry(step).and_modify(|n| *n += 1).or_insert(1);
                    self.waiting.extend((losses < LOSSES_MAX).then_some(step));
                    (step, losses, losses == LOSSES_MAX)
                });
                let lost = lost.ok().flatten();
                assert_eq!(lost.map(|lost| (lost.step, lost.losses, lost.is_abandoned)), expected);
            }
            8 => {
                let expected = refusal(&[(self.cycle != 0, CycleError::CycleOpen), busy]);
                assert_eq!(ours.begin_cycle(now), expected.map_or(Ok(self.cycle_count + 1), Err));
                if expected.is_none() {
                    self.cycle_count += 1;
                    self.cycle = self.cycle_count;
                }
            }
            9 => {
                let expected = refusal(&[(self.cycle == 0, CycleError::NoCycle), busy]);
                assert_eq!(ours.end_cycle(now).err(), expected);
                self.cycle = expected.map_or(0, |_| self.cycle);
            }
            10 => {
                let ceiling = rng.pick(&[0, 1, 3, 100, u32::MAX]);
                let answer = ours.set_ceiling(class, ceiling, rng.one_in(2));
                assert_eq!(answer.err(), refusal(&[bad_class]));
                self.ceilings.extend(answer.is_ok().then_some((class, ceiling)));
            }
            11 if rng.one_in(4) => {
                ours.cancel_waiting().unwrap();
                self.waiting.clear();
            }
            12 if !self.issued.is_empty() => self.report(ours, rng.pick(&self.issued), rng, now),
            _ => {
                let running: Vec<_> = self.running.values().copied().collect();
                if !running.is_empty() {
                    self.report(ours, rng.pick(&running), rng, now);
                }
            }
        }
    }

    fn report(&mut self, ours: &mut Dispatcher, run: Assignment, rng: &mut Random, now: u64) {
        let stands = self.running.get(&run.worker) == Some(&run);
        let duration = rng.pick(&[None, None, None, Some(0), Some(1000), Some(u64::MAX)]);
        let answer =
            if rng.one_in(8) { ours.fail(run, now) } else { ours.finish(run, duration, now) };
        assert_eq!(answer, Ok(stands));
        self.running.retain(|_, other| *other != run);
    }

    fn send_messages(&mut self, ours: &mut Dispatcher) {
        while let Some(message) = ours.next_message() {
            let told = &mut self.present.get_mut(&message.worker).unwrap().1;
            let (before, after) = match message.kind {
                WorkerMessageKind::Startup => (None, 0),
                WorkerMessageKind::BeginCycle => (Some(0), message.cycle),
                WorkerMessageKind::EndCycle => (Some(message.cycle), 0),
            };
            assert_eq!(told.replace(after), before);
        }
        assert!(self.present.values().all(|worker| worker.1 == Some(self.cycle)));
    }

    fn start_steps(&mut self, ours: &mut Dispatcher, now: u64) {
        while let Some(run) = ours.next_assignment(now).unwrap() {
            assert!(self.present.contains_key(&run.worker) && self.waiting.remove(&run.step));
            assert_eq!(self.running.insert(run.worker, run), None);
            self.issued.push(run);
        }
        let is_holding_back = !self.waiting.is_empty() && self.running.len() < self.present.len();
        assert!(!is_holding_back || !self.running.is_empty(), "all are idle while steps wait");
        assert_eq!(ours.review_at().map(|time| time > now), is_holding_back.then_some(true));
    }

    fn check(&self, ours: &mut Dispatcher, size: DispatcherCapacity) {
        let progress = ours.progress();
        let counts = [progress.waiting, progress.running, progress.idle].map(|n| n as usize);
        let idle = self.present.len() - self.running.len();
        assert_eq!(counts, [self.waiting.len(), self.running.len(), idle]);
        assert_eq!(progress.cycle, self.cycle);
        let mut wanted_total = 0;
        for class in 0..size.classes {
            let headcount = ours.headcount(class).unwrap();
            assert_eq!(headcount.present, self.headcount(class));
            assert!(headcount.wanted <= self.ceiling(class));
            wanted_total += headcount.wanted;
        }
        assert!(wanted_total <= size.steps);
        if let Some(worker) = ours.surplus_worker().unwrap() {
            assert!(self.present.contains_key(&worker) && !self.running.contains_key(&worker));
        }
        assert!(self.present.keys().all(|&worker| ours.speed(worker).unwrap().is_normal()));
        assert!(self.waiting.iter().filter_map(|&step| ours.work(step)).all(f32::is_normal));
    }
}

/// Runs random calls, and returns every assignment and event.
fn exercise(seed: u64, moves_house: bool) -> String {
    let mut rng = Random(seed);
    let size = DispatcherCapacity {
        steps: rng.pick(&[0, 1, 3, 10, 300]),
        workers: rng.pick(&[0, 1, 2, 5, 40]),
        classes: rng.pick(&[1, 3]),
        events: 4096,
    };
    let ordering = !rng.one_in(5);
    let losses_max = NonZeroU32::new(LOSSES_MAX);
    let settings = CycleSettings { ordering, losses_max, ..Default::default() };
    let (mut buffer, mut other_buffer) =
        (Vec::new(), vec![0xAA; Dispatcher::buffer_bytes(size) + 3]);
    let mut house = moves_house.then_some(&mut other_buffer[3..]);
    let mut ours = dispatcher_in(&mut buffer, size, settings);
    let (mut books, mut now) = (Books::default(), 0);
    for round in 0..1000 {
        now += rng.pick(&[0, 1, 1000, 1_000_000, 1 << 50]);
        books.call(&mut ours, size, &mut rng, now);
        if let Some(house) = house.take_if(|_| round == 500) {
            ours = ours.copy_into(house, size).unwrap();
        }
        if !rng.one_in(4) {
            books.send_messages(&mut ours);
            books.start_steps(&mut ours, now);
        }
        books.check(&mut ours, size);
    }
    format!("{:?} {:?}", books.issued, std::iter::from_fn(|| ours.next_event()).collect::<Vec<_>>())
}

#[test]
fn every_step_counts_once_and_every_misuse_is_refused() {
    (0..200).for_each(|seed| drop(exercise(seed, false)));
}

#[test]
fn a_copy_goes_on_as_the_original_would() {
    for seed in 0..40 {
        assert!(exercise(seed, true) == exercise(seed, false), "seed {seed}");
    }
}
