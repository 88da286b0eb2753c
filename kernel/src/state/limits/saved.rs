//! Limits in a snapshot, and then each group from its last place to its first.

use super::{LIMIT_GROUP_MAX, Limit, Measure};
use crate::Result;
use crate::snapshot::{Decoder, Encoder, ensure, enumerations, record};
use crate::state::State;
use crate::storage::{Link, Table};

enumerations!(Measure);
record!(Limit { key, measure, resource, max });

impl State<'_> {
    pub(in crate::state) fn save_limits(&self, out: &mut Encoder<'_>) -> Result<()> {
        let rows = &self.limits.rows;
        let named = |is_limit: bool| {
            rows.slots().filter(move |&slot| {
                rows.at(slot)
                    .is_ok_and(|row| row.is_named.is_set() && (row.limit == slot) == is_limit)
            })
        };
        let backwards = |first: u32| {
            let forwards = move || {
                core::iter::successors(Some(first), |&place| rows.at(place).ok()?.next.get())
            };
            (0..forwards().count()).rev().filter_map(move |steps| forwards().nth(steps))
        };
        out.put(self.limits.counted_from);
        rows.save(out, named(true).chain(named(false).flat_map(backwards)), |out, slot| {
            let row = rows.at(slot)?;
            match row.limit == slot {
                true => out.put(Some(row.spec())),
                false => out
                    .put(None::<Limit>)
                    .put(row.limit)
                    .put(row.is_exempt.is_set())
                    .put(row.is_named.is_set()),
            };
            Ok(())
        })
    }

    pub(in crate::state) fn load_limits(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        self.limits.counted_from = input.up_to(self.now)?;
        let mut next = Link::NONE;
        Table::load(
            self,
            |state| &mut state.limits.rows,
            input,
            |state, input| match input.take()? {
                Some(limit) => state.add_limit(&limit),
                None => state.load_place(input, &mut next),
            },
        )?;
        ensure(next.is_none())
    }

    fn load_place(&mut self, input: &mut Decoder<'_>, next: &mut Link) -> Result<u32> {
        let (limits, limit) = (&mut self.limits, input.take()?);
        ensure(limits.rows.is_live(limit) && limits.rows.at(limit)?.limit == limit)?;
        ensure(limits.places(*next).all(|other| other.limit != limit))?;
        ensure(limits.places(*next).count() < LIMIT_GROUP_MAX)?;
        let place = limits.add_place(limit, input.take()?, *next)?;
        let is_first = input.take()?;
        *next = if is_first { Link::NONE } else { Link::to(place) };
        if is_first { limits.name_group(place) } else { Ok(place) }
    }
}
