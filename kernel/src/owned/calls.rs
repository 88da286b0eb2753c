//! The calls of a cluster whose answers hold no rows.

use alloc::string::String;
use alloc::vec::Vec;

use super::OwnedCluster;
use crate::backlog::Priority;
use crate::calendar::Window;
use crate::cluster::{Cluster, Decision, Explanation, Names, Seat, TreeStanding};
use crate::fairness::Standing;
use crate::placement::{PlanOptions, Score};
use crate::preemption::Rules;
use crate::round::{RoundSettings, Wait};
use crate::state::{
    Alternative, Gang, Job, JobId, Limit, LimitId, LimitUse, Node, NodeId, Plan, Queue, QueueId,
    Request, RequestId, Resource, WindowId,
};
use crate::{Error, Result};

/// Methods that hand their arguments on, followed by scratch rows where they have `with rows`.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) $(with $rows:ident)? -> $answer:ty;)*) => {$(
        #[doc = concat!("See [`Cluster::", stringify!($name), "`].")]
        #[inline]
        pub fn $name(&mut self, $($argument: $type),*) -> Result<$answer> {
            self.call(|cluster, _rows| {
                $(let $rows = _rows;)?
                Cluster::$name(cluster, $($argument,)* $($rows)?)
            })
        }
    )*};
}

impl OwnedCluster {
    forward! {
        set_resource(resource: u32, spec: &Resource) -> ();
        add_node(node: &Node<'_>) -> NodeId;
        update_node(id: NodeId, node: &Node<'_>) -> ();
        set_drained(id: NodeId, drained: bool) -> ();
        set_levels(labels: &[u32]) -> ();
        node_by_key(key: u64) -> NodeId;

        add_queue(queue: &Queue<'_>) -> QueueId;
        update_queue(id: QueueId, queue: &Queue<'_>) -> ();
        set_allocation(id: QueueId, allocation: Option<&[u64]>) -> ();
        remove_queue(id: QueueId) -> ();
        standing(id: QueueId) -> Standing;
        set_past_use(id: QueueId, past_use: u64, as_of: u64) -> ();
        queue_by_key(key: u64) -> QueueId;
        tree_standing(id: QueueId) -> TreeStanding;
        set_usage(id: QueueId, usage: f64) -> ();
        priority(id: JobId) -> Priority;

        add_limit(limit: &Limit) -> LimitId;
        add_limit_group(limits: &[LimitUse]) -> LimitId;
        set_limit_max(id: LimitId, max: u64) -> ();
        remove_limit(id: LimitId) -> ();

        add_request(request: &Request<'_>) -> RequestId;
        add_alternatives(alternatives: &[Alternative]) -> RequestId;
        add_gang(gang: &Gang<'_>) -> RequestId;
        remove_request(id: RequestId) -> ();

        commit(plan: &Plan<'_>) -> JobId;
        release(id: JobId) -> ();
        job_by_key(key: u64) -> JobId;
        explain(job: &Job, now: u64, options: &mut PlanOptions<'_>) with rows -> Option<Explanation>;
        explain_resize(id: JobId, size: u32, now: u64, options: &mut PlanOptions<'_>) with rows
            -> Option<Explanation>;

        set_round_settings(settings: &RoundSettings) -> ();
        submit(job: &Job, now: u64) -> JobId;
        confirm_exit(id: JobId) -> ();
        fail_start(id: JobId, node: NodeId, now: u64) -> ();
        why_waiting(id: JobId) with rows -> Wait;
        add_window(window: &Window<'_>) with rows -> WindowId;
        remove_window(id: WindowId) -> ();

        set_held(id: JobId, held: bool) -> ();
        set_begin(id: JobId, begin: u64) -> ();
        set_submitted(id: JobId, submitted: u64) -> ();
        update_job(id: JobId, job: &Job) -> ();
        reorder(id: JobId, priority: i32, rank: i32) -> ();
        suspend(id: JobId, freed: &[u32], now: u64) -> ();
        resume(id: JobId, force: bool, now: u64) -> Decision<()>;
        release_member(id: JobId, member: u32) -> ();
    }

    /// See [`Cluster::adopt`].
    pub fn adopt(&mut self, job: &Job, started: u64, seats: &[Seat<'_>]) -> Result<JobId> {
        self.call(|cluster, rows| {
            // The job must be able to wait again if its node is lost.
            cluster.check_rounds()?;
            cluster.adopt(job, started, seats, rows)
        })
    }

    /// See [`Cluster::assured`].
    pub fn assured(&mut self, id: QueueId) -> Result<Vec<f64>> {
        self.with(|cluster| Ok(cluster.assured(id)?.collect()))
    }

    /// See [`Cluster::set_score`].
    pub fn set_score(&mut self, score: Score) {
        self.with(|cluster| cluster.set_score(score));
    }

    /// See [`Cluster::set_rules`].
    pub fn set_rules(&mut self, rules: &Rules) {
        self.with(|cluster| cluster.set_rules(rules));
    }

    /// Why a job has not started, in the words of [`Cluster::write_wait`].
    pub fn why_waiting_text(&mut self, id: JobId, names: &dyn Names) -> Result<String> {
        let (wait, mut text) = (self.why_waiting(id)?, String::new());
        self.view().write_wait(&wait, names, &mut text).or(Err(Error::CallbackFailed))?;
        Ok(text)
    }

    /// Why a job would be refused, in the words of [`Cluster::write_explanation`]; `None` if it
    /// would not be.
    pub fn explain_text(
        &mut self,
        job: &Job,
        now: u64,
        options: &mut PlanOptions<'_>,
        names: &dyn Names,
    ) -> Result<Option<String>> {
        let Some(explanation) = self.explain(job, now, options)? else { return Ok(None) };
        let mut text = String::new();
        self.with(|cluster| cluster.write_explanation(&explanation, names, &mut text))
            .or(Err(Error::CallbackFailed))?;
        Ok(Some(text))
    }
}
