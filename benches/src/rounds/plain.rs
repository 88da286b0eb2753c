//! EASY backfilling on one pool, worked out afresh in every second in which something happens.

use super::pool::Log;

struct Running {
    end: u64,
    limit_end: u64,
    size: u64,
}

/// When each job starts. Without `backfill` that is first come, first served.
pub fn start_times(log: &Log, backfill: bool) -> Vec<u64> {
    let mut starts = vec![0; log.jobs.len()];
    let (mut waiting, mut running) = (Vec::<usize>::new(), Vec::<Running>::new());
    let mut arrived = 0;
    while let Some(now) =
        running.iter().map(|job| job.end).chain(log.jobs.get(arrived).map(|job| job.submit)).min()
    {
        running.retain(|job| job.end > now);
        while log.jobs.get(arrived).is_some_and(|job| job.submit == now) {
            waiting.push(arrived);
            arrived += 1;
        }
        let mut free = log.processors - running.iter().map(|job| job.size).sum::<u64>();
        // When the first blocked job will fit, and what it will leave.
        let mut reservation = None;
        waiting.retain(|&index| {
            let job = &log.jobs[index];
            match &mut reservation {
                None if job.size > free => {
                    reservation = Some(reserve(&mut running, free, job.size));
                    return true;
                }
                None => {}
                Some(_) if !backfill || job.size > free => return true,
                Some((time, _)) if now + job.time_limit <= *time => {}
                Some((_, spare)) if job.size <= *spare => *spare -= job.size,
                Some(_) => return true,
            }
            (starts[index], free) = (now, free - job.size);
            running.push(Running {
                end: now + job.run_time,
                limit_end: now + job.time_limit,
                size: job.size,
            });
            false
        });
    }
    starts
}

fn reserve(running: &mut [Running], mut free: u64, size: u64) -> (u64, u64) {
    running.sort_unstable_by_key(|job| job.limit_end);
    for ending in running.chunk_by(|a, b| a.limit_end == b.limit_end) {
        free += ending.iter().map(|job| job.size).sum::<u64>();
        if free >= size {
            return (ending[0].limit_end, free - size);
        }
    }
    unreachable!("no job is larger than the machine")
}
