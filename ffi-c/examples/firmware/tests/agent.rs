//! The agent's replies, on a desktop. `check.py` holds the emulated boards to the same.

use std::io::Write;
use std::process::{Command, Stdio};

fn replies(input: &str) -> Vec<String> {
    let mut agent = Command::new(env!("CARGO_BIN_EXE_agent"));
    let mut agent = agent.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    agent.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = agent.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().lines().skip(1).map(String::from).collect()
}

/// Plays `(ticks, command, reply)` rows from several starts, so that the counter wraps in each gap.
fn assert_session(session: &[(u32, &str, &str)]) {
    let expected: Vec<_> = session.iter().map(|row| row.2).collect();
    for start in session.iter().map(|row| row.0.wrapping_neg()) {
        let line = |&(ticks, command, _): &(u32, _, _)| {
            format!("{} {command}\n", start.wrapping_add(ticks))
        };
        assert_eq!(
            replies(&session.iter().map(line).collect::<String>()),
            expected,
            "from {start}"
        );
    }
}

#[test]
fn jobs_take_the_fastest_version_that_fits_until_the_node_is_full() {
    let orders: String = (0..17).map(|key| format!("0 admit {key} 0 1 1 1\n")).collect();
    let expected = [
        &["started dual, device 2, device 3"][..],
        &["started small, device 0"; 4],
        &["started small, device 1"; 4],
        &["started cpu"; 7],
        &["refused: not now"],
    ];
    assert_eq!(replies(&orders), expected.concat());
}

#[test]
fn the_newest_of_equal_jobs_is_evicted_wherever_the_counter_wraps() {
    assert_session(&[
        (0, "admit 1 9 0 0 0", "started dual, device 2, device 3"),
        (10, "admit 2 0 30000000 0 0", "started small, device 0"),
        (20, "admit 3 0 30000000 0 0", "started small, device 0"),
        (30, "admit 4 0 30000000 0 0", "refused: not now"),
        (40, "admit 4 1 30000000 0 0", "started small, device 0, evicted 3"),
        (50, "admit 5 9 70000000 0 0", "refused: never"),
        (60, "release 3", "error 11"),
        (70, "admit 4 1 0 0 0", "error 47"),
        (80, "release 4", "released"),
    ]);
}

#[test]
fn the_interval_between_resizes_holds_wherever_the_counter_wraps() {
    assert_session(&[
        (0, "review 990", "expand, nodes 5"),
        (10, "complete 2", "nodes 4"),
        (1009, "review 700", "inhibited, nodes 4"),
        (1010, "review 700", "shrink, nodes 2"),
    ]);
}

#[test]
fn time_goes_on_through_many_wraps() {
    let times = [3_000_000_000u64, 6_000_000_000, 9_000_000_000, 12_000_000_000];
    let ticks = times.map(|time| format!("{} tick\n", time as u32)).concat();
    assert_eq!(replies(&ticks), times.map(|time| format!("time {time}")));
}

#[test]
fn untidy_lines_are_read_and_bad_ones_are_answered() {
    assert_eq!(replies("\r\n  5\ttick \r\n\n6 tick"), ["time 5", "time 6"]);
    let long = format!("1 release {}", "0".repeat(80));
    for bad in ["tick", "1 tock", "1 tick 2", "4294967296 tick", "1 review 70000", &long] {
        let expected = ["error: expected TICKS, then a command and its numbers", "time 7"];
        assert_eq!(replies(&format!("{bad}\n7 tick\n")), expected, "{bad}");
    }
}

#[test]
fn the_manual_shows_a_real_session() {
    let page = include_str!("../../../../docs/firmware.md");
    let session = page.split("```session\n").nth(1).unwrap().split("```").next().unwrap();
    let (messages, expected): (Vec<_>, Vec<_>) =
        session.lines().partition(|it| it.starts_with('>'));
    assert_eq!(replies(&messages.join("\n").replace('>', "")), expected);
}
