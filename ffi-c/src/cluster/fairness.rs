//! Costs, shares and the order of victims, on the caller's own arrays.

use core::iter;

use schedlet::{Candidate, Resource, Standing, cost, fair_shares, order_victims};

use crate::pointers::{answer, array, array_mut, object};
use crate::status::{Status, call};

/// Gives the cost of some amounts, out of `SCHEDLET_ONE` and rounded down: the largest
/// `multiplier * amount / total` over `resources` of each. Multipliers are thousandths; null means
/// 1,000 for all. A resource whose total is 0 adds nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cost(
    amounts: *const u64,
    totals: *const u64,
    multipliers: *const u32,
    resources: usize,
    result: *mut u64,
) -> Status {
    call(|| unsafe {
        answer(result, || {
            let given = array(multipliers, if multipliers.is_null() { 0 } else { resources })?;
            let usual = iter::repeat(Resource::default().multiplier);
            let rows = array(amounts, resources)?.iter().zip(array(totals, resources)?);
            let rows = rows.zip(given.iter().copied().chain(usual));
            Ok(cost(rows.map(|((&amount, &total), multiplier)| (amount, total, multiplier))))
        })
    })
}

/// Sets each share from the weights and demands: the whole cluster is divided by weight, no queue
/// gets more than its demand, and what it leaves is divided among the others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_fair_shares(queues: *mut Standing, queues_len: usize) -> Status {
    call(|| {
        fair_shares(unsafe { array_mut(queues, queues_len) }?);
        Ok(())
    })
}

/// Puts one node's jobs in the order in which they yield to a job of this priority and queue,
/// prices them, and counts those that may yield. The rest are left at the end: jobs of higher
/// priority, and those of equal priority in the job's own queue.
///
/// Lower priorities go first. Then, and among them, the job whose queue stays at the highest cost
/// for its weight goes first. It fails if a queue has no standing or a weight of 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_order_victims(
    candidates: *mut Candidate,
    candidates_len: usize,
    standings: *const Standing,
    standings_len: usize,
    priority: i32,
    queue: u32,
    may_yield: *mut usize,
) -> Status {
    call(|| unsafe {
        answer(may_yield, || {
            let candidates = array_mut(candidates, candidates_len)?;
            Ok(order_victims(candidates, array(standings, standings_len)?, priority, queue)?.len())
        })
    })
}

/// Gives the part of its queue's cost, out of `SCHEDLET_ONE`, that has gone once an ordered
/// candidate has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_candidate_impact(
    candidate: *const Candidate,
    queue: *const Standing,
    impact: *mut u64,
) -> Status {
    call(|| unsafe { answer(impact, || Ok(object(candidate)?.impact(object(queue)?))) })
}
