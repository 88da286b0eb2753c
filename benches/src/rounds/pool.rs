//! Logs whose jobs draw on one pool of processors, as those in the Standard Workload Format do.

use std::collections::HashMap;
use std::fs::File;
use std::io::read_to_string;
use std::path::Path;

use flate2::read::GzDecoder;
use schedlet::replay::{Arrival, History, Policy, ReplayOptions, ReplaySettings, Summary, Trace};
use schedlet::{Ask, Capacity, Cluster, Job, Node, Queue, QueueId, Request, RoundSettings};

use crate::random::Random;

/// One job. Times are seconds.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the fields are those of the format")]
pub struct LogJob {
    pub submit: u64,
    pub run_time: u64,
    pub time_limit: u64,
    pub size: u64,
    pub user: u32,
}

/// A machine and its jobs, in order of submission.
#[derive(Clone, Debug)]
pub struct Log {
    /// The size of the machine.
    pub processors: u64,
    /// The jobs.
    pub jobs: Vec<LogJob>,
}

impl Log {
    /// One of the five cleaned reference logs; `None`, saying so, without `$SCHEDLET_DATA`.
    pub fn reference(name: &str) -> Option<Self> {
        let Some(data) = std::env::var_os("SCHEDLET_DATA") else {
            eprintln!("skipped: {name} needs SCHEDLET_DATA");
            return None;
        };
        let path = Path::new(&data).join(format!("swf-easy-reference/{name}.easy.swf.gz"));
        let text = read_to_string(GzDecoder::new(File::open(path).unwrap())).unwrap();
        let processors =
            text.lines().find_map(|line| line.strip_prefix("; MaxProcs: ")?.parse().ok()).unwrap();
        let (mut rows, mut users) = (Vec::new(), HashMap::new());
        for line in text.lines().filter(|line| !line.starts_with(';')) {
            let fields: Vec<i64> =
                line.split_whitespace().map(|field| field.parse().unwrap()).collect();
            let (field, next_user) =
                (|number: usize| fields[number - 1] as u64, users.len() as u32);
            let user = *users.entry(field(12)).or_insert(next_user);
            rows.push((
                field(1),
                LogJob {
                    submit: field(2),
                    run_time: field(4),
                    time_limit: field(9),
                    size: field(8),
                    user,
                },
            ));
        }
        rows.sort_by_key(|(number, job)| (job.submit, *number));
        Some(Self { processors, jobs: rows.into_iter().map(|(_, job)| job).collect() })
    }

    /// Jobs of up to `run_max` seconds that would keep the machine `load` percent busy.
    pub fn generate(
        random: &mut Random,
        processors: u64,
        jobs: usize,
        run_max: u64,
        load: u64,
    ) -> Self {
        let mut skewed = |most: u64| {
            let bound = 1 + random.below(most);
            let bound = 1 + random.below(bound);
            1 + random.below(bound)
        };
        let mut jobs: Vec<_> = (0..jobs)
            .map(|_| {
                let (run_time, size) = (skewed(run_max), skewed(processors));
                LogJob {
                    submit: 0,
                    run_time,
                    time_limit: run_time * skewed(12),
                    size,
                    user: skewed(20) as u32 - 1,
                }
            })
            .collect();
        let span =
            jobs.iter().map(|job| job.run_time * job.size).sum::<u64>() * 100 / (processors * load);
        jobs.iter_mut().for_each(|job| job.submit = random.below(span + 1));
        jobs.sort_by_key(|job| job.submit);
        Self { processors, jobs }
    }

    /// Replays it, with a queue for each user under the fair policy.
    pub fn replay(&self, policy: Policy) -> (Vec<History>, Summary) {
        self.replay_at_depth(policy, 1)
    }

    /// [`Self::replay`], with a depth of backfill.
    pub fn replay_at_depth(&self, policy: Policy, depth: u32) -> (Vec<History>, Summary) {
        let users = self.jobs.iter().map(|job| job.user as usize + 1).max().unwrap_or(0);
        let queues = if policy == Policy::Fair { users } else { 0 };
        let usual = Capacity::new(1, self.jobs.len().min(4096));
        let requests = self.jobs.len().min(self.processors as usize).min(1 << 14);
        let capacity = Capacity {
            queues,
            resources: 1,
            victims: 0,
            bookings: if depth == 0 { usual.jobs } else { usual.bookings },
            requests,
            data_bytes: Capacity::data_bytes_for(usual.members, requests),
            ..usual
        };
        let mut buffer = vec![0; Cluster::bytes(&capacity)];
        let mut cluster = Cluster::new(&mut buffer, &capacity).unwrap();
        cluster.add_node(&Node { amounts: &[self.processors], ..Node::default() }).unwrap();
        cluster.set_round_settings(&RoundSettings { depth, ..RoundSettings::default() }).unwrap();
        let queues: Vec<_> =
            (0..queues).map(|_| cluster.add_queue(&Queue::default()).unwrap()).collect();
        let mut requests = vec![None; self.processors as usize + 1];
        let arrivals =
            self.jobs.iter().map(|&LogJob { submit, run_time, time_limit, size, user }| {
                let add = || {
                    cluster
                        .add_request(&Request {
                            amounts: &[Ask::new(0, size)],
                            ..Request::default()
                        })
                        .unwrap()
                };
                let request = *requests[size as usize].get_or_insert_with(add);
                let queue = queues.get(user as usize).copied().unwrap_or(QueueId::default());
                Arrival {
                    job: Job { time_limit, queue, ..Job::new(0, request) },
                    submit,
                    run_time,
                    user,
                    delay_ticks: 0,
                }
            });
        let trace = Trace { arrivals: &arrivals.collect::<Vec<_>>(), node_events: &[] };
        let settings = ReplaySettings { policy, ..ReplaySettings::default() };
        super::replay(&mut cluster, trace, &settings, &mut ReplayOptions::default()).unwrap()
    }
}
