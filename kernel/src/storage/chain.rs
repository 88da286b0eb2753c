//! Data of any length, in links of one size, so that the space never fragments.

use bytemuck::{Pod, Zeroable};

use super::{Column, Link, tables};
use crate::{Error, Result};

const LINK_WORDS: usize = 7;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ChainLink {
    words: [u64; LINK_WORDS],
    next: Link,
    /// In the first link of a chain, its owners besides one.
    sharers: u32,
}

tables! {
    /// Chains of 64-bit words. A chain's owner keeps its first link and knows its length.
    pub(crate) struct Chains<'a>(bytes: usize) {
        links: Column<'a, ChainLink> = bytes / size_of::<ChainLink>(),
        ;
        first_free: Link,
        end: u32,
        used: u32,
    }
}

/// A reader's place in a chain, which may be just past the words of a link.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    link: Link,
    word: u32,
}

impl Cursor {
    #[inline(always)]
    pub fn start(first: Link) -> Self {
        Self { link: first, word: 0 }
    }
}

/// A chain being written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Writer {
    pub first: Link,
    last: Link,
    words_left: u32,
}

impl Chains<'_> {
    pub(crate) const LINK_BYTES: usize = size_of::<ChainLink>();

    pub const fn links_for(words: usize) -> usize {
        words.div_ceil(LINK_WORDS)
    }

    /// The length of a buffer that [`Self::copy_out`] can fill with this many words.
    pub const fn whole_links(words: usize) -> usize {
        Self::links_for(words) * LINK_WORDS
    }

    pub fn used_bytes(&self) -> usize {
        self.used as usize * Self::LINK_BYTES
    }

    #[inline]
    pub fn check_room(&self, links: usize) -> Result<()> {
        if self.links.len() - self.used as usize >= links { Ok(()) } else { Err(Error::DataFull) }
    }

    /// Appends words, for which the caller has checked that there is room.
    #[inline(always)]
    pub fn write(&mut self, writer: &mut Writer, words: &[u64]) -> Result<()> {
        for &word in words {
            if writer.words_left == 0 {
                self.extend(writer)?;
            }
            let link = self.links.at_mut(writer.last.get().ok_or(Error::Internal)?)?;
            let place = LINK_WORDS.wrapping_sub(writer.words_left as usize);
            *link.words.get_mut(place).ok_or(Error::Internal)? = word;
            writer.words_left -= 1;
        }
        Ok(())
    }

    #[inline]
    fn extend(&mut self, writer: &mut Writer) -> Result<()> {
        let index = self.first_free.get().unwrap_or(self.end);
        self.first_free = core::mem::take(&mut self.links.at_mut(index)?.next);
        self.end = self.end.max(index + 1);
        self.used += 1;
        match writer.last.get() {
            Some(last) => self.links.at_mut(last)?.next = Link::to(index),
            None => writer.first = Link::to(index),
        }
        (writer.last, writer.words_left) = (Link::to(index), LINK_WORDS as u32);
        Ok(())
    }

    #[inline(always)]
    pub fn read<const WORDS: usize>(&self, cursor: &mut Cursor) -> Result<[u64; WORDS]> {
        let mut link = self.links.get(cursor.link.place()).ok_or(Error::Internal)?;
        let rest = link.words.get(cursor.word as usize..).unwrap_or_default();
        if let Some(words) = rest.first_chunk() {
            cursor.word += WORDS as u32;
            return Ok(*words);
        }
        let mut words = [0; WORDS];
        for word in &mut words {
            if cursor.word as usize >= LINK_WORDS {
                *cursor = Cursor::start(link.next);
                link = self.links.get(cursor.link.place()).ok_or(Error::Internal)?;
            }
            *word = *link.words.get(cursor.word as usize).ok_or(Error::Internal)?;
            cursor.word += 1;
        }
        Ok(words)
    }

    pub fn overwrite(&mut self, cursor: &mut Cursor, words: &[u64]) -> Result<()> {
        for &word in words {
            self.read::<1>(cursor)?;
            let link = self.links.get_mut(cursor.link.place()).ok_or(Error::Internal)?;
            let place = cursor.word.wrapping_sub(1) as usize;
            *link.words.get_mut(place).ok_or(Error::Internal)? = word;
        }
        Ok(())
    }

    /// Copies a chain to the start of `words`, a whole link at a time.
    #[inline]
    pub fn copy_out(&self, mut next: Link, words: &mut [u64]) -> Result<()> {
        let mut pieces = words.as_chunks_mut::<LINK_WORDS>().0.iter_mut();
        while let Some(index) = next.get() {
            let link = self.links.at(index)?;
            *pieces.next().ok_or(Error::Internal)? = link.words;
            next = link.next;
        }
        Ok(())
    }

    /// Puts a link with two words in front of a chain of such links.
    pub fn push_front(&mut self, chain: &mut Link, pair: [u64; 2]) -> Result<()> {
        self.check_room(1)?;
        let mut writer = Writer::default();
        self.write(&mut writer, &pair)?;
        let first = self.links.at_mut(writer.first.get().ok_or(Error::Internal)?)?;
        first.next = core::mem::replace(chain, writer.first);
        Ok(())
    }

    /// Reads the two words of a link, and steps to the next.
    #[inline]
    pub fn read_pair(&self, next: &mut Link) -> Result<Option<[u64; 2]>> {
        let Some(index) = next.get() else { return Ok(None) };
        let link = self.links.at(index)?;
        *next = link.next;
        Ok(Some([link.words[0], link.words[1]]))
    }

    /// Frees a chain of pairs from the first that passes a test on.
    pub fn cut_where(&mut self, chain: &mut Link, test: impl Fn([u64; 2]) -> bool) -> Result<()> {
        let (mut kept, mut next) = (None, *chain);
        while let Some(index) = next.get()
            && self.read_pair(&mut next)?.is_some_and(|pair| !test(pair))
        {
            kept = Some(index);
        }
        let rest =
            core::mem::take(kept.map_or(Ok(chain), |last| Ok(&mut self.links.at_mut(last)?.next))?);
        self.free(rest)
    }

    /// The words of each link of a chain.
    #[inline]
    pub fn links(&self, first: Link) -> impl Iterator<Item = &[u64; LINK_WORDS]> {
        let link = |link: Link| self.links.get(link.place());
        core::iter::successors(link(first), move |last| link(last.next)).map(|link| &link.words)
    }

    /// A chain's owners besides one.
    pub fn sharers(&self, chain: Link) -> u32 {
        self.links.get(chain.place()).map_or(0, |first| first.sharers)
    }

    /// Gives a chain one more owner.
    pub fn share(&mut self, chain: Link) -> Result<()> {
        self.links.get_mut(chain.place()).map(|first| first.sharers += 1).ok_or(Error::Internal)
    }

    /// Takes an owner away, and frees the chain if it was the last.
    pub fn unshare(&mut self, chain: Link) -> Result<()> {
        match self.links.get_mut(chain.place()) {
            Some(first) if first.sharers > 0 => first.sharers -= 1,
            _ => self.free(chain)?,
        }
        Ok(())
    }

    #[inline]
    pub fn free(&mut self, mut next: Link) -> Result<()> {
        while let Some(index) = next.get() {
            next = core::mem::replace(&mut self.links.at_mut(index)?.next, self.first_free);
            self.first_free = Link::to(index);
            self.used -= 1;
        }
        Ok(())
    }
}
