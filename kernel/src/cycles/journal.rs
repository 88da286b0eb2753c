//! The events that the host has not read yet.

use bytemuck::{Pod, Zeroable};

use super::{CycleEvent, CycleEventKind};
use crate::storage::{Carver, Column, Spent};
use crate::{Error, Result};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct JournalLine {
    pub time_ticks: u64,
    pub cycle: u64,
    pub kind: u64,
    pub step: u32,
    pub worker: u32,
}

/// A ring, in which an event's place is its sequence number modulo the length.
pub(super) struct Journal<'a> {
    lines: Column<'a, JournalLine>,
    read: u64,
    written: u64,
}

impl<'a> Journal<'a> {
    pub const fn bytes(len: usize) -> usize {
        Column::<JournalLine>::bytes(len)
    }

    pub fn carve(carver: &mut Carver<'a>, len: usize) -> Self {
        Self { lines: Column::carve(carver, len), read: 0, written: 0 }
    }

    /// Goes line by line, because places differ in a ring of another length.
    pub fn copy_from(&mut self, source: &Journal<'_>) -> Result<()> {
        (self.read, self.written) = (source.read, source.read);
        for sequence in source.read..source.written {
            self.write(*source.line(sequence).ok_or(Error::Internal)?);
        }
        Ok(())
    }

    pub fn move_from(&mut self, source: &mut Journal<'_>, _: Spent<'_>) -> Result<()> {
        self.copy_from(source)
    }

    #[inline]
    pub fn write(&mut self, line: JournalLine) {
        if let Some(place) = self.place(self.written).and_then(|place| self.lines.get_mut(place)) {
            *place = line;
            self.written += 1;
            self.read = self.read.max(self.written.saturating_sub(self.lines.len() as u64));
        }
    }

    pub fn read(&mut self) -> Option<CycleEvent> {
        let sequence = Some(self.read).filter(|&read| read < self.written)?;
        let JournalLine { time_ticks, cycle, kind, step, worker } = *self.line(sequence)?;
        let kind = CycleEventKind::from_repr(kind as u32)?;
        self.read += 1;
        Some(CycleEvent { sequence, time_ticks, cycle, step, worker, kind })
    }

    fn line(&self, sequence: u64) -> Option<&JournalLine> {
        self.lines.get(self.place(sequence)?)
    }

    fn place(&self, sequence: u64) -> Option<usize> {
        sequence.checked_rem(self.lines.len() as u64).map(|place| place as usize)
    }
}
