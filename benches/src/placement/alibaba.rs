//! Alibaba's 2023 GPU trace, in the arrival orders of Weng et al., USENIX ATC 2023.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::read_to_string;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;

use super::{Machine, Shape, Workload};

/// The lists of pods that have arrival orders, with FGD's published results at 100% and 130%.
pub const LISTS: [(&str, [f64; 2]); 5] = [
    ("default", [95.23, 95.39]),
    ("gpushare100", [86.64, 86.90]),
    ("multigpu50", [97.09, 97.18]),
    ("gpuspec33", [87.84, 94.55]),
    ("cpu250", [93.20, 93.41]),
];

fn unzip(path: &Path) -> String {
    read_to_string(GzDecoder::new(File::open(path).expect("the trace"))).expect("text")
}

fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().skip(1).map(|line| line.split(',').collect())
}

fn number<T: std::str::FromStr>(text: &str) -> T {
    text.parse().ok().expect("a number")
}

/// One workload for each of a list's ten orders; `None`, and a message, if `$SCHEDLET_DATA` is unset.
pub fn read(list: &str) -> Option<Vec<Workload>> {
    let Some(data) = std::env::var_os("SCHEDLET_DATA") else {
        eprintln!("skipped: SCHEDLET_DATA is not set");
        return None;
    };
    let folder = PathBuf::from(data).join("alibaba-gpu-2023");
    let nodes = fs::read_to_string(folder.join("openb_node_list_gpu_node.csv")).expect("the trace");
    let mut models: Vec<_> = rows(&nodes).map(|row| row[4]).collect();
    models.sort();
    models.dedup();
    let model = |name: &str| models.binary_search(&name).expect("a model") as u32;
    let machine = |row: Vec<&str>| Machine {
        cpu: number(row[1]),
        memory: number(row[2]),
        gpus: number(row[3]),
        model: model(row[4]),
    };
    let machines: Vec<_> = rows(&nodes).map(machine).collect();

    let (mut shapes, mut known, mut pods) = (Vec::new(), BTreeMap::new(), Vec::new());
    for row in rows(&unzip(&folder.join(format!("openb_pod_list_{list}.csv.gz")))) {
        let names = row.get(5).into_iter().flat_map(|names| names.split_terminator('|'));
        let shape = Shape {
            cpu: number(row[1]),
            memory: number(row[2]),
            gpus: number(row[3]),
            share: number(row[4]),
            models: names.fold(0, |models, name| models | 1 << model(name)),
        };
        pods.push(*known.entry(shape).or_insert_with(|| {
            shapes.push(shape);
            shapes.len() - 1
        }));
    }

    let orders = unzip(&folder.join(format!("arrivals/{list}.txt.gz")));
    let lines: Vec<Vec<usize>> =
        orders.lines().map(|line| line.split(' ').skip(3).map(number).collect()).collect();
    let workload = |[order, ranks]: &[Vec<usize>; 2]| Workload {
        machines: ranks
            .iter()
            .zip(machines.clone())
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect(),
        shapes: shapes.clone(),
        arrivals: order.iter().map(|&pod| pods[pod]).collect(),
    };
    Some(lines.as_chunks().0.iter().map(workload).collect())
}
