//! A single node decides as a cluster of that node does, and a call that fails changes nothing.

use std::collections::BTreeMap;

use schedlet::{
    Alternative, Ask, Capacity, Cluster, Device, Error, Job, LoneJob, Need, Node, PlanRows,
    Request, Resource, Score, SingleNode, SingleNodeCapacity,
};
use schedlet_benches::random::Random;

const GPU: u32 = 2;
const CAPACITY: SingleNodeCapacity =
    SingleNodeCapacity { jobs: 8, resources: 3, devices: 4, attributes: 1 };
const RESOURCES: [Resource; 3] =
    [Resource::amount(), Resource { victim_max: 50, ..Resource::amount() }, Resource::device()];
const DEVICES: [Device; 4] = [
    Device::new(GPU, 10, 16).shared(),
    Device::new(GPU, 11, 8).shared(),
    Device::new(GPU, 12, 8).shared(),
    Device::new(GPU, 13, 16),
];
const NODE: Node = Node {
    key: 0,
    amounts: &[16, 200],
    devices: &DEVICES,
    labels: &[],
    taints: &[],
    jobs_max: CAPACITY.jobs as u32,
};

fn draw(random: &mut Random) -> (Vec<Ask>, Vec<Need>) {
    let cpu = Ask::range(0, random.pick(&[0, 1, 2, 3, 8, 17]), random.pick(&[0, 0, 4]));
    let need = match random.below(5) {
        0 => None,
        1 => Some(Need::new(GPU, random.pick(&[1, 1, 2, 5]))),
        2 => Some(Need { memory: 1 + random.below(10), ..Need::new(GPU, 1) }),
        _ => Some(Need::fraction(GPU, random.pick(&[250, 500])).at_least(0, random.below(12))),
    };
    (vec![cpu, Ask::new(1, random.below(60))], need.into_iter().collect())
}

fn free(node: &SingleNode) -> [u64; 3] {
    [0, 1, GPU].map(|resource| node.free(resource).unwrap())
}

/// Returns the number of victims.
fn compare_with_a_cluster(seed: u64) -> Result<usize, Error> {
    let mut buffer = [0; SingleNode::bytes(&CAPACITY)];
    let mut node = SingleNode::new(&mut buffer, &CAPACITY, &RESOURCES, &NODE)?;
    let capacity = Capacity::new(1, 1000);
    let mut buffer = vec![0; Cluster::bytes(&capacity)];
    let mut cluster = Cluster::new(&mut buffer, &capacity)?;
    cluster.set_score(Score::FirstFit);
    (0..).zip(&RESOURCES).try_for_each(|(number, spec)| cluster.set_resource(number, spec))?;
    cluster.add_node(&NODE)?;

    let (mut random, mut rows) = (Random(seed), PlanRows::<1, 16, 32>::new());
    let (mut in_cluster, mut evicted) = (BTreeMap::new(), 0);
    for key in 0..200 {
        let leaving = node.jobs().nth(random.below(16) as usize);
        if let Some((id, key)) = leaving {
            node.release(id)?;
            cluster.release(in_cluster[&key])?;
        }
        let drawn: Vec<_> = (0..=random.below(3)).map(|_| draw(&mut random)).collect();
        let requests: Vec<_> = (drawn.iter())
            .map(|(amounts, needs)| Request { amounts, needs, ..Request::default() })
            .collect();
        let mut alternatives = Vec::new();
        for (request, speed) in requests.iter().zip([3.0, 2.0, 1.0]) {
            alternatives.push(Alternative { request: cluster.add_request(request)?, speed });
        }
        let (priority, preemptible, now) = (random.below(4) as i32, !random.one_in(8), key / 3);
        let job = Job::new(key, cluster.add_alternatives(&alternatives)?);
        let job = Job { priority, preemptible: preemptible.into(), ..job };
        let mut buffer = rows.buffer();
        let expected = cluster.place(&job, now, &mut buffer)?.map(|(id, plan)| {
            in_cluster.insert(key, id);
            let victims: Vec<_> = plan.victims.iter().map(|victim| victim.key).collect();
            (plan.placements[0].alternative as usize, plan.grants, victims)
        });
        let job = LoneJob { key, priority, preemptible, alternatives: &requests };
        let actual = node.admit(&job, now)?.map(|admission| {
            let victims = admission.victims.iter().map(|victim| victim.key).collect();
            (admission.alternative, admission.grants, victims)
        });
        assert_eq!(actual, expected, "seed {seed}, job {key}");
        evicted += actual.map_or(0, |(_, _, victims)| victims.len());
        assert_eq!(free(&node), [0, 1, GPU].map(|it| cluster.resource(it).unwrap().free as u64));
    }
    Ok(evicted)
}

#[test]
fn it_decides_as_a_cluster_of_one_node_does() {
    let evicted: usize = (0..100).map(|seed| compare_with_a_cluster(seed).unwrap()).sum();
    assert!(evicted > 1000, "only {evicted} jobs were evicted");
}

#[test]
fn misuse_is_an_error() -> Result<(), Error> {
    let mut buffer = [0; SingleNode::bytes(&CAPACITY)];
    let mut error =
        |len, capacity| SingleNode::new(&mut buffer[len..], &capacity, &RESOURCES, &NODE).err();
    assert_eq!(error(1, CAPACITY), Some(Error::BufferTooSmall));
    assert_eq!(error(0, SingleNodeCapacity { jobs: 0, ..CAPACITY }), Some(Error::BadCapacity));
    assert_eq!(
        error(0, SingleNodeCapacity { devices: 3, ..CAPACITY }),
        Some(Error::TooManyDevices)
    );

    let mut node = SingleNode::new(&mut buffer, &CAPACITY, &RESOURCES, &NODE)?;
    let unknown = Request { amounts: &[Ask::new(3, 1)], ..Request::default() };
    let job = LoneJob { alternatives: &[Request::default(), unknown], ..LoneJob::default() };
    assert_eq!(node.admit(&job, 0).err(), Some(Error::UnknownResource));
    assert_eq!(node.admit(&LoneJob::default(), 0).err(), Some(Error::BadSize));

    let id = node.admit(&LoneJob { alternatives: &[Request::default()], ..job }, 0)?.unwrap().job;
    node.release(id)?;
    assert_eq!(node.release(id), Err(Error::StaleJob));
    Ok(())
}
