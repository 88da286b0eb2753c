//! Bookings and windows on one pool, against the starts and first promises of the vectors.

use std::collections::BTreeMap;
use std::io::read_to_string;

use flate2::read::GzDecoder;
use schedlet::{Ask, Capacity, Job, Node, Request, RoundSettings, Window};
use schedlet_benches::cluster::{Kernel, Memory};
use serde_json::{Value, json};

fn number(row: &Value, field: &str) -> u64 {
    row[field].as_u64().unwrap_or(0)
}

/// A host that calls for a round only when something has happened, or when it was asked to.
fn answer(input: &Value) -> Value {
    let (jobs, mut memory) = (input["jobs"].as_array().unwrap(), Memory::default());
    let capacity = Capacity::new(1, jobs.len() + 8);
    let Kernel { mut cluster, mut rows } = Kernel::new_in(&mut memory, &capacity).unwrap();
    cluster.add_node(&Node { amounts: &[number(input, "processors")], ..Node::default() }).unwrap();
    let depth = number(input, "depth") as u32;
    cluster.set_round_settings(&RoundSettings { depth, ..RoundSettings::default() }).unwrap();
    for window in input["windows"].as_array().unwrap() {
        let [start, end, size, access] =
            ["start", "end", "size", "access"].map(|field| number(window, field));
        let window =
            Window { start, end, access: access as u32, amounts: &[size], ..Window::default() };
        cluster.add_window(&window, &mut rows).unwrap();
    }
    let (mut starts, mut promised) = (vec![None; jobs.len()], vec![None; jobs.len()]);
    let (mut ends, mut next_call) = (BTreeMap::new(), None);
    let mut arrivals: Vec<_> = (0..jobs.len()).collect();
    arrivals.sort_by_key(|&index| std::cmp::Reverse((number(&jobs[index], "submit"), index)));
    let next_arrival =
        |arrivals: &[usize]| arrivals.last().map(|&index| number(&jobs[index], "submit"));
    while let Some(now) =
        ends.values().copied().chain(next_arrival(&arrivals)).chain(next_call).min()
    {
        ends.extract_if(.., |_, end| *end == now).for_each(|(id, _)| cluster.release(id).unwrap());
        while let Some(index) = arrivals.pop_if(|index| number(&jobs[*index], "submit") == now) {
            let [size, time_limit, access] =
                ["size", "limit", "access"].map(|field| number(&jobs[index], field));
            let request = cluster
                .add_request(&Request { amounts: &[Ask::new(0, size)], ..Request::default() });
            let job = Job {
                time_limit,
                access: access as u32,
                ..Job::new(index as u64, request.unwrap())
            };
            cluster.submit(&job, now).unwrap();
        }
        let round = cluster.round(now, &mut rows).unwrap();
        for start in round.placements {
            starts[start.job_key as usize] = Some(now);
            ends.insert(start.job, now + number(&jobs[start.job_key as usize], "run"));
        }
        next_call = round.next_call;
        for id in cluster.booked_jobs() {
            let booking = cluster.booking(id, &mut rows).unwrap().unwrap();
            promised[booking.placements[0].job_key as usize].get_or_insert(booking.start.unwrap());
        }
    }
    json!({"starts": starts, "promised": promised})
}

#[test]
fn every_job_starts_and_is_promised_as_the_vectors_say() {
    let text =
        read_to_string(GzDecoder::new(&include_bytes!("../../vectors/backfill.jsonl.gz")[..]))
            .unwrap();
    let cases: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(cases.len() > 100);
    for case in cases {
        assert_eq!(answer(&case["input"]), case["expected"], "{}", case["id"]);
    }
}
