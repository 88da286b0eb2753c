//! Prints the nanoseconds that Rust takes for the calls which `benches/python/call.py` times.

use std::hint::black_box;
use std::time::Instant;

use schedlet::{
    Ask, Capacity, Cluster, Device, Job, Need, Node, PlanRows, Request, Resource, Result,
};

const NODES: u64 = 1000;
const RUNNING: u64 = 4000;
const CALLS: u32 = 1000;
const BATCHES: u32 = 200;
const CPU: u32 = 0;
const MEMORY: u32 = 1;
const GPU: u32 = 2;
const G: u64 = 1_000_000_000;

/// The time of one call in the quickest batch.
fn nanoseconds(mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut best = f64::INFINITY;
    for _ in 0..BATCHES {
        let began = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        best = best.min(began.elapsed().as_secs_f64());
    }
    Ok(best * 1e9 / f64::from(CALLS))
}

fn main() -> Result<()> {
    let capacity = Capacity { resources: 3, labels: 1, ..Capacity::new(1024, 4096) };
    let mut buffer = vec![0; Cluster::bytes(&capacity)];
    let mut cluster = Cluster::new(&mut buffer, &capacity)?;
    cluster.set_resource(GPU, &Resource::device())?;
    let devices: Vec<_> = (0..8).map(|key| Device::new(GPU, key, 80 * G)).collect();
    for key in 0..NODES {
        let amounts = &[64_000, 512 * G];
        cluster.add_node(&Node { key, amounts, devices: &devices, ..Node::default() })?;
    }
    let mut job_with = |cpu| {
        let (amounts, needs) =
            (&[Ask::new(CPU, cpu), Ask::new(MEMORY, 16 * G)], &[Need::new(GPU, 1)]);
        Ok(Job::new(0, cluster.add_request(&Request { amounts, needs, ..Request::default() })?))
    };
    let (job, too_large) = (job_with(4000)?, job_with(65_000)?);
    let mut rows = PlanRows::<1, 4, 1>::new();
    for key in 0..RUNNING {
        cluster.place(&Job { key, ..job }, 0, &mut rows.buffer())?.expect("there is room");
    }

    let mut plan =
        |job| nanoseconds(|| cluster.plan(job, 0, &mut rows.buffer()).map(|it| _ = black_box(it)));
    println!("{}\n{}", plan(&job)?, plan(&too_large)?);
    let place_and_release = nanoseconds(|| {
        let (id, _) = cluster.place(&job, 0, &mut rows.buffer())?.expect("there is room");
        cluster.release(id)
    });
    let plan_commit_and_release = nanoseconds(|| {
        let rows = &mut rows.buffer();
        let plan = cluster.plan(&job, 0, rows)?.expect("there is room");
        let id = cluster.commit(&plan)?;
        cluster.release(id)
    });
    println!("{}\n{}", place_and_release?, plan_commit_and_release?);
    Ok(())
}
