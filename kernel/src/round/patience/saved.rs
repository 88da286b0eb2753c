//! Searches for victims, and what each queue is owed, in a snapshot.

use bytemuck::Zeroable;

use super::{Debt, Patience, Searches};
use crate::Result;
use crate::snapshot::{Decoder, Encoder, record};
use crate::state::{State, TIME_MAX};

record!(Searches { visit, missed, again, time, changes });
record!(Debt { next_review, owed_since, starved_since, ..Debt::zeroed() });

impl Patience<'_> {
    pub fn save(&self, out: &mut Encoder<'_>, state: &State<'_>) -> Result<()> {
        let debts = state.queues.rows.slots().filter_map(|queue| self.debts.at(queue).ok());
        out.put(self.reviews).all(debts.copied());
        Ok(())
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, state: &State<'_>) -> Result<()> {
        self.reviews = input.up_to(TIME_MAX)?;
        input.list(|input| {
            for queue in state.queues.rows.slots() {
                *self.debts.at_mut(queue)? = input.take()?;
            }
            Ok(())
        })
    }
}
