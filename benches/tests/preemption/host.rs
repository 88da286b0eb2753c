//! What the host can say about who is evicted.

use schedlet::{
    Case, Error, Job, JobId, ONE, PlanOptions, Queue, QueueId, RefusalReason, Resource, TIME_MAX,
    Verdict,
};

use crate::site::{CPU, Site};

/// A node that one queue has filled with jobs of 1, 2, 2 and 3 cores, and a job of another queue
/// that needs one core.
fn crowded(priority: i32) -> (Site<'static>, [QueueId; 2], Vec<JobId>, Job) {
    let mut site = Site::new();
    let (queues, node) = ([site.queue(), site.queue()], site.node(8));
    let running = site.fill(node, queues[0], 0, &[1, 2, 2, 3]);
    let job = site.cpu_job(queues[1], priority, 1);
    (site, queues, running, job)
}

fn judged(site: &mut Site, job: &Job, verdict: impl Fn(JobId) -> Verdict) -> Option<Vec<JobId>> {
    let mut judge = |case: &Case<'_>| Ok(verdict(case.id));
    let options = PlanOptions { judge: Some(&mut judge), ..PlanOptions::default() };
    Some(site.plan_with(job, options).ok()?.evicted())
}

#[test]
fn a_judge_vetoes_and_orders_for_one_plan_only() {
    let (mut site, _, running, job) = crowded(1);
    assert_eq!(site.plan(&job).unwrap().evicted(), [running[0]]);
    let veto = |id| if id == running[0] { Verdict::Veto } else { Verdict::Order(0) };
    assert_eq!(judged(&mut site, &job, veto), Some(vec![running[1]]));
    let order = |id| Verdict::Order(if id == running[3] { i32::MIN } else { 0 });
    assert_eq!(judged(&mut site, &job, order), Some(vec![running[3]]));
    assert_eq!(judged(&mut site, &job, |_| Verdict::Veto), None);
    assert_eq!(site.plan(&job).unwrap().evicted(), [running[0]]);
}

#[test]
fn a_judge_that_fails_changes_nothing() {
    let (mut site, _, running, job) = crowded(1);
    let mut judge = |_: &Case<'_>| Err(Error::BadWeight);
    let options = &mut PlanOptions { judge: Some(&mut judge), ..PlanOptions::default() };
    let failure = site.cluster.place_with(&job, 0, options, &mut site.rows).unwrap_err();
    assert_eq!(failure, Error::BadWeight);
    assert_eq!(site.place(&job).unwrap().evicted(), [running[0]]);
}

#[test]
fn a_job_is_safe_until_it_has_had_its_least_run() {
    let (mut site, _, running, job) = crowded(1);
    site.change_rules(|rules| rules.run_min_ticks = 10);
    for (now, evicted) in [(9, None), (10, Some(vec![running[0]])), (9, None)] {
        site.now = now;
        assert_eq!(site.plan(&job).ok().map(|outcome| outcome.evicted()), evicted, "at {now}");
    }
}

#[test]
fn a_job_above_the_largest_victim_is_safe() {
    let (mut site, [_, other], running, _) = crowded(1);
    site.cluster.set_resource(CPU, &Resource { victim_max: 2, ..Resource::default() }).unwrap();
    let [fits, needs_the_largest] = [5, 6].map(|cpu| site.cpu_job(other, 1, cpu));
    assert_eq!(site.plan(&fits).unwrap().evicted(), running[..3]);
    assert_eq!(site.refusal(&needs_the_largest), RefusalReason::NotNow);
}

#[test]
fn jobs_are_safe_unless_they_say_so_or_from_a_plan_that_may_not_evict() {
    let (mut site, _, _, job) = crowded(1);
    let options = PlanOptions { never_evict: true, ..PlanOptions::default() };
    assert_eq!(site.plan_with(&job, options).unwrap_err().reason, RefusalReason::NotNow);
    let whole_node = Job { priority: 1, ..Job::new(99, site.cpu(8)) };
    site.place(&whole_node).unwrap();
    assert_eq!(site.refusal(&Job { priority: i32::MAX, ..job }), RefusalReason::NotNow);
}

#[test]
fn a_supplied_share_stands() {
    let (mut site, [first, _], _, job) = crowded(0);
    assert!(site.plan(&job).is_ok());
    site.cluster.update_queue(first, &Queue { share: Some(ONE), ..Queue::default() }).unwrap();
    assert_eq!(site.refusal(&job), RefusalReason::NotFair);
}

#[test]
fn a_supplied_demand_claims_a_share() {
    let (mut site, [first, second], _, _) = crowded(0);
    let job = site.cpu_job(second, 0, 3);
    assert_eq!(site.plan(&job).unwrap().victims[0].displacer_share, ONE / 8 * 3);
    let hungry = Queue { demand: Some(&[8]), ..Queue::default() };
    site.cluster.add_queue(&hungry).unwrap();
    assert_eq!(site.cluster.standing(first).unwrap().share, ONE / 2);
    assert_eq!(site.refusal(&job), RefusalReason::NotFair, "three cores are above a third");
}

#[test]
fn a_supplied_allocation_counts_against_a_queue() {
    let (mut site, [_, second], _, job) = crowded(0);
    site.cluster.set_allocation(second, Some(&[4])).unwrap();
    assert_eq!(site.refusal(&job), RefusalReason::NotFair);
    site.cluster.set_allocation(second, Some(&[3])).unwrap();
    assert_eq!(site.place(&job).unwrap().victims[0].displacer_cost, ONE / 8 * 3);
    assert_eq!(site.held(second), 4);
}

#[test]
fn a_start_later_than_the_clock_leaves_the_clock_alone() {
    let mut site = Site::new();
    let (queue, node) = (site.queue(), site.node(1));
    let (job, urgent) = (site.cpu_job(queue, 0, 1), site.cpu_job(queue, 1, 1));
    site.now = TIME_MAX;
    let running = site.adopt(&Job { time_limit: 10, ..job }, &[node]);
    assert_eq!((site.cluster.now(), site.cluster.job(running).unwrap().started), (0, TIME_MAX));
    let waiting = site.cluster.submit(&job, 5).unwrap();
    assert_eq!(site.cluster.round(6, &mut site.rows).unwrap().placements, []);
    site.cluster.why_waiting(waiting, &mut site.rows).unwrap();
    assert_eq!(site.plan(&urgent).unwrap().evicted(), [running]);
    site.cluster.release(running).unwrap();
    assert_eq!(site.cluster.round(7, &mut site.rows).unwrap().placements.len(), 1);
    assert_eq!(site.cluster.job(waiting).unwrap().started, 7);
}
