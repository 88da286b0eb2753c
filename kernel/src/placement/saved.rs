//! The score, the rules and what has been learned, in a snapshot.

use super::{Placer, Score};
use crate::Result;
use crate::preemption::{FairnessTest, Ranking, Rules};
use crate::snapshot::{Decoder, Encoder, enumerations, record};
use crate::state::State;

enumerations!(Score, Ranking, FairnessTest);
record!(Rules { ranking, test, improvement_min_percent, run_min_ticks, spare, retry, gangs_yield });

impl Placer<'_> {
    pub fn save(&self, out: &mut Encoder<'_>, state: &State<'_>) -> Result<()> {
        out.section(b"RULE", |out| Ok(_ = out.put(self.search.score).put(self.rules)))?;
        out.section(b"LERN", |out| self.search.scorer.learner.save(out, state))
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, state: &State<'_>) -> Result<()> {
        (self.search.score, self.rules) =
            input.section(b"RULE", |it| Ok((it.take()?, it.take()?)))?;
        input.section(b"LERN", |input| self.search.scorer.learner.load(input, state))
    }
}
