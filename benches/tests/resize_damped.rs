//! What the damped policy must achieve, on seeded curves of efficiency against size.

use schedlet::resize::{BuiltinPolicy, ResizePolicyKind, ResizePolicySettings};
use schedlet_benches::random::Random;
use schedlet_benches::resize::scaling::{changes, efficiency_milli, sizes};

const MAX_NODES: i32 = 4096;

fn policy(kind: ResizePolicyKind) -> BuiltinPolicy<'static> {
    let settings = ResizePolicySettings { max_nodes: Some(MAX_NODES), ..Default::default() };
    BuiltinPolicy::new(kind, &settings).unwrap()
}

fn damped(nodes: i32, steps: usize, reading: impl FnMut(usize, i32) -> i32) -> Vec<i32> {
    sizes(policy(ResizePolicyKind::Damped), nodes, steps, reading)
}

fn any_size(random: &mut Random) -> i32 {
    let bound = 2 << random.below(10);
    1 + random.below(bound) as i32
}

/// Within the band or, where the curve jumps over it, at the last size above.
fn is_right(nodes: i32, curve: impl Fn(i32) -> i32) -> bool {
    (775..=825).contains(&curve(nodes)) || (curve(nodes) > 825 && curve(nodes + 1) < 775)
}

#[test]
fn it_settles_where_the_plain_policy_swings() {
    let cliff = |_, nodes| if nodes <= 12 { 950 } else { 550 };
    let plain = sizes(policy(ResizePolicyKind::Efficiency), 2, 1000, cliff);
    assert!(changes(&plain[100..]) > 800);
    assert_eq!(damped(2, 1000, cliff)[100..], [12; 900]);
}

#[test]
fn it_finds_the_right_size_on_any_falling_curve() {
    for seed in 0..2000 {
        let random = &mut Random(seed);
        let (knee, steepness) = (any_size(random), random.pick(&[1, 2, 4, 50]));
        let curve = |nodes| efficiency_milli(nodes, knee, steepness);
        let run = damped(any_size(random), 400, |_, nodes| curve(nodes));
        assert_eq!(changes(&run[200..]), 0, "seed {seed}");
        assert!(is_right(run[399], curve), "seed {seed}: {} nodes for {knee}", run[399]);
    }
}

#[test]
fn it_settles_even_on_a_curve_of_random_numbers() {
    for seed in 0..2000 {
        let lowest = 300 + seed % 450;
        let curve =
            |_, nodes| (lowest + Random(seed << 32 | nodes as u64).below(1001 - lowest)) as i32;
        let run = damped(any_size(&mut Random(seed)), 2000, curve);
        assert_eq!(changes(&run[1500..]), 0, "seed {seed}");
    }
}

#[test]
fn noise_and_stray_readings_hardly_move_it() {
    let mut late_changes = 0;
    for seed in 0..300 {
        let random = &mut Random(seed);
        let (knee, steepness) = (any_size(random), random.pick(&[1, 2, 4]));
        let run = damped(any_size(random), 2000, |_, nodes| match random.one_in(100) {
            true => 100,
            false => efficiency_milli(nodes, knee, steepness) + random.below(61) as i32 - 30,
        });
        late_changes += changes(&run[1000..]);
        let efficiency = efficiency_milli(run[1999], knee, steepness);
        assert!(run[1999].abs_diff(knee) <= 1 || (760..=840).contains(&efficiency), "seed {seed}");
    }
    assert!(late_changes < 300, "{late_changes} changes in 300,000 readings");
}

/// The second phase starts at any moment, also in the middle of a search.
#[test]
fn it_follows_the_job_into_a_new_phase() {
    for seed in 0..3000 {
        let random = &mut Random(seed);
        let (knees, steepness) = ([any_size(random), any_size(random)], random.pick(&[1, 2, 4]));
        let switch = random.below(300) as usize;
        let curve =
            |step, nodes| efficiency_milli(nodes, knees[usize::from(step >= switch)], steepness);
        let run = damped(any_size(random), 800, curve);
        assert_eq!(changes(&run[600..]), 0, "seed {seed}");
        let found = is_right(run[799], |nodes| curve(799, nodes));
        assert!(found, "seed {seed}: {} nodes for {knees:?}", run[799]);
    }
}
