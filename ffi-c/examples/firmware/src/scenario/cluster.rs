//! The parts on a cluster, which is large enough for vectors and caches to be used.

use schedlet::replay::{Arrival, History, Policy, Replay, ReplayOptions, ReplaySettings, Trace};
use schedlet::{
    Ask, Capacity, Cluster, Device, Gang, Job, JobId, Member, Need, Node, PlanRows, Queue, QueueId,
    Request, RequestId, Resource, WHOLE,
};

use super::Script;
use crate::agent::Status;

const CPU: u32 = 0;
const GPU: u32 = 1;
const NODES: usize = 70;
const JOBS: usize = 600;
const SHAPES: usize = 12;
const CAPACITY: Capacity =
    Capacity { members: 4 * JOBS, requests: 4 * SHAPES, ..Capacity::new(NODES, JOBS) };

type Rows = PlanRows<64, 256, 64>;

struct Site<'a> {
    cluster: Cluster<'a>,
    queues: [QueueId; 3],
    shapes: [RequestId; SHAPES],
}

impl<'a> Site<'a> {
    fn new(script: &mut Script, buffer: &'a mut [u8], simd: bool) -> Result<Self, Status> {
        let mut cluster = Cluster::new(buffer, &CAPACITY)?;
        cluster.set_simd(simd);
        cluster.set_resource(GPU, &Resource::device())?;
        let gpus = [0, 1, 2, 3].map(|key| Device::new(GPU, key, 0).shared());
        for key in 0..NODES as u64 {
            let amounts = &[u64::from(16 + script.below(17)) * 1000];
            let devices = &gpus[..2 + script.below(3) as usize];
            cluster.add_node(&Node { key, amounts, devices, ..Node::default() })?;
        }
        let (mut queues, mut shapes) = ([QueueId::default(); 3], [RequestId::default(); SHAPES]);
        for (key, queue) in (1..).zip(&mut queues) {
            let weight = 1000 * key as u32;
            *queue = cluster.add_queue(&Queue { key, weight, ..Queue::default() })?;
        }
        for (number, shape) in (0..).zip(&mut shapes) {
            let need = match [250, 400, 1000, 2000][number as usize % 4] {
                share @ ..WHOLE => Need::fraction(GPU, share),
                share => Need::new(GPU, share / WHOLE),
            };
            let (amounts, needs) = (&[Ask::new(CPU, u64::from(1 + number) * 1000)], &[need]);
            *shape = cluster.add_request(&Request { amounts, needs, ..Request::default() })?;
            if number >= 9 {
                let members = &[Member { request: *shape, count: number - 7 }];
                let gang = Gang { members, one_per_node: true, ..Gang::default() };
                *shape = cluster.add_gang(&gang)?;
            }
        }
        Ok(Self { cluster, queues, shapes })
    }

    fn job(&self, script: &mut Script, key: u64) -> Job {
        let request = self.shapes[script.below(SHAPES as u32) as usize];
        let queue = self.queues[script.below(3) as usize];
        let priority = (script.below(10) == 0).into();
        let preemptible = script.below(4) > 0;
        Job { queue, priority, preemptible, ..Job::new(key, request) }
    }
}

pub(super) fn placement(script: &mut Script, buffer: &mut [u8], simd: bool) -> Result<(), Status> {
    let (mut site, mut rows) = (Site::new(script, buffer, simd)?, Rows::new());
    let mut running = [None::<JobId>; JOBS];
    for key in 0..JOBS {
        if let Some(id) = running[script.below(JOBS as u32) as usize].take() {
            site.cluster.release(id)?;
        }
        let (job, rows) = (site.job(script, key as u64), &mut rows.buffer());
        let decision = site.cluster.place(&job, key as u64 * 1000, rows)?;
        script.note(decision.is_ok());
        let Ok((id, plan)) = decision else { continue };
        running[key] = Some(id);
        plan.placements.iter().for_each(|placement| script.note(placement.node_key));
        plan.grants.iter().filter(|it| it.is_device()).for_each(|it| script.note(it.position));
        for victim in plan.victims {
            script.note(victim.key);
            running[victim.key as usize] = None;
        }
    }
    Ok(())
}

pub(super) fn replay(script: &mut Script, buffer: &mut [u8], simd: bool) -> Result<(), Status> {
    let (for_cluster, for_replay) = buffer.split_at_mut(Cluster::bytes(&CAPACITY));
    for policy in [Policy::Fair, Policy::Smallest] {
        let mut site = Site::new(script, for_cluster, simd)?;
        let mut arrivals = [Arrival::default(); JOBS];
        for (submit, arrival) in (0..).zip(&mut arrivals) {
            let (job, run_time) = (site.job(script, 0), u64::from(10 + script.below(400)));
            let job = Job { time_limit: run_time + u64::from(script.below(300)), ..job };
            *arrival = Arrival { job, submit, run_time, user: script.below(5), delay_ticks: 0 };
        }
        let (cluster, mut histories) = (&mut site.cluster, [History::default(); JOBS]);
        let trace = Trace { arrivals: &arrivals, node_events: &[] };
        let settings = ReplaySettings { policy, exit_ticks: 3, ..ReplaySettings::default() };
        let mut replay = Replay::new(for_replay, cluster, trace, &mut histories, &settings)?;
        replay.run(cluster, &mut ReplayOptions::default(), &mut Rows::new().buffer())?;
        script.note(replay.summary().bounded_slowdown.to_bits());
        for history in replay.histories() {
            for answer in [history.start, history.node_key, history.lost] {
                script.note(answer);
            }
        }
    }
    Ok(())
}
