//! A table whose width is known only at run time.

use bytemuck::Pod;

use super::carve::copy_rows;
use super::{Carver, Column, Spent};
use crate::{Error, Result};

/// Lines of equal length, end to end. Its size is `(lines, line length)`.
pub(crate) struct Grid<'a, T> {
    cells: Column<'a, T>,
    lines: usize,
    width: usize,
}

impl<'a, T: Pod> Grid<'a, T> {
    pub const fn bytes((lines, width): (usize, usize)) -> usize {
        Column::<T>::bytes(lines.saturating_mul(width))
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, (lines, width): (usize, usize)) -> Self {
        Self { cells: Column::carve(carver, lines.saturating_mul(width)), lines, width }
    }

    /// Copies a grid that is no larger either way; every cell keeps its place.
    pub fn copy_from(&mut self, source: &Grid<'_, T>) -> Result<()> {
        for (index, line) in (0..).zip(source.lines()) {
            copy_rows(self.line_mut(index)?, line).ok_or(Error::Internal)?;
        }
        Ok(())
    }

    pub fn move_from(&mut self, source: &mut Grid<'_, T>, spent: Spent<'_>) -> Result<()> {
        if self.width == source.width {
            return self.cells.move_from(&mut source.cells, spent);
        }
        self.copy_from(source).map(|()| source.cells.spend(spent))
    }

    pub fn line_count(&self) -> usize {
        self.lines
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn lines(&self) -> impl Iterator<Item = &[T]> {
        let mut rest: &[T] = &self.cells;
        core::iter::from_fn(move || {
            let (line, after) = rest.split_at_checked(self.width.max(1))?;
            rest = after;
            Some(line)
        })
    }

    #[inline(always)]
    pub fn line(&self, line: u32) -> Result<&[T]> {
        self.cells.span((line as usize).wrapping_mul(self.width), self.width)
    }

    #[inline(always)]
    pub fn line_mut(&mut self, line: u32) -> Result<&mut [T]> {
        self.cells.span_mut((line as usize).wrapping_mul(self.width), self.width)
    }

    /// Copies one line over another.
    #[inline(always)]
    pub fn copy_line(&mut self, from: u32, to: u32) -> Result<()> {
        let cells = core::cell::Cell::from_mut(&mut *self.cells).as_slice_of_cells();
        let line =
            |line: u32| cells.get((line as usize).wrapping_mul(self.width)..)?.get(..self.width);
        let (from, to) = line(from).zip(line(to)).ok_or(Error::Internal)?;
        from.iter().zip(to).for_each(|(from, to)| to.set(from.get()));
        Ok(())
    }

    /// Some lines, end to end.
    #[inline(always)]
    pub fn block(&self, first: u32, count: u32) -> Result<&[T]> {
        let cells = |lines: u32| (lines as usize).wrapping_mul(self.width);
        self.cells.span(cells(first), cells(count))
    }

    #[inline(always)]
    pub fn span(&self, line: u32, start: u32, len: usize) -> Result<&[T]> {
        self.cells.span(self.offset(line, start), len)
    }

    #[inline(always)]
    pub fn span_mut(&mut self, line: u32, start: u32, len: usize) -> Result<&mut [T]> {
        self.cells.span_mut(self.offset(line, start), len)
    }

    #[inline(always)]
    pub fn at(&self, line: u32, cell: u32) -> Result<&T> {
        self.cells.get(self.offset(line, cell)).ok_or(Error::Internal)
    }

    #[inline(always)]
    pub fn at_mut(&mut self, line: u32, cell: u32) -> Result<&mut T> {
        let offset = self.offset(line, cell);
        self.cells.get_mut(offset).ok_or(Error::Internal)
    }

    #[inline(always)]
    fn offset(&self, line: u32, cell: u32) -> usize {
        debug_assert!((cell as usize) < self.width);
        (line as usize).wrapping_mul(self.width).wrapping_add(cell as usize)
    }
}
