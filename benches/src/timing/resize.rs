//! A call is a reading and a check that has its turn, with any change that it accepts completed.

use std::hint::black_box;

use schedlet::resize::{
    BuiltinPolicy, ResizePolicyKind, ResizePolicySettings, ResizeRequest, Resizer, ResizerSettings,
};

use super::{Case, Contest, in_turn};
use crate::random::Random;
use crate::resize::plain::{self, Policy};

pub(super) fn cases() -> Vec<Case> {
    let efficiency =
        || Policy::Efficiency { min: 1, max: 64, target: 800, sensitivity: 15, reading: None };
    let round = || Policy::Round { min: 1, max: 64, stride: 2 };
    vec![
        Case::new("resize", "check", move || {
            kernel(ResizePolicyKind::Efficiency, 64).against(plain(efficiency()))
        }),
        Case::new("resize", "round", move || {
            kernel(ResizePolicyKind::Round, 64).against(plain(round()))
        }),
        Case::new("resize", "damped", || kernel(ResizePolicyKind::Damped, 4096)).alone(),
    ]
}

/// Readings around the target, so that stays, expands and shrinks come in no order.
fn readings() -> impl FnMut() -> i32 {
    let mut random = Random(1);
    in_turn((0..4096).map(move |_| 650 + random.below(301) as i32))
}

fn kernel(kind: ResizePolicyKind, max_nodes: i32) -> Contest {
    let settings = ResizePolicySettings { max_nodes: Some(max_nodes), ..Default::default() };
    let mut policy = BuiltinPolicy::new(kind, &settings).unwrap();
    let (mut job, mut reading) =
        (Resizer::new(8, &ResizerSettings::default()).unwrap(), readings());
    Contest::of(size_of_val(&job) + size_of_val(&policy), move || {
        policy.observe_efficiency(job.nodes(), Some(reading())).unwrap();
        let decision = job.check(black_box(ResizeRequest::UsePolicy), &mut policy, 0).unwrap();
        if decision.is_change() {
            job.complete(decision.nodes, 0, 0).unwrap();
        }
        decision.outcome
    })
}

fn plain(mut policy: Policy) -> impl FnMut() {
    let (mut job, mut next_reading) = (plain::Resizer::new(8), readings());
    move || {
        if let Policy::Efficiency { reading, .. } = &mut policy {
            *reading = Some(next_reading().into());
        }
        let (_, nodes, _) = job.check(black_box(ResizeRequest::UsePolicy), &policy, 0);
        job.complete(nodes, 0);
    }
}
