//! How is it stored? The bytes of a snapshot, which `docs/snapshot-format.md` describes.
//!
//! This module knows numbers, lists and sections. What goes into them is said by each other
//! module, in a file called `saved`.

mod decoder;
mod encoder;
mod field;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::Encoder;
pub(crate) use field::{Field, enumerations, record};

use crate::{Error, Result};

/// The version of the format that snapshots are saved in. Every earlier one can be loaded.
pub const SNAPSHOT_VERSION: u32 = 3;

const MAGIC: [u8; 8] = *b"SCHEDLET";
/// A byte below this is a number. From here on it says that 1 to 8 bytes of a number follow.
const WIDE: u8 = 240;
const BYTES: u8 = 253;
const OPEN: u8 = 254;
const CLOSE: u8 = 255;

/// Sixteen tables are several times as fast as one, but would take 16 KiB of a board's flash.
type CrcTable = crc::Table<{ if usize::BITS == 64 { 16 } else { 1 } }>;
static CRC: crc::Crc<u32, CrcTable> = crc::Crc::<u32, CrcTable>::new(&crc::CRC_32_ISO_HDLC);

/// The name of a section.
pub(crate) type Tag = &'static [u8; 4];

#[inline(always)]
pub(crate) fn ensure(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::SnapshotInconsistent) }
}

/// Pieces of a known length leave the library no index to check, and so no path to a panic.
fn add_to(digest: &mut crc::Digest<'_, u32, CrcTable>, bytes: &[u8]) {
    let (pieces, rest) = bytes.as_chunks::<16>();
    pieces.iter().for_each(|piece| digest.update(piece));
    rest.iter().for_each(|&byte| digest.update(&[byte]));
}
