//! Writing the kernel's messages into a caller's buffer.

use core::ffi::c_char;
use core::fmt::{self, Write};

use schedlet::Error;

use crate::pointers::{array_mut, output};
use crate::status::Failure;

/// Keeps what fits and counts everything.
struct Truncating<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl Write for Truncating<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.buffer.iter_mut().skip(self.len).zip(text.bytes()).for_each(|(to, from)| *to = from);
        self.len = self.len.saturating_add(text.len());
        Ok(())
    }
}

/// Writes as `snprintf` does: as much as fits and a NUL, and to `len`, if it is not null, the
/// length of the whole text.
pub(crate) unsafe fn write_text(
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
    write: impl FnOnce(&mut dyn Write) -> fmt::Result,
) -> Result<(), Failure> {
    // SAFETY: the caller vouches for both pointers.
    let (buffer, len) = unsafe {
        (array_mut(buffer.cast(), capacity)?, (!len.is_null()).then(|| output(len)).transpose()?)
    };
    let mut text = Truncating { buffer, len: 0 };
    write(&mut text).map_err(|_| Error::Internal)?;
    if let Some(end) = text.buffer.get_mut(text.len.min(capacity.saturating_sub(1))) {
        *end = 0;
    }
    if let Some(len) = len {
        len.write(text.len);
    }
    Ok(())
}
