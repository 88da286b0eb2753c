//! How well the default score packs.

use schedlet::{Ask, Capacity, Device, Job, Need, Node, Request, Resource, Score};
use schedlet_benches::cluster::{Kernel, Memory};
use schedlet_benches::placement::{CPU, Farm, GPU, Mix, Workload, alibaba, churn, fill};

#[test]
fn m8_gpus_go_to_the_jobs_that_can_use_them() {
    for gpu_counts in [[4, 0], [0, 4]] {
        let Kernel { mut cluster, mut rows } = Kernel::new(&Capacity::new(2, 16));
        cluster.set_resource(GPU, &Resource::device()).unwrap();
        for count in gpu_counts {
            let devices: Vec<_> = (0..count).map(|key| Device::new(GPU, key, 8)).collect();
            let node = Node { key: count, amounts: &[16], devices: &devices, ..Node::default() };
            cluster.add_node(&node).unwrap();
        }
        let mut node_for = |cores, needs: &[Need]| {
            let request = Request { amounts: &[Ask::new(CPU, cores)], needs, ..Request::default() };
            let job = Job::new(0, cluster.add_request(&request).unwrap());
            cluster.place(&job, 0, &mut rows).unwrap().unwrap().1.placements[0].node_key
        };
        assert_eq!([node_for(6, &[]), node_for(6, &[])], [0, 0]);
        assert_eq!(node_for(2, &[Need { preferred: 4, ..Need::new(GPU, 0) }]), 4);
    }
}

#[test]
fn where_jobs_leave_it_allocates_no_less_than_first_fit_or_best_fit() {
    let changing = [Mix::Inference, Mix::Training];
    for mixes in [&[Mix::Mixed][..], &[Mix::Inference], &[Mix::NoDevices], &changing] {
        let [learned, first, best] =
            [Score::Learned, Score::FirstFit, Score::BestFit].map(|score| {
                let allocated = (20..24).map(|seed| {
                    let workload = Workload::generate(seed, 150, mixes, 10_000 / mixes.len());
                    let memory = &mut Memory::default();
                    churn(&mut Farm::new(memory, &workload, score).unwrap(), &workload, 1.0)
                        .allocated
                });
                allocated.sum::<f64>() / 4.0
            });
        assert!(learned >= first.max(best), "{mixes:?}: {learned}, {first}, {best}");
    }
}

#[test]
fn it_fills_alibabas_cluster_better_than_fgd() {
    for (list, fgd) in alibaba::LISTS {
        let Some(orders) = alibaba::read(list) else { return };
        let mut means = [0.0; 2];
        for workload in &orders {
            let memory = &mut Memory::default();
            let figures =
                fill(&mut Farm::new(memory, workload, Score::default()).unwrap(), workload);
            means = [0, 1].map(|point| means[point] + figures[point] / orders.len() as f64);
        }
        let least = if list == "default" { [96.07, 96.2] } else { fgd.map(|figure| figure + 0.3) };
        assert!(means[0] >= least[0] && means[1] >= least[1], "{list}: {means:?}");
    }
}
