//! Writing a snapshot through the caller's sink.

use super::{BYTES, CLOSE, CRC, CrcTable, Field, MAGIC, OPEN, SNAPSHOT_VERSION, Tag, WIDE, add_to};
use crate::Result;

const PIECE_BYTES: usize = if usize::BITS == 64 { 8192 } else { 256 };

pub(crate) struct Encoder<'s> {
    sink: &'s mut dyn FnMut(&[u8]) -> Result<()>,
    /// The sink's first error, after which it gets no more.
    outcome: Result<()>,
    digest: crc::Digest<'static, u32, CrcTable>,
    flushed: u64,
    len: usize,
    piece: [u8; PIECE_BYTES],
}

impl<'s> Encoder<'s> {
    /// Writes a whole snapshot around some sections.
    pub fn seal(
        sink: &'s mut dyn FnMut(&[u8]) -> Result<()>,
        sections: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let digest = CRC.digest();
        let out = &mut Self { sink, outcome: Ok(()), digest, flushed: 0, len: 0, piece: [0; _] };
        out.raw(&MAGIC);
        out.raw(&SNAPSHOT_VERSION.to_le_bytes());
        out.list(sections)?;
        out.raw(&(out.flushed + out.len as u64).to_le_bytes());
        out.flush();
        out.raw(&out.digest.clone().finalize().to_le_bytes());
        out.flush();
        out.outcome
    }

    #[inline(never)]
    fn flush(&mut self) {
        let piece = self.piece.get(..core::mem::take(&mut self.len)).unwrap_or_default();
        add_to(&mut self.digest, piece);
        self.flushed += piece.len() as u64;
        self.outcome = self.outcome.and_then(|()| (self.sink)(piece));
    }

    /// Keeps the first `len` of some bytes.
    #[inline]
    fn push<const N: usize>(&mut self, bytes: [u8; N], len: usize) {
        if self.len > PIECE_BYTES - N {
            self.flush();
        }
        if let Some(room) = self.piece.get_mut(self.len..).and_then(<[u8]>::first_chunk_mut) {
            (*room, self.len) = (bytes, self.len + len);
        }
    }

    fn raw(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.push([byte], 1));
    }

    #[inline]
    pub(super) fn number(&mut self, number: u64) {
        if number < WIDE.into() { self.push([number as u8], 1) } else { self.wide_number(number) }
    }

    #[inline(never)]
    fn wide_number(&mut self, number: u64) {
        let len = 8 - number.leading_zeros() as u8 / 8;
        self.push([WIDE - 1 + len], 1);
        self.push(number.to_le_bytes(), len.into());
    }

    #[inline]
    pub fn put<T: Field>(&mut self, field: T) -> &mut Self {
        field.put(self);
        self
    }

    /// `bytes` must have `len` of them.
    pub fn bytes(&mut self, len: usize, bytes: impl Iterator<Item = u8>) {
        self.push([BYTES], 1);
        self.number(len as u64);
        bytes.for_each(|byte| self.push([byte], 1));
    }

    #[inline]
    fn enclose<T>(&mut self, items: impl FnOnce(&mut Self) -> T) -> T {
        self.push([OPEN], 1);
        let outcome = items(self);
        self.push([CLOSE], 1);
        outcome
    }

    /// A list whose items need not be looked up.
    #[inline]
    pub fn fields(&mut self, items: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.enclose(|out| _ = items(out));
        self
    }

    #[inline]
    pub fn list(&mut self, items: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.enclose(items).and(self.outcome)
    }

    pub fn all<T: Field>(&mut self, items: impl IntoIterator<Item = T>) -> &mut Self {
        self.fields(|out| items.into_iter().fold(out, Self::put))
    }

    /// A list without the zeros at its end, which therefore loads into a narrower table.
    pub fn trimmed<T: Field + Default + PartialEq>(
        &mut self,
        items: impl DoubleEndedIterator<Item = T> + ExactSizeIterator + Clone,
    ) -> &mut Self {
        let len = items.clone().rposition(|item| item != T::default()).map_or(0, |last| last + 1);
        self.all(items.take(len))
    }

    /// A list with a list for each item.
    #[inline]
    pub fn records<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.list(|out| items.into_iter().try_for_each(|item| out.list(|out| write(out, item))))
    }

    pub fn section(&mut self, tag: Tag, items: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.list(|out| items(out.put(u32::from_le_bytes(*tag))))
    }
}
