//! Builds a very large cluster of GPU nodes, submits preemptible jobs that fill it, and schedules
//! them: `scale NODES JOBS`.

use std::time::Instant;

use schedlet::{
    Ask, Capacity, Cluster, Device, Job, Need, Node, PlanRows, Queue, Request, Resource,
};
use schedlet_benches::random::Random;

const CPU: u32 = 0;
const MEMORY: u32 = 1;
const GPU: u32 = 2;
const GPUS: u64 = 8;

/// The most memory that the process has had, where the system tells.
fn peak_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let numbers = std::env::args().skip(1).map(|word| word.parse());
    let [nodes, jobs] = numbers.collect::<Result<Vec<usize>, _>>()?[..] else {
        return Err("usage: scale NODES JOBS".into());
    };
    let capacity = Capacity { queues: 100, resources: 3, ..Capacity::new(nodes, jobs) };
    let (bytes, began, random) = (Cluster::bytes(&capacity), Instant::now(), &mut Random(1));
    let without_rounds = Cluster::bytes(&Capacity { rounds: false, ..capacity });
    println!("a buffer of {:.2} GB; {:.2} GB without rounds", gb(bytes), gb(without_rounds));
    let mut buffer = vec![0; bytes];
    let mut cluster = Cluster::new_in_zeros(&mut buffer, &capacity)?;
    cluster.set_resource(GPU, &Resource::device())?;
    let devices = &Vec::from_iter((0..GPUS).map(|key| Device::new(GPU, key, 80).shared()));
    for key in 0..nodes as u64 {
        let amounts = &[96, random.pick(&[512, 768])];
        cluster.add_node(&Node { key, amounts, devices, ..Node::default() })?;
    }
    let (mut queues, mut shapes) = (Vec::new(), Vec::new());
    for key in 0..100 {
        let amounts =
            &[Ask::new(CPU, 1 + random.below(10)), Ask::new(MEMORY, 1 + random.below(48))];
        let needs = &[Need::fraction(GPU, random.pick(&[250, 500, 1000, 1000]))];
        shapes.push(cluster.add_request(&Request { amounts, needs, ..Request::default() })?);
        queues.push(cluster.add_queue(&Queue { key, ..Queue::default() })?);
    }
    for key in 0..jobs as u64 {
        let (queue, time_limit) = (random.pick(&queues), 1 + random.below(86_400));
        let job = Job::new(key, random.pick(&shapes));
        cluster.submit(&Job { queue, time_limit, preemptible: true, ..job }, 0)?;
    }
    println!("built and submitted after {:.1?}", began.elapsed());

    let (mut rows, mut started) = (Box::new(PlanRows::<4096, 12288, 256>::new()), 0);
    loop {
        let rows = &mut rows.buffer();
        let round = cluster.round(0, rows)?;
        started += round.placements.len();
        if round.finished {
            break;
        }
    }
    println!("{started} jobs started after {:.1?}", began.elapsed());

    let needs = &[Need::new(GPU, GPUS as u32)];
    let request = cluster.add_request(&Request { needs, ..Request::default() })?;
    // It may not use the idle nodes, so it must look for victims on all the others.
    let (urgent, mut victims) = (Job { priority: 1, ..Job::new(u64::MAX, request) }, 0);
    let busy: Vec<_> =
        cluster.nodes().filter(|&id| cluster.node(id).is_ok_and(|it| it.members > 0)).collect();
    let options = &mut schedlet::PlanOptions { only: Some(&busy), ..Default::default() };
    if let Ok(plan) = cluster.plan_with(&urgent, 1, options, &mut rows.buffer())? {
        victims = plan.victims.len();
    }
    println!("an urgent job found {victims} victims after {:.1?}", began.elapsed());
    if let Some(peak) = peak_bytes() {
        println!("{:.2} GB in use at the peak", peak / 1e9);
    }
    Ok(())
}

fn gb(bytes: usize) -> f64 {
    bytes as f64 / 1e9
}
