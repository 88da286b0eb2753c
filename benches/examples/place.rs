//! Makes the calls of `benches/c/place.c` from Rust, to show what the C interface adds.
//! Usage: `place NODES JOBS`

use std::error::Error;
use std::time::Instant;

use schedlet::{
    Ask, Capacity, Cluster, Device, Job, Need, Node, PlanRows, Request, RequestId, Resource,
};

const CPU: u32 = 0;
const MEMORY: u32 = 1;
const GPU: u32 = 2;
const SHAPES: usize = 100;
const RUNNING_PER_NODE: usize = 4;

fn describe(cluster: &mut Cluster<'_>, nodes: u64) -> schedlet::Result<Vec<RequestId>> {
    cluster.set_resource(GPU, &Resource::device())?;
    let devices: Vec<_> = (0..8).map(|key| Device::new(GPU, key, 24)).collect();
    for key in 0..nodes {
        let amounts = [48 + 16 * (key % 3), 512];
        cluster.add_node(&Node { key, amounts: &amounts, devices: &devices, ..Node::default() })?;
    }
    let add_shape = |shape: u64| {
        let amounts = [Ask::new(CPU, 1 + shape % 25), Ask::new(MEMORY, 8 + shape)];
        let need = Some(Need::new(GPU, shape as u32 % 4)).filter(|need| need.min > 0);
        cluster.add_request(&Request {
            amounts: &amounts,
            needs: need.as_slice(),
            ..Request::default()
        })
    };
    (0..SHAPES as u64).map(add_shape).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let numbers = std::env::args().skip(1).map(|word| word.parse());
    let [nodes, jobs] = numbers.collect::<Result<Vec<usize>, _>>()?[..] else {
        return Err("usage: place NODES JOBS".into());
    };
    let mut running = vec![None; nodes * RUNNING_PER_NODE];
    let mut capacity = Capacity::new(nodes, running.len() + SHAPES);
    capacity.data_bytes = 512 * capacity.jobs;
    let mut buffer = vec![0; Cluster::bytes(&capacity)];
    let mut cluster = Cluster::new(&mut buffer, &capacity)?;
    let shapes = describe(&mut cluster, nodes as u64)?;
    let (mut rows, mut checksum) = (PlanRows::<1, 8, 1>::new(), 0);

    let start = Instant::now();
    for key in 0..jobs as u64 {
        let oldest = &mut running[key as usize % (nodes * RUNNING_PER_NODE)];
        oldest.take().map_or(Ok(()), |id| cluster.release(id))?;
        let job = Job::new(key, shapes[((key * 2_654_435_761) >> 16) as usize % SHAPES]);
        if let Ok(plan) = cluster.plan(&job, key, &mut rows.buffer())? {
            *oldest = Some(cluster.commit(&plan)?);
            checksum += 1 + plan.placements[0].node_key;
        }
    }
    println!("{} ns a job, checksum {checksum}", start.elapsed().as_nanos() / jobs as u128);
    Ok(())
}
