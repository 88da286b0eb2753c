//! A table's ids in a snapshot: those of its rows, and those that it will give out next.

use core::iter::successors;

use bytemuck::Pod;

use super::{Id, Link, Table};
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::{Error, Result};

impl<T: Pod, I: Id> Table<'_, T, I> {
    pub fn slots(&self) -> impl Iterator<Item = u32> {
        self.ids().map(|id| id.parts().0)
    }

    /// Saves a record for each live slot, in any order, and then the free slots in theirs.
    #[inline]
    pub fn save(
        &self,
        out: &mut Encoder<'_>,
        live: impl Iterator<Item = u32>,
        mut write: impl FnMut(&mut Encoder<'_>, u32) -> Result<()>,
    ) -> Result<()> {
        out.records(live, |out, slot| write(out.put(slot).put(*self.generations.at(slot)?), slot))?;
        let free = successors(self.first_free.get(), |&slot| {
            let next = bytemuck::bytes_of(self.rows.get(slot as usize)?).first_chunk::<4>()?;
            bytemuck::cast::<_, Link>(*next).get()
        });
        out.records(free, |out, slot| {
            self.generations.at(slot).map(|&own| _ = out.put(slot).put(own))
        })
    }

    /// Loads the table that `table_of` picks, which is empty. For each record, `add` must insert
    /// a row in the usual way and return its slot. The row gets the id that it had.
    #[inline]
    pub fn load<O>(
        owner: &mut O,
        table_of: impl Fn(&mut O) -> &mut Self,
        input: &mut Decoder<'_>,
        mut add: impl FnMut(&mut O, &mut Decoder<'_>) -> Result<u32>,
    ) -> Result<()> {
        let slots_max = input.bytes_left();
        input.records(|input| {
            let table = table_of(owner);
            let (slot, generation) = table.take_unused(input, slots_max)?;
            ensure(generation % 2 == 1)?;
            *table.generations.at_mut(slot)? = generation - 1;
            table.first_free = Link::to(slot);
            ensure(add(owner, input)? == slot && table_of(owner).is_live(slot))
        })?;
        table_of(owner).load_free(input, slots_max)
    }

    /// A slot that no record has named yet, with its generation.
    #[inline]
    fn take_unused(&mut self, input: &mut Decoder<'_>, slots_max: usize) -> Result<(u32, u32)> {
        let (slot, generation): (u32, u32) = (input.take()?, input.take()?);
        ensure((slot as usize) < slots_max)?;
        let known = *self.generations.get(slot as usize).ok_or(I::FULL)?;
        ensure(known == 0 && *self.next_free(slot)? == [0; 4]).map(|()| (slot, generation))
    }

    fn load_free(&mut self, input: &mut Decoder<'_>, slots_max: usize) -> Result<()> {
        let (mut last, mut count) = (None, self.len);
        input.records(|input| {
            let (slot, generation) = self.take_unused(input, slots_max)?;
            ensure(generation % 2 == 0)?;
            *self.generations.at_mut(slot)? = generation;
            // The last slot points at itself for now, which marks it as named.
            *self.next_free(slot)? = bytemuck::cast(Link::to(slot));
            match last.replace(slot) {
                Some(last) => *self.next_free(last)? = bytemuck::cast(Link::to(slot)),
                None => self.first_free = Link::to(slot),
            }
            (self.end, count) = (self.end.max(slot + 1), count + 1);
            Ok(())
        })?;
        last.map_or(Ok::<_, Error>(()), |last| self.next_free(last).map(|next| *next = [0; 4]))?;
        ensure(count == self.end)
    }
}
