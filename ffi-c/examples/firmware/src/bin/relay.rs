//! Loads a snapshot, runs a round and saves the cluster again, first with the snapshot's note and
//! then without. Each snapshot is a line of hexadecimal. `c/relay.c` does the same.

#![cfg_attr(target_os = "none", no_std, no_main)]

use core::iter::from_fn;

use schedlet::{Capacity, Cluster, Error, PlanRows, Snapshot};
use schedlet_firmware::agent::Status;
use schedlet_firmware::board;
use schedlet_firmware::scenario::BUFFER_BYTES;

const CAPACITY: Capacity = Capacity { resources: 16, ..Capacity::new(16, 128) };

schedlet_firmware::program!(run);

fn run() -> Result<(), Status> {
    static mut BUFFER: [u8; BUFFER_BYTES] = [0; _];
    let buffer = &raw mut BUFFER;
    // SAFETY: this runs once, and nothing else can name the static.
    let buffer = unsafe { &mut *buffer };
    let len = buffer.iter_mut().zip(from_fn(read_hex)).map(|(place, byte)| *place = byte).count();
    let (bytes, buffer) = buffer.split_at_mut(len);

    let snapshot = Snapshot::new(bytes)?;
    let mut cluster = Cluster::load(buffer, &CAPACITY, &snapshot)?;
    cluster.round(cluster.now(), &mut PlanRows::<64, 256, 64>::new().buffer())?;
    for note in [snapshot.note(), &[]] {
        cluster.save_with_note(note, write_hex)?;
        board::write(b"\n");
    }
    Ok(())
}

fn read_hex() -> Option<u8> {
    let digit = || char::from(board::read_byte()?).to_digit(16);
    Some((digit()? << 4 | digit()?) as u8)
}

fn write_hex(bytes: &[u8]) -> Result<(), Error> {
    for byte in bytes {
        board::write(&[byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    }
    Ok(())
}
