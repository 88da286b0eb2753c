//! How short the cycles are, how well the pool is sized, and how fast change is followed.
//! `--nocapture` prints the figures.

use std::ops::RangeInclusive;

use schedlet::cycles::{CycleSettings, Dispatcher};
use schedlet_benches::cycles::plain::PlainMaster;
use schedlet_benches::cycles::simulation::{Simulation, capacity, dispatcher_in};
use schedlet_benches::cycles::workload::Machines::{self, Churning, Identical, Mixed};
use schedlet_benches::cycles::workload::{Cycle, cycles};

const SEEDS: [RangeInclusive<u64>; 2] = [1..=30, 101..=130];

type Shape = (usize, usize, f64);

fn simulation(buffer: &mut Vec<u8>, shape: Shape, ordering: bool) -> Simulation<Dispatcher<'_>> {
    let settings = CycleSettings { ordering, ..Default::default() };
    Simulation::new(dispatcher_in(buffer, capacity(shape.0, shape.1), settings), shape.1)
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn score(seeds: RangeInclusive<u64>, shape: Shape, machines: Machines, ordering: bool) -> f64 {
    mean(seeds.map(|seed| {
        simulation(&mut Vec::new(), shape, ordering).score(cycles(seed, shape, machines))
    }))
}

#[test]
fn the_workload_is_the_documented_one() {
    let first = cycles(1, (64, 8, 1.0), Mixed).next().unwrap();
    let got = [&first.speeds[..3], &first.work[..3], &[first.bound()]].concat();
    let expected = [3.142857, 2.285714, 1.0, 0.853584, 0.994348, 1.024278, 6.421956];
    assert!(
        got.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-6),
        "{got:?}"
    );
}

#[test]
fn cycles_end_close_to_their_lower_bound() {
    let targets = [
        ((64, 8, 1.0), [1.01, 1.01, 1.06]),
        ((100, 16, 1.0), [1.01, 1.01, 1.08]),
        ((48, 16, 0.5), [1.05, 1.07, 1.14]),
    ];
    let mut misses = Vec::new();
    for (shape, targets) in targets {
        for (machines, target) in [Identical, Mixed, Churning].into_iter().zip(targets) {
            let scores = SEEDS.map(|seeds| score(seeds, shape, machines, true));
            let first_come = score(1..=30, shape, machines, false);
            println!("{shape:?} {machines:?}: {scores:.4?}, first come {first_come:.3}");
            assert!(first_come > 1.2);
            misses.extend(scores.into_iter().filter(|&score| score > target));
        }
    }
    assert_eq!(misses, [0.0; 0]);
}

/// Large plans outlive some results, where the reference plans afresh after each.
#[test]
fn reusing_large_plans_costs_little() {
    for (shape, machines) in [((600, 200, 0.5), Mixed), ((900, 100, 0.5), Churning)] {
        let ours = score(1..=3, shape, machines, true);
        let plain = mean((1..=3).map(|seed| {
            Simulation::new(PlainMaster::default(), shape.1).score(cycles(seed, shape, machines))
        }));
        println!("{shape:?} {machines:?}: {ours:.4}, plain {plain:.4}");
        assert!(ours < plain + 0.01);
    }
}

/// After four cycles on 32 workers the surplus ones retire, and eight more cycles are scored.
#[test]
fn the_recommended_workers_are_busy_and_nearly_as_fast_as_all() {
    let shape = (64, 32, 1.0);
    for (machines, seeds) in [Identical, Mixed].into_iter().flat_map(|m| SEEDS.map(|s| (m, s))) {
        let mut rows = Vec::new();
        for seed in seeds.clone() {
            let (mut buffer, mut other_buffer) = (Vec::new(), Vec::new());
            let mut few = simulation(&mut buffer, shape, true);
            let mut all = simulation(&mut other_buffer, shape, true);
            few.master.set_ceiling(0, 32, false).unwrap();
            let mut kept: Vec<u32> = (0..32).collect();
            for (number, cycle) in cycles(seed, shape, machines).take(12).enumerate() {
                while let Some(worker) =
                    few.master.surplus_worker().unwrap().filter(|_| number == 4)
                {
                    few.master.leave(worker, few.now).unwrap();
                    kept.retain(|&other| other != worker);
                }
                let (length, length_with_all) = (few.run(&cycle), all.run(&cycle));
                let speed: f64 = kept.iter().map(|&worker| cycle.speeds[worker as usize]).sum();
                let efficiency = cycle.work.iter().sum::<f64>() / (length * speed);
                if number >= 4 {
                    rows.push([kept.len() as f64, length / length_with_all, efficiency]);
                }
            }
        }
        let [count, slowdown, efficiency] = [0, 1, 2].map(|i| mean(rows.iter().map(|row| row[i])));
        println!("{machines:?} {seeds:?}: {count:.1} workers, {slowdown:.3}, {efficiency:.3}");
        assert!(slowdown <= 1.04 && efficiency >= 0.91);
    }
}

/// The mean length over bound of each of 16 cycles, which `change` alters by their number.
fn ratios_under(change: impl Fn(usize, &mut Cycle)) -> Vec<f64> {
    let shape = (64, 8, 1.0);
    let mut ratios = vec![0.0; 16];
    for seed in 1..=20 {
        let mut buffer = Vec::new();
        let mut simulation = simulation(&mut buffer, shape, true);
        for (number, mut cycle) in cycles(seed, shape, Mixed).take(16).enumerate() {
            change(number, &mut cycle);
            ratios[number] += simulation.run(&cycle) / cycle.bound() / 20.0;
        }
    }
    println!("{ratios:.3?}");
    ratios
}

#[test]
fn a_sudden_change_of_work_costs_one_cycle() {
    let ratios = ratios_under(|number, cycle| {
        if number >= 8 {
            cycle.work.reverse();
        }
    });
    assert!(ratios[8] > 1.2 && ratios[9..].iter().all(|&ratio| ratio < 1.05));
}

#[test]
fn a_sudden_change_of_speed_costs_two_cycles_at_most() {
    let ratios = ratios_under(|number, cycle| {
        if number >= 8 {
            cycle.speeds.iter_mut().filter(|speed| **speed == 4.0).for_each(|speed| *speed = 0.5);
        }
    });
    assert!(ratios[8] > 1.2 && ratios[10..].iter().all(|&ratio| ratio < 1.05));
}

#[test]
fn steady_drift_is_followed() {
    let ratios = ratios_under(|number, cycle| {
        cycle.work.iter_mut().step_by(2).for_each(|work| *work *= 1.05f64.powi(number as i32));
    });
    assert!(ratios[4..].iter().all(|&ratio| ratio < 1.03));
}

#[test]
fn small_cases_reach_their_known_lengths() {
    let cases: [(&[f64], &[f64], f64); 4] = [
        (&[1.0, 1.0, 1.0, 1.0, 4.0], &[1.0, 1.0], 4.0),
        (&[8.0, 4.0, 2.0, 2.0], &[1.0, 4.0], 3.5),
        (&[8.0, 1.0], &[1.0, 4.0], 2.0),
        (&[0.0, 0.0, 3.0], &[1.0, 1.0], 3.0),
    ];
    for (work, speeds, expected) in cases {
        let mut buffer = Vec::new();
        let mut simulation = simulation(&mut buffer, (work.len(), speeds.len(), 0.0), true);
        let lengths = [(); 12].map(|()| simulation.run(&Cycle::new(work, speeds)));
        assert!(lengths[4..].iter().all(|&length| length <= expected + 1e-6), "{lengths:?}");
    }
}

/// With as many equal steps as workers, one that is ten times slower is best left out.
#[test]
fn a_worker_that_was_too_slow_to_use_is_tried_again_but_seldom() {
    let lengths = |recovery: usize| {
        let mut buffer = Vec::new();
        let mut simulation = simulation(&mut buffer, (4, 4, 0.0), true);
        let speed = |number| if (6..recovery).contains(&number) { 0.1 } else { 1.0 };
        let cycles = (0..200).map(|number| Cycle::new(&[1.0; 4], &[speed(number), 1.0, 1.0, 1.0]));
        cycles.map(|cycle| simulation.run(&cycle)).collect::<Vec<_>>()
    };
    let (recovered, still_slow) = (lengths(12), lengths(200));
    assert!(recovered[35..].iter().all(|&length| length == 1.0), "{recovered:?}");
    let trials = still_slow[12..].iter().filter(|&&length| length > 2.0).count();
    assert!((1..=3).contains(&trials), "{still_slow:?}");
}

/// When every cycle's work is drawn afresh, there is nothing to learn about the steps.
#[test]
fn a_history_that_means_nothing_costs_little() {
    for shape in [(8, 8, 1.0), (16, 8, 1.0), (64, 8, 1.0), (16, 8, 2.0)] {
        let [ordered, first_come] = [true, false].map(|ordering| {
            mean((0..100).map(|seed| {
                let afresh = (100 * seed..).flat_map(|seed| cycles(seed, shape, Identical).next());
                simulation(&mut Vec::new(), shape, ordering).score(afresh)
            }))
        });
        println!("{shape:?}: {ordered:.3}, first come {first_come:.3}");
        assert!(ordered < 1.05 * first_come);
    }
}
