//! Requests in a snapshot. Each comes after those that it is made of.

use bytemuck::checked::{try_cast, try_cast_slice};
use bytemuck::{CheckedBitPattern, NoUninit};

use super::{Form, Identity, Lengths, Part, Unpacker};
use crate::snapshot::{Decoder, Encoder, Field, ensure};
use crate::state::{
    Alternative, Ask, Gang, Member, Need, Request, Selector, State, TIME_MAX, Taint,
};
use crate::storage::{Cursor, Table};
use crate::{Error, Result};

/// Reads a list into the start of some room, and leaves the rest of the room.
fn lay_out<'r, T: Field + NoUninit + CheckedBitPattern>(
    input: &mut Decoder<'_>,
    room: &mut &'r mut [u8],
) -> Result<&'r [T]> {
    let mut len = 0;
    input.each(|input| {
        let place = room.get_mut(len..).and_then(|rest| rest.get_mut(..size_of::<T>()));
        place
            .ok_or(Error::RequestTooLarge)?
            .copy_from_slice(bytemuck::bytes_of(&input.take::<T>()?));
        len += size_of::<T>();
        Ok(())
    })?;
    try_cast_slice(room.split_off_mut(..len).ok_or(Error::Internal)?).or(Err(Error::Internal))
}

impl State<'_> {
    pub(in crate::state) fn save_requests(&self, out: &mut Encoder<'_>) -> Result<()> {
        let rows = &self.requests.rows;
        let of_form = |form| {
            rows.slots().filter(move |&slot| rows.at(slot).is_ok_and(|it| it.identity.form == form))
        };
        let slots = [Form::PLAIN, Form::CHOICE, Form::GANG].into_iter().flat_map(of_form);
        rows.save(out, slots, |out, request| {
            let row = rows.at(request)?;
            out.put(row.host_holds).put(row.identity.form.0);
            match row.identity.form {
                Form::PLAIN => {
                    self.save_plain(out, Cursor::start(row.chain))?;
                    out.put(self.is_exclusive(request)?).put(self.align_of(request)?);
                    Ok(())
                }
                _ => self.save_parts(out, request, row.identity),
            }
        })
    }

    fn save_plain(&self, out: &mut Encoder<'_>, mut cursor: Cursor) -> Result<()> {
        let cursor = &mut cursor;
        let [amounts, needs, selectors, tolerations, text, _]: Lengths =
            bytemuck::cast(self.chains.read::<3>(cursor)?);
        self.save_rows::<Ask, { size_of::<Ask>() / 8 }>(out, cursor, amounts)?;
        self.save_rows::<Need, { size_of::<Need>() / 8 }>(out, cursor, needs)?;
        self.save_rows::<Selector, { size_of::<Selector>() / 8 }>(out, cursor, selectors)?;
        self.save_rows::<Taint, { size_of::<Taint>() / 8 }>(out, cursor, tolerations)?;
        let words = core::iter::repeat_with(|| self.chains.read(cursor).unwrap_or([0]));
        out.bytes(text as usize, words.flat_map(|[word]| word.to_ne_bytes()).take(text as usize));
        Ok(())
    }

    fn save_rows<T: Field + CheckedBitPattern, const WORDS: usize>(
        &self,
        out: &mut Encoder<'_>,
        cursor: &mut Cursor,
        count: u32,
    ) -> Result<()> {
        out.list(|out| {
            (0..count).try_for_each(|_| {
                out.put::<T>(
                    try_cast(self.chains.read::<WORDS>(cursor)?).or(Err(Error::Internal))?,
                );
                Ok(())
            })
        })
    }

    fn save_parts(&self, out: &mut Encoder<'_>, request: u32, identity: Identity) -> Result<()> {
        let mut parts = self.parts(request, identity.form)?;
        out.list(|out| {
            while let Some(Part { request, count, speed }) = parts.next(self)? {
                let request = self.requests.rows.id(request)?;
                match identity.form {
                    Form::GANG => out.put(Member { request, count }),
                    _ => out.put(Alternative { request, speed }),
                };
            }
            Ok(())
        })?;
        if identity.form == Form::GANG {
            out.put(identity.uniform_label.get()).put(identity.one_per_node.is_set());
            out.put(identity.once.get());
            out.put(self.levels.describe(&identity.closeness));
        }
        Ok(())
    }

    pub(in crate::state) fn load_requests(
        &mut self,
        input: &mut Decoder<'_>,
        unpacker: &mut Unpacker<'_>,
        bytes_max: usize,
    ) -> Result<()> {
        Table::load(
            self,
            |state| &mut state.requests.rows,
            input,
            |state, input| {
                let host_holds = input.up_to(TIME_MAX)?;
                let request = match Form(input.take()?) {
                    Form::PLAIN => state.load_plain(input, unpacker, bytes_max),
                    Form::CHOICE => state.add_alternatives(input.items()?),
                    Form::GANG => state.load_gang(input),
                    _ => Err(Error::SnapshotInconsistent),
                }?;
                state.requests.rows.at_mut(request)?.host_holds = host_holds;
                Ok(request)
            },
        )
    }

    fn load_plain(
        &mut self,
        input: &mut Decoder<'_>,
        unpacker: &mut Unpacker<'_>,
        bytes_max: usize,
    ) -> Result<u32> {
        let room = &mut bytemuck::try_cast_slice_mut(&mut unpacker.words).unwrap_or_default();
        let request = Request {
            amounts: lay_out(input, room)?,
            needs: lay_out(input, room)?,
            selectors: lay_out(input, room)?,
            tolerations: lay_out(input, room)?,
            text: input.bytes()?,
            exclusive: input.take()?,
            align: input.take()?,
        };
        self.add_request(&request, bytes_max)
    }

    fn load_gang(&mut self, input: &mut Decoder<'_>) -> Result<u32> {
        let members = input.items::<Member>()?;
        let gang = Gang {
            members: &[],
            uniform_label: input.take()?,
            one_per_node: input.take()?,
            once: input
                .take::<Option<u32>>()?
                .map(|slot| self.requests.rows.id(slot))
                .transpose()?,
            topology: input.take()?,
        };
        self.add_gang_of(members, &gang)
    }

    pub(in crate::state) fn check_requests_are_held(&self) -> Result<()> {
        self.requests.rows.slots().try_for_each(|slot| {
            let row = self.requests.rows.at(slot)?;
            ensure(row.host_holds > 0 || row.inner_holds > 0)
        })
    }
}
