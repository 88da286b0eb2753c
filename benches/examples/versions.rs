//! The figures of application planning that criterion cannot give.
//!
//! With no argument, prints what the mix gains and how long its slowest host takes. With `prepared`
//! or `text` and a size, selects once for each host, for callgrind to count inside `measured`.

use std::hint::black_box;
use std::time::Instant;

use schedlet::versions::boinc::BoincHost;
use schedlet::versions::{NoPlanner, PreparedHost, Usage};
use schedlet_benches::versions::workload::{Workload, hosts, large_hosts, no_patterns};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [start, size] = &arguments[..] {
        let workload = Workload::load(size.parse().expect("the size is 8, 32 or 128"));
        let (mut usage, mut buffer) = (Usage::EMPTY, vec![0; 1 << 14]);
        for raw in hosts() {
            let prepared = (start == "prepared").then(|| workload.prepare(&raw));
            black_box(measured(&workload, &raw, prepared.as_ref(), &mut buffer, &mut usage));
        }
        return;
    }
    println!(
        "hosts     versions  proved  gain over one version: median   mean   most   us: mean  most"
    );
    for (name, raw) in [("as given", hosts()), ("enlarged", large_hosts())] {
        for size in [8, 32, 128] {
            print!("{name} {size:9}");
            report_mixes(&Workload::load(size), &raw);
        }
    }
}

#[inline(never)]
fn measured(
    workload: &Workload,
    raw: &BoincHost,
    prepared: Option<&PreparedHost>,
    buffer: &mut [u8],
    usage: &mut Usage,
) -> Option<usize> {
    let mut select = |host| workload.application.select(host, black_box(usage)).unwrap();
    match prepared {
        Some(host) => select(host),
        None => select(&workload.classes.prepare(raw, &mut no_patterns, buffer).unwrap()),
    }
}

fn report_mixes(workload: &Workload, hosts: &[BoincHost]) {
    let (mut gains, mut times, mut proved) = (Vec::new(), Vec::new(), 0);
    for host in hosts.iter().map(|host| workload.prepare(host)) {
        let mut buffer = vec![0; workload.application.mix_bytes(&host)];
        let mut run = || {
            let start = Instant::now();
            let mix = workload.application.mix(&host, &mut NoPlanner, 0, &mut buffer).unwrap();
            (start.elapsed(), mix.proved, mix.flops / mix.single_flops)
        };
        let (time, is_proved, ratio) = (0..50).map(|_| run()).min_by_key(|it| it.0).unwrap();
        times.push(time.as_secs_f64() * 1e6);
        gains.extend(ratio.is_finite().then_some(100.0 * (ratio - 1.0)));
        proved += usize::from(is_proved);
    }
    let summary = |values: &mut Vec<f64>| {
        values.sort_by(f64::total_cmp);
        let len = values.len();
        (values[len / 2], values.iter().sum::<f64>() / len as f64, values[len - 1])
    };
    let ((median, mean, most), (_, mean_time, most_time)) =
        (summary(&mut gains), summary(&mut times));
    let hosts = hosts.len();
    println!(
        "{proved:5}/{hosts} {median:29.1}% {mean:5.1}% {most:5.1}% {mean_time:10.1} {most_time:5.1}"
    );
}
