//! Fills Alibaba's cluster with HTCondor's ClassAd matcher and with schedlet, and compares their
//! times. `make bench-classad` builds the matcher and passes its path.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use schedlet::Score;
use schedlet_benches::cluster::Memory;
use schedlet_benches::placement::{Farm, Placer, Workload, alibaba};

/// Each call's time is its least over this many fills, which leaves out the machine's other work.
const REPEATS: usize = 5;

/// For each job, the node that the matcher chose and the time that it took to try every node.
fn match_ads(matcher: &str, workload: &Workload) -> Vec<(Option<u64>, Duration)> {
    let mut input = format!("{}\n", workload.machines.len());
    for node in &workload.machines {
        input += &format!("{} {} {}\n", node.cpu, node.memory, node.gpus);
    }
    for job in workload.arrivals.iter().map(|&shape| workload.shapes[shape]) {
        input += &format!("{} {} {} {}\n", job.cpu, job.memory, job.gpus, job.share);
    }
    let mut command = Command::new(matcher);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let rows = output.lines().map(|line| line.split_once(' ').unwrap());
    rows.map(|(node, ns)| (node.parse().ok(), Duration::from_nanos(ns.parse().unwrap()))).collect()
}

/// For each job, its node and the time to plan and commit it, learning included.
fn place(score: Score, workload: &Workload) -> Vec<(Option<u64>, Duration)> {
    let mut calls = vec![(None, Duration::MAX); workload.arrivals.len()];
    for _ in 0..REPEATS {
        let memory = &mut Memory::default();
        let mut farm = Farm::new(memory, workload, score).unwrap();
        for (call, &shape) in calls.iter_mut().zip(&workload.arrivals) {
            let began = Instant::now();
            let node = farm.place(shape).map(|(_, node)| node);
            *call = (node, call.1.min(began.elapsed()));
        }
    }
    calls
}

fn mean(calls: &[(Option<u64>, Duration)]) -> Duration {
    calls.iter().map(|call| call.1).sum::<Duration>() / calls.len() as u32
}

fn main() {
    let matcher = std::env::args().nth(1).expect("the matcher's path");
    let Some(workloads) = alibaba::read("default") else { return };
    let ads = match_ads(&matcher, &workloads[0]);
    assert_eq!(ads.len(), workloads[0].arrivals.len());
    println!("ClassAd: {:.1?} of processor time a job", mean(&ads));
    for score in [Score::FirstFit, Score::default()] {
        let calls = place(score, &workloads[0]);
        let agree = calls.iter().zip(&ads).all(|(own, theirs)| own.0 == theirs.0);
        assert!(agree || score != Score::FirstFit, "first fit chose other nodes than the matcher");
        println!(
            "{score:?}: {:.2?} a job, {:.0} times as fast; the slowest call took {:.0?}",
            mean(&calls),
            mean(&ads).div_duration_f64(mean(&calls)),
            calls.iter().map(|call| call.1).max().unwrap(),
        );
    }
}
