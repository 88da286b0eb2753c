//! Makes the calls of `benches/c/cluster.c` and `benches/python/cluster.py` from Rust, and prints
//! the nanoseconds for a job and a checksum. Usage: `cluster place|preempt|round NODES JOBS`
//!
//! With `place` and `round`, the oldest job leaves for each that comes. With `preempt` none does,
//! and later jobs have higher priorities.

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
const JOBS_PER_NODE: usize = 64;

fn describe(cluster: &mut Cluster<'_>, nodes: u64) -> schedlet::Result<Vec<RequestId>> {
    cluster.set_resource(GPU, &Resource::device())?;
    let devices: Vec<_> = (0..8).map(|key| Device::new(GPU, key, 24)).collect();
    for key in 0..nodes {
        let amounts = [(48 + 16 * (key % 3)) * 1000, 512];
        cluster.add_node(&Node { key, amounts: &amounts, devices: &devices, ..Node::default() })?;
    }
    let add_shape = |shape: u64| {
        let amounts = [Ask::new(CPU, (1 + shape % 25) * 1000), Ask::new(MEMORY, 8 + shape)];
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
    let [_, mode, nodes, jobs] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: cluster place|preempt|round NODES JOBS".into());
    };
    let (preempts, waits) = (mode == "preempt", mode == "round");
    let (nodes, jobs): (usize, usize) = (nodes.parse()?, jobs.parse()?);
    let mut running = vec![None; nodes * RUNNING_PER_NODE];
    let capacity = Capacity::new(nodes, nodes * JOBS_PER_NODE);
    let mut buffer = vec![0; Cluster::bytes(&capacity)];
    let mut cluster = Cluster::new(&mut buffer, &capacity)?;
    let shapes = describe(&mut cluster, nodes as u64)?;
    let (mut rows, mut checksum) = (PlanRows::<64, 512, 64>::new(), 0);

    let start = Instant::now();
    for key in 0..jobs as u64 {
        let oldest = &mut running[key as usize % (nodes * RUNNING_PER_NODE)];
        oldest.take().filter(|_| !preempts).map_or(Ok(()), |id| cluster.release(id))?;
        let mut job = Job::new(key, shapes[((key * 2_654_435_761) >> 16) as usize % SHAPES]);
        if waits {
            *oldest = Some(cluster.submit(&job, 0)?);
            let rows = &mut rows.buffer();
            checksum +=
                cluster.round(0, rows)?.placements.iter().map(|it| 1 + it.node_key).sum::<u64>();
            continue;
        } else if preempts {
            (job.priority, job.preemptible) = ((key / nodes as u64) as i32, true);
        }
        if let Ok(plan) = cluster.plan(&job, 0, &mut rows.buffer())? {
            *oldest = Some(cluster.commit(&plan)?);
            checksum += 1 + plan.placements[0].node_key;
        }
    }
    println!("{} {checksum}", start.elapsed().as_nanos() / jobs as u128);
    Ok(())
}
