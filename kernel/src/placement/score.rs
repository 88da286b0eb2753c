//! How good a node is for a request that fits it.

use bytemuck::{Pod, Zeroable};

use super::learned::{Appraiser, LENSES, Learner, LeastLoss};
use super::search::Query;
use crate::matching::{
    Assignment, Extent, Fit, SCATTER_BITS, fit_within, for_each_grant, granted_on,
};
use crate::state::{BLOCK, Capacity, Request, ResourceKind, State};
use crate::storage::{Column, tables};
use crate::{Error, Result};

/// How a node is chosen among those that fit. Each first takes the nodes that come nearest to the
/// preferred amounts, then those that open the fewest machine pools, then for an aligned request those
/// with the fewest link groups and zones, and last the lowest key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Score {
    /// The node that loses the least of what jobs like the recent ones could use. It learns from
    /// the jobs that are committed, adopted or submitted while it is chosen.
    #[default]
    Learned,
    /// The node with the least left afterwards.
    BestFit,
    /// The node with the lowest key.
    FirstFit,
    /// The node with the most left afterwards.
    Spread,
}

/// A node's place in the order of choice. Lower is better, field by field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rank {
    pub shortfall: u64,
    pub score: i64,
    pub key: u64,
    pub node: u64,
}

impl Rank {
    pub(super) const NONE: Self =
        Self { shortfall: u64::MAX, score: i64::MAX, key: u64::MAX, node: u64::MAX };

    pub fn node(&self) -> Option<u32> {
        self.node.try_into().ok()
    }
}

/// In a score, all that the largest node has of one resource.
pub(super) const LARGEST: i64 = 1 << 50;

/// What the ranks by one partition's mix depend on, apart from the nodes.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
struct Sources {
    /// The revision of its snapshot.
    revision: u64,
    /// The epoch of the whole cluster's scales, if those are used; otherwise 0.
    scales_epoch: u64,
}

tables! {
    pub(crate) struct Scorer<'a>(capacity: &Capacity) {
        /// For each resource, [`LARGEST`] over the most that any node has had; 0 for a pool.
        scales: Column<'a, i64> = capacity.resources,
        pub learner: Learner<'a> = capacity,
        appraiser: Appraiser<'a> = capacity,
        ;
        /// For each partition and then for the other scores, its latest sources and their epoch.
        epochs: [(Sources, u64); LENSES + 1],
        epoch_count: u64,
        /// The epoch that the scales and the appraiser are set for.
        epoch: u64,
    }
}

/// The sum over resources of what is free on a node, each as a part of the largest node's.
#[inline(always)]
pub(super) fn free_part(state: &State<'_>, scales: &[i64], node: u32) -> Result<i64> {
    let mut sum = 0;
    for (resource, scale) in (0..).zip(scales) {
        sum += state.nodes.free(resource, node)?.max(0) * scale;
    }
    Ok(sum)
}

/// What is missing of a preferred amount, as a part of it with 32 fractional bits.
#[inline(always)]
fn missing(received: u64, preferred: u64) -> u64 {
    let missing = u128::from(preferred.saturating_sub(received));
    if missing == 0 { 0 } else { (missing << 32).div_ceil(preferred.max(1).into()) as u64 }
}

/// How far a fit is from the preferred amounts, and below that how many machine pools it opens.
#[inline(always)]
fn shortfall(
    state: &State<'_>,
    node: u32,
    request: &Request<'_>,
    fit: &Fit,
    extent: Extent,
) -> Result<u64> {
    let (mut short, mut opened) = (0, 0);
    for ask in request.amounts {
        match state.resources.kind(ask.resource)? {
            ResourceKind::AMOUNT if extent == Extent::Preferred => {
                short += missing(granted_on(state, node, ask, (fit, extent))?, ask.preferred)
            }
            ResourceKind::MACHINE_POOL if ask.min.max(ask.preferred) > 0 => {
                opened += u64::from(state.nodes.free(ask.resource, node)? == 0)
            }
            _ => {}
        }
    }
    for (need, slots) in
        request.needs.iter().zip(fit.devices).filter(|_| extent == Extent::Preferred)
    {
        short += missing(slots.count_ones().into(), need.preferred.into());
    }
    Ok(short << 8 | opened)
}

impl Scorer<'_> {
    /// Call before a search among several nodes. Ranks with one epoch differ only if their nodes do.
    #[inline]
    pub fn refresh(&mut self, state: &State<'_>, score: Score) -> Result<u64> {
        if score == Score::FirstFit {
            return Ok(0);
        }
        let (mix, is_learned) = (self.learner.mix(), score == Score::Learned);
        let cluster_wide = || state.resources.rows.iter().map(|row| &row.largest);
        // A partition goes by its own nodes' sizes, unless the plan may use others that are larger.
        let is_own = is_learned
            && (self.learner.is_at_home || cluster_wide().zip(&*mix.largest).all(|(a, b)| a == b));
        let lens = if is_learned { self.learner.focus } else { LENSES as u32 };
        let sources = Sources {
            revision: if is_learned { mix.snapshot.revision } else { 0 },
            scales_epoch: if is_own { 0 } else { state.resources.scales_epoch + 1 },
        };
        let (known, epoch) = self.epochs.get_mut(lens as usize).ok_or(Error::Internal)?;
        if *epoch == 0 || *known != sources {
            self.epoch_count += 1;
            (*known, *epoch) = (sources, self.epoch_count);
            if is_learned {
                self.appraiser.forget(lens)?;
            }
        }
        if core::mem::replace(&mut self.epoch, *epoch) != *epoch {
            for ((scale, &own), &any) in
                self.scales.iter_mut().zip(&*mix.largest).zip(cluster_wide())
            {
                *scale = LARGEST.checked_div(if is_own { own } else { any }).unwrap_or(0);
            }
            if is_learned {
                self.appraiser.turn_to(state, (&mix.snapshot, &self.scales), (lens, *epoch))?;
            }
        }
        Ok(self.epoch)
    }

    /// How a score chooses among shared devices.
    #[inline(always)]
    pub fn device_choice(&self, score: Score) -> LeastLoss<'_> {
        if score == Score::Learned {
            self.learner.mix().snapshot.device_choice()
        } else {
            LeastLoss::default()
        }
    }

    /// Call before the floors of a query are asked for.
    #[inline(always)]
    pub(super) fn aim(&mut self, state: &State<'_>, query: Query<'_>) -> Result<()> {
        match query.score {
            Score::Learned => {
                self.appraiser.aim(state, &self.learner.mix().snapshot, query.slot, query.request)
            }
            _ => Ok(()),
        }
    }

    /// Whether a node could rank as well as `rival`.
    #[inline(always)]
    pub(super) fn might_match(
        &mut self,
        state: &State<'_>,
        node: u32,
        score: Score,
        rival: &Rank,
    ) -> Result<bool> {
        let lens = (&self.learner.mix().snapshot, &*self.scales);
        let floor = match score {
            // The scales may not suit it.
            Score::Learned if self.learner.is_foreign(node) => None,
            Score::Learned => self.appraiser.floor(state, lens, node, rival.score)?,
            Score::FirstFit => Some((0, *state.nodes.keys.at(node)?)),
            Score::BestFit | Score::Spread => return Ok(true),
        };
        Ok(floor.is_some_and(|floor| rival.shortfall > 0 || floor <= (rival.score, rival.key)))
    }

    /// A rank in the block that none of these nodes beats by the learned score. It is rough if its
    /// score is above `bar`.
    #[inline(always)]
    pub(super) fn floor(&mut self, state: &State<'_>, nodes: (u32, u64), bar: i64) -> Result<Rank> {
        let lens = (&self.learner.mix().snapshot, &*self.scales);
        let (score, key) = self.appraiser.lowest_floor(state, lens, nodes, bar)?;
        Ok(Rank { shortfall: 0, score, key, node: (nodes.0 * BLOCK).into() })
    }

    /// The rank of a node that passed the filter; [`Rank::NONE`] if its devices do not serve. A
    /// request that `is_exact` has no preferred amounts and no machine pool.
    #[inline(always)]
    pub(super) fn rank(
        &mut self,
        state: &State<'_>,
        node: u32,
        Query { request, score, extent, .. }: Query<'_>,
        is_exact: bool,
    ) -> Result<Rank> {
        let (mix, choice) = (&self.learner.mix().snapshot, &self.device_choice(score));
        let found = fit_within(state, node, request, (extent, u64::MAX), choice)?;
        let Some(found) = &found else { return Ok(Rank::NONE) };
        let fit = (&found.devices, extent);
        let score = match score {
            Score::Learned => {
                self.appraiser.cost(state, (mix, &self.scales), node, request, fit)?
            }
            Score::FirstFit => 0,
            Score::BestFit => self.left_after(state, node, request, fit)?,
            Score::Spread => -self.left_after(state, node, request, fit)?,
        };
        let shortfall = if is_exact { 0 } else { shortfall(state, node, request, found, extent)? };
        let shortfall = shortfall << SCATTER_BITS | u64::from(found.scatter);
        Ok(Rank { shortfall, score, key: *state.nodes.keys.at(node)?, node: node.into() })
    }

    /// As [`free_part`], once a request has been placed.
    #[inline(always)]
    fn left_after(
        &self,
        state: &State<'_>,
        node: u32,
        request: &Request<'_>,
        (devices, extent): (&Assignment, Extent),
    ) -> Result<i64> {
        let mut left = free_part(state, &self.scales, node)?;
        for_each_grant(state.view(node), request, (devices, extent), |grant| {
            left -= grant.amount as i64 * self.scales.at(grant.resource)?;
            Ok(())
        })?;
        Ok(left)
    }
}
