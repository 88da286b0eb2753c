//! What one partition has learned, in a snapshot. Floats are saved bit for bit.

use super::Mix;
use crate::placement::learned::snapshot::Pressure;
use crate::placement::learned::tally::SUM_MAX;
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::{State, TIME_MAX, WHOLE};
use crate::{Error, Result};

impl Mix<'_> {
    pub(in crate::placement::learned) fn save(&self, out: &mut Encoder<'_>) -> Result<()> {
        let seen = &self.snapshot;
        out.put(self.jobs).put(self.serial).put(self.next_review).put(self.unpriced);
        out.put(seen.turns_over).trimmed(self.largest.iter().copied());
        let is_known = |&kind: &u32| {
            self.prices.at(kind).is_ok_and(|prices| *prices != [0.0; _])
                || seen.worth.at(kind).is_ok_and(|worth| *worth != [0; _])
                || seen.appetites.line(kind).is_ok_and(|line| line.iter().any(|&it| it != 0.0))
        };
        out.records((0..self.prices.len() as u32).filter(is_known), |out, kind| {
            out.put(kind).put(*self.prices.at(kind)?).put(*seen.worth.at(kind)?);
            out.trimmed(seen.appetites.line(kind)?.iter().copied());
            Ok(())
        })?;
        out.records(seen.pressures.iter(), |out, it| it.niche.save(out.put(it.level)))?;
        out.list(|out| self.tally.save(out))?;
        out.put(self.departures);
        Ok(())
    }

    /// Returns its count of departures, which adding its nodes would change.
    pub(in crate::placement::learned) fn load(
        &mut self,
        input: &mut Decoder<'_>,
        state: &State<'_>,
    ) -> Result<u32> {
        let (seen, resources) = (&mut self.snapshot, &state.resources.rows);
        (self.jobs, self.serial, self.next_review) =
            (input.up_to(TIME_MAX)?, input.take()?, input.take()?);
        (self.unpriced, seen.turns_over) =
            (input.take::<u32>()?.min(resources.len() as u32), input.take()?);
        let largest = input.fill(&mut self.largest, Error::UnknownResource)?;
        ensure(
            largest.iter().zip(resources.iter()).all(|(own, all)| (0..=all.largest).contains(own)),
        )?;
        input.records(|input| {
            let kind = input.take()?;
            let prices = self.prices.at_mut(kind).or(Err(Error::UnknownResource))?;
            let worth = seen.worth.at_mut(kind)?;
            (*prices, *worth) = (input.take()?, input.take()?);
            ensure(worth.is_sorted() && worth.iter().all(|&worth| u32::from(worth) <= WHOLE))?;
            let appetites = input.fill(seen.appetites.line_mut(kind)?, Error::UnknownResource)?;
            ensure(prices.iter().chain(&*appetites).all(|it| (0.0..=SUM_MAX).contains(it)))
        })?;
        input.list(|input| {
            seen.pressures.iter_mut().try_for_each(|Pressure { niche, level }| {
                input.list(|input| {
                    input
                        .up_to(SUM_MAX)
                        .map(|own| *level = own)
                        .and_then(|()| niche.load(input, state))
                })
            })
        })?;
        input.list(|input| self.tally.load(input, state))?;
        input.take()
    }
}
