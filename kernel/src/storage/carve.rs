//! Cutting a byte buffer into typed columns.

use core::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::{Error, Result};

/// Every column starts on this boundary, which suits every row type.
const ALIGN: usize = 8;

/// Hands out consecutive, zeroed pieces of one buffer.
pub(crate) struct Carver<'a>(&'a mut [u8]);

impl<'a> Carver<'a> {
    /// What a byte count must add so that a buffer of any alignment serves.
    pub(crate) const SLACK: usize = ALIGN - 1;

    /// A carver for tables that take `bytes` in all, with the slack. Only this can fail, so tables
    /// are built in place, with no copy on the stack and no path for errors.
    #[inline]
    pub fn new(buffer: &'a mut [u8], bytes: usize) -> Result<Self> {
        buffer.get_mut(..bytes).ok_or(Error::BufferTooSmall)?.fill(0);
        Self::of_zeros(buffer, bytes)
    }

    /// [`Self::new`], for a buffer that is all zeros already.
    #[inline]
    pub fn of_zeros(buffer: &'a mut [u8], bytes: usize) -> Result<Self> {
        let buffer = buffer.get_mut(..bytes).ok_or(Error::BufferTooSmall)?;
        let padding = buffer.as_ptr().addr().wrapping_neg() % ALIGN;
        let aligned =
            buffer.get_mut(padding..).and_then(|rest| rest.get_mut(..bytes - Self::SLACK));
        aligned.map(Self).ok_or(Error::Internal)
    }

    /// A carver for words that an earlier one has handed out. The same tables get the same rows again.
    #[inline]
    pub fn within(words: &'a mut [u64]) -> Self {
        Self(bytemuck::try_cast_slice_mut(words).unwrap_or_default())
    }

    /// Tables past those that were counted get no rows. Where the capacities are constants, as in
    /// firmware, inlining leaves only constant offsets.
    #[inline(always)]
    pub(super) fn take<T: Pod>(&mut self, len: usize) -> &'a mut [T] {
        const { assert!(align_of::<T>() <= ALIGN) };
        let piece = self.0.split_off_mut(..Column::<T>::bytes(len)).unwrap_or_default();
        let rows = piece.get_mut(..len.wrapping_mul(size_of::<T>())).unwrap_or_default();
        bytemuck::try_cast_slice_mut(rows).unwrap_or_default()
    }
}

/// Copies rows to the start of others; `None` if those are too few. It writes no zeros over zeros, so
/// that the system need not back the pages of rows that were never used.
pub(super) fn copy_rows<T: Pod>(to: &mut [T], from: &[T]) -> Option<()> {
    const PIECE_BYTES: usize = 1024;
    let is_blank = |rows: &[T]| {
        bytemuck::try_cast_slice::<T, u8>(rows)
            .is_ok_and(|bytes| bytes.iter().fold(0, |any, byte| any | byte) == 0)
    };
    let piece = const { PIECE_BYTES / (size_of::<T>() + 1) + 1 };
    for (to, from) in to.get_mut(..from.len())?.chunks_mut(piece).zip(from.chunks(piece)) {
        if !(is_blank(from) && is_blank(to)) {
            to.get_mut(..from.len())?.copy_from_slice(from);
        }
    }
    Some(())
}

/// Is given each piece of a buffer that has been moved elsewhere.
pub(crate) type Spent<'s> = &'s mut dyn FnMut(&mut [u8]);

/// A fixed number of rows, all zero at first.
pub(crate) struct Column<'a, T>(&'a mut [T]);

impl<'a, T: Pod> Column<'a, T> {
    /// Saturates, so that an absurd length asks for more than any buffer holds.
    pub const fn bytes(len: usize) -> usize {
        len.saturating_mul(size_of::<T>()).saturating_add(ALIGN - 1) / ALIGN * ALIGN
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, len: usize) -> Self {
        Self(carver.take(len))
    }

    #[inline(always)]
    pub(super) fn empty() -> Self {
        Self(&mut [])
    }

    /// Copies a column that is no longer than this one.
    pub fn copy_from(&mut self, source: &Column<'_, T>) -> Result<()> {
        copy_rows(self.0, source).ok_or(Error::BufferTooSmall)
    }

    pub fn move_from(&mut self, source: &mut Column<'_, T>, spent: Spent<'_>) -> Result<()> {
        const PIECE_BYTES: usize = 1 << 18;
        let (piece, from) =
            (const { PIECE_BYTES / (size_of::<T>() + 1) + 1 }, core::mem::take(&mut source.0));
        let to = self.0.get_mut(..from.len()).ok_or(Error::BufferTooSmall)?;
        for (to, from) in to.chunks_mut(piece).zip(from.chunks_mut(piece)) {
            copy_rows(to, from).ok_or(Error::Internal)?;
            Column(from).spend(spent);
        }
        Ok(())
    }

    /// Hands over its bytes, and is left with no rows.
    pub(super) fn spend(&mut self, spent: Spent<'_>) {
        spent(bytemuck::try_cast_slice_mut(core::mem::take(&mut self.0)).unwrap_or_default());
    }

    /// Gives up the rows from `len` on.
    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.0 = self.0.split_off_mut(..len.min(self.0.len())).unwrap_or_default();
    }

    /// Gives up the column, for a result that outlives it.
    pub fn into_rows(self) -> &'a mut [T] {
        self.0
    }

    /// The row at an index that the kernel itself stored.
    #[inline(always)]
    pub fn at(&self, index: u32) -> Result<&T> {
        self.0.get(index as usize).ok_or(Error::Internal)
    }

    #[inline(always)]
    pub fn at_mut(&mut self, index: u32) -> Result<&mut T> {
        self.0.get_mut(index as usize).ok_or(Error::Internal)
    }

    /// The `len` rows from `start` on.
    #[inline(always)]
    pub fn span(&self, start: usize, len: usize) -> Result<&[T]> {
        self.0.get(start..).and_then(|rest| rest.get(..len)).ok_or(Error::Internal)
    }

    #[inline(always)]
    pub fn span_mut(&mut self, start: usize, len: usize) -> Result<&mut [T]> {
        self.0.get_mut(start..).and_then(|rest| rest.get_mut(..len)).ok_or(Error::Internal)
    }
}

impl<T> Deref for Column<'_, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> DerefMut for Column<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        self.0
    }
}

/// Declares a struct of tables with the length of each, so that its byte count, its carving and
/// its copying cannot disagree. A field is any type with these four functions, such as a
/// [`Column`] or another struct of tables. Fields after `;` are plain values that start at their
/// default.
macro_rules! tables {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident<$life:lifetime>($limits:ident: $limits_type:ty) {
            $($(#[$table_meta:meta])* $table_vis:vis $table:ident: $type:ty = $len:expr,)*
            $(; $($(#[$value_meta:meta])* $value_vis:vis $value:ident: $value_type:ty,)*)?
        }
    ) => {
        $(#[$meta])*
        $vis struct $name<$life> {
            $($(#[$table_meta])* $table_vis $table: $type,)*
            $($($(#[$value_meta])* $value_vis $value: $value_type,)*)?
        }

        impl<$life> $name<$life> {
            pub(crate) const fn bytes($limits: $limits_type) -> usize {
                0usize $(.saturating_add(<$type>::bytes($len)))*
            }

            #[inline(always)]
            pub(crate) fn carve(
                carver: &mut $crate::storage::Carver<$life>,
                $limits: $limits_type,
            ) -> Self {
                Self {
                    $($table: <$type>::carve(carver, $len),)*
                    $($($value: Default::default(),)*)?
                }
            }

            /// Carves a buffer that holds nothing else.
            #[allow(dead_code, reason = "most tables share a buffer")]
            #[inline]
            pub(crate) fn carve_from(
                buffer: &$life mut [u8],
                $limits: $limits_type,
            ) -> $crate::Result<Self> {
                let bytes = Self::bytes($limits).saturating_add($crate::storage::Carver::SLACK);
                Ok(Self::carve(&mut $crate::storage::Carver::new(buffer, bytes)?, $limits))
            }

            #[allow(dead_code, reason = "scratch tables are never copied")]
            pub(crate) fn copy_from(&mut self, source: &$name<'_>) -> $crate::Result<()> {
                $(self.$table.copy_from(&source.$table)?;)*
                $($(self.$value = source.$value;)*)?
                Ok(())
            }

            /// As `copy_from`, but the source is of no use afterwards.
            #[allow(dead_code, reason = "scratch tables are never copied")]
            pub(crate) fn move_from(
                &mut self,
                source: &mut $name<'_>,
                spent: $crate::storage::Spent<'_>,
            ) -> $crate::Result<()> {
                $(self.$table.move_from(&mut source.$table, spent)?;)*
                $($(self.$value = source.$value;)*)?
                Ok(())
            }
        }
    };
}
pub(crate) use tables;
