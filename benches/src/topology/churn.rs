//! 20,000 gangs on 1,024 nodes at a load of 88%, through rounds: how close they lie, and their waits.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use schedlet::{Job, Level, Order, RoundSettings, Topology};

use super::fabric::{BLOCK, DOMAIN_NODES, RACK, fabric, whole_nodes};
use crate::random::Random;

const NODES: u64 = 1024;
/// The jobs of a whole run.
pub const JOBS: usize = 20_000;

struct Arrival {
    time: u64,
    members: u64,
    run: u64,
    limit: u64,
    topology: Topology,
}

/// Means over all but the first tenth of the jobs.
#[derive(Clone, Copy, Debug)]
pub struct Quality {
    /// The racks that a gang which only prefers one spans, over the fewest that could hold it.
    pub racks: f64,
    /// The same for blocks.
    pub blocks: f64,
    /// The minutes that a gang with a required level waits.
    pub wait: f64,
}

fn arrivals(seed: u64) -> impl Iterator<Item = Arrival> {
    let (mut random, mut time) = (Random(seed), 0);
    std::iter::repeat_with(move || {
        time += random.below(349);
        let dice = random.below(100);
        let mut members = 1 << [30, 48, 62, 74, 84, 91, 96, 99].partition_point(|&it| it <= dice);
        if random.one_in(3) && members >= 4 {
            members = members / 4 * 3;
        }
        let least = 400 << random.below(7);
        let run = least + random.below(least);
        let limit = run * (1 + random.below(3));
        let narrowest = DOMAIN_NODES.iter().rposition(|&size| size >= members);
        let topology = match random.below(4) {
            kind if kind == 0 || members == 1 => Topology::default(),
            kind => Topology {
                required: narrowest.filter(|_| kind == 3).map(|label| Level(label as u32)),
                preferred: Some(RACK),
                ..Topology::default()
            },
        };
        Arrival { time, members, run, limit, topology }
    })
}

/// Runs so many jobs of a seed, in order of arrival with one booking and backfill.
pub fn run(seed: u64, jobs: usize) -> Quality {
    let arrivals: Vec<_> = arrivals(seed).take(jobs).collect();
    let mut kernel = fabric(NODES, jobs, &mut Random(!seed));
    let settings = RoundSettings { order: Order::Submission, depth: 1, ..RoundSettings::default() };
    kernel.cluster.set_round_settings(&settings).unwrap();
    let (mut ends, mut next, mut call) = (BinaryHeap::new(), 0, None);
    let (mut ids, mut samples) = (Vec::new(), <[Vec<f64>; 3]>::default());
    while let Some(now) =
        [ends.peek().map(|&Reverse((end, _))| end), arrivals.get(next).map(|it| it.time), call]
            .into_iter()
            .flatten()
            .min()
    {
        while let Some(&Reverse((_, job))) = ends.peek().filter(|it| it.0.0 == now) {
            kernel.cluster.release(ids[job]).unwrap();
            ends.pop();
        }
        while let Some(own) = arrivals.get(next).filter(|it| it.time == now) {
            let request = whole_nodes(&mut kernel, own.members as u32, own.topology);
            let job = Job { time_limit: own.limit, ..Job::new(next as u64, request) };
            ids.push(kernel.cluster.submit(&job, now).unwrap());
            next += 1;
        }
        let round = kernel.cluster.round(now, &mut kernel.rows).unwrap();
        call = round.next_call;
        for members in round.starts() {
            let job = members[0].job_key as usize;
            let own = &arrivals[job];
            ends.push(Reverse((now + own.run, job)));
            let spanned = |level: Level| {
                let size = DOMAIN_NODES[level.0 as usize];
                let used = BTreeSet::from_iter(members.iter().map(|it| it.node_key / size));
                used.len() as f64 / own.members.div_ceil(size) as f64
            };
            match own.topology {
                _ if job < jobs / 10 => {}
                Topology { required: Some(_), .. } => {
                    samples[2].push((now - own.time) as f64 / 60.0)
                }
                Topology { preferred: Some(_), .. } => {
                    samples[0].push(spanned(RACK));
                    samples[1].push(spanned(BLOCK));
                }
                _ => {}
            }
        }
    }
    assert_eq!(kernel.cluster.jobs().count(), 0, "every job runs");
    let [racks, blocks, wait] = samples.map(|own| own.iter().sum::<f64>() / own.len() as f64);
    Quality { racks, blocks, wait }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_seed_has_its_known_sums() {
        let jobs: Vec<_> = super::arrivals(1).take(super::JOBS).collect();
        assert_eq!(jobs.iter().map(|job| job.members).sum::<u64>(), 287_793);
        assert_eq!(jobs[jobs.len() - 1].time, 3_490_847);
    }

    #[test]
    fn gangs_lie_close_together() {
        let quality = super::run(21, 2000);
        assert!(quality.racks < 1.6 && quality.blocks < 1.7, "{quality:?}");
    }
}
