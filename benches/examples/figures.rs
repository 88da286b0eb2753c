//! Prints the table of times in docs/figures.md. An argument keeps the features that contain it.

use std::time::{Duration, Instant};

use schedlet_benches::timing::{Call, cases};

const BATCH: Duration = Duration::from_millis(100);
const BATCHES: usize = 5;
/// Below this, the clock's own time would spoil that of a single call.
const SINGLE_NANOSECONDS_MIN: f64 = 200.0;
/// Enough for a 99.9th percentile.
const SINGLES_MIN: usize = 1000;

/// The mean nanoseconds of a call in the median batch. The first batch only warms up.
fn mean(call: &mut Call) -> f64 {
    let mut batch = |calls: u32| {
        let began = Instant::now();
        (0..calls).for_each(|_| call());
        began.elapsed()
    };
    let calls = (0..).map(|power| 1 << power).find(|&calls| batch(calls) >= BATCH).expect("time");
    let mut times = [(); BATCHES].map(|()| batch(calls));
    times.sort();
    times[BATCHES / 2].as_nanos() as f64 / f64::from(calls)
}

/// The median and the 99.9th percentile of single calls.
fn spread(call: &mut Call, mean: f64) -> Option<[f64; 2]> {
    (SINGLE_NANOSECONDS_MIN..5e6).contains(&mean).then_some(())?;
    let single = |_| {
        let began = Instant::now();
        call();
        began.elapsed()
    };
    let mut times: Vec<_> = (0..SINGLES_MIN.max((5e8 / mean) as usize)).map(single).collect();
    times.sort();
    Some(
        [500, 999]
            .map(|thousandths| times[(times.len() - 1) * thousandths / 1000].as_nanos() as f64),
    )
}

/// Two or three digits, and the unit that suits them.
fn scaled(mut number: f64, units: &[&str]) -> String {
    let mut units = units.iter().peekable();
    while number >= 999.5 && units.len() > 1 {
        (number, _) = (number / 1000.0, units.next());
    }
    format!("{number:.*}{}", usize::from(number < 9.95), units.peek().expect("a unit"))
}

fn main() {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let time = |nanoseconds| scaled(nanoseconds, &[" ns", " µs", " ms", " s"]);
    println!(
        "| Case | Mean | Median | 99.9% | Memory | Plain reference | Ratio |\n{}|",
        "|---".repeat(7)
    );
    for case in cases().filter(|case| case.feature.contains(&wanted)) {
        let mut contest = (case.build)();
        let decisions = contest.decisions as f64;
        let own = mean(&mut contest.schedlet) / decisions;
        let spread = (decisions == 1.0).then(|| spread(&mut contest.schedlet, own)).flatten();
        let [median, tail] = spread.map(|times| times.map(time)).unwrap_or_default();
        let plain =
            contest.plain.as_mut().filter(|_| case.has_plain).map(|it| mean(it) / decisions);
        let (plain, ratio) =
            plain.map(|it| (time(it), scaled(it / own, &[""]))).unwrap_or_default();
        let bytes =
            (contest.bytes > 0).then(|| scaled(contest.bytes as f64, &[" B", " kB", " MB", " GB"]));
        let cells = [time(own), median, tail, bytes.unwrap_or_default(), plain, ratio];
        println!("| `{}/{}` | {} |", case.feature, case.size, cells.join(" | "));
    }
}
