//! Armada's own answers: the preset gives each of them, and the better stages evict fewer jobs.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use schedlet::{
    Ask, Capacity, Cluster, Decision, FairnessTest, Gang, Job, Label, Member, Node, ONE, Placement,
    PlanRows, Queue, QueueId, Ranking, RefusalReason, Request, RequestId, Resource, Rules, Score,
    Seat, Selector, Standing, TIME_MAX, Taint, Victim, cost, fair_shares,
};
use serde_json::Value;

const CAPACITY: Capacity = Capacity { labels: 1024, taints_per_node: 8, ..Capacity::new(64, 1024) };

fn vectors(family: &str) -> Vec<Value> {
    let path = format!("{}/../vectors/{family}.jsonl.gz", env!("CARGO_MANIFEST_DIR"));
    let lines = BufReader::new(GzDecoder::new(File::open(path).unwrap())).lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
}

/// The items of a list, the one object that stands in its place, or nothing if it is absent.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn amounts(vector: &Value) -> Vec<u64> {
    items(vector).iter().map(|amount| amount.as_u64().unwrap()).collect()
}

fn scaled(number: &Value, unit: u64) -> u64 {
    (number.as_f64().unwrap() * unit as f64).round() as u64
}

#[track_caller]
fn assert_near(actual: u64, expected: &Value, case: &Value) {
    let error = (actual as f64 / ONE as f64 - expected.as_f64().unwrap()).abs();
    assert!(error < 1e-6, "{} is out by {error}", case["id"]);
}

/// Numbers every string of one input from 1, in bytewise order, so that ties break as on names.
struct Names(Vec<String>);

impl Names {
    fn of(input: &Value) -> Self {
        let (mut names, mut unread) = (BTreeSet::new(), vec![input]);
        while let Some(value) = unread.pop() {
            match value {
                Value::String(name) => drop(names.insert(name.clone())),
                Value::Array(items) => unread.extend(items),
                Value::Object(fields) => {
                    names.extend(fields.keys().cloned());
                    unread.extend(fields.values());
                }
                _ => {}
            }
        }
        Self(names.into_iter().collect())
    }

    fn number(&self, name: &str) -> u32 {
        self.0.iter().position(|known| known == name).unwrap() as u32 + 1
    }

    /// 0 for a value that is absent.
    fn key(&self, name: &Value) -> u64 {
        name.as_str().map_or(0, |name| self.number(name).into())
    }

    fn labels(&self, pairs: &Value) -> Vec<Label> {
        let label = |(key, value): (&String, _)| Label {
            label: self.number(key),
            value: self.key(value) as u32,
        };
        pairs.as_object().into_iter().flatten().map(label).collect()
    }

    fn taints(&self, taints: &Value) -> Vec<Taint> {
        let taint = |taint: &Value| Taint {
            key: self.key(&taint["key"]) as u32,
            value: self.key(&taint["value"]) as u32,
        };
        items(taints).iter().map(taint).collect()
    }
}

/// A case of the node or the gang family.
struct Case<'v> {
    input: &'v Value,
    names: Names,
    nodes: &'v [Value],
    members: &'v [Value],
}

struct Answer {
    placements: Vec<Placement>,
    victims: Vec<Victim>,
}

impl<'v> Case<'v> {
    fn new(vector: &'v Value) -> Self {
        let input = &vector["input"];
        let nodes = items(input.get("nodes").unwrap_or(&input["node"]));
        let members = items(input.get("job").unwrap_or(&input["gang"]["members"]));
        Self { input, names: Names::of(input), nodes, members }
    }

    fn add_request(&self, cluster: &mut Cluster<'_>, request: &Value) -> RequestId {
        let asks = (0..).zip(amounts(&request["resources"]));
        let amounts: &Vec<_> = &asks.map(|(resource, min)| Ask::new(resource, min)).collect();
        let labels = self.names.labels(&request["selector"]).into_iter();
        let selectors: &Vec<_> = &labels.map(|is| Selector::is(is.label, is.value)).collect();
        let tolerations = &self.names.taints(&request["tolerations"]);
        let request = Request { amounts, selectors, tolerations, ..Request::default() };
        cluster.add_request(&request).unwrap()
    }

    fn add_queue(&self, cluster: &mut Cluster<'_>, queue: &Value) -> QueueId {
        let demand = queue.get("demand").map(amounts);
        let queue = Queue {
            key: self.names.key(&queue["name"]),
            weight: scaled(&queue["weight"], 1000) as u32,
            share: Some(scaled(&queue["fair_share"], ONE)),
            demand: demand.as_deref(),
            ..Queue::default()
        };
        cluster.add_queue(&queue).unwrap()
    }

    fn job(&self, cluster: &Cluster<'_>, job: &Value, request: RequestId) -> Job {
        let is_named =
            |&id: &QueueId| cluster.queue(id).unwrap().key == self.names.key(&job["queue"]);
        Job {
            queue: cluster.queues().find(is_named).unwrap(),
            priority: job["priority"].as_i64().unwrap() as i32,
            preemptible: job["preemptible"] == true,
            ..Job::new(self.names.key(&job["id"]), request)
        }
    }

    fn running_on(&self, node: &'v Value) -> impl Iterator<Item = &'v Value> {
        let is_here = |job: &&Value| job.get("node").is_none_or(|id| *id == node["id"]);
        items(&self.input["running"]).iter().filter(is_here)
    }

    fn add_node(&self, cluster: &mut Cluster<'_>, node: &'v Value) {
        let described = Node {
            key: self.names.key(&node["id"]),
            amounts: &amounts(&node["capacity"]),
            labels: &self.names.labels(&node["labels"]),
            taints: &self.names.taints(&node["taints"]),
            ..Node::default()
        };
        let seat = Seat::on(cluster.add_node(&described).unwrap());
        for running in self.running_on(node) {
            let mut request = self.add_request(cluster, running);
            if running.get("gang").is_some() {
                let members = &[Member { request, count: 2 }];
                request = cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap();
            }
            let (job, started) =
                (self.job(cluster, running, request), scaled(&running["start_ms"], 1));
            cluster
                .adopt(&job, started, &[seat], &mut PlanRows::<1, 3, 0>::new().buffer())
                .unwrap();
        }
    }

    fn plan(&self, rules: Rules) -> Decision<Answer> {
        let (input, mut buffer) = (self.input, vec![0; Cluster::bytes(&CAPACITY)]);
        let cluster = &mut Cluster::new(&mut buffer, &CAPACITY).unwrap();
        cluster.set_score(Score::FirstFit);
        cluster.set_rules(&match input["min_improvement_pct"].as_u64() {
            Some(percent) => Rules { improvement_min_percent: percent as u32, ..rules },
            None => Rules { test: FairnessTest::Always, ..rules },
        });
        for resource in 0..3 {
            let spec = Resource {
                multiplier: scaled(&input["multipliers"][resource], 1000) as u32,
                total: scaled(&input["total"][resource], 1),
                victim_max: input["max_victim_size"][resource].as_u64().unwrap_or(0),
                ..Resource::default()
            };
            cluster.set_resource(resource as u32, &spec).unwrap();
        }
        let queues = items(&input["queues"]);
        let ids: Vec<_> = queues.iter().map(|queue| self.add_queue(cluster, queue)).collect();
        self.nodes.iter().for_each(|node| self.add_node(cluster, node));
        for (id, queue) in ids.into_iter().zip(queues) {
            cluster.set_allocation(id, Some(&amounts(&queue["allocated"]))).unwrap();
        }
        let member = |member| Member { request: self.add_request(cluster, member), count: 1 };
        let members: &Vec<_> = &self.members.iter().map(member).collect();
        let job = input.get("job").unwrap_or(&input["gang"]);
        let uniform_label = job["uniformity_label"].as_str().map(|label| self.names.number(label));
        let gang = cluster.add_gang(&Gang { members, uniform_label, ..Gang::default() }).unwrap();
        let mut rows = PlanRows::<16, 48, 256>::new();
        let mut rows = rows.buffer();
        let plan = cluster.plan(&self.job(cluster, job, gang), TIME_MAX, &mut rows).unwrap()?;
        cluster.commit(&plan).unwrap();
        Ok(Answer { placements: plan.placements.to_vec(), victims: plan.victims.to_vec() })
    }

    /// Whether every node has room for its members beside all its jobs but these victims.
    fn fits_without(&self, victims: &[Victim], placements: &[Placement]) -> bool {
        self.nodes.iter().all(|node| {
            let stays =
                |job: &&Value| victims.iter().all(|gone| gone.key != self.names.key(&job["id"]));
            let seated =
                placements.iter().filter(|seat| seat.node_key == self.names.key(&node["id"]));
            let members = seated.map(|seat| &self.members[seat.member as usize]);
            let jobs: Vec<_> = self.running_on(node).filter(stays).chain(members).collect();
            amounts(&node["capacity"]).into_iter().enumerate().all(|(resource, capacity)| {
                jobs.iter().map(|job| amounts(&job["resources"])[resource]).sum::<u64>() <= capacity
            })
        })
    }

    fn keys(&self, names: &Value) -> Vec<u64> {
        items(names).iter().map(|name| self.names.key(name)).collect()
    }
}

fn total_price(victims: &[Victim]) -> u64 {
    victims.iter().map(|victim| victim.price).sum()
}

#[test]
fn costs_and_shares_are_armadas() {
    for vector in vectors("fair_share") {
        let input = &vector["input"];
        let cost_of = |held: &Value| {
            cost((0..3).map(|resource| {
                let multiplier = scaled(&input["multipliers"][resource], 1000) as u32;
                (scaled(&held[resource], 1), scaled(&input["total"][resource], 1), multiplier)
            }))
        };
        let standing = |queue: &Value| Standing {
            weight: scaled(&queue["weight"], 1000) as u32,
            cost: cost_of(&queue["allocated"]),
            demand: cost_of(&queue["demand"]),
            ..Standing::default()
        };
        let mut capped: Vec<_> = items(&input["queues"]).iter().map(standing).collect();
        let mut uncapped: Vec<_> =
            capped.iter().map(|&queue| Standing { demand: ONE, ..queue }).collect();
        fair_shares(&mut capped);
        fair_shares(&mut uncapped);
        for (index, expected) in items(&vector["expected"]["queues"]).iter().enumerate() {
            assert_near(capped[index].cost, &expected["cost"], &vector);
            assert_near(capped[index].share, &expected["capped_share"], &vector);
            assert_near(uncapped[index].share, &expected["fair_share"], &vector);
        }
    }
}

#[test]
fn the_preset_takes_armadas_victims_on_one_node() {
    for vector in vectors("node_preemption") {
        let (case, expected, id) = (Case::new(&vector), &vector["expected"], &vector["id"]);
        let decision = case.plan(Rules::armada());
        assert_eq!(expected["scheduled"], decision.is_ok(), "{id}");
        let victims = decision.map(|answer| answer.victims).unwrap_or_default();
        let keys: Vec<_> = victims.iter().map(|victim| victim.key).collect();
        assert_eq!(keys, case.keys(&expected["victims"]), "{id}");
        assert_near(total_price(&victims), &expected["cost"], &vector);
        let impact = victims.iter().map(|victim| victim.impact).max().unwrap_or(0);
        assert_near(impact, &expected["max_queue_impact"], &vector);
    }
}

#[test]
fn the_preset_places_gangs_as_armada_does() {
    for vector in vectors("gang") {
        let (case, expected, id) = (Case::new(&vector), &vector["expected"], &vector["id"]);
        let decision = case.plan(Rules::armada());
        assert_eq!(expected["scheduled"], decision.is_ok(), "{id}");
        match decision {
            Err(refusal) => assert_eq!(
                refusal.reason == RefusalReason::NoNodeHasLabel,
                expected["reason"] == "no_node_has_uniformity_label",
                "{id}"
            ),
            Ok(Answer { placements, victims }) => {
                assert_eq!(placements.len(), items(&expected["placements"]).len(), "{id}");
                for (placement, expected) in placements.iter().zip(items(&expected["placements"])) {
                    let own = victims.iter().filter(|victim| victim.for_member == placement.member);
                    let keys: Vec<_> = own.map(|victim| victim.key).collect();
                    assert_eq!(placement.node_key, case.names.key(&expected["node"]), "{id}");
                    assert_eq!(keys, case.keys(&expected["victims"]), "{id}");
                }
                assert_near(total_price(&victims), &expected["total_cost"], &vector);
            }
        }
    }
}

#[test]
fn ranking_and_sparing_place_all_that_armada_does_with_a_fifth_fewer_victims() {
    let better =
        Rules { ranking: Ranking::FewestVictims, retry: true, spare: true, ..Rules::armada() };
    for family in ["node_preemption", "gang"] {
        let (mut armadas, mut ours) = (0, 0);
        for vector in
            vectors(family).iter().filter(|vector| vector["expected"]["scheduled"] == true)
        {
            let (case, expected, id) = (Case::new(vector), &vector["expected"], &vector["id"]);
            let Ok(Answer { placements, victims }) = case.plan(better) else {
                panic!("{id} is refused")
            };
            assert!(case.fits_without(&victims, &placements), "{id} does not fit");
            for spared in 0..victims.len() {
                let others = [&victims[..spared], &victims[spared + 1..]].concat();
                assert!(!case.fits_without(&others, &placements), "{id} could spare {spared}");
            }
            let members = items(expected.get("placements").unwrap_or(expected));
            armadas += members.iter().map(|member| items(&member["victims"]).len()).sum::<usize>();
            ours += victims.len();
        }
        println!("{family}: {ours} victims against Armada's {armadas}");
        assert!(ours * 5 <= armadas * 4);
    }
}
