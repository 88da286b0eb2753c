//! The resizer against the plain reference and against extreme input, over seeded runs of calls.

use schedlet::resize::*;
use schedlet_benches::random::Random;
use schedlet_benches::resize::plain;

const KINDS: [ResizePolicyKind; 5] = {
    use ResizePolicyKind::*;
    [Round, List, Efficiency, QueuePressure, Damped]
};

fn between(random: &mut Random, low: i32, high: i32) -> i32 {
    low + random.below((high - low + 1) as u64) as i32
}

fn any_request(random: &mut Random) -> ResizeRequest {
    ResizeRequest::from_repr(random.below(6) as u32).unwrap_or(ResizeRequest::UsePolicy)
}

fn any_next(random: &mut Random) -> ResizeNext {
    ResizeNext::from_repr(random.below(5) as u32).unwrap()
}

fn twin_resizers(random: &mut Random) -> (Resizer, plain::Resizer) {
    let mut twin = plain::Resizer::new(between(random, 1, 20).into());
    twin.processes += random.below(30) as i64;
    twin.changes = random.below(20) as usize;
    twin.nodes_in_expand = between(random, 1, 3).into();
    twin.nodes_in_shrink = between(random, 1, 5).into();
    twin.processes_per_node = between(random, 1, 4).into();
    twin.inhibitor = random.pick(&[0, 0, 1, 3]);
    twin.interval = random.pick(&[0, 0, 4]);
    twin.cost_factor = random.pick(&[0, 0, 3]);
    let settings = ResizerSettings {
        processes: Some(twin.processes as i32),
        reconfig_count: twin.changes as u32,
        inhibitor: Some(twin.inhibitor as i32),
        nodes_in_expand: Some(twin.nodes_in_expand as i32),
        nodes_in_shrink: Some(twin.nodes_in_shrink as i32),
        processes_per_node: Some(twin.processes_per_node as i32),
        interval_ticks: twin.interval,
        cost_factor: twin.cost_factor as u16,
    };
    (Resizer::new(twin.nodes as i32, &settings).unwrap(), twin)
}

fn twin_policies(random: &mut Random, nodes: i32) -> (BuiltinPolicy<'static>, plain::Policy) {
    const SIZES: &[i32] = &[3, 9, 1, 30, 4];
    let [min, room, stride, target, sensitivity, waiting, idle] =
        [(1, 8), (0, 40), (1, 4), (0, 1000), (0, 40), (0, 20), (0, 20)]
            .map(|(low, high)| between(random, low, high));
    let reading = (!random.one_in(8)).then(|| between(random, 0, 1000));
    let kind = random.pick(&KINDS[..4]);
    let settings = ResizePolicySettings {
        min_nodes: Some(min),
        max_nodes: Some(min + room),
        stride: Some(stride),
        target_milli: Some(target),
        sensitivity: Some(sensitivity),
        sizes: Some(SIZES),
        ..Default::default()
    };
    let mut policy = BuiltinPolicy::new(kind, &settings).unwrap();
    policy.observe_efficiency(nodes, reading).unwrap();
    policy.observe_queue(nodes, waiting, idle).unwrap();
    let [min, max, stride, target, sensitivity, waiting, idle] =
        [min, min + room, stride, target, sensitivity, waiting, idle].map(i64::from);
    let reading = reading.map(i64::from);
    let twin = match kind {
        ResizePolicyKind::Round => plain::Policy::Round { min, max, stride },
        ResizePolicyKind::List => plain::Policy::List(SIZES.iter().map(|&n| n.into()).collect()),
        ResizePolicyKind::QueuePressure => plain::Policy::QueuePressure { min, max, waiting, idle },
        _ => plain::Policy::Efficiency { min, max, target, sensitivity, reading },
    };
    (policy, twin)
}

#[test]
fn every_call_agrees_with_the_plain_reference() {
    let mut outcomes = [0; 6];
    for seed in 0..2000 {
        let random = &mut Random(seed);
        let (mut job, mut twin) = twin_resizers(random);
        let mut now = 0;
        for _ in 0..200 {
            now += random.below(4);
            let amount = between(random, 0, 12);
            let (ours, theirs) = match random.below(10) {
                0 | 1 => {
                    let which = any_next(random);
                    (job.set_next(which, amount), twin.set_next(which, amount.into()))
                }
                2 => (job.complete(amount, 0, now), twin.complete(amount.into(), now)),
                3 | 4 => {
                    let all = job.pending().map_or(0, |change| change.nodes);
                    (job.complete(all, 0, now), twin.complete(all.into(), now))
                }
                5 if amount < 6 => (job.fail(now), twin.fail(now)),
                5 => (job.cancel(), twin.cancel()),
                _ => {
                    let (mut policy, twin_policy) = twin_policies(random, job.nodes());
                    let request = any_request(random);
                    let decision = job.check(request, &mut policy, now).unwrap();
                    let counted = |size| i64::from(size) * i64::from(decision.is_change());
                    let ours =
                        (decision.outcome, counted(decision.nodes), counted(decision.processes));
                    assert_eq!(ours, twin.check(request, &twin_policy, now), "seed {seed}");
                    outcomes[decision.outcome as usize] += 1;
                    continue;
                }
            };
            let ResizeContext { nodes, processes, reconfig_count, .. } = job.context();
            assert_eq!(
                (ours.is_ok(), nodes.into(), processes.into(), reconfig_count as usize),
                (theirs, twin.nodes, twin.processes, twin.changes),
                "seed {seed}"
            );
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

struct Says(ResizeSuggestion);

impl ResizePolicy for Says {
    fn run(&self, _: &ResizeContext) -> Result<ResizeSuggestion, ResizeError> {
        Ok(self.0)
    }
}

fn extreme(random: &mut Random) -> i32 {
    random.pick(&[
        i32::MIN,
        -1,
        0,
        1,
        1,
        2,
        3,
        999,
        1000,
        1_000_000,
        1 << 30,
        i32::MAX - 1,
        i32::MAX,
    ])
}

/// With one bit flipped, as in a damaged checkpoint.
fn damaged<const LEN: usize>(random: &mut Random, mut bytes: [u8; LEN]) -> [u8; LEN] {
    bytes[random.below(LEN as u64) as usize] ^= 1 << random.below(8);
    bytes
}

/// Overflow checks are on, so any wrapped sum fails this too.
#[test]
fn extreme_input_leaves_a_valid_job_and_a_failed_call_changes_nothing() {
    for seed in 0..3000 {
        let random = &mut Random(seed);
        let (mut job, _) = twin_resizers(random);
        let settings = ResizePolicySettings {
            max_nodes: Some(extreme(random).max(1)),
            stride: Some(extreme(random).max(1)),
            target_milli: Some(random.pick(&[0, 1, 800, 1000])),
            sensitivity: Some(random.pick(&[0, 1_000_000])),
            cooldown: Some(random.pick(&[1, 1, i32::MAX])),
            ..Default::default()
        };
        let mut policy = BuiltinPolicy::new(random.pick(&KINDS), &settings).unwrap();
        for _ in 0..200 {
            let before = (job, policy);
            let [a, b] = [extreme(random), extreme(random)];
            let now = random.pick(&[0, 100, u64::MAX]);
            let operation = ResizeOperation::from_repr(random.below(3) as u32).unwrap();
            let said =
                ResizeSuggestion { operation, nodes: a, processes: b, ..ResizeSuggestion::stay() };
            let result = match random.below(10) {
                0 => job.set_next(any_next(random), a),
                1 => job.set_size(a, b),
                2 => job.complete(a, b, now),
                3 => job.complete(job.pending().map_or(0, |change| change.nodes), 0, now),
                4 => policy.observe_efficiency(job.nodes(), Some(a)),
                5 => policy.observe_queue(job.nodes(), a, b),
                6 => job.check(any_request(random), &mut Says(said), now).map(drop),
                7 => Resizer::restore(&damaged(random, job.save())).map(|restored| job = restored),
                8 => policy.restore(&damaged(random, policy.save())),
                _ => job.check(any_request(random), &mut policy, now).map(drop),
            };
            assert!(result.is_ok() || (job, policy) == before, "seed {seed}");
            assert!((1..=job.context().processes).contains(&job.nodes()), "seed {seed}");

            let mut reborn = before.1;
            reborn.restore(&policy.save()).unwrap();
            assert_eq!((Resizer::restore(&job.save()), reborn), (Ok(job), policy), "seed {seed}");
        }
    }
}

#[test]
fn each_rejection_gives_its_reason() {
    use ResizeOperation::{Expand, Shrink};
    use ResizeReason::*;
    let settings = ResizerSettings { processes: Some(8), ..Default::default() };
    for (operation, nodes, processes, reason) in [
        (Expand, 0, 0, Nothing),
        (Expand, 0, 2, Nothing),
        (Expand, -2, 0, Negative),
        (Expand, 1, -1, Negative),
        (Expand, 3, 2, EmptyNode),
        (Expand, i32::MAX - 7, 0, TooLarge),
        (Shrink, 0, 0, Nothing),
        (Shrink, -2, 0, Negative),
        (Shrink, 4, 0, AllNodes),
        (Shrink, 1, 8, AllProcesses),
        (Shrink, 1, 6, EmptyNode),
    ] {
        let mut job = Resizer::new(4, &settings).unwrap();
        let mut policy = Says(ResizeSuggestion { operation, nodes, processes, reason: Policy });
        let decision = job.check(ResizeRequest::UsePolicy, &mut policy, 0).unwrap();
        assert_eq!((decision.outcome, decision.reason), (ResizeOutcome::Rejected, reason));
        assert_eq!((decision.nodes, job.pending()), (nodes, None));
    }
}
