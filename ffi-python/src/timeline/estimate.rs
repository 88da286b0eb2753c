//! The sizes of nodes, going by what ran on them.
//!
//! A node gets the most that was surely in use on it at once, and more only where gangs would not
//! have fitted however they were divided. Then the smallest of their nodes grow, since the log
//! does not say which was the larger.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::division::{Division, spread, sum};

const ROUNDS_MAX: usize = 4;
/// Gangs may tie all nodes together, so the search for crowds looks at each only so often.
const VISITS_PER_NODE: usize = 16;
const VISITS_MIN: usize = 10_000;

pub(super) fn sizes(division: &Division<'_>) -> Vec<i64> {
    let events = division.events;
    let (mut sizes, mut gangs) = (events.peaks(&division.sure_levels), division.gangs.clone());
    // The gangs with the most on each node tell the large nodes from the small.
    gangs.sort_by_cached_key(|&gang| Reverse(division.shares[events.seats(gang).start]));
    for gang in gangs {
        let needed = division.total(gang) + sum(&division.beside[events.seats(gang)]);
        grow(&mut sizes, &events.node[events.seats(gang)], needed);
    }

    let levels = events.levels(&division.shares);
    let fullest =
        (0..events.nodes()).map(|node| events.on(node).max_by_key(|&event| levels[event]));
    let mut fullest: Vec<_> =
        fullest.enumerate().filter_map(|(node, it)| Some((node, it?))).collect();
    let mut visits = VISITS_MIN.max(VISITS_PER_NODE * events.nodes());
    for _ in 0..ROUNDS_MAX {
        fullest.retain(|&(node, event)| levels[event] > sizes[node]);
        fullest.sort_by_key(|&(node, event)| sizes[node] - levels[event]);
        for &(node, event) in &fullest {
            if let Some((nodes, held)) =
                overfull_crowd(division, &levels, &sizes, (node, event), &mut visits)
            {
                grow(&mut sizes, &nodes, held);
            }
        }
    }
    sizes
}

/// The nodes that gangs tie to one at the time of an event, if they held more than they have.
fn overfull_crowd(
    division: &Division<'_>,
    levels: &[i64],
    sizes: &[i64],
    (node, event): (usize, usize),
    visits: &mut usize,
) -> Option<(Vec<usize>, i128)> {
    let events = division.events;
    let (mut nodes, mut seen, mut gangs) = (vec![node], HashSet::from([node]), HashSet::new());
    let (mut held, mut offered, mut visited) = (0, 0, 0);
    while let Some(&node) = nodes.get(visited) {
        *visits = visits.checked_sub(1)?;
        let now = events.at_same_time(event, node);
        (held, offered) = (held + i128::from(levels[now]), offered + i128::from(sizes[node]));
        if held <= offered {
            return None;
        }
        let open = events.held_at(now).filter(|&seat| division.shares[seat] > division.least[seat]);
        for gang in open.map(|seat| events.job[seat]).filter(|&gang| gangs.insert(gang)) {
            nodes.extend(events.node[events.seats(gang)].iter().filter(|&&it| seen.insert(it)));
        }
        visited += 1;
    }
    Some((nodes, held))
}

fn grow(sizes: &mut [i64], nodes: &[usize], total: i128) {
    let mut own: Vec<_> = nodes.iter().map(|&node| sizes[node]).collect();
    let lacking = total - sum(&own);
    if lacking > 0 {
        spread(&mut own, lacking, &vec![i64::MAX; nodes.len()]);
        nodes.iter().zip(own).for_each(|(&node, size)| sizes[node] = size);
    }
}
