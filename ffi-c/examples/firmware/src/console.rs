//! Lines of words and numbers, without `core::fmt`, which would take a tenth of the flash.

use crate::board;

/// The longest line that is read whole.
pub type Line = heapless::Vec<u8, 80, u8>;

/// Reads the next line that is not blank, or returns false at the end of the input. A line that is
/// too long comes back empty.
pub fn read_line(line: &mut Line) -> bool {
    line.clear();
    let mut is_too_long = false;
    while let Some(byte) = board::read_byte() {
        match byte {
            b'\n' if !line.is_empty() => break,
            _ if byte.is_ascii_whitespace() && line.is_empty() => {}
            _ => is_too_long |= line.push(byte).is_err(),
        }
    }
    let is_line = !line.is_empty();
    if is_too_long {
        line.clear();
    }
    is_line
}

/// Writes text as it is.
pub fn write(text: &str) {
    board::write(text.as_bytes());
}

/// Writes a label, and then a number.
#[inline(never)]
pub fn write_number(label: &str, mut number: u64) {
    let (mut digits, mut unused) = ([0; 20], 0);
    for (place, digit) in digits.iter_mut().enumerate().rev() {
        (*digit, number, unused) = (b'0' + (number % 10) as u8, number / 10, place);
        if number == 0 {
            break;
        }
    }
    write(label);
    board::write(digits.get(unused..).unwrap_or_default());
}
