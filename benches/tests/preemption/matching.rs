//! Evictions free what matching needs, and no more.

use schedlet::{Alternative, Ask, Device, Job, Need, Node, RefusalReason, Resource};

use crate::site::{CPU, GPU, LICENCE, Site};

#[test]
fn the_holder_of_the_device_that_serves_is_evicted() {
    let mut site = Site::new();
    let devices = [Device::new(GPU, 10, 8), Device::new(GPU, 11, 24), Device::new(GPU, 12, 8)];
    let (batch, node) = (site.queue(), site.gpu_node(8, &devices));
    let [any, large] =
        [0, 24].map(|floor| site.request(&[], &[Need::new(GPU, 1).at_least(0, floor)]));
    let holders = [any, any, large].map(|request| site.run(node, batch, 0, request));
    let job = site.job(batch, 1, large);
    let outcome = site.place(&job).unwrap();
    assert_eq!((outcome.evicted(), outcome.grants[0].key), (vec![holders[2]], 11));
}

#[test]
fn a_fraction_is_freed_on_one_device() {
    let mut site = Site::new();
    let devices = [0, 1].map(|key| Device::new(GPU, key, 16).shared());
    let (batch, node) = (site.queue(), site.gpu_node(8, &devices));
    let [small, half, most] =
        [300, 500, 700].map(|share| site.request(&[], &[Need::fraction(GPU, share)]));
    // One device has 700 that cannot be evicted and 300 that can; the other has 500 and 300.
    site.run(node, batch, 9, most);
    site.run(node, batch, 0, small);
    site.run(node, batch, 9, half);
    let in_the_way = site.run(node, batch, 0, small);
    let too_much = site.job(batch, 1, most);
    assert_eq!(site.refusal(&too_much), RefusalReason::NotNow);
    let job = site.job(batch, 1, half);
    assert_eq!(site.place(&job).unwrap().evicted(), [in_the_way]);
}

#[test]
fn device_memory_is_freed_to_the_byte() {
    let mut site = Site::new();
    let (batch, node) = (site.queue(), site.gpu_node(8, &[Device::new(GPU, 0, 30_001).shared()]));
    let [one, two] =
        [10_000, 20_001].map(|memory| site.request(&[], &[Need { memory, ..Need::new(GPU, 1) }]));
    let holders = [one; 3].map(|request| site.run(node, batch, 0, request));
    let job = site.job(batch, 1, two);
    assert_eq!(site.place(&job).unwrap().evicted(), holders[..2]);
}

#[test]
fn a_holder_whose_room_is_needed_anyway_gives_the_licence_too() {
    let mut site = Site::new();
    site.cluster.set_resource(LICENCE, &Resource::pool(2)).unwrap();
    let (batch, small, large) = (site.queue(), site.node(1), site.node(8));
    let [modest, hungry] =
        [1, 8].map(|cpu| site.request(&[Ask::new(CPU, cpu), Ask::new(LICENCE, 1)], &[]));
    site.run(small, batch, 0, modest);
    let holder = site.run(large, batch, 0, hungry);
    let job = site.job(batch, 1, hungry);
    assert_eq!(site.place(&job).unwrap().evicted(), [holder]);
}

#[test]
fn a_machine_pool_moves_only_when_its_node_will_not_do() {
    let mut site = Site::new();
    site.cluster.set_resource(LICENCE, &Resource::machine_pool(1)).unwrap();
    let (batch, small, large) = (site.queue(), site.node(3), site.node(8));
    let [modest, hungry] =
        [1, 8].map(|cpu| site.request(&[Ask::new(CPU, cpu), Ask::new(LICENCE, 1)], &[]));
    let bystander = site.fill(small, batch, -1, &[1]);
    let holders = [modest; 2].map(|request| site.run(small, batch, 0, request));
    let (near, far) = (site.job(batch, 1, modest), site.job(batch, 1, hungry));
    let outcome = site.plan(&near).unwrap();
    assert_eq!((outcome.nodes(), outcome.evicted()), (vec![small], bystander));
    let outcome = site.place(&far).unwrap();
    assert_eq!((outcome.nodes(), outcome.evicted()), (vec![large], holders.to_vec()));
}

#[test]
fn an_overdrawn_machine_pool_is_shared_with_no_further_job() {
    let mut site = Site::new();
    site.cluster.set_resource(LICENCE, &Resource::machine_pool(1)).unwrap();
    let (batch, nodes) = (site.queue(), [site.node(6), site.node(1)]);
    let [modest, hungry] =
        [1, 4].map(|cpu| site.request(&[Ask::new(CPU, cpu), Ask::new(LICENCE, 1)], &[]));
    nodes.into_iter().for_each(|node| _ = site.run(node, batch, 9, modest));
    site.fill(nodes[0], batch, 0, &[1, 4]);
    let job = site.job(batch, 1, hungry);
    assert!(site.place(&job).is_err());
}

#[test]
fn a_job_slot_is_freed() {
    let mut site = Site::new();
    let node = site.add_node(Node { amounts: &[64], jobs_max: 2, ..Node::default() });
    let batch = site.queue();
    let smallest = site.fill(node, batch, 0, &[2, 1])[1];
    let job = site.cpu_job(batch, 1, 1);
    assert_eq!(site.place(&job).unwrap().evicted(), [smallest]);
}

#[test]
fn nobody_is_evicted_for_a_preferred_amount() {
    let mut site = Site::new();
    let (batch, node) = (site.queue(), site.node(16));
    let running = site.fill(node, batch, 0, &[3, 11]);
    let elastic = site.request(&[Ask::range(CPU, 2, 16)], &[]);
    let job = site.job(batch, 1, elastic);
    let outcome = site.place(&job).unwrap();
    assert_eq!((outcome.grants[0].amount, outcome.evicted()), (2, vec![]));
    // It is given all that its one victim leaves.
    let outcome = site.place(&job).unwrap();
    assert_eq!((outcome.grants[0].amount, outcome.evicted()), (3, vec![running[0]]));
}

#[test]
fn nobody_is_evicted_for_a_preferred_device() {
    let mut site = Site::new();
    let (batch, node) =
        (site.queue(), site.gpu_node(8, &[0, 1, 2].map(|key| Device::new(GPU, key, 8))));
    let one = site.request(&[], &[Need::new(GPU, 1)]);
    (0..3).for_each(|_| _ = site.run(node, batch, 0, one));
    let elastic = site.request(&[], &[Need { preferred: 3, ..Need::new(GPU, 1) }]);
    let job = site.job(batch, 1, elastic);
    let outcome = site.place(&job).unwrap();
    assert_eq!((outcome.grants.len(), outcome.victims.len()), (1, 1));
}

#[test]
fn a_slower_alternative_that_fits_comes_before_an_eviction() {
    let mut site = Site::new();
    let (batch, node) = (site.queue(), site.gpu_node(4, &[Device::new(GPU, 0, 8)]));
    let (on_gpu, on_cpu) = (site.request(&[], &[Need::new(GPU, 1)]), site.cpu(4));
    let holder = site.run(node, batch, 0, on_gpu);
    let ways =
        [(on_gpu, 9.0), (on_cpu, 1.0)].map(|(request, speed)| Alternative { request, speed });
    let job = Job { priority: 1, ..Job::new(99, site.cluster.add_alternatives(&ways).unwrap()) };
    let outcome = site.place(&job).unwrap();
    assert_eq!((outcome.placements[0].alternative, outcome.evicted()), (1, vec![]));
    let outcome = site.place(&job).unwrap();
    assert_eq!((outcome.placements[0].alternative, outcome.evicted()), (0, vec![holder]));
}
