//! The tree of queues, Fair Tree and billed usage, against their vectors.

use std::collections::BTreeMap;
use std::io::read_to_string;

use flate2::read::GzDecoder;
use schedlet::slurm::{Billed, billing_rate};
use schedlet::{
    Ask, Job, Node, ONE, Order, OwnedCluster, OwnedRows, Queue, QueueId, Request, RequestId,
    Resource, RoundSettings,
};
use serde_json::{Value, json};

fn cases(zipped: &[u8]) -> Vec<Value> {
    let text = read_to_string(GzDecoder::new(zipped)).unwrap();
    assert!(text.lines().count() >= 10);
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn amounts(list: &Value) -> Option<Vec<u64>> {
    Some(list.as_array()?.iter().map(|amount| amount.as_u64().unwrap()).collect())
}

fn assert_near(own: f64, expected: &Value, case: &Value) {
    let expected = expected.as_f64().unwrap_or(f64::INFINITY);
    let is_near = own == expected || (own - expected).abs() <= 1e-6 * expected.max(1.0);
    assert!(is_near, "{}: {own} against {expected}", case["id"]);
}

fn request(cluster: &mut OwnedCluster, amounts: &[u64]) -> RequestId {
    let asks: Vec<_> = (0..).zip(amounts).map(|(resource, &it)| Ask::new(resource, it)).collect();
    cluster.add_request(&Request { amounts: &asks, ..Request::default() }).unwrap()
}

/// One node and a tree, with its queues by name.
fn site(input: &Value) -> (OwnedCluster, BTreeMap<&str, QueueId>) {
    let (mut cluster, mut queues) = (OwnedCluster::new().unwrap(), BTreeMap::new());
    for (resource, multiplier) in (0..).zip(amounts(&input["multipliers"]).unwrap_or_default()) {
        let spec = Resource { multiplier: 1000 * multiplier as u32, ..Resource::default() };
        cluster.set_resource(resource, &spec).unwrap();
    }
    cluster
        .add_node(&Node { amounts: &amounts(&input["total"]).unwrap(), ..Node::default() })
        .unwrap();
    for own in items(&input["queues"]) {
        let cap = |cap: &Value| {
            cap.as_u64().map_or(0, |cap| if cap == 0 { Queue::CAP_OF_ZERO } else { cap })
        };
        let caps: Vec<_> = items(&own["cap"]).iter().map(cap).collect();
        let (guarantee, demand) = (amounts(&own["guarantee"]), amounts(&own["demand"]));
        let queue = Queue {
            weight: own["weight"].as_u64().unwrap() as u32,
            parent: own["parent"].as_str().map(|name| queues[name]).unwrap_or_default(),
            caps: &caps,
            guarantee: guarantee.as_deref(),
            demand: demand.as_deref(),
            ..Queue::default()
        };
        queues.insert(own["name"].as_str().unwrap(), cluster.add_queue(&queue).unwrap());
    }
    (cluster, queues)
}

#[test]
fn shares_and_assured_amounts_are_those_of_the_exact_model() {
    for case in cases(include_bytes!("../../vectors/tree_shares.jsonl.gz")) {
        let (mut cluster, queues) = site(&case["input"]);
        for expected in items(&case["expected"]["queues"]) {
            let queue = queues[expected["name"].as_str().unwrap()];
            let share = cluster.standing(queue).unwrap().share as f64 / ONE as f64;
            assert_near(share, &expected["share"], &case);
            for (own, expected) in
                cluster.assured(queue).unwrap().into_iter().zip(items(&expected["assured"]))
            {
                assert_near(own, expected, &case);
            }
        }
    }
}

#[test]
fn each_story_comes_to_rest_where_it_should() {
    for case in cases(include_bytes!("../../vectors/tree_scenarios.jsonl.gz")) {
        let ((mut cluster, queues), mut rows) = (site(&case["input"]), OwnedRows::new());
        let (mut now, mut evicted) = (0, BTreeMap::<_, u64>::new());
        for (list, is_running) in [("running", true), ("waiting", false)] {
            for group in items(&case["input"][list]) {
                let request = request(&mut cluster, &amounts(&group["resources"]).unwrap());
                for _ in 0..group["count"].as_u64().unwrap() {
                    let queue = queues[group["queue"].as_str().unwrap()];
                    now += u64::from(is_running);
                    cluster
                        .submit(&Job { queue, preemptible: true, ..Job::new(now, request) }, now)
                        .unwrap();
                    if is_running {
                        assert_eq!(cluster.round(now, &mut rows).unwrap().placements.len(), 1);
                    }
                }
            }
        }
        let mut next = Some(now);
        while let Some(now) = next {
            assert!(now < 1_000_000, "{} never rests", case["id"]);
            let round = cluster.round(now, &mut rows).unwrap();
            for victim in round.victims {
                *evicted.entry(victim.queue).or_default() += 1;
                cluster.confirm_exit(victim.job).unwrap();
            }
            next = if round.victims.is_empty() { round.next_call } else { Some(now + 1) };
        }
        for (name, held) in case["expected"]["held"].as_object().unwrap() {
            let queue = queues[name.as_str()];
            let own: Vec<_> =
                cluster.view().allocation(queue).unwrap().take(items(held).len()).collect();
            let (own, expected) = (
                json!([own, evicted.get(&queue).unwrap_or(&0)]),
                json!([held, case["expected"]["evicted"][name]]),
            );
            assert_eq!(own, expected, "{} {name}", case["id"]);
        }
    }
}

#[test]
fn ranks_and_levels_are_slurms() {
    for case in cases(include_bytes!("../../vectors/fair_tree.jsonl.gz")) {
        let (mut cluster, mut accounts) =
            (OwnedCluster::new().unwrap(), BTreeMap::from([("root", QueueId::default())]));
        let describe = |own: &Value, parent, is_account| Queue {
            weight: own["shares"].as_u64().unwrap_or(0) as u32,
            shares_parent: own["shares"] == "parent",
            parent,
            is_account,
            ..Queue::default()
        };
        let mut expected = Vec::new();
        for (own, level) in
            items(&case["input"]["accounts"]).iter().zip(items(&case["expected"]["accounts"]))
        {
            let queue = cluster
                .add_queue(&describe(own, accounts[own["parent"].as_str().unwrap()], true))
                .unwrap();
            accounts.insert(own["account"].as_str().unwrap(), queue);
            expected.push((queue, level, 0));
        }
        for (own, answer) in
            items(&case["input"]["users"]).iter().zip(items(&case["expected"]["users"]))
        {
            let spec = describe(own, accounts[own["account"].as_str().unwrap()], false);
            let queue = match own["user"] == "root" {
                true => {
                    cluster.update_queue(QueueId::default(), &spec).map(|()| QueueId::default())
                }
                false => cluster.add_queue(&spec),
            };
            cluster.set_usage(queue.unwrap(), own["usage"].as_f64().unwrap()).unwrap();
            expected.push((queue.unwrap(), &answer["level"], answer["rank"].as_u64().unwrap()));
        }
        for (queue, level, rank) in expected {
            let standing = cluster.tree_standing(queue).unwrap();
            assert_eq!(standing.rank, rank, "{}", case["id"]);
            if !level.is_null() {
                assert_near(standing.level_fair_share, level, &case);
            }
        }
    }
}

fn rate_of(job: &Value, largest_only: bool) -> f32 {
    let amount = |name: &str| job["tres"][name].as_f64().unwrap_or(0.0);
    let weights = job["billing_weights"].as_object().into_iter().flatten();
    let billed = |(name, weight): (&String, &Value)| Billed {
        amount: amount(name),
        weight: weight.as_f64().unwrap(),
        is_global: name == "licence",
    };
    billing_rate(
        amount("cpu"),
        &weights.map(billed).collect::<Vec<_>>(),
        largest_only,
        job["usage_factor"].as_f64().unwrap(),
    ) as f32
}

/// The host calls for a round only when a job starts or ends, and at the last pass.
#[test]
fn usage_is_charged_and_fades_as_in_slurm() {
    for case in cases(include_bytes!("../../vectors/usage.jsonl.gz")) {
        let (input, mut cluster, mut rows) =
            (&case["input"], OwnedCluster::new().unwrap(), OwnedRows::new());
        let (passes, jobs) = (amounts(&input["passes"]).unwrap(), items(&input["jobs"]));
        let settings = RoundSettings {
            order: Order::Multifactor,
            period_ticks: passes[1] - passes[0],
            period_offset_ticks: passes[0],
            half_life_ticks: input["half_life"].as_u64().unwrap(),
            ..RoundSettings::default()
        };
        cluster.set_round_settings(&settings).unwrap();
        cluster.add_node(&Node { amounts: &[1000], ..Node::default() }).unwrap();
        cluster.set_usage(QueueId::default(), input["usage"].as_f64().unwrap()).unwrap();
        let (request, ends) = (request(&mut cluster, &[1]), [passes[0], passes[passes.len() - 1]]);
        for now in ends[0]..=ends[1] {
            let mut has_news = ends.contains(&now);
            for (key, job) in (0..).zip(jobs) {
                let billing = Some(rate_of(job, input["max_tres"] == true));
                if job["start"] == now {
                    cluster.submit(&Job { billing, ..Job::new(key, request) }, now).unwrap();
                } else if job["end"] == now {
                    cluster.job_by_key(key).and_then(|id| cluster.release(id)).unwrap();
                }
                has_news |= job["start"] == now || job["end"] == now;
            }
            if has_news {
                cluster.round(now, &mut rows).unwrap();
            }
        }
        let usage = cluster.tree_standing(QueueId::default()).unwrap().usage;
        let error = usage - case["expected"]["usage"].as_f64().unwrap();
        assert!(error.abs() <= 0.01, "{}: off by {error}", case["id"]);
    }
}
