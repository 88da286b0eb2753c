//! Gangs in domains, their evictions and bookings, and aligned requests, against their vectors.

use std::collections::{BTreeMap, BTreeSet};
use std::io::read_to_string;

use flate2::read::GzDecoder;
use schedlet::{
    AdoptedJob, Align, Ask, Capacity, Device, Gang, Grant, Job, Label, Level, LoneJob, Member,
    Need, Node, NodeId, PerDomain, Request, RequestId, Resource, Seat, SingleNode,
    SingleNodeCapacity, Topology, Zone,
};
use schedlet_benches::cluster::{Kernel, Memory};
use serde_json::{Value, json};

fn check(zipped: &[u8], answer: impl Fn(&mut Kernel<'_>, &Value) -> Value) {
    let text = read_to_string(GzDecoder::new(zipped)).unwrap();
    let capacity = Capacity {
        levels: 4,
        zones_per_node: 8,
        cores_per_node: 256,
        devices_per_node: 32,
        ..Capacity::new(128, 256)
    };
    let wrong = text.lines().filter_map(|line| {
        let (case, memory): (Value, _) =
            (serde_json::from_str(line).unwrap(), &mut Memory::default());
        let own = answer(&mut Kernel::new_in(memory, &capacity).unwrap(), &case["input"]);
        (own != case["expected"])
            .then(|| format!("{}: {own} against {}", case["id"], case["expected"]))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
    assert!(text.lines().count() >= 15);
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn request(kernel: &mut Kernel<'_>, amounts: &[u64], needs: &[Need], align: Align) -> RequestId {
    let amounts = &Vec::from_iter((0..).zip(amounts).map(|(resource, &it)| Ask::new(resource, it)));
    kernel.cluster.add_request(&Request { amounts, needs, align, ..Request::default() }).unwrap()
}

fn gang(kernel: &mut Kernel<'_>, count: usize, topology: Topology) -> RequestId {
    let members =
        &[Member { request: request(kernel, &[1], &[], Align::Float), count: count as u32 }];
    kernel.cluster.add_gang(&Gang { members, topology, ..Gang::default() }).unwrap()
}

/// Adds a case's nodes and running jobs, and returns its gang, which is more urgent than those.
fn site(kernel: &mut Kernel<'_>, input: &Value) -> (Job, Topology) {
    let (levels, running, mut values) =
        (items(&input["levels"]), items(&input["running"]), BTreeMap::new());
    let mut nodes = Vec::<NodeId>::new();
    for (key, row) in (0..).zip(items(&input["nodes"])) {
        let labels = (0..).zip(&items(row)[..levels.len()]).filter_map(|(label, name)| {
            let next = values.len() as u32 + 1;
            Some(Label { label, value: *values.entry(name.as_str()?).or_insert(next) })
        });
        let held = running.iter().flat_map(|job| items(&job["nodes"])).filter(|it| **it == key);
        let (amounts, labels) =
            (&[number(&row[levels.len()]) + held.count() as u64], &Vec::from_iter(labels));
        nodes.push(
            kernel.cluster.add_node(&Node { key, amounts, labels, ..Node::default() }).unwrap(),
        );
    }
    kernel.cluster.set_levels(&Vec::from_iter(0..levels.len() as u32)).unwrap();
    for (key, own) in (0..).zip(running) {
        let seats = Vec::from_iter(
            items(&own["nodes"]).iter().map(|it| Seat::on(nodes[number(it) as usize])),
        );
        let job = Job::new(key, gang(kernel, seats.len(), Topology::default()));
        let job =
            Job { preemptible: own["preemptible"] == true, time_limit: number(&own["end"]), ..job };
        kernel.cluster.adopt(&job, 0, &seats, &mut kernel.rows).unwrap();
    }
    let level = |name: &Value| {
        name.as_str()?;
        Some(levels.iter().position(|it| it == name).map_or(Level::NODE, |it| Level(it as u32)))
    };
    let per_domain = |rule: &Value, count: &str| {
        Some(PerDomain { level: level(&rule["level"])?, members: number(&rule[count]) as u32 })
    };
    let own = &input["gang"];
    let topology = Topology {
        required: level(&own["required"]),
        preferred: level(&own["preferred"]),
        segment: per_domain(&own["segment"], "size"),
        spread: per_domain(&own["spread"], "max"),
    };
    let request = gang(kernel, number(&own["members"]) as usize, topology);
    (Job { priority: 1, ..Job::new(1000, request) }, topology)
}

#[test]
fn gangs_take_the_fewest_and_tightest_domains() {
    check(include_bytes!("../../vectors/topology_gangs.jsonl.gz"), |kernel, input| {
        let ((job, topology), nodes) = (site(kernel, input), items(&input["nodes"]));
        let Ok(plan) = kernel.cluster.plan(&job, 0, &mut kernel.rows).unwrap() else {
            return json!({"feasible": false});
        };
        let labels = items(&input["levels"]).len();
        let depth = |level: Option<Level>| level.map_or(0, |it| (it.0 as usize).min(labels) + 1);
        let is_labelled = |&node: &usize| items(&nodes[node]).iter().all(|it| !it.is_null());
        let (mut domains, mut room) = (Vec::new(), Vec::new());
        for depth in 1..=depth(topology.required).max(depth(topology.preferred)) {
            let name = |node: usize| match depth > labels {
                true => node.to_string(),
                false => json!(items(&nodes[node])[..depth]).to_string(),
            };
            let used =
                BTreeSet::from_iter(plan.placements.iter().map(|it| name(it.node_key as usize)));
            let within =
                (0..nodes.len()).filter(is_labelled).filter(|&it| used.contains(&name(it)));
            room.push(within.map(|node| number(&nodes[node][labels])).sum::<u64>());
            domains.push(used.len());
        }
        json!({"feasible": true, "domains": domains, "room": room})
    });
}

#[test]
fn gangs_evict_the_fewest_members() {
    check(include_bytes!("../../vectors/topology_evictions.jsonl.gz"), |kernel, input| {
        let (job, _) = site(kernel, input);
        let Ok(plan) = kernel.cluster.plan(&job, 0, &mut kernel.rows).unwrap() else {
            return json!({"feasible": false});
        };
        let sizes = plan.victims.iter().map(|it| kernel.cluster.job(it.job).unwrap().members);
        json!({"feasible": true, "evicted_members": sizes.sum::<u32>()})
    });
}

#[test]
fn gangs_book_the_first_time_at_which_their_rules_can_be_met() {
    check(include_bytes!("../../vectors/topology_reservations.jsonl.gz"), |kernel, input| {
        let (job, _) = site(kernel, input);
        let Kernel { cluster, rows } = kernel;
        let id = cluster.submit(&job, 0).unwrap();
        let has_started = cluster.round(0, rows).unwrap().starts().count() == 1;
        match cluster
            .booking(id, rows)
            .unwrap()
            .and_then(|it| it.start)
            .or(has_started.then_some(0))
        {
            Some(start) => json!({"feasible": true, "start": start}),
            None => json!({"feasible": false}),
        }
    });
}

const MEMORY: u32 = 1;

fn device_type(name: &str) -> u32 {
    if name == "gpu" { 2 } else { 3 }
}

/// A case's node as a single node, with one job for all that is busy.
fn alone<'b>(buffer: &'b mut Vec<u8>, node: &Node<'_>, input: &Value) -> SingleNode<'b> {
    let capacity = &SingleNodeCapacity { jobs: 2, resources: 4, devices: 32, attributes: 1 };
    let kinds = &[Resource::amount(), Resource::amount(), Resource::device(), Resource::device()];
    buffer.resize(SingleNode::zoned_bytes(capacity, 8, 256), 0);
    let mut alone = SingleNode::zoned(buffer, capacity, kinds, node).unwrap();
    let [mut cores, mut memory] = ["cores", "memory"].map(|it| number(&input["floating"][it]));
    let mut grants = Vec::new();
    for (index, zone) in (0..).zip(items(&input["zones"])) {
        let busy =
            Zone::new(items(&zone["busy_cores"]).iter().map(|it| number(it) as u32)).unwrap();
        grants.extend((0..).zip(busy.cores).map(|(word, it)| Grant::of_cores(0, index, word, it)));
        grants.push(Grant::of_zone(MEMORY, index, number(&zone["busy_memory"])));
        cores += busy.core_numbers().count() as u64;
        memory += number(&zone["busy_memory"]);
    }
    grants.retain(|grant| grant.memory > 0);
    let busy = node.devices.iter().zip(items(&input["devices"])).filter(|it| it.1["busy"] == true);
    grants.extend(busy.map(|(device, _)| Grant::of_device(device.resource, device.key, 1000)));
    grants.extend([Grant::of(0, cores), Grant::of(MEMORY, memory)]);
    alone.adopt(&AdoptedJob { grants: &grants, ..AdoptedJob::default() }).unwrap();
    alone
}

/// Adds a case's node, with a job for all that is busy, and returns it as a single node too.
fn zoned_node<'b>(
    kernel: &mut Kernel<'_>,
    buffer: &'b mut Vec<u8>,
    input: &Value,
) -> SingleNode<'b> {
    let (zones, devices) = (items(&input["zones"]), items(&input["devices"]));
    let numbers = |list: &Value| Vec::from_iter(items(list).iter().map(|it| number(it) as u32));
    let positions = |test: &dyn Fn(&Value) -> bool| -> u64 {
        (0..).zip(devices).filter(|(_, it)| test(it)).map(|(position, _)| 1 << position).sum()
    };
    let of_type = |device: &Value| device_type(device["type"].as_str().unwrap());
    let parts = (0..).zip(zones).map(|(index, zone)| Zone {
        devices: positions(&|it| it["zone"] == index),
        ..Zone::new(numbers(&zone["cores"])).unwrap().with(MEMORY, number(&zone["memory"])).unwrap()
    });
    let links = devices.iter().filter(|it| !it["link"].is_null());
    let links =
        links.map(|own| positions(&|it| it["link"] == own["link"] && it["type"] == own["type"]));
    let cores = zones.iter().map(|zone| items(&zone["cores"]).len() as u64).sum();
    [2, 3].into_iter().for_each(|it| kernel.cluster.set_resource(it, &Resource::device()).unwrap());
    let node = &Node {
        amounts: &[cores, zones.iter().map(|zone| number(&zone["memory"])).sum()],
        devices: &Vec::from_iter(
            (0..).zip(devices).map(|(key, it)| Device::new(of_type(it), key, 1)),
        ),
        zones: &Vec::from_iter(parts),
        links: &Vec::from_iter(BTreeSet::from_iter(links)),
        ..Node::default()
    };
    let seat = Seat::on(kernel.cluster.add_node(node).unwrap());
    let mut run = |amounts: &[u64], needs: &[Need], align, seat: Seat<'_>| {
        let job = Job::new(0, request(kernel, amounts, needs, align));
        kernel.cluster.adopt(&job, 0, &[seat], &mut kernel.rows).unwrap()
    };
    // A core pins a job's memory to its zone, and suspending the job gives that core back.
    let mut holders = Vec::new();
    for zone in zones {
        let (first, memory) = (&numbers(&zone["cores"])[..1], number(&zone["busy_memory"]));
        holders.push(run(&[0, memory], &[], Align::Prefer, Seat { cores: first, ..seat }));
        let cores = &numbers(&zone["busy_cores"]);
        run(&[cores.len() as u64], &[], Align::Prefer, Seat { cores, ..seat });
    }
    for (position, device) in (0..).zip(devices).filter(|(_, it)| it["busy"] == true) {
        run(
            &[],
            &[Need::new(of_type(device), 1)],
            Align::Float,
            Seat { devices: 1 << position, ..seat },
        );
    }
    run(&["cores", "memory"].map(|it| number(&input["floating"][it])), &[], Align::Float, seat);
    holders.into_iter().for_each(|job| kernel.cluster.suspend(job, &[0], 0).unwrap());
    alone(buffer, node, input)
}

#[test]
fn aligned_requests_take_the_best_zones_in_a_cluster_and_on_a_single_node() {
    check(include_bytes!("../../vectors/zones.jsonl.gz"), |kernel, input| {
        let mut buffer = Vec::new();
        let mut alone = zoned_node(kernel, &mut buffer, input);
        let (own, devices) = (&input["request"], items(&input["devices"]));
        let counts = own["devices"].as_object().into_iter().flatten();
        let needs = Vec::from_iter(
            counts.map(|(name, it)| Need::new(device_type(name), number(it) as u32)),
        );
        let align = match own["align"].as_str() {
            Some("prefer") => Align::Prefer,
            Some("strict") => Align::Strict,
            _ => Align::Single,
        };
        let amounts =
            &[Ask::new(0, number(&own["cores"])), Ask::new(MEMORY, number(&own["memory"]))];
        let request = Request { amounts, needs: &needs, align, ..Request::default() };
        let job = Job::new(1, kernel.cluster.add_request(&request).unwrap());
        let decision = kernel.cluster.plan(&job, 0, &mut kernel.rows).unwrap().map(|it| it.grants);
        let lone_job = &LoneJob { alternatives: &[request], ..LoneJob::default() };
        assert_eq!(alone.plan(lone_job).unwrap().map(|it| it.grants), decision, "{input}");
        let grants = match decision {
            Ok(grants) => grants,
            Err(no) => {
                return json!({"feasible": false, "reason": if no.is_never() { "never" } else { "not_now" }});
            }
        };
        let taken =
            grants.iter().filter(|it| it.is_device()).map(|it| (it, &devices[it.key as usize]));
        let groups =
            taken.clone().map(|(it, own)| (it.resource, own["link"].as_u64().ok_or(it.key)));
        let zones = grants.iter().filter_map(|it| Some(u64::from(it.zone_part()?.0)));
        let zones =
            BTreeSet::from_iter(zones.chain(taken.filter_map(|(_, own)| own["zone"].as_u64())));
        json!({
            "feasible": true,
            "link_groups": BTreeSet::from_iter(groups).len(),
            "zones": zones.len(),
            "zone_set": zones,
            "cores": BTreeSet::from_iter(grants.iter().flat_map(|it| it.cores())),
        })
    });
}
