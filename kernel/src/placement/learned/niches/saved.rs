//! A niche in a snapshot. A blank one takes no fields.

use bytemuck::Zeroable;
use bytemuck::checked::try_cast_slice;

use super::{Niche, SELECTORS_MAX};
use crate::snapshot::{Decoder, Encoder};
use crate::state::{Need, Request, Selector, State};
use crate::{Error, Result};

impl Niche {
    pub fn save(&self, out: &mut Encoder<'_>) -> Result<()> {
        out.list(|out| {
            if *self != Self::zeroed() {
                let own = self.selectors.get(..self.selector_count as usize).unwrap_or_default();
                let own: &[Selector] = try_cast_slice(own).or(Err(Error::Internal))?;
                out.put(self.need).all(own.iter().copied());
            }
            Ok(())
        })
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, state: &State<'_>) -> Result<()> {
        input.list(|input| {
            if !input.is_at_end() {
                let (need, room): (Need, _) =
                    (input.take()?, &mut [Selector::default(); SELECTORS_MAX]);
                let selectors = input.fill(room, Error::SnapshotInconsistent)?;
                state.check_request(&Request {
                    needs: &[need],
                    selectors,
                    ..Request::default()
                })?;
                *self = Self::of(&need, selectors).ok_or(Error::SnapshotInconsistent)?;
            }
            Ok(())
        })
    }
}
