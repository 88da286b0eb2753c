//! A call is a cycle, and a decision one step: submitting it, dispatching it, recording it and
//! learning from it. The simulation's own event heap is included.

use schedlet::cycles::{CycleSettings, Dispatcher};

use super::{Case, Contest, in_turn};
use crate::cycles::plain::PlainMaster;
use crate::cycles::simulation::{Master, Simulation, capacity, dispatcher_in};
use crate::cycles::workload::{Machines, cycles};

/// Steps, workers and the deviation of log work.
type Shape = (usize, usize, f64);

pub(super) fn cases() -> Vec<Case> {
    let shapes = [
        ("100x16", (100, 16, 1.0)),
        ("3000x1000", (3000, 1000, 1.0)),
        // No one step decides the length of this cycle, so nearly every step needs a plan.
        ("3000x1000-narrow", (3000, 1000, 0.5)),
        ("100000x1000", (100_000, 1000, 1.0)),
    ];
    shapes.map(|(name, shape)| Case::new("cycles", name, move || contest(shape))).into()
}

fn contest(shape: Shape) -> Contest {
    let capacity = capacity(shape.0, shape.1);
    let ours = dispatcher_in(Box::leak(Box::default()), capacity, CycleSettings::default());
    let contest = Contest::of(Dispatcher::buffer_bytes(capacity), cycle(ours, shape));
    Contest { decisions: shape.0 as u64, ..contest.against(cycle(PlainMaster::default(), shape)) }
}

/// Runs the next cycle, after four to learn from.
fn cycle(master: impl Master, shape: Shape) -> impl FnMut() {
    let workload: &[_] = cycles(1, shape, Machines::Mixed).take(12).collect::<Vec<_>>().leak();
    let (mut next, mut simulation) = (in_turn(workload), Simulation::new(master, shape.1));
    let mut cycle = move || _ = simulation.run(next());
    (0..4).for_each(|_| cycle());
    cycle
}
