//! Faults that the simulation and the properties of topology have found, each in a small cluster.

use schedlet::{
    Align, Ask, Capacity, Device, Error, Gang, Job, JobId, Label, Level, Member, Need, Node,
    NodeId, OwnedCluster, OwnedRows, PerDomain, PlanOptions, Request, RequestId, Resource, Seat,
    Snapshot, Topology, Zone,
};
use schedlet_benches::cluster::{Kernel, Memory};

const CPU: u32 = 0;
const GPU: u32 = 1;
const BLOCK: u32 = 0;
const RACK: u32 = 1;

fn cores(cluster: &mut OwnedCluster, count: u64, align: Align) -> RequestId {
    let amounts = &[Ask::new(CPU, count)];
    cluster.add_request(&Request { amounts, align, ..Request::default() }).unwrap()
}

fn gang(cluster: &mut OwnedCluster, count: u32, topology: Topology) -> RequestId {
    let members = &[Member { request: cores(cluster, 1, Align::Float), count }];
    cluster.add_gang(&Gang { members, topology, ..Gang::default() }).unwrap()
}

fn in_a_rack() -> Topology {
    Topology { required: Some(Level(RACK)), ..Topology::default() }
}

fn labels(block: u32, rack: u32) -> [Label; 2] {
    [Label { label: BLOCK, value: block }, Label { label: RACK, value: rack }]
}

/// Nodes of one core in these blocks and racks. Only racks are a level.
fn racks(places: &[(u32, u32)]) -> (OwnedCluster, Vec<NodeId>) {
    let mut cluster = OwnedCluster::new().unwrap();
    let add = |(key, &(block, rack)): (u64, _)| {
        let labels = &labels(block, rack);
        cluster.add_node(&Node { key, amounts: &[1], labels, ..Node::default() }).unwrap()
    };
    let nodes = (0..).zip(places).map(add).collect();
    cluster.set_levels(&[RACK]).unwrap();
    (cluster, nodes)
}

fn move_to_rack(cluster: &mut OwnedCluster, id: NodeId, rack: u32) {
    let (key, labels) = (cluster.view().node(id).unwrap().key, &labels(1, rack));
    cluster.update_node(id, &Node { key, amounts: &[1], labels, ..Node::default() }).unwrap();
}

/// Books a job behind a gang that fills the nodes until 10, and returns that gang.
fn book(cluster: &mut OwnedCluster, request: RequestId, nodes: &[NodeId]) -> JobId {
    let whole = cluster.add_request(&Request { exclusive: true, ..Request::default() }).unwrap();
    let members = &[Member { request: whole, count: nodes.len() as u32 }];
    let all = cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap();
    let seats: Vec<_> = nodes.iter().copied().map(Seat::on).collect();
    let running = cluster.adopt(&Job { time_limit: 10, ..Job::new(1, all) }, 0, &seats).unwrap();
    let (waiting, rows) =
        (cluster.submit(&Job::new(2, request), 0).unwrap(), &mut OwnedRows::new());
    cluster.round(0, rows).unwrap();
    assert_eq!(cluster.booking(waiting, rows).unwrap().unwrap().start, Some(10));
    running
}

#[test]
fn an_aligned_victim_frees_no_more_than_it_holds() {
    let (mut cluster, rows) = (OwnedCluster::new().unwrap(), &mut OwnedRows::new());
    let zones = &[Zone::new(0..4).unwrap()];
    cluster.add_node(&Node { amounts: &[4], zones, ..Node::default() }).unwrap();
    let (one, two) = (cores(&mut cluster, 1, Align::Prefer), cores(&mut cluster, 2, Align::Float));
    for key in 0..4 {
        cluster.place(&Job { preemptible: true, ..Job::new(key, one) }, 0, rows).unwrap().unwrap();
    }
    let plan = cluster.plan(&Job { priority: 1, ..Job::new(9, two) }, 0, rows).unwrap().unwrap();
    assert_eq!(plan.victims.len(), 2);
}

#[test]
fn a_snapshot_asks_for_the_zones_and_cores_that_only_a_job_still_has() {
    let (mut cluster, rows) = (OwnedCluster::new().unwrap(), &mut OwnedRows::new());
    let (bare, zones) = (Node { amounts: &[1], ..Node::default() }, &[Zone::new([70]).unwrap()]);
    let node = cluster.add_node(&Node { zones, ..bare }).unwrap();
    let job = Job::new(1, cores(&mut cluster, 1, Align::Single));
    cluster.place(&job, 0, rows).unwrap().unwrap();
    cluster.update_node(node, &bare).unwrap();

    let bytes = cluster.to_bytes().unwrap();
    let snapshot = &Snapshot::new(&bytes).unwrap();
    let load = |it: Capacity| Kernel::load(&mut Memory::default(), &it, snapshot).err();
    let least = *snapshot.least_capacity();
    assert_eq!(load(Capacity { zones_per_node: 0, ..least }), Some(Error::TooManyZones));
    assert_eq!(load(Capacity { cores_per_node: 64, ..least }), Some(Error::TooManyCores));
}

#[test]
fn a_plan_is_stale_once_new_levels_divide_its_rack() {
    let ((mut cluster, _), rows) = (racks(&[(1, 1), (2, 1)]), &mut OwnedRows::new());
    let job = Job::new(1, gang(&mut cluster, 2, in_a_rack()));
    let plan = cluster.plan(&job, 0, rows).unwrap().unwrap();
    cluster.set_levels(&[BLOCK, RACK]).unwrap();
    assert_eq!(cluster.commit(&plan), Err(Error::StalePlan));
}

#[test]
fn a_plan_to_grow_is_stale_once_the_gang_is_in_another_rack() {
    let ((mut cluster, nodes), rows) = (racks(&[(1, 1), (1, 1)]), &mut OwnedRows::new());
    let job = Job::new(1, gang(&mut cluster, 2, in_a_rack()));
    let id = cluster.adopt(&job, 0, &[Seat::on(nodes[0])]).unwrap();
    let plan = cluster.plan_resize(id, 2, 0, &mut PlanOptions::default(), rows).unwrap().unwrap();
    move_to_rack(&mut cluster, nodes[0], 2);
    assert_eq!(cluster.commit(&plan), Err(Error::StalePlan));
}

#[test]
fn a_booked_gang_starts_in_the_rank_order_of_new_labels() {
    let ((mut cluster, nodes), rows) =
        (racks(&[(1, 1), (1, 1), (1, 2), (1, 2)]), &mut OwnedRows::new());
    let segment = Some(PerDomain { level: Level(RACK), members: 2 });
    let request = gang(&mut cluster, 4, Topology { segment, ..Topology::default() });
    let running = book(&mut cluster, request, &nodes);
    move_to_rack(&mut cluster, nodes[1], 2);
    move_to_rack(&mut cluster, nodes[2], 1);
    cluster.round(1, rows).unwrap();
    cluster.release(running).unwrap();
    let keys: Vec<_> =
        cluster.round(10, rows).unwrap().placements.iter().map(|it| it.node_key).collect();
    assert_eq!(keys, [0, 2, 1, 3]);
}

#[test]
fn a_strict_booking_follows_its_nodes_new_link_groups() {
    let (mut cluster, rows) = (OwnedCluster::new().unwrap(), &mut OwnedRows::new());
    cluster.set_resource(GPU, &Resource::device()).unwrap();
    let devices = &[0, 1, 2].map(|key| Device::new(GPU, key, 16));
    let node = Node { devices, links: &[0b011], ..Node::default() };
    let (id, needs) = (cluster.add_node(&node).unwrap(), &[Need::new(GPU, 2)]);
    let strict =
        cluster.add_request(&Request { needs, align: Align::Strict, ..Request::default() });
    let running = book(&mut cluster, strict.unwrap(), &[id]);
    cluster.update_node(id, &Node { links: &[0b110], ..node }).unwrap();
    cluster.round(1, rows).unwrap();
    cluster.release(running).unwrap();
    let keys: Vec<_> = cluster.round(10, rows).unwrap().grants.iter().map(|it| it.key).collect();
    assert_eq!(keys, [1, 2]);
}

#[test]
fn an_exclusive_booking_gets_the_cores_that_its_node_has_come_to_name() {
    let (mut cluster, rows) = (OwnedCluster::new().unwrap(), &mut OwnedRows::new());
    let node = Node { amounts: &[2], ..Node::default() };
    let id = cluster.add_node(&node).unwrap();
    let whole = Request { exclusive: true, align: Align::Prefer, ..Request::default() };
    let request = cluster.add_request(&whole).unwrap();
    let running = book(&mut cluster, request, &[id]);
    cluster.update_node(id, &Node { zones: &[Zone::new([3, 5]).unwrap()], ..node }).unwrap();
    cluster.round(1, rows).unwrap();
    cluster.release(running).unwrap();
    assert!(cluster.round(10, rows).unwrap().grants.iter().flat_map(|it| it.cores()).eq([3, 5]));
}

#[test]
fn a_gang_that_was_adopted_out_of_order_shrinks_by_whole_segments() {
    let (mut cluster, nodes) = racks(&[(1, 1), (1, 2), (1, 1), (1, 2)]);
    let segment = Some(PerDomain { level: Level(RACK), members: 2 });
    let job = Job::new(1, gang(&mut cluster, 4, Topology { segment, ..Topology::default() }));
    let id = cluster.adopt(&job, 0, &Vec::from_iter(nodes.into_iter().map(Seat::on))).unwrap();
    let leavers = |cluster: &mut OwnedCluster, size| {
        let (options, rows) = (&mut PlanOptions::default(), &mut OwnedRows::new());
        let plan = cluster.plan_resize(id, size, 0, options, rows)?.unwrap();
        Ok(Vec::from_iter(plan.victims.iter().map(|victim| victim.member)))
    };
    assert_eq!(leavers(&mut cluster, 2), Ok(vec![1, 3]));
    cluster.release_member(id, 0).unwrap();
    assert_eq!(leavers(&mut cluster, 4), Err(Error::PartOfSegment));
    assert_eq!(leavers(&mut cluster, 2), Ok(vec![2]));
}

#[test]
fn cores_with_distant_numbers_count_together_against_a_booking() {
    let (mut cluster, rows) = (OwnedCluster::new().unwrap(), &mut OwnedRows::new());
    cluster.set_resource(GPU, &Resource::device()).unwrap();
    let zones = &[Zone { devices: 1, ..Zone::new([0, 64]).unwrap() }, Zone::new([1, 2]).unwrap()];
    let devices = &[Device::new(GPU, 0, 16)];
    let node = cluster.add_node(&Node { amounts: &[4], devices, zones, ..Node::default() });
    let on_gpu = Request { needs: &[Need::new(GPU, 1)], ..Request::default() };
    let holder = Job { time_limit: 10, ..Job::new(1, cluster.add_request(&on_gpu).unwrap()) };
    cluster.adopt(&holder, 0, &[Seat::on(node.unwrap())]).unwrap();
    let beside_gpu = Request { amounts: &[Ask::new(CPU, 1)], align: Align::Single, ..on_gpu };
    let requests =
        [cluster.add_request(&beside_gpu).unwrap(), cores(&mut cluster, 2, Align::Single)];
    for (key, request) in (2..).zip(requests) {
        cluster.submit(&Job { time_limit: 100, ..Job::new(key, request) }, 0).unwrap();
    }
    let started = cluster.round(0, rows).unwrap();
    assert_eq!(Vec::from_iter(started.grants.iter().flat_map(|it| it.cores())), [1, 2]);
}
