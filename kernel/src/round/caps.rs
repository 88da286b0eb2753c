//! The most that a round lets a queue hold.

use crate::Result;
use crate::state::{Grant, State};

/// The least that a waiting job will take of each resource in turn.
#[inline]
fn least<'s>(state: &'s State<'_>, job: u32) -> Result<impl Iterator<Item = u64> + use<'s>> {
    let request = state.jobs.rows.at(job)?.request();
    let size = u64::from(state.requests.rows.at(request)?.size);
    Ok(state
        .requests
        .least
        .line(request)?
        .iter()
        .map(move |&each| (each as u64).saturating_mul(size)))
}

/// The caps of a job's queue, if it has any.
#[inline(always)]
fn caps_of<'s>(state: &'s State<'_>, job: u32) -> Result<Option<(u32, &'s [u64])>> {
    let queue = state.jobs.rows.at(job)?.queue();
    state
        .queues
        .rows
        .at(queue)?
        .has_caps
        .is_set()
        .then(|| Ok((queue, state.queues.caps.line(queue)?)))
        .transpose()
}

/// Whether a job is above a cap even when its queue holds nothing else.
#[inline]
pub(super) fn exceeds_alone(state: &State<'_>, job: u32) -> Result<bool> {
    let Some((_, caps)) = caps_of(state, job)? else { return Ok(false) };
    Ok(least(state, job)?.zip(caps).any(|(least, &cap)| cap > 0 && least > cap))
}

/// Whether a job might stay within its queue's caps. It may not take what the queue's head is
/// waiting for, or small jobs would keep a large one out for ever.
#[inline(always)]
pub(super) fn admit(state: &State<'_>, queue: u32, job: u32, head: u32) -> Result<bool> {
    if state.queues.rows.at(queue)?.has_caps.is_set() {
        has_room(state, queue, job, head)
    } else {
        Ok(true)
    }
}

fn has_room(state: &State<'_>, queue: u32, job: u32, head: u32) -> Result<bool> {
    let caps = state.queues.caps.line(queue)?;
    let mut terms =
        least(state, job)?.zip(least(state, head)?).zip(state.queues.allocation(queue)?.zip(caps));
    Ok(terms.all(|((own, heads), (held, &cap))| {
        cap == 0 || own == 0 || held.saturating_add(own.max(heads)) <= cap
    }))
}

/// Whether a job's queue stays within its caps with these grants.
#[inline]
pub(super) fn allow(state: &State<'_>, job: u32, grants: &[Grant]) -> Result<bool> {
    let Some((queue, caps)) = caps_of(state, job)? else { return Ok(true) };
    let mut capped =
        (0..).zip(state.queues.allocation(queue)?.zip(caps)).filter(|(_, (_, cap))| **cap > 0);
    Ok(capped.all(|(resource, (held, &cap))| {
        let own = grants
            .iter()
            .filter(|grant| grant.resource == resource)
            .fold(0, |sum: u64, grant| sum.saturating_add(grant.amount));
        own == 0 || held.saturating_add(own) <= cap
    }))
}
