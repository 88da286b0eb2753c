//! Kept lineups follow a cluster that changes, at the edges of how they are stored: a table with no
//! room to spare, more queues than have rungs, crowded nodes, and amounts that rounding would hide.

use schedlet::{
    Ask, Capacity, Gang, Job, JobId, Member, Node, Queue, Request, Result, Rules, Score, Seat,
};
use schedlet_benches::cluster::Kernel;
use schedlet_benches::cluster::plain::{Plain, Plan};
use schedlet_benches::random::Random;

const STEPS: u64 = 150;
/// Too large for ten bits, so that a unit more or less is lost in a rough amount.
const UNIT: u64 = 1 << 30;

/// Jobs move between nodes that are always full, and each plan must be the plain reference's.
fn churn(nodes: usize, members: usize, queues: usize, rules: Rules) -> Result<usize> {
    let capacity = Capacity { queues, members, victims: 1, ..Capacity::new(nodes, members) };
    let (Kernel { mut cluster, mut rows }, random) = (Kernel::new(&capacity), &mut Random(3));
    cluster.set_rules(&rules);
    cluster.set_score(Score::FirstFit);
    let add_queue = |key| cluster.add_queue(&Queue { key, ..Queue::default() });
    let queues = (0..queues as u64).map(add_queue).collect::<Result<Vec<_>>>()?;
    let amounts = &[(members / nodes) as u64 * 2 * UNIT];
    let add_node = |key| cluster.add_node(&Node { key, amounts, ..Node::default() });
    let nodes = (0..nodes as u64).map(add_node).collect::<Result<Vec<_>>>()?;
    let mut requests = Vec::new();
    for amount in [2, 3, 4, 7].into_iter().flat_map(|units| [units * UNIT, units * UNIT + 1]) {
        let amounts = &[Ask::new(0, amount)];
        requests.push(cluster.add_request(&Request { amounts, ..Request::default() })?);
    }
    let gang = &[Member { request: requests[1], count: 1 }];
    let gang = cluster.add_gang(&Gang { members: gang, ..Gang::default() })?;

    let (mut running, mut key, mut evictions) = (Vec::<JobId>::new(), 0, 0);
    for now in 0..STEPS {
        while running.len() < members {
            key += 1;
            let request = if random.one_in(20) { gang } else { requests[random.below(3) as usize] };
            let job = Job {
                queue: queues[1 + random.below(queues.len() as u64 - 1) as usize],
                priority: i32::from(!random.one_in(8)),
                preemptible: true,
                ..Job::new(key, request)
            };
            let emptiest = |&&node: &&_| cluster.node_jobs(node).map_or(0, Iterator::count);
            let drawn = [(); 8].map(|()| &nodes[random.below(nodes.len() as u64) as usize]);
            let seat = Seat::on(*drawn.into_iter().min_by_key(emptiest).expect("a node"));
            running.push(cluster.adopt(&job, now, &[seat], &mut rows)?);
        }
        let request = requests[random.below(8) as usize];
        let job =
            Job { queue: queues[0], priority: random.below(3) as i32, ..Job::new(0, request) };
        let mut plain = Plain::of(&mut cluster, &mut rows)?;
        plain.learn(&mut cluster, request)?;
        let decision = cluster.plan(&job, now, &mut rows)?.map(Plan::from);
        assert_eq!(decision, plain.plan(&job, now), "at {now}");
        evictions += decision.map_or(0, |plan| plan.victims.len());
        for _ in 0..random.below(12) {
            cluster.release(running.swap_remove(random.below(running.len() as u64) as usize))?;
        }
    }
    Ok(evictions)
}

#[test]
fn plans_are_the_plain_references_however_the_lineups_have_moved() {
    let ripening = Rules { run_min_ticks: 20, ..Rules::default() };
    for (nodes, members, queues) in [(70, 420, 4), (70, 700, 90), (2, 1400, 150)] {
        for rules in [Rules::default(), Rules::armada(), ripening] {
            let evictions = churn(nodes, members, queues, rules).unwrap();
            assert!(evictions > 20, "{evictions} on {nodes} nodes with {queues} queues");
        }
    }
}
