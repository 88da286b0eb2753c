//! Standard input and output, and a meter that measures nothing.

use std::io::{Read, Write, stdin, stdout};
pub use std::process::exit;

/// A desktop needs no setting up.
pub fn start() {}

/// The next byte of input; `None` at its end.
pub fn read_byte() -> Option<u8> {
    stdin().lock().bytes().next()?.ok()
}

/// Writes bytes, or ends the program if nobody reads them.
pub fn write(bytes: &[u8]) {
    stdout().write_all(bytes).unwrap_or_else(|_| exit(1));
}

/// Stands in for a board's meter.
pub struct Meter;

impl Meter {
    /// Starts on one message.
    pub fn start() -> Self {
        Self
    }

    /// Makes a call.
    pub fn time<T>(&mut self, call: impl FnOnce() -> T) -> T {
        call()
    }

    /// Ends the reply's line.
    pub fn report(self) {
        write(b"\n");
    }
}
