//! Reading a snapshot. What is missing at the end of a list reads as 0, or as empty, and so does a
//! missing section. That is how a release reads the snapshots of those before it.

use super::{BYTES, CLOSE, CRC, Field, MAGIC, OPEN, SNAPSHOT_VERSION, Tag, WIDE, add_to, ensure};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Decoder<'s> {
    rest: &'s [u8],
}

impl<'s> Decoder<'s> {
    const EMPTY: &'static [u8] = &[OPEN, CLOSE];

    /// Checks a whole snapshot's version, length and checksum, and stands before its first section.
    pub fn unseal(snapshot: &'s [u8]) -> Result<Self> {
        if snapshot.iter().zip(MAGIC).any(|(&own, magic)| own != magic) {
            return Err(Error::NotASnapshot);
        }
        let after_magic = snapshot.get(MAGIC.len()..).unwrap_or_default();
        let (version, _) = after_magic.split_first_chunk().ok_or(Error::SnapshotCut)?;
        if u32::from_le_bytes(*version) > SNAPSHOT_VERSION {
            return Err(Error::SnapshotNewer);
        }
        let (summed, checksum) = snapshot.split_last_chunk().ok_or(Error::SnapshotCut)?;
        let (counted, len) = summed.split_last_chunk().ok_or(Error::SnapshotCut)?;
        if u64::from_le_bytes(*len) != counted.len() as u64 {
            return Err(Error::SnapshotCut);
        }
        let mut digest = CRC.digest();
        add_to(&mut digest, summed);
        if digest.finalize() != u32::from_le_bytes(*checksum) {
            return Err(Error::SnapshotDamaged);
        }
        let mut input =
            Self { rest: counted.get(MAGIC.len() + version.len()..).unwrap_or_default() };
        ensure(*version != [0; 4])?;
        input.expect(OPEN).map(|()| input)
    }

    /// Checks that the last section has been read.
    pub fn finish(self) -> Result<()> {
        ensure(self.rest == [CLOSE])
    }

    /// No list that is still to be read has more items.
    pub fn bytes_left(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<()> {
        ensure(self.rest.split_off_first() == Some(&byte))
    }

    #[inline]
    pub fn is_at_end(&self) -> bool {
        self.rest.first() == Some(&CLOSE)
    }

    #[inline]
    pub(super) fn number(&mut self) -> Result<u64> {
        match *self.rest {
            [small @ ..WIDE, ref rest @ ..] => {
                self.rest = rest;
                Ok(small.into())
            }
            _ => self.wide_number(),
        }
    }

    #[inline(never)]
    fn wide_number(&mut self) -> Result<u64> {
        match *self.rest {
            [CLOSE, ..] => Ok(0),
            [first, ref rest @ ..] if (WIDE..WIDE + 8).contains(&first) => {
                let own = rest.split_at_checked(usize::from(first - WIDE) + 1);
                let (own, rest) = own.ok_or(Error::SnapshotInconsistent)?;
                self.rest = rest;
                Ok(own.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
            }
            _ => Err(Error::SnapshotInconsistent),
        }
    }

    #[inline]
    pub fn take<T: Field>(&mut self) -> Result<T> {
        T::take(self)
    }

    #[inline]
    pub fn up_to<T: Field + PartialOrd + Default>(&mut self, most: T) -> Result<T> {
        let own = self.take()?;
        ensure(T::default() <= own && own <= most).map(|()| own)
    }

    pub fn bytes(&mut self) -> Result<&'s [u8]> {
        if self.is_at_end() {
            return Ok(&[]);
        }
        self.expect(BYTES)?;
        let len: usize = self.take()?;
        self.rest.split_off(..len).ok_or(Error::SnapshotInconsistent)
    }

    #[inline]
    pub fn list<T>(&mut self, items: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut missing = Self { rest: Self::EMPTY };
        let input = if self.is_at_end() { &mut missing } else { self };
        input.expect(OPEN)?;
        let outcome = items(input)?;
        input.expect(CLOSE).map(|()| outcome)
    }

    /// Reads a list of like items. `read` must take something each time.
    #[inline]
    pub fn each(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.list(|input| {
            while !input.is_at_end() {
                read(input)?;
            }
            Ok(())
        })
    }

    #[inline]
    pub fn records(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.each(|input| input.list(&mut read))
    }

    /// Reads a list into the start of some cells, or fails with `full` if those are too few.
    pub fn fill<'c, T: Field>(&mut self, cells: &'c mut [T], full: Error) -> Result<&'c mut [T]> {
        let mut len = 0;
        self.each(|input| {
            *cells.get_mut(len).ok_or(full)? = input.take()?;
            len += 1;
            Ok(())
        })?;
        cells.get_mut(..len).ok_or(Error::Internal)
    }

    /// Checks a list of like items, for a caller that goes through it several times.
    pub fn items<T: Field + Default>(
        &mut self,
    ) -> Result<impl ExactSizeIterator<Item = T> + Clone + use<'s, T>> {
        let (mut first, mut len) = (*self, 0usize);
        self.each(|input| input.take::<T>().map(|_| len += 1))?;
        first.rest.split_off_first();
        Ok((0..len).map(move |_| first.take().unwrap_or_default()))
    }

    pub fn section<T>(
        &mut self,
        tag: Tag,
        items: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (mut ahead, mut missing) = (*self, Self { rest: Self::EMPTY });
        let is_next = ahead.expect(OPEN).is_ok() && ahead.take() == Ok(u32::from_le_bytes(*tag));
        let input = if is_next { self } else { &mut missing };
        input.list(|input| input.number().and_then(|_| items(input)))
    }
}
