//! The partitions in a snapshot, each with its nodes and its mix.

use super::{LOOSE, Learner};
use crate::Result;
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::{State, TIME_MAX};

impl Learner<'_> {
    pub fn save(&self, out: &mut Encoder<'_>, state: &State<'_>) -> Result<()> {
        let mixes = (0u32..).zip(&self.mixes.0).filter(|(_, mix)| mix.nodes > 0);
        out.put(self.epoch).records(mixes, |out, (home, mix)| {
            out.put(home).all(state.nodes.rows.slots().filter(|&node| self.home_of(node) == home));
            mix.save(out)
        })
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, state: &State<'_>) -> Result<()> {
        let epoch = input.up_to(TIME_MAX)?;
        input.records(|input| {
            // Each partition was founded when all those before it had two nodes or more.
            let home = input.up_to(state.nodes.rows.end() / 2)?;
            ensure(home != LOOSE && self.mixes.at_mut(home)?.nodes == 0)?;
            let nodes = input.items::<u32>()?;
            ensure(nodes.len() >= 2)?;
            let departures = self.mixes.at_mut(home)?.load(input, state)?;
            for node in nodes {
                ensure(state.nodes.rows.is_live(node) && self.home_of(node) == LOOSE)?;
                self.rehome(state, node, home)?;
            }
            self.mixes.at_mut(home).map(|mix| mix.departures = departures)
        })?;
        self.epoch = epoch;
        Ok(())
    }
}
