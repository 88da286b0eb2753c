//! A simulated job whose efficiency depends on its size.

use schedlet::resize::{BuiltinPolicy, ResizeRequest, Resizer, ResizerSettings};

/// The efficiency, in thousandths, of a job that has 800 at `knee` nodes and whose overhead grows
/// as its size to the power `steepness`.
pub fn efficiency_milli(nodes: i32, knee: i32, steepness: i32) -> i32 {
    (1000.0 / (1.0 + 0.25 * (f64::from(nodes) / f64::from(knee)).powi(steepness))).round() as i32
}

/// The job's size in each of `steps` iterations, when every change is granted at once.
/// `reading` gives the efficiency at a step and a size.
pub fn sizes(
    mut policy: BuiltinPolicy<'_>,
    nodes: i32,
    steps: usize,
    mut reading: impl FnMut(usize, i32) -> i32,
) -> Vec<i32> {
    let mut job = Resizer::new(nodes, &ResizerSettings::default()).expect("a valid size");
    let iterate = |step| {
        let nodes = job.nodes();
        let milli = reading(step, nodes).clamp(0, 1000);
        policy.observe_efficiency(nodes, Some(milli)).expect("a valid reading");
        let decision = job.check(ResizeRequest::UsePolicy, &mut policy, 0).expect("a built-in");
        if decision.is_change() {
            job.complete(decision.nodes, 0, 0).expect("a full grant");
        }
        nodes
    };
    (0..steps).map(iterate).collect()
}

/// How often the size changed.
pub fn changes(sizes: &[i32]) -> usize {
    sizes.windows(2).filter(|pair| pair[0] != pair[1]).count()
}
