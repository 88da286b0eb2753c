//! A request's conditions, tested on up to 64 nodes at a time. Search, single nodes and
//! explanations all use these same tests.

use super::exclusive::idle_nodes;
use crate::Result;
use crate::state::{
    BLOCK, Label, Labels, Need, Request, ResourceKind, SLOT, Selector, SelectorTest, State, Taint,
    WHOLE, column,
};
use crate::storage::bit;

/// A sort of reason for which a node cannot take a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Condition {
    /// The node is drained.
    #[default]
    Drained,
    /// The plan may not use the node, or it already has a member of a gang that wants one a node.
    Excluded,
    /// The node runs as many jobs as it may.
    Slots,
    /// An amount is short.
    Amount,
    /// A pool is short.
    Pool,
    /// Too few devices can serve a need.
    Need,
    /// Each need could be served, but not all at once.
    NeedsTogether,
    /// A selector fails.
    Selector,
    /// A taint is not tolerated.
    Taint,
    /// The request is exclusive, and the node is not idle.
    InUse,
    /// An exclusive job has the node.
    TakenWhole,
    /// The request is aligned, and no set of zones that it may use has room for it.
    Alignment,
}

/// Which amounts a request is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Basis {
    Free,
    /// Those that there would be if nothing ran.
    Empty,
}

/// Runs `work` with the widest vectors that this processor has. The answer is the same.
#[inline(always)]
pub(crate) fn vectorised<R>(simd: bool, work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if simd && let Some(avx2) = pulp::x86::V3::try_new() {
        return avx2.vectorize(work);
    }
    let _ = simd;
    work()
}

/// With no branch in it, the loop autovectorises.
#[inline(always)]
pub(crate) fn pack(passes: impl Iterator<Item = bool>) -> u64 {
    let mut mask = 0;
    for (lane, passes) in passes.enumerate() {
        mask |= u64::from(passes) << (lane % BLOCK as usize);
    }
    mask
}

/// A bit for each cell that passes.
#[inline(always)]
pub(crate) fn lanes<T: Copy>(cells: &[T], test: impl Fn(T) -> bool) -> u64 {
    // The same loop, unrolled when its length is known.
    match cells.first_chunk::<{ BLOCK as usize }>() {
        Some(block) => pack(block.iter().map(|&cell| test(cell))),
        None => pack(cells.iter().map(|&cell| test(cell))),
    }
}

/// [`lanes`] over two columns.
#[inline(always)]
pub(crate) fn lanes_of_pairs<T: Copy>(
    left: &[i64],
    right: &[T],
    test: impl Fn(i64, T) -> bool,
) -> u64 {
    const LEN: usize = BLOCK as usize;
    match (left.first_chunk::<LEN>(), right.first_chunk::<LEN>()) {
        (Some(left), Some(right)) => pack(left.iter().zip(right).map(|(&a, &b)| test(a, b))),
        _ => pack(left.iter().zip(right).map(|(&a, &b)| test(a, b))),
    }
}

#[inline(always)]
fn selected(labels: &Labels<'_>, selector: &Selector, (first, len): (u32, usize)) -> Result<u64> {
    let compares = matches!(selector.test, SelectorTest::IS | SelectorTest::IS_NOT);
    let wanted = if compares { selector.value } else { 0 };
    let equal = match labels.column(selector.label, first, len)? {
        Some(values) => lanes(values, |value| value == wanted),
        None => labels.rare_matches(Label { label: selector.label, value: wanted }, first),
    };
    Ok(if matches!(selector.test, SelectorTest::IS | SelectorTest::ABSENT) {
        equal
    } else {
        !equal
    })
}

#[inline(always)]
fn tolerated(taints: &[u64], tolerations: &[Taint]) -> u64 {
    let mut mask = lanes(taints, |taint| taint == 0);
    for toleration in tolerations {
        let compared = if toleration.value == 0 { u64::MAX << 32 } else { u64::MAX };
        mask |= lanes(taints, |taint| taint & compared == toleration.pack());
    }
    mask
}

#[inline(always)]
fn least_room(need: &Need) -> i64 {
    let count = if need.is_whole() { need.min } else { need.min.min(1) };
    i64::from(count) * i64::from(need.least_share())
}

/// A request's first condition alone, for any node. In a busy cluster most nodes fail it.
#[inline(always)]
pub(crate) fn first_test<'s>(
    state: &'s State<'_>,
    request: &Request<'_>,
) -> Result<impl Fn(u32) -> bool + use<'s>> {
    let (cells, least) = match (request.needs, request.amounts) {
        ([need, ..], _) => (state.devices.room.line(need.resource)?, least_room(need)),
        (_, [ask, ..])
            if ask.min > 0 && state.resources.kind(ask.resource)? == ResourceKind::AMOUNT =>
        {
            (state.nodes.free.line(column(ask.resource))?, ask.min as i64)
        }
        _ => (&[][..], 0),
    };
    Ok(move |node: u32| cells.get(node as usize).is_none_or(|&cell| cell >= least))
}

/// Gives `visit` each condition, its index in the request, and the nodes that pass it, until
/// `visit` returns false. The nodes are the `len` from `first` on, all in one block. Needs are
/// only screened here; [`assign`](super::assign) decides them.
#[inline(always)]
pub(super) fn conditions(
    state: &State<'_>,
    request: &Request<'_>,
    (first, len): (u32, usize),
    basis: Basis,
    mut visit: impl FnMut(Condition, usize, u64) -> bool,
) -> Result<()> {
    let nodes = &state.nodes;
    let amounts = if basis == Basis::Free { &nodes.free } else { &nodes.capacity };
    for (index, need) in request.needs.iter().enumerate() {
        let (room, least) = match basis {
            Basis::Free => (state.devices.room.span(need.resource, first, len)?, least_room(need)),
            Basis::Empty => {
                let least = i64::from(need.min) * i64::from(WHOLE);
                (amounts.span(column(need.resource), first, len)?, least)
            }
        };
        if !visit(Condition::Need, index, lanes(room, |room| room >= least)) {
            return Ok(());
        }
    }
    for (index, ask) in request.amounts.iter().enumerate().filter(|(_, ask)| ask.min > 0) {
        let (resource, min) = (state.resources.rows.at(ask.resource)?, ask.min as i64);
        let cells = amounts.span(column(ask.resource), first, len)?;
        let go_on = if resource.spec.kind == ResourceKind::AMOUNT {
            visit(Condition::Amount, index, lanes(cells, |amount| amount >= min))
        } else {
            let left =
                if basis == Basis::Free { resource.free } else { resource.spec.total as i64 };
            let passing = match resource.spec.kind {
                _ if left >= min => u64::MAX,
                ResourceKind::MACHINE_POOL if left >= 0 => lanes(cells, |users| users > 0),
                _ => 0,
            };
            visit(Condition::Pool, index, passing)
        };
        if !go_on {
            return Ok(());
        }
    }
    let (mut start, mut passing) = (0, 0);
    for (index, selector) in request.selectors.iter().enumerate() {
        passing |= selected(&nodes.labels, selector, (first, len))?;
        if request.selectors.get(index + 1).is_none_or(|next| !next.or_else) {
            if !visit(Condition::Selector, start, passing) {
                return Ok(());
            }
            (start, passing) = (index + 1, 0);
        }
    }
    let block = nodes.blocks.at(first / BLOCK)?;
    if request.exclusive {
        if basis == Basis::Free && !visit(Condition::InUse, 0, idle_nodes(state, (first, len))?) {
            return Ok(());
        }
    } else if block.capped != 0 {
        let slots = amounts.span(column(SLOT), first, len)?;
        if !visit(Condition::Slots, 0, lanes(slots, |slots| slots > 0)) {
            return Ok(());
        }
    }
    if block.tainted != 0 {
        let mut passing = u64::MAX;
        for place in 0..nodes.taints.line_count() as u32 {
            passing &= tolerated(nodes.taints.span(place, first, len)?, request.tolerations);
        }
        visit(Condition::Taint, 0, passing);
    }
    Ok(())
}

/// The first node of a block, and how many it has room for.
#[inline(always)]
pub(crate) fn block_range(state: &State<'_>, block: u32) -> (u32, usize) {
    let first = block * BLOCK;
    (first, state.nodes.keys.len().saturating_sub(first as usize).min(BLOCK as usize))
}

#[inline(always)]
fn passing(
    state: &State<'_>,
    request: &Request<'_>,
    range: (u32, usize),
    basis: Basis,
    mut mask: u64,
) -> Result<u64> {
    if mask != 0 {
        conditions(
            state,
            request,
            range,
            basis,
            #[inline(always)]
            |_, _, passing| {
                mask &= passing;
                mask != 0
            },
        )?;
    }
    Ok(mask)
}

/// Those of `among` in a block that pass every condition.
#[inline(always)]
pub(crate) fn block_passing(
    state: &State<'_>,
    request: &Request<'_>,
    block: u32,
    basis: Basis,
    among: u64,
) -> Result<u64> {
    passing(state, request, block_range(state, block), basis, among)
}

#[inline(always)]
pub(crate) fn node_passes(
    state: &State<'_>,
    request: &Request<'_>,
    node: u32,
    basis: Basis,
) -> Result<bool> {
    Ok(passing(state, request, (node, 1), basis, 1)? != 0)
}

/// Whether a node's labels pass some selectors.
#[inline]
pub(crate) fn selects(state: &State<'_>, selectors: &[Selector], node: u32) -> Result<bool> {
    let (request, mut passes) = (Request { selectors, ..Request::default() }, true);
    conditions(state, &request, (node, 1), Basis::Empty, |condition, _, passing| {
        passes = condition != Condition::Selector || passing & 1 != 0;
        passes && condition == Condition::Selector
    })?;
    Ok(passes)
}

/// Whether a pool keeps a request off every node. A node that holds a machine pool takes no more of
/// it, but may not share one that is over-committed: the node may hold it only for a job that waits
/// for a victim to give it up.
#[inline]
pub(crate) fn lacks_a_pool(state: &State<'_>, request: &Request<'_>) -> Result<bool> {
    let mut lacks = false;
    for ask in request.amounts.iter().filter(|ask| ask.min > 0) {
        let pool = state.resources.rows.at(ask.resource)?;
        lacks |=
            pool.free < 0 || (pool.spec.kind == ResourceKind::POOL && pool.free < ask.min as i64);
    }
    Ok(lacks)
}

/// A bit for each of a request's amounts that is a pool of the given kind with too little left.
#[inline]
pub(crate) fn short_pools(
    state: &State<'_>,
    request: &Request<'_>,
    kind: ResourceKind,
) -> Result<u64> {
    let mut short = 0;
    for (index, ask) in (0..).zip(request.amounts) {
        let pool = state.resources.rows.at(ask.resource)?;
        if pool.spec.kind == kind && ask.min > 0 && pool.free < ask.min as i64 {
            short |= bit(index);
        }
    }
    Ok(short)
}
