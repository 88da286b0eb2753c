//! Jobs that keep to some nodes by a label: partitions, which learn apart, and long lists of
//! alternatives. Every plan is compared with the plain reference's.

use schedlet::{
    Alternative, Ask, Capacity, Device, Gang, Job, JobId, Label, Member, Need, Node, NodeId,
    Request, RequestId, Resource, Selector,
};
use schedlet_benches::cluster::Kernel;
use schedlet_benches::cluster::plain::{Plain, Plan};
use schedlet_benches::placement::{CPU, GPU, MEMORY};
use schedlet_benches::random::Random;

const GROUP: u32 = 0;
const LICENCE: u32 = 3;

/// A cluster and its plain twin.
struct Twins {
    kernel: Kernel<'static>,
    plain: Plain,
}

impl Twins {
    fn new() -> Self {
        let mut kernel = Kernel::new(&Capacity::new(256, 8192));
        kernel.cluster.set_resource(GPU, &Resource::device()).unwrap();
        kernel.cluster.set_resource(LICENCE, &Resource::pool(12)).unwrap();
        Self { plain: Plain::of(&mut kernel.cluster, &mut kernel.rows).unwrap(), kernel }
    }

    /// Adds a node, or describes one anew.
    fn set_node(&mut self, id: Option<NodeId>, key: u64, group: u32, size: u64) -> NodeId {
        let devices: Vec<_> = (0..size).map(|key| Device::new(GPU, key, 16).shared()).collect();
        let node = Node {
            key,
            amounts: &[8 * size + key % 3, 40 * size * size],
            devices: &devices,
            labels: &[Label { label: GROUP, value: group }],
            ..Node::default()
        };
        let cluster = &mut self.kernel.cluster;
        let id = match id {
            Some(id) => cluster.update_node(id, &node).map(|()| id),
            None => cluster.add_node(&node),
        };
        self.plain.set_node(id.unwrap().slot() as usize, &node);
        id.unwrap()
    }

    fn request(&mut self, random: &mut Random, groups: &[u32], licences: u64) -> RequestId {
        let selector =
            |(place, &group)| Selector { or_else: place > 0, ..Selector::is(GROUP, group) };
        let request = Request {
            amounts: &[
                Ask::new(CPU, 1 + random.below(8)),
                Ask::new(MEMORY, 1 + random.below(40)),
                Ask::new(LICENCE, licences),
            ],
            needs: &[Need::fraction(GPU, random.pick(&[200, 300, 450, 700, 1000]))],
            selectors: &groups.iter().enumerate().map(selector).collect::<Vec<_>>(),
            ..Request::default()
        };
        self.kernel.cluster.add_request(&request).unwrap()
    }

    /// Places a job on both, and gives its ids and the key of its first node.
    fn place(&mut self, request: RequestId) -> Option<((JobId, usize), u64)> {
        let (Kernel { cluster, rows }, job) = (&mut self.kernel, Job::new(0, request));
        self.plain.learn(cluster, request).unwrap();
        let (expected, placed) = (self.plain.plan(&job, 0).ok(), cluster.place(&job, 0, rows));
        let placed = placed.unwrap().ok();
        assert_eq!(placed.map(|(_, plan)| Plan::from(plan)), expected);
        let ((id, plan), expected) = placed.zip(expected)?;
        Some(((id, self.plain.commit(&job, 0, expected)), plan.placements[0].node_key))
    }

    /// Ends jobs at random until only some run.
    fn keep(&mut self, count: usize, running: &mut Vec<(JobId, usize)>, random: &mut Random) {
        while running.len() > count {
            let (id, slot) = running.swap_remove(random.below(running.len() as u64) as usize);
            // It may have been lost with its node.
            if self.kernel.cluster.release(id).is_ok() {
                self.plain.release(slot);
            }
        }
    }
}

/// The nodes that each group's jobs get. The groups' nodes alternate, and differ in size.
fn choices(groups: &[u32]) -> Vec<Vec<Option<u64>>> {
    let mut twins = Twins::new();
    for key in 0..70 {
        for &group in groups {
            twins.set_node(None, 3 * key, group, 2 * u64::from(group));
        }
    }
    let stream = |&group: &u32| (group, Random(group.into()), Vec::new(), Vec::new());
    let mut streams: Vec<_> = groups.iter().map(stream).collect();
    for _ in 0..1500 {
        for (group, random, running, keys) in &mut streams {
            let request = twins.request(random, &[*group], 0);
            let (ids, key) = twins.place(request).unzip();
            twins.kernel.cluster.remove_request(request).unwrap();
            running.extend(ids);
            keys.push(key);
            // Jobs leave only the first group.
            twins.keep(if *group == 1 { 200 } else { usize::MAX }, running, random);
        }
    }
    streams.into_iter().map(|(.., keys)| keys).collect()
}

#[test]
fn a_partition_chooses_as_it_does_alone() {
    assert_eq!(choices(&[1, 2, 3]), [1, 2, 3].map(|group| choices(&[group])).concat());
}

#[test]
fn partitions_join_and_end_and_may_outnumber_their_table() {
    let (mut twins, random, running) = (Twins::new(), &mut Random(1), &mut Vec::new());
    let mut nodes: Vec<_> =
        (0..75).map(|key| twins.set_node(None, key, 1 + key as u32 % 30, 2)).collect();
    for turn in 0..3000 {
        let [group, other] = [(); 2].map(|()| 1 + random.below(30) as u32);
        let groups = if random.one_in(150) { vec![group, other] } else { vec![group] };
        let request = twins.request(random, &groups, 0);
        running.extend(twins.place(request).map(|(ids, _)| ids));
        twins.keep(200, running, random);
        let (place, size) = (random.below(nodes.len() as u64) as usize, 1 + random.below(4));
        if random.one_in(200) {
            twins.set_node(Some(nodes[place]), turn, other, size);
        } else if random.one_in(20) {
            twins.kernel.cluster.remove_node(nodes[place], &mut twins.kernel.rows).unwrap();
            twins.plain.remove_node(nodes[place].slot() as usize);
            nodes[place] = twins.set_node(None, turn, other, size);
        }
    }
}

/// The lists are more than the kernel keeps menus for. Most alternatives name one group of nodes.
#[test]
fn a_long_list_of_alternatives_gives_the_fastest_that_fits() {
    let (mut twins, random, running) = (Twins::new(), &mut Random(2), &mut Vec::new());
    let group_of = |key| if key < 70 { 1 } else { key as u32 / 2 - 33 };
    let nodes: Vec<_> = (0..150).map(|key| twins.set_node(None, key, group_of(key), 1)).collect();
    let mut requests = Vec::new();
    for _ in 0..40 {
        let alternative = |_| {
            let groups = [(); 2].map(|()| 1 + random.below(42) as u32);
            let (count, licences) = (1 + usize::from(random.one_in(10)), random.one_in(5).into());
            let request = twins.request(random, &groups[..count], licences);
            Alternative { request, speed: 1.0 + random.below(20) as f64 }
        };
        let alternatives: Vec<_> = (0..70).map(alternative).collect();
        let request = twins.kernel.cluster.add_alternatives(&alternatives).unwrap();
        let members = &[Member { request, count: 3 }];
        let gang = Gang { members, one_per_node: true, ..Gang::default() };
        requests.extend([request, twins.kernel.cluster.add_gang(&gang).unwrap()]);
    }
    let mut refusals = 0;
    for turn in 0..4000 {
        let in_use = if turn % 1000 < 800 { 4 } else { requests.len() };
        let placed = twins.place(random.pick(&requests[..in_use]));
        refusals += usize::from(placed.is_none());
        running.extend(placed.map(|(ids, _)| ids));
        twins.keep(if random.one_in(30) { 60 } else { usize::MAX }, running, random);
        if random.one_in(50) {
            let (id, group) = (random.pick(&nodes), 1 + random.below(42) as u32);
            twins.set_node(Some(id), id.slot().into(), group, 1);
        }
    }
    assert!((1..3000).contains(&refusals), "{refusals}");
}
