//! Costs, shares and the order of victims, with no cluster.

use pyo3::prelude::*;
use schedlet::{Candidate, Standing};

use super::convert::{exception, fixed, fraction, integer, ticks};
use crate::arguments::given;
use crate::memory::{self, Many, NAME_BYTES};

/// The cost of (amount, total, multiplier in thousandths) for each resource.
#[pyfunction]
pub(super) fn cost(resources: Vec<(u64, u64, u32)>) -> f64 {
    fraction(schedlet::cost(resources))
}

/// The share for each (weight in thousandths, demand).
#[pyfunction]
pub(super) fn fair_shares(
    #[pyo3(from_py_with = given)] queues: Many<(u32, f64)>,
) -> PyResult<Vec<f64>> {
    memory::afford(queues.len(), NAME_BYTES)?;
    let standings = queues.0.into_iter().map(|(weight, demand)| {
        Ok(Standing { weight, demand: fixed("a demand", demand)?, ..Standing::default() })
    });
    let mut standings = standings.collect::<PyResult<Vec<_>>>()?;
    schedlet::fair_shares(&mut standings);
    Ok(standings.iter().map(|standing| fraction(standing.share)).collect())
}

/// Takes (cost, queue, priority, started, order) for each job and (weight in thousandths, cost,
/// share) for each queue. Gives (index, price, impact) for each job that may yield.
#[pyfunction]
pub(super) fn order_victims(
    #[pyo3(from_py_with = given)] jobs: Many<(f64, u32, i64, f64, i64)>,
    #[pyo3(from_py_with = given)] queues: Many<(u32, f64, f64)>,
    #[pyo3(from_py_with = given)] priority: i64,
    queue: u32,
) -> PyResult<Vec<(u32, f64, f64)>> {
    memory::afford(jobs.len() + queues.len(), 2 * NAME_BYTES)?;
    let standings = queues.0.into_iter().map(|(weight, cost, share)| {
        let (cost, share) = (fixed("a queue's cost", cost)?, fixed("a share", share)?);
        Ok(Standing { weight, cost, share, ..Standing::default() })
    });
    let standings = standings.collect::<PyResult<Vec<_>>>()?;
    let candidates = (0..).zip(jobs.0).map(|(index, (cost, queue, priority, started, order))| {
        Ok(Candidate {
            cost: fixed("a cost", cost)?,
            started: ticks("a start", started)?,
            priority: integer("a priority", priority)?,
            order: integer("an order", order)?,
            queue,
            index,
            ..Candidate::default()
        })
    });
    let mut candidates = candidates.collect::<PyResult<Vec<_>>>()?;
    let priority = integer("priority", priority)?;
    let ordered = schedlet::order_victims(&mut candidates, &standings, priority, queue);
    let priced = |it: &Candidate| {
        (it.index, fraction(it.price), fraction(it.impact(&standings[it.queue as usize])))
    };
    Ok(ordered.map_err(exception)?.iter().map(priced).collect())
}
