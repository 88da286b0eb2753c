//! Long runs of each score on the plain reference and on the kernel, which must choose alike.

use schedlet::{Capacity, Score};
use schedlet_benches::cluster::Memory;
use schedlet_benches::placement::{Farm, Mix, Traffic, Workload};

fn workloads() -> impl Iterator<Item = Workload> {
    let mixes = [[Mix::Mixed, Mix::Inference], [Mix::Training, Mix::Mixed], [Mix::NoDevices; 2]];
    (0..).zip(mixes).map(|(seed, mixes)| Workload::generate(seed, 140, &mixes, 1600))
}

#[test]
fn every_score_chooses_as_the_plain_reference_does() {
    for workload in workloads() {
        for score in (0..).map_while(Score::from_repr) {
            let memory = &mut Memory::default();
            let mut farm = Farm::new(memory, &workload, score).unwrap();
            let mut plain = farm.plain().unwrap();
            let mut traffic = (Traffic::new(&workload, 0.95), Traffic::new(&workload, 0.95));
            for (job, &shape) in workload.arrivals.iter().enumerate() {
                let expected = traffic.1.step(&mut plain, shape);
                assert_eq!(traffic.0.step(&mut farm, shape), expected, "{score:?}, job {job}");
            }
        }
    }
}

/// The copy has no cache, so this also shows that a new snapshot empties the original's.
#[test]
fn a_grown_copy_goes_on_learning_where_the_original_was() {
    for workload in workloads() {
        let (memory, other) = (&mut Memory::default(), &mut Memory::default());
        let mut farm = Farm::new(memory, &workload, Score::Learned).unwrap();
        let (mut traffic, (early, late)) =
            (Traffic::new(&workload, 0.95), workload.arrivals.split_at(1500));
        for &shape in early {
            traffic.step(&mut farm, shape);
        }
        let grown = Capacity {
            nodes: 9000,
            resources: 7,
            cache_bytes: 0,
            ..*farm.kernel.cluster.capacity()
        };
        let kernel = farm.kernel.copy_into(other, &grown).unwrap();
        let (mut copy, mut same) =
            (Farm { kernel, requests: farm.requests.clone() }, traffic.clone());
        for &shape in late {
            assert_eq!(same.step(&mut copy, shape), traffic.step(&mut farm, shape));
        }
    }
}

#[test]
fn plans_teach_nothing() {
    for workload in workloads() {
        let memories = &mut [Memory::default(), Memory::default()];
        let [mut quiet, mut asked] =
            memories.each_mut().map(|memory| Farm::new(memory, &workload, Score::Learned).unwrap());
        let mut traffic = (Traffic::new(&workload, 0.95), Traffic::new(&workload, 0.95));
        for (turn, &shape) in workload.arrivals.iter().enumerate() {
            let job = schedlet::Job::new(0, asked.requests[turn % 7]);
            let _ = asked.kernel.cluster.plan(&job, 0, &mut asked.kernel.rows).unwrap();
            assert_eq!(traffic.0.step(&mut asked, shape), traffic.1.step(&mut quiet, shape));
        }
    }
}
