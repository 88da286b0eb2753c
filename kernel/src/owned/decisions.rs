//! The calls of a cluster whose answers lie in rows.
//!
//! An answer cannot borrow rows that a later attempt might lengthen. So each attempt leaves them out,
//! and they are put back once one has succeeded.

use super::{OwnedCluster, OwnedRows};
use crate::Result;
use crate::cluster::{Booking, Cluster, Decision, LongRound, WindowStatus};
use crate::placement::PlanOptions;
use crate::round::{Round, RoundOptions};
use crate::state::{Job, JobId, NodeId, Plan, PlanBuffer, Rows, Victim, WindowId};

fn with_rows<'p>(plan: Plan<'_>, (placements, grants, victims): Rows<'p>) -> Plan<'p> {
    Plan { placements, grants, victims, ..plan }
}

fn without_rows(plan: Plan<'_>) -> Plan<'static> {
    with_rows(plan, Rows::default())
}

impl OwnedCluster {
    /// A call's answer, and the rows that it leaves in use.
    fn fill<'p, T>(
        &mut self,
        rows: &'p mut OwnedRows,
        mut call: impl FnMut(&mut Cluster<'_>, &mut PlanBuffer<'_>) -> Result<T>,
    ) -> Result<(T, Rows<'p>)> {
        let (answer, used) = self
            .tables
            .call(rows, |cluster, mut rows| Ok((call(cluster, &mut rows)?, rows.mark())))?;
        Ok((answer, rows.buffer().before(used)?))
    }

    fn decide<'p>(
        &mut self,
        rows: &'p mut OwnedRows,
        mut call: impl for<'r> FnMut(
            &mut Cluster<'_>,
            &'r mut PlanBuffer<'_>,
        ) -> Result<Decision<Plan<'r>>>,
    ) -> Result<Decision<Plan<'p>>> {
        let (decision, rows) =
            self.fill(rows, |cluster, rows| Ok(call(cluster, rows)?.map(without_rows)))?;
        Ok(decision.map(|plan| with_rows(plan, rows)))
    }

    /// See [`Cluster::round`].
    pub fn round<'p>(&mut self, now: u64, rows: &'p mut OwnedRows) -> Result<Round<'p>> {
        self.round_with(now, RoundOptions::default(), rows)
    }

    /// See [`Cluster::round_with`]. Only a callback or a lack of memory can interrupt it.
    pub fn round_with<'p>(
        &mut self,
        now: u64,
        mut options: RoundOptions<'_>,
        rows: &'p mut OwnedRows,
    ) -> Result<Round<'p>> {
        let mut round = LongRound::default();
        let done = self.tables.call(rows, |it, rows| round.go_on(it, now, &mut options, rows));
        round.outcome(done.err(), rows.buffer())
    }

    /// See [`Cluster::plan`].
    pub fn plan<'p>(
        &mut self,
        job: &Job,
        now: u64,
        rows: &'p mut OwnedRows,
    ) -> Result<Decision<Plan<'p>>> {
        self.plan_with(job, now, &mut PlanOptions::default(), rows)
    }

    /// See [`Cluster::plan_with`].
    pub fn plan_with<'p>(
        &mut self,
        job: &Job,
        now: u64,
        options: &mut PlanOptions<'_>,
        rows: &'p mut OwnedRows,
    ) -> Result<Decision<Plan<'p>>> {
        self.decide(rows, |cluster, rows| cluster.plan_with(job, now, options, rows))
    }

    /// See [`Cluster::plan_on`].
    pub fn plan_on<'p>(
        &mut self,
        node: NodeId,
        job: &Job,
        now: u64,
        rows: &'p mut OwnedRows,
    ) -> Result<Decision<Plan<'p>>> {
        self.decide(rows, |cluster, rows| cluster.plan_on(node, job, now, rows))
    }

    /// See [`Cluster::plan_resize`].
    pub fn plan_resize<'p>(
        &mut self,
        id: JobId,
        size: u32,
        now: u64,
        options: &mut PlanOptions<'_>,
        rows: &'p mut OwnedRows,
    ) -> Result<Decision<Plan<'p>>> {
        self.decide(rows, |cluster, rows| cluster.plan_resize(id, size, now, options, rows))
    }

    /// See [`Cluster::place`].
    pub fn place<'p>(
        &mut self,
        job: &Job,
        now: u64,
        rows: &'p mut OwnedRows,
    ) -> Result<Decision<(JobId, Plan<'p>)>> {
        self.place_with(job, now, &mut PlanOptions::default(), rows)
    }

    /// See [`Cluster::place_with`].
    pub fn place_with<'p>(
        &mut self,
        job: &Job,
        now: u64,
        options: &mut PlanOptions<'_>,
        rows: &'p mut OwnedRows,
    ) -> Result<Decision<(JobId, Plan<'p>)>> {
        let (decision, rows) = self.fill(rows, |cluster, rows| {
            let decision = cluster.place_with(job, now, options, rows)?;
            Ok(decision.map(|(id, plan)| (id, without_rows(plan))))
        })?;
        Ok(decision.map(|(id, plan)| (id, with_rows(plan, rows))))
    }

    /// See [`Cluster::holdings`].
    pub fn holdings<'p>(&mut self, id: JobId, rows: &'p mut OwnedRows) -> Result<Plan<'p>> {
        let (plan, rows) = self.fill(rows, |it, rows| it.holdings(id, rows).map(without_rows))?;
        Ok(with_rows(plan, rows))
    }

    /// See [`Cluster::fail_node`].
    pub fn fail_node<'p>(&mut self, id: NodeId, rows: &'p mut OwnedRows) -> Result<&'p [Victim]> {
        let ((), (_, _, lost)) = self.fill(rows, |it, rows| it.fail_node(id, rows).map(drop))?;
        Ok(lost)
    }

    /// See [`Cluster::remove_node`].
    pub fn remove_node<'p>(&mut self, id: NodeId, rows: &'p mut OwnedRows) -> Result<&'p [Victim]> {
        let ((), (_, _, lost)) = self.fill(rows, |it, rows| it.remove_node(id, rows).map(drop))?;
        Ok(lost)
    }

    /// See [`Cluster::booking`].
    pub fn booking<'p>(
        &mut self,
        id: JobId,
        rows: &'p mut OwnedRows,
    ) -> Result<Option<Booking<'p>>> {
        let (booking, (placements, grants, _)) = self.fill(rows, |cluster, rows| {
            Ok(cluster.booking(id, rows)?.map(|it| Booking { placements: &[], grants: &[], ..it }))
        })?;
        Ok(booking.map(|booking| Booking { placements, grants, ..booking }))
    }

    /// See [`Cluster::window`].
    pub fn window<'p>(
        &mut self,
        id: WindowId,
        rows: &'p mut OwnedRows,
    ) -> Result<WindowStatus<'p>> {
        let (window, (placements, grants, _)) = self.fill(rows, |cluster, rows| {
            Ok(WindowStatus { placements: &[], grants: &[], ..cluster.window(id, rows)? })
        })?;
        Ok(WindowStatus { placements, grants, ..window })
    }
}
