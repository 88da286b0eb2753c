//! A snapshot as a tree of items, read and written as `docs/snapshot-format.md` describes it.

const HEAD_BYTES: usize = 12;
const BYTES: u8 = 253;
const OPEN: u8 = 254;
const CLOSE: u8 = 255;

/// One item of a snapshot.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// A whole number, or the bits of another.
    Number(u64),
    /// Text or a note.
    Bytes(Vec<u8>),
    /// A section, a record or like items.
    List(Vec<Item>),
}

impl Item {
    /// The list of a sound snapshot's sections.
    pub fn of(snapshot: &[u8]) -> Self {
        Self::read(&mut &snapshot[HEAD_BYTES..])
    }

    fn read(rest: &mut &[u8]) -> Self {
        let take = |rest: &mut &[u8], len| rest.split_off(..len).expect("more bytes").to_vec();
        match take(rest, 1)[0] {
            small @ ..240 => Self::Number(small.into()),
            BYTES => match Self::read(rest) {
                Self::Number(len) => Self::Bytes(take(rest, len as usize)),
                other => panic!("{other:?} is no length"),
            },
            OPEN => {
                let items = std::iter::from_fn(|| (rest[0] != CLOSE).then(|| Self::read(rest)));
                let items = items.collect();
                take(rest, 1);
                Self::List(items)
            }
            wide => {
                let bytes = take(rest, usize::from(wide - 239));
                Self::Number(bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
            }
        }
    }

    /// Appends its bytes.
    pub fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Number(small @ ..240) => out.push(small as u8),
            Self::Number(number) => {
                let len = number.ilog(256) as usize + 1;
                out.push(239 + len as u8);
                out.extend(&number.to_le_bytes()[..len]);
            }
            Self::Bytes(ref bytes) => {
                out.push(BYTES);
                Self::Number(bytes.len() as u64).write(out);
                out.extend(bytes);
            }
            Self::List(ref items) => {
                out.push(OPEN);
                items.iter().for_each(|item| item.write(out));
                out.push(CLOSE);
            }
        }
    }

    /// What it holds, if it is a list.
    pub fn items(&mut self) -> Option<&mut Vec<Self>> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    /// The snapshot that has this as its list of sections.
    pub fn sealed(&self) -> Vec<u8> {
        let mut body = Vec::new();
        self.write(&mut body);
        seal(&body)
    }
}

/// Puts any bytes between a right head and a right length and checksum.
pub fn seal(body: &[u8]) -> Vec<u8> {
    let mut bytes = [b"SCHEDLET", &schedlet::SNAPSHOT_VERSION.to_le_bytes()[..], body].concat();
    bytes.extend((bytes.len() as u64).to_le_bytes());
    let mut checksum = flate2::Crc::new();
    checksum.update(&bytes);
    bytes.extend(checksum.sum().to_le_bytes());
    bytes
}
