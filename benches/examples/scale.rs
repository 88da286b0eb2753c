//! Builds a very large cluster, submits its jobs and schedules them: `scale NODES JOBS`.

use std::time::Instant;

use schedlet::{Ask, Capacity, Cluster, Job, Node, PlanRows, Queue, Request};
use schedlet_benches::random::Random;

const BYTES_MAX: usize = 4 << 30;
const CORES: u64 = 64;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let numbers = std::env::args().skip(1).map(|word| word.parse());
    let [nodes, jobs] = numbers.collect::<Result<Vec<usize>, _>>()?[..] else {
        return Err("usage: scale NODES JOBS".into());
    };
    let capacity = Capacity {
        members: jobs,
        queues: 100,
        resources: 2,
        labels: 1,
        devices_per_node: 0,
        data_bytes: Capacity::data_bytes_for(jobs / 2, 200),
        victims: 0,
        cache_bytes: 128 * nodes,
        ..Capacity::new(nodes, jobs)
    };
    let (bytes, began, random) = (Cluster::bytes(&capacity), Instant::now(), &mut Random(1));
    println!("{:.2} GiB", bytes as f64 / f64::from(1 << 30));
    assert!(bytes <= BYTES_MAX);
    let mut buffer = vec![0; bytes];
    let mut cluster = Cluster::new(&mut buffer, &capacity)?;
    for key in 0..nodes as u64 {
        let amounts = &[CORES, random.pick(&[256, 512])];
        cluster.add_node(&Node { key, amounts, ..Node::default() })?;
    }
    let (mut queues, mut shapes) = (Vec::new(), Vec::new());
    for key in 0..100 {
        let amounts = &[Ask::new(0, 1 + random.below(10)), Ask::new(1, 1 + random.below(48))];
        shapes.push(cluster.add_request(&Request { amounts, ..Request::default() })?);
        queues.push(cluster.add_queue(&Queue { key, ..Queue::default() })?);
    }
    for key in 0..jobs as u64 {
        let (queue, time_limit) = (random.pick(&queues), 1 + random.below(86_400));
        cluster.submit(&Job { queue, time_limit, ..Job::new(key, random.pick(&shapes)) }, 0)?;
    }
    println!("built and submitted after {:.1?}", began.elapsed());

    let (mut rows, mut started) = (Box::new(PlanRows::<4096, 8192, 0>::new()), 0);
    loop {
        let rows = &mut rows.buffer();
        let round = cluster.round(0, rows)?;
        started += round.placements.len();
        if round.finished {
            break;
        }
    }
    println!("{started} jobs started after {:.1?}", began.elapsed());
    Ok(())
}
