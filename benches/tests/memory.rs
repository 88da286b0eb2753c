//! What clusters take, the compact ways in which they store things, and how they grow.

use std::collections::BTreeMap;

use schedlet::{
    Alternative, Ask, Capacity, Cluster, Device, Error, Gang, Grant, Job, JobId, Label, Member,
    Need, Node, NodeId, Request, RequestId, Resource, Result, Selector,
};
use schedlet_benches::cluster::{Kernel, Memory};
use schedlet_benches::random::Random;

const CPU: u32 = 0;
const GPU: u32 = 1;

/// The bytes that each further row of some sort takes in a large cluster.
fn each(usual: Capacity, add: impl Fn(&mut Capacity, usize)) -> usize {
    const ROWS: usize = 1 << 16;
    let mut larger = usual;
    add(&mut larger, ROWS);
    (Cluster::bytes(&larger) - Cluster::bytes(&usual)).div_ceil(ROWS)
}

#[test]
fn each_row_keeps_to_its_budget() {
    let with_rounds = Capacity::new(1 << 17, 1 << 21);
    let usual = Capacity { rounds: false, ..with_rounds };
    let running_job = |it: &mut Capacity, rows| {
        (it.jobs, it.members, it.victims) = (it.jobs + rows, it.members + rows, it.victims + rows);
    };
    let budgets = [
        ("a node", each(usual, |it, rows| it.nodes += rows), 1000),
        (
            "a running job",
            each(Capacity { victims: 0, ..usual }, |it, rows| {
                (it.jobs, it.members) = (it.jobs + rows, it.members + rows)
            }),
            144,
        ),
        ("one that may be evicted", each(usual, running_job), 180),
        ("a node, with rounds", each(with_rounds, |it, rows| it.nodes += rows), 1400),
        ("a running job, with rounds", each(with_rounds, running_job), 662),
        ("a waiting job", each(with_rounds, |it, rows| it.jobs += rows), 455),
        (
            "a rare label",
            each(Capacity { rare_labels: 1, ..usual }, |it, rows| it.rare_labels += rows),
            28,
        ),
    ];
    assert!(budgets.iter().all(|(_, bytes, budget)| bytes <= budget), "{budgets:?}");
}

fn gpus(keys: impl IntoIterator<Item = u64>) -> Vec<Device> {
    keys.into_iter().map(|key| Device::new(GPU, key, 80).shared()).collect()
}

fn with_a_node(memory: &mut Memory, data_bytes: usize) -> (Kernel<'_>, NodeId) {
    let mut kernel =
        Kernel::new_in(memory, &Capacity { data_bytes, ..Capacity::new(1, 64) }).unwrap();
    kernel.cluster.set_resource(GPU, &Resource::device()).unwrap();
    let node = Node { amounts: &[100], devices: &gpus(0..8), ..Node::default() };
    let id = kernel.cluster.add_node(&node).unwrap();
    (kernel, id)
}

fn request(kernel: &mut Kernel, ask: Ask, needs: &[Need]) -> RequestId {
    kernel.cluster.add_request(&Request { amounts: &[ask], needs, ..Request::default() }).unwrap()
}

fn grants(kernel: &mut Kernel, job: JobId) -> Vec<Grant> {
    kernel.cluster.holdings(job, &mut kernel.rows).unwrap().grants.to_vec()
}

/// Places a job, checks that it holds just what was planned, and says whether that took any data.
fn takes_data(kernel: &mut Kernel, request: RequestId) -> bool {
    let (Kernel { cluster, rows }, job) = (&mut *kernel, Job::new(7, request));
    let before = cluster.rows_in_use().data_bytes;
    let (id, plan) = cluster.place(&job, 0, rows).unwrap().unwrap();
    let speeds = |plan: &schedlet::Plan| Vec::from_iter(plan.placements.iter().map(|it| it.speed));
    let planned = (plan.job, plan.grants.to_vec(), speeds(&plan));
    let held = cluster.holdings(id, rows).unwrap();
    assert_eq!((held.job, held.grants.to_vec(), speeds(&held)), planned);
    cluster.rows_in_use().data_bytes > before
}

#[test]
fn grants_take_data_only_if_they_do_not_follow_from_the_request() {
    let by_memory = Need { memory: 30, ..Need::new(GPU, 2) };
    for (ask, needs, is_spelled) in [
        (Ask::new(CPU, 4), &[][..], false),
        (Ask::new(CPU, 0), &[Need::new(GPU, 8)], false),
        (Ask::range(CPU, 4, 100), &[Need::fraction(GPU, 300)], false),
        (Ask::new(CPU, 4), &[by_memory], false),
        (Ask::range(CPU, 4, 101), &[], true),
        (Ask::new(CPU, 4), &[Need::new(GPU, 1), by_memory], true),
    ] {
        let memory = &mut Memory::default();
        let (kernel, _) = &mut with_a_node(memory, 4096);
        let request = request(kernel, ask, needs);
        assert_eq!(takes_data(kernel, request), is_spelled, "{ask:?} {needs:?}");
    }
}

#[test]
fn each_member_of_a_gang_keeps_the_speed_of_its_own_alternative() {
    let memory = &mut Memory::default();
    let (kernel, _) = &mut with_a_node(memory, 4096);
    let [small, huge] = [1, 1000].map(|cores| request(kernel, Ask::new(CPU, cores), &[]));
    let members = &[(0.5, 2), (1.0, 1), (3.0, 2)].map(|(speed, count)| {
        let ways =
            [Alternative { request: huge, speed: 9.0 }, Alternative { request: small, speed }];
        Member { request: kernel.cluster.add_alternatives(&ways).unwrap(), count }
    });
    let gang = kernel.cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap();
    assert!(!takes_data(kernel, gang));
}

#[test]
fn an_update_that_moves_held_devices_needs_data_and_otherwise_changes_nothing() {
    let (memory, larger) = (&mut Memory::default(), &mut Memory::default());
    let (mut kernel, node) = with_a_node(memory, 192);
    let request = request(&mut kernel, Ask::new(CPU, 1), &[Need::new(GPU, 3)]);
    let (job, _) =
        kernel.cluster.place(&Job::new(0, request), 0, &mut kernel.rows).unwrap().unwrap();
    let before = grants(&mut kernel, job);
    let update = |kernel: &mut Kernel, keys| {
        kernel
            .cluster
            .update_node(node, &Node { amounts: &[50], devices: &gpus(keys), ..Node::default() })
    };
    assert_eq!(update(&mut kernel, 0..4), Ok(()));
    assert_eq!(update(&mut kernel, 1..4), Err(Error::DataFull));
    assert_eq!(kernel.cluster.node(node).unwrap().devices, 4);

    let grown = kernel.cluster.capacity().grown(Error::DataFull).unwrap();
    let mut kernel = kernel.copy_into(larger, &grown).unwrap();
    for (keys, free) in [(1..4, 1000), (0..4, 1000)] {
        update(&mut kernel, keys).unwrap();
        assert_eq!(kernel.cluster.node_free(node, GPU), Ok(free));
    }
    assert_eq!(grants(&mut kernel, job), before);
}

#[test]
fn like_nodes_share_their_attributes_until_the_last_has_gone() {
    let memory = &mut Memory::default();
    let Kernel { cluster, rows } = &mut Kernel::new_in(memory, &Capacity::new(64, 1)).unwrap();
    cluster.set_resource(GPU, &Resource::device()).unwrap();
    let devices = |sort: u64| [9u64, 7, 9].map(|cc| Device::new(GPU, 0, 80).with(3, cc + sort));
    let devices =
        |sort| Vec::from_iter((0..).zip(devices(sort)).map(|(key, it)| Device { key, ..it }));
    let ids: Vec<_> = (0..64)
        .map(|key| {
            cluster.add_node(&Node { devices: &devices(key % 4), ..Node::default() }).unwrap()
        })
        .collect();
    // Four sorts of node, each with two sorts of device.
    assert_eq!(cluster.rows_in_use().data_bytes, 4 * 2 * 64);
    for (key, id) in (0..).zip(ids) {
        let read = (0..3).map(|position| cluster.node_device(id, position).unwrap().unwrap().spec);
        assert!(read.eq(devices(key % 4)));
        cluster.remove_node(id, rows).unwrap();
    }
    assert_eq!(cluster.rows_in_use().data_bytes, 0);
}

/// Nodes come, change and go over several blocks, and copies move the line between the two sorts.
#[test]
fn rare_labels_agree_with_a_map() {
    const LABELS: u64 = 12;
    for seed in 0..4 {
        let (random, mut memories) = (&mut Random(seed), [(); 5].map(|()| Memory::default()));
        let mut memories = memories.iter_mut();
        let mut capacity = Capacity { labels: 0, rare_labels: 600, ..Capacity::new(200, 1) };
        let mut kernel = Kernel::new_in(memories.next().unwrap(), &capacity).unwrap();
        let mut model = BTreeMap::<NodeId, Vec<Label>>::new();
        for step in 1..=1200 {
            let cluster = &mut kernel.cluster;
            let mut label = |label| {
                random.one_in(4).then(|| Label { label, value: 1 + random.below(3) as u32 })
            };
            let labels: Vec<_> = (0..LABELS as u32).filter_map(&mut label).collect();
            let node = Node { labels: &labels, ..Node::default() };
            let old = model.keys().nth(random.below(200) as usize).copied();
            let rare = |labels: &[Label]| {
                labels.iter().filter(|it| it.label as usize >= capacity.labels).count()
            };
            let others = model.iter().filter(|(id, _)| Some(**id) != old);
            let fits = others.map(|it| rare(it.1)).sum::<usize>() + rare(&labels) <= 600;
            match old {
                Some(id) if random.one_in(8) => {
                    cluster.remove_node(id, &mut kernel.rows).unwrap();
                    model.remove(&id);
                }
                _ => {
                    let put = match old {
                        Some(id) => cluster.update_node(id, &node).map(|()| id),
                        None => cluster.add_node(&node),
                    };
                    assert_eq!(put.err(), (!fits).then_some(Error::LabelsFull));
                    model.extend(put.map(|id| (id, labels.clone())));
                }
            }
            if step % 300 == 0 {
                capacity.labels += 2;
                kernel = kernel.copy_into(memories.next().unwrap(), &capacity).unwrap();
            }
            if step % 50 == 0 {
                let (label, value) = (random.below(LABELS) as u32, 1 + random.below(3) as u32);
                compare_labels(&mut kernel, &model, Label { label, value });
            }
        }
    }
}

fn compare_labels(kernel: &mut Kernel, model: &BTreeMap<NodeId, Vec<Label>>, wanted: Label) {
    let (Kernel { cluster, rows }, Label { label, value }) = (kernel, wanted);
    for (&id, labels) in model {
        assert!(cluster.node_labels(id).unwrap().eq(labels.iter().copied()));
        let (is, exists) = (labels.contains(&wanted), labels.iter().any(|it| it.label == label));
        for (selector, passes) in [
            (Selector::is(label, value), is),
            (Selector::is_not(label, value), !is),
            (Selector::exists(label), exists),
            (Selector::absent(label), !exists),
        ] {
            let request = Request { selectors: &[selector], ..Request::default() };
            let request = cluster.add_request(&request).unwrap();
            let options = &mut schedlet::PlanOptions { only: Some(&[id]), ..Default::default() };
            let plan = cluster.plan_with(&Job::new(0, request), 0, options, rows).unwrap();
            assert_eq!(plan.is_ok(), passes, "{selector:?} on {labels:?}");
            cluster.remove_request(request).unwrap();
        }
    }
}

#[test]
fn growth_ends_at_the_capacity_of_a_cluster_that_was_made_large() {
    let mut capacity = Capacity::new(16, 16);
    for error in [Error::NodesFull, Error::JobsFull].repeat(10) {
        capacity = capacity.grown(error).unwrap();
    }
    assert_eq!(capacity, Capacity::new(16 << 10, 16 << 10));
}

#[test]
fn growth_leaves_alone_what_the_host_made_small() {
    let lean = Capacity { members: 100, victims: 0, cache_bytes: 0, ..Capacity::new(100, 1000) };
    let grown = lean.grown(Error::NodesFull).unwrap();
    assert_eq!((grown.nodes, grown.members, grown.victims, grown.cache_bytes), (200, 100, 0, 0));
}

#[test]
fn growth_always_gains_and_stops_at_the_limits() {
    for error in (0..100).filter_map(Error::from_repr) {
        let mut capacity = Capacity { rounds: false, ..Capacity::new(0, 0) };
        let mut steps = 0;
        while let Some(grown) = capacity.grown(error) {
            assert!(grown != capacity && grown.check().is_ok(), "{error:?} from {capacity:?}");
            (capacity, steps) = (grown, steps + 1);
        }
        let is_about_room = matches!(error as i32, 20..=42) && error != Error::PlanFull;
        assert_eq!((1..40).contains(&steps), is_about_room, "{error:?} in {steps} steps");
    }
}

#[test]
fn every_way_of_copying_writes_the_same_bytes() -> Result<()> {
    let memory = &mut Memory::default();
    let (kernel, _) = &mut with_a_node(memory, 4096);
    let request = request(kernel, Ask::new(CPU, 4), &[Need::new(GPU, 2)]);
    kernel.cluster.place(&Job::new(0, request), 0, &mut kernel.rows)?.unwrap();
    let capacity = kernel.cluster.capacity().grown(Error::JobsFull).unwrap();
    let [mut cleared, mut zeros] = [0xFF, 0].map(|byte| vec![byte; Cluster::bytes(&capacity)]);
    kernel.cluster.copy_into(&mut cleared, &capacity)?;
    kernel.cluster.copy_into_zeros(&mut zeros, &capacity)?;
    assert!(cleared == zeros);
    let mut moved = vec![0; zeros.len()];
    kernel.cluster.drain_into_zeros(&mut moved, &capacity, |spent| spent.fill(0xFF))?;
    assert!(moved == zeros);
    Ok(())
}
