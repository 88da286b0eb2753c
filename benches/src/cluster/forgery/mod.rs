//! Snapshots that were changed and then given a right checksum. Each must be refused, or else load
//! as a cluster that works like any other.

mod soundness;
mod tree;

use schedlet::{Error, Snapshot};

pub use self::soundness::check_soundness;
pub use self::tree::{Item, seal};
use super::simulation::{Dice, Tally, snapshots_of, topology};
use super::{Kernel, Memory};
use crate::random::Random;

/// Larger snapshots take long, and have no more sorts of field.
const ORIGINAL_BYTES_MAX: usize = 12_000;

/// Sound snapshots to forge, from the first seeds of both simulations.
pub fn originals(seeds: u64) -> Vec<Vec<u8>> {
    let with_topology =
        |seed| topology::run(Dice::Seeded(Random(seed)), false, &mut Tally::new()).1;
    let runs = (0..seeds).flat_map(|seed| [snapshots_of(seed), with_topology(seed)]);
    let all = runs.flat_map(|snapshots| snapshots.into_iter().skip(1).step_by(4));
    all.filter(|bytes| bytes.len() <= ORIGINAL_BYTES_MAX).collect()
}

/// Forges one of the originals, and returns whether it was loaded.
///
/// # Panics
/// If it gives a wrong error or an unsound cluster.
pub fn try_forgery(originals: &[Vec<u8>], dice: &mut Dice) -> bool {
    let original = &originals[dice.index(originals.len())];
    let capacity = *Snapshot::new(original).expect("a sound snapshot").capacity();
    let (forged, memory) = (forge(original, dice), &mut Memory::default());
    match Snapshot::new(&forged).and_then(|it| Kernel::load(memory, &capacity, &it)) {
        Ok(mut kernel) => {
            check_soundness(&mut kernel);
            true
        }
        Err(error) => {
            let is_known = error == Error::SnapshotInconsistent || capacity.grown(error).is_some();
            assert!(is_known, "{error:?}");
            false
        }
    }
}

fn forge(original: &[u8], dice: &mut Dice) -> Vec<u8> {
    let (mut tree, mut body) = (Item::of(original), Vec::new());
    for _ in 0..dice.pick(&[1, 1, 1, 2, 4]) {
        change_within(&mut tree, 0, dice);
    }
    tree.write(&mut body);
    if dice.one_in(16) {
        let place = dice.index(body.len());
        body[place] = dice.below(256) as u8;
    }
    seal(&body)
}

/// Goes down from list to list, so that a short section is changed as often as a long one.
fn change_within(list: &mut Item, depth: u32, dice: &mut Dice) {
    let Some(items) = list.items() else { return };
    if items.is_empty() {
        return items.push(Item::Number(dice.below(4)));
    }
    let (place, other) = (dice.index(items.len()), dice.index(items.len()));
    if dice.one_in(if depth < 2 { 32 } else { 8 }) {
        return match dice.below(5) {
            0 => drop(items.remove(place)),
            1 => items.truncate(place),
            2 => items.insert(place, items[other].clone()),
            3 => items[place] = items[other].clone(),
            _ => items.swap(place, other),
        };
    }
    match &mut items[place] {
        Item::Number(number) => *number = changed(*number, dice),
        Item::Bytes(bytes) => bytes.resize(dice.index(40), 7),
        inner => change_within(inner, depth + 1, dice),
    }
}

fn changed(number: u64, dice: &mut Dice) -> u64 {
    const EDGES: [u64; 7] = [1000, 65_535, 1 << 31, u32::MAX as u64, 1 << 53, 1 << 61, u64::MAX];
    match dice.below(8) {
        0 => number.wrapping_add(1),
        1 => number.wrapping_sub(1),
        2 => number ^ 1 << dice.below(62),
        3 => dice.pick(&EDGES),
        4 => dice.pick(&[f64::NAN, f64::INFINITY, -1.0, 1e99, 5e-324]).to_bits(),
        5 => dice.below(300),
        _ => dice.below(6),
    }
}
