//! What each worker runs, and what it has been told.

use bytemuck::{Pod, Zeroable};

use super::backlog::WaitingStep;
use super::{WorkerMessage, WorkerMessageKind};
use crate::storage::{Column, tables};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RosterRow {
    /// The step that it runs, as it would wait again.
    pub running: WaitingStep,
    /// That step's ticket, or 0 if it runs none.
    pub ticket: u64,
    /// The cycle of whose beginning it has been told, but not of whose end; or 0.
    told_cycle: u64,
    pub class: u32,
    is_present: u16,
    has_startup: u16,
}

impl RosterRow {
    pub fn is_present(&self) -> bool {
        self.is_present != 0
    }

    pub fn leave(&mut self) {
        (self.is_present, self.ticket) = (0, 0);
    }

    /// The first message that it lacks, which counts as sent from now on.
    fn take_message(&mut self, open_cycle: u64) -> Option<(WorkerMessageKind, u64)> {
        if !self.is_present() {
            None
        } else if core::mem::replace(&mut self.has_startup, 1) == 0 {
            Some((WorkerMessageKind::Startup, 0))
        } else if self.told_cycle == open_cycle {
            None
        } else if self.told_cycle != 0 {
            Some((WorkerMessageKind::EndCycle, core::mem::take(&mut self.told_cycle)))
        } else {
            self.told_cycle = open_cycle;
            Some((WorkerMessageKind::BeginCycle, open_cycle))
        }
    }
}

tables! {
    pub(super) struct Roster<'a>(workers: u32) {
        pub rows: Column<'a, RosterRow> = workers as usize,
        ;
        /// Every worker that has ever joined is below this number.
        bound: u32,
        /// No worker below this number lacks a message.
        cursor: u32,
    }
}

impl Roster<'_> {
    pub fn join(&mut self, worker: u32, class: u32) -> crate::Result<()> {
        *self.rows.at_mut(worker)? = RosterRow { class, is_present: 1, ..Zeroable::zeroed() };
        self.bound = self.bound.max(worker + 1);
        self.cursor = self.cursor.min(worker);
        Ok(())
    }

    /// Notes that a cycle has begun or ended, which is news to everyone.
    pub fn announce(&mut self) {
        self.cursor = 0;
    }

    pub fn next_message(&mut self, open_cycle: u64) -> Option<WorkerMessage> {
        while self.cursor < self.bound {
            let row = self.rows.get_mut(self.cursor as usize)?;
            if let Some((kind, cycle)) = row.take_message(open_cycle) {
                return Some(WorkerMessage { cycle, worker: self.cursor, kind });
            }
            self.cursor += 1;
        }
        None
    }
}
