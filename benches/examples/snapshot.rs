//! Times saving and loading a busy cluster, beside describing it anew. `snapshot NODES JOBS`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use schedlet::{Capacity, Cluster, Job, JobId, PlanBuffer, PlanRows, Result, Seat, Snapshot};
use schedlet_benches::random::Random;
use schedlet_benches::rounds::busy::Busy;

const REPEATS: usize = 5;

/// What a host would keep of a job. One that waits has no seats.
type Record = (Job, Vec<Seat<'static>>);

fn least_time(mut run: impl FnMut() -> Result<()>) -> Result<Duration> {
    (0..REPEATS).try_fold(Duration::MAX, |least, _| {
        let began = Instant::now();
        run().map(|()| least.min(began.elapsed()))
    })
}

fn record(cluster: &Cluster<'_>, id: JobId, rows: &mut PlanBuffer<'_>) -> Result<Record> {
    let held = cluster.holdings(id, rows)?;
    let seats = held.placements.iter().map(|member| {
        let grants = member.grants(held.grants).unwrap_or_default();
        let devices = grants.iter().filter(|it| it.is_device()).map(|it| 1 << it.position).sum();
        Seat { devices, ..Seat::on(member.node) }
    });
    Ok((cluster.job(id)?.spec, seats.collect()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let numbers = std::env::args().skip(1).map(|word| word.parse());
    let [nodes, jobs] = numbers.collect::<Result<Vec<usize>, _>>()?[..] else {
        return Err("usage: snapshot NODES JOBS".into());
    };
    let busy = Busy { nodes, jobs, queues: 16, backlog: jobs };
    let capacity: Capacity = busy.capacity();
    let [mut buffer, mut other] = [(); 2].map(|()| vec![0; Cluster::bytes(&capacity)]);
    let mut rows = Box::new(PlanRows::<1024, 8192, 1024>::new());
    let rows = &mut rows.buffer();

    let mut cluster = Cluster::new(&mut buffer, &capacity)?;
    for (key, arrival) in (0..).zip(busy.generate(&mut Random(1), &mut cluster)) {
        cluster.submit(&Job { key, ..arrival.job }, 0)?;
    }
    while !cluster.round(0, rows)?.finished {}
    let records = cluster.jobs().map(|id| record(&cluster, id, rows));
    let records = records.collect::<Result<Vec<_>>>()?;

    let describing = least_time(|| {
        let mut cluster = Cluster::new(&mut other, &capacity)?;
        Busy { jobs: 0, ..busy }.generate(&mut Random(1), &mut cluster);
        records.iter().try_for_each(|(job, seats)| match seats.is_empty() {
            true => cluster.submit(job, 0).map(drop),
            false => cluster.adopt(job, 0, seats, rows).map(drop),
        })
    })?;
    let mut bytes = Vec::new();
    let saving = least_time(|| {
        bytes.clear();
        cluster.save(|piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })
    })?;
    let loading = least_time(|| {
        black_box(Cluster::load(&mut other, &capacity, &Snapshot::new(&bytes)?)).map(drop)
    })?;
    let running = records.iter().filter(|(_, seats)| !seats.is_empty()).count();
    println!(
        "{nodes} nodes, {jobs} jobs of which {running} run, {:.1} MB: \
         describe {describing:.1?}, save {saving:.1?}, load {loading:.1?}",
        bytes.len() as f64 / 1e6
    );
    Ok(())
}
