//! Demand that only some devices can serve, such as that for one model of GPU.

mod saved;

use bytemuck::checked::try_cast_slice;
use bytemuck::{Pod, Zeroable};

use super::sample;
use crate::matching::{Basis, candidates, selects};
use crate::state::{MEMORY_ATTRIBUTE, Need, Selector, State};
use crate::{Error, Result};

/// The niches that are followed: those with the most demand.
pub(super) const NICHES: usize = 16;
/// A request with more selectors than this has no niche.
const SELECTORS_MAX: usize = 8;
/// The nodes that are looked at to estimate a niche's supply.
const SURVEY: usize = 512;

/// The devices of one type that pass some floors, on the nodes that pass some selectors.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Niche {
    selector_count: u64,
    /// The bits of each [`Selector`].
    selectors: [[u32; 4]; SELECTORS_MAX],
    pub need: Need,
}

/// A niche in the tally.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    pub niche: Niche,
    /// In thousandths of a device.
    pub demand: f64,
    /// Its demand and that of those it replaced, so that a newcomer has time to prove itself.
    pub claim: f64,
}

impl Niche {
    /// `None` if any device of the type would do.
    #[inline]
    pub fn of(need: &Need, selectors: &[Selector]) -> Option<Self> {
        let mut floors = need.floors;
        floors[MEMORY_ATTRIBUTE] = floors[MEMORY_ATTRIBUTE].max(need.memory);
        if selectors.is_empty() && floors.iter().all(|&floor| floor == 0) {
            return None;
        }
        let need = Need { floors, ..Need::new(need.resource, 1) };
        let mut niche = Self { selector_count: selectors.len() as u64, need, ..Self::zeroed() };
        niche
            .selectors
            .get_mut(..selectors.len())?
            .copy_from_slice(try_cast_slice(selectors).ok()?);
        Some(niche)
    }

    /// How many of a node's devices are in it.
    #[inline]
    pub fn supply_on(&self, state: &State<'_>, node: u32) -> Result<u32> {
        let selectors = self.selectors.get(..self.selector_count as usize).unwrap_or_default();
        if !selects(state, try_cast_slice(selectors).or(Err(Error::Internal))?, node)? {
            return Ok(0);
        }
        Ok(candidates(state.view(node), &self.need, Basis::Empty)?.count_ones())
    }

    /// The devices of its type for each one that is in it.
    pub fn rarity(&self, state: &State<'_>, nodes: &[u32]) -> Result<f64> {
        let (mut all, mut own) = (0, 0);
        for node in sample(nodes, SURVEY) {
            all += state.devices.of_type.at(self.need.resource, node)?.count_ones();
            own += self.supply_on(state, node)?;
        }
        Ok(f64::from(all) / f64::from(own.max(1)))
    }
}

/// Adds demand to a niche's entry. A new niche takes the place of the weakest.
pub(super) fn note(entries: &mut [Entry], niche: &Niche, demand: f64) {
    let place = entries.iter().position(|entry| entry.niche == *niche);
    let entry = match place {
        Some(place) => entries.get_mut(place),
        None => entries.iter_mut().min_by(|a, b| a.claim.total_cmp(&b.claim)),
    };
    if let Some(entry) = entry {
        let before = if place.is_some() { entry.demand } else { 0.0 };
        *entry = Entry { niche: *niche, demand: before + demand, claim: entry.claim + demand };
    }
}
