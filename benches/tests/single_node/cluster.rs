//! A single node decides as a cluster of that node does.

use std::collections::BTreeMap;

use schedlet::{
    Align, Alternative, CORES_MAX, Capacity, Cluster, Error, Job, LoneJob, PlanRows, Score,
    ZONES_MAX,
};
use schedlet_benches::random::Random;

use crate::site::{CPU, Drawn, GPU, MEMORY, Site, free};

/// Returns the number of victims.
fn compare(site: &Site, seed: u64) -> Result<usize, Error> {
    let mut buffer = Vec::new();
    let mut node = site.boot(&mut buffer, seed.is_multiple_of(2));
    let capacity = Capacity {
        resources: site.resources.len(),
        zones_per_node: ZONES_MAX,
        cores_per_node: CORES_MAX,
        ..Capacity::new(1, 1000)
    };
    let mut buffer = vec![0; Cluster::bytes(&capacity)];
    let mut cluster = Cluster::new(&mut buffer, &capacity)?;
    cluster.set_score(Score::FirstFit);
    (0..).zip(&site.resources).try_for_each(|(number, spec)| cluster.set_resource(number, spec))?;
    cluster.add_node(&site.node())?;

    let (mut random, mut rows) = (Random(seed), PlanRows::<1, 64, 32>::new());
    let (mut in_cluster, mut evicted) = (BTreeMap::new(), 0);
    for key in 0..200 {
        let leaving = node.jobs().nth(random.below(16) as usize);
        if let Some((id, key)) = leaving {
            node.release(id)?;
            cluster.release(in_cluster[&key])?;
        }
        let drawn = site.draw(&mut random, false);
        let mut requests: Vec<_> = drawn.iter().map(Drawn::request).collect();
        // A cluster that has evicted matches several needs again among the devices that it chose, and
        // with this many may share the same ones out differently.
        for request in requests.iter_mut().filter(|_| site.devices.len() > 4) {
            if request.align == Align::Float {
                request.needs = request.needs.get(..1).unwrap_or_default();
            }
        }
        let (priority, preemptible, now) = (random.below(4) as i32, !random.one_in(8), key / 3);
        let job = LoneJob { key, priority, preemptible, alternatives: &requests };
        let actual = node.admit(&job, now)?.map(|admission| {
            let victims: Vec<_> = admission.victims.iter().map(|it| (it.key, it.cost)).collect();
            (admission.alternative, admission.grants, victims)
        });

        let mut alternatives = Vec::new();
        for (request, speed) in requests.iter().zip([3.0, 2.0, 1.0]) {
            alternatives.push(Alternative { request: cluster.add_request(request)?, speed });
        }
        let job = Job::new(key, cluster.add_alternatives(&alternatives)?);
        let job = Job { priority, preemptible, ..job };
        let mut buffer = rows.buffer();
        let expected = cluster.place(&job, now, &mut buffer)?.map(|(id, plan)| {
            in_cluster.insert(key, id);
            let victims = plan.victims.iter().map(|it| (it.key, it.cost)).collect();
            (plan.placements[0].alternative as usize, plan.grants, victims)
        });
        assert_eq!(actual, expected, "seed {seed}, job {key}");
        evicted += actual.map_or(0, |(_, _, victims)| victims.len());
        let in_cluster = [CPU, MEMORY, GPU].map(|it| cluster.resource(it).unwrap().free as u64);
        assert_eq!(free(&node)[..3], in_cluster);
    }
    Ok(evicted)
}

#[test]
fn it_decides_as_a_cluster_of_one_node_does() {
    let evicted: usize = (0..100).map(|seed| compare(&Site::new(1), seed).unwrap()).sum();
    assert!(evicted > 1000, "only {evicted} jobs were evicted");
}

#[test]
fn with_zones_it_decides_as_a_cluster_of_one_node_does() {
    let evicted: usize =
        (0..200).map(|seed| compare(&Site::zoned(&mut Random(!seed)), seed).unwrap()).sum();
    assert!(evicted > 2000, "only {evicted} jobs were evicted");
}
