//! A snapshot of each version is kept, and must never be replaced.

use schedlet::{
    Align, Ask, CoreUnit, Device, Gang, Job, Label, Level, Member, Need, Node, OwnedCluster,
    OwnedRows, PerDomain, Request, Resource, SNAPSHOT_VERSION, Topology, Zone,
};

const CPU: u32 = 0;
const MEMORY: u32 = 1;
const GPU: u32 = 2;
const RACK: u32 = 0;

fn kept(version: u32) -> OwnedCluster {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../ffi-python/tests/samples");
    let bytes = std::fs::read(format!("{folder}/version-{version}.snapshot")).unwrap();
    assert_eq!(bytes[8..12], version.to_le_bytes());
    OwnedCluster::from_bytes(&bytes).unwrap()
}

/// What version 3 was saved from: an aligned gang that runs, one that is suspended, and one that is
/// booked for the time 100.
fn site_with_a_topology() -> OwnedCluster {
    let (mut cluster, rows) = (OwnedCluster::new().unwrap(), &mut OwnedRows::new());
    cluster.set_resource(GPU, &Resource::device()).unwrap();
    let zone =
        |cores, devices| Zone { devices, ..Zone::new(cores).unwrap().with(MEMORY, 8).unwrap() };
    for key in 0..4 {
        let node = Node {
            key,
            amounts: &[8000, 16],
            devices: &[0, 1, 2, 3].map(|key| Device::new(GPU, key, 16)),
            labels: &[Label { label: RACK, value: 1 + key as u32 / 2 }],
            zones: &[zone(0..4, 0b0011), zone(62..66, 0b1100)],
            core: CoreUnit { resource: CPU, amount: 1000 },
            links: &[0b0011, 0b1100],
            ..Node::default()
        };
        cluster.add_node(&node).unwrap();
    }
    cluster.set_levels(&[RACK]).unwrap();
    let (amounts, needs) = (&[Ask::new(CPU, 2500), Ask::new(MEMORY, 3)], &[Need::new(GPU, 2)]);
    let member = Request { amounts, needs, align: Align::Strict, ..Request::default() };
    let request = cluster.add_request(&member).unwrap();
    let pairs = Some(PerDomain { level: Level::NODE, members: 2 });
    let (required, preferred) = (Some(Level(RACK)), Some(Level::NODE));
    let topology = Topology { required, preferred, segment: pairs, spread: pairs };
    let gang = Gang { members: &[Member { request, count: 4 }], topology, ..Gang::default() };
    let gang = cluster.add_gang(&gang).unwrap();
    let submit = |key| cluster.submit(&Job { time_limit: 100, ..Job::new(key, gang) }, 0).unwrap();
    let [_, second, _] = [1, 2, 3].map(submit);
    cluster.round(0, rows).unwrap();
    cluster.suspend(second, &[CPU], 5).unwrap();
    cluster
}

#[test]
fn every_version_loads_and_runs_a_round() {
    for version in 1..=SNAPSHOT_VERSION {
        let mut cluster = kept(version);
        assert!(cluster.view().jobs().count() > 0);
        assert_eq!(cluster.view().levels().is_empty(), version < 3);
        let now = cluster.view().now();
        assert!(cluster.round(now, &mut OwnedRows::new()).unwrap().finished);
    }
}

#[test]
fn the_third_version_keeps_levels_zones_and_cores() {
    let [loaded, built] = [kept(3), site_with_a_topology()].map(|mut cluster| {
        let (view, rows) = (cluster.view(), &mut OwnedRows::new());
        let node = view.nodes().next().unwrap();
        let zones: Vec<_> = view.node_zones(node).unwrap().collect();
        let links: Vec<_> = view.node_links(node).unwrap().collect();
        let [first, second] = [1, 2].map(|key| cluster.job_by_key(key).unwrap());
        cluster.resume(second, false, 50).unwrap().unwrap();
        let resumed = cluster.holdings(second, rows).unwrap().grants.to_vec();
        cluster.release(first).unwrap();
        (zones, links, resumed, cluster.round(100, rows).unwrap().grants.to_vec())
    });
    assert_eq!(loaded, built);
    for grants in [loaded.2, loaded.3] {
        assert!(grants.iter().flat_map(|it| it.cores()).eq([0, 1, 2, 62, 63, 64].repeat(2)));
    }
}
