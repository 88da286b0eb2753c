//! What recent jobs have asked for.

mod saved;

use super::fractions::{Counts, cell_of};
use super::niches::{Entry, NICHES, Niche, note};
use super::{PLAIN, kinds, learns, sample};
use crate::state::{Capacity, Need, Request, ResourceKind, State, WHOLE, column};
use crate::storage::{Column, Grid, ones, tables};
use crate::{Error, Result};

/// The nodes that are looked at to find the usual memory of a device.
const SURVEY: usize = 256;

/// A sum that has faded below this is dropped.
const FORGOTTEN: f64 = 1e-6;
/// No sum comes near this, and those that are below it can be added and multiplied safely.
pub(super) const SUM_MAX: f64 = 1e100;

/// The memory of the shareable devices of one type that a survey saw.
type Seen = [u64; 2];

tables! {
    pub(super) struct Tally<'a>(capacity: &Capacity) {
        /// For each device type its thousandths, and for plain jobs their number.
        pub demand: Column<'a, f64> = kinds(capacity),
        /// For each kind, what its jobs asked of each amount.
        pub amounts: Grid<'a, f64> = (kinds(capacity), capacity.resources),
        pub fractions: Column<'a, Counts> = kinds(capacity),
        pub niches: Column<'a, Entry> = if learns(capacity) { NICHES } else { 0 },
        seen: Column<'a, Seen> = kinds(capacity),
        ;
        /// The members that have come, and those that have left their nodes.
        came: f64,
        left: f64,
    }
}

impl Tally<'_> {
    /// Counts the minimums of some like members.
    #[inline]
    pub fn add(&mut self, state: &State<'_>, request: &Request<'_>, members: f64) -> Result<()> {
        self.came += members;
        let needs = || request.needs.iter().filter(|need| need.min > 0);
        for (index, need) in needs().enumerate() {
            let (kind, share) = (column(need.resource), self.usual_share(need)?);
            let devices = f64::from(need.min) * members;
            let count = self.fractions.at_mut(kind)?.get_mut(cell_of(share).max(1));
            *count.ok_or(Error::Internal)? += devices;
            *self.demand.at_mut(kind)? += devices * f64::from(share);
            if let Some(niche) = Niche::of(need, request.selectors) {
                note(&mut self.niches, &niche, devices * f64::from(share));
            }
            if needs().take(index).all(|earlier| earlier.resource != need.resource) {
                self.add_amounts(state, kind, request, members)?;
            }
        }
        if needs().next().is_none() {
            *self.demand.at_mut(PLAIN)? += members;
            self.add_amounts(state, PLAIN, request, members)?;
        }
        Ok(())
    }

    #[inline]
    fn add_amounts(
        &mut self,
        state: &State<'_>,
        kind: u32,
        request: &Request<'_>,
        members: f64,
    ) -> Result<()> {
        for ask in request.amounts {
            if state.resources.kind(ask.resource)? == ResourceKind::AMOUNT {
                *self.amounts.at_mut(kind, ask.resource)? += ask.min as f64 * members;
            }
        }
        Ok(())
    }

    /// The thousandths that a need takes of a device with the mean memory.
    #[inline]
    fn usual_share(&self, need: &Need) -> Result<u32> {
        if need.memory == 0 {
            return Ok(need.least_share());
        }
        let [devices, memory] = *self.seen.at(column(need.resource))?;
        let share = (need.memory * u64::from(WHOLE)).checked_div(memory / devices.max(1));
        Ok(share.map_or(WHOLE, |share| share.min(WHOLE.into()).max(1) as u32))
    }

    /// Takes in what only the nodes can tell, with the members that have left them since last time.
    pub fn survey(&mut self, state: &State<'_>, nodes: &[u32], departures: u32) -> Result<()> {
        self.left += f64::from(departures);
        self.seen.fill([0; 2]);
        for node in sample(nodes, SURVEY) {
            for slot in ones(state.devices.sets.at(node)?.shareable) {
                let kind = column(state.devices.rows.at(node, slot)?.resource());
                let [devices, memory] = self.seen.at_mut(kind)?;
                *devices += 1;
                *memory += state.devices.memory(node, slot);
            }
        }
        Ok(())
    }

    /// Whether jobs come and go, rather than only fill the cluster: one in four has ended.
    pub fn turns_over(&self) -> bool {
        4.0 * self.left > self.came
    }

    /// Makes all that has been counted weigh less.
    pub fn fade(&mut self, factor: f64) -> Result<()> {
        let fade = |sum: &mut f64| *sum = if sum.abs() < FORGOTTEN { 0.0 } else { *sum * factor };
        for (kind, demand) in (0..).zip(self.demand.iter_mut()) {
            if *demand > 0.0 {
                fade(demand);
                self.amounts.line_mut(kind)?.iter_mut().for_each(fade);
                self.fractions.at_mut(kind)?.iter_mut().for_each(fade);
            }
        }
        self.niches
            .iter_mut()
            .flat_map(|entry| [&mut entry.demand, &mut entry.claim])
            .for_each(fade);
        [&mut self.came, &mut self.left].into_iter().for_each(fade);
        Ok(())
    }
}
