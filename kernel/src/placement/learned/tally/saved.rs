//! What recent jobs have asked for, in a snapshot.

use super::{SUM_MAX, Tally};
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::State;
use crate::{Error, Result};

impl Tally<'_> {
    pub fn save(&self, out: &mut Encoder<'_>) -> Result<()> {
        let is_known = |&kind: &u32| {
            self.demand.at(kind) != Ok(&0.0)
                || self.seen.at(kind) != Ok(&[0; 2])
                || self.fractions.at(kind) != Ok(&[0.0; _])
                || self.amounts.line(kind).is_ok_and(|line| line.iter().any(|&it| it != 0.0))
        };
        out.put(self.came).put(self.left);
        out.records((0..self.demand.len() as u32).filter(is_known), |out, kind| {
            out.put(kind).put(*self.demand.at(kind)?).put(*self.seen.at(kind)?);
            out.put(*self.fractions.at(kind)?).trimmed(self.amounts.line(kind)?.iter().copied());
            Ok(())
        })?;
        out.records(self.niches.iter(), |out, it| it.niche.save(out.put(it.demand).put(it.claim)))
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, state: &State<'_>) -> Result<()> {
        (self.came, self.left) = (input.up_to(SUM_MAX)?, input.up_to(SUM_MAX)?);
        input.records(|input| {
            let kind = input.take()?;
            *self.demand.at_mut(kind).or(Err(Error::UnknownResource))? = input.up_to(SUM_MAX)?;
            let fractions = self.fractions.at_mut(kind)?;
            (*self.seen.at_mut(kind)?, *fractions) = (input.take()?, input.take()?);
            let amounts = input.fill(self.amounts.line_mut(kind)?, Error::UnknownResource)?;
            ensure(fractions.iter().chain(&*amounts).all(|it| (0.0..=SUM_MAX).contains(it)))
        })?;
        input.list(|input| {
            self.niches.iter_mut().try_for_each(|entry| {
                input.list(|input| {
                    (entry.demand, entry.claim) = (input.up_to(SUM_MAX)?, input.up_to(SUM_MAX)?);
                    entry.niche.load(input, state)
                })
            })
        })
    }
}
