//! One situation each.

use schedlet::Error;
use schedlet::cycles::{
    Assignment, CycleError, CycleEventKind, CycleSettings, Dispatcher, DispatcherCapacity,
};
use schedlet_benches::cycles::simulation::{Master, Simulation, capacity, dispatcher_in};
use schedlet_benches::cycles::workload::Cycle;

const SECOND: u64 = 1_000_000_000;

/// A dispatcher that has seen ten such cycles, and the time.
fn trained<'a>(buffer: &'a mut Vec<u8>, work: &[f64], speeds: &[f64]) -> (Dispatcher<'a>, u64) {
    let size = DispatcherCapacity { classes: 2, ..capacity(64, 32) };
    let ours = dispatcher_in(buffer, size, CycleSettings::default());
    let mut simulation = Simulation::new(ours, speeds.len());
    for _ in 0..10 {
        simulation.run(&Cycle::new(work, speeds));
    }
    (simulation.master, simulation.now)
}

fn start_all(ours: &mut Dispatcher, now: u64) -> Vec<Assignment> {
    std::iter::from_fn(|| ours.assign(now)).collect()
}

fn pairs(assignments: &[Assignment]) -> Vec<(u32, u32)> {
    assignments.iter().map(|assignment| (assignment.step, assignment.worker)).collect()
}

/// The order in which a lone worker gets these steps.
fn order(ours: &mut Dispatcher, steps: &[u32], now: u64) -> Vec<u32> {
    steps.iter().for_each(|&step| ours.submit(step).unwrap());
    let run = || ours.assign(now).inspect(|&run| assert!(ours.fail(run, now).unwrap()));
    std::iter::from_fn(run).map(|assignment| assignment.step).collect()
}

#[test]
fn a_slow_worker_waits_for_a_fast_one_until_that_is_badly_late() {
    let mut buffer = Vec::new();
    let (mut ours, start) = trained(&mut buffer, &[8.0, 6.0, 1.0], &[1.0, 4.0]);
    ours.begin(2, start);
    assert_eq!(pairs(&start_all(&mut ours, start)), [(0, 1)]);
    let mut reviews = 0;
    let (now, rescue) = loop {
        let now = ours.review_at().unwrap();
        reviews += 1;
        if let Some(assignment) = ours.assign(now) {
            break (now, assignment);
        }
    };
    assert_eq!(pairs(&[rescue]), [(1, 0)]);
    assert!(reviews <= 6 && now - start < 20 * SECOND);
    assert_eq!(ours.review_at(), None);
}

#[test]
fn an_unseen_step_is_of_mean_work_and_a_forgotten_one_is_unseen() {
    let mut buffer = Vec::new();
    let (mut ours, now) = trained(&mut buffer, &[1.0, 9.0, 2.0], &[1.0]);
    assert_eq!(order(&mut ours, &[0, 1, 2, 7], now), [1, 7, 2, 0]);
    ours.forget(0).unwrap();
    assert_eq!(order(&mut ours, &[0, 1, 2], now), [1, 0, 2]);
}

#[test]
fn without_ordering_steps_go_in_the_order_of_submission() {
    let mut buffer = Vec::new();
    let settings = CycleSettings { ordering: false, ..Default::default() };
    let mut simulation = Simulation::new(dispatcher_in(&mut buffer, capacity(3, 1), settings), 1);
    simulation.run(&Cycle::new(&[1.0, 9.0, 2.0], &[1.0]));
    assert_eq!(order(&mut simulation.master, &[2, 0, 1], simulation.now), [2, 0, 1]);
}

#[test]
fn a_new_worker_is_of_mean_speed_and_a_returning_one_keeps_its_own() {
    let mut buffer = Vec::new();
    let (mut ours, now) = trained(&mut buffer, &[5.0, 4.0, 3.0, 2.0, 2.0, 1.0, 1.0], &[1.0, 3.0]);
    ours.leave(1, now).unwrap();
    ours.join(1, 0, now).unwrap();
    ours.join(9, 0, now).unwrap();
    let ratio = |worker| ours.speed(worker).unwrap() / ours.speed(0).unwrap();
    assert!((ratio(1) - 3.0).abs() < 0.1 && (ratio(9) - 2.0).abs() < 0.1);
    assert_eq!(ours.speed(5), None);
}

#[test]
fn without_cycles_it_still_learns_and_no_step_starves() {
    let mut buffer = Vec::new();
    let mut ours = dispatcher_in(&mut buffer, capacity(3, 1), CycleSettings::default());
    ours.join(0, 0, 0).unwrap();
    (0..3).for_each(|step| ours.submit(step).unwrap());
    let (mut now, mut runs) = (0, [0; 3]);
    for _ in 0..60 {
        let run = ours.assign(now).unwrap();
        now += [1000, 50_000, 90_000][run.step as usize];
        ours.finished(run, now);
        ours.submit(run.step).unwrap();
        runs[run.step as usize] += 1;
    }
    assert!(runs[0] >= 10, "{runs:?}");
    assert!((ours.work(2).unwrap() / ours.work(0).unwrap() - 90.0).abs() < 0.1);
}

#[test]
fn the_estimate_fills_the_faster_class_first_and_retires_the_slowest() {
    let mut buffer = Vec::new();
    let size = DispatcherCapacity { classes: 2, ..capacity(13, 8) };
    let mut simulation = Simulation::new(dispatcher_in(&mut buffer, size, Default::default()), 8);
    simulation.master.leave(7, 0).unwrap();
    simulation.master.set_ceiling(1, 2, false).unwrap();
    simulation.master.join(7, 1, 0).unwrap();
    let work = [4.0, 1.0, 1.2, 0.8, 1.0, 1.1, 0.9, 1.0, 0.5, 0.5, 0.4, 0.3, 0.3];
    for _ in 0..10 {
        simulation.run(&Cycle::new(&work, &[0.5, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0]));
    }
    // Work 13 in the 2 seconds of the largest step takes speed 6.5: two fast and three slow.
    let ours = &mut simulation.master;
    assert_eq!([0, 1].map(|class| ours.headcount(class).unwrap().wanted), [3, 2]);
    assert_eq!(ours.surplus_worker(), Ok(Some(0)));
    ours.set_ceiling(0, 100, true).unwrap();
    assert_eq!(ours.headcount(0).unwrap().wanted, 13);
}

#[test]
fn the_estimate_does_not_flap_at_a_boundary() {
    let mut buffer = Vec::new();
    let (mut ours, now) = trained(&mut buffer, &[4.0, 2.0, 2.0], &[1.0]);
    let mut wanted_after = |last: f64, cycles: u64, from: u64| {
        for now in (from..from + cycles).map(|cycle| now + cycle) {
            ours.begin(3, now);
            while let Some(run) = ours.assign(now) {
                let seconds = [4.0, 2.0, last][run.step as usize];
                ours.finish(run, Some((seconds * 1e9) as u64), now).unwrap();
            }
            ours.end(now);
        }
        ours.headcount(0).unwrap().wanted
    };
    let counts = [(2.3, 0), (2.8, 10), (2.1, 20), (1.6, 30)].map(|(w, t)| wanted_after(w, 10, t));
    assert_eq!(counts, [2, 3, 3, 2]);
}

#[test]
fn a_full_log_drops_its_oldest_events_and_survives_growth() {
    let (mut buffer, size) = (Vec::new(), DispatcherCapacity { events: 3, ..capacity(1, 1) });
    let mut ours = dispatcher_in(&mut buffer, size, CycleSettings::default());
    ours.join(0, 0, 1).unwrap();
    ours.begin(1, 2);
    ours.assign(3).unwrap();
    ours.leave(0, 4).unwrap();
    let larger = DispatcherCapacity { events: 5, ..capacity(9, 70) };
    let mut other_buffer = vec![0; Dispatcher::buffer_bytes(larger)];
    let mut copy = ours.copy_into(&mut other_buffer, larger).unwrap();
    let events: Vec<_> = std::iter::from_fn(|| copy.next_event())
        .map(|e| (e.sequence, e.time_ticks, e.kind))
        .collect();
    use CycleEventKind::{Left, Lost, Started};
    assert_eq!(events, [(2, 3, Started), (3, 4, Lost), (4, 4, Left)]);
    copy.join(69, 0, 5).unwrap();
    assert_eq!(pairs(&start_all(&mut copy, 5)), [(0, 69)]);
}

#[test]
fn short_buffers_shrinking_and_going_back_in_time_are_refused() {
    let mut buffer = Vec::new();
    let (mut ours, now) = trained(&mut buffer, &[1.0], &[1.0]);
    assert_eq!(ours.begin_cycle(now - 1), Err(CycleError::TimeWentBack));
    assert_eq!(ours.progress().cycle, 0);
    let mut other = vec![0; 1 << 16];
    assert_eq!(ours.copy_into(&mut other, capacity(3, 3)).err(), Some(Error::BufferTooSmall));
    let huge = DispatcherCapacity { steps: !0, workers: !0, classes: !0, events: !0 };
    assert_eq!(ours.copy_into(&mut other, huge).err(), Some(Error::BufferTooSmall));
}
