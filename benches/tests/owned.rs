//! A cluster that grows, against one that was large enough from the start; and keys, against a list.

use schedlet::{
    Ask, Capacity, Cluster, Device, Error, Gang, Job, JobId, JobState, Label, Member, Names, Need,
    Node, Numbers, OwnedCluster, OwnedRows, PlanRows, Queue, QueueId, Request, Resource, Result,
    Seat, WHOLE, Window,
};
use schedlet_benches::random::Random;

const CPU: u32 = 0;
const GPU: u32 = 2;

/// What a search for a key should give.
fn only<Id: Copy>(known: &[(u64, Id)], key: u64, missing: Error) -> Result<Id> {
    match known.iter().filter(|it| it.0 == key).collect::<Vec<_>>()[..] {
        [] => Err(missing),
        [only] => Ok(only.1),
        _ => Err(Error::AmbiguousKey),
    }
}

/// Returns the most placements of one round, and the number of victims.
fn compare(seed: u64) -> (usize, usize) {
    let random = &mut Random(seed);
    let capacity = Capacity { queues: 64, resources: 4, labels: 12, ..Capacity::new(128, 1024) };
    let capacity = capacity.with_rows(4096, 1024);
    let mut buffer = vec![0; Cluster::bytes(&capacity)];
    let mut large = Cluster::new(&mut buffer, &capacity).unwrap();
    let mut large_rows = Box::new(PlanRows::<2048, 8192, 1024>::new());
    let large_rows = &mut large_rows.buffer();
    let (mut owned, mut rows) = (OwnedCluster::new().unwrap(), OwnedRows::new());

    // After a `;` come the rows, which the cluster that grows takes only if its answer lies in them.
    macro_rules! both {
        ($call:ident($($argument:expr),* $(; $large_rows:ident $(, $rows:expr)?)?)) => {{
            let answer = owned.$call($($argument,)* $($($rows)?)?);
            let expected = large.$call($($argument,)* $($large_rows)?);
            assert_eq!(answer, expected, "seed {seed}: {}", stringify!($call));
            answer
        }};
    }

    both!(set_resource(GPU, &Resource::device())).unwrap();
    let (mut nodes, mut queues, mut jobs) = (vec![], vec![], Vec::<(u64, JobId)>::new());
    let (mut widest, mut evicted) = (0, 0);
    for now in 0..1200 {
        let (key, small_key) = (random.below(600), 1 + random.below(60));
        let job = if jobs.is_empty() { Default::default() } else { random.pick(&jobs).1 };
        let devices = Vec::from_iter((0..random.below(5)).map(|key| Device::new(GPU, key, 80)));
        let labels = &[Label { label: random.below(12) as u32, value: 1 }];
        let node = Node {
            key: small_key,
            amounts: &[8, 64],
            devices: &devices,
            labels,
            ..Node::default()
        };
        let queue = Queue { key: small_key, ..Queue::default() };
        match random.below(40) {
            0..=1 => nodes.push((small_key, both!(add_node(&node)).unwrap())),
            2 => queues.push((small_key, both!(add_queue(&queue)).unwrap())),
            3 if !nodes.is_empty() => {
                let (_, id) = nodes.swap_remove(key as usize % nodes.len());
                if random.one_in(2) {
                    both!(remove_node(id; large_rows, &mut rows)).unwrap();
                } else {
                    both!(update_node(id, &node)).unwrap();
                    nodes.push((small_key, id));
                }
            }
            4 if !queues.is_empty() => {
                let (_, id) = queues.swap_remove(key as usize % queues.len());
                if both!(remove_queue(id)).is_err() {
                    both!(update_queue(id, &queue)).unwrap();
                    queues.push((small_key, id));
                }
            }
            5..=22 => {
                let amounts = &[Ask::new(CPU, 1 + random.below(4))];
                let needs = &[Need::new(GPU, 1)][..usize::from(random.one_in(4))];
                let plain = Request { amounts, needs, ..Request::default() };
                let mut request = both!(add_request(&plain)).unwrap();
                if random.one_in(8) {
                    let members = &[Member { request, count: 2 + random.below(20) as u32 }];
                    request = both!(add_gang(&Gang { members, ..Gang::default() })).unwrap();
                }
                let job = Job {
                    queue: queues.get(key as usize % 8).map_or(QueueId::default(), |it| it.1),
                    priority: random.below(3) as i32,
                    preemptible: random.one_in(2),
                    time_limit: 100 + random.below(900),
                    ..Job::new(key, request)
                };
                jobs.push((key, both!(submit(&job, now)).unwrap()));
            }
            23..=27 => {
                _ = both!(release(job));
                jobs.retain(|it| it.1 != job);
            }
            28 => _ = both!(set_held(job, key % 2 == 0)),
            29 => _ = both!(set_begin(job, now + 50)),
            30 => _ = both!(reorder(job, 3, 0)),
            31 => _ = both!(suspend(job, &[CPU], now)),
            32 => _ = both!(resume(job, false, now)),
            33 => _ = both!(release_member(job, 1)),
            34 => _ = both!(why_waiting(job; large_rows)),
            35 => _ = both!(holdings(job; large_rows, &mut rows)),
            36 => _ = both!(booking(job; large_rows, &mut rows)),
            37 if !nodes.is_empty() => {
                let (start, end, nodes) = (now + 500, now + 600, &[random.pick(&nodes).1]);
                _ = both!(add_window(&Window { start, end, nodes, ..Window::default() }; large_rows));
            }
            38 => {
                let round = owned.round(now, &mut rows).unwrap();
                let expected = large.round(now, large_rows).unwrap();
                let [decided, expected] = [&round, &expected]
                    .map(|it| (it.placements, it.grants, it.victims, it.finished, it.interrupted));
                assert_eq!(decided, expected, "seed {seed}");
                widest = widest.max(round.placements.len());
                evicted += round.victims.len();
                round.victims.iter().for_each(|victim| _ = both!(confirm_exit(victim.job)));
            }
            _ => owned = OwnedCluster::from_bytes(&owned.to_bytes().unwrap()).unwrap(),
        }
        assert_eq!(both!(job_by_key(key)), only(&jobs, key, Error::StaleJob));
        assert_eq!(both!(node_by_key(small_key)), only(&nodes, small_key, Error::StaleNode));
        assert_eq!(both!(queue_by_key(small_key)), only(&queues, small_key, Error::StaleQueue));
    }
    assert!(owned.view().capacity().jobs > Capacity::small().jobs);
    (widest, evicted)
}

#[test]
fn growing_changes_no_answer_and_loses_no_key() {
    let seen = Vec::from_iter((0..30).map(compare));
    // Some round outgrew its first rows, and some evicted.
    assert!(seen.iter().any(|it| it.0 > 16) && seen.iter().any(|it| it.1 > 0), "{seen:?}");
}

#[test]
fn the_default_queue_is_found_only_if_no_other_has_its_key() -> Result<()> {
    let mut cluster = OwnedCluster::new()?;
    assert_eq!(cluster.queue_by_key(0), Ok(QueueId::default()));
    let own = cluster.add_queue(&Queue::default())?;
    assert_eq!(cluster.queue_by_key(0), Ok(own));
    Ok(())
}

#[test]
fn a_wrong_resource_leaves_the_cluster_as_small_as_it_was() -> Result<()> {
    let mut cluster = OwnedCluster::new()?;
    let wrong = Request { amounts: &[Ask::new(u32::MAX, 1)], ..Request::default() };
    assert_eq!(cluster.add_request(&wrong), Err(Error::UnknownResource));
    assert_eq!(cluster.view().capacity().resources, Capacity::small().resources);
    Ok(())
}

#[test]
fn a_reason_counts_whole_devices() -> Result<()> {
    struct Gpus;
    impl Names for Gpus {
        fn resource(&self, _: u32, out: &mut dyn std::fmt::Write) -> std::fmt::Result {
            out.write_str("gpu")
        }
    }
    let mut cluster = OwnedCluster::new()?;
    cluster.set_resource(GPU, &Resource::device())?;
    let devices = &Vec::from_iter((0..8).map(|key| Device::new(GPU, key, 80)));
    cluster.add_node(&Node { devices, ..Node::default() })?;
    let caps = &[0, 0, 4 * u64::from(WHOLE)];
    let queue = cluster.add_queue(&Queue { caps, ..Queue::default() })?;
    let request =
        cluster.add_request(&Request { needs: &[Need::new(GPU, 3)], ..Request::default() })?;
    let first = cluster.submit(&Job { queue, ..Job::new(1, request) }, 0)?;
    let second = cluster.submit(&Job { queue, ..Job::new(2, request) }, 0)?;
    cluster.round(0, &mut OwnedRows::new())?;
    assert_eq!(
        cluster.why_waiting_text(second, &Gpus)?,
        "its queue is at a cap: it needs 3 gpu, with 3 of the cap of 4 held or booked"
    );
    cluster.release(first)?;
    assert_eq!(cluster.why_waiting_text(first, &Numbers), Err(Error::StaleJob));
    Ok(())
}

#[test]
fn an_adopted_job_waits_again_though_no_round_was_ever_made() -> Result<()> {
    let mut cluster = OwnedCluster::new()?;
    let node = cluster.add_node(&Node::default())?;
    let job = Job::new(1, cluster.add_request(&Request::default())?);
    let job = cluster.adopt(&job, 0, &[Seat::on(node)])?;
    cluster.fail_node(node, &mut OwnedRows::new())?;
    assert_eq!(cluster.view().job(job)?.state, JobState::WAITING);
    Ok(())
}
