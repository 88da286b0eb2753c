//! The taking and leaving of seats, sorted by node and time.

use std::ops::Range;

pub(super) struct Events {
    /// For each seat, the events from its taking up to its leaving.
    pub stays: Vec<Range<usize>>,
    pub job: Vec<usize>,
    pub node: Vec<usize>,
    /// Where each job's seats begin, and each node's events.
    job_bounds: Vec<usize>,
    node_bounds: Vec<usize>,
    /// Twice the time, plus one for a taking so that leavings come first; and the seat.
    events: Vec<(i64, usize)>,
    /// For each event, the latest taking before it whose seat is left after this event's seat.
    outlasting: Vec<Option<usize>>,
}

impl Events {
    /// None unless each job ends after it starts, and the seats' jobs and nodes exist.
    pub fn new([start, end]: [&[i64]; 2], job: &[i64], node: &[i64], nodes: usize) -> Option<Self> {
        let (job_bounds, mut node_bounds) = (bounds(job, start.len())?, bounds(node, nodes)?);
        let lasts = |(start, end): (&i64, &i64)| 0 <= *start && start < end && *end < i64::MAX / 2;
        if job.len() != node.len()
            || start.len() != end.len()
            || !job.is_sorted()
            || !start.iter().zip(end).all(lasts)
        {
            return None;
        }
        node_bounds.iter_mut().for_each(|bound| *bound *= 2);
        let [job, node] = [job, node].map(|it| Vec::from_iter(it.iter().map(|&it| it as usize)));
        let (mut events, mut next) = (vec![(0, 0); 2 * job.len()], node_bounds.clone());
        for (seat, (&job, &node)) in job.iter().zip(&node).enumerate() {
            events[next[node]] = (2 * start[job] + 1, seat);
            events[next[node] + 1] = (2 * end[job], seat);
            next[node] += 2;
        }
        node_bounds.windows(2).for_each(|it| events[it[0]..it[1]].sort_unstable());
        let mut stays = vec![0..0; job.len()];
        for (event, &(key, seat)) in events.iter().enumerate() {
            *if key & 1 == 1 { &mut stays[seat].start } else { &mut stays[seat].end } = event;
        }
        let (mut outlasting, mut longer) = (Vec::with_capacity(events.len()), Vec::new());
        for (event, &(key, seat)) in events.iter().enumerate() {
            while longer.pop_if(|(_, end)| *end <= stays[seat].end).is_some() {}
            outlasting.push(longer.last().map(|&(taking, _)| taking));
            if key & 1 == 1 {
                longer.push((event, stays[seat].end));
            }
        }
        Some(Self { stays, job, node, job_bounds, node_bounds, events, outlasting })
    }

    pub fn jobs(&self) -> usize {
        self.job_bounds.len() - 1
    }

    pub fn nodes(&self) -> usize {
        self.node_bounds.len() - 1
    }

    pub fn seats(&self, job: usize) -> Range<usize> {
        self.job_bounds[job]..self.job_bounds[job + 1]
    }

    pub fn on(&self, node: usize) -> Range<usize> {
        self.node_bounds[node]..self.node_bounds[node + 1]
    }

    /// What is in use after each event.
    pub fn levels(&self, amounts: &[i64]) -> Vec<i64> {
        // Each node's changes add up to zero, so one running sum serves them all.
        let mut level = 0i64;
        let change = |&(key, seat): &(i64, usize)| {
            level = level.wrapping_add(amounts[seat].wrapping_mul(2 * (key & 1) - 1));
            level
        };
        self.events.iter().map(change).collect()
    }

    pub fn peaks(&self, levels: &[i64]) -> Vec<i64> {
        (0..self.nodes()).map(|node| highest(&levels[self.on(node)])).collect()
    }

    /// The seats of an event's node that are held after it.
    pub fn held_at(&self, event: usize) -> impl Iterator<Item = usize> {
        let mut next = Some(event);
        std::iter::from_fn(move || {
            loop {
                let (at, (_, seat)) = next.map(|at| (at, self.events[at]))?;
                if self.stays[seat].end > event {
                    next = at.checked_sub(1);
                    return Some(seat);
                }
                next = self.outlasting[at];
            }
        })
    }

    /// The last event, up to the time of another, of a node that is in use then.
    pub fn at_same_time(&self, event: usize, node: usize) -> usize {
        let (key, own) = (self.events[event].0 | 1, self.on(node));
        own.start + self.events[own].partition_point(|it| it.0 <= key) - 1
    }
}

pub(super) fn highest(levels: &[i64]) -> i64 {
    levels.iter().copied().max().unwrap_or(0)
}

/// Where each index's rows would begin if they were sorted by it.
fn bounds(indexes: &[i64], count: usize) -> Option<Vec<usize>> {
    let mut bounds = vec![0; count + 1];
    for &index in indexes {
        *bounds[1..].get_mut(usize::try_from(index).ok()?)? += 1;
    }
    (1..=count).for_each(|index| bounds[index] += bounds[index - 1]);
    Some(bounds)
}
