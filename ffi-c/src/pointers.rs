//! Checked ways from C's pointers to Rust's references.
//!
//! Each function refuses what it can see is wrong, and trusts the caller for the rest: that a
//! pointer which passes is valid for its type and length while the call lasts.

use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;

use bytemuck::{CheckedBitPattern, Zeroable};
use schedlet::Error;

use crate::status::{CallError, Failure};

/// A larger size is taken for one that was never set.
const OPTIONS_SIZE_MAX: usize = 4096;

#[inline(always)]
fn check<T>(pointer: *const T, len: usize) -> Result<(), CallError> {
    if pointer.is_null() {
        Err(CallError::NullPointer)
    } else if !pointer.is_aligned() {
        Err(CallError::Misaligned)
    } else if len.saturating_mul(size_of::<T>()) > isize::MAX as usize {
        Err(CallError::BadLength)
    } else {
        Ok(())
    }
}

#[inline(always)]
pub(crate) unsafe fn object<'a, T>(pointer: *const T) -> Result<&'a T, CallError> {
    check(pointer, 1)?;
    // SAFETY: not null and aligned; the caller vouches for the rest.
    Ok(unsafe { &*pointer })
}

#[inline(always)]
pub(crate) unsafe fn object_mut<'a, T>(pointer: *mut T) -> Result<&'a mut T, CallError> {
    check(pointer, 1)?;
    // SAFETY: not null and aligned; the caller vouches for the rest.
    Ok(unsafe { &mut *pointer })
}

/// A place for a result. Take it before changing anything, and write it last.
#[inline(always)]
pub(crate) unsafe fn output<'a, T>(pointer: *mut T) -> Result<&'a mut MaybeUninit<T>, CallError> {
    // SAFETY: `MaybeUninit<T>` has the layout of `T`.
    unsafe { object_mut(pointer.cast()) }
}

/// Checks the place for an answer first and writes it last, so that it may overlap an input.
#[inline(always)]
pub(crate) unsafe fn answer<T>(
    place: *mut T,
    body: impl FnOnce() -> Result<T, Failure>,
) -> Result<(), Failure> {
    check(place, 1)?;
    // SAFETY: not null and aligned; the caller vouches for the rest.
    body().map(|answer| unsafe { place.write(answer) })
}

/// An empty array may be null.
#[inline(always)]
pub(crate) unsafe fn array<'a, T>(pointer: *const T, len: usize) -> Result<&'a [T], CallError> {
    if len == 0 {
        return Ok(&[]);
    }
    check(pointer, len)?;
    // SAFETY: not null, aligned and of a possible size; the caller vouches for the rest.
    Ok(unsafe { core::slice::from_raw_parts(pointer, len) })
}

#[inline(always)]
pub(crate) unsafe fn array_mut<'a, T>(
    pointer: *mut T,
    len: usize,
) -> Result<&'a mut [T], CallError> {
    if len == 0 {
        return Ok(&mut []);
    }
    check(pointer, len)?;
    // SAFETY: not null, aligned and of a possible size; the caller vouches for the rest.
    Ok(unsafe { core::slice::from_raw_parts_mut(pointer, len) })
}

/// Rows that hold enums or `bool`s, which C can set to anything.
pub(crate) unsafe fn checked<'a, T: CheckedBitPattern>(
    rows: *const T,
    len: usize,
) -> Result<&'a [T], CallError> {
    // SAFETY: `Bits` has the layout of `T` and any bytes are one; valid ones are a `T`.
    unsafe {
        if !array(rows.cast::<T::Bits>(), len)?.iter().all(T::is_valid_bit_pattern) {
            return Err(CallError::BadEnum);
        }
        array(rows, len)
    }
}

pub(crate) unsafe fn checked_one<'a, T: CheckedBitPattern>(
    row: *const T,
) -> Result<&'a T, CallError> {
    // SAFETY: the caller vouches for the pointer.
    unsafe { checked(row, 1) }?.first().ok_or(CallError::NullPointer)
}

/// Copies up to `MAX` rows into the kernel's form, on the stack. More are [`Error::BadSize`].
pub(crate) fn converted<T, U, const MAX: usize>(
    rows: &[T],
    convert: impl Fn(&T) -> Result<U, CallError>,
) -> Result<heapless::Vec<U, MAX>, Failure> {
    let mut list = heapless::Vec::new();
    for row in rows {
        list.push(convert(row)?).map_err(|_| Error::BadSize)?;
    }
    Ok(list)
}

/// NUL-terminated UTF-8. Null is the empty text.
pub(crate) unsafe fn string<'a>(pointer: *const c_char) -> Result<&'a str, CallError> {
    if pointer.is_null() {
        return Ok("");
    }
    // SAFETY: not null; the caller vouches for the NUL.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|_| CallError::BadText)
}

/// An array for which null, with a length of 0, means "not given".
#[inline(always)]
pub(crate) unsafe fn optional_array<'a, T>(
    pointer: *const T,
    len: usize,
) -> Result<Option<&'a [T]>, CallError> {
    // SAFETY: the caller vouches for the pointer.
    unsafe { array(pointer, len) }.map(|rows| (!pointer.is_null()).then_some(rows))
}

/// Writes as many items as fit, and to `len` the number of them all.
pub(crate) unsafe fn write_list<T>(
    list: *mut T,
    capacity: usize,
    len: *mut usize,
    mut items: impl Iterator<Item = T>,
) -> Result<(), Failure> {
    // SAFETY: the caller vouches for both pointers.
    let (list, len) =
        unsafe { (array_mut(list.cast::<MaybeUninit<T>>(), capacity)?, output(len)?) };
    let written = list.iter_mut().zip(&mut items).map(|(place, item)| place.write(item)).count();
    len.write(written + items.count());
    Ok(())
}

/// The length of an option struct, whose first field is its `u32` size. A size of zero means
/// `first_size`, that of the struct's first release.
#[inline(always)]
unsafe fn options_size<T>(pointer: *const T, first_size: usize) -> Result<usize, CallError> {
    check(pointer, 1)?;
    // SAFETY: every release's struct starts with its size.
    match *unsafe { object(pointer.cast::<u32>()) }? as usize {
        0 => Ok(first_size),
        size if size.is_multiple_of(align_of::<T>()) && size <= OPTIONS_SIZE_MAX => Ok(size),
        _ => Err(CallError::BadOptionSize),
    }
}

/// Reads an option struct as any release's header laid it out. Fields that the caller lacks are
/// zero, which means their default; so is everything when the pointer is null. Each field of `T`
/// must be a number or a pointer that may be null.
#[inline(always)]
pub(crate) unsafe fn options<T: Zeroable + Copy>(
    pointer: *const T,
    first_size: usize,
) -> Result<T, CallError> {
    let mut options = T::zeroed();
    if pointer.is_null() {
        return Ok(options);
    }
    // SAFETY: the caller's struct is as long as it says, and no more than a `T` is copied.
    unsafe {
        let size = options_size(pointer, first_size)?;
        let (bytes, known) = (pointer.cast::<u8>(), size.min(size_of::<T>()));
        if array(bytes.add(known), size - known)?.iter().any(|&byte| byte != 0) {
            return Err(CallError::UnknownOption);
        }
        bytes.copy_to_nonoverlapping((&raw mut options).cast(), known);
    }
    Ok(options)
}

/// Fills in the caller's option struct, as far as its size goes, and leaves that size as it is.
pub(crate) unsafe fn write_options<T: Zeroable + Copy>(
    pointer: *mut T,
    first_size: usize,
    options: T,
) -> Result<(), Failure> {
    const SKIP: usize = size_of::<u32>();
    // SAFETY: the caller's struct is as long as it says, which is at least its size field.
    unsafe {
        let (fields, size) = (pointer.cast::<u8>(), options_size(pointer, first_size)?);
        let known = size.min(size_of::<T>());
        fields.add(SKIP).copy_from((&raw const options).cast::<u8>().add(SKIP), known - SKIP);
        fields.add(known).write_bytes(0, size - known);
    }
    Ok(())
}

/// Splits a caller's buffer into a handle at its head and the storage behind it.
pub(crate) unsafe fn handle_and_storage<'a, T>(
    buffer: *mut core::ffi::c_void,
    len: usize,
) -> Result<(&'a mut MaybeUninit<T>, &'a mut [u8]), Failure> {
    check(buffer.cast::<u8>(), len)?;
    let padding = buffer.addr().wrapping_neg() % align_of::<T>();
    let storage_len = len.checked_sub(padding + size_of::<T>()).ok_or(Error::BufferTooSmall)?;
    // SAFETY: both parts lie inside the buffer, and do not overlap.
    unsafe {
        let handle = buffer.byte_add(padding).cast::<T>();
        Ok((output(handle)?, array_mut(handle.add(1).cast(), storage_len)?))
    }
}

/// Writes rows at the first aligned place in a buffer, and leaves the rest of the buffer.
pub(crate) fn take_rows<'b, T: Copy>(
    buffer: &mut &'b mut [u8],
    rows: impl ExactSizeIterator<Item = T>,
) -> schedlet::Result<&'b mut [T]> {
    if rows.len() == 0 {
        return Ok(&mut []);
    }
    let padding = buffer.as_ptr().addr().wrapping_neg() % align_of::<T>();
    let aligned = core::mem::take(buffer).get_mut(padding..);
    let parts = aligned.and_then(|bytes| bytes.split_at_mut_checked(rows.len() * size_of::<T>()));
    let (own, rest) = parts.ok_or(Error::BufferTooSmall)?;
    *buffer = rest;
    let (first, len) = (own.as_mut_ptr().cast::<T>(), rows.len());
    // SAFETY: the bytes are aligned, borrowed alone, and as many as `len` rows take. Only the rows
    // that were written are returned.
    unsafe {
        let written = (0..len).zip(rows).map(|(index, row)| first.add(index).write(row)).count();
        Ok(core::slice::from_raw_parts_mut(first, written))
    }
}

/// What `handle_and_storage` needs on top of the storage, whatever the buffer's alignment.
pub(crate) const fn handle_bytes<T>() -> usize {
    size_of::<T>() + align_of::<T>() - 1
}
